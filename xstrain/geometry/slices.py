"""One slice of a stack's anatomy: taken out to be corrected, and put back."""

import numpy as np
import xarray as xr

from xstrain.coordinates import grid_of
from xstrain.geometry import segments
from xstrain.geometry.tracing import CONTOURS, Tracing
from xstrain.geometry.vectors import unit
from xstrain.schema import ANATOMY_VARIABLES, MOTION_VARIABLES

_MARGIN = 8.0  # mm of an adult heart that the grid must reach beyond the wall, or else it grows
_TRACKED = ("modality", "method", "settings", "reference_time", "duration", "notes", "xstrain_version")
_AUTOMATIC = ("drawn_by", "drawn_with", "model", "confidence")


def slice_tracing(stack: xr.Dataset, index: int, sequence: xr.DataArray) -> Tracing:
    """The points of one slice. One without a wall has no contours, but its nearest neighbour's landmarks."""
    walled = np.flatnonzero(stack["wall"].any(["y", "x"]).values)
    nearest = walled[np.abs(walled - index).argmin()]
    tracing = Tracing.of(stack.isel(z=nearest), sequence, options={"scale": stack.attrs["scale"]})
    for name in CONTOURS if nearest != index else ():
        tracing.clear(name)
    return tracing


def with_slice(stack: xr.Dataset, index: int, anatomy: xr.Dataset) -> xr.Dataset:
    """A stack's anatomy, or that of its motion, with one slice replaced and the others as they were."""
    if "aha" in stack and "aha" not in anatomy:
        raise ValueError("The other slices have segments, so this one needs both insertions and a Level.")
    stack = _grown(
        stack.drop_vars([*MOTION_VARIABLES, "time"], errors="ignore").drop_dims("time", errors="ignore"), anatomy
    )
    source, target = grid_of(anatomy), grid_of(stack)
    fields = {name: source.sample(anatomy[name].values, target.nodes()) for name in ANATOMY_VARIABLES}
    fields["basis"], height = unit(fields["basis"]), stack["height"].values[index]
    if "aha" in stack and segments.thirds(height).flat[0] != segments.thirds(anatomy["height"].values).flat[0]:
        height = np.full_like(height, anatomy["height"].values.flat[0])  # the user chose another level
    fields["height"] = height
    if "angle" in stack and "angle" in anatomy:
        fields["angle"] = anatomy["angle"].sel(y=stack["y"], x=stack["x"], method="nearest").values
    fields |= segments.field(fields, stack.attrs["chamber"])

    corrected = stack.copy(deep=True)
    for name, values in fields.items():
        corrected[name].values[index] = values
    corrected.attrs = {name: value for name, value in stack.attrs.items() if name not in (*_TRACKED, *_AUTOMATIC)}
    return corrected


def _grown(stack: xr.Dataset, anatomy: xr.Dataset) -> xr.Dataset:
    """The stack on a grid that holds a new wall too. Its edges, which have no wall, repeat."""
    grid, margin = grid_of(stack), _MARGIN * stack.attrs["scale"]
    wall = grid_of(anatomy).nodes()[anatomy["wall"].values > 0]
    first = np.minimum(np.floor(grid.index(wall.min(axis=0) - margin)), 0)
    stop = np.maximum(np.ceil(grid.index(wall.max(axis=0) + margin)) + 1, grid.shape)
    for dim, origin, step, start, end in zip("yx", grid.origin, grid.spacing, first, stop, strict=True):
        if end - start > stack.sizes[dim]:
            places = xr.Variable(dim, origin + step * np.arange(start, end), stack[dim].attrs)
            stack = stack.reindex({dim: places.values}, method="nearest").assign_coords({dim: places})
    return stack
