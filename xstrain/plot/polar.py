"""Bull's-eyes: the ventricle seen from its apex, with the base outermost and the septum on the left."""

from collections.abc import Collection
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr

from xstrain import geometry, measures
from xstrain.geometry.segments import thirds
from xstrain.measures.clocks import averaged, resampled
from xstrain.measures.timing import instant
from xstrain.options import choose
from xstrain.plot import inputs, style
from xstrain.population import END_SYSTOLE

RINGS = {16: (6, 6, 4), 17: (6, 6, 4, 1), 18: (6, 6, 6)}  # segments in each, from the base
WALLS = {"anterior": (0, 1.08), "inferior": (0, -1.08), "septal": (-1.17, 0), "lateral": (1.17, 0)}
INSTANTS = ("end_systole", "peak")
INSERTION = 120  # degrees on the page of the anterior insertion, where the anatomy's angle is 0
DARK = 0.6  # the share of a colour scale at which its numbers change between black and white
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
) -> hv.Overlay:
    """One value for each segment, from a motion, its segments, or any Dataset with a `segment` dim.

    Segments that were not measured are grey, and those outside the view are left empty.

    Parameters
    ----------
    variable
        By default the first of `"longitudinal"`, `"circumferential"` and `"radial"` that there is.
    at
        For a variable that changes with time: `"end_systole"`, each segment's own `"peak"`, or a time.
        The first two count from end-diastole and average the beats, as `indices` does.
    limit
        How far the colours reach either side of zero. Give two pictures the same limit to compare them.
    flagged
        Segments to outline: numbers, or a boolean DataArray. The result of `population.flags` outlines its own.
    """
    _require_left_ventricle(result)
    segments = inputs.as_segments(result)
    variable = inputs.chosen(variable, [str(n) for n, v in segments.items() if "segment" in v.dims])
    if isinstance(flagged, xr.DataArray) and flagged.dtype == bool:
        flagged = _true_segments(flagged)
    if f"{variable}_zscore" in segments:  # the result of population.flags
        variable, flagged = f"{variable}_zscore", [*flagged, *_true_segments(segments[variable])]
    values, when = _instant(segments, variable, at)
    unit = segments[variable].attrs.get("units")
    low, high = style.centred(values.values, limit, inputs.usual_size(variable, unit))
    # Zero is no middle for times, shares and spreads.
    unsigned = (unit in ("s", "1") or variable.endswith("_uncertainty")) and not (values < 0).any()
    limits, cmap = ((0, high), style.ORDERED) if unsigned else ((low, high), style.SIGNED)
    label = inputs.with_units(inputs.name_of(variable, segments), unit)
    layers = _target(
        values, inputs.model_of(segments), style.scale(label, limits, cmap), np.ravel(list(flagged)).tolist()
    )
    return _framed(layers, inputs.title_of(variable, segments) + when)


def activation(motion: xr.Dataset, variable: str = "time_to_peak", *, direction: str | None = None) -> hv.Overlay:
    """How contraction spreads, as a bull's-eye finer than the segments. It takes a motion or `measures.activation`.

    Parameters
    ----------
    variable
        `"time_to_peak"` or `"onset"` of shortening, from end-diastole.
    direction
        The strain to time, as in `measures.activation`.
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
    bokeh, matplotlib = style.scale(inputs.with_units(name, unit), (low - spare, high + spare), style.ORDERED)
    layers = [
        style.filled(hv.Polygons([_sector(1, 0, 0, 360)]), style.GREY),
        style.styled(
            style.image(disc, (-1, -1, 1, 1), "time"), bokeh | {"hover_tooltips": [(name, "@image{0}")]}, matplotlib
        ),
        style.line(style.strokes([edge for edge, _ in _sectors(16).values()]), "white", 1.5),
    ]
    return _framed(layers, name)


def _true_segments(flags: xr.DataArray) -> list[int]:
    return flags["segment"].values[inputs.single(flags, ["segment"]).values].tolist()


def _require_left_ventricle(result: xr.Dataset) -> None:
    if not inputs.left_ventricle(result):
        raise ValueError("A bull's-eye shows the left ventricle. For other chambers, plot curves().")


def _instant(segments: xr.Dataset, variable: str, at: str | float) -> tuple[xr.DataArray, str]:
    """Each segment's value, and words for when it was taken."""
    values = inputs.single(segments[variable], ("time", "phase", "segment"))
    clock = inputs.clock_of(values)
    if clock is None:
        return values, ""
    if isinstance(at, str):
        choose("Unless it is a time, at", at, INSTANTS)
    if at == "peak":
        if clock == "phase":
            raise ValueError("Peaks are found on a time axis. Plot the subject's own segments, or give at= a phase.")
        peak = measures.peaks(segments).get(f"{variable}_peak")
        if peak is None:
            raise ValueError(f"{variable} has no single peak. Plot one of the variables of peaks() instead.")
        if peak.isnull().all() and values.notnull().any():
            raise ValueError(f"The loop ends before its peaks are known. Plot {variable}_peak_systolic from peaks().")
        return peak, " at its peak"
    if not isinstance(at, str):
        values = inputs.nearest(values, clock, at)
        return values, f" at {inputs.moment(values, clock)}"
    if clock == "phase":
        return inputs.nearest(values, clock, END_SYSTOLE), " at end-systole"
    beats = inputs.beats_of(segments)
    if not beats:
        values = values.isel(time=abs(values).sum("segment").values.argmax())
        return values, f" at {inputs.moment(values, clock)} (end-systole not found)"
    beat = averaged(beats)
    found = resampled(beat.curves, np.array([beat.end_systole]))[variable].isel(time=0)
    if len(beats) > 1:
        return found, f" at end-systole, mean of {len(beats)} beats"
    return found, f" at end-systole ({inputs.moment(found.assign_coords(time=instant(segments, beat)), clock)})"


def _target(
    values: xr.DataArray, model: int, colours: tuple[dict[str, Any], ...], flagged: Collection[int]
) -> list[Any]:
    known, names = values.to_series().astype(float).dropna(), geometry.segment_names(model)
    sectors = _sectors(model)
    for number in (*values["segment"].values.tolist(), *flagged):
        choose(f"In the {model}-segment model, a segment", number, list(sectors))
    shapes = [
        {"x": edge[:, 0], "y": edge[:, 1], "value": known.get(number, np.nan), "segment": f"{number} {names[number]}"}
        for number, (edge, _) in sectors.items()
    ]
    bokeh = colours[0] | {"line_color": _EDGE, "hover_tooltips": [("Segment", "@segment"), ("Value", "@value{0.0[0]}")]}
    matplotlib = colours[1] | {"edgecolor": _EDGE, "linewidth": 0.8}
    polygons = hv.Polygons(shapes, vdims=["value", "segment"])
    layers = [style.styled(polygons, bokeh, matplotlib, color="value", clipping_colors={"NaN": style.GREY})]

    if unseen := [edge for number, (edge, _) in sectors.items() if number not in values["segment"]]:
        layers.append(_blank(unseen))

    low, high = colours[0]["clim"]
    decimals = 0 if high >= 20 else 1 if high > 1 else 2
    dark = known.abs() > DARK * high if low < 0 else known < DARK * high
    for colour, part in ((style.INK, known[~dark]), ("white", known[dark])):
        rows = [(*sectors[number][1], f"{value:z.{decimals}f}".replace("-", "−")) for number, value in part.items()]
        layers += [style.text(rows, colour)] if rows else []
    if flagged:
        layers.append(style.line(style.strokes([sectors[number][0] for number in flagged]), "black", 3.5))
    return layers


def _blank(edges: list[np.ndarray]) -> hv.Polygons:
    bokeh = {"line_color": _EDGE}
    matplotlib = {"facecolor": "white", "edgecolor": _EDGE, "linewidth": 0.8}
    return style.styled(hv.Polygons(edges), bokeh, matplotlib, color="white")


def _framed(layers: list[Any], title: str) -> hv.Overlay:
    walls = style.text([(x, y, wall) for wall, (x, y) in WALLS.items()])
    bare = {"xaxis": None, "yaxis": None, "show_frame": False}
    return style.framed([*layers, walls], title, (378, 322), xlim=(-1.35, 1.35), ylim=(-1.15, 1.15), **bare)


def _sectors(model: int) -> dict[int, tuple[np.ndarray, tuple[float, float]]]:
    """Each segment's outline and middle. Numbers run counter-clockwise from the anterior wall, at the top."""
    radii = np.linspace(1, 0, len(RINGS[model]) + 1)
    sectors: dict[int, tuple[np.ndarray, tuple[float, float]]] = {}
    for count, outer, inner in zip(RINGS[model], radii, radii[1:], strict=False):
        for angle in 90 + np.arange(count) * 360 / count:
            middle = 0 if count == 1 else max((outer + inner) / 2, 0.21) * np.exp(1j * np.radians(angle))
            sectors[len(sectors) + 1] = _sector(outer, inner, angle, 360 / count), (middle.real, middle.imag)
    return sectors


def _sector(outer: float, inner: float, angle: float, width: float) -> np.ndarray:
    """The closed outline of part of a ring, `width` degrees wide about `angle`."""
    arc = np.exp(1j * np.radians(angle + width * np.linspace(-0.5, 0.5, 2 + int(width / 4))))
    edge = outer * arc if width == 360 else np.r_[outer * arc, inner * arc[::-1], outer * arc[0]]
    return np.c_[edge.real, edge.imag]
