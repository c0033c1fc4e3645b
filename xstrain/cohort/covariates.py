"""The user's own facts about each subject, such as age or group. Only those that are named reach a store."""

import re
import warnings
from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd

from xstrain.cohort.sheets import column_name
from xstrain.cohort.subjects import PATHS, unset
from xstrain.exam.settings import number

AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")  # a decimal comma, or thousands


def chosen(table: pd.DataFrame, names: Sequence[str], subjects: Collection[str]) -> dict[str, dict[str, Any]]:
    """For each named column of a table that is indexed by subject, the subjects' values."""
    offered = {column_name(name): name for name in table.columns if column_name(name) not in PATHS}
    if not names or any(column_name(name) not in offered for name in names):
        raise ValueError(f"Choose covariates from the table's columns: {', '.join(map(str, offered.values()))}.")
    if absent := sorted(set(subjects) - set(table.index)):
        warnings.warn(f"{len(absent)} subjects have no row of covariates, such as {absent[0]!r}.", stacklevel=4)
    listed = table[table.index.isin(subjects)]
    return {name: _values(listed[offered[column_name(name)]], name) for name in names}


def _values(column: pd.Series, name: str) -> dict[str, Any]:
    """Numbers if every cell is one, or else text. A subject's rows must agree."""
    if column.ndim > 1:
        raise ValueError(f"The table has several columns called {name!r}.")
    cells = [(str(subject), str(cell).strip()) for subject, cell in column.items() if not unset(cell)]
    values: dict[str, Any] = {}
    for (subject, _), value in zip(cells, _numbers([text for _, text in cells], name), strict=True):
        if values.setdefault(subject, value) != value:
            raise ValueError(f"The rows of subject {subject!r} differ in their {name}.")
    return values


def _numbers(texts: list[str], name: str) -> Sequence[Any]:
    if any(re.match(r"0\d", text) or "_" in text for text in texts):  # codes, such as site 007
        return texts
    try:
        numbers = [number(text) for text in texts]
    except ValueError:
        return texts
    commas = [text for text in texts if "," in text]
    if commas and all(map(AMBIGUOUS.fullmatch, commas)):
        raise ValueError(
            f"In {name}, {commas[0]!r} could have a decimal comma or group thousands. Write it with a point."
        )
    return numbers
