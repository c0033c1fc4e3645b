"""The curve from which a loop's beats are found."""

import numpy as np
import xarray as xr

from xstrain.measures.cavity import CavityMeasure
from xstrain.measures.frames import FrameMeasure
from xstrain.measures.regions import Regions
from xstrain.measures.strains import strains
from xstrain.schema import chamber_of

WELL_OUTLINED = 0.85  # the share of the endocardium that must be measured for the cavity to time the beat


def timing_measures(anatomy: xr.Dataset) -> list[FrameMeasure]:
    """The cavity times the beat, except the right ventricle's: its septum is not tracked, so its size is unknown."""
    if chamber_of(anatomy).free_wall_only:
        return [WallMeasure(anatomy)]
    return [CavityMeasure(anatomy), *fallback_timing(anatomy, endocardial_coverage(anatomy))]


def fallback_timing(anatomy: xr.Dataset, coverage: float) -> list[FrameMeasure]:
    """The measured wall times the beat where too little of the endocardium was measured, as the rest may drift."""
    return [] if coverage >= WELL_OUTLINED else [WallMeasure(anatomy)]


def endocardial_coverage(anatomy: xr.Dataset) -> float:
    """The share of the endocardium that was measured."""
    if "measured" not in anatomy or anatomy.variables["measured"].values.all():
        return 1.0
    return float(Regions(anatomy, layer="endocardial").coverage[0])


class WallMeasure:
    """The mean strain along the measured wall, in percent."""

    def __init__(self, anatomy: xr.Dataset) -> None:
        wall = Regions(anatomy, layer="midwall")
        self._measured, self._weights = wall.measured, wall.node_weights[wall.measured]
        self._deformation = wall.deformation()
        along = anatomy.indexes["direction"] != "radial"
        self._basis, self._directions = wall["basis"][along][..., None], list(anatomy.indexes["direction"][along])

    def read(self, displacement: np.ndarray) -> np.ndarray:
        found = strains(self._deformation.in_frames(displacement), self._basis, self._directions, "lagrangian", ())
        return self._weights @ np.mean(list(found.values()), axis=0)[self._measured] / self._weights.sum()

    def label(self, readings: np.ndarray) -> xr.Dataset:
        return xr.Dataset({"wall_change": ("time", readings, {"units": "%"})})
