"""The local correlation of two registered frames."""

import numpy as np

from xstrain.grid import Grid, as_float32
from xstrain.registration.base import ImagePair, Registration

WINDOW = 4.0  # mm of standard deviation: from the middle of a wall without texture, it reaches both borders
DETAIL = {2: 1.0, 3: 1.5}  # mm between the pixels that are compared, by the number of dims
_FLAT = 1e-4  # of a frame's variance: a window with less is blank


def match(pair: ImagePair, registration: Registration) -> tuple[Grid, np.ndarray]:
    """The local correlation of the fixed frame with the warped one, from 0 to 1, on a coarse grid.

    It is near 0 in noise, in blank regions, and where tissue has left the view. It ignores the contrast's sign.
    """
    (pair,) = pair.downsampled(DETAIL[pair.grid.ndim])
    grid, windows = pair.grid, pair.grid.coarsened(WINDOW / 2)
    field = registration.grid.resample(registration.displacement, grid)
    weight = np.ones(grid.shape, np.float32) if pair.weight is None else pair.weight
    weight = (weight * visible(grid, weight, grid, field))[..., None]
    fixed, moving = (_standardised(grid, frame) for frame in (pair.fixed, grid.warp(pair.moving, field)))

    mass = grid.resample(weight, windows, WINDOW) + np.float32(1e-6)

    def mean(values: np.ndarray) -> np.ndarray:
        return grid.resample(weight * values, windows, WINDOW) / mass

    def covariance(first: np.ndarray, second: np.ndarray, means: np.ndarray) -> np.ndarray:
        return mean(first * second) - means

    a, b = mean(fixed), mean(moving)
    spreads = [np.maximum(covariance(frame, frame, m * m), 0) + _FLAT for frame, m in ((fixed, a), (moving, b))]
    correlation = np.abs(covariance(fixed, moving, a * b)) / np.sqrt(spreads[0] * spreads[1])
    return windows, correlation.min(axis=-1).clip(0, 1)  # each series of line tags sees one direction: all are needed


def visible(images: Grid, view: np.ndarray, grid: Grid, field: np.ndarray) -> np.ndarray:
    """`view` at the displaced nodes of `grid`, and 0 beyond the images' outermost pixels."""
    origin = tuple(np.subtract(images.origin, images.spacing).tolist())
    framed = Grid(origin, images.spacing, tuple(size + 2 for size in images.shape))
    return framed.warp(np.pad(as_float32(view), 1), field, grid)


def _standardised(grid: Grid, frame: np.ndarray) -> np.ndarray:
    return ((frame - frame.mean()) / (frame.std() or 1)).reshape(*grid.shape, -1)
