"""A stack of MR images as one sequence, if it is complete."""

from collections import defaultdict
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from xstrain.io.dicom import phases
from xstrain.io.dicom.phases import SliceLoop
from xstrain.io.dicom.pixels import Pixels
from xstrain.io.dicom.stacks import Stack
from xstrain.io.scan import Scan, grey, pose_of, reading, warn

EVEN = 0.02  # of the step between slices
RATES = 1.25  # the longest slice's loop over the shortest's

Source = tuple[Pixels, int, tuple[float, float]]  # a file, a frame in it, and its slope and intercept


def scan(stack: Stack) -> Scan:
    """Frames are matched across slices by their phase, and timed by the mean of the slices' times."""
    images, first = list(chain(*stack)), stack[0][0]
    for pixels in {id(image.pixels): image.pixels for image in images}.values():
        with reading(pixels.path):
            pixels.check()
    slices = synchronised(stack)
    times, r_waves = _clock(slices)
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
    frames = zip(*(slice_.frames for slice_ in slices), strict=True)
    sources = [[(image.pixels, image.index, image.rescale) for image in frame] for frame in frames]
    shape = (len(sources), len(stack), *first.pixels.shape)
    return Scan(
        dims=("time", "z", "y", "x"),
        shape=shape,
        dtype=dtype,
        read=partial(_read, sources, shape[1:], dtype),
        seekable=not first.pixels.data.syntax.is_deflated,
        steps=steps,
        times=times,
        slices=None if even else heights,
        pose=pose_of(first.axes.T, np.array(first.position)) if first.position else None,
        declared=True,
        modality=first.modality,
        r_waves=r_waves,
    )


def extent(stack: Stack) -> tuple[int, float]:
    """The frames of the longest slice, and the seconds from its first to its last."""
    longest = phases.loop(max(stack, key=len), _is_timed(stack))
    return len(longest.frames), np.nan if longest.times is None else float(np.ptp(longest.times))


def synchronised(stack: Stack) -> list[SliceLoop]:
    """The slices, with the same phases in each."""
    timed, most = _is_timed(stack), max(map(len, stack))
    slices = [phases.loop(frames, timed) for frames in stack]
    for index, slice_ in enumerate(slices):
        phases.check(slice_, most, f"slice {index + 1} of {len(stack)} (series {slice_.frames[0].number})")
    if (announced := min(frames[0].phases for frames in stack)) > most:
        warn(f"The headers announce {announced} frames, but there are {most}: the first or last are missing.")
    return phases.matched(phases.one_beat_each(slices))


def _is_timed(stack: Stack) -> bool:
    triggers = {image.trigger for frames in stack for image in frames}
    return None not in triggers and any(frames[0].trigger != frames[-1].trigger for frames in stack)


def _clock(slices: list[SliceLoop]) -> tuple[np.ndarray | None, tuple[float, ...]]:
    """The frame times, and the R waves that all slices know."""
    if slices[0].times is None:
        return None, ()
    each = np.array([slice_.times for slice_ in slices])
    loops, times = np.ptp(each, axis=1), each.mean(axis=0)
    if loops.max() > RATES * loops.min():
        warn(f"The slices' loops last from {loops.min():.2f} to {loops.max():.2f} s. Times and rates use their mean.")
    r_waves = tuple(float(np.mean(wave)) for wave in zip(*(slice_.r_waves for slice_ in slices), strict=False))
    # A nominal interval that ends before the last trigger time is not this beat's.
    nominal = len(r_waves) == 2 and not phases.has_several_beats(slices[0])
    return times, r_waves[:1] if nominal and r_waves[1] <= times[-1] else r_waves


def _heights(stack: Stack) -> np.ndarray:
    first = stack[0][0]
    corners = np.array([frames[0].position or (0, 0, 0) for frames in stack], float)
    offsets = (corners - corners[0]) @ first.axes.T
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
    for path, wanted in places.items():
        with reading(path):
            pixels = files[path].with_true_colours()
            for picture, (place, (slope, intercept)) in zip(pixels.pictures([*wanted]), wanted.values(), strict=True):
                values[place] = _brightness(picture, pixels)
                if (slope, intercept) != (1, 0):
                    values[place] *= slope
                    values[place] += intercept
    return values


def _brightness(picture: np.ndarray, pixels: Pixels) -> np.ndarray:
    if picture.ndim == 3:
        return picture[..., 0] if pixels.photometric.startswith("YBR") else grey(picture)
    return pixels.positive(picture)
