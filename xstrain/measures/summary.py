"""The indices that clinics report, as one row for each loop."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from xstrain.coordinates import DIRECTIONS, UNCALIBRATED, units
from xstrain.geometry.terms import LAYERS
from xstrain.measures import trust
from xstrain.measures.beat import NO_BEAT, NO_END_SYSTOLE, Beat, Times, timed_names, timeless
from xstrain.measures.clocks import mean_of
from xstrain.measures.dyssynchrony import dyssynchrony
from xstrain.measures.extremes import beat_peaks
from xstrain.measures.frames import Gauge, checked_motion, measure
from xstrain.measures.pace import pace_gauges
from xstrain.measures.pooling import DESCRIPTORS, pooled, without
from xstrain.measures.regions import Regions
from xstrain.measures.segments import StrainGauge, division, shown
from xstrain.measures.strains import PACES
from xstrain.measures.timing import each_loop, instant
from xstrain.measures.twist import RotationGauge, unknown_rotation, with_twist
from xstrain.measures.volumes import NO_RIGHT_VENTRICLE, ejection, size_gauges, size_notes
from xstrain.options import choose

GLOBALS = {"longitudinal": "gls", "circumferential": "gcs", "radial": "grs", "area": "gas"}
_KINDS = {
    "end_systolic": "end-systolic global {} strain",
    "uncertainty": "standard deviation of global {} strain",
    "peak_systolic": "peak systolic global {} strain",
    "peak": "peak global {} strain",
    "post_systolic_index": "post-systolic index of global {} strain",
    "time_to_peak": "time to peak global {} strain",
    "systolic_rate": "peak systolic {} strain rate",
    "early_diastolic_rate": "peak early diastolic {} strain rate",
    "late_diastolic_rate": "peak late diastolic {} strain rate",
}
_TURNING = {
    "twist_end_systolic": "twist",
    "twist_peak": "peak_twist",
    "torsion_end_systolic": "torsion",
    "twist_velocity_systolic": "twisting_rate",
    "twist_velocity_early_diastolic": "untwisting_rate",
}


def indices(
    result: xr.Dataset,
    *,
    layer: str | None = None,
    exclude: Collection[int] = (),
    end_systole: Times = None,
    end_diastole: Times = None,
) -> xr.Dataset:
    """Global strain, ejection, twist and dyssynchrony: one row for each subject, averaged over its beats.

    A motion gives all that its view can show, and segments give what needs only strain. An index that this loop
    cannot support is NaN or absent, and `notes` says why. `.to_pandas()` makes the table.

    Parameters
    ----------
    layer
        As in `ahasegments`. By default, the whole wall.
    exclude
        Segments to leave out of global strain and dyssynchrony.
    end_systole, end_diastole
        Times on the `time` axis, to use instead of those that are found from the cavity's size.
    """
    notes: list[str] = []
    if "displacement" in result:
        result, notes = _survey(result, 17, layer or "wall", exclude)
    elif layer:
        raise ValueError("These segments are already measured: pass layer= to ahasegments().")
    strains = [name for name in DIRECTIONS if name in result and result[name].attrs.get("units", "%") == "%"]
    if not strains or "segment" not in result.dims or "weight" not in result:
        raise ValueError("Indices need a motion, or segments from ahasegments().")
    return each_loop(result, partial(_row, exclude=exclude, notes=notes), end_systole, end_diastole)


def curves_and_indices(motion: xr.Dataset, *, model: int = 17, layer: str = "wall") -> tuple[xr.Dataset, xr.Dataset]:
    """A motion's `curves_of`, and the indices of those same curves, from one pass over it."""
    found, notes = _survey(motion, model, layer)
    kept = [name for name in found if str(name).startswith((*DIRECTIONS, *DESCRIPTORS, *PACES, "whole_cycle"))]
    return shown(found[kept]), each_loop(found, partial(_row, exclude=(), notes=notes))


def _survey(motion: xr.Dataset, model: int, layer: str, exclude: Collection[int] = ()) -> tuple[xr.Dataset, list[str]]:
    """Every curve that the indices are taken from, and notes on those that this motion cannot give."""
    motion = checked_motion(motion, "A table of indices")
    divided, chamber = division(motion, model, exclude), motion.attrs.get("chamber", "lv")
    choose("layer", layer, LAYERS)
    turning = "z" in motion.dims and not unknown_rotation(motion)

    def gauges(still: xr.Dataset) -> list[Gauge]:
        strain = StrainGauge(Regions.of_model(still, divided, layer), include=["area"])
        cavity = pace_gauges(still) if chamber == "rv" else size_gauges(still)
        return [strain, *cavity, *([RotationGauge(still)] if turning else [])]

    curves = measure(motion, gauges)
    notes = [NO_RIGHT_VENTRICLE] * (chamber == "rv")
    if divided is None and chamber == "lv":
        notes.append("Without landmarks, or a slice's level, there is no twist or dyssynchrony.")
    return with_twist(curves) if turning else curves, notes


def _row(loop: xr.Dataset, beats: list[Beat], exclude: Collection[int], notes: list[str]) -> xr.Dataset:
    reached = [beat for beat in beats if np.isfinite(beat.end_systole)]
    parts = [_of_beat(beat, exclude) for beat in reached or [_blank(loop)]]
    row = mean_of(parts, [str(name) for name in parts[0].data_vars]).assign(ejection(loop, reached).data_vars)
    row["end_systole"] = instant(loop, reached[0]) if reached else xr.Variable((), np.nan, loop["time"].attrs)
    if units(loop, "time") not in UNCALIBRATED:
        period = np.mean([np.nan_to_num(beat.rr_interval, nan=beat.period) for beat in reached] or np.nan)
        row["heart_rate"] = xr.Variable((), 60 / period, {"units": "1/min"})
    else:
        row["end_systolic_frame"] = row.variables["end_systole"]
        row = row.drop_vars("end_systole")

    overall = pooled(loop.drop_dims("time"), exclude)
    row = row.assign(beats=len(reached), quality=overall.variables["quality"], coverage=overall.variables["coverage"])
    if "endocardial_coverage" in loop:
        row["endocardial_coverage"] = loop.variables["endocardial_coverage"]
    row["notes"] = xr.Variable(
        (), np.array(" ".join([*_notes(loop, beats, overall), *size_notes(loop), *notes]), object)
    )
    for name in row.data_vars:
        row.variables[name].attrs = {"long_name": str(name).replace("_", " ")} | row.variables[name].attrs
    return timeless(row.assign_attrs(loop.attrs))


def _of_beat(beat: Beat, exclude: Collection[int]) -> xr.Dataset:
    """The indices of strain and twist in one beat."""
    curves = beat.curves.drop_dims("level", errors="ignore")
    sizes = [name for name in ("volume", "area") if name in curves and curves[name].attrs["units"] != "%"]
    curves = curves.drop_vars(sizes)
    overall = pooled(curves, exclude)
    found = overall.drop_dims("time").assign(beat_peaks(replace(beat, curves=overall)).data_vars).variables
    row = {}
    for direction, short in GLOBALS.items():
        for kind, long_name in _KINDS.items():
            if (value := found.get(f"{direction}_{kind}")) is not None:
                name = short if kind == "end_systolic" else f"{short}_{kind}"
                row[name] = xr.Variable((), value.data, value.attrs | {"long_name": long_name.format(direction)})
    row |= {name: found[source] for source, name in _TURNING.items() if source in found}
    return xr.Dataset(row | dyssynchrony(replace(beat, curves=without(curves, exclude))))


def _blank(loop: xr.Dataset) -> Beat:
    """A beat of NaN, so that a loop without one still has every column."""
    curves = loop.isel(time=[0, 0]).assign_coords(time=("time", [0.0, 1.0], loop["time"].attrs))
    names = [*timed_names(curves), *(name for name in curves if str(name).endswith("_uncertainty"))]
    blanks = {name: curves.variables[name].copy(data=np.nan * curves[name].values) for name in names}
    return Beat(curves.assign(blanks), 0.0, 1.0, complete=False, relaxes=False, at_reference=True)


def _notes(loop: xr.Dataset, beats: list[Beat], overall: xr.Dataset) -> list[str]:
    """Why indices are missing, and what a reader should know of the rest."""
    unmeasured = ["Less than half of the wall lies in segments that were measured."]
    notes = unmeasured if overall["coverage"] < trust.ENOUGH else []
    if not beats or np.isnan(beats[0].end_systole):
        return notes or [NO_END_SYSTOLE if beats else NO_BEAT]
    first = beats[0]
    unknown = "late diastolic rate" if np.isfinite(first.rr_interval) else "heart rate or late diastolic rate"
    gaps = [np.isnan(first.curves[name].transpose("time", ...).values) for name in DIRECTIONS if name in loop]
    reasons = {
        "The wall is already contracting fast in the first frame. If that is after end-diastole, strain and ejection "
        "are understated.": first.starts_late,
        "The cavity is far from its end-diastolic size where the beat starts. Check the R waves, or end_diastole=.": (
            not first.starts_full
        ),
        "Some views end before the beat does, so their segments have no whole-beat peaks or timing.": any(
            (gap[-2] & ~gap[0]).any() for gap in gaps
        ),
        "The loop ends before filling, so there are no whole-beat peaks or diastolic rates.": not first.relaxes,
        f"The loop is not a whole beat, so there is no {unknown}.": first.relaxes and not first.complete,
        "The heart rate is that of the R waves, but the wall beats at another.": any(
            abs(beat.period - beat.rr_interval) > 2 * np.diff(beat.times).max() for beat in beats
        ),
        "Without frame times there are no rates or delays.": units(loop, "time") in UNCALIBRATED,
        f"Strain is counted from end-diastole at time {first.start:g}, not from the reference frame.": len(beats) == 1
        and not first.at_reference,
    }
    return notes + [note for note, applies in reasons.items() if applies]
