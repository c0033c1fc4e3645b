"""The work on one subject. It runs on a worker, which reads the files and writes the results itself."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import xarray as xr

import xstrain
from xstrain.cohort import archive, tracings
from xstrain.cohort.files import anonymous, stamp
from xstrain.cohort.isolation import isolated
from xstrain.cohort.study import REVIEWS, Record, Study, digest, exists
from xstrain.exam.provenance import facts
from xstrain.exam.settings import FILES
from xstrain.exam.sources import read_row
from xstrain.release import VERSION

NAMING = ("series", "labels_series", "model")  # settings whose text is a name from the user's files


class Outcome(NamedTuple):
    """What a run did for a subject. The cause is for the user's own screen: it may name files."""

    kind: str  # computed, reused, unreachable or failed
    subject: str
    cause: str = ""


@dataclass(frozen=True)
class Job:
    study: Study
    subject: str
    rows: list[dict[str, Any]]  # the files and settings of each source
    options: dict[str, Any]  # the method's
    keep_motion: bool

    def __call__(self) -> Outcome:
        """Bring the subject up to date. Only the store's faults raise."""
        review = self.study.record(self.subject, REVIEWS) or {}
        try:
            keys = self.keys(review)
        except Exception as error:
            return self.fail(error)
        if key := next((key for key in keys if exists(self.study.file(self.subject, key))), None):
            record = self.study.record(self.subject) or {}
            if record.get("result") != key:
                record = archive.attributes(self.study.file(self.subject, key))["record"]
            self._finish(record)
            return Outcome("reused", self.subject)
        corrections = tracings.load(self.study, review)
        try:
            exam, warned = self.analysed(corrections)
        except Exception as error:
            return self.fail(error)
        self._store(exam, warned, keys[-1])
        return Outcome("computed", self.subject)

    def analysed(self, corrections: list[tracings.Correction]) -> tuple[xr.DataTree, list[str]]:
        """The exam with a reviewer's corrections, and what it warned of."""
        with isolated() as warned:
            exam = xstrain.analyse(self.rows, views=tracings.added_views(corrections), options=self.options)
            return tracings.applied(exam, corrections), warned

    def replace(self, exam: xr.DataTree, warned: list[str]) -> None:
        """Store an exam that has just been corrected, as the next run would have measured it."""
        self._store(exam, warned, self.keys(self.study.record(self.subject, REVIEWS) or {})[-1])

    def fail(self, error: BaseException) -> Outcome:
        """Record the cause. Files that are out of reach, as on an unmounted drive, never undo a finished subject."""
        cause = f"{type(error).__name__}: {error}"
        if isinstance(error, OSError) and (self.study.record(self.subject) or {}).get("status") == "done":
            return Outcome("unreachable", self.subject, cause)
        record = self._record(status="failed", error=self._anonymous(cause))
        with suppress(ValueError):  # the settings may be what failed
            record["settings"] = json.loads(json.dumps(self._settings()))
        self.study.note(record)
        return Outcome("failed", self.subject, cause)

    def row(self, exam: xr.DataTree) -> dict[Any, xr.Variable]:
        """The patient's row. A lone series adds its peaks, rates and twist.

        If it was given with a tracing, it also fills what gaps it can, such as `grs` from an apical view. But an
        atrium or a free wall has indices of its own, and stays out of the left ventricle's.
        """
        row = dict(exam.to_dataset().variables)
        if len(xstrain.exam.series(exam)) > 1:
            return row
        own = xstrain.exam.view_indices(exam, next(iter(xstrain.exam.choices(exam)))).data_vars.variables
        fills = "labels" in self.rows[0] and not own.keys() & {"lasr", "rvfwls"}
        return row | {name: value for name, value in own.items() if name not in row or (fills and row[name].isnull())}

    def keys(self, review: Record) -> list[str]:
        """The names of the results that would do, the last being the one to write. It raises if a file is missing."""
        entries = [read_row(row) for row in self.rows]
        if not all("sequence" in entry for entry in entries):
            raise ValueError("The table gives no sequence file.")
        stamps = [stamp(entry[name]) for entry in entries for name in (*FILES, "model") if name in entry]
        inputs = [VERSION, self.subject, entries, self.options, stamps, review.get("corrections")]
        return [digest([inputs, with_motion]) for with_motion in ([True] if self.keep_motion else [True, False])]

    def _store(self, exam: xr.DataTree, warned: list[str], key: str) -> None:
        motions = xstrain.exam.motions(exam)
        row = self.row(exam)
        record = self._record(
            status="done",
            result=key,
            warnings=self._anonymous(" ".join(warned)),
            settings=self._settings(),
            indices={name: _plain(value.values.item()) for name, value in row.items()},
            units={name: value.attrs["units"] for name, value in row.items() if value.attrs.get("units")},
            methods=facts(exam),
            motion=self.keep_motion,
        )
        record = json.loads(json.dumps(record))
        groups = {group_of("segments", name): xstrain.exam.curves(exam, name) for name in motions}
        groups |= {group_of("motion", name): motion for name, motion in motions.items() if self.keep_motion}
        self.study.keep(self.study.file(self.subject, key), archive.packed(groups, {"record": record}))
        self._finish(record)

    def _finish(self, record: Record) -> None:
        self.study.note(record)
        self.study.prune(self.subject, record["result"])

    def _record(self, **outcome: Any) -> Record:
        return {"subject": self.subject, "xstrain_version": VERSION, **outcome}

    def _settings(self) -> dict[str, Any]:
        """Those that all rows share, and under `rows` the rest. Names are left out, since they may be a patient's."""
        rows = [
            {name: _unnamed(name, value) for name, value in read_row(row).items() if name not in FILES}
            for row in self.rows
        ]
        shared = {name: value for name, value in rows[0].items() if all((name, value) in row.items() for row in rows)}
        own = [{name: value for name, value in row.items() if name not in shared} for row in rows]
        return dict(sorted((shared | self.options | ({"rows": own} if any(own) else {})).items()))

    def _anonymous(self, text: str) -> str:
        for row in self.rows if text else ():
            names = {name: str(row[name]) for name in NAMING if isinstance(row.get(name), str)}
            text = anonymous(text, {name: row[name] for name in (*FILES, "model") if name in row}, names)
        return text


def group_of(kind: str, name: str) -> str:
    """A group of a result's file, such as `segments_a4c_la`."""
    return f"{kind} {name}".replace(" ", "_")


def _unnamed(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_unnamed(name, item) for item in value]
    return f"<{name}>" if name in NAMING and isinstance(value, str) else value


def _plain(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value
