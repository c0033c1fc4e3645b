"""Simpson's method of discs: a chamber's volume from its outline in one or two apical views."""

import numpy as np

from xstrain.grid import Grid

DISCS = 20
APEX_SOFTNESS = 0.02  # of the length: on a blunt apex, the one farthest vertex would jump about
EDGE = 0.02  # of the image
FLAT_END = 0.75  # of the widest disc: where the last one is as wide, the image ends before the chamber does


def disc_diameters(vertices: np.ndarray, edges: np.ndarray, valve: np.ndarray) -> np.ndarray:
    """The length from the middle of the valve to the far end, then the diameters across it, as (1 + disc, frame).

    `vertices` are (vertex, axis, frame), `edges` join them into a closed outline, and `valve` marks those on the valve.
    """
    y, x = np.moveaxis(vertices - vertices[valve].mean(axis=0), 1, 0)
    reach = np.sqrt(y * y + x * x)
    near_apex = np.exp((reach / reach.max(axis=0) - 1) / APEX_SOFTNESS)
    angle = np.arctan2((near_apex * y).sum(axis=0), (near_apex * x).sum(axis=0))
    along, across = y * np.sin(angle) + x * np.cos(angle), y * np.cos(angle) - x * np.sin(angle)
    length = along.max(axis=0)

    # Each disc's diameter is the sum of the signed offsets at which the outline crosses its level.
    level = DISCS * along / length - 0.5
    below = np.ceil(np.nan_to_num(level)).clip(0, DISCS).astype(np.intp)[edges.T]  # how many levels lie under each end
    first, count = np.minimum(*below).ravel(), np.abs(below[1] - below[0]).ravel()
    crossing = np.repeat(np.arange(len(count)), count)
    disc = first[crossing] + np.arange(len(crossing)) - (np.cumsum(count) - count)[crossing]
    edge, frame = np.divmod(crossing, len(length))
    (low, high), (start, stop) = level[edges[edge].T, frame], across[edges[edge].T, frame]
    offsets = np.sign(high - low) * (start + (disc - low) / (high - low) * (stop - start))
    diameters = np.bincount(disc * len(length) + frame, offsets, DISCS * len(length)).reshape(DISCS, -1)
    return np.vstack([length, np.abs(diameters) + 0 * length])


def disc_volume(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """In mL, from two views' (..., length and diameters) in mm. The longer axis counts: the other is foreshortened."""
    area = np.pi / 4 * (first[..., 1:] * second[..., 1:]).mean(axis=-1)
    return area * np.maximum(first[..., 0], second[..., 0]) / 1e3


def ends_flat(discs: np.ndarray) -> bool:
    """Whether an outline, as (length and diameters), ends as one does whose far end lies outside the image."""
    return bool(discs[-1] > FLAT_END * discs[1:].max())


def nears_edge(outline: np.ndarray, image: Grid) -> bool:
    """Whether points (point, axis) come so near the image's edge that the arc of an echo sector may cut them off."""
    low, high = image.bounds
    return bool((np.minimum(outline - low, high - outline) < EDGE * (high - low)).any())
