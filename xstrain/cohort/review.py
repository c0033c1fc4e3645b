"""Reviewing a cohort: look at the most doubtful exams, and accept, reject or retrace each."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import xstrain
from xstrain.cohort import pseudonyms, results, tracings
from xstrain.cohort.job import NAMING, Job
from xstrain.cohort.study import REVIEWS, Record, Study
from xstrain.cohort.subjects import read_subjects, rows
from xstrain.cohort.tracings import Correction
from xstrain.exam import sources
from xstrain.exam.frames import frame_order, reordered
from xstrain.exam.settings import SETTINGS, parsed, shared_settings
from xstrain.exam.sources import Candidate
from xstrain.exam.tree import origin, retraced_names
from xstrain.exam.view import name_of, read_tracing
from xstrain.io.places import Location
from xstrain.schema import VIEWS, is_anatomy

UNREVIEWED = ("", "outdated")
HEADLINES = ("gls", "gcs", "ejection_fraction", "lasr")
SAME_WITHIN = 0.1  # points by which another machine's numbers may differ


class Review:
    """The review of a cohort. Each decision is kept in the store at once, survives reruns and shows in the table.

    A store holds no images or file names, so an exam is measured again from its files to be looked at. In a
    notebook, a review shows as a viewer that steps through `queue`.

    Parameters
    ----------
    subjects, store, key, storage_options
        As they were for `run`.
    **settings
        The run's `model`, `series` or `labels_series`, if it was given a name for all subjects. The store has the rest.

    Examples
    --------
    >>> review = xstrain.cohort.Review("subjects.csv", "study.zarr")
    >>> review.accept(review.queue().index[0], "outline checked")
    >>> xstrain.cohort.table("study.zarr")["review"].to_dict()
    {'007': 'accepted'}
    """

    def __init__(
        self,
        subjects: pd.DataFrame | Location,
        store: Location,
        *,
        key: Location | None = None,
        storage_options: dict[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        if others := sorted(settings.keys() - NAMING):
            raise ValueError(f"A review takes {others[0]} from the store. To change it, run the cohort again.")
        self._study, table = Study.open(store, storage_options), read_subjects(subjects)
        if self._study.roster().get("pseudonyms"):
            path, known = pseudonyms.key_path(key, self._study.root), self._study.roster()["pseudonyms"]
            table = table.rename(index=pseudonyms.assign((), path, known))
        self._table, self._settings = table, shared_settings(settings)

    def queue(self) -> pd.DataFrame:
        """The cohort's table, with the unreviewed first, and the most doubtful first among them."""
        table = results.as_table(results.reviewed(self._study))
        order = np.lexsort([-table["doubt"].to_numpy(float), ~table["review"].isin(UNREVIEWED).to_numpy()])
        return table.iloc[order]

    def exam(self, subject: str) -> xr.DataTree:
        """A subject's exam with its stored corrections, as `analyse` gives it. It raises ValueError if it failed."""
        record, job = self._record(subject), self._job(subject)
        exam, _ = job.analysed(self._corrections(subject))
        row, stored = job.row(exam), record.get("indices", {})
        seen, kept = np.array([[float(row[name]), stored.get(name)] for name in HEADLINES], float).T
        if record["status"] == "done" and not np.allclose(seen, kept, 0, SAME_WITHIN, equal_nan=True):
            raise ValueError(
                f"The exam of {subject!r} no longer gives the numbers in the store: its files, its settings or "
                "xstrain's version have changed. Run the cohort again, then review it."
            )
        return exam

    def images(self, subject: str, which: str | int) -> xr.DataArray:
        """The sequence to trace on: that of a view such as `"a4c"`, or any series by its row in `list_series`."""
        if which in VIEWS:
            return xstrain.exam.images(self.exam(subject), str(which))
        series = self._series(subject, which)
        return reordered(series.load(), frame_order(series.load().sizes["time"], series.settings))

    def read_tracing(
        self, subject: str, labels: Any, *, series: int | str | None = None, **settings: Any
    ) -> xr.Dataset:
        """An anatomy for `retrace`, from labels that were drawn on the subject's files in another program.

        `settings` are the tracing's, such as its `view` and `frame`. That counts the frames as they are stored,
        even if the exam trims or reverses them. `series` is as for `retrace`.
        """
        if "view" not in (settings := parsed(settings)):
            raise ValueError("A tracing needs its view, and its frame unless that is 0.")
        if series is None:
            exam, name = self.exam(subject), name_of(settings)
            if settings["view"] not in exam.children:
                raise ValueError(f"Subject {subject!r} has no {settings['view']} view. To add one, give its series.")
            row, order = origin(exam, name if name in xstrain.exam.choices(exam) else settings["view"])
            chosen = self._series(subject, row)
        else:
            chosen = self._series(subject, series)
            order = frame_order(chosen.load().sizes["time"], chosen.settings)
        settings = {"spacing": chosen.settings.get("spacing")} | settings
        return read_tracing(labels, chosen.load(), order, settings, "frame", xstrain.anatomy)

    def accept(self, subject: str, comment: str = "") -> None:
        """Record that a subject's numbers, as they are now, were checked."""
        if self._record(subject)["status"] != "done":
            raise ValueError(f"Subject {subject!r} failed, so there is nothing to accept. Reject or retrace it.")
        self._decide(subject, "accepted", comment)

    def reject(self, subject: str, comment: str = "") -> None:
        """Leave a subject's numbers out of the table. They stay in the store, and `accept` or `reset` restores them."""
        self._decide(subject, "rejected", comment)

    def reset(self, subject: str) -> None:
        """Forget a subject's verdict, comment and corrections. If it had any of those last, it is measured again."""
        self._record(subject)
        job = self._job(subject) if self._review(subject).get("corrections") else None
        self._study.forget(subject, REVIEWS)
        if job:
            job()
        results.export(self._study)

    def retrace(
        self, subject: str, anatomy: xr.Dataset, *, series: int | str | None = None, comment: str = ""
    ) -> xr.DataTree:
        """Keep a corrected wall, measure the subject again with it, and return that exam.

        `anatomy` is drawn on `images(subject, view)`. For a view that was not found, or was taken from the wrong
        series, draw it on `images(subject, series)`, and give that `series` here too.
        """
        if not is_anatomy(anatomy):
            raise TypeError("Expected an anatomy. Make one with xstrain.anatomy(labels, view=...), or by tracing.")
        earlier = {each.name: each for each in self._corrections(subject)}
        before = earlier.get(name := name_of(anatomy.attrs), Correction(name, "", None, {}))
        # A description may identify the patient, so the store gets the row.
        if series is not None and (row := self._series(subject, series).series) != before.series:
            before = Correction(name, "", None, {}, row)
        earlier[name] = replace(before, images="", anatomy=tracings.wall_of(anatomy))
        return self._correct(subject, list(earlier.values()), comment)

    def keep(self, subject: str, exam: xr.DataTree, comment: str = "") -> xr.DataTree:
        """Keep what the viewer, `xstrain.exam.retrace` or `remeasure` changed in `review.exam(subject)`."""
        chosen = {each.name: each.series for each in self._corrections(subject) if each.series is not None}
        choices, retraced = xstrain.exam.choices(exam), retraced_names(exam) | chosen.keys()
        corrections = [
            Correction(
                name,
                tracings.fingerprint(xstrain.exam.images(exam, name), choices[name]),
                tracings.wall_of(motion) if name in retraced else None,
                choices[name],
                chosen.get(name),
            )
            for name, motion in xstrain.exam.motions(exam).items()
            if name in retraced or choices[name]
        ]
        return self._correct(subject, corrections, comment)

    def contact_sheet(self, path: Location, *, limit: int | None = 100, overwrite: bool = False) -> Path:
        """Save one HTML page with the outlines at end-diastole and end-systole of the first `limit` in `queue`."""
        if Path(path).exists() and not overwrite:
            raise FileExistsError(f"{path} already exists. Choose another name, or pass overwrite=True.")
        xstrain.plot.contact_sheet(path, self._entries(self.queue().iloc[:limit]), overwrite=overwrite)
        return Path(path)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return xstrain.plot.review(self)._repr_mimebundle_(**options)

    def _entries(self, queue: pd.DataFrame) -> Iterator[tuple[str, pd.Series, xr.DataTree | None]]:
        for subject, row in queue.iterrows():
            try:
                exam = None if row["error"] else self.exam(str(subject))
            except (ValueError, OSError):  # whose message may name files
                exam, row["error"] = None, "Its files are out of reach, or no longer give these numbers."
            yield str(subject), row, exam

    def _correct(self, subject: str, corrections: list[Correction], comment: str) -> xr.DataTree:
        """Nothing is stored unless the corrections can be measured."""
        job = self._job(subject)
        exam, warned = job.analysed(corrections)
        if tracings.STALE in warned:
            raise ValueError(
                f"A correction is not of the images that {subject!r} has now. To add a view, give its series=. "
                "To drop earlier corrections, reset the review."
            )
        marked = [
            replace(each, images=tracings.fingerprint(xstrain.exam.images(exam, each.name), each.choices))
            for each in corrections
        ]
        key = tracings.save(self._study, subject, marked) if marked else None
        self._study.upgrade()
        self._study.note(self._review(subject) | {"corrections": key}, REVIEWS)
        self._study.prune(subject, key, REVIEWS, spared=0)
        job.replace(exam, warned)
        self._decide(subject, "accepted", comment)
        return exam

    def _decide(self, subject: str, verdict: str, comment: str) -> None:
        review, numbers = self._review(subject), results.numbers(self._record(subject))
        self._study.upgrade()
        decision = {"verdict": verdict, "comment": str(comment) or review.get("comment", ""), "numbers": numbers}
        self._study.note(review | decision, REVIEWS)
        results.export(self._study)

    def _job(self, subject: str) -> Job:
        """The work that the run did for a subject. It raises, before anything is changed, if that cannot be redone."""
        record = self._record(subject)
        if subject not in self._table.index:
            raise ValueError(f"Subject {subject!r} is in the store, but not among these subjects.")
        stored = record.get("settings", {})
        unnamed = [name for name in NAMING if f"<{name}>" in str(stored.get(name))]
        shared = {name: value for name, value in stored.items() if name in SETTINGS and name not in unnamed}
        shared |= {name: value for name, value in self._settings.items() if name in unnamed}
        own = rows(self._table.loc[[subject]], shared)[subject]
        if missing := [name for name in unnamed if not all(name in row for row in own)]:
            raise ValueError(f"The run was given a {missing[0]}, whose name the store does not keep. Give it again.")
        options = {name: value for name, value in stored.items() if name not in (*SETTINGS, "rows")}
        job = Job(self._study, subject, own, options, record.get("motion", False))
        try:
            job.keys({})
        except OSError as error:
            raise ValueError(f"The files of {subject!r} cannot be read: {error}") from error
        return job

    def _series(self, subject: str, name: int | str) -> Candidate:
        return sources.named(sources.find_series(sources.entries_of(self._job(subject).rows, {})), name)

    def _record(self, subject: str) -> Record:
        if (record := self._study.record(subject)) is None:
            raise KeyError(f"There is no subject {subject!r} in {self._study.root}. Use the IDs of its table.")
        return record

    def _review(self, subject: str) -> Record:
        return self._study.record(subject, REVIEWS) or {"subject": subject}

    def _corrections(self, subject: str) -> list[Correction]:
        return tracings.load(self._study, self._review(subject))
