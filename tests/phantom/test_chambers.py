"""The options that add an atrium and a right ventricle, trabeculae, and a cavity that nearly closes."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xstrain.phantom import HEARTS, Heart, random_heart, shape, simulate
from xstrain.phantom.chambers import deformation_of

hearts = st.builds(random_heart, st.sampled_from(list(HEARTS)), st.integers(0, 999))
CLOSING = Heart(radius=20, thickness=16, circumferential=0.75, longitudinal=0.14)


def in_the_heart(heart):
    points = np.random.default_rng(0).uniform([-65, -65, -55], [65, 65, 110], (6000, 3))
    return points[shape.tissue(heart, points) != shape.TissueType.SURROUNDINGS]


def jacobian(deformation, points, step=1e-4):
    ends = deformation.forward(points + np.multiply.outer([-step, step], np.eye(3))[:, :, None])
    return np.linalg.det(np.moveaxis(ends[1] - ends[0], 0, -1) / (2 * step))


@given(hearts, st.floats(0, 1))
def test_four_chambers_do_not_fold_and_leave_the_left_ventricle_as_it_was(alone, phase):
    heart, time = replace(alone, all_chambers=True), phase * alone.period
    points, deformation = in_the_heart(heart), deformation_of(heart, time)
    assert jacobian(deformation, points).min() > 0
    np.testing.assert_allclose(deformation.backward(deformation.forward(points)), points, atol=0.01)
    wall = points[shape.tissue(heart, points) == shape.TissueType.MYOCARDIUM]
    np.testing.assert_allclose(deformation.forward(wall), deformation_of(alone, time).forward(wall), atol=1e-6)


def test_the_atrium_fills_while_both_ventricles_empty():
    phantom = simulate("cine", "a4c", Heart(all_chambers=True), frames=2, coverage="systole")
    full, systolic = (np.bincount(frame.values.ravel()) for frame in phantom.chamber_labels)
    assert (systolic / full)[[1, 4]].max() < 0.7
    assert systolic[3] / full[3] > 1.3
    assert phantom.sequence.where(phantom.chamber_labels == 3).mean(["y", "x"]).min() > 0.85  # blood, in both frames


def test_other_chambers_are_refused_unless_they_are_simulated():
    with pytest.raises(ValueError, match="all_chambers=True"):
        simulate().tracing("la")


def test_trabeculae_count_as_cavity_and_come_to_look_like_wall():
    smooth, rough = (simulate("cine", "sax", Heart(trabeculae=depth), frames=2, coverage="systole") for depth in (0, 6))
    np.testing.assert_array_equal(rough.chamber_labels, smooth.chamber_labels)
    cavity = rough.chamber_labels == 1
    dark, control = ((each.sequence < 0.5).where(cavity).mean(["y", "x"]) for each in (rough, smooth))
    assert control.max() < 0.05
    assert 0.15 < dark[0] < dark[1] - 0.1


def test_a_cavity_that_nearly_closes_keeps_its_muscle():
    phantom = simulate("cine", "sax", CLOSING)
    assert phantom.ejection_fraction == pytest.approx(100 * (1 - 0.25**2 * 0.86), abs=0.01)
    points, deformation = in_the_heart(CLOSING), deformation_of(CLOSING, phantom.end_systole)
    wall = points[shape.tissue(CLOSING, points) == shape.TissueType.MYOCARDIUM]
    np.testing.assert_allclose(jacobian(deformation, wall), 1, atol=0.01)
    np.testing.assert_allclose(deformation.backward(deformation.forward(wall)), wall, atol=1e-3)
