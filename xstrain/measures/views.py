"""Several views of one heart, as one set of segments."""

import warnings
from collections.abc import Sequence

import xarray as xr

from xstrain.measures.clocks import on_one_clock
from xstrain.measures.pooling import measured_names, weights
from xstrain.measures.segments import ahasegments
from xstrain.measures.timing import one_beat

SETTINGS = ("model", "layer", "definition", "chamber")
LISTED = ("view", "modality")  # a merge names each view's, as in "a4c+a2c"


def merge(*views: xr.Dataset) -> xr.Dataset:
    """One bull's-eye from the motions or segments of several views, such as the three apical ones.

    The result is one beat on the clock of the first view; the others have their systole and diastole stretched to
    match. A segment that several views measure is their mean. Global values count each view equally, so its `weight`
    and `coverage` are kept for each direction apart.
    """
    if len(views) < 2 or not all(isinstance(view, xr.Dataset) for view in views):
        raise ValueError("Pass two or more motions or segments, as in merge(a4c, a2c, a3c).")
    parts = [ahasegments(view) if "displacement" in view else view for view in views]
    if not all("segment" in part.dims and "weight" in part for part in parts):
        raise ValueError("Each view must be a motion, or segments from ahasegments().")
    require_alike(parts, "views")
    parts = on_one_clock(*(one_beat(part, "Merging views") for part in parts))
    loop = parts[0]
    numbers = sorted({number for part in parts for number in part.indexes["segment"]})
    names = {
        n: name for part in parts for n, name in zip(part.indexes["segment"], part["segment_name"].values, strict=True)
    }
    parts = [part.reset_coords(drop=True).reindex(segment=numbers) for part in parts]

    result = loop.drop_dims("segment").reset_coords(drop=True).assign_coords(segment=numbers)
    for name in dict.fromkeys(name for part in parts for name in measured_names(part)):
        result = result.assign(_merged([part for part in parts if name in part], name))
    weight, used = _stacked_weights(parts)
    quality = (_stacked(parts, "quality") * weight).sum("view", min_count=1) / weight.sum("view")
    result = result.assign({"quality": quality} | _described(weight, used, ""))
    kinds = {name: dict.fromkeys(part.attrs[name] for part in parts if name in part.attrs) for name in LISTED}
    listed = {name: "+".join(values) for name, values in kinds.items() if values}
    labels = xr.Variable("segment", [names[number] for number in numbers]).astype(object)
    return result.assign_coords(segment_name=labels).assign_attrs(listed)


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


def _merged(parts: Sequence[xr.Dataset], name: str) -> dict[str, xr.Variable]:
    weight, used = _stacked_weights(parts, name)
    shares = used / used.sum("view")

    def mean(of: str) -> xr.Variable:
        total = (_stacked(parts, of).where(used > 0, 0) * shares).sum("view", skipna=False)
        return xr.Variable(total.dims, total.data, parts[0][of].attrs)

    # The views share one reader and one tracker, so their errors are not taken to cancel.
    uncertain = [f"{name}_uncertainty"] * all(f"{name}_uncertainty" in part for part in parts)
    return {of: mean(of) for of in (name, *uncertain)} | _described(weight, used, f"{name}_")


def _described(weight: xr.Variable, used: xr.Variable, prefix: str) -> dict[str, xr.Variable]:
    """The weight and coverage of merged segments. One that some view measured is not spoilt by those that did not."""
    weight, used = weight.where((used > 0) | (used.sum("view") == 0), 0).sum("view"), used.sum("view")
    described = {"weight": weight / weight.sum(), "coverage": used / weight}
    return {prefix + name: xr.Variable("segment", v.data, {"units": "1"}) for name, v in described.items()}


def _stacked(parts: Sequence[xr.Dataset], name: str) -> xr.Variable:
    return xr.Variable.concat([part.variables[name] for part in parts], "view")


def _stacked_weights(parts: Sequence[xr.Dataset], name: str = "") -> list[xr.Variable]:
    return [xr.Variable.concat(each, "view") for each in zip(*(weights(part, name) for part in parts), strict=True)]
