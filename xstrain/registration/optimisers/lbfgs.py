"""Limited-memory BFGS: gradient descent, sped up by the curvature seen over the last few steps."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from xstrain.grid import Grid, as_float32
from xstrain.kernels import cubic
from xstrain.options import require_count, require_number
from xstrain.registration.base import DenseOptimiser, GridSamples, ImagePair, Method, Metric, Registration
from xstrain.registration.regularisers.smoothness import Cost, FieldPenalty
from xstrain.registration.transforms.linear import LinearTransform, flattened

_MEMORY = 6
_HALVINGS = 6
_PAD = 2  # pixels: half the cubic window
_LONGEST_STEP = 0.5  # pixels: the image's gradient says little about anything farther


@dataclass(frozen=True)
class LBFGS(DenseOptimiser):
    """Minimises the metric plus the regularisers over a dense, affine, B-spline or basis transform.

    The metric is scaled to cost 1 more for unrelated frames than for equal ones, so that one weight of a regulariser
    serves every metric.

    Parameters
    ----------
    levels, resolution
        The pyramid's height, and its finest spacing in mm if the pixels are finer.
    iterations, tolerance
        A level ends after this many steps, or after a step that moves no point by `tolerance` of its pixels.
    """

    transforms, regularisers = (LinearTransform,), (FieldPenalty,)

    levels: int = 3
    resolution: float = 1.0
    iterations: int = 40
    tolerance: float = 0.02

    def __post_init__(self) -> None:
        require_count("levels", self.levels, 1, 8)
        require_count("iterations", self.iterations, 1, 10_000)
        for name in ("resolution", "tolerance"):
            require_number(name, getattr(self, name), zero=True)

    def spacings(self, grid: Grid) -> list[float]:
        return [max(self.resolution, min(grid.spacing)) * 2**n for n in reversed(range(self.levels))]

    def refine(
        self, method: Method, start: Registration | None, finest: Grid, level: ImagePair, estimate: Registration
    ) -> Registration:
        """The regularisers only penalise the change from `start`. Otherwise they would shrink a large strain."""
        assert isinstance(method.transform, LinearTransform)
        grid, modes = level.grid, method.transform.on(level.grid)
        guess = flattened(estimate.grid.resample(estimate.displacement, grid))
        rest = np.float32(0) if start is None else flattened(start.grid.resample(start.displacement, grid))
        images = ImageCost(method.metric, level, guess)
        regularisers = [each for each in method.regularisers if isinstance(each, FieldPenalty)]
        penalties = [regulariser.on(grid, images.guide) for regulariser in regularisers]

        def cost(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            field = modes.field(parameters)
            values, gradients = zip(images(field), *(penalty(field - rest) for penalty in penalties), strict=True)
            return sum(values), modes.project(reduce(np.add, gradients))

        def length(step: np.ndarray) -> float:
            return float(np.sqrt(np.square(modes.field(step)).sum(axis=0).max())) / min(grid.spacing)

        curvature = np.full_like(modes.roughness, images.curvature + 1e-9)
        curvature += sum(regulariser.curvature(modes.roughness) for regulariser in regularisers)
        preconditioner = (np.prod(grid.shape) / curvature).astype(np.float32)
        parameters, costs = minimise(
            cost, modes.project(guess), preconditioner, length, self.iterations, self.tolerance
        )
        field = np.ascontiguousarray(modes.field(parameters).T).reshape(*grid.shape, -1)
        return Registration(grid, field, [*estimate.history, costs])


class ImageCost:
    """A metric as a function of the displacement (component, node), summed over the series of a pair."""

    def __init__(self, metric: Metric, pair: ImagePair, guess: np.ndarray) -> None:
        grid = pair.grid
        weight = np.ones(grid.shape, np.float32) if pair.weight is None else pair.weight
        self._weight, seen = as_float32(weight / weight.sum()).ravel(), weight >= weight.max() / 2
        self._nodes = np.indices(grid.shape, np.float32).reshape(grid.ndim, -1) + _PAD
        self._per_mm = 1 / np.array(grid.spacing, np.float32)[:, None]
        self._series, self.curvature, guides = [], 0.0, []
        for images in zip(
            *(frame.reshape(-1, frame.size // weight.size).T for frame in (pair.fixed, pair.moving)), strict=True
        ):
            fixed, moving = (
                np.pad(as_float32(metric.intensities(i.reshape(grid.shape), seen)), _PAD, "edge") for i in images
            )
            values, gradients = cubic.sample(fixed, self._nodes)
            aligned = cubic.sample(moving, self._nodes + guess * self._per_mm)[0]
            compare = metric.against(GridSamples(values, aligned, self._weight, grid, grid))
            scale, precision = 1.0, metric.unit_curvature
            if precision is None:
                unrelated = compare(np.random.default_rng(0).permutation(values)).cost - compare(values).cost
                scale = 1 / unrelated if unrelated > 0 else 0.0
                precision = scale * float(np.sum(self._weight * compare(aligned).precision))
            self._series.append((compare, moving, scale * float(weight.mean())))
            self.curvature += precision * float(np.mean(np.square(gradients * self._per_mm)))
            guides.append(values / (np.ptp(fixed) or 1))
        self.guide = np.stack(guides, axis=-1).reshape(*grid.shape, -1)

    def __call__(self, field: np.ndarray) -> tuple[float, np.ndarray]:
        points = self._nodes + field * self._per_mm
        total, gradient = 0.0, np.zeros_like(field)
        for compare, image, scale in self._series:
            values, slopes = cubic.sample(image, points)
            cost, residual, precision = compare(values)
            total += scale * cost
            gradient += scale * precision * residual * self._weight * slopes
        return total, gradient * self._per_mm


def minimise(
    cost: Cost,
    position: np.ndarray,
    preconditioner: np.ndarray,
    length_of: Callable[[np.ndarray], float],
    iterations: int,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The position that minimises `cost`, and the cost at the start and after each step.

    `preconditioner` guesses the inverse of the cost's curvature along each coordinate. The descent stops after a
    step whose length, in pixels, is below `tolerance`.
    """
    value, gradient = cost(position)
    history = [value]
    memory: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_MEMORY)
    for _ in range(iterations):
        step = -_newton(gradient, preconditioner, memory)
        length = length_of(step)
        if length > _LONGEST_STEP:
            step, length = step * (_LONGEST_STEP / length), _LONGEST_STEP
        for _ in range(_HALVINGS):
            new_value, new_gradient = cost(position + step)
            if new_value < value + 1e-4 * float(step @ gradient):
                break
            step, length = step / 2, length / 2
        else:
            break
        change = new_gradient - gradient
        if (curvature := float(step @ change)) > 0:
            memory.append((step, change, curvature))
        position, value, gradient = position + step, new_value, new_gradient
        history.append(value)
        if length < tolerance and len(history) > 2:  # the first step's length is only a guess
            break
    return position, np.array(history)


def _newton(
    gradient: np.ndarray, preconditioner: np.ndarray, memory: deque[tuple[np.ndarray, np.ndarray, float]]
) -> np.ndarray:
    """The gradient divided by the remembered curvature: the two-loop recursion."""
    direction, shares = gradient.copy(), []
    for step, change, curvature in reversed(memory):
        shares.append(float(step @ direction) / curvature)
        direction -= shares[-1] * change
    direction *= preconditioner
    if memory:
        _, change, curvature = memory[-1]
        direction *= curvature / float(change @ (preconditioner * change))
    for (step, change, curvature), share in zip(memory, reversed(shares), strict=True):
        direction += (share - float(change @ direction) / curvature) * step
    return direction
