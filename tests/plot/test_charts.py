"""The numbers in each picture, and where they stand."""

import time

import dask
import holoviews as hv
import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from matplotlib.path import Path

import xstrain
from xstrain.phantom import simulate


def value_at(bullseye, angle, radius):
    """What is drawn at a place on the page, in degrees counter-clockwise from the right."""
    place = radius * np.cos(np.radians(angle)), radius * np.sin(np.radians(angle))
    (shape,) = (s for s in bullseye.get(0).data if Path(np.c_[s["x"], s["y"]]).contains_point(place))
    return shape["value"]


def numbered(model):
    numbers = np.arange(1, model + 1)
    return xr.Dataset({"number": ("segment", numbers * 1.0)}, {"segment": numbers}, {"model": model})


@pytest.mark.parametrize(
    ("model", "places"),
    [
        (17, {(61, 0.9): 1, (119, 0.9): 1, (121, 0.9): 2, (210, 0.6): 9, (30, 0.6): 12, (46, 0.4): 13, (0, 0.1): 17}),
        (16, {(270, 0.9): 4, (134, 0.1): 13, (136, 0.1): 14, (0, 0.1): 16}),
        (18, {(330, 0.9): 5, (90, 0.1): 13, (150, 0.1): 14, (30, 0.1): 18}),
    ],
)
def test_segments_stand_where_the_standard_puts_them(model, places):
    bullseye = numbered(model).isel(segment=slice(None, None, -1)).strain.plot.bullseye()
    assert {place: value_at(bullseye, *place) for place in places} == places


@pytest.mark.parametrize("at", ["end_systole", "peak", 0.38])
def test_bullseye_shows_the_true_strain(solid, at):
    bullseye, truth = solid.motion.strain.plot.bullseye(at=at), solid.segments.longitudinal.sel(time=0.375)
    assert value_at(bullseye, 30, 0.6) == pytest.approx(truth.sel(segment=12), abs=0.5)
    assert value_at(bullseye, 210, 0.6) == pytest.approx(truth.sel(segment=9), abs=0.5)
    low, high = bullseye.get(0).opts.get().kwargs["clim"]
    assert low == -high <= truth.min()


def drawn_at_end_systole(phantom):
    """The phantom's true segments, counted from end-systole."""
    segments = phantom.motion.strain.ahasegments()
    for name in "longitudinal", "radial", "cavity_change":
        stretch = 100 + segments[name]
        segments[name] = segments[name].copy(data=100 * (stretch / stretch.sel(time=0.375) - 1))
    return segments.assign_attrs(reference_time=0.375)


def test_a_wall_drawn_at_end_systole_is_counted_from_end_diastole(apical):
    plot, truth = drawn_at_end_systole(apical).strain.plot, apical.segments.longitudinal
    assert value_at(plot.bullseye(), 210, 0.6) == pytest.approx(truth.sel(time=0.375, segment=9), abs=0.5)
    assert "not counted from end-diastole" in plot.curves().opts.get().kwargs["title"]

    rates = drawn_at_end_systole(apical).strain.rates().strain.plot.curves()
    assert "not counted from end-diastole" in rates.opts.get().kwargs["title"]

    normal = xstrain.population.normal_range(xstrain.population.align([apical.motion] * 3))
    *_, mean, own = (layer for layer in plot.curves(normal=normal) if type(layer) is hv.Curve)
    np.testing.assert_allclose(own.array(), mean.array(), atol=0.02)


def test_bullseye_averages_the_beats():
    segments = simulate("cine", "a4c", coverage=2, frames=16, spacing=1.5).motion.strain.ahasegments()
    truth = segments.longitudinal.sel(time=0.375, segment=9).item()
    segments["longitudinal"] = segments.longitudinal.where(segments.time < 1, segments.longitudinal / 2)
    assert value_at(segments.strain.plot.bullseye(), 210, 0.6) == pytest.approx(0.75 * truth, abs=0.5)


@pytest.mark.parametrize("given", [None, 0.3])
def test_bullseye_has_the_values_of_peaks(given):
    segments = simulate("cine", "a4c", coverage=1.5, frames=18, spacing=1.5).motion.strain.ahasegments()
    segments["longitudinal"] = segments.longitudinal + 8 * segments.time  # drift, which a beat loses
    segments = segments.strain.beats(average=True, end_systole=given) if given else segments
    expected = segments.strain.peaks().longitudinal_end_systolic.sel(segment=9)
    for result in segments, segments.strain.peaks():
        assert value_at(result.strain.plot.bullseye(), 210, 0.6) == pytest.approx(expected)


def test_a_weak_heart_is_not_painted_like_a_strong_one(apical):
    weak = (apical.segments / 4).assign(longitudinal=lambda segments: segments.longitudinal.assign_attrs(units="%"))
    assert weak.strain.plot.bullseye(at=0.375).get(0).opts.get().kwargs["clim"] == (-20, 20)


@pytest.mark.parametrize("flagged", [[12], {12}, numbered(17).number == 12])
def test_flagged_segments_are_outlined(flagged):
    outline = numbered(17).strain.plot.bullseye(flagged=flagged).Curve.I.array()
    assert value_at(numbered(17).strain.plot.bullseye(), *polar_mean(outline)) == 12


def polar_mean(points):
    middle = np.nanmean(points, axis=0) @ [1, 1j]
    return np.degrees(np.angle(middle)), abs(middle)


def test_unmeasured_segments_are_grey_and_named(apical):
    motion = apical.motion.assign(measured=apical.motion.aha != 3)
    shapes, empty = hv.render(motion.strain.plot.bullseye(), "matplotlib").axes[0].collections
    assert len(empty.get_paths()) == 10  # outside the view
    assert (empty.get_facecolor() == 1).all()
    shapes.update_scalarmappable()
    grey = np.isclose(shapes.get_facecolor()[:, :3], 0.65, atol=0.01).all(axis=1)
    assert set(np.flatnonzero(~grey) + 1) == {6, 9, 12, 14, 16, 17}
    assert "3 basal inferoseptal (not measured)" in [layer.label for layer in motion.strain.plot.curves()]


def test_after_a_merge_segments_outside_the_views_are_empty(apical, ring):
    merged = xstrain.measures.merge(apical.motion, ring.motion)
    for result in merged, merged.strain.peaks():
        _, empty = result.strain.plot.bullseye(ax=pyplot.subplots()[1]).collections
        assert len(empty.get_paths()) == 10  # as in the apical view alone
    assert not [layer.label for layer in merged.strain.plot.curves() if "not measured" in layer.label]

    failed = xstrain.measures.merge(apical.motion.assign(measured=apical.motion.aha != 3), ring.motion)
    assert [layer.label[:2] for layer in failed.strain.plot.curves() if "not measured" in layer.label] == ["3 "]


def test_curves_are_the_segments_and_their_global_strain(ring):
    drawn = {layer.label: layer for layer in ring.motion.strain.plot.curves()}
    truth = ring.segments.circumferential
    np.testing.assert_allclose(drawn["12 mid anterolateral"]["value"], truth.sel(segment=12), atol=0.5)
    np.testing.assert_allclose(drawn["Global"]["value"], truth.mean("segment"), atol=0.5)


def test_curves_of_a_single_frame_are_points(ring):
    assert {len(layer) for layer in ring.segments.isel(time=[5]).strain.plot.curves() if layer.label} == {1}


@pytest.mark.parametrize(("name", "along"), [("apical", None), ("ring", None), ("solid", "a4c"), ("solid", "mid")])
def test_mmode_labels_the_lesion(request, name, along):
    picture = request.getfixturevalue(name).motion.strain.plot.mmode(along=along)
    strain = {wall: picture.get(0)[0.375, row] for row, wall in picture.opts.get().kwargs["yticks"]}
    assert strain["mid anterolateral"] == max(strain.values()) > -5
    assert strain["mid inferoseptal"] < -14


def test_mmode_keeps_the_left_wall_on_top_without_an_orientation(apical):
    known, unknown = (m.strain.plot.mmode().get(0) for m in (apical.motion, apical.motion.drop_vars(["aha", "angle"])))
    np.testing.assert_allclose(known.data, unknown.data, atol=1)


def test_activation_shows_the_lateral_wall_late():
    phantom = simulate("cine", "sax", "dyssynchronous", frames=32, spacing=1.5)
    times = phantom.motion.strain.plot.activation().Image.I
    assert times[0.45, 0] - times[-0.45, 0] == pytest.approx(1000 * phantom.delay, abs=32)


def test_activation_of_a_stack_has_no_gaps_between_slices():
    times = simulate("cine", "sax", slices=3, frames=8, spacing=1.5).motion.strain.plot.activation().Image.I
    assert np.isfinite([times[radius, 0] for radius in np.linspace(0.05, 0.95, 19)]).all()


def test_activation_leaves_out_a_level_without_slices():
    motion = simulate("cine", "sax", slices=3, frames=8, spacing=1.5).motion
    times = motion.isel(z=motion.height.max(["y", "x"]).values > 1 / 3).strain.plot.activation().Image.I
    assert np.isfinite([times[radius, 0] for radius in (0.2, 0.6, 0.7, 0.9)]).tolist() == [True, True, False, False]


def test_volume_and_twist_are_the_phantoms(solid):
    np.testing.assert_allclose(solid.motion.strain.plot.volume().get(0)["value"], solid.volume, rtol=0.05)
    assert solid.motion.strain.plot.rotation().Curve.Twist["value"].max() == pytest.approx(solid.twist, abs=1)


def test_bland_altman_draws_its_limits():
    first, second = xr.DataArray([1.0, 4, 9], dims="subject"), xr.DataArray([0.0, 2, 6], dims="subject")
    picture = xstrain.plot.bland_altman(first, second)
    levels = [layer["y"][0] for layer in picture if type(layer) is hv.Curve]
    assert levels == pytest.approx([3.96, 2, 0.04], abs=0.001)
    assert [type(layer) for layer in picture][:3] == [hv.Area] * 3  # wide intervals would hide the lines
    np.testing.assert_allclose(picture.Scatter.I.array(), [[0.5, 1], [3, 2], [7.5, 3]])


@pytest.mark.parametrize("name", ["bullseye", "curves", "mmode", "activation", "volume", "rotation", "cine", "report"])
def test_a_lazy_motion_is_computed_once(ring, name, tmp_path):
    calls = []

    def frame(block):
        calls.append(1)
        return block

    frames = ring.motion.displacement.chunk(time=1)
    motion = ring.motion.assign(displacement=frames.copy(data=frames.data.map_blocks(frame, meta=frames.data._meta)))
    with dask.config.set(scheduler="sync"):
        if name == "report":
            xstrain.plot.report(tmp_path / "report.html", motion, ring.sequence)
        elif name == "cine":
            player = ring.sequence.strain.plot.cine(motion, show=["wall", "radial"])
            hv.render(player[0] + player[0.5])
        else:
            hv.render(getattr(motion.strain.plot, name)())
    assert len(calls) == ring.motion.sizes["time"]


def test_long_work_shows_a_bar(monkeypatch, capsys):
    monkeypatch.setattr("xstrain.plot.computing.PATIENCE", 0)
    with xstrain.plot.progress("Tracking"):
        dask.delayed(time.sleep)(0.2).compute()
    assert "Tracking: 100%" in capsys.readouterr().err


def test_mistakes_are_named(apical):
    plot, half = apical.motion.strain.plot, simulate("cine", "sax", coverage="systole").motion.strain.plot
    for message, call in {
        "not 'circumferential'": lambda: plot.curves("circumferential"),
        "outside the time axis": lambda: plot.bullseye(at=375),
        "positive": lambda: plot.bullseye(limit=-20),
        "not 'mid'": lambda: plot.mmode(along="mid"),
        "runs on into filling": half.activation,
        "circumferential_peak_systolic": lambda: half.bullseye(at="peak"),
        "no single peak": lambda: apical.motion.strain.rates().strain.plot.bullseye(at="peak"),
        "left ventricle": apical.motion.assign_attrs(chamber="rv").strain.plot.bullseye,
        "one subject": apical.segments.expand_dims(subject=2).strain.plot.bullseye,
        "85% of the endocardium": apical.motion.assign(measured=apical.motion.aha > 6).strain.plot.volume,
        "needs a motion": apical.segments.strain.plot.mmode,
        "no convergence history": plot.convergence,
        "tissue": plot.mixture,
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")
