"""The uncertainty of the wall method's strain: five sources of error, with fitted weights, added in quadrature."""

from typing import NamedTuple

import numpy as np

from xstrain.tracking.quality import MIN_CORRELATION

_TINY = np.float32(1e-6)


class ErrorWeights(NamedTuple):
    """The standard deviation of strain, in points, that one unit of each source of error brings."""

    noise: float = 0  # the ratio of noise to pattern, in amplitude
    size: float = 0  # the wall's root-mean-square strain, since regularisation biases in proportion
    contrast: float = 0  # the difference from the wall's mean strain, towards which regularisation biases segments
    revision: float = 0  # how the finest pyramid level changed the strain of the coarse ones
    drift: float = 0  # the strain left at the end of a whole cycle


class UncertaintyModel(NamedTuple):
    """The weights for radial strain, and for strain along the wall."""

    radial: ErrorWeights
    tangential: ErrorWeights

    def deviation(self, sources: np.ndarray) -> np.ndarray:
        """From the sources of error (..., source, direction), the standard deviation (..., direction)."""
        weights = np.array([self.radial] + [self.tangential] * (sources.shape[-1] - 1), np.float32).T
        return np.linalg.norm(weights * sources, axis=-2)


def error_sources(
    wall: np.ndarray,
    correlation: np.ndarray,
    confidence: float,
    peak: np.ndarray,
    coarse: np.ndarray,
    drift: np.ndarray,
) -> np.ndarray:
    """(patch, source, direction), in the order of `ErrorWeights`.

    The last three arguments are strains (patch, direction): at the most displaced frame, the same from the coarse
    levels alone, and that of the drift.
    """
    weights = wall * correlation + _TINY
    sources = np.broadcast_arrays(
        np.sqrt(1 / correlation.clip(MIN_CORRELATION) - 1)[:, None],
        np.sqrt(np.average(peak**2, axis=0, weights=weights)),
        (peak - np.average(peak, axis=0, weights=weights)) / confidence**0.5,
        peak - coarse,
        drift,
    )
    return np.stack(sources, axis=1)
