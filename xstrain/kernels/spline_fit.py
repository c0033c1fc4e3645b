"""Fit a B-spline to its patches' normal equations, by preconditioned conjugate gradients.

Every span of the spline holds patches at the same places, so one small matrix, `shapes`, takes the knots about any
span to the values and derivatives at its patches. Coefficients are flat, (knot × component). A `jet` is
(1 + axis, component, patch): a field's value at each patch, then its derivatives. A `band` holds each row of a
symmetric matrix from its diagonal on, and `lengths` says how much of each row is in use.
"""

from typing import NamedTuple

import numpy as np

from xstrain.kernels import kernel, subroutine


class SplineOperator(NamedTuple):
    """The linear map from coefficients to jets: gather `knots`, multiply by `shapes`, pick `slots`."""

    knots: np.ndarray  # (knot of a span, component × span): indices into the coefficients
    shapes: np.ndarray  # (derivative × place in a span, knot of a span)
    transposed: np.ndarray  # the same, transposed, with columns padded to a multiple of 4
    slots: np.ndarray  # (1 + axis, component, patch): indices into the product


@subroutine
def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left @ right, for an inner size that is a multiple of 4. BLAS would start threads of its own."""
    result = np.zeros((len(left), right.shape[1]), np.float32)
    for i in range(len(left)):
        for k in range(0, len(right), 4):
            a, b, c, d = left[i, k], left[i, k + 1], left[i, k + 2], left[i, k + 3]
            for j in range(right.shape[1]):
                result[i, j] += a * right[k, j] + b * right[k + 1, j] + c * right[k + 2, j] + d * right[k + 3, j]
    return result


@kernel
def add_blocks(band: np.ndarray, knots: np.ndarray, blocks: np.ndarray) -> None:
    """Add each span's block (knot, span, component, component, knot) to a band. `knots` is (knot, component, span)."""
    size, axes, spans = knots.shape
    for span in range(spans):
        for p in range(size):
            for i in range(axes):
                row = np.intp(knots[p, i, span])
                for j in range(axes):
                    for q in range(p + (j < i), size):
                        band[row, np.intp(knots[q, j, span]) - row] += blocks[p, span, i, j, q]


@subroutine
def _apply(band: np.ndarray, lengths: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """A symmetric band times a vector."""
    result = np.zeros(len(vector), np.float32)
    for i in range(len(vector)):
        row, others, sums, own = band[i, 1 : lengths[i]], vector[i + 1 :], result[i + 1 :], vector[i]
        total = band[i, 0] * own
        for k in range(len(row)):
            total += row[k] * others[k]
            sums[k] += row[k] * own
        result[i] += total
    return result


@kernel
def solve(factor: np.ndarray, lengths: np.ndarray, forces: np.ndarray) -> np.ndarray:
    """Solve a banded system for a right-hand side, from its Cholesky factor."""
    result = forces.copy()
    for i in range(len(result)):
        result[i] /= factor[i, 0]
        row, rest, own = factor[i, 1 : lengths[i]], result[i + 1 :], result[i]
        for k in range(len(row)):
            rest[k] -= row[k] * own
    for i in range(len(result) - 1, -1, -1):
        result[i] = (result[i] - _dot(factor[i, 1 : lengths[i]], result[i + 1 :])) / factor[i, 0]
    return result


@subroutine
def _take(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    result = np.empty(len(indices), np.float32)
    for n in range(len(indices)):
        result[n] = values[indices[n]]
    return result


@subroutine
def _put(values: np.ndarray, indices: np.ndarray, size: int) -> np.ndarray:
    result = np.zeros(size, np.float32)
    for n in range(len(indices)):
        result[indices[n]] += values[n]
    return result


@kernel
def evaluate(spline: SplineOperator, coefficients: np.ndarray) -> np.ndarray:
    """The jet of a spline."""
    local = _take(coefficients, spline.knots.reshape(-1)).reshape(spline.knots.shape)
    return _take(_product(spline.shapes, local).reshape(-1), spline.slots.reshape(-1)).reshape(spline.slots.shape)


@kernel
def adjoint(spline: SplineOperator, forces: np.ndarray, size: int) -> np.ndarray:
    """The transpose of `evaluate`: forces on a jet, carried to the coefficients."""
    rows, columns = spline.transposed.shape[1], spline.knots.shape[1]
    dense = _put(forces.reshape(-1), spline.slots.reshape(-1), rows * columns).reshape(rows, columns)
    return _put(_product(spline.transposed, dense).reshape(-1), spline.knots.reshape(-1), size)


@kernel
def adjugates(pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each patch's deformation gradient: the adjugate (axis, component, patch), and the determinant."""
    axes, count = pose.shape[1:]
    result = np.empty((axes, axes, count), np.float32)
    for j in range(axes):
        for i in range(axes):
            p, q, r, s = 1 + (j + 1) % axes, 1 + (j + 2) % axes, (i + 1) % axes, (i + 2) % axes
            for n in range(count):
                if axes == 2:
                    result[j, i, n] = pose[p, r, n] if i == j else -pose[p, r, n]
                else:
                    result[j, i, n] = pose[p, r, n] * pose[q, s, n] - pose[p, s, n] * pose[q, r, n]
    volume = np.zeros(count, np.float32)
    for i in range(axes):
        for n in range(count):
            volume[n] += pose[1, i, n] * result[0, i, n]
    return result, volume


@kernel
def inverted(pose: np.ndarray) -> np.ndarray:
    """The inverse of each patch's deformation gradient, as (axis, component, patch)."""
    axes, count = pose.shape[1:]
    result, volume = adjugates(pose)
    for j in range(axes):
        for i in range(axes):
            for n in range(count):
                result[j, i, n] /= max(volume[n], np.float32(0.2))
    return result


@kernel
def in_image_axes(system: np.ndarray, inverse: np.ndarray, total: float) -> np.ndarray:
    """The patches' equations along the image's axes, scaled so that their precisions add up to `total` on each."""
    axes, count = system.shape[1:]
    half, result = np.zeros_like(system), np.zeros_like(system)
    for row in range(axes + 1):
        for i in range(axes):
            for j in range(axes):
                for n in range(count):
                    half[row, i, n] += system[row, j, n] * inverse[j, i, n]
    trace = np.float32(1e-20)
    for i in range(axes):
        for n in range(count):
            result[0, i, n] = half[0, i, n]
        for k in range(axes):
            for j in range(axes):
                for n in range(count):
                    result[1 + k, i, n] += half[1 + j, i, n] * inverse[j, k, n]
        for n in range(count):
            trace += result[1 + i, i, n]
    flat, scale = result.reshape(-1), np.float32(total * axes / trace)
    for n in range(len(flat)):
        flat[n] *= scale
    return result


@subroutine
def _volume_gradient(inverse: np.ndarray, normals: np.ndarray, out_of_plane: float) -> np.ndarray:
    """The linear map from a step's derivatives to its relative change of volume.

    In a slice, the stretch out of the plane is taken to be `out_of_plane` times that along the wall.
    """
    axes, count = normals.shape
    normal, back = np.zeros_like(normals), np.zeros_like(normals)
    length, result = np.zeros(count, np.float32), np.empty_like(inverse)
    for i in range(axes):
        for j in range(axes):
            for n in range(count):
                normal[i, n] += inverse[j, i, n] * normals[j, n]
        for n in range(count):
            length[n] += normal[i, n] ** 2
        for j in range(axes):
            for n in range(count):
                back[j, n] += inverse[j, i, n] * normal[i, n]
    for j in range(axes):
        for i in range(axes):
            for n in range(count):
                across = normal[i, n] * back[j, n] / (length[n] + np.float32(1e-6))
                result[j, i, n] = inverse[j, i, n] + np.float32(out_of_plane) * (inverse[j, i, n] - across)
    return result


@subroutine
def _incompressibility(jet: np.ndarray, volume_gradient: np.ndarray, bulk: np.ndarray) -> np.ndarray:
    """The gradient of the penalty on a change of volume."""
    axes, count = jet.shape[1:]
    change, forces = np.zeros(count, np.float32), np.zeros_like(jet)
    for j in range(axes):
        for i in range(axes):
            for n in range(count):
                change[n] += volume_gradient[j, i, n] * jet[1 + j, i, n]
    for j in range(axes):
        for i in range(axes):
            for n in range(count):
                forces[1 + j, i, n] = volume_gradient[j, i, n] * bulk[n] * change[n]
    return forces


@subroutine
def _dot(a: np.ndarray, b: np.ndarray) -> np.float32:
    total = np.float32(0)
    for n in range(len(a)):
        total += a[n] * b[n]
    return total


class Penalty(NamedTuple):
    """The regularisers on a step, and the preconditioner."""

    stiffness: np.ndarray  # the band of the quadratic form that does not depend on the pose
    factor: np.ndarray  # the Cholesky factor of the whole system for typical images: the preconditioner
    lengths: np.ndarray
    normals: np.ndarray  # (axis, patch), in the reference frame
    bulk: np.ndarray  # (patch,): the weight on the square of the change of volume
    out_of_plane: float  # in a slice, the stretch out of the plane as a share of that along the wall
    total_precision: float  # what the patches' precisions add up to, at a confidence of 1


@kernel
def solve_step(
    spline: SplineOperator, penalty: Penalty, inverse: np.ndarray, system: np.ndarray, step: np.ndarray, iterations: int
) -> np.ndarray:
    """The step after one Gauss–Newton update. `inverse` holds the inverse deformation gradients halfway along it."""
    volume_gradient = _volume_gradient(inverse, penalty.normals, penalty.out_of_plane)
    axes, count = system.shape[1:]
    step, direction, residual = step.copy(), step.copy(), np.zeros_like(step)
    rho = np.float32(0)
    for iteration in range(iterations + 1):  # the first round finds the gradient at the step itself
        jet = evaluate(spline, direction)
        forces = _incompressibility(jet, volume_gradient, penalty.bulk)
        for i in range(axes):
            if iteration == 0:
                for n in range(count):
                    forces[0, i, n] = -system[0, i, n]
            else:
                for j in range(axes):
                    for n in range(count):
                        forces[0, i, n] += system[1 + j, i, n] * jet[0, j, n]
        response, elastic = adjoint(spline, forces, len(step)), _apply(penalty.stiffness, penalty.lengths, direction)
        for k in range(len(step)):
            response[k] += elastic[k]
        length = np.float32(1)
        if iteration > 0:
            length = rho / max(_dot(direction, response), np.float32(1e-30))
            for k in range(len(step)):
                step[k] += length * direction[k]
        if iteration == iterations:
            break
        for k in range(len(step)):
            residual[k] -= length * response[k]
        preconditioned = solve(penalty.factor, penalty.lengths, residual)
        previous, rho = rho, _dot(residual, preconditioned)
        beta = rho / previous if previous > 0 else np.float32(0)
        for k in range(len(step)):
            direction[k] = preconditioned[k] + beta * direction[k]
    return step
