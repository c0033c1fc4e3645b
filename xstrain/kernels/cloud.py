"""Surfaces as clouds of points. Everything is 3-D and float32: a plane is a volume of one slice."""

import numpy as np

from xstrain.kernels import kernel, subroutine

_LEAF = 64  # nodes that look for their nearest point together
_BRANCH = 3  # leaves along each side of a block


@kernel
def crossings(kinds: np.ndarray, wall: np.ndarray, cavity: np.ndarray) -> np.ndarray:
    """The borders between neighbouring nodes of different kinds: 0 outside, 1 muscle and 2 blood.

    Each row holds the fractional index where the shares of `wall` and `cavity` put the border, the unit step
    from the higher kind to the lower, and the sum of the two kinds.
    """
    shape, kind, muscle, blood = kinds.shape, kinds.ravel(), wall.ravel(), cavity.ravel()
    strides = (shape[1] * shape[2], shape[2], 1)
    count = 0
    for step in strides:
        count += (kind[step:] != kind[: len(kind) - step]).sum()
    found, count = np.zeros((count, 7), np.float32), 0
    for axis, step in enumerate(strides):
        for node, (here, there) in enumerate(zip(kind, kind[step:])):  # noqa: B905 (numba has no strict=)
            if here == there or node // step % shape[axis] == shape[axis] - 1:
                continue
            inner, outer, sign = (node, node + step, 1) if here > there else (node + step, node, -1)
            weight, level = (-1, 0.0) if here + there == 3 else (1, 0.5)
            near, far = blood[inner] + weight * muscle[inner] - level, blood[outer] + weight * muscle[outer] - level
            passes = near > -1e-3 and far < 1e-3 and near - far > 1e-2
            for other in range(3):
                found[count, other] = inner // strides[other] % shape[other]
            found[count, axis] += sign * (near / (near - far) if passes else 0.5)
            found[count, 3 + axis], found[count, 6] = sign, here + there
            count += 1
    return found[:count]


@kernel
def local_sums(targets: np.ndarray, sources: np.ndarray, values: np.ndarray, radius: float) -> np.ndarray:
    """At each target, the sum of the sources' values, weighted by (1 − (distance / radius)²)² within the radius.

    Points are (point, axis) and `values` is (point, channel). The sources ascend along the last axis.
    """
    rows, channels, shrink = sources.T.copy(), values.T.copy(), np.float32(1 / radius**2)
    sums = np.empty((len(targets), len(channels)), np.float32)
    weights = np.empty(len(sources), np.float32)
    for n in range(len(targets)):
        z, y, x = targets[n, 0], targets[n, 1], targets[n, 2]
        first, stop = _first_above(rows[2], x - radius), _first_above(rows[2], x + radius)
        zs, ys, xs = rows[0, first:stop], rows[1, first:stop], rows[2, first:stop]
        for i in range(stop - first):
            dz, dy, dx = zs[i] - z, ys[i] - y, xs[i] - x
            rest = max(np.float32(1) - shrink * (dz * dz + dy * dy + dx * dx), np.float32(0))
            weights[i] = rest * rest
        for channel in range(len(channels)):
            row, total = channels[channel, first:stop], np.float32(0)
            for i in range(stop - first):
                total += weights[i] * row[i]
            sums[n, channel] = total
    return sums


@subroutine
def _first_above(ascending: np.ndarray, value: float) -> int:
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if ascending[middle] > value else (middle + 1, high)
    return low


@kernel
def smoothed(points: np.ndarray, faces: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Points of a smooth surface and its unit normals, from the cell faces that it crosses and their vectors."""
    areas = local_sums(points, points, faces, radius)
    moments = np.ones((len(points), 8), np.float32)  # point, normal, point · normal, and 1
    kept, normals, count = np.empty_like(points), np.empty_like(points), 0
    for n in range(len(points)):
        size = max(np.sqrt(_dot(areas[n], areas[n])), 1e-20)
        for axis in range(3):
            moments[n, axis] = kept[count, axis] = points[n, axis]
            moments[n, 3 + axis] = normals[count, axis] = areas[n, axis] / size
        normal = normals[count]
        moments[n, 6] = _dot(points[n], normal)
        # Faces along the axis nearest to the normal sample the surface well enough, and are half as many.
        count += abs(_dot(faces[n], normal)) > max(abs(normal[0]), abs(normal[1]), abs(normal[2])) - 0.01

    sums = local_sums(kept[:count], points, moments, radius)
    for n in range(count):
        point, normal, total = kept[n], normals[n], sums[n]
        # A chord of a circle is square to the mean of the normals at its ends, so this shrinks nothing.
        lift = (_dot(total, normal) + total[6] - _dot(point, total[3:])) / total[7] - _dot(point, normal)
        for axis in range(3):
            point[axis] += lift / 2 * normal[axis]
    return kept[:count], normals[:count]


@subroutine
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


@kernel
def tangent_planes(points: np.ndarray, normals: np.ndarray, distance: np.ndarray, normal: np.ndarray) -> None:
    """Give each node its nearest point's normal, and its signed `distance` from that point's tangent plane.

    Points are fractional indices of a grid of cubes, and `normal` is (axis, *space). Each block of nodes, and then
    each of its leaves, drops the points that cannot be nearest there (Kanungo et al., IEEE TPAMI 24:881, 2002).
    """
    depth, height, width = distance.shape
    thick, side = (1, 8) if depth == 1 else (4, 4)
    deep, wide = min(_BRANCH * thick, depth), _BRANCH * side
    offsets = np.empty((3, _LEAF), np.float32)
    for i in range(_LEAF):
        offsets[0, i], offsets[1, i], offsets[2, i] = i // side**2, i // side % side, i % side
    everyone = np.arange(len(points), dtype=np.uint32)
    in_block, in_leaf = np.empty_like(everyone), np.empty_like(everyone)
    least, owners = np.empty(_LEAF, np.float32), np.zeros(_LEAF, np.uint32)
    for k, j, i in np.ndindex(-(-depth // deep), -(-height // wide), -(-width // wide)):
        near = _contenders(points, everyone, (k * deep, j * wide, i * wide), deep, wide, in_block)
        for z in range(k * deep, min((k + 1) * deep, depth), thick):
            for y in range(j * wide, min((j + 1) * wide, height), side):
                for x in range(i * wide, min((i + 1) * wide, width), side):
                    nearer = _contenders(points, near, (z, y, x), thick, side, in_leaf)
                    _nearest(points, nearer, (z, y, x), offsets, least, owners)
                    for a, b in np.ndindex(min(thick, depth - z), min(side, height - y)):
                        level, row = np.uintp(z + a), np.uintp(y + b)
                        for c in range(min(side, width - x)):
                            n, column = owners[np.uintp((a * side + b) * side + c)], np.uintp(x + c)
                            nz, ny, nx = normals[n, 0], normals[n, 1], normals[n, 2]
                            dz, dy, dx = z + a - points[n, 0], y + b - points[n, 1], x + c - points[n, 2]
                            distance[level, row, column] = dz * nz + dy * ny + dx * nx
                            normal[0, level, row, column], normal[1, level, row, column] = nz, ny
                            normal[2, level, row, column] = nx


@subroutine
def _contenders(
    points: np.ndarray, among: np.ndarray, corner: tuple[int, int, int], thick: int, side: int, kept: np.ndarray
) -> np.ndarray:
    """The points that, somewhere in a box of nodes, are as near as the one that is nearest to its centre."""
    z, y, x = corner[0] + (thick - 1) / 2, corner[1] + (side - 1) / 2, corner[2] + (side - 1) / 2
    best, least = among[0], np.inf
    for n in among:
        square = (points[n, 0] - z) ** 2 + (points[n, 1] - y) ** 2 + (points[n, 2] - x) ** 2
        if square < least:
            best, least = n, square
    best_z, best_y, best_x, count = points[best, 0], points[best, 1], points[best, 2], 0
    for n in among:
        square = (points[n, 0] - z) ** 2 + (points[n, 1] - y) ** 2 + (points[n, 2] - x) ** 2
        across = abs(points[n, 1] - best_y) + abs(points[n, 2] - best_x)
        gain = (thick - 1) * abs(points[n, 0] - best_z) + (side - 1) * across
        kept[count] = n
        count += square <= least + gain + 1e-6
    return kept[:count]


@subroutine
def _nearest(
    points: np.ndarray,
    among: np.ndarray,
    corner: tuple[int, int, int],
    offsets: np.ndarray,
    least: np.ndarray,
    owners: np.ndarray,
) -> None:
    """For each node of a leaf, the nearest point and its squared distance."""
    first_z, first_y, first_x = np.float32(corner[0]), np.float32(corner[1]), np.float32(corner[2])
    least[:] = np.inf
    for n in among:
        z, y, x = points[n, 0] - first_z, points[n, 1] - first_y, points[n, 2] - first_x
        for i in range(len(least)):
            square = (offsets[0, i] - z) ** 2 + (offsets[1, i] - y) ** 2 + (offsets[2, i] - x) ** 2
            owners[i] = n if square < least[i] else owners[i]
            least[i] = square if square < least[i] else least[i]
