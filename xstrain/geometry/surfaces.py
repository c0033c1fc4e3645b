"""The endocardium and epicardium as smooth open surfaces, and the distances and normals that they spread."""

from typing import NamedTuple

import numpy as np

from xstrain.geometry.tissues import Tissues
from xstrain.geometry.vectors import dot, unit
from xstrain.grid import Grid
from xstrain.kernels import cloud

SMOOTHING = 9.0  # mm: the radius of the patch of surface that sets a normal
_CUT = 0.75  # where the border's normal and the endocardium's have a lower cosine, the wall was cut off


class Facets(NamedTuple):
    """Cell faces that a surface crosses, in cells, as (facet, 3). Sums need them sorted along the last axis.

    The sum of the faces' vectors over a patch is the patch's vector area, however jagged the mask.
    """

    points: np.ndarray
    vectors: np.ndarray

    def where(self, chosen: np.ndarray) -> "Facets":
        return Facets(self.points[chosen], self.vectors[chosen])

    def sums(self, values: np.ndarray, radius: float, at: np.ndarray | None = None) -> np.ndarray:
        """Weighted sums of `values` (facet, channel) within `radius` of each facet, or of other points."""
        return cloud.local_sums(self.points if at is None else at, self.points, values, float(radius))

    def near(self, points: np.ndarray, radius: float) -> np.ndarray:
        """Which of `points` lie within `radius` of a facet."""
        return self.sums(np.ones((len(self.points), 1), np.float32), radius, points)[:, 0] > 0

    def smoothed(self, radius: float) -> "Facets":
        """The points moved onto a smooth surface, with its unit normals for vectors."""
        return Facets(*cloud.smoothed(self.points, self.vectors, float(radius)))

    def field(self, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """At each node, the signed distance in cells and the normal as (axis, *shape).

        Past its rim the surface runs on along its tangent, and so never closes.
        """
        distance = _volume(np.empty(shape, np.float32))
        normal = np.empty((3, *distance.shape), np.float32)
        cloud.tangent_planes(self.points, self.vectors, distance, normal)
        return distance.reshape(shape), normal[-len(shape) :].reshape(-1, *shape)

    def positions(self, grid: Grid) -> np.ndarray:
        return grid.position(self.points[:, -grid.ndim :])


class Borders(NamedTuple):
    """The borders between blood, muscle and what surrounds them."""

    inner: Facets
    outer: Facets
    opening: Facets  # of the cavity, where no wall covers it

    @classmethod
    def of(cls, tissues: Tissues) -> "Borders":
        wall, cavity, muscle, blood = tissues
        found = cloud.crossings(_volume(muscle + np.uint8(2) * blood), _volume(wall), _volume(cavity))
        found = found[np.lexsort((found[:, 2], found[:, 6]))]
        points, vectors = found[:, :3].copy(), found[:, 3:6].copy()
        first, second = found[:, 6].searchsorted((2, 3))
        parts = slice(second, None), slice(first), slice(first, second)
        return cls(*(Facets(points[part], vectors[part]) for part in parts))

    @property
    def enclosure(self) -> float:
        """The share of the cavity's border that is wall."""
        return len(self.inner.points) / max(len(self.inner.points) + len(self.opening.points), 1)


class Surfaces(NamedTuple):
    """The wall's shape at the nodes of a grid. Lengths are in mm."""

    endocardial: np.ndarray  # points of the endocardium
    endocardium: np.ndarray
    epicardium: np.ndarray
    depth: np.ndarray
    radial: np.ndarray  # (*space, axis)

    @classmethod
    def fit(cls, grid: Grid, borders: Borders, smoothing: float) -> "Surfaces":
        step = grid.spacing[0]
        endocardial = borders.inner.smoothed(smoothing / step)
        inner, inner_normal = endocardial.field(grid.shape)
        epicardial = _without_cut_ends(borders, inner, inner_normal).smoothed(smoothing / step)
        outer, outer_normal = epicardial.field(grid.shape)
        # The surfaces' continuations may cross, far from any wall.
        outer = np.minimum(outer, inner - np.float32(0.5))
        radial = np.stack([grid.smooth(part, step) for part in inner_normal + outer_normal])
        radial[-1] += np.float32(1e-12)  # at the very centre any direction will do
        radial /= np.sqrt(np.einsum("i...,i...->...", radial, radial))
        radial = radial.transpose(*range(1, radial.ndim), 0)
        return cls(endocardial.positions(grid), inner * step, outer * step, inner / (inner - outer), radial)


def _without_cut_ends(borders: Borders, distance: np.ndarray, normal: np.ndarray) -> Facets:
    """The epicardium: the wall's outer border, less the faces where it ends at the valve."""
    outer = borders.outer
    if not len(borders.opening.points):
        return outer
    nodes = tuple(np.rint(outer.points[:, -distance.ndim :]).astype(int).T)
    across = np.zeros_like(outer.points)
    across[:, -distance.ndim :] = normal[:, *nodes].T
    gaps = distance[nodes]
    thickness, feet = max(float(gaps.sum()) / len(gaps), 1.0), outer.points - gaps[:, None] * across
    askew = dot(unit(outer.sums(outer.vectors, 2.0)), across) < _CUT
    ends = outer.where(askew & borders.opening.near(feet, max(thickness, 3.0)))
    kept = ~ends.near(outer.points, 2.0)  # the corner is rounded
    return outer.where(kept) if kept.any() else outer


def _volume(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values.reshape(-1, *values.shape[-2:]))
