"""The measures and regularisers, against closed forms and finite differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from xstrain.grid import Grid
from xstrain.registration import Affine, Bending, BSpline, Dense, ImagePair, Information, NagelEnkelmann
from xstrain.registration.base import GridSamples
from xstrain.registration.metrics.divergences import DIVERGENCES, ChiAlpha, IAlpha, KullbackLeibler, Matusita, Renyi
from xstrain.registration.metrics.information import FORMS
from xstrain.registration.optimisers.lbfgs import ImageCost
from xstrain.registration.transforms.linear import flattened

GRIDS = [Grid((3.0, -2.0), (1.2, 1.5), (30, 34)), Grid((0.0, 1.0, 2.0), (2.0, 1.0, 1.5), (10, 12, 14))]
seeds = st.integers(0, 1000)


def density(seed):
    joint = np.random.default_rng(seed).uniform(0.01, 1, (6, 7)) ** 3
    return joint / joint.sum()


def texture(grid, seed, blur=1.5):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=grid.shape), blur)
    return (values / values.std()).astype(np.float32)


def smooth_field(grid, seed):
    return np.stack([texture(grid, seed + axis, 3).ravel() for axis in range(grid.ndim)])


def assert_gradient(cost, position, directions, step, tolerance):
    gradient = cost(position)[1]
    for direction in directions:
        difference = (cost(position + step * direction)[0] - cost(position - step * direction)[0]) / (2 * step)
        size = np.linalg.norm(gradient) * np.linalg.norm(direction)
        assert abs(np.vdot(gradient, direction) - difference) < tolerance * size


@given(seeds)
def test_divergences_match_their_closed_forms(seed):
    joint = density(seed)
    apart = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    expected = {
        KullbackLeibler(): (joint * np.log(joint / apart)).sum(),
        ChiAlpha(2): ((joint - apart) ** 2 / apart).sum(),
        IAlpha(2): ((joint - apart) ** 2 / apart).sum() / 2,
        Matusita(0.5): ((np.sqrt(joint) - np.sqrt(apart)) ** 2).sum(),
        Renyi(1.5): 2 * np.log((joint**1.5 / np.sqrt(apart)).sum()),
    }
    for divergence, value in expected.items():
        assert divergence.information(joint)[0] == pytest.approx(value)
        assert divergence.information(apart)[0] == pytest.approx(0, abs=1e-12)


@given(seeds, st.sampled_from([IAlpha, Renyi]), st.sampled_from([-1, 1]))
def test_orders_near_one_tend_to_mutual_information(seed, kind, side):
    joint = density(seed)
    mutual = KullbackLeibler().information(joint)[0]
    for gap in (1e-1, 1e-3, 1e-5):
        assert kind(1 + side * gap).information(joint)[0] == pytest.approx(mutual, rel=2 * gap)


def test_forms_are_the_classic_measures_for_shannon_entropy():
    joint = density(0)
    first, second, both = (-(p * np.log(p)).sum() for p in (joint.sum(axis=1), joint.sum(axis=0), joint))
    shared = first + second - both
    expected = {"plain": -shared, "ecc": -2 * shared / (first + second), "nmi": -(first + second) / both}
    for name, value in (expected | {"exclusive": both - shared}).items():
        assert FORMS[name](shared, first + second)[0] == pytest.approx(value)


@pytest.mark.parametrize("grid", GRIDS, ids=["2d", "3d"])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_every_flow_matches_finite_differences(divergence, form, grid):
    fixed = texture(grid, 0)
    pair = ImagePair(grid, fixed, np.tanh(fixed) + 0.1 * texture(grid, 1), np.clip(0.7 + texture(grid, 2), 0, 1))
    field = 0.3 * smooth_field(grid, 3)
    cost = ImageCost(Information(DIVERGENCES[divergence](), form, bins=16), pair, field)
    gradient = cost(field)[1]
    assert_gradient(cost, field, [gradient / np.abs(gradient).max(), smooth_field(grid, 7)], 0.01, 2e-3)


@pytest.mark.parametrize("form", FORMS)
def test_measures_run_from_zero_for_equal_images_to_one_for_independent(form):
    first, second = np.random.default_rng(0).uniform(1, 14, (2, 50_000)).astype(np.float32)
    cost = Information(form=form, bins=16).against(
        GridSamples(first, second, np.full(first.size, 1 / first.size), None, None)
    )
    assert (cost(first)[0], cost(second)[0]) == pytest.approx((0, 1), abs=0.01)


@pytest.mark.parametrize("grid", GRIDS, ids=["2d", "3d"])
@pytest.mark.parametrize("regulariser", [NagelEnkelmann(), Bending()], ids=repr)
def test_regularisers_match_finite_differences_and_leave_translation_free(regulariser, grid):
    cost, field = regulariser.on(grid, texture(grid, 0)[..., None]), smooth_field(grid, 1)
    assert_gradient(cost, field, [field, smooth_field(grid, 5)], 0.1, 1e-4)
    assert cost(np.ones_like(field))[0] == pytest.approx(0, abs=1e-6)


def test_nagel_enkelmann_is_equation_31_on_a_ramp():
    grid = Grid((0.0, 0.0), (1.0, 2.0), (150, 150))
    normal, along = np.array([0.6, 0.8]), np.array([0.8, -0.6])
    cost = NagelEnkelmann(weight=1, contrast=0.5).on(grid, (grid.nodes() @ normal)[..., None])
    for direction, conductance in ((normal, 0.25 / 1.5), (along, 1.25 / 1.5)):
        shear = (grid.nodes() @ direction)[..., None] * [1, 0]
        assert cost(flattened(shear))[0] == pytest.approx(conductance / 2, rel=0.02)


@pytest.mark.parametrize("grid", GRIDS, ids=["2d", "3d"])
@pytest.mark.parametrize("model", [Dense(), Affine(), BSpline(8)], ids=repr)
def test_modes_are_orthonormal_and_hold_every_affine_field(model, grid):
    modes, random = model.on(grid), np.random.default_rng(0)
    amounts = random.normal(size=modes.roughness.shape).astype(np.float32)
    np.testing.assert_allclose(modes.project(modes.field(amounts)), amounts, atol=1e-4)
    affine = flattened(grid.nodes() @ random.normal(0, 0.1, (grid.ndim, grid.ndim)) + 1)
    np.testing.assert_allclose(modes.field(modes.project(affine)), affine, atol=1e-3)
