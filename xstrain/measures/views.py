"""Several views of one heart, as one set of segments."""

import warnings
from collections.abc import Sequence

import numpy as np
import xarray as xr

from xstrain.measures import uncertainty
from xstrain.measures.beat import Beat, timeless
from xstrain.measures.frames import with_notes
from xstrain.measures.pooling import global_quality, measured_names, measured_share, weights
from xstrain.measures.resampling import on_one_clock
from xstrain.measures.segments import ahasegments
from xstrain.measures.strains import BRIDGED
from xstrain.measures.timing import loop_dims, one_beat
from xstrain.schema import is_motion

SETTINGS = ("model", "layer", "definition", "chamber")
LISTED = ("view", "modality")  # a merge names each view's, as in "a4c+a2c"


def merge(*views: xr.Dataset) -> xr.Dataset:
    """One bull's-eye from the motions or segments of several views, such as the three apical ones.

    The result is one beat on the clock of the first view; the others have their systole and diastole stretched to
    match. A segment that several views measure is their mean. Global values count each view equally, so its `weight`
    and `coverage` are kept for each direction apart.

    Parameters
    ----------
    *views
        Two or more motions, or segments that were measured alike. One that has no beat, or too little measured wall, is
        left out with a warning, and named in `attrs["notes"]`.

    Returns
    -------
    xarray.Dataset
        Segments, as from `ahasegments`.

    Examples
    --------
    >>> views = (xstrain.phantom.simulate("echo", view, frames=8).motion for view in ("a4c", "a2c", "a3c"))
    >>> xstrain.measures.merge(*views).sizes["segment"]
    17
    """
    if len(views) < 2 or not all(isinstance(view, xr.Dataset) for view in views):
        raise ValueError("Pass two or more motions or segments, as in merge(a4c, a2c, a3c).")
    parts = [ahasegments(view) if is_motion(view) else view for view in views]
    if not all("segment" in part.dims and "weight" in part for part in parts):
        raise ValueError("Each view must be a motion, or segments from ahasegments().")
    if extra := [dim for part in parts for dim in loop_dims(part)]:
        raise ValueError(f"Merging views takes one loop at a time; select one along {extra[0]!r}.")
    require_alike(parts, "views")
    beats, notes, failures = [], [], []
    for number, part in enumerate(parts, 1):
        name = part.attrs.get("view", f"number {number}")
        try:
            beats.append(_measured_beat(part))
        except ValueError as error:
            failures.append(f"View {name} failed, and is left out: {error}")
        notes += [f"View {name}: {part.attrs['notes']}"] if part.attrs.get("notes") else []
    if not beats:
        raise ValueError(" ".join(failures))
    for failure in failures:
        warnings.warn(failure, stacklevel=2)
    parts = on_one_clock(*beats)
    loop = timeless(parts[0], ["notes"])
    numbers = sorted({number for part in parts for number in part.indexes["segment"]})
    names = {
        n: name for part in parts for n, name in zip(part.indexes["segment"], part["segment_name"].values, strict=True)
    }
    parts = [part.reset_coords(drop=True).reindex(segment=numbers) for part in parts]

    result = loop.drop_dims("segment").reset_coords(drop=True).assign_coords(segment=numbers)
    for name in dict.fromkeys(name for part in parts for name in measured_names(part)):
        result = result.assign(_merged([part for part in parts if name in part], name))
    weight, used, seen = _stacked_weights(parts)
    quality = (_stacked(parts, "quality") * weight).sum("view", min_count=1) / weight.sum("view")
    result = result.assign({"quality": quality} | _described(weight, used, seen, ""))
    kinds = {name: dict.fromkeys(part.attrs[name] for part in parts if name in part.attrs) for name in LISTED}
    listed = {name: "+".join(values) for name, values in kinds.items() if values}
    labels = xr.Variable("segment", [names[number] for number in numbers]).astype(object)
    return with_notes(result.assign_coords(segment_name=labels).assign_attrs(listed), *failures, *notes)


def require_alike(parts: Sequence[xr.Dataset], what: str) -> None:
    """Refuse to mix results that were measured in different ways, and warn if different versions tracked them."""
    for setting in SETTINGS:
        values = {part.attrs[setting] for part in parts if setting in part.attrs}
        if len(values) > 1:
            raise ValueError(f"These {what} differ in their {setting}: {sorted(values)}. Measure them alike.")
    for name in {name for part in parts for name in part.data_vars} - {"end_systole"}:
        values = {part[name].attrs["units"] for part in parts if name in part and "units" in part[name].attrs}
        if len(values) > 1:
            raise ValueError(f"These {what} differ in the units of {name}: {sorted(values)}.")
    if len(versions := {part.attrs["xstrain_version"] for part in parts if "xstrain_version" in part.attrs}) > 1:
        warnings.warn(
            f"These {what} come from different versions of xstrain, {sorted(versions)}, whose strains differ. "
            "Track them all with one.",
            stacklevel=3,
        )


def _measured_beat(segments: xr.Dataset) -> Beat:
    """A view's mean beat, or an error if it has none or too little of its wall was measured."""
    coverage = float(
        global_quality({name: segments[name].values for name in ("weight", "coverage", "quality")})["coverage"]
    )
    if coverage < uncertainty.MIN_BRIDGED_COVERAGE:
        raise ValueError(f"Only {coverage:.0%} of its wall was measured.")
    return one_beat(segments, "Merging views")


def _merged(parts: Sequence[xr.Dataset], name: str) -> dict[str, xr.Variable]:
    weight, used, seen = _stacked_weights(parts, name)

    def mean(names: Sequence[str], counts: xr.Variable) -> xr.Variable:
        values = xr.Variable.concat([part.variables[of] for part, of in zip(parts, names, strict=True)], "view")
        total = (values.where(counts > 0, 0) * (counts / counts.sum("view"))).sum("view", skipna=False)
        return xr.Variable(total.dims, total.data, values.attrs)

    # The views share one reader and one tracker, so their errors are not taken to cancel.
    suffixes = ["", "_uncertainty"] if all(f"{name}_uncertainty" in part for part in parts) else [""]
    result = {name + suffix: mean([name + suffix] * len(parts), used) for suffix in suffixes}
    if any(name + BRIDGED in part for part in parts):
        sources = [name + BRIDGED * (name + BRIDGED in part) for part in parts]
        for suffix in suffixes:
            result[name + BRIDGED + suffix] = mean([source + suffix for source in sources], _counting(weight, used))
    return result | _described(weight, used, seen, f"{name}_")


def _counting(weight: xr.Variable, used: xr.Variable) -> xr.Variable:
    """The weight of each view in each segment. One that some view measured is not spoilt by those that did not."""
    return weight.where((used > 0) | (used.sum("view") == 0), 0)


def _described(weight: xr.Variable, used: xr.Variable, seen: xr.Variable, prefix: str) -> dict[str, xr.Variable]:
    """The weight and coverage of merged segments."""
    counting = _counting(weight, used)
    weight, seen = counting.sum("view"), seen.where(counting > 0, 0).sum("view")
    described = {"weight": weight / weight.sum(), "coverage": seen / weight}
    return {prefix + name: xr.Variable("segment", v.data, {"units": "1"}) for name, v in described.items()}


def _stacked(parts: Sequence[xr.Dataset], name: str) -> xr.Variable:
    return xr.Variable.concat([part.variables[name] for part in parts], "view")


def _stacked_weights(parts: Sequence[xr.Dataset], name: str = "") -> list[xr.Variable]:
    """Each segment's share of each view, the part of that which counts as measured, and all that was."""
    each = [weights({str(of): part.variables[of].values for of in part.data_vars}, name) for part in parts]
    weight, coverage = np.stack(each, axis=1)
    shares = weight, measured_share(weight, coverage), weight * coverage
    return [xr.Variable(("view", "segment"), share) for share in shares]
