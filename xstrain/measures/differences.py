"""Derivatives of sampled values, in space and in time."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

# Three points overstate the radial strain of a thickening wall on a 2 mm grid; five are exact for quartics.
SPACE_POINTS = 5


def stencils(positions: np.ndarray, points: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices and weights (sample, point) that give the slope of the polynomial through each sample's neighbours."""
    points = min(points, len(positions))
    first = (np.arange(len(positions)) - points // 2).clip(0, len(positions) - points)
    sources = first[:, None] + np.arange(points)
    offsets = positions[sources] - positions[:, None]
    reach = np.abs(offsets).max(axis=1, keepdims=True)
    powers = (offsets / reach)[:, None, :] ** np.arange(points)[:, None]
    return sources, np.linalg.inv(powers)[:, :, 1] / reach


class DeformationGradient:
    """The deformation gradient F = I + ∇u, at chosen nodes of a grid."""

    def __init__(self, shape: tuple[int, ...], axes: Sequence[np.ndarray], nodes: np.ndarray) -> None:
        """`axes` are the coordinates of the last dims of `shape`, and `nodes` are flat indices."""
        indices, blocks = np.unravel_index(nodes, shape), []
        for axis, positions in enumerate(axes, len(shape) - len(axes)):
            sources, weights = (table[indices[axis]] for table in stencils(positions, SPACE_POINTS))
            columns = nodes[:, None] + (sources - indices[axis][:, None]) * int(np.prod(shape[axis + 1 :]))
            starts = np.arange(len(nodes) + 1) * sources.shape[1]
            entries = (weights.astype(np.float32).ravel(), columns.ravel(), starts)
            blocks.append(sparse.csr_array(entries, (len(nodes), int(np.prod(shape)))))
        self._slopes, self._axes = sparse.vstack(blocks, format="csr"), len(axes)

    def __call__(self, displacement: np.ndarray) -> np.ndarray:
        """From one frame's displacement (*shape, component) to F as (component, axis, node)."""
        return self.in_frames(displacement.reshape(-1, self._axes, 1))[..., 0]

    def of_scalar(self, values: np.ndarray) -> np.ndarray:
        """From a value at every node to its gradient, as (axis, node)."""
        return (self._slopes @ values).reshape(self._axes, -1)

    def in_frames(self, displacement: np.ndarray) -> np.ndarray:
        """From (every node, component, frame) to F as (component, axis, node, frame)."""
        slopes = (self._slopes @ displacement.reshape(len(displacement), -1)).astype(np.float32, copy=False)
        gradient = slopes.reshape(self._axes, -1, *displacement.shape[1:]).transpose(2, 0, 1, 3)
        for axis in range(self._axes):
            gradient[axis, axis] += 1
        return gradient
