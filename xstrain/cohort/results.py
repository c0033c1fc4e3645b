"""Read a cohort's store: the table of all subjects, its methods, or one subject's curves and motion."""

import json
import warnings
from collections import Counter
from collections.abc import Iterable
from typing import Any

import pandas as pd
import xarray as xr

import xstrain
from xstrain.cohort import archive
from xstrain.cohort.doubt import doubt, has_value
from xstrain.cohort.job import group_of
from xstrain.cohort.study import REVIEWS, Record, Study, digest
from xstrain.cohort.tracings import STALE
from xstrain.exam.provenance import paragraph
from xstrain.exam.view import name_of
from xstrain.io import store as stores
from xstrain.io.places import Location

PROVENANCE = ("settings", "xstrain_version", "result")
# The settings that subjects must share to be compared, with their defaults.
COMPARABLE = {"method": "wall", "layer": "wall", "directions": "distance", "segment_model": 17}
EXPORT_ATTEMPTS = 4


def table(store: Location, *, storage_options: dict[str, Any] | None = None) -> pd.DataFrame:
    """The cohort's table. It can be read during a run.

    Parameters
    ----------
    store, storage_options
        A path or an fsspec URL, and the options of its file system.

    Returns
    -------
    pandas.DataFrame
        One row for each subject that the last run listed and some run has reached: its `status`, review, covariates,
        indices and provenance. `dictionary` explains the columns, and `attrs["units"]` has the indices' units.

    Examples
    --------
    >>> xstrain.cohort.table("study.zarr")["status"].to_dict()
    {'007': 'done'}
    """
    records = reviewed(Study.open(store, storage_options))
    ways = {
        (record["xstrain_version"], *(record["settings"].get(name, usual) for name, usual in COMPARABLE.items()))
        for record in records
        if record["status"] == "done"
    }
    if len(ways) > 1:
        warnings.warn(
            "These subjects were measured with different methods, layers, directions, segment models or versions; "
            "see the 'settings' and 'xstrain_version' columns. Was a run with new settings left unfinished?",
            stacklevel=2,
        )
    return as_table(records)


def methods(store: Location, *, storage_options: dict[str, Any] | None = None) -> str:
    """A methods paragraph for a paper, written from what was run and reviewed, with versions and references.

    Parameters
    ----------
    store, storage_options
        As for `table`.

    Examples
    --------
    >>> print(xstrain.cohort.methods("study.zarr"))
    Myocardial strain was measured with xstrain ... Of 1 exams, 1 gave a global strain...
    """
    records = reviewed(Study.open(store, storage_options))
    done = [record for record in records if record["status"] == "done"]
    if not done or not all("methods" in record for record in done):
        raise ValueError(
            "Some subjects were measured by a version that did not record its methods. Run the cohort again."
            if done
            else "No subject of this store has been measured."
        )
    valued, verdicts = sum(has_value(record) for record in done), Counter(r["review"] for r in records)
    counts = {
        "gave a global strain": valued,
        "gave none": len(done) - valued,
        "could not be analysed": sum(record["status"] == "failed" for record in records),
        "were rejected on review": sum(record["status"] == "rejected" for record in records),
    }
    ending = f"Of {len(records)} exams, {', '.join(f'{n} {what}' for what, n in counts.items() if n)}. "
    if verdicts["accepted"] or verdicts["retraced"]:
        ending += f"On review, {verdicts['accepted']} were accepted as they were, and {verdicts['retraced']} corrected."
    elif not verdicts["rejected"]:
        ending += "No review was recorded."
    return paragraph([record["methods"] for record in done], ending)


def segments(
    store: Location, subject: str, view: str | None = None, *, storage_options: dict[str, Any] | None = None
) -> xr.Dataset:
    """A subject's strain curves, in memory. They are global if its orientation was unknown.

    Parameters
    ----------
    store, storage_options
        As for `table`.
    subject
        Its ID in the table.
    view
        Such as `"a4c"`, or `"a4c la"` for its atrium. By default the left ventricle, with several views merged.

    Examples
    --------
    >>> xstrain.cohort.segments("study.zarr", "007")["longitudinal"].dims
    ('time', 'segment')
    """
    found = _results(Study.open(store, storage_options), "segments", subject, view).values()
    curves = [each.compute(scheduler="synchronous") for each in found]
    for each in curves:
        each.attrs.pop("summary", None)  # format 1
    if len(curves) == 1:
        return curves[0]
    try:
        return xstrain.measures.merge(*curves)
    except ValueError as error:
        raise ValueError(f"The views of {subject!r} cannot be merged, so choose one with view=. {error}") from error


def motion(
    store: Location, subject: str, view: str | None = None, *, storage_options: dict[str, Any] | None = None
) -> xr.Dataset:
    """A subject's motion, lazily, from a run with `keep_motion=True`.

    Parameters
    ----------
    store, subject, storage_options
        As for `segments`.
    view
        Such as `"a4c"`, or `"a4c la"` for its atrium. It is needed if the left ventricle has several.

    Examples
    --------
    >>> "displacement" in xstrain.cohort.motion("study.zarr", "007")
    True
    """
    found = _results(Study.open(store, storage_options), "motion", subject, view)
    if len(found) > 1:
        raise ValueError(f"Subject {subject!r} has several views. Choose one with view=, from {', '.join(found)}.")
    return found.popitem()[1]


def reviewed(study: Study, subjects: Iterable[str] | None = None) -> list[Record]:
    """The records of the cohort's subjects, or of some, each with its review and covariates."""
    roster = study.roster()
    records = study.records(roster.get("subjects") if subjects is None else subjects)
    reviews = {review["subject"]: review for review in study.records(group=REVIEWS)}
    for record in records:
        review = reviews.get(record["subject"], {})
        record["doubt"], record["doubts"] = doubt(record)
        record |= {"review": _verdict(record, review), "comment": review.get("comment", "")}
        record["covariates"] = {
            name: each.get(record["subject"]) for name, each in roster.get("covariates", {}).items()
        }
        if record["review"] == "rejected":  # so that no mean takes it in by mistake
            kept = {name: v if isinstance(v, str) else None for name, v in record.get("indices", {}).items()}
            record |= {"status": "rejected", "indices": kept}
    return records


def numbers(record: Record) -> str:
    """A name for the numbers that a reviewer saw. It outlasts a move of the files, and differences of rounding."""
    return digest({name: round(v, 2) for name, v in record.get("indices", {}).items() if isinstance(v, int | float)})


def as_table(records: list[Record]) -> pd.DataFrame:
    """Reviewed records as rows. Text that is absent is empty, and numbers are NaN."""
    subjects = pd.Index([record["subject"] for record in records], name="subject", dtype=str)

    def texts(*names: str) -> pd.DataFrame:
        return pd.DataFrame([[_text(record.get(name, "")) for name in names] for record in records], subjects, names)

    def values(key: str) -> pd.DataFrame:
        found = pd.DataFrame([record.get(key, {}) for record in records], subjects, dtype=object)
        columns = {
            name: column.fillna("").astype(str) if any(isinstance(v, str) for v in column) else column.astype(float)
            for name, column in found.items()
        }
        return pd.DataFrame(columns, subjects)

    review = texts("review", "comment").assign(doubt=[record["doubt"] for record in records]).join(texts("doubts"))
    ours = [texts("status", "error", "warnings"), values("indices"), review, texts(*PROVENANCE)]
    taken = {"subject", *(name for part in ours for name in part)}
    covariates = values("covariates").rename(columns=lambda name: f"{name}_covariate" if name in taken else name)
    found = pd.concat([ours[0], covariates, *ours[1:]], axis=1)
    found.attrs["units"] = {name: unit for record in records for name, unit in record.get("units", {}).items()}
    if len(layers := {record["settings"].get("layer", "wall") for record in records if "result" in record}) == 1:
        found.attrs["layer"] = layers.pop()
    return found


def export(study: Study) -> None:
    """Bring the `table` group, which is for plain xarray, up to date.

    Another run may be doing the same, so look again after writing. If the records keep changing, that run is still
    going, and will export them when it ends.
    """
    place = study.root / "table"
    for attempts_left in reversed(range(EXPORT_ATTEMPTS)):
        records = reviewed(study)
        content = digest(records)
        if (place.attributes() or {}).get("records") == content:
            return
        found = as_table(records)
        units = found.attrs["units"]
        columns = {
            str(name).replace("/", " per "): (
                "subject",
                column.to_numpy(),
                {"units": units[name]} if name in units else {},
            )
            for name, column in found.items()
        }
        try:
            stores.write(xr.Dataset(columns, {"subject": found.index.to_numpy()}, {"records": content}), place, True)
        except (OSError, KeyError, ValueError):
            if not attempts_left:
                raise


def _verdict(record: Record, review: Record) -> str:
    verdict = review.get("verdict", "")
    if verdict in ("", "rejected"):
        return verdict
    if review["numbers"] != numbers(record):
        return "outdated"
    return "retraced" if review.get("corrections") and STALE not in record.get("warnings", "") else verdict


def _results(study: Study, kind: str, subject: str, view: str | None) -> dict[str, xr.Dataset]:
    """The named motion's, or else the left ventricle's, or else whichever the subject has."""
    record = study.record(subject)
    if record is None:
        raise KeyError(f"There is no subject {subject!r} in {study.root}. IDs are text, such as '007'.")
    if record["status"] != "done":
        raise ValueError(f"Subject {subject!r} failed: {record['error']}")
    format_1 = None if "methods" in record else study.root / kind / record["result"]
    if kind == "motion" and not (format_1.attributes() if format_1 else record["motion"]):
        raise ValueError(f"The motion of {subject!r} was not kept. Run again with keep_motion=True.")
    if format_1:
        only = stores.load(format_1)
        readers = {name_of(only.attrs): lambda name: only}
    else:
        place = study.file(subject, record["result"])
        readers = dict.fromkeys(
            map(name_of, record["methods"]["motions"]), lambda name: archive.unpacked(place, group_of(kind, name))
        )
    if view is not None and view not in readers:
        raise ValueError(f"Subject {subject!r} has no {view!r}; it has {', '.join(map(repr, readers))}.")
    names = [view] if view else [name for name in readers if " " not in name] or list(readers)
    return {name: readers[name](name) for name in names}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)
