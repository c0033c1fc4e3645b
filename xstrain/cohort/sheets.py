"""A table as people save it, in CSV or Excel's format: every cell as text, under the row that is its header."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd

HEADER_WITHIN = 50  # lines
WORKBOOKS = (".xlsx", ".xlsm")
OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")

Lines = Iterable[tuple[int, list[str]]]


def read_sheet(path: Path, required: Collection[str], encoding: str) -> pd.DataFrame:
    """The first table with the `required` columns, indexed by its lines."""
    if path.suffix.lower() in OTHER_WORKBOOKS:
        raise ValueError(f"{path} is a {path.suffix} workbook, which cannot be read. Save it as .xlsx or as CSV.")
    found = _workbook(path, required) if path.suffix.lower() in WORKBOOKS else _csv(path, required, encoding)
    if found is None:
        raise ValueError(
            f"{path} has no header with the column{'s' * (len(required) > 1)} {', '.join(required)} "
            f"in its first {HEADER_WITHIN} lines."
        )
    return found


def column_name(column: Any) -> str:
    """A header's cell, whatever its case and spacing."""
    return re.sub(r"[\s_-]+", "_", str(column).strip().strip('"').strip().lower())


def _csv(path: Path, required: Collection[str], encoding: str) -> pd.DataFrame | None:
    """The header's own delimiter is the file's."""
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
            if _is_header(line.split(delimiter), required):
                reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
                try:
                    rows = [(start + reader.line_num, cells) for cells in reader]
                except csv.Error as error:
                    raise ValueError(
                        f"{path}, line {start + reader.line_num}: {error}. Is a quote left open?"
                    ) from None
                return _table(path, rows, f"Quote any cell that holds {delimiter!r}.")
    return None


def _workbook(path: Path, required: Collection[str]) -> pd.DataFrame | None:
    from openpyxl import load_workbook

    try:
        workbook = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (BadZipFile, KeyError):
        raise ValueError(f"{path} is damaged, protected by a password, or not an Excel workbook.") from None
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some programs declare too few
        rows = [(number, [_shown(cell) for cell in row]) for number, row in enumerate(sheet.rows, 1)]
        for start, (_, cells) in enumerate(rows[:HEADER_WITHIN]):
            if _is_header(cells, required):
                return _table(path, [(number, own[: len(cells)]) for number, own in rows[start:]], "")
    return None


def _shown(cell: Any) -> str:
    """A cell's value. An ID that is the number 7, formatted as 007, is 007."""
    if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):
        return f"{cell.value:0{len(cell.number_format)}}"
    if isinstance(cell.value, datetime) and cell.value.time() == time():
        return cell.value.date().isoformat()
    return "" if cell.value is None else str(cell.value)


def _is_header(cells: list[str], required: Collection[str]) -> bool:
    return len(cells) > 1 and {*map(column_name, cells)} >= set(required)


def _table(path: Path, lines: Lines, remedy: str) -> pd.DataFrame:
    found = dict(_filled(lines))
    header = found.pop(next(iter(found)))
    for line, cells in found.items():
        if any(cells[len(header) :]):
            raise ValueError(f"{path}, {line}: more cells than columns. {remedy}")
    padded = [(cells + [""] * len(header))[: len(header)] for cells in found.values()]
    return pd.DataFrame(padded, list(found), header, dtype=object).loc[:, [bool(name) for name in header]]


def _filled(lines: Lines) -> Iterator[tuple[str, list[str]]]:
    for number, cells in lines:
        if any(stripped := [cell.strip() for cell in cells]):
            yield f"line {number}", stripped
