"""Tracking quality: from 0 to 1, how far the images support the motion. Every method is scored by `combined`."""

from functools import reduce

import numpy as np

from xstrain.kernels.spline_fit import adjugates
from xstrain.registration.optimisers.gauss_newton import WallSolver
from xstrain.schema import MEASURED_QUALITY

LOCAL, SEGMENT, PENUMBRA = 3.0, 7.0, 20.0  # mm of standard deviation over which the scores are pooled
LOST_PAIR = 0.45  # of the usual correlation: a pair that matches less has lost the wall, and so has the chain
NOISE = 0.1  # the correlation below which a patch may be nothing but noise
MAX_SHADOW = 0.1  # of the wall in the penumbra: beside this much noise, a shadow's static edge may be what is tracked
MAX_DRIFT_STRAIN = 20.0  # points of strain along the wall: a track that ends a whole cycle this far off was lost
MAX_VOLUME_RATIO = 3.0  # times that the wall swells or shrinks: no muscle does, so such a track has folded
MIN_CORRELATION = 0.05  # below which all patches are equally bad
_BATCH = 32  # pairs that are pooled at a time; a bound on memory


def combined(
    support: np.ndarray, worst_share: np.ndarray, shadow: np.ndarray, drift: np.ndarray, log_volume: np.ndarray
) -> np.ndarray:
    """The least of five scores, each of which crosses `MEASURED_QUALITY` at its limit.

    Parameters
    ----------
    support
        The root of the correlation between aligned frames, which is one frame's correlation with the true pattern,
        times the share that stays in view.
    worst_share
        The worst pair's correlation over the mean.
    shadow
        The share of the wall nearby that is noise.
    drift
        The strain along the wall that is left after a whole cycle, in points.
    log_volume
        The absolute logarithm of the wall's ratio of volumes.
    """
    faults = shadow / MAX_SHADOW, drift / MAX_DRIFT_STRAIN, log_volume / np.log(MAX_VOLUME_RATIO)
    scores = support, MEASURED_QUALITY * worst_share / LOST_PAIR, *(1 - (1 - MEASURED_QUALITY) * f for f in faults)
    return reduce(np.minimum, scores).clip(0, 1)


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
) -> np.ndarray:
    """The quality on the spline's tiles.

    `in_view` and `correlations` are (pair, patch), and `correlation` is their mean. `peak` is the most displaced pose,
    and `drift` its strains along the wall, on the tiles.
    """
    pool, stays = solver.spline.pool, in_view.min(axis=0)
    batches = np.array_split(correlations, len(correlations) // _BATCH + 1)
    worst = reduce(np.minimum, (pool(batch.T, solver.band * stays, SEGMENT).min(axis=-1) for batch in batches))
    usual = pool(correlations.mean(axis=0), solver.band * stays, SEGMENT)
    return combined(
        support=pool(np.sqrt(correlation) * stays, solver.band, LOCAL),
        worst_share=worst / usual.clip(MIN_CORRELATION),
        shadow=pool(((correlations < NOISE) * in_view).mean(axis=0), solver.wall, PENUMBRA),
        drift=np.abs(drift).max(axis=-1),
        log_volume=pool(log_volume(adjugates(peak)[1]), solver.wall, LOCAL),
    )
