"""HTML files of results, which open without Python or a network."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

import xstrain
from xstrain.exam.tree import phases
from xstrain.io.atomic import drafts
from xstrain.plot import playback, tables
from xstrain.plot.content import Content, TrackedView
from xstrain.plot.panels import panels_of
from xstrain.release import VERSION
from xstrain.web import assets

_THUMBNAIL = 220  # pixels along the longer side


def report(
    path: str | PathLike[str],
    motion: xr.Dataset | xr.DataTree,
    sequence: xr.DataArray | None = None,
    *,
    title: str = "Strain report",
    layer: str | None = None,
    model: int | None = None,
) -> Path:
    """Save what the viewer shows: the playing loops, curves, bull's-eyes, and the indices with their notes.

    The page holds the images, cropped to the heart, with any text that is burnt into that part; nothing else is
    taken from the files' names or headers.

    Parameters
    ----------
    path
        The HTML file. One of that name is replaced.
    motion
        An exam, from `xstrain.analyse`; or one motion.
    sequence
        A motion's images. Without them its report has no loop.
    title
        The page's heading.
    layer, model
        For a motion, those of `ahasegments`. An exam keeps the ones that it was analysed with.

    Returns
    -------
    pathlib.Path
        The file.

    Examples
    --------
    >>> phantom = xstrain.phantom.simulate("cine", "a4c", frames=8, spacing=2)
    >>> "GLS" in xstrain.plot.report("report.html", phantom.motion, phantom.sequence).read_text("utf-8")
    True
    """
    options = {name: value for name, value in (("layer", layer), ("model", model)) if value is not None}
    if isinstance(motion, xr.DataTree) and (options or sequence is not None):
        raise ValueError("An exam holds its own images and settings. Pass layer= and model= to xstrain.analyse.")
    content = Content.of(motion, sequence, **options)
    methods = xstrain.exam.methods(motion) if isinstance(motion, xr.DataTree) else ""
    loops, lines = content.loops()
    return _saved(
        path, True, "report.html", title=title, exam=content.page(), methods=methods, loops=loops, lines=lines
    )


def contact_sheet(
    path: str | PathLike[str],
    entries: Iterable[tuple[Any, Mapping[str, Any], xr.DataTree | None]],
    *,
    overwrite: bool = False,
) -> Path:
    """Save a page with every view's outline at end-diastole and end-systole, a row for each subject.

    `Review.contact_sheet` calls it for a cohort.

    Parameters
    ----------
    path
        The HTML file.
    entries
        Each subject's name, its row of the table, and its exam, or None if it failed. One is held at a time.
    overwrite
        Whether to replace a file of that name.

    Returns
    -------
    pathlib.Path
        The file.

    Examples
    --------
    >>> xstrain.plot.contact_sheet("sheet.html", [("s1", {"error": "No heart was found."}, None)]).name
    'sheet.html'
    """
    subjects = (_subject(*entry) for entry in entries)
    return _saved(path, overwrite, "contact_sheet.html", title="Contact sheet", subjects=subjects)


def _saved(path: str | PathLike[str], overwrite: bool, template: str, **values: Any) -> Path:
    with drafts([path], overwrite) as (draft,):
        draft.write_text(assets.html(template, version=VERSION, **values), encoding="utf-8")
    return Path(path).expanduser()


def _subject(name: Any, row: Mapping[str, Any], exam: xr.DataTree | None) -> dict[str, Any]:
    pairs = [] if exam is None else [pair for item in Content.of(exam).views.items() for pair in _stills(exam, *item)]
    words = {key: tables.words(row, key) for key in ("review", "doubts", "error")}
    return {"name": name, "headline": tables.headline(row), "views": pairs, **words}


def _stills(exam: xr.DataTree, name: str, view: TrackedView) -> list[list[dict[str, Any]]]:
    """For each plane, its outline at end-diastole and at end-systole; or as drawn, if no beat was found."""
    assert view.sequence is not None
    moments = {"as drawn": view.motion.attrs["reference_time"]}
    if beats := phases(exam, name):
        moments = dict(zip(("ED", "ES"), beats[0], strict=True))
    frames = np.abs(view.motion["time"].values[:, None] - list(moments.values())).argmin(axis=0)
    return [
        [
            playback.still(panel, frame, min(1, _THUMBNAIL / max(panel.grid.shape))) | {"caption": f"{name} {moment}"}
            for moment, frame in zip(moments, frames, strict=True)
        ]
        for panel in panels_of(view.sequence, view.motion)
    ]
