"""The f-informations: how far a joint density lies from the product of its marginals.

I_f = Σ p(a) p(b) f(ρ), with ρ = p(a, b) / (p(a) p(b)). A divergence only has to give f and f′.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np


class Divergence(ABC):
    """A member of the Ali–Silvey class."""

    name: ClassVar[str]  # as `information(divergence=...)` takes it

    @abstractmethod
    def generator(self, ratio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """f and f′ at positive ratios."""

    def information(self, joint: np.ndarray) -> tuple[float, np.ndarray]:
        """The information of a positive joint density, and its derivative by each cell."""
        rows, columns = joint.sum(axis=1), joint.sum(axis=0)
        ratio = joint / (rows[:, None] * columns)
        value, slope = self.generator(ratio)
        mirror = value - ratio * slope  # what a cell adds through its two marginals
        return float(rows @ value @ columns), slope + (mirror @ columns)[:, None] + rows @ mirror


@dataclass(frozen=True)
class KullbackLeibler(Divergence):
    """f = ρ log ρ, whose information is mutual information, in nats."""

    name = "kl"

    def generator(self, ratio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log = np.log(ratio)
        return ratio * log, log + 1


@dataclass(frozen=True)
class IAlpha(Divergence):
    """f = (ρ^α − αρ + α − 1) / (α (α − 1)). It tends to Kullback–Leibler as α tends to 1."""

    name = "ialpha"
    alpha: float = 1.2

    def __post_init__(self) -> None:
        _require(self, 0 < self.alpha < np.inf and self.alpha != 1, "positive and not 1 (that is 'kl')")

    def generator(self, ratio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slope = (ratio ** (self.alpha - 1) - 1) / (self.alpha - 1)
        return (ratio * slope - ratio + 1) / self.alpha, slope


@dataclass(frozen=True)
class ChiAlpha(Divergence):
    """f = |ρ − 1|^α. With α = 2 it is Pearson's χ²."""

    name = "chi"
    alpha: float = 1.5

    def __post_init__(self) -> None:
        _require(self, 1 < self.alpha < np.inf, "above 1")

    def generator(self, ratio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        excess = ratio - 1
        power = np.copysign(np.abs(excess) ** (self.alpha - 1), excess)
        return excess * power, self.alpha * power


@dataclass(frozen=True)
class Matusita(Divergence):
    """f = |ρ^α − 1|^(1/α). With α = ½ it is twice the squared Hellinger distance."""

    name = "matusita"
    alpha: float = 0.5

    def __post_init__(self) -> None:
        _require(self, 0 < self.alpha <= 1, "above 0 and at most 1")

    def generator(self, ratio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        excess = ratio**self.alpha - 1
        power = np.copysign(np.abs(excess) ** (1 / self.alpha - 1), excess)
        return excess * power, power * (excess + 1) / ratio


@dataclass(frozen=True)
class Renyi(IAlpha):
    """log(Σ p(a, b) ρ^(α − 1)) / (α − 1). It is not an integral of any f, but an increasing function of Iα."""

    name = "renyi"

    def information(self, joint: np.ndarray) -> tuple[float, np.ndarray]:
        value, slopes = super().information(joint)
        total = 1 + self.alpha * (self.alpha - 1) * value
        return float(np.log(total)) / (self.alpha - 1), self.alpha / total * slopes


DIVERGENCES = {kind.name: kind for kind in (KullbackLeibler, IAlpha, ChiAlpha, Matusita, Renyi)}


def _require(divergence: IAlpha | ChiAlpha | Matusita, valid: bool, allowed: str) -> None:
    if not valid:
        raise ValueError(f"divergence={divergence.name!r} needs an alpha that is {allowed}, not {divergence.alpha}.")
