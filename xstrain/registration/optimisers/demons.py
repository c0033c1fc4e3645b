"""Diffeomorphic demons: Algorithm 1 of Curiale et al., Med Image Anal 24:90, 2015, for any metric."""

from dataclasses import dataclass
from math import prod

import numpy as np

from xstrain.grid import Grid, as_float32
from xstrain.kernels import demons
from xstrain.options import require_count, require_number, require_switch
from xstrain.registration import fields, folds
from xstrain.registration.base import DenseOptimiser, GridSamples, ImagePair, Method, Mismatch, Registration
from xstrain.registration.regularisers.smoothness import GaussianSmoothing
from xstrain.registration.transforms.linear import Dense

RESOLUTION = {2: 0.3, 3: 0.6}  # mm, by the number of dims: finer pixels cost time and only oversample the speckle
_COARSEST = 8.5  # mm: wider pixels blur the wall away
_FEWEST = 8  # pixels across the coarsest level
_SLAB = 2**19  # pixels warped at a time, so that no field is ever held at the frames' resolution
_RIDGE = 1e-3  # of the mean precision: where the images say less, the update fades to nothing


@dataclass(frozen=True)
class Demons(DenseOptimiser):
    """Fits a `Dense` field under `GaussianSmoothing`, by composing the exponentials of small updates.

    Parameters
    ----------
    step
        σx in mm: no update is longer than half of it.
    levels, resolution
        The most pyramid levels, and the finest spacing in mm if the pixels are finer: by default 0.3, or 0.6 in 3-D.
    iterations, tolerance
        A level ends after this many updates, or once the field's root-mean-square change is below `tolerance` mm.
    pooled
        Whether the fluid filter averages the pixels' normal equations, rather than their solutions.
    """

    transforms, regularisers, required = (Dense,), (GaussianSmoothing,), GaussianSmoothing

    step: float = 2.0
    levels: int = 5
    resolution: float | None = None
    iterations: int = 5
    tolerance: float = 0.005
    pooled: bool = True

    def __post_init__(self) -> None:
        require_number("step", self.step)
        require_number("tolerance", self.tolerance, zero=True)
        require_number("resolution", self.resolution or 0, zero=True)
        require_count("levels", self.levels, 1, 100)
        require_count("iterations", self.iterations, 1, 10_000)
        require_switch("pooled", self.pooled)

    def spacings(self, grid: Grid) -> list[float]:
        finest = max(RESOLUTION[grid.ndim] if self.resolution is None else self.resolution, min(grid.spacing))
        coarsest = min(_COARSEST, np.ptp(grid.bounds, axis=0).max() / _FEWEST)
        count = np.clip(int(np.log2(coarsest / finest)) + 1, 1, self.levels)
        return [finest * 2**n for n in reversed(range(count))]

    def refine(
        self, method: Method, start: Registration | None, finest: Grid, level: ImagePair, estimate: Registration
    ) -> Registration:
        grid, images, smoothing = level.grid, [level.fixed, level.moving], method.regularisers[0]
        assert isinstance(smoothing, GaussianSmoothing)
        if level.fixed.shape != grid.shape:
            raise ValueError("Demons track one series at a time. Use method='information', or select one with .isel().")
        if grid != finest:
            # Or else coarse pixels move alone, pushed by the blur of interpolation, and flat tissue never recovers.
            smoothing = smoothing.at_least(fluid=3 * min(grid.spacing), diffusion=2 * min(grid.spacing))
            images = [grid.smooth(image, 0.7 * min(grid.spacing)) for image in images]

        # The field is smooth, so it is kept on nodes that are only as close as the filters need.
        nodes = grid.coarsened(min(width for width in (smoothing.fluid / 1.5, smoothing.diffusion) if width))
        field = estimate.grid.resample(estimate.displacement, nodes)
        weight = overlap(grid, nodes, field)
        weight *= 1 if level.weight is None else level.weight
        certainty = grid.resample(weight, nodes, np.divide(nodes.spacing, 6**0.5).tolist())
        fixed, moving = (method.metric.intensities(image, weight >= weight.max() / 2) for image in images)
        compare, costs = None, []
        for _ in range(self.iterations):
            aligned = ImagePair(grid, fixed, _warped(grid, moving, nodes, field), weight)
            if compare is None:
                shares = weight.ravel() / max(float(weight.sum()), 1e-30)
                compare = method.metric.against(GridSamples(fixed.ravel(), aligned.moving.ravel(), shares, grid, nodes))
            mismatch = compare(aligned.moving.ravel())
            costs.append(mismatch.cost)
            update = velocity(aligned, mismatch, nodes, smoothing.fluid, self.step, self.pooled)
            previous, field = field, fields.compose(nodes, fields.exponential(nodes, update), field)
            if smoothing.diffusion:
                field = normalized_convolution(nodes, field, certainty, smoothing.diffusion)
            if np.sum(certainty[..., None] * (field - previous) ** 2) <= self.tolerance**2 * certainty.sum():
                break
        if grid == finest:  # each update is a diffeomorphism, but their composition can still fold between two nodes
            field = folds.unfolded(nodes, field)
        return Registration(nodes, field, [*estimate.history, np.array(costs)])


def overlap(grid: Grid, nodes: Grid, field: np.ndarray) -> np.ndarray:
    """1 at the pixels that a field keeps within the frame. Its rim, which cannot resist a push outwards, counts 0.1."""
    kept = np.ones(grid.shape, np.float32)
    for axis, places in enumerate(np.ix_(*nodes.axes())):
        low, high = (bound[axis] for bound in grid.bounds)
        offsets = nodes.resample(places + field[..., axis] - (low + high) / 2, grid)
        kept *= (0.1 + (np.float32((high - low) / 2) - np.abs(offsets)) / grid.spacing[axis]).clip(0, 1)
    return kept


def velocity(pair: ImagePair, mismatch: Mismatch, nodes: Grid, fluid: float, step: float, pooled: bool) -> np.ndarray:
    """The update at the nodes, never longer than half of `step`.

    With the residual r and the frames' mean gradient g, equation 18 is u = -r g / (|g|² + r² / step²). Each
    pixel solves it alone, and a normalized convolution of `fluid` mm averages the answers. If `pooled`, that
    convolution averages the equations instead, so that each pixel counts by its precision and its gradient.
    """
    grid, axes = pair.grid, pair.grid.ndim
    volume = (1, *grid.shape)[-3:]
    places = [(axis - o) / s for axis, o, s in zip(grid.axes(), nodes.origin, nodes.spacing, strict=True)]
    z, y = [np.zeros(1), *places][-3:-1]
    terms = axes + (axes * (axes + 1) // 2 if pooled else 1)
    sums = np.zeros((*(1, *nodes.shape)[-3:-1], terms, volume[-1]), np.float32)
    assert pair.weight is not None
    weight = pair.weight.ravel() * mismatch.precision if pooled and np.ndim(mismatch.precision) else pair.weight
    images = pair.fixed, pair.moving, mismatch.residual, weight
    fixed, moving, residual, weight = (as_float32(image).reshape(volume) for image in images)
    per_mm = 1 / np.array(grid.spacing, np.float32)
    demons.accumulate(fixed, moving, residual, weight, per_mm, np.float32(step**-2), pooled, z, y, sums)

    # The kernel leaves x at the frames' resolution, along which it vectorises.
    rows = Grid(*((*getattr(nodes, part)[:-1], getattr(grid, part)[-1]) for part in ("origin", "spacing", "shape")))
    blur = [0.0] * (axes - 1) + [nodes.spacing[-1] / 6**0.5]  # as wide as the sharing along the other axes
    means = rows.resample(sums.swapaxes(-1, -2).reshape(*rows.shape, terms), nodes, blur)
    means = nodes.smooth(means, fluid)
    ridge = _RIDGE * float(means[..., [axes, -1]].mean()) + 1e-30
    if pooled:
        return demons.solve(means.reshape(-1, terms), axes, ridge).reshape(*nodes.shape, axes)
    return means[..., :axes] / (means[..., axes:] + np.float32(ridge))


def normalized_convolution(grid: Grid, field: np.ndarray, weight: np.ndarray, blur: float) -> np.ndarray:
    """A field's Gaussian mean, in which each node counts by its weight (equation 22)."""
    weight = weight[..., None] + np.float32(_RIDGE * weight.mean() + 1e-30)
    means = grid.smooth(np.concatenate([weight * field, weight], axis=-1), blur)
    return means[..., :-1] / means[..., -1:]


def _warped(grid: Grid, image: np.ndarray, nodes: Grid, field: np.ndarray) -> np.ndarray:
    """An image, pulled back through a field that lies on coarser nodes."""
    result = np.empty(grid.shape, np.float32)
    for planes in np.array_split(grid.axes()[0], min(prod(grid.shape) // _SLAB + 1, grid.shape[0])):
        low, high = grid.bounds
        low[0], high[0] = planes[0], planes[-1]
        slab, box = grid.crop(low, high)
        result[box] = grid.warp(image, nodes.resample(field, slab), slab)
    return result
