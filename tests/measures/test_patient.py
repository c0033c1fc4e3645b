"""The indices that papers report, against the values from the phantom's equations."""

from functools import cache

import numpy as np
import pytest
import xarray as xr
from scipy.spatial import KDTree

import xstrain
from xstrain import measures
from xstrain.phantom import Heart, shape, simulate

HEART = Heart(all_chambers=True)
ATRIAL = ["la_maximum_volume", "la_minimum_volume"]


@cache
def phantom(view, heart=HEART, **options):
    return simulate("cine", view, heart, **{"frames": 8} | options)


@cache
def chamber(name, view="a4c", frames=24):
    truth = phantom(view, frames=frames, spacing=0.7)
    return truth.motion_of(xstrain.anatomy(truth.tracing(name), view=view, chamber=name))


@cache
def truth():
    return phantom("a4c").true_indices


@cache
def stack_labels():
    """Slices that stay in place, as a scanner's do, while the base descends through them."""
    return phantom("3d", frames=2, coverage="systole", spacing=(2, 2.5, 2.5)).chamber_labels.assign_attrs(view="sax")


@pytest.mark.parametrize("view", ["a4c", "a3c", "3d"])
@pytest.mark.parametrize("heart", ["healthy", "dilated"])
def test_mapse(view, heart):
    seen = phantom(view, heart)
    assert seen.motion.strain.indices().mapse == pytest.approx(seen.true_indices["mapse"], abs=0.4)


@pytest.mark.parametrize(("view", "options"), [("3d", {}), ("sax", {"slices": 10})])
def test_mass_and_end_diastolic_volume(view, options):
    seen = phantom(view, "healthy", **options)
    row = seen.motion.strain.indices()
    assert row.mass == pytest.approx(seen.true_indices["mass"], rel=0.04)  # a stack's slices leave out the cap
    assert row.end_diastolic_volume == pytest.approx(seen.volume[0].item(), rel=0.01)
    assert ("chamber_volumes" in row.notes.item()) == np.isnan(row.ejection_fraction) == (view == "sax")
    # The phantom's slices follow its tissue, so their sum misses just the shortening of the long axis.
    remaining = (1 - seen.ejection_fraction / 100) / (1 - seen.heart.longitudinal * (view == "sax"))
    assert seen.motion.strain.volume().ejection_fraction == pytest.approx(100 * (1 - remaining), abs=0.5)


def test_three_middle_slices_have_no_volume():
    assert "mass" not in phantom("sax", "healthy", slices=10).motion.isel(z=slice(3, 6)).strain.indices()
    row = measures.chamber_volumes(stack_labels().sel(z=slice(60, 85)))
    assert np.isnan(row.ejection_fraction)
    assert "does not span" in row.notes.item()


@pytest.mark.parametrize(("view", "segment"), [("sax", 12), ("a4c", 12), ("a4c", 9), ("3d", 12), ("3d", 14)])
def test_thickness_is_the_distance_between_the_true_surfaces(view, segment):
    seen = phantom(view, "ischemic")
    found = seen.motion.strain.wall_thickness().sel(segment=segment)
    anatomy, dims = seen.anatomy, seen.view.dims
    nodes = np.stack(np.meshgrid(*(anatomy[dim] for dim in dims), indexing="ij"), axis=-1)
    midwall = ((anatomy.aha == segment) & (abs(anatomy.endocardium + anatomy.epicardium) < 2)).values

    turn, polar = np.meshgrid(np.linspace(0, 2 * np.pi, 721), np.linspace(0, np.pi / 2, 300))
    if view == "sax":
        axial = np.full(721, seen.view.origin[2])
    surfaces = []
    for radius, length in shape.semi_axes(seen.heart):
        angle = {"sax": turn[0], "a4c": np.radians([90, 270]), "3d": turn[0]}[view]
        along = axial if view == "sax" else length * np.cos(polar[:, :1])
        across = shape.radius_at(along, radius, length)
        points = np.stack(np.broadcast_arrays(across * np.cos(angle), across * np.sin(angle), along), axis=-1)
        surfaces.append(seen.view.from_heart(points.reshape(-1, 3)))
    for time, name in (0, "end_diastolic_thickness"), (seen.end_systole, "end_systolic_thickness"):
        middle = seen.view.forward(nodes[midwall], time)
        distances = [KDTree(seen.view.forward(surface, time)).query(middle)[0] for surface in surfaces]
        assert found[name] == pytest.approx(np.sum(distances, axis=0).mean(), rel=0.015)
    ratio = found.end_systolic_thickness / found.end_diastolic_thickness
    assert found.systolic_thickening == pytest.approx(100 * (ratio.item() - 1))


def test_the_row_has_the_mean_thickness_and_the_thickest_segment():
    motion = phantom("a4c", "healthy").motion
    row, each = motion.strain.indices(), motion.strain.wall_thickness().drop_sel(segment=17)
    diastolic, systolic = (
        each[f"end_{end}_thickness"].weighted(each.weight).mean().item() for end in ("diastolic", "systolic")
    )
    assert row.wall_thickness == pytest.approx(diastolic, rel=1e-3)
    assert row.wall_thickening == pytest.approx(100 * (systolic / diastolic - 1), abs=0.1)
    assert row.maximum_wall_thickness == pytest.approx(each.end_diastolic_thickness.max().item())
    assert "wall_thickness" not in motion.assign_attrs(epicardium_traced=0).strain.indices()


def test_cure_is_that_of_the_true_strain_around_the_ring():
    seen = phantom("sax", Heart(delay=0.25), frames=24)
    turn, radii = (
        np.linspace(0, 2 * np.pi, 181),
        [shape.radius_at(seen.view.origin[2], *axes) for axes in shape.semi_axes(seen.heart)],
    )
    radius = np.sqrt(np.linspace(*np.square(radii), 9))[:, None]
    rings = seen.view.from_heart(
        np.stack(np.broadcast_arrays(radius * np.cos(turn), radius * np.sin(turn), seen.view.origin[2]), -1)
    )
    lengths = np.array([np.linalg.norm(np.diff(seen.view.forward(rings, t), axis=1), axis=-1) for t in seen.times])
    uniform, opposed = (np.abs(np.fft.rfft((lengths / lengths[0] - 1).mean(axis=1))) ** 2).sum(axis=0)[:2]
    expected = np.sqrt(uniform / (uniform + 2 * opposed))
    assert expected < 0.98
    assert 1 - seen.motion.strain.indices().cure == pytest.approx(1 - expected, rel=0.05)
    assert phantom("sax", "healthy").motion.strain.indices().cure == pytest.approx(1, abs=1e-4)


def test_the_phases_of_atrial_strain_and_its_volumes():
    row = chamber("la").strain.indices()
    for name in "lasr", "lascd", "lasct":
        assert row[name] == pytest.approx(truth()[name], abs=1)
    for name in ATRIAL:
        assert row[name] == pytest.approx(truth()[name], rel=0.05)


def test_an_atrium_that_does_not_contract_has_only_reservoir_strain():
    seen = phantom("a4c", Heart(all_chambers=True, atrial_share=0), frames=24, spacing=0.7)
    row = seen.motion_of(xstrain.anatomy(seen.tracing("la"), view="a4c", chamber="la")).strain.indices()
    assert row.lasr == pytest.approx(truth()["lasr"], abs=1)
    assert np.isnan(row.lasct)
    assert "No atrial contraction" in row.notes.item()


def test_an_atrium_without_its_roof_has_no_volume():
    seen = phantom("a4c", frames=24, spacing=0.7)
    with pytest.warns(UserWarning, match="edge"):
        anatomy = xstrain.anatomy(seen.tracing("la").sel(y=slice(149)), view="a4c", chamber="la")
    row = seen.motion_of(anatomy).strain.indices()
    assert np.isnan(row.la_maximum_volume)
    assert "roof" in row.notes.item()
    assert np.isnan(measures.chamber_volumes(phantom("a4c").chamber_labels.sel(y=slice(149))).la_maximum_volume)


def test_free_wall_strain_and_tapse():
    row = chamber("rv").strain.indices()
    assert row.rvfwls == pytest.approx(truth()["rvfwls"], abs=0.5)
    assert row.tapse == pytest.approx(truth()["tapse"], abs=0.5)


@pytest.mark.parametrize("flip", [1, -1])
def test_a_stack_of_labels_gives_both_ventricles_and_the_mass(flip):
    row, seen = measures.chamber_volumes(stack_labels().isel(z=slice(None, None, flip))), phantom("a4c")
    assert row.ejection_fraction == pytest.approx(seen.ejection_fraction, abs=1.5)
    assert row.end_diastolic_volume == pytest.approx(seen.volume[0].item(), rel=0.04)  # half a slice at the base
    for name in "mass", "rv_end_diastolic_volume", "rv_end_systolic_volume", "rv_ejection_fraction":
        assert row[name] == pytest.approx(truth()[name], rel=0.06)


def test_labels_of_another_convention_are_refused_until_named():
    acdc = stack_labels().copy(data=np.array([0, 3, 2, 0, 1])[stack_labels()])
    with pytest.raises(ValueError, match="cavity=3"):
        measures.chamber_volumes(acdc)
    xr.testing.assert_equal(
        measures.chamber_volumes(acdc, cavity=3, right_ventricle=1), measures.chamber_volumes(stack_labels())
    )


def test_biplane_volumes_from_labels_wherever_the_loop_starts():
    four, two = (phantom(view, spacing=0.7).chamber_labels for view in ("a4c", "a2c"))
    row = measures.chamber_volumes(four.roll(time=3), two.roll(time=6).transpose("x", ...))
    assert row.ejection_fraction == pytest.approx(phantom("a4c").ejection_fraction, abs=1)
    for name in ATRIAL:
        assert row[name] == pytest.approx(truth()[name], rel=0.03)
    assert "biplane" in row.volume_method.item()
    with pytest.raises(ValueError, match="'a4c' and an 'a2c'"):
        measures.chamber_volumes(four, four)


def test_labels_that_stop_in_systole_give_no_ejection_fraction():
    row = measures.chamber_volumes(phantom("a4c", "healthy", frames=7, coverage=0.25).chamber_labels)
    assert np.isnan(row.ejection_fraction)
    assert "end_systole=" in row.notes.item()


def test_a_patients_row_takes_each_index_from_its_own_views():
    apical = {view: phantom(view, "ischemic").motion for view in ("a4c", "a2c", "a3c")}
    motions = apical | {"short": phantom("sax").motion, "atrium": chamber("la"), "right": chamber("rv")}
    row = measures.patient_indices(motions, labels={"sax": stack_labels()})
    assert row.gls == pytest.approx(measures.merge(*apical.values()).strain.indices().gls.item())
    assert row.gls_a4c > row.gls_a2c  # the lesion lies in the four-chamber view
    assert row.grs == motions["short"].strain.indices().grs
    assert row.ejection_fraction == measures.chamber_volumes(stack_labels()).ejection_fraction
    assert [row.lasr, row.rvfwls] == pytest.approx([truth()["lasr"], truth()["rvfwls"]], abs=1)
    assert row.failed_views == ""
    assert [name for name in row if row[name].isnull() and not name.endswith("uncertainty")] == []
    xr.testing.assert_identical(
        row,
        measures.patient_indices(
            {name: measures.measure_view(motion) for name, motion in motions.items()}, labels={"sax": stack_labels()}
        ),
    )


def test_a_patients_row_names_the_views_that_failed():
    four, two = (phantom(view, frames=24).motion for view in ("a4c", "a2c"))
    both = measures.patient_indices([four, two])
    assert both.ejection_fraction == pytest.approx(four.strain.volume(two).ejection_fraction.item(), abs=0.01)
    row = measures.patient_indices([four, two.isel(time=slice(5))], failed={"sax": "It is unreadable."})
    assert row.gls == four.strain.indices().gls
    assert (row.views, row.failed_views) == ("a4c", "sax, a2c")
    assert "a2c failed: The loop ends" in row.notes.item()
    assert "single-plane" in row.volume_method.item()
    assert list(row) == list(both) == list(measures.patient_indices({}))


def test_every_index_is_defined():
    rows = [
        measures.patient_indices([], layer="midwall"),
        phantom("3d", "healthy").motion.strain.indices(layer="midwall"),
    ]
    for row in rows:
        table = measures.dictionary(row)
        assert list(table.index) == list(row)
        assert table.to_dict("index") == {name: row[name].attrs for name in row}
        assert (table.layer["gls"], table.layer["ejection_fraction"]) == ("midwall", "endocardial")
