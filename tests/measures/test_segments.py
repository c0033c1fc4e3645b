import numpy as np
import pytest
import xarray as xr
from measures.analytic import END_SYSTOLE, INNER, OUTER, TIMES, anatomy, beat, moving, shrinking, squeezing, turned
from scipy.integrate import quad

from xstrain.measures import measure_view
from xstrain.measures.uncertainty import CORRELATIONS

ENDS = [0, END_SYSTOLE]
VIEWS = {
    "3d": (range(1, 18), ["radial", "circumferential", "longitudinal"]),
    "stack": (range(1, 17), ["radial", "circumferential"]),
    "sax": (range(7, 13), ["radial", "circumferential"]),
    "a4c": ([3, 6, 9, 12, 14, 16, 17], ["radial", "longitudinal"]),
}


def ring_stretch(radius):
    return np.sqrt(1 - 0.51 * INNER**2 / radius**2)


@pytest.mark.parametrize("view", VIEWS)
def test_a_shrinking_heart_shortens_alike_everywhere(view):
    numbers, directions = VIEWS[view]
    segments = moving(anatomy(view), shrinking, ENDS).strain.ahasegments()
    assert list(segments.segment) == list(numbers)
    assert np.allclose(segments[directions].to_dataarray().isel(time=1), -20, atol=0.01)
    assert segments.cavity_change[1] == pytest.approx(-48.8 if view == "3d" else -36, abs=0.3)


@pytest.mark.parametrize("view", VIEWS)
def test_rigid_motion_is_no_strain(view):
    def rigid(place):
        return {dim: value + 7 * beat(place.time) for dim, value in turned(place, 40 * beat(place.time)).items()}

    segments = moving(anatomy(view), rigid, ENDS).strain.ahasegments(include=["shear", "principal"])
    assert abs(segments.filter_by_attrs(units="%").to_dataarray()).max(skipna=False) < 0.1


def test_the_wall_is_averaged_by_area():
    segments = moving(anatomy("sax"), squeezing, ENDS).strain.ahasegments().isel(time=1)
    for name, power in {"circumferential": 1, "radial": -1}.items():
        mean = quad(lambda r, p=power: 2 * r * ring_stretch(r) ** p, INNER, OUTER)[0] / (OUTER**2 - INNER**2)
        assert np.allclose(segments[name], 100 * (mean - 1), atol=0.3)


@pytest.mark.parametrize(("layer", "radius"), [("endocardial", INNER), ("midwall", 27), ("epicardial", OUTER)])
def test_layers(layer, radius):
    ring = anatomy("sax")
    distance = np.hypot(ring.y, ring.x)
    exact = ring.assign(endocardium=distance - INNER, epicardium=distance - OUTER)
    segments = moving(exact, squeezing, ENDS).strain.ahasegments(layer=layer).isel(time=1)
    assert np.allclose(segments.circumferential, 100 * (ring_stretch(radius) - 1), atol=0.15)


def test_a_surface_is_measured_along_itself_where_the_borders_are_not_parallel():
    ring = anatomy("sax")
    distance, (cosine, sine) = np.hypot(ring.y, ring.x), (np.cos(0.3), np.sin(0.3))
    askew = ring.basis.copy(data=ring.basis.values @ np.array([[cosine, sine], [-sine, cosine]], np.float32))
    exact = ring.assign(endocardium=distance - INNER, epicardium=distance - OUTER, basis=askew)
    segments = moving(exact, squeezing, ENDS).strain.ahasegments(layer="endocardial").isel(time=1)
    assert np.allclose(segments.circumferential, 100 * (ring_stretch(INNER) - 1), atol=0.15)


@pytest.mark.parametrize("model", [16, 18])
def test_area_strain_in_the_other_models(model):
    segments = moving(anatomy("3d"), shrinking, ENDS).strain.ahasegments(model=model, include="area")
    assert list(segments.segment) == list(range(1, model + 1))
    assert np.allclose(segments.area[1], -36, atol=0.01)


def test_shear_is_positive_where_the_outside_turns_counter_clockwise():
    def shearing(place):
        return turned(place, np.degrees(0.1 * beat(place.time) * np.log(np.hypot(place.y, place.x) + 1e-6)))

    segments = moving(anatomy("sax"), shearing, ENDS).strain.ahasegments(include=["shear"])
    assert np.allclose(segments.radial_circumferential[1], 5, atol=0.05)


def test_global_strain_needs_no_landmarks_but_segments_do():
    motion = moving(anatomy("sax", oriented=False), squeezing, ENDS)
    oriented = moving(anatomy("sax"), squeezing, ENDS).strain.ahasegments().strain.global_strain()
    assert np.allclose(motion.strain.global_strain().radial, oriented.radial, atol=0.01)
    with pytest.raises(ValueError, match="insertion"):
        motion.strain.ahasegments()


def test_unmeasured_wall_is_left_out():
    motion = moving(anatomy("a4c"), shrinking, ENDS)
    lost = (motion.x > 0) & (motion.y > -30)
    motion = motion.assign(displacement=motion.displacement.where(~lost | (motion.y < -24), 0))
    motion = motion.assign(measured=~lost, quality=xr.where(lost, 0.0, 0.9))
    segments = motion.strain.ahasegments().isel(time=1)
    assert list(segments.segment[segments.longitudinal.isnull()]) == [6]
    assert segments.quality.sel(segment=[3, 6]).values == pytest.approx([0.9, 0])
    overall = segments.strain.global_strain()
    assert overall.longitudinal == pytest.approx(-20, abs=0.01)
    assert 0.7 < overall.coverage < 0.9
    assert motion.assign(measured=motion.y < -65).strain.global_strain().longitudinal.isnull().all()


def test_global_strain_does_not_jump_as_a_segment_is_lost():
    segments = moving(anatomy("sax"), shrinking, ENDS).strain.ahasegments().isel(time=1)
    others, overall = segments.segment != 9, []
    for coverage in (1, 0.51, 0.49):
        radial = segments.radial.where(others, 40 if coverage > 0.5 else np.nan)
        changed = segments.assign(radial=radial, coverage=segments.coverage.where(others, coverage))
        overall.append(changed.strain.global_strain().radial)
    assert overall == pytest.approx([-10, -20, -20], abs=0.3)


def test_excluded_segments_do_not_count():
    segments = moving(anatomy("sax"), shrinking, ENDS).strain.ahasegments()
    segments["radial"] = segments.radial.where(segments.segment != 9, 500)
    assert segments.strain.global_strain(exclude={9}).radial[1] == pytest.approx(-20, abs=0.01)
    with pytest.raises(ValueError, match="exclude"):
        segments.strain.global_strain(exclude=[19])


def test_uncertainty_falls_but_does_not_vanish_in_the_global_mean():
    motion = moving(anatomy("sax"), shrinking, ENDS)
    motion["uncertainty"] = xr.DataArray([6.0, 2.0], [motion.direction]).broadcast_like(motion.wall)
    segments = motion.strain.ahasegments()
    assert np.allclose(segments.radial_uncertainty, 6)
    alike = CORRELATIONS["echo", 2][1]
    unknown, echo = (segments.assign_attrs(modality=kind).strain.global_strain() for kind in ("", "echo"))
    assert unknown.circumferential_uncertainty == pytest.approx(2)
    assert echo.circumferential_uncertainty == pytest.approx(2 * np.sqrt((1 - alike) / 6 + alike), rel=0.01)


@pytest.mark.parametrize(
    "measure",
    [lambda m: [m.strain.ahasegments()], lambda m: [m.strain.indices()], lambda m: measure_view(m)[:2]],
    ids=["segments", "indices", "both"],
)
def test_a_lazy_motion_is_computed_once_and_agrees(measure):
    motion, calls = moving(anatomy("sax"), squeezing), []

    def counted(block):
        calls.append(block.shape)
        return block

    lazy = motion.chunk(time=10)
    field = lazy.displacement.data
    lazy["displacement"] = lazy.displacement.copy(data=field.map_blocks(counted, meta=field._meta))
    lazy["whole_cycle"] = lazy.displacement.notnull().all()
    for found, expected in zip(measure(lazy), measure(motion), strict=True):
        xr.testing.assert_identical(found, expected)
    assert len(calls) == 4


@pytest.mark.parametrize(("view", "oriented"), [("3d", True), ("stack", True), ("a4c", True), ("sax", False)])
def test_an_exam_has_the_curves_and_indices_of_the_separate_steps(view, oriented):
    motion = moving(anatomy(view, oriented), squeezing if view == "sax" else shrinking, ENDS)
    curves, row = measure_view(motion, layer="midwall")[:2]
    separate = motion.strain.ahasegments if oriented else motion.strain.global_strain
    xr.testing.assert_identical(curves, separate(layer="midwall"))
    xr.testing.assert_identical(row, motion.strain.indices(layer="midwall"))


def test_an_exams_indices_follow_its_segment_model():
    curves, row = measure_view(moving(anatomy("3d"), shrinking, TIMES[::4]), model=18)[:2]
    assert row.dispersion_segments == curves.sizes["segment"] == 18
    with pytest.raises(ValueError, match="insertion"):
        measure_view(moving(anatomy("sax", oriented=False), shrinking, ENDS), model=18)


def test_the_layout_of_the_motion_does_not_matter():
    motion = moving(anatomy("a4c"), lambda p: {"y": p.y * (1 - beat(p.time) * (p.x + 50) / 400)}, ENDS)
    shuffled = motion.isel(x=slice(None, None, -1), component=[1, 0]).transpose("x", "component", ...)
    xr.testing.assert_allclose(shuffled.strain.ahasegments(), motion.strain.ahasegments(), atol=1e-3)
    xr.testing.assert_allclose(motion.isel(time=1).strain.ahasegments(), motion.strain.ahasegments().isel(time=1))


def test_extra_dims_lead():
    motion = moving(anatomy("sax"), shrinking, ENDS)
    gains = xr.DataArray([1.0, 0.5], {"subject": ["a", "b"]})
    segments = motion.assign(displacement=gains * motion.displacement).strain.ahasegments()
    assert segments.radial.dims == ("subject", "time", "segment")
    assert segments.strain.global_strain().radial.isel(time=1).values == pytest.approx([-20, -10], abs=0.01)
