"""Displacement, rotation and volume, on hearts that move by a formula."""

import numpy as np
import pytest
import xarray as xr
from measures.analytic import (
    END_SYSTOLE,
    INNER,
    LENGTH,
    PERIOD,
    TIMES,
    anatomy,
    beat,
    labels,
    moving,
    shrinking,
    turned,
)

import xstrain

SPARSE = TIMES[::4]
VOLUME = 2 / 3 * np.pi * INNER**2 * LENGTH / 1e3


def twisting(place):
    """−4° in the middle of the basal third and 8° in the middle of the apical one, with some contraction."""
    angle = (-7 + 18 * place.z / LENGTH) * beat(place.time)
    return {dim: value * (1 - 0.1 * beat(place.time)) for dim, value in turned(place, angle).items()}


def test_the_wall_moves_inwards():
    found = moving(anatomy("sax"), shrinking).strain.kinematics().strain.peaks()
    inwards = -0.2 * 2 / 3 * (32**3 - 22**3) / (32**2 - 22**2)
    assert np.allclose(found.radial_displacement_end_systolic, inwards, atol=0.03)
    assert np.allclose(found.radial_velocity_systolic, inwards * np.pi / 2 / END_SYSTOLE, rtol=0.02)
    assert np.allclose(found.radial_velocity_early_diastolic, -inwards * np.pi / 2 / (PERIOD - END_SYSTOLE), rtol=0.02)


def test_the_base_descends_towards_the_apex():
    motion = moving(anatomy("a4c"), lambda place: {"y": place.y - 10 * beat(place.time)}, [0, END_SYSTOLE])
    assert np.allclose(motion.strain.kinematics().longitudinal_displacement.sel(segment=[3, 6])[1], 10, atol=0.1)


@pytest.mark.parametrize("view", ["3d", "stack"])
def test_twist_and_torsion(view):
    found = moving(anatomy(view), twisting, SPARSE).strain.rotation().sel(time=END_SYSTOLE)
    assert found.rotation.values == pytest.approx([-4, 2, 8], abs=0.4)
    assert found.twist == pytest.approx(12, abs=0.3)
    assert found.torsion == pytest.approx(2.5, rel=0.01)


def test_torsion_is_over_the_end_diastolic_length_of_a_wall_drawn_in_systole():
    def filling(place):  # from end-systole, where it is drawn, the ventricle lengthens by a quarter
        return twisting(place) | {"z": place.z * (1 + 0.25 * beat(place.time))}

    found = moving(anatomy("3d"), filling, SPARSE).strain.rotation().sel(time=END_SYSTOLE)
    assert found.torsion == pytest.approx(2.5 / 1.25, rel=0.01)


def test_tilting_the_heart_does_not_twist_it():
    def tilted(place):
        moved, angle = twisting(place), 0.4 * beat(place.time)
        x, z = (
            moved["x"] * np.cos(angle) + place.z * np.sin(angle),
            place.z * np.cos(angle) - moved["x"] * np.sin(angle),
        )
        return {"x": x + 5 * angle, "y": moved["y"], "z": z}

    straight, leaning = (moving(anatomy("3d"), move, [0, END_SYSTOLE]).strain.rotation() for move in (twisting, tilted))
    assert np.allclose(leaning.rotation, straight.rotation, atol=0.02)


def test_a_mirrored_image_turns_the_same_way():
    marks = {"anterior_insertion": {"y": -28, "x": 16}, "inferior_insertion": {"y": 28, "x": 16}}
    mirrored = xstrain.anatomy(labels("sax"), view="sax", level="mid", **marks)
    motion = moving(mirrored, lambda place: turned(place, -6 * beat(place.time)), [0, END_SYSTOLE])
    assert motion.strain.rotation().rotation[1, 0] == pytest.approx(6, abs=0.01)


def test_rotation_is_refused_without_landmarks():
    motion = moving(anatomy("3d", oriented=False), twisting, SPARSE)
    with pytest.raises(ValueError, match="sense of rotation"):
        motion.strain.rotation()
    row = motion.strain.indices()
    assert "twist" not in row
    assert row.ejection_fraction == pytest.approx(19, abs=0.1)


def test_two_slices_with_different_heart_rates():
    def recording(level, degrees, pace):
        def move(place):
            contraction = beat(pace * place.time)
            return {dim: v * (1 - 0.2 * contraction) for dim, v in turned(place, degrees * contraction).items()}

        return moving(anatomy("sax", level=level), move, TIMES / pace)

    found = recording("apical", 8, 1).strain.rotation(recording("basal", -4, 1.3), distance=48)
    assert np.allclose(found.twist, 12 * beat(found.time), atol=0.02)
    peaks = found.strain.peaks()
    assert peaks.torsion_peak == pytest.approx(2.5, abs=0.01)
    assert peaks.twist_velocity_early_diastolic == pytest.approx(-12 * np.pi / 2 / (PERIOD - END_SYSTOLE), rel=0.01)


@pytest.mark.parametrize("view", ["3d", "a4c"])
def test_the_volume_of_half_an_ellipsoid(view):
    found = moving(anatomy(view), shrinking, SPARSE).strain.volume()
    assert np.allclose(found.volume, VOLUME * (1 - 0.2 * beat(found.time)) ** 3, rtol=0.02)
    assert found.ejection_fraction == pytest.approx(48.8, abs=0.1)


def test_what_the_tracker_makes_of_the_blood_does_not_matter():
    motion = moving(anatomy("3d"), shrinking, SPARSE)
    wild = motion.assign(displacement=motion.displacement.where(motion.endocardium > -5, 30))
    assert wild.strain.volume().ejection_fraction == pytest.approx(48.8, abs=0.1)


def test_biplane_multiplies_the_two_widths():
    def narrowing(view, amount, pace):
        return moving(anatomy(view), lambda p: {"x": p.x * (1 - amount * beat(pace * p.time))}, SPARSE / pace)

    four, two = narrowing("a4c", 0.4, 1), narrowing("a2c", 0.1, 1.2)
    found = four.strain.volume(two)
    assert found.ejection_fraction == pytest.approx(100 * (1 - 0.6 * 0.9), abs=0.3)
    assert found.end_diastolic_volume == pytest.approx(VOLUME, rel=0.02)
    with pytest.raises(ValueError, match="'a4c' and an 'a2c'"):
        four.strain.volume(four)


def test_short_axis_slices_have_an_area_but_no_volume():
    found = moving(anatomy("sax"), shrinking, SPARSE).strain.volume()
    assert found.end_diastolic_area == pytest.approx(np.pi * INNER**2 / 100, rel=0.01)
    assert found.fractional_area_change == pytest.approx(36, abs=0.05)
    assert "volume" not in found


def test_pixels_give_ratios_but_no_lengths():
    motion = moving(anatomy("a4c"), shrinking, SPARSE)
    motion = motion.assign_coords({dim: motion[dim].assign_attrs(units="pixel") for dim in "yx"})
    for found in motion.strain.volume(), motion.strain.indices():
        assert found.ejection_fraction == pytest.approx(48.8, abs=0.1)
        assert not [name for name in found if name.endswith(("volume", "area"))]
    with pytest.raises(ValueError, match="pixel spacing"):
        motion.strain.kinematics()


def test_an_unmeasured_wall_gives_no_numbers():
    motion = moving(anatomy("a4c"), shrinking, SPARSE)
    row = motion.assign(measured=xr.zeros_like(motion.wall, bool)).strain.indices()
    assert (
        row[["gls", "ejection_fraction", "end_systolic_volume", "septal_lateral_delay"]].to_dataarray().isnull().all()
    )
    assert "Less than half" in row.notes.item()


def test_half_a_cavity_has_no_volume():
    motion = moving(anatomy("a4c"), shrinking, SPARSE).sel(y=slice(-40, None))
    assert np.isnan(motion.strain.volume().ejection_fraction)
    assert "cropped" in motion.strain.indices().notes.item()


@pytest.mark.parametrize(
    ("view", "ratio"), [("a4c", "ejection_fraction"), ("3d", "ejection_fraction"), ("stack", "fractional_area_change")]
)
def test_ejection_needs_the_endocardium_rather_than_the_wall(view, ratio):
    motion = moving(anatomy(view), shrinking, SPARSE)
    inner = motion.assign(measured=motion.depth < 0.35).strain.indices()
    assert inner[ratio] == pytest.approx(36 if view == "stack" else 48.8, abs=0.1)

    one_sided = motion.assign(measured=(motion.x > -12).broadcast_like(motion.wall))
    row = one_sided.strain.indices()
    assert row.coverage > 0.5
    assert 0.5 < row.endocardial_coverage < 0.85
    assert np.isnan(row[ratio])
    assert np.isnan(one_sided.strain.volume()[ratio])
    assert "of the endocardium" in row.notes.item()


@pytest.mark.parametrize(("view", "index"), [("a4c", "gls"), ("stack", "gcs"), ("3d", "gcs")])
def test_unmeasured_wall_that_drifts_does_not_hide_the_beat(view, index):
    def drifting(place):
        moved = shrinking(place)
        return moved | {"x": moved["x"] + 8 * (place.x - 16).clip(0) * place.time}

    heart = anatomy(view)
    motion = moving(heart, drifting, SPARSE).assign(measured=(heart.x < 10).broadcast_like(heart.wall))
    sound = moving(heart, shrinking, SPARSE).strain.ahasegments()
    for row in motion.strain.indices(), motion.strain.ahasegments().strain.indices():
        assert row[index] == pytest.approx(-20, abs=0.1)
        assert row.end_systole == pytest.approx(END_SYSTOLE)
    joined = xr.concat([sound, motion.strain.ahasegments()], "subject", data_vars="all")
    assert np.allclose(joined.strain.indices()[index], -20, atol=0.1)


def test_biplane_needs_the_endocardium_of_both_views():
    four, two = (moving(anatomy(view), shrinking, SPARSE) for view in ("a4c", "a2c"))
    found = four.strain.volume(two.assign(measured=(two.x > -12).broadcast_like(two.wall)))
    assert np.isnan(found.ejection_fraction)
    assert found.endocardial_coverage < 0.85


@pytest.mark.parametrize(
    ("view", "ratio", "power"), [("a4c", "fractional_area_change", 2), ("3d", "ejection_fraction", 3)]
)
def test_an_atrium_empties_by_a_share_of_its_largest_size(view, ratio, power):
    atrium = anatomy(view).drop_vars(["aha", "angle"]).assign_attrs(chamber="la")
    found = moving(atrium, lambda place: shrinking(place, -0.3), SPARSE).strain.volume()
    assert found[ratio] == pytest.approx(100 * (1 - 1.3**-power), abs=0.1)
    size = "area" if power == 2 else "volume"
    assert found[f"end_systolic_{size}"] == pytest.approx(found[size].max().item())


@pytest.mark.parametrize(("view", "direction"), [("a4c", "longitudinal"), ("sax", "circumferential")])
def test_the_right_ventricle_has_no_size_and_is_timed_by_its_wall(view, direction):
    drawn = labels(view)
    drawn = drawn.where((drawn != 2) | (drawn.x < 0), 0)
    wall = xstrain.anatomy(
        drawn, view=view, chamber="rv", **({"level": "mid"} if view == "sax" else {"apex": {"y": -LENGTH, "x": 0.0}})
    )
    motion = moving(wall, shrinking)
    row = motion.strain.indices()
    assert not [name for name in row if name.endswith(("area", "volume", "area_change", "fraction"))]
    assert "free wall" in row.notes.item()
    assert row.heart_rate == pytest.approx(60 / PERIOD)
    with pytest.raises(ValueError, match="free wall"):
        motion.strain.volume()

    segments = motion.strain.ahasegments()
    assert np.allclose(segments.strain.peaks()[f"{direction}_end_systolic"], -20, atol=0.01)
    for curves in segments, segments.strain.rates(), motion.strain.kinematics():
        assert "cavity_change" not in curves
        assert np.allclose(curves.wall_change, -20 * beat(curves.time), atol=0.01)
        assert xstrain.measures.end_systole(curves) == pytest.approx(END_SYSTOLE)
