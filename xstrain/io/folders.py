"""Finding the sequences in a folder, in any format, and choosing one."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from xstrain.io import axes, camus, formats, frames
from xstrain.io.scan import Choice, Entry, NotASequenceError, Scan, Unreadable, UnreadableFileError, reading, warn

COLUMNS = ["number", "description", "modality", "frames", "slices", "rows", "columns", "duration", "file"]
LABELS = re.compile(r"(?<![a-z])(gt|seg|segmentations?|masks?|labels?)(?![a-z])", re.IGNORECASE)
SMALLEST_IMAGE = 16  # pixels a side; smaller arrays are lists of points and the like


class Described(Protocol):
    @property
    def description(self) -> str: ...


def files(root: Path) -> list[Path]:
    """A file, or those at any depth in a folder. A zarr store counts as one, and macOS's companion files do not."""
    if not root.is_dir():
        return [root]
    found = []
    for folder, folders, names in os.walk(root):
        stores = [name for name in folders if name.endswith(".zarr")]
        folders[:] = set(folders) - set(stores)
        found += [Path(folder, name) for name in names + stores if not name.startswith("._")]
    return sorted(found)


def search(root: Path, choice: Choice) -> tuple[list[Entry], Unreadable]:
    """The sequences of a file or folder, with those in DICOM first, and the recordings that cannot be read."""
    dicom, others, unreadable = _dicom([root] if formats.reader(root) else files(root), choice)
    return dicom + list(_others(others, root, choice, unreadable)), unreadable


def scan(root: Path, paths: Sequence[Path], choice: Choice) -> Scan:
    """The header of a file, of a file for each frame, or of the only or chosen sequence in a folder `root`."""
    if formats.reader(paths[0]) or (root.is_file() and not formats.is_dicom(root)):
        return formats.scan(root, choice) if len(paths) == 1 else frames.scan(paths, choice)
    found, others, unreadable = _dicom([file for path in paths for file in files(path)], choice)
    if choice.series is None and len(found) == 1:  # conversions and tracings beside it are passed over
        others = [path for path in others if path.suffix.lower() in formats.DICOM_ENDINGS]
    found += _others(others, root, choice, unreadable)
    report(unreadable, root)
    if not found:
        hint = "It is one image or none: pass its series' folder, or give a SEG or RTSTRUCT tracing to open_labels."
        raise ValueError(
            f"it holds no DICOM sequence of two or more frames. {hint if root.is_file() else 'Nor has it any other.'}"
        )
    if choice.series is None and len(found) == 1:
        return found[0].scan()
    with suppress(LookupError):
        return found[row_of(found, choice.series)].scan()
    raise ValueError(
        f"choose one of its sequences with series=, by its row from 0 to {len(found) - 1} or by its description:\n"
        + table(found, root).to_string()
    )


def report(unreadable: Unreadable, root: Path) -> None:
    """Warn of each file that is left out, or raise if it is the very one that was asked for."""
    if root in unreadable:
        raise unreadable[root]
    for error in unreadable.values():
        warn(f"{error} It is left out.")


def row_of(found: Sequence[Described], series: object) -> int:
    """The row that an index names, or the only one that has a description, or else that contains it in any case."""
    if isinstance(series, Integral) and 0 <= int(series) < len(found):
        return int(series)
    rows = []
    if isinstance(series, str):
        wanted, descriptions = series.strip().casefold(), [each.description.casefold() for each in found]
        rows = [row for row, description in enumerate(descriptions) if description == wanted]
        rows = rows or [row for row, description in enumerate(descriptions) if wanted in description]
    if len(rows) != 1:
        raise LookupError(f"{len(rows)} sequences fit")
    return rows[0]


def table(found: Sequence[Entry], root: Path) -> pd.DataFrame:
    """What the headers tell of each sequence."""
    folder = root if root.is_dir() else root.parent
    rows = [[e.number, e.description, e.modality, *e.shape, e.duration, os.path.relpath(e.path, folder)] for e in found]
    return pd.DataFrame(rows, columns=COLUMNS).rename_axis("series")


def _dicom(paths: Sequence[Path], choice: Choice) -> tuple[list[Entry], list[Path], Unreadable]:
    """The DICOM sequences, the other files, and those that cannot be read."""
    dicom, others, unreadable = list[Path](), list[Path](), Unreadable()
    for path in paths:
        try:
            (dicom if path.is_file() and formats.is_dicom(path) else others).append(path)
        except OSError as error:
            unreadable[path] = UnreadableFileError(f"Cannot read {path}: {error.strerror}.")
    if not dicom:
        return [], others, unreadable
    from xstrain.io.dicom import search

    found, damaged = search(dicom, choice)
    return found, others, unreadable | damaged


def _others(paths: Sequence[Path], root: Path, choice: Choice, unreadable: Unreadable) -> Iterator[Entry]:
    """The sequences in other formats. Files that cannot be read are added to `unreadable`."""
    choice, stills = replace(choice, series=None, axes=0, blank=choice.blank and choice.maybe_echo), []

    def attempt(path: Path, scan: Callable[[], Scan]) -> Iterator[Entry]:
        try:
            with reading(path):
                found = axes.with_time(scan(), None, False, choice.modality)
        except UnreadableFileError as error:
            if isinstance(error.__cause__, NotASequenceError):
                stills.append(path)
            else:
                unreadable[path] = error
        except (ImportError, OSError) as error:
            unreadable[path] = UnreadableFileError(f"Cannot read {path}: {error}")
        else:
            if min(found.sizes["y"], found.sizes["x"]) >= SMALLEST_IMAGE:
                yield _entry(path, found, scan)

    for path in paths:
        if (path.is_dir() or formats.is_recording(path)) and (path == root or not LABELS.search(path.name)):
            yield from attempt(path, partial(camus.scan if camus.info_of(path) else formats.scan, path, choice))
    for run in frames.numbered(stills):
        yield from attempt(run[0], partial(frames.scan_complete, run, choice))


def _entry(path: Path, found: Scan, scan: Callable[[], Scan]) -> Entry:
    count, step = found.sizes["time"], found.steps.get("time", 1)
    duration = np.ptp(found.times) if found.times is not None else (count - 1) * step if step < 1 else np.nan
    shape = tuple(found.sizes.get(dim, 1) for dim in ("time", "z", "y", "x"))
    return Entry(path, shape, scan, frames.ENDING.sub("", path.name), found.modality, float(duration))
