"""Every segment against its normal range, laid out like an ECG: one sheet, one scale.

The cells share one pair of axes, because a plot for each would take seconds to draw.
"""

import holoviews as hv
import numpy as np
import xarray as xr
from matplotlib.ticker import MaxNLocator

from xstrain.plot import aha, colours, inputs, style

DEVIATIONS = 2
CELL = (135, 125)  # pixels
WIDE, TALL = 0.88, 0.78  # the share of a cell that its curve fills


def against_normal(values: xr.DataArray, mean: xr.DataArray, sd: xr.DataArray, segments: xr.Dataset) -> hv.Overlay:
    """Curves (clock, segment) over bands of the normal mean ± 2 SD."""
    clock, model = str(values.dims[0]), inputs.model_of(segments)
    names = aha.labels(segments)
    mean, sd = (part.reindex_like(values).transpose(*values.dims) for part in (mean, sd))
    series = np.stack([values, mean, mean - DEVIATIONS * sd, mean + DEVIATIONS * sd], axis=-1)
    times = values[clock].values
    reach = np.nanmin(series, initial=-0.1), np.nanmax(series, initial=0.1)
    places = [aha.place(number, model) for number in values["segment"].values.tolist()]
    rows, columns = (np.unique(part, return_inverse=True)[1] for part in zip(*places, strict=True))

    def across(time: np.ndarray, column: int) -> np.ndarray:
        return column + np.interp(time, times[[0, -1]], (0, WIDE))

    def up(value: np.ndarray, row: int) -> np.ndarray:
        return TALL * (value - reach[0]) / (reach[1] - reach[0]) - row

    own, usual, zeros, bands, words = [], [], [], [], []
    for number, row, column, cell in zip(values["segment"].values, rows, columns, series.swapaxes(0, 1), strict=True):
        x, (subject, middle, low, high) = across(times, column), up(cell, row).T
        words.append((column, TALL + 0.07 - row, names[number]))
        if np.isnan(subject).all():
            words.append((column + 0.15, TALL / 2 - row, "not measured"))
            continue
        own.append(np.c_[x, subject])
        usual.append(np.c_[x, middle])
        zeros.append(np.c_[x, up(np.zeros(len(x)), row)])
        if (known := np.isfinite(low)).any():
            bands.append(np.r_[np.c_[x, low][known], np.c_[x, high][known][::-1]])

    layers = [
        style.filled(hv.Polygons(bands), "#CFE3F1"),
        style.line(style.strokes(zeros), colours.GREY, 0.7),
        style.line(style.strokes(usual), colours.BLUE, 1, "dashed"),
        style.line(style.strokes(own), colours.RED, 2),
        style.text(words, size=8, align="left"),
    ]
    instants = _marks(times[0], times[0] + WIDE * np.ptp(times))  # a later one would touch the next cell's first
    width, height = columns.max() + 1, rows.max() + 1
    return style.framed(
        layers,
        f"{inputs.title_of(str(values.name), segments)}, over the normal mean ± {DEVIATIONS} SD",
        (CELL[0] * width, CELL[1] * height),
        xticks=[(float(across(t, column)), f"{t:g}") for column in range(width) for t in instants],
        yticks=[(float(up(v, row)), f"{v:g}") for row in range(height) for v in _marks(*reach)],
        xlim=(-0.06, float(width) - 0.04),
        ylim=(0.95 - float(height), 0.95),
        xlabel=inputs.clock_label(values, clock),
        ylabel=inputs.with_units(inputs.name_of(str(values.name), segments), values.attrs.get("units")),
    )


def _marks(low: float, high: float) -> np.ndarray:
    marks = np.asarray(MaxNLocator(3, steps=[1, 2, 4, 5, 10]).tick_values(low, high))
    return marks[(marks >= low) & (marks <= high)]
