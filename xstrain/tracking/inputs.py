"""What `track` demands of its arguments, checked before any work is done."""

from typing import Any

import numpy as np
import xarray as xr

from xstrain.coordinates import DIRECTIONS, UNCALIBRATED, grid_of, space_dims, standardised, units
from xstrain.grid import Grid
from xstrain.schema import MODALITIES, MOTION_VARIABLES, chamber_of, is_anatomy, is_motion
from xstrain.tracking.borders import TERMS

NOMINAL_THICKNESS = 8.0  # mm


def checked_sequence(sequence: xr.DataArray) -> xr.DataArray:
    """The sequence in standard order, if it has a clock and can move."""
    if "time" not in sequence.dims or sequence.sizes["time"] < 2:
        found = f"a single frame, with dims {tuple(sequence.dims)}" if sequence.size else "no data"
        raise ValueError(f"Tracking needs at least two frames along a dim named 'time', but there is {found}.")
    if sequence.dtype.kind not in "biuf":
        raise ValueError(f"Grey levels must be real numbers, not {sequence.dtype}.")
    sequence = standardised(sequence)
    times = sequence.coords.variables["time"].values
    if not (times[1:] > times[:-1]).all():
        frame = int(np.argmin(times[1:] > times[:-1])) + 1
        raise ValueError(
            f"Frame times must increase, but frame {frame} is at {times[frame]:g} after {times[frame - 1]:g}. "
            "Use .sortby('time'), or assign new times to frames that were put in another order."
        )
    kinds = {units(sequence, dim) in UNCALIBRATED for dim in space_dims(sequence)}
    if len(kinds) > 1:
        raise ValueError("Some spatial axes count pixels and others mm. Assign every coordinate in mm.")
    return sequence


def checked_modality(sequence: xr.DataArray, modality: str | None) -> str:
    """The modality that the user gave, or else the sequence's."""
    modality = modality or sequence.attrs.get("modality")
    if modality not in MODALITIES:
        problem = "The sequence does not say how it was imaged" if modality is None else f"Unknown {modality=}"
        raise ValueError(f"{problem}. Pass modality='echo', 'tagged' or 'cine'.")
    return str(modality)


def checked_anatomy(anatomy: xr.Dataset, sequence: xr.DataArray) -> xr.Dataset:
    """The anatomy in standard order, if it was drawn on one of this sequence's frames."""
    anatomy = bare_anatomy(anatomy)
    origin, spacing, shape = (np.ravel(anatomy.attrs[f"label_{key}"]) for key in ("origin", "spacing", "shape"))
    drawn = Grid(tuple(origin.tolist()), tuple(spacing.tolist()), tuple(shape.tolist()))
    require_same_grid(drawn, grid_of(sequence), "The anatomy's labels")
    require_frame_and_units(anatomy, sequence)
    return anatomy


def bare_anatomy(anatomy: xr.Dataset) -> xr.Dataset:
    """An anatomy in standard order. A motion gives its own."""
    if not is_anatomy(anatomy):
        raise TypeError("Expected an anatomy. Make one from labels with xstrain.anatomy(labels, view=...).")
    if is_motion(anatomy):
        anatomy = anatomy.drop_dims("time").drop_vars(MOTION_VARIABLES, errors="ignore")
    space, directions = space_dims(anatomy), [name for name in DIRECTIONS if name in anatomy.indexes["direction"]]
    if tuple(anatomy.indexes["component"]) != space or list(anatomy.indexes["direction"]) != directions:
        anatomy = anatomy.sel(component=list(space), direction=directions)
    return standardised(anatomy)


def require_frame_and_units(anatomy: xr.Dataset, sequence: xr.DataArray) -> None:
    """Refuse an anatomy whose frame the sequence lacks, or of which only one counts pixels."""
    if not 0 <= anatomy.attrs["frame"] < sequence.sizes["time"]:
        raise ValueError(
            f"The anatomy was drawn on frame {anatomy.attrs['frame']}, "
            f"but the sequence has {sequence.sizes['time']} frames."
        )
    if units(anatomy, "x") != units(sequence, "x") and "pixel" in (units(anatomy, "x"), units(sequence, "x")):
        raise ValueError(f"The anatomy is in {units(anatomy, 'x')}, but the sequence is in {units(sequence, 'x')}.")


def checked_second(second: xr.Dataset | xr.DataArray, anatomy: xr.Dataset | None, sequence: xr.DataArray) -> xr.Dataset:
    """A second tracing as an anatomy, if it is of the same wall on another frame.

    Its epicardium only counts as traced if the first one's was too.
    """
    if anatomy is None:
        raise ValueError("A second tracing needs a first. Pass the anatomy too.")
    second = checked_anatomy(second_anatomy(second, anatomy) if isinstance(second, xr.DataArray) else second, sequence)
    if second.attrs["frame"] == anatomy.attrs["frame"]:
        raise ValueError(
            f"Both tracings are on frame {second.attrs['frame']}. Pass the second one's frame= to xstrain.anatomy."
        )
    for name in ("view", "chamber"):
        if second.attrs[name] != anatomy.attrs[name]:
            raise ValueError(f"The second tracing's {name} is {second.attrs[name]!r}, not {anatomy.attrs[name]!r}.")
    return second if anatomy.attrs.get("epicardium_traced", 1) else second.assign_attrs(epicardium_traced=0)


def second_anatomy(labels: xr.DataArray, first: xr.Dataset, **options: Any) -> xr.Dataset:
    """The anatomy of a second tracing's labels. Those of the cavity alone get a nominal wall, which is not used."""
    from xstrain.geometry import anatomy

    options = {name: first.attrs[name] for name in ("view", "chamber")} | options
    if "frame" not in labels.attrs and "frame" not in options:
        raise ValueError("The second labels do not say their frame. Pass labels.assign_attrs(frame=...).")
    if not labels.isin(options.get("myocardium", 2)).any():
        options.setdefault("thickness", NOMINAL_THICKNESS * first.attrs["scale"])
    return anatomy(labels, **options)


def checked_mask(mask: xr.DataArray, sequence: xr.DataArray) -> xr.DataArray:
    """The mask as booleans, with NaN as False. One without z serves every slice."""
    if not isinstance(mask, xr.DataArray):
        raise TypeError("The mask must be a DataArray on the sequence's grid, such as sequence[0].copy(data=mask).")
    if "time" in mask.dims:
        raise ValueError("One mask serves every frame. Pass mask.all('time').")
    mask = standardised(mask.fillna(0).astype(bool))
    if "z" in sequence.dims and "z" not in mask.dims:
        mask = mask.drop_vars("z", errors="ignore").expand_dims(z=sequence["z"].values, axis=-3)
    require_same_grid(grid_of(mask), grid_of(sequence), "The mask's values")
    if not mask.any():
        raise ValueError("The mask leaves nothing of the images. It must be True where they are good.")
    return mask


def checked_borders(borders: Any, sequence: xr.DataArray, anatomy: xr.Dataset | None, modality: str) -> Any:
    """The option, or False where no network knows this wall. A heart must have been found in these images."""
    if not isinstance(borders, bool | np.bool_) and not hasattr(borders, "loop"):
        raise TypeError(f"borders must be True, False or what segmentation.find_heart gave, not {borders!r}.")
    if not borders or anatomy is None or not chamber_of(anatomy).aha_segments or "tags" in sequence.dims:
        return False
    view = anatomy.attrs["view"]
    if view == "3d" or (modality, view == "sax") not in TERMS or (view != "sax" and sequence.sizes.get("z", 1) > 1):
        return False
    if isinstance(borders, bool | np.bool_):
        return True
    if not borders.is_of(sequence) or (borders.view == "sax") != (view == "sax"):
        raise ValueError("borders= is a heart that was found in other images, or in another view. Find it again.")
    return borders


def require_same_grid(given: Grid, images: Grid, name: str) -> None:
    """Refuse labels or masks that do not lie on the images' grid."""
    if given.shape != images.shape or (np.abs(np.subtract(given.bounds, images.bounds)) / images.spacing).max() > 0.1:
        raise ValueError(
            f"{name} are on another grid ({_describe(given)}) than the sequence ({_describe(images)}). "
            "Open them with open_labels(path, like=sequence), and crop or slice both alike."
        )


def _describe(grid: Grid) -> str:
    spacing, origin = (", ".join(f"{value:.4g}" for value in values) for values in (grid.spacing, grid.origin))
    return f"{' × '.join(map(str, grid.shape))} samples, spaced {spacing}, from {origin}"
