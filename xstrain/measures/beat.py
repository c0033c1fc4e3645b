"""One heartbeat of any measure, counted from its own end-diastole."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from xstrain.coordinates import units
from xstrain.measures import cycles
from xstrain.measures.strains import PACES, rebased

Times = float | Sequence[float] | np.ndarray | xr.DataArray | None
NO_BEAT = (
    "No contraction follows an end-diastole in this loop. Is its wall unmeasured? Does it run backwards, or start in "
    "systole? If not, pass end_diastole= and end_systole=."
)
NO_END_SYSTOLE = "The loop ends while the cavity is still emptying fast. If that is end-systole, pass end_systole=."
_ONE_EACH = "Give at most one for each beat, and for several subjects a DataArray along 'subject'."
_OFFSETS = ("mm", "pixel", "deg", "deg/cm")  # units of what is counted from the reference frame


@dataclass(frozen=True)
class Beat:
    """Curves whose `time` starts at 0. A complete beat includes the next end-diastole."""

    curves: xr.Dataset
    start: float  # on the loop's clock
    end_systole: float  # since the start; NaN if the loop ends before it
    complete: bool
    relaxes: bool
    at_reference: bool
    rr_interval: float = np.nan  # from the ECG
    starts_late: bool = False  # the loop seems to have missed the start of this systole

    @property
    def times(self) -> np.ndarray:
        return self.curves.variables["time"].values

    @property
    def period(self) -> float:
        return float(self.times[-1]) if self.complete else np.nan

    @property
    def starts_full(self) -> bool:
        size = _size(self.curves)
        return not size.max() - size[0] > cycles.CONTRACTION * np.ptp(size)


def split(loop: xr.Dataset, end_systole: Times = None, end_diastole: Times = None) -> list[Beat]:
    """The complete beats of one loop, or else its first partial one, or else none."""
    size = _size(loop)
    if not (known := np.isfinite(size)).all():  # joining pads loops, and gives them all the first one's attributes
        loop, size = timeless(loop.isel(time=known)), size[known]
    times, count = checked_times(loop), len(size)
    if count < 2:
        return []
    systoles = _within(loop.get("end_systole") if end_systole is None else end_systole, times, "end_systole")
    diastoles = _within(end_diastole, times, "end_diastole")

    # Everything is zero in the reference frame. That still finds it after the clock has been reassigned.
    still, reference = times[np.abs(size) < 1e-3], loop.attrs.get("reference_time")
    still = still[np.argsort(np.abs(still - (reference or 0)))[:1]]
    # A whole loop is repeated, so that a beat can run over its seam. One that was cut since still claims to be whole.
    duration, step = loop.attrs.get("duration", 0), np.median(np.diff(times))
    tracked_in_frames = duration == count - 1
    uncut = len(still) > 0 and (duration < np.ptp(times) + 0.99 * step or tracked_in_frames)
    closed = bool(loop.get("whole_cycle", False)) and uncut and cycles.is_closed(size, _drift(loop) is True)
    shifts = (np.ptp(times) + step) * np.array([-1, 0, 1, 2] if closed else [0])[:, None]
    clock, size, first = (times + shifts).ravel(), np.tile(size, len(shifts)), count * closed

    def frames(instants: np.ndarray) -> np.ndarray:
        gaps = np.abs((instants + shifts).T.reshape(-1, 1) - clock)
        return gaps.argmin(axis=1)[gaps.min(axis=1) <= np.diff(clock).max() / 2]

    def fullness(instants: np.ndarray) -> float:
        return float(size[at].mean()) if len(at := frames(instants)) else -np.inf

    # If the clock was shifted after tracking, the R waves may have been too, or not. They fall where the heart is full.
    r_waves = np.unique(np.asarray(loop.attrs.get("r_waves", []), float))
    if len(still) and reference is not None:
        r_waves = max(r_waves, r_waves + still[0] - reference, key=fullness)
    references, waves = frames(still), frames(r_waves)
    near = [frame for frame in references if (np.abs(waves - frame) <= 1).any()]
    marked = np.r_[frames(diastoles), near, waves].astype(int)

    if len(r_waves) < 2:  # a beat that was split off keeps only its interval
        r_waves = np.array([0, float(loop.get("rr_interval", np.nan))])
    awaited = not closed and r_waves[0] < times[-1] < r_waves[-1]
    found = [span for span in cycles.spans(size, marked, references, awaited) if first <= span.start < first + count]
    if found and len(diastoles):
        _require_used(diastoles, frames(diastoles) % count, found, count)
    found = [span for span in found if span.complete] or found[:1]
    if not found and len(systoles):
        starts = [frame for frame in np.r_[marked, references] if first <= frame < first + count]
        found = [cycles.Span(s, s, s + count if closed else count - 1, closed) for s in starts[:1]]

    if found and found[0].start not in references:
        loop = _rescaled(loop, found[0].start % count)
    beats = []
    for span, delay in zip(found, _delays(found, clock, (systoles + shifts).ravel()), strict=True):
        if np.isnan(delay) and cycles.reaches_end_systole(span, clock, size):
            delay = clock[span.trough] - clock[span.start]
        run, at_reference = np.arange(span.start, span.stop + 1), span.start in references
        curves = loop.isel(time=run % count).drop_vars(["end_systole", "rr_interval"], errors="ignore")
        curves = curves.assign_coords(time=("time", clock[run] - clock[span.start], loop["time"].attrs))
        curves = _restarted(curves, at_reference, span.complete)
        interval = _rr_interval(r_waves, clock[span.trough])
        relaxes, late = cycles.relaxes(span, size), span.start == first and cycles.starts_late(span, clock, size)
        beats.append(Beat(curves, clock[span.start], delay, span.complete, relaxes, at_reference, interval, late))
    return beats


def timed_names(curves: xr.Dataset) -> list[str]:
    """The variables that change with time."""
    return [str(name) for name in curves.data_vars if "time" in curves.variables[name].dims]


def pace_of(curves: xr.Dataset) -> xr.Dataset:
    """Only what beats are found from, for those who ask no more than when they are."""
    paced = any(name in curves for name in PACES)
    return curves.drop_vars([name for name in timed_names(curves) if name not in PACES]) if paced else curves


def timeless(curves: xr.Dataset, names: Collection[str] = ("reference_time", "duration", "r_waves")) -> xr.Dataset:
    """The same, without attributes that are true only on the recording's own clock."""
    kept = {name: value for name, value in curves.attrs.items() if name not in names}
    return curves.drop_attrs(deep=False).assign_attrs(kept)


def checked_times(curves: xr.Dataset) -> np.ndarray:
    """The times of a measure's frames."""
    if "time" not in curves.indexes:
        raise ValueError("Expected curves along 'time'. Measure before selecting a frame or aligning a cohort.")
    times = curves.variables["time"].values
    if not units(curves, "time").startswith(("s", "frame")) or times.dtype.kind not in "iuf":
        raise ValueError("The time coordinate must be in seconds, or count frames.")
    if not (np.diff(times) > 0).all():
        raise ValueError("The time coordinate must increase. Use .sortby('time').")
    return times.astype(float)


def _size(loop: xr.Dataset) -> np.ndarray:
    """A curve in percent that is lowest at the ventricle's end-systole."""
    checked_times(loop)
    sign = -1 if loop.attrs.get("chamber") == "la" else 1
    for name in (*PACES, "circumferential", "longitudinal"):
        if name in loop and loop[name].attrs.get("units", "%") == "%" and loop[name].notnull().any():
            curve = loop.variables[name]
            return sign * curve.mean([dim for dim in curve.dims if dim != "time"]).values
    for name in PACES:  # of a loop that has nothing but NaN
        if name in loop:
            return loop[name].values
    raise ValueError("Beats are found from 'cavity_change', or else from shortening, but this Dataset has neither.")


def _drift(curves: xr.Dataset) -> Any:
    """The `drift` option that the motion was tracked with."""
    return json.loads(curves.attrs.get("settings", "{}")).get("drift")


def _rr_interval(r_waves: np.ndarray, instant: float) -> float:
    """The time between the R waves around an instant, or else between the nearest two."""
    return float(np.diff(r_waves)[np.searchsorted(r_waves[1:-1], instant, side="right")])


def _within(given: Times, times: np.ndarray, name: str) -> np.ndarray:
    instants = np.ravel(np.asarray([] if given is None else given, float))
    instants = np.unique(instants[np.isfinite(instants)])
    if ((instants < times[0] - 1e-6) | (instants > times[-1] + 1e-6)).any():
        raise ValueError(f"{name} must be a time from {times[0]:g} to {times[-1]:g}, not {instants.tolist()}.")
    nearest = times[np.abs(times - instants[:, None]).argmin(axis=1)]
    return np.where(np.abs(nearest - instants) < 1e-6, nearest, instants)  # rounding must not move one off its frame


def _require_used(given: np.ndarray, frames: np.ndarray, found: Sequence[cycles.Span], count: int) -> None:
    """Refuse end-diastoles that neither start nor end a beat, rather than measure from other frames."""
    ends = [span.start for span in found] + [span.stop for span in found if span.complete]
    ends += [count - 1] * (2 * count in ends)  # a whole loop's last frame may stand for the first, which follows it
    if not np.isin(frames, np.mod(ends, count)).all():
        raise ValueError(f"end_diastole must lie between two systoles, not at {given.tolist()}. {_ONE_EACH}")


def _delays(found: Sequence[cycles.Span], clock: np.ndarray, given: np.ndarray) -> np.ndarray:
    """From each beat's start to the given end-systole. Beats without one take the mean of the others'."""
    delays = np.full(len(found), np.nan)
    for n, span in enumerate(found):
        inside = given[(given > clock[span.start]) & (given < clock[span.stop] + (-1e-6 if span.complete else 1e-6))]
        if len(inside) > 1:
            raise ValueError(f"end_systole has {len(inside)} times in the same beat. {_ONE_EACH}")
        delays[n] = min(inside[0], clock[span.stop]) - clock[span.start] if len(inside) else np.nan
    if not len(given) or not found:
        return delays
    if np.isnan(delays).all():
        starts = ", ".join(f"{clock[span.start]:g}" for span in found)
        raise ValueError(f"end_systole must lie inside a beat, after its end-diastole at time {starts}.")
    return np.where(np.isnan(delays), np.nanmean(delays), delays)


def _rescaled(loop: xr.Dataset, frame: int) -> xr.Dataset:
    """Counting a strain from another frame scales it, and its uncertainty alike."""
    changed = {}
    for name in timed_names(loop):
        if (spread := loop.variables.get(f"{name}_uncertainty")) is not None:
            start = loop.variables[name].isel(time=frame)
            scaled = rebased(name, start + spread, start, loop.attrs.get("definition", "lagrangian"))
            changed[f"{name}_uncertainty"] = spread.copy(data=scaled.data)
    return loop.assign(changed)


def _restarted(curves: xr.Dataset, at_reference: bool, complete: bool) -> xr.Dataset:
    """Curves counted from their first frame. A complete beat also loses its drift, unless tracking kept it."""
    closing = complete and _drift(curves) is not False
    clock = curves.variables["time"].to_base_variable()
    changed = {}
    for name in timed_names(curves):
        values = old = curves.variables[name]
        unit = values.attrs.get("units", "%")
        if unit == "1/s" and any(abs(curves.variables[pace].values[0]) > 5 for pace in PACES if pace in curves):
            raise ValueError("These rates are not counted from end-diastole. Take beats() or peaks() of the strain.")
        if unit == "%" and not at_reference:
            values = rebased(name, values, values.isel(time=0), curves.attrs.get("definition", "lagrangian"))
        elif unit in _OFFSETS:
            values = values - values.isel(time=0)
        if closing and not unit.endswith("/s"):
            values = values - (values.isel(time=-1) - values.isel(time=0)) * (clock / clock[-1])
        changed[name] = old.copy(data=values.data)
    return timeless(curves.assign(changed))
