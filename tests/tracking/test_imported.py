"""A displacement field of the user's own is measured like a tracked one."""

import numpy as np
import pytest
import xarray as xr
from textures import INNER, OUTER, filmed

from xstrain.tracking import motion_from_displacement

TIMES = np.linspace(0, 0.3, 4)


@pytest.fixture(scope="module")
def ring():
    return filmed(lambda points, time: points, TIMES[:2])[1]


def shrinking(step=2.0):
    """Every length falls by 20% in all."""
    axis = np.arange(-40, 41, step)
    nodes = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1)
    values = -0.2 * np.multiply.outer(TIMES / TIMES[-1], nodes)
    return xr.DataArray(values, {"time": TIMES, "y": axis, "x": axis, "component": ["y", "x"]})


def in_metres(field):
    return (field / 1e3).assign_coords({dim: (dim, field[dim].values / 1e3, {"units": "m"}) for dim in "yx"})


def in_the_muscle(field):
    radius = np.hypot(field["y"], field["x"])
    return field.where((radius > INNER) & (radius < OUTER))


def rearranged(field):
    return field.isel(y=slice(None, None, -1), component=[1, 0]).transpose("component", "x", "time", "y").chunk()


@pytest.mark.parametrize("given", [lambda field: field, in_metres, in_the_muscle, rearranged])
def test_strain_is_that_of_the_field(ring, given):
    strain = motion_from_displacement(given(shrinking()), ring).strain.global_strain()
    np.testing.assert_allclose([strain["radial"][-1], strain["circumferential"][-1]], -20, atol=0.1)


def test_unknown_wall_is_not_measured(ring):
    field = shrinking()
    measured = motion_from_displacement(field.where(field["x"] > 0), ring)["measured"].where(ring["wall"] > 0.5)
    assert measured.sel(x=slice(2, None)).min() == 1
    assert measured.sel(x=slice(None, 0)).max() == 0


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda field: field[1:], "must be 0 on the anatomy's frame"),
        (lambda field: field.drop_vars("component"), "'component' coordinate"),
        (lambda field: field[0], "with dims"),
        (lambda field: field.assign_attrs(units="pixel"), "is in pixel"),
        (lambda field: field.assign_coords(x=field["x"] + 500), "unknown all over"),
    ],
)
def test_bad_fields(ring, spoil, message):
    with pytest.raises(ValueError, match=message):
        motion_from_displacement(spoil(shrinking()), ring)
