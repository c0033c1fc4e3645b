"""Information flows and HARP, through `track`, on tags whose motion is a formula."""

import json

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from threadpoolctl import threadpool_info, threadpool_limits

import xstrain
from xstrain.coordinates import coords_of
from xstrain.grid import Grid
from xstrain.phantom import simulate
from xstrain.registration import Basis, folds
from xstrain.registration.tags import find_tags
from xstrain.threads import serial_blas
from xstrain.tracking import motion_basis, tag_pattern

PLANE = Grid((-32.0, -35.0), (1.25, 1.4), (52, 51))
VOLUME = Grid((-20.0,) * 3, (2.0, 1.6, 1.6), (21, 26, 26))
METHODS = ["information", "harp"]


def gradient(grid):
    """Of one frame's displacement: a stretch, a shortening and a turn."""
    return np.array([[0.01, 0, 0], [0, 0.03, -0.02], [0, 0.02, -0.025]])[-grid.ndim :, -grid.ndim :]


def lines(points, spacing=8.0, angle=30.0):
    sine, cosine = np.sin(np.radians(angle)), np.cos(np.radians(angle))
    across = np.array([[1, 0, 0], [0, sine, cosine], [0, cosine, -sine]])[-points.shape[-1] :, -points.shape[-1] :]
    return np.sin(np.pi * points @ across.T / spacing) ** 2


def tagged(amounts=(0, 1, 2), grid=PLANE, apart=False):
    """Fading, noisy tags that move by `amounts` of one affine field."""
    random, frames = np.random.default_rng(0), []
    for index, amount in enumerate(amounts):
        tags = lines(grid.nodes() @ np.linalg.inv(np.eye(grid.ndim) + amount * gradient(grid)).T)
        tags = 1 + ((tags if apart else tags.prod(axis=-1)) - 1) * 0.9**index
        frames.append(tags + random.normal(0, 0.01, tags.shape))
    coords = coords_of(grid)
    dims = ("time", *coords, "tags")[: frames[0].ndim + 1]
    return xr.DataArray(frames, {"time": 0.04 * np.arange(len(frames)), **coords}, dims, attrs={"modality": "tagged"})


def error(motion, amount, frame=-1, grid=PLANE, scale=1):
    """The mean error in mm, away from the image's edges."""
    points = np.random.default_rng(0).uniform(-0.5, 0.5, (200, grid.ndim)) * grid.origin
    start = xr.DataArray(scale * points, {"component": list("zyx")[-grid.ndim :]}, ("point", "component"))
    moved = motion.strain.follow(start).values[frame] / scale - points
    return np.linalg.norm(moved - amount * points @ gradient(grid).T, axis=-1).mean()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("grid", [PLANE, VOLUME], ids=["2d", "3d"])
@pytest.mark.parametrize("apart", [False, True], ids=["grid", "lines"])
def test_tags_are_followed(method, grid, apart):
    assert error(tagged((0, 1), grid, apart).strain.track(method=method), 1, grid=grid) < 0.05


@pytest.mark.parametrize("divergence", ["kl", "ialpha", "chi", "matusita", "renyi"])
@pytest.mark.parametrize("form", ["plain", "ecc", "nmi", "exclusive"])
def test_every_measure_registers_and_is_recorded(divergence, form):
    motion = tagged((0, 1)).strain.track(divergence=divergence, form=form)
    assert error(motion, 1) < 0.05
    recorded = json.loads(motion.attrs["settings"])["metric"]
    assert (recorded["divergence"]["name"], recorded["form"]) == (divergence, form)


@pytest.mark.parametrize("contrast", [np.sqrt, np.negative, lambda v: np.exp(2 * v), lambda v: 1e4 * v + 1e5])
def test_a_monotone_change_of_contrast_is_survived(contrast):
    sequence = tagged((0, 1)) + 0.1
    sequence[1] = contrast(sequence[1])
    motion = sequence.strain.track(modality="tagged")
    assert error(motion, 1) < 0.05
    assert motion.measured.sel(y=0, x=0, method="nearest")


@pytest.mark.parametrize("options", [{"model": "affine"}, {"model": "bspline"}, {"bending": 0}], ids=str)
def test_other_models_and_regularisers(options):
    assert error(tagged().strain.track(**options), 2) < 0.06


@pytest.mark.parametrize("scale", [1, 0.1])
def test_a_basis_confines_the_motion_to_its_modes(scale):
    """The pixels are uncalibrated in one case, so that lengths are rescaled inside."""
    grid = Grid(*(tuple(scale * np.array(part)) for part in (PLANE.origin, PLANE.spacing)), PLANE.shape)
    sequence = tagged((0, 1)).assign_coords(coords_of(grid, "mm" if scale == 1 else "pixel"))
    shear = grid.nodes()[..., ::-1] * [1, 0]
    modes = np.stack([grid.nodes() @ gradient(grid).T, shear, 2 * shear])
    assert error(sequence.strain.track(model=Basis(grid, modes), levels=2), 1, scale=scale) < 0.02
    assert not sequence.strain.track(model=Basis(grid, modes[1:])).displacement.sel(component="x").any()


def test_a_basis_is_learned_from_labelled_fields_in_any_layout():
    random = np.random.default_rng(0)
    cohort = np.multiply.outer(random.normal(size=(3, 2)), PLANE.nodes() @ gradient(PLANE).T)
    cohort += random.normal(0, 0.01, cohort.shape)
    fields = xr.DataArray(cohort, coords_of(PLANE) | {"component": ["y", "x"]}, ("subject", "beat", *"yx", "component"))
    relaid = fields.isel(y=slice(None, None, -1), component=[1, 0]).transpose()
    basis = motion_basis(relaid, modes=1)
    assert (len(basis.modes), len(motion_basis(fields).modes)) == (1, 6)
    assert error(tagged((0, 1)).strain.track(model=basis), 1) < 0.02
    with pytest.raises(ValueError, match="outside the frames"):
        tagged((0, 1)).strain.track(model=motion_basis(fields.assign_coords(x=fields.x + 500)))
    with pytest.raises(ValueError, match="finite"):
        motion_basis(fields.where(fields.x > 0), modes=1)


def test_direct_pairs_keep_to_their_tags_at_the_fast_moving_base():
    phantom = simulate("tagged", "a4c", frames=7, coverage="systole")
    motion = phantom.sequence.strain.track(phantom.anatomy, method="information", pairs="direct")
    errors = motion.strain.follow(phantom.points) - phantom.follow(phantom.points)
    assert np.linalg.norm(errors, axis=-1).max() < 2  # the next tag is 7 mm away


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("pairs", ["consecutive", "direct"])
def test_lazy_equals_eager_and_tags_do_not_jump(method, pairs):
    sequence = tagged(range(7))
    motion = sequence.strain.track(method=method, pairs=pairs)
    assert error(motion, 6) < 0.25
    assert motion.measured.sel(y=slice(-15, 15), x=slice(-15, 15)).all()
    lazy = sequence.chunk(time=2, x=20).strain.track(method=method, pairs=pairs)
    assert lazy.displacement.chunks
    xr.testing.assert_allclose(lazy.compute(), motion)


@pytest.mark.parametrize("method", METHODS)
def test_swapping_the_axes_swaps_the_motion(method):
    sequence = tagged((0, 1))
    swapped = sequence.rename(x="y", y="x").strain.track(method=method).displacement
    expected = sequence.strain.track(method=method).displacement.values
    assert np.abs(swapped.values.swapaxes(1, 2)[..., ::-1] - expected).mean() < 0.01


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("pairs", ["consecutive", "direct"])
def test_the_phantom_is_tracked_from_a_later_reference(method, pairs):
    phantom = simulate("tagged", "sax", frames=6, coverage="systole", lines=True)
    anatomy = xstrain.anatomy(phantom.labels_at(2), frame=2, view="sax", level="mid")
    motion = phantom.sequence.strain.track(anatomy, method=method, pairs=pairs)
    paths = phantom.follow(phantom.points)
    found = motion.strain.follow(paths[2].drop_vars("time"))
    assert np.linalg.norm(found - paths, axis=-1).mean(axis=1).max() < 0.6
    assert motion.measured.where(motion.wall > 0.5).mean() > 0.95


def test_shortening_is_not_hidden_by_ripples_between_the_tags():
    phantom = simulate("tagged", "sax", frames=6, coverage="systole", level="apical")
    found = phantom.sequence.strain.track(phantom.anatomy, method="information").strain.ahasegments()
    assert abs(found.circumferential - phantom.segments.circumferential)[-1].mean() < 1.5


def test_harp_does_not_blur_away_the_thickening_of_direct_pairs():
    phantom = simulate("tagged", "sax", frames=6, coverage="systole")
    chained, direct = (
        phantom.sequence.strain.track(phantom.anatomy, method="harp", pairs=pairs).strain.ahasegments().radial[-1]
        for pairs in ("consecutive", "direct")
    )
    assert abs(direct - phantom.segments.radial[-1]).mean() < abs(chained - phantom.segments.radial[-1]).mean() + 2


def test_blas_is_serial_until_the_last_task_leaves():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    first, second = serial_blas(), serial_blas()
    with threadpool_limits(2, "blas"):
        before = counts()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert counts() <= {1}
        assert counts() == before


def test_only_a_whole_cycle_is_closed():
    amounts = 3 * np.sin(np.linspace(0, np.pi, 8, endpoint=False)) ** 2
    assert tagged(amounts).strain.track().whole_cycle
    assert not tagged(amounts[:6]).strain.track().whole_cycle


def test_the_history_falls_and_obeys_the_stopping_rule():
    history = tagged().strain.track(levels=2, iterations=30).convergence
    assert history.sizes == {"time": 3, "pyramid_level": 2, "iteration": 31}
    assert history[0].isnull().all()
    assert (history.diff("iteration").fillna(0) <= 0).all()
    assert 2 < history[1, -1].count() < tagged().strain.track(levels=2, tolerance=1e-4).convergence[1, -1].count()


@pytest.mark.parametrize("filling", ["noise", "blank"])
def test_a_region_without_tags_is_not_measured(filling):
    sequence = tagged()
    left = sequence.sel(x=slice(None, 0))
    left[:] = np.random.default_rng(1).uniform(size=left.shape) if filling == "noise" else 0.5
    measured = sequence.strain.track().measured.sel(y=slice(-25, 25))
    assert not measured.sel(x=slice(None, -16)).any()
    assert measured.sel(x=slice(10, 25)).all()


def test_one_broken_frame_spoils_the_quality():
    sequence = tagged(np.linspace(0, 3, 20))
    sequence[7] = np.random.default_rng(1).uniform(size=PLANE.shape)
    assert sequence.strain.track(levels=1, iterations=5).measured.mean() < 0.1


def test_tissue_that_leaves_the_image_is_not_measured():
    measured = tagged(range(5)).strain.track().measured.sel(x=0, method="nearest")
    assert not measured[[0, -1]].any()
    assert measured.sel(y=slice(-20, 20)).all()


@pytest.mark.parametrize("method", METHODS)
def test_masked_pixels_do_not_pull(method):
    sequence = tagged((0, 1))
    good = (sequence.x < 27).broadcast_like(sequence[0].drop_vars("time"))
    motion = sequence.where(good, 50 * sequence[0].drop_vars("time")).strain.track(method=method, mask=good)
    assert error(motion, 1) < 0.06
    assert not motion.measured.sel(x=slice(28, None)).any()


@given(st.integers(0, 1000), st.floats(0.5, 30), st.sampled_from([(25, 30), (9, 10, 11)]))
def test_no_fold_survives(seed, size, shape):
    grid = Grid((0.0,) * len(shape), (1.0, 1.5, 2.0)[: len(shape)], shape)
    field = size * grid.smooth(np.random.default_rng(seed).normal(size=(*shape, len(shape))), 1.5)
    nodes = grid.nodes() + folds.unfolded(grid, field)
    edges = [np.diff(nodes, axis=axis)[tuple(slice(n - 1) for n in shape)] for axis in range(len(shape))]
    assert (np.linalg.det(np.stack(edges, axis=-1)) > 0).all()


def test_unfolding_is_local_and_exact_for_affine_fields():
    field = (PLANE.nodes() @ (5 * gradient(PLANE)).T).astype(np.float32)
    np.testing.assert_allclose(folds.least_jacobian(PLANE, field), 1.15 * 0.875 + 0.01, rtol=1e-4)
    assert folds.unfolded(PLANE, field) is field
    field[10, 10] += 3
    assert folds.least_jacobian(PLANE, field).min() < 0
    np.testing.assert_array_equal(folds.unfolded(PLANE, field)[20:], field[20:])


def test_trajectories_through_noise_do_not_fold():
    noise = tagged().copy(data=np.random.default_rng(0).uniform(size=(3, *PLANE.shape)))
    for field in noise.strain.track(smoothness=0, bending=0).displacement.values:
        assert folds.least_jacobian(PLANE, field).min() > 0


@given(st.floats(5, 12), st.floats(0, 90), st.sampled_from([1, 4]))
def test_tags_are_found_in_the_spectrum(spacing, angle, sharpness):
    waves = find_tags(PLANE, (1 - lines(PLANE.nodes(), spacing, angle) ** sharpness).prod(axis=-1))
    assert [wave.spacing for wave in waves] == pytest.approx([spacing] * 2, rel=0.01)
    turns = sorted(abs(np.sin(np.radians(wave.angle - angle))) for wave in waves)
    assert turns == pytest.approx([0, 1], abs=0.01)


def test_the_tag_pattern_is_reported_in_the_coordinates_of_a_flipped_image():
    pattern = tag_pattern(tagged(apart=True).isel(y=slice(None, None, -1)).transpose()).sortby("angle")
    np.testing.assert_allclose(pattern.spacing, 8, rtol=0.01)
    np.testing.assert_allclose(pattern.angle, [30, 120], atol=0.5)
    assert pattern.series.values.tolist() == [0, 1]


def test_harp_takes_given_tags():
    assert error(tagged(apart=True).strain.track(method="harp", tag_spacing=8, tag_angle=120), 2) < 0.1


def test_harp_refuses_images_without_two_families_of_tags():
    speckle = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(3, *PLANE.shape)), (0, 1, 1))
    cine = simulate("cine", "sax", frames=2).sequence
    for sequence in (tagged(apart=True).isel(tags=0), tagged().copy(data=speckle), cine):
        with pytest.raises(ValueError, match=r"Join .*series of line tags"):
            sequence.strain.track(method="harp")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"divergence": "mi"}, "Unknown divergence"),
        ({"divergence": "kl", "alpha": 2}, "alpha does not apply"),
        ({"alpha": 1}, "not 1"),
        ({"divergence": "matusita", "alpha": 2}, "at most 1"),
        ({"form": "z"}, "Unknown form"),
        ({"bins": 2}, "bins"),
        ({"knots": 8}, "knots only applies"),
        ({"smoothness": np.nan}, "smoothness"),
        ({"levels": 0}, "levels"),
        ({"pairs": "all"}, "pairs"),
        ({"pairs": "direct", "drift": True}, "no drift"),
        ({"method": "harp", "tag_spacing": 8}, "both"),
        ({"method": "harp", "tag_spacing": 2, "tag_angle": 0}, "two pixels"),
        ({"mask": xr.zeros_like(tagged()[0], bool)}, "mask"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        tagged().strain.track(**options)
