"""Whether a sequence spans whole heartbeats, and the removal of the drift that then shows.

Small errors add up along a chain of frames. Over whole beats the tissue must return, so what is left after the step
from the last frame to the first is drift. Removing it from part of a beat would erase real strain. In a longer
loop, the same is done at each frame where the heart is back at the reference's phase.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

Drift = Literal["auto"] | bool

MIN_FRAMES = 6  # in a whole beat
MAX_DRIFT = 2 / 3  # of the largest excursion: whole loops of real cine drift by up to 0.6
BEAT_TO_BEAT = 0.1  # of the largest excursion: beats differ by this much; atrial contraction is twice as large or more
PATH_SLACK = 1.5  # times its neighbours that the closing step may be
IMAGE_SLACK = 1.15  # the same between images, where noise and flow are most of any change
SEVERAL_BEATS = 24  # frames, below which a loop is not searched for a second beat
RETURN = 0.3  # of the images' largest change from the reference: how far it must fall and rise again, between beats


def without_drift(values: Any, drift: Any, fraction: Any) -> Any:
    """Linear drift compensation: `values`, less the `fraction` of a whole cycle's `drift` that has built up."""
    return values - fraction * drift


def fractions(times: np.ndarray, *pinned: int) -> np.ndarray:
    """The fraction of the loop that lies between each frame and the `pinned` ones, among which there is no drift."""
    first, last = times[min(pinned)], times[max(pinned)]
    period = times[-1] - times[0] + np.median(np.diff(times))
    return ((times - times.clip(first, last)) / (period - (last - first))).astype(np.float32)


def same_phase(thumbnails: list[np.ndarray], reference: int) -> frozenset[int]:
    """The frame of each other beat that is most like the reference. Beats that the loop cuts short have none."""
    changes = _rms(np.stack(thumbnails) - thumbnails[reference])
    return frozenset(frame for frame in _troughs(changes) if abs(frame - reference) >= MIN_FRAMES)


def returns(paths: np.ndarray) -> bool:
    """Whether paths (time, point, axis) end near enough to their start to try joining the two."""
    distances = _rms(paths - paths[0])
    return len(paths) >= MIN_FRAMES and bool(distances[-1] < MAX_DRIFT * distances.max())


def is_whole_cycle(paths: np.ndarray, closing: np.ndarray, slack: float = PATH_SLACK) -> bool:
    """Whether the step (point, axis) from the last frame to the first is one more step like its neighbours."""
    neighbours = max(_rms(paths[1] - paths[0]), _rms(paths[-1] - paths[-2]))
    excursion = _rms(paths - paths[0]).max()
    return returns(paths) and bool(_rms(closing) < max(slack * neighbours, BEAT_TO_BEAT * excursion))


def from_images(thumbnails: list[np.ndarray]) -> Drift:
    """True if frames (pixel, 1) come back to the first, as cine does even where its paths drift along the wall."""
    return is_whole_cycle(np.stack(thumbnails), thumbnails[0] - thumbnails[-1], IMAGE_SLACK) or "auto"


def spans_beats(times: np.ndarray, r_waves: Sequence[float]) -> bool:
    """Whether, by the ECG, the frame after the last would be at the first one's phase, to within a frame."""
    step = np.median(np.diff(times))
    if len(r_waves) < 2 or len(times) < MIN_FRAMES:
        return False
    nearest = np.abs(np.subtract(r_waves, times[0])).argmin()
    beats = np.asarray(r_waves)[nearest + 1 :] - r_waves[nearest]
    return bool((np.abs(times[-1] + step - times[0] - beats) < 1.05 * step).any())


def count_beats(size: np.ndarray) -> int:
    """About how many beats a curve of the wall's size holds: its strongest frequency, and 1 for part of a beat."""
    detrended = size - np.linspace(size[0], size[-1], len(size))
    amplitudes = np.abs(np.fft.rfft(detrended))[1 : len(size) // (2 * MIN_FRAMES) + 1]
    amplitudes *= np.sqrt(np.arange(1, len(amplitudes) + 1).clip(2))  # or breathing and drift outweigh many beats
    return 1 + int(amplitudes.argmax()) if len(amplitudes) else 1


def _troughs(curve: np.ndarray) -> Iterator[int]:
    """Minima with a prominence of `RETURN`. SciPy's `find_peaks` takes longer to import than a loop does to track."""
    depth, crest, lowest = RETURN * curve.max(), curve[0], None
    for index, value in enumerate(curve):
        if lowest is None:
            crest = max(crest, value)
            lowest = index if value < crest - depth else None
        elif value < curve[lowest]:
            lowest = index
        elif value > curve[lowest] + depth:
            yield lowest
            crest, lowest = value, None


def _rms(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(vectors).sum(axis=-1).mean(axis=-1))
