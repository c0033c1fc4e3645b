"""From labels on the image's grid to the share of each cell of the anatomy's grid that is wall or cavity."""

from dataclasses import astuple
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from xstrain.grid import Grid
from xstrain.kernels import cells, separable
from xstrain.schema import CHAMBERS

MARGIN = 12.0  # mm of grid around the wall
STEP = {2: 1.0, 3: 2.0}  # mm between nodes, in a plane and in a volume
ADULT = {  # mm² or mm³ within a typical adult epicardium
    "lv": {"sax": 3200.0, "3d": 250_000.0, "long": 4800.0},
    "la": {"3d": 55_000.0, "long": 1900.0},
}
FREE_WALL = 23.0  # mm: the root-mean-square radius of an adult right ventricle's free wall, some 80 mm long
_MOST_NODES = 5_000_000
_THICK = 2.5  # pixel widths in a thick slice


class Masks(NamedTuple):
    """Wall and cavity, cropped to their bounding box. Any axis before the grid's counts slices."""

    grid: Grid
    wall: np.ndarray
    cavity: np.ndarray

    @classmethod
    def cropped(cls, grid: Grid, wall: np.ndarray, cavity: np.ndarray) -> "Masks":
        box = bounding_box(wall | cavity)
        part, wall = cut(grid, wall, box)
        return cls(part, wall, cut(grid, cavity, box)[1])

    def scale(self, view: str, chamber: str, calibrated: bool) -> float:
        """Coordinate units per mm of an adult heart."""
        slices = list(zip(self.wall, self.cavity, strict=True)) if self.wall.ndim > self.grid.ndim else [self[1:]]
        if CHAMBERS[
            chamber
        ].free_wall_only:  # of its cavity, a tracing may hold only the sliver between the wall and its chord
            points = (np.argwhere(wall) * self.grid.spacing for wall, _ in slices if wall.any())
            ratio = max(float(np.sqrt(each.var(axis=0).sum())) for each in points) / FREE_WALL
        else:
            count = max(np.count_nonzero(wall) + np.count_nonzero(cavity) for wall, cavity in slices)
            adult = ADULT[chamber].get(view, ADULT[chamber]["long"])
            ratio = float(count * prod(self.grid.spacing) / adult) ** (1 / self.grid.ndim)
        # Adults of any build, and their apical slices, share one set of lengths.
        return float(np.interp(ratio, (0.3, 0.55, 1.7, 2.5), (0.3, 1, 1, 2.5), ratio, ratio)) if calibrated else ratio

    def on_edge(self, image: Grid) -> np.ndarray:
        """The cavity's pixels in the outermost rows and columns of the image, as (point, [y, x]) in mm."""
        plane = Grid(*(part[-2:] for part in astuple(self.grid)))
        points = plane.position(np.argwhere(self.cavity.reshape(-1, *plane.shape).any(axis=0)))
        low, high = (bound[-2:] for bound in image.bounds)
        return points[(np.minimum(points - low, high - points) < np.array(plane.spacing) / 2).any(axis=1)]

    def own_grid(self, scale: float) -> Grid:
        low, high = self.grid.bounds
        margin = MARGIN * scale + np.array(self.grid.spacing) / 2
        grid = Grid.spanning(low - margin, high + margin, STEP[self.grid.ndim] * scale)
        if prod(grid.shape) > _MOST_NODES:
            raise ValueError(
                f"The labels spread too far for a heart at {scale=:.3g}. Remove stray labels, or raise scale."
            )
        return grid

    def shares(self, onto: Grid) -> tuple[np.ndarray, np.ndarray]:
        """The fraction of each cell of `onto` that is wall, and cavity."""
        axis = self.thick_axis
        if axis is None:
            return share(self.wall, self.grid, onto), share(self.cavity, self.grid, onto)
        return _blended(self, onto, axis)

    @property
    def thick_axis(self) -> int | None:
        """The axis along which a volume is cut into thick slices, if it is."""
        steps = sorted(self.grid.spacing)
        return self.grid.spacing.index(steps[2]) if len(steps) == 3 and steps[2] > _THICK * steps[1] else None


def share(mask: np.ndarray, grid: Grid, onto: Grid) -> np.ndarray:
    """The fraction of each cell of `onto` that a mask covers. Any axis before the grid's counts slices."""
    taps = [None] * (mask.ndim - grid.ndim) + [_overlaps(grid, onto, axis) for axis in range(grid.ndim)]
    return separable.apply(mask.view(np.uint8), taps)


def cut(grid: Grid, values: np.ndarray, box: tuple[slice, ...]) -> tuple[Grid, np.ndarray]:
    """The part of a grid, and of values on it, that lies in a box. Every slice of a stack is kept."""
    box = box[-grid.ndim :]
    origin = (first + step * part.start for first, step, part in zip(grid.origin, grid.spacing, box, strict=True))
    values = values[(slice(None),) * (values.ndim - grid.ndim) + box]
    return Grid(tuple(origin), grid.spacing, values.shape[-grid.ndim :]), values


def bounding_box(mask: np.ndarray) -> tuple[slice, ...]:
    """The slices that cut out what is true."""
    occupied = np.nonzero(mask.any(axis=tuple(range(1, mask.ndim))))[0]
    rows = slice(int(occupied[0]), int(occupied[-1]) + 1)
    return (rows, *bounding_box(np.logical_or.reduce(mask[rows]))) if mask.ndim > 1 else (rows,)


def _blended(masks: Masks, onto: Grid, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The shares, with the outlines passing evenly from one thick slice to the next.

    Steps between the slices can be wider than the wall, which would come apart at them.
    """
    grid, step = masks.grid, onto.spacing[axis]
    plane, target = (Grid(*(tuple(np.delete(part, axis).tolist()) for part in astuple(g))) for g in (grid, onto))
    hearts, cavities = (np.moveaxis(mask, axis, 0) for mask in (masks.wall | masks.cavity, masks.cavity))
    outlines = {
        n: np.stack([_signed_distance(mask[n], plane, target) for mask in (hearts, cavities)])
        for n in np.flatnonzero(hearts.any(axis=(1, 2))).tolist()
    }

    def between(own: int, other: int) -> np.ndarray:
        """The outlines halfway to another slice. Only rings and the apical cap are blended."""
        if other not in outlines:
            return outlines[own]
        ring, beyond = (own, other) if cavities[own].any() else (other, own)
        middle = (outlines[own] + outlines[other]) / 2
        if cavities[beyond].any():
            return middle
        deepest = outlines[ring][1].argmin()
        if not cavities[ring].any() or outlines[beyond][0].flat[deepest] > 0:
            return outlines[own]
        return np.stack(
            [middle[0], outlines[ring][1] - outlines[ring][1].min() / 2 if own == ring else outlines[own][1]]
        )

    position, half = (onto.axes()[axis] - grid.origin[axis]) / grid.spacing[axis], step / grid.spacing[axis] / 2
    shares = np.zeros((len(position), 2, *target.shape), np.float32)
    for n, outline in outlines.items():
        covered = (np.minimum(position + half, n + 0.5) - np.maximum(position - half, n - 0.5)) / (2 * half)
        changes = [between(n, other) - outline for other in (n - 1, n + 1)]
        for node in np.flatnonzero(covered > 0):
            distance = outline + min(2 * abs(position[node] - n), 1) * changes[int(position[node] > n)]
            shares[node] += covered[node] * (0.5 - distance / step).clip(0, 1)
    heart, cavity = (np.ascontiguousarray(np.moveaxis(shares[:, n], 0, axis)) for n in range(2))
    return np.maximum(heart - cavity, 0), cavity


def _signed_distance(mask: np.ndarray, grid: Grid, onto: Grid) -> np.ndarray:
    if not mask.any():
        return np.full(onto.shape, 2 * onto.spacing[0], np.float32)
    border = 3
    mask = np.pad(mask, border)
    padded = Grid(tuple(grid.position(np.full(2, -border)).tolist()), grid.spacing, mask.shape)
    outside, inside = (ndimage.distance_transform_edt(part, grid.spacing) for part in (~mask, mask))
    return padded.resample(outside - inside + np.where(mask, 0.5, -0.5) * min(grid.spacing), onto)


def _overlaps(source: Grid, target: Grid, axis: int) -> separable.Taps:
    """How much of each target cell each source cell covers."""
    width = target.spacing[axis] / source.spacing[axis]
    first = (target.origin[axis] - source.origin[axis]) / source.spacing[axis] + (1 - width) / 2
    return separable.Taps(*cells.overlaps(first, width, target.shape[axis], source.shape[axis]))
