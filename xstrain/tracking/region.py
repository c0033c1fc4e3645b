"""An anatomy as plain arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr
from scipy.special import ndtri

from xstrain.coordinates import grid_of
from xstrain.grid import Grid, as_float32
from xstrain.registration.optimisers.gauss_newton import WallSolver, WallWeights
from xstrain.registration.regularisers.strain import Incompressibility, StrainGradient, StrainWeights
from xstrain.registration.transforms.wall import WallSpline

FADE = 2.0  # mm over which a band ends at its sides: about the error of a tracing
KNOTS, STIFFNESS = {2: 9, 3: 12}, {2: 2.5, 3: 3}  # mm, by the number of dims: those of `smooth_solver`
ALONG, ACROSS = StrainWeights(stretch=10), StrainWeights(thickening=0.3, stretch=0.2)
_REACH = 8.0  # mm of blur, under which the wall shows how far off its base is
_LINING = 1.0  # mm of the cavity that move with the wall, so that strain at the endocardium has neighbours
_TINY = np.float32(1e-12)


@dataclass(frozen=True)
class WallRegion:
    """One slice or volume of an anatomy. Lengths are in the mm of an adult heart."""

    grid: Grid
    wall: np.ndarray
    endocardium: np.ndarray
    epicardium: np.ndarray
    depth: np.ndarray
    basis: np.ndarray

    @classmethod
    def of(cls, anatomy: xr.Dataset, scale: float) -> "WallRegion":
        """`scale` is the anatomy's units in one of these mm."""
        names = "wall", "endocardium", "epicardium", "depth", "basis"
        wall, inner, outer, depth, basis = (as_float32(anatomy.variables[name].values) for name in names)
        return cls(grid_of(anatomy).shrunk(scale), wall, inner / scale, outer / scale, depth, basis)

    @property
    def normals(self) -> np.ndarray:
        return self.basis[..., 0, :]

    @cached_property
    def past_base(self) -> np.ndarray:
        """The signed distance past the base. The surfaces run on, so there the wall is half of what they enclose."""
        step = self.grid.spacing[0]
        enclosed = np.maximum(_ramp(self.endocardium / step) * _ramp(-self.epicardium / step), self.wall)
        share = self.grid.smooth(self.wall, _REACH) / (self.grid.smooth(enclosed, _REACH) + _TINY)
        return -_REACH * ndtri(share)

    def with_even_cavity(self, field: np.ndarray) -> np.ndarray:
        """A slice's displacement, in which the cavity shrinks evenly within its border.

        Carried on from the wall, the motion would turn a cavity that nearly closes inside out.
        """
        inside, sampler, own, feet, fade = self._cavity
        moves = sampler(field)
        affine = np.linalg.lstsq(feet * fade, moves * fade, rcond=None)[0]
        field = field.copy()
        field[inside] = own @ affine + fade * (moves - feet @ affine)
        return field

    @cached_property
    def _cavity(self) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray], np.ndarray, np.ndarray, np.ndarray]:
        """Its nodes; what samples the border nearest each; both places, homogeneous; and the border's sway there."""
        depth = -self.endocardium - _LINING
        nodes = self.grid.nodes()[inside := depth > 0]
        feet = nodes + depth[inside, None] * self.normals[inside]
        own, border = (np.column_stack([points, np.ones(len(points))]) for points in (nodes, feet))
        return inside, self.grid.sampler(feet), own, border, np.exp(-((depth[inside, None] / _REACH) ** 2))

    def strain(self, points: np.ndarray, deformation: np.ndarray) -> np.ndarray:
        """In percent, as (point, direction), from deformation gradients (point, reference axis, component)."""
        nearest = self.grid.index(points).round().astype(int).clip(0, np.subtract(self.grid.shape, 1))
        return 100 * (np.linalg.norm(self.basis[*nearest.T] @ deformation, axis=-1) - 1)

    def smooth_solver(self, incompressible: bool = False) -> WallSolver:
        """A solver for smooth deformations of this wall that needs no images, and so suits every modality."""
        strain = StrainGradient(STIFFNESS[self.grid.ndim], ALONG, ACROSS)
        volume = Incompressibility(weight=3, out_of_plane=float(self.grid.ndim == 2))
        weights = WallWeights(self.grid, self.wall, self.normals, band=self.wall)
        return WallSolver(weights, WallSpline(KNOTS[self.grid.ndim]), (strain, volume) if incompressible else (strain,))

    def band(self, inner: float, outer: float, base: float) -> np.ndarray:
        """How much each cell counts, for lying within these distances of the endocardium, epicardium and base.

        No tracing is exact, so the band has soft sides, and fades all the way from the base.
        """
        fade = max(FADE, self.grid.spacing[0])
        sides = _ramp((self.endocardium + inner) / fade) - _ramp((self.epicardium - outer) / fade)
        return sides.clip(0) * np.clip(1 - self.past_base / base, 0, 1)


def _ramp(values: np.ndarray) -> np.ndarray:
    return np.clip(0.5 + values, 0, 1)
