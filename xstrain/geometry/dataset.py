"""The anatomy's arrays as a Dataset."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from xstrain.coordinates import SPACE, coords_of, units
from xstrain.grid import Grid

_DIRECTIONS = {"3d": ("radial", "circumferential", "longitudinal"), "sax": ("radial", "circumferential")}


def labelled(fields: Mapping[str, np.ndarray], grid: Grid, labels: xr.DataArray, attrs: dict[str, Any]) -> xr.Dataset:
    dims, length = SPACE[-labels.ndim :], "pixel" if units(labels, "x") == "pixel" else "mm"
    coords = coords_of(grid, length) | ({"z": labels["z"].variable} if len(dims) > grid.ndim else {})
    directions = _DIRECTIONS.get(attrs["view"], ("radial", "longitudinal"))
    names = {"direction": np.array(directions, object), "component": np.array(SPACE[-grid.ndim :], object)}
    unit = {"endocardium": length, "epicardium": length, "angle": "degrees"}
    variables = {
        name: ((*dims, "direction", "component")[: values.ndim], values, {"units": unit[name]} if name in unit else {})
        for name, values in fields.items()
    }
    return xr.Dataset(variables, names | coords, attrs)
