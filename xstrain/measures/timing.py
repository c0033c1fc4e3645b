"""End-systole, and the beats of a recording."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from xstrain.measures.beat import NO_BEAT, Beat, Times, split, timed_names, timeless, timing_signals
from xstrain.measures.frames import joined
from xstrain.measures.resampling import as_loop, averaged
from xstrain.measures.rhythm import judged, rhythm_notes
from xstrain.measures.segments import curves_of

_OWN_DIMS = ("time", "segment", "level", "disc")  # any other dim runs over loops


def end_systole(result: xr.Dataset) -> xr.DataArray:
    """When the cavity is smallest in the first beat, on the `time` axis; NaN if the loop does not get that far.

    Parameters
    ----------
    result
        A motion, or any measure along `time`, such as segments.

    Returns
    -------
    xarray.DataArray
        A time for each loop.

    Examples
    --------
    >>> motion = xstrain.phantom.simulate("echo", "a4c", frames=8).motion
    >>> float(motion.strain.end_systole())
    0.375
    """

    def first(loop: xr.Dataset, found: list[Beat]) -> xr.Dataset:
        return xr.Dataset({"end_systole": instant(loop, found[0]) if found else xr.Variable((), np.nan)})

    return each_loop(timing_signals(curves_of(result, "End-systole")), first)["end_systole"]


def beats(
    result: xr.Dataset, *, average: bool = False, end_systole: Times = None, end_diastole: Times = None
) -> xr.Dataset:
    """The beats of a recording along `beat`, or their average, from a motion or from any measure over time.

    Each starts at time 0 and is counted from its own end-diastole. Shorter ones end in NaN. Where there are complete
    beats, partial ones are left out. `peaks` of the result gives each beat's; see also `beat_indices`.

    Parameters
    ----------
    result
        A motion, or any measure along `time`, such as segments.
    average
        Stretch systole and diastole of every beat to their mean lengths, and take the mean.
    end_systole, end_diastole
        Times on the `time` axis, for one beat or for each, to use instead of those that are found.

    Returns
    -------
    xarray.Dataset
        The curves along `beat`, with each one's `start`, and whether it is `used` in means. The average leaves out the
        others: beats that are ectopic, or whose track was lost.

    Examples
    --------
    >>> motion = xstrain.phantom.simulate("echo", "a4c", coverage=2, frames=16).motion
    >>> motion.strain.beats().start.values
    array([0., 1.])
    """

    def stacked(loop: xr.Dataset, found: list[Beat]) -> xr.Dataset:
        if average:
            return as_loop(averaged(usable(found)))
        step = np.median(np.concatenate([np.diff(beat.times) for beat in usable(found)]))
        used = ("beat", [not beat.fault for beat in found])
        parts = [as_loop(beat, step) for beat in found]
        starts = ("beat", [beat.start for beat in found], loop["time"].attrs)
        timing = [name for name in ("end_systole", "whole_cycle", "rr_interval") if name in parts[0]]
        result = xr.concat(parts, "beat", data_vars=[*timed_names(parts[0]), *timing], join="outer")
        return result.assign_coords(beat=np.arange(1, len(found) + 1), start=starts, used=used)

    return each_loop(curves_of(result, "Splitting into beats"), stacked, end_systole, end_diastole)


def each_loop(
    curves: xr.Dataset,
    function: Callable[[xr.Dataset, list[Beat]], xr.Dataset],
    end_systole: Times = None,
    end_diastole: Times = None,
) -> xr.Dataset:
    """Call a function on each loop and its beats, and join the results along dims such as `subject`."""
    curves, extra = separable(curves.compute()), loop_dims(curves)
    shape = [curves.sizes[dim] for dim in extra]
    parts = []
    for index in np.ndindex(*shape):
        loop = curves.isel(dict(zip(extra, index, strict=True)))
        try:
            parts.append(
                function(loop, judged(split(loop, *(_own(given, loop) for given in (end_systole, end_diastole)))))
            )
        except ValueError as error:
            if not extra:
                raise
            place = ", ".join(f"{dim} {curves[dim].values[n]}" for dim, n in zip(extra, index, strict=True))
            raise ValueError(f"In {place}: {error}") from error
    coords = {name: c for name, c in curves.coords.variables.items() if set(c.dims) <= set(extra)}
    if not coords and not extra:
        return parts[0]
    parts = [part.drop_vars(list(coords), errors="ignore") for part in parts]
    return joined(parts, extra, shape).assign_coords(coords)


def loop_dims(curves: xr.Dataset) -> list[str]:
    """The dims, such as `subject`, along which there are several loops."""
    dims = (dim for name in timed_names(curves) for dim in curves.variables[name].dims)
    return [str(dim) for dim in dict.fromkeys(dims) if dim not in _OWN_DIMS]


def separable(curves: xr.Dataset) -> xr.Dataset:
    """Loops that can be taken apart. Joining them kept the first one's R waves and notes, which are not the others'."""
    if all(curves.sizes[dim] == 1 for dim in loop_dims(curves)):
        return curves
    notes = {"notes": f"Of at least one of these loops: {curves.attrs['notes']}"} if curves.attrs.get("notes") else {}
    return timeless(curves, ["r_waves", "lost_frames"]).assign_attrs(notes)


def usable(found: list[Beat]) -> list[Beat]:
    """The beats that count, or an error if there is none with an end-systole."""
    if not (kept := counted(found)):
        raise ValueError(found[0].truncation or " ".join(rhythm_notes(found)) if found else NO_BEAT)
    return kept


def counted(found: list[Beat]) -> list[Beat]:
    """The beats that have an end-systole and are not left out."""
    return [beat for beat in found if np.isfinite(beat.end_systole) and not beat.fault]


def one_beat(result: xr.Dataset, purpose: str, end_systole: Times = None, end_diastole: Times = None) -> Beat:
    """The average beat of one loop."""
    curves = curves_of(result, purpose).compute()
    if extra := loop_dims(curves):
        raise ValueError(f"{purpose} takes one loop at a time; select one along {extra[0]!r}.")
    return averaged(usable(judged(split(curves, end_systole, end_diastole))))


def instant(loop: xr.Dataset, beat: Beat) -> xr.Variable:
    """A beat's end-systole on its loop's clock. The beat may have wrapped around the loop's end."""
    times, time = loop.variables["time"].values, beat.start + beat.end_systole
    step = np.median(np.diff(times))
    if time > times[-1] + step / 2:
        time -= times[-1] - times[0] + step
    nearest = times[np.abs(times - time).argmin()]  # so that rounding does not defeat .sel()
    return xr.Variable((), nearest if abs(nearest - time) < 1e-6 else time, loop["time"].attrs)


def _own(given: Times, loop: xr.Dataset) -> Times:
    if not isinstance(given, xr.DataArray):
        return given
    return given.sel({dim: loop[dim].values for dim in given.dims if dim in loop.coords and not loop[dim].ndim})
