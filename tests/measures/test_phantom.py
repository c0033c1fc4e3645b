"""The measures of the phantom's true motion, against the values from its equations."""

from functools import cache

import numpy as np
import pytest
import xarray as xr

import xstrain
from xstrain import measures
from xstrain.coordinates import grid_of
from xstrain.phantom import Heart, simulate


@cache
def phantom(view, heart="healthy", **options):
    return simulate("cine", view, heart, **options)


def true_global(truth, name):
    sizes = truth.anatomy.wall.groupby(truth.anatomy.aha).sum().rename(aha="segment")
    return truth.segments[name].weighted(sizes).mean("segment")


@pytest.mark.parametrize("view", ["3d", "sax", "a3c"])
def test_segments(view):
    truth = phantom(view, "ischemic")
    found = truth.motion.strain.ahasegments()
    for direction in truth.anatomy.direction.values:
        np.testing.assert_allclose(
            found[direction], truth.segments[direction], atol=1 if direction == "radial" else 0.3
        )


def test_indices_of_a_volume():
    truth = phantom("3d", "ischemic")
    row = truth.motion.strain.indices()
    for short, name in {"gls": "longitudinal", "gcs": "circumferential", "grs": "radial"}.items():
        assert row[short] == pytest.approx(true_global(truth, name).sel(time=truth.end_systole).item(), abs=0.2)
    assert row.end_systole == truth.end_systole
    assert row.heart_rate == pytest.approx(truth.heart.rate)
    assert row.ejection_fraction == pytest.approx(truth.ejection_fraction, abs=0.5)
    assert row.end_diastolic_volume == pytest.approx(truth.volume[0].item(), rel=0.01)
    assert row.twist == pytest.approx(truth.twist, abs=0.5)
    assert row.untwisting_rate < 0 < row.twisting_rate
    assert row.notes == ""


def test_an_apical_view_finds_the_ejection_fraction():
    truth = phantom("a4c")
    found = truth.motion.strain.volume(phantom("a2c").motion)
    assert found.ejection_fraction == pytest.approx(truth.ejection_fraction, abs=0.5)
    assert np.allclose(found.volume, truth.volume, rtol=0.02)


@pytest.mark.parametrize("view", ["3d", "sax", "a4c"])
def test_the_delay_is_found_within_half_a_frame(view):
    truth = phantom(view, "dyssynchronous", frames=24)
    row = truth.motion.strain.indices()
    assert row.septal_lateral_delay == pytest.approx(truth.delay, abs=truth.times[1] / 2)


def test_dispersion_is_the_spread_of_the_true_peaks():
    fine = phantom("sax", "dyssynchronous", frames=200).segments.circumferential.idxmin("time")
    row = phantom("sax", "dyssynchronous", frames=24).motion.strain.indices()
    assert row.mechanical_dispersion == pytest.approx(fine.std(ddof=1).item(), abs=0.008)
    assert phantom("sax").motion.strain.indices().mechanical_dispersion < 0.002


def test_contraction_spreads_from_the_septum():
    truth = phantom("3d", "dyssynchronous", frames=24)
    onset = measures.activation(truth.motion).onset.sel(height=slice(0, 0.6))
    lag = truth.delay * (1 - np.cos(np.radians(onset.angle - 60))) / 2
    assert abs(onset - lag - truth.heart.systole * truth.heart.period / 2).max() < truth.times[1]


def test_three_apical_views_fill_the_bulls_eye():
    rates = {"a4c": 60, "a2c": 75, "a3c": 52}
    views = [phantom(view, Heart(rate=rate), frames=16 * n).motion for n, (view, rate) in enumerate(rates.items(), 1)]
    merged = measures.merge(*views)
    assert list(merged.segment) == list(range(1, 18))
    expected = phantom("a2c", frames=16).segments.longitudinal.sel(segment=[1, 4, 7, 10])
    assert abs(merged.longitudinal - expected).max(skipna=False) < 0.1
    assert merged.strain.indices().gls == pytest.approx(np.mean([view.strain.indices().gls for view in views]))
    assert merged.strain.indices().dispersion_segments == 16


def test_short_and_long_axis_each_keep_their_own_global_strain():
    long, short = phantom("a4c").motion, phantom("sax", "dilated").motion
    row = measures.merge(long, short).strain.indices()
    assert row.gls == pytest.approx(long.strain.indices().gls.item())
    assert row.gcs == pytest.approx(short.strain.indices().gcs.item())


def test_the_uncertainty_of_mixed_modalities_does_not_follow_the_first_view():
    echo = phantom("a4c").motion.strain.ahasegments().assign_attrs(modality="echo")
    echo["longitudinal_uncertainty"] = xr.full_like(echo.weight, 2)
    tagged = phantom("sax").motion.strain.ahasegments().assign_attrs(modality="tagged")
    for views in (echo, tagged), (tagged, echo):
        assert measures.merge(*views).strain.indices().gls_uncertainty == pytest.approx(2)


def test_a_segment_that_one_view_lost_comes_from_the_other():
    four, three = (phantom(view).motion.strain.ahasegments() for view in ("a4c", "a3c"))
    seen = four.segment != 14
    four = four.assign(longitudinal=four.longitudinal.where(seen), coverage=four.coverage.where(seen, 0))
    merged = measures.merge(four, three)
    assert np.allclose(merged.longitudinal.sel(segment=14), three.longitudinal.sel(segment=14), atol=1e-6)


def test_half_a_beat_merges_with_a_whole_one_in_either_order():
    whole, half = phantom("a4c").motion, phantom("a2c", coverage="systole").motion
    first, second = (measures.merge(*views).strain.indices() for views in ((whole, half), (half, whole)))
    for name in "gls", "gls_systolic_rate":
        assert first[name] == pytest.approx(second[name].item(), rel=0.02)
    assert np.isnan(first.gls_peak)
    assert "Some views end" in first.notes.item()


def test_views_measured_differently_do_not_merge():
    with pytest.raises(ValueError, match="differ in their layer"):
        measures.merge(phantom("a4c").motion, phantom("a2c").motion.strain.ahasegments(layer="endocardial"))


def test_results_survive_a_file(tmp_path):
    motion = phantom("sax").motion
    for n, result in enumerate([motion.strain.ahasegments(), motion.strain.indices(), motion.strain.beats()]):
        result.to_netcdf(tmp_path / f"{n}.nc", engine="h5netcdf")
        xr.testing.assert_equal(xr.load_dataset(tmp_path / f"{n}.nc"), result)
    assert xr.open_dataset(tmp_path / "0.nc", chunks={}).strain.indices().gcs == motion.strain.indices().gcs


def test_indices_of_tracked_echo():
    truth = simulate("echo", "a4c", "dyssynchronous")
    row = truth.sequence.strain.track(truth.anatomy).strain.indices()
    assert row.septal_lateral_delay == pytest.approx(truth.delay, abs=truth.times[1])
    assert row.gls == pytest.approx(true_global(truth, "longitudinal").min().item(), abs=1)
    assert row.ejection_fraction == pytest.approx(truth.ejection_fraction, abs=5)


@pytest.mark.parametrize(("view", "spacing"), [("a4c", 0.5), ("sax", 0.5), ("3d", 1.5)])
def test_the_phase_of_the_tracing_matters_little_to_global_strain(view, spacing):
    phantom = simulate("cine", view, "ischemic", frames=8, spacing=spacing)
    frame, truth = phantom.end_systolic_frame, phantom.motion
    wall = xstrain.anatomy(phantom.labels_at(frame), frame=frame, **phantom.landmarks)
    nodes = grid_of(wall).nodes()
    origins = phantom.view.backward(nodes, phantom.times[frame])
    moves = np.stack([phantom.view.forward(origins, time) - nodes for time in phantom.times])
    motion = wall.assign(displacement=(truth.displacement.dims, moves), time=truth.time, whole_cycle=True)
    found, expected = motion.strain.indices(), truth.strain.indices()
    for name, tolerance in {"gls": 1.2, "gcs": 1.2, "grs": 3, "torsion": 0.2}.items():
        if name in expected:
            assert found[name] == pytest.approx(expected[name].item(), abs=tolerance)
