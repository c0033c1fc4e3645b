"""Pictures of many subjects."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import holoviews as hv
import numpy as np
import panel as pn
import xarray as xr

from xstrain import population
from xstrain.measures.segments import curves_of
from xstrain.options import choose
from xstrain.plot import inputs, loops, polar, style, traces
from xstrain.plot.waiting import computed

Tracked = tuple[xr.DataArray, xr.Dataset]


def bland_altman(first: xr.Dataset | xr.DataArray, second: xr.DataArray | None = None) -> hv.Overlay:
    """Differences against means, with the bias and the 95% limits of agreement over their confidence intervals.

    It takes two measurements of the same subjects, or the result of `population.bland_altman`.
    """
    agreement = first if second is None else population.bland_altman(first, second)
    if not isinstance(agreement, xr.Dataset) or "bias" not in agreement:
        raise ValueError("Expected two DataArrays, or the result of xstrain.population.bland_altman().")
    (agreement,) = computed(agreement)
    inputs.single(agreement["bias"], ())
    means, differences = (agreement[name].values.ravel() for name in ("average", "difference"))
    margin = 0.08 * (np.nanmax(means) - np.nanmin(means)) or 1
    left, right = np.nanmin(means) - margin, np.nanmax(means) + 4.8 * margin
    bands, rules, words = [], [], []
    for name, label in (("upper", "Upper limit"), ("bias", "Bias"), ("lower", "Lower limit")):
        level, (low, high) = agreement[name].item(), agreement[f"{name}_interval"].values.ravel()
        band = hv.Area(([left, right], [low, low], [high, high]), vdims=["y", "high"])
        bands.append(style.filled(band, "#EDEDED"))
        rule = hv.Curve(([left, right - 4 * margin], [level, level]))
        rules.append(style.line(rule, style.INK, 1.2, "solid" if name == "bias" else "dashed"))
        words.append((right - 3.8 * margin, level, f"{label} {level:z.3g}".replace("-", "−")))
    dots = style.styled(hv.Scatter((means, differences)), {"size": 7}, {"s": 28}, color=style.BLUE, alpha=0.8)
    unit = agreement["difference"].attrs.get("units")
    axes = {"xlabel": inputs.with_units("Mean", unit), "ylabel": inputs.with_units("Difference", unit)}
    title = f"Agreement in {int(agreement['count'].item())} pairs"
    layers = [*bands, *rules, dots, style.text(words, size=8, align="left")]
    return style.framed(layers, title, (480, 320), xlim=(left, right), padding=(0, 0.08), **axes)


def explorer(
    table: xr.Dataset,
    subjects: Mapping[Any, Tracked] | Callable[[Any], Tracked],
    x: str = "gls",
    y: str = "ejection_fraction",
    *,
    colour: str | None = None,
) -> pn.Column:
    """A dot for each subject. Click one to see its tracked loop, bull's-eye and curves. It needs a running Python.

    Parameters
    ----------
    table
        Numbers along `subject`, such as the subjects' `indices()`.
    subjects
        Each subject's `(sequence, motion)`, or a function that opens them from its name. Only the chosen one is read.
    x, y
        The variables on the axes at first.
    colour
        A variable or coordinate that groups the subjects: `"group"`, if there is one.
    """
    if not isinstance(table, xr.Dataset) or "subject" not in table.dims:
        raise ValueError("The explorer needs a Dataset with a 'subject' dim. For a cohort's table, use .to_xarray().")
    numbers = [str(name) for name, v in table.items() if v.dims == ("subject",) and v.dtype.kind in "iuf"]
    choose("x", x, numbers)
    choose("y", y, numbers)
    colour = colour or ("group" if "group" in table.variables else None)
    choose("colour", colour, [None, *(name for name, v in table.variables.items() if v.dims == ("subject",))])
    (table,) = computed(table[[*numbers, *([colour] if colour else [])]])
    names = table["subject"].values.tolist()
    open_subject = subjects if callable(subjects) else subjects.__getitem__
    subject = pn.widgets.Select(label="Subject", options={str(name): name for name in names}, width=170)
    axes = [pn.widgets.Select(label=n, options=numbers, value=v, width=170) for n, v in (("Across", x), ("Up", y))]

    def scatter(x: str, y: str) -> Any:
        dots = _dots(table, x, y, colour)
        tapped = hv.streams.Selection1D(source=dots)
        tapped.add_subscriber(lambda index: subject.param.update(value=names[index[0]]) if index else None)
        ring = hv.DynamicMap(pn.bind(lambda name: _ring(dots, names.index(name)), subject))
        return (dots * ring).opts(shared_axes=False, backend="bokeh")

    @lru_cache(maxsize=8)
    def opened(name: Any) -> tuple[Any, Any]:
        sequence, motion = open_subject(name)
        (motion,) = computed(motion)
        strains = curves_of(motion, "The explorer")
        target = [polar.bullseye(strains)] if inputs.has_bullseye(motion) else []
        return loops.cine(sequence, motion), style.side_by_side([*target, traces.curves(strains)])

    def pane(picture: Any) -> Any:
        return pn.panel(picture, backend="bokeh", widget_location="bottom", linked_axes=False)

    def view(function: Any, *widgets: Any) -> Any:
        return pn.panel(pn.bind(lambda *values: pane(function(*values)), *widgets), loading_indicator=True)

    loop, strains = view(lambda name: opened(name)[0], subject), view(lambda name: opened(name)[1], subject)
    return pn.Column(pn.Row(subject, *axes), pn.FlexBox(view(scatter, *axes), loop), strains)


def _dots(table: xr.Dataset, x: str, y: str, colour: str | None) -> hv.Points:
    groups = table[colour].values.astype(str) if colour else np.full(table.sizes["subject"], "")
    columns = (table[x].values, table[y].values, table["subject"].values.astype(str), groups)
    across, up = (inputs.with_units(inputs.name_of(name, table), table[name].attrs.get("units")) for name in (x, y))
    return hv.Points(columns, vdims=["subject", "group"]).opts(
        backend="bokeh",
        color="group",
        cmap={group: style.PALETTE[n % len(style.PALETTE)] for n, group in enumerate(dict.fromkeys(groups))},
        size=11,
        nonselection_alpha=1,
        tools=["tap"],
        active_tools=["tap"],
        hover_tooltips=[("Subject", "@subject")],
        show_legend=colour is not None,
        legend_position="right",
        hooks=[style.tidy],
        padding=0.1,
        frame_width=380,
        frame_height=340,
        xlabel=across,
        ylabel=up,
    )


def _ring(dots: hv.Points, index: int) -> hv.Points:
    ring = hv.Points([tuple(dots.dimension_values(axis)[index] for axis in "xy")])
    return ring.opts(size=19, fill_alpha=0, line_color="black", line_width=2, backend="bokeh")
