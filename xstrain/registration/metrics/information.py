"""Generalized information measures: Rougon et al., Med Image Anal 9:353, 2005."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from xstrain.grid import as_float32
from xstrain.kernels import cubic
from xstrain.options import require_count
from xstrain.registration.base import Metric, Mismatch, Samples
from xstrain.registration.metrics.divergences import Divergence, IAlpha

_PRECISIONS = (0.01, 10.0)  # per squared bin: limits for frames that share almost nothing, or almost all
_FLOOR = 1e-3  # of the mass, spread evenly: it keeps ρ finite where no pixel falls


def _plain(shared: float, own: float) -> tuple[float, float, float]:
    return -shared, -1, 0


def _ecc(shared: float, own: float) -> tuple[float, float, float]:
    return -2 * shared / own, -2 / own, 2 * shared / own**2


def _nmi(shared: float, own: float) -> tuple[float, float, float]:
    return -own / (own - shared), -own / (own - shared) ** 2, shared / (own - shared) ** 2


def _exclusive(shared: float, own: float) -> tuple[float, float, float]:
    return own - 2 * shared, -2, 1


# From shared = I(A, B) and own = I(A, A) + I(B, B), to the cost and its derivatives by those two.
FORMS = {"plain": _plain, "ecc": _ecc, "nmi": _nmi, "exclusive": _exclusive}


@dataclass(frozen=True)
class Information(Metric):
    """A divergence, in one of four forms, over a Parzen estimate of the joint density of grey levels.

    The window is a cubic B-spline, 0.58 bins in deviation. An image's information about itself comes from the same
    window as that about the other image, so the normalised and exclusive forms have no gradient once the two are
    equal. Every measure is scaled to be 0 for equal images and 1 for independent ones.

    Parameters
    ----------
    divergence
        Such as `KullbackLeibler()`, which gives mutual information.
    form
        `"plain"`, `"ecc"` (entropy correlation coefficient), `"nmi"` (normalised) or `"exclusive"`.
    bins
        Grey levels along each side of the joint density.
    """

    unit_curvature = 0.1  # per squared bin

    divergence: Divergence = field(default_factory=IAlpha)
    form: str = "exclusive"
    bins: int = 32

    def __post_init__(self) -> None:
        if self.form not in FORMS:
            raise ValueError(f"Unknown form {self.form!r}; use one of {', '.join(FORMS)}.")
        require_count("bins", self.bins, 8, 256)

    def intensities(self, image: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Grey levels as fractional bins. The extremes are clipped, so that a few bright pixels waste none."""
        low, high = np.percentile(image[seen], [0.2, 99.8])
        if low == high:
            low, high = image[seen].min(), image[seen].max()
        return (1 + (self.bins - 3) * np.clip((image - low) / (high - low or 1), 0, 1)).astype(np.float32)

    def against(self, samples: Samples) -> Callable[[np.ndarray], Mismatch]:
        form, fixed, mass = FORMS[self.form], as_float32(samples.fixed), as_float32(samples.weight * (1 - _FLOOR))

        def information(first: np.ndarray, second: np.ndarray) -> tuple[float, np.ndarray]:
            joint = cubic.joint_histogram(first, second, mass, self.bins) + _FLOOR / self.bins**2
            return self.divergence.information(joint)

        if not mass.any() or np.ptp(fixed[mass > 0]) < 1e-3:  # a blank frame shares nothing with any other
            return lambda moving: Mismatch(1.0, np.zeros_like(moving), 0.0)
        entropy = information(fixed, fixed)[0]
        best, worst = form(entropy, 2 * entropy)[0], form(0, 2 * entropy)[0]
        scale = 1 / (worst - best)

        def derivative(table: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
            return cubic.histogram_slopes(as_float32(scale * (1 - _FLOOR) * table), first, second)

        def mismatch(moving: np.ndarray) -> Mismatch:
            shared, shared_table = information(fixed, moving)
            own, own_table = (0.0, None) if form is _plain else information(moving, moving)
            value, by_shared, by_own = form(shared, entropy + own)
            slopes = derivative(by_shared * shared_table, fixed, moving)
            if own_table is not None:
                slopes += derivative(2 * by_own * own_table, moving, moving)
            # If slopes = c × (moving − its expectation given fixed), this ratio is c, whatever that expectation is.
            weighted = mass * slopes
            precision = float(np.clip(weighted @ slopes / max(weighted @ (moving - fixed), 1e-12), *_PRECISIONS))
            return Mismatch(scale * (value - best), slopes / np.float32(precision), precision)

        return mismatch
