"""Curves through the heartbeat."""

from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

import xstrain
from xstrain import measures
from xstrain.measures.views import require_alike
from xstrain.measures.volumes import size_notes
from xstrain.plot import aha, colours, figures, inputs, normal_bands, style

_SIZES = {"volume": "Cavity volume", "area": "Cavity area", "cavity_change": "Change in cavity size"}


def curves(
    result: xr.Dataset, variable: str | None = None, *, normal: xr.Dataset | None = None, ax: Axes | None = None
) -> Any:
    """Each segment's curve and the global one.

    A wall has one colour, and a level one kind of line. Segments that were not measured are grey in the legend.

    Parameters
    ----------
    result
        A motion, its segments or its global strain.
    variable
        By default the first of `"longitudinal"`, `"circumferential"` and `"radial"` that there is.
    normal
        From `population.normal_range`. Each segment is then drawn apart, over its normal mean ± 2 SD.
    ax
        Matplotlib axes to draw on.

    Returns
    -------
    picture
        A HoloViews overlay, or `ax`.

    Examples
    --------
    >>> motion = xstrain.phantom.simulate("cine", "a4c", frames=8, spacing=2).motion
    >>> picture = motion.strain.plot.curves("longitudinal")
    """
    if normal is not None or {"aha", "segment"} & set(result.variables):
        result = inputs.as_segments(result)
    else:
        result = inputs.measured(result, measures.global_strain, "time", "phase")
    clock = inputs.clock_of(result)
    if clock is None:
        raise ValueError("Curves need a 'time' or 'phase' dim.")
    variable = inputs.chosen(variable or next(iter(inputs.directions(result)), None), inputs.plottable(result, clock))
    result = aha.in_view(result, variable)
    values = inputs.single(result[variable], (clock, "segment")).transpose(clock, ...)
    name, title = inputs.name_of(variable, result), inputs.title_of(variable, result)
    misplaced = inputs.drawn_off_diastole(result)
    if normal is not None:
        if "segment" not in values.dims or f"{variable}_sd" not in normal:
            raise ValueError(f"A normal band needs {variable} by segment, both here and in the normal range.")
        require_alike([result, normal], "measures of the patient and of the normal range")
        if misplaced:  # the normal range counts from end-diastole
            return curves(measures.beats(result, average=True), variable, normal=normal, ax=ax)
        normal = xstrain.population.on_clock(normal, result) if clock == "time" else normal
        return figures.placed(
            normal_bands.against_normal(values, normal[variable], normal[f"{variable}_sd"], result), ax
        )

    if "segment" not in values.dims:
        lines = [_curve(values, "Global", "black", 3)]
    else:
        lines = [_segment(values.sel(segment=number), result) for number in values["segment"].values]
        if len(lines) > 1 and "weight" in result and result[variable].attrs.get("units") in ("%", "1/s"):
            whole = inputs.single(measures.global_strain(result)[variable], [clock])
            lines.append(_curve(whole, "Global", "black", 3))
    title += ", not counted from end-diastole" * misplaced
    return figures.placed(
        _chart(lines, result, title, inputs.with_units(name, result[variable].attrs.get("units"))), ax
    )


def volume(result: xr.Dataset, *, ax: Axes | None = None) -> Any:
    """The cavity's volume. A view that has none shows its area, or its change.

    Parameters
    ----------
    result
        A motion, or the result of `measures.volume`.
    ax
        Matplotlib axes to draw on.

    Returns
    -------
    picture
        A HoloViews overlay, or `ax`.

    Examples
    --------
    >>> motion = xstrain.phantom.simulate("cine", "a4c", frames=8, spacing=2).motion
    >>> picture = motion.strain.plot.volume()
    """
    result = inputs.measured(result, measures.volume, *_SIZES)
    variable, name = next(item for item in _SIZES.items() if item[0] in result)
    if result[variable].isnull().all():
        raise ValueError(" ".join(["There is no size to plot.", *size_notes(result)]))
    name = str(result[variable].attrs.get("long_name", name)).capitalize() if variable == "area" else name
    curve = _curve(inputs.single(result[variable], ["time"]), name, colours.BLUE, 2.5)
    fraction = result["ejection_fraction"].item() if "ejection_fraction" in result else np.nan
    title = name + (f": ejection fraction {fraction:.0f}%" if np.isfinite(fraction) else "")
    label = inputs.with_units(name, result[variable].attrs.get("units"))
    return figures.placed(_chart([curve], result, title, label, zero=variable == "cavity_change"), ax)


def rotation(result: xr.Dataset, *, ax: Axes | None = None) -> Any:
    """Each level's rotation, and the twist between base and apex.

    Parameters
    ----------
    result
        A motion, or the result of `measures.rotation`.
    ax
        Matplotlib axes to draw on.

    Returns
    -------
    picture
        A HoloViews overlay, or `ax`.

    Examples
    --------
    >>> motion = xstrain.phantom.simulate("cine", "sax", frames=8, spacing=2).motion
    >>> picture = motion.strain.plot.rotation()
    """
    result = inputs.measured(result, measures.rotation, "rotation")
    angles = inputs.single(result["rotation"], ("time", "level"))
    if angles.isnull().all():
        raise ValueError(f"There is no rotation to plot. {result.attrs.get('notes', '')}".strip())
    pens = {"basal": colours.BLUE, "mid": colours.GREEN, "apical": colours.RED}
    lines = [
        _curve(angles.sel(level=level), level.capitalize(), pens.get(level, colours.BLUE), 2)
        for level in angles["level"].values
    ]
    if "twist" in result:
        lines.append(_curve(result["twist"].squeeze(), "Twist", "black", 3))
    return figures.placed(_chart(lines, result, "Rotation, counter-clockwise seen from the apex", "Rotation (°)"), ax)


def _segment(values: xr.DataArray, segments: xr.Dataset) -> hv.Curve:
    number = int(values["segment"])
    label, (colour, dash) = aha.labels(segments)[number], aha.pen(number, inputs.model_of(segments))
    if np.isnan(values.values).all():
        return _curve(values, f"{label} (not measured)", colours.GREY)
    return _curve(values, label, colour, dash=dash)


def _curve(values: xr.DataArray, label: str, colour: str, width: float = 1.5, dash: str = "solid") -> hv.Curve:
    clock = str(values.dims[0])
    curve = hv.Curve((values[clock].values, values.values), clock, "value", label=label)
    tips = [("", label), (clock, f"@{clock}{{0.[000]}}"), ("value", "@value{0.0[0]}")]
    return style.line(curve, colour, width, dash).opts(hover_tooltips=tips, backend="bokeh")


def _chart(lines: list[Any], result: xr.Dataset, title: str, label: str, *, zero: bool = True) -> hv.Overlay:
    rules = [style.line(hv.HLine(0), colours.GREY, 1)] if zero else []
    if np.isfinite(closure := inputs.end_systole(result)):
        rules.append(style.line(hv.VLine(closure), colours.GREY, 1, "dashed"))
    across = inputs.clock_label(result, lines[0].kdims[0].name)
    return style.framed(
        [*lines, *rules], title, xlabel=across, ylabel=label, show_legend=len(lines) > 1, padding=(0, 0.05)
    )
