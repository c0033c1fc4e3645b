"""`open_all`: every sequence of a folder, from one reading of its headers."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import xarray as xr

from xstrain.io import axes, folders, formats, sequence
from xstrain.io.formats import Source
from xstrain.io.scan import Choice, Entry, UnreadableFileError, collecting, reading


@dataclass(frozen=True)
class Series:
    """One recording in a folder: its lazy sequence, or the reason why it has none.

    `series` is its row in `list_series`, or None for a file whose header cannot be read. `number` is the scanner's
    series number. `path`, `description` and `patient`, which is the DICOM ID, may identify the patient.
    """

    path: Path
    series: int | None = None
    number: int = 0
    description: str = ""
    sequence: xr.DataArray | None = field(default=None, repr=False)
    reason: str = ""
    warnings: tuple[str, ...] = ()
    patient: str | None = field(default=None, repr=False)
    _sampled: Callable[[int], xr.DataArray] | None = field(default=None, repr=False)

    def preview(self, frames: int = 6) -> xr.DataArray:
        """About `frames` evenly spread frames, from the first, in memory. No others are decoded."""
        if self._sampled is None:
            raise UnreadableFileError(self.reason)
        return self._sampled(frames)


def open_all(source: Source, modality: str | None = None) -> list[Series]:
    """Open every sequence in a folder lazily. A file that cannot be opened gives its reason, and raises nothing.

    Stills, localisers, label images and files that are no images are passed over.

    Parameters
    ----------
    source
        A folder, which is searched at any depth, or one file.
    modality
        `"echo"`, `"tagged"` or `"cine"`, for the files that do not say theirs.

    Returns
    -------
    list of Series
        In the order of `list_series`, and then the files whose headers cannot be read.

    Examples
    --------
    >>> np.save("loop.npy", np.zeros((8, 32, 32)))
    >>> _ = Path("broken.nii").write_text("half a file")
    >>> [(found.path.name, found.sequence is not None) for found in open_all(".")]
    [('loop.npy', True), ('broken.nii', False)]
    """
    return opened(formats.existing(source), modality)[1]


def pick(found: Sequence[Series], series: int | str) -> Series:
    """The one of `open_all`'s results that a row or a description names, as `series=` does in `open_sequence`.

    Parameters
    ----------
    found
        What `open_all` returned.
    series
        A row of `list_series`, or its description, or a part of it that no other has.

    Returns
    -------
    Series
        That one. If none or several fit, a `ValueError` is raised.

    Examples
    --------
    >>> np.save("four-chamber.npy", np.zeros((8, 32, 32)))
    >>> pick(open_all("."), "Four").series
    0
    """
    listed = [each for each in found if each.series is not None]
    try:
        return listed[folders.row_of(listed, series)]
    except LookupError as error:
        raise ValueError(
            f"{error} the one that was chosen. Give its row in list_series, from 0 to {len(listed) - 1}, or a "
            "description that no other has."
        ) from None


def opened(root: Path, modality: str | None) -> tuple[list[Entry], list[Series]]:
    """The entries of a folder, and each as a series, followed by the unreadable files."""
    choice = Choice(modality=modality)
    if root.is_file() and not formats.is_dicom(root) and not formats.is_recording(root):
        try:
            formats.scan(root, choice)
        except UnreadableFileError as error:
            return [], [Series(root, reason=_reason(error, root))]
    with collecting():  # whatever a header warns of, it does so again when it is opened
        entries, unreadable = folders.search(root, choice)
    found = [_series(row, entry, root, modality) for row, entry in enumerate(entries)]
    return entries, found + [Series(path, reason=_reason(error, path)) for path, error in unreadable.items()]


def _series(row: int, entry: Entry, root: Path, modality: str | None) -> Series:
    described = Series(entry.path, row, entry.number, entry.description, patient=entry.patient)
    try:
        with collecting() as warnings, reading(entry.path):
            scan = axes.with_time(entry.scan(), None, False, modality)
            lazy = sequence.from_scan(scan, entry.path, entry.modality or modality)
    except (ValueError, ImportError, OSError) as error:
        return replace(described, reason=_reason(error, entry.path))
    lazy.encoding["source"] = str(root)
    sampled = partial(sequence.sampled, lazy, scan, entry.path)
    return replace(described, sequence=lazy, warnings=tuple(warnings), _sampled=sampled)


def _reason(error: Exception, path: Path) -> str:
    cause = str(error).removeprefix(f"Cannot read {path}: ").replace(f"{path.parent}{os.sep}", "")
    return cause[:1].upper() + cause[1:]
