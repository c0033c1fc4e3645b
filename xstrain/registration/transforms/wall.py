"""A cubic B-spline transform that covers only a wall, and the patches at which it is evaluated."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from xstrain.grid import Grid
from xstrain.kernels.spline_fit import SplineOperator, add_blocks, evaluate
from xstrain.options import require_number
from xstrain.registration.base import Transform
from xstrain.registration.transforms.spline import PIECES, Spline

PLACES = 3  # patches along each side of a span of the spline
FILLED = 0.15  # the share of a tile that makes it a patch
TENSION = 1e-3  # of the membrane that spans the space around the wall, relative to one patch
_CACHED = 2**15  # pairs of knots that are assembled at a time


@dataclass(frozen=True)
class WallSpline(Transform):
    """A cubic B-spline over the wall in the reference frame, whose patches move and deform with the tissue.

    Parameters
    ----------
    knots
        The distance between knots in mm. A patch is a third as wide.
    """

    knots: float = 12.0

    def __post_init__(self) -> None:
        require_number("knots", self.knots)


class PatchSpline:
    """A `WallSpline` on one wall, with knots `spacing` mm apart.

    `tiles` cut all of `grid` into squares or cubes. Those that `region` fills are `kept` as patches, and only the
    knots of the `full` spline that reach one are `active`.
    """

    def __init__(self, grid: Grid, region: np.ndarray, spacing: float) -> None:
        self.grid, self.axes, self.patch_size = grid, grid.ndim, spacing / PLACES
        self.full = Spline.covering(*grid.bounds, spacing)
        spans = np.subtract(self.full.knots.shape, 3)
        origin = np.add(self.full.knots.origin, spacing + self.patch_size / 2)
        self.tiles = Grid(tuple(origin.tolist()), (self.patch_size,) * self.axes, tuple((spans * PLACES).tolist()))
        self.kept = np.nonzero(self.tiled(region) > FILLED)
        self.centres = self.tiles.position(np.transpose(self.kept))

        span, place = np.divmod(self.kept, PLACES)
        self.place = np.ravel_multi_index(place, (PLACES,) * self.axes)
        firsts, self.span = np.unique(np.ravel_multi_index(span, self.full.knots.shape), return_inverse=True)
        about = firsts + np.ravel_multi_index(box(4, self.axes).T, self.full.knots.shape)[:, None]
        self.active, knots = np.unique(about, return_inverse=True)
        self.unknowns = self.axes * len(self.active)
        self.knots = (self.axes * knots.reshape(len(about), 1, -1) + np.arange(self.axes)[:, None]).astype(np.uint32)
        last = np.zeros(self.unknowns, np.intp)
        np.maximum.at(last, self.knots, self.knots[-1, -1])
        self.lengths = np.maximum.accumulate(last) + 1 - np.arange(self.unknowns)  # of the rows of a band
        self.shapes = _shapes(self.axes, spacing)
        self.operator = self._operator()

    def tiled(self, values: np.ndarray) -> np.ndarray:
        """The mean of an array on the grid over each tile."""
        return self.grid.resample(values, self.tiles, 0.3 * self.patch_size)

    def at_patches(self, values: np.ndarray) -> np.ndarray:
        """The mean of an array on the grid over each patch."""
        return self.tiled(values)[self.kept]

    def evaluate(self, coefficients: np.ndarray) -> np.ndarray:
        """The jet (1 + axis, component, patch): the displacement of each patch, then its first derivatives."""
        return evaluate(self.operator, coefficients)

    def pool(self, values: np.ndarray, weights: np.ndarray, blur: float) -> np.ndarray:
        """On every tile, the weighted mean of the patches' values (patch, ...) under a Gaussian. Far away it is 0."""
        sums = np.zeros((*self.tiles.shape, 1 + values[0].size), np.float32)
        sums[self.kept] = np.insert(values.reshape(len(values), -1), 0, 1, axis=1) * weights[:, None]
        sums = self.tiles.smooth(sums, blur)
        return (sums[..., 1:] / (sums[..., :1] + np.float32(1e-6))).reshape((*self.tiles.shape, *values.shape[1:]))

    def _operator(self) -> SplineOperator:
        places, spans = self.shapes.shape[1], self.knots.shape[2]
        shapes = self.shapes[: 1 + self.axes].reshape(-1, len(self.knots))
        transposed = np.zeros((len(self.knots), -(-len(shapes) // 4) * 4), np.float32)
        transposed[:, : len(shapes)] = shapes.T
        rows = np.arange(1 + self.axes)[:, None, None] * places + self.place
        slots = (rows * self.axes + np.arange(self.axes)[:, None]) * spans + self.span
        return SplineOperator(self.knots.reshape(len(self.knots), -1), shapes, transposed, slots.astype("u4"))

    def neighbours(self, patches: np.ndarray) -> np.ndarray:
        """Among some patches, those (patch, neighbour) that share a side. Absent ones are one past the last."""
        count = len(patches)
        numbers = np.full(np.add(self.tiles.shape, 2), count, np.uint32)
        at = np.add(self.kept, 1)[:, patches]
        numbers[*at] = np.arange(count)
        sides = np.concatenate([np.eye(self.axes, dtype=int), -np.eye(self.axes, dtype=int)])
        return np.ascontiguousarray(numbers[*(at[:, :, None] + sides.T[:, None])])

    def quadratic(self, rows: np.ndarray) -> np.ndarray:
        """The band of the sum of squares of linear forms of the jet, (patch, row, derivative × component)."""
        size, axes, spans = self.knots.shape
        shapes = self.shapes[: rows.shape[2] // axes]
        orders, places = shapes.shape[:2]
        forms = np.zeros((places, orders, spans, axes, axes, orders), np.float32)
        forms[self.place, :, self.span] = (rows.swapaxes(1, 2) @ rows).reshape(-1, *(orders, axes) * 2).swapaxes(3, 4)
        band, batch = np.zeros((self.unknowns, self.lengths.max())), _CACHED // size**2
        for first in range(0, spans, batch):
            half = forms[:, :, first : first + batch].reshape(places, -1, orders) @ shapes.swapaxes(0, 1)
            blocks = shapes.T.reshape(size, -1) @ half.reshape(places * orders, -1)
            knots = np.ascontiguousarray(self.knots[..., first : first + batch])
            add_blocks(band, knots, blocks.reshape(size, -1, axes, axes, size))
        return band

    def add_bending(self, band: np.ndarray, weight: float) -> None:
        """Add to a band the squared second differences of the coefficients that share a span."""
        places = np.pad(np.arange(4**self.axes).reshape((4,) * self.axes), 1, constant_values=-1)
        lines = box(3, self.axes)[3**self.axes // 2 + 1 :] - 1
        triples = places[*(box(4, self.axes).T[:, :, None, None] + 1 + np.multiply.outer(lines.T, [-1, 0, 1])[:, None])]
        triples = self.knots[triples[triples.min(axis=-1) >= 0]].reshape(-1, 3, self.knots[0].size).astype(int)
        first, middle, last = triples.swapaxes(0, 1).reshape(3, -1)
        _, once = np.unique(first * self.unknowns + last, return_index=True)
        triples = np.array([first[once], middle[once], last[once]])
        p, q = np.triu_indices(3)
        np.add.at(band, (triples[p], triples[q] - triples[p]), weight * np.outer([1, -2, 1], [1, -2, 1])[p, q, None])

    def extended(self, coefficients: np.ndarray, solid: np.ndarray) -> np.ndarray:
        """Coefficients (time, unknown) as (time, *knots, component) on the whole lattice.

        The field is kept at the `solid` patches, and is a slack membrane elsewhere: left alone, it would carry the
        wall's thickening on into the cavity and fold there.
        """
        shape, count = self.full.knots.shape, len(self.active)
        filled = np.zeros((self.knots.shape[2], len(self.shapes[0])), np.float32)
        filled[self.span, self.place] = solid
        blocks = filled @ (self.shapes[0, :, :, None] * self.shapes[0, :, None]).reshape(filled.shape[1], -1)
        knots = self.knots[:, 0].T // self.axes
        mass = np.bincount((knots[:, :, None] * count + knots[:, None]).ravel(), blocks.ravel()).reshape(count, count)

        numbers = np.arange(np.prod(shape)).reshape(shape)
        system = np.zeros((numbers.size, numbers.size))
        for axis in range(self.axes):
            line = np.moveaxis(numbers, axis, 0)
            system[line[1:], line[:-1]] = system[line[:-1], line[1:]] = -TENSION
        np.fill_diagonal(system, -system.sum(axis=1))
        system[np.ix_(self.active, self.active)] += mass
        forces = np.zeros((numbers.size, len(coefficients) * self.axes))
        forces[self.active] = mass @ coefficients.reshape(-1, count, self.axes).swapaxes(0, 1).reshape(count, -1)
        values = cho_solve(cho_factor(system.T, overwrite_a=True, check_finite=False), forces, check_finite=False)
        return np.moveaxis(values.reshape(*shape, -1, self.axes), -2, 0).astype(np.float32, order="C")


def derivatives(axes: int) -> list[tuple[int, ...]]:
    """The axes along which each entry of a jet is differentiated: the value, first derivatives, then second ones."""
    return [along for order in range(3) for along in combinations_with_replacement(range(axes), order)]


def box(size: int, axes: int) -> np.ndarray:
    """Every index into a square or cube, as (index, axis)."""
    return np.indices((size,) * axes).reshape(axes, -1).T


@cache
def _shapes(axes: int, spacing: float) -> np.ndarray:
    """(derivative, place, knot): what each knot about a span adds at each of its patches."""
    at = (np.arange(PLACES) + 0.5) / PLACES
    polynomial = np.polynomial.polynomial
    lines = [polynomial.polyval(at, polynomial.polyder(PIECES, order)).T / spacing**order for order in range(3)]
    shapes = []
    for along in derivatives(axes):
        shape = np.ones((1, 1))
        for axis in range(axes):
            shape = np.kron(shape, lines[along.count(axis)])
        shapes.append(shape)
    return np.array(shapes, np.float32)
