"""How well a method's own fit went."""

from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from xstrain.plot import colours, figures, inputs, style
from xstrain.plot.computing import computed


def mixture(tissue: xr.Dataset, *, ax: Axes | None = None) -> Any:
    """The fitted densities of blood and tissue over the histogram of grey levels.

    Parameters
    ----------
    tissue
        The result of `sequence.strain.tissue()`.
    ax
        Matplotlib axes to draw on.

    Returns
    -------
    picture
        A HoloViews overlay, or `ax`.

    Examples
    --------
    >>> sequence = xstrain.phantom.simulate("echo", frames=2, spacing=1.5).sequence
    >>> picture = sequence.strain.tissue().strain.plot.mixture()
    """
    if not {"histogram", "density"} <= set(tissue):
        raise ValueError("Expected the result of sequence.strain.tissue().")
    (fit,) = computed(tissue[["histogram", "density"]])
    greys, densities = fit["grey"].values, inputs.single(fit["density"], ("class", "grey")).transpose("class", "grey")
    bars = hv.Area((greys, inputs.single(fit["histogram"], ["grey"]).values), "grey", "density", label="Histogram")
    layers = [style.filled(bars, "#D9D9D9")]
    for density, colour in zip(densities, (colours.RED, colours.BLUE, colours.GREEN), strict=False):
        label = str(density["class"].item()).capitalize()
        layers.append(style.line(hv.Curve((greys, density.values), "grey", "density", label=label), colour, 2))
    total = hv.Curve((greys, densities.values.sum(axis=0)), "grey", "density", label="Mixture")
    layers.append(style.line(total, "black", dash="dashed"))
    axes = {"xlabel": "Grey level", "ylabel": "Probability density", "ylim": (0, 1.15 * float(fit["histogram"].max()))}
    return figures.placed(style.framed(layers, "Blood and tissue", show_legend=True, **axes), ax)


def convergence(motion: xr.Dataset, *, ax: Axes | None = None) -> Any:
    """The cost at each iteration of each frame's registration, with the pyramid's levels end to end, coarsest first.

    Parameters
    ----------
    motion
        What an iterative dense method tracked.
    ax
        Matplotlib axes to draw on.

    Returns
    -------
    picture
        A HoloViews overlay, or `ax`.

    Examples
    --------
    >>> sequence = xstrain.phantom.simulate("tagged", "sax", frames=[0, 0.05], spacing=2).sequence
    >>> picture = sequence.strain.track(method="information").strain.plot.convergence()
    """
    if "convergence" not in motion:
        raise ValueError("This Dataset has no convergence history. Track with a method such as 'information'.")
    (history,) = computed(motion["convergence"])
    costs = history.transpose("pyramid_level", ..., "iteration").values
    layers, start = [], 0
    for level, runs in enumerate(costs.reshape(len(costs), -1, costs.shape[-1])):
        steps = start + np.arange(runs.shape[-1])
        lines = style.strokes([np.c_[steps, run] for run in runs], f"Level {level}")
        layers.append(style.line(lines, colours.PALETTE[level % len(colours.PALETTE)], 1))
        start += np.isfinite(runs).any(axis=0).sum()
    axes = {"xlabel": "Iteration", "ylabel": "Cost", "xlim": (0, int(start))}
    return figures.placed(style.framed(layers, "Convergence of each registration", show_legend=True, **axes), ax)
