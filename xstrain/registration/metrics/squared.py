"""Sums of squared differences (SSD), plain and robust."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from xstrain.kernels.patches import NoiseModel
from xstrain.options import require_number
from xstrain.registration.base import ImagePair, Metric, Mismatch, Samples
from xstrain.registration.speckle.greys import DYNAMIC_RANGE, GreyScale


@dataclass(frozen=True)
class SquaredDifferences(Metric):
    """The mean squared difference of two frames, scaled to run from 0 to 1: the metric of Thirion's demons."""

    _range: tuple[float, float] = field(default=(0.0, 1.0), repr=False)

    def fitted(self, pair: ImagePair) -> tuple[Self, ImagePair]:
        scale = GreyScale.of([pair.fixed, pair.moving], DYNAMIC_RANGE)
        return replace(self, _range=(scale.black, scale.white)), pair

    def intensities(self, image: np.ndarray, seen: np.ndarray) -> np.ndarray:
        black, white = self._range
        return (image - black) / (white - black)

    def against(self, samples: Samples) -> Callable[[np.ndarray], Mismatch]:
        def mismatch(moving: np.ndarray) -> Mismatch:
            difference = moving - samples.fixed
            return Mismatch(float((samples.weight * difference) @ difference), difference, 2.0)

        return mismatch


@dataclass(frozen=True)
class RobustSquaredDifferences(Metric):
    """The default metric of the wall: each patch's squared differences, over the residual variance around it.

    The likelihood is then heavy-tailed, as that of log-compressed speckle is, and tissue that decorrelates counts
    less. One fused kernel builds its Lucas–Kanade normal equations, so it only compares patches.

    Parameters
    ----------
    offset, gain
        The shares, from 0 to 1, of the local change in brightness and in contrast that are removed from the residual.
    edge_error
        The mm by which even a sharp edge may be misplaced. It adds variance in proportion to the squared gradient.
    variance_floor
        The variance that is added to every patch's, as a share of their mean.
    exposure_scatter
        The interquartile ranges of the pixels' changes that a frame's change of exposure must exceed to be removed.
    """

    offset: float = 0.0
    gain: float = 0.0
    edge_error: float = 0.0
    variance_floor: float = 0.1
    exposure_scatter: float = 0.0

    def __post_init__(self) -> None:
        for name in ("offset", "gain", "edge_error", "exposure_scatter"):
            require_number(name, getattr(self, name), zero=True)
        require_number("variance_floor", self.variance_floor)

    @property
    def domain(self) -> Literal["patches"]:
        return "patches"

    @property
    def noise(self) -> NoiseModel:
        """The settings as the kernel takes them."""
        return NoiseModel(float(self.offset), float(self.gain), float(self.edge_error), float(self.variance_floor))

    def against(self, samples: Samples) -> Callable[[np.ndarray], Mismatch]:
        raise TypeError("RobustSquaredDifferences has no cost for single samples. Use SquaredDifferences.")
