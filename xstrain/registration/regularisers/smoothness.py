"""Penalties on a rough displacement. Fields here are (component, node), in mm, with the grid flattened."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from xstrain.grid import Grid
from xstrain.kernels import diffusion
from xstrain.options import require_number
from xstrain.registration.base import Regulariser

Cost = Callable[[np.ndarray], tuple[float, np.ndarray]]  # an array in; the cost and its gradient out


@dataclass(frozen=True)
class GaussianSmoothing(Regulariser):
    """The regulariser of `Demons`: Gaussian filters, of which either may be 0.

    Parameters
    ----------
    fluid, diffusion
        The standard deviation in mm of the filter on each update, and of that on the whole field.
    """

    fluid: float = 2.5
    diffusion: float = 1.75

    def __post_init__(self) -> None:
        for name in ("fluid", "diffusion"):
            require_number(name, getattr(self, name), zero=True)
        if not self.fluid and not self.diffusion:
            raise ValueError("fluid and diffusion cannot both be 0: single pixels do not determine the motion.")

    def at_least(self, fluid: float, diffusion: float) -> "GaussianSmoothing":
        """With each filter that is in use widened to this."""
        return GaussianSmoothing(
            self.fluid and max(self.fluid, fluid), self.diffusion and max(self.diffusion, diffusion)
        )


class FieldPenalty(Regulariser, ABC):
    """A regulariser with a cost and a gradient, for `LBFGS`."""

    @abstractmethod
    def on(self, grid: Grid, guide: np.ndarray) -> Cost:
        """The penalty, as a mean over the grid. `guide` is the fixed frame `(*space, series)`, in grey ranges."""

    @abstractmethod
    def curvature(self, roughness: np.ndarray) -> np.ndarray:
        """Roughly, its curvature along waves of these squared wavenumbers, in 1/mm². It only sets the speed."""


@dataclass(frozen=True)
class NagelEnkelmann(FieldPenalty):
    """weight × ½ trace(∇uᵀ T ∇u), which smooths along the image's edges more than across them.

    T = ((β + ‖∇I‖²) Id − ∇I ∇Iᵀ) / (‖∇I‖² + 2β), and β is the square of `contrast`: the gradient, in grey ranges
    per mm, at which an edge begins to count.
    """

    weight: float = 2.0
    contrast: float = 0.25

    def __post_init__(self) -> None:
        require_number("smoothness", self.weight, zero=True)
        require_number("contrast", self.contrast)

    def on(self, grid: Grid, guide: np.ndarray) -> Cost:
        slopes = grid.gradient(guide).reshape(-1, guide.shape[-1], grid.ndim).T
        edges = (slopes[:, None] * slopes).mean(axis=2)
        strength = np.trace(edges) + self.contrast**2
        tensor = (np.eye(grid.ndim)[..., None] * strength - edges) / (strength + self.contrast**2)
        return _quadratic(grid, self.weight * tensor, order=1)

    def curvature(self, roughness: np.ndarray) -> np.ndarray:
        return self.weight / 2 * roughness


@dataclass(frozen=True)
class Bending(FieldPenalty):
    """weight × ½ ‖Δu‖², the thin plate.

    The paper does without it. But a first-order penalty lets a field ripple between the tags, and a rippled line
    is longer, so shortening is underestimated.
    """

    weight: float = 50.0

    def __post_init__(self) -> None:
        require_number("bending", self.weight, zero=True)

    def on(self, grid: Grid, guide: np.ndarray) -> Cost:
        identity = np.eye(grid.ndim)[..., None] * np.ones(np.prod(grid.shape))
        return _quadratic(grid, np.sqrt(self.weight) * identity, order=2)

    def curvature(self, roughness: np.ndarray) -> np.ndarray:
        return self.weight * roughness**2


def _quadratic(grid: Grid, tensor: np.ndarray, order: int) -> Cost:
    """The mean of ½ u · Lu, where L is −div(T ∇) applied `order` times."""
    tensor = np.ascontiguousarray(tensor / np.outer(grid.spacing, grid.spacing)[..., None], np.float32)
    beside = diffusion.neighbours(grid.shape)

    def cost(displacement: np.ndarray) -> tuple[float, np.ndarray]:
        slopes = displacement / np.float32(displacement.shape[1])
        for _ in range(order):
            slopes = diffusion.negative_divergence(slopes, tensor, beside)
        return float(np.vdot(displacement, slopes)) / 2, slopes

    return cost
