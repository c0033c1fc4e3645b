"""Rotation about the long axis, and the twist between base and apex."""

import warnings
from math import dist

import numpy as np
import xarray as xr
from scipy import sparse

from xstrain.coordinates import UNCALIBRATED, space_dims, units
from xstrain.geometry.terms import LEVELS
from xstrain.geometry.vectors import dot, unit
from xstrain.measures.annulus import towards_apex
from xstrain.measures.frames import checked_motion, grid_dims, measure, positions, with_notes
from xstrain.measures.limits import NO_TWIST, is_tracked_cine
from xstrain.measures.movement import with_velocities
from xstrain.measures.regions import Regions
from xstrain.measures.resampling import on_one_clock
from xstrain.measures.timing import one_beat
from xstrain.measures.timing_signal import timing_measures
from xstrain.schema import is_stack

_VELOCITIES = {"rotation": "rotation_velocity", "twist": "twist_velocity"}


def rotation(motion: xr.Dataset, other: xr.Dataset | None = None, *, distance: float | None = None) -> xr.Dataset:
    """Rotation in degrees, counter-clockwise seen from the apex, about the middle of each third of the ventricle.

    Cine does not show it: a motion that was tracked in cine gives NaN, with a warning.

    Parameters
    ----------
    motion
        A volume, a short-axis stack or one short-axis slice, with its landmarks.
    other
        A slice at another level, from another recording. Its beat is stretched to match the first's.
    distance
        Between those two slices in mm, for the torsion.

    Returns
    -------
    rotation, rotation_velocity
        Along `level`. Velocities need frame times.
    twist, twist_velocity, torsion
        Apical less basal rotation, where there are both; torsion divides it by their greatest distance, in cm.

    Examples
    --------
    >>> motion = xstrain.phantom.simulate("tagged", "sax", slices=6, frames=8).motion
    >>> round(float(motion.strain.rotation().twist.max()))
    12
    """
    if distance is not None and (other is None or not distance > 0):
        raise ValueError("distance is a positive length in mm, between the slices `motion` and `other`.")
    curves = _levels(motion)
    if other is not None:
        curves = _paired(curves, _levels(other))
        curves = curves if distance is None else curves.assign(distance=((), distance, {"units": "mm"}))
    if is_tracked_cine(motion) or (other is not None and is_tracked_cine(other)):
        warnings.warn(NO_TWIST, stacklevel=2)
        curves = with_notes(curves.assign(rotation=curves["rotation"].where(False)), NO_TWIST)
    return with_twist(curves)


def unknown_rotation(motion: xr.Dataset) -> str | None:
    """Why a motion cannot show rotation, if so."""
    if "circumferential" not in motion.indexes["direction"]:
        return "Rotation needs a volume or short-axis slices."
    if "angle" not in motion:
        return "The sense of rotation is unknown: pass anterior_insertion= and inferior_insertion= to anatomy()."
    if "aha" not in motion:
        return "Rotation needs the slice's level: pass level= to anatomy()."
    return None


def with_twist(curves: xr.Dataset) -> xr.Dataset:
    """Add what follows from the rotation of each level."""
    if {"basal", "apical"} <= set(curves.indexes["level"]):
        basal, apical = (curves["rotation"].sel(level=level).variable for level in ("basal", "apical"))
        curves = curves.assign(twist=(apical.dims, (apical - basal).data, {"units": "deg"}))
        if "distance" in curves:
            torsion = 10 * curves.variables["twist"] / curves.variables["distance"]
            curves["torsion"] = (torsion.dims, torsion.data, {"units": "deg/cm"})
    return with_velocities(curves, _VELOCITIES)


class RotationMeasure:
    """The mean angle through which the wall turns about its moving centre, with any tilt of the heart taken out."""

    def __init__(self, anatomy: xr.Dataset) -> None:
        dims, space = grid_dims(anatomy), space_dims(anatomy)
        height = 3 * anatomy["height"].broadcast_like(anatomy["wall"])
        third = np.floor(height).clip(0)
        # Weights that fall away from the middle of each third keep the larger rings from pulling it basewards.
        wall = (anatomy["wall"] * (1 - 2 * abs(height - third - 0.5)).clip(1e-3)).where(third < 3, 0)
        anatomy = anatomy.assign(wall=wall, third=third)
        self._regions = Regions(anatomy, third + 1)
        places, weights, thirds = positions(anatomy, self._regions.nodes), self._regions["wall"], self._regions["third"]
        stacked = is_stack(anatomy)
        self._rings = np.unique(places[:, 0] if stacked else thirds, return_inverse=True)[1]
        shares = weights / np.bincount(self._rings, weights)[self._rings]
        self._centres = sparse.csr_array((shares, (self._rings, np.arange(len(shares)))))
        self._places = places[:, -len(space) :]

        axis = np.zeros(len(dims))
        if len(dims) == 3:
            axis = np.eye(3)[0] if stacked else towards_apex(places, self._regions["height"])
        self._distance, self._rest = None, self._centres @ self._places
        if {0, 2} <= set(thirds) and units(anatomy, "z") not in UNCALIBRATED:
            basal, apical = (np.average(places @ axis, weights=weights * (thirds == n)) for n in (0, 2))
            self._distance = abs(apical - basal)

        axis = np.zeros(2) if stacked else axis
        self._outwards = _across(self._offsets(self._places), axis)
        circumferential = self._regions["basis"][list(anatomy.indexes["direction"]).index("circumferential")].T
        self._onwards = _across(_across(circumferential, axis), self._outwards)

    def read(self, displacement: np.ndarray) -> np.ndarray:
        return np.stack([self._read_frame(frame) for frame in np.moveaxis(displacement, -1, 0)], axis=-1)

    def _read_frame(self, displacement: np.ndarray) -> np.ndarray:
        places = self._places + displacement[self._regions.nodes]
        offsets = self._offsets(places)
        angles = np.arctan2(dot(offsets, self._onwards), dot(offsets, self._outwards))
        return np.r_[self._regions.mean(np.degrees(angles)), self._stretch(places)]

    def label(self, readings: np.ndarray) -> xr.Dataset:
        levels = np.array(list(LEVELS), object)[self._regions.numbers - 1]
        result = xr.Dataset({"rotation": (("time", "level"), readings[:, :-1], {"units": "deg"})}, {"level": levels})
        if self._distance is None:
            return result
        # The ventricle is longest at end-diastole, whichever frame its wall was drawn on.
        longest = self._distance * np.fmax.reduce(readings[:, -1], initial=1)
        return result.assign(distance=((), longest, {"units": "mm"}))

    def _stretch(self, places: np.ndarray) -> float:
        """Of the line from the first ring's centre to the last one's. Slices stay in place."""
        if places.shape[1] == 2 or len(self._rest) == 1:
            return 1.0
        return dist(*(self._centres @ places)[[0, -1]]) / dist(*self._rest[[0, -1]])

    def _offsets(self, places: np.ndarray) -> np.ndarray:
        """From the centre of its ring to each node."""
        centres = self._centres @ places
        offsets = places - centres[self._rings]
        if places.shape[1] == 2 or len(centres) == 1:
            return offsets
        now, then = (unit(line[-1] - line[0]) for line in (centres, self._rest))
        # The least rotation that takes one line to the other is two reflections.
        for normal in (unit(now + then), then):
            offsets = offsets - 2 * np.outer(offsets @ normal, normal)
        return offsets


def _levels(motion: xr.Dataset) -> xr.Dataset:
    motion = checked_motion(motion, "Rotation")
    if reason := unknown_rotation(motion):
        raise ValueError(reason)
    return measure(motion, lambda anatomy: [RotationMeasure(anatomy), *timing_measures(anatomy)])


def _paired(first: xr.Dataset, second: xr.Dataset) -> xr.Dataset:
    """Two recordings' levels, on the clock of the first's beat."""
    if shared := set(first.indexes["level"]) & set(second.indexes["level"]):
        raise ValueError(f"Both motions are at the {shared.pop()} level; twist needs a basal and an apical slice.")
    loop, matched = on_one_clock(one_beat(first, "Twist"), one_beat(second, "Twist"))
    both = xr.concat([part["rotation"].reset_coords(drop=True) for part in (loop, matched)], "level")
    present = [level for level in LEVELS if level in both.indexes["level"]]
    return loop.drop_dims("level").drop_vars("distance", errors="ignore").assign(rotation=both.sel(level=present))


def _across(vectors: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The unit vectors along what is left of `vectors` without their part along `direction`."""
    return unit(vectors - dot(vectors, direction)[..., None] * direction)
