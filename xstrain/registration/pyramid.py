"""Gaussian image pyramids."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xstrain.grid import Grid
from xstrain.options import require_count, require_number

IN_VIEW = 0.97  # the share of a blurred pixel that must come from inside the field of view


class Pyramid:
    """Resamples images from `grid` onto `grids`, coarsest first, under Gaussians of `blurs` mm along each axis."""

    def __init__(self, grid: Grid, grids: Sequence[Grid], blurs: Sequence[np.ndarray]) -> None:
        self.grids = grids
        finer, blurred = [*grids[1:], grid], [*blurs[1:], np.zeros(grid.ndim)]
        self._steps = [
            source.resampler(target, np.sqrt(blur**2 - done**2))
            for source, target, blur, done in zip(finer, grids, blurs, blurred, strict=True)
        ]

    @classmethod
    def antialiased(cls, grid: Grid, spacings: Sequence[float]) -> "Pyramid":
        """Levels at descending spacings, each blurred just enough against aliasing."""
        grids = [grid]
        for spacing in reversed(spacings):
            grids.insert(0, grids[0].coarsened(spacing))
        blurs = [0.5 * np.sqrt(np.square(level.spacing) - np.square(grid.spacing)) for level in grids]
        return cls(grid, grids[:-1], blurs[:-1])

    def build(self, image: np.ndarray) -> list[np.ndarray]:
        """An image on each level. Each is made from the next finer one."""
        images = [image]
        for step in reversed(self._steps):
            images.insert(0, step(images[0]))
        return images[:-1]


@dataclass(frozen=True)
class Level:
    """One pyramid level of `GaussNewton`, and the work that is done on it.

    Parameters
    ----------
    spacing, blur
        The distance between its pixels, and its Gaussian's standard deviation, in mm.
    cells
        Along each side of a patch. Each square or cube between the samples gives one equation.
    iterations, cg_iterations
        Gauss–Newton iterations, and conjugate-gradient iterations in each.
    typical_correlation
        If given, frames that correlate better than this count for more against the regularisers, and worse for less.
    in_plane
        Whether thick slices are left sharp. They then inform only the motion within their plane.
    """

    spacing: float
    blur: float
    cells: int
    iterations: int = 3
    cg_iterations: int = 3
    typical_correlation: float | None = None
    in_plane: bool = False

    def __post_init__(self) -> None:
        for name in ("spacing", "blur"):
            require_number(name, getattr(self, name))
        for name in ("cells", "iterations", "cg_iterations"):
            require_count(name, getattr(self, name), 1, 100)


class LevelImage(NamedTuple):
    """A frame on one pyramid level, as the patch kernels read it."""

    values: np.ndarray  # (series, *space), NaN outside the field of view
    placement: np.ndarray  # its grid's origin and spacing
    axis_weights: np.ndarray | None = None  # from 0 to 1: how far it informs motion along each axis, if not fully


class MaskedPyramid(Pyramid):
    """A pyramid of `levels` that is NaN where `view` is 0. `intensities` is the metric's."""

    def __init__(
        self,
        grid: Grid,
        view: np.ndarray,
        levels: Sequence[Level],
        intensities: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
    ) -> None:
        thickness = np.array(grid.spacing) - min(grid.spacing)  # edges jump between thick slices, unless blurred
        blurs = [np.maximum(level.blur, thickness * (not level.in_plane)) for level in levels]
        super().__init__(grid, [Grid.spanning(*grid.bounds, level.spacing) for level in levels], blurs)
        in_plane = np.square(min(grid.spacing) / np.array(grid.spacing, np.float32))
        self._axis_weights = [in_plane if level.in_plane else None for level in levels]
        self._placements = [np.array([grid.origin, grid.spacing], np.float32) for grid in self.grids]
        self._seen = (
            [np.ones(grid.shape, bool) for grid in self.grids]
            if view.all()
            else [share >= IN_VIEW for share in self.build(view)]
        )
        self._outside = [np.flatnonzero(~seen) for seen in self._seen]
        self._intensities = intensities

    def images(self, frame: np.ndarray) -> list[LevelImage]:
        """A frame on each level. Series of tags lie along its last axis."""
        series = [frame] if frame.ndim == self.grids[0].ndim else np.moveaxis(frame, -1, 0)
        stacks = []
        for seen, outside, *images in zip(self._seen, self._outside, *map(self.build, series), strict=True):
            if self._intensities and seen.any():
                images = [self._intensities(image, seen) for image in images]
            stacks.append(np.stack(images) if len(images) > 1 else images[0][None])
            if len(outside):
                stacks[-1].reshape(len(images), -1)[:, outside] = np.nan
        return list(map(LevelImage, stacks, self._placements, self._axis_weights))
