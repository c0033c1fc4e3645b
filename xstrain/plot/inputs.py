"""What a picture needs of its argument, and what to call it."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import xarray as xr

import xstrain
from xstrain import measures
from xstrain.coordinates import DIRECTIONS, units
from xstrain.measures.beat import Beat, split, timing_signals
from xstrain.measures.differences import DeformationGradient
from xstrain.measures.frames import at_nodes
from xstrain.measures.strains import TIMING_SIGNALS, strains
from xstrain.measures.timing import loop_dims
from xstrain.options import choose
from xstrain.plot.computing import computed, progress
from xstrain.schema import chamber_of, is_motion

PREFERRED = ("longitudinal", "circumferential", "radial")


def single(result: xr.DataArray, dims: Collection[str]) -> xr.DataArray:
    """The values of one heart, which vary only along `dims`."""
    extra = [dim for dim in result.dims if dim not in dims]
    for dim in extra:
        if result.sizes[dim] > 1:
            raise ValueError(
                f"This picture shows one {dim}, but there are {result.sizes[dim]}. Choose one with .isel({dim}=0)."
            )
    return result.squeeze(extra)


def one_motion(motion: xr.Dataset) -> xr.Dataset:
    """The motion of one heart, checked before any of it is computed."""
    if not is_motion(motion) or "time" not in motion.dims:
        raise ValueError("This picture needs a motion through time, from sequence.strain.track().")
    kept = single(motion["displacement"], ("time", "z", "y", "x", "component")).dims
    return motion.squeeze([dim for dim in motion["displacement"].dims if dim not in kept])


def measured(result: xr.Dataset, measure: Callable[..., xr.Dataset], *names: str, **options: Any) -> xr.Dataset:
    """A measure in memory, from a motion or from its own result, which holds one of `names`."""
    if is_motion(result):
        with progress():
            return measure(one_motion(result), **options)
    if not set(names) & set(result.variables):
        raise ValueError(f"Expected a motion, or a Dataset with {names[0]!r}, such as that of {measure.__name__}().")
    return computed(result)[0]


def as_segments(result: xr.Dataset) -> xr.Dataset:
    """Segments in memory, from themselves or from a motion."""
    segments = measured(result, measures.ahasegments, "segment")
    return segments if "segment" in segments.dims else segments.expand_dims("segment")


def model_of(segments: xr.Dataset) -> int:
    """How many segments the ventricle is divided into."""
    return int(segments.attrs.get("model", max(17, int(segments["segment"].max()))))


def has_bullseye(motion: xr.Dataset) -> bool:
    return "aha" in motion and chamber_of(motion).aha_segments


def plottable(result: xr.Dataset, dim: str) -> list[str]:
    """The variables along a dim, without those that only pooling reads."""
    return [str(name) for name, values in result.items() if dim in values.dims and "_bridged" not in str(name)]


def directions(result: xr.Dataset) -> list[str]:
    """The strains that have values, in the order that clinics read them; or all that there are, if none has."""
    present = [name for name in PREFERRED if name in result]
    return [name for name in present if result[name].notnull().any()] or present


def chosen(variable: str | None, available: Collection[str]) -> str:
    """The variable that was asked for, or else the strain that clinics read first."""
    if variable is None:
        usual = (*PREFERRED, *(f"{name}_end_systolic" for name in PREFERRED), *available)
        variable = next((name for name in usual if name in available), None)
    choose("The variable to plot", variable, list(available))
    return str(variable)


def name_of(variable: str, result: xr.Dataset | None = None) -> str:
    """A variable's name in words."""
    attrs, name = {} if result is None else result[variable].attrs, variable.replace("_", " ").capitalize()
    if variable in (*DIRECTIONS, "area") or variable.endswith("_principal"):
        return name + {"1/s": " strain rate", "SD": " z-score"}.get(attrs.get("units", "%"), " strain")
    name = str(attrs.get("long_name", name)).replace("zscore", "z-score")
    return name[:1].upper() + name[1:]


def title_of(variable: str, result: xr.Dataset) -> str:
    """The name, with any layer or definition of strain that is not the default."""
    options = (result.attrs.get(option) for option in ("layer", "definition"))
    notes = [{"green": "Green"}.get(note, note) for note in options if note and note not in ("wall", "lagrangian")]
    return name_of(variable, result) + (f" ({', '.join(notes)})" if notes else "")


def usual_size(variable: str, unit: str | None = "%") -> float:
    """How far a colour scale reaches at least. One fitted to a weak heart would paint it like a strong one."""
    if variable.endswith("_uncertainty"):
        return 5
    if unit == "%":
        return 40 if variable.startswith("radial") and not variable.endswith(DIRECTIONS[1:]) else 20
    return {"SD": 4, "s": 0.1}.get(unit or "", 1)


def unit_sign(unit: str | None) -> str:
    """A unit as it is printed, which for a pure number is nothing."""
    return "" if unit in (None, "1") else "°" if unit in ("deg", "degree", "degrees") else str(unit)


def with_units(name: str, unit: str | None) -> str:
    """An axis label."""
    return f"{name} ({unit_sign(unit)})" if unit_sign(unit) else name


def with_minus(number: str) -> str:
    """A number with a typographic minus sign."""
    return number.replace("-", "−")


def clock_label(result: xr.DataArray | xr.Dataset, dim: str = "time") -> str:
    """The label of the time or phase axis."""
    if dim == "time":
        return "Frame" if units(result, dim) == "frame" else with_units("Time", units(result, dim))
    return with_units("Cardiac phase", result[dim].attrs.get("units"))


def clock_of(values: xr.DataArray | xr.Dataset) -> str | None:
    """The dim along which the heartbeat runs."""
    return next((dim for dim in ("time", "phase") if dim in values.dims), None)


def nearest(values: xr.DataArray, clock: str, at: float) -> xr.DataArray:
    """The frame nearest a time, which must lie in the loop: 300 for 0.3 s would otherwise give its last frame."""
    times = values[clock].values
    reach = np.diff(times).max(initial=0) / 2
    if not times[0] - reach <= at <= times[-1] + reach:
        raise ValueError(f"at={at} lies outside the {clock} axis, which runs from {times[0]:g} to {times[-1]:g}.")
    return values.sel({clock: at}, method="nearest")


def moment(values: xr.DataArray, clock: str) -> str:
    """The time of one frame, in words."""
    value = float(values[clock])
    if clock == "phase":
        return f"phase {value:.2f}"
    return f"frame {value:g}" if units(values, clock) == "frame" else f"{value:.3g} {units(values, clock)}"


def end_systole(result: xr.Dataset) -> float:
    """End-systole on the time or phase axis, or NaN where these curves do not show it."""
    if clock_of(result) == "phase":
        return xstrain.population.END_SYSTOLE
    return (
        float(measures.end_systole(result))
        if any(name in result for name in (*TIMING_SIGNALS, "end_systole"))
        else np.nan
    )


def beats_of(curves: xr.Dataset) -> list[Beat]:
    """The beats of one heart's curves in time that show an end-systole."""
    if clock_of(curves) != "time" or not {*TIMING_SIGNALS, "end_systole"} & set(curves):
        return []
    return [beat for beat in split(curves.squeeze(loop_dims(curves))) if np.isfinite(beat.end_systole)]


def drawn_off_diastole(curves: xr.Dataset) -> bool:
    """Whether the reference frame, from which curves count, starts none of their beats."""
    beats = beats_of(timing_signals(curves))
    return bool(beats) and not any(beat.at_reference for beat in beats)


def strain_at(motion: xr.Dataset, direction: str, nodes: np.ndarray) -> np.ndarray:
    """One strain at flat indices of a checked motion, as (time, node). `tensor` would also solve for the rest."""
    space = list(motion.indexes["component"])
    displacement = motion["displacement"].values
    deformation = DeformationGradient(
        displacement.shape[1:-1], [motion[dim].values.astype(float) for dim in space], nodes
    )
    basis = at_nodes(motion[["basis"]].sel(direction=[direction]), "basis", nodes)
    return np.stack([strains(deformation(u), basis, [direction], "lagrangian", ())[direction] for u in displacement])
