"""A motion from a displacement field that was measured elsewhere, such as by DENSE or by a network."""

import numpy as np
import xarray as xr

from xstrain.coordinates import grid_of, space_dims, units
from xstrain.grid import Grid, as_float32
from xstrain.registration import correlation, fields
from xstrain.release import VERSION
from xstrain.schema import MEASURED_QUALITY, SEQUENCE_ATTRS, carried, is_stack
from xstrain.tracking import inputs

NEARBY = 1.5  # samples: the standard deviation of the window in which a field is continued past its known part
AT_REST = 0.05  # of the largest displacement: the most that the reference frame may have


def motion_from_displacement(
    displacement: xr.DataArray, anatomy: xr.Dataset, *, whole_cycle: bool = False
) -> xr.Dataset:
    """A motion that can be measured and plotted like one from `track`.

    Parameters
    ----------
    displacement
        Lagrangian, with dims `time, [z], y, x, component`: the tissue at `X` on the anatomy's frame is at
        `X + displacement`. It may lie on any even grid in the anatomy's coordinates. Its values are in the units of
        its `x` coordinate, and `component` names the dim along which each points. NaN marks where it is unknown.
    anatomy
        The wall, from `xstrain.anatomy`. Its `frame` counts the times of `displacement`.
    whole_cycle
        Whether the frames span whole heartbeats. No drift is removed.

    Returns
    -------
    The motion, on the anatomy's grid. `quality` only says where the field is known, and there is no `uncertainty`.

    Examples
    --------
    >>> phantom = xstrain.phantom.simulate("cine", "sax", frames=4, coverage="systole")
    >>> anatomy = xstrain.anatomy(phantom.labels, **phantom.landmarks)
    >>> motion = motion_from_displacement(phantom.motion["displacement"], anatomy)
    >>> bool(-20 < motion.strain.global_strain()["circumferential"][-1] < -15)
    True
    """
    anatomy = inputs.bare_anatomy(anatomy)
    field, space = _checked(displacement, anatomy), space_dims(anatomy)
    source, target, frames = grid_of(field, space), grid_of(anatomy), field.values
    if is_stack(anatomy):
        slices = [_resampled(source, frames[:, z], target) for z in range(anatomy.sizes["z"])]
        values, known = np.stack([each[0] for each in slices], axis=1), np.stack([each[1] for each in slices])
    else:
        values, known = _resampled(source, frames, target)

    wall, frame, times = anatomy["wall"], anatomy.attrs["frame"], field["time"].values
    if not (wall.values * known).any():
        raise ValueError("The displacement is unknown all over the wall. Give it in the anatomy's coordinates.")
    sizes = np.linalg.norm(values[:, wall.values * known > 0], axis=-1).mean(axis=1)
    if sizes[frame] > AT_REST * sizes.max():
        raise ValueError(
            f"The displacement must be 0 on the anatomy's frame {frame}, but it is {sizes[frame]:.2g} there. "
            "Frame-to-frame steps must first be composed into displacements from that frame."
        )
    motion = anatomy.assign_coords(time=field["time"].variable).assign(
        displacement=(("time", *wall.dims, "component"), values, {"units": units(anatomy, "x")}),
        quality=(wall.dims, known),
        measured=(wall.dims, known >= MEASURED_QUALITY),
        whole_cycle=bool(whole_cycle),
    )
    return motion.assign_attrs(
        carried(displacement, ("modality", *SEQUENCE_ATTRS)),
        method="imported",
        settings="{}",
        reference_time=float(times[frame]),
        duration=float(times[-1] - times[0]),
        xstrain_version=VERSION,
    )


def _checked(displacement: xr.DataArray, anatomy: xr.Dataset) -> xr.DataArray:
    """The field in standard order and units, on the anatomy's slices."""
    space, dims = list(space_dims(anatomy)), ("time", *anatomy["wall"].dims, "component")
    if not isinstance(displacement, xr.DataArray) or set(displacement.dims) != set(dims):
        raise ValueError(f"The displacement must be a DataArray with dims {dims}.")
    if sorted(displacement.indexes.get("component", [])) != sorted(space):
        raise ValueError(f"The displacement's 'component' coordinate must hold {space}.")
    field = inputs.checked_sequence(displacement).sel(component=space)
    if displacement.attrs.get("units", units(displacement, "x")) != units(displacement, "x"):
        raise ValueError(
            f"The displacement is in {displacement.attrs['units']}, but its coordinates are in "
            f"{units(displacement, 'x')}. Convert it, and set its 'units' attribute."
        )
    inputs.require_frame_and_units(anatomy, field)
    if is_stack(anatomy):
        field = field.reindex(z=anatomy["z"].values, method="nearest", tolerance=0.1)
    return field * float(np.ptp(field["x"].values) / np.ptp(displacement["x"].values))  # as its coordinates were


def _resampled(source: Grid, frames: np.ndarray, target: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Fields (time, *space, axis) on the target grid, and how far they are known at each of its nodes."""
    known = np.isfinite(frames).all(axis=(0, -1))
    shares = correlation.visible(source, known, target, fields.zero(target))
    if not known.any():
        return np.full((len(frames), *target.shape, target.ndim), np.nan, np.float32), shares
    return np.stack([source.resample(frame, target) for frame in _continued(source, frames, known)]), shares


def _continued(grid: Grid, frames: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The fields, continued to first order from the nearest known node.

    DENSE is known in the muscle alone. Repeating its edge would flatten the strain at both surfaces.
    """
    if known.all():
        return frames
    from scipy.ndimage import distance_transform_edt

    nodes = grid.nodes() - np.mean(grid.bounds, axis=0)
    nearest = tuple(distance_transform_edt(~known, grid.spacing, return_distances=False, return_indices=True))

    def local_mean(values: np.ndarray) -> np.ndarray:
        weight = as_float32(known).reshape(*known.shape, *(1,) * (values.ndim - grid.ndim))
        window = np.multiply(grid.spacing, NEARBY).tolist()
        return grid.smooth(values * weight, window)[nearest] / grid.smooth(weight, window)[nearest]

    centres = local_mean(nodes)[..., None]
    spread = local_mean(nodes[..., None] * nodes[..., None, :]) - centres * centres.mT
    inverse, offsets = np.linalg.inv(spread + np.diag(np.square(grid.spacing)) / 100), nodes - nodes[nearest]
    continued = np.empty(frames.shape, np.float32)
    for result, frame in zip(continued, np.where(known[..., None], frames, 0), strict=True):
        covariance = local_mean(nodes[..., None] * frame[..., None, :]) - centres * local_mean(frame)[..., None, :]
        result[:] = frame[nearest] + (offsets[..., None, :] @ inverse @ covariance)[..., 0, :]
    return continued
