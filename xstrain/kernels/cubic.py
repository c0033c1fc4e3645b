"""The cubic B-spline as a smooth window: over pixels to sample an image, and over grey levels to count them."""

import numpy as np

from xstrain.kernels import kernel, subroutine

Four = tuple[np.float32, np.float32, np.float32, np.float32]


@subroutine
def _window(position: float, size: int) -> tuple[np.uintp, Four, Four]:
    """The first of the four samples about a position, their weights, and the weights' derivatives.

    Positions are held between 1 and size - 2, so that the window fits. The derivatives vanish beyond.
    """
    one, half, sixth = np.float32(1), np.float32(1 / 2), np.float32(1 / 6)
    held = min(np.float32(position), np.float32(size - 2)) if position > 1 else one
    first = min(np.int32(held), np.int32(size - 3))
    t = held - np.float32(first)
    s = one - t
    inside = half if held == position else np.float32(0)
    middle, three, four = np.float32(2 / 3), np.float32(3), np.float32(4)
    weights = sixth * s * s * s, middle - t * t * (one - half * t), middle - s * s * (one - half * s), sixth * t * t * t
    slopes = -inside * s * s, inside * t * (three * t - four), inside * s * (four - three * s), inside * t * t
    return np.uintp(first - 1), weights, slopes


@subroutine
def _dot(values: np.ndarray, start: np.uintp, weights: Four) -> np.float32:
    a, b, c, d = values[start], values[start + np.uintp(1)], values[start + np.uintp(2)], values[start + np.uintp(3)]
    return a * weights[0] + b * weights[1] + c * weights[2] + d * weights[3]


@subroutine
def _patch(values: np.ndarray, start: np.uintp, width: np.uintp, weights: Four) -> Four:
    """Four rows of a flattened array, each summed under `weights`."""
    second, third = start + width, start + width + width
    return (
        _dot(values, start, weights),
        _dot(values, second, weights),
        _dot(values, third, weights),
        _dot(values, third + width, weights),
    )


@subroutine
def _sum(values: Four, weights: Four) -> np.float32:
    return values[0] * weights[0] + values[1] * weights[1] + values[2] * weights[2] + values[3] * weights[3]


@kernel
def sample(image: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A 2-D or 3-D image's values (point) and slopes (axis, point) at fractional indices (axis, point)."""
    flat, height, width = image.ravel(), np.uintp(image.shape[-2]), np.uintp(image.shape[-1])
    values, slopes = np.empty(points.shape[1], np.float32), np.empty_like(points)
    for n in range(points.shape[1]):
        y, along_y, slope_y = _window(points[image.ndim - 2, n], image.shape[-2])
        x, along_x, slope_x = _window(points[image.ndim - 1, n], image.shape[-1])
        if image.ndim == 2:
            rows, across = _patch(flat, y * width + x, width, along_x), _patch(flat, y * width + x, width, slope_x)
            values[n], slopes[0, n], slopes[1, n] = _sum(rows, along_y), _sum(rows, slope_y), _sum(across, along_y)
        else:
            z, along_z, slope_z = _window(points[0, n], image.shape[0])
            value = dz = dy = dx = np.float32(0)
            for k in range(4):
                start = ((z + np.uintp(k)) * height + y) * width + x
                rows, across = _patch(flat, start, width, along_x), _patch(flat, start, width, slope_x)
                value += along_z[k] * _sum(rows, along_y)
                dz += slope_z[k] * _sum(rows, along_y)
                dy += along_z[k] * _sum(rows, slope_y)
                dx += along_z[k] * _sum(across, along_y)
            values[n], slopes[0, n], slopes[1, n], slopes[2, n] = value, dz, dy, dx
    return values, slopes


@kernel
def joint_histogram(first: np.ndarray, second: np.ndarray, mass: np.ndarray, bins: int) -> np.ndarray:
    """Spread each point's mass about its two fractional bins: a Parzen estimate of their joint density."""
    histogram = np.zeros((bins, bins))
    for n in range(len(mass)):
        row, down, _ = _window(first[n], bins)
        column, across, _ = _window(second[n], bins)
        for i in range(4):
            share = np.float64(mass[n] * down[i])
            for j in range(4):
                histogram[row + np.uintp(i), column + np.uintp(j)] += share * across[j]
    return histogram


@kernel
def histogram_slopes(table: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The derivative of sum(table * joint_histogram(first, second, mass)) by each `second`, per unit of mass."""
    flat, bins = table.ravel(), len(table)
    slopes = np.empty(len(first), np.float32)
    for n in range(len(first)):
        row, down, _ = _window(first[n], bins)
        column, _, across = _window(second[n], bins)
        slopes[n] = _sum(_patch(flat, row * np.uintp(bins) + column, np.uintp(bins), across), down)
    return slopes
