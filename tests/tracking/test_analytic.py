"""Motions given by a formula come back with the strain of that formula."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from textures import INNER, OUTER, filmed, wall_points

TIMES = np.linspace(0, 0.3, 7)


def rigid(degrees, shift):
    def backward(points, time):
        share, axes = time / TIMES[-1], len(shift)
        turn = Rotation.from_euler("x", share * degrees, degrees=True).as_matrix()[-axes:, -axes:]
        return (points - share * np.array(shift)) @ turn

    return backward


def test_still_frames_do_not_move():
    sequence, anatomy = filmed(lambda points, time: points, TIMES)
    assert abs(sequence.strain.track(anatomy)["displacement"]).max() < 1e-4


@settings(max_examples=8)
@given(st.floats(-12, 12), st.floats(-5, 5), st.floats(-5, 5), st.sampled_from(["echo", "tagged", "cine"]))
def test_rigid_motion_has_no_strain(degrees, down, right, modality):
    backward = rigid(degrees, (down, right))
    sequence, anatomy = filmed(backward, TIMES, modality=modality)
    motion, points = sequence.strain.track(anatomy), wall_points(anatomy)
    assert np.abs(backward(motion.strain.follow(points).values[-1], TIMES[-1]) - points.values).mean() < 0.05
    assert abs(motion.strain.global_strain()[["radial", "circumferential"]].to_dataarray()).max() < 0.3


def test_rigid_motion_of_anisotropic_voxels_has_no_strain():
    sequence, anatomy = filmed(rigid(8, (3, -2, 1)), TIMES[::2], (1.0, 1.3, 1.5))
    strain = sequence.strain.track(anatomy).strain.global_strain()
    assert abs(strain[["radial", "circumferential", "longitudinal"]].to_dataarray()).max() < 0.5


@pytest.mark.parametrize("times", [TIMES, np.array([0, 0.02, 0.09, 0.11, 0.2, 0.27, 0.3])], ids=["even", "uneven"])
@pytest.mark.parametrize("modality", ["echo", "tagged"])
def test_a_ring_that_keeps_its_area(modality, times):
    """r² = R² − c. Unlike a heart it keeps its length out of the plane, so the bulk prior is off."""

    def backward(points, time):
        return points * np.sqrt(1 + 400 * time / (np.square(points).sum(axis=-1, keepdims=True) + 1e-6))

    sequence, anatomy = filmed(backward, times, modality=modality)
    strain = sequence.strain.track(anatomy, bulk=0).strain.global_strain().isel(time=-1)
    radii = np.linspace(INNER, OUTER, 200)
    stretch = np.sqrt(1 - 400 * times[-1] / radii**2)
    assert strain["circumferential"] == pytest.approx(100 * np.average(stretch - 1, weights=radii), abs=0.3)
    assert strain["radial"] == pytest.approx(100 * np.average(1 / stretch - 1, weights=radii), abs=1)


def test_a_volume_that_stretches_evenly():
    stretch = np.array([0.88, 1.1, 1 / 0.88 / 1.1])
    sequence, anatomy = filmed(lambda points, time: points / stretch ** (time / 0.3), TIMES[::2], (1.2, 1.2, 1.2))
    points = wall_points(anatomy)
    paths = sequence.strain.track(anatomy).strain.follow(points)
    assert np.linalg.lstsq(points.values, paths.values[-1])[0] == pytest.approx(np.diag(stretch), abs=0.005)


def test_a_seam_between_different_speckle_spoils_no_strain():
    """The pattern turns slowly into another, so the last frame says nothing of the first."""
    times = np.arange(24) / 24

    def backward(points, time):
        return points / (1 - 0.15 * np.sin(np.pi * time) ** 2)

    sequence, anatomy = filmed(backward, times)
    other, _ = filmed(lambda points, time: backward(points, time) + 100, times)
    turn = np.pi / 2 * sequence["time"]
    sequence = sequence.copy(data=(sequence - 100) * np.cos(turn) + (other - 100) * np.sin(turn))
    motion, points = sequence.strain.track(anatomy, drift=True, bulk=0), wall_points(anatomy)
    assert np.abs(backward(motion.strain.follow(points).values[12], 0.5) - points.values).mean() < 0.15
