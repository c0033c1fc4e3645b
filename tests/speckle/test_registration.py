"""One pair of frames, whose motion is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from xstrain.grid import Grid
from xstrain.registration import ImagePair, SpeckleLikelihood, folds, methods
from xstrain.registration.base import GridSamples
from xstrain.registration.metrics import speckle
from xstrain.registration.optimisers import demons
from xstrain.registration.speckle.gamma import GeneralizedGamma
from xstrain.registration.speckle.greys import GreyScale

PLANE, VOLUME = Grid((0.0, 0.0), (0.5, 0.6), (101, 85)), Grid((0.0,) * 3, (0.8, 0.9, 1.0), (41, 37, 33))
METHODS = ("demons", "ggcs", "ggs")
SPECKLE = GeneralizedGamma(1, 0.8, 1.5)


def envelopes(grid, backward, grain=1.2):
    """Rayleigh speckle, before and after a motion. `backward` takes points of the second frame to the first."""
    noise = np.random.default_rng(0).standard_normal((2, *grid.shape))
    phases = [ndimage.gaussian_filter(phase, grain / np.array(grid.spacing), mode="wrap") for phase in noise]
    origins = np.moveaxis(grid.index(backward(grid.nodes())), -1, 0)
    return np.hypot(*phases), np.hypot(*(ndimage.map_coordinates(p, origins, mode="grid-wrap") for p in phases))


def registered(name, grid, frames, weight=None, **options):
    if name != "ggs":
        frames = [(20 * np.log10(frame / frames[0].max())).clip(-50) for frame in frames]
    found = getattr(methods, name)(**options).register(ImagePair(grid, *frames, weight))
    return found.grid.resample(found.displacement, grid), found


def inside(values):
    return values[tuple(slice(size // 4, -size // 4) for size in values.shape[:-1])]


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("grid", [PLANE, VOLUME], ids=["2-D", "3-D"])
def test_stretch_and_shift_are_recovered(name, grid):
    centre = np.mean(grid.bounds, axis=0)
    stretch, shift = np.array([1.04, 0.96, 1.02])[: grid.ndim], np.array([1.2, -0.8, 0.5])[: grid.ndim]
    field, _ = registered(name, grid, envelopes(grid, lambda x: centre + (x - centre - shift) / stretch))
    errors = field - shift - (stretch - 1) * (grid.nodes() - centre)
    assert np.linalg.norm(inside(errors), axis=-1).mean() < 0.08


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize(
    "options", [{"published": True}, {"pooled": False, "iterations": 20}, {"diffusion": 0, "fluid": 5}], ids=str
)
def test_other_settings_recover_a_shift(name, options):
    field, _ = registered(name, PLANE, envelopes(PLANE, lambda x: x - [1.0, -0.7]), **options)
    assert np.abs(inside(field) - [1.0, -0.7]).mean() < 0.05


@pytest.mark.parametrize("family", ["gamma", "nakagami", "rayleigh"])
def test_each_family_tracks(family):
    field, _ = registered("ggcs", PLANE, envelopes(PLANE, lambda x: x - [1.0, -0.7]), family=family, tissue=True)
    assert np.abs(inside(field) - [1.0, -0.7]).mean() < 0.05


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("published", [False, True])
def test_equal_frames_do_not_move(name, published):
    frame, _ = envelopes(PLANE, lambda x: x)
    assert np.abs(registered(name, PLANE, [frame, frame], published=published)[0]).max() < 1e-3


@pytest.mark.parametrize("name", METHODS)
def test_flips_transposition_and_gain_change_nothing(name):
    frames = envelopes(PLANE, lambda x: x - np.sin(x[..., ::-1] / 9))
    turned = Grid((5.0, -9.0), PLANE.spacing[::-1], PLANE.shape[::-1])
    field, _ = registered(name, turned, [700 * frame[::-1].T for frame in frames])
    restored = field.swapaxes(0, 1)[::-1, :, ::-1] * [-1, 1]
    assert np.abs(inside(restored - registered(name, PLANE, frames)[0])).max() < 0.02


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("grid", [PLANE, VOLUME], ids=["2-D", "3-D"])
def test_the_jacobian_stays_positive_under_large_motion(name, grid):
    """The imposed motion itself folds, and reaches 7 mm."""
    field, found = registered(name, grid, envelopes(grid, lambda x: x + 7 * np.sin(x / 6), grain=4), iterations=15)
    assert np.abs(field).max() > 4
    assert folds.least_jacobian(found.grid, found.displacement).min() > 0


@pytest.mark.parametrize("name", METHODS)
def test_masked_pixels_do_not_pull(name):
    fixed, moving = envelopes(PLANE, lambda x: x - [0.8, 0])
    still = np.broadcast_to(np.arange(85) >= 45, PLANE.shape)
    frames, edge = [fixed, np.where(still, fixed, moving)], np.s_[25:-25, 38:44, 0]
    assert registered(name, PLANE, frames, (~still).astype("f4"))[0][edge].mean() == pytest.approx(0.8, abs=0.05)
    assert registered(name, PLANE, frames)[0][edge].mean() < 0.7


def first_step(fixed, moving, pooled, step, fluid=0.0):
    pair = ImagePair(PLANE, fixed, moving, np.ones(PLANE.shape, np.float32))
    metric = SpeckleLikelihood(correlation=0, reweighted=pooled, _scale=GreyScale(0, 1, 35), _speckle=SPECKLE)
    samples = GridSamples(fixed.ravel(), moving.ravel(), np.full(fixed.size, 1 / fixed.size), PLANE, PLANE)
    mismatch = metric.against(samples)(samples.moving)
    return demons.velocity(pair, mismatch, PLANE, fluid, step, pooled), mismatch.cost


@given(st.booleans(), st.floats(0.1, 5), st.integers(0, 99))
def test_no_update_is_longer_than_half_the_step(pooled, step, seed):
    velocity, _ = first_step(*np.random.default_rng(seed).uniform(-4, 0, (2, *PLANE.shape)), pooled, step)
    assert 0 < np.linalg.norm(velocity, axis=-1).max() <= step / 2


def test_the_update_is_equation_18():
    gradient, ratio, step = np.array([0.05, -0.03]), 0.6, 5.0
    fixed = PLANE.nodes() @ gradient
    velocity, mean = first_step(fixed, fixed + ratio, pooled=False, step=step)
    cost, (below, above) = speckle.cost(ratio, 0, SPECKLE), speckle.cost(ratio + np.r_[-1e-5, 1e-5], 0, SPECKLE)
    jacobian = (above - below) / 2e-5 * gradient
    expected = -cost * jacobian / (jacobian @ jacobian + (cost / step) ** 2)
    np.testing.assert_allclose(velocity[50, 40], expected, rtol=0.005)
    assert mean == pytest.approx(cost, rel=0.02)


def test_normalized_convolution_fills_in_from_trusted_nodes():
    trusted = np.random.default_rng(0).random(PLANE.shape) < 0.3
    field = np.where(trusted[..., None], [1.0, -2.0], 9.0)
    smoothed = demons.normalized_convolution(PLANE, field, trusted.astype("f4"), 3.0)
    assert np.abs(inside(smoothed) - [1, -2]).max() < 0.02


@pytest.mark.parametrize(
    "options",
    [
        {"fluid": -1},
        {"fluid": 0, "diffusion": 0},
        {"step": 0},
        {"levels": 2.5},
        {"iterations": 0},
        {"resolution": np.nan},
        {"family": "normal"},
        {"dynamic_range": -50},
        {"correlation": True},
        {"max_correlation": 1},
        {"tissue": "false"},
    ],
    ids=str,
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        methods.ggcs(**options)


def test_a_negative_envelope_is_refused():
    with pytest.raises(ValueError, match="log-compressed"):
        methods.ggs().register(ImagePair(PLANE, *np.log(envelopes(PLANE, lambda x: x))))
