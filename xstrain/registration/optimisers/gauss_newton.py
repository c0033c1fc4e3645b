"""Fit a wall's spline by Gauss–Newton, with preconditioned conjugate gradients.

A `pose` is (1 + axis, component, patch): each patch's centre in mm, then its deformation gradient. `coefficients`
are the spline's, and a `step` is their change from one frame to the next.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky_banded

from xstrain.grid import Grid, as_float32
from xstrain.kernels import spline_fit
from xstrain.options import require_number
from xstrain.registration.base import Method, Optimiser, Regulariser, coarse_to_fine
from xstrain.registration.exposure import Exposure, estimate_exposure
from xstrain.registration.metrics.squared import RobustSquaredDifferences
from xstrain.registration.patches import PatchTerm, TrabecularTerm
from xstrain.registration.pyramid import Level, LevelImage
from xstrain.registration.regularisers.strain import Incompressibility, StrainGradient
from xstrain.registration.transforms.wall import FILLED, PatchSpline, WallSpline

# An extra term of the objective. From a pose, the normal equations (1 + axis, axis, patch) for a further shift of
# each patch's centre, along the image's axes: the right-hand side, then the matrix's rows. A typical patch's images
# have a matrix of trace `axes`.
Term = Callable[[np.ndarray], np.ndarray]

TRABECULAR_LEVEL = 1  # the coarsest level blurs trabeculae into the wall, and on the finest they are mostly noise
NORMAL_BLUR = 2.0  # mm over which the wall's normals are smoothed before they are differentiated
EXPECTED_PRECISION = 0.5  # of a patch along each axis, as the preconditioner assumes it
_DAMPING = 1e-4  # keeps the preconditioner positive definite
_TINY = 1e-6


@dataclass(frozen=True)
class GaussNewton(Optimiser):
    """Fits a `WallSpline` under `StrainGradient`, with or without `Incompressibility`.

    Parameters
    ----------
    levels
        The pyramid, coarsest first.
    tangential_precision
        How well the images are expected to fix motion along the wall, as a share of that through it. It is low for a
        wall without texture, and shapes the preconditioner.
    """

    domain, transforms, required = "patches", (WallSpline,), StrainGradient
    regularisers = (StrainGradient, Incompressibility)

    levels: tuple[Level, ...]
    tangential_precision: float = 1.0

    def __post_init__(self) -> None:
        require_number("tangential_precision", self.tangential_precision)
        if not self.levels or any(coarse.blur < fine.blur for coarse, fine in pairwise(self.levels)):
            raise ValueError("levels must hold at least one Level, in order from the most blurred to the least.")


class WallWeights(NamedTuple):
    """On `grid`: where the wall is, and where the images count for it."""

    grid: Grid
    wall: np.ndarray  # the share of each cell that is wall
    normals: np.ndarray  # through its thickness
    band: np.ndarray  # the share whose image moves with the wall
    trabeculae: np.ndarray | None = None  # the share whose image does so unless it is blood
    clutter_free: np.ndarray | None = None  # how much the images count at each place, whichever patch is there


class Step(NamedTuple):
    """A fitted step."""

    coefficients: np.ndarray
    match: np.ndarray  # (2, patch): the share in view, and the correlation
    confidence: float  # how much the images weighed against the regularisers
    exposure: Exposure  # between the two frames

    @property
    def support(self) -> np.ndarray:
        """How far the images support the step at each patch, from 0 to 1."""
        in_view, correlation = self.match
        return in_view * correlation.clip(0)


class WallSolver:
    """A spline and its regularisers, set up on one wall. It fits extra terms; `WallRegistration` adds the images."""

    def __init__(
        self,
        weights: WallWeights,
        transform: WallSpline,
        regularisers: Sequence[Regulariser],
        tangential_precision: float = 1.0,
    ) -> None:
        body = np.maximum(weights.wall, weights.band)
        region = body if weights.trabeculae is None else body + weights.trabeculae
        self.spline = spline = PatchSpline(weights.grid, region, transform.knots)
        self.wall, self.band = spline.at_patches(weights.wall), spline.at_patches(weights.band)
        self._solid, self._tangential = spline.at_patches(body) > FILLED, tangential_precision
        self._normals = spline.tiled(weights.normals)
        self._penalty = self._assemble(regularisers, self._normals)
        self._rest = np.zeros((1 + spline.axes, spline.axes, len(spline.centres)), np.float32)
        self._rest[0], self._rest[1:] = spline.centres.T, np.eye(spline.axes)[..., None]

    def regularised(self, regularisers: Sequence[Regulariser]) -> "WallSolver":
        """A solver of the same spline, under other regularisers."""
        solver = copy(self)
        solver._penalty = self._assemble(regularisers, self._normals)
        return solver

    def identity(self) -> np.ndarray:
        """The coefficients that move nothing."""
        return np.zeros(self.spline.unknowns, np.float32)

    def pose(self, coefficients: np.ndarray) -> np.ndarray:
        """Where each patch is, and how it is deformed."""
        return self._rest + self.spline.evaluate(coefficients)

    def distance(self, coefficients: np.ndarray, weights: np.ndarray) -> float:
        """How far coefficients move the wall, as a weighted root mean square."""
        squares = np.square(self.spline.evaluate(coefficients)[0]).sum(axis=0)
        return float((self.wall * squares) @ weights / (self.wall @ weights + _TINY)) ** 0.5

    def extended(self, coefficients: np.ndarray) -> np.ndarray:
        """Coefficients (time, unknown) for the whole of `spline.full`. Trabeculae may be compressed, and are let go."""
        return self.spline.extended(coefficients, self._solid)

    def fit(
        self, terms: Sequence[Term], start: np.ndarray, step: np.ndarray, iterations: int, cg_iterations: int
    ) -> np.ndarray:
        """Improve `step` from `start` against extra terms alone, without any image. Only the step is regularised."""
        pose, no_images = self.pose(start), np.zeros_like(self._rest)
        for _ in range(iterations):
            step = self._update(pose, self.spline.evaluate(step), step, cg_iterations, terms, no_images, 0.0)
        return step

    def compose(self, actual: np.ndarray, start: np.ndarray, step: np.ndarray) -> np.ndarray:
        """Where the wall goes from `actual`, given the step that was measured from `start`, close by."""
        offset = self.spline.evaluate(actual - start)[0]
        material_offset = (spline_fit.inverted(self.pose(start + 0.5 * step)) * offset).sum(axis=1)
        change = (self.spline.evaluate(step)[1:] * material_offset[:, None]).sum(axis=0)
        normals, forces = self._penalty.normals, np.zeros_like(self._rest)
        through = normals * (normals * change).sum(axis=0)
        forces[0] = self._normal_precision * (through + self._tangential * (change - through)) * self.wall
        gradient = spline_fit.adjoint(self.spline.operator, forces, len(step))
        return actual + step + spline_fit.solve(self._penalty.factor, self._penalty.lengths, gradient)

    def _update(
        self,
        pose: np.ndarray,
        change: np.ndarray,
        step: np.ndarray,
        cg_iterations: int,
        terms: Sequence[Term],
        images: np.ndarray,
        confidence: float,
    ) -> np.ndarray:
        """One Gauss–Newton update, linearised halfway along the step."""
        inverse = spline_fit.inverted(pose + 0.5 * change)
        system = spline_fit.in_image_axes(images, inverse, confidence * self._penalty.total_precision)
        for term in terms:
            system += term(pose + change)
        return spline_fit.solve_step(self.spline.operator, self._penalty, inverse, system, step, cg_iterations)

    @property
    def _normal_precision(self) -> float:
        """That expected through the wall, such that the mean over all axes is `EXPECTED_PRECISION`."""
        return EXPECTED_PRECISION * self.spline.axes / (1 + (self.spline.axes - 1) * self._tangential)

    def _assemble(self, parts: Sequence[Regulariser], normals: np.ndarray) -> spline_fit.Penalty:
        """The regularisers' matrices, and the preconditioner: the whole system at rest, for typical images."""
        spline, axes = self.spline, self.spline.axes
        (strain,) = (part for part in parts if isinstance(part, StrainGradient))
        volume = next((part for part in parts if isinstance(part, Incompressibility)), Incompressibility(weight=0))
        normals = spline.tiles.smooth(normals, NORMAL_BLUR) + np.float32(1e-9)
        normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
        normals, curvature = normals[spline.kept], spline.tiles.gradient(normals)[spline.kept]
        stiffness = strain.matrix(spline, self.wall, normals, curvature)

        bulk = (volume.weight * self.wall) ** 2
        through = normals[:, :, None] * normals[:, None]
        along = np.eye(axes) - through
        rows = np.zeros((len(bulk), axes + 1, axes + axes**2), np.float32)
        amplitude = np.sqrt(self._normal_precision * self.band)
        rows[:, :axes, :axes] = amplitude[:, None, None] * (through + self._tangential**0.5 * along)
        rows[:, axes, axes:] = np.sqrt(bulk)[:, None] * (np.eye(axes) + volume.out_of_plane * along).reshape(
            -1, axes**2
        )
        system = stiffness + spline.quadratic(rows)
        system[:, 0] += _DAMPING
        factor = cholesky_banded(system.T, overwrite_ab=True, lower=True, check_finite=False).T
        bands = as_float32(stiffness), as_float32(factor), spline.lengths
        out_of_plane, total = float(volume.out_of_plane), float(self.band.sum())
        return spline_fit.Penalty(*bands, as_float32(normals.T), as_float32(bulk), out_of_plane, total)


class WallRegistration(WallSolver):
    """A whole method, set up on one wall. `robust` measures the correlation, and may be the method's own metric."""

    def __init__(self, method: Method, weights: WallWeights, robust: RobustSquaredDifferences) -> None:
        optimiser, metrics = method.optimiser, (method.metric, robust)
        assert isinstance(method.transform, WallSpline) and isinstance(optimiser, GaussNewton)
        super().__init__(weights, method.transform, method.regularisers, optimiser.tangential_precision)
        spline, levels = self.spline, optimiser.levels
        self._images = [PatchTerm(spline, self._solid, weights.band, level, *metrics) for level in levels]
        self._exposure_scatter = robust.exposure_scatter
        self._clutter_free, self._trabeculae = weights.clutter_free, None
        if weights.trabeculae is not None and len(levels) > TRABECULAR_LEVEL:
            chosen = spline.at_patches(weights.trabeculae) > FILLED
            self._trabeculae = TrabecularTerm(spline, chosen, weights.trabeculae, levels[TRABECULAR_LEVEL], *metrics)
        fine = 1 + sum(level.in_plane for level in levels)  # the last level that resolves every axis, and any after
        self.levels = range(len(levels))
        self.coarse, self.fine = self.levels[:-fine] or self.levels, self.levels[-fine:]

    def register(
        self,
        fixed: list[LevelImage],
        moving: list[LevelImage],
        start: np.ndarray,
        step: np.ndarray,
        levels: range,
        terms: Sequence[Term] = (),
        exposure: Exposure | None = None,
    ) -> Step:
        """Improve `step`, by which the wall moves on from the coefficients `start` of the fixed frame."""
        pose = self.pose(start)
        exposure = exposure or estimate_exposure(fixed[0].values, moving[0].values, self._exposure_scatter)
        trabeculae = None
        if self._trabeculae and levels[-1] >= TRABECULAR_LEVEL:
            trabeculae = self._trabeculae.between(fixed[TRABECULAR_LEVEL], moving[TRABECULAR_LEVEL], pose, exposure)
        clear = None if self._clutter_free is None else self.spline.grid.sample(self._clutter_free, pose[0].T)

        def refine(number: int, estimate: Step) -> Step:
            images, step = self._images[number], estimate.coefficients
            samples = images.sample(fixed[number], pose, exposure)
            for _ in range(images.level.iterations):
                change = self.spline.evaluate(step)
                moved = pose + change
                system, match = images.compare(samples, moving[number], moved)
                if trabeculae and number >= TRABECULAR_LEVEL:
                    system += images.cells_per_patch * trabeculae(moved)
                if clear is not None:
                    system *= clear
                confidence = images.confidence(match)
                step = self._update(pose, change, step, images.level.cg_iterations, terms, system, confidence)
            match[0] /= images.cells
            return Step(step, match, confidence, exposure)

        return coarse_to_fine(refine, levels, Step(step, np.empty(0), 1.0, exposure))
