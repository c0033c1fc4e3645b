"""Why a loop's indices are missing, and what a reader should know of the rest."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from xstrain.coordinates import DIRECTIONS
from xstrain.measures import uncertainty
from xstrain.measures.atrium import FUSED
from xstrain.measures.beat import NO_BEAT, Beat
from xstrain.measures.beat_row import constant_arrays, lacks_roof
from xstrain.measures.pooling import measured_share, weights
from xstrain.measures.rhythm import numbered, rhythm_notes
from xstrain.measures.strains import BRIDGED
from xstrain.measures.timing import counted
from xstrain.measures.volumes import size_notes

INDEX_NOTES = "index_notes"  # an attribute of curves, with notes that concern their indices alone
NEARLY_WHOLE = 0.85  # the share of the wall that can be measured without a note


def loop_notes(loop: xr.Dataset, beats: list[Beat], row: Mapping[str, float]) -> list[str]:
    """The notes on a row of indices, the gravest first."""
    used = counted(beats)
    withheld, bridged = _coverage_notes(loop, row["coverage"])
    if used:
        timing = _timing_notes(used, row)
    else:
        timing = [] if withheld or (beats and beats[0].fault) else [beats[0].truncation if beats else NO_BEAT]
    carried = [loop.attrs.get(key, "") for key in ("image_note", "notes", INDEX_NOTES)]
    withheld = loop.attrs.get("tracing_note", withheld)
    return [note for note in (withheld, *rhythm_notes(beats), *timing, bridged, *size_notes(loop), *carried) if note]


def _coverage_notes(loop: xr.Dataset, share: float) -> tuple[str, str]:
    """Why global strain is withheld, or else how it was bridged."""
    weight, coverage = weights(constant_arrays(loop))
    bridges = any(
        name + BRIDGED in loop and np.isfinite(loop.variables[name + BRIDGED].values).any() for name in DIRECTIONS
    )
    remedy = "Look at the tracking: retrace the wall, or pass accept= with the segments that follow it."
    if bridges and share < uncertainty.MIN_BRIDGED_COVERAGE:
        return f"Only {share:.0%} of the wall was measured, too little for global strain. {remedy}", ""
    if not bridges and measured_share(weight, coverage).sum() < uncertainty.MIN_COVERAGE * weight.sum():
        return f"Less than half of the wall lies in segments that were measured. {remedy}", ""
    lost = loop.variables["segment"].values[(weight > 0) & (coverage < uncertainty.MIN_COVERAGE)].tolist()
    if share >= NEARLY_WHOLE and not lost:
        return "", ""
    where = f", mostly in {numbered('segment', lost)}," if lost and "model" in loop.attrs else ""
    effect = "bridges it, with a wider interval" if bridges else "describes only the rest"
    return "", f"{1 - share:.0%} of the wall{where} was not measured; global strain {effect}."


def _timing_notes(beats: list[Beat], row: Mapping[str, float]) -> list[str]:
    first = beats[0]
    unknown = "late diastolic rate" if np.isfinite(first.rr_interval) else "heart rate or late diastolic rate"
    gaps = [np.isnan(first.values[name]) for name in DIRECTIONS if name in first.values]
    reasons = {
        "The wall is already contracting fast in the first frame. If that is after end-diastole, strain and ejection "
        "are understated.": first.starts_late and "lasr" not in row,  # an atrium relaxes at once
        "The cavity is far from its end-diastolic size where the beat starts. Check the R waves, or end_diastole=.": (
            not first.starts_full
        ),
        "The cavity is far from full at the R waves, as when a scan is gated by the pulse, so end-diastole was found "
        "from its size.": first.mistimed,
        "The cavity ends fuller than it began: the track drifted, or the loop starts after end-diastole. Strain may be "
        "understated, so its interval is wider.": first.overfills,
        "Some views end before the beat does, so their segments have no whole-beat peaks or timing.": any(
            (gap[-2] & ~gap[0]).any() for gap in gaps
        ),
        "The loop ends before filling, so there are no whole-beat peaks or diastolic rates.": not first.relaxes,
        f"The loop is not a whole beat, so there is no {unknown}.": first.relaxes and not first.complete,
        "The heart rate is that of the R waves, but the wall beats at another.": any(
            abs(beat.period - beat.rr_interval) > 2 * np.diff(beat.times).max() for beat in beats if not beat.clipped
        ),
        "Without frame times there are no rates or delays.": not first.timed,
        f"Strain is counted from end-diastole at time {first.start:g}, not from the reference frame.": len(beats) == 1
        and not first.at_reference,
        "The atrium's roof lies outside the image, so its strain is that of the side walls. Record a deeper view.": (
            "lasr" in row and lacks_roof(first)
        ),
        FUSED: first.complete and np.isfinite(row.get("lasr", np.nan)) and np.isnan(row["lasct"]),
    }
    return [note for note, applies in reasons.items() if applies]
