"""The anatomy's fields in each kind of view, as plain arrays."""

from dataclasses import dataclass

import numpy as np

from xstrain.geometry import checks
from xstrain.geometry.axis import LongAxis, valve
from xstrain.geometry.orientation import LEFT_WALL, AngularAxes, Orientation, angular_axes, leftwards
from xstrain.geometry.surfaces import Borders, Surfaces
from xstrain.geometry.tissues import Tissues
from xstrain.geometry.vectors import distances, ramp, turned, unit
from xstrain.grid import Grid
from xstrain.schema import ChamberSpec

Fields = dict[str, np.ndarray]


@dataclass(frozen=True)
class WallSpec:
    """What a wall is said to be, and how to describe it."""

    grid: Grid
    view: str
    chamber: ChamberSpec
    scale: float
    smoothing: float  # in the grid's units
    polar: bool
    grown: bool  # the wall was not labelled
    edge: np.ndarray  # the points (y, x) at which the cavity leaves the image


class Chamber:
    """One wall and its cavity, in a slice or a volume."""

    def __init__(self, spec: WallSpec, wall: np.ndarray, cavity: np.ndarray) -> None:
        self.spec, self.grid = spec, spec.grid
        self.tissues = Tissues.tidied(wall, cavity)
        self.borders = Borders.of(self.tissues)
        checks.shape(self.borders, spec.view, spec.chamber, spec.grown, bool(len(spec.edge)))
        self.surfaces = Surfaces.fit(self.grid, self.borders, spec.smoothing)

    @property
    def centre(self) -> np.ndarray:
        """The centroid of the cavity in a slice."""
        (y, x), cavity = self.grid.axes(), self.tissues.cavity
        return np.array([cavity.sum(axis=1) @ y, cavity.sum(axis=0) @ x]) / cavity.sum()

    def long_axis(self, apex: np.ndarray | None) -> LongAxis:
        endocardial = self.surfaces.endocardial
        if self.spec.chamber.free_wall_only:  # a traced wall's cavity is a sliver, which thins out before the wall ends
            feet = self.grid.nodes() - self.surfaces.endocardium[..., None] * self.surfaces.radial
            return LongAxis.along_free_wall(feet[self.tissues.muscle], self.centre, apex)
        base, gap = valve(self.grid, self.borders.opening, self.spec.scale)
        if not self.spec.chamber.fills_in_systole:
            checks.closed_apex(gap, bool(len(self.spec.edge)))
        elif self.grid.ndim == 2:  # in a volume, veins open the atrium's roof
            checks.closed_roof(gap, distances(self.spec.edge, base) / self.spec.scale)
        axis = LongAxis.towards_tip(base, endocardial)
        if apex is None:
            return axis
        if (apex - axis.base) @ axis.direction < axis.length / 2:
            raise ValueError("apex lies nearer to the wall's open end than to its closed one.")
        return LongAxis(axis.base, endocardial[distances(endocardial, apex).argmin()])

    def radial(self, centre: np.ndarray, axis: np.ndarray | None = None) -> np.ndarray:
        """Outward unit vectors: the wall's normals, or for polar directions, away from a point or a line."""
        if not self.spec.polar:
            return self.surfaces.radial
        offsets = self.grid.nodes() - centre + 1e-6 * self.surfaces.radial
        return unit(offsets if axis is None else offsets - (offsets @ axis)[..., None] * axis).astype(np.float32)

    def fields(self, basis: np.ndarray, height: np.ndarray, angle: np.ndarray | None) -> Fields:
        fields = {"wall": self.tissues.wall, "cavity": self.tissues.cavity}
        fields |= {name: getattr(self.surfaces, name) for name in ("endocardium", "epicardium", "depth")}
        return fields | {"basis": basis, "height": height} | ({} if angle is None else {"angle": angle})


def volume(chamber: Chamber, axis: LongAxis, orientation: Orientation) -> Fields:
    checks.insertions(orientation, chamber.grid, chamber.surfaces.endocardium)
    orientation = orientation.along_septum(chamber.grid, chamber.surfaces.epicardium)
    if orientation.right_ventricle is not None:  # towards the base the outflow tract wraps round the anterior wall
        middle = np.abs((orientation.right_ventricle - axis.base) @ axis.direction / axis.length - 0.5) < 0.25
        orientation = orientation._replace(
            right_ventricle=orientation.right_ventricle[middle] if middle.any() else orientation.right_ventricle
        )
    angular = angular_axes(orientation, axis.base, axis.direction)
    if angular:
        hand = np.sign(np.cross(*angular) @ axis.direction)
    else:  # (z, y, x) is left-handed where (x, y, z) is right-handed
        hand = -orientation.handedness if orientation.patient is None else np.sign(np.linalg.det(orientation.patient))

    radial = chamber.radial(axis.base, axis.direction)
    along, outwards = axis.direction.astype(np.float32), np.moveaxis(radial, -1, 0)
    around = _cross(along, outwards)
    around[:, ~around.any(axis=0)] = _cross(along, np.array([0.36, 0.48, 0.8]))[:, None]  # any will do at the pole
    around /= np.sqrt((around * around).sum(axis=0))
    parts = np.stack([outwards, np.float32(hand) * around, _cross(outwards, around)])
    basis = np.ascontiguousarray(parts.transpose(2, 3, 4, 0, 1))
    return chamber.fields(basis, axis.height(chamber.grid), angular.angle(chamber.grid, axis.base) if angular else None)


def long_axis_view(chamber: Chamber, axis: LongAxis, orientation: Orientation) -> Fields:
    grid, view, across = chamber.grid, chamber.spec.view, turned(axis.direction)
    height, angle = axis.height(grid), None
    if chamber.spec.chamber.free_wall_only:  # one wall, on one side of its cavity
        side = np.float32(np.sign((chamber.surfaces.endocardial.mean(axis=0) - chamber.centre) @ across))
        return chamber.fields(_plane_basis(chamber.surfaces.radial, -side), height, angle)

    sides = np.copysign(np.float32(1), ramp(grid, axis.base, across))
    left = leftwards(orientation, axis, view) if chamber.spec.chamber.aha_segments else None
    if left is not None:
        walls = np.array([LEFT_WALL[view], (LEFT_WALL[view] + 180) % 360], np.float32)
        angle = np.where((sides > 0) == (left @ across > 0), walls[0], walls[1])
    return chamber.fields(_plane_basis(chamber.radial(axis.base, axis.direction), -sides), height, angle)


def short_axis(chamber: Chamber, height: float, angular: AngularAxes | None, handedness: float) -> Fields:
    grid, centre = chamber.grid, chamber.centre
    hand = np.float32(np.sign(turned(angular.zero) @ angular.quarter) if angular else handedness)
    basis = _plane_basis(chamber.radial(centre), hand)
    return chamber.fields(
        basis, np.full(grid.shape, height, np.float32), angular.angle(grid, centre) if angular else None
    )


def slice_axes(chamber: Chamber, orientation: Orientation) -> AngularAxes | None:
    checks.insertions(orientation, chamber.grid, chamber.surfaces.endocardium)
    return angular_axes(orientation.along_septum(chamber.grid, chamber.surfaces.epicardium), chamber.centre)


def _plane_basis(radial: np.ndarray, hand: np.ndarray | np.float32) -> np.ndarray:
    """Radial, and that turned by a quarter: counter-clockwise on a screen where `hand` is 1."""
    basis = np.empty((*radial.shape, 2), np.float32)
    y, x = radial[..., 0], radial[..., 1]
    basis[..., 0, 0], basis[..., 0, 1], basis[..., 1, 0], basis[..., 1, 1] = y, x, -hand * x, hand * y
    return basis


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The cross product along the first axis, which is several times faster than along the last."""
    return np.stack([first[i] * second[j] - first[j] * second[i] for i, j in ((1, 2), (2, 0), (0, 1))])
