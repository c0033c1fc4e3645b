"""The tracing widget's kernel side. `tests/lab.py` drives its screen."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import xstrain
from xstrain.geometry import draw
from xstrain.geometry.slices import slice_tracing, with_slice
from xstrain.phantom import simulate

APICAL, RING = simulate("cine", "a4c", frames=2), simulate("cine", "sax", frames=2)


def dice(first, second):
    return float(2 * (first & second).sum() / (first.sum() + second.sum()))


def started(phantom):
    return draw(phantom.sequence, xstrain.anatomy(phantom.labels, **phantom.landmarks))


def edit(drawing, change, **values):
    drawing.act("edit", change=change, **values)
    return drawing.editor


@pytest.mark.parametrize("phantom", [RING, APICAL], ids=["sax", "a4c"])
def test_a_drawing_starts_from_an_anatomy(phantom):
    side = {"mirrored": True} if phantom is APICAL else {}
    start = xstrain.anatomy(phantom.labels, frame=1, **phantom.landmarks, **side)
    drawing = draw(phantom.sequence, start)
    assert dice(drawing.labels() == 2, phantom.labels == 2) > 0.93
    again = drawing.anatomy()
    assert again.attrs["frame"] == 1
    same = again["aha"].values == start["aha"].sel(y=again["y"], x=again["x"], method="nearest").values
    assert same[again["wall"].values > 0.5].mean() > 0.93


def test_an_empty_drawing_says_what_it_needs():
    drawing = draw(APICAL.sequence, view="a4c")
    assert np.shape(drawing.points()) == (0, 3)
    with pytest.raises(ValueError, match="endocardium needs at least three"):
        drawing.anatomy()


@pytest.mark.parametrize("order", [(0, -1, 6), (0, 6, -1), (6, -1, 0)])
def test_the_hinges_and_the_apex_are_fitted_in_any_order(order):
    true, drawing = started(APICAL).editor["points"]["endocardium"], draw(APICAL.sequence, view="a4c")
    for index in order:
        edit(drawing, "add", name="endocardium", point=true[index])
    assert dice(drawing.labels() == 1, APICAL.labels == 1) > 0.9
    assert edit(drawing, "undo")["points"]["endocardium"][1] == true[6]


def test_points_along_the_wall_are_kept_as_they_were_clicked():
    true, drawing = (
        started(APICAL).editor["points"]["endocardium"],
        draw(APICAL.sequence, view="a4c", thickness=8, mirrored=False),
    )
    states = [edit(drawing, "add", name="endocardium", point=point) for point in true]
    assert states[-1]["points"]["endocardium"] == true
    assert not any(state["message"].startswith("Ready") for state in states[:7])  # half a wall is no ventricle
    assert states[-1]["message"].startswith("Ready, with 6 segments")


@pytest.mark.parametrize("phantom", [RING, APICAL], ids=["sax", "a4c"])
@pytest.mark.parametrize("name", ["endocardium", "epicardium"])
@given(index=st.integers(2, 4), share=st.floats(0.6, 1.6))
def test_a_point_dragged_across_the_cavity_is_refused_in_plain_words(phantom, name, index, share):
    drawing = started(phantom)
    points = np.array(drawing.editor["points"][name])
    opposite = points[index + 6 if phantom is RING else -1 - index]
    state = edit(drawing, "move", name=name, point=points[index], to=points[index] + share * (opposite - points[index]))
    assert state["fault"]
    assert not re.search("[=_]|Ready", state["message"])
    with pytest.raises(ValueError, match=r"cardium"):
        drawing.anatomy()
    assert edit(drawing, "undo")["message"].startswith("Ready")


def test_a_thickness_replaces_the_epicardium_until_it_is_undone():
    drawing = started(RING)
    before, cavity = drawing.labels(), float((drawing.labels() == 1).sum())
    edit(drawing, "thickness", thickness=15)
    pixel = float(RING.sequence.x[1] - RING.sequence.x[0])
    radii = [pixel * np.sqrt(area / np.pi) for area in (cavity, float((drawing.labels() > 0).sum()))]
    assert radii[1] - radii[0] == pytest.approx(15, abs=0.5)
    assert edit(drawing, "thickness", thickness=-1)["fault"]
    assert edit(drawing, "undo")["thickness"] is None
    assert drawing.labels().equals(before)


def test_a_level_is_chosen_on_the_screen():
    drawing = started(RING)
    assert "choose a Level" in edit(drawing, "level", level=None)["message"]
    assert "4 segments" in edit(drawing, "level", level="apical")["message"]
    assert set(np.unique(drawing.anatomy()["aha"])) == {13, 14, 15, 16}


@pytest.mark.parametrize("shift", [0, 14])
def test_one_slice_of_a_stack_is_replaced_and_the_others_are_not(shift):
    phantom = simulate("cine", "sax", slices=3, frames=2)
    stack = xstrain.anatomy(phantom.labels, **phantom.landmarks)
    tracing = slice_tracing(stack, 1, phantom.sequence.sel(z=stack.z[1]))
    tracing.points = {name: points + np.array([0, shift]) for name, points in tracing.points.items()}
    corrected = with_slice(stack, 1, tracing.anatomy())

    assert (corrected.sizes["x"] > stack.sizes["x"]) == bool(shift)
    for name in "wall", "basis", "aha", "height":
        others = corrected[name].isel(z=[0, 2]).sel(y=stack.y, x=stack.x, method="nearest")
        np.testing.assert_array_equal(others, stack[name].isel(z=[0, 2]))
    old, new = stack.isel(z=1), corrected.isel(z=1)
    assert float(new.wall.sum()) == pytest.approx(float(old.wall.sum()), rel=0.05)
    moved = new.sel(y=old.y, x=old.x + shift, method="nearest")
    assert (moved.aha.values == old.aha.values)[old.wall.values > 0.5].mean() > 0.9
    assert np.median((moved.basis.values * old.basis.values).sum(axis=-1)[old.wall.values > 0.5]) > 0.99
