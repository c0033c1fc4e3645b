"""Cubic B-splines on a regular lattice of knots."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from xstrain.grid import Grid
from xstrain.kernels import separable

# The four cubic pieces that overlap a span, as coefficients of 1, t, t², t³.
PIECES = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6


@dataclass(frozen=True)
class Spline:
    """The functions sum_k coefficient[k] * B(x - knot[k]). Coefficients are (*knots.shape, channel)."""

    knots: Grid

    @classmethod
    def covering(cls, low: np.ndarray, high: np.ndarray, spacing: float) -> "Spline":
        """The smallest lattice with knots `spacing` mm apart that is complete over a box."""
        return cls(Grid.spanning(low - spacing, high + spacing, spacing))

    def along(self, axis: int, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The four knots about each position on one axis, with their weights and slopes per mm."""
        step = self.knots.spacing[axis]
        index = (positions - self.knots.origin[axis]) / step
        span = np.floor(index).clip(1, self.knots.shape[axis] - 3)
        powers = np.vander(index - span, 4, increasing=True)
        slopes = powers[:, :3] * [1, 2, 3] @ PIECES[1:] / step
        return span.astype(int)[:, None] + np.arange(-1, 3), powers @ PIECES, slopes

    def matrices(self, grid: Grid) -> list[np.ndarray]:
        """For each axis, the dense (node, knot) matrix. Their Kronecker product evaluates the spline on `grid`."""
        matrices = [np.zeros(shape, np.float32) for shape in zip(grid.shape, self.knots.shape, strict=True)]
        for matrix, taps in zip(matrices, _taps(self, grid), strict=True):
            np.put_along_axis(matrix, taps.sources.astype(int), taps.weights, axis=1)
        return matrices

    def on_grid(self, coefficients: np.ndarray, grid: Grid) -> np.ndarray:
        """Evaluate at every node of a grid."""
        return separable.apply(coefficients, _taps(self, grid))


@lru_cache(maxsize=32)
def _taps(spline: Spline, grid: Grid) -> list[separable.Taps]:
    bands = (spline.along(axis, positions) for axis, positions in enumerate(grid.axes()))
    return [separable.Taps(knots.astype(np.uint32), weights.astype(np.float32)) for knots, weights, _ in bands]
