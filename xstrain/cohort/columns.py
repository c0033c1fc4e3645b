"""What each column of a table means, and CSV exports that come with that dictionary."""

from pathlib import Path

import pandas as pd

import xstrain
from xstrain.exam.tree import CONFIDENCE, LEFT_OUT
from xstrain.io.atomic import drafts
from xstrain.io.formats import Source

FIELDS = ["long_name", "units", "layer", "definition"]
COLUMNS = {
    "subject": "The ID from the table of subjects, or the pseudonym of a patient's folder.",
    "status": "done, failed, or rejected by the reviewer. Only a subject that is done has numbers.",
    "error": "Why the subject failed. Files are called <sequence> and <labels>.",
    "warnings": "What xstrain warned of while measuring the subject.",
    "review": "accepted, rejected or retraced; outdated if the numbers have changed since; empty if not reviewed.",
    "comment": "The reviewer's remark.",
    "doubt": "From 0 to 1: how much the subject needs review. It ranks subjects, and is not a probability.",
    "doubts": "The main reasons for that doubt.",
    "settings": "The settings that were given, as JSON.",
    "xstrain_version": "The version of xstrain that measured the subject.",
    "result": "The name of the subject's curves in the store.",
}
COVARIATE = "A covariate of your own, as you gave it."


def dictionary(table: pd.DataFrame) -> pd.DataFrame:
    """Explain the columns of a cohort's table.

    Parameters
    ----------
    table
        From `run` or `table`, or any selection of its rows and columns.

    Returns
    -------
    pandas.DataFrame
        For each column, its `long_name`, `units`, `layer` and `definition`.

    Examples
    --------
    >>> xstrain.cohort.dictionary(xstrain.cohort.table("study.zarr")).loc["gls", "units"]
    '%'
    """
    names = [*filter(None, table.index.names), *table.columns]
    measured = xstrain.measures.dictionary(names, layer=table.attrs.get("layer")).reindex(names)
    own = {name: {"long_name": name.replace("_", " "), "definition": text} for name, text in COLUMNS.items()}
    own |= {"confidence": CONFIDENCE, "left_out": LEFT_OUT}
    found = pd.DataFrame(own).T.reindex(names).combine_first(measured).reindex(names, columns=FIELDS)
    units = pd.Series(table.attrs.get("units", {}), dtype=object)
    found["units"] = units.reindex(names).fillna(found["units"])
    return found.fillna({"definition": COVARIATE}).fillna("").rename_axis("column")


def to_csv(table: pd.DataFrame, path: Source, *, overwrite: bool = False) -> Path:
    """Save a table as CSV, and its `dictionary` beside it: `indices.columns.csv` for `indices.csv`.

    Parameters
    ----------
    table
        From `run` or `table`.
    path, overwrite
        The table's file, and whether the two files may exist already.

    Returns
    -------
    pathlib.Path
        The table's file.

    Examples
    --------
    >>> path = xstrain.cohort.to_csv(xstrain.cohort.table("study.zarr"), "indices.csv")
    >>> dictionary_path(path).exists()
    True
    """
    path = Path(path).expanduser()
    with drafts([path, dictionary_path(path)], overwrite) as (rows, columns):
        xstrain.io.to_csv(table, rows)
        xstrain.io.to_csv(dictionary(table), columns)
    return path


def dictionary_path(path: Path) -> Path:
    """Where the dictionary of a CSV file goes."""
    return path.with_suffix(".columns.csv")
