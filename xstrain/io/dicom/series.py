"""Finding the sequences in a DICOM file or folder, and choosing one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydicom import Dataset

from xstrain.io import formats
from xstrain.io.dicom import cine, files, ultrasound
from xstrain.io.dicom.files import Pixels, value
from xstrain.io.dicom.planes import Plane, modality, planes
from xstrain.io.dicom.stacks import Stack, stacks
from xstrain.io.scan import Choice, Scan, UnreadableFileError, blaming, warn

COLUMNS = ["number", "description", "modality", "frames", "slices", "rows", "columns", "duration"]
OTHER_DATA = ("FloatPixelData", "DoubleFloatPixelData", "SpectroscopyData")  # of maps and spectra, which have rows too


@dataclass(frozen=True)
class _Series:
    rank: tuple[Any, ...]
    row: list[Any]
    scan: Callable[[], Scan]


def list_series(source: formats.Source) -> pd.DataFrame:
    """A table of the sequences in a DICOM folder, at any depth. Pass a row's index to `open_sequence` as `series=`.

    `number` is the scanner's series number, and `duration` the seconds from the first frame to the last.
    """
    path = formats.existing(source)
    with blaming(path):
        return _table(_search(path, blank=True))


def scan(path: Path, choice: Choice) -> Scan:
    """The only sequence in a file or folder, or the chosen one."""
    found = _search(path, choice.blank)
    if not found:
        raise ValueError(
            "it holds no DICOM sequence of two or more frames. Pass the folder of a series with one image to a file, "
            "and the file itself for any other format."
        )
    if choice.series is None and len(found) == 1:
        return found[0].scan()
    if isinstance(choice.series, Integral) and 0 <= int(choice.series) < len(found):
        return found[int(choice.series)].scan()
    raise ValueError(
        f"choose one of its sequences with series=, from 0 to {len(found) - 1}:\n{_table(found).to_string()}"
    )


def _table(found: list[_Series]) -> pd.DataFrame:
    return pd.DataFrame([series.row for series in found], columns=COLUMNS).rename_axis("series")


def _search(root: Path, blank: bool) -> list[_Series]:
    loops: list[_Series] = []
    images: list[Plane] = []
    for path in sorted(p for p in root.rglob("*") if p.is_file()) if root.is_dir() else [root]:
        try:
            with blaming(path):
                header, pixels = _image(path, expected=path == root or path.suffix.lower() in (".dcm", ".ima"))
                if pixels is None:
                    continue
                if "PerFrameFunctionalGroupsSequence" not in header and pixels.layout["number_of_frames"] > 1:
                    loops.append(_loop(header, pixels, blank))
                elif value(header, "Modality") != "US":
                    images.extend(planes(header, pixels))
                elif pixels.layout["number_of_frames"] > 1:
                    raise ValueError("enhanced ultrasound volumes are not supported. Export it as NRRD or NIfTI.")
        except UnreadableFileError as error:
            if path == root:
                raise
            warn(f"{error} It is left out.")
    return sorted(loops + [_stack(stack) for stack in stacks(images)], key=lambda series: series.rank)


def _image(path: Path, expected: bool) -> tuple[Dataset, Pixels | None]:
    with path.open("rb") as file:
        if not files.is_dicom(file):
            if expected and not path.name.startswith("._"):  # macOS leaves these beside every file that it copies
                endings = ", ".join(ending for endings in formats.READERS.values() for ending in endings)
                raise ValueError(f"it is truncated or not DICOM. Files of other formats must end in {endings}.")
            return Dataset(), None
        header, pixels = files.read(path, file)
    if pixels or any(keyword in header for keyword in OTHER_DATA):
        return header, pixels
    kind = header.file_meta.get("MediaStorageSOPClassUID")
    if "Rows" in header or not len(header) or (kind and "Image Storage" in kind.name):
        raise ValueError("it ends before its pixels. It is truncated.")
    return header, None


def _loop(header: Dataset, pixels: Pixels, blank: bool) -> _Series:
    count, rows, columns = (pixels.layout[key] for key in ("number_of_frames", "rows", "columns"))
    number, instance = (int(value(header, key) or 0) for key in ("SeriesNumber", "InstanceNumber"))
    times = ultrasound.frame_times(header, count) if count <= pixels.path.stat().st_size else None
    description, slices = value(header, "SeriesDescription") or "", ultrasound.slices(header)
    row = [number, description, modality(header), count, slices, rows, columns]

    def scan() -> Scan:
        with blaming(pixels.path):
            return ultrasound.scan(header, pixels, blank)

    return _Series((number, instance), [*row, np.nan if times is None else times[-1]], scan)


def _stack(stack: Stack) -> _Series:
    first = min((frames[0] for frames in stack), key=lambda plane: (plane.number or 0, plane.order))
    longest, layout = max(stack, key=len), first.pixels.layout
    duration = (longest[-1].trigger or 0) - (longest[0].trigger or 0) or np.nan
    row = [int(first.number or 0), first.description, first.modality, len(longest), len(stack)]
    return _Series(
        (row[0], *first.order), [*row, layout["rows"], layout["columns"], duration], partial(cine.scan, stack)
    )
