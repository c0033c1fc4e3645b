"""From a header's numbers to coordinates. A placeholder is never passed off as a measurement."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from xstrain.coordinates import SPACE
from xstrain.io.scan import Scan, warn

Spacing = float | Sequence[float] | Mapping[str, float]
FrameTime = float | Sequence[float] | np.ndarray

SQUARE = 0.02  # what rounding can explain, of the cosine between axes or of a pixel's aspect
FRAME_TIMES = (1e-4, 0.25)  # seconds between frames that can show a heart beating
FIELDS = (2.0, 2000.0)  # mm that an image of a heart can span
SMALL_ANIMAL = 60.0  # mm: in a narrower image, the heart may beat five times as fast as a human's
SMALL_PACE = 5
SHORTEST_BEAT, LONGEST_BEAT = 0.2, 5.0  # seconds
BRIEF = 0.01  # seconds: MRI's repetition times are below this, and hardly any of its frame times


def space_coords(scan: Scan, spacing: Spacing | None) -> dict[str, xr.Variable]:
    """Positions from the first voxel: in mm if the user or the header gives a spacing, else in pixels."""
    sizes = {dim: scan.sizes[dim] for dim in SPACE if scan.sizes.get(dim, 1) > 1}
    given = given_spacing(spacing, list(sizes), scan.aspect)
    steps = given if len(given) == len(sizes) else _header_spacing(scan, list(sizes)) | given
    if spacing is not None and len(steps) < len(sizes):
        raise ValueError(f"spacing= lacks {' and '.join(d for d in sizes if d not in steps)}, as does the file.")
    coords = {dim: axis(dim, size, steps.get(dim)) for dim, size in sizes.items()}
    if "x" not in steps and "x" in coords and scan.aspect != 1:  # strain needs one unit of length along both axes
        coords["x"] = coords["x"] * scan.aspect
        coords["x"].attrs["units"] = "pixel"
    if scan.slices is not None and "z" not in given:
        coords["z"] = xr.Variable("z", scan.slices, {"units": "mm"})
    return coords


def axis(dim: str, size: int, step: float | None) -> xr.Variable:
    """An even coordinate that starts at 0, and counts samples if the step is unknown."""
    known, unknown = ("s", "frame") if dim == "time" else ("mm", "pixel")
    return xr.Variable(dim, np.arange(size) * float(step or 1), {"units": known if step else unknown})


def given_spacing(spacing: Spacing | None, dims: Sequence[str], aspect: float) -> dict[str, float]:
    """The user's `spacing=`, by dim. `aspect` is the width over the height of pixels that have only a shape."""
    if spacing is None:
        return {}
    if not isinstance(spacing, Mapping):
        values = np.ravel(spacing).tolist()
        if len(values) not in (1, len(dims)):
            raise ValueError(f"spacing= needs one number, or one for each of {', '.join(dims)}; not {spacing!r}.")
        if len(values) == 1 and abs(aspect - 1) > SQUARE:
            raise ValueError(
                f"The pixels are {aspect:.3g} times as wide as high, so spacing= needs a number for each of "
                f"{', '.join(dims)}. One for all would distort the heart and its strain."
            )
        spacing = dict(zip(dims, values * (len(dims) // len(values)), strict=True))
    if not set(spacing) <= set(dims) or not all(0 < step < np.inf for step in spacing.values()):
        raise ValueError(f"spacing= needs positive mm for {', '.join(dims)}, not {dict(spacing)}.")
    return {dim: float(step) for dim, step in spacing.items()}


def is_small_animal(coords: Mapping[str, xr.Variable]) -> bool:
    """Whether an image is too narrow for a human heart."""
    return all(coords[dim].attrs["units"] == "mm" and coords[dim].values[-1] < SMALL_ANIMAL for dim in "yx")


def time_coord(scan: Scan, frame_time: FrameTime | None, modality: str | None, small: bool) -> xr.Variable:
    """Seconds if the user gives them, or the header gives possible ones. Else frame numbers."""
    count, step = scan.sizes["time"], scan.steps.get("time", 0.0)
    if frame_time is not None:
        return given_times(frame_time, count)
    if scan.times is not None:
        step = float(np.diff(scan.times).mean()) if (np.diff(scan.times) > 0).all() else 0.0
    ones = () if scan.declared else (1, 1e-3)  # 1, in seconds or ms
    if not step > 0 or any(math.isclose(step, one, rel_tol=1e-6) for one in ones):
        return axis("time", count, None)
    # Echo can be this fast, but a loop must still hold a systole. A loop of MRI must hold most of a beat.
    shortest = SHORTEST_BEAT * (1 if modality == "echo" else 2) / (SMALL_PACE if small else 1)
    if FRAME_TIMES[0] <= step <= FRAME_TIMES[1] and (step >= BRIEF or count * step >= shortest):
        return axis("time", count, step) if scan.times is None else xr.Variable("time", scan.times, {"units": "s"})
    warn(
        f"The header's frame step of {step:g} cannot be the seconds between {count} frames of a heartbeat"
        f"{', and may be the repetition time' * (step < BRIEF and modality != 'echo')}. So time counts frames. "
        "Pass frame_time= in seconds."
    )
    return axis("time", count, None)


def r_waves(scan: Scan, time: xr.Variable, small: bool) -> dict[str, list[float]]:
    """The header's R waves on the sequence's clock, as an attribute, unless they give an impossible heart rate."""
    if not scan.r_waves or scan.times is None or not (np.diff(scan.times) > 0).all():
        return {}
    waves = retimed(scan.r_waves, scan.times, time.values)
    beats, shortest = np.diff(waves), SHORTEST_BEAT / (SMALL_PACE if small else 1)
    if time.attrs["units"] == "s" and ((beats < shortest) | (beats > LONGEST_BEAT)).any():
        warn(
            f"The header's R waves lie {beats.min():.3g} to {beats.max():.3g} s apart, as no heart's do. "
            "They are not used."
        )
        return {}
    return {"r_waves": waves}


def given_times(frame_time: FrameTime, count: int) -> xr.Variable:
    """The user's `frame_time=`: the seconds between frames, or the time of each."""
    times = np.asarray(frame_time, float)
    times = times * np.arange(count) if times.ndim == 0 else times
    if times.shape != (count,) or not np.isfinite(times).all() or not (np.diff(times) > 0).all():
        raise ValueError(f"frame_time= needs the seconds between frames, or {count} increasing times in seconds.")
    if np.median(np.diff(times)) >= 1:
        raise ValueError(
            f"frame_time= is in seconds, but puts frames {np.median(np.diff(times)):g} apart. "
            "Divide milliseconds by 1000, or give 1 / the frame rate."
        )
    return xr.Variable("time", times, {"units": "s"})


def retimed(events: Sequence[float], old: np.ndarray, new: np.ndarray) -> list[float]:
    """The times of events on another clock. Beyond the frames, the two clocks keep their mean rates."""
    beyond = np.asarray(events) - np.clip(events, old[0], old[-1])
    return (np.interp(events, old, new) + beyond * np.ptp(new) / np.ptp(old)).tolist()


def placement(scan: Scan, modality: str | None = None) -> dict[str, Any]:
    """The pose as an attribute: `patient_affine` if it is an orientation in the patient, else `file_affine`.

    Writers that know no orientation fill in the plain axes, and an ultrasound probe does not know where it is.
    """
    if scan.pose is None or (not scan.declared and np.allclose(scan.pose, np.eye(4))):
        return {}
    if (skew := np.abs(scan.pose[:3, :3].T @ scan.pose[:3, :3] - np.eye(3)).max()) > SQUARE:
        warn(
            f"The file's axes are {np.degrees(np.arcsin(min(skew, 1))):.1f}° from square, which lengths and strains "
            "do not allow for. Resample it onto a rectangular grid."
        )
    oriented = scan.declared or (modality != "echo" and is_oblique(scan))
    return {"patient_affine" if oriented else "file_affine": scan.pose.ravel().tolist()}


def is_oblique(scan: Scan) -> bool:
    """Whether the file has axes other than the patient's own, which no writer fills in by default."""
    return scan.pose is not None and not np.allclose(np.abs(scan.pose[:3, :3]).max(axis=0), 1, rtol=0, atol=1e-7)


def _header_spacing(scan: Scan, dims: list[str]) -> dict[str, float]:
    steps = {dim: scan.steps[dim] for dim in dims if 0 < scan.steps.get(dim, 0) < np.inf}
    # Cropping or padding an image that has no spacing moves its origin by whole pixels.
    origin = np.zeros(3) if scan.pose is None else scan.pose[:3, 3]
    unplaced = not is_oblique(scan) and np.allclose(2 * origin, np.rint(2 * origin), rtol=0, atol=1e-4)
    if not scan.declared and unplaced and set(steps.values()) == {1}:
        return {}
    width = max((steps[dim] * scan.sizes[dim] for dim in "yx" if dim in steps), default=SMALL_ANIMAL)
    if not FIELDS[0] <= width <= FIELDS[1]:
        warn(
            f"By its header's spacing the image is {width:.3g} mm wide, so the unit must be wrong. Its axes count "
            "pixels. Pass spacing= in mm."
        )
        return {}
    return steps
