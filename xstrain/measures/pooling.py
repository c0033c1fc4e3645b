"""From segments to the whole wall."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import xarray as xr

from xstrain.measures import uncertainty
from xstrain.measures.strains import BRIDGED
from xstrain.options import choose

DESCRIPTORS = ("quality", "coverage", "weight", "uncertainty", BRIDGED)  # suffixes of what goes with a measurement

Arrays = Mapping[str, np.ndarray]  # variables by name, with `segment` as their last axis, that broadcast together


def pooled(segments: xr.Dataset, exclude: Collection[int] = ()) -> xr.Dataset:
    """The mean over segments of each measured variable, with its quality and uncertainty."""
    if "segment" not in segments.dims or "weight" not in segments:
        raise ValueError("Expected a motion, or segments from ahasegments().")
    segments = without(segments, exclude)
    variables = {str(name): segments.variables[name] for name in segments.data_vars}
    variables = {name: variable for name, variable in variables.items() if "segment" in variable.dims}
    dims = list(dict.fromkeys(dim for variable in variables.values() for dim in variable.dims if dim != "segment"))
    arrays = {name: variable.set_dims([*dims, "segment"]).data for name, variable in variables.items()}

    def labelled(values: np.ndarray, like: str, attrs: Mapping[Any, Any]) -> xr.Variable:
        own = [dim for dim in dims if any(dim in variables[name].dims for name in (like, "weight", "coverage"))]
        return xr.Variable(dims, values, attrs).isel({dim: 0 for dim in dims if dim not in own})

    result = {}
    for name in measured_names(segments):
        attrs = variables[name].attrs
        result[name] = labelled(global_mean(arrays, name), name, attrs).transpose(
            *variables[name].dims, ..., missing_dims="ignore"
        )
        if (spread := f"{name}_uncertainty") in variables:
            result[spread] = labelled(global_sd(arrays, name, segments.attrs), spread, {"units": attrs["units"]})
    result |= {name: labelled(value, name, {"units": "1"}) for name, value in global_quality(arrays).items()}
    return segments.drop_dims("segment").assign(result)


def global_mean(arrays: Arrays, name: str) -> np.ndarray:
    """The mean of a variable over the whole wall if it is bridged, and otherwise over the measured wall."""
    return _weighted(arrays, name, "").sum(axis=-1)


def global_sd(arrays: Arrays, name: str, attrs: Mapping[Any, Any]) -> np.ndarray:
    """The uncertainty of `global_mean`."""
    return uncertainty.global_uncertainty(_weighted(arrays, name, "_uncertainty"), name, attrs)


def global_quality(arrays: Arrays) -> dict[str, np.ndarray]:
    """The wall's mean quality, and the share of it that was measured."""
    weight, coverage = weights(arrays)
    shares = weight / weight.sum(axis=-1, keepdims=True).clip(1e-12)
    quality = np.where(weight > 0, arrays["quality"] * shares, 0).sum(axis=-1)
    return {"quality": quality, "coverage": (coverage * shares).sum(axis=-1)}


def weights(arrays: Arrays, name: str = "") -> tuple[np.ndarray, np.ndarray]:
    """Each segment's share of the wall, and its coverage. Merged views have these for each variable."""
    weight, coverage = (arrays.get(f"{name}_{part}", arrays[part]) for part in ("weight", "coverage"))
    return np.nan_to_num(weight), np.nan_to_num(coverage)


def measured_share(weight: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    """Each segment's share of the wall that counts as measured."""
    return np.where(coverage >= uncertainty.MIN_COVERAGE, weight * coverage, 0)


def measured_names(segments: xr.Dataset) -> list[str]:
    """The variables that hold a measurement of each segment, rather than describe one."""
    names = (str(name) for name in segments.data_vars if "segment" in segments.variables[name].dims)
    return [name for name in names if not name.endswith(DESCRIPTORS)]


def without(segments: xr.Dataset, exclude: Collection[int]) -> xr.Dataset:
    """The segments that are not excluded. Numbers that the model has, and this view has not, are ignored."""
    numbers = segment_numbers(exclude, "exclude", int(segments.attrs.get("model", 18)))
    kept = segments.isel(segment=~np.isin(segments["segment"], numbers)) if numbers else segments
    if not kept.sizes["segment"]:
        raise ValueError("exclude leaves no segment.")
    return kept


def segment_numbers(given: Collection[int] | int, option: str, model: int) -> list[int]:
    """The numbers of an option, checked against a model of segments."""
    for number in (numbers := as_list(given)):
        choose(f"Each segment in {option}", number, range(1, model + 1))
    return numbers


def as_list(numbers: Collection[int] | int) -> list[int]:
    """One number or any collection of them, as a list."""
    return np.ravel(list(numbers) if isinstance(numbers, set | frozenset) else np.asarray(numbers)).tolist()


def _weighted(arrays: Arrays, name: str, suffix: str) -> np.ndarray:
    """Each segment's value times its share in the global one, or NaN if too little of the wall was measured."""
    weight, coverage = weights(arrays, name)
    values, used = arrays[name + suffix], measured_share(weight, coverage)

    def total(shares: np.ndarray) -> np.ndarray:
        return shares.sum(axis=-1, keepdims=True).clip(1e-12)

    influence = uncertainty.influence(weight, used)
    terms = np.where(used > 0, values, 0) * influence / total(influence)
    terms = np.where(total(used) >= uncertainty.MIN_COVERAGE * total(weight), terms, np.nan)
    if (bridged := arrays.get(name + BRIDGED + suffix)) is None:
        return terms
    whole = np.where(weight > 0, np.where(coverage < 1, bridged, values), 0) * weight / total(weight)
    # Subjects that were joined may not all be bridged.
    bridges = np.isfinite(whole).all(axis=-1, keepdims=True)
    return np.where(
        bridges & (total(weight * coverage) >= uncertainty.MIN_BRIDGED_COVERAGE * total(weight)), whole, terms
    )
