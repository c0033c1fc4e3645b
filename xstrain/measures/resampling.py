"""Resample beats at other times, and average them."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from xstrain.coordinates import units
from xstrain.measures.beat import Beat, timed_names

_SAME = 1e-6  # of a step: instants that differ by less are one


def retimed(beat: Beat, times: np.ndarray, end_systole: float, period: float, *, same_units: bool = True) -> xr.Dataset:
    """A beat on another clock, with systole and diastole each stretched to fit.

    Where either period is unknown, diastole is not stretched, or without `same_units` is NaN.
    """
    stretch = (beat.period - beat.end_systole) / (period - end_systole)
    if not np.isfinite(stretch):
        stretch = 1.0 if same_units else np.nan
    late = times > end_systole + 1e-9
    own = np.where(late, beat.end_systole + stretch * (times - end_systole), times * beat.end_systole / end_systole)
    return resampled(beat.curves, own).assign_coords(time=("time", times, beat.curves["time"].attrs))


def resampled(curves: xr.Dataset, times: np.ndarray) -> xr.Dataset:
    """Curves interpolated linearly at other times. Beyond their ends they are NaN."""
    known = curves.variables["time"].values
    position = np.interp(times, known, np.arange(len(known)))
    position[~((times > known[0] - 1e-6) & (times < known[-1] + 1e-6))] = np.nan
    # On a frame both neighbours are that frame, so that a NaN beside it does no harm.
    whole = np.nan_to_num(position)
    before, after = np.floor(whole + _SAME).astype(int), np.ceil(whole - _SAME).astype(int)
    share = xr.Variable("time", position - before)

    def between(variable: xr.Variable) -> xr.Variable:
        low, high = variable.isel(time=before), variable.isel(time=after)
        return low.copy(data=(low + share * (high - low)).data)

    moving = {name: between(curves.variables[name]) for name in timed_names(curves)}
    return curves.drop_dims("time").assign(moving).assign_coords(time=("time", times, curves["time"].attrs))


def averaged(beats: Sequence[Beat]) -> Beat:
    """The mean of a loop's beats, each stretched to their mean timing."""
    if len(beats) == 1:
        return beats[0]
    end_systole, period = np.mean([(beat.end_systole, beat.period) for beat in beats], axis=0)
    times = np.linspace(0, period, round(np.mean([len(beat.times) for beat in beats])))
    times[1 + np.abs(times[1:-1] - end_systole).argmin()] = end_systole  # between two frames it would be blunted
    parts = [retimed(beat, times, end_systole, period) for beat in beats]
    curves, interval = mean_of(parts, timed_names(parts[0])), float(np.mean([beat.rr_interval for beat in beats]))
    return beats[0].with_curves(curves, end_systole=end_systole, rr_interval=interval)


def on_one_clock(first: Beat, *others: Beat) -> list[xr.Dataset]:
    """The beats of several recordings at the frames of the first, and at its end-systole. The first is a loop."""
    times = first.times
    if np.abs(times - first.end_systole).min() > _SAME * np.diff(times).min():
        first = first.with_curves(resampled(first.curves, np.union1d(times, first.end_systole)))
    loop = as_loop(first)
    times, unit = loop["time"].values, units(loop, "time")
    return [loop] + [
        retimed(beat, times, first.end_systole, first.period, same_units=units(beat.curves, "time") == unit)
        for beat in others
    ]


def as_loop(beat: Beat, step: float | None = None) -> xr.Dataset:
    """A beat as a loop of its own, which like any whole loop stops a frame short of the next beat."""
    curves = beat.curves.isel(time=slice(-1 if beat.complete else None))
    if step is not None:
        count = round(beat.times[-1] / step) + (not beat.complete)
        curves = resampled(beat.curves, step * np.arange(count))
    timing = {"end_systole": ((), beat.end_systole, curves["time"].attrs), "whole_cycle": np.int8(beat.complete)}
    if np.isfinite(beat.rr_interval):
        timing["rr_interval"] = ((), beat.rr_interval, curves["time"].attrs)
    return curves.assign(timing).assign_attrs(reference_time=0.0)


def mean_of(parts: Sequence[xr.Dataset], names: Sequence[str]) -> xr.Dataset:
    """The first part, with these variables averaged over the parts in which they are known."""
    if len(parts) == 1:
        return parts[0]
    stacks = {name: xr.Variable.concat([part.variables[name] for part in parts], "part") for name in names}
    return parts[0].assign({name: stack.mean("part", keep_attrs=True) for name, stack in stacks.items()})
