"""Regular grids in physical space, and the arrays that live on them.

An array on a grid has the grid's axes first and any channels last. Points are (..., axis).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from xstrain.kernels import interpolate, separable


@dataclass(frozen=True)
class Grid:
    """Nodes at origin + spacing * index, in mm. Spacings are positive."""

    origin: tuple[float, ...]
    spacing: tuple[float, ...]
    shape: tuple[int, ...]

    @classmethod
    def spanning(cls, low: np.ndarray, high: np.ndarray, spacing: float | Sequence[float] | np.ndarray) -> "Grid":
        """The smallest grid that covers a box. It is centred, so mirrored boxes get mirrored grids."""
        steps = np.broadcast_to(np.asarray(spacing, float), np.shape(low))
        cells = np.ceil((high - low) / steps - 1e-6).astype(int)
        origin = (low + high - cells * steps) / 2
        return cls(tuple(origin.tolist()), tuple(steps.tolist()), tuple((cells + 1).tolist()))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The first node and the last."""
        return np.array(self.origin), self.position(np.subtract(self.shape, 1))

    def axes(self) -> list[np.ndarray]:
        """The coordinates along each axis."""
        return [o + s * np.arange(n) for o, s, n in zip(self.origin, self.spacing, self.shape, strict=True)]

    def nodes(self) -> np.ndarray:
        """Every node's position, as (*shape, axis)."""
        return np.stack(np.meshgrid(*self.axes(), indexing="ij", copy=False), axis=-1)

    def index(self, points: np.ndarray) -> np.ndarray:
        """The fractional indices of positions."""
        return (points - np.array(self.origin)) / self.spacing

    def position(self, indices: np.ndarray) -> np.ndarray:
        """The positions of fractional indices."""
        return indices * np.array(self.spacing) + self.origin

    def crop(self, low: np.ndarray, high: np.ndarray) -> tuple["Grid", tuple[slice, ...]]:
        """The part of the grid that covers a box, and the slices that cut it out."""
        first = np.floor(self.index(low) + 1e-6).astype(int).clip(0, np.subtract(self.shape, 1))
        stop = (np.ceil(self.index(high) - 1e-6).astype(int) + 1).clip(first + 1, self.shape)
        part = Grid(tuple(self.position(first).tolist()), self.spacing, tuple((stop - first).tolist()))
        return part, tuple(map(slice, first.tolist(), stop.tolist()))

    def coarsened(self, spacing: float) -> "Grid":
        """The same extent at `spacing`, on the axes that are finer than that."""
        return Grid.spanning(*self.bounds, np.maximum(self.spacing, spacing))

    def shrunk(self, scale: float) -> "Grid":
        """The same nodes, in units that are `scale` times as long."""
        return Grid(tuple(o / scale for o in self.origin), tuple(s / scale for s in self.spacing), self.shape)

    def sample(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Interpolate linearly at positions. Beyond the grid, its edge repeats."""
        return self.sampler(points)(values)

    def sampler(self, points: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """A function that samples any array at these positions."""
        indices = self.index(points).reshape(-1, self.ndim).astype(np.float32, order="C")
        return partial(self._interpolate, indices=indices, shape=points.shape[:-1])

    def warp(self, values: np.ndarray, field: np.ndarray, onto: "Grid | None" = None) -> np.ndarray:
        """values(x + field(x)) at each node x of `onto`, which is this grid by default."""
        onto = onto or self
        scale = 1 / np.array(self.spacing)
        affine = np.array([self.index(np.array(onto.origin)), scale * onto.spacing, scale], np.float32)
        return self._interpolate(values, interpolate.displaced_nodes(as_float32(field), *affine), onto.shape)

    def resample(self, values: np.ndarray, onto: "Grid", blur: float | Sequence[float] = 0.0) -> np.ndarray:
        """Interpolate onto another grid, under a Gaussian whose standard deviation is `blur` mm."""
        return self.resampler(onto, blur)(values)

    def resampler(self, onto: "Grid", blur: float | Sequence[float] | np.ndarray = 0.0) -> Callable[..., np.ndarray]:
        """A function that resamples any array in this way."""
        blurs = (
            (float(blur),) * self.ndim if isinstance(blur, Real) else tuple(np.broadcast_to(blur, self.ndim).tolist())
        )
        return partial(separable.apply, taps=_taps(self, onto, blurs))

    def smooth(self, values: np.ndarray, blur: float | Sequence[float]) -> np.ndarray:
        """Filter with a Gaussian whose standard deviation is `blur` mm."""
        return self.resample(values, self, blur)

    def gradient(self, values: np.ndarray) -> np.ndarray:
        """Central differences per mm, along a new last axis."""
        return np.stack(np.gradient(values, *self.spacing, axis=range(self.ndim)), axis=-1)

    def _interpolate(self, values: np.ndarray, indices: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        channels = as_float32(values).reshape(*self.shape, -1)
        return interpolate.at_points(channels, indices).reshape((*shape, *values.shape[self.ndim :]))


def level_crossings(level: np.ndarray) -> np.ndarray:
    """The fractional indices (point, axis) at which an array changes sign between neighbouring nodes."""
    crossings, positive = [], level > 0
    for axis, step in enumerate(np.eye(level.ndim, dtype=int)):
        changes = np.diff(positive, axis=axis)
        low = np.column_stack(np.unravel_index(np.flatnonzero(changes), changes.shape))  # `argwhere` is slower
        here, there = level[*low.T], level[*(low + step).T]
        crossings.append(low + np.outer(here / (here - there), step))
    return np.concatenate(crossings)


def as_float32(values: ArrayLike) -> np.ndarray:
    """The one array type that kernels are compiled for."""
    array = np.asarray(values, np.float32, order="C")
    return array if array.flags.writeable else array.copy()


@lru_cache(maxsize=256)
def _taps(source: Grid, target: Grid, blur: tuple[float, ...]) -> list[separable.Taps | None]:
    taps = []
    for axis, positions in enumerate(target.axes()):
        size, step = source.shape[axis], source.spacing[axis]
        indices = (positions - source.origin[axis]) / step
        unchanged = not blur[axis] and len(indices) == size and np.abs(indices - np.arange(size)).max() < 1e-6
        taps.append(None if unchanged else separable.gaussian(size, indices, blur[axis] / step))
    return taps
