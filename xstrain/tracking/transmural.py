"""Place the layers of a short-axis wall between its borders, as incompressible muscle would lie.

Cine shows a wall's borders and nothing between them, and a smooth spline then thickens every layer alike. Muscle does
not: a layer that shortens more must thicken more, so the inner ones thicken most. Thickened alike, the middle of the
wall lies too far in, and circumferential strain reads about 1.5 points too strong.
"""

import numpy as np

from xstrain.grid import as_float32
from xstrain.tracking.region import WallRegion

CHORD = 2.0  # mm along a border to either side, over which its stretch is taken
LINING = 1.0  # mm beside the wall that move with it, so that strain at a border has neighbours on both sides
FADE = 3.0  # mm beyond that, over which the change falls to nothing


class IncompressibleLayers:
    """Changes a ring's displacement so that each layer keeps its share of the wall's area. The borders stay."""

    def __init__(self, region: WallRegion) -> None:
        outside = np.maximum(-region.endocardium, region.epicardium)
        self._near = near = (outside < LINING + FADE) & (region.endocardium > region.epicardium)
        inner, outer, normals = region.endocardium[near], region.epicardium[near], region.normals[near]
        thickness, beyond = inner - outer, outside[near].clip(0)
        # Outside the wall, a node takes the opposite of the change at its mirror image in the border.
        mirrored = np.minimum(beyond, np.minimum(LINING, thickness))
        inner = inner.clip(0, thickness) - np.sign(inner) * mirrored
        self._gains = as_float32(np.where(beyond > 0, -np.clip(1 - (beyond - LINING) / FADE, 0, 1), 1))[:, None]

        feet = region.grid.nodes()[near] - np.array([region.endocardium[near], outer])[..., None] * normals
        tangents = CHORD * normals[:, ::-1] * [1, -1]
        self._points = as_float32([*(feet - tangents), *(feet + tangents), *feet, feet[0] + inner[:, None] * normals])
        self._sampler = region.grid.sampler(self._points)
        cavity = max(np.count_nonzero(region.endocardium < 0), 1)
        self._ratio = ratio = float(np.sqrt(1 + region.wall.sum() / cavity))  # of the borders' lengths
        depth = inner / thickness
        self._shares = as_float32(depth * (2 + depth * (ratio - 1)) / (1 + ratio))
        self._rounding = self._change(self._points)  # so that a wall at rest stays exactly so

    def __call__(self, field: np.ndarray) -> np.ndarray:
        change, field = self._change(self._points + self._sampler(field)), field.copy()
        field[self._near] += self._gains * (change - self._rounding)
        return field

    def _change(self, points: np.ndarray) -> np.ndarray:
        moved = points.view(np.complex64)[..., 0]
        (inner, outer), (endocardium, epicardium, now) = np.abs(moved[2:4] - moved[:2]), moved[4:]
        outer *= self._ratio
        # A layer's length is linear in its depth, so the area within it is quadratic.
        depth = self._shares * (inner + outer) / (inner + np.sqrt(inner**2 + self._shares * (outer**2 - inner**2)))
        return (endocardium + depth * (epicardium - endocardium) - now)[:, None].view(np.float32)
