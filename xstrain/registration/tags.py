"""The waves of a tag pattern, read from the peaks of an image's spectrum."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import fft, ndimage

from xstrain.grid import Grid

WIDEST = 20.0  # mm between lines; anything slower is anatomy
PROMINENCE = 3.0  # times the spectrum nearby. The peaks of noise and of straight edges stay below it.
_APART = 0.5  # the sine of the least angle between one wave and the others


@dataclass(frozen=True)
class Wave:
    """One family of parallel tags."""

    frequency: tuple[float, ...]  # lines per mm along each axis
    series: int = 0

    @property
    def spacing(self) -> float:
        """The distance between lines in mm."""
        return 1 / float(np.linalg.norm(self.frequency))

    @property
    def angle(self) -> float:
        """The direction across the lines, in degrees from x towards y, from 0 to 180."""
        return float(np.degrees(np.arctan2(self.frequency[-2], self.frequency[-1])) % 180)


def find_tags(grid: Grid, image: np.ndarray) -> tuple[Wave, ...]:
    """One wave for each dimension, from an image with fresh tags. Any series lie along its last axis."""
    stack = np.moveaxis(image.reshape(*grid.shape, -1), -1, 0)
    peaks = [peak for index, series in enumerate(stack) for peak in _peaks(grid, series, index)]
    waves: list[Wave] = []
    while peaks and len(waves) < grid.ndim:
        # Thin lines have harmonics nearly as strong as their fundamental.
        strongest = max(strength for strength, _ in peaks)
        waves.append(max((wave for strength, wave in peaks if strength > 0.7 * strongest), key=lambda w: w.spacing))
        peaks = [(strength, wave) for strength, wave in peaks if _independence([*waves, wave]) > _APART]
    if len(waves) < grid.ndim:
        raise ValueError(
            f"HARP needs tags in {grid.ndim} directions, but the first frame's spectrum shows {len(waves)}. "
            "Join series of line tags with xr.concat([first, second], 'tags'). If the tags are faint, "
            "pass tag_spacing= and tag_angle=. Images without tags need another method."
        )
    return tuple(waves)


def square_tags(grid: Grid, image: np.ndarray, spacing: float, angle: float) -> tuple[Wave, ...]:
    """Two perpendicular waves, each assigned to the series that shows it best."""
    if grid.ndim != 2:
        raise ValueError("tag_spacing and tag_angle describe 2-D tags. In 3-D, leave them to be found.")
    if spacing <= 2 * max(grid.spacing):
        raise ValueError("tag_spacing must be more than two pixels. It is in the units of the coordinates.")
    stack = image.reshape(*grid.shape, -1)
    waves = []
    for turn in np.radians([angle, angle + 90]):
        frequency = np.array([np.sin(turn), np.cos(turn)]) / spacing
        carrier = np.exp(-2j * np.pi * grid.nodes() @ frequency)
        strength = np.abs(np.tensordot(carrier, stack - stack.mean(axis=(0, 1)), 2))
        waves.append(Wave(tuple(frequency.tolist()), int(strength.argmax())))
    return tuple(waves)


def _peaks(grid: Grid, image: np.ndarray, series: int) -> list[tuple[float, Wave]]:
    """The spectrum's isolated maxima, with their heights."""
    window = reduce(np.multiply.outer, (np.hanning(size + 2)[1:-1].astype(np.float32) for size in grid.shape))
    shape = [2 * fft.next_fast_len(size) for size in grid.shape]
    spectrum = fft.fftshift(np.abs(fft.fftn(window * (image - np.average(image, weights=window)), shape)))
    centre, steps = np.array(shape) // 2, 1 / np.multiply(shape, grid.spacing)

    def at(offsets: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(spectrum, np.moveaxis(offsets + centre, -1, 0), order=1, mode="grid-wrap")

    offsets = np.argwhere(spectrum == ndimage.maximum_filter(spectrum, 3, mode="wrap")) - centre
    offsets = offsets[np.linalg.norm(offsets * steps, axis=-1) > 1 / WIDEST]
    offsets = offsets[np.argsort(-at(offsets))[:64]]
    heights = at(offsets)
    # An edge leaves a streak through the origin, so the heights along that line are the ones to beat.
    along = at(offsets * np.array([0.6, 0.65, 0.7, 0.75, 1.25, 1.3, 1.35, 1.4])[:, None, None])
    floor = np.maximum(along.reshape(2, 4, -1).mean(axis=1).max(axis=0), 2 * _ring_means(spectrum, steps, offsets))
    peaks = []
    for offset, height in zip(*(part[heights > PROMINENCE * floor] for part in (offsets, heights)), strict=True):
        before, after = (np.log(at(offset + side * np.eye(grid.ndim)) / height + 1e-12) for side in (-1, 1))
        vertex = offset + (before - after) / (2 * (before + after) - 1e-12)  # of a parabola through the logarithms
        peaks.append((float(height), Wave(tuple((vertex * steps).tolist()), series)))
    return peaks


def _ring_means(spectrum: np.ndarray, steps: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The spectrum's geometric mean at each offset's distance from its centre: the height of texture and noise."""
    axes = (step * (np.arange(size) - size // 2) for size, step in zip(spectrum.shape, steps, strict=True))
    rings = (np.sqrt(sum(axis**2 for axis in np.ix_(*axes))) / steps.max()).astype(int)
    wanted = (np.linalg.norm(offsets * steps, axis=-1) / steps.max()).astype(int)
    return np.exp(ndimage.mean(np.log(spectrum + 1e-20), rings, wanted))


def _independence(waves: list[Wave]) -> float:
    """The volume that the waves' unit vectors span."""
    directions = np.array([np.multiply(wave.frequency, wave.spacing) for wave in waves])
    return float(np.sqrt(abs(np.linalg.det(directions @ directions.T))))
