"""Tracking quality: from 0 to 1, how far the images support the motion. Every method is scored by `combined`."""

from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from xstrain.grid import Grid, as_float32
from xstrain.kernels.spline_fit import adjugates
from xstrain.registration import fields
from xstrain.registration.optimisers.gauss_newton import EXPECTED_PRECISION, WallSolver
from xstrain.schema import MEASURED_QUALITY
from xstrain.threads import serial_blas
from xstrain.tracking.region import WallRegion

LOCAL, SEGMENT, PENUMBRA = 3.0, 7.0, 20.0  # mm of standard deviation over which the scores are pooled
LOST_PAIR = 0.45  # of the usual correlation: a pair that matches less has lost the wall, and so has the chain
NOISE = 0.1  # the correlation below which a patch may be nothing but noise
MAX_SHADOW = 0.1  # of the wall in the penumbra: beside this much noise, a shadow's static edge may be what is tracked
MAX_DRIFT_STRAIN = 20.0  # points of strain along the wall: a track that ends a whole cycle this far off was lost
MAX_VOLUME_RATIO = 3.0  # times that the wall swells or shrinks: no muscle does, so such a track has folded
MAX_IRREGULARITY = 1.0  # mm from the nearest smooth deformation of the wall: beyond this, the track has torn it
WINDOW_CHANCE = 1 / 3  # a correlation that dense methods stay below in pure noise, where they find 0.1 to 0.25
MIN_CORRELATION = 0.05  # below which all patches are equally bad
_BATCH = 32  # pairs that are pooled at a time; a bound on memory


def combined(
    support: np.ndarray,
    worst_share: np.ndarray,
    shadow: np.ndarray | float = 0,
    drift: np.ndarray | float = 0,
    log_volume: np.ndarray | float = 0,
    irregularity: np.ndarray | float = 0,
) -> np.ndarray:
    """The least of six scores, each of which crosses `MEASURED_QUALITY` at its limit. The last four need a wall.

    Parameters
    ----------
    support
        The root of the correlation between aligned frames, which is one frame's correlation with the true pattern,
        times the share that stays in view.
    worst_share
        The correlation of a beat's worst pair, over the mean.
    shadow
        The share of the wall nearby that is noise.
    drift
        The strain along the wall that is left after a whole cycle, in points.
    log_volume
        The absolute logarithm of the wall's ratio of volumes.
    irregularity
        The distance in mm from the nearest smooth deformation of the wall. The wall method has none.
    """
    faults = (
        shadow / MAX_SHADOW,
        drift / MAX_DRIFT_STRAIN,
        log_volume / np.log(MAX_VOLUME_RATIO),
        irregularity / MAX_IRREGULARITY,
    )
    scores = support, MEASURED_QUALITY * worst_share / LOST_PAIR, *(1 - (1 - MEASURED_QUALITY) * f for f in faults)
    return np.clip(reduce(np.minimum, scores), 0, 1)


def log_volume(jacobian: np.ndarray) -> np.ndarray:
    """The absolute logarithm of a Jacobian determinant. It stays finite in a fold."""
    return np.abs(np.log(jacobian.clip(MAX_VOLUME_RATIO**-3)))


def of_patches(
    solver: WallSolver,
    in_view: np.ndarray,
    correlations: np.ndarray,
    correlation: np.ndarray,
    peak: np.ndarray,
    drift: np.ndarray,
    beats: int,
) -> np.ndarray:
    """The quality on the spline's tiles.

    `in_view` and `correlations` are (pair, patch) in order of time, and `correlation` is their mean. `peak` is the
    most displaced pose, and `drift` the drift's strains along the wall, on the tiles.
    """
    pool, stays = solver.spline.pool, in_view.min(axis=0)

    def worst_of(pairs: np.ndarray) -> np.ndarray:
        batches = np.array_split(pairs, len(pairs) // _BATCH + 1)
        return reduce(np.minimum, (pool(batch.T, solver.band * stays, SEGMENT).min(axis=-1) for batch in batches))

    # Each beat is measured from its own start, so a long loop is no worse than its typical beat.
    worst = np.median([worst_of(beat) for beat in np.array_split(correlations, beats)], axis=0)
    usual = pool(correlations.mean(axis=0), solver.band * stays, SEGMENT)
    return combined(
        support=pool(np.sqrt(correlation) * stays, solver.band, LOCAL),
        worst_share=worst / usual.clip(MIN_CORRELATION),
        shadow=pool(((correlations < NOISE) * in_view).mean(axis=0), solver.wall, PENUMBRA),
        drift=np.abs(drift).max(axis=-1),
        log_volume=pool(log_volume(adjugates(peak)[1]), solver.wall, LOCAL),
    )


class PairCorrelations(NamedTuple):
    """What the dense methods keep of each pair's correlations, along the trajectory of every node."""

    total: Any = 0.0
    worst: Any = 1.0  # pooled over a segment
    noisy: Any = 0.0  # the number of pairs that were noise
    in_view: Any = 1.0  # the least
    means: tuple[float, ...] = ()  # each pair's support

    def with_pair(
        self, grid: Grid, wall: np.ndarray | None, found: np.ndarray, in_view: np.ndarray
    ) -> "PairCorrelations":
        """With one more pair, whose correlation was `found`."""
        correlation, weight = (found - WINDOW_CHANCE) / (1 - WINDOW_CHANCE), in_view if wall is None else wall * in_view
        mean = np.average(np.sqrt(correlation.clip(0)) * in_view, weights=None if wall is None else wall)
        return PairCorrelations(
            self.total + correlation,
            np.minimum(self.worst, _pooled(grid, correlation, weight, SEGMENT)),
            self.noisy + (correlation < NOISE) * in_view,
            np.minimum(self.in_view, in_view),
            (*self.means, float(mean)),
        )

    @property
    def support(self) -> np.ndarray:
        return np.sqrt((self.total / len(self.means)).clip(0, 1)) * self.in_view


@serial_blas()
def of_fields(
    grid: Grid, region: WallRegion | None, pairs: PairCorrelations, extremes: list[np.ndarray], drift: np.ndarray | None
) -> np.ndarray:
    """The quality at the nodes of a dense motion. `extremes` are the fields in which errors show most."""
    count, weight = len(pairs.means), pairs.in_view if region is None else region.wall * pairs.in_view
    worst_share = pairs.worst / _pooled(grid, pairs.total / count, weight, SEGMENT).clip(MIN_CORRELATION)
    if region is None:
        return combined(pairs.support, worst_share)
    solver = region.smooth_solver()
    pool, centres = partial(solver.spline.pool, weights=solver.wall), solver.spline.centres
    deformation = np.eye(grid.ndim) + (0 if drift is None else grid.sample(grid.gradient(drift), centres).mT)
    faults = (
        pool(solver.spline.at_patches(pairs.noisy / count), blur=PENUMBRA),
        np.abs(pool(region.strain(centres, deformation)[:, 1:], blur=SEGMENT)).max(axis=-1),
        np.max(
            [pool(grid.sample(log_volume(fields.jacobian(grid, f)), centres), blur=LOCAL) for f in extremes], axis=0
        ),
        np.max([pool(_roughness(solver, grid.sample(f, centres).T), blur=LOCAL) for f in extremes], axis=0) ** 0.5,
    )
    return combined(pairs.support, worst_share, *(solver.spline.tiles.resample(fault, grid) for fault in faults))


def _roughness(solver: WallSolver, displacement: np.ndarray) -> np.ndarray:
    """Each patch's squared distance from the smooth deformation that best fits their displacements (axis, patch)."""
    target, axes = solver.spline.centres.T + displacement, len(displacement)

    def spring(pose: np.ndarray) -> np.ndarray:
        matrices = np.broadcast_to(np.eye(axes)[..., None], pose[1:].shape)
        return as_float32(EXPECTED_PRECISION * solver.wall * np.concatenate([[target - pose[0]], matrices]))

    fitted = solver.fit([spring], solver.identity(), solver.identity(), iterations=1, cg_iterations=4)
    return np.square(target - solver.pose(fitted)[0]).sum(axis=0)


def _pooled(grid: Grid, values: np.ndarray, weights: np.ndarray, blur: float) -> np.ndarray:
    """A Gaussian mean by weight. Far from any weight, the plain one."""
    weights = weights + np.float32(1e-6)
    return grid.smooth(values * weights, blur) / grid.smooth(weights, blur)
