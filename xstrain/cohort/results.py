"""Read a cohort's store: the table of all subjects, or one subject's curves and motion."""

import json
import warnings
from typing import Any

import pandas as pd
import xarray as xr

from xstrain.cohort.study import Record, Study, digest
from xstrain.io import store as stores
from xstrain.io.places import Location

PROVENANCE = ("settings", "xstrain_version", "result")
# The settings that subjects must share to be compared, with their defaults.
COMPARABLE = {"method": "wall", "layer": "wall", "directions": "distance", "segment_model": 17}
EXPORT_ATTEMPTS = 4


def table(store: Location, *, storage_options: dict[str, Any] | None = None) -> pd.DataFrame:
    """One row for each subject that a run has reached: `status`, `error`, `warnings`, indices and provenance.

    It can be read during a run. `attrs["units"]` has the indices' units.
    """
    records = Study.open(store, storage_options).records()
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


def segments(store: Location, subject: str, *, storage_options: dict[str, Any] | None = None) -> xr.Dataset:
    """A subject's strain curves, in memory. They are global if its orientation was unknown."""
    curves = _result(Study.open(store, storage_options), "segments", subject).compute(scheduler="synchronous")
    del curves.attrs["summary"]
    return curves


def motion(store: Location, subject: str, *, storage_options: dict[str, Any] | None = None) -> xr.Dataset:
    """A subject's motion, lazily, from a run with `keep_motion=True`."""
    return _result(Study.open(store, storage_options), "motion", subject)


def as_table(records: list[Record]) -> pd.DataFrame:
    """Records as rows. Text that is absent is empty, and numbers are NaN."""
    subjects = pd.Index([record["subject"] for record in records], name="subject", dtype=str)

    def texts(*names: str) -> pd.DataFrame:
        return pd.DataFrame([[_text(record.get(name, "")) for name in names] for record in records], subjects, names)

    indices = pd.DataFrame([record.get("indices", {}) for record in records], subjects)
    for name, column in indices.items():
        is_text = any(isinstance(value, str) for value in column)
        indices[name] = column.fillna("").astype(str) if is_text else column.astype(float)
    found = pd.concat([texts("status", "error", "warnings"), indices, texts(*PROVENANCE)], axis=1)
    found.attrs["units"] = {name: unit for record in records for name, unit in record.get("units", {}).items()}
    return found


def export(study: Study) -> None:
    """Bring the `table` group, which is for plain xarray, up to date.

    Another run may be doing the same, so look again after writing. If the records keep changing, that run is still
    going, and will export them when it ends.
    """
    place = study.root / "table"
    for attempts_left in reversed(range(EXPORT_ATTEMPTS)):
        records = study.records()
        content = digest(records)
        if (place.attributes() or {}).get("records") == content:
            return
        found = as_table(records)
        units = found.attrs["units"]
        columns = {n: ("subject", c.to_numpy(), {"units": units[n]} if n in units else {}) for n, c in found.items()}
        try:
            stores.write(xr.Dataset(columns, {"subject": found.index.to_numpy()}, {"records": content}), place, True)
        except (OSError, KeyError, ValueError):
            if not attempts_left:
                raise


def _result(study: Study, group: str, subject: str) -> xr.Dataset:
    record = study.record(subject)
    if record is None:
        raise KeyError(f"There is no subject {subject!r} in {study.root}. IDs are text, such as '007'.")
    if record["status"] != "done":
        raise ValueError(f"Subject {subject!r} failed: {record['error']}")
    place = study.result(group, record["result"])
    if group == "motion" and place.attributes() is None:
        raise ValueError(f"The motion of {subject!r} was not kept. Run again with keep_motion=True.")
    return stores.load(place)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)
