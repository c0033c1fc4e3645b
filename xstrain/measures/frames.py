"""Reduce a motion to a few numbers a frame, in one pass that holds few frames at a time."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import dask
import numpy as np
import xarray as xr

from xstrain.coordinates import SPACE, UNCALIBRATED, space_dims, standardised, units
from xstrain.schedule import Eager, Lazy, Schedule
from xstrain.schema import MOTION_ATTRS, carried, require_motion

LOST_FRAME = 0.45  # of the median `frame_quality`: a frame that matches its neighbour less has lost the wall
IMAGE_FAULTS = {
    "saturation": "Much of the wall is saturated, which hides its motion, so the interval is wider. Lower the gain.",
    "compression": "Video compression has frozen the speckle, so strain leans on the borders and its interval is "
    "wider. Export the loop as DICOM, or at a higher quality.",
}
MISTRACED = (
    "The tracing does not lie on the wall that the network sees, so it was not measured. Check that it is of this "
    "patient and frame; if it is right, track with borders=False."
)
BATCH_SIZE = 2**19  # values of displacement that are read together: enough to hide Python's overhead


class FrameMeasure(Protocol):
    """A measure, prepared from the parts of one motion that do not change with time."""

    def read(self, displacement: np.ndarray) -> np.ndarray:
        """From a batch of frames over the whole grid, as (node, component, frame), to a few numbers (..., frame)."""

    def label(self, readings: np.ndarray) -> xr.Dataset:
        """The result, from the readings (time, ...) of all frames."""


Prepare = Callable[[xr.Dataset], Sequence[FrameMeasure]]


class Prepared(NamedTuple):
    """The measures, and the variables and attributes that are known without reading a frame."""

    measures: Sequence[FrameMeasure]
    variables: dict[str, Any]
    attrs: dict[str, Any]


def checked_motion(motion: xr.Dataset, purpose: str, *, anatomy: bool = True) -> xr.Dataset:
    """The motion with ascending axes and its components in their order."""
    require_motion(motion, purpose, anatomy=anatomy)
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


def has_spacing(subject: xr.Dataset | xr.DataArray) -> bool:
    """Whether lengths are known in mm."""
    return units(subject, "x") not in UNCALIBRATED


def whole_cycles(motion: xr.Dataset) -> np.ndarray:
    """Whether each slice that has wall was tracked as whole heartbeats. Only a stack has more than one."""
    whole = motion.variables["whole_cycle"]
    if "z" in whole.dims and "wall" in motion:
        return whole.values[(motion.variables["wall"] > 0).any(["y", "x"]).values]
    return np.ravel(whole.values)


def on_grid(anatomy: xr.Dataset, variable: str | xr.Variable) -> np.ndarray:
    """A variable as ([z], y, x, ...)."""
    variable = anatomy.variables[variable] if isinstance(variable, str) else variable
    dims = (*grid_dims(anatomy), *(dim for dim in ("direction", "component") if dim in variable.dims))
    return (variable if variable.dims == dims else variable.set_dims({dim: anatomy.sizes[dim] for dim in dims})).values


def at_nodes(anatomy: xr.Dataset, variable: str | xr.Variable, nodes: np.ndarray) -> np.ndarray:
    """A variable at flat indices, as (..., node)."""
    values = on_grid(anatomy, variable)
    flat = values.reshape(-1, *values.shape[len(grid_dims(anatomy)) :])
    return np.ascontiguousarray(np.moveaxis(flat.take(nodes, axis=0), 0, -1))


def positions(anatomy: xr.Dataset, nodes: np.ndarray) -> np.ndarray:
    """The coordinates (node, axis) of flat indices, with the z of a stack."""
    axes = [anatomy.variables[dim].values for dim in grid_dims(anatomy)]
    indices = np.unravel_index(nodes, [len(axis) for axis in axes])
    return np.stack([axis[index] for axis, index in zip(axes, indices, strict=True)], axis=1).astype(float)


def with_notes(result: xr.Dataset, *notes: str, key: str = "notes") -> xr.Dataset:
    """A result with more sentences in an attribute."""
    if not any(notes):
        return result
    return result.assign_attrs({key: " ".join(filter(None, [result.attrs.get(key), *notes]))})


def measure(motion: xr.Dataset, measures: Prepare) -> xr.Dataset:
    """What the measures make of a checked motion. A lazy motion is computed once for them all."""
    single = "time" not in motion.dims
    if single:
        motion = motion.assign(displacement=motion["displacement"].expand_dims("time"))
    extra = [dim for dim in motion.variables["displacement"].dims if dim not in ("time", *SPACE, "component")]
    shape = [motion.sizes[dim] for dim in extra]
    run = Lazy() if dask.is_dask_collection(motion) else Eager()
    parts = (motion.isel(dict(zip(extra, at, strict=True))) for at in np.ndindex(*shape))
    loops = run.gather([_loop(part, measures, run) for part in parts])

    coords = {name: c for name, c in motion.coords.variables.items() if set(c.dims) <= {"time", *extra}}
    attrs = carried(motion, MOTION_ATTRS)
    if has_spacing(motion) and "scale" in motion.attrs:
        attrs["heart_scale"] = motion.attrs["scale"]
    result = joined(loops, extra, shape).assign_coords(coords).assign_attrs(attrs)
    return result.isel(time=0) if single else result


def joined(parts: Sequence[xr.Dataset], dims: Sequence[Any], shape: Sequence[int]) -> xr.Dataset:
    """One result from a flat list of those at each index of some dims."""
    if not dims:
        return parts[0]
    step = len(parts) // shape[0]
    rows = [joined(parts[start : start + step], dims[1:], shape[1:]) for start in range(0, len(parts), step)]
    return xr.concat(rows, dims[0], data_vars="all", coords="different", compat="equals", join="outer")


def _loop(motion: xr.Dataset, measures: Prepare, run: Schedule) -> Any:
    anatomy = motion.drop_dims("time")
    if "frame_quality" in motion and "time" in motion["frame_quality"].dims:
        quality = motion.variables["frame_quality"].transpose("time", ...)
        timed = {
            "frame_quality": (("frame", *quality.dims[1:]), quality.data),
            "frame_time": ("frame", motion["time"].data),
        }
        anatomy = anatomy.assign(timed)
    lazy = {name: variable for name, variable in anatomy.variables.items() if variable.chunks is not None}
    computed = [[name, variable.dims, run.split(variable.data[None])[0]] for name, variable in lazy.items()]
    prepared = run.call(_prepare, anatomy.drop_vars(list(lazy)), computed, measures)
    displacement = motion.variables["displacement"].transpose("time", ...)
    frames, count = run.split(displacement.data), max(BATCH_SIZE * len(displacement) // displacement.size, 1)
    batches = (frames[first : first + count] for first in range(0, len(frames), count))
    return run.call(_label, prepared, [run.call(_read, prepared, batch) for batch in batches])


def _prepare(anatomy: xr.Dataset, computed: list[Any], measures: Prepare) -> Prepared:
    if computed:
        anatomy = anatomy.assign({name: (dims, values) for name, dims, values in computed})
    known = {}
    if "whole_cycle" in anatomy:
        # A stack's slices share one clock, so they vote. As 0 or 1: Datasets of booleans cannot be subtracted.
        votes = whole_cycles(anatomy)
        known["whole_cycle"] = np.int8(2 * votes.sum() > len(votes))
    attrs = {}
    if "frame_quality" in anatomy:
        quality = np.nansum(anatomy.variables["frame_quality"].values.reshape(anatomy.sizes["frame"], -1), axis=1)
        if (lost := quality < LOST_FRAME * np.median(quality)).any():
            attrs["lost_frames"] = anatomy.variables["frame_time"].values[lost].tolist()
    if "mistraced" in anatomy and anatomy.variables["mistraced"].values.any():
        attrs["tracing_note"] = MISTRACED
    if faults := [note for name, note in IMAGE_FAULTS.items() if (np.asarray(anatomy.get(name, 0)) > 0).any()]:
        attrs["image_note"] = " ".join(faults)
    return Prepared(measures(anatomy), known, attrs)


def _read(prepared: Prepared, frames: list[np.ndarray]) -> list[np.ndarray]:
    batch = np.stack(frames, axis=-1, dtype=np.float32).reshape(-1, frames[0].shape[-1], len(frames))
    with np.errstate(invalid="ignore", divide="ignore"):  # unmeasured nodes may hold NaN
        return [each.read(batch) for each in prepared.measures]


def _label(prepared: Prepared, readings: list[list[np.ndarray]]) -> xr.Dataset:
    measures, known, attrs = prepared
    series = (np.moveaxis(np.concatenate(batches, axis=-1), -1, 0) for batches in zip(*readings, strict=True))
    parts = [each.label(np.ascontiguousarray(values)) for each, values in zip(measures, series, strict=True)]
    variables = {name: part.variables[name] for part in parts for name in part.data_vars}
    coords = {name: part.variables[name] for part in parts for name in part.coords}
    return xr.Dataset(variables | known, coords, parts[0].attrs | attrs)
