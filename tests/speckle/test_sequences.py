"""`track` and `tissue` on simulated hearts."""

import json

import numpy as np
import pytest
import xarray as xr

from xstrain.phantom import simulate


@pytest.fixture(scope="module")
def echo():
    return simulate("echo", "a4c", coverage="systole", frames=14)


def error(phantom, motion):
    difference = motion.strain.follow(phantom.points) - phantom.follow(phantom.points)
    return float(np.sqrt(np.square(difference[phantom.end_systolic_frame]).sum("component", skipna=False)).mean())


@pytest.mark.parametrize(("modality", "view", "method"), [("echo", "a4c", "ggcs"), ("cine", "sax", "demons")])
def test_the_default_without_an_anatomy_follows_the_wall(modality, view, method):
    phantom = simulate(modality, view)
    motion = phantom.sequence.strain.track()
    assert motion.attrs["method"] == method
    assert error(phantom, motion) < {"echo": 0.6, "cine": 1.5}[modality]  # cine cannot show a ring's twist


@pytest.mark.parametrize("method", ["ggcs", "ggs", "demons"])
def test_an_ischemic_wall_shortens_least(method):
    phantom = simulate("echo", "sax", "ischemic", coverage="systole", frames=14, compressed=method != "ggs")
    found = phantom.sequence.strain.track(phantom.anatomy, method=method).strain.ahasegments().circumferential[-1]
    assert found.idxmax() == phantom.lesion_segments[0]
    assert abs(found - phantom.segments.circumferential[-1]).mean(skipna=False) < 2


@pytest.mark.parametrize("method", ["ggcs", "ggs", "demons"])
def test_the_wall_is_no_thicker_after_a_beat(method):
    phantom = simulate("echo", "sax", frames=32, compressed=method != "ggs")
    motion = phantom.sequence.strain.track(phantom.anatomy, method=method, drift=False)
    assert abs(motion.strain.global_strain().radial[-1] - phantom.segments.radial[-1].mean()) < 6


@pytest.mark.parametrize("coverage", [1, "systole"])
def test_only_a_whole_beat_is_closed(coverage):
    assert simulate("echo", coverage=coverage, spacing=1).sequence.strain.track().whole_cycle == (coverage == 1)


def test_direct_pairs_keep_their_start(echo):
    assert error(echo, echo.sequence.strain.track(echo.anatomy, method="ggcs", pairs="direct")) < 0.8


def test_noise_alone_moves_no_border():
    frames = simulate("cine", "sax", frames=1e-4 * np.arange(12))
    assert error(frames, frames.sequence.strain.track(drift=False)) < 0.6


def test_lazy_equals_eager_and_records_its_settings(echo):
    sequence, options = echo.sequence[:3], {"method": "ggcs", "published": True, "iterations": 3}
    eager, lazy = (frames.strain.track(echo.anatomy, **options) for frames in (sequence, sequence.chunk(time=2, x=90)))
    assert lazy.displacement.chunks
    xr.testing.assert_identical(lazy.compute(), eager)
    recorded = json.loads(eager.attrs["settings"])
    settings = recorded["optimiser"] | recorded["regularisers"][0]
    assert [settings[name] for name in ("levels", "step", "fluid", "diffusion", "iterations")] == [3, 5, 6, 7.5, 3]


@pytest.mark.parametrize("compressed", [True, False])
@pytest.mark.parametrize("view", ["a4c", "3d"])
def test_tissue_tells_the_wall_from_blood(view, compressed):
    phantom = simulate("echo", view, frames=2, compressed=compressed, spacing=2 if view == "3d" else None)
    found = phantom.sequence[0].strain.tissue(dynamic_range=50 if compressed else None, mask=phantom.labels > 0)
    blood, wall = (found.probability.where(phantom.labels == label).mean() for label in (1, 2))
    assert wall > 0.85
    assert wall - blood > 0.3
    widths = np.gradient(found.grey)
    assert found.histogram.values @ widths == pytest.approx(1, abs=0.01)
    assert abs(found.density.sum("class") - found.histogram).values @ widths < 0.1


def test_a_mask_and_empty_space_keep_pixels_out_of_the_fit(echo):
    frame, parameters = echo.sequence[0], ["share", "scale", "power", "shape"]
    kept = (frame.y < 100) & (frame.x > -40)
    masked = frame.strain.tissue(mask=kept)
    assert masked.share[0] != frame.strain.tissue().share[0]
    noise = np.random.default_rng(0).integers(0, int(frame.max()) + 1, frame.shape)
    xr.testing.assert_allclose(frame.where(kept, noise).strain.tissue(mask=kept)[parameters], masked[parameters])
    in_sector = frame.strain.tissue(mask=abs(frame.x) < 0.85 * frame.y)
    xr.testing.assert_allclose(in_sector[parameters], frame.strain.tissue()[parameters], rtol=0.05)


def test_blood_decorrelates_and_tissue_does_not(echo):
    correlation = echo.sequence[:2].strain.tissue(correlation=1.5).correlation
    assert correlation[0].isnull().all()
    assert correlation[1].where(echo.labels == 2).median() > 0.8
    assert correlation[1].where(echo.labels == 1).median() < 0.2


def test_tissue_ignores_order_and_chunks_and_can_be_saved(echo, tmp_path):
    sequence = echo.sequence[:3].assign_attrs(patient="Doe")
    eager = sequence.strain.tissue(correlation=3)
    lazy = sequence[:, ::-1].transpose("x", "time", "y").chunk(x=100).strain.tissue(correlation=3)
    assert lazy.probability.chunks
    assert lazy.correlation.chunks
    xr.testing.assert_allclose(lazy.compute(), eager, rtol=1e-4)
    assert not eager.probability.attrs
    eager.to_netcdf(tmp_path / "tissue.nc")
    xr.testing.assert_allclose(xr.load_dataset(tmp_path / "tissue.nc"), eager)


def test_the_plot_shows_each_density_over_the_histogram(echo):
    found = echo.sequence.strain.tissue()
    layers = {layer.label: layer.dimension_values(1) for layer in found.strain.plot.mixture()}
    np.testing.assert_allclose(layers["Histogram"], found.histogram)
    np.testing.assert_allclose(layers["Tissue"], found.density.sel({"class": "tissue"}))
    np.testing.assert_allclose(layers["Blood"] + layers["Tissue"], layers["Mixture"])


def test_tissue_names_mistakes(echo):
    frame = echo.sequence[0]
    for message, call in {
        "Only ultrasound": frame.assign_attrs(modality="cine").strain.tissue,
        "blank": (0 * frame).strain.tissue,
        "NaN": frame.where(frame > 0).strain.tissue,
        "8 grey levels": (frame // 100).strain.tissue,
        "leaves nothing": lambda: frame.strain.tissue(mask=frame > 255),
        "subject=0": frame.expand_dims(subject=2).strain.tissue,
        "another grid": lambda: frame.strain.tissue(mask=frame[5:] > 0),
        "two frames": lambda: frame.strain.tissue(correlation=3),
        "dynamic_range": lambda: frame.strain.tissue(dynamic_range=0),
        "family": lambda: frame.strain.tissue(family="rice"),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
