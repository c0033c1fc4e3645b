"""The folder layouts of two public data sets: CAMUS and ACDC."""

from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from xstrain import geometry
from xstrain.io import camus
from xstrain.io.camus import PHASES
from xstrain.io.formats import Source, existing
from xstrain.io.labels import open_labels
from xstrain.io.scan import Choice, reading
from xstrain.io.sequence import from_scan, open_sequence

CAMUS_VIEWS = {"a4c": "4CH", "a2c": "2CH"}
FACTS = {
    "EF": ("ejection_fraction", float),
    "ImageQuality": ("image_quality", str),
    "Sex": ("sex", str),
    "Age": ("age", float),
    "Group": ("group", str),
    "Height": ("height", float),
    "Weight": ("weight", float),
}


class Exam(NamedTuple):
    """A sequence, the anatomy at end-diastole, and what else the data set says.

    In `metadata`, `end_diastole` and `end_systole` are frame indices, and `labels` maps both names to tracings.
    """

    sequence: xr.DataArray
    anatomy: xr.Dataset
    metadata: dict[str, Any]


def read_camus(folder: Source, view: str = "a4c", **options: Any) -> Exam:
    """One view of a CAMUS patient.

    The sequence runs from end-diastole to end-systole. Some are stored the other way round, and are reversed.

    Parameters
    ----------
    folder
        One patient's NIfTI and .cfg files.
    view
        `"a4c"` or `"a2c"`.
    **options
        For `xstrain.anatomy`.

    Returns
    -------
    Exam
        The sequence, the anatomy at end-diastole, and the metadata.

    Examples
    --------
    >>> sequence, anatomy, metadata = read_camus("patient0009", view="a2c")  # doctest: +SKIP
    """
    if view not in CAMUS_VIEWS:
        raise ValueError(f"CAMUS has the views 'a4c' and 'a2c', not {view!r}.")
    folder, chambers = existing(folder), CAMUS_VIEWS[view]
    loop, info = _one(folder, f"*_{chambers}_half_sequence"), existing(folder / f"Info_{chambers}.cfg")
    sequence = from_scan(camus.scan(loop, Choice()), loop, "echo")
    metadata = _metadata(info, count := sequence.sizes["time"])
    if metadata["end_diastole"] > metadata["end_systole"]:
        metadata |= {phase: count - 1 - metadata[phase] for phase in PHASES.values()}
    paths = {phase: _one(folder, f"*_{chambers}_{key}_gt") for key, phase in PHASES.items()}
    labels = {phase: open_labels(path, sequence) for phase, path in paths.items()}
    return _exam(sequence, labels, metadata, {"view": view, "cavity": 1, "myocardium": 2} | options)


def read_acdc(folder: Source, **options: Any) -> Exam:
    """The short-axis stack of an ACDC patient.

    ACDC has no frame times, and most of its files no orientation: for segments, pass `anterior_insertion=`.

    Parameters
    ----------
    folder
        One patient's NIfTI files and Info.cfg.
    **options
        For `xstrain.anatomy`.

    Returns
    -------
    Exam
        The sequence, the anatomy at end-diastole, and the metadata.

    Examples
    --------
    >>> sequence, anatomy, metadata = read_acdc("patient001")  # doctest: +SKIP
    """
    folder = existing(folder)
    sequence = open_sequence(_one(folder, "*_4d"), "cine")
    metadata = _metadata(folder / "Info.cfg", sequence.sizes["time"])
    labels = {}
    for phase in PHASES.values():
        path = _one(folder, f"*_frame{metadata[phase] + 1:02d}_gt")
        # The tracings are on the sequence's voxels, but their headers need not agree with its own.
        values, shape = open_labels(path).values, sequence.shape[1:]
        with reading(path):
            if values.shape != shape:
                raise ValueError(f"its shape is {values.shape}, but the sequence's frames are {shape}.")
        labels[phase] = open_labels(values, sequence)
    settings = {"view": "sax", "cavity": 3, "myocardium": 2, "right_ventricle": 1}
    return _exam(sequence, labels, metadata, settings | options)


def _exam(
    sequence: xr.DataArray, labels: dict[str, xr.DataArray], metadata: dict[str, Any], settings: dict[str, Any]
) -> Exam:
    labels = {phase: traced.assign_attrs(frame=metadata[phase]) for phase, traced in labels.items()}
    anatomy = geometry.anatomy(labels["end_diastole"], frame=metadata["end_diastole"], **settings)
    return Exam(sequence, anatomy, metadata | {"labels": labels})


def _one(folder: Path, pattern: str) -> Path:
    found = {
        path.name.removesuffix(".gz"): path
        for ending in (".nii.gz", ".nii")
        for path in folder.glob(pattern + ending)
        if not path.name.startswith(".")
    }
    if len(found) != 1:
        raise FileNotFoundError(
            f"{folder} should hold one {pattern}.nii.gz, but has {len(found)}. Is it one patient's?"
        )
    return found.popitem()[1]


def _metadata(path: Path, count: int) -> dict[str, Any]:
    with reading(path):
        fields, frames = camus.read_info(path, count)
        return frames | {name: kind(fields[key]) for key, (name, kind) in FACTS.items() if key in fields}
