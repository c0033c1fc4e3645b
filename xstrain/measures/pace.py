"""The curve from which a loop's beats are found."""

import numpy as np
import xarray as xr

from xstrain.measures.cavity import CavityGauge
from xstrain.measures.frames import Gauge
from xstrain.measures.regions import Regions
from xstrain.measures.strains import strains

OUTLINED = 0.85  # the share of the endocardium that must be measured: what is only filled in hardly moves, or drifts


def pace_gauges(still: xr.Dataset) -> list[Gauge]:
    """The cavity times the beat, except the right ventricle's: its septum is not tracked, so its size is unknown."""
    if still.attrs.get("chamber") == "rv":
        return [WallGauge(still)]
    return [CavityGauge(still), *stand_in(still, endocardial_coverage(still))]


def stand_in(still: xr.Dataset, coverage: float) -> list[Gauge]:
    """The measured wall times the beat where too little of the endocardium was measured."""
    return [] if coverage >= OUTLINED else [WallGauge(still)]


def endocardial_coverage(still: xr.Dataset) -> float:
    """The share of the endocardium that was measured."""
    if "measured" not in still or still["measured"].values.all():
        return 1.0
    return float(Regions(still, layer="endocardial").coverage[0])


class WallGauge:
    """The mean strain along the measured wall, in percent."""

    def __init__(self, still: xr.Dataset) -> None:
        self._wall = Regions(still)
        self._deformation = self._wall.deformation()
        along = still.indexes["direction"] != "radial"
        self._basis, self._directions = self._wall["basis"][along], list(still.indexes["direction"][along])

    def read(self, displacement: np.ndarray) -> np.ndarray:
        found = strains(self._deformation(displacement), self._basis, self._directions, "lagrangian", ())
        return self._wall.mean(np.mean(list(found.values()), axis=0))

    def label(self, readings: np.ndarray) -> xr.Dataset:
        return xr.Dataset({"wall_change": ("time", readings[:, 0], {"units": "%"})})
