"""A stack of MR images as one sequence, if it is complete."""

from collections import defaultdict
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from xstrain.io.dicom.files import Pixels
from xstrain.io.dicom.stacks import Slice, Stack, axes
from xstrain.io.scan import Scan, blaming, grey, pose_of, warn

GAP = 1.6  # of the usual step between trigger times
EVEN = 0.02  # of the step between slices
RATES = 1.25  # the longest slice's loop over the shortest's

Source = tuple[Pixels, int, tuple[float, float]]  # a file, a frame in it, and its slope and intercept


def scan(stack: Stack) -> Scan:
    """Frames are matched across slices by their order, and timed by the mean of the slices' trigger times."""
    images, first = list(chain(*stack)), stack[0][0]
    for pixels in {id(image.pixels): image.pixels for image in images}.values():
        with blaming(pixels.path):
            pixels.check()
    count = max(map(len, stack))
    timed = all(image.trigger is not None for image in images) and len({i.trigger for i in images}) > len(stack)
    for index, frames in enumerate(stack):
        _check_frames(frames, count, timed, f"slice {index + 1} of {len(stack)} (series {frames[0].number})")
    if first.phases > count:
        warn(f"The headers announce {first.phases} frames, but there are {count}: the first or last are missing.")

    times, r_waves = _clock(stack) if timed else (None, ())
    heights = _heights(stack)
    steps = dict(zip("yx", first.spacing, strict=False)) | ({"z": heights[-1] / (len(stack) - 1)} if stack[1:] else {})
    even = np.allclose(heights, np.linspace(0, heights[-1], len(stack)), rtol=0, atol=EVEN * steps.get("z", 1))
    if not even:
        warn(
            f"The slices lie unevenly, at {np.round(heights, 1).tolist()} mm. Is one missing? Choose one slice, or an "
            "even run of them, with .isel(z=...)."
        )
    stored = {image.pixels.dtype for image in images} == {first.pixels.dtype}
    dtype = first.pixels.dtype if stored and {image.rescale for image in images} == {(1, 0)} else np.dtype(np.float32)
    shape = (count, len(stack), first.pixels.layout["rows"], first.pixels.layout["columns"])
    sources = [[(image.pixels, image.index, image.rescale) for image in frame] for frame in zip(*stack, strict=True)]
    return Scan(
        dims=("time", "z", "y", "x"),
        shape=shape,
        dtype=dtype,
        read=partial(_read, sources, shape[1:], dtype),
        seekable=first.pixels.layout["number_of_frames"] == 1,
        steps=steps,
        times=times,
        slices=None if even else heights,
        pose=pose_of(axes(first).T, np.array(first.position)) if first.position else None,
        declared=True,
        modality=first.modality,
        r_waves=r_waves,
    )


def _check_frames(frames: Slice, count: int, timed: bool, name: str) -> None:
    moments = np.array([frame.trigger if timed else frame.order for frame in frames], float)
    if repeats := [i for i in range(1, len(frames)) if (moments[i] == moments[i - 1]).all()]:
        files = " and ".join(frames[repeats[0] - back].pixels.path.name for back in (1, 0))
        raise ValueError(f"{name} has two images for one time, or no times at all: {files}. Keep one acquisition.")
    if not timed:
        moments = moments[:, np.argmax(np.ptp(moments, axis=0) > 0)]
    steps = np.diff(moments)
    usual = np.sort(steps)[(len(steps) - 1) // 2] if len(steps) else 0
    gaps = np.flatnonzero(steps > GAP * usual) if usual else np.array([], int)
    if len(frames) == count and (len(frames) == frames[0].phases or not len(gaps)):
        return
    if len(gaps):
        before = int(gaps[0])
        when = f", due at {1000 * (moments[before] + usual):.0f} ms" if timed else ""
        missing = f"frame {before + 2}{when}, after {frames[before].pixels.path.name}"
    elif timed and moments[0] >= usual > 0:
        missing = f"frame 1, before {frames[0].pixels.path.name}"
    else:
        missing = f"frame {len(frames) + 1}, after {frames[-1].pixels.path.name}"
    raise ValueError(f"{name} lacks {missing}. Restore that file, or move the slice's other files out of the folder.")


def _clock(stack: Stack) -> tuple[np.ndarray, tuple[float, ...]]:
    """The frame times, and the R waves that trigger times count from."""
    triggers = np.array([[frame.trigger for frame in frames] for frames in stack], float)
    loops = np.ptp(triggers, axis=1)
    if loops.max() > RATES * loops.min():
        warn(f"The slices' loops last from {loops.min():.2f} to {loops.max():.2f} s. Times and rates use their mean.")
    times, heartbeats = triggers.mean(axis=0), [frames[0].heartbeat for frames in stack]
    known = all(heartbeats) and np.mean(heartbeats) > times[-1]
    return times, (0.0, float(np.mean(heartbeats))) if known else (0.0,)


def _heights(stack: Stack) -> np.ndarray:
    first = stack[0][0]
    corners = np.array([frames[0].position or (0, 0, 0) for frames in stack], float)
    offsets = (corners - corners[0]) @ axes(first).T
    if (shift := np.abs(offsets[:, :2]).max()) > max(first.spacing, default=1):
        warn(f"The slices are shifted by up to {shift:.1f} mm in their plane, and are not realigned.")
    return offsets[:, 2]


def _read(sources: list[list[Source]], shape: tuple[int, ...], dtype: np.dtype, run: slice) -> np.ndarray:
    values = np.empty((len(sources[run]), *shape), dtype)
    files = {}
    places: dict[Path, dict[int, tuple[tuple[int, int], tuple[float, float]]]] = defaultdict(dict)
    for time, frame in enumerate(sources[run]):
        for height, (pixels, index, rescale) in enumerate(frame):
            files[pixels.path] = pixels
            places[pixels.path][index] = ((time, height), rescale)
    for path, pixels in files.items():
        with blaming(path):
            for index, (image, space) in enumerate(pixels.frames()):
                if index in places[path]:
                    place, (slope, intercept) = places[path][index]
                    values[place] = _brightness(image, space, pixels.layout["bits_stored"])
                    if (slope, intercept) != (1, 0):
                        values[place] *= slope
                        values[place] += intercept
    return values


def _brightness(image: np.ndarray, space: str, bits: int) -> np.ndarray:
    if image.ndim == 3:
        return image[..., 0] if space.startswith("YBR") else grey(image)
    if space == "MONOCHROME1":
        return ~image if image.dtype.kind == "i" else 2**bits - 1 - image
    return image
