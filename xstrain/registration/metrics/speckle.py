"""The likelihood that two frames show the same speckle: Curiale et al., Med Image Anal 24:90, 2015."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Literal, Self

import numpy as np

from xstrain.grid import as_float32
from xstrain.kernels import demons
from xstrain.options import require_number, require_switch
from xstrain.registration.base import GridSamples, ImagePair, Metric, Mismatch, Samples
from xstrain.registration.speckle.gamma import GeneralizedGamma, family_constraints
from xstrain.registration.speckle.greys import DYNAMIC_RANGE, GreyScale, Histogram
from xstrain.registration.speckle.mixture import fit_mixture, tissue_probability

_RATIOS = np.linspace(0, 1, 512).clip(1e-6)  # the columns of the cost's table, as shares of the largest log ratio
_ROWS = 64  # of that table: one for each correlation


@dataclass(frozen=True)
class SpeckleLikelihood(Metric):
    """The negative log likelihood of correlated generalized-gamma speckle: GGCS, or GGS on the envelope.

    Parameters
    ----------
    dynamic_range
        The dB from the darkest grey level to the brightest, or None if the levels are the envelope itself.
    family
        `"generalized"` gamma, or its special cases `"gamma"`, `"nakagami"` and `"rayleigh"`.
    correlation
        The standard deviation in mm of the window for the local correlation ρ; 0 sets ρ to 0. On the wall, the
        window is a patch with its neighbours.
    max_correlation
        The cap on ρ, since a pixel's weight grows as 1 / (1 − ρ).
    realigned
        Whether ρ comes from the frames as aligned so far, or as they were given.
    tissue, tissue_blur
        Whether pixels are weighted by their probability of tissue, and the mm over which that is smoothed.
    reweighted
        Whether the residual is that of reweighted least squares, or cost / slope as in the paper's equation 18.
    """

    dynamic_range: float | None = DYNAMIC_RANGE
    family: str = "generalized"
    correlation: float = 3.0
    max_correlation: float = 0.8
    realigned: bool = True
    tissue: bool = False
    tissue_blur: float = 3.0
    reweighted: bool = True
    _scale: GreyScale = field(default=GreyScale(0, 1, DYNAMIC_RANGE), repr=False)
    _speckle: GeneralizedGamma = field(default=GeneralizedGamma(1, 1, 1), repr=False)
    _unaligned: ImagePair | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        family_constraints(self.family)
        for name in ("correlation", "tissue_blur"):
            require_number(name, getattr(self, name), zero=True)
        require_number("max_correlation", self.max_correlation)
        if self.max_correlation >= 1:
            raise ValueError(f"max_correlation must be below 1, not {self.max_correlation!r}.")
        if self.dynamic_range is not None:
            require_number("dynamic_range", self.dynamic_range)
        for name in ("realigned", "tissue", "reweighted"):
            require_switch(name, getattr(self, name))

    @property
    def domain(self) -> Literal["any", "grid"]:
        return "grid" if self.tissue or not self.realigned else "any"

    def fitted(self, pair: ImagePair) -> tuple[Self, ImagePair]:
        if pair.fixed.shape != pair.grid.shape:
            raise ValueError("The speckle likelihood compares one series at a time. Select one with .isel().")
        scale = GreyScale.of([pair.fixed, pair.moving], self.dynamic_range)
        mixture = fit_mixture(Histogram.of([pair.fixed], scale, pair.weight), self.family, tolerance=1e-5)
        if self.tissue:
            weight = pair.grid.smooth(tissue_probability(pair.fixed, scale, mixture), self.tissue_blur)
            pair = replace(pair, weight=weight if pair.weight is None else weight * pair.weight)
        return replace(self, _scale=scale, _speckle=mixture.tissue, _unaligned=None if self.realigned else pair), pair

    def intensities(self, image: np.ndarray, seen: np.ndarray) -> np.ndarray:
        # Interpolating an envelope before its logarithm would brighten the moving frame, and so push every border.
        return self._scale.log_amplitude(image)

    def against(self, samples: Samples) -> Callable[[np.ndarray], Mismatch]:
        rows = np.zeros(len(samples.fixed), np.uint8)
        if self.correlation:
            row = np.interp(self._local_correlation(samples), self._correlations, np.arange(_ROWS))
            rows = samples.unpool(row + 0.5).astype(np.uint8)
        per_ratio = np.float32((len(_RATIOS) - 1) / self._scale.log_range)
        weight, fixed = as_float32(samples.weight), as_float32(samples.fixed)
        return lambda moving: Mismatch(*demons.look_up(self._table, per_ratio, rows, weight, fixed, as_float32(moving)))

    def _local_correlation(self, samples: Samples) -> np.ndarray:
        if self._unaligned is None or not isinstance(samples, GridSamples):
            return local_correlation(samples.fixed, samples.moving, partial(samples.pool, window=self.correlation))
        pair = self._unaligned
        mean = partial(pair.grid.resample, onto=samples.nodes, blur=self.correlation)
        return local_correlation(self._scale.log_amplitude(pair.fixed), self._scale.log_amplitude(pair.moving), mean)

    @property
    def _correlations(self) -> np.ndarray:
        return 1 - np.geomspace(1, 1 - self.max_correlation, _ROWS)

    @cached_property
    def _table(self) -> np.ndarray:
        """(correlation, log ratio, 3): the residual over the log ratio, the precision, and the cost."""
        ratio, correlation = self._scale.log_range * _RATIOS, self._correlations[:, None]
        costs, slopes = (function(ratio, correlation, self._speckle) for function in (cost, slope))
        # Equation 18, with the cost as residual and σi equal to it, is Thirion's update for the residual cost / slope.
        residual = ratio if self.reweighted else costs / slopes
        return np.stack(np.broadcast_arrays(residual / ratio, slopes / residual, costs), axis=-1, dtype=np.float32)


def cost(log_ratio: np.ndarray, correlation: np.ndarray, speckle: GeneralizedGamma) -> np.ndarray:
    """The negative log likelihood of the log ratio η of two amplitudes, less its value at η = 0.

    With c = cosh²(βη), equation 11 (GGCS) is (m + ½) log(c - ρ) - ½ log c. Equation 9 (GGS), whose
    last term compensates the bias towards dark pixels, differs from it only by 2m log 2.
    """
    excess = np.sinh(speckle.power * log_ratio) ** 2
    return (speckle.shape + 0.5) * np.log1p(excess / (1 - correlation)) - 0.5 * np.log1p(excess)


def slope(log_ratio: np.ndarray, correlation: np.ndarray, speckle: GeneralizedGamma) -> np.ndarray:
    """The derivative of `cost` by the log ratio."""
    angle = speckle.power * log_ratio
    squared = np.cosh(angle) ** 2
    return ((2 * speckle.shape + 1) / (squared - correlation) - 1 / squared) * speckle.power * np.sinh(2 * angle) / 2


def local_correlation(first: np.ndarray, second: np.ndarray, mean: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The correlation of squared amplitudes under a local `mean` (equation 23), from log amplitudes.

    It is 0 where either frame is flat.
    """
    first, second = np.exp(2 * first), np.exp(2 * second)
    a, b = mean(first).astype(float), mean(second).astype(float)
    covariance = mean(first * second) - a * b
    variances = mean(first * first) - a**2, mean(second * second) - b**2
    textured = (variances[0] > 1e-4 * a**2) & (variances[1] > 1e-4 * b**2)
    return np.where(textured, covariance / np.sqrt(np.where(textured, variances[0] * variances[1], 1)), 0).clip(-1, 1)
