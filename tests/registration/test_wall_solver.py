"""The wall's spline, regularisers, patch equations and solver, against closed forms and finite differences."""

import numpy as np
import pytest
from textures import INNER, OUTER, texture

from xstrain.grid import Grid, as_float32
from xstrain.kernels import spline_fit
from xstrain.registration import (
    GaussNewton,
    Incompressibility,
    Level,
    Method,
    RobustSquaredDifferences,
    SquaredDifferences,
    StrainGradient,
    WallSpline,
)
from xstrain.registration.metrics.surface import SurfaceDistance
from xstrain.registration.optimisers.gauss_newton import WallRegistration, WallSolver, WallWeights
from xstrain.registration.patches import PatchTerm
from xstrain.registration.pyramid import MaskedPyramid

LEVELS = Level(spacing=1.5, blur=1.5, cells=2), Level(spacing=0.7, blur=0.5, cells=5, iterations=6, cg_iterations=8)
ROBUST = RobustSquaredDifferences()


def shell(axes):
    """A ring or a hollow ball."""
    grid = Grid.spanning(np.full(axes, -36.0), np.full(axes, 36.0), axes - 1.0)
    radius = np.linalg.norm(grid.nodes(), axis=-1)
    wall = as_float32(np.clip(0.5 + np.minimum(radius - INNER, OUTER - radius) / grid.spacing[0], 0, 1))
    return WallWeights(grid, wall, as_float32(grid.nodes() / radius.clip(1e-3)[..., None]), wall)


@pytest.fixture(scope="module", params=[2, 3], ids=["2d", "3d"])
def solver(request):
    return WallSolver(shell(request.param), WallSpline(12 if request.param == 2 else 20), (StrainGradient(),))


def coefficients_of(solver, field):
    """A cubic B-spline reproduces a linear field from its values at the knots."""
    knots = solver.spline.full.knots
    return as_float32(field(knots.nodes().reshape(-1, knots.ndim)[solver.spline.active]).ravel())


def random_coefficients(solver, seed=0):
    return as_float32(np.random.default_rng(seed).normal(size=solver.spline.unknowns))


def dense(band):
    size = len(band)
    upper = np.zeros((size, size + band.shape[1]))
    for row in range(size):
        upper[row, row : row + band.shape[1]] = band[row]
    return upper[:, :size]


def springs(target, weight):
    def term(pose):
        return as_float32(weight * np.concatenate([[target - pose[0]], np.eye(len(target))[..., None] + 0 * pose[1:]]))

    return term


def test_an_affine_field_gives_its_own_pose(solver):
    matrix = np.random.default_rng(0).normal(0, 0.1, (solver.spline.axes,) * 2)
    pose = solver.pose(coefficients_of(solver, lambda points: points @ matrix + 2))
    np.testing.assert_allclose(pose[0].T, solver.spline.centres + solver.spline.centres @ matrix + 2, atol=1e-4)
    deformation = np.eye(len(matrix)) + matrix
    assert np.abs(pose[1:] - deformation[..., None]).max() < 1e-5
    assert np.abs(spline_fit.adjugates(pose)[1] - np.linalg.det(deformation)).max() < 1e-5
    assert np.abs(spline_fit.inverted(pose) - np.linalg.inv(deformation).T[..., None]).max() < 1e-5


def test_the_derivatives_match_finite_differences(solver):
    spline, coefficients = solver.spline, random_coefficients(solver)
    whole = np.zeros((np.prod(spline.full.knots.shape), spline.axes), np.float32)
    whole[spline.active] = coefficients.reshape(-1, spline.axes)

    def shifted(shift):
        tiles = Grid(tuple(spline.tiles.origin + shift), spline.tiles.spacing, spline.tiles.shape)
        return spline.full.on_grid(whole.reshape(*spline.full.knots.shape, -1), tiles)[spline.kept].T

    differences = [(shifted(step) - shifted(-step)) / 0.2 for step in 0.1 * np.eye(spline.axes)]
    np.testing.assert_allclose(spline.evaluate(coefficients), [shifted(np.zeros(spline.axes)), *differences], atol=1e-4)


def test_the_adjoint_is_the_transpose(solver):
    coefficients, forces = random_coefficients(solver), solver.spline.evaluate(random_coefficients(solver, 1))
    back = spline_fit.adjoint(solver.spline.operator, forces, len(coefficients))
    assert back @ coefficients == pytest.approx(np.vdot(forces, solver.spline.evaluate(coefficients)), rel=1e-3)


def test_the_banded_solve_inverts_its_factor(solver):
    penalty, wanted = solver._penalty, random_coefficients(solver)
    factor = dense(penalty.factor)
    forces = factor.T @ factor @ wanted
    found = spline_fit.solve(penalty.factor, penalty.lengths, as_float32(forces))
    assert np.linalg.norm(factor.T @ factor @ found - forces) < 1e-4 * np.linalg.norm(forces)


def test_translation_and_uniform_strain_cost_nothing_but_a_lesion_does(solver):
    upper = dense(solver._penalty.stiffness)
    matrix = upper + np.triu(upper, 1).T

    def cost(field):
        coefficients = coefficients_of(solver, field)
        return coefficients @ matrix @ coefficients

    lesion = cost(lambda points: -0.2 * points * (points[:, :1] > 0))
    assert lesion > 1
    assert abs(cost(lambda points: 3 + 0 * points)) < 1e-3 * lesion
    assert abs(cost(lambda points: -0.2 * points)) < 1e-3 * lesion


def test_conjugate_gradients_reach_the_least_squares_solution():
    solver = WallSolver(shell(2), WallSpline(12), (StrainGradient(),))
    spline, random = solver.spline, np.random.default_rng(0)
    moves, weight = random.normal(size=spline.centres.T.shape), random.uniform(0.1, 1, len(spline.centres))
    found = solver.fit([springs(spline.centres.T + moves, weight)], solver.identity(), solver.identity(), 1, 40)

    design = np.array([spline.evaluate(unit)[0].ravel() for unit in np.eye(spline.unknowns, dtype="f4")]).T
    upper, weighted = dense(solver._penalty.stiffness), design.T * np.tile(weight, 2)
    expected = np.linalg.solve(upper + np.triu(upper, 1).T + weighted @ design, weighted @ moves.ravel())
    np.testing.assert_allclose(design @ found, design @ expected, atol=2e-3)


@pytest.mark.parametrize("axes", [2, 3])
def test_an_incompressible_wall_thickens_as_its_inner_surface_is_drawn_in(axes):
    regularisers = StrainGradient(1), Incompressibility(weight=3)  # a far heavier weight would lock the spline
    solver = WallSolver(shell(axes), WallSpline(12), regularisers)
    directions = np.random.default_rng(0).normal(size=(100 * axes**2, axes))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    inner, outer = (SurfaceDistance(solver.spline, radius * directions) for radius in (INNER, OUTER))

    def sphere(positions):
        radius = np.linalg.norm(positions, axis=1)
        return 15 - radius, positions / radius[:, None], np.ones(len(radius))

    pose = solver.pose(solver.fit([inner.to(sphere)], solver.identity(), solver.identity(), 8, 20))
    radii = [np.linalg.norm(surface.positions(pose), axis=1).mean() for surface in (inner, outer)]
    np.testing.assert_allclose(radii, [15, (OUTER**axes - INNER**axes + 15**axes) ** (1 / axes)], atol=0.2)


def pyramids(backward):
    grid = Grid.spanning(np.full(2, -40.0), np.full(2, 40.0), 0.5)
    pyramid = MaskedPyramid(grid, np.ones(grid.shape), LEVELS)
    return [pyramid.images(texture(points)) for points in (grid.nodes(), backward(grid.nodes()))]


@pytest.mark.parametrize("metric", [ROBUST, SquaredDifferences()], ids=["fused", "general"])
def test_each_patch_solves_for_a_small_shift(metric):
    shift, weights = np.array([0.15, -0.1]), shell(2)
    solver = WallSolver(weights, WallSpline(12), (StrainGradient(),))
    term = PatchTerm(solver.spline, solver.wall > 0.9, weights.band, LEVELS[1], metric, ROBUST)
    (_, fixed), (_, moving) = pyramids(lambda points: points - shift)
    pose = solver.pose(solver.identity())
    system, match = (part[..., solver.wall > 0.9] for part in term.compare(term.sample(fixed, pose), moving, pose))
    solutions = np.linalg.solve(system[1:].T, system[0].T[..., None])[..., 0]
    assert np.abs(solutions - shift).mean() < 0.01
    assert match[1].min() > 0.9


def test_registration_recovers_an_affine_motion():
    matrix, shift = np.array([[0.95, 0.03], [-0.03, 0.95]]), np.array([1.0, -0.5])
    method = Method(ROBUST, WallSpline(12), (StrainGradient(),), GaussNewton(LEVELS))
    solver = WallRegistration(method, shell(2), ROBUST)
    fixed, moving = pyramids(lambda points: (points - shift) @ np.linalg.inv(matrix))
    step = solver.register(fixed, moving, solver.identity(), solver.identity(), solver.levels)
    errors = solver.pose(step.coefficients)[0].T - (solver.spline.centres @ matrix + shift)
    assert np.abs(errors[solver.wall > 0.5]).max() < 0.05
