"""Frames, prepared for each scale at which they are compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xstrain.grid import Grid

CLEAR = 0.97  # the share of a blurred pixel that must come from inside the view
STEADY = 0.025  # of the range of greys: a smaller change of exposure may only be the cavity emptying
_SAMPLED = 4096  # pixels that are enough to judge the exposure


@dataclass(frozen=True)
class Level:
    """One scale at which frames are compared."""

    spacing: float  # mm between its pixels
    blur: float  # mm of standard deviation
    cubes: int  # samples along a patch's side, less one
    iterations: int = 3  # of Gauss–Newton
    gradients: int = 3  # conjugate gradients in each
    typical: float | None = None  # a correlation. If given, frames that match better count for more against the prior.
    in_plane: bool = False  # whether thick slices stay sharp, and then tell only of motion within them


class Picture(NamedTuple):
    """A frame at one level."""

    greys: np.ndarray  # (series, *space), NaN where there is no image
    placement: np.ndarray  # its grid's origin and spacing
    sight: np.ndarray | None = None  # (axis,): from 0 to 1, how far motion along each is believed, if not fully

    def heeded(self, system: np.ndarray) -> np.ndarray:
        """The patches' normal equations, holding the shell in place along any axis that this picture cannot see.

        An edge jumps from slice to slice, so sharp slices match best if nothing moves through them.
        """
        if self.sight is None:
            return system
        seen = system * np.outer([1, *self.sight], self.sight).astype(np.float32)[..., None]
        seen[1:] += np.diag(1 - self.sight**2)[..., None] * np.trace(seen[1:])
        return seen


class Exposure(NamedTuple):
    """What takes one frame's greys to the next's."""

    gain: float = 1.0
    offset: float = 0.0


def exposure(fixed: Picture, moving: Picture) -> Exposure:
    """How the light changes over a whole frame, as when MRI nears its steady state.

    The line passes through the median change of the darker pixels, and of the brighter. Motion moves neither much.
    """
    before, after = (picture.greys.ravel()[:: picture.greys.size // _SAMPLED + 1] for picture in (fixed, moving))
    level, change = (before + after) / 2, after - before
    ranks = np.count_nonzero(np.isfinite(level)) * np.array([1, 5, 10, 15, 19]) // 20
    darkest, dark, middle, bright, brightest = np.sort(level)[ranks].tolist()
    if not bright > dark:
        return Exposure()
    halves = (np.sort(change[half]) for half in (level <= middle, level >= middle))
    changes = np.array([half[len(half) // 2] for half in halves], float)
    clear = (np.abs(changes).max() / (STEADY * (brightest - darkest))) ** 4
    low, high = (changes * clear / (1 + clear)).tolist()
    slope = min(max((high - low) / (bright - dark), -1), 1)
    return Exposure((2 + slope) / (2 - slope), 2 * (low - slope * dark) / (2 - slope))


class Darkroom:
    """Turns frames on `grid` into pictures, coarsest first. `view` is 0 where the frames hold no image."""

    def __init__(self, grid: Grid, view: np.ndarray, levels: Sequence[Level]) -> None:
        self._grid = grid
        self.grids = [Grid.spanning(*grid.bounds, level.spacing) for level in levels]
        thickness = np.array(grid.spacing) - min(grid.spacing)  # edges jump between thick slices, unless blurred
        self._blurs = [np.maximum(level.blur, thickness * (not level.in_plane)) for level in levels]
        sight = np.square(min(grid.spacing) / np.array(grid.spacing, np.float32))
        self._sights = [sight if level.in_plane else None for level in levels]
        self._placements = [np.array([grid.origin, grid.spacing], np.float32) for grid in self.grids]
        self._blanks = [] if view.all() else [np.flatnonzero(part < CLEAR) for part in self._scales(view)]

    def develop(self, frame: np.ndarray) -> list[Picture]:
        """A frame's picture at each level. Series of tags lie along its last axis."""
        series = [frame] if frame.ndim == self._grid.ndim else np.moveaxis(frame, -1, 0)
        scales = zip(*map(self._scales, series), strict=True)
        greys = [np.stack(images) if len(images) > 1 else images[0][None] for images in scales]
        for images, blank in zip(greys, self._blanks, strict=False):
            images.reshape(len(images), -1)[:, blank] = np.nan
        return list(map(Picture, greys, self._placements, self._sights))

    def _scales(self, image: np.ndarray) -> list[np.ndarray]:
        scales, source, blurred = [], self._grid, np.zeros(self._grid.ndim)
        for grid, blur in zip(self.grids[::-1], self._blurs[::-1], strict=True):
            image = source.resample(image, grid, np.sqrt(blur**2 - blurred**2))
            scales.append(image)
            source, blurred = grid, blur
        return scales[::-1]
