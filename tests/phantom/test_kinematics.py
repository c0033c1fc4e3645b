import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xstrain.phantom import HEARTS, Heart, Lesion, random_heart, shape, simulate
from xstrain.phantom.kinematics import VentricleDeformation

hearts = st.builds(random_heart, st.sampled_from([*HEARTS, Heart(delay=0.1, lesion=Lesion())]), st.integers(0, 999))
phases = st.floats(0, 1)


def scattered(heart):
    radius, length = shape.semi_axes(heart)[1]
    return np.random.default_rng(0).uniform([-radius - 12] * 2 + [-12], [radius + 12] * 2 + [length + 12], (4000, 3))


def jacobian(deformation, points, step=1e-4):
    columns = [deformation.forward(points + step * e) - deformation.forward(points - step * e) for e in np.eye(3)]
    return np.linalg.det(np.stack(columns, axis=-1) / (2 * step))


@given(hearts, phases)
def test_muscle_keeps_its_volume_and_nothing_folds(heart, phase):
    points = scattered(heart)
    volume = jacobian(VentricleDeformation(heart, phase * heart.period), points)
    assert volume.min() > 0
    np.testing.assert_allclose(volume[shape.tissue(heart, points) == shape.TissueType.MYOCARDIUM], 1, atol=0.01)


@given(hearts, phases)
def test_backward_undoes_forward(heart, phase):
    points, deformation = scattered(heart), VentricleDeformation(heart, phase * heart.period)
    np.testing.assert_allclose(deformation.backward(deformation.forward(points)), points, atol=1e-3)


@given(hearts, st.integers(0, 3))
def test_every_beat_starts_at_rest(heart, beat):
    points = scattered(heart)
    np.testing.assert_allclose(VentricleDeformation(heart, beat * heart.period).forward(points), points, atol=1e-4)


def test_ejection_fraction_is_that_of_a_shrunken_ellipsoid():
    phantom = simulate(heart=Heart(circumferential=0.3, longitudinal=0.2))
    assert phantom.volume[0] == pytest.approx(2 / 3 * np.pi * 25**2 * 85 / 1000, rel=1e-3)
    assert phantom.ejection_fraction == pytest.approx(100 * (1 - 0.7**2 * 0.8), abs=0.01)
    assert phantom.volume.idxmin() == phantom.end_systole


def test_filling_has_an_early_wave_then_a_smaller_atrial_one():
    inflow = -np.diff(Heart().contraction(np.linspace(0.375, 1, 200, endpoint=False)))
    early, atrial = inflow[1:-1][(inflow[1:-1] > inflow[:-2]) & (inflow[1:-1] > inflow[2:])]
    assert 1.2 < early / atrial < 2.2


def test_seen_from_the_apex_it_turns_counter_clockwise_and_the_base_clockwise():
    turns = {}
    for level in ("basal", "apical"):
        phantom = simulate("cine", "sax", level=level, frames=2, coverage="systole")
        paths = phantom.follow(phantom.points)
        paths = paths - paths.mean("point")
        start, end = paths.sel(component="x").values - 1j * paths.sel(component="y").values  # y is down
        turns[level] = np.angle(end / start, deg=True).mean()
    assert turns["basal"] < 0 < turns["apical"]
    assert turns["apical"] - turns["basal"] == pytest.approx(phantom.twist, abs=0.2)
    assert phantom.twist == pytest.approx(phantom.heart.twist, abs=0.3)


def test_the_lateral_wall_peaks_late_by_the_delay():
    phantom = simulate("cine", "sax", "dyssynchronous", frames=100)
    peak = phantom.segments["circumferential"].idxmin("time")
    # These segments' middles are 30 degrees from the earliest and the latest.
    assert phantom.delay * np.cos(np.pi / 6) <= peak.sel(segment=12) - peak.sel(segment=9) <= phantom.delay + 0.04


@pytest.mark.parametrize(("angle", "height", "segment"), [(270, 0.5, 12), (30, 0.17, 2), (150, 0.5, 10)])
def test_a_lesion_weakens_its_own_segment_most(angle, height, segment):
    phantom = simulate("cine", "3d", Heart(lesion=Lesion(angle, height)), frames=2, coverage="systole")
    wall = phantom.segments.isel(time=1).drop_sel(segment=17)
    assert phantom.lesion_segments[0] == wall["circumferential"].idxmax() == wall["radial"].idxmin() == segment


def test_a_cohort_is_varied_but_repeatable():
    fractions = [simulate(heart=random_heart(seed=seed)).ejection_fraction for seed in range(30)]
    assert 48 < min(fractions) < max(fractions) - 5 < 70
    assert random_heart("ischemic", 3) == random_heart("ischemic", 3)
