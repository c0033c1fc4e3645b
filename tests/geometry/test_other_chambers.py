"""The right ventricle's free wall and the left atrium, from a tracing to strain, against motion that is a formula."""

import numpy as np
import pytest
import xarray as xr
from textures import filmed

import xstrain
from xstrain.geometry import labels_from_contours

TIMES = np.linspace(0, 0.35, 9)


def arc(centre, radius, swelling=0.0, sliding=0.0, grading=0.0):
    """A film of a wall along a circle, whose angles run from +x towards +y. It keeps its volume, as muscle does.

    By the last frame, the stretch along its midline is (1 + swelling) (1 + sliding + grading × angle).
    """

    def backward(points, time):
        size, linear, square = time / TIMES[-1] * np.array([swelling, sliding, grading]) + [1, 1, 0]
        y, x = np.moveaxis(points - centre, -1, 0)
        turn = np.arctan2(y, x)
        angle = 2 * turn / (linear + np.sqrt(np.maximum(linear**2 + 2 * square * turn, 0)))
        reach = radius + (np.hypot(y, x) - size * radius) * (size * (linear + square * angle)) ** 2
        return centre + reach[..., None] * np.stack([np.sin(angle), np.cos(angle)], axis=-1)

    return filmed(backward, TIMES)[0]


@pytest.fixture(scope="module")
def free_wall():
    """A tracing from the base, at 0.6 radians, to the apex at -0.6. Each segment spans about 0.4."""
    sequence = arc(np.array([0, -40]), 58, sliding=-0.22, grading=-0.1)
    angles = np.linspace(0.6, -0.6, 9)
    inner, outer = ({"y": radius * np.sin(angles), "x": radius * np.cos(angles) - 40} for radius in (56, 60))
    return sequence, labels_from_contours(sequence, inner, outer, view="a4c"), {dim: inner[dim][-1] for dim in "yx"}


def test_the_free_wall_shortens_most_at_its_base(free_wall):
    sequence, labels, apex = free_wall
    motion = sequence.strain.track(xstrain.anatomy(labels, view="a4c", chamber="rv", apex=apex))
    np.testing.assert_allclose(motion.strain.ahasegments()["longitudinal"][-1], [-26, -22, -18], atol=1.5)
    assert motion.strain.global_strain()["longitudinal"][-1] == pytest.approx(-22, abs=1)


@pytest.mark.parametrize(("factor", "units"), [(1, "mm"), (0.1, "mm"), (3, "pixel")])
def test_a_free_wall_is_sized_by_its_length_and_not_by_the_sliver_inside_it(free_wall, factor, units):
    _, labels, apex = free_wall
    labels = labels.assign_coords({dim: (dim, factor * labels[dim].values, {"units": units}) for dim in "yx"})
    anatomy = xstrain.anatomy(labels, view="a4c", chamber="rv", apex={dim: factor * apex[dim] for dim in "yx"})
    assert anatomy.attrs["scale"] == pytest.approx(factor, rel=0.2)


def test_the_atrium_lengthens_as_it_fills():
    sequence = arc(np.zeros(2), 21.5, swelling=0.35)
    within = np.hypot(sequence["y"], sequence["x"]) < 20
    labels = within * xr.where(sequence["y"] > -14, 3, 1)  # as in CAMUS, the ventricle's label closes the valve
    motion = sequence.strain.track(xstrain.anatomy(labels, view="a4c", chamber="la", cavity=3, thickness=3))
    assert motion.strain.global_strain()["longitudinal"][-1] == pytest.approx(35, abs=1.5)
