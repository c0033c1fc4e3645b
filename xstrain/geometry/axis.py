"""The long axis, from the middle of the valve's opening to the endocardial apex."""

from math import dist
from typing import NamedTuple

import numpy as np
import xarray as xr

from xstrain.geometry.surfaces import Facets
from xstrain.geometry.vectors import distances, dot, ramp, unit
from xstrain.grid import Grid

_VALVE = 32.0  # mm: no part of the valve's opening is farther than this from its middle
_TAPER = 1.2  # the least ratio of two distances that tells them apart
_TIP = 0.04  # the share of the cavity's length that counts as its tip


class LongAxis(NamedTuple):
    """Two points in mm, in the order of the anatomy's `component`."""

    base: np.ndarray
    apex: np.ndarray

    @classmethod
    def towards_tip(cls, base: np.ndarray, endocardial: np.ndarray) -> "LongAxis":
        """From `base` to the farthest part of the endocardium, whose points are `endocardial`."""
        rays = endocardial - base
        reach = distances(endocardial, base)
        direction = unit(np.maximum(reach - (1 - _TIP) * reach.max(), 0) @ rays)
        return cls(base, base + (rays @ direction).max() * direction)

    @classmethod
    def along_free_wall(cls, endocardial: np.ndarray, centre: np.ndarray, apex: np.ndarray | None) -> "LongAxis":
        """From one end of a free wall to the other. The cavity tapers, so its `centre` is nearer the base."""
        first = endocardial[distances(endocardial, centre).argmax()]
        ends = np.array([endocardial[distances(endocardial, first).argmax()], first])
        if apex is not None:
            return cls(*ends[np.argsort(-distances(ends, apex))])
        near, far = distances(ends, centre)
        if far < _TAPER * near:
            raise ValueError("The cavity does not show which end of the free wall is apical: pass apex=.")
        return cls(*ends)

    @property
    def length(self) -> float:
        return dist(self.apex, self.base)

    @property
    def direction(self) -> np.ndarray:
        """The unit vector towards the apex."""
        return (self.apex - self.base) / self.length

    def height(self, grid: Grid) -> np.ndarray:
        """At each node: 0 level with the base, and 1 with the apex."""
        return ramp(grid, self.base, self.direction / self.length)


def long_axis(anatomy: xr.Dataset) -> LongAxis:
    """The long axis of an anatomy or a motion, in a volume or a long-axis view.

    Parameters
    ----------
    anatomy
        In any view but `"sax"`.

    Returns
    -------
    LongAxis
        Its `base` and `apex` in mm, and its `length` and `direction`.

    Examples
    --------
    >>> labels = xstrain.phantom.simulate("cine", "a4c", frames=2).labels
    >>> 70 < long_axis(xstrain.anatomy(labels, view="a4c")).length < 100
    True
    """
    if "apex" not in anatomy.attrs:
        raise ValueError("The long axis does not lie in a short-axis view.")
    return LongAxis(np.array(anatomy.attrs["base"], float), np.array(anatomy.attrs["apex"], float))


def valve(grid: Grid, opening: Facets, scale: float) -> tuple[np.ndarray, float]:
    """The middle of the cavity's largest opening, and the width of any opposite one as a share of its own.

    Other openings are where the image's edge cut the wall away.
    """
    radius = _VALVE * scale / grid.spacing[0]
    areas = opening.sums(opening.vectors, radius)
    sizes = dot(areas, areas)
    largest = sizes.argmax()
    outwards = unit(areas[largest])
    flux, far = opening.vectors @ outwards, (opening.points[largest] - opening.points) @ outwards > radius / 2
    gap = max(-(flux @ far) / (flux @ ~far), 0) ** (1 / (grid.ndim - 1))

    best = (sizes > 0.999 * sizes[largest]) & ~far
    offsets = opening.points - opening.points[best].mean(axis=0)
    facing = np.maximum(opening.vectors @ unit(areas[best].sum(axis=0)), 0)
    weights = facing * (dot(offsets, offsets) < (1.25 * radius) ** 2) + 1e-9
    return weights @ opening.positions(grid) / weights.sum(), float(gap)
