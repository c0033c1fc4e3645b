"""Correcting one view of an exam, without measuring the others again."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from xstrain.coordinates import SPACE
from xstrain.exam.tree import Contents, ExamTree, view_indices
from xstrain.exam.view import TIMING, Drawn, Tracked, name_of, ventricle_of, with_atrium_timed, with_labels
from xstrain.schema import CAVITY, MYOCARDIUM, RIGHT_VENTRICLE, is_anatomy, is_motion, is_stack
from xstrain.tracking.warping import warp

CHOICES = ("exclude", "accept", *TIMING)
PLANE = ["y", "x"]
SAME_WALL = 1e-3  # of a cell: less is rounding
SAME_SLICE = 0.01  # of the ventricle's pixels in a slice: fewer may differ from resampling alone


def retrace(exam: xr.DataTree, anatomy: xr.Dataset) -> ExamTree:
    """Track one view again from a corrected wall, or add a chamber to it.

    Parameters
    ----------
    exam
        From `analyse`. It is not changed.
    anatomy
        Drawn on `images(exam, view)`. Its own view and chamber say which motion it replaces. A motion is taken
        as it is, without tracking.

    Returns
    -------
    xarray.DataTree
        The exam with that motion, and its row computed again.

    Examples
    --------
    >>> wall = xstrain.anatomy(phantom.labels_at(1), view="a4c", frame=1)
    >>> xstrain.exam.retrace(exam, wall)["a4c"].attrs["frame"]
    1
    """
    if not is_anatomy(anatomy):
        raise TypeError("Expected an anatomy. Make one with xstrain.anatomy(labels, view=...), or by tracing.")
    contents, name, view = Contents.of(exam), name_of(anatomy.attrs), anatomy.attrs["view"]
    if view not in exam.children:
        raise ValueError(
            f"This exam has no {view} view. Add one with analyse(source, views={{{view!r}: "
            "{'series': its_row, 'labels': anatomy}})."
        )
    if name in contents.tracked:
        before = contents.tracked[name].drawn
    else:
        beside = next(each.drawn for each in contents.tracked.values() if each.motion.attrs["view"] == view)
        before = replace(beside, anatomy=anatomy, labels=None, choices={}, retraced_slices=[])
    drawn = replace(before, anatomy=anatomy, retraced=True, retraced_slices=_retraced_slices(before, anatomy))
    motion = anatomy if is_motion(anatomy) else _tracked_again(drawn, before.anatomy)
    tracked = _relabelled(drawn.measured(motion, contents.measuring, ventricle_of(drawn, contents.tracked)))
    failed = {other: reason for other, reason in contents.failed.items() if other != name}
    return _with(replace(contents, failed=failed), tracked)


def remeasure(exam: xr.DataTree, name: str, **choices: Any) -> ExamTree:
    """Measure one motion again with your own choice of segments, beats or end-systole. Nothing is tracked.

    Parameters
    ----------
    exam, name
        From `analyse`, and a name from `motions`. The exam is not changed.
    **choices
        `exclude`, `accept`, `exclude_beats`, `accept_beats`, `end_systole` or `end_diastole`, as for `indices`.
        They add to earlier choices, and None undoes one.

    Returns
    -------
    xarray.DataTree
        The exam with its row computed again.

    Examples
    --------
    >>> xstrain.exam.choices(xstrain.exam.remeasure(exam, "a4c", exclude=[3]))
    {'a4c': {'exclude': [3]}}
    """
    if unknown := sorted(choices.keys() - CHOICES):
        raise TypeError(f"Unknown choice {unknown[0]!r}; choose from {', '.join(CHOICES)}.")
    view_indices(exam, name)  # which refuses an unknown name
    contents = Contents.of(exam)
    before = contents.tracked[name]
    plain = {key: np.asarray(sorted(v) if isinstance(v, set) else v).tolist() for key, v in choices.items()}
    chosen = {key: value for key, value in (before.drawn.choices | plain).items() if value not in (None, [])}
    drawn = replace(before.drawn, choices=chosen)
    tracked = drawn.measured(before.motion, contents.measuring, ventricle_of(drawn, contents.tracked))
    if before.drawn.labels is not None and tracked.measured.phases[:1] != before.measured.phases[:1]:
        tracked = _relabelled(with_labels(tracked))
    return _with(contents, tracked)


def _with(contents: Contents, tracked: Tracked) -> ExamTree:
    """The exam with this motion in its place. A left ventricle's new beats become its atrium's."""
    motions = contents.tracked | {tracked.name: tracked}
    if tracked.motion.attrs["chamber"] == "lv":
        motions = with_atrium_timed(motions, tracked.name, contents.measuring)
    return replace(contents, tracked=motions).tree()


def _retraced_slices(before: Drawn, anatomy: xr.Dataset) -> list[float]:
    """The slices of a stack's labels in which a wall differs from the networks'. On another frame, they all do."""
    if (labels := before.labels) is None:
        return []
    old, new = (
        _as_labels(wall, labels).reindex(z=labels["z"], method="nearest", tolerance=1e-3, fill_value=0)
        for wall in (before.anatomy, anatomy)
    )
    changed = (old != new).sum(PLANE) > SAME_SLICE * (old > 0).sum(PLANE)
    changed |= before.anatomy.attrs["frame"] != anatomy.attrs["frame"]
    return sorted({*before.retraced_slices, *labels["z"].values[changed.values].tolist()})


def _as_labels(anatomy: xr.Dataset, like: xr.DataArray) -> xr.DataArray:
    cavity, wall = (anatomy[name].interp(y=like["y"], x=like["x"]).fillna(0) for name in ("cavity", "wall"))
    return (xr.where(cavity > wall, CAVITY, MYOCARDIUM) * (cavity + wall > 0.5)).astype(np.uint8)


def _relabelled(tracked: Tracked) -> Tracked:
    """A stack whose volumes follow the tracked tracing in the slices that were retraced.

    Tracking cannot see the base leave a slice, so one that the networks saw it leave stays empty.
    """
    labels, motion = tracked.drawn.labels, tracked.motion
    if labels is None or not tracked.drawn.retraced_slices:
        return tracked
    carried = warp(motion.sel(time=labels["time"]), _as_labels(motion, labels), kind="labels")
    carried = carried.reindex(z=labels["z"], method="nearest", tolerance=1e-3, fill_value=0)
    right = labels.where(labels == RIGHT_VENTRICLE, 0)
    left = labels - right
    changed, present = labels["z"].isin(tracked.drawn.retraced_slices), left.any(PLANE)
    departed = present[int((left == CAVITY).sum(["z", *PLANE]).values.argmax())].drop_vars("time") & ~present
    relabelled = labels.where(~changed, carried.where((carried > 0) & ~departed, right))
    return replace(tracked, drawn=replace(tracked.drawn, labels=labels.copy(data=relabelled.values.astype(np.uint8))))


def _tracked_again(drawn: Drawn, old: xr.Dataset) -> xr.Dataset:
    """A stack's slices are tracked apart, so those whose wall is as it was keep their motion."""
    new = drawn.anatomy
    alike = is_motion(old) and is_stack(old) and is_stack(new) and old.attrs["frame"] == new.attrs["frame"]
    if not (alike and all(np.array_equal(old[dim], new[dim]) for dim in SPACE)):
        return drawn.motion()
    kept = np.ones(new.sizes["z"], bool)
    for name in ("wall", "cavity"):
        kept &= (abs(new[name] - old[name]).fillna(0) < SAME_WALL).all(PLANE).values
    if kept.all() or not kept.any():
        return drawn.motion()
    slices = {index: replace(drawn, anatomy=new.isel(z=[index])).motion() for index in np.flatnonzero(~kept)}
    first = next(iter(slices.values()))
    tracked = {str(name): old.variables[name].copy() for name in first.data_vars if name not in new}
    for index, part in slices.items():
        for name, variable in tracked.items():
            variable[{"z": [index]} if "z" in variable.dims else {}] = part.variables[name]
    return new.assign_coords(time=old["time"]).assign(tracked).assign_attrs(first.attrs)
