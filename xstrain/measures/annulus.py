"""The excursion of the mitral or tricuspid annulus: MAPSE and TAPSE."""

import numpy as np
import xarray as xr

from xstrain.geometry.vectors import unit
from xstrain.measures import uncertainty
from xstrain.measures.frames import positions
from xstrain.measures.regions import Regions
from xstrain.schema import chamber_of

HINGE = 0.04  # of the long axis: how much of the wall's basal end stands for the annulus
HIGHEST_HINGE = 0.2  # of the long axis: a wall that starts above this is cut off by the image
SECTORS = 8  # of the annulus in a volume


class AnnulusMeasure:
    """How far the basal ends of the wall have moved towards the apex, in mm. It is NaN if one was not measured."""

    def __init__(self, wall: Regions) -> None:
        places, height = positions(wall.anatomy, wall.nodes), wall["height"]
        self._axis = towards_apex(places, height)
        across = places - places.mean(axis=0)
        across = across @ np.linalg.svd(self._axis[None])[2][1:].T
        if chamber_of(wall.anatomy).free_wall_only:
            sides = np.zeros(len(places))
        elif across.shape[1] == 1:
            sides = across[:, 0] > 0
        else:
            sides = np.floor(np.arctan2(*across.T) * SECTORS / (2 * np.pi)) % SECTORS

        hinges, seen = [], []
        for side in np.unique(sides):
            lowest = height[(sides == side) & (wall["wall"] > 0.5)].min(initial=1)
            weights = (sides == side) * wall.node_weights * np.clip(1 - (height - lowest) / HINGE, 0, 1)
            seen.append(weights @ wall.measured / weights.sum() if lowest < HIGHEST_HINGE else 0.0)
            hinges.append(weights * wall.measured / max(weights @ wall.measured, 1e-12))
        shares = np.mean(hinges, axis=0)
        self._nodes, self._shares = wall.nodes[shares > 0], shares[shares > 0]
        self._known = min(seen) >= uncertainty.MIN_COVERAGE / 2

    def read(self, displacement: np.ndarray) -> np.ndarray:
        return np.einsum("n,c,ncf->f", self._shares, self._axis, displacement[self._nodes])

    def label(self, readings: np.ndarray) -> xr.Dataset:
        return xr.Dataset({"annular_excursion": ("time", np.where(self._known, readings, np.nan), {"units": "mm"})})


def towards_apex(places: np.ndarray, height: np.ndarray) -> np.ndarray:
    """The unit vector along the long axis, from the anatomy's `height` at points (point, axis)."""
    return unit(np.linalg.lstsq(places - places.mean(axis=0), height - height.mean())[0])
