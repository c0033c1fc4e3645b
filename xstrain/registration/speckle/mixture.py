"""Blood and tissue as a mixture of two generalized gamma distributions, fitted by expectation-maximisation."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from xstrain.grid import as_float32
from xstrain.registration.speckle.gamma import Fitter, GeneralizedGamma
from xstrain.registration.speckle.greys import GreyScale, Histogram

_LEVELS = 1024  # at which the posterior is tabulated
_TAIL = np.linspace(0, 1, 49) ** 2  # edges of the bins that stand for clipped amplitudes, finest at the limit


@dataclass(frozen=True)
class Mixture:
    """Two distributions of amplitude. Blood is the darker."""

    blood: GeneralizedGamma
    tissue: GeneralizedGamma
    tissue_share: float

    def log_densities(self, log_amplitude: np.ndarray) -> np.ndarray:
        """The log of each medium's share times its density of log amplitude, as (medium, ...)."""
        parts = (self.blood, 1 - self.tissue_share), (self.tissue, self.tissue_share)
        return np.stack([np.log(share) + medium.log_density(log_amplitude) for medium, share in parts])

    def posterior(self, log_amplitudes: np.ndarray) -> np.ndarray:
        """The probability of tissue at ascending levels, by Bayes' theorem (equation 21).

        Far out, the heavier tail wins whichever medium it belongs to. That would call the brightest
        echoes blood or the faintest tissue, so the probability is never let fall as levels rise.
        """
        blood, tissue = self.log_densities(log_amplitudes)
        odds = tissue - blood
        turn = blood.argmax()
        odds[turn::-1] = np.minimum.accumulate(odds[turn::-1])
        odds[turn:] = np.maximum.accumulate(odds[turn:])
        return expit(odds)


def fit_mixture(histogram: Histogram, family: str = "generalized", tolerance: float = 1e-8) -> Mixture:
    """The most likely mixture. It stops when a step gains less log likelihood per pixel than `tolerance`.

    Clipped amplitudes are missing data, shared out over the tails at each step. White pixels are
    all clipped. Black ones may be empty instead, so only as many count as the mixture predicts.
    """
    span, seen = histogram.ceiling - histogram.floor, histogram.counts
    edges = np.array([histogram.floor - 2 * span * _TAIL, histogram.ceiling + span * _TAIL])
    hidden, widths = (edges[:, 1:] + edges[:, :-1]) / 2, np.abs(np.diff(edges))
    levels = np.concatenate([histogram.levels, hidden.ravel()])
    fit, lit = Fitter(levels, family), seen.sum() + histogram.white

    # Start from the darker and the brighter half, overlapping so that neither is cut off sharply.
    rank = (seen.cumsum() - seen / 2) / seen.sum()
    counts = np.pad(seen * np.array([1 - rank, rank]) ** 3, [(0, 0), (0, hidden.size)])
    previous = -np.inf
    for _ in range(5000):
        media, shares = fit(counts), counts.sum(axis=1, keepdims=True) / counts.sum()
        joint = shares * np.exp(media.log_density(levels)) + 1e-200
        density = joint.sum(axis=0)
        tails = density[len(seen) :].reshape(widths.shape) * widths
        below, above = tails.sum(axis=1)
        black = min(histogram.black, lit * below / max(1 - below, 1e-9))
        counts = (
            joint / density * np.concatenate([seen, tails[0] * (black / below), tails[1] * (histogram.white / above)])
        )

        # Black pixels beyond those predicted are empty, and the share that they take is a parameter too.
        total = lit + histogram.black
        filled = (lit + black) / total
        likelihood = seen @ np.log(density[: len(seen)]) + histogram.white * np.log(above) + lit * np.log(filled)
        likelihood += histogram.black * np.log(filled * below + (1 - filled))
        if likelihood - previous < tolerance * lit:
            break
        previous = likelihood

    darker, brighter = np.argsort(counts @ levels / counts.sum(axis=1))
    parameters = np.hstack([media.scale, media.power, media.shape]).tolist()
    blood, tissue = (GeneralizedGamma(*parameters[medium]) for medium in (darker, brighter))
    return Mixture(blood, tissue, float(shares[brighter, 0]))


def tissue_probability(frame: np.ndarray, scale: GreyScale, mixture: Mixture) -> np.ndarray:
    """The posterior at each pixel. NaN stays NaN."""
    levels = np.linspace(-scale.log_range, 0, _LEVELS)
    return as_float32(np.interp(frame, scale.grey(levels), mixture.posterior(levels)))
