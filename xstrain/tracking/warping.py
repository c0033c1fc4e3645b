"""Carry labels and images from one frame to another, along a motion."""

from typing import Literal

import numpy as np
import xarray as xr

from xstrain.coordinates import SPACE, grid_of, space_dims, standardised, units
from xstrain.grid import Grid, as_float32
from xstrain.registration import correlation, fields
from xstrain.schema import require_motion

Kind = Literal["auto", "labels", "image"]

MOST_LABELS = 32  # whole numbers with more distinct values than this are taken for grey levels


def warp(motion: xr.Dataset, values: xr.DataArray, *, frame: int | None = None, kind: Kind = "auto") -> xr.DataArray:
    """Move labels or images with the tissue. The result is on their grid, at the motion's times.

    Values without `time` lie on `frame`, and are carried to every frame. Values with `time` are each carried to
    `frame`, so that the tissue stands still. Beyond the motion's grid, images are NaN and labels are 0.

    Parameters
    ----------
    motion
        From `track`.
    values
        Labels or images, in the motion's coordinates.
    frame
        An index into the motion's times. The default is the one that labels record in `attrs`, or else the reference.
    kind
        Labels are never blended, and images are interpolated linearly. `"auto"` takes up to 32 distinct whole
        numbers for labels. NaN in labels counts as 0.

    Returns
    -------
    The moved values, with dims (time, [z], y, x).

    Examples
    --------
    >>> phantom = xstrain.phantom.simulate("cine", "sax", frames=4, coverage="systole")
    >>> cavity = (phantom.motion.strain.warp(phantom.labels) == 1).sum(["y", "x"])
    >>> bool(cavity[-1] < cavity[0])
    True
    """
    require_motion(motion, "Warping")
    if not isinstance(values, xr.DataArray):
        raise TypeError("Labels or images must be a DataArray, whose coordinates say where they lie.")
    displacement = standardised(motion["displacement"])
    space = list(space_dims(displacement))
    displacement = displacement.sel(component=space).reset_coords(drop=True)
    ordered = _matched(standardised(values), displacement, space)
    labels = are_labels(ordered, kind)
    if labels:
        ordered = ordered.fillna(0)
    if frame is None and "time" not in ordered.dims:
        frame = _recorded_frame(ordered, motion)

    if frame is None:
        still = xr.zeros_like(displacement.isel(time=0, drop=True, missing_dims="ignore"))
    elif -displacement.sizes.get("time", 0) <= frame < displacement.sizes.get("time", 0):
        still = displacement.isel(time=frame, drop=True)
    else:
        raise ValueError(f"There is no frame {frame}: the motion has {displacement.sizes.get('time', 0)}.")
    nodes = {dim: f"node_{dim}" for dim in space}
    ends = [end.rename(nodes) for end in ((displacement, still) if "time" in ordered.dims else (still, displacement))]
    core = [*nodes.values(), "component"]
    warped = xr.apply_ufunc(
        _warped,
        *ends,
        ordered,
        kwargs={"nodes": grid_of(displacement), "pixels": grid_of(ordered, space), "labels": labels},
        input_core_dims=[core, core, space],
        output_core_dims=[space],
        vectorize=True,
        dask="parallelized",
        output_dtypes=[values.dtype if labels else np.float32],
        dask_gufunc_kwargs={"allow_rechunk": True},
    )
    warped = warped.assign_coords({dim: ordered.coords.variables[dim] for dim in ordered.dims if dim in SPACE})
    warped.attrs = {name: value for name, value in values.attrs.items() if name != "frame"}
    return laid_out_like(warped, values).rename(values.name)


def are_labels(values: xr.DataArray, kind: Kind) -> bool:
    """Whether values name regions, and so must not be blended."""
    if kind not in ("auto", "labels", "image"):
        raise ValueError(f"kind must be 'auto', 'labels' or 'image', not {kind!r}.")
    if kind != "auto":
        return kind == "labels"
    distinct = np.unique(values.isel(time=0, missing_dims="ignore").fillna(0))
    return len(distinct) <= MOST_LABELS and bool((distinct % 1 == 0).all())


def resampled_labels(grid: Grid, labels: np.ndarray, field: np.ndarray, onto: Grid) -> np.ndarray:
    """The label with the largest share about each displaced node, which gives smoother borders than the nearest."""
    winner, lead = np.zeros(onto.shape, labels.dtype), np.zeros(onto.shape, np.float32)
    for label in np.unique(labels):
        share = grid.warp(as_float32(labels == label), field, onto)
        winner[share > lead] = label
        lead = np.maximum(lead, share)
    return winner


def laid_out_like(result: xr.DataArray, given: xr.DataArray) -> xr.DataArray:
    """Undo `standardised` along the spatial dims: their order, directions and units become those of `given`."""
    for dim in (dim for dim in SPACE if dim in given.dims):
        if given[dim].values[0] > given[dim].values[-1]:
            result = result.isel({dim: slice(None, None, -1)})
        if result.sizes[dim] == given.sizes[dim]:
            result = result.assign_coords({dim: given.coords.variables[dim]})
    return result.transpose(..., *(dim for dim in given.dims if dim in result.dims))


def _recorded_frame(values: xr.DataArray, motion: xr.Dataset) -> int | None:
    """The frame that values without `time` say they lie on, unless it is the reference."""
    if "frame" in values.attrs:
        return None if values.attrs["frame"] == motion.attrs["frame"] else int(values.attrs["frame"])
    if "time" in values.coords and not np.isclose(values["time"], motion.attrs["reference_time"]):
        raise ValueError(
            f"The values are marked time={values['time'].item():g}, but the motion's reference is at "
            f"{motion.attrs['reference_time']:g}. Say which frame they lie on with frame=."
        )
    return None


def _matched(values: xr.DataArray, displacement: xr.DataArray, space: list[str]) -> xr.DataArray:
    """The values at the motion's times and slices, if they lie where it does."""
    if missing := [dim for dim in (*space, "z") if dim in displacement.dims and dim not in values.dims]:
        raise ValueError(f"The motion has dims {missing} that the values lack. Select one slice of a stack first.")
    if (units(values, "x") == "pixel") != (units(displacement, "x") == "pixel"):
        raise ValueError(f"The values are in {units(values, 'x')}, but the motion is in {units(displacement, 'x')}.")
    (low, high), (first, last) = grid_of(values, space).bounds, grid_of(displacement).bounds
    if (low > last).any() or (high < first).any():
        raise ValueError("The values lie outside the motion. If they are from another series, use .strain.transfer().")
    for dim, tolerance in (("time", 1e-6), ("z", 0.1)):
        if dim in values.dims and dim in displacement.dims and dim not in space:
            wanted = displacement.coords.variables[dim]
            nearest = values.indexes[dim].get_indexer(wanted.values, "nearest", tolerance=tolerance)
            if (nearest < 0).any():
                raise ValueError(f"The values have nothing at {dim}={wanted.values[nearest < 0][0]:g}; the motion has.")
            values = values.isel({dim: nearest}).assign_coords({dim: wanted})
    return values


def _warped(
    source: np.ndarray, target: np.ndarray, values: np.ndarray, nodes: Grid, pixels: Grid, labels: bool
) -> np.ndarray:
    """`values`, seen where the tissue is displaced by `source`, as they look where it is displaced by `target`."""
    known = np.isfinite(source + target).all(axis=-1)
    source, target = np.nan_to_num(source), np.nan_to_num(target)
    reach = np.abs(target).max() + max(nodes.spacing)
    reached = Grid.spanning(nodes.bounds[0] - reach, nodes.bounds[1] + reach, nodes.spacing)
    home = reached.resample(fields.invert(reached, nodes.resample(target, reached)), pixels)
    field = home + nodes.warp(source, home, pixels)
    inside = np.ones(pixels.shape, np.float32)
    seen = (correlation.visible(nodes, known, pixels, home) > 0.5) & (
        correlation.visible(pixels, inside, pixels, field) > 0.5
    )
    if not labels:
        return np.where(seen, pixels.warp(values, field), np.float32(np.nan))
    return resampled_labels(pixels, values, field, pixels) * seen
