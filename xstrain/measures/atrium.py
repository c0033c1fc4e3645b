"""The three phases of left atrial strain, counted from ventricular end-diastole, or the R wave."""

from dataclasses import replace

import numpy as np

from xstrain.measures.beat import Beat

LATE = 0.25  # the last share of a beat, in which the atrium contracts fastest
DIASTASIS = 0.5  # of that speed: emptying must slow to this between the two waves, or they have fused
ONSET = 0.15  # of that speed: contraction starts where emptying is first faster

FUSED = "No atrial contraction stands apart from early emptying, so there is no conduit or contraction strain."


def atrial_strain(beat: Beat, strain: np.ndarray) -> dict[str, float]:
    """Reservoir, conduit and contraction strain, all positive, from one beat of global longitudinal strain."""
    reservoir = float(np.fmax.reduce(strain))
    contraction = float(strain[onset]) if (onset := _contraction_onset(beat, strain)) else np.nan
    return {"lasr": reservoir, "lascd": reservoir - contraction, "lasct": contraction}


def at_its_fullest(beat: Beat) -> Beat:
    """A ventricle's beat, as the atrium has it: that fills until the mitral valve opens, some time after ejection."""
    size = beat.values["cavity_change"]
    if np.isnan(beat.end_systole) or np.isnan(size[1:]).all():
        return beat
    return replace(beat, end_systole=float(beat.times[1 + np.nanargmax(size[1:])]))


def _contraction_onset(beat: Beat, strain: np.ndarray) -> int | None:
    """The last frame before the late wave of emptying, if the beat is whole and has one."""
    if not beat.complete or beat.clipped or not np.isfinite(strain).all():
        return None
    emptying, peak = -np.diff(strain) / np.diff(beat.times), int(strain.argmax())
    late = np.flatnonzero(beat.times[1:] > (1 - LATE) * beat.period)
    onset = fastest = int(late[emptying[late].argmax()])
    if fastest <= peak + 1 or emptying[fastest] <= 0:
        return None
    early = peak + int(emptying[peak : max(late[0], peak + 1)].argmax())
    slowest = early + int(emptying[early : fastest + 1].argmin())
    if emptying[slowest] > DIASTASIS * emptying[fastest]:
        return None
    while onset > slowest + 1 and emptying[onset - 1] > ONSET * emptying[fastest]:
        onset -= 1
    return onset if strain[onset] > 0 else None
