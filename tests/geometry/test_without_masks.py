"""Walls from contours, clicks, half a mask or a function."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from geometry.shapes import INNER, OUTER, Cup, blank, dice, nodes, ring
from hypothesis import given
from hypothesis import strategies as st

import xstrain
from xstrain.geometry import (
    labels_from_clicks,
    labels_from_contours,
    labels_from_function,
    labels_from_watershed,
    long_axis,
)
from xstrain.phantom import simulate


def film(labels):
    return labels.astype(float).expand_dims(time=[0.0, 0.1, 0.2]).assign_attrs(modality="echo")


def overlap(found, expected):
    """Dice of the cavity, and of the wall."""
    return np.array([dice(found == value, expected == value) for value in (1, 2)])


def circle(radius, count=8, start=0.0, **others):
    turns = start + np.linspace(0, 2 * np.pi, count, endpoint=False)
    return {"y": radius * np.sin(turns), "x": radius * np.cos(turns), **others}


def arch(cup, semi_axes, count=15):
    turns = np.linspace(0, np.pi, count)
    return [cup.point(semi_axes * [0, np.cos(turn), np.sin(turn)]) for turn in turns]


FILM = film(blank(0.5))


@given(st.integers(8, 60), st.floats(0, 7), st.booleans(), st.booleans())
def test_rings_from_few_or_many_points_in_either_direction(count, start, backwards, by_thickness):
    inner = pd.DataFrame(circle(22, count, start))[:: -1 if backwards else 1]
    outside = {"thickness": 9} if by_thickness else {"epicardium": circle(31, 11)}
    assert overlap(labels_from_contours(FILM, inner, view="sax", **outside), ring(spacing=0.5)).min() > 0.99


@given(st.floats(0, 360), st.sampled_from([1, -1]), st.sampled_from([1, -1]))
def test_open_contours_run_from_hinge_to_hinge(tilt, first, second):
    cup = Cup.apical(tilt=tilt)
    labels = labels_from_contours(FILM, arch(cup, INNER)[::first], arch(cup, OUTER)[::second], view="a4c")
    assert overlap(labels, cup.labels(0.5)).min() > 0.99


def test_a_line_and_a_thickness_leave_the_valve_open():
    cup = Cup.apical(tilt=20)
    anatomy = xstrain.anatomy(labels_from_contours(FILM, arch(cup, INNER), view="a4c", thickness=6), view="a4c")
    assert (anatomy.endocardium - anatomy.epicardium).weighted(anatomy.wall).mean() == pytest.approx(6, abs=0.1)
    np.testing.assert_allclose(cup.own(np.array(long_axis(anatomy))), [[0, 0, 0], [0, 0, INNER[2]]], atol=0.7)


def test_a_free_wall_from_a_line_and_a_thickness():
    cup = Cup.apical(tilt=20)
    line = arch(cup, INNER)[:8]
    labels = labels_from_contours(FILM, line, view="a4c", thickness=5)
    anatomy = xstrain.anatomy(labels, view="a4c", chamber="rv", apex=line[-1])
    np.testing.assert_allclose(long_axis(anatomy), [list(line[n].values()) for n in (0, -1)], atol=1)


def test_contours_lie_on_the_sequences_own_coordinates_and_keep_the_frame():
    sequence = FILM.isel(y=slice(None, None, -1)).transpose("x", "time", "y")
    sequence = sequence.assign_coords({dim: (sequence[dim] / 10).assign_attrs(units="cm") for dim in "yx"})
    points = pd.DataFrame(circle(2.2)) + np.array([1, 0])
    contour = xr.DataArray(points[["x", "y"]].values, {"component": ["x", "y"]}, ("point", "component"))
    labels = labels_from_contours(sequence, contour, view="sax", thickness=9, frame=2)
    xr.align(labels, sequence, join="exact")
    anatomy = xstrain.anatomy(labels, view="sax")
    assert anatomy.frame == 2
    assert anatomy.y.weighted(anatomy.cavity).mean() == pytest.approx(10, abs=0.1)
    assert anatomy.wall.sum() == pytest.approx(np.pi * (31**2 - 22**2), rel=0.01)


def test_contours_on_a_stack_with_a_cap():
    def table(radii):
        return pd.concat(pd.DataFrame(circle(radius, z=8.0 * n)) for n, radius in enumerate(radii))

    sequence = FILM.expand_dims(z=8.0 * np.arange(4))
    labels = labels_from_contours(sequence, table([22, 15]), table([31, 24, 10]), view="sax")
    for value, squares in (1, [22**2, 15**2, 0, 0]), (2, [31**2 - 22**2, 24**2 - 15**2, 10**2, 0]):
        np.testing.assert_allclose((labels == value).sum(("y", "x")) / 4, np.pi * np.array(squares), rtol=0.02)


@pytest.mark.parametrize(
    ("inner", "outside", "cause"),
    [
        (circle(31), {"epicardium": circle(22)}, "swapped"),
        (circle(22), {}, "either an epicardium or"),
        (circle(22), {"thickness": 0}, "positive"),
        (np.column_stack(list(circle(22).values())), {"thickness": 9}, "which axis is which"),
        (pd.DataFrame(circle(22)).iloc[[0, 4, 1, 5, 2, 6, 3, 7]], {"thickness": 9}, "crosses itself"),
        (pd.DataFrame(circle(22)) + 200, {"thickness": 9}, "outside the image"),
        (pd.DataFrame(circle(22))[:2], {"thickness": 9}, "three different points"),
        ([], {"thickness": 9}, "three different points"),
        (circle(np.nan), {"thickness": 9}, "not finite"),
    ],
)
def test_bad_contours_are_refused(inner, outside, cause):
    with pytest.raises(ValueError, match=cause):
        labels_from_contours(FILM, inner, view="sax", **outside)


@pytest.mark.parametrize(
    ("cup", "view", "spacing"),
    [
        (Cup.short_axis(), "sax", 1.3),
        (Cup.apical(tilt=35), "a4c", 0.4),
        (Cup.apical(tilt=200), "a4c", 1.5),
        (Cup.volume(), "sax", (8.5, 1.4, 1.4)),
        (Cup.volume(), "3d", (8.5, 1.4, 1.4)),
        (Cup(np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]), "3d", 1.6),
    ],
)
def test_a_wall_alone_gives_the_cavity_that_it_holds(cup, view, spacing):
    labels = cup.labels(spacing)
    expected = xstrain.anatomy(labels, view=view)
    found = xstrain.anatomy(labels == 2, view=view, myocardium=1, cavity=None)
    inside = expected.wall.values > 0.5
    assert dice(found.cavity > 0.5, expected.cavity > 0.5) > 0.97
    for name in "depth", "height":
        np.testing.assert_allclose(found[name].values[inside], expected[name].values[inside], atol=0.1)


@pytest.mark.parametrize(("cup", "view"), [(Cup.short_axis(), "sax"), (Cup.apical(), "a4c"), (Cup.volume(), "3d")])
def test_a_cavity_alone_grows_a_wall(cup, view):
    labels = cup.labels(1.5 if view == "3d" else 0.6)
    anatomy = xstrain.anatomy(labels.where(labels.isin([1, 4]), 0), view=view, thickness=7)
    assert (anatomy.endocardium - anatomy.epicardium).weighted(anatomy.wall).mean() == pytest.approx(7, abs=0.3)


def test_a_function_sees_an_upright_frame_and_its_labels_land_on_the_sequence():
    truth = Cup.apical().labels()
    sequence = (film(truth) * xr.DataArray([0, 1, 0], dims="time")).isel(y=slice(None, None, -1)).T.chunk(time=1)

    def segment(frame):
        np.testing.assert_array_equal(frame, truth)
        return frame.values

    labels = labels_from_function(sequence, segment, frame=1)
    xr.testing.assert_equal(labels.sortby("y"), truth)
    assert xstrain.anatomy(labels, view="a4c").frame == 1


@pytest.mark.parametrize(
    ("segment", "cause"),
    [(lambda frame: frame.values[1:], "shape"), (lambda frame: frame + 0.3, "whole numbers"), (print, "shape")],
)
def test_a_function_that_returns_no_labels_is_refused(segment, cause):
    with pytest.raises(ValueError, match=cause):
        labels_from_function(FILM, segment)


def clicks_on(labels):
    """The hinges and the apex of an upright cavity."""
    points = nodes(labels)[labels.values == 1]
    (top, left), (bottom, right) = points.min(axis=0), points.max(axis=0)
    return {"hinges": ({"y": bottom, "x": left}, {"y": bottom, "x": right}), "apex": {"y": top, "x": 0}}


@pytest.mark.parametrize("modality", ["echo", "cine"])
def test_three_clicks_are_fitted_to_the_image(modality):
    phantom = simulate(modality, "a4c", frames=2)
    marks = clicks_on(phantom.labels)
    labels = labels_from_clicks(phantom.sequence, **marks, thickness=8.5)
    assert (overlap(labels, phantom.labels) > [0.94, 0.78]).all()
    swapped = labels_from_clicks(phantom.sequence.T, hinges=marks["hinges"][::-1], apex=marks["apex"], thickness=8.5)
    assert overlap(swapped, labels).min() > 0.98
    assert "aha" in xstrain.anatomy(labels, view="a4c", mirrored=False)


@given(st.floats(0, 360), st.floats(1, 3), st.sampled_from([0.0, 0.3]))
def test_three_clicks_stop_at_the_muscle_before_fat_and_lung(tilt, fat, lung):
    cup, grid = Cup.apical(tilt=tilt), blank(1.0)
    across, along = np.moveaxis(cup.own(nodes(grid))[..., 1:], -1, 0)
    blood, muscle, beyond = (np.hypot(across / (24 + gap), along / (78 + gap)) < 1 for gap in (0, 5, 9))
    image = grid.copy(data=np.select([blood, muscle | (across < 0), beyond], [1, 0.4, fat], lung))
    first, apex, second = arch(cup, INNER, 3)
    labels = labels_from_clicks(image, hinges=(first, second), apex=apex, modality="cine")
    assert dice(labels.values == 1, blood & (along > 0)) > 0.95
    assert beyond[labels.values == 2].mean() > 0.97


def test_clicks_that_outline_no_ventricle_are_refused():
    sequence = film(ring()) * xr.DataArray([1, 0, 1], dims="time")
    hinges = {"y": 30, "x": -20}, {"y": 30, "x": 20}
    for options, cause in (
        ({"apex": {"y": 28, "x": 0}}, "do not outline"),
        ({"apex": {"y": -300, "x": 0}}, "outside the image"),
        ({"apex": {"y": -40, "x": 0}, "modality": "tagged"}, "modality"),
        ({"apex": {"y": -40, "x": 0}, "frame": 3}, "from 0 to 2"),
        ({"apex": {"y": -40, "x": 0}, "frame": 1}, "blank"),
    ):
        with pytest.raises(ValueError, match=cause):
            labels_from_clicks(sequence.assign_attrs(modality="echo"), hinges=hinges, **options)


@pytest.mark.parametrize(("heart", "level"), [("healthy", "mid"), ("healthy", "apical"), ("dilated", "basal")])
def test_the_watershed_finds_the_wall_from_a_click_or_two(heart, level):
    phantom = simulate("cine", "sax", heart, frames=2, level=level)
    y, x = nodes(phantom.labels)[phantom.labels.values == 1].mean(axis=0)
    click = {"y": y + 3, "x": x - 4}
    labels = labels_from_watershed(phantom.sequence, click)
    assert (overlap(labels, phantom.labels) > [0.95, 0.85]).all()
    wall = {"y": y, "x": nodes(phantom.labels)[phantom.labels.values == 2][:, 1].max() - 4}
    assert (overlap(labels_from_watershed(phantom.sequence, click, wall), phantom.labels) > [0.95, 0.85]).all()
    other = (40 * phantom.sequence.astype(float) + 7).isel(x=slice(None, None, -1)).T
    assert overlap(labels_from_watershed(other, click), labels).min() > 0.95


def test_the_watershed_refuses_what_it_cannot_flood():
    phantom = simulate("cine", "sax", frames=2)
    sequence, (y, x) = phantom.sequence, nodes(phantom.labels)[phantom.labels.values == 1].mean(axis=0)
    for images, click, cause in (
        (sequence * 0, {"y": y, "x": x}, "blank"),
        (sequence, {"y": y, "x": x + 26}, "No round pool"),
        (sequence.assign_attrs(modality="echo"), {"y": y, "x": x}, "needs cine"),
        (sequence.expand_dims(z=[0.0, 8.0]), {"y": y, "x": x}, "one slice"),
        (sequence.assign_coords(x=sequence.x.assign_attrs(units="pixel")), {"y": y, "x": x}, "pixel spacing"),
    ):
        with pytest.raises(ValueError, match=cause):
            labels_from_watershed(images, click)
