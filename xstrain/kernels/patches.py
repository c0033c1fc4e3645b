"""Compare two frames through small patches that move and stretch with the tissue.

Arrays keep the patch last, so that loops over patches vectorise. A `pose` is (1 + axis, component, patch): each
patch's centre, then the derivatives of position along each axis of the reference frame.
"""

from typing import NamedTuple

import numpy as np

from xstrain.kernels import kernel, subroutine

ONE, MEAN, CHANGE, SLOPE = 0, 1, 2, 3  # the terms whose products are summed over a patch
BLOCK = 64  # patches sampled together, whose pixels then stay in the cache
_TINY = 1e-20


class PatchLayout(NamedTuple):
    """How the patches are read: on a lattice of samples, whose cells (squares or cubes) each give one equation."""

    patches: np.ndarray  # which of the pose's patches are read. The arrays below hold only these.
    offsets: np.ndarray  # (sample, axis): from a patch's centre, in the reference frame
    corners: np.ndarray  # (cell, corner): the samples about each cell
    stencil: np.ndarray  # (term, corner): what takes those to each term at the cell's middle
    weights: np.ndarray  # (cell, patch): the square root of the share of each cell that counts
    neighbours: np.ndarray  # (patch, side). Absent ones have the index of one past the last patch.


class NoiseModel(NamedTuple):
    """How two frames of one tissue may differ. `RobustSquaredDifferences` describes the fields."""

    offset: float
    gain: float
    edge_error: float
    variance_floor: float


@kernel
def sample(
    frames: np.ndarray, placement: np.ndarray, pose: np.ndarray, patches: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Grey levels (series, sample, patch) of frames (series, *space). `placement` holds their origin and spacing."""
    greys = np.empty((len(frames), len(offsets), len(patches)), np.float32)
    chosen = np.empty((len(pose), pose.shape[1], len(patches)), np.float32)
    for row in range(len(pose)):
        for i in range(pose.shape[1]):
            for n in range(len(patches)):
                chosen[row, i, n] = pose[row, i, patches[n]]
    for series in range(len(frames)):
        _interpolate(frames[series], placement, chosen, offsets, greys[series])
    return greys


@subroutine
def _interpolate(
    frame: np.ndarray, placement: np.ndarray, pose: np.ndarray, offsets: np.ndarray, greys: np.ndarray
) -> None:
    axes, count = frame.ndim, pose.shape[2]
    flat, one = frame.reshape(-1), np.uintp(1)
    row, plane = np.uintp(frame.shape[-1]), np.uintp(frame.shape[-1] * frame.shape[-2])
    share, corner = np.empty((axes, BLOCK), np.float32), np.empty(BLOCK, np.int32)
    for start in range(0, count, BLOCK):
        size, first = min(BLOCK, count - start), np.uintp(start)
        for point in range(len(offsets)):
            corner[:] = 0
            for i in range(axes):
                origin, scale = placement[0, i], np.float32(1) / placement[1, i]
                length, last = np.int32(frame.shape[i]), np.float32(frame.shape[i] - 1.001)
                for n in range(size):
                    patch = first + np.uintp(n)
                    position = pose[0, i, patch] - origin
                    for j in range(axes):
                        position += offsets[point, j] * pose[1 + j, i, patch]
                    index = position * scale
                    inside = (index >= 0) & (index <= last)
                    lower = np.int32(index if inside else np.float32(0))
                    share[i, n] = index - np.float32(lower) if inside else np.float32(np.nan)
                    corner[n] = corner[n] * length + lower
            for n in range(size):
                at, y, x = np.uintp(corner[n]), share[axes - 2, n], share[axes - 1, n]
                grey = _blend(flat[at], flat[at + one], flat[at + row], flat[at + row + one], y, x)
                if frame.ndim == 3:
                    at += plane
                    far = _blend(flat[at], flat[at + one], flat[at + row], flat[at + row + one], y, x)
                    grey += share[0, n] * (far - grey)
                greys[point, first + np.uintp(n)] = grey


@subroutine
def _blend(a: float, b: float, c: float, d: float, y: np.float32, x: np.float32) -> np.float32:
    top, bottom = a + x * (b - a), c + x * (d - c)
    return top + y * (bottom - top)


@subroutine
def _add_moments(fixed: np.ndarray, moving: np.ndarray, layout: PatchLayout, sums: np.ndarray) -> None:
    """Add to `sums` (term, term, patch) the products of: 1, the mean grey level, its change, and its gradient.

    Cells that touch a NaN are left out.
    """
    corners, stencil, weights = layout.corners, layout.stencil, layout.weights
    terms, count = len(stencil), fixed.shape[1]
    values = np.empty((terms, count), np.float32)
    for cell in range(len(corners)):
        values[:] = 0
        for k in range(0, corners.shape[1], 4):
            a, b, c, d = corners[cell, k], corners[cell, k + 1], corners[cell, k + 2], corners[cell, k + 3]
            for term in range(MEAN, terms):
                wa, wb, wc, wd = stencil[term, k], stencil[term, k + 1], stencil[term, k + 2], stencil[term, k + 3]
                sign = np.float32(-1 if term == CHANGE else 1)
                for n in range(count):
                    values[term, n] += (
                        wa * (moving[a, n] + sign * fixed[a, n])
                        + wb * (moving[b, n] + sign * fixed[b, n])
                        + wc * (moving[c, n] + sign * fixed[c, n])
                        + wd * (moving[d, n] + sign * fixed[d, n])
                    )
        for n in range(count):
            values[ONE, n] = np.float32(0) if np.isnan(values[MEAN, n]) else weights[cell, n]
        for term in range(MEAN, terms):
            for n in range(count):
                values[term, n] = values[term, n] * values[ONE, n] if values[ONE, n] > 0 else np.float32(0)
        for i in range(terms):
            for j in range(i, terms):
                for n in range(count):
                    sums[i, j, n] += values[i, n] * values[j, n]


@subroutine
def _pooled(values: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Each patch's value plus its neighbours'."""
    padded, result = np.zeros(len(values) + 1, np.float32), np.empty(len(values), np.float32)
    for n in range(len(values)):
        padded[n] = values[n]
    for n in range(len(values)):
        total = values[n]
        for side in range(neighbours.shape[1]):
            total += padded[neighbours[n, side]]
        result[n] = total
    return result


@subroutine
def _local_exposure(sums: np.ndarray, neighbours: np.ndarray, noise: NoiseModel) -> np.ndarray:
    """About each patch: the cells in view, their mean grey, and the change a + b × grey that is removed."""
    mass = _pooled(sums[ONE, ONE], neighbours)
    grey, change = _pooled(sums[ONE, MEAN], neighbours), _pooled(sums[ONE, CHANGE], neighbours)
    square, product = _pooled(sums[MEAN, MEAN], neighbours), _pooled(sums[MEAN, CHANGE], neighbours)
    result = np.empty((4, len(mass)), np.float32)
    for n in range(len(mass)):
        total = mass[n] + _TINY
        level = grey[n] / total
        spread = max(square[n] - level * grey[n], 0) + 1e-5 * square[n] + _TINY
        gain = noise.gain * (product[n] - level * change[n]) / spread
        result[0, n], result[1, n] = total, level
        result[2, n], result[3, n] = noise.offset * change[n] / total - gain * level, gain
    return result


@kernel
def compare(
    fixed: np.ndarray, moving: np.ndarray, layout: PatchLayout, noise: NoiseModel, total: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each patch's Lucas–Kanade normal equations between two sets of samples, and how well they match.

    Returns the normal equations (1 + axis, axis, patch), as the right-hand side and then the matrix's rows. They are
    divided by the residual variance about each patch, which makes the likelihood heavy-tailed.
    Then the match (2, patch): the number of cells in view, and their correlation.
    Both have a place for each of the `total` patches, and are 0 at those that were not read.
    """
    terms, count, neighbours = len(layout.stencil), fixed.shape[2], layout.neighbours
    axes, sums = terms - SLOPE, np.zeros((terms, terms, count), np.float32)
    for series in range(len(fixed)):
        _add_moments(fixed[series], moving[series], layout, sums)
    exposure = _local_exposure(sums, neighbours, noise)

    system, match = np.zeros((1 + axes, axes, total), np.float32), np.zeros((2, total), np.float32)
    residual, contrast, slope = np.empty(count, np.float32), np.empty(count, np.float32), np.zeros(count, np.float32)
    all_residual, all_cells = _TINY, _TINY
    for n, patch in enumerate(layout.patches):
        mass, level, a, b = exposure[0, n], exposure[1, n], exposure[2, n], exposure[3, n]
        cells, grey, square = sums[ONE, ONE, n], sums[ONE, MEAN, n], sums[MEAN, MEAN, n]
        removed = a * a * cells + 2 * a * b * grey + b * b * square
        remaining = sums[CHANGE, CHANGE, n] - 2 * (a * sums[ONE, CHANGE, n] + b * sums[MEAN, CHANGE, n]) + removed
        residual[n], contrast[n] = max(remaining, 0), max(square - 2 * level * grey + level * level * cells, 0)
        all_residual, all_cells = all_residual + residual[n], all_cells + cells
        for i in range(axes):
            rise = sums[ONE, SLOPE + i, n]
            system[0, i, patch] = a * rise + b * sums[MEAN, SLOPE + i, n] - sums[CHANGE, SLOPE + i, n]
            slope[n] += sums[SLOPE + i, SLOPE + i, n]
            for j in range(i, axes):
                even = noise.offset * rise * sums[ONE, SLOPE + j, n] / mass  # a uniform gradient looks like an offset
                system[1 + i, j, patch] = system[1 + j, i, patch] = sums[SLOPE + i, SLOPE + j, n] - even

    floor = noise.variance_floor * all_residual / all_cells
    residual, contrast, slope = _pooled(residual, neighbours), _pooled(contrast, neighbours), _pooled(slope, neighbours)
    for n, patch in enumerate(layout.patches):
        variance = (residual[n] + noise.edge_error**2 * slope[n]) / exposure[0, n] + floor
        match[0, patch] = sums[ONE, ONE, n] / len(fixed)
        match[1, patch] = (4 * contrast[n] - residual[n]) / (4 * contrast[n] + residual[n] + _TINY)
        for i in range(1 + axes):
            for j in range(axes):
                system[i, j, patch] /= variance
    return system, match
