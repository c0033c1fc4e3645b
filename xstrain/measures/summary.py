"""The indices that clinics report, as one row for each loop or each beat."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xarray as xr

from xstrain.coordinates import DIRECTIONS
from xstrain.geometry.terms import LAYERS
from xstrain.measures.annulus import AnnulusMeasure
from xstrain.measures.atrium import at_its_fullest
from xstrain.measures.beat import CLOCK_ATTRS, Beat, Times, known_mean, on_beats_of, timeless
from xstrain.measures.beat_row import beat_row, constant_arrays
from xstrain.measures.definitions import described
from xstrain.measures.dyssynchrony import segment_times_to_peak
from xstrain.measures.frames import FrameMeasure, checked_motion, has_spacing, measure, with_notes
from xstrain.measures.limits import NO_LONG_AXIS, NO_TWIST, has_thick_slices, is_tracked_cine, possible
from xstrain.measures.notes import INDEX_NOTES, loop_notes
from xstrain.measures.pooling import DESCRIPTORS, as_list, global_quality, without
from xstrain.measures.regions import Regions
from xstrain.measures.rhythm import numbered, reviewed
from xstrain.measures.segments import StrainMeasure, accepting, division, shown
from xstrain.measures.strains import TIMING_SIGNALS
from xstrain.measures.thickness import MeanThicknessMeasure
from xstrain.measures.timing import counted, each_loop, instant, loop_dims
from xstrain.measures.timing_signal import timing_measures
from xstrain.measures.twist import RotationMeasure, unknown_rotation, with_twist
from xstrain.measures.volumes import NO_RIGHT_VENTRICLE, has_traced_wall, mean_row, size_measures
from xstrain.options import choose
from xstrain.schema import chamber_of, is_motion


class MeasuredView(NamedTuple):
    """One view's results, with what `patient_indices` needs to combine it with others."""

    curves: xr.Dataset  # its segments, or its global strain if it has none
    indices: xr.Dataset
    phases: list[tuple[float, float]]  # end-diastole and end-systole of each beat that counts, on the loop's clock
    truncated: bool  # the loop stops or freezes before end-systole
    discs: np.ndarray | None  # in mm, at those two phases, where an apical view has a volume
    times_to_peak: dict[int, float]  # of longitudinal strain, by segment


def indices(
    result: xr.Dataset,
    *,
    layer: str | None = None,
    exclude: Collection[int] = (),
    accept: Collection[int] = (),
    exclude_beats: Collection[int] = (),
    accept_beats: Collection[int] = (),
    end_systole: Times = None,
    end_diastole: Times = None,
) -> xr.Dataset:
    """Global strain, ejection, wall thickness, twist and dyssynchrony: a row for each loop, averaged over its beats.

    A beat that is ectopic, or whose track was lost, is left out. An index that this loop cannot support is NaN or
    absent, and `notes` says why.

    Parameters
    ----------
    result
        A motion, which gives all that its view can show; or segments, which give what needs only strain.
    layer
        As in `ahasegments`. By default, the whole wall.
    exclude
        Segments to leave out of global strain and dyssynchrony.
    accept
        Segments to count as measured, whatever their quality, once you have seen that they follow the wall.
    exclude_beats, accept_beats
        Beats to leave out, or to keep although they were found faulty. They are numbered as in `beat_indices`.
    end_systole, end_diastole
        Times on the `time` axis, to use instead of those that are found from the cavity's size.

    Returns
    -------
    xarray.Dataset
        One variable for each index, with its `units`, `layer` and `definition`. `.to_pandas()` makes the table.

    Examples
    --------
    >>> row = xstrain.phantom.simulate("echo", "a4c", frames=8).motion.strain.indices()
    >>> [round(float(row[name])) for name in ("gls", "ejection_fraction", "mapse")]
    [-16, 61, 13]
    """
    curves = _curves(result, 17, layer, exclude, accept)
    return _each_loop(curves, _row, exclude, exclude_beats, accept_beats, end_systole, end_diastole)


def beat_indices(
    result: xr.Dataset,
    *,
    layer: str | None = None,
    exclude: Collection[int] = (),
    accept: Collection[int] = (),
    exclude_beats: Collection[int] = (),
    accept_beats: Collection[int] = (),
    end_systole: Times = None,
    end_diastole: Times = None,
) -> xr.Dataset:
    """The indices of each beat, counted from its own end-diastole.

    Parameters
    ----------
    result, layer, exclude, accept, exclude_beats, accept_beats, end_systole, end_diastole
        As in `indices`.

    Returns
    -------
    xarray.Dataset
        The indices along `beat`, numbered from 1, with each one's `start` time. `used` marks those that `indices`
        averages, and `notes` says why the others are left out.

    Examples
    --------
    >>> each = xstrain.phantom.simulate("echo", "a4c", coverage=2, frames=16).motion.strain.beat_indices()
    >>> each.ejection_fraction.round().values, each.used.values
    (array([61., 61.]), array([ True,  True]))
    """
    curves = _curves(result, 17, layer, exclude, accept)
    return _each_loop(curves, _rows, exclude, exclude_beats, accept_beats, end_systole, end_diastole)


def measure_view(
    motion: xr.Dataset,
    *,
    model: int = 17,
    layer: str = "wall",
    exclude: Collection[int] = (),
    accept: Collection[int] = (),
    exclude_beats: Collection[int] = (),
    accept_beats: Collection[int] = (),
    end_systole: Times = None,
    end_diastole: Times = None,
    ventricle: MeasuredView | None = None,
) -> MeasuredView:
    """One view's strain curves and indices, from a single pass over its motion.

    Parameters
    ----------
    motion
        Of one loop.
    model
        16, 17 or 18 segments.
    layer, exclude, accept, exclude_beats, accept_beats, end_systole, end_diastole
        As in `indices`.
    ventricle
        For an atrium, what this call gave for the left ventricle in the same frames. Its beats are then the atrium's.

    Returns
    -------
    MeasuredView
        With `curves` and `indices`. `patient_indices` takes it in place of the motion.

    Examples
    --------
    >>> view = xstrain.measures.measure_view(xstrain.phantom.simulate("echo", "a4c", frames=8).motion)
    >>> view.curves.sizes["segment"], round(float(view.indices.gls))
    (7, -16)
    """
    curves, beats = _curves(checked_motion(motion, "A table of indices"), model, layer, exclude, accept), list[Beat]()
    if extra := loop_dims(curves):
        raise ValueError(f"measure_view takes one loop at a time; select one along {extra[0]!r}.")

    def row_of(loop: xr.Dataset, found: list[Beat]) -> xr.Dataset:
        beats.extend(found if ventricle is None else map(at_its_fullest, found))
        return _row(loop, beats)

    if ventricle is not None and not chamber_of(curves).fills_in_systole:
        raise ValueError("ventricle= is for an atrium. A ventricle finds its own beats.")
    timed = curves if ventricle is None else on_beats_of(ventricle.curves, curves)
    row = _each_loop(timed, row_of, exclude, exclude_beats, accept_beats, end_systole, end_diastole)
    used, discs = counted(beats), None
    if "discs" in curves and any(np.isfinite(row.get(name, np.nan)) for name in ("stroke_volume", "la_maximum_volume")):
        discs = known_mean(np.array([[b.values["discs"][0], b.at_end_systole(b.values["discs"])] for b in used]))
    kept = [
        name for name in curves if str(name).startswith((*DIRECTIONS, *DESCRIPTORS, *TIMING_SIGNALS, "whole_cycle"))
    ]
    shown_curves = shown(timeless(curves[kept], [INDEX_NOTES]))
    if used and end_systole is not None and end_diastole is None and ventricle is None:
        shown_curves["end_systole"] = instant(curves, used[0])  # so that whatever is taken from them agrees
    return MeasuredView(
        shown_curves,
        row,
        [(beat.start, float(instant(curves, beat))) for beat in used],
        not used and any(beat.truncation for beat in beats),
        discs,
        mean_row([segment_times_to_peak(beat) for beat in used] or [{}]),
    )


def _curves(
    result: xr.Dataset, model: int, layer: str | None, exclude: Collection[int], accept: Collection[int]
) -> xr.Dataset:
    """Every curve that the indices are taken from, with notes on those that this motion cannot give."""
    if not is_motion(result):
        return _checked_segments(result, layer, accept)
    motion = accepting(checked_motion(result, "A table of indices"), accept, model)
    divided, chamber, layer = division(motion, model, exclude), chamber_of(motion), layer or "wall"
    choose("layer", layer, LAYERS)
    turning = "z" in motion.dims and not unknown_rotation(motion)
    long_axis = "longitudinal" in motion.indexes["direction"] and "height" in motion and has_spacing(motion)

    def measures(anatomy: xr.Dataset) -> list[FrameMeasure]:
        regions = Regions.of_model(anatomy, divided, layer)
        found: list[FrameMeasure] = [StrainMeasure(regions, include=["area"])]
        found += timing_measures(anatomy) if chamber.free_wall_only else size_measures(anatomy)
        if has_traced_wall(anatomy):
            found.append(MeanThicknessMeasure(anatomy, divided))
        if long_axis and not chamber.fills_in_systole:
            found.append(AnnulusMeasure(regions if layer == "wall" else Regions(anatomy)))
        return [*found, *([RotationMeasure(anatomy)] if turning else [])]

    curves, notes = measure(motion, measures), [NO_RIGHT_VENTRICLE * chamber.free_wall_only]
    if divided is None and chamber.aha_segments:
        notes.append("Without landmarks, or a slice's level, there is no twist or dyssynchrony.")
    if turning and is_tracked_cine(motion):
        curves["rotation"], notes = curves["rotation"].where(False), [*notes, NO_TWIST]
    if "annular_excursion" in curves and has_thick_slices(motion):
        curves["annular_excursion"] = curves["annular_excursion"].where(False)
    curves = with_notes(curves, NO_LONG_AXIS * has_thick_slices(motion))
    return with_notes(with_twist(curves) if turning else curves, *notes, key=INDEX_NOTES)


def _checked_segments(segments: xr.Dataset, layer: str | None, accept: Collection[int]) -> xr.Dataset:
    if layer or as_list(accept):
        raise ValueError("These segments are already measured: pass layer= or accept= to ahasegments().")
    strains = [name for name in DIRECTIONS if name in segments and segments[name].attrs.get("units", "%") == "%"]
    if not strains or "segment" not in segments.dims or "weight" not in segments:
        raise ValueError("Indices need a motion, or segments from ahasegments().")
    return segments


def _each_loop(
    curves: xr.Dataset,
    function: Callable[[xr.Dataset, list[Beat]], xr.Dataset],
    exclude: Collection[int],
    exclude_beats: Collection[int],
    accept_beats: Collection[int],
    *instants: Times,
) -> xr.Dataset:
    """`each_loop`, with the user's choice of segments and beats."""
    if left_out := as_list(exclude):
        note = f"Global strain leaves out {numbered('segment', left_out)}, as asked."
        curves = with_notes(without(curves, left_out), note, key=INDEX_NOTES)
    return each_loop(
        curves, lambda loop, beats: function(loop, reviewed(beats, exclude_beats, accept_beats)), *instants
    )


def _row(loop: xr.Dataset, beats: list[Beat]) -> xr.Dataset:
    used, constants = counted(beats), constant_arrays(loop)
    measured = used or [Beat.blank(loop)]
    row = mean_row([beat_row(beat) for beat in measured])
    systole = float(instant(loop, used[0])) if used else np.nan
    if measured[0].timed:
        row |= {
            "end_systole": systole,
            "heart_rate": 60 / float(known_mean(np.array([beat.interval for beat in used]))),
        }
    else:
        row["end_systolic_frame"] = systole
    row, impossible = possible(row, loop.attrs, used[0].end_systole if used and used[0].timed else np.nan)

    row |= {"beats": len(used)} | {name: float(value) for name, value in global_quality(constants).items()}
    if "endocardial_coverage" in constants:
        row["endocardial_coverage"] = float(constants["endocardial_coverage"])
    notes = " ".join([*loop_notes(loop, beats, row), *impossible])
    attrs = {name: value for name, value in loop.attrs.items() if name not in (*CLOCK_ATTRS, "notes", INDEX_NOTES)}
    return described(row | {"notes": notes}, attrs)


def _rows(loop: xr.Dataset, beats: list[Beat]) -> xr.Dataset:
    rows = []
    for beat in beats:
        row = _row(loop, [replace(beat, fault="")]).drop_vars("beats")
        notes = f"Left out: {beat.fault}. " * bool(beat.fault) + row["notes"].item()
        rows.append(row.assign(described({"used": bool(counted([beat])), "notes": notes.strip()}, {}).data_vars))
    if not rows:
        rows = [_row(loop, []).drop_vars("beats").assign(described({"used": False}, {}).data_vars)]
    starts = ("beat", [beat.start for beat in beats] or [np.nan], loop["time"].attrs)
    return xr.concat(rows, "beat", data_vars="all").assign_coords(beat=np.arange(1, len(rows) + 1), start=starts)
