"""Transforms that are linear in their parameters: dense, affine, B-spline, and a basis of given fields.

On a grid, each becomes a set of orthonormal modes that are ordered by roughness. In those the regulariser is
nearly diagonal, so the descent can take long steps along smooth modes and short ones along rough modes.
Fields here are (component, node), in mm, with the grid flattened.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, reduce
from hashlib import sha1
from math import prod
from typing import Protocol, Self

import numpy as np
from scipy import fft, linalg

from xstrain.grid import Grid, as_float32
from xstrain.options import require_number
from xstrain.registration.base import Transform
from xstrain.registration.transforms.spline import Spline


class Modes(Protocol):
    """Orthonormal displacement fields on one grid."""

    roughness: np.ndarray  # each mode's Σ |∇u|², in 1/mm²

    def field(self, parameters: np.ndarray) -> np.ndarray:
        """The sum of the modes."""

    def project(self, field: np.ndarray) -> np.ndarray:
        """The transpose of `field`, which is also the least-squares fit."""


class LinearTransform(Transform, ABC):
    """A transform whose displacement is a sum of modes."""

    @abstractmethod
    def on(self, grid: Grid) -> Modes:
        """Its modes on one pyramid level."""


@dataclass(frozen=True)
class Dense(LinearTransform):
    """A free displacement at every node."""

    def on(self, grid: Grid) -> Modes:
        return _Separable(grid, [_cosines(size) for size in grid.shape])


@dataclass(frozen=True)
class Affine(LinearTransform):
    """One translation, rotation, scaling and shear for the whole image."""

    def on(self, grid: Grid) -> Modes:
        nodes = grid.nodes().reshape(-1, grid.ndim)
        terms = np.column_stack([np.ones(len(nodes)), nodes - nodes.mean(axis=0)])
        return _Listed(grid, np.kron(np.eye(grid.ndim), terms.T))


@dataclass(frozen=True)
class BSpline(LinearTransform):
    """A free-form deformation: cubic B-splines on knots that are `knots` mm apart."""

    knots: float = 10.0

    def __post_init__(self) -> None:
        require_number("knots", self.knots)

    def on(self, grid: Grid) -> Modes:
        spline = Spline.covering(*grid.bounds, max(self.knots, min(grid.spacing)))
        along = zip(spline.matrices(grid), grid.spacing, strict=True)
        return _Separable(grid, [_orthogonalised(matrix.T, [step])[0] for matrix, step in along])


@dataclass(frozen=True)
class Basis(LinearTransform):
    """Any sum of the given `modes`: (mode, [z], y, x, axis), such as those learned from a cohort.

    They are interpolated linearly from their `grid`, in the sequence's coordinates. Beyond it, its edge repeats.
    """

    grid: Grid
    modes: np.ndarray = field(compare=False, repr=False)
    digest: str = field(init=False)  # stands for the modes where settings are compared or recorded

    def __post_init__(self) -> None:
        modes = np.array(self.modes, np.float32)
        if modes.shape[1:] != (*self.grid.shape, self.grid.ndim):
            raise ValueError(f"Modes must have shape {('mode', *self.grid.shape, self.grid.ndim)}, not {modes.shape}.")
        if not (np.isfinite(modes).all() and modes.any()):
            raise ValueError("Modes must be finite, and not all zero.")
        object.__setattr__(self, "modes", modes)
        object.__setattr__(self, "digest", sha1(modes.tobytes()).hexdigest())

    def shrunk(self, scale: float) -> Self:
        return replace(self, grid=self.grid.shrunk(scale))

    def on(self, grid: Grid) -> Modes:
        if grid.ndim != self.grid.ndim:
            raise ValueError(f"The modes are {self.grid.ndim}-D, but the frames are {grid.ndim}-D.")
        (low, high), (first, last) = self.grid.bounds, grid.bounds
        if (low > last).any() or (high < first).any():
            raise ValueError("The modes lie outside the frames. Give them in the sequence's coordinates.")
        return _Listed(grid, np.stack([flattened(self.grid.resample(mode, grid)).ravel() for mode in self.modes]))


TRANSFORMS = {"dense": Dense, "affine": Affine, "bspline": BSpline}


def flattened(displacement: np.ndarray) -> np.ndarray:
    """A field (*space, axis) as (component, node)."""
    return as_float32(displacement.reshape(-1, displacement.shape[-1]).T)


class _Separable:
    """Products of one orthonormal function (mode, node) per axis, for each component."""

    def __init__(self, grid: Grid, factors: Sequence[np.ndarray]) -> None:
        self._factors = factors
        along = [
            np.square(np.diff(factor) / step).sum(axis=1) for factor, step in zip(factors, grid.spacing, strict=True)
        ]
        self.roughness = np.tile(reduce(np.add.outer, along).ravel(), grid.ndim)

    def field(self, parameters: np.ndarray) -> np.ndarray:
        return _along_each_axis(parameters, [factor.T for factor in self._factors]).reshape(len(self._factors), -1)

    def project(self, field: np.ndarray) -> np.ndarray:
        return _along_each_axis(field, self._factors).ravel()


class _Listed:
    """The span of a few fields, each a row of `fields`."""

    def __init__(self, grid: Grid, fields: np.ndarray) -> None:
        self._components = grid.ndim
        self._matrix, self.roughness = _orthogonalised(
            fields.reshape(len(fields), grid.ndim, *grid.shape), grid.spacing
        )

    def field(self, parameters: np.ndarray) -> np.ndarray:
        return (parameters @ self._matrix).reshape(self._components, -1)

    def project(self, field: np.ndarray) -> np.ndarray:
        return self._matrix @ field.ravel()


def _orthogonalised(functions: np.ndarray, spacing: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """Rows that span `functions` (function, ..., *space) and are orthogonal in value and in slope; their roughness."""
    rows = linalg.orth(functions.reshape(len(functions), -1).T.astype(float), rcond=1e-5).T
    shaped = rows.reshape(-1, *functions.shape[1:])
    slopes = [
        np.diff(shaped, axis=axis).reshape(len(rows), -1) / step for axis, step in enumerate(spacing, -len(spacing))
    ]
    roughness, turn = np.linalg.eigh(sum(slope @ slope.T for slope in slopes))
    return as_float32(turn.T @ rows), roughness.clip(0)


@lru_cache(maxsize=32)
def _cosines(size: int) -> np.ndarray:
    return as_float32(fft.dct(np.eye(size), axis=0, norm="ortho"))


def _along_each_axis(values: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    sizes = [matrix.shape[1] for matrix in matrices]
    for axis, matrix in enumerate(matrices[:-1]):
        values = matrix @ values.reshape(-1, sizes[axis], prod(sizes[axis + 1 :]))
    return values.reshape(-1, sizes[-1]) @ matrices[-1].T
