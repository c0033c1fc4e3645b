"""From grey levels back to echo amplitude, and their histogram."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log

import numpy as np

from xstrain.grid import as_float32
from xstrain.kernels import demons
from xstrain.options import require_number

DYNAMIC_RANGE = 50.0  # dB: assumed of log-compressed images, which do not record theirs
_FAINTEST = 1e-4  # of the brightest amplitude: stands in for 0, which has no logarithm
_BINS = 1024
_BATCH = 2**20  # pixels converted at a time
_DB_PER_NEPER = 20 / log(10)


@dataclass(frozen=True)
class GreyScale:
    """How grey levels encode amplitude, which is 1 at `white`.

    Log-compressed levels span `dynamic_range` dB from black to white. Without one, they are the
    envelope itself.
    """

    black: float
    white: float
    dynamic_range: float | None

    @classmethod
    def of(cls, frames: Sequence[np.ndarray], dynamic_range: float | None) -> "GreyScale":
        """The scale that runs from the darkest pixel of some frames to the brightest."""
        if dynamic_range is not None:
            require_number("dynamic_range", dynamic_range)
        black, white = float(np.min([f.min() for f in frames])), float(np.max([f.max() for f in frames]))
        if not np.isfinite(white - black):
            raise ValueError("The frames hold NaN or infinite values. Replace them, as with .fillna(0).")
        if white == black:
            raise ValueError(f"The frames are blank: every pixel is {white:g}.")
        if dynamic_range is None and black < 0:
            raise ValueError(f"An envelope is never negative, but the frames reach {black:g}. Are they log-compressed?")
        return cls(black, white, dynamic_range)

    @property
    def log_range(self) -> float:
        """The log of the ratio of white's amplitude to black's."""
        return -float(self.log_amplitude(np.array(self.black)))

    def log_amplitude(self, grey: np.ndarray) -> np.ndarray:
        """The natural logarithm of the amplitude."""
        if self.dynamic_range is None:
            return np.log(np.maximum(grey / self.white, _FAINTEST))
        return (grey - self.white) * (self.dynamic_range / _DB_PER_NEPER / (self.white - self.black))

    def grey(self, log_amplitude: np.ndarray) -> np.ndarray:
        """The inverse of `log_amplitude`."""
        if self.dynamic_range is None:
            return self.white * np.exp(log_amplitude)
        return self.white + log_amplitude / (self.dynamic_range / _DB_PER_NEPER / (self.white - self.black))


@dataclass(frozen=True)
class Histogram:
    """Pixels counted by log amplitude. Black and white ones only say that they lie beyond a limit."""

    levels: np.ndarray
    counts: np.ndarray
    floor: float
    black: float  # the count below the floor, which takes in any empty area
    ceiling: float
    white: float  # the count above the ceiling

    @classmethod
    def of(cls, frames: Sequence[np.ndarray], scale: GreyScale, weight: np.ndarray | None = None) -> "Histogram":
        """Count the pixels of some frames, each by its `weight`. Bins keep their mean, so 8-bit levels are exact."""
        totals = np.zeros((_BINS, 2))
        low, high = scale.log_amplitude(np.array([scale.black, scale.white])).tolist()
        weights = np.broadcast_to(1, frames[0].shape) if weight is None else weight
        for frame in frames:
            for part in np.array_split(np.arange(len(frame)), frame.size // _BATCH + 1):
                values = scale.log_amplitude(as_float32(frame[part]))
                demons.count(values.ravel(), as_float32(weights[part]).ravel(), low, high, totals)
        counts, sums = totals[totals[:, 0] > 0].T
        levels = sums / counts
        if len(levels) < 8:
            raise ValueError(
                f"Speckle statistics need at least 8 grey levels, but the region to analyse holds {len(levels)}."
            )
        floor, ceiling = scale.log_amplitude(scale.grey(levels[[[0, 1], [-2, -1]]]).mean(axis=1))
        return cls(levels[1:-1], counts[1:-1], floor, counts[0], ceiling, counts[-1])

    def shares(self, edges: np.ndarray) -> np.ndarray:
        """The share of the unclipped pixels between each two log amplitudes."""
        borders = np.r_[self.floor, (self.levels[1:] + self.levels[:-1]) / 2, self.ceiling]
        return np.diff(np.interp(edges, borders, np.r_[0, self.counts.cumsum()])) / self.counts.sum()
