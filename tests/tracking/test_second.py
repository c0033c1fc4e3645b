"""A second tracing corrects a track."""

import numpy as np
import pytest
import xarray as xr

import xstrain
from xstrain.phantom import simulate


def traced(phantom, frame):
    view = {name: value for name, value in phantom.landmarks.items() if name in ("view", "level")}
    return xstrain.anatomy(phantom.labels_at(frame), frame=frame, **view)


@pytest.mark.parametrize(
    ("view", "direction"), [("a4c", "longitudinal"), ("sax", "circumferential"), ("3d", "longitudinal")]
)
def test_the_motion_follows_the_tracing(view, direction):
    """The images are of a heart that contracts little, and the tracing of one that contracts fully."""
    options = {"frames": 6, "coverage": "systole"}
    weak = simulate("tagged", view, xstrain.phantom.Heart(circumferential=0.2, longitudinal=0.12), **options)
    full = simulate("tagged", view, **options)
    motion = weak.sequence.strain.track(traced(weak, 0), second=traced(full, 5))
    strain, truth = motion.strain.global_strain()[direction], full.segments.strain.global_strain()[direction]
    assert abs(truth - weak.segments.strain.global_strain()[direction]).max() > 4
    assert abs(strain - truth).max() < (2.5 if view == "3d" else 1.5)  # a voxel is 1.8% of the long axis
    assert not motion["displacement"][0].any()


def test_a_good_track_changes_little(phantom, anatomy, motion):
    second = traced(phantom, phantom.end_systolic_frame)
    agreed = phantom.sequence.strain.track(anatomy, second=second)
    change = agreed.strain.follow(phantom.points) - motion.strain.follow(phantom.points)
    assert np.linalg.norm(change, axis=-1).mean(axis=-1).max() < 0.5
    assert agreed.identical(phantom.sequence.chunk(time=1).strain.track(anatomy, second=second).compute())


def test_a_second_tracing_must_be_of_another_phase(phantom, anatomy):
    with pytest.raises(ValueError, match="Both tracings are on frame 0"):
        phantom.sequence.strain.track(anatomy, second=anatomy)
    with pytest.raises(ValueError, match="has moved little"):
        phantom.sequence.strain.track(anatomy, second=traced(phantom, 23))
    with pytest.raises(ValueError, match="needs a first"):
        phantom.sequence.strain.track(second=anatomy)


@pytest.mark.parametrize("view", ["sax", "a4c"])
def test_an_epicardium_that_was_not_traced_is_not_used(view):
    options = {"frames": 6, "coverage": "systole"}
    weak = simulate("tagged", view, xstrain.phantom.Heart(circumferential=0.2, longitudinal=0.12), **options)
    full = simulate("tagged", view, **options)
    cavity = (full.labels_at(5) == 1).astype(int).assign_attrs(frame=5)
    seconds = [cavity, *(xstrain.anatomy(cavity, view=view, thickness=thickness) for thickness in (6, 12))]
    motions = [weak.sequence.strain.track(traced(weak, 0), second=second) for second in seconds]
    found = xr.concat([motion.strain.global_strain().isel(time=-1) for motion in motions], "thickness")
    truth, before = (each.segments.strain.global_strain().isel(time=-1) for each in (full, weak))
    assert abs(found["radial"][1] - found["radial"][2]) < 2  # enforcing them would part the two by 70 points
    for direction in motions[0]["direction"].values:
        assert (abs(found[direction] - truth[direction]) < abs(before[direction] - truth[direction]) / 2).all()


def test_second_labels_must_say_their_frame(phantom, anatomy):
    with pytest.raises(ValueError, match="do not say their frame"):
        phantom.sequence.strain.track(anatomy, second=phantom.labels)
