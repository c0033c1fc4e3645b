"""Masks and options that contradict each other get an error that names the cause."""

import re

import numpy as np
import pytest
from geometry.shapes import Cup, blank, nodes, ring
from hypothesis import given, settings
from hypothesis import strategies as st

import xstrain

SLICE, APICAL = Cup.short_axis(), Cup.apical()
RING, HORSESHOE, VOLUME = SLICE.labels(), APICAL.labels(), Cup.volume().labels(2.5)
STACK = Cup.volume().labels((8.5, 1.4, 1.4))
MARKS = SLICE.insertions


def relabelled(labels, *values):
    return labels.copy(data=np.array([0, *values])[labels.values])


def with_speck(labels, value):
    return labels.where((abs(labels.y) > 1) | (abs(labels.x) > 1), value)


REFUSALS = {
    "empty": (blank(), "sax", {}, "empty"),
    "all NaN": (blank() * np.nan, "sax", {}, "empty"),
    "empty volume": (blank(1, 3), "3d", {}, "empty"),
    "no wall": (relabelled(RING, 1, 0, 0, 0), "sax", {}, "myocardium=1, cavity=None.*thickness="),
    "other values": (RING * 50, "sax", {}, "only 50, 100, 150"),
    "all wall": (blank() + 2, "sax", {}, "no cavity"),
    "a speck": (with_speck(blank(), 2), "sax", {}, "no cavity"),
    "a speck of cavity": (with_speck(relabelled(RING, 2, 2, 0, 0), 1), "sax", {}, "cavity is too small"),
    "half a ring": (RING.where(RING.x > 12, 0), "sax", {}, "enclose|needs a ring"),
    "interpolated": (RING.rolling(x=2).mean(), "sax", {}, "whole numbers"),
    "a ring as apical": (RING, "a4c", {}, 'closed.*view="sax"'),
    "apical as a ring": (HORSESHOE, "sax", {}, "long-axis view"),
    "a slice as a volume": (RING, "3d", {}, "needs a volume"),
    "a volume as apical": (VOLUME, "a4c", {}, "needs one slice"),
    "a tube as a volume": (RING.expand_dims(z=2.0 * np.arange(20)), "3d", {}, "open at both ends"),
    "a band as apical": (
        HORSESHOE.isel(y=90, drop=True).expand_dims(y=np.arange(80.0)),
        "a4c",
        {},
        "open at both ends",
    ),
    "a ventricle that leaves the image": (HORSESHOE.sel(y=slice(5, None)), "a4c", {}, "edge of the image"),
    "several frames": (RING.expand_dims(time=[0, 1]), "sax", {}, r"isel\(time="),
    "no coordinates": (RING.drop_vars("x"), "sax", {}, "'x' has no coordinate"),
    "other dims": (RING.rename(x="column"), "sax", {}, "dims named"),
    "a missing slice": (STACK.drop_isel(z=7), "sax", {}, "evenly spaced"),
    "mixed units": (RING.assign_coords(x=RING.x.assign_attrs(units="pixel")), "sax", {}, "pixels and others mm"),
    "ACDC slice": (relabelled(RING, 3, 2, 1, 0), "sax", {}, "does not enclose.*cavity=3"),
    "ACDC stack": (relabelled(STACK, 3, 2, 1, 0), "sax", {}, "does not enclose.*cavity=3"),
    "ACDC volume": (relabelled(STACK, 3, 2, 1, 0), "3d", {}, "does not enclose.*cavity=3"),
    "ACDC four-chamber": (relabelled(HORSESHOE, 3, 2, 1, 0), "a4c", {}, "does not enclose.*cavity=3"),
    "swapped ring": (relabelled(RING, 2, 1, 0, 0), "sax", {}, "inside the cavity"),
    "swapped apical": (relabelled(HORSESHOE, 2, 1, 0, 0), "a4c", {}, "Check cavity= and myocardium="),
    "swapped volume": (relabelled(VOLUME, 2, 1, 0, 0), "3d", {}, "Check cavity= and myocardium="),
    "one label for both": (RING, "sax", {"myocardium": 1}, "share a label"),
    "a label by name": (RING, "sax", {"cavity": "LV"}, "whole number"),
    "no label": (RING, "sax", {"myocardium": []}, "whole number"),
    "unknown view": (RING, "psax", {}, "view must be one of"),
    "unknown level": (RING, "sax", {"level": "middle"}, "level must be"),
    "one level for a stack": (STACK, "sax", {"level": "mid"}, "each of its 16 slices"),
    "negative frame": (RING, "sax", {"frame": -1}, "frame must be"),
    "a level in an apical view": (HORSESHOE, "a4c", {"level": "mid"}, "does not apply"),
    "an apex in one slice": (RING, "sax", {"apex": {"y": 0, "x": 0}}, "does not apply"),
    "one insertion": (RING, "sax", {"anterior_insertion": SLICE.on_wall(0)}, "pass inferior_insertion="),
    "one insertion twice": (RING, "sax", MARKS | {"inferior_insertion": SLICE.on_wall(5)}, "5° apart"),
    "indices": (RING, "sax", MARKS | {"inferior_insertion": {"y": 90, "x": 60}}, "coordinates, not indices"),
    "a bare point": (RING, "sax", MARKS | {"inferior_insertion": (3, 4)}, "mapping of coordinates"),
    "a NaN point": (RING, "sax", MARKS | {"inferior_insertion": {"y": np.nan, "x": 0}}, "finite"),
    "an insertion at the centre": (
        RING,
        "sax",
        MARKS | {"anterior_insertion": {"y": 1, "x": 0}},
        "middle of the cavity",
    ),
    "insertions off the septum": (
        RING,
        "sax",
        MARKS | {"inferior_insertion": SLICE.on_wall(-120), "right_ventricle": 3},
        "contradict",
    ),
    "left wall on the axis": (HORSESHOE, "a4c", {"left_wall": {"y": 0, "x": 0}}, "on the long axis"),
    "left wall off the septum": (
        HORSESHOE,
        "a4c",
        {"left_wall": APICAL.on_wall(270), "right_ventricle": 3},
        "contradict",
    ),
    "mirrored off the septum": (HORSESHOE, "a4c", {"mirrored": True, "right_ventricle": 3}, "contradict"),
    "apex at the base": (HORSESHOE, "a4c", {"apex": {"y": 36, "x": 0}}, "open end"),
    "a missing right ventricle": (ring(), "sax", {"right_ventricle": 3}, "no right_ventricle"),
    "the cavity as right ventricle": (HORSESHOE, "a4c", {"right_ventricle": 1}, "share a label"),
    "a whole cup as a free wall": (HORSESHOE, "a4c", {"chamber": "rv"}, "Leave out the septum"),
    "polar right ventricle": (RING, "sax", {"chamber": "rv", "directions": "polar"}, "not round"),
    "a cavity without a flat end": (relabelled(ring((18.0, 36.0)), 1, 0, 0, 0), "a4c", {"thickness": 8}, "apex="),
    "an atrium alone": (relabelled(RING, 1, 0, 0, 0), "a4c", {"thickness": 3, "chamber": "la"}, "cover its valve"),
    "a thickness and a wall": (RING, "sax", {"thickness": 8}, "already have a wall"),
    "negative thickness": (relabelled(RING, 1, 0, 0, 0), "sax", {"thickness": -1}, "positive"),
    "a tiny scale": (RING, "sax", {"scale": 1e-3}, "raise scale"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_the_cause_is_named(name):
    labels, view, options, cause = REFUSALS[name]
    with pytest.raises(ValueError, match=cause):
        xstrain.anatomy(labels, view=view, **options)


def atrium(valve):
    """A disc of radius 22 mm at label 3, which meets the ventricle at y = `valve`."""
    points = nodes(blank(0.5))
    within = np.linalg.norm(points, axis=-1) < 22
    return blank(0.5).copy(data=np.select([within & (points[..., 0] > valve), within], [3, 1]))


ATRIUM = {"view": "a4c", "chamber": "la", "cavity": 3, "thickness": 3}


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize(("valve", "depth"), [(-15, -5), (-15, 5), (-15, 15), (-19, 10)])
def test_an_atrium_without_its_roof_is_said_to_leave_the_image(valve, depth, turns):
    labels = atrium(valve).sel(y=slice(None, depth))
    for _ in range(turns):
        labels = labels.rename(y="x", x="y").pipe(lambda turned: turned.assign_coords(x=-turned.x))
    with pytest.raises(ValueError, match="edge of the image") as error:
        xstrain.anatomy(labels, **ATRIUM)
    assert not re.search("ACDC|myocardium=|apex", str(error.value))


@pytest.mark.filterwarnings("error")
def test_an_atrium_that_only_touches_the_edge_is_kept_with_a_warning():
    xstrain.anatomy(atrium(-15).sel(y=slice(None, 23)), **ATRIUM)
    with pytest.warns(UserWarning, match="edge of the image"):
        anatomy = xstrain.anatomy(atrium(-15).sel(y=slice(None, 21)), **ATRIUM)
    np.testing.assert_allclose(anatomy.base, [-15, 0], atol=1)


def test_a_bare_array_has_no_spacing():
    with pytest.raises(TypeError, match="open_labels"):
        xstrain.anatomy(RING.values, view="sax")


def test_acdcs_labels_work_as_the_error_says():
    marks = {"anterior_insertion": Cup.volume().on_wall(0)}
    expected = xstrain.anatomy(STACK, view="sax", right_ventricle=3, **marks)
    found = xstrain.anatomy(relabelled(STACK, 3, 2, 1, 0), view="sax", cavity=3, right_ventricle=1, **marks)
    assert found.identical(expected)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=150)
@given(st.integers(0, 10_000), st.sampled_from(["sax", "a4c", "3d", "stack"]), st.booleans())
def test_a_damaged_mask_gives_finite_fields_or_a_reason(seed, view, with_cavity):
    rng, labels = (
        np.random.default_rng(seed),
        {"sax": RING, "a4c": HORSESHOE, "3d": VOLUME, "stack": STACK}[view].copy(),
    )
    for _ in range(rng.integers(1, 8)):
        starts, sizes = rng.integers(labels.shape), rng.integers(1, np.divide(labels.shape, 2))
        labels.values[*map(slice, starts, starts + sizes)] = rng.integers(3)
    try:
        anatomy = xstrain.anatomy(labels, view=view.replace("stack", "sax"), cavity=1 if with_cavity else None)
    except ValueError as error:
        assert re.search("wall|cavity", str(error))
    else:
        assert all(np.isfinite(anatomy[name]).all() for name in ("wall", "depth", "basis"))
        np.testing.assert_allclose(np.linalg.norm(anatomy.basis, axis=-1), 1, atol=1e-3)
