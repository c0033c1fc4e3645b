"""The distance from points of a wall to a surface, as an extra term of `WallSolver`."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from xstrain.grid import as_float32
from xstrain.registration.transforms.wall import PatchSpline

# From positions (point, axis): each one's distance to the surface along a unit normal, those normals, and weights.
Surface = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]


class SurfaceDistance:
    """Point-to-plane distances, as in iterated closest points: Σ weight × (distance along the normal)².

    `points` (point, axis) lie in the reference frame. Each moves with its nearest patch, and pulls on it. Motion
    along the surface is free.
    """

    def __init__(self, spline: PatchSpline, points: np.ndarray) -> None:
        self._patches = KDTree(spline.centres).query(points)[1]
        self._offsets = np.column_stack([np.ones(len(points)), points - spline.centres[self._patches]])

    def positions(self, pose: np.ndarray) -> np.ndarray:
        """Where the points are (point, axis), at a pose of the patches."""
        return np.einsum("nj,jin->ni", self._offsets, pose[..., self._patches])

    def to(self, surface: Surface) -> Callable[[np.ndarray], np.ndarray]:
        """The term that draws the points onto a surface."""

        def equations(pose: np.ndarray) -> np.ndarray:
            distances, normals, weights = surface(self.positions(pose))
            rows = np.column_stack([distances, normals]) * weights[:, None]
            system = np.zeros((pose.shape[2], *pose.shape[:2]))
            np.add.at(system, self._patches, rows[:, :, None] * normals[:, None])
            return as_float32(system.transpose(1, 2, 0))

        return equations
