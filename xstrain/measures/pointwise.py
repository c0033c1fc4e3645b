"""Strain at every node."""

from typing import Any

import numpy as np
import xarray as xr

from xstrain.coordinates import space_dims
from xstrain.measures.differences import DeformationGradient
from xstrain.measures.frames import checked_motion, grid_dims
from xstrain.measures.strains import DEFINITIONS, PRINCIPAL, cauchy_green, principal_stretches, strain_names, strains
from xstrain.options import choose
from xstrain.schema import MOTION_ATTRS, carried


def tensor(motion: xr.Dataset, *, definition: str = "lagrangian") -> xr.Dataset:
    """Strain at every point of the wall, or of the image without an anatomy. A lazy motion gives a lazy result.

    Nodes outside the wall, or not measured, hold NaN. Directions are those of the reference frame.

    Parameters
    ----------
    motion
        With or without an anatomy.
    definition
        Of the normal and principal strains: `"lagrangian"`, ‖F e‖ − 1; `"green"`, e·E e; or `"natural"`, ln ‖F e‖.

    Returns
    -------
    deformation_gradient, green_lagrange
        F = I + ∇u and E = (FᵀF − I) / 2, as fractions, with dims `component, axis`.
    radial, circumferential, longitudinal
        Normal strains in percent, where the view has them.
    radial_circumferential, radial_longitudinal, circumferential_longitudinal
        Shears: the components of E, in percent.
    area
        In 3-D, the change in area of a patch that lies along the wall, in percent.
    principal, principal_direction
        Strains in percent along `rank`, largest first, and their unit vectors, whose sign is arbitrary.

    Examples
    --------
    >>> motion = xstrain.phantom.simulate("echo", "a4c", frames=8).motion
    >>> motion.strain.tensor().green_lagrange.dims
    ('time', 'y', 'x', 'component', 'axis')
    """
    choose("definition", definition, DEFINITIONS)
    motion = checked_motion(motion, "The strain tensor", anatomy=False)
    space, dims = space_dims(motion), grid_dims(motion)
    directions = list(motion.indexes["direction"]) if "basis" in motion else []
    wanted = xr.Variable(dims, np.ones([motion.sizes[dim] for dim in dims], bool))
    if "wall" in motion:
        wanted = wanted & (motion.variables["wall"] > 0)
    if "measured" in motion:
        wanted = wanted & motion.variables["measured"].astype(bool)
    unused = xr.Variable("component", np.zeros(len(space))).set_dims({"direction": 1, **motion["displacement"].sizes})
    basis = motion.variables["basis"] if directions else unused.isel(time=0, missing_dims="ignore")

    settings = {"axes": [motion[dim].values.astype(float) for dim in space], "directions": directions}
    names = strain_names(len(space), directions, ("shear", "area"))
    layout: dict[str, list[str]] = {
        "deformation_gradient": ["component", "axis"],
        "green_lagrange": ["component", "axis"],
        "principal": ["rank"],
        "principal_direction": ["rank", "component"],
    } | {name: [] for name in names}
    arrays = xr.apply_ufunc(
        _frames,
        motion.variables["displacement"],
        wanted,
        basis,
        kwargs={**settings, "definition": definition, "ndim": len(dims)},
        input_core_dims=[[*dims, "component"], dims, [*dims, "direction", "component"]],
        output_core_dims=[[*dims, *own] for own in layout.values()],
        dask="parallelized",
        output_dtypes=[np.float32] * len(layout),
        dask_gufunc_kwargs={"allow_rechunk": True, "output_sizes": {"axis": len(space), "rank": len(space)}},
        keep_attrs=False,
    )
    result = xr.Dataset(dict(zip(layout, arrays, strict=True)), motion["displacement"].coords)
    for name in layout:
        result[name].attrs["units"] = "%" if name in (*names, "principal") else "1"
    attrs = carried(motion, MOTION_ATTRS) | {"definition": definition}
    labels = {"axis": np.array(space, object), "rank": np.array(PRINCIPAL[len(space)], object)}
    return result.assign_coords(labels).assign_attrs(attrs)


def _frames(
    displacement: np.ndarray, wanted: np.ndarray, basis: np.ndarray, *, ndim: int, **settings: Any
) -> tuple[np.ndarray, ...]:
    """`_frame` over any leading dims."""
    leading = np.broadcast_shapes(displacement.shape[: -ndim - 1], wanted.shape[:-ndim], basis.shape[: -ndim - 2])
    inputs = [
        np.broadcast_to(array, leading + array.shape[-core:])
        for array, core in ((displacement, ndim + 1), (wanted, ndim), (basis, ndim + 2))
    ]
    results: list[np.ndarray] = []
    for index in np.ndindex(*leading):
        field, where, vectors = (array[index] for array in inputs)
        values = _frame(field, where, vectors, **settings)
        results = results or [np.full((*leading, *where.shape, *v.shape[1:]), np.nan, np.float32) for v in values]
        for result, value in zip(results, values, strict=True):
            result[index][where] = value
    return tuple(results)


def _frame(
    field: np.ndarray,
    where: np.ndarray,
    basis: np.ndarray,
    axes: list[np.ndarray],
    directions: list[str],
    definition: str,
) -> list[np.ndarray]:
    """Each result as (node, ...)."""
    gradient = DeformationGradient(where.shape, axes, np.flatnonzero(where))(field)
    stretches, vectors = principal_stretches(gradient)
    return [
        gradient.transpose(2, 0, 1),
        (cauchy_green(gradient) - np.eye(len(axes))) / 2,
        100 * DEFINITIONS[definition](stretches).T,
        vectors.transpose(2, 0, 1),
        *strains(
            gradient, basis[where].transpose(1, 2, 0)[: len(directions)], directions, definition, ("shear", "area")
        ).values(),
    ]
