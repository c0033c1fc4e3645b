"""The image sequence that a method tracks, as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from xstrain.grid import Grid, as_float32
from xstrain.schedule import Schedule
from xstrain.schema import ModalitySpec
from xstrain.tracking import drift

THUMBNAIL = 4.0  # mm between the pixels that tell whether a loop comes back to its start
MIN_ISOTROPY = 0.3  # the weaker direction's gradient energy over the stronger's: 0.1 for lines, and over 0.7 for a grid
SURVEYED = {2: 24, 3: 6}  # slices or volumes that stand for the sequence in what does not move; a bound on memory
_GOLDEN = (5**0.5 - 1) / 2
_RECOUNT = "The anatomy's frame= must then count the frames that are left."


@dataclass(frozen=True)
class ImageLoop:
    """One loop of one slice or volume. Lengths are in the mm of an adult heart."""

    data: Any  # NumPy or dask, (time, *grid.shape), with series of tags along a last axis
    grid: Grid
    times: np.ndarray
    reference: int
    modality: ModalitySpec
    schedule: Schedule
    mask: np.ndarray | None = None  # where the user lets the images be used
    r_waves: Sequence[float] = ()
    scale: float = 1.0  # coordinate units in one of these mm

    def __len__(self) -> int:
        return len(self.times)

    @property
    def masked_out(self) -> bool:
        """Whether the mask leaves nothing to track, as it may of a stack's slice."""
        return self.mask is not None and not self.mask.any()

    def cropped(self, low: np.ndarray, high: np.ndarray) -> "ImageLoop":
        """The part that covers a box."""
        grid, box = self.grid.crop(low, high)
        mask = None if self.mask is None else self.mask[box]
        return replace(self, data=self.data[:, *box], grid=grid, mask=mask)

    @cached_property
    def frames(self) -> list[Any]:
        """Each frame, as a result of the schedule."""
        run, frames = self.schedule, self.schedule.split(self.data)
        if self.mask is None:
            return frames
        mask = run.share(self.mask)
        return run.map(filled, [(frame, mask) for frame in frames])

    def survey(self) -> list[int]:
        """The numbers of a few frames. Any first few are spread over the loop, out of step with its beats."""
        places = np.arange(SURVEYED[self.grid.ndim]) * _GOLDEN % 1
        return list(dict.fromkeys((places * len(self)).astype(int).tolist()))

    @cached_property
    def view(self) -> Any:
        """As a result of the schedule: 1 where there is an image to use, and 0 elsewhere."""
        numbers = self.survey()
        surveyed = [self.frames[number] for number in numbers]
        return self.schedule.call(
            _view, surveyed, numbers, self.schedule.share(self.modality), self.mask, self.grid.ndim
        )

    def known_drift(self, setting: drift.Drift) -> Any:
        """As a result of the schedule: the user's setting, or True where the ECG or the images show a whole cycle."""
        if setting != "auto" or self.modality.tags:  # faded tags may not register to fresh ones
            return setting
        if drift.spans_beats(self.times, self.r_waves):
            return True
        if not self.modality.repeats_each_beat:
            return setting
        return self.schedule.call(drift.from_images, self._thumbnails)

    def beat_starts(self, setting: drift.Drift) -> Any:
        """As a result of the schedule: the frames of a 2-D loop's other beats that are at the reference's phase."""
        if setting is False or self.modality.tags or self.grid.ndim != 2 or len(self) < drift.SEVERAL_BEATS:
            return frozenset()
        return self.schedule.call(drift.same_phase, self._thumbnails, self.reference)

    @cached_property
    def _thumbnails(self) -> list[Any]:
        grid = self.schedule.share(self.grid)
        return [self.schedule.call(_thumbnail, grid, frame) for frame in self.frames]

    def pairs(self, stride: int = 1) -> list[tuple[int, int]]:
        """Pairs that lead away from the reference: to each frame, from the last that is whole strides from it."""
        ways = range(self.reference, len(self)), range(self.reference, -1, -1)
        return [(way[n - n % stride], frame) for way in ways for n, frame in enumerate(way[1:])]


def filled(frame: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A frame with its mean grey in place of masked NaN and infinity, which blurring would spread."""
    finite = np.isfinite(frame)
    if finite.all() or not finite.any():
        return frame
    usable = np.expand_dims(mask, tuple(range(mask.ndim, frame.ndim)))  # for each series of tags
    return np.where(finite | usable, frame, frame[finite].mean())


def checked(frame: np.ndarray, index: int) -> np.ndarray:
    """A frame, unless nothing can be tracked in it."""
    low, high = frame.min(), frame.max()
    if not (np.isfinite(low) and np.isfinite(high)):
        raise ValueError(
            f"Frame {index} holds NaN or infinite values around the heart. If they mark the space outside the "
            f"image, use .fillna(0); if the frame is broken, use .drop_isel(time=...). {_RECOUNT}"
        )
    if low == high:
        raise ValueError(f"Frame {index} is constant around the heart. Use .drop_isel(time={index}). {_RECOUNT}")
    return frame


def field_of_view(frames: list[np.ndarray], modality: ModalitySpec, mask: np.ndarray | None) -> np.ndarray:
    """Where there is an image. Outside an ultrasound sector, no frame rises above the background."""
    seen = np.ones(frames[0].shape if mask is None else mask.shape, bool)
    if modality.ultrasound:
        brightest = frames[0].copy()
        for frame in frames[1:]:
            np.maximum(brightest, frame, out=brightest)
        seen = brightest > brightest.min()
    return seen if mask is None else seen & mask


def _thumbnail(grid: Grid, frame: np.ndarray) -> np.ndarray:
    return grid.resample(frame, grid.coarsened(THUMBNAIL), THUMBNAIL / 2).reshape(-1, 1)


def _view(
    frames: list[np.ndarray], numbers: list[int], modality: ModalitySpec, mask: np.ndarray | None, ndim: int
) -> np.ndarray:
    if modality.tags and ndim == 2:
        _require_two_directions(frames[0])
    view = field_of_view(frames, modality, mask)
    if not view.any():  # blank frames are an error, but a mask that hides the whole sector is not
        for frame, number in zip(frames, numbers, strict=True):
            checked(frame, number)
    return as_float32(view if view.ndim == ndim else view[..., 0])


def _require_two_directions(frame: np.ndarray) -> None:
    """Motion along lines cannot be seen, however well they match."""
    gradients = np.reshape(np.gradient(as_float32(checked(frame, 0)), axis=(0, 1)), (2, -1))
    weaker, stronger = np.linalg.eigvalsh(np.einsum("in,jn", gradients, gradients))
    if weaker < MIN_ISOTROPY * stronger:
        raise ValueError(
            "The tags run in one direction only, so motion along them cannot be measured. "
            "Join both series of line tags with xr.concat([first, second], 'tags')."
        )
