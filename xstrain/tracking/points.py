"""Read a motion at points, and from one frame to the next."""

from typing import Any

import numpy as np
import xarray as xr

from xstrain.coordinates import grid_of, space_dims, standardised
from xstrain.grid import Grid
from xstrain.registration import fields
from xstrain.schema import is_stack, require_motion


def follow(motion: xr.Dataset, points: xr.DataArray) -> xr.DataArray:
    """Where points of the reference frame are at each time: (point, component) to (time, point, component).

    Points beyond the motion's grid, which reaches 12 mm past the wall, give NaN. In a stack of slices, a point
    also has a `z` component, which picks the nearest slice and does not change.

    Parameters
    ----------
    motion
        From `track`.
    points
        Positions in the motion's coordinates, with a `component` coordinate that names the dims.

    Returns
    -------
    The positions, with `time` before the dims of `points`.

    Examples
    --------
    >>> phantom = xstrain.phantom.simulate("cine", "sax", frames=4)
    >>> phantom.motion.strain.follow(phantom.points).dims
    ('time', 'point', 'component')
    """
    require_motion(motion, "Following points")
    displacement = standardised(motion["displacement"])
    space = space_dims(displacement)
    stacked = is_stack(displacement)
    needed = ["z", *space] if stacked else list(space)
    if not isinstance(points, xr.DataArray) or sorted(points.indexes.get("component", [])) != sorted(needed):
        raise ValueError(f"Points must be a DataArray whose 'component' coordinate holds {needed}.")
    if not stacked:
        return _followed(displacement, points)
    depth, slices = points.sel(component="z", drop=True), displacement["z"]
    distances = abs(slices - depth).fillna(np.inf)
    inside = distances.min("z") <= (np.diff(slices).max(initial=0) / 2 + 1e-3)
    planar = _followed(displacement, points.sel(component=list(space))).isel(z=distances.argmin("z")).drop_vars("z")
    paths = planar.reindex(component=points["component"]).where(points["component"] != "z", depth)
    return paths.where(inside & planar.notnull().all("component"))


def steps(motion: xr.Dataset) -> xr.DataArray:
    """The frame-to-frame fields: the tissue at `x` at each time is at `x + step` in the next frame.

    Unlike `displacement`, these are indexed by where the tissue is at that time. The last frame has no step.

    Parameters
    ----------
    motion
        From `track`.

    Returns
    -------
    The Eulerian steps (time, [z], y, x, component), on the motion's grid.

    Examples
    --------
    >>> xstrain.phantom.simulate("cine", "sax", frames=4).motion.strain.steps().sizes["time"]
    3
    """
    require_motion(motion, "Taking steps")
    displacement = standardised(motion["displacement"])
    space = list(space_dims(displacement))
    displacement, core = displacement.sel(component=space), [*space, "component"]
    now = displacement.isel(time=slice(None, -1))
    following = displacement.isel(time=slice(1, None)).variable
    return xr.apply_ufunc(
        _step,
        now,
        following,
        kwargs={"grid": grid_of(displacement)},
        input_core_dims=[core, core],
        output_core_dims=[core],
        vectorize=True,
        dask="parallelized",
        output_dtypes=[np.float32],
        dask_gufunc_kwargs={"allow_rechunk": True},
        keep_attrs=True,
    ).rename("step")


def _followed(displacement: xr.DataArray, points: xr.DataArray) -> xr.DataArray:
    space = space_dims(displacement)
    order = points.indexes["component"].get_indexer(space)
    layout = [dim for dim in points.dims if dim != "component"]
    start = _in_order(points.variable.transpose(*layout, "component").values, order).astype(float)
    leading = displacement.dims[: -len(space) - 1]
    data = _in_order(displacement.data, displacement.indexes["component"].get_indexer(space))
    grid = grid_of(displacement)
    if displacement.chunks:
        core = dict.fromkeys(range(len(leading), data.ndim), -1)
        data = data.rechunk(core)
        chunks = (*data.chunks[: len(leading)], *((size,) for size in start.shape))
        new = range(len(leading), len(chunks))
        paths = data.map_blocks(
            _paths, grid, start, chunks=chunks, drop_axis=list(core), new_axis=list(new), dtype=float
        )
    else:
        paths = _paths(data, grid, start)
    coords = {name: c for name, c in displacement.coords.items() if set(c.dims) <= set(leading)} | dict(points.coords)
    dims = (*leading, *layout, "component")
    return xr.DataArray(_in_order(paths, np.argsort(order)), coords, dims, "position", displacement.attrs)


def _in_order(vectors: Any, order: np.ndarray) -> Any:
    """Components rearranged. They seldom need it, and the copy would cost more than the interpolation."""
    return vectors if (np.diff(order) > 0).all() else vectors[..., order]


def _paths(displacement: np.ndarray, grid: Grid, start: np.ndarray) -> np.ndarray:
    """(..., *grid.shape, axis) and points (*layout, axis) to (..., *layout, axis)."""
    index = grid.index(start)
    inside = ((index > -1e-3) & (index < np.subtract(grid.shape, 1) + 1e-3)).all(axis=-1, keepdims=True)
    sample, origins = grid.sampler(start), np.where(inside, start, np.nan)
    leading = displacement.shape[: -grid.ndim - 1]
    paths = np.empty((*leading, *start.shape))
    for frame in np.ndindex(leading):
        paths[frame] = origins + sample(displacement[frame])
    return paths


def _step(now: np.ndarray, following: np.ndarray, grid: Grid) -> np.ndarray:
    return grid.warp(following - now, fields.invert(grid, now))
