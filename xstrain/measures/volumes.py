"""The cavity's volume or area over time, and how much of it is ejected."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from xstrain.coordinates import grid_of, require_calibrated, space_dims
from xstrain.grid import Grid
from xstrain.measures import uncertainty
from xstrain.measures.beat import Beat, Times, known_mean
from xstrain.measures.cavity import CavityMeasure, CavitySurface
from xstrain.measures.definitions import described
from xstrain.measures.discs import DISCS, disc_diameters, disc_volume, nears_edge
from xstrain.measures.frames import FrameMeasure, checked_motion, has_spacing, measure, on_grid, with_notes
from xstrain.measures.limits import LARGEST_VOLUME, possible
from xstrain.measures.resampling import on_one_clock
from xstrain.measures.timing import counted, each_loop, one_beat
from xstrain.measures.timing_signal import WELL_OUTLINED, endocardial_coverage, fallback_timing
from xstrain.schema import APICAL_VIEWS, chamber_of, is_stack

DENSITY = 1.05  # g/mL of myocardium
OPEN_END = 0.05  # of an outline: a gap at its far end that is longer than this is where the image cuts the chamber off
SQUATTEST = 0.8  # the least length of a ventricle's slices, as a share of its width
FEWEST_SLICES = 4  # across a whole ventricle

NO_RIGHT_VENTRICLE = "The right ventricle has no area or volume, because only its free wall is tracked."
FIXED_SLICES = (
    "Tracked slices do not see the base descend, so they overstate the end-systolic volume and understate the ejection "
    "fraction. Labels of every frame do see it: take those indices from chamber_volumes()."
)
_SIZES = ("volume", "area")


def volume(
    motion: xr.Dataset, other: xr.Dataset | None = None, *, end_systole: Times = None, end_diastole: Times = None
) -> xr.Dataset:
    """The size of the cavity inside the tracked endocardium.

    A volume is measured directly, an apical view by the method of discs, and a short-axis stack that spans the
    ventricle as the sum of its slices, which understates the ejection fraction: see `chamber_volumes`.
    Sizes are NaN if the cavity was cropped, or too little of the endocardium was
    measured. Without a pixel spacing there are only the ratios. An atrium's ratios are shares of its size at
    end-systole, when it is largest. The right ventricle is refused.

    Parameters
    ----------
    motion
        With an anatomy.
    other
        The other one of the four- and two-chamber views, for the biplane method. Its beat is stretched to match the
        first's, and the result is that one beat.
    end_systole, end_diastole
        Times on the first motion's `time` axis, to use instead of those that are found.

    Returns
    -------
    volume, end_diastolic_volume, end_systolic_volume, stroke_volume, ejection_fraction
        In mL and percent. An atrium has `la_maximum_volume`, `la_minimum_volume` and `la_emptying_fraction`.
    area, end_diastolic_area, end_systolic_area, fractional_area_change
        Of a slice, in cm² and percent. A stack's is the sum over its slices.
    mass
        Of the left ventricle's wall in a volume or a stack, in g.
    endocardial_coverage
        The share of the endocardium that was measured; of two views, the smaller.

    Examples
    --------
    >>> a4c, a2c = (xstrain.phantom.simulate("echo", view, frames=8).motion for view in ("a4c", "a2c"))
    >>> round(float(a4c.strain.volume(a2c).ejection_fraction))
    61
    """
    motion = checked_motion(motion, "Volume")
    if chamber_of(motion).free_wall_only:
        raise ValueError(f"{NO_RIGHT_VENTRICLE} Use global_strain().")
    if other is None:
        curves = measure(motion, size_measures).drop_vars(["discs", "cut_off"], errors="ignore")
    else:
        curves = _biplane(motion, checked_motion(other, "Volume"), end_systole, end_diastole)
        end_systole = end_diastole = None
    if "time" in curves.dims:
        curves = curves.assign(each_loop(curves, _ejection, end_systole, end_diastole).data_vars)
    curves = curves.drop_vars([name for name in _SIZES if name in curves and "pixel" in curves[name].attrs["units"]])
    if "volume" in curves:
        curves["volume"] = curves["volume"].where(curves["volume"].max(set(curves.dims) & {"time"}) <= LARGEST_VOLUME)
    return with_notes(curves, FIXED_SLICES * is_summed_stack(curves))


def size_indices(beat: Beat) -> dict[str, float]:
    """The sizes at the two ends of one systole, and their ratios."""
    row, chamber = dict[str, float](), chamber_of(beat.loop)
    for name in (name for name in _SIZES if name in beat.values and beat.unit(name) != "%"):
        ends = float(beat.values[name][0]), float(beat.at_end_systole(beat.values[name]))
        if name == "volume":
            found = volume_indices(ends, chamber.name)
            if chamber.fills_in_systole and beat.loop.attrs.get("view") == "3d":
                found |= {"ejection_fraction": found["la_emptying_fraction"]}
                found |= {"end_diastolic_volume": ends[0], "end_systolic_volume": ends[1]}
        else:
            full, empty = ends[:: chamber.systolic_sign]
            found = {"fractional_area_change": 100 * (1 - empty / full)}
            found |= {"end_diastolic_area": ends[0], "end_systolic_area": ends[1]}
        row |= ratios_only(found) if "pixel" in beat.unit(name) else found
    return row | ({"mass": float(beat.loop.variables["mass"])} if "mass" in beat.loop else {})


def volume_indices(ends: Iterable[float], chamber: str) -> dict[str, float]:
    """A chamber's indices, from its volumes at ventricular end-diastole and end-systole."""
    diastolic, systolic = ends
    if chamber == "la":
        fraction = 100 * (1 - diastolic / systolic)
        return {"la_maximum_volume": systolic, "la_minimum_volume": diastolic, "la_emptying_fraction": fraction}
    row = {"ejection_fraction": 100 * (1 - systolic / diastolic)}
    row |= {"end_diastolic_volume": diastolic, "end_systolic_volume": systolic}
    if chamber == "rv":
        return {f"rv_{name}": value for name, value in row.items()}
    return row | {"stroke_volume": diastolic - systolic}


def ratios_only(row: Mapping[str, float]) -> dict[str, float]:
    """The indices that need no pixel spacing."""
    return {name: value for name, value in row.items() if name.endswith(("_fraction", "_change"))}


def mean_row(rows: Sequence[Mapping[Any, float]]) -> dict[Any, float]:
    """The mean of each index over the rows in which it is known."""
    if len(rows) == 1:
        return dict(rows[0])
    return dict(zip(rows[0], known_mean(np.array([[row[name] for name in rows[0]] for row in rows])), strict=True))


def size_notes(loop: xr.Dataset) -> list[str]:
    """Why the cavity of a loop has no size, or what to know of it."""
    if "endocardial_coverage" not in loop:
        return []
    share, sizes = float(loop.variables["endocardial_coverage"]), [loop.variables.get(name) for name in _SIZES]
    unknown = any(np.isnan(size.values).all() for size in sizes if size is not None and "segment" not in size.dims)
    if share < WELL_OUTLINED and unknown:
        need = f"{WELL_OUTLINED:.0%} of the endocardium, or {uncertainty.MIN_COVERAGE:.0%} where the rest is bridged"
        return [f"Cavity size and ejection need {need}; {int(100 * share)}% was measured."]
    if share < WELL_OUTLINED:
        return [f"Only {int(100 * share)}% of the endocardium was measured: check the outline before using volumes."]
    if unknown:
        return ["The cavity is cropped, cut off by the image or has no valve, so its size and ejection are missing."]
    return [FIXED_SLICES] * is_summed_stack(loop)


def is_summed_stack(curves: xr.Dataset) -> bool:
    """Whether the volume is the sum over tracked slices."""
    return curves.attrs.get("view") == "sax" and "volume" in curves


def size_measures(anatomy: xr.Dataset) -> list[FrameMeasure]:
    """What measures the cavity, and times the beat."""
    coverage = endocardial_coverage(anatomy)
    return [SizeMeasure(anatomy, coverage), *fallback_timing(anatomy, coverage)]


def spans_ventricle(areas: np.ndarray, gap: float) -> bool:
    """Whether slices with these cavity areas, this far apart, run from a wide base to a narrow apex."""
    areas = areas[areas > 0]
    if len(areas) < FEWEST_SLICES:
        return False
    return bool(
        min(areas[[0, -1]]) <= areas.max() / 2 and len(areas) * gap >= SQUATTEST * 2 * np.sqrt(areas.max() / np.pi)
    )


def has_traced_wall(anatomy: xr.Dataset) -> bool:
    """Whether this is a left ventricle whose wall was traced, rather than given a thickness."""
    return chamber_of(anatomy).aha_segments and bool(anatomy.attrs.get("epicardium_traced", 1))


class SizeMeasure(CavityMeasure):
    """The cavity's volume and area as well as its change, and in an apical view its length and discs."""

    def __init__(self, anatomy: xr.Dataset, coverage: float) -> None:
        super().__init__(anatomy)
        grid, cavity = grid_of(anatomy), on_grid(anatomy, "cavity")
        self._solid, self._stack, self._calibrated = grid.ndim == 3, is_stack(anatomy), has_spacing(anatomy)
        self._by_discs = anatomy.attrs.get("view") in APICAL_VIEWS and bool(self.surfaces)
        cropped = any(cavity.take([0, -1], axis).max() > 0.5 for axis in range(-grid.ndim, 0))
        if self._by_discs:
            surface = self.surfaces[0]
            self._valve = surface.opening & ~(grid.sample(on_grid(anatomy, "height"), surface.vertices) > 0.5)
            cropped |= _is_cut_off(anatomy, surface, self._valve)
        self._cropped, self._coverage = cropped, coverage if self.surfaces else 0.0
        self._trusted = not cropped and self._coverage >= (
            uncertainty.MIN_COVERAGE if uncertainty.can_bridge(anatomy) else WELL_OUTLINED
        )

        self._depth = 1.0 if self._solid else 0.0  # what turns a size into a volume, where anything does
        if self._stack and len(slices := anatomy.variables["z"].values) > 1:
            gap = float(np.ptp(slices)) / (len(slices) - 1)
            self._depth = gap * spans_ventricle(np.array([each.size().item() for each in self.surfaces.values()]), gap)
        self._mass = None
        if self._depth and self._calibrated and has_traced_wall(anatomy):
            wall = on_grid(anatomy, "wall").sum(dtype=float) * np.prod(grid.spacing) * self._depth
            self._mass = np.nan if cropped else DENSITY * wall / 1e3

    def read(self, displacement: np.ndarray) -> np.ndarray:
        if not self._by_discs:
            return super().read(displacement)
        ((surface, vertices),) = self.moved(displacement)
        if not self._valve.any() or surface.opening.all():
            return np.vstack([surface.size(vertices), np.full((1 + DISCS, vertices.shape[-1]), np.nan)])
        return np.vstack([surface.size(vertices), disc_diameters(vertices, surface.faces, self._valve)])

    def curves(self, readings: np.ndarray) -> dict[str, xr.Variable]:
        known = readings if self._trusted else readings * np.nan
        volume, area, length = ("mL", "cm²", "mm") if self._calibrated else ("pixel³", "pixel²", "pixel")
        curves = super().curves(readings)
        if not self._solid:
            named = {"long_name": "cavity area summed over slices"} if self._stack else {}
            curves["area"] = xr.Variable("time", known[:, 0] / 1e2, {"units": area} | named)
        if self._depth:
            curves["volume"] = xr.Variable("time", known[:, 0] * self._depth / 1e3, {"units": volume})
        if self._by_discs:
            curves["volume"] = xr.Variable("time", disc_volume(known[:, 1:], known[:, 1:]), {"units": volume})
            curves["discs"] = xr.Variable(("time", "disc"), readings[:, 1:], {"units": length})
            curves["cut_off"] = xr.Variable((), np.int8(self._cropped))
        if self._mass is not None:
            curves["mass"] = xr.Variable((), self._mass, {"units": "g"})
        return curves | {"endocardial_coverage": xr.Variable((), self._coverage, {"units": "1"})}


def _is_cut_off(anatomy: xr.Dataset, surface: CavitySurface, valve: np.ndarray) -> bool:
    """Whether the far end of a chamber lies outside an apical image, as the atrium's roof often does."""
    if (surface.opening & ~valve).mean() > OPEN_END:
        return True
    if not chamber_of(anatomy).fills_in_systole or "label_shape" not in anatomy.attrs:
        return False
    image = Grid(*(tuple(anatomy.attrs[f"label_{name}"]) for name in ("origin", "spacing", "shape")))
    return nears_edge(surface.vertices, image)


def _ejection(loop: xr.Dataset, beats: list[Beat]) -> xr.Dataset:
    row = mean_row([size_indices(beat) for beat in counted(beats) or [Beat.blank(loop)]])
    return described(possible(row, loop.attrs)[0], {})


def _biplane(first: xr.Dataset, second: xr.Dataset, end_systole: Times, end_diastole: Times) -> xr.Dataset:
    views, purpose = [motion.attrs.get("view") for motion in (first, second)], "A biplane volume"
    if set(views) != {"a4c", "a2c"} or chamber_of(first) != chamber_of(second):
        raise ValueError(f"The biplane method needs an 'a4c' and an 'a2c' view of one chamber, not {views}.")
    for motion in (first, second):
        require_calibrated(motion, space_dims(motion), purpose)
    sizes = [measure(motion, size_measures) for motion in (first, second)]
    loop, matched = on_one_clock(one_beat(sizes[0], purpose, end_systole, end_diastole), one_beat(sizes[1], purpose))
    discs = (part["discs"].where(part["volume"].notnull()).values for part in (loop, matched))
    volume = ("time", disc_volume(*discs), {"units": "mL"})
    coverage = min((size.variables["endocardial_coverage"] for size in sizes), key=float)
    loop = loop.drop_vars(["discs", "cut_off", "area"]).assign(volume=volume, endocardial_coverage=coverage)
    return loop.assign_attrs(view="a4c+a2c")
