"""The global change of brightness between two frames, as when MRI approaches its steady state."""

from typing import NamedTuple

import numpy as np

NEGLIGIBLE = 0.025  # of the range of grey levels: a smaller change may only be the cavity emptying
_SAMPLES = 4096  # pixels that are enough for the estimate


class Exposure(NamedTuple):
    """The linear map from one frame's grey levels to the next's."""

    gain: float = 1.0
    offset: float = 0.0


def estimate_exposure(fixed: np.ndarray, moving: np.ndarray, scatter: float = 0) -> Exposure:
    """The line through the median change of the darker pixels, and of the brighter.

    It fades out unless that change exceeds `scatter` interquartile ranges of the pixels about it. On a cine slice the
    emptying cavity moves the brighter pixels' median, but it scatters them too, whereas exposure moves all alike.
    """
    before, after = (image.ravel()[:: image.size // _SAMPLES + 1] for image in (fixed, moving))
    level, change = (before + after) / 2, after - before
    ranks = np.count_nonzero(np.isfinite(level)) * np.array([1, 5, 10, 15, 19]) // 20
    darkest, dark, middle, bright, brightest = np.sort(level)[ranks].tolist()
    if not bright > dark:
        return Exposure()
    halves = level <= middle, level >= middle
    changes = np.array([_quartiles(change[half])[1] for half in halves], float)
    spread = 0.0
    if scatter:
        residual = change - (changes[1] - changes[0]) / (bright - dark) * level
        spread = max(float(upper - lower) for lower, _, upper in (_quartiles(residual[half]) for half in halves))
    significance = (np.abs(changes).max() / max(NEGLIGIBLE * (brightest - darkest), scatter * spread)) ** 4
    low, high = (changes * significance / (1 + significance)).tolist()
    slope = min(max((high - low) / (bright - dark), -1), 1)
    return Exposure((2 + slope) / (2 - slope), 2 * (low - slope * dark) / (2 - slope))


def _quartiles(values: np.ndarray) -> np.ndarray:
    """By sorting, which on so few values is several times faster than `np.quantile`."""
    return np.sort(values)[[len(values) // 4, len(values) // 2, 3 * len(values) // 4]]
