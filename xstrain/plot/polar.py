"""Bull's-eyes: the ventricle seen from its apex, with the base outermost and the septum on the left."""

from collections.abc import Collection
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from xstrain import geometry, measures
from xstrain.geometry.segments import thirds
from xstrain.options import choose
from xstrain.plot import aha, colours, figures, inputs, style
from xstrain.schema import chamber_of

INSERTION = 120  # degrees on the page of the anterior insertion, where the anatomy's angle is 0
PIXELS = 320  # across an activation map
_EDGE = "#555555"
NARROWEST = 200  # ms that a scale of times spans at least, so that a synchronous heart looks even


def bullseye(
    result: xr.Dataset,
    variable: str | None = None,
    *,
    at: str | float = "end_systole",
    limit: float | None = None,
    flagged: Collection[int] = (),
    ax: Axes | None = None,
) -> Any:
    """One value for each segment.

    Segments that were not measured are grey, and those outside the view are left empty.

    Parameters
    ----------
    result
        A motion, its segments, or any Dataset with a `segment` dim.
    variable
        By default the first of `"longitudinal"`, `"circumferential"` and `"radial"` that there is.
    at
        For a variable that changes with time: `"end_systole"`, each segment's own `"peak"`, or a time.
        The first two count from end-diastole and average the beats, as `indices` does.
    limit
        How far the colours reach either side of zero. Give two pictures the same limit to compare them.
    flagged
        Segments to outline: numbers, or a boolean DataArray. The result of `population.flags` outlines its own.
    ax
        Matplotlib axes to draw on.

    Returns
    -------
    picture
        A HoloViews overlay, or `ax`.

    Examples
    --------
    >>> motion = xstrain.phantom.simulate("cine", "sax", frames=8, spacing=2).motion
    >>> picture = motion.strain.plot.bullseye("radial", limit=60)
    """
    _require_left_ventricle(result)
    segments = inputs.as_segments(result)
    variable = inputs.chosen(
        variable or next(iter(inputs.directions(segments)), None), inputs.plottable(segments, "segment")
    )
    if isinstance(flagged, xr.DataArray) and flagged.dtype == bool:
        flagged = _true_segments(flagged)
    if f"{variable}_zscore" in segments:  # the result of population.flags
        variable, flagged = f"{variable}_zscore", [*flagged, *_true_segments(segments[variable])]
    values, when = aha.values_at(aha.in_view(segments, variable), variable, at)
    unit = segments[variable].attrs.get("units")
    low, high = colours.centred(values.values, limit, inputs.usual_size(variable, unit))
    # Zero is no middle for times, shares and spreads.
    unsigned = (unit in ("s", "1") or variable.endswith("_uncertainty")) and not (values < 0).any()
    limits, cmap = ((0, high), colours.ORDERED) if unsigned else ((low, high), colours.SIGNED)
    label = inputs.with_units(inputs.name_of(variable, segments), unit)
    layers = _target(
        values, inputs.model_of(segments), style.scale(label, limits, cmap), np.ravel(list(flagged)).tolist()
    )
    return figures.placed(_framed(layers, inputs.title_of(variable, segments) + when), ax)


def activation(
    motion: xr.Dataset, variable: str = "time_to_peak", *, direction: str | None = None, ax: Axes | None = None
) -> Any:
    """How contraction spreads, as a bull's-eye finer than the segments.

    Parameters
    ----------
    motion
        A motion, or the result of `measures.activation`.
    variable
        `"time_to_peak"` or `"onset"` of shortening, from end-diastole.
    direction
        The strain to time, as in `measures.activation`.
    ax
        Matplotlib axes to draw on.

    Returns
    -------
    picture
        A HoloViews overlay, or `ax`.

    Examples
    --------
    >>> motion = xstrain.phantom.simulate("cine", "sax", "dyssynchronous", frames=8, spacing=2).motion
    >>> picture = motion.strain.plot.activation()
    """
    choose("variable", variable, ("time_to_peak", "onset"))
    _require_left_ventricle(motion)
    motion = inputs.measured(motion, measures.activation, variable, direction=direction)
    times = inputs.single(motion[variable], ("height", "angle")).transpose("height", "angle")
    if times.isnull().all():
        raise ValueError("No part of the wall could be timed. That needs a measured loop that runs on into filling.")
    unit = times.attrs.get("units")
    times, unit = (1000 * times, "ms") if unit == "s" else (times, unit)
    page = np.add.outer(*np.outer([1j, 1], (np.arange(PIXELS) + 0.5) * 2 / PIXELS - 1))
    turned = (np.degrees(np.angle(page))[..., None] - INSERTION - times["angle"].values + 180) % 360 - 180
    height, heights = 1 - np.abs(page), times["height"].values
    rings = np.abs(height[..., None] - heights).argmin(axis=-1)
    seen = (height >= 0) & np.isin(thirds(height), thirds(heights))  # a stack may have no slice in some third
    disc = np.where(seen, times.values[rings, np.abs(turned).argmin(axis=-1)], np.nan)
    low, high = np.nanmin(times), np.nanmax(times)
    spare = max(0, (NARROWEST if unit == "ms" else 1) - (high - low)) / 2
    name = inputs.name_of(variable)
    bokeh, matplotlib = style.scale(inputs.with_units(name, unit), (low - spare, high + spare), colours.ORDERED)
    layers = [
        style.filled(hv.Polygons([aha.sector(1, 0, 0, 360)]), colours.GREY),
        style.styled(
            style.image(disc, (-1, -1, 1, 1), "time"), bokeh | {"hover_tooltips": [(name, "@image{0}")]}, matplotlib
        ),
        style.line(style.strokes([edge for edge, _ in aha.sectors(16).values()]), "white", 1.5),
    ]
    return figures.placed(_framed(layers, name), ax)


def _true_segments(flags: xr.DataArray) -> list[int]:
    return flags["segment"].values[inputs.single(flags, ["segment"]).values].tolist()


def _require_left_ventricle(result: xr.Dataset) -> None:
    if not chamber_of(result).aha_segments:
        raise ValueError("A bull's-eye shows the left ventricle. For other chambers, plot curves().")


def _target(values: xr.DataArray, model: int, scale: tuple[dict[str, Any], ...], flagged: Collection[int]) -> list[Any]:
    known, names = values.to_series().astype(float).dropna(), geometry.segment_names(model)
    sectors = aha.sectors(model)
    for number in (*values["segment"].values.tolist(), *flagged):
        choose(f"In the {model}-segment model, a segment", number, list(sectors))
    shapes = [
        {"x": edge[:, 0], "y": edge[:, 1], "value": known.get(number, np.nan), "segment": f"{number} {names[number]}"}
        for number, (edge, _) in sectors.items()
    ]
    bokeh = scale[0] | {"line_color": _EDGE, "hover_tooltips": [("Segment", "@segment"), ("Value", "@value{0.0[0]}")]}
    matplotlib = scale[1] | {"edgecolor": _EDGE, "linewidth": 0.8}
    polygons = hv.Polygons(shapes, vdims=["value", "segment"])
    layers = [style.styled(polygons, bokeh, matplotlib, color="value", clipping_colors={"NaN": colours.GREY})]

    if unseen := [edge for number, (edge, _) in sectors.items() if number not in values["segment"]]:
        layers.append(_blank(unseen))

    low, high = scale[0]["clim"]
    decimals = 0 if high >= 20 else 1 if high > 1 else 2
    dark = known.abs() > colours.DARK * high if low < 0 else known < colours.DARK * high
    for colour, part in ((colours.INK, known[~dark]), ("white", known[dark])):
        rows = [(*sectors[number][1], inputs.with_minus(f"{value:z.{decimals}f}")) for number, value in part.items()]
        layers += [style.text(rows, colour)] if rows else []
    if flagged:
        layers.append(style.line(style.strokes([sectors[number][0] for number in flagged]), "black", 3.5))
    return layers


def _blank(edges: list[np.ndarray]) -> hv.Polygons:
    bokeh = {"line_color": _EDGE}
    matplotlib = {"facecolor": "white", "edgecolor": _EDGE, "linewidth": 0.8}
    return style.styled(hv.Polygons(edges), bokeh, matplotlib, color="white")


def _framed(layers: list[Any], title: str) -> hv.Overlay:
    walls = style.text([(x, y, wall) for wall, (x, y) in aha.WALLS.items()])
    bare = {"xaxis": None, "yaxis": None, "show_frame": False}
    return style.framed([*layers, walls], title, (378, 322), xlim=(-1.35, 1.35), ylim=(-1.15, 1.15), **bare)
