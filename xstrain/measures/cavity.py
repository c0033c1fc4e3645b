"""The size of the cavity inside the tracked endocardium."""

import numpy as np
import xarray as xr
from scipy.spatial.distance import cdist

from xstrain.coordinates import grid_of
from xstrain.grid import Grid
from xstrain.measures.frames import on_grid

BARE = 0.25  # the fraction of wall below which the cavity's border has none: beside a wall it is a half


class CavitySurface:
    """The closed surface of a cavity: triangles in a volume, edges in a slice.

    Blood is not tracked, so the surface across the valve is a membrane that follows the annulus.
    """

    def __init__(self, grid: Grid, cavity: np.ndarray, wall: np.ndarray, endocardium: np.ndarray) -> None:
        self.grid = grid
        self.vertices, self.faces = boundary(grid, cavity)
        sample = grid.sampler(self.vertices)
        self.opening = (sample(endocardium) < -max(grid.spacing) / 2) & (sample(wall) < BARE)
        touching = np.unique(self.faces[self.opening[self.faces].any(axis=1)])
        self._annulus = touching[~self.opening[touching]]
        self._centred = self.vertices - self.vertices.mean(axis=0)

        # The valve follows the affine part of the wall's motion, plus the rest of the annulus's: interpolated linearly
        # across a gap, and by the Poisson kernel over a disc.
        places = np.column_stack([self._centred, np.ones(len(self.vertices))])
        membrane = cdist(self.vertices[self.opening], self.vertices[self._annulus]).clip(1e-6) ** (1.0 - grid.ndim)
        self._membrane = membrane / membrane.sum(axis=1, keepdims=True)
        self._affine_fit = np.linalg.pinv(places[~self.opening])
        self._beyond_membrane = places[self.opening] - self._membrane @ places[self._annulus]

    def moved(self, displacement: np.ndarray) -> np.ndarray:
        """The vertices (vertex, axis, frame) about their first mean, from frames (node, component, frame)."""
        shifts = self.grid.sample(displacement.reshape(*self.grid.shape, -1), self.vertices)
        affine = self._affine_fit @ shifts[~self.opening]
        shifts[self.opening] = self._beyond_membrane @ affine + self._membrane @ shifts[self._annulus]
        return self._centred[..., None] + shifts.reshape(len(shifts), *displacement.shape[1:])

    def size(self, vertices: np.ndarray | None = None) -> np.ndarray:
        """The volume or area inside, in each frame or else at rest, by the divergence theorem."""
        corners = (self._centred[..., None] if vertices is None else vertices)[self.faces.T]
        return np.abs(determinant(corners).sum(axis=0)) / (6 if self.grid.ndim == 3 else 2)


class CavityMeasure:
    """The cavity's change in size, in percent. The slices of a stack are added up."""

    def __init__(self, anatomy: xr.Dataset) -> None:
        grid = grid_of(anatomy)
        names = "cavity", "wall", "endocardium"
        cavity, wall, endocardium = (on_grid(anatomy, name).reshape(-1, *grid.shape) for name in names)
        self._slices = len(cavity)
        filled = np.flatnonzero(cavity.reshape(self._slices, -1).max(axis=1) > 0.5)
        self.surfaces = {z: CavitySurface(grid, cavity[z], wall[z], endocardium[z]) for z in filled.tolist()}
        self.reference = sum(surface.size().item() for surface in self.surfaces.values()) or np.nan

    def moved(self, displacement: np.ndarray) -> list[tuple[CavitySurface, np.ndarray]]:
        """Each slice's surface, with its vertices in these frames."""
        fields = np.split(displacement, self._slices)
        return [(surface, surface.moved(fields[z])) for z, surface in self.surfaces.items()]

    def read(self, displacement: np.ndarray) -> np.ndarray:
        sizes = (surface.size(vertices) for surface, vertices in self.moved(displacement))
        return sum(sizes, np.zeros((1, displacement.shape[-1])))

    def curves(self, readings: np.ndarray) -> dict[str, xr.Variable]:
        """The variables of the result."""
        return {"cavity_change": xr.Variable("time", 100 * (readings[:, 0] / self.reference - 1), {"units": "%"})}

    def label(self, readings: np.ndarray) -> xr.Dataset:
        return xr.Dataset(self.curves(readings))


def determinant(vectors: np.ndarray) -> np.ndarray:
    """From two or three vectors (vector, item, axis, frame) to (item, frame). LAPACK is slow on such small matrices."""
    if len(vectors) == 2:
        return vectors[0, :, 0] * vectors[1, :, 1] - vectors[0, :, 1] * vectors[1, :, 0]
    return (vectors[0] * np.cross(vectors[1], vectors[2], axis=1)).sum(axis=1)


def boundary(grid: Grid, fraction: np.ndarray, longest: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The vertices (vertex, axis) and faces (face, corner) where a fraction crosses a half.

    In a slice, `longest` keeps only the longest contour.
    """
    from skimage import measure

    padded = np.pad(fraction, 1)
    if grid.ndim == 3:
        vertices, faces, *_ = measure.marching_cubes(padded, 0.5)
    else:
        contours = [contour[:-1] for contour in measure.find_contours(padded, 0.5)]
        contours = [max(contours, key=len)] if longest else contours
        vertices = np.concatenate(contours)
        rings = np.split(np.arange(len(vertices)), np.cumsum([len(contour) for contour in contours[:-1]], dtype=int))
        faces = np.concatenate([np.stack([ring, np.roll(ring, -1)], axis=1) for ring in rings])
    return grid.position(vertices - 1), faces
