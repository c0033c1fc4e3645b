"""A row of indices as the viewer and the report list it."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from xstrain.plot import inputs

HEADLINE = {"gls": "GLS", "gcs": "GCS", "grs": "GRS", "ejection_fraction": "EF", "lasr": "LASr", "rvfwls": "RVFWLS"}
_REMARKS = {"notes": "Notes", "left_out": "Left out"}
_NEXT_VIEW = re.compile(r"(?<=\.) (?=(a[234]c|sax|3d)[\w ,]*: )")  # where the notes on another view begin
_INTERVAL = 1.96  # standard deviations either side


def listed(row: xr.Dataset) -> dict[str, Any]:
    """What `indices.html` shows: every index that has a value, and the row's words in full."""
    values = {str(name): variable.item() for name, variable in row.data_vars.items() if not variable.ndim}
    texts = {name: value for name, value in values.items() if isinstance(value, str)}
    indices = [
        _index(name, values, inputs.name_of(name, row), row[name].attrs)
        for name, value in values.items()
        if name not in texts and np.isfinite(value) and not name.endswith("_uncertainty")
    ]
    return {
        "indices": indices,
        "headline": headline(values),
        "remarks": {heading: _NEXT_VIEW.sub("\n", texts.get(name, "")) for name, heading in _REMARKS.items()},
        "facts": [f"{inputs.name_of(name)}: {text}" for name, text in texts.items() if text and name not in _REMARKS],
    }


def headline(values: Mapping[str, Any]) -> list[dict[str, str]]:
    """The few indices that clinics read first, of those that have a value."""
    known = [name for name in HEADLINE if np.isfinite(values.get(name, np.nan))]
    return [_index(name, values, HEADLINE[name], {"units": "%"}) | {"short": HEADLINE[name]} for name in known]


def words(row: Mapping[str, Any], name: str) -> str:
    """A column of text in a table's row, where an empty cell may be NaN."""
    return value if isinstance(value := row.get(name), str) else ""


def _index(variable: str, values: Mapping[str, Any], name: str, attrs: Mapping[Any, Any]) -> dict[str, str]:
    value, unit = values[variable], inputs.unit_sign(attrs.get("units"))
    decimals = 0 if isinstance(value, int) else 3 if unit == "s" else 2 if unit in ("", "1/s") else 1
    reach = _INTERVAL * values.get(f"{variable}_uncertainty", np.nan)
    low, middle, high = (inputs.with_minus(f"{at:z.{decimals}f}") for at in (value - reach, value, value + reach))
    return {
        "variable": variable,
        "name": name,
        "value": middle,
        "unit": unit,
        "interval": f"{low} to {high}" if np.isfinite(reach) else "",
        "definition": attrs.get("definition", ""),
    }
