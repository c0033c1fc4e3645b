"""The per-pixel work of demons registration. Images are (z, y, x); a plane has one z."""

import numpy as np

from xstrain.kernels import kernel, subroutine


@kernel
def count(values: np.ndarray, weights: np.ndarray, low: float, high: float, totals: np.ndarray) -> None:
    """Add each value's weight, and its weighted self, to `totals` (bin, 2). Bins are centred from `low` to `high`."""
    scale = (len(totals) - 1) / (high - low)
    for n in range(len(values)):
        level = min(max(int((values[n] - low) * scale + 0.5), 0), len(totals) - 1)
        totals[level, 0] += weights[n]
        totals[level, 1] += weights[n] * np.float64(values[n])


@kernel
def look_up(
    table: np.ndarray, per_unit: np.float32, rows: np.ndarray, weight: np.ndarray, fixed: np.ndarray, moving: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The weighted cost, and each sample's residual and precision, from a table (row, absolute difference, 3).

    The table holds the ratio of the residual to the difference, the precision, and the cost.
    """
    residual, precision = np.empty(len(fixed), np.float32), np.empty(len(fixed), np.float32)
    last, cost = np.float32(table.shape[1] - 1), 0.0
    for n in range(len(fixed)):
        difference = moving[n] - fixed[n]
        row, column = rows[n], np.uintp(min(abs(difference) * per_unit + np.float32(0.5), last))
        residual[n], precision[n] = difference * table[row, column, 0], table[row, column, 1]
        cost += weight[n] * table[row, column, 2]
    return cost, residual, precision


@kernel
def accumulate(
    fixed: np.ndarray,
    warped: np.ndarray,
    residual: np.ndarray,
    weight: np.ndarray,
    per_mm: np.ndarray,
    damping: np.float32,
    pooled: bool,
    z_nodes: np.ndarray,
    y_nodes: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Share each pixel's terms among the nearest rows of `sums` (z node, y node, term, x).

    `z_nodes` and `y_nodes` place the pixels among the nodes. The terms are the force on each axis, and
    then either the upper triangle of the normal matrix, if `pooled`, or else the weight.
    """
    depth, height, width = fixed.shape
    gradient, terms = np.zeros((len(per_mm), width), np.float32), np.zeros((sums.shape[2], width), np.float32)
    scale, plane = np.zeros(width, np.float32), np.zeros(sums.shape[1:], np.float32)
    for z in range(depth):
        plane[:] = 0
        for y in range(height):
            _mean_gradient(fixed, warped, z, y, per_mm, gradient)
            if pooled:
                _normal_equations(residual[z, y], weight[z, y], gradient, damping, terms)
            else:
                _pixel_updates(residual[z, y], weight[z, y], gradient, damping, scale, terms)
            _share(terms.reshape(-1), y_nodes[y], plane.reshape(len(plane), -1))
        _share(plane.reshape(-1), z_nodes[z], sums.reshape(len(sums), -1))


@subroutine
def _mean_gradient(
    fixed: np.ndarray, warped: np.ndarray, z: int, y: int, per_mm: np.ndarray, gradient: np.ndarray
) -> None:
    """The mean of both images' gradients along one row, which makes the update second order. Edges repeat."""
    depth, height, width = fixed.shape
    for axis in range(len(per_mm) - 1):
        dz, dy = (0, 1) if axis == len(per_mm) - 2 else (1, 0)
        z0, z1, y0, y1 = max(z - dz, 0), min(z + dz, depth - 1), max(y - dy, 0), min(y + dy, height - 1)
        quarter = per_mm[axis] / np.float32(4)
        for x in range(width):
            gradient[axis, x] = (fixed[z1, y1, x] - fixed[z0, y0, x] + warped[z1, y1, x] - warped[z0, y0, x]) * quarter
    first, second, along, quarter = fixed[z, y], warped[z, y], gradient[-1], per_mm[-1] / np.float32(4)
    for x in range(width - 2):
        along[x + 1] = (first[x + 2] - first[x] + second[x + 2] - second[x]) * quarter
    along[0] = (first[1] - first[0] + second[1] - second[0]) * quarter
    along[-1] = (first[-1] - first[-2] + second[-1] - second[-2]) * quarter


@subroutine
def _pixel_updates(
    residual: np.ndarray,
    weight: np.ndarray,
    gradient: np.ndarray,
    damping: np.float32,
    scale: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Each pixel's own update, -r g / (|g|² + damping r²), times its weight."""
    axes, width = gradient.shape
    for x in range(width):
        scale[x] = damping * residual[x] * residual[x] + np.float32(1e-12)
        terms[axes, x] = weight[x]
    for axis in range(axes):
        for x in range(width):
            scale[x] += gradient[axis, x] * gradient[axis, x]
    for axis in range(axes):
        for x in range(width):
            terms[axis, x] = -weight[x] * residual[x] * gradient[axis, x] / scale[x]


@subroutine
def _normal_equations(
    residual: np.ndarray, weight: np.ndarray, gradient: np.ndarray, damping: np.float32, terms: np.ndarray
) -> None:
    """Both sides of (g gᵀ + damping r² I) u = -r g, times the weight."""
    axes, width = gradient.shape
    term = axes
    for i in range(axes):
        for x in range(width):
            terms[i, x] = -weight[x] * residual[x] * gradient[i, x]
        for j in range(i, axes):
            diagonal = damping if i == j else np.float32(0)
            for x in range(width):
                terms[term, x] = weight[x] * (gradient[i, x] * gradient[j, x] + diagonal * residual[x] * residual[x])
            term += 1


@subroutine
def _share(values: np.ndarray, position: float, rows: np.ndarray) -> None:
    """Add values to the rows on either side of a position, in proportion to its nearness."""
    lower = int(position)
    upper, share = min(lower + 1, len(rows) - 1), np.float32(position - lower)
    for n in range(len(values)):
        rows[lower, n] += (np.float32(1) - share) * values[n]
    for n in range(len(values)):
        rows[upper, n] += share * values[n]


@kernel
def solve(equations: np.ndarray, axes: int, ridge: float) -> np.ndarray:
    """Solve each row's normal equations, laid out as by `accumulate`, with `ridge` added to their diagonal."""
    solutions, system = np.empty((len(equations), axes), np.float32), np.empty((axes, axes + 1))
    for n in range(len(equations)):
        term = axes
        for i in range(axes):
            system[i, axes] = equations[n, i]
            for j in range(i, axes):
                system[i, j] = system[j, i] = equations[n, term]
                term += 1
            system[i, i] += ridge
        for pivot in range(axes):  # Gauss-Jordan: the matrix is positive definite, so needs no row exchanges
            for i in range(axes):
                factor = system[i, pivot] / system[pivot, pivot] if i != pivot else 0.0
                for j in range(axes + 1):
                    system[i, j] -= factor * system[pivot, j]
        for i in range(axes):
            solutions[n, i] = system[i, axes] / system[i, i]
    return solutions
