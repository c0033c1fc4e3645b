"""The heart and its surroundings at end-diastole, at points in the heart's frame."""

from enum import IntEnum

import numpy as np

from xstrain.phantom.heart import Heart, ramp

SEPTAL_ARC = 120.0  # degrees from the anterior insertion to the inferior one
RIGHT_VENTRICLE_REACH = 0.9  # of the long axis
RIGHT_VENTRICLE_WIDTH = 0.8  # of the left ventricle's radius
ATRIAL_LENGTH = 0.5  # of the long axis
TRABECULAR_RIDGES = 14  # around the cavity


class TissueType(IntEnum):
    """What a point is made of."""

    SURROUNDINGS = 0
    CAVITY = 1
    MYOCARDIUM = 2
    RIGHT_VENTRICLE = 3
    LEFT_ATRIUM = 4
    RIGHT_ATRIUM = 5
    FREE_WALL = 6  # of the right ventricle
    ATRIAL_WALL = 7  # of the left atrium
    OTHER_MUSCLE = 8
    PERICARDIUM = 9
    TRABECULA = 10
    RECESS = 11  # the blood between trabeculae


BLOOD = (
    TissueType.CAVITY,
    TissueType.RIGHT_VENTRICLE,
    TissueType.LEFT_ATRIUM,
    TissueType.RIGHT_ATRIUM,
    TissueType.RECESS,
)
WALLS = (
    TissueType.MYOCARDIUM,
    TissueType.FREE_WALL,
    TissueType.ATRIAL_WALL,
    TissueType.OTHER_MUSCLE,
    TissueType.PERICARDIUM,
)
# The labels of each chamber's tracing. Trabeculae count as cavity, as they do for a reader.
TRACINGS = {
    "lv": {TissueType.CAVITY: 1, TissueType.TRABECULA: 1, TissueType.RECESS: 1, TissueType.MYOCARDIUM: 2},
    "la": {TissueType.LEFT_ATRIUM: 1, TissueType.ATRIAL_WALL: 2},
    "rv": {TissueType.RIGHT_VENTRICLE: 1, TissueType.FREE_WALL: 2},
}


def semi_axes(heart: Heart) -> tuple[tuple[float, float], tuple[float, float]]:
    """The radius and length of the endocardium, and of the epicardium."""
    return (heart.radius, heart.length), (heart.radius + heart.thickness, heart.length + heart.apical_thickness)


def cylindrical(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distance from the long axis, degrees about it, and the position along it."""
    x, y, z = np.moveaxis(points, -1, 0)
    return np.hypot(x, y), np.degrees(np.arctan2(y, x)) % 360, z


def radius_at(axial: np.ndarray, radius: float, length: float) -> np.ndarray:
    """The radius of a surface's cross-section."""
    return radius * np.sqrt(np.maximum(1 - (axial / length) ** 2, 0))


def surface(radial: np.ndarray, axial: np.ndarray, radius: float, length: float) -> tuple[np.ndarray, np.ndarray]:
    """The signed distance to half an ellipsoid that goes on past the base as a tube, and its normal (radial, axial)."""
    axial = np.maximum(axial, 0)
    across = along = np.full(radial.shape, 0.5**0.5)
    for _ in range(6):  # step around the osculating circle, whose centre lies on the evolute
        centre = (radius**2 - length**2) * across**3 / radius, (length**2 - radius**2) * along**3 / length
        reach = np.hypot(radius * across - centre[0], length * along - centre[1])
        reach = reach / np.maximum(np.hypot(radial - centre[0], axial - centre[1]), 1e-9)
        across = np.clip((centre[0] + (radial - centre[0]) * reach) / radius, 0, 1)
        along = np.clip((centre[1] + (axial - centre[1]) * reach) / length, 0, 1)
        across, along = np.array([across, along]) / np.hypot(across, along)
    normal = np.stack([across / radius, along / length], axis=-1)
    normal /= np.linalg.norm(normal, axis=-1, keepdims=True)
    return (radial - radius * across) * normal[..., 0] + (axial - length * along) * normal[..., 1], normal


def beyond_epicardium(heart: Heart, points: np.ndarray) -> np.ndarray:
    """About how many mm outside the left heart points are. It is exact on the surface, and cheap."""
    radius, length = semi_axes(heart)[1]
    axial = points[..., 2]
    across, along = np.hypot(points[..., 0], points[..., 1]) / radius, _closed(axial) / length
    size = np.maximum(np.hypot(across, along), 1e-6)
    return (size - 1) * size / np.maximum(np.hypot(across / radius, along / length), 1e-9)


def crescent(angle: np.ndarray) -> np.ndarray:
    """The right ventricle's width at degrees from the anterior insertion, as a share of its greatest."""
    return np.sin(np.pi * np.minimum(angle / SEPTAL_ARC, 1)).clip(0) ** 0.7


def right_ventricle(heart: Heart, angle: np.ndarray, axial: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The septum's distance from the long axis, and the width of the right heart's cavity beyond it."""
    widest = radius_at(_closed(axial), RIGHT_VENTRICLE_WIDTH * heart.radius, RIGHT_VENTRICLE_REACH * heart.length)
    return radius_at(_closed(axial), *semi_axes(heart)[1]), crescent(angle) * widest


def attachment(heart: Heart, points: np.ndarray) -> np.ndarray:
    """The share of the heart's motion that tissue takes part in: all of it in the wall, and none far away."""
    outside, height = beyond_epicardium(heart, points), points[..., 2] / heart.length
    if not heart.all_chambers:
        return ramp(outside / heart.radius, 1.1, 0.1) * ramp(height, -0.7, -0.05)
    outside = outside - 1.2 * right_ventricle(heart, *cylindrical(points)[1:])[1]
    return ramp(outside / heart.radius, 1.1, 0.1) * ramp(height, -ATRIAL_LENGTH - 0.3, -ATRIAL_LENGTH - 0.05)


def tissue(heart: Heart, points: np.ndarray) -> np.ndarray:
    """What each point is made of."""
    radial, angle, axial = cylindrical(points)
    inner, ventricular = semi_axes(heart)[0], axial >= 0
    outside, thin = beyond_epicardium(heart, points), heart.thin_wall
    septum, width = right_ventricle(heart, angle, axial)
    right = radial - septum - width
    cover = np.where(width > 0, np.minimum(outside, right - thin * np.minimum(width / thin, 1)), outside)
    depth = radius_at(_closed(axial), *inner) - radial  # into the left heart's cavity
    lining = ventricular & (depth > 0) & (depth < heart.trabeculae * ramp(axial / heart.length, 0.05, 0.3))
    ridges = np.sin(np.radians(TRABECULAR_RIDGES * angle) + TRABECULAR_RIDGES * axial / heart.radius)
    # The atrium's wall is thin, and fat fills the groove around it, so the ventricle's base can be seen.
    atrial = outside < thin - heart.thickness
    if heart.all_chambers:
        atrial = ~ventricular & (radial < radius_at(axial, heart.radius + thin, ATRIAL_LENGTH * heart.length + thin))
    kinds = {
        TissueType.TRABECULA: lining & (ridges > 2 * depth / max(heart.trabeculae, 1e-6) - 1.2),
        TissueType.RECESS: lining & (depth < 0.8 * heart.trabeculae),
        TissueType.CAVITY: ventricular & (depth > 0),
        TissueType.MYOCARDIUM: ventricular & (outside < 0),
        TissueType.RIGHT_VENTRICLE: ventricular & (right < 0),
        TissueType.LEFT_ATRIUM: depth > 0,
        TissueType.RIGHT_ATRIUM: (outside > 0) & (right < 0),
        TissueType.ATRIAL_WALL: atrial,
        TissueType.FREE_WALL: ventricular & (cover < 0) & (outside > 0),
        TissueType.OTHER_MUSCLE: (cover < 0) & (outside > 0),
        TissueType.PERICARDIUM: cover < 0.7 * thin,
    }
    return np.select(list(kinds.values()), list(kinds), TissueType.SURROUNDINGS).astype(np.uint8)


def aha(angle: np.ndarray, height: np.ndarray) -> np.ndarray:
    """The AHA-17 segment at degrees from the anterior insertion."""
    sixth, quarter = (angle + 60) % 360 // 60, (angle + 75) % 360 // 90
    rings = [height < 1 / 3, height < 2 / 3, height <= 1]
    return np.select(rings, [1 + sixth, 7 + sixth, 13 + quarter], 17).astype(np.int8)


def _closed(axial: np.ndarray) -> np.ndarray:
    """The atria close the shape beyond the base, in about half the ventricle's length."""
    return np.maximum(axial, -axial / ATRIAL_LENGTH)
