"""Where the images count for the wall: a band around it, the trabeculae beside it, and not where there is clutter."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from xstrain.grid import Grid
from xstrain.registration.optimisers.gauss_newton import WallWeights
from xstrain.registration.pyramid import Level, MaskedPyramid
from xstrain.tracking.region import WallRegion

CLUTTER_FRAMES = 8  # in which a gradient must recur to be static. A moving pattern then keeps next to none.
STATIC_FLOOR = 0.02  # the share of the gradients' energy that may be static in any wall
STATIC_MEDIANS = 2  # times the wall's median share is tolerated too, since a wall that hardly moves is not clutter


@dataclass(frozen=True)
class ImageBand:
    """The part of the images that is tracked with the wall. Lengths are in mm."""

    inner: float  # it starts this far inside the endocardium,
    outer: float  # ends this far outside the epicardium,
    base: float  # and fades out over this distance past the base
    trabeculae: float = 0  # how far inside the endocardium the images count where they show tissue and not blood
    clutter: float = 0  # the breadth over which static patterns are pooled and discounted; 0 to keep them


def wall_weights(
    region: WallRegion, band: ImageBand, finest: Level, grid: Grid, view: np.ndarray, frames: list[np.ndarray]
) -> WallWeights:
    """The weights on the region's grid. Clutter is sought in a few `frames`, which lie on `grid`."""
    weights = WallWeights(region.grid, region.wall, region.normals, region.band(band.inner, band.outer, band.base))
    if band.trabeculae > max(band.inner, 0):
        weights = weights._replace(trabeculae=region.band(band.trabeculae, band.outer, band.base) - weights.band)
    if band.clutter:
        pyramid = MaskedPyramid(grid, view, [replace(finest, spacing=2 * finest.spacing)])
        static = _static_share(pyramid, frames, band.clutter, region.grid)
        weights = weights._replace(clutter_free=_clutter_free(static, region))
    return weights


def _static_share(pyramid: MaskedPyramid, frames: list[np.ndarray], breadth: float, onto: Grid) -> np.ndarray:
    """The share of the gradients' energy that all frames have in common, pooled over `breadth` mm.

    The chest wall in echo, or the liver's tags, match themselves better than any muscle. Where a tracing takes some
    of them in, they hold the wall back.
    """
    images, grid = [pyramid.images(frame)[0].values for frame in frames], pyramid.grids[0]
    static, whole = np.zeros((2, *grid.shape), np.float32)
    for axis in range(grid.ndim):
        gradients = [np.diff(image, axis=1 + axis) for image in images]
        _add_energy(static, reduce(_minmod, gradients), axis)
        _add_energy(whole, gradients[0], axis)
    static, whole = (grid.resample(energy, onto, breadth) for energy in (static, whole))
    return static / whole.clip(np.finfo(np.float32).tiny)


def _clutter_free(static: np.ndarray, region: WallRegion) -> np.ndarray:
    """From 0 to 1. Akinetic muscle is static too, so the discount grows from nothing at the endocardium."""
    excess = static / (STATIC_FLOOR + STATIC_MEDIANS * np.median(static[region.wall >= region.wall.max() / 2]))
    return 1 - region.depth.clip(0, 1) * excess**2 / (1 + excess**2)


def _minmod(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The smaller of two gradients, or 0 if they are opposed."""
    return np.minimum(np.maximum(first, np.minimum(second, 0)), np.maximum(second, 0))


def _add_energy(sums: np.ndarray, gradients: np.ndarray, axis: int) -> None:
    """Gradients (series, *space) lie between pixels, and go to both. NaN, from outside the view, adds nothing."""
    lines, energy = sums.swapaxes(0, axis), np.fmax(np.square(gradients).sum(axis=0), 0).swapaxes(0, axis)
    lines[1:] += energy
    lines[:-1] += energy
