"""An exam as a DataTree, and the calls that read one. The layout is in docs/exams.md.

A DataTree aligns each node with its parent. Whatever is nested under a view lies on other grids, so its dims are
prefixed with its name, and the calls here give them back as they were.
"""

import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd
import xarray as xr

import xstrain
from xstrain.exam.view import Drawn, Tracked
from xstrain.measures.summary import MeasuredView
from xstrain.release import VERSION

KIND = "exam"
# Of each `Drawn`, in the root's attributes
RECORDED = ("series", "frames", "tracking", "choices", "note", "retraced", "retraced_slices")
CONFIDENCE = {
    "long_name": "confidence of the outlines",
    "units": "1",
    "layer": "",
    "definition": "The networks' confidence in the least sure ventricular outline. Empty if you traced them all.",
}
LEFT_OUT = {
    "long_name": "series left out",
    "units": "",
    "layer": "",
    "definition": "The series that were not used, by their rows in list_series, and why.",
}


class ExamTree(xr.DataTree):
    """What `analyse` returns: a DataTree that prints as its tables, and that a notebook shows as the exam viewer."""

    def __repr__(self) -> str:  # type: ignore[override]
        from xstrain.exam.printout import printout

        whole = is_exam(self) and all(f"/{each['path']}/curves" in self.groups for each in _records(self).values())
        return printout(self) if whole else super().__repr__()

    __str__ = __repr__

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return xstrain.plot.viewer(self)._repr_mimebundle_(**options) if is_exam(self) else None


@dataclass(frozen=True)
class Contents:
    """All that an exam is made from."""

    tracked: dict[str, Tracked]
    failed: dict[str, str]  # why a view or chamber could not be tracked
    series: list[dict[str, Any]]
    private: list[dict[str, str]]  # of each series, what may identify the patient
    measuring: dict[str, Any]  # the layer, and the model of segments

    @classmethod
    def of(cls, exam: xr.DataTree) -> "Contents":
        tracked = {}
        model = exam.encoding.get("model", "the networks of a saved exam") if exam.attrs["fine_tuned"] else None
        for name, record in _records(exam).items():
            motion, kept = _nested(exam, record["path"]), {key: record[key] for key in RECORDED}
            drawn = Drawn(images(exam, name), motion, model=model, labels=labels(exam, name), **kept)
            tracked[name] = Tracked(
                drawn, motion, _measured(curves(exam, name), view_indices(exam, name), **record["beats"])
            )
        failed, rows = (json.loads(exam.attrs[key]) for key in ("failed", "series"))
        measuring = {"layer": exam.attrs["layer"], "model": int(exam.attrs["segment_model"])}
        return cls(tracked, failed, rows, exam.encoding.get("series", []), measuring)

    def tree(self) -> ExamTree:
        nodes: dict[str, xr.Dataset] = {}
        records: dict[str, dict[str, Any]] = {}
        owners: dict[str, Drawn] = {}  # of each view's images
        for name in sorted(self.tracked, key=lambda name: " " in name):
            each, (view, _, chamber) = self.tracked[name], name.partition(" ")
            path = f"{view}/{chamber}" if view in nodes else view
            shares_images = path != view and each.drawn.has_frames_of(owners[view])
            owners.setdefault(view, each.drawn)
            parts = {"curves": each.measured.curves, "indices": each.measured.indices, "labels": each.drawn.labels}
            parts |= {} if shares_images else {"images": each.drawn.images}
            nodes[path] = _prefixed(each.motion, path)
            for part, content in parts.items():
                if content is not None:
                    content = content.to_dataset(name=part) if isinstance(content, xr.DataArray) else content
                    nodes[f"{path}/{part}"] = _prefixed(content, f"{path}/{part}")
            records[name] = {"path": path, "beats": _beats(each.measured)} | {
                key: getattr(each.drawn, key) for key in RECORDED
            }
        modalities = dict.fromkeys(each.motion.attrs["modality"] for each in self.tracked.values())
        row, model = self._row(), next(filter(None, (each.drawn.model for each in self.tracked.values())), None)
        row.attrs = {
            "xstrain_kind": KIND,
            "xstrain_version": VERSION,
            "modality": "+".join(modalities),
            "layer": self.measuring["layer"],
            "fine_tuned": int(model is not None),
            "segment_model": self.measuring["model"],
            **{
                key: json.dumps(v)
                for key, v in {"motions": records, "failed": self.failed, "series": self.series}.items()
            },
        }
        exam = ExamTree.from_dict({"/": row, **nodes})
        exam.encoding = {"series": self.private, "model": model}  # unlike attributes, it is never saved
        return exam

    def _row(self) -> xr.Dataset:
        parts = self.tracked.values()
        row = xstrain.measures.patient_indices(
            {each.name: each.measured for each in parts},
            labels={each.name: each.drawn.labels for each in parts if each.drawn.labels is not None},
            failed=self.failed,
            layer=self.measuring["layer"],
        )
        ventricles = [each.motion.attrs for each in parts if each.motion.attrs["chamber"] == "lv"]
        least = min((attrs["confidence"] for attrs in ventricles if "confidence" in attrs), default=np.nan)
        return row.assign(
            confidence=((), float(least), CONFIDENCE), left_out=((), np.array(left_out(self.series), object), LEFT_OUT)
        )


def is_exam(subject: object) -> bool:
    """Whether it is the root of what `analyse` returns."""
    return isinstance(subject, xr.DataTree) and subject.attrs.get("xstrain_kind") == KIND


def left_out(rows: list[dict[str, Any]]) -> str:
    """Why series were not used, as one sentence for each reason."""
    numbers = defaultdict(list)
    for row in rows:
        if row["reason"]:
            numbers[row["reason"].rstrip(".")].append("unnumbered" if row["series"] is None else str(row["series"]))
    return " ".join(f"Series {', '.join(listed)}: {reason}." for reason, listed in numbers.items())


def motions(exam: xr.DataTree) -> dict[str, xr.Dataset]:
    """Every motion of an exam.

    Parameters
    ----------
    exam
        From `analyse`.

    Returns
    -------
    dict
        By name: the view, then the chamber unless it is the left ventricle, as in `"a4c"` and `"a4c la"`.

    Examples
    --------
    >>> list(xstrain.exam.motions(exam))
    ['a4c']
    """
    return {name: _nested(exam, record["path"]) for name, record in _records(exam).items()}


def images(exam: xr.DataTree, name: str) -> xr.DataArray:
    """The sequence that a motion was tracked in, trimmed and reversed as it was then.

    Parameters
    ----------
    exam, name
        From `analyse`, and a view or any other name from `motions`.

    Examples
    --------
    >>> xstrain.exam.images(exam, "a4c").dims
    ('time', 'y', 'x')
    """
    path = name if name in exam.children else _path(exam, name)
    path = path if "images" in exam[path].children else path.partition("/")[0]
    return _nested(exam, f"{path}/images")["images"].rename("sequence")


def labels(exam: xr.DataTree, name: str) -> xr.DataArray | None:
    """The networks' labels of a stack at end-diastole and end-systole, which gave its volumes; or else None.

    Parameters
    ----------
    exam, name
        From `analyse`, and a name from `motions`.

    Examples
    --------
    >>> xstrain.exam.labels(exam, "a4c") is None
    True
    """
    path = _path(exam, name)
    return _nested(exam, f"{path}/labels")["labels"] if "labels" in exam[path].children else None


def curves(exam: xr.DataTree, name: str) -> xr.Dataset:
    """One motion's strain over time: by segment, or global if its orientation is unknown.

    Parameters
    ----------
    exam, name
        From `analyse`, and a name from `motions`.

    Examples
    --------
    >>> xstrain.exam.curves(exam, "a4c")["longitudinal"].dims
    ('time', 'segment')
    """
    return _nested(exam, f"{_path(exam, name)}/curves")


def view_indices(exam: xr.DataTree, name: str) -> xr.Dataset:
    """One motion's own `indices`, which add peaks, rates and twist to those of the patient's row.

    Parameters
    ----------
    exam, name
        From `analyse`, and a name from `motions`.

    Examples
    --------
    >>> "gls_systolic_rate" in xstrain.exam.view_indices(exam, "a4c")
    True
    """
    return _nested(exam, f"{_path(exam, name)}/indices")


def choices(exam: xr.DataTree) -> dict[str, dict[str, Any]]:
    """What was chosen with `remeasure`, for each name from `motions`.

    Parameters
    ----------
    exam
        From `analyse`.

    Examples
    --------
    >>> xstrain.exam.choices(exam)
    {'a4c': {}}
    """
    return {name: record["choices"] for name, record in _records(exam).items()}


def retraced_names(exam: xr.DataTree) -> set[str]:
    """The motions that `retrace` has replaced or added."""
    return {name for name, record in _records(exam).items() if record["retraced"]}


def phases(exam: xr.DataTree, name: str) -> list[list[float]]:
    """The times of end-diastole and end-systole in each of a motion's beats that count."""
    return _records(exam)[name]["beats"]["phases"]


def origin(exam: xr.DataTree, name: str) -> tuple[int, range]:
    """The row of the series that `images` gives, and which of its stored frames they are."""
    path = name if name in exam.children else _path(exam, name)
    record = next(record for record in _records(exam).values() if record["path"] == path)
    return record["series"], range(*record["frames"])


def series(exam: xr.DataTree) -> pd.DataFrame:
    """What became of each series.

    Parameters
    ----------
    exam
        From `analyse`.

    Returns
    -------
    pandas.DataFrame
        The scanner's `number`, the `view` and its `confidence`, whether it was `used`, and else the `reason`.
        `file`, `description` and `error` may identify the patient, so they are lost when the exam is saved.

    Examples
    --------
    >>> xstrain.exam.series(exam)[["view", "used"]]
           view  used
    series
    0       a4c  True
    """
    _records(exam)
    table = pd.DataFrame(json.loads(exam.attrs["series"])).astype({"series": "Int64", "confidence": float})
    private = pd.DataFrame(exam.encoding.get("series"), table.index, ["file", "description", "error"]).fillna("")
    return table.join(private).set_index("series")


def _beats(measured: MeasuredView) -> dict[str, Any]:
    """What combining views needs besides curves and indices, as JSON can hold it."""
    return {
        "phases": np.asarray(measured.phases).tolist(),
        "truncated": bool(measured.truncated),
        "discs": np.asarray(measured.discs).tolist(),
        "times_to_peak": {int(segment): float(time) for segment, time in measured.times_to_peak.items()},
    }


def _measured(
    curves: xr.Dataset, indices: xr.Dataset, phases: Any, truncated: bool, discs: Any, times_to_peak: dict[str, float]
) -> MeasuredView:
    times = {int(segment): time for segment, time in times_to_peak.items()}
    return MeasuredView(
        curves, indices, [*map(tuple, phases)], truncated, None if discs is None else np.array(discs), times
    )


def _records(exam: xr.DataTree) -> dict[str, dict[str, Any]]:
    if not is_exam(exam):
        raise TypeError("Expected an exam, as xstrain.analyse returns it.")
    return json.loads(exam.attrs["motions"])


def _path(exam: xr.DataTree, name: str) -> str:
    records = _records(exam)
    if name not in records:
        raise ValueError(f"This exam has no {name!r}; it has {', '.join(map(repr, records))}.")
    return records[name]["path"]


def _prefix(path: str) -> str:
    return "".join(f"{part}_" for part in path.split("/")[1:])


def _prefixed(content: xr.Dataset, path: str) -> xr.Dataset:
    names = dict.fromkeys([*content.dims, *content.coords]) if _prefix(path) else {}
    return content.rename({name: f"{_prefix(path)}{name}" for name in names}) if names else content


def _nested(exam: xr.DataTree, path: str) -> xr.Dataset:
    content = cast(xr.DataTree, exam[path]).to_dataset(inherit=False)
    names = dict.fromkeys([*content.dims, *content.coords]) if _prefix(path) else {}
    return content.rename({name: str(name).removeprefix(_prefix(path)) for name in names})
