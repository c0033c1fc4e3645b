"""How well two or more methods, readers or repeats agree."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy import special

from xstrain.options import choose

FEWEST_PAIRS = 3
_BOUNDS = {"bound": np.array(["low", "high"], object)}


def bland_altman(first: ArrayLike, second: ArrayLike, *, dim: str = "subject", confidence: float = 0.95) -> xr.Dataset:
    """The bias and 95% limits of agreement of `first − second` (Bland and Altman, Lancet 1986).

    Labelled values are paired by label, and pairs with a NaN are left out. Dims other than `dim` are kept: the
    segments of one heart are not independent, so they are not pooled.

    Parameters
    ----------
    first, second
        DataArrays, pandas Series or lists.
    dim
        The dim along which values are paired.
    confidence
        Of the intervals.

    Returns
    -------
    average, difference
        Of each pair.
    bias, sd, lower, upper, count
        The mean and standard deviation of the differences; the limits, bias ± 1.96 sd; the number of pairs.
    bias_interval, lower_interval, upper_interval
        Their `confidence` intervals, along `bound`.

    Examples
    --------
    >>> float(xstrain.population.bland_altman([-18, -20, -15], [-17, -18, -15]).bias)
    -1.0
    """
    values, count = _paired([first, second], dim, confidence)
    difference = values.isel(rater=0) - values.isel(rater=1)
    bias = difference.mean(dim)
    sd = (((difference - bias) ** 2).sum(dim) / (count - 1)) ** 0.5
    reach = special.ndtri(0.975)
    result = {"average": values.mean("rater"), "difference": difference, "bias": bias, "sd": sd}
    result |= {"lower": bias - reach * sd, "upper": bias + reach * sd}

    margin = special.stdtrit(count - 1, (1 + confidence) / 2) * sd * xr.DataArray([-1, 1], _BOUNDS)
    of_limit = np.sqrt(1 / count + reach**2 / (2 * (count - 1)))
    for name, error in {"bias": count**-0.5, "lower": of_limit, "upper": of_limit}.items():
        result[f"{name}_interval"] = result[name] + margin * error
    unit = {name: values.attrs[name] for name in ("units",) if name in values.attrs}
    described = {name: value.drop_attrs(deep=False).assign_attrs(unit) for name, value in result.items()}
    attrs = {"measure": str(values.attrs.get("long_name", values.name or "")), "confidence": confidence}
    return xr.Dataset(described | {"count": values.isel(rater=0).count(dim).drop_attrs(deep=False)}, attrs=attrs)


def icc(*ratings: ArrayLike, kind: str = "agreement", dim: str = "subject", confidence: float = 0.95) -> xr.Dataset:
    """The two-way intraclass correlation of single measurements, with its `interval` (McGraw and Wong, 1996).

    `"agreement"`, ICC(A,1) or ICC(2,1), counts a bias between raters as disagreement; `"consistency"`, ICC(C,1) or
    ICC(3,1), does not. The ratings are paired as in `bland_altman`.

    Parameters
    ----------
    *ratings
        One array for each rater.
    kind
        `"agreement"` or `"consistency"`.
    dim
        The dim along which values are paired.
    confidence
        Of the intervals.

    Returns
    -------
    icc, interval, count
        The correlation, its confidence interval along `bound`, and the number of complete sets.

    Examples
    --------
    >>> round(float(xstrain.population.icc([-18, -20, -15, -9], [-17, -18, -15, -10]).icc), 2)
    0.96
    """
    choose("kind", kind, ("agreement", "consistency"))
    values, count = _paired(ratings, dim, confidence)
    raters = len(ratings)
    values = (values - values.mean([dim, "rater"])).drop_attrs(deep=False)
    by_subject, by_rater = values.mean("rater"), values.mean(dim)
    freedom = (count - 1) * (raters - 1)
    between = raters * (by_subject**2).sum(dim) / (count - 1)
    residual = ((values - by_subject - by_rater) ** 2).sum([dim, "rater"]) / freedom
    offset = count * (by_rater**2).sum("rater") / (raters - 1)

    disagreement = (raters - 1) * residual
    if kind == "agreement":
        disagreement = disagreement + raters * (offset - residual) / count
    value = (between - residual) / (between + disagreement)
    if kind == "agreement":  # Satterthwaite's degrees of freedom
        parts = raters * value * offset, (count * (1 + (raters - 1) * value) - raters * value) * residual
        freedom = (sum(parts) ** 2 / (parts[0] ** 2 / (raters - 1) + parts[1] ** 2 / freedom)).fillna(freedom)
    tails = xr.DataArray([(1 + confidence) / 2, (1 - confidence) / 2], _BOUNDS)
    ratio = special.fdtri(count - 1, freedom, tails)
    interval = (between - ratio * residual) / (between + ratio * disagreement)
    result = {"icc": value, "interval": interval, "count": by_subject.count(dim)}
    return xr.Dataset(result, attrs={"kind": kind, "confidence": confidence})


def _paired(ratings: Sequence[ArrayLike], dim: str, confidence: float) -> tuple[xr.DataArray, xr.DataArray]:
    """The ratings along `rater`, and the number of complete sets. Both are NaN where there are too few."""
    if len(ratings) < 2 or not 0 < confidence < 1:
        raise ValueError("Pass one array for each of at least two raters, and a confidence between 0 and 1.")
    arrays = [_labelled(rating, dim) for rating in ratings]
    if len({frozenset(array.dims) for array in arrays}) > 1:
        raise ValueError(f"The ratings must have the same dims, not {[array.dims for array in arrays]}.")
    if len(found := {array.attrs["units"] for array in arrays if "units" in array.attrs}) > 1:
        raise ValueError(f"The ratings are in different units: {sorted(found)}.")
    if not all(dim in array.indexes for array in arrays) and len({array.sizes[dim] for array in arrays}) > 1:
        raise ValueError(f"Without labels on {dim!r}, the ratings must be equally long and in the same order.")
    arrays = list(xr.align(*arrays, join="inner"))
    values = xr.concat([array.reset_coords(drop=True) for array in arrays], "rater", join="exact").astype(float)
    values = values.assign_coords(arrays[0].coords)
    complete = (abs(values) < np.inf).all("rater")
    count = complete.sum(dim).drop_attrs(deep=False)
    if not (count >= FEWEST_PAIRS).any():
        raise ValueError(
            f"At least {FEWEST_PAIRS} labels on {dim!r} need a value from every rater. Do the labels match?"
        )
    return values.where(complete & (count >= FEWEST_PAIRS)), count.where(count >= FEWEST_PAIRS)


def _labelled(rating: ArrayLike, dim: str) -> xr.DataArray:
    if isinstance(rating, xr.Dataset | pd.DataFrame):
        raise ValueError("Pass one measure of each table, such as first['gls'].")
    if not isinstance(rating, xr.DataArray):
        if np.ndim(rating) != 1:
            raise ValueError("Plain arrays must have one value for each subject. Use a DataArray for more dims.")
        rating = xr.DataArray(rating.rename_axis(dim) if isinstance(rating, pd.Series) else rating, dims=dim)
    if dim not in rating.dims:
        raise ValueError(f"Expected a dim {dim!r}, but found {rating.dims}. Name the dim to pair along with dim=.")
    if dim in rating.indexes and not rating.indexes[dim].is_unique:
        raise ValueError(f"Some labels on {dim!r} are repeated, so the pairs are ambiguous.")
    return rating
