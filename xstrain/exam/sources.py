"""From what a user names (files, folders, sequences, rows of settings) to the series of one exam."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import xarray as xr

import xstrain
from xstrain.exam.settings import FILES, for_step, parsed
from xstrain.io.formats import is_store
from xstrain.schema import VIEWS, carried, is_anatomy

IN_MEMORY = 2**28  # bytes of images up to which reading them all at once is the quicker way
OF_ONE_SERIES = ("labels", "series", "dims", "blank")  # settings that make a folder one series, not a search


@dataclass
class Candidate:
    """One sequence of an exam, with the user's settings for it and what became of it."""

    series: int | None  # its row in `list_series`, counting on through the sources
    sequence: xr.DataArray | None
    settings: dict[str, Any]
    number: int = 0  # the scanner's
    file: str = ""
    description: str = ""
    warnings: tuple[str, ...] = ()
    preview: Callable[[], xr.DataArray] | None = None  # a few frames, without decoding the rest
    view: str | None = None
    heart: Any = None  # what recognising it found, if that was in the whole sequence
    confidence: float | None = None  # of the view; None where the user named it
    reason: str = ""  # why it is left out
    error: Exception | None = field(default=None, repr=False)  # the cause in full, which may name files

    def load(self) -> xr.DataArray:
        """The sequence, read once and kept, unless it is too large to hold."""
        assert self.sequence is not None
        if self.sequence.nbytes <= IN_MEMORY:
            self.sequence = self.sequence.compute()
        return self.sequence

    def fail(self, error: ValueError) -> None:
        """Leave it out. A reader's message names files, so it stays out of the reason, which reaches reports."""
        unreadable = isinstance(error, xstrain.io.UnreadableFileError)
        self.reason, self.error = "it cannot be read" if unreadable else getattr(error, "seen", str(error)), error


def entries_of(source: Any, shared: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each source as a row: its `sequence`, any tracings, and its settings over the shared ones."""
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources:
        raise ValueError("There is nothing to analyse. Pass a file, a folder, a sequence or a list of them.")
    entries = [read_row({**shared, **(each if isinstance(each, Mapping) else {"sequence": each})}) for each in sources]
    if not all("sequence" in entry for entry in entries):
        raise ValueError(
            "A source that is a mapping needs a 'sequence', as in {'sequence': 'loop.dcm', 'view': 'a4c'}."
        )
    return entries


def read_row(row: Mapping[str, Any]) -> dict[str, Any]:
    """A row with its settings parsed, and its images and tracings as they are."""
    given = {name: row[name] for name in FILES if row.get(name) is not None}
    drawn = carried(given["labels"], ("view", "chamber")) if is_anatomy(given.get("labels")) else {}
    entry = given | drawn | parsed({name: value for name, value in row.items() if name not in FILES})
    if ("second_labels" in entry) != ("second_frame" in entry) and not is_anatomy(entry.get("second_labels")):
        raise ValueError("A second tracing needs both second_labels and second_frame.")
    return entry


def find_series(entries: list[dict[str, Any]]) -> list[Candidate]:
    """Every sequence of the sources. A folder's bad files get a row; a bad file that is named alone raises."""
    found: list[Candidate] = []
    for entry in entries:
        start = sum(each.series is not None for each in found)
        settings = {name: value for name, value in entry.items() if name != "sequence"}
        own = list(_opened(entry["sequence"], settings))
        if len(own) == 1 and own[0].error:
            raise own[0].error
        if len(own) == 1:
            own[0].view = settings.get("view")
        found += [each if each.series is None else replace(each, series=start + each.series) for each in own]
    return found


def overridden(found: list[Candidate], views: Mapping[str, Any]) -> list[Candidate]:
    """The series, with the user's choice for each of `views`. A series that is chosen twice is listed twice."""
    chosen = []
    for view, choice in views.items():
        if view not in VIEWS:
            raise ValueError(f"Unknown view {view!r} in views=; choose from {', '.join(VIEWS)}.")
        for each in [] if choice is None else choice if isinstance(choice, list) else [choice]:
            row = read_row(each if isinstance(each, Mapping) else {"series": each})
            if "series" not in row or for_step(row, "open").keys() - {"series"}:
                raise ValueError(
                    f"views[{view!r}] takes a series' row or description, or a mapping with 'series' and the "
                    "settings of its frames and tracing. To open a file in another way, list it as a source."
                )
            series = named(found, row.pop("series"))
            chosen.append(replace(series, settings=series.settings | row | {"view": view}, view=view))
    numbers = {each.series for each in chosen}
    rest = [each for each in found if each.series not in numbers]
    for each in rest:
        if each.view in views:
            each.reason = f"you chose otherwise for {each.view}"
    return sorted(chosen + rest, key=lambda each: (each.series is None, each.series or 0))


def named(found: list[Candidate], name: int | str) -> Candidate:
    """The series with this row of `list_series`, or this description."""
    series = cast(Candidate, xstrain.io.pick(cast(Any, found), name))
    if series.error:
        raise series.error
    return series


def _opened(source: Any, settings: dict[str, Any]) -> Iterator[Candidate]:
    opening = for_step(settings, "open")
    is_path = isinstance(source, str | os.PathLike)
    # Frame numbers count the frames as they are stored, which a search may put in another order.
    if not is_path or is_store(source) or settings.keys() & {*OF_ONE_SERIES, *for_step(settings, "frames")}:
        name = Path(source).name if is_path else ""
        yield Candidate(0, _anonymous(xstrain.open_sequence(source, **opening)), settings, file=name)
        return
    found = xstrain.io.open_all(source, opening.get("modality"))
    if not found:
        xstrain.open_sequence(source, **opening)  # which tells what is wrong with it
    if len({each.patient for each in found} - {None}) > 1:
        raise ValueError(
            f"{source} holds images of several patients. Pass one patient's folder, "
            "or measure a folder of patients with xstrain cohort."
        )
    if len(found) == 1 and opening.keys() - {"modality"}:  # a given spacing or frame time may be what lets it open
        yield Candidate(0, _anonymous(xstrain.open_sequence(source, **opening)), settings, file=found[0].path.name)
        return
    root = Path(source).expanduser().absolute()
    for each in found:
        file = each.path.name if each.path == root else str(each.path.relative_to(root))
        series = Candidate(
            each.series, None, settings, each.number, file, each.description, each.warnings, each.preview
        )
        if each.sequence is None:
            series.fail(xstrain.io.UnreadableFileError(f"Cannot read {each.path}. {each.reason}"))
        else:
            series.sequence = _anonymous(xstrain.open_sequence(each.sequence, **opening))
        yield series


def _anonymous(sequence: xr.DataArray) -> xr.DataArray:
    """Without the coordinates that users attach, such as `patient="MRN…"`, which results would inherit."""
    return sequence.drop_vars([name for name in sequence.coords if name not in (*sequence.dims, "z")])
