"""Results as tidy tables."""

import csv
import math
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from xstrain.io.atomic import drafts
from xstrain.io.formats import Source

MOST_ROWS = 10**7
FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def to_csv(
    result: xr.Dataset | xr.DataArray | pd.DataFrame | pd.Series, path: Source, *, overwrite: bool = False
) -> Path:
    """Write segments, peaks, indices or any other result as CSV: a column for each dim and for each variable.

    What was not measured is left empty. Where frame times are unknown, the `time` column is called `frame`.

    Parameters
    ----------
    result
        A measure, or a pandas table. Text that a spreadsheet would run as a formula gets a leading `'`.
    path
        The file to write. It appears only once it is complete.
    overwrite
        Whether to replace a file that is there.

    Returns
    -------
    pathlib.Path
        The file.

    Examples
    --------
    >>> peaks = xr.DataArray([-18.5, np.nan], {"segment": [3, 9]}, name="longitudinal")
    >>> print(to_csv(peaks, "peaks.csv").read_text())
    "segment","longitudinal"
    3,-18.5
    9,""
    """
    path = Path(path).expanduser()
    with drafts([path], overwrite) as (draft,):
        table = pd.DataFrame(result) if isinstance(result, pd.DataFrame | pd.Series) else _tidy(result)
        counts_rows = not any(table.index.names) and pd.api.types.is_integer_dtype(table.index)
        table = table.reset_index(drop=counts_rows).rename(columns=_as_text)
        words = table.select_dtypes(exclude=["number", "bool"])
        table[words.columns] = words.astype(object).map(_as_text)
        text = table.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        draft.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))  # Excel needs the mark to see UTF-8
    return path


def _tidy(result: xr.Dataset | xr.DataArray) -> pd.DataFrame:
    if isinstance(result, xr.DataArray):
        result = result.to_dataset(name=result.name or "value")
    if not isinstance(result, xr.Dataset):
        raise TypeError(f"Expected a Dataset, a DataArray or a pandas table, not a {type(result).__name__}.")
    if "displacement" in result and "direction" in result.dims:
        raise ValueError("A motion is not a table. Write a measure of it, such as .strain.ahasegments().")
    if (rows := math.prod(result.sizes.values())) > MOST_ROWS:
        raise ValueError(f"The table would have {rows:,} rows, and the limit is {MOST_ROWS:,}. Select part of it.")
    result = result.compute()
    if "time" in result.coords and result["time"].attrs.get("units") == "frame":
        result = result.rename(time="frame")
    if not result.dims:
        return result.expand_dims("row").to_dataframe().reset_index(drop=True)
    widest = max(result.data_vars.values(), key=lambda variable: variable.ndim, default=result)
    table = result.to_dataframe(list(dict.fromkeys([*widest.dims, *result.dims])))
    return table[sorted(table.columns, key=lambda name: name not in result.coords)]


def _as_text(cell: Any) -> Any:
    """Spreadsheets run text that starts like a formula, even in quotes."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS) else cell
