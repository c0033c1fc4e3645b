"""A user's labels, checked and read."""

from collections.abc import Collection, Set
from functools import reduce
from numbers import Real

import numpy as np
import xarray as xr
from scipy import ndimage

from xstrain.coordinates import SPACE, UNCALIBRATED, standardised, units
from xstrain.geometry import completion
from xstrain.geometry.masks import Masks, bounding_box, cut, share
from xstrain.grid import Grid
from xstrain.schema import ChamberSpec

Values = int | Collection[int]
_LARGE = 2**20  # voxels, above which labels are cropped before they are compared


def checked_labels(labels: xr.DataArray, view: str) -> xr.DataArray:
    """Labels with dims ([z], y, x), ascending, that have the view's number of dims."""
    if not isinstance(labels, xr.DataArray):
        raise TypeError(
            f"labels must be a DataArray with coordinates, not {type(labels).__name__}. "
            "Use xstrain.open_labels(source, like=sequence)."
        )
    single = [dim for dim, size in labels.sizes.items() if size == 1 and dim not in SPACE[1:]]
    labels = labels.squeeze(single) if single else labels
    extra = [dim for dim in labels.dims if dim not in SPACE]
    if extra and "y" in labels.dims and "x" in labels.dims:
        raise ValueError(
            f"labels must show one heart in one frame, but they have the dim {extra[0]!r}. "
            f"Choose one with .isel({extra[0]}=...); frame= says which frame it is."
        )
    labels = standardised(labels)
    if view == "3d" and labels.ndim == 2:
        raise ValueError('view="3d" needs a volume, but the labels are one slice: use "sax", "a4c", "a2c" or "a3c".')
    if view not in ("3d", "sax") and labels.ndim == 3:
        raise ValueError(f'view={view!r} needs one slice, but the labels have a z dim: use "3d", or "sax" for a stack.')
    if len({units(labels, dim) in UNCALIBRATED for dim in (SPACE if view == "3d" else SPACE[1:])}) > 1:
        raise ValueError("Some of the labels' axes count pixels and others mm. Assign every coordinate in mm.")
    return labels


def check_values(**tissues: Values | None) -> None:
    """Refuse label values that are not whole numbers, or that are given to two tissues."""
    owners: dict[int, str] = {}
    for name, wanted in tissues.items():
        values = _listed(wanted)
        if (wanted is not None and not values) or not all(isinstance(v, Real) and v % 1 == 0 for v in values):
            raise ValueError(f"{name} must be a label value, a whole number, or a list of them, not {wanted!r}.")
        for value in values:
            if owners.setdefault(value, name) != name:
                raise ValueError(
                    f"{owners[value]}= and {name}= share a label, {value}. Give each its own; "
                    "for a mask of the wall alone, pass cavity=None."
                )


def read_masks(values: np.ndarray, grid: Grid, myocardium: Values, cavity: Values | None) -> Masks:
    """The wall and the cavity. Where the labels have no cavity, the wall gives it."""
    if values.size > _LARGE and (box := _occupied(values, min(_listed(myocardium) + _listed(cavity)))):
        grid, values = cut(grid, values, box)
    wall = _required(values, myocardium, "myocardium")
    masks = Masks.cropped(grid, wall, np.zeros_like(wall) if cavity is None else _mask(values, cavity))
    if values.ndim > grid.ndim and masks.cavity.any():  # slices of a stack that lack one are left out
        return masks
    return completion.with_cavity(masks)


def grow_masks(
    values: np.ndarray,
    grid: Grid,
    cavity: Values | None,
    thickness: float,
    view: str,
    chamber: ChamberSpec,
    apex: np.ndarray | None,
) -> Masks:
    """The cavity, and a wall of even thickness that leaves its valve open, and the right ventricle's septum."""
    if cavity is None or not 0 < thickness < np.inf:
        raise ValueError("thickness= must be a positive length, and needs a cavity= to grow the wall around.")
    blood = _required(values, cavity, "cavity")
    others = (np.nan_to_num(values) != 0) & ~blood
    border = ndimage.binary_dilation(blood, iterations=2) & ~blood
    if others[border].mean() > 0.75:
        raise ValueError("Other labels surround the cavity. If they already have a wall, leave out thickness=.")
    neighbours = len(np.unique(values[border & others]))
    if chamber.aha_segments and view != "sax" and not neighbours:
        return completion.open_at_base(blood, grid, thickness, apex)
    if neighbours < chamber.free_wall_only + (view != "sax"):
        raise ValueError(
            "A wall grown around this cavity would cover its valve or the septum. Label what lies beyond them, "
            "or trace the wall and use xstrain.geometry.labels_from_contours."
        )
    return Masks.cropped(grid, completion.grown_wall(blood, others, grid, thickness), blood)


def right_ventricle_shares(values: np.ndarray, grid: Grid, onto: Grid, label: Values) -> np.ndarray:
    shares = share(_required(values, label, "right_ventricle"), grid, onto)
    if shares.max() <= 0.5:
        raise ValueError(f"right_ventricle={label} does not lie next to the wall.")
    return shares


def _occupied(values: np.ndarray, least: int) -> tuple[slice, ...]:
    """A box around all values of at least `least`, if any. Maxima need no array as large as the labels."""
    first = np.fmax.reduce(values, axis=tuple(range(1, values.ndim))) >= least
    return (*bounding_box(first), *bounding_box(np.fmax.reduce(values, axis=0) >= least)) if first.any() else ()


def _listed(wanted: Values | None) -> list[int]:
    return [] if wanted is None else np.ravel(list(wanted) if isinstance(wanted, Set) else wanted).tolist()  # type: ignore[arg-type]


def _mask(values: np.ndarray, wanted: Values) -> np.ndarray:
    return reduce(np.logical_or, (values == value for value in _listed(wanted)))


def _required(values: np.ndarray, wanted: Values, name: str) -> np.ndarray:
    mask = _mask(values, wanted)
    if values.dtype.kind == "f" and (np.abs(values - np.rint(values)) > 0).any():
        raise ValueError("labels must be whole numbers. Were they resampled? Use nearest-neighbour interpolation.")
    if mask.any():
        return mask
    present = [int(value) for value in np.unique(values[np.isfinite(values)]) if value]
    if not present:
        raise ValueError("The labels are empty: every value is 0. Were they drawn on another frame or slice?")
    remedy = f"Pass {name}= with the right value."
    if name == "myocardium" and len(present) == 1:
        remedy = (
            f"If that is the wall, pass myocardium={present[0]}, cavity=None; if it is the cavity, pass thickness=."
        )
    raise ValueError(f"The labels have no {name} ({wanted}), only {str(present[:12])[1:-1]}. {remedy}")
