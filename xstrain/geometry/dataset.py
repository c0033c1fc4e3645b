"""The anatomy's arrays as a Dataset."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import xarray as xr
from xarray.indexes import PandasIndex

from xstrain.coordinates import SPACE, units
from xstrain.grid import Grid

_DIRECTIONS = {"3d": ("radial", "circumferential", "longitudinal"), "sax": ("radial", "circumferential")}


def labelled(fields: Mapping[str, np.ndarray], grid: Grid, labels: xr.DataArray, attrs: dict[str, Any]) -> xr.Dataset:
    dims, length = SPACE[-labels.ndim :], "pixel" if units(labels, "x") == "pixel" else "mm"
    axes = {dim: (values, {"units": length}) for dim, values in zip(SPACE[-grid.ndim :], grid.axes(), strict=True)}
    if len(dims) > grid.ndim:
        axes["z"] = labels["z"].values, labels["z"].attrs
    # Ready-made indexes spare xarray a search for conflicts, which is slow beside a 2-D anatomy itself.
    names, indexes = _names(attrs["view"]), {dim: PandasIndex(values, dim) for dim, (values, _) in axes.items()}
    coords: dict[Any, Any] = {dim: xr.IndexVariable(dim, indexes[dim].index, axes[dim][1]) for dim in axes}
    unit = {"endocardium": length, "epicardium": length, "angle": "degrees"}
    variables = {
        name: xr.Variable(
            (*dims, "direction", "component")[: values.ndim], values, {"units": unit[name]} if name in unit else None
        )
        for name, values in fields.items()
    }
    return xr.Dataset(variables, xr.Coordinates(names[0] | coords, names[1] | indexes), attrs)


@cache
def _names(view: str) -> tuple[dict[Any, Any], dict[Any, Any]]:
    directions, components = _DIRECTIONS.get(view, ("radial", "longitudinal")), SPACE if view == "3d" else SPACE[1:]
    names = xr.Coordinates({"direction": np.array(directions, object), "component": np.array(components, object)})
    return dict(names.variables), dict(names.xindexes)
