"""One heartbeat of any measure, counted from its own end-diastole."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from xstrain.coordinates import UNCALIBRATED, units
from xstrain.measures import cycles
from xstrain.measures.strains import TIMING_SIGNALS, rebased
from xstrain.schema import chamber_of
from xstrain.tracking.drift import without_drift

Times = float | Sequence[float] | np.ndarray | xr.DataArray | None
NO_BEAT = (
    "No contraction follows an end-diastole in this loop. Is its wall unmeasured? Does it run backwards, or start in "
    "systole? If not, pass end_diastole= and end_systole=."
)
SHORTEST_SYSTOLE = 0.2  # s in an adult, at about 170 beats a minute; it goes with a heart's length to the 0.75
CLOCK_ATTRS = ("reference_time", "duration", "r_waves", "lost_frames")
_ONE_EACH = "Give at most one for each beat, and for several subjects a DataArray along 'subject'."
_OFFSETS = ("mm", "pixel", "deg", "deg/cm")  # units of what is counted from the reference frame
_ABSOLUTE = ("thickness", "discs")  # suffixes of lengths that are not


@dataclass(frozen=True)
class Beat:
    """Curves whose time starts at 0. A complete beat includes the next end-diastole."""

    loop: xr.Dataset  # that it was cut from: it gives the dims, the attributes and all that does not change with time
    times: np.ndarray
    values: dict[str, np.ndarray]  # each curve, as (time, ...)
    start: float  # on the loop's clock
    end_systole: float  # since the start; NaN if the loop ends before it
    complete: bool
    relaxes: bool
    at_reference: bool
    rr_interval: float = np.nan  # from the ECG
    starts_late: bool = False  # the loop seems to have missed the start of this systole
    truncation: str = ""  # why it has no end-systole
    drift: float = 0.0  # how far the timing signal ends from where it began, as a share of this beat's stroke
    mistimed: bool = False  # its R waves do not fall at end-diastole, and were passed over
    clipped: bool = False  # it is complete but for its last few frames, so its length is unknown
    broken: bool = False  # some frame of it does not match its neighbour
    fault: str = ""  # why it is left out of the loop's mean

    @classmethod
    def blank(cls, loop: xr.Dataset) -> "Beat":
        """A beat of NaN, so that a loop without one still has every column."""
        values = {name: np.full((2, *curve.shape[1:]), np.nan) for name, curve in curve_values(loop).items()}
        return cls(loop, np.array([0.0, 1.0]), values, 0.0, 1.0, complete=False, relaxes=False, at_reference=True)

    @cached_property
    def curves(self) -> xr.Dataset:
        """The beat as a Dataset."""
        changing = {}
        for name, values in self.values.items():
            like = self.loop.variables[name]
            changing[name] = xr.Variable(("time", *(dim for dim in like.dims if dim != "time")), values, like.attrs)
        constant = self.loop.drop_dims("time").drop_vars(["end_systole", "rr_interval"], errors="ignore")
        clock = ("time", self.times, self.loop.variables["time"].attrs)
        return timeless(constant.assign(changing).assign_coords(time=clock))

    @property
    def period(self) -> float:
        return float(self.times[-1]) if self.complete else np.nan

    @property
    def interval(self) -> float:
        """The length of the beat, by the ECG if there is one."""
        return self.period if np.isnan(self.rr_interval) and not self.clipped else self.rr_interval

    @property
    def timed(self) -> bool:
        """Whether its times are seconds."""
        return units(self.loop, "time") not in UNCALIBRATED

    @property
    def size(self) -> np.ndarray:
        """Its timing signal."""
        return _size(self.loop, self.values)

    @property
    def starts_full(self) -> bool:
        size = self.size
        return not size.max() - size[0] > cycles.CONTRACTION * np.ptp(size)

    @property
    def overfills(self) -> bool:
        """Whether a partial beat ends clearly fuller than it began."""
        size = self.size
        return not self.complete and bool(size[size.argmin() :].max() - size[0] > cycles.FULL * np.ptp(size))

    def with_curves(self, curves: xr.Dataset, **changes: Any) -> "Beat":
        """The same beat at other times."""
        return replace(self, loop=curves, times=curves.variables["time"].values, values=curve_values(curves), **changes)

    def unit(self, name: str) -> str:
        """The units of a curve."""
        return _unit(self.loop, name)

    def at_end_systole(self, values: np.ndarray) -> np.ndarray:
        """Curves (time, ...) interpolated at end-systole."""
        if np.isnan(self.end_systole):
            return np.nan * values[0]
        frame = float(np.interp(self.end_systole, self.times, np.arange(len(self.times))))
        before, after = int(frame + 1e-6), int(np.ceil(frame - 1e-6))  # on a frame, a NaN beside it does no harm
        return values[before] + (frame - before) * (values[after] - values[before])


def split(loop: xr.Dataset, end_systole: Times = None, end_diastole: Times = None) -> list[Beat]:
    """The complete beats of one loop, or else its first partial one, or else none."""
    times, values = checked_times(loop), curve_values(loop)
    size = _size(loop, values)
    if not (known := np.isfinite(size)).all():  # joining pads loops, and gives them all the first one's attributes
        return split(timeless(loop.isel(time=known)), end_systole, end_diastole) if known.any() else []
    if (count := len(size)) < 2:
        return []
    systoles = _within(loop.get("end_systole") if end_systole is None else end_systole, times, "end_systole")
    diastoles = _within(end_diastole, times, "end_diastole")

    # Everything is zero in the reference frame. That still finds it after the clock has been reassigned.
    at_rest, reference = times[np.abs(size) < 1e-3], loop.attrs.get("reference_time")
    at_rest = at_rest[np.argsort(np.abs(at_rest - (reference or 0)))[:1]]
    # A whole loop is repeated, so that a beat can wrap around its end. One that was cut since still claims to be whole.
    duration, step = loop.attrs.get("duration", 0), np.median(np.diff(times))
    tracked_in_frames = duration == count - 1
    uncut = len(at_rest) > 0 and (duration < np.ptp(times) + 0.99 * step or tracked_in_frames)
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
    shifted_by = at_rest[0] - reference if len(at_rest) and reference is not None else 0.0
    if len(r_waves):
        r_waves = max(r_waves, r_waves + shifted_by, key=fullness)
    lost = frames(np.add(loop.attrs.get("lost_frames", []), shifted_by).ravel())
    references, waves = frames(at_rest), frames(r_waves)
    mistimed = cycles.mistimed(size, waves)
    waves = waves[:0] if mistimed else waves  # they still give the heart rate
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
        loop = _rescaled(loop, {name: curve[found[0].start % count] for name, curve in values.items()})
    beats = []
    for span, delay in zip(found, _delays(found, clock, (systoles + shifts).ravel()), strict=True):
        interval, truncation = _rr_interval(r_waves, clock[span.trough]), ""
        if np.isnan(delay):
            truncation = cycles.missed_end_systole(span, clock, size, _shortest_systole(loop, interval))
            delay = np.nan if truncation else clock[span.trough] - clock[span.start]
        run = np.arange(span.start, span.stop + 1)
        beat = Beat(
            loop,
            clock[run] - clock[span.start],
            {name: curve[run % count] for name, curve in values.items()},
            start=clock[span.start],
            end_systole=delay,
            complete=span.complete,
            relaxes=cycles.relaxes(span, size),
            at_reference=span.start in references,
            rr_interval=interval,
            starts_late=span.start == first and cycles.starts_late(span, clock, size),
            truncation=truncation,
            mistimed=mistimed,
            clipped=span.clipped,
            broken=bool(((lost > span.start) & (lost <= span.stop)).any()),
            drift=span.complete * (size[span.stop] - size[span.start]) / max(np.ptp(size[run]), cycles.FAINTEST),
        )
        beats.append(_restarted(beat))
    return beats


def curve_values(curves: xr.Dataset) -> dict[str, np.ndarray]:
    """The variables that change with time, as (time, ...)."""
    variables = {name: curves.variables[name] for name in timed_names(curves)}
    return {name: np.moveaxis(curve.values, curve.get_axis_num("time"), 0) for name, curve in variables.items()}


def known_mean(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """The mean of the values that are not NaN. Where all are, it is NaN, without `np.nanmean`'s warning."""
    count = np.isfinite(values).sum(axis=axis)
    return np.nansum(values, axis=axis) / np.where(count, count, np.nan)


def timed_names(curves: xr.Dataset) -> list[str]:
    """The variables that change with time."""
    return [str(name) for name in curves.data_vars if "time" in curves.variables[name].dims]


def timing_signals(curves: xr.Dataset) -> xr.Dataset:
    """Only what beats are found from, for those who ask no more than when they are."""
    has_signal = any(name in curves for name in TIMING_SIGNALS)
    return (
        curves.drop_vars([name for name in timed_names(curves) if name not in TIMING_SIGNALS]) if has_signal else curves
    )


def on_beats_of(ventricle: xr.Dataset, curves: xr.Dataset) -> xr.Dataset:
    """Another chamber's curves in the same frames, with the ventricle's timing signal put before their own."""
    if not np.array_equal(checked_times(ventricle), times := checked_times(curves)):
        raise ValueError("ventricle= must have been tracked in the same frames.")
    size = _size(ventricle, curve_values(ventricle))
    size = chamber_of(curves).systolic_sign * (size - size[np.abs(times - curves.attrs["reference_time"]).argmin()])
    whole = {"whole_cycle": ventricle["whole_cycle"]} if "whole_cycle" in ventricle else {}
    return curves.assign({TIMING_SIGNALS[0]: ("time", size, {"units": "%"})} | whole)


def timeless(curves: xr.Dataset, names: Collection[str] = CLOCK_ATTRS) -> xr.Dataset:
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


def _unit(loop: xr.Dataset, name: str) -> str:
    return str(loop.variables[name].attrs.get("units", "%"))


def _size(loop: xr.Dataset, values: Mapping[str, np.ndarray]) -> np.ndarray:
    """The timing signal: a curve in percent that is lowest at the ventricle's end-systole."""
    for name in (*TIMING_SIGNALS, "circumferential", "longitudinal"):
        if name in values and _unit(loop, name) == "%" and np.isfinite(values[name]).any():
            return chamber_of(loop).systolic_sign * known_mean(values[name].reshape(len(values[name]), -1), axis=1)
    for name in TIMING_SIGNALS:  # of a loop that has nothing but NaN
        if name in values:
            return values[name]
    raise ValueError("Beats are found from 'cavity_change', or else from shortening, but this Dataset has neither.")


def _shortest_systole(loop: xr.Dataset, rr_interval: float) -> float:
    """In the loop's units of time. Without frame times, nothing is too short."""
    if units(loop, "time") in UNCALIBRATED:
        return 0.0
    return float(np.fmin(SHORTEST_SYSTOLE * min(loop.attrs.get("heart_scale", 1), 1) ** 0.75, rr_interval / 3))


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


def _rescaled(loop: xr.Dataset, starts: Mapping[str, np.ndarray]) -> xr.Dataset:
    """Counting a strain from another frame scales it, and its uncertainty alike."""
    changed, definition = {}, loop.attrs.get("definition", "lagrangian")
    for name, start in starts.items():
        if (spread := loop.variables.get(f"{name}_uncertainty")) is not None:
            changed[f"{name}_uncertainty"] = spread.copy(data=rebased(name, start + spread.values, start, definition))
    return loop.assign(changed) if changed else loop


def _restarted(beat: Beat) -> Beat:
    """Curves counted from their first frame. A complete beat also loses its drift, unless tracking kept it."""
    closing, definition = beat.complete and _drift(beat.loop) is not False, beat.loop.attrs.get("definition")
    changed = {}
    for name, values in beat.values.items():
        unit = beat.unit(name)
        if unit == "1/s" and any(abs(beat.values[signal][0]) > 5 for signal in TIMING_SIGNALS if signal in beat.values):
            raise ValueError("These rates are not counted from end-diastole. Take beats() or peaks() of the strain.")
        if unit == "%" and not beat.at_reference:
            values = rebased(name, values, values[0], definition or "lagrangian")
        elif unit in _OFFSETS and not name.endswith(_ABSOLUTE):
            values = values - values[0]
        if closing and not unit.endswith("/s"):
            values = without_drift(
                values, values[-1] - values[0], (beat.times / beat.times[-1]).reshape(-1, *[1] * (values.ndim - 1))
            )
        changed[name] = values
    return replace(beat, values=changed)
