"""The half of a mask that was not drawn: a cavity for a wall, or a wall for a cavity."""

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from xstrain.geometry.masks import Masks
from xstrain.geometry.tissues import largest
from xstrain.geometry.vectors import distances, unit
from xstrain.grid import Grid

_RAYS = 48  # to a radian
_SLAB = 0.04  # of the cavity's length: the depth over which the flatness of an end is judged
_TILT = 0.75  # the least cosine between the valve's normal and the long axis
_FLATTER = 1.15  # how much more of the cavity lies in the slab at its base than in that at its apex


def with_cavity(masks: Masks) -> Masks:
    """The same wall, with the cavity that it holds wherever none is labelled. Thick slices are filled one by one."""
    axis = 0 if masks.wall.ndim > masks.grid.ndim else masks.thick_axis
    spacing, cavity = np.array(masks.grid.spacing), masks.cavity
    if axis is not None:
        in_plane = spacing if len(spacing) == 2 else np.delete(spacing, axis)
        slices = zip(np.moveaxis(masks.wall, axis, 0), np.moveaxis(cavity, axis, 0), strict=True)
        cavity = np.stack([blood if blood.any() else _held_by(wall, in_plane) for wall, blood in slices], axis=axis)
    elif cavity.any():
        return masks
    else:
        cavity = _held_by(masks.wall, spacing)
    if not cavity.any():
        raise ValueError(
            "The labels have no cavity, and the wall is not a ring or a cup. Check cavity= and myocardium=."
        )
    return masks._replace(cavity=cavity)


def grown_wall(cavity: np.ndarray, others: np.ndarray, grid: Grid, thickness: float) -> np.ndarray:
    """A wall around a cavity, open wherever the cavity meets `others`."""
    if cavity.ndim > grid.ndim:
        return np.stack([grown_wall(*pair, grid, thickness) for pair in zip(cavity, others, strict=True)])
    if not cavity.any():
        return cavity
    distance, nearest = ndimage.distance_transform_edt(~cavity, grid.spacing, return_indices=True)
    open_edge = ndimage.binary_dilation(others, iterations=2)[*nearest]
    # Distances run between pixel centres, and the cavity's border lies beyond its outermost ones.
    return (distance <= thickness + 0.4 * min(grid.spacing)) & ~(cavity | others | open_edge)


def open_at_base(cavity: np.ndarray, grid: Grid, thickness: float, apex: np.ndarray | None) -> Masks:
    """A ventricle's cavity with a wall around it, up to the valve plane that cuts the cavity off."""
    cavity = largest(cavity)
    points = grid.position(np.argwhere(cavity))
    reach = thickness + 2 * max(grid.spacing)
    grid, box = grid.crop(points.min(axis=0) - reach, points.max(axis=0) + reach)
    cavity = cavity[box]
    normal, level, depth = _valve_plane(points, apex, max(grid.spacing))
    nearest = ndimage.distance_transform_edt(~cavity, grid.spacing, return_distances=False, return_indices=True)
    nodes = grid.nodes()
    feet = nodes[*nearest]
    over_valve = (feet @ normal > level - 2 * depth) & (unit(nodes - feet) @ normal > _TILT)
    wall = grown_wall(cavity, np.zeros_like(cavity), grid, thickness) & (nodes @ normal <= level) & ~over_valve
    return Masks.cropped(grid, wall, cavity)


def _valve_plane(points: np.ndarray, apex: np.ndarray | None, step: float) -> tuple[np.ndarray, float, float]:
    """The outward normal and the level of a cavity's flattest end, and the depth of the slab that measured it."""
    points = points[:: len(points) // 20_000 + 1]
    centre, ndim = points.mean(axis=0), points.shape[1]
    axis = np.linalg.eigh(np.cov(points.T))[1][:, -1] if apex is None else unit(centre - apex)
    depth = max(_SLAB * float(np.ptp(points @ axis)), 1.5 * step)
    across = np.linalg.svd(axis[None])[2][1:]
    slopes = np.stack(np.meshgrid(*[np.linspace(-0.9, 0.9, 73 if ndim == 2 else 19)] * (ndim - 1)), -1)
    normals = unit(axis + slopes.reshape(-1, ndim - 1) @ across)
    normals = normals[normals @ axis > _TILT]

    def flattest(normals: np.ndarray) -> tuple[float, np.ndarray]:
        heights = points @ normals.T
        filled = (1 - (heights.max(axis=0) - heights) / depth).clip(0).sum(axis=0)
        return filled.max(), normals[filled.argmax()]

    (base, normal), (other, opposite) = flattest(normals), flattest(-normals)
    if apex is None and max(base, other) < _FLATTER * min(base, other):
        raise ValueError("Neither end of the cavity is flat, so its valve is unknown. Pass apex=, or label the atrium.")
    normal = opposite if apex is None and other > base else normal
    return normal, float((points @ normal).max()), depth


def _held_by(wall: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """What lies between the parts of the wall that are seen from its centroid, if they surround that."""
    points = np.argwhere(wall) * spacing
    if len(points) < 8:
        return np.zeros_like(wall)
    centre = points.mean(axis=0)
    reach = distances(points, centre)
    if wall[*np.rint(centre / spacing).astype(int)]:
        return largest(ndimage.binary_fill_holes(wall) & ~wall)
    # A ray must be wider than a pixel, or it would pass between the nearest ones.
    count = min(_RAYS, np.median(reach) / spacing.max() / 2)
    order = reach.argsort()
    rays = np.rint(count * (points - centre)[order] / reach[order, None]).astype(np.intp) + _RAYS
    seen = points[order[np.unique(np.ravel_multi_index(rays.T, [2 * _RAYS + 1] * wall.ndim), return_index=True)[1]]]
    if np.linalg.norm(((seen - centre) / distances(seen, centre)[:, None]).mean(axis=0)) > 0.4:
        return np.zeros_like(wall)
    held = largest(_hull(seen, wall.shape, spacing) & ~wall)
    crevices = ndimage.binary_closing(held | wall, iterations=2) & ndimage.binary_dilation(held, iterations=2)
    return (held | crevices) & ~wall


def _hull(points: np.ndarray, shape: tuple[int, ...], spacing: np.ndarray) -> np.ndarray:
    """The pixels within the convex hull of points. In each row they are one run."""
    planes = ConvexHull(points, qhull_options="QJ").equations
    rows = np.indices(shape[:-1]).reshape(len(shape) - 1, -1).T * spacing[:-1]
    first, last = np.full(len(rows), -np.inf), np.full(len(rows), np.inf)
    for *across, along, offset in planes:
        limit = (0.01 * spacing.min() - offset - rows @ across) / (along or 1e-12) / spacing[-1]
        first, last = (np.maximum(first, limit), last) if along < 0 else (first, np.minimum(last, limit))
    columns = np.arange(shape[-1])
    return ((columns >= first[:, None]) & (columns <= last[:, None])).reshape(shape)
