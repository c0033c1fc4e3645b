"""The indices of one beat."""

import numpy as np
import xarray as xr

from xstrain.measures.atrium import atrial_strain
from xstrain.measures.beat import Beat
from xstrain.measures.definitions import GLOBALS, INDICES
from xstrain.measures.dyssynchrony import dyssynchrony
from xstrain.measures.extremes import curve_peaks
from xstrain.measures.pooling import Arrays, global_mean, global_sd
from xstrain.measures.thickness import thickness_indices
from xstrain.measures.volumes import is_summed_stack, size_indices
from xstrain.schema import chamber_of

ROOFLESS_ERROR = 0.3  # of reservoir strain: the roof is about this share of the atrial wall, and may not stretch at all
_TURNING = {
    "twist": {"end_systolic": "twist", "peak": "peak_twist"},
    "torsion": {"end_systolic": "torsion"},
    "twist_velocity": {"systolic": "twisting_rate", "early_diastolic": "untwisting_rate"},
}


def constant_arrays(loop: xr.Dataset) -> dict[str, np.ndarray]:
    """What one loop holds apart from its curves."""
    variables = {str(name): loop.variables[name] for name in loop.data_vars}
    return {name: variable.values for name, variable in variables.items() if "time" not in variable.dims}


def beat_row(beat: Beat) -> dict[str, float]:
    """Every index that the beat's curves can give."""
    arrays, chamber, row = constant_arrays(beat.loop) | beat.values, chamber_of(beat.loop), dict[str, float]()
    for direction in GLOBALS:
        if direction in beat.values and beat.unit(direction) == "%":
            row |= _strain_indices(beat, arrays, direction)
    if "gls" in row and chamber.fills_in_systole:
        row |= _atrial_indices(beat, arrays, row)
    if "gls" in row and chamber.free_wall_only:
        row |= {"rvfwls" + suffix: row["gls" + suffix] for suffix in ("", "_uncertainty") if "gls" + suffix in row}
    for curve, names in _TURNING.items():
        if curve in beat.values:
            found = curve_peaks(beat, curve, beat.values[curve])
            row |= {name: found[kind][0].item() for kind, name in names.items()}
    row |= dyssynchrony(beat, arrays) | size_indices(beat)
    if is_summed_stack(beat.loop):
        row |= dict.fromkeys(row.keys() & {"ejection_fraction", "end_systolic_volume", "stroke_volume"}, np.nan)

    if "annular_excursion" in beat.values:
        name = "tapse" if chamber.free_wall_only else "mapse"
        row[name] = float(beat.at_end_systole(beat.values["annular_excursion"]))
    row |= thickness_indices(beat)
    if "wall_thickening" in row and np.isnan(row["grs"]):  # too little was measured
        row["wall_thickening"] = np.nan
    return row


def lacks_roof(beat: Beat) -> bool:
    """Whether the far end of the chamber lies outside the image."""
    return bool(beat.loop.variables.get("cut_off", False))


def _strain_indices(beat: Beat, arrays: Arrays, direction: str) -> dict[str, float]:
    short, curve = GLOBALS[direction], global_mean(arrays, direction)
    found = {kind: peak.item() for kind, (peak, _) in curve_peaks(beat, direction, curve).items()}
    row = {short: found.pop("end_systolic")}
    if f"{direction}_uncertainty" in arrays and np.isfinite(row[short]):
        # Up to all of the strain that is left where the cavity is fullest may be missing from systole.
        missed = curve[beat.size.argmax()] / 2 if beat.overfills else 0
        row[f"{short}_uncertainty"] = float(np.hypot(global_sd(arrays, direction, beat.loop.attrs), missed))
    elif f"{direction}_uncertainty" in arrays:
        row[f"{short}_uncertainty"] = np.nan
    named = {f"{short}_{kind}": value for kind, value in found.items()}
    return row | {name: named[name] for name in INDICES if name in named}


def _atrial_indices(beat: Beat, arrays: Arrays, row: dict[str, float]) -> dict[str, float]:
    found = atrial_strain(beat, global_mean(arrays, "longitudinal"))
    if "gls_uncertainty" in row:
        unseen = ROOFLESS_ERROR * found["lasr"] * lacks_roof(beat)
        found["lasr_uncertainty"] = float(np.hypot(row["gls_uncertainty"], unseen))
    return found
