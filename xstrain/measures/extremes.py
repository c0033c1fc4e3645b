"""The peaks of curves, and when they come."""

import numpy as np
import xarray as xr

from xstrain.measures.beat import Beat, Times
from xstrain.measures.movement import slopes
from xstrain.measures.resampling import mean_of
from xstrain.measures.segments import curves_of
from xstrain.measures.strains import BRIDGED, TIMING_SIGNALS
from xstrain.measures.timing import each_loop, usable
from xstrain.schema import chamber_of

# The sign that a ventricle's contraction gives. Other curves take that of their own movement in systole.
SIGNS = {"radial": 1, "circumferential": -1, "longitudinal": -1, "area": -1, "volume": -1}
WEAKEST = 1.0  # percent: a smaller contraction has no timing
ATRIAL = 0.2  # the last share of a beat, in which the atria contract
EARLY = 1.9  # where the period is unknown, early filling peaks within this multiple of the time to end-systole

Found = dict[str, tuple[np.ndarray, str]]  # values and their units, by suffix


def peaks(result: xr.Dataset, *, end_systole: Times = None, end_diastole: Times = None) -> xr.Dataset:
    """The peaks of each curve of a measure, or of a motion's segments, averaged over its beats.

    What the loop is too short to show is NaN. There are no times or rates without frame times.

    Parameters
    ----------
    result
        A motion, or any measure along `time`, such as segments.
    end_systole, end_diastole
        Times on the `time` axis, to use instead of those that are found from the cavity's size.

    Returns
    -------
    <name>_end_systolic, <name>_peak_systolic, <name>_peak
        At end-systole; the farthest from zero up to then, of either sign; the greatest contraction in the beat.
    <name>_post_systolic_index
        100 (peak − end-systolic) / peak, where the peak comes after end-systole, and otherwise 0.
    <name>_onset, <name>_time_to_peak
        Seconds from end-diastole to half of the peak, and to the peak.
    <name>_systolic_rate, <name>_early_diastolic_rate, <name>_late_diastolic_rate
        The peaks of strain rate. Those of a velocity are `<name>_systolic` and so on.

    Examples
    --------
    >>> motion = xstrain.phantom.simulate("echo", "a4c", frames=8).motion
    >>> round(float(motion.strain.peaks().longitudinal_peak.sel(segment=3)))
    -17
    """

    def mean(_: xr.Dataset, found: list[Beat]) -> xr.Dataset:
        parts = [beat_peaks(beat) for beat in usable(found)]
        result = mean_of(parts, [str(name) for name in parts[0].data_vars])
        constant = found[0].curves.drop_dims("time")
        return constant.drop_vars([name for name in constant if BRIDGED in str(name)]).assign(result.data_vars)

    return each_loop(curves_of(result, "Peak strain"), mean, end_systole, end_diastole)


def beat_peaks(beat: Beat) -> xr.Dataset:
    """The peaks of every curve of one beat."""
    result = {}
    for name, values in beat.values.items():
        if name not in TIMING_SIGNALS and not name.endswith(BRIDGED):
            dims = [dim for dim in beat.loop.variables[name].dims if dim != "time"]
            for suffix, (value, unit) in curve_peaks(beat, name, values).items():
                result[f"{name}_{suffix}"] = xr.Variable(dims, value.reshape(values.shape[1:]), {"units": unit})
    return xr.Dataset(dict(sorted(result.items())))


def curve_peaks(beat: Beat, name: str, values: np.ndarray, rates: bool = True) -> Found:
    """The peaks of curves (time, ...) of the same kind as the beat's curve `name`, each flattened."""
    unit, values = beat.unit(name), values.reshape(len(values), -1)
    sign: int | np.ndarray = SIGNS.get(name, 0) * chamber_of(beat.loop).systolic_sign
    if not sign:
        sign = np.where(values[beat.times <= beat.end_systole + 1e-9].sum(axis=0) < 0, -1, 1)
    if unit.endswith("/s"):
        return _waves(beat, values, sign, unit)
    found = _extents(beat, values, sign, unit)
    if not beat.timed:
        return {suffix: peak for suffix, peak in found.items() if peak[1] != "s"}
    if unit == "%" and rates:
        found |= _waves(beat, slopes(values, beat.times, unit)[0], sign, "1/s")
    return found


def _extents(beat: Beat, values: np.ndarray, sign: int | np.ndarray, unit: str) -> Found:
    """The peaks of curves (time, curve) that build up in systole."""
    times, columns, at_end = beat.times, np.arange(values.shape[1]), beat.at_end_systole(values)
    if unit in ("mL", "cm²"):
        return {"end_systolic": (at_end, unit)}
    systole = np.vstack([values[times <= beat.end_systole], at_end])
    contraction = sign * values
    frame = contraction.argmax(axis=0)
    greatest = contraction[frame, columns]
    contracts = greatest > (WEAKEST if unit == "%" else 0)
    shown = beat.relaxes & (frame < len(times) - 1) & contracts
    peak = np.where(contracts, sign * greatest, values[np.abs(values).argmax(axis=0), columns])

    def where_shown(value: np.ndarray) -> np.ndarray:
        return np.where(shown, value, np.nan)

    late = np.where(times[frame] > beat.end_systole, 100 * (1 - at_end / where_shown(peak)), 0)
    found = {
        "end_systolic": (at_end, unit),
        "peak_systolic": (systole[np.abs(systole).argmax(axis=0), columns], unit),
        "peak": (np.where(shown | (beat.relaxes & ~contracts), peak, np.nan), unit),
        "time_to_peak": (where_shown(_peak_time(times, contraction, frame)), "s"),
    }
    if unit == "%":
        found["post_systolic_index"] = where_shown(late), "%"
        found["onset"] = _crossing(times, contraction, where_shown(greatest / 2)), "s"
    return found


def _waves(beat: Beat, values: np.ndarray, sign: int | np.ndarray, unit: str) -> Found:
    """The systolic, early diastolic and late diastolic peaks of rates."""
    times, inwards = beat.times, sign * values.reshape(len(values), -1)
    filling = times > beat.end_systole
    late = filling & (times > ((1 - ATRIAL) * beat.period if beat.complete else EARLY * beat.end_systole))
    # Only a local maximum counts: where the two waves of filling have fused, there is no second one.
    maxima = np.full(inwards.shape, np.nan)
    inner = -inwards[1:-1]
    maxima[1:-1] = np.where((inner > 0) & (inner >= -inwards[:-2]) & (inner >= -inwards[2:]), inner, np.nan)

    def highest(when: np.ndarray) -> np.ndarray:
        return -sign * np.fmax.reduce(maxima[when], axis=0, initial=np.nan)

    suffix = "_rate" if unit == "1/s" else ""
    return {
        f"systolic{suffix}": (sign * np.fmax.reduce(inwards[~filling], axis=0), unit),
        f"early_diastolic{suffix}": (highest(filling & ~late & beat.relaxes), unit),
        f"late_diastolic{suffix}": (highest(late & beat.complete), unit),
    }


def _peak_time(times: np.ndarray, values: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """The time of the top of the parabola through each curve's highest frame and its neighbours."""
    around = (frame + np.array([[-1], [0], [1]])).clip(0, len(times) - 1)
    when, height = times[around], np.take_along_axis(values, around, axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        rising, falling = np.diff(height, axis=0) / np.diff(when, axis=0)
        return (when[0] + when[1]) / 2 + rising / (rising - falling) * (when[2] - when[0]) / 2


def _crossing(times: np.ndarray, values: np.ndarray, level: np.ndarray) -> np.ndarray:
    """When each curve first reaches its level."""
    around = (values >= level).argmax(axis=0).clip(1) + np.array([[-1], [0]])
    (start, stop), (low, high) = times[around], np.take_along_axis(values, around, axis=0)
    return start + (stop - start) * (level - low) / (high - low)
