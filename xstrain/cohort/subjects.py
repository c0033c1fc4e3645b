"""The subjects of a cohort: who they are, where their files lie, and their own settings."""

import difflib
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from xstrain.cohort.sheets import column_name, read_sheet
from xstrain.exam.settings import FILES, SETTINGS, TRACINGS
from xstrain.io.places import Location, Place

REQUIRED = ("subject", "sequence")
OPTIONAL = (*TRACINGS, *SETTINGS)
PATHS = (*FILES, "model")
FROM_FOLDER = "from_folder"  # a column, since a join or a saved copy would lose an attribute
NO_VALUE = ("na", "n/a", "nan")  # how R, people and NumPy write an empty cell. An ID is always taken as it is.
NOT_PATIENTS = (".", "__", "$RECYCLE.BIN", "System Volume Information", "lost+found")  # how their names start
TRACING_WORDS = re.compile(r"label|mask|segmentation|contour|tracing|^seg$|^gt$|ground_truth")


def read_subjects(subjects: pd.DataFrame | Location, encoding: str = "utf-8-sig") -> pd.DataFrame:
    """List the subjects of a cohort.

    Parameters
    ----------
    subjects
        A folder with a subfolder for each patient; or a DataFrame, CSV file or Excel workbook with the columns
        `subject` and `sequence`. Paths in a file start from its folder. `labels`, `second_labels` and columns named
        after a setting apply to their row. A patient may have several rows.
    encoding
        Of a CSV file.

    Returns
    -------
    pandas.DataFrame
        Indexed by the IDs as text, with absolute paths. For a folder, the IDs are the names of its subfolders, and
        the column `from_folder` tells `run` to replace them by pseudonyms.

    Examples
    --------
    >>> _ = Path("subjects.csv").write_text("Subject;Sequence;Age\\n007;scans/a.dcm;61")
    >>> xstrain.cohort.read_subjects("subjects.csv").index.tolist()
    ['007']
    """
    if not isinstance(subjects, pd.DataFrame) and Path(subjects).expanduser().is_dir():
        return _folders(Path(subjects).expanduser().absolute())
    table = by_subject(subjects, REQUIRED, encoding)
    table = table.rename(columns=lambda name: column_name(name) if column_name(name) in (*FILES, *OPTIONAL) else name)
    _check_columns([str(name) for name in table.columns])
    folder = Path.cwd() if isinstance(subjects, pd.DataFrame) else Path(subjects).expanduser().absolute().parent
    return table.assign(**{name: [absolute(cell, folder) for cell in table[name]] for name in PATHS if name in table})


def by_subject(source: pd.DataFrame | Location, required: tuple[str, ...], encoding: str) -> pd.DataFrame:
    """Any table with a `subject` column, indexed by that."""
    if isinstance(source, pd.DataFrame):
        named = column_name(source.index.name) == "subject" and "subject" not in map(column_name, source.columns)
        table = source.reset_index(drop=not named)
    else:
        table = read_sheet(Path(source).expanduser().absolute(), required, encoding)
    names = [column_name(name) for name in table.columns]
    if missing := [name for name in required if name not in names]:
        raise ValueError(f"The table lacks the column {' and '.join(missing)}; it has {', '.join(names)}.")
    if names.count("subject") > 1:
        raise ValueError(f"The table has {names.count('subject')} columns called 'subject'.")
    if table.empty:
        raise ValueError("The table lists no subjects.")
    column = table.columns[names.index("subject")]
    identifiers = [_identifier(value, row) for row, value in table[column].items()]
    return table.drop(columns=column).set_axis(pd.Index(identifiers, name="subject"))


def rows(table: pd.DataFrame, shared: Mapping[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """For each subject, the files and settings that its rows fill in, over the shared ones."""
    known, found = [name for name in (*FILES, *SETTINGS) if name in table], defaultdict(list)
    for subject, *cells in table[known].itertuples(name=None):
        own = {name: cell for name, cell in zip(known, cells, strict=True) if not unset(cell)}
        found[subject].append({**shared, **own})
    if repeated := [subject for subject, own in found.items() if len(set(map(_purpose, own))) < len(own)]:
        raise ValueError(
            f"Subjects {', '.join(map(repr, repeated[:5]))} are listed more than once for the same view. A patient's "
            "rows are combined, so give a repeated exam an ID of its own, such as '007-follow-up'."
        )
    return dict(found)


def absolute(cell: Any, folder: Path) -> str:
    """A cell's path or URL, which any worker can use."""
    if unset(cell):
        return ""
    text = str(cell).strip()
    return text if "://" in text else str(folder / Path(text.replace("\\", "/")).expanduser())


def unset(cell: Any) -> bool:
    """Whether a cell is empty, or says that it is."""
    return _empty(cell) or (isinstance(cell, str) and cell.strip().lower() in NO_VALUE)


def _purpose(row: Mapping[str, Any]) -> tuple[str, ...]:
    """What two rows of one patient must differ in."""
    names = ("view",) if "view" in row else ("sequence", "series")
    return *(str(row.get(name)).strip().lower() for name in names), str(row.get("chamber", "lv")).strip().lower()


def _folders(folder: Path) -> pd.DataFrame:
    def is_patient(path: Path) -> bool:
        if path.name.startswith(NOT_PATIENTS) or path.is_file():  # a link to an unmounted drive is a patient still
            return False
        return not (path.is_dir() and (Place.of(path).attributes() or {}).get("xstrain_kind") == "cohort")

    patients = sorted(filter(is_patient, folder.iterdir()))
    if not patients:
        raise FileNotFoundError(
            f"{folder} has no subfolders, and a cohort needs one for each patient. Is its drive mounted? "
            "For one patient's exam, use xstrain.analyse, or the command without 'cohort'."
        )
    table = pd.DataFrame({"sequence": map(str, patients)}, pd.Index([path.name for path in patients], name="subject"))
    return table.assign(**{FROM_FOLDER: True})


def _check_columns(names: list[str]) -> None:
    for name, count in Counter(names).items():
        if name in (*REQUIRED, *OPTIONAL):
            if count > 1:
                raise ValueError(f"The table has {count} columns called {name!r}.")
        elif "labels" not in names and TRACING_WORDS.search(column_name(name)):
            warnings.warn(
                f"Column {name!r} is ignored, and walls are drawn automatically. If it holds your tracings, "
                "rename it to 'labels'.",
                stacklevel=4,
            )
        elif like := difflib.get_close_matches(column_name(name), OPTIONAL, 1, 0.75):
            warnings.warn(f"Column {name!r} is ignored. If it is the setting {like[0]!r}, rename it.", stacklevel=4)


def _identifier(value: Any, row: Any) -> str:
    if _empty(value):
        raise ValueError(f"The table has no subject in {row if isinstance(row, str) else f'row {row}'}.")
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    return re.sub(r'^="(.*)"$', r"\1", text)  # how exports keep a spreadsheet from dropping the zeros of 007


def _empty(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else pd.isna(cell) is True
