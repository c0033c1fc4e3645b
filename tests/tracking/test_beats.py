"""Each beat of a long loop is tracked from its own start."""

from itertools import pairwise

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import shift
from scipy.signal import find_peaks

import xstrain
from xstrain.phantom import simulate
from xstrain.tracking.drift import MIN_FRAMES, RETURN, fractions, same_phase

PER_BEAT = 16


@pytest.fixture(scope="module")
def phantom():
    """It ends in systole, so no step from its last frame to its first can take the drift out."""
    return simulate("echo", "sax", frames=round(4.25 * PER_BEAT), coverage=4.25, spacing=0.8)


@pytest.fixture(scope="module")
def anatomy(phantom):
    return xstrain.anatomy(phantom.labels, **phantom.landmarks)


def misses(motion, phantom):
    return np.linalg.norm(motion.strain.follow(phantom.points) - phantom.follow(phantom.points), axis=-1).mean(axis=-1)


def test_a_late_beat_is_as_right_as_the_first(phantom, anatomy):
    afresh, chained = (
        misses(phantom.sequence.strain.track(anatomy, drift=drift), phantom) for drift in ("auto", False)
    )
    first, last = slice(PER_BEAT), slice(3 * PER_BEAT, 4 * PER_BEAT)
    assert afresh[last].mean() < 1.5 * afresh[first].mean()
    assert afresh[last].mean() < chained[last].mean() / 1.5


def test_beats_before_the_reference_are_tracked_as_those_after_it(phantom, anatomy):
    later = anatomy.assign_attrs(frame=3 * PER_BEAT)
    forwards, backwards = (misses(phantom.sequence.strain.track(each), phantom) for each in (anatomy, later))
    assert backwards[:PER_BEAT].mean() < 1.5 * forwards[2 * PER_BEAT : 3 * PER_BEAT].mean()


def test_chunks_change_nothing(phantom, anatomy):
    lazy = phantom.sequence.chunk(time=7).strain.track(anatomy)
    xr.testing.assert_identical(lazy.compute(), phantom.sequence.strain.track(anatomy))


@given(st.integers(0, 10_000))
def test_beats_start_at_the_prominent_returns_to_the_reference(seed):
    greys = np.random.default_rng(seed).normal(size=60).cumsum()
    changes = np.abs(greys - greys[20])
    expected = find_peaks(-changes, prominence=RETURN * changes.max())[0]
    assert same_phase(list(greys[:, None, None]), 20) == {n for n in expected if abs(n - 20) >= MIN_FRAMES}


def test_the_loops_drift_is_spread_over_the_frames_outside_its_whole_beats():
    np.testing.assert_allclose(fractions(np.arange(8.0), 2, 6), np.array([-2, -1, 0, 0, 0, 0, 0, 1]) / 4)


def test_a_beat_whose_speckle_has_changed_goes_on_from_the_one_before():
    """The speckle fades into another's over each beat, as when the probe tilts, and the heart slides meanwhile."""
    beats = [simulate("echo", "a4c", frames=PER_BEAT, spacing=0.8, seed=seed) for seed in range(4)]
    share, first = np.arange(PER_BEAT)[:, None, None] / PER_BEAT, beats[0]
    frames = np.concatenate([(1 - share) * a.sequence.values + share * b.sequence.values for a, b in pairwise(beats)])
    times = np.arange(len(frames)) / PER_BEAT
    slid = [shift(frame, (-2.5 * time, 0), order=1) for frame, time in zip(frames, times, strict=True)]
    sequence = xr.concat([first.sequence] * 3, "time").copy(data=slid).assign_coords(time=times)
    motion = sequence.strain.track(xstrain.anatomy(first.labels, **first.landmarks), borders=False)
    true = np.tile(first.motion.strain.global_strain()["longitudinal"], 3)
    assert not motion["beat_by_beat"]
    np.testing.assert_allclose(motion.strain.global_strain()["longitudinal"], true, atol=1.5)
