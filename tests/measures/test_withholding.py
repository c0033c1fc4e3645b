"""What is bridged, left out or withheld, and that the notes say so."""

import numpy as np
import pytest
import xarray as xr
from measures.analytic import END_SYSTOLE, PERIOD, TIMES, anatomy, beat, moving, shrinking

from xstrain import measures, population
from xstrain.phantom import Heart, simulate

STEP = TIMES[1]


def contracting(share, times, view="a4c"):
    """Every length falls by a fifth of `share(time)`."""
    times = np.asarray(times)
    amount = xr.DataArray(0.2 * np.asarray(share(times)), dims="time")
    return moving(anatomy(view), lambda place: {dim: place[dim] * (1 - amount) for dim in "yx"}, times, False)


def with_lesion(unseen, view="a4c"):
    """The right wall shortens far less than the left, and is not measured beyond x = `unseen`."""
    motion = moving(anatomy(view), lambda p: {"y": p.y * (1 - beat(p.time) * (0.15 - p.x / 300))}, TIMES[::4])
    measured = (motion.x < unseen).broadcast_like(motion.wall)
    return motion.assign(measured=measured, uncertainty=xr.ones_like(motion.basis.isel(component=0, drop=True)))


def test_global_strain_bridges_unmeasured_wall_and_its_interval_grows():
    whole, most, half = (with_lesion(unseen).strain.indices() for unseen in (99, 22, 0))
    assert abs(with_lesion(0).drop_vars("uncertainty").strain.indices(exclude=[6, 12]).gls - whole.gls) > 3
    assert [most.gls, half.gls] == pytest.approx([whole.gls.item()] * 2, abs=1e-4)
    assert whole.gls_uncertainty < most.gls_uncertainty < half.gls_uncertainty
    assert "segments 6, 12, 16" in half.notes.item()
    assert half.coverage == pytest.approx(0.5, abs=0.01)


def test_too_little_measured_wall_is_withheld_until_it_is_accepted():
    motion = with_lesion(-24)
    row = motion.strain.indices()
    assert (
        row[["gls", "gls_uncertainty", "ejection_fraction", "wall_thickening", "mapse"]].to_dataarray().isnull().all()
    )
    assert "accept=" in row.notes.item()
    accepted, sound = motion.strain.indices(accept=range(1, 18)), with_lesion(99).strain.indices()
    xr.testing.assert_allclose(accepted.drop_vars("notes"), sound.drop_vars("notes"))
    assert "user accepted" in accepted.notes.item()


def test_every_later_step_keeps_the_bridged_value():
    motion, segments = with_lesion(5), with_lesion(5).strain.ahasegments()
    row = motion.strain.indices()
    assert segments.longitudinal.sel(segment=6).isnull().all()
    joined = xr.concat([with_lesion(99).strain.ahasegments(), segments], "subject", data_vars="all")
    aligned = population.align([segments]).sel(phase=population.END_SYSTOLE).strain.global_strain()
    merged = measures.merge(motion, with_lesion(99, "a2c")).strain.indices()
    for value in segments.strain.indices().gls, joined.strain.indices().gls, aligned.longitudinal, merged.gls:
        assert np.allclose(value, row.gls, atol=0.3 if value is merged.gls else 1e-4)
    assert segments.strain.global_strain().longitudinal_uncertainty == pytest.approx(row.gls_uncertainty.item())
    assert not [name for name in segments.strain.peaks() if "bridged" in name]


def test_a_merge_names_the_view_that_failed():
    with pytest.warns(UserWarning, match="a2c failed"):
        merged = measures.merge(with_lesion(-24, "a2c"), with_lesion(99).assign_attrs(notes="It is noisy."))
    row = merged.strain.indices()
    assert row.gls == pytest.approx(with_lesion(99).strain.indices().gls.item())
    assert "View a2c failed" in row.notes.item()
    assert "View a4c: It is noisy." in row.notes.item()


def test_the_motions_notes_reach_the_row():
    motion = with_lesion(99).assign_attrs(notes="A rib hides the wall.")
    for result in motion, motion.strain.ahasegments():
        assert result.strain.indices().notes == "A rib hides the wall."


def rhythm(lengths, strengths):
    """Beats of these shares of the period, and the start of one more."""
    ends = PERIOD * np.cumsum([0, *lengths, 1])
    times = np.arange(0, ends[-2] + 0.2, STEP)
    return contracting(
        lambda time: (
            beat(np.interp(time, ends, PERIOD * np.arange(len(ends))))
            * np.r_[strengths, 1][np.searchsorted(ends, time + 1e-9) - 1]
        ),
        times,
    )


def test_each_beat_has_its_own_ejection_fraction():
    motion = rhythm([1, 1, 1], [1, 0.9, 0.8])
    each, expected = motion.strain.beat_indices(), 100 * (1 - np.array([0.8, 0.82, 0.84]) ** 3)
    assert each.ejection_fraction.values == pytest.approx(expected, abs=0.1)
    assert each.end_systole.values == pytest.approx(END_SYSTOLE + PERIOD * np.arange(3))
    assert motion.strain.indices().ejection_fraction == pytest.approx(expected.mean(), abs=0.1)
    row = motion.strain.indices(exclude_beats=[1])
    assert (row.gls, row.beats) == pytest.approx((-17, 2), abs=0.01)
    with pytest.raises(ValueError, match="exclude_beats"):
        motion.strain.indices(exclude_beats=[4])
    assert np.isnan(motion.strain.indices(exclude_beats=[1, 2, 3]).gls)


def test_an_ectopic_beat_and_its_neighbours_are_left_out():
    motion = rhythm([1, 1, 0.6, 1.4, 1, 1], [1, 1, 1, 0.7, 1.2, 1])
    assert motion.strain.beat_indices().used.values.tolist() == [True, True, False, False, False, True]
    row = motion.strain.indices()
    assert (row.gls, row.heart_rate) == pytest.approx((-20, 75), abs=0.01)
    assert "Left out beats 3, 4 of 6" in row.notes.item()
    assert motion.strain.peaks().longitudinal_end_systolic.values == pytest.approx(-20, abs=0.01)


def test_an_irregular_rhythm_is_averaged_whole():
    row = rhythm([0.6, 1.4, 0.7, 1.3], [1, 1, 1, 1]).strain.indices()
    assert row.beats == 4
    assert "irregular" in row.notes.item()


@pytest.mark.parametrize("lazy", [False, True])
def test_a_beat_with_a_lost_frame_is_left_out(lazy):
    motion = rhythm([1, 1], [1, 0.8])
    motion["frame_quality"] = xr.where(abs(motion.time - 1) < STEP / 2, 0.1, 0.8)
    motion = motion.chunk(time=20) if lazy else motion
    for result in motion, motion.strain.ahasegments():
        row = result.strain.indices()
        assert row.gls == pytest.approx(-20, abs=0.01)
        assert "beat 2 of 2: the track was lost" in row.notes.item()


@pytest.mark.parametrize(
    ("share", "frames", "cause"),
    [
        (lambda time: beat(np.minimum(time, 0.22)), 16, "freeze"),
        (lambda time: beat(np.where(time < 0.5, np.minimum(time, 0.2), time)), 39, "freeze"),
        (beat, 12, "still emptying"),
        (lambda time: 0.3 * beat(time, 0.14), 9, "sooner"),  # it ends on an early plateau
    ],
    ids=["frozen", "frozen, then resumed", "cut", "cut on a plateau"],
)
def test_a_loop_that_misses_end_systole_is_withheld(share, frames, cause):
    row = contracting(share, TIMES[:frames]).strain.indices()
    assert row[["gls", "ejection_fraction", "mapse", "wall_thickening"]].to_dataarray().isnull().all()
    assert cause in row.notes.item()
    assert "end_systole=" in row.notes.item()


@pytest.mark.parametrize(
    ("share", "frames"),
    [(beat, 17), (lambda time: beat(np.minimum(time, END_SYSTOLE)), 24), (lambda time: beat(time // 0.04 * 0.04), 20)],
    ids=["to end-systole", "padded after it", "each frame twice"],
)
def test_a_loop_that_reaches_end_systole_keeps_its_value(share, frames):
    assert contracting(share, TIMES[:frames]).strain.indices().gls == pytest.approx(-20, abs=0.1)


def test_a_mouse_keeps_its_short_systole_and_its_heart_rate():
    mouse = Heart(radius=2, length=7, thickness=0.9, rate=550)
    assert simulate(heart=mouse, frames=8).motion.strain.indices().heart_rate == pytest.approx(550)
    half = simulate(heart=mouse, coverage="systole")
    assert half.motion.strain.indices().ejection_fraction == pytest.approx(half.ejection_fraction, abs=1)


@pytest.mark.parametrize("factor", [0.1, 33])
def test_an_impossible_clock_gives_strain_but_no_rates(factor):
    motion = moving(anatomy("a4c"), shrinking)
    row = motion.assign_coords(time=factor * motion.time).strain.indices()
    assert row.gls == pytest.approx(-20, abs=0.01)
    assert row[["heart_rate", "gls_systolic_rate", "gls_time_to_peak"]].to_dataarray().isnull().all()
    assert "frame times" in row.notes.item()


@pytest.mark.parametrize("factor", [0.01, 10])
def test_an_impossible_spacing_gives_ratios_but_no_sizes(factor):
    motion = moving(anatomy("a4c"), shrinking, TIMES[::4])
    lengths = {name: factor * motion[name].variable for name in ("displacement", "endocardium", "epicardium")}
    motion = motion.assign(lengths).assign_coords({dim: factor * motion[dim] for dim in "yx"})
    row = motion.strain.indices()
    assert row.ejection_fraction == pytest.approx(48.8, abs=0.1)
    assert row[["end_diastolic_volume", "stroke_volume", "wall_thickness", "mapse"]].to_dataarray().isnull().all()
    assert "pixel spacing" in row.notes.item()
    assert np.isnan(motion.strain.volume().end_diastolic_volume)
    assert np.isnan(measures.patient_indices([motion]).end_diastolic_volume)


def test_tracked_cine_has_no_twist_and_thick_slices_no_longitudinal_strain():
    truth = simulate("cine", "3d", frames=8, spacing=(8, 1.5, 1.5)).motion
    tracked = truth.assign_attrs(method="wall")
    row = tracked.strain.indices()
    assert row[["twist", "torsion", "gls", "gls_peak", "gas", "mapse"]].to_dataarray().isnull().all()
    assert row.gcs == truth.strain.indices().gcs
    assert all(words in row.notes.item() for words in ("tagged MRI", "long-axis views"))
    assert tracked.strain.ahasegments().longitudinal.isnull().all()
    with pytest.warns(UserWarning, match="no rotation"):
        assert tracked.strain.rotation().twist.isnull().all()
    assert tracked.assign_attrs(modality="echo").strain.indices()[["twist", "gls"]].to_dataarray().notnull().all()


def test_a_clip_of_three_whole_beats_has_three():
    assert contracting(beat, STEP * np.arange(119)).strain.beat_indices().gls.values == pytest.approx(
        [-20] * 3, abs=0.2
    )
    assert contracting(beat, STEP * np.arange(116)).strain.indices().heart_rate == pytest.approx(75)
    assert contracting(beat, STEP * np.arange(110)).strain.indices().beats == 2
    traced_later = contracting(lambda time: beat(time) + 0.02 * (time < 0.1), STEP * np.arange(119))
    assert traced_later.assign_attrs(reference_time=PERIOD).strain.indices().beats == 3


def test_a_loop_that_ends_fuller_than_it_began_has_an_interval_that_holds_the_truth():
    def starting_at(start):
        motion = contracting(lambda time: 5 - (5 - beat(time + start)) / (1 - 0.2 * beat(start)), TIMES[:34])
        return motion.assign(uncertainty=xr.ones_like(motion.basis.isel(component=0, drop=True)) / 2).strain.indices()

    late = starting_at(0.11)
    assert 3 < late.gls + 20 < 1.96 * late.gls_uncertainty
    assert "ends fuller" in late.notes.item()
    assert np.isnan(starting_at(0.16).gls)


def test_a_long_recording_whose_only_whole_beat_was_lost_has_no_value():
    motion = contracting(beat, STEP * np.arange(68))
    motion["frame_quality"] = xr.where(abs(motion.time - 0.2) < STEP / 2, 0.1, 0.8)
    assert np.isnan(motion.strain.indices().gls)
    assert "the track was lost" in motion.strain.indices().notes.item()
    assert motion.strain.indices(accept_beats=[1]).gls == pytest.approx(-20, abs=0.01)
