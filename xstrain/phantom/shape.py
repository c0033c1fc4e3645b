"""The heart and its surroundings at end-diastole, at points in the heart's frame."""

from enum import IntEnum

import numpy as np

from xstrain.phantom.heart import Heart, ramp

SEPTAL_ARC = 120.0  # degrees from the anterior insertion to the inferior one
RIGHT_VENTRICLE_REACH = 0.9  # of the long axis


class Tissue(IntEnum):
    """The first four are the values of the labels."""

    SURROUNDINGS = 0
    CAVITY = 1
    MYOCARDIUM = 2
    RIGHT_VENTRICLE = 3
    ATRIUM = 4
    OTHER_MUSCLE = 5
    PERICARDIUM = 6


BLOOD = (Tissue.CAVITY, Tissue.RIGHT_VENTRICLE, Tissue.ATRIUM)
LABELS = {Tissue.CAVITY: 1, Tissue.MYOCARDIUM: 2, Tissue.RIGHT_VENTRICLE: 3}
CHAMBER_LABELS = LABELS | {Tissue.RIGHT_VENTRICLE: 4}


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


def attachment(heart: Heart, points: np.ndarray) -> np.ndarray:
    """The share of the heart's motion that tissue takes part in: all of it in the wall, and none far away."""
    outside = beyond_epicardium(heart, points) / heart.radius
    return ramp(outside, 1.1, 0.1) * ramp(points[..., 2] / heart.length, -0.7, -0.05)


def tissue(heart: Heart, points: np.ndarray) -> np.ndarray:
    """What each point is made of."""
    radial, angle, axial = cylindrical(points)
    inner, outer = semi_axes(heart)
    outside, thin = beyond_epicardium(heart, points), heart.thickness / 3
    crescent = np.sin(np.pi * np.minimum(angle / SEPTAL_ARC, 1)).clip(0) ** 0.7
    bulge = crescent * radius_at(_closed(axial), 0.8 * heart.radius, RIGHT_VENTRICLE_REACH * heart.length)
    right = radial - radius_at(_closed(axial), *outer) - bulge
    cover = np.where(bulge > 0, np.minimum(outside, right - thin * np.minimum(bulge / thin, 1)), outside)
    kinds = {
        Tissue.CAVITY: (axial >= 0) & (radial < radius_at(axial, *inner)),
        Tissue.MYOCARDIUM: (axial >= 0) & (outside < 0),
        Tissue.RIGHT_VENTRICLE: (axial >= 0) & (right < 0),
        Tissue.ATRIUM: (radial < radius_at(_closed(axial), *inner)) | ((outside > 0) & (right < 0)),
        # The atrium's wall is thin, and fat fills the groove around it, so the ventricle's base can be seen.
        Tissue.OTHER_MUSCLE: (cover < 0) & ((outside > 0) | (outside < thin - heart.thickness)),
        Tissue.PERICARDIUM: cover < 0.7 * thin,
    }
    return np.select(list(kinds.values()), list(kinds), Tissue.SURROUNDINGS).astype(np.uint8)


def aha(angle: np.ndarray, height: np.ndarray) -> np.ndarray:
    """The AHA-17 segment at degrees from the anterior insertion."""
    sixth, quarter = (angle + 60) % 360 // 60, (angle + 75) % 360 // 90
    rings = [height < 1 / 3, height < 2 / 3, height <= 1]
    return np.select(rings, [1 + sixth, 7 + sixth, 13 + quarter], 17).astype(np.int8)


def _closed(axial: np.ndarray) -> np.ndarray:
    """The atria close the shape beyond the base, in about half the ventricle's length."""
    return np.maximum(axial, -2 * axial)
