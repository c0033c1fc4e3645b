"""The cavity's volume or area over time, and how much of it is ejected."""

import numpy as np
import xarray as xr

from xstrain.coordinates import UNCALIBRATED, require_calibrated, space_dims, units
from xstrain.geometry.terms import APICAL_VIEWS
from xstrain.measures.beat import Beat, Times
from xstrain.measures.cavity import DISCS, CavityGauge
from xstrain.measures.clocks import on_one_clock
from xstrain.measures.frames import Gauge, checked_motion, measure
from xstrain.measures.pace import OUTLINED, endocardial_coverage, stand_in
from xstrain.measures.timing import each_loop, one_beat

NO_RIGHT_VENTRICLE = "The right ventricle has no area or volume, because only its free wall is tracked."
_RATIOS = {"volume": "ejection_fraction", "area": "fractional_area_change"}
_DISCS = ["length", *(f"width_{n}" for n in range(DISCS))]


def volume(
    motion: xr.Dataset, other: xr.Dataset | None = None, *, end_systole: Times = None, end_diastole: Times = None
) -> xr.Dataset:
    """The size of the cavity inside the tracked endocardium.

    A volume is measured directly, and an apical view of the left ventricle by the method of discs. Short-axis slices
    give no volume, because they do not see the ventricle shorten. If less than 85% of the endocardium was
    measured, or the cavity was cropped, sizes are NaN. Without a pixel spacing there are only the ratios. An atrium's
    ratios are shares of its size at end-systole, when it is largest. The right ventricle is refused.

    Parameters
    ----------
    other
        The other one of the four- and two-chamber views, for the biplane method. Its beat is stretched to match the
        first's, and the result is that one beat.
    end_systole, end_diastole
        Times on the first motion's `time` axis, to use instead of those that are found.

    Returns
    -------
    volume, end_diastolic_volume, end_systolic_volume, ejection_fraction
        In mL and percent.
    area, end_diastolic_area, end_systolic_area, fractional_area_change
        Of a slice, in cm² and percent. A stack's is the sum over its slices.
    endocardial_coverage
        The share of the endocardium that was measured; of two views, the smaller.
    """
    motion = checked_motion(motion, "Volume")
    if motion.attrs.get("chamber") == "rv":
        raise ValueError(f"{NO_RIGHT_VENTRICLE} Use global_strain().")
    if other is None:
        curves = measure(motion, size_gauges)
    else:
        curves = _biplane(motion, checked_motion(other, "Volume"), end_systole, end_diastole)
        end_systole = end_diastole = None
    if "time" in curves.dims:
        ends = each_loop(curves, ejection, end_systole, end_diastole)
        curves = curves.assign(ends.data_vars)
    return curves.drop_vars([name for name in _RATIOS if name in curves and "pixel" in curves[name].attrs["units"]])


def ejection(loop: xr.Dataset, beats: list[Beat]) -> xr.Dataset:
    """The sizes at the two ends of systole and their ratio, averaged over the beats."""
    result = {}
    for name in (name for name in _RATIOS if name in loop and loop[name].attrs["units"] != "%"):
        ends = [np.interp([0, beat.end_systole], beat.times, beat.curves[name].values) for beat in beats]
        diastolic, systolic = np.transpose(ends or [[np.nan, np.nan]])
        full, empty = (systolic, diastolic) if loop.attrs.get("chamber") == "la" else (diastolic, systolic)
        result[_RATIOS[name]] = xr.Variable((), 100 * np.mean(1 - empty / full), {"units": "%"})
        if "pixel" not in (unit := loop[name].attrs["units"]):
            for end, sizes in (("diastolic", diastolic), ("systolic", systolic)):
                attrs = {"units": unit, "long_name": f"end-{end} {loop[name].attrs.get('long_name', name)}"}
                result[f"end_{end}_{name}"] = xr.Variable((), sizes.mean(), attrs)
    return xr.Dataset(result)


def size_notes(loop: xr.Dataset) -> list[str]:
    """Why the cavity of a loop has no size."""
    if "endocardial_coverage" not in loop:
        return []
    if (share := float(loop["endocardial_coverage"])) < OUTLINED:
        return [f"Cavity size and ejection need {OUTLINED:.0%} of the endocardium; {int(100 * share)}% was measured."]
    unknown = any(loop[name].isnull().all() for name in _RATIOS if name in loop and "segment" not in loop[name].dims)
    return ["The cavity is cropped or has no valve, so its size and ejection are missing."] * unknown


def size_gauges(still: xr.Dataset, discs: bool = False) -> list[Gauge]:
    """What measures the cavity, and times the beat."""
    coverage = endocardial_coverage(still)
    return [SizeGauge(still, coverage, discs), *stand_in(still, coverage)]


class SizeGauge(CavityGauge):
    """The cavity's volume and area as well as its change; with `discs`, also its length and widths."""

    def __init__(self, still: xr.Dataset, coverage: float, discs: bool) -> None:
        super().__init__(still)
        self._solid, self._keeps_discs = len(space_dims(still)) == 3, discs
        self._calibrated = units(still, "x") not in UNCALIBRATED
        self._by_discs = still.attrs.get("view") in APICAL_VIEWS and still.attrs.get("chamber", "lv") == "lv"
        self._by_discs &= bool(self.outlines)
        self._stack = "z" in still.dims and not self._solid
        self._coverage = coverage if self.outlines else 0.0
        cropped = any(still["cavity"].isel({dim: [0, -1]}).max() > 0.5 for dim in space_dims(still))
        self._trusted = not cropped and self._coverage >= OUTLINED

    def read(self, displacement: np.ndarray) -> np.ndarray:
        size = super().read(displacement)
        return np.r_[size, self.outlines[0].discs(self.outlines[0].moved(displacement))] if self._by_discs else size

    def label(self, readings: np.ndarray) -> xr.Dataset:
        known = readings if self._trusted else readings * np.nan
        volume, area = ("mL", "cm²") if self._calibrated else ("pixel³", "pixel²")
        sizes = {"volume": (known[:, 0] / 1e3, volume)} if self._solid else {"area": (known[:, 0] / 1e2, area)}
        if self._by_discs:
            sizes["volume"] = _stacked_discs(known[:, 1:], known[:, 1:]), volume
        if self._keeps_discs:
            sizes |= {name: (known[:, n] / 10, "cm") for n, name in enumerate(_DISCS, 1)}
        curves = {name: xr.Variable("time", size, {"units": unit}) for name, (size, unit) in sizes.items()}
        if self._stack:
            curves["area"].attrs["long_name"] = "cavity area summed over slices"
        curves["endocardial_coverage"] = xr.Variable((), self._coverage, {"units": "1"})
        return super().label(readings).assign(curves)


def _biplane(first: xr.Dataset, second: xr.Dataset, end_systole: Times, end_diastole: Times) -> xr.Dataset:
    views = [motion.attrs.get("view") for motion in (first, second)]
    if set(views) != {"a4c", "a2c"} or any(motion.attrs.get("chamber", "lv") != "lv" for motion in (first, second)):
        raise ValueError(f"The biplane method needs an 'a4c' and an 'a2c' view of the left ventricle, not {views}.")
    for motion in (first, second):
        require_calibrated(motion, space_dims(motion), "A biplane volume")
    sizes = [measure(motion, lambda still: size_gauges(still, discs=True)) for motion in (first, second)]
    purpose = "A biplane volume"
    loop, matched = on_one_clock(one_beat(sizes[0], purpose, end_systole, end_diastole), one_beat(sizes[1], purpose))
    discs = (np.stack([10 * part.variables[name].values for name in _DISCS], axis=1) for part in (loop, matched))
    volume = ("time", _stacked_discs(*discs), {"units": "mL"})
    coverage = min((size.variables["endocardial_coverage"] for size in sizes), key=float)
    loop = loop.drop_vars([*_DISCS, "area"]).assign(volume=volume, endocardial_coverage=coverage)
    return loop.assign_attrs(view="a4c+a2c")


def _stacked_discs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """In mL, from two views' (time, length and widths). The longer axis counts, as the other is foreshortened."""
    return np.pi / 4 * (first[:, 1:] * second[:, 1:]).mean(axis=1) * np.maximum(first[:, 0], second[:, 0]) / 1e3
