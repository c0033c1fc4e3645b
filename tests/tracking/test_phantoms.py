"""Simulated hearts come back with their true motion."""

import numpy as np
import pytest

import xstrain
from xstrain.coordinates import grid_of
from xstrain.phantom import simulate
from xstrain.registration import folds
from xstrain.tracking.drift import spans_beats


def tracked(phantom, **options):
    return phantom.sequence.strain.track(xstrain.anatomy(phantom.labels, **phantom.landmarks), **options)


def miss(motion, phantom, points=None, frame=0):
    points = phantom.points if points is None else points
    return np.linalg.norm(motion.strain.follow(points) - phantom.follow(points, frame), axis=-1).mean(axis=-1).max()


@pytest.mark.parametrize(
    ("modality", "view", "mm"),
    [
        ("echo", "a4c", 0.4),
        ("echo", "sax", 0.4),
        ("echo", "3d", 1.0),
        ("tagged", "sax", 0.3),
        ("tagged", "a2c", 0.3),
        ("tagged", "3d", 0.5),
        ("cine", "sax", 1.0),
        ("cine", "a3c", 1.0),
        ("cine", "3d", 2.0),
    ],
)
def test_motion_and_strain(modality, view, mm):
    phantom = simulate(modality, view, "ischemic", coverage="systole", frames=8 if view == "3d" else 12)
    motion = tracked(phantom)
    assert miss(motion, phantom) < mm
    errors = abs(motion.strain.ahasegments() - phantom.segments).isel(time=-1).mean(skipna=False)
    for direction in motion["direction"].values:
        assert errors[direction] < (15 if direction == "radial" else 3) * max(mm, 0.5)
    assert folds.least_jacobian(grid_of(motion), motion["displacement"].values[-1]).min() > 0


@pytest.mark.parametrize(
    ("coverage", "whole"), [(1, True), (2, True), ("systole", False), (0.6, False), (0.8, False), (1.4, False)]
)
def test_drift_is_removed_from_whole_cycles_only(coverage, whole):
    phantom = simulate("echo", "sax", coverage=coverage, spacing=0.8)
    motion = tracked(phantom)
    assert motion["whole_cycle"] == whole
    holds_a_beat = coverage == 1.4  # which loses its own drift
    assert motion["displacement"].equals(tracked(phantom, drift=whole)["displacement"]) != holds_a_beat
    assert miss(motion, phantom) < 0.7


def test_removing_drift_brings_the_wall_back():
    phantom = simulate("echo", "sax", noise=-5, spacing=0.8)
    closed, kept = (tracked(phantom, drift=drift) for drift in (True, False))
    assert not kept["whole_cycle"]
    errors = [
        abs(motion["displacement"] - phantom.motion["displacement"].interp_like(motion)) for motion in (closed, kept)
    ]
    closed, kept = (error[-1].weighted(closed["wall"]).mean() for error in errors)
    assert closed < kept / 2


def test_any_frame_can_be_the_reference(phantom):
    frame = phantom.end_systolic_frame
    motion = phantom.sequence.strain.track(xstrain.anatomy(phantom.labels_at(frame), frame=frame, view="a4c"))
    points = phantom.follow(phantom.points).isel(time=frame, drop=True)
    assert not motion["displacement"][frame].any()
    assert miss(motion, phantom, points, frame) < 0.6
    assert motion.strain.ahasegments()["coverage"].min() > 0.8


@pytest.mark.parametrize("modality", ["echo", "tagged", "cine"])
def test_without_an_anatomy(modality):
    phantom = simulate(modality, "sax", coverage="systole")
    still = np.linalg.norm(phantom.follow(phantom.points)[-1] - phantom.points, axis=-1).mean()
    assert miss(phantom.sequence.strain.track(), phantom) < still / 3


def test_a_stack_with_an_empty_slice():
    phantom = simulate("cine", "sax", slices=7, frames=5, coverage="systole")
    labels = phantom.labels.copy()
    labels[3] = 0
    anatomy = xstrain.anatomy(labels, **phantom.landmarks)
    motion = phantom.sequence.strain.track(anatomy)
    assert motion["displacement"].isel(z=3).isnull().all()
    assert motion.strain.ahasegments()["circumferential"].notnull().all()
    assert motion.identical(phantom.sequence.chunk(time=2).strain.track(anatomy).compute())


@pytest.mark.parametrize("modality", ["echo", "cine"])
@pytest.mark.parametrize("coverage", [1, 0.8])
def test_whole_cycles_are_found_without_an_anatomy(modality, coverage):
    sequence = simulate(modality, "sax", coverage=coverage, spacing=1.2).sequence
    assert sequence.strain.track()["whole_cycle"] == (coverage == 1)


@pytest.mark.parametrize(("frames", "whole"), [(24, True), (25, True), (20, False), (12, False)])
def test_r_waves_show_whole_beats(frames, whole):
    assert spans_beats(0.01 + np.arange(frames) / 24, [0, 1]) == whole


@pytest.mark.parametrize("lazy", [False, True])
def test_points_in_a_stack_follow_their_slice(lazy):
    phantom = simulate("cine", "sax", slices=4, frames=3)
    motion, points = phantom.motion.chunk(time=1) if lazy else phantom.motion, phantom.points[::50].copy()
    truth = phantom.follow(points)
    points[0, 0], points[1, 0] = 1000, np.nan
    paths = motion.strain.follow(points)
    assert paths.dims == truth.dims
    assert paths[:, :2].isnull().all()
    assert np.abs(paths - truth).values[:, 2:].max() < 0.05


def test_large_steps_are_followed_to_their_end():
    """At ten frames a beat, the base moves up to 6 mm between two."""
    phantom = simulate("echo", "a4c", coverage="systole", frames=5, spacing=0.5)
    errors = abs(tracked(phantom).strain.ahasegments() - phantom.segments)["longitudinal"].isel(time=-1)
    assert errors.max(skipna=False) < 2.5
