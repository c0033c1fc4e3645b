"""How segments appear in any picture: their place in a bull's-eye, their lines, and their values at one instant."""

import numpy as np
import xarray as xr

import xstrain
from xstrain import geometry, measures
from xstrain.coordinates import DIRECTIONS
from xstrain.measures.resampling import averaged, resampled
from xstrain.measures.timing import instant
from xstrain.options import choose
from xstrain.plot import colours, inputs

RINGS = {16: (6, 6, 4), 17: (6, 6, 4, 1), 18: (6, 6, 6)}  # segments in each, from the base
WALLS = {"anterior": (0, 1.08), "inferior": (0, -1.08), "septal": (-1.2, 0), "lateral": (1.2, 0)}
INSTANTS = ("end_systole", "peak")
_APICAL_WALLS = (0, 2, 3, 5, 4)  # where the four apical segments and the cap stand among the six walls
_DASHES = ("solid", "dashed", "dotted")  # basal, mid and apical


def in_view(segments: xr.Dataset, variable: str) -> xr.Dataset:
    """Without the segments that no view shows in this direction, which a merge of views holds as NaN."""
    weights = [f"{name}_weight" for name in DIRECTIONS if variable.startswith(name) and f"{name}_weight" in segments]
    if not weights or "segment" not in segments.dims:
        return segments
    weight = segments[weights[0]]
    return segments.isel(segment=(weight > 0).any([dim for dim in weight.dims if dim != "segment"]).values)


def labels(segments: xr.Dataset) -> dict[int, str]:
    """The number and name of every segment of the model, as in "3 basal inferoseptal"."""
    names = geometry.segment_names(inputs.model_of(segments), segments.attrs.get("chamber", "lv"))
    return {number: f"{number} {name}" for number, name in names.items()}


def pen(number: int, model: int) -> tuple[str, str]:
    """The colour of a segment's wall, and the dashes of its level."""
    level, wall = place(number, model)
    return (colours.GREY, "dotted") if number == model == 17 else (colours.PALETTE[wall], _DASHES[level])


def place(number: int, model: int) -> tuple[int, int]:
    """A segment's level from the base, and its wall counter-clockwise from the anterior one."""
    level, wall = divmod(number - 1, 6)
    return level, _APICAL_WALLS[wall] if level == 2 and model != 18 else wall


def values_at(segments: xr.Dataset, variable: str, at: str | float) -> tuple[xr.DataArray, str]:
    """Each segment's value, and words for when it was taken."""
    values = inputs.single(segments[variable], ("time", "phase", "segment"))
    clock = inputs.clock_of(values)
    if clock is None:
        return values, ""
    if isinstance(at, str):
        choose("Unless it is a time, at", at, INSTANTS)
    if at == "peak":
        if clock == "phase":
            raise ValueError("Peaks are found on a time axis. Plot the subject's own segments, or give at= a phase.")
        peak = measures.peaks(segments).get(f"{variable}_peak")
        if peak is None:
            raise ValueError(f"{variable} has no single peak. Plot one of the variables of peaks() instead.")
        if peak.isnull().all() and values.notnull().any():
            raise ValueError(f"The loop ends before its peaks are known. Plot {variable}_peak_systolic from peaks().")
        return peak, " at its peak"
    if not isinstance(at, str):
        values = inputs.nearest(values, clock, at)
        return values, f" at {inputs.moment(values, clock)}"
    if clock == "phase":
        return inputs.nearest(values, clock, xstrain.population.END_SYSTOLE), " at end-systole"
    beats = inputs.beats_of(segments)
    if not beats:
        values = values.isel(time=abs(values).sum("segment").values.argmax())
        return values, f" at {inputs.moment(values, clock)} (end-systole not found)"
    beat = averaged(beats)
    found = resampled(beat.curves, np.array([beat.end_systole]))[variable].isel(time=0)
    if len(beats) > 1:
        return found, f" at end-systole, mean of {len(beats)} beats"
    return found, f" at end-systole ({inputs.moment(found.assign_coords(time=instant(segments, beat)), clock)})"


def sectors(model: int) -> dict[int, tuple[np.ndarray, tuple[float, float]]]:
    """Each segment's outline and middle. Numbers run counter-clockwise from the anterior wall, at the top."""
    radii = np.linspace(1, 0, len(RINGS[model]) + 1)
    sectors: dict[int, tuple[np.ndarray, tuple[float, float]]] = {}
    for count, outer, inner in zip(RINGS[model], radii, radii[1:], strict=False):
        for angle in 90 + np.arange(count) * 360 / count:
            middle = 0 if count == 1 else max((outer + inner) / 2, 0.21) * np.exp(1j * np.radians(angle))
            sectors[len(sectors) + 1] = sector(outer, inner, angle, 360 / count), (middle.real, middle.imag)
    return sectors


def sector(outer: float, inner: float, angle: float, width: float) -> np.ndarray:
    """The closed outline of part of a ring, `width` degrees wide about `angle`."""
    arc = np.exp(1j * np.radians(angle + width * np.linspace(-0.5, 0.5, 2 + int(width / 4))))
    edge = outer * arc if width == 360 else np.r_[outer * arc, inner * arc[::-1], outer * arc[0]]
    return np.c_[edge.real, edge.imag]
