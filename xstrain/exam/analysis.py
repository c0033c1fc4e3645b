"""`analyse`: from a patient's unsorted series to one row of indices."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from xstrain.exam import selection, sources, view
from xstrain.exam.selection import Slot
from xstrain.exam.settings import checked_options, for_step
from xstrain.exam.sources import Candidate
from xstrain.exam.tree import Contents, ExamTree, left_out
from xstrain.exam.view import Drawn, Tracked
from xstrain.schema import MODALITIES

COMPARED = 3  # series of one view that are outlined, to choose the surest outline
ATRIAL_VIEWS = ("a4c", "a2c")  # in the three-chamber view, the aorta bounds the atrium


def analyse(
    source: Any,
    *,
    views: Mapping[str, Any] | None = None,
    options: Mapping[str, Any] | None = None,
    **settings: Any,
) -> ExamTree:
    """Measure one patient's exam: recognise its views, outline and track the best series of each, and combine them.

    Parameters
    ----------
    source
        A file, a folder, a sequence, or a list of them. An item may be a mapping with its `sequence`, any tracing
        as `labels` (a file, an array or an anatomy), and its own settings, like a row of a table of subjects.
    views
        Your own choice for some views: a row or description from `list_series`, None to leave the view out, or a
        mapping such as `{"series": 3, "labels": "ed.nii.gz", "frame": 0}`.
    options
        The tracking method's settings, as for `track`.
    **settings
        Such as `layer="endocardial"` or `modality="echo"`, for the sources that do not give their own.

    Returns
    -------
    xarray.DataTree
        The root is the patient's row, as in `exam["gls"]`, and `exam["left_out"]` says which series were not used,
        and why. Each view that was used is a child with its motion: `a4c`, `a2c`, `a3c`, `sax` or `3d`.

    Raises
    ------
    ValueError
        If no series shows a heart that can be measured, or if a series that you named cannot be.

    Examples
    --------
    >>> phantom = xstrain.phantom.simulate("cine", "a4c", frames=8, spacing=2.5)
    >>> exam = xstrain.analyse(phantom.sequence, labels=phantom.labels, view="a4c")
    >>> list(exam.children), bool(-25 < exam["gls"] < -10)
    (['a4c'], True)
    """
    options, entries = checked_options(options), sources.entries_of(source, settings)
    measuring = _shared_measuring(entries)
    found = sources.overridden(sources.find_series(entries), views or {})
    selection.recognise_all(found)

    slots = selection.candidates(found, views or {})
    outcomes = (_measured(slot, slots, found, options, measuring) for slot in slots)
    results = {name: result for outcome in outcomes for name, result in outcome.items()}
    tracked = {name: result for name, result in results.items() if isinstance(result, Tracked)}
    failed = {name: result for name, result in results.items() if isinstance(result, str)}
    for name in (name for name, chamber in slots if chamber == "la"):
        tracked = view.with_atrium_timed(tracked, name, measuring)
    for message in (message for series in found if not series.reason for message in series.warnings):
        warnings.warn(message, stacklevel=2)

    rows = [_row(series) for series in found]
    if not tracked:
        raise ValueError(
            f"No series can be measured. {left_out(rows)} If one does show the heart, name its view, or trace it "
            "with xstrain.geometry.draw and pass the tracing as labels."
        )
    private = [{"file": each.file, "description": each.description, "error": str(each.error or "")} for each in found]
    return Contents(tracked, failed, rows, private, measuring).tree()


def _measured(
    slot: Slot,
    slots: dict[Slot, list[Candidate]],
    found: list[Candidate],
    options: Mapping[str, Any],
    measuring: Mapping[str, Any],
) -> dict[str, Tracked | str]:
    """By name, a view's chamber and the atrium that the networks draw beside it: each tracked, or why it is not."""
    (name, chamber), best = slot, _best(slots[slot], found, options, measuring)
    if best is None:
        return {view.name_of({"view": name, "chamber": chamber}): f"{slots[slot][0].reason.rstrip('.')}."}
    series, chosen = best
    if name not in ATRIAL_VIEWS or (name, "la") in slots or series.settings.keys() & {"labels", "chamber"}:
        return {chosen.name: chosen}
    try:
        return {chosen.name: chosen, f"{name} la": view.draw_atrium(chosen.drawn).tracked(measuring, chosen)}
    except ValueError as error:
        return {chosen.name: chosen, f"{name} la": f"{error.seen}." if hasattr(error, "seen") else str(error)}


def _best(
    rivals: list[Candidate], found: list[Candidate], options: Mapping[str, Any], measuring: Mapping[str, Any]
) -> tuple[Candidate, Tracked] | None:
    """Of the first few series that can be outlined, the surest one that gives a strain. The others get a reason."""

    def failing(series: Candidate, error: ValueError) -> None:
        if len(found) == 1 or series.confidence is None or "labels" in series.settings:
            raise error
        series.fail(error)

    outlined: list[tuple[Candidate, Drawn]] = []
    for series in rivals:
        if len(outlined) == COMPARED or (outlined and _slices(series) < _slices(outlined[0][0])):
            break
        try:
            outlined.append((series, view.draw(series, options, _cine_beside(series, found))))
        except ValueError as error:
            failing(series, error)

    best = None
    for series, drawn in sorted(outlined, key=lambda pair: -pair[1].anatomy.attrs.get("confidence", 1)):
        try:
            tracked = view.track(drawn, series.settings, measuring)
        except ValueError as error:
            failing(series, error)
            continue
        if best is None or tracked.has_strain:
            best = series, tracked
        if tracked.has_strain:
            break
        series.reason = "it gives no strain at end-systole"
    if best:
        for series in rivals:
            series.reason = series.reason or f"series {best[0].series} shows {series.view} better"
        best[0].reason = ""
    return best


def _slices(series: Candidate) -> int:
    return 0 if series.sequence is None else series.sequence.sizes.get("z", 1)


def _cine_beside(series: Candidate, found: list[Candidate]) -> xr.DataArray | None:
    """For tags, the cine of the same view whose plane is the most nearly parallel."""
    if "labels" in series.settings or not getattr(MODALITIES.get(selection.modality(series)), "tags", False):
        return None

    def normal(each: Candidate) -> np.ndarray:
        assert each.sequence is not None
        return np.reshape(each.sequence.attrs.get("patient_affine", np.eye(4)), (4, 4))[:3, 2]

    cines = [each for each in found if each.view == series.view and selection.modality(each) == "cine"]
    nearest = max(cines, key=lambda each: (round(abs(normal(each) @ normal(series)), 2), _slices(each)), default=None)
    return None if nearest is None else nearest.load()


def _shared_measuring(entries: list[dict[str, Any]]) -> dict[str, Any]:
    first, *others = ({"layer": "wall", "model": 17} | for_step(entry, "measure") for entry in entries)
    if any(other != first for other in others):
        raise ValueError("The views of one exam are combined, so they need the same layer and segment_model.")
    return first


def _row(series: Candidate) -> dict[str, Any]:
    return {
        "series": series.series,
        "number": series.number,
        "view": series.view or "",
        "used": not series.reason,
        "confidence": series.confidence,
        "reason": series.reason,
    }
