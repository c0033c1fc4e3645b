"""One row of indices for a patient, from all of that patient's views."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce
from itertools import groupby
from typing import Any

import numpy as np
import xarray as xr

from xstrain.geometry.terms import LAYERS
from xstrain.measures.beat import known_mean
from xstrain.measures.definitions import described
from xstrain.measures.dyssynchrony import dispersion
from xstrain.measures.label_volumes import LabelledView, Volumes, disc_volumes, label_volumes
from xstrain.measures.limits import NO_TWIST, possible
from xstrain.measures.summary import MeasuredView, measure_view
from xstrain.measures.volumes import FIXED_SLICES, NO_RIGHT_VENTRICLE, volume_indices
from xstrain.options import choose
from xstrain.schema import APICAL_VIEWS, CHAMBERS, chamber_of, require_motion

_SHORT, _SOLID = ("sax",), ("3d",)
# Each index is its mean over a chamber's views of the first kind that has it. Those listed after it go with it.
_SOURCES: dict[tuple[str, ...], tuple[Any, ...]] = {
    ("gls", "gls_uncertainty"): ("lv", APICAL_VIEWS, _SOLID),
    ("gcs", "gcs_uncertainty"): ("lv", _SHORT, _SOLID),
    ("grs", "grs_uncertainty"): ("lv", _SHORT, _SOLID),
    **{
        (name,): ("lv", _SHORT, _SOLID, APICAL_VIEWS)
        for name in ("wall_thickness", "maximum_wall_thickness", "wall_thickening")
    },
    ("mass",): ("lv", _SOLID, _SHORT),
    ("end_diastolic_volume",): ("lv", _SHORT),  # all that a tracked stack gives, unless `_methods` has better
    ("cure",): ("lv", _SHORT, _SOLID),
    ("mapse",): ("lv", APICAL_VIEWS, _SOLID),
    ("lasr", "lasr_uncertainty"): ("la", APICAL_VIEWS, _SOLID),
    ("lascd",): ("la", APICAL_VIEWS, _SOLID),
    ("lasct",): ("la", APICAL_VIEWS, _SOLID),
    ("rvfwls", "rvfwls_uncertainty"): ("rv", ("a4c",)),
    ("tapse",): ("rv", ("a4c",)),
}
_VOLUMES = {chamber: list(volume_indices((1, 1), chamber)) for chamber in CHAMBERS}
COLUMNS = (
    *("gls", "gls_uncertainty", "gcs", "gcs_uncertainty", "grs", "grs_uncertainty"),
    *(f"gls_{view}" for view in APICAL_VIEWS),
    *(*_VOLUMES["lv"], "mass", "wall_thickness", "maximum_wall_thickness", "wall_thickening"),
    *("cure", "mapse", "mechanical_dispersion", "heart_rate"),
    *("lasr", "lasr_uncertainty", "lascd", "lasct", *_VOLUMES["la"]),
    *("rvfwls", "rvfwls_uncertainty", "tapse", *_VOLUMES["rv"]),
    *("quality", "coverage"),
)


def patient_indices(
    motions: Mapping[str, xr.Dataset | MeasuredView] | Sequence[xr.Dataset | MeasuredView],
    *,
    labels: Mapping[str, xr.DataArray] | None = None,
    failed: Mapping[str, str] | None = None,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    layer: str | None = None,
) -> xr.Dataset:
    """The numbers that a paper reports for one patient, from the motions of all views and chambers.

    GLS is the mean of the apical views, and GCS and GRS come from the short axis. Volumes come from a stack's labels,
    or else a volume, two apical views or one, in that order. A view that cannot be measured is left out, and named.

    Parameters
    ----------
    motions
        Motions, or what `measure_view` gave for them: by any names, or in a list. Each knows its view and chamber.
    labels
        By view, labels of every frame, as for `chamber_volumes`. Volumes and mass then come from them.
    failed
        By name, why other views could not be tracked.
    options
        By name, keywords of `measure_view`, such as `{"a4c": {"exclude_beats": [2]}}`.
    layer
        As in `ahasegments`. By default, the whole wall.

    Returns
    -------
    xarray.Dataset
        Scalars, each with its `units`, `layer` and `definition`. Every patient has the same ones, with NaN for what
        the views do not show. `views`, `failed_views`, `volume_method` and `notes` are text.

    Examples
    --------
    >>> motions = [xstrain.phantom.simulate("cine", view, frames=8).motion for view in ("a4c", "a2c", "sax")]
    >>> row = xstrain.measures.patient_indices(motions)
    >>> [round(float(row[name])) for name in ("gls", "gcs", "ejection_fraction")], row.volume_method.item()
    ([-16, -17, 61], 'tracking, biplane method of discs (a4c, a2c)')
    """
    failures, named = dict(failed or {}), _named(motions)
    layer = _common_layer(named.values(), layer)
    for name in options or {}:
        choose("Each name in options", name, [*named, *failures, *(labels or {})])
    measured = _measured(named, options or {}, layer, failures)
    views = {name: view for name, view in measured.items() if name not in failures}

    row = dict.fromkeys(COLUMNS, np.nan)
    for names, (chamber, *kinds) in _SOURCES.items():
        sources = next(filter(None, (_having(views, names[0], chamber, kind) for kind in kinds)), [])
        row |= {name: _mean(sources, name) for name in names}
    row |= {f"gls_{view}": _mean(_having(views, "gls", "lv", [view]), "gls") for view in APICAL_VIEWS}
    ventricle = _having(views, "quality", "lv") or list(views.values())
    row |= {name: _mean(ventricle, name) for name in ("heart_rate", "quality", "coverage")}
    row["mechanical_dispersion"] = _dispersion(views)

    labelled, notes = _labelled(labels or {}, measured, options or {})
    method = ""
    for chamber in CHAMBERS:
        found, doubts = _volumes(chamber, labelled, views)
        row |= {name: value for name, value in found.row.items() if np.isfinite(value)}
        method, notes = found.method if chamber == "lv" else method, notes + doubts
    row, impossible = possible(row, {})

    notes = [*(f"{name} failed: {reason}" for name, reason in failures.items()), *impossible, *notes]
    notes += _missing_views(row) + _view_notes(views, [NO_TWIST, NO_RIGHT_VENTRICLE] + [FIXED_SLICES] * bool(method))
    text = {"views": ", ".join(views), "failed_views": ", ".join(failures), "volume_method": method}
    return described(row | text | {"notes": " ".join(dict.fromkeys(notes))}, {"layer": layer})


def _named(motions: Mapping[str, Any] | Sequence[Any]) -> dict[str, Any]:
    if isinstance(motions, xr.Dataset | MeasuredView):
        motions = [motions]
    for motion in motions.values() if isinstance(motions, Mapping) else (motions := list(motions)):
        if not isinstance(motion, MeasuredView):
            require_motion(motion, "A patient's row")
    if isinstance(motions, Mapping):
        return dict(motions)
    named: dict[str, Any] = {}
    for number, motion in enumerate(motions, 1):
        attrs = (motion.indices if isinstance(motion, MeasuredView) else motion).attrs
        name = f"{attrs.get('view', 'view')} {chamber_of(attrs).name}".removesuffix(" lv")
        named[f"{name} {number}" if name in named else name] = motion
    return named


def _common_layer(motions: Collection[Any], layer: str | None) -> str:
    layers = {each.indices.attrs["layer"] for each in motions if isinstance(each, MeasuredView)} | {layer} - {None}
    if len(layers) > 1:
        raise ValueError(f"These views differ in their layer: {sorted(map(str, layers))}. Measure them alike.")
    choose("layer", layer := next(iter(layers), "wall"), LAYERS)
    return str(layer)


def _measured(
    motions: Mapping[str, Any], options: Mapping[str, Mapping[str, Any]], layer: str, failures: dict[str, str]
) -> dict[str, MeasuredView]:
    """Each view that could be measured. Those that give no strain are added to `failures`."""
    views = {}
    for name, motion in motions.items():
        try:
            views[name] = (
                motion
                if isinstance(motion, MeasuredView)
                else measure_view(motion, layer=layer, **options.get(name, {}))
            )
        except ValueError as error:
            if name in options:  # a mistaken choice is for its user to mend
                raise ValueError(f"In {name}: {error}") from error
            failures[name] = str(error)
    truncated = {_kind(view)[1] for view in views.values() if view.truncated and _kind(view)[0] == "lv"}
    for name, view in views.items():
        if not any(np.isfinite(_value(view, strain)) for strain in ("gls", "gcs")):
            failures[name] = view.indices["notes"].item()
        elif _kind(view)[0] != "lv" and _kind(view)[1] in truncated:
            failures[name] = "The ventricle shows that this loop stops before end-systole."
    return views


def _kind(view: MeasuredView) -> tuple[str, str]:
    return chamber_of(view.indices).name, view.indices.attrs.get("view", "")


def _value(view: MeasuredView, name: str) -> float:
    return float(view.indices.variables[name].values) if name in view.indices else np.nan


def _having(
    views: Mapping[str, MeasuredView], name: str, chamber: str, kinds: Collection[str] | None = None
) -> list[MeasuredView]:
    """A chamber's views of some kinds in which an index is known."""
    own = (view for view in views.values() if _kind(view)[0] == chamber and np.isfinite(_value(view, name)))
    return [view for view in own if kinds is None or _kind(view)[1] in kinds]


def _mean(views: Sequence[MeasuredView], name: str) -> float:
    """Uncertainties are averaged too: the views share one reader and one tracker, so their errors may not cancel."""
    return float(known_mean(np.array([_value(view, name) for view in views])))


def _dispersion(views: Mapping[str, MeasuredView]) -> float:
    """Over the segments of all apical views together, each timed from its own view's end-diastole."""
    if not (apical := _having(views, "mechanical_dispersion", "lv", APICAL_VIEWS)):
        return _mean(_having(views, "mechanical_dispersion", "lv"), "mechanical_dispersion")
    numbers = {number for view in apical for number in view.times_to_peak}
    return dispersion(known_mean(np.array([[view.times_to_peak.get(n, np.nan) for n in numbers] for view in apical])))


def _labelled(
    labels: Mapping[str, xr.DataArray], views: Mapping[str, MeasuredView], options: Mapping[str, Mapping[str, Any]]
) -> tuple[dict[str, LabelledView], list[str]]:
    """The labels that can be measured, and notes on the others. An apical view keeps the beats of its motion."""
    found, notes = {}, []
    for name, each in labels.items():
        tracked = next((view for view in views.values() if _kind(view) == ("lv", name)), None)
        if tracked is not None and tracked.truncated:
            continue
        phases = tracked.phases if tracked is not None and tracked.phases and name in APICAL_VIEWS else None
        instants = {key: time for key, time in options.get(name, {}).items() if key.startswith("end_")}
        try:
            found[name] = LabelledView(each, name, phases=phases, **instants)
        except ValueError as error:
            notes.append(f"The labels of {name} give no volumes: {error}")
    return found, notes


def _volumes(
    chamber: str, labels: Mapping[str, LabelledView], views: Mapping[str, MeasuredView]
) -> tuple[Volumes, list[str]]:
    """A chamber's volumes by the best method that gives any, with notes on it and on better ones that failed."""
    notes: list[str] = []
    for found in _methods(chamber, {name: each for name, each in labels.items() if each.shows(chamber)}, views):
        notes += found.notes
        if found.known:
            return found, notes
    return Volumes({}, ""), notes


def _methods(chamber: str, labels: Mapping[str, LabelledView], views: Mapping[str, MeasuredView]) -> Iterator[Volumes]:
    """The ways to a chamber's volumes, the most accurate first."""
    fraction = next(name for name in _VOLUMES[chamber] if name.endswith("_fraction"))
    tracked = {_kind(view)[1]: view for view in reversed(_having(views, fraction, chamber))}

    def of_motion(view: str, method: str) -> Volumes:
        return Volumes({name: _value(tracked[view], name) for name in _VOLUMES[chamber]}, f"tracking, {method}")

    yield from (label_volumes([labels[name]], chamber) for name in ("sax", "3d") if name in labels)
    if "3d" in tracked:
        yield of_motion("3d", "volume inside the endocardium")
    pair = ("a4c", "a2c")
    if all(name in labels and labels[name].calibrated for name in pair):
        yield label_volumes([labels[name] for name in pair], chamber)
    discs = {name: found for name in pair if name in tracked and (found := tracked[name].discs) is not None}
    if len(discs) == len(pair):
        yield disc_volumes(discs, chamber, "tracking")
    for name in APICAL_VIEWS:
        if name in labels:
            yield label_volumes([labels[name]], chamber)
        if name in tracked:
            yield of_motion(name, f"single-plane method of discs ({name})")


def _missing_views(row: Mapping[str, float]) -> list[str]:
    have = [view for view in APICAL_VIEWS if np.isfinite(row[f"gls_{view}"])]
    return [f"GLS rests on {' and '.join(have)} alone, not on all three apical views."] * (0 < len(have) < 3)


def _view_notes(views: Mapping[str, MeasuredView], overtaken: Collection[str]) -> list[str]:
    """The views' own notes, each sentence once, after the views that it concerns."""
    concerns: dict[str, list[str]] = {}
    for name, view in views.items():
        text = reduce(lambda text, note: text.replace(note, ""), overtaken, view.indices["notes"].item())
        for sentence in filter(None, re.split(r"(?<=\.)\s+", text.strip())):
            concerns.setdefault(sentence, []).append(name)
    grouped = groupby(concerns, key=lambda sentence: ", ".join(dict.fromkeys(concerns[sentence])))
    return [f"{names}: {' '.join(sentences)}" for names, sentences in grouped]
