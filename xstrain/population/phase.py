"""Cardiac phase: the clock that hearts with different rates and frame counts share."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xstrain.coordinates import UNCALIBRATED, units
from xstrain.measures.beat import split, timing_signals
from xstrain.measures.resampling import resampled, retimed
from xstrain.measures.segments import curves_of
from xstrain.measures.timing import loop_dims, one_beat, separable, usable
from xstrain.measures.views import require_alike

END_SYSTOLE = 0.4  # its phase. It is fixed, so that cohorts aligned apart can be compared.
PHASES = np.arange(41) / 40


def align(
    subjects: Mapping[Hashable, xr.Dataset] | Iterable[xr.Dataset] | xr.Dataset,
    *,
    group: Mapping[Hashable, Hashable] | Iterable[Hashable] | None = None,
    end_systole: Mapping[Hashable, float] | None = None,
) -> xr.Dataset:
    """Join subjects along `subject`, with `phase` in place of time: 0 and 1 at end-diastole, 0.4 at end-systole.

    Several beats are averaged. A loop that is not a whole beat is NaN after end-systole, as the length of its
    diastole is unknown. The coordinate `time` keeps each subject's seconds since end-diastole.

    Parameters
    ----------
    subjects
        Motions, segments or any other measure over time: by name, in a list, or along a `subject` dim.
    group
        A label for each subject, by name or in order, so that `.groupby("group")` works.
    end_systole
        By name, times to use instead of those that are found.

    Returns
    -------
    xarray.Dataset
        The curves along `subject` and `phase`.

    Examples
    --------
    >>> from xstrain.phantom import random_heart, simulate
    >>> healthy = [simulate("cine", "sax", random_heart(seed=n), frames=8).segments for n in range(5)]
    >>> cohort = xstrain.population.align(healthy)
    >>> cohort.circumferential.dims
    ('subject', 'phase', 'segment')
    """
    named, given = _named(subjects), {} if end_systole is None else dict(end_systole)
    if unknown := given.keys() - named.keys():
        raise ValueError(f"end_systole names subjects that are not in the cohort: {sorted(map(str, unknown))}.")
    labels = None if group is None else _labels(group, list(named))
    parts = []
    for name, subject in named.items():
        try:
            parts.append(phased(subject, given.get(name)))
        except ValueError as error:
            raise ValueError(f"Subject {name!r}: {error}") from error
    require_alike(parts, "subjects")
    if len({"segment" in part.dims for part in parts}) > 1:
        raise ValueError("Only some subjects have segments. Give them all landmarks, or align their global_strain().")

    names = {
        n: name
        for part in parts
        if "segment_name" in part.coords and "segment" in part.dims
        for n, name in part["segment_name"].to_series().items()
    }
    parts = [part.drop_vars("segment_name", errors="ignore").reset_coords("time") for part in parts]
    shared = set.intersection(*(set(part.coords) for part in parts))
    parts = [part.drop_vars(set(part.coords) - shared) for part in parts]
    cohort = xr.concat(
        parts, "subject", data_vars="all", coords="all", join="outer", combine_attrs="drop_conflicts"
    ).set_coords("time")
    cohort = cohort.assign_coords(subject=_index(list(named)))
    if names:
        cohort.coords["segment_name"] = ("segment", np.array([names[n] for n in cohort["segment"].values], object))
    return cohort if labels is None else cohort.assign_coords(group=("subject", _index(labels)))


def phased(result: xr.Dataset, end_systole: float | None = None) -> xr.Dataset:
    """One subject's average beat along `phase`."""
    beat = one_beat(result, "Aligning", end_systole)
    curves = retimed(beat, PHASES, END_SYSTOLE, 1.0, same_units=False)
    times = np.interp(PHASES, [0, END_SYSTOLE, 1], [0, beat.end_systole, beat.period])
    times[PHASES == END_SYSTOLE] = beat.end_systole
    times *= np.nan if units(beat.curves, "time") in UNCALIBRATED else 1
    curves = curves.rename(time="phase").assign_coords(phase=PHASES, time=("phase", times, {"units": "s"}))
    return curves.drop_vars(["subject", "z"], errors="ignore")


def on_clock(phase_curves: xr.Dataset, result: xr.Dataset) -> xr.Dataset:
    """Curves along `phase`, such as a normal range, at one loop's frames. Beyond its beats they are NaN.

    Parameters
    ----------
    phase_curves
        Along `phase`.
    result
        The loop's motion, or a measure of it along `time`.

    Returns
    -------
    xarray.Dataset
        The curves along the loop's `time`.

    Examples
    --------
    >>> from xstrain.phantom import random_heart, simulate
    >>> healthy = [simulate("cine", "sax", random_heart(seed=n), frames=8).segments for n in range(5)]
    >>> cohort = xstrain.population.align(healthy)
    >>> normal = xstrain.population.normal_range(cohort)
    >>> xstrain.population.on_clock(normal, healthy[0]).sizes["time"]
    8
    """
    loop = curves_of(result, "Phase").compute()
    if extra := loop_dims(loop):
        raise ValueError(f"Each loop has its own clock; select one along {extra[0]!r}.")
    beats, times = usable(split(timing_signals(loop))), loop["time"].values
    length = times[-1] - times[0] + np.median(np.diff(times))
    phases = np.full(len(times), np.nan)
    for beat in beats:
        elapsed = times - beat.start
        if beat.start + beat.times[-1] > times[-1] + 1e-6:  # it wraps around the loop's end
            elapsed = np.where(elapsed < -1e-6, elapsed + length, elapsed)
        inside = (elapsed > -1e-6) & (elapsed < (beat.period if beat.complete else beat.end_systole) + 1e-6)
        knots = slice(2 + beat.complete)
        phases[inside] = np.interp(
            elapsed[inside], [0, beat.end_systole, beat.period][knots], [0, END_SYSTOLE, 1][knots]
        )
    curves = resampled(phase_curves.drop_vars("time", errors="ignore").rename(phase="time"), phases)
    return curves.assign_coords(time=loop.variables["time"])


def _named(subjects: Mapping[Hashable, xr.Dataset] | Iterable[xr.Dataset] | xr.Dataset) -> dict[Hashable, xr.Dataset]:
    if isinstance(subjects, xr.Dataset):
        if "subject" not in subjects.dims:
            raise ValueError("Pass several subjects: a mapping from names, a list, or a Dataset with a 'subject' dim.")
        names = subjects["subject"].values.tolist()
        if len(set(names)) < len(names):
            raise ValueError("Each subject needs a name of its own, but some are repeated.")
        curves = separable(curves_of(subjects, "Aligning"))
        subjects = {name: curves.isel(subject=index) for index, name in enumerate(names)}
    named: dict[Hashable, Any] = dict(subjects.items() if isinstance(subjects, Mapping) else enumerate(subjects))
    if not named or not all(isinstance(subject, xr.Dataset) for subject in named.values()):
        raise ValueError("A cohort needs at least one subject, and each must be a motion or a measure of one.")
    return named


def _labels(group: Mapping[Hashable, Hashable] | Iterable[Hashable], names: list[Hashable]) -> list[Hashable]:
    if isinstance(group, Mapping | pd.Series):
        labels = dict(group.items())
        if missing := [name for name in names if name not in labels]:
            raise ValueError(f"group has no label for {missing}.")
        return [labels[name] for name in names]
    ordered = [group] * len(names) if isinstance(group, str) else list(group)
    if len(ordered) != len(names):
        raise ValueError(f"group has {len(ordered)} labels for {len(names)} subjects.")
    return list(ordered)


def _index(labels: list[Hashable]) -> np.ndarray:
    return np.array(labels, object if any(isinstance(label, str) for label in labels) else None)
