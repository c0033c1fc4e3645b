"""Keep a displacement field from folding, where its Jacobian determinant would fall to 0."""

from collections.abc import Callable

import numpy as np

from xstrain.grid import Grid, as_float32
from xstrain.kernels import folds

MIN_JACOBIAN = 0.02  # of its volume: the least that a cell may keep
_ROUNDS = 16


def least_jacobian(grid: Grid, field: np.ndarray) -> np.ndarray:
    """At each node, the least ratio of volumes in the corners of the cells around it.

    Central differences give the mean of these, and so miss a fold one cell wide.
    """
    planes = np.zeros((3, *grid.shape), np.float32)
    for axis in range(-grid.ndim, 0):
        np.multiply(field[..., axis], 1 / grid.spacing[axis], out=planes[axis])
    return folds.least_jacobian(planes.reshape(3, -1, *grid.shape[-2:])).reshape(grid.shape)


def unfolded(grid: Grid, field: np.ndarray, remedy: Callable[[np.ndarray], np.ndarray] | None = None) -> np.ndarray:
    """The field, smoothed about its folds until no Jacobian is too small. One without folds is unchanged.

    A `remedy` is tried first, since smoothing also moves what lies beside a fold.
    """
    blur = max(grid.spacing)
    for attempt in range(_ROUNDS):
        folded = least_jacobian(grid, field) < MIN_JACOBIAN
        if not folded.any():
            return field
        if remedy is not None:
            return unfolded(grid, remedy(field))
        reach = 1.5 * blur * 1.25**attempt  # most folds are small; the stubborn ones get ever more room
        near = grid.smooth(as_float32(folded), reach)
        share = np.minimum(2 * near / near[folded].min(), 1)[..., None]
        field = field + share * (grid.smooth(field, reach) - field)
    while least_jacobian(grid, field).min() < MIN_JACOBIAN:  # smoothing cannot undo a mirror image
        field = field * np.float32(0.8)
    return field
