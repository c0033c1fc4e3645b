"""Which of a file's axes is time, and which counts slices."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xstrain.io import calibration
from xstrain.io.scan import AXES, NotASequenceError, Scan

LONGEST_CINE = 3.0  # seconds; any stack of slices spans more mm than this
THINNEST_SLICE = 2.0  # mm, in cine
SLOWEST_ECHO = 0.1  # seconds between frames


def with_time(scan: Scan, dims: Sequence[str] | None, timed: bool, modality: str | None) -> Scan:
    """The scan with a `time` axis: the one that `dims` names, or its own. `timed` if the caller gave frame times."""
    scan = _renamed(scan, dims) if dims else _as_loop(with_slices_along_z(scan), timed, modality or scan.modality)
    if min(scan.sizes.get(dim, 1) for dim in ("time", "y", "x")) < 2:
        raise NotASequenceError(f"it holds a single frame or line, of size {scan.sizes}, and not a sequence of images.")
    return scan


def with_slices_along_z(scan: Scan) -> Scan:
    """Reorienting a cine to the patient's axes, as dicom2nifti and nibabel do, can put its slices along x or y."""
    if scan.pose is None or "z" not in scan.dims:
        return scan
    across = min("zyx", key=scan.sizes.__getitem__)
    plane = [dim for dim in "zyx" if dim != across]
    thick = scan.steps.get(across, 0) >= max(THINNEST_SLICE, *(2 * scan.steps.get(dim, 0) for dim in plane))
    if across == "z" or not (thick or scan.sizes[across] == 1):
        return scan
    names = dict(zip((across, *plane), "zyx", strict=True))
    return replace(
        scan,
        dims=tuple(names.get(dim, dim) for dim in scan.dims),
        steps={names.get(dim, dim): step for dim, step in scan.steps.items()},
        pose=scan.pose[:, [*map("xyz".index, reversed(names)), 3]],
    )


def _as_loop(scan: Scan, timed: bool, modality: str | None) -> Scan:
    """A 2-D loop is often saved as if it were a volume, with its frames for slices."""
    if scan.sizes.get("time", 1) > 1 or scan.sizes.get("z", 1) == 1:
        return scan
    count, step = scan.sizes["z"], scan.steps.get("z") or 1.0
    own = not np.isclose(step, 1) and step not in (scan.steps.get("x"), scan.steps.get("y"))
    in_seconds = own and step <= calibration.FRAME_TIMES[1]
    # ITK reads all phases of all slices as one volume, and spreads them evenly from the first slice to the last.
    mri = modality != "echo" and (modality is not None or calibration.is_oblique(scan) or SLOWEST_ECHO < step < 1)
    if mri and own and step < THINNEST_SLICE and count * step > LONGEST_CINE:
        raise ValueError(
            f"it looks like one volume of {count} slices {step:.3g} mm apart, as when ITK or 3D Slicer flattens the "
            "slices and phases of a cine stack. Their order is lost, so open the DICOM folder itself. If they are the "
            "frames of one slice, pass dims=('time', 'y', 'x')."
        )
    if not (timed or in_seconds or np.isclose(step, 1)):
        raise NotASequenceError(
            f"it looks like one volume, of {count} slices {step:g} mm apart, and not a sequence. "
            "If the slices are frames, pass frame_time= or dims=('time', 'y', 'x'). "
            "If each phase has a file, pass the list of them."
        )
    steps = {dim: scan.steps[dim] for dim in "yx" if dim in scan.steps} | ({"time": step} if in_seconds else {})
    swapped = {"z": "time", "time": "z"}  # a batch of one loop has a first axis of length 1
    return replace(scan, dims=tuple(swapped.get(dim, dim) for dim in scan.dims), steps=steps, times=None)


def _renamed(scan: Scan, dims: Sequence[str]) -> Scan:
    if sorted(dims) not in (sorted(AXES), ["time", "x", "y"]) or len(dims) != len(scan.shape):
        raise ValueError(f"dims= must name each of its axes {scan.shape} once, from {AXES}; not {tuple(dims)}.")
    names = dict(zip(scan.dims, dims, strict=True))
    steps = {new: scan.steps[old] for old, new in names.items() if old in scan.steps}
    if names.get("time", "time") != "time":  # the header's clock was that of another axis
        scan = replace(scan, times=None, slices=None)
        if steps.get(names["time"], np.inf) <= 1:  # seconds or a placeholder, and no mm between slices
            del steps[names["time"]]
    moved = any(names[dim] != dim for dim in ("y", "x"))
    return replace(scan, dims=tuple(dims), steps=steps, pose=None if moved else scan.pose)
