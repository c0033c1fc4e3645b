"""The band of image that is read with the wall."""

import numpy as np
import pytest
import xarray as xr

import xstrain
from xstrain.tracking.region import WallRegion


@pytest.mark.parametrize("thickness", [3, 12])
def test_the_distance_past_the_base_does_not_depend_on_the_thickness(thickness):
    """Two straight walls run from a round apex to a base at y = 50."""
    y, x = np.arange(-45, 75, 0.5), np.arange(-45, 45, 0.5)
    radius = np.hypot(y.clip(max=0)[:, None], x)
    labels = np.select([radius < 22, radius < 22 + thickness], [1, 2]) * (y < 50)[:, None]
    region = WallRegion.of(xstrain.anatomy(xr.DataArray(labels, {"y": y, "x": x}, ("y", "x")), view="a4c"), 1.0)
    points = np.array([[50 + past, 22 + thickness / 2] for past in (-5, 0, 5)])
    np.testing.assert_allclose(region.grid.sample(region.past_base, points), [-5, 0, 5], atol=1)
    assert region.band(2, 0, 10)[region.wall > 0.9].mean() > 0.85


def test_a_band_of_no_width_is_empty(anatomy):
    assert not WallRegion.of(anatomy, 1.0).band(-7, -7, 10).any()
