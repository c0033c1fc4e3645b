"""Correcting one view of an exam, without measuring the others again."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from xstrain.exam.tree import Contents, ExamTree, images, view_indices
from xstrain.exam.view import Drawn, name_of
from xstrain.schema import is_anatomy, is_motion

CHOICES = ("exclude", "accept", "exclude_beats", "accept_beats", "end_systole", "end_diastole")
AUTOMATIC_VOLUMES = "The volumes and mass are still those of the automatic outlines, since a tracing covers one frame."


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
        before = Drawn(images(exam, view), anatomy, beside.series, tracking=beside.tracking, note=beside.note)
    if before.labels is not None and AUTOMATIC_VOLUMES not in before.note:
        before = replace(before, note=f"{before.note} {AUTOMATIC_VOLUMES}".strip())
    drawn = replace(before, anatomy=anatomy, retraced=True)
    tracked = drawn.measured(anatomy, contents.measuring) if is_motion(anatomy) else drawn.tracked(contents.measuring)
    failed = {other: reason for other, reason in contents.failed.items() if other != name}
    return replace(contents, tracked=contents.tracked | {name: tracked}, failed=failed).tree()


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
    tracked = replace(before.drawn, choices=chosen).measured(before.motion, contents.measuring)
    return replace(contents, tracked=contents.tracked | {name: tracked}).tree()
