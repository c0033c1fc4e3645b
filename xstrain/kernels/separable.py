"""Linear maps that act on one axis at a time: blurring, shrinking and enlarging."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from xstrain.kernels import kernel, subroutine

NARROW = 8  # rows shorter than this are filtered side by side,
LANES = 208  # in blocks of this width


class Taps(NamedTuple):
    """A banded matrix: output i is the sum over k of weights[i, k] * input[sources[i, k]].

    The band's width is a multiple of 4.
    """

    sources: np.ndarray
    weights: np.ndarray


def apply(values: np.ndarray, taps: Sequence[Taps | None]) -> np.ndarray:
    """Map each leading axis through its taps, or leave it for None. The result is float32."""
    if values.dtype not in (np.uint8, np.float32):  # two compiled variants serve every dtype
        values = values.astype(np.float32)
    for axis, band in enumerate(taps):
        if band is None:
            continue
        before, after = values.shape[:axis], values.shape[axis + 1 :]
        stack = (values if values.flags.carray else values.copy()).reshape(prod(before), -1, prod(after))
        result = np.empty((*before, len(band.sources), *after), np.float32)
        _map_middle_axis(stack, *band, result.reshape(len(stack), -1, stack.shape[2]))
        values = result
    return values.astype(np.float32, copy=False)


def gaussian(size: int, positions: np.ndarray, sigma: float) -> Taps:
    """Gaussian means about `positions` on an axis of `size` samples, whose ends repeat.

    Below half a sample a Gaussian no longer interpolates, so it gives way to a tent.
    """
    reach = max(1, int(np.ceil(2.75 * sigma))) if sigma >= 0.5 else 1
    on_samples = bool(np.all(np.abs(positions - np.rint(positions)) < 1e-6))
    first = np.rint(positions) - reach if on_samples else np.floor(positions) - reach + 1
    sources = first[:, None] + np.arange(2 * reach + on_samples)
    offsets = sources - positions[:, None]
    if sigma >= 0.5:
        weights = np.exp(-0.5 * (offsets / sigma) ** 2)
    elif on_samples:
        weights = np.where(np.abs(offsets) < 0.5, 1 - sigma**2, sigma**2 / 2)
    else:
        weights = 1 - np.abs(offsets)
    weights /= weights.sum(axis=1, keepdims=True)
    count = sources.shape[1]
    taps = Taps(*(np.zeros((len(sources), -(-count // 4) * 4), dtype) for dtype in (np.uint32, np.float32)))
    taps.sources[:, :count], taps.weights[:, :count] = sources.clip(0, size - 1), weights
    return taps


@kernel
def _map_middle_axis(stack: np.ndarray, sources: np.ndarray, weights: np.ndarray, result: np.ndarray) -> None:
    count, size, width = stack.shape
    if width >= NARROW:
        for n in range(count):
            _map_rows(stack[n], sources, weights, result[n])
        return

    # Short rows do not vectorise, so lay those of many items side by side.
    batch = min(count, LANES // width)
    block, sums = np.zeros((size, batch * width), np.float32), np.empty((len(sources), batch * width), np.float32)
    for start in range(0, count, batch):
        items, out = stack[start : start + batch], result[start : start + batch]
        for n in range(len(items)):
            for j in range(width):
                lane = np.uintp(n * width + j)
                for i in range(size):
                    block[i, lane] = items[n, i, j]
        _map_rows(block, sources, weights, sums)
        for n in range(len(items)):
            for j in range(width):
                lane = np.uintp(n * width + j)
                for i in range(len(sources)):
                    out[n, i, j] = sums[i, lane]


@subroutine
def _map_rows(rows: np.ndarray, sources: np.ndarray, weights: np.ndarray, result: np.ndarray) -> None:
    result[:] = 0
    for i in range(len(sources)):
        for k in range(0, sources.shape[1], 4):
            a, b, c, d = sources[i, k], sources[i, k + 1], sources[i, k + 2], sources[i, k + 3]
            wa, wb, wc, wd = weights[i, k], weights[i, k + 1], weights[i, k + 2], weights[i, k + 3]
            for j in range(rows.shape[1]):
                result[i, j] += wa * rows[a, j] + wb * rows[b, j] + wc * rows[c, j] + wd * rows[d, j]
