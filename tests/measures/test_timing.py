"""Peaks, rates and beats, on a ring whose every length follows a known curve."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from measures.analytic import END_SYSTOLE, PERIOD, TIMES, anatomy, beat, moving, shrinking

from xstrain import measures, population
from xstrain.phantom import Heart

STEP = TIMES[1]


def curves(times=TIMES, contraction=beat, whole_cycle=True, reference=0, segment=None):
    """Six segments that shorten by 20%, counted from a reference frame. The first can have a curve of its own."""
    time = xr.DataArray(np.asarray(times, float), dims="time")
    lengths = xr.concat([1 - 0.2 * (segment or contraction)(time)] + [1 - 0.2 * contraction(time)] * 5, "segment").T
    stretch = lengths / lengths[reference]
    return xr.Dataset(
        {
            "circumferential": (stretch.dims, 100 * (stretch.values - 1), {"units": "%"}),
            "cavity_change": ("time", 100 * (stretch.values[:, -1] ** 2 - 1), {"units": "%"}),
            "whole_cycle": whole_cycle,
        }
        | {
            name: ("segment", np.full(6, value))
            for name, value in {"weight": 1 / 6, "coverage": 1, "quality": 1}.items()
        },
        {"time": time, "segment": range(7, 13), "segment_name": ("segment", list("abcdef"))},
        {"model": 17, "reference_time": float(time[reference])},
    )


def test_rates_are_per_second_with_uneven_frames():
    times = np.cumsum(np.random.default_rng(0).uniform(0.005, 0.015, 25))
    rates = curves(times, lambda time: time**2).strain.rates()
    assert rates.circumferential.units == "1/s"
    assert np.allclose(rates.circumferential[1:-1, 0], -0.4 * times[1:-1], atol=1e-5)


def test_the_three_waves_of_strain_rate():
    heart = Heart()
    segments = curves(np.arange(200) / 200, lambda time: time.copy(data=heart.contraction(time.values)))
    fine = np.linspace(0, 1, 20001)
    true = -0.2 * np.gradient(heart.contraction(fine), fine)
    expected = {
        "systolic": true.min(),
        "early_diastolic": true[fine < 0.75].max(),
        "late_diastolic": true[fine > 0.85].max(),
    }
    for found in segments.strain.peaks(), segments.strain.rates().strain.peaks():
        for wave, value in expected.items():
            assert np.allclose(found[f"circumferential_{wave}_rate"], value, rtol=0.01)


def test_one_wave_of_filling_has_no_late_peak():
    assert curves().strain.peaks().circumferential_late_diastolic_rate.isnull().all()


def test_a_late_segment_has_post_systolic_shortening():
    found = curves(segment=lambda time: beat(time, 0.48)).strain.peaks().sel(segment=[7, 8])
    assert found.circumferential_end_systolic.values == pytest.approx([-15, -20])
    assert found.circumferential_peak_systolic.values == pytest.approx([-15, -20])
    assert found.circumferential_peak.values == pytest.approx([-20, -20])
    assert found.circumferential_post_systolic_index.values == pytest.approx([25, 0])
    assert found.circumferential_onset.values == pytest.approx([0.24, 0.16], abs=1e-3)
    assert found.circumferential_time_to_peak.values == pytest.approx([0.48, 0.32], abs=STEP / 4)


def test_a_segment_that_only_stretches_keeps_its_sign_and_has_no_timing():
    found = curves(segment=lambda time: -0.3 * beat(time)).strain.peaks().sel(segment=7)
    assert found.circumferential_peak_systolic == found.circumferential_peak == pytest.approx(6)
    assert np.isnan(found.circumferential_time_to_peak)
    assert np.isnan(found.circumferential_post_systolic_index)


def test_end_systole_can_be_given_between_frames():
    assert measures.end_systole(curves()) == pytest.approx(END_SYSTOLE)
    assert curves().strain.indices(end_systole=0.17).gcs == pytest.approx(-20 * beat(0.17), abs=0.05)
    assert curves().strain.indices(end_diastole=TIMES[[0, -1]]).gcs == pytest.approx(-20)
    with pytest.raises(ValueError, match="must be a time from 0"):
        curves().strain.peaks(end_systole=16)


@given(st.integers(0, 39), st.integers(0, 39))
def test_indices_do_not_depend_on_where_the_loop_starts_or_on_its_reference(start, reference):
    cut = curves(5 + TIMES, lambda time: beat(time - 5 + start * STEP), reference=reference)
    row, lag = cut.strain.indices(), float(beat((start + reference) * STEP))
    # A reference that is nearly full is taken for end-diastole.
    assert row.gcs == pytest.approx(-20, abs=1e-3 if lag > 0.12 else 20 * lag + 1e-3)
    assert row.heart_rate == pytest.approx(75)
    assert beat(row.end_systole - 5 + start * STEP) == pytest.approx(1)
    assert "not from the reference frame" in row.notes.item() or lag < 0.12


@pytest.mark.parametrize(("definition", "expected"), [("green", -18), ("natural", -22.314)])
def test_every_definition_is_counted_from_end_diastole(definition, expected):
    def from_end_systole(place):
        return {dim: place[dim] * (1 - 0.2 * beat(place.time + END_SYSTOLE)) / 0.8 for dim in "yx"}

    segments = moving(anatomy("sax"), from_end_systole).strain.ahasegments(definition=definition)
    assert np.allclose(segments.strain.peaks().radial_end_systolic, expected, atol=0.01)


def test_an_uncertainty_is_recounted_with_its_strain():
    drawn_in_systole = curves(reference=16)  # the wall lengthens by 25 ± 2.5%, and so shortens by 20 ± 2%
    drawn_in_systole["circumferential_uncertainty"] = ("segment", np.full(6, 2.5), {"units": "%"})
    assert np.allclose(drawn_in_systole.strain.peaks().circumferential_uncertainty, 2)
    assert drawn_in_systole.strain.indices().gcs_uncertainty == pytest.approx(2)
    assert np.isnan(drawn_in_systole.isel(time=slice(8)).strain.indices().gcs_uncertainty)


@pytest.mark.parametrize(
    "given",
    [{"end_systole": [0.28, 0.32]}, {"end_diastole": [0, 0.04]}, {"end_diastole": END_SYSTOLE}],
    ids=str,
)
@pytest.mark.parametrize("frames", [17, 40])
def test_given_times_are_never_passed_over(given, frames):
    with pytest.raises(ValueError, match="one for each beat"):
        curves(TIMES[:frames]).strain.indices(**given)


@pytest.mark.parametrize("start", [0, 1, 5, 6])
def test_a_loop_that_starts_in_mid_systole_is_noted(start):
    notes = curves(TIMES[start:18], whole_cycle=False).strain.indices().notes.item()
    assert ("already contracting" in notes) == (start > 1)


def test_r_waves_set_the_start():
    row = curves(contraction=lambda time: beat(time - 0.1)).assign_attrs(r_waves=[0.06]).strain.indices()
    assert row.gcs_time_to_peak == pytest.approx(0.36, abs=STEP / 2)


@pytest.mark.parametrize("claim", [False, True])
def test_half_a_cycle_has_no_diastolic_values(claim):
    row = curves(TIMES[:17], whole_cycle=claim).strain.indices()
    assert row.gcs == row.gcs_peak_systolic == pytest.approx(-20)
    missing = ["gcs_peak", "gcs_post_systolic_index", "gcs_early_diastolic_rate", "mechanical_dispersion", "heart_rate"]
    assert row[missing].to_dataarray().isnull().all()
    assert "ends before filling" in row.notes.item()


def test_a_loop_cut_in_mid_systole_has_no_end_systolic_strain_unless_told():
    cut = curves(TIMES[:10], whole_cycle=False)
    assert np.isnan(cut.strain.indices().gcs)
    assert "end_systole=" in cut.strain.indices().notes.item()
    assert cut.strain.indices(end_systole=0.16).gcs == pytest.approx(-10)
    with pytest.raises(ValueError, match="still emptying"):
        cut.strain.peaks()


@pytest.mark.parametrize("jitter", [-1e-6, 0, 1e-6])
def test_a_repeated_last_frame_is_not_end_systole(jitter):
    cut = curves(
        TIMES[:10], lambda time: beat(np.minimum(time, TIMES[8] + jitter * (time > TIMES[8]))), whole_cycle=False
    )
    assert np.isnan(cut.strain.indices().gcs)


def test_a_loop_that_runs_backwards_or_stands_still_is_not_a_beat():
    backwards = curves(TIMES[:17], lambda time: beat(END_SYSTOLE - time), whole_cycle=False, reference=16)
    for loop in backwards, curves(contraction=lambda time: 0 * time):
        row = loop.strain.indices()
        assert np.isnan(row.gcs)
        assert "No contraction" in row.notes.item()


def test_without_frame_times_there_are_no_seconds():
    counted = curves().assign_coords(time=("time", np.arange(40), {"units": "frame"}))
    row = counted.strain.indices()
    assert row.gcs_peak == pytest.approx(-20)
    assert row.end_systolic_frame == 16
    assert not any("s" in row[name].attrs.get("units", "") or "rate" in name for name in row)
    with pytest.raises(ValueError, match="frame times"):
        counted.strain.rates()


def three_beats(time):
    """Beats of 0.8, 0.8 and 0.4 s that shorten by 20, 16 and 12%, and the start of a fourth."""
    return xr.where(time < 1.6, beat(time) * xr.where(time < PERIOD, 1, 0.8), 0.6 * beat(2 * time))


def test_beats_are_split_and_averaged():
    recording = curves(np.arange(105) * STEP, three_beats, whole_cycle=False)
    each = recording.strain.beats().strain.indices()
    assert each.gcs.values == pytest.approx([-20, -16, -12])
    assert each.heart_rate.values == pytest.approx([75, 75, 150])
    assert each.start.values == pytest.approx([0, 0.8, 1.6])
    assert each.used.values.tolist() == [True, True, False]  # the third is half as long
    assert recording.strain.indices().gcs == pytest.approx(-18)
    assert recording.strain.indices(accept_beats=[3]).gcs == pytest.approx(-16)
    assert recording.strain.indices(end_diastole=[0, 0.8, 1.6, 2]).gcs == pytest.approx(-18)
    assert recording.strain.beats(average=True).strain.indices().gcs == pytest.approx(-18)


@pytest.mark.parametrize(("settings", "expected"), [("{}", 0), ('{"drift": false}', -1)])
def test_each_beat_loses_its_drift_unless_tracking_kept_it(settings, expected):
    recording = curves(np.arange(90) * STEP, whole_cycle=False).assign_attrs(settings=settings)
    recording["circumferential"] = recording.circumferential - recording.time / PERIOD
    assert np.allclose(recording.strain.beats().circumferential.isel(time=-1), expected, atol=0.1)


def test_a_loop_that_was_called_whole_may_skip_frames_at_its_seam_but_not_its_filling():
    skipping = curves(TIMES[:37], lambda time: beat(time + 0.18), reference=31).assign_attrs(settings='{"drift": true}')
    assert skipping.strain.indices().gcs == pytest.approx(-20)
    half = curves(TIMES[:17]).assign_attrs(settings='{"drift": true}')
    assert np.isnan(half.strain.indices().heart_rate)


def test_subjects_keep_their_own_clocks():
    fast = curves(TIMES[:30] / 1.5, lambda time: 0.5 * beat(2 * time))
    joined = xr.concat([curves(), fast], xr.DataArray(["a", "b"], dims="subject"), join="outer", data_vars="all")
    table = joined.strain.indices().to_pandas()
    assert table.gcs.to_dict() == pytest.approx({"a": -20, "b": -10})
    assert table.heart_rate.to_dict() == pytest.approx({"a": 75, "b": 150})
    given = xr.DataArray([0.08, 0.16], {"subject": ["b", "a"]})
    assert joined.strain.indices(end_systole=given).gcs.values == pytest.approx([-10, -5])
    with pytest.raises(ValueError, match=r"In subject a: .* a DataArray along 'subject'"):
        joined.strain.indices(end_systole=given.to_pandas())


def test_an_atrium_is_largest_at_end_systole():
    atrium = anatomy("a4c").drop_vars(["aha", "angle"]).assign_attrs(chamber="la")
    row = moving(atrium, lambda place: shrinking(place, -0.3)).strain.indices()
    assert row.gls == row.gls_peak == pytest.approx(30, abs=0.01)
    assert "ejection_fraction" not in row


@pytest.mark.parametrize("kept", [slice(2, None), slice(None, -1), [0, 16]])
def test_a_loop_that_was_cut_after_tracking_has_no_heart_rate(kept):
    whole = curves().assign_attrs(duration=TIMES[-1])
    assert np.isnan(whole.isel(time=kept).strain.indices().heart_rate)
    assert whole.isel(time=slice(None, None, 2)).strain.indices().heart_rate == pytest.approx(75)


@pytest.mark.parametrize("claim", [False, True])
def test_r_waves_decide_the_heart_rate(claim):
    def overshooting(time):  # fullest well before the next R wave
        return beat(time) - 0.25 * np.exp(-(((time - 0.7) / 0.04) ** 2))

    loop = curves(contraction=overshooting, whole_cycle=claim).assign_attrs(r_waves=[0, 0.81])
    for result in loop, loop.strain.beats(), loop.strain.beats(average=True):
        row = result.strain.indices()
        assert row.heart_rate.item() == pytest.approx(60 / 0.81)
        assert "heart rate" not in row.notes.item()
    assert loop.strain.beats().sizes["time"] == len(TIMES)


def test_each_beat_has_the_rate_of_its_own_r_waves():
    recording = curves(np.arange(105) * STEP, three_beats, whole_cycle=False)
    recording.attrs["r_waves"] = [0, 0.805, 1.595, 2.005]
    assert recording.strain.beats().strain.indices().heart_rate.values == pytest.approx(
        60 / np.array([0.805, 0.79, 0.41])
    )
    assert recording.strain.indices(accept_beats=[3]).heart_rate == pytest.approx(3 * 60 / 2.005)


def test_r_waves_give_a_rate_to_half_a_cycle_but_not_to_another_subject():
    half = curves(TIMES[:17], whole_cycle=False).assign_attrs(r_waves=[0, 1])
    assert half.strain.indices().heart_rate == pytest.approx(60)
    joined = xr.concat([half, curves()], "subject", join="outer", data_vars="all")
    assert joined.strain.indices().heart_rate[1] == pytest.approx(75)


def test_r_waves_that_the_wall_contradicts_are_noted():
    assert "R waves" in curves().assign_attrs(r_waves=[0, 1.6]).strain.indices().notes.item()


@pytest.mark.parametrize(("whole", "expected"), [([0], 0), ([0, 1, 5, 6, 7, 8], 0), ([0, 1, 2], 1)])
def test_a_stack_is_whole_if_most_slices_with_wall_are(whole, expected):
    stack = anatomy("stack")
    stack = stack.assign(wall=stack.wall.where(stack.z < stack.z[5], 0))
    motion = moving(stack, shrinking, TIMES[::4], ("z", np.isin(np.arange(stack.sizes["z"]), whole)))
    assert motion.strain.global_strain().whole_cycle == expected


@pytest.mark.parametrize(
    "first",
    [
        curves(),
        curves(np.arange(105) * STEP, three_beats, whole_cycle=False),
        curves().strain.beats(average=True, end_systole=0.31),
    ],
    ids=["one beat", "several", "end-systole between frames"],
)
def test_a_view_that_ends_at_end_systole_keeps_that_value_at_every_later_step(first):
    half = curves(TIMES[:17:2], lambda time: 0.5 * beat(time), whole_cycle=False).assign_coords(segment=range(1, 7))
    merged, expected = measures.merge(first, half), (first.strain.indices().gcs.item() - 10) / 2
    assert merged.strain.indices().gcs == pytest.approx(expected)
    aligned = population.align([merged]).sel(phase=population.END_SYSTOLE)
    assert aligned.strain.global_strain().circumferential.item() == pytest.approx(expected)


def test_rates_of_joined_loops_are_those_of_each_alone():
    loops = [curves(), curves(TIMES[:30] / 1.3)]
    joined = xr.concat(loops, "subject", join="outer", data_vars="all").strain.rates().circumferential
    for found, loop in zip(joined, loops, strict=True):
        np.testing.assert_allclose(found.dropna("time"), loop.strain.rates().circumferential)


@pytest.mark.parametrize("shift", [-0.3, 0.2, 0.5, 60])
@pytest.mark.parametrize("waves_too", [False, True])
def test_r_waves_move_with_the_origin_of_time(shift, waves_too):
    loop = curves(contraction=lambda time: beat(time - 0.1)).assign_attrs(r_waves=[0.06, 0.87], duration=TIMES[-1])
    shifted = loop.assign_coords(time=loop.time + shift).assign_attrs(r_waves=np.add(loop.r_waves, shift * waves_too))
    row, expected = (each.strain.indices() for each in (shifted, loop))
    assert row.end_systole - shift == pytest.approx(expected.end_systole.item())
    xr.testing.assert_allclose(*(each.drop_vars(["end_systole", "notes"]) for each in (row, expected)))


def test_an_r_wave_in_a_half_empty_ventricle_is_passed_over():
    pulse_gated = curves(contraction=lambda time: beat(time + 0.14)).assign_attrs(r_waves=[0, 0.81]).strain.indices()
    assert (pulse_gated.gcs, pulse_gated.heart_rate) == pytest.approx((-20, 60 / 0.81))
    assert "gated by the pulse" in pulse_gated.notes.item()
    partial = curves(TIMES[:30], whole_cycle=False).assign_attrs(r_waves=[0.18])
    assert partial.strain.indices().gcs == pytest.approx(-20)
    assert "far from its end-diastolic size" in curves().strain.indices(end_diastole=0.52).notes.item()
    assert "far from" not in curves().assign_attrs(r_waves=[0.04]).strain.indices().notes.item()


def test_frame_times_can_be_assigned_after_tracking():
    assert curves().assign_attrs(duration=len(TIMES) - 1.0).strain.indices().heart_rate == pytest.approx(75)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("times", "pace"), [(TIMES, 1), (TIMES[:20], 2), (TIMES / 1.3, 1.3)])
def test_joined_subjects_do_not_take_the_first_ones_timing(order, times, pace):
    first = curves(contraction=lambda time: beat(time - 0.2), reference=10).assign_attrs(r_waves=[0.2])
    loops = [first.assign_attrs(duration=TIMES[-1]), curves(times, lambda time: beat(pace * time))]
    loops[1].attrs["duration"] = times[-1]
    joined = xr.concat(loops[::order], "subject", join="outer", data_vars="all")
    assert joined.strain.indices().heart_rate.values[::order] == pytest.approx([75, 75 * pace])
    aligned = population.align(joined).circumferential
    np.testing.assert_allclose(aligned.sel(phase=population.END_SYSTOLE), -20)
    assert aligned.notnull().all()
