"""The table of subjects: who they are, where their files lie, and their own settings."""

import csv
import difflib
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from xstrain.cohort.files import FILES, NEEDED
from xstrain.cohort.settings import SETTINGS
from xstrain.io.places import Location

REQUIRED = ("subject", *NEEDED)
OPTIONAL = (*(name for name in FILES if name not in NEEDED), *SETTINGS)
NO_VALUE = ("na", "n/a", "nan")  # how R, people and NumPy write an empty cell. An ID is always taken as it is.
HEADER_WITHIN = 50  # lines


def read_subjects(subjects: pd.DataFrame | Location, encoding: str = "utf-8-sig") -> pd.DataFrame:
    """A table of subjects, indexed by their IDs as text, with absolute paths.

    It needs the columns `subject`, `sequence` and `labels`. Paths in a CSV file start from its folder. `second_labels`
    and columns named after a setting apply to their row; others, such as a diagnosis, never reach a store.
    """
    if isinstance(subjects, pd.DataFrame):
        named = _name(subjects.index.name) == "subject" and "subject" not in map(_name, subjects.columns)
        table, folder = subjects.reset_index(drop=not named), Path.cwd()
    else:
        path = Path(subjects).expanduser().absolute()
        table, folder = _read_csv(path, encoding), path.parent
    table = table.rename(columns=lambda name: _name(name) if _name(name) in (*REQUIRED, *OPTIONAL) else name)
    _check_columns([str(name) for name in table.columns])
    if table.empty:
        raise ValueError("The table lists no subjects.")
    names = [_identifier(value, row) for row, value in table["subject"].items()]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"Subjects {', '.join(map(repr, repeated[:5]))} are listed more than once. "
            "Give each exam an ID of its own, such as '007-a4c'."
        )
    paths = {name: [_absolute(cell, folder) for cell in table[name]] for name in FILES if name in table}
    return table.drop(columns="subject").set_axis(pd.Index(names, name="subject")).assign(**paths)


def rows(table: pd.DataFrame) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each subject, with the files and settings that its row fills in."""
    known = [name for name in (*FILES, *SETTINGS) if name in table]
    for subject, *cells in table[known].itertuples(name=None):
        yield subject, {name: cell for name, cell in zip(known, cells, strict=True) if not _unset(cell)}


def _read_csv(path: Path, encoding: str) -> pd.DataFrame:
    """Every cell as text, indexed by its line. The header's own delimiter is the file's."""
    try:
        lines = list(io.StringIO(path.read_text(encoding)))
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding.removesuffix('-sig')} text. Save it as 'CSV UTF-8', or give its encoding, "
            "such as cp1252 or utf-16."
        ) from None
    except LookupError:
        raise ValueError(f"Unknown encoding {encoding!r}. Usual ones are utf-8, cp1252 and utf-16.") from None
    for start, line in enumerate(lines[:HEADER_WITHIN]):
        for delimiter in ",;\t|":
            if {*map(_name, line.split(delimiter))} >= set(REQUIRED):
                return _cells(path, lines[start:], start, delimiter)
    raise ValueError(f"{path} has no header with the columns {', '.join(REQUIRED)} in its first {HEADER_WITHIN} lines.")


def _cells(path: Path, lines: list[str], skipped: int, delimiter: str) -> pd.DataFrame:
    reader, found = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), {}
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                found[f"line {skipped + reader.line_num}"] = [cell.strip() for cell in cells]
    except csv.Error as error:
        raise ValueError(f"{path}, line {skipped + reader.line_num}: {error}. Is a quote left open?") from None
    header = found.pop(next(iter(found)))
    for line, cells in found.items():
        if any(cells[len(header) :]):
            raise ValueError(f"{path}, {line}: more cells than columns. Quote any cell that holds {delimiter!r}.")
    padded = [(cells + [""] * len(header))[: len(header)] for cells in found.values()]
    return pd.DataFrame(padded, list(found), header, dtype=object).loc[:, [bool(name) for name in header]]


def _check_columns(names: list[str]) -> None:
    if missing := [name for name in REQUIRED if name not in names]:
        raise ValueError(f"The table lacks the column {' and '.join(missing)}; it has {', '.join(names)}.")
    for name, count in Counter(names).items():
        if name in (*REQUIRED, *OPTIONAL):
            if count > 1:
                raise ValueError(f"The table has {count} columns called {name!r}.")
        elif like := difflib.get_close_matches(_name(name), OPTIONAL, 1, 0.75):
            warnings.warn(f"Column {name!r} is ignored. If it is the setting {like[0]!r}, rename it.", stacklevel=4)


def _name(column: Any) -> str:
    return re.sub(r"[\s_-]+", "_", str(column).strip().strip('"').strip().lower())


def _identifier(value: Any, row: Any) -> str:
    if _empty(value):
        raise ValueError(f"The table has no subject in {row if isinstance(row, str) else f'row {row}'}.")
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    return re.sub(r'^="(.*)"$', r"\1", text)  # how exports keep a spreadsheet from dropping the zeros of 007


def _absolute(cell: Any, folder: Path) -> str:
    if _unset(cell):
        return ""
    text = str(cell).strip()
    return text if "://" in text else str(folder / Path(text.replace("\\", "/")).expanduser())


def _unset(cell: Any) -> bool:
    return _empty(cell) or (isinstance(cell, str) and cell.strip().lower() in NO_VALUE)


def _empty(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else pd.isna(cell) is True
