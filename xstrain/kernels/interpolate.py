"""Linear interpolation of 2-D and 3-D arrays with channels last. Edges repeat beyond the array."""

import numpy as np

from xstrain.kernels import kernel, subroutine


@subroutine
def _bracket(position: float, size: int) -> tuple[np.uintp, np.uintp, np.float32]:
    """The samples on either side of a position, and the share of the upper one."""
    clamped = min(np.float32(position), np.float32(size - 1)) if position > 0 else np.float32(0)
    lower = np.uintp(clamped)
    return lower, min(lower + np.uintp(1), np.uintp(size - 1)), clamped - np.float32(lower)


@kernel
def at_points(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Sample `values` (*space, channel) at fractional indices (point, axis)."""
    result = np.empty((len(points), values.shape[-1]), np.float32)
    for n in range(len(points)):
        y0, y1, y = _bracket(points[n, -2], values.shape[-3])
        x0, x1, x = _bracket(points[n, -1], values.shape[-2])
        if values.ndim == 3:
            for c in range(values.shape[-1]):
                result[n, c] = _blend(values[y0, x0, c], values[y0, x1, c], values[y1, x0, c], values[y1, x1, c], y, x)
        else:
            z0, z1, z = _bracket(points[n, 0], values.shape[0])
            for c in range(values.shape[-1]):
                near = _blend(
                    values[z0, y0, x0, c], values[z0, y0, x1, c], values[z0, y1, x0, c], values[z0, y1, x1, c], y, x
                )
                far = _blend(
                    values[z1, y0, x0, c], values[z1, y0, x1, c], values[z1, y1, x0, c], values[z1, y1, x1, c], y, x
                )
                result[n, c] = near + z * (far - near)
    return result


@subroutine
def _blend(a: float, b: float, c: float, d: float, y: np.float32, x: np.float32) -> np.float32:
    top, bottom = a + x * (b - a), c + x * (d - c)
    return top + y * (bottom - top)


@kernel
def displaced_nodes(field: np.ndarray, origin: np.ndarray, step: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """origin + step * index + scale * field, for every node of `field` (*space, axis), as (point, axis)."""
    axes = field.ndim - 1
    rows = field.reshape(-1, field.shape[-2], axes)
    points = np.empty_like(rows)
    start = np.empty(axes, np.float32)
    for row in range(len(rows)):
        rest = row
        for axis in range(axes - 2, -1, -1):
            rest, index = divmod(rest, field.shape[axis])
            start[axis] = origin[axis] + step[axis] * index
        for x in range(rows.shape[1]):
            start[axes - 1] = origin[axes - 1] + step[axes - 1] * x
            for axis in range(axes):
                points[row, x, axis] = start[axis] + scale[axis] * rows[row, x, axis]
    return points.reshape(-1, axes)
