"""Which wall is which: from landmarks, a right-ventricle label, the patient's axes or the display convention."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from xstrain.geometry.axis import LongAxis
from xstrain.geometry.vectors import ramp, turned, unit
from xstrain.grid import Grid

LEFT_WALL = {"a4c": 90.0, "a2c": 150.0, "a3c": 210.0}  # the angle of the wall that is shown on the left
# Roughly where those walls face, in DICOM patient axes: left, posterior, superior.
_FACING = {"a4c": (-1.0, -1.0, 0.0), "a2c": (0.0, 0.5, -1.0), "a3c": (0.7, 1.0, -0.3)}
_ANTERIOR = (0.3, -0.5, 1.0)  # from the inferior insertion to the anterior one
_CLEAR = 0.3  # the least cosine at which such a direction tells two sides apart
_CONTRARY = -0.5  # and the cosine below which it contradicts a landmark
_UPRIGHT = 0.7  # the least cosine between the long axis and the vertical, for the apex to be at the top or bottom
_SEPTUM = (20.0, 172.0)  # degrees that the insertions can be apart


class Orientation(NamedTuple):
    """What is known of the orientation. Points are in array-axis order."""

    anterior: np.ndarray | None = None
    inferior: np.ndarray | None = None
    left_wall: np.ndarray | None = None
    apex: np.ndarray | None = None
    right_ventricle: np.ndarray | None = None  # (point, axis)
    mirrored: bool | None = None
    patient: np.ndarray | None = None  # (3, axis): each array axis in the patient's axes
    screen: np.ndarray | None = (
        None  # (axis, axis): each array axis as a viewer shows it, where echo's convention applies
    )
    echo: bool = False  # known to be, and not only taken for it

    def with_file(self, attrs: Mapping[str, Any], ndim: int) -> "Orientation":
        """The same, with what the labels' attributes say: the patient's axes in MRI, and the screen's in echo."""
        modality, affine = attrs.get("modality"), attrs.get("patient_affine")
        if modality != "echo" and affine is not None:
            return self._replace(patient=unit(np.reshape(affine, (4, 4))[:3, ndim - 1 :: -1].T.astype(float)).T)
        if modality not in (None, "echo"):
            return self
        screen = np.reshape(attrs.get("file_affine", np.eye(4)), (4, 4))[ndim - 1 :: -1, ndim - 1 :: -1]
        in_plane = abs(np.linalg.det(screen)) > 0.9
        return self._replace(screen=screen if in_plane else np.eye(ndim), echo=modality == "echo")

    @property
    def handedness(self) -> float:
        """-1 if an echo's file stores it mirrored, and else 1."""
        return 1.0 if self.screen is None else float(np.sign(np.linalg.det(self.screen)))

    def along_septum(self, grid: Grid, epicardium: np.ndarray) -> "Orientation":
        """The same, with only the part of the right ventricle that lies against the left."""
        if self.right_ventricle is None:
            return self
        gap = grid.sample(epicardium, self.right_ventricle)
        return self._replace(right_ventricle=self.right_ventricle[gap < max(gap.min(), 0) + 1.5 * grid.spacing[0]])


class AngularAxes(NamedTuple):
    """Two unit vectors across the long axis: towards 0°, the anterior insertion, and towards 90°."""

    zero: np.ndarray
    quarter: np.ndarray

    def angle(self, grid: Grid, centre: np.ndarray) -> np.ndarray:
        return np.degrees(np.arctan2(ramp(grid, centre, -self.quarter), ramp(grid, centre, -self.zero))) + 180


def angular_axes(orientation: Orientation, centre: np.ndarray, axis: np.ndarray | None = None) -> AngularAxes | None:
    """The directions about `centre` in a slice, or about the line along `axis` in a volume. None if unknown."""

    def across(point: np.ndarray) -> np.ndarray:
        offset = point - centre
        return unit(offset if axis is None else offset - np.multiply.outer(offset @ axis, axis))

    anterior, inferior = (
        None if point is None else across(point) for point in (orientation.anterior, orientation.inferior)
    )
    if (anterior is None or inferior is None) and orientation.right_ventricle is not None:
        anterior, inferior = _insertions(
            across(orientation.right_ventricle), anterior, inferior, orientation.patient, axis
        )
    if anterior is None and inferior is None:
        return None
    if anterior is None or inferior is None:
        missing = "anterior" if anterior is None else "inferior"
        raise ValueError(f"One insertion does not say which way the septum lies: pass {missing}_insertion= too.")
    apart = np.degrees(np.arccos(np.clip(anterior @ inferior, -1, 1)))
    if not _SEPTUM[0] < apart < _SEPTUM[1]:
        raise ValueError(
            f"The insertions are {apart:.0f}° apart about the cavity's centre, but a septum spans about 120°. "
            "They must be coordinates, not indices, of where the right ventricle meets the left."
        )
    if (
        orientation.right_ventricle is not None
        and across(orientation.right_ventricle).mean(axis=0) @ (anterior + inferior) < 0
    ):
        raise ValueError("The insertions contradict the right-ventricle label, which does not lie between them.")
    if _agreement(orientation.patient, anterior - inferior, _ANTERIOR) < _CONTRARY:
        raise ValueError(
            "The insertions seem swapped: by the file's patient orientation, the anterior one lies below and behind "
            "the inferior one. That would mirror the segments. Swap them. If it is the file that is wrong, remove "
            "attrs['patient_affine'] from the labels."
        )
    return AngularAxes(anterior, unit(inferior - (inferior @ anterior) * anterior))


def leftwards(orientation: Orientation, axis: LongAxis, view: str) -> np.ndarray | None:
    """The unit vector across a long-axis view, towards the wall that convention shows on the left."""
    left = turned(axis.direction)
    sides = []
    if orientation.left_wall is not None:
        offset = (orientation.left_wall - axis.base) @ left
        if abs(offset) < 0.05 * axis.length:
            raise ValueError("left_wall lies on the long axis. Give a point in the basal or middle part of that wall.")
        sides.append(np.sign(offset))
    if orientation.right_ventricle is not None and view != "a2c":
        septal = np.sign((orientation.right_ventricle.mean(axis=0) - axis.base) @ left)
        sides.append(septal if view == "a4c" else -septal)
    if orientation.mirrored is not None:
        sides.append(-1 if orientation.mirrored else 1)
    if len(set(sides)) > 1:
        name = "mirrored" if orientation.left_wall is None else "left_wall"
        raise ValueError(f"{name} contradicts the right-ventricle label: check that the view is {view!r}.")
    agreement = _agreement(orientation.patient, left, _FACING[view])
    if sides and sides[0] * agreement < _CONTRARY:
        warnings.warn(  # no error, since the plane of a long-axis view is known only roughly
            "By the file's patient orientation, the left wall is on the other side, so the segments may be mirrored. "
            f"Check left_wall=, mirrored= or right_ventricle=, and that the view is {view!r}.",
            stacklevel=4,
        )
    if sides:
        return sides[0] * left
    if orientation.screen is not None:
        return -left if _shown_mirrored(orientation, orientation.screen, axis.direction) else left
    return np.sign(agreement) * left if abs(agreement) > _CLEAR else None


def _shown_mirrored(orientation: Orientation, screen: np.ndarray, to_apex: np.ndarray) -> bool:
    """Whether an echo is stored as the mirror image of the convention, in which the apex is at the top.

    The file's affine is believed if it puts the apex there. Many writers fill in one that turns the picture over.
    """
    if (screen @ to_apex)[0] < -_UPRIGHT:
        return orientation.handedness < 0
    if upside_down := orientation.echo and to_apex[0] > _UPRIGHT:
        warnings.warn(
            "The apex is at the bottom, so the image is taken to be flipped top to bottom, as by apex-down displays "
            "and reversed rows. Pass mirrored=True to confirm that, or mirrored=False if it was turned by 180°.",
            stacklevel=5,
        )
    return bool(upside_down)


def _agreement(patient: np.ndarray | None, vector: np.ndarray, expected: tuple[float, ...]) -> float:
    """The cosine between a vector of the image and a direction in the patient, or 0 without the patient's axes."""
    return 0.0 if patient is None else float(unit(patient @ vector) @ unit(np.array(expected)))


def _insertions(
    septum: np.ndarray,
    anterior: np.ndarray | None,
    inferior: np.ndarray | None,
    patient: np.ndarray | None,
    axis: np.ndarray | None,
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The directions of both insertions, from the directions in which the right ventricle touches the left."""
    middle = unit(septum.mean(axis=0))
    if anterior is not None:
        return anterior, middle  # only its side matters
    side = turned(middle) if axis is None else np.cross(axis, middle)
    angles = np.percentile(np.arctan2(septum @ side, septum @ middle), (1, 99))
    first, second = np.outer(np.cos(angles), middle) + np.outer(np.sin(angles), side)
    if inferior is not None:
        return (second if inferior @ first > inferior @ second else first), middle
    agreement = _agreement(patient, first - second, _ANTERIOR)
    if abs(agreement) < _CLEAR:
        return None, None
    return (first if agreement > 0 else second), middle
