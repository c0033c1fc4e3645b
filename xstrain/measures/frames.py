"""Reduce a motion to a few numbers a frame, in one pass that holds few frames at a time."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import dask
import numpy as np
import xarray as xr

from xstrain.coordinates import SPACE, space_dims, standardised
from xstrain.schedule import Eager, Lazy, Schedule

CARRIED = (
    "view",
    "chamber",
    "modality",
    "method",
    "settings",
    "reference_time",
    "duration",
    "r_waves",
    "xstrain_version",
)


class Gauge(Protocol):
    """A measure, prepared from the parts of one motion that do not change with time."""

    def read(self, displacement: np.ndarray) -> np.ndarray:
        """A few numbers from one frame, as (node, component) over the whole grid."""

    def label(self, readings: np.ndarray) -> xr.Dataset:
        """The result, from the readings of all frames."""


Prepare = Callable[[xr.Dataset], Sequence[Gauge]]
Prepared = tuple[xr.Dataset, Sequence[Gauge]]  # what is known without reading a frame, and the gauges


def checked_motion(motion: xr.Dataset, purpose: str, *, anatomy: bool = True) -> xr.Dataset:
    """The motion with ascending axes and its components in their order."""
    if "displacement" not in motion:
        raise ValueError(f"{purpose} needs a motion, from sequence.strain.track(); this Dataset has no 'displacement'.")
    if anatomy and "wall" not in motion:
        raise ValueError(f"{purpose} needs the wall. Track with an anatomy: sequence.strain.track(anatomy).")
    space = space_dims(motion)
    cut = [dim for dim in space if motion.sizes.get(dim, 1) < 2]
    if cut or "component" not in motion.dims or not {"y", "x"} <= set(space):
        raise ValueError(
            f"{purpose} needs every component of the motion, and its neighbours along each of them. "
            "Measure first, then select from the result."
        )
    if motion.sizes.get("time") == 0:
        raise ValueError(f"{purpose} needs at least one frame, but this motion has none.")
    motion = standardised(motion)
    return motion if tuple(motion.indexes["component"]) == space else motion.sel(component=list(space))


def grid_dims(motion: xr.Dataset) -> list[str]:
    """The dims of the nodes, with the z of a stack."""
    return [dim for dim in SPACE if dim in motion.dims]


def whole_cycles(motion: xr.Dataset) -> np.ndarray:
    """Whether each slice that has wall was tracked as whole heartbeats. Only a stack has more than one."""
    whole = motion["whole_cycle"]
    if "z" in whole.dims and "wall" in motion:
        return whole.values[(motion["wall"] > 0).any(["y", "x"]).values]
    return np.ravel(whole.values)


def at_nodes(still: xr.Dataset, name: str, nodes: np.ndarray) -> np.ndarray:
    """A variable at flat indices, as (..., node)."""
    dims = grid_dims(still)
    variable = still.variables[name]
    others = [dim for dim in ("direction", "component") if dim in variable.dims]
    values = variable.set_dims({dim: still.sizes[dim] for dim in (*dims, *others)}).values
    return np.ascontiguousarray(np.moveaxis(values.reshape(-1, *values.shape[len(dims) :])[nodes], 0, -1))


def measure(motion: xr.Dataset, gauges: Prepare) -> xr.Dataset:
    """What the gauges make of a checked motion. A lazy motion is computed once for them all."""
    single = "time" not in motion.dims
    if single:
        motion = motion.assign(displacement=motion["displacement"].expand_dims("time"))
    extra = [dim for dim in motion["displacement"].dims if dim not in ("time", *SPACE, "component")]
    shape = [motion.sizes[dim] for dim in extra]
    run = Lazy() if dask.is_dask_collection(motion) else Eager()
    parts = (motion.isel(dict(zip(extra, at, strict=True))) for at in np.ndindex(*shape))
    loops = run.gather([_loop(part, gauges, run) for part in parts])

    coords = {name: c for name, c in motion.coords.variables.items() if set(c.dims) <= {"time", *extra}}
    attrs = {name: motion.attrs[name] for name in CARRIED if name in motion.attrs}
    result = joined(loops, extra, shape).assign_coords(coords).assign_attrs(attrs)
    return result.isel(time=0) if single else result


def joined(parts: Sequence[xr.Dataset], dims: Sequence[Any], shape: Sequence[int]) -> xr.Dataset:
    """One result from a flat list of those at each index of some dims."""
    if not dims:
        return parts[0]
    step = len(parts) // shape[0]
    rows = [joined(parts[start : start + step], dims[1:], shape[1:]) for start in range(0, len(parts), step)]
    return xr.concat(rows, dims[0], data_vars="all", coords="different", compat="equals", join="outer")


def _loop(motion: xr.Dataset, gauges: Prepare, run: Schedule) -> Any:
    still = motion.drop_dims("time")
    lazy = {name: variable for name, variable in still.variables.items() if variable.chunks is not None}
    computed = [[name, variable.dims, run.split(variable.data[None])[0]] for name, variable in lazy.items()]
    prepared = run.call(_prepare, still.drop_vars(list(lazy)), computed, gauges)
    frames = run.split(motion["displacement"].transpose("time", ...).data)
    return run.call(_label, prepared, [run.call(_read, prepared, frame) for frame in frames])


def _prepare(still: xr.Dataset, computed: list[Any], gauges: Prepare) -> Prepared:
    still = still.assign({name: (dims, values) for name, dims, values in computed})
    cycle = xr.Dataset()
    if "whole_cycle" in still:
        # A stack's slices share one clock, so they vote. As 0 or 1: Datasets of booleans cannot be subtracted.
        votes = whole_cycles(still)
        cycle["whole_cycle"] = np.int8(2 * votes.sum() > len(votes))
    return cycle, gauges(still)


def _read(prepared: Prepared, displacement: np.ndarray) -> list[np.ndarray]:
    field = np.ascontiguousarray(displacement, np.float32)
    return [gauge.read(field.reshape(-1, field.shape[-1])) for gauge in prepared[1]]


def _label(prepared: Prepared, readings: list[list[np.ndarray]]) -> xr.Dataset:
    cycle, gauges = prepared
    series = zip(gauges, zip(*readings, strict=True), strict=True)
    parts = [gauge.label(np.stack(values)) for gauge, values in series]
    return xr.merge([*parts, cycle], compat="no_conflicts", join="exact", combine_attrs="override")
