"""Between labelled arrays and grids: dims, coordinates and their units."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

import numpy as np
import xarray as xr

from xstrain.grid import Grid

Labelled = TypeVar("Labelled", xr.DataArray, xr.Dataset)

SPACE = ("z", "y", "x")
DIRECTIONS = ("radial", "circumferential", "longitudinal")
UNCALIBRATED = ("pixel", "frame")
_EVEN = 0.02  # of a step: slice positions in headers are rounded
_FACTORS = {
    "time": {"s": 1.0, "sec": 1.0, "second": 1.0, "seconds": 1.0, "ms": 1e-3, "msec": 1e-3, "frame": 1.0},
    "space": {"mm": 1.0, "cm": 10.0, "m": 1e3, "um": 1e-3, "µm": 1e-3, "pixel": 1.0},
}


def space_dims(subject: xr.DataArray | xr.Dataset) -> tuple[str, ...]:
    """The dims along which things move. In a stack of slices that are tracked apart, z is not one."""
    if "component" in subject.dims:
        return tuple(dim for dim in SPACE if dim in subject.indexes["component"])
    return tuple(dim for dim in SPACE if subject.sizes.get(dim, 1) > 1)


def units(subject: xr.DataArray | xr.Dataset, dim: str) -> str:
    """The units of a coordinate. Without the attribute they are mm or seconds."""
    return str(subject.coords.variables[dim].attrs.get("units", "s" if dim == "time" else "mm"))


def require_calibrated(subject: xr.DataArray | xr.Dataset, dims: Sequence[str], purpose: str) -> None:
    """Refuse to compute `purpose` from axes that count pixels or frames."""
    for dim in dims:
        if units(subject, dim) in UNCALIBRATED:
            needed, option = ("frame times", "frame_time") if dim == "time" else ("pixel spacing", "spacing")
            raise ValueError(
                f"{purpose} needs the {needed}, but {dim!r} counts {units(subject, dim)}s. "
                f"Pass {option}= to open_sequence, or assign the coordinate in {'s' if dim == 'time' else 'mm'}."
            )


def standardised(subject: Labelled) -> Labelled:
    """The same data with dims (..., time, z, y, x, direction, component), ascending, in mm and seconds."""
    if "y" not in subject.dims or "x" not in subject.dims:
        raise ValueError(f"Expected dims named 'y' and 'x', but found {tuple(subject.dims)}. Use .rename().")
    sizes: Mapping[Hashable, int] = subject.sizes
    present: list[str] = [dim for dim in ("time", *SPACE) if dim in sizes]
    for dim in present:
        if dim not in subject.coords:
            raise ValueError(
                f"Dim {dim!r} has no coordinate, so its spacing is unknown. Assign one in "
                f"{'seconds' if dim == 'time' else 'mm'}, or a count with "
                f"attrs={{'units': '{'frame' if dim == 'time' else 'pixel'}'}}."
            )
        subject = _in_standard_units(subject, dim)
        values = subject.coords.variables[dim].values
        if dim != "time" and len(values) > 1 and values[0] > values[-1]:
            subject = subject.isel({dim: slice(None, None, -1)})
    order = [*present, *(dim for dim in ("direction", "component") if dim in sizes)]
    variables = [subject.variable] if isinstance(subject, xr.DataArray) else subject.variables.values()
    in_order = all(_ends_with(v.dims, [dim for dim in order if dim in v.dims]) for v in variables)
    return subject if in_order else subject.transpose(..., *order)


def grid_of(subject: xr.DataArray | xr.Dataset, dims: Sequence[str] | None = None) -> Grid:
    """The grid of an object whose coordinates ascend evenly, such as a standardised one."""
    axes = {dim: subject.coords.variables[dim].values.astype(float) for dim in dims or space_dims(subject)}
    spacing = []
    for dim, values in axes.items():
        if values.size < 2:
            raise ValueError(f"Dim {dim!r} has a single sample; at least two are needed along it.")
        step = float(values[-1] - values[0]) / (len(values) - 1)
        if not np.abs(values - values[0] - step * np.arange(len(values))).max() < _EVEN * step:
            steps = np.diff(values)
            raise ValueError(
                f"Coordinate {dim!r} must be evenly spaced, but its steps run from {steps.min():g} to "
                f"{steps.max():g}. Is a slice missing? Otherwise resample with .interp()."
            )
        spacing.append(step)
    return Grid(tuple(float(v[0]) for v in axes.values()), tuple(spacing), tuple(len(v) for v in axes.values()))


def volume_grid(subject: xr.DataArray | xr.Dataset, thickness: float = 1.0) -> Grid:
    """The grid along z, y and x. A single slice is `thickness` mm thick."""
    if subject.sizes.get("z", 1) > 1:
        return grid_of(subject, SPACE)
    plane, height = grid_of(subject, SPACE[1:]), np.ravel(subject.coords.get("z", 0.0))[0]
    return Grid((float(height), *plane.origin), (thickness, *plane.spacing), (1, *plane.shape))


def coords_of(grid: Grid, unit: str = "mm") -> dict[str, tuple[str, np.ndarray, dict[str, str]]]:
    """A grid as xarray coordinates."""
    return {dim: (dim, axis, {"units": unit}) for dim, axis in zip(SPACE[-grid.ndim :], grid.axes(), strict=True)}


def _ends_with(dims: Sequence[Hashable], last: list[str]) -> bool:
    return list(dims[len(dims) - len(last) :]) == last


def _in_standard_units(subject: Labelled, dim: str) -> Labelled:
    values, unit = subject.coords.variables[dim].values, units(subject, dim)
    factors, standard = (_FACTORS["time"], "s") if dim == "time" else (_FACTORS["space"], "mm")
    if values.dtype.kind in "mM":
        elapsed = values - values[0] if values.dtype.kind == "M" else values
        return subject.assign_coords({dim: (dim, elapsed / np.timedelta64(1, "s"), {"units": standard})})
    if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise ValueError(f"Coordinate {dim!r} must hold finite numbers.")
    if unit not in factors:
        raise ValueError(f"Coordinate {dim!r} has units {unit!r}; use one of {', '.join(factors)}.")
    if factors[unit] == 1:
        return subject
    return subject.assign_coords({dim: (dim, values * factors[unit], {"units": standard})})
