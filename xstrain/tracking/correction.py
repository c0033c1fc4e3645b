"""Make a motion agree with a second tracing.

The tracked outline is drawn onto the second one by the smoothest change of strain that will do. Other frames get a
part of that change, as far as they have contracted.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from xstrain.grid import Grid, as_float32
from xstrain.kernels.patches import Noise
from xstrain.registration import folds
from xstrain.registration.shell.fit import Shell
from xstrain.registration.shell.prior import Prior
from xstrain.schedule import Schedule
from xstrain.threads import serial_blas
from xstrain.tracking.region import Region

_EVEN: dict[str, Any] = {"along": (1, 1, 10), "across": (0.3, 1, 0.2), "bulk": 0}
PRIORS = {2: Prior(9, 2.5, **_EVEN), 3: Prior(12, 3, **_EVEN)}
ROUNDS, GRADIENTS = 12, 10
TOLERANCE = 0.3  # mm. No tracing is finer, and chasing less would bend the middle of a well-tracked wall.
CONTRACTED = 0.7  # of the largest excursion: the least that the second tracing's frame must have


class Outline(NamedTuple):
    """Points on the wall's boundary, their normals, and whether each is on the endocardium, epicardium or base."""

    points: np.ndarray
    normals: np.ndarray
    faces: np.ndarray

    @classmethod
    def of(cls, region: Region) -> "Outline":
        grid, level = region.grid, region.wall - 0.5
        crossings = []
        for axis, step in enumerate(np.eye(grid.ndim, dtype=int)):
            low = np.argwhere(np.diff(level > 0, axis=axis))
            here, there = level[*low.T], level[*(low + step).T]
            crossings.append(low + np.outer(here / (here - there), step))
        points = grid.position(np.concatenate(crossings))
        normals = grid.sample(grid.gradient(grid.smooth(region.wall, grid.spacing)), points)
        normals /= np.linalg.norm(normals, axis=-1, keepdims=True) + 1e-9
        outer = grid.sample(region.endocardium + region.epicardium, points) > 0
        rim = np.abs((normals * grid.sample(region.normals, points)).sum(axis=-1)) < 0.5
        return cls(points, normals, np.where(rim, 2, outer))


def corrected(run: Schedule, displacement: Any, first: Region, second: Region, frame: int) -> Any:
    """The displacement (time, *space, component), such that on `frame` it takes the first wall to the second."""
    frames, nodes, region = run.split(displacement), run.share(first.grid), run.share(first)
    outline = run.call(Outline.of, region)
    moves = run.map(_sampled, [(nodes, field, outline) for field in frames])
    shares = run.call(_shares, moves, frame)
    change = run.call(_change, region, outline, moves[frame], run.call(Outline.of, run.share(second)))
    fields = run.map(_changed, [(nodes, field, change, shares[time]) for time, field in enumerate(frames)])
    return run.stack(fields, displacement.shape[1:], "f4")


def _sampled(grid: Grid, field: np.ndarray, outline: Outline) -> np.ndarray:
    return grid.sample(field, outline.points)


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
def _change(region: Region, outline: Outline, move: np.ndarray, target: Outline) -> np.ndarray:
    """Iterated closest points, each face to its own kind, with every point pulling on the nearest patch."""
    grid = region.grid
    shell = Shell(grid, region.wall, region.wall, region.normals, PRIORS[grid.ndim], Noise(), ())
    apart = 1e3  # mm along an extra axis, which keeps the faces from matching each other
    closest = KDTree(np.column_stack([target.points, apart * target.faces]))
    patches = KDTree(shell.lattice.centres).query(outline.points)[1]
    matched = np.isin(outline.faces, target.faces)[:, None]
    step, change = shell.still(), np.zeros((*grid.shape, grid.ndim), np.float32)
    for _ in range(ROUNDS):
        points = outline.points + move + grid.sample(change, outline.points)
        nearest = closest.query(np.column_stack([points, apart * outline.faces]))[1]
        normals = target.normals[nearest] * matched
        misses = ((target.points[nearest] - points) * normals).sum(axis=-1)
        misses -= misses.clip(-TOLERANCE, TOLERANCE)
        system = np.zeros((len(shell.wall), 1 + grid.ndim, grid.ndim))
        np.add.at(system, patches, np.column_stack([misses, normals])[:, :, None] * normals[:, None])
        step = shell.improved(shell.pose(shell.still()), as_float32(system.transpose(1, 2, 0)), step, GRADIENTS)
        change = shell.lattice.spline.on_grid(shell.extended(step[None])[0], grid)
    return change


def _changed(grid: Grid, field: np.ndarray, change: np.ndarray, share: float) -> np.ndarray:
    return folds.unfolded(grid, field + np.float32(share) * change)
