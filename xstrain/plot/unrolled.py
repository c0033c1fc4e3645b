"""The anatomical M-mode: the wall unrolled along one axis, against time."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from scipy import sparse

from xstrain import geometry
from xstrain.geometry.orientation import LEFT_WALL
from xstrain.geometry.terms import LEVELS
from xstrain.measures import uncertainty
from xstrain.measures.frames import at_nodes, checked_motion
from xstrain.options import choose
from xstrain.plot import colours, figures, inputs, style
from xstrain.plot.computing import computed

ROWS, COLUMNS = 36, 440
LONG_AXES = {view: (left, (left + 180) % 360) for view, left in LEFT_WALL.items()}  # the angles of its two walls
RINGS = tuple(LEVELS)


def mmode(
    motion: xr.Dataset,
    variable: str | None = None,
    *,
    along: str | None = None,
    limit: float | None = None,
    ax: Axes | None = None,
) -> Any:
    """Strain along the wall against time, averaged through its thickness. Wall that was not measured is grey.

    A long-axis view runs from one base through the apex to the other, and a short-axis slice runs round the ring.

    Parameters
    ----------
    motion
        What was tracked, with an anatomy.
    variable
        `"longitudinal"`, `"circumferential"` or `"radial"`: by default the first that the view has.
    along
        The path through a volume, `"a4c"` (the default), `"a2c"` or `"a3c"`; or the ring of a volume or a stack,
        `"basal"`, `"mid"` (a stack's default) or `"apical"`.
    limit
        How far the colours reach either side of zero, in percent.
    ax
        Matplotlib axes to draw on.

    Returns
    -------
    picture
        A HoloViews overlay, or `ax`.

    Examples
    --------
    >>> motion = xstrain.phantom.simulate("cine", "a4c", "ischemic", frames=8, spacing=2).motion
    >>> picture = motion.strain.plot.mmode()
    """
    motion = checked_motion(inputs.one_motion(motion), "An M-mode")
    variable = inputs.chosen(variable, motion.indexes["direction"])
    along = _path(motion, along)
    (motion,) = computed(motion)
    nodes = np.flatnonzero(motion["wall"].values > 0)
    position = _around(motion, nodes, along) if along in ("sax", *RINGS) else _lengthwise(motion, nodes, along)
    nodes, position = nodes[np.isfinite(position)], position[np.isfinite(position)]
    if not len(nodes):
        raise ValueError(f"This motion has no {along} wall.")
    rows = (position * ROWS).astype(int).clip(0, ROWS - 1)

    weights = at_nodes(motion, "wall", nodes)
    used = weights * (at_nodes(motion, "measured", nodes) if "measured" in motion else 1)
    sums = inputs.strain_at(motion, variable, nodes) @ sparse.csr_array(
        (used, (range(len(rows)), rows)), (len(rows), ROWS)
    )
    counted, whole = np.bincount(rows, used, ROWS), np.bincount(rows, weights, ROWS)
    values = sums / np.where((counted > 0) & (counted >= uncertainty.MIN_COVERAGE * whole), counted, np.nan)

    name = inputs.name_of(variable)
    times = motion["time"].values
    columns = times[0] + np.ptp(times) * (np.arange(COLUMNS) + 0.5) / COLUMNS
    smooth = np.stack([np.interp(columns, times, row) for row in values.T])
    picture = style.image(smooth, (times[0], 0, times[-1], 1), variable)
    bokeh, matplotlib = style.scale(
        f"{name} (%)", colours.centred(values, limit, inputs.usual_size(variable)), colours.SIGNED
    )
    picture = style.styled(
        picture, bokeh | {"hover_tooltips": [(name, "@image{0.0}")]}, matplotlib, clipping_colors={"NaN": colours.GREY}
    )
    axes = {"xlabel": inputs.clock_label(motion), "ylabel": "", "ylim": (0, 1), "invert_yaxis": True}
    title = (
        name if along == motion.attrs["view"] else f"{name} along the {along} {'ring' if along in RINGS else 'walls'}"
    )
    return figures.placed(style.framed([picture], title, yticks=_ticks(motion, nodes, position, along), **axes), ax)


def _path(motion: xr.Dataset, along: str | None) -> str:
    view = motion.attrs["view"]
    paths = [*LONG_AXES, *RINGS] if view == "3d" else ["mid", "basal", "apical"] if "z" in motion.dims else [view]
    if view == "3d" and "angle" not in motion:
        raise ValueError("An M-mode of a volume needs its orientation. Give the anatomy an anterior_insertion=.")
    choose("For this view, along", along or paths[0], paths)
    return along or paths[0]


def _around(motion: xr.Dataset, nodes: np.ndarray, ring: str) -> np.ndarray:
    """Each node's share of a turn, starting with the anterior wall. NaN outside the ring."""
    if "angle" in motion:
        angle = at_nodes(motion, "angle", nodes) + (75 if ring == "apical" else 60)
    else:
        down, across = at_nodes(motion, "basis", nodes)[motion.indexes["direction"].get_loc("radial")]
        angle = np.degrees(np.arctan2(-down, across))
    inside = ring == "sax" or np.floor(3 * at_nodes(motion, "height", nodes).clip(0)) == RINGS.index(ring)
    return np.where(inside, angle % 360 / 360, np.nan)


def _lengthwise(motion: xr.Dataset, nodes: np.ndarray, view: str) -> np.ndarray:
    """From 0 at the left wall's base to 1 at the right's. NaN for the cap, and outside those walls."""
    height = at_nodes(motion, "height", nodes)
    height = np.where(height <= 1, height.clip(0) / 2, np.nan)
    if "angle" in motion:
        left, right = (np.abs((at_nodes(motion, "angle", nodes) - wall + 180) % 360 - 180) for wall in LONG_AXES[view])
        inside = np.minimum(left, right) <= (30 if "z" in motion.dims else 90)
        return np.where(inside, np.where(left < right, height, 1 - height), np.nan)
    radial, longitudinal = at_nodes(motion.sel(direction=["radial", "longitudinal"]), "basis", nodes)
    return np.where(radial[1] * longitudinal[0] > radial[0] * longitudinal[1], height, 1 - height)


def _ticks(motion: xr.Dataset, nodes: np.ndarray, position: np.ndarray, along: str) -> list[tuple[float, str]]:
    if "aha" not in motion:
        marks = ("right", "top", "left", "bottom", "right") if along in ("sax", *RINGS) else ("base", "apex", "base")
        return list(zip(np.linspace(0, 1, len(marks)).tolist(), marks, strict=True))
    numbers, names = at_nodes(motion, "aha", nodes), geometry.segment_names(17, motion.attrs.get("chamber", "lv"))
    rows = (position * ROWS).astype(int)
    commonest = {row: np.bincount(numbers[rows == row].astype(int)).argmax() for row in np.unique(rows)}
    spans = {name: [row for row, n in commonest.items() if n == number] for number, name in names.items()}
    return sorted((float(np.median(span) + 0.5) / ROWS, name) for name, span in spans.items() if len(span) > 1)
