"""The parts of a registration method, and the coarse-to-fine loop that runs them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, Literal, NamedTuple, Self, TypeVar

import numpy as np

from xstrain.grid import Grid
from xstrain.registration.pyramid import Pyramid

PyramidLevel = TypeVar("PyramidLevel")
Estimate = TypeVar("Estimate")


@dataclass(frozen=True)
class ImagePair:
    """Two frames on one grid. Series that are tracked together lie along a last axis."""

    grid: Grid
    fixed: np.ndarray
    moving: np.ndarray
    weight: np.ndarray | None = None  # in [0, 1]: how much each pixel counts

    def downsampled(self, *spacings: float) -> list["ImagePair"]:
        """The pair at each of these descending spacings in mm. Axes that are coarser already are left."""
        pyramid = Pyramid.antialiased(self.grid, spacings)
        weights = [None] * len(spacings) if self.weight is None else pyramid.build(self.weight)
        return list(map(ImagePair, pyramid.grids, pyramid.build(self.fixed), pyramid.build(self.moving), weights))


@dataclass(frozen=True)
class Registration:
    """fixed(x) matches moving(x + displacement(x)), on a grid that may be coarser than the frames'."""

    grid: Grid
    displacement: np.ndarray
    history: list[np.ndarray] = field(default_factory=list)  # the cost at each iteration, per pyramid level


@dataclass(frozen=True)
class Samples(ABC):
    """The intensities of two frames at corresponding points, as they are aligned so far. The arrays are flat."""

    fixed: np.ndarray
    moving: np.ndarray
    weight: np.ndarray  # how much each sample counts; they sum to 1

    @abstractmethod
    def pool(self, values: np.ndarray, window: float) -> np.ndarray:
        """Local means of a value at each sample, over about `window` mm, at fewer points than the samples."""

    @abstractmethod
    def unpool(self, means: np.ndarray) -> np.ndarray:
        """Values at the points of `pool`, interpolated back to the samples."""


@dataclass(frozen=True)
class GridSamples(Samples):
    """Samples at the pixels of `grid`, which are pooled at `nodes`."""

    grid: Grid
    nodes: Grid

    def pool(self, values: np.ndarray, window: float) -> np.ndarray:
        return self.grid.resample(values.reshape(self.grid.shape), self.nodes, window)

    def unpool(self, means: np.ndarray) -> np.ndarray:
        return self.nodes.resample(means, self.grid).ravel()


class Mismatch(NamedTuple):
    """A metric's cost, and its local quadratic model, as in iteratively reweighted least squares.

    The derivative of `cost` by a sample's moving intensity is its weight × `precision` × `residual`.
    """

    cost: float
    residual: np.ndarray  # how much too bright each moving sample is
    precision: np.ndarray | float  # the cost's curvature at each sample, or at all; never negative


class Metric(ABC):
    """A similarity metric. A new one only has to define `against`; it then works with every optimiser."""

    unit_curvature: ClassVar[float | None] = None  # its usual precision, if unrelated frames cost 1; else measured

    @property
    def domain(self) -> Literal["any", "grid", "patches"]:
        """Whether it can only compare whole images on a grid, or only the patches of a wall."""
        return "any"

    def fitted(self, pair: ImagePair) -> tuple[Self, ImagePair]:
        """The metric with whatever it estimates from whole frames, and the pair with any weights that it adds."""
        return self, pair

    def intensities(self, image: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """The values to compare, from the grey levels of one pyramid level. `seen` marks the pixels that count."""
        return image

    @abstractmethod
    def against(self, samples: Samples) -> Callable[[np.ndarray], Mismatch]:
        """A function from the moving frame's intensities, as the optimiser re-samples them, to their mismatch."""


class Transform:
    """A space of displacements."""

    def shrunk(self, scale: float) -> Self:
        """The transform for frames whose coordinates were divided by `scale`."""
        return self


class Regulariser:
    """A penalty on implausible displacements."""


class Optimiser:
    """A way to minimise a method's cost. It declares the parts that it can work with."""

    domain: ClassVar[Literal["grid", "patches"]]
    transforms: ClassVar[tuple[type[Transform], ...]]
    regularisers: ClassVar[tuple[type[Regulariser], ...]]
    required: ClassVar[type[Regulariser] | None] = None  # without which the motion is not determined


class DenseOptimiser(Optimiser, ABC):
    """An optimiser that registers two whole images, on a pyramid whose spacing halves from level to level."""

    domain = "grid"
    levels: int
    iterations: int

    @abstractmethod
    def spacings(self, grid: Grid) -> list[float]:
        """Those of the pyramid's levels in mm, coarsest first."""

    @abstractmethod
    def refine(
        self, method: "Method", start: Registration | None, finest: Grid, level: ImagePair, estimate: Registration
    ) -> Registration:
        """Improve an estimate on one level, and add that level's costs to its history."""


@dataclass(frozen=True)
class Method:
    """A registration method, for `track(method=...)`. Parts that do not combine are refused.

    Parameters
    ----------
    metric
        How two frames are compared.
    transform
        The space in which the displacement is sought.
    regularisers
        Penalties on the displacement.
    optimiser
        `GaussNewton` fits a `WallSpline`, `Demons` a `Dense` field, and `LBFGS` any transform but the wall's.

    Examples
    --------
    >>> from xstrain.registration import LBFGS, Bending, BSpline, Information, Method
    >>> Method(Information(), BSpline(knots=8), (Bending(),), LBFGS()).transform
    BSpline(knots=8)
    """

    metric: Metric
    transform: Transform
    regularisers: tuple[Regulariser, ...]
    optimiser: Optimiser

    def __post_init__(self) -> None:
        optimiser, name = self.optimiser, type(self.optimiser).__name__
        for given, kind in ((self.metric, Metric), (optimiser, Optimiser), (self.regularisers, tuple)):
            if not isinstance(given, kind):
                raise TypeError(f"Expected an instance of {kind.__name__}, not {given!r}.")
        parts = [(self.transform, optimiser.transforms), *((r, optimiser.regularisers) for r in self.regularisers)]
        for part, kinds in parts:
            if not isinstance(part, kinds):
                names = ", ".join(sub.__name__ for kind in kinds for sub in kind.__subclasses__() or [kind])
                raise ValueError(f"{name} does not combine with {type(part).__name__}; it takes {names}.")
        if optimiser.required and sum(isinstance(r, optimiser.required) for r in self.regularisers) != 1:
            raise ValueError(f"{name} needs exactly one {optimiser.required.__name__} among its regularisers.")
        if self.metric.domain not in ("any", optimiser.domain):
            needed = "whole images: use Demons or LBFGS" if self.metric.domain == "grid" else "patches: use GaussNewton"
            raise ValueError(f"{name} does not combine with {self.metric!r}, which only compares {needed}.")

    def adapted(self, grid: Grid, first: np.ndarray, scale: float) -> "Method":
        """The method for one sequence, given its first frame and what its coordinates were divided by."""
        return replace(self, transform=self.transform.shrunk(scale))

    def register(self, pair: ImagePair, start: Registration | None = None) -> Registration:
        """The displacement that takes the fixed frame's points to the moving frame.

        A `start` is only refined, on the finest level: coarser ones would smooth it away, and let tags jump.
        """
        optimiser = self.optimiser
        if not isinstance(optimiser, DenseOptimiser):
            raise TypeError("A WallSpline needs a wall. Use sequence.strain.track(anatomy, method=...).")
        if pair.weight is not None and not pair.weight.any():
            raise ValueError("The mask leaves no pixel to track. It must be True where the images may be used.")
        metric, pair = self.metric.fitted(pair)
        spacings = optimiser.spacings(pair.grid)
        skipped = 0 if start is None else len(spacings) - 1
        levels = pair.downsampled(*spacings[skipped:])
        coarsest = levels[0].grid
        estimate = start or Registration(coarsest, np.zeros((*coarsest.shape, coarsest.ndim), np.float32))
        refine = partial(optimiser.refine, replace(self, metric=metric), start, levels[-1].grid)
        return coarse_to_fine(refine, levels, replace(estimate, history=[np.empty(0)] * skipped))


def coarse_to_fine(
    refine: Callable[[PyramidLevel, Estimate], Estimate], levels: Iterable[PyramidLevel], estimate: Estimate
) -> Estimate:
    """Refine an estimate on each level of a pyramid in turn, coarsest first."""
    for level in levels:
        estimate = refine(level, estimate)
    return estimate
