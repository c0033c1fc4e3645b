"""How far the images bear out the tracked wall, and how wrong its strain may be."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from xstrain.kernels.shell import adjugates
from xstrain.registration.shell.fit import Shell
from xstrain.tracking.region import Region

MEASURED = 0.5  # the quality from which motion is reported
LOCAL, SEGMENT, PENUMBRA = 3.0, 7.0, 20.0  # mm of standard deviation over which signs are pooled
BROKEN = 0.45  # of the usual correlation: a pair that matches less has lost the wall, and so has the chain
NOISE = 0.1  # the correlation below which a patch may be nothing but noise
SHADED = 0.1  # of the wall in the penumbra: beside this much noise, a shadow's still edge may be what is tracked
ADRIFT = 20.0  # points of strain along the wall: a track that ends a whole cycle this far off was lost
CRUSHED = 3.0  # times that the wall swells or shrinks: no muscle does, so such a track has folded
_LEAST = 0.05  # the correlation below which all patches are equally bad
_BATCH = 32  # pairs that are pooled at a time; a bound on memory
_TINY = np.float32(1e-6)


class Doubt(NamedTuple):
    """The standard deviation of strain that one unit of each sign of error brings. Their squares add up.

    Each is a pair, for radial strain and for strain along the wall.
    """

    noise: tuple[float, float] = (0, 0)  # the ratio of noise to pattern, in amplitude
    size: tuple[float, float] = (0, 0)  # the wall's root-mean-square strain, since the prior biases in proportion
    contrast: tuple[float, float] = (0, 0)  # how the strain stands out from the wall's mean, since the prior evens it
    revision: tuple[float, float] = (0, 0)  # how the finest level changed the strain of the coarse ones
    gap: tuple[float, float] = (0, 0)  # the strain left at the end of a whole cycle


class Evidence(NamedTuple):
    """What a track leaves to judge it by. The last three are the shell's coefficients."""

    in_view: np.ndarray  # (pair, patch): the share of each patch
    correlations: np.ndarray  # (pair, patch), less what a fit finds in noise
    confidence: float  # how much the images weighed against the prior
    peak: np.ndarray  # the most displaced frame
    rough: np.ndarray  # the same, from the coarse levels alone
    gap: np.ndarray  # the drift, or zeros


def judge(shell: Shell, region: Region, doubt: Doubt, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """The quality (*space), and the uncertainty (*space, direction) of strain at the peak of the motion."""
    lattice = shell.lattice
    correlation = np.average(evidence.correlations, axis=0, weights=evidence.in_view + _TINY).clip(0, 1)
    peak, rough, gap = (_strain(shell, region, part) for part in (evidence.peak, evidence.rough, evidence.gap))
    believed = shell.wall * correlation + _TINY
    signs = np.broadcast_arrays(
        np.sqrt(1 / correlation.clip(_LEAST) - 1)[:, None],
        np.sqrt(np.average(peak**2, axis=0, weights=believed)),
        (peak - np.average(peak, axis=0, weights=believed)) / evidence.confidence**0.5,
        peak - rough,
        gap,
    )
    pooled = lattice.spread(np.stack(signs, axis=1), shell.wall, SEGMENT)
    weights = np.array(doubt, np.float32)[:, np.minimum(np.arange(lattice.axes), 1)]
    uncertainty = np.linalg.norm(weights * pooled, axis=-2)
    quality = _quality(shell, evidence, correlation, np.abs(pooled[..., -1, 1:]).max(axis=-1))
    return lattice.tiles.resample(quality, region.grid), lattice.tiles.resample(uncertainty, region.grid)


def _quality(shell: Shell, evidence: Evidence, correlation: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """On the tiles, the least of five scores. Each crosses `MEASURED` at its limit."""
    spread, stays = shell.lattice.spread, evidence.in_view.min(axis=0)
    batches = np.array_split(evidence.correlations, len(evidence.correlations) // _BATCH + 1)
    worst = reduce(np.minimum, (spread(batch.T, shell.seen * stays, SEGMENT).min(axis=-1) for batch in batches))
    usual = spread(evidence.correlations.mean(axis=0), shell.seen * stays, SEGMENT)
    dark = ((evidence.correlations < NOISE) * evidence.in_view).mean(axis=0)
    swelling = np.abs(np.log(adjugates(shell.pose(evidence.peak))[1].clip(CRUSHED**-3)))
    scores = (
        spread(np.sqrt(correlation) * stays, shell.seen, LOCAL),  # the root is one frame's correlation with the pattern
        MEASURED * worst / usual.clip(_LEAST) / BROKEN,
        1 - (1 - MEASURED) * spread(dark, shell.wall, PENUMBRA) / SHADED,
        1 - (1 - MEASURED) * gap / ADRIFT,
        1 - (1 - MEASURED) * spread(swelling, shell.wall, LOCAL) / np.log(CRUSHED),
    )
    return np.minimum.reduce(scores).clip(0, 1)


def _strain(shell: Shell, region: Region, coefficients: np.ndarray) -> np.ndarray:
    """In percent, as (patch, direction)."""
    nearest = region.grid.index(shell.lattice.centres).round().astype(int).clip(0, np.subtract(region.grid.shape, 1))
    lines = region.basis[*nearest.T] @ shell.pose(coefficients)[1:].transpose(2, 0, 1)
    return 100 * (np.linalg.norm(lines, axis=-1) - 1)
