"""How well two measurements of the same subjects agree."""

from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from xstrain import population
from xstrain.plot import colours, figures, inputs, style
from xstrain.plot.computing import computed


def bland_altman(
    first: xr.Dataset | xr.DataArray, second: xr.DataArray | None = None, *, ax: Axes | None = None
) -> Any:
    """Differences against means, with the bias and the 95% limits of agreement over their confidence intervals.

    Parameters
    ----------
    first, second
        Two measurements of the same subjects; or the result of `population.bland_altman` alone.
    ax
        Matplotlib axes to draw on.

    Returns
    -------
    picture
        A HoloViews overlay, or `ax`.

    Examples
    --------
    >>> ours, theirs = (xr.DataArray(gls, dims="subject") for gls in ([-20, -16, -11], [-19, -17, -9]))
    >>> picture = xstrain.plot.bland_altman(ours, theirs)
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
        rules.append(style.line(rule, colours.INK, 1.2, "solid" if name == "bias" else "dashed"))
        words.append((right - 3.8 * margin, level, inputs.with_minus(f"{label} {level:z.3g}")))
    dots = style.styled(hv.Scatter((means, differences)), {"size": 7}, {"s": 28}, color=colours.BLUE, alpha=0.8)
    unit = agreement["difference"].attrs.get("units")
    axes = {"xlabel": inputs.with_units("Mean", unit), "ylabel": inputs.with_units("Difference", unit)}
    title = f"Agreement in {int(agreement['count'].item())} pairs"
    layers = [*bands, *rules, dots, style.text(words, size=8, align="left")]
    return figures.placed(style.framed(layers, title, (480, 320), xlim=(left, right), padding=(0, 0.08), **axes), ax)
