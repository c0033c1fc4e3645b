"""From segments to the whole wall."""

from collections.abc import Collection

import numpy as np
import xarray as xr

from xstrain.measures import trust
from xstrain.options import choose

DESCRIPTORS = ("quality", "coverage", "weight", "uncertainty")


def pooled(segments: xr.Dataset, exclude: Collection[int] = ()) -> xr.Dataset:
    """The mean over segments of each measured variable, with its quality and uncertainty."""
    if "segment" not in segments.dims or "weight" not in segments:
        raise ValueError("Expected a motion, or segments from ahasegments().")
    segments = without(segments, exclude)
    result = segments.drop_dims("segment")
    for name in measured_names(segments):
        values = segments.variables[name]
        weight, used = weights(segments, name)
        enough = used.sum("segment") >= trust.ENOUGH * weight.sum("segment")
        say = trust.say(weight, used)
        shares = (say / say.sum("segment")).where(enough)
        mean = (values.where(used > 0, 0) * shares).sum("segment", skipna=False)
        result[name] = (mean.dims, mean.data, values.attrs)
        if f"{name}_uncertainty" in segments:
            spread = trust.global_uncertainty(segments, name, shares)
            result[f"{name}_uncertainty"] = (spread.dims, spread.data, {"units": values.attrs["units"]})

    weight, used = weights(segments)
    quality = (segments.variables["quality"] * weight).sum("segment", min_count=1) / weight.sum("segment")
    coverage = used.sum("segment") / weight.sum("segment")
    return result.assign(quality=quality, coverage=coverage)


def weights(segments: xr.Dataset, name: str = "") -> tuple[xr.Variable, xr.Variable]:
    """Each segment's share of the wall, and the part of that which counts. Merged views have these per variable."""
    weight, coverage = (
        segments.variables.get(f"{name}_{part}", segments.variables[part]).fillna(0) for part in ("weight", "coverage")
    )
    return weight, (weight * coverage).where(coverage >= trust.ENOUGH, 0)


def measured_names(segments: xr.Dataset) -> list[str]:
    """The variables that hold a measurement of each segment, rather than describe one."""
    names = (str(name) for name in segments.data_vars if "segment" in segments.variables[name].dims)
    return [name for name in names if not name.endswith(DESCRIPTORS)]


def without(segments: xr.Dataset, exclude: Collection[int]) -> xr.Dataset:
    """The segments that are not excluded. Numbers that the model has, and this view has not, are ignored."""
    numbers = excluded_numbers(exclude)
    for number in numbers:
        choose("Each segment in exclude", number, range(1, int(segments.attrs.get("model", 18)) + 1))
    kept = segments.isel(segment=~np.isin(segments["segment"], numbers)) if numbers else segments
    if not kept.sizes["segment"]:
        raise ValueError("exclude leaves no segment.")
    return kept


def excluded_numbers(exclude: Collection[int] | int) -> list[int]:
    """One number or any collection of them, as a list."""
    return np.ravel(list(exclude) if isinstance(exclude, set | frozenset) else np.asarray(exclude)).tolist()
