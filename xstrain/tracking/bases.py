"""A motion model from labelled displacement fields, such as a cohort's."""

import numpy as np
import xarray as xr

from xstrain.coordinates import grid_of, space_dims, standardised
from xstrain.registration.transforms.linear import Basis


def motion_basis(fields: xr.DataArray, *, modes: int | None = None) -> Basis:
    """The sums of `fields`, as the `model=` of `track(method="information")`.

    Parameters
    ----------
    fields
        Displacements with dims `[z], y, x, component`, in the coordinates of the sequence to be tracked. Any other
        dims, such as `mode`, `subject` or `time`, count them.
    modes
        Keep only this many principal modes. No mean is removed, so that rest is always among the motions.

    Returns
    -------
    A transform whose displacements are the sums of those fields.

    Examples
    --------
    >>> fields = xstrain.phantom.simulate("cine", "sax", frames=4).motion["displacement"]
    >>> len(motion_basis(fields, modes=2).modes)
    2
    """
    if not isinstance(fields, xr.DataArray) or "component" not in fields.coords:
        raise TypeError("Expected a DataArray with a `component` coordinate, such as motion.displacement.")
    if modes is not None and not (isinstance(modes, int | np.integer) and modes >= 1):
        raise ValueError(f"modes must be a whole number of at least 1, not {modes!r}.")
    ordered = standardised(fields)
    space = list(space_dims(ordered))
    grid = grid_of(ordered, space)
    values = ordered.sel(component=space).transpose(..., *space, "component").values
    basis = Basis(grid, values.reshape(-1, *grid.shape, grid.ndim))
    if modes is None:
        return basis
    _, sizes, rows = np.linalg.svd(basis.modes.reshape(len(basis.modes), -1), full_matrices=False)
    return Basis(grid, (sizes[:modes, None] * rows[:modes]).reshape(-1, *basis.modes.shape[1:]))
