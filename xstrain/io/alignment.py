"""Putting images on another's grid. Voxels are flipped, transposed and shifted, but never interpolated."""

import numpy as np
import xarray as xr

from xstrain.coordinates import SPACE, standardised, units
from xstrain.schema import POSE_ATTRS

TOLERANCE = 0.1  # of a voxel: headers round their positions
LONE_SLICE = 10.0  # mm that stand in for the step of a single slice

Route = dict[str, tuple[str, np.ndarray]]  # for each dim of the images: the target's dim, and the indices along it


def pose(subject: xr.DataArray | xr.Dataset) -> np.ndarray:
    """The matrix from coordinates (x, y, z, 1) to the LPS mm in which viewers show the file."""
    return np.reshape(next((subject.attrs[key] for key in POSE_ATTRS if key in subject.attrs), np.eye(4)), (4, 4))


def on_grid(images: xr.DataArray, like: xr.DataArray) -> xr.DataArray:
    """Images with the space coordinates of `like`, and 0 where they do not reach.

    Where both say where they lie, that decides. Otherwise the voxels must correspond as they are stored.
    """
    placed = all(subject.attrs.get("patient_affine") is not None for subject in (images, like))
    posed, relation = any(key in images.attrs for key in POSE_ATTRS), np.linalg.inv(pose(images)) @ pose(like)
    images, target = standardised(images), standardised(like)
    dims = [dim for dim in SPACE if dim in like.dims]
    counted = [units(subject, "x") == "pixel" for subject in (images, target)]
    calibrated = not any(counted)
    comparable = calibrated or (all(counted) and posed)
    alike = _sizes(images) == _sizes(target) and (not calibrated or (not placed and _same_extent(images, target)))
    routes = [_route(images, target, relation)] if comparable else []
    if alike and posed and not placed:  # a flip moves the origin in the file's own spacing, which one may have lost
        indexed = target.assign_coords({dim: np.arange(like.sizes[dim]) for dim in dims})
        routes += [_route(grid, grid, relation) for grid in (images, target, indexed)]
    if comparable and not placed:
        routes.append(_route(images, target, np.eye(4)))
    # Without true positions, a partial overlap is more likely another patient's mask than a cropped one.
    route = next((route for route in routes if route and (placed or _one_to_one(route, images))), None)
    if route:
        moved = _followed(images, route, dims)
    elif alike:
        moved = images.variable
    else:
        raise ValueError(
            f"its grid ({_describe(images)}) is not the sequence's ({_describe(target)}), or lies elsewhere in the "
            "patient. Does it belong to this sequence? If you gave open_sequence a spacing=, give the same here."
        )
    moved = moved.isel({dim: slice(None, None, -1) for dim in dims if like[dim].values[0] > like[dim].values[-1]})
    coords = {dim: like.coords.variables[dim] for dim in SPACE if dim in like.coords}
    coords |= {"time": images.coords.variables["time"]} if "time" in images.dims else {}
    attrs = {key: like.attrs[key] for key in ("modality", *POSE_ATTRS) if key in like.attrs}
    return xr.DataArray(moved, coords, name=images.name, attrs=attrs)


def _route(images: xr.DataArray, target: xr.DataArray, matrix: np.ndarray) -> Route | None:
    """Where each of the target's voxels is in the images, if `matrix` takes it onto one of theirs. -1 is outside."""
    wanted, route = _axes(target), {}
    for (dim, axis), row in zip(_axes(images).items(), matrix, strict=False):
        step = np.ptp(axis) / (len(axis) - 1) if len(axis) > 1 else LONE_SLICE
        terms = {name: factor * values / step for (name, values), factor in zip(wanted.items(), row, strict=False)}
        along = max(terms, key=lambda name: np.ptp(terms[name]))
        along = along if np.ptp(terms[along]) > TOLERANCE else ""
        rest = [term for name, term in terms.items() if name != along]
        positions = (terms[along] if along else np.zeros(1)) + sum(term.mean() for term in rest) + row[3] / step
        # Slices may lie unevenly, so each position is matched with the nearest that there is.
        nearest = np.abs(positions[:, None] - axis / step).argmin(axis=1)
        on_voxel = np.abs(positions - axis[nearest] / step) <= TOLERANCE
        outside = (positions < axis[0] / step - 0.5) | (positions > axis[-1] / step + 0.5)
        if sum(np.ptp(term) for term in rest) > 2 * TOLERANCE or not (on_voxel | outside).all() or outside.all():
            return None
        route[dim] = (along, np.where(outside, -1, nearest))
    spanned = sorted(along for along, _ in route.values() if along)
    return route if spanned == sorted(dim for dim, values in wanted.items() if len(values) > 1) else None


def _one_to_one(route: Route, images: xr.DataArray) -> bool:
    return all(np.array_equal(np.sort(found), np.arange(images.sizes.get(dim, 1))) for dim, (_, found) in route.items())


def _followed(images: xr.DataArray, route: Route, dims: list[str]) -> xr.Variable:
    moved = images.variable.set_dims({**{dim: 1 for dim in SPACE if dim not in images.dims}, **images.sizes})
    for dim, (along, indices) in route.items():
        if not along:
            moved = moved.isel({dim: int(indices[0])})
        elif not np.array_equal(indices, np.arange(moved.sizes[dim])):
            moved = moved.isel({dim: indices}).where(xr.Variable(dim, indices >= 0), moved.dtype.type(0))
    moved = xr.Variable([route[str(dim)][0] if dim in route else dim for dim in moved.dims], moved.data)
    return moved.set_dims({**moved.sizes, **{dim: 1 for dim in dims if dim not in moved.dims}}).transpose(..., *dims)


def _axes(subject: xr.DataArray) -> dict[str, np.ndarray]:
    coords = subject.coords.variables
    return {dim: np.ravel(coords[dim].values) if dim in coords else np.zeros(1) for dim in "xyz"}


def _sizes(subject: xr.DataArray) -> dict[str, int]:
    return {dim: subject.sizes[dim] for dim in SPACE if dim in subject.dims}


def _same_extent(one: xr.DataArray, other: xr.DataArray) -> bool:
    extents = [[np.ptp(axis) for axis in _axes(subject).values()] for subject in (one, other)]
    return bool(np.allclose(extents[0], extents[1], rtol=1e-3))


def _describe(subject: xr.DataArray) -> str:
    sizes = _sizes(subject)
    steps = ", ".join(f"{np.ptp(subject[dim].values) / max(size - 1, 1):.4g}" for dim, size in sizes.items())
    return f"{' × '.join(map(str, sizes.values()))} samples, spaced {steps} {units(subject, 'x')}"
