"""Make a motion agree with a second tracing.

The tracked boundary is drawn onto the second one by the smoothest change of strain that will do. Other frames get a
part of that change, as far as they have contracted. An epicardium that was grown from a thickness, and not traced, is
not used: the wall keeps its volume instead.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.spatial import KDTree

from xstrain.grid import Grid, level_crossings
from xstrain.registration import folds
from xstrain.registration.metrics.surface import SurfaceDistance
from xstrain.threads import serial_blas
from xstrain.tracking.loop import ImageLoop
from xstrain.tracking.region import WallRegion

ITERATIONS, CG_ITERATIONS = 12, 10
TOLERANCE = 0.3  # mm. No tracing is finer, and chasing less would bend the middle of a well-tracked wall.
CONTRACTED = 0.7  # of the largest excursion: the least that the second tracing's frame must have
_APART = 1e3  # mm along an extra axis, which keeps one face from matching another


class Face(IntEnum):
    ENDOCARDIUM = 0
    EPICARDIUM = 1
    BASE = 2


class WallBoundary(NamedTuple):
    """Points on the wall's boundary, their unit normals, and the `Face` of each."""

    points: np.ndarray
    normals: np.ndarray
    faces: np.ndarray

    @classmethod
    def of(cls, region: WallRegion, epicardium: bool = True) -> "WallBoundary":
        grid = region.grid
        points = grid.position(level_crossings(region.wall - 0.5))
        normals = grid.sample(grid.gradient(grid.smooth(region.wall, grid.spacing)), points)
        normals /= np.linalg.norm(normals, axis=-1, keepdims=True) + 1e-9
        outer = grid.sample(region.endocardium + region.epicardium, points) > 0
        rim = np.abs((normals * grid.sample(region.normals, points)).sum(axis=-1)) < 0.5
        faces = np.where(rim, Face.BASE, outer)
        kept = epicardium | ~outer
        return cls(points[kept], normals[kept], faces[kept])


def nearest_of_face(target: WallBoundary) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """What finds, for points and their faces, the index of the target's nearest point of the same face."""
    tree = KDTree(np.column_stack([target.points, _APART * target.faces]))
    return lambda points, faces: tree.query(np.column_stack([points, _APART * faces]))[1]


def corrected(loop: ImageLoop, displacement: Any, first: WallRegion, second: xr.Dataset) -> Any:
    """The displacement (time, *space, component), such that on the second tracing's frame it takes the first to it."""
    run, frame = loop.schedule, second.attrs["frame"]
    frames, nodes, region = run.split(displacement), run.share(first.grid), run.share(first)
    epicardium = bool(second.attrs.get("epicardium_traced", 1))
    boundary = run.call(WallBoundary.of, region, epicardium)
    target = run.call(WallBoundary.of, run.share(WallRegion.of(second, loop.scale)), epicardium)
    moves = run.map(_sampled, [(nodes, field, boundary) for field in frames])
    shares = run.call(_shares, moves, frame)
    change = run.call(_change, region, boundary, moves[frame], target)
    fields = run.map(_changed, [(nodes, field, change, shares[time]) for time, field in enumerate(frames)])
    return run.stack(fields, displacement.shape[1:], "f4")


def _sampled(grid: Grid, field: np.ndarray, boundary: WallBoundary) -> np.ndarray:
    return grid.sample(field, boundary.points)


def _shares(moves: list[np.ndarray], frame: int) -> np.ndarray:
    paths = np.reshape(moves, (len(moves), -1))
    sizes = np.linalg.norm(paths, axis=1)
    if not sizes[frame] > CONTRACTED * sizes.max():
        raise ValueError(
            f"The second tracing is on frame {frame}, where the wall has moved little from the first. "
            f"Draw it near frame {sizes.argmax()}, where it has moved most."
        )
    return (paths @ paths[frame] / sizes[frame] ** 2).clip(0, 1)


@serial_blas()
def _change(region: WallRegion, boundary: WallBoundary, move: np.ndarray, target: WallBoundary) -> np.ndarray:
    """Iterated closest points, each face to its own kind. A face that the target lacks is free."""
    grid, axes, solver = region.grid, region.grid.ndim, region.smooth_solver(Face.EPICARDIUM not in target.faces)
    closest = nearest_of_face(target)
    matched = np.isin(boundary.faces, target.faces)
    weights = matched * (axes * solver.wall.sum() / max(matched.sum(), 1))  # in all, as much as images would weigh

    def surface(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        points = positions + move
        nearest = closest(points, boundary.faces)
        distances = ((target.points[nearest] - points) * target.normals[nearest]).sum(axis=-1)
        return distances - distances.clip(-TOLERANCE, TOLERANCE), target.normals[nearest], weights

    term = SurfaceDistance(solver.spline, boundary.points).to(surface)
    step = solver.fit([term], solver.identity(), solver.identity(), ITERATIONS, CG_ITERATIONS)
    return solver.spline.full.on_grid(solver.extended(step[None])[0], grid)


def _changed(grid: Grid, field: np.ndarray, change: np.ndarray, share: float) -> np.ndarray:
    return folds.unfolded(grid, field + np.float32(share) * change)
