"""Build each patch's Lucas–Kanade normal equations, from two frames that are read along material lines.

A `system` is (1 + axis, axis, patch): the right-hand side, then the matrix's rows. A `match` is (2, patch): the
number of cells in view, and their correlation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from xstrain.grid import as_float32
from xstrain.kernels import patches
from xstrain.kernels.patches import MEAN, SLOPE, PatchLayout
from xstrain.kernels.spline_fit import adjugates
from xstrain.registration.base import Metric, Samples
from xstrain.registration.exposure import Exposure
from xstrain.registration.metrics.squared import RobustSquaredDifferences
from xstrain.registration.pyramid import Level, LevelImage
from xstrain.registration.transforms.wall import PatchSpline, box

TRABECULAR_WEIGHT = 3.5  # of trabeculae that match perfectly, against the same area of wall
TRABECULAR_POWER = 3  # of their correlation, which scales that weight: trabeculae have about 0.8, and blood 0.2
TRABECULAR_SIZES = (0.6, 1.0)  # a patch that has shrunk to these shares of its size counts for nothing, and in full
MAX_CONFIDENCE = 4.0  # times less residual than is typical: beyond this, what limits the fit is not noise
_SLIGHT = 1e-3  # a gain in correlation that shows nothing
_TINY = np.float32(1e-6)


@dataclass(frozen=True)
class PatchSamples(Samples):
    """Samples at the middles of cells (..., patch). Every window is a patch with its neighbours."""

    neighbours: np.ndarray

    def pool(self, values: np.ndarray, window: float) -> np.ndarray:
        sums = np.reshape([values * self.weight, self.weight], (2, -1, len(self.neighbours))).sum(axis=1)
        total, weight = sums + np.pad(sums, [(0, 0), (0, 1)])[:, self.neighbours].sum(axis=-1)
        return total / weight.clip(1e-30)

    def unpool(self, means: np.ndarray) -> np.ndarray:
        return np.tile(means, len(self.weight) // len(means))


class PatchTerm:
    """The image term on one pyramid level, at the `chosen` patches. `weight` says how much each pixel counts.

    The correlation always comes from `robust`, so that quality means the same whichever `metric` drives the fit.
    """

    def __init__(
        self,
        spline: PatchSpline,
        chosen: np.ndarray,
        weight: np.ndarray,
        level: Level,
        metric: Metric,
        robust: RobustSquaredDifferences,
    ) -> None:
        middles, offsets, corners, stencil = _cells(spline.axes, spline.patch_size, level.cells)
        numbers = np.flatnonzero(chosen)
        shares = spline.grid.sample(weight, middles[:, None] + spline.centres[numbers])
        self.level, self.cells_per_patch = level, len(middles)
        self._metric, self._noise = None if metric is robust else metric, robust.noise
        self._layout = PatchLayout(numbers, offsets, corners, stencil, np.sqrt(shares), spline.neighbours(numbers))
        self.cells = np.full(len(chosen), _TINY)
        self.cells[numbers] += shares.sum(axis=0)

    def sample(self, image: LevelImage, pose: np.ndarray, exposure: Exposure | None = None) -> np.ndarray:
        """The intensities (series, sample, patch) under the patches, as they would be at another exposure."""
        values = patches.sample(image.values, image.placement, pose, self._layout.patches, self._layout.offsets)
        return values if exposure is None else values * exposure.gain + exposure.offset

    def compare(self, fixed: np.ndarray, image: LevelImage, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The system for the motion that remains between the fixed samples and the image, and their match."""
        moving = self.sample(image, pose)
        system, match = patches.compare(fixed, moving, self._layout, self._noise, pose.shape[2])
        if self._metric is not None:
            system[..., self._layout.patches] = self._equations(self._metric, fixed, moving)
        return system if image.axis_weights is None else _in_plane(system, image.axis_weights), match

    def confidence(self, match: np.ndarray) -> float:
        """How much the equations weigh against the regularisers, where typical ones weigh 1."""
        if self.level.typical_correlation is None:
            return 1.0
        return min((1 - self.level.typical_correlation) / (1 - _mean_correlation(match) + _SLIGHT), MAX_CONFIDENCE)

    def _equations(self, metric: Metric, fixed: np.ndarray, moving: np.ndarray) -> np.ndarray:
        """Σ precision × (−residual, gradient) gradientᵀ over each patch, for any metric."""
        layout = self._layout
        before, after = (layout.stencil[MEAN:] @ values[:, layout.corners] for values in (fixed, moving))
        weight = np.square(layout.weights) * np.isfinite(before + after)[:, :, 0]
        if not weight.any():
            return np.zeros(1)
        before, after = np.nan_to_num(before), np.nan_to_num(after)
        first, second = (2 * values[:, :, 0].ravel() for values in (before, after))  # the stencil halves each frame
        samples = PatchSamples(first, second, weight.ravel() / weight.sum(), layout.neighbours)
        _, residual, precision = metric.against(samples)(second)
        gradient = (before + after)[:, :, SLOPE - MEAN :]
        rows = np.concatenate([-residual.reshape(weight.shape)[:, :, None], gradient], axis=2)
        weight = (weight.ravel() * precision).reshape(weight.shape)
        return np.einsum("scin,scjn->ijn", rows * weight[:, :, None], gradient)


class TrabecularTerm(PatchTerm):
    """The image term beside the wall, where there may be trabeculae and papillary muscles, or blood and clutter.

    Blood decorrelates, so the term counts as far as all of it matches. Clutter is static, so each patch counts as far
    as it matches better for having moved. A patch that shrinks began in the blood, and other tissue is covering it.
    """

    def between(
        self, fixed: LevelImage, moving: LevelImage, start: np.ndarray, exposure: Exposure
    ) -> Callable[[np.ndarray], np.ndarray]:
        """A function from any pose to the system, weighted as for one cell to a patch."""
        samples = self.sample(fixed, start, exposure)
        _, (_, if_static) = self.compare(samples, moving, start)
        most = TRABECULAR_WEIGHT / self.cells_per_patch
        weights = as_float32(np.interp(adjugates(start)[1], TRABECULAR_SIZES, (0, most)))

        def equations(pose: np.ndarray) -> np.ndarray:
            system, match = self.compare(samples, moving, pose)
            explained = (match[1] - if_static).clip(0) / (1 - if_static + _SLIGHT)
            return system * (weights * _mean_correlation(match) ** TRABECULAR_POWER * explained)

        return equations


def _in_plane(system: np.ndarray, axis_weights: np.ndarray) -> np.ndarray:
    """The system, changed to hold the wall in place along any axis that the image does not resolve.

    An edge jumps from slice to slice, so sharp slices match best if nothing moves through them.
    """
    weighted = system * np.outer([1, *axis_weights], axis_weights).astype(np.float32)[..., None]
    weighted[1:] += np.diag(1 - axis_weights**2)[..., None] * np.trace(weighted[1:])
    return weighted


def _mean_correlation(match: np.ndarray) -> float:
    cells, correlation = match
    return max(float(cells @ correlation / (cells.sum() + _TINY)), 0)


@cache
def _cells(axes: int, size: float, count: int) -> tuple[np.ndarray, ...]:
    """A patch cut into `count` cells a side: their middles, and a `PatchLayout`'s offsets, corners and stencil."""
    step, cells, corners = size / count, box(count, axes), box(2, axes)
    index = np.ravel_multi_index((cells[:, None] + corners).T, (count + 1,) * axes).T
    mean = np.full(len(corners), 1 / len(corners))
    stencil = np.array([0 * mean, mean / 2, mean, *((2 * corners.T - 1) * mean / step)], np.float32)
    offsets = as_float32(box(count + 1, axes) * step - size / 2)
    return (cells + 0.5) * step - size / 2, offsets, np.ascontiguousarray(index), stencil
