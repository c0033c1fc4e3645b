"""Ultrasound: point scatterers move with the tissue, and their echoes interfere.

Each echo has the phase of its round trip. Echoes are summed along beams under a Gaussian pulse and beam
profile, scan-converted and detected. So speckle coarsens with depth, and decorrelates as tissue deforms.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from xstrain.grid import Grid
from xstrain.kernels import kernel
from xstrain.phantom import shape
from xstrain.phantom.heart import ramp, require_within
from xstrain.phantom.shape import TissueType
from xstrain.phantom.views import View

SCATTERERS = {2: 2.0, 3: 0.6}  # for each sample of the beams: about ten in a resolution cell
PHASE_PER_PULSE = 5.0  # radians of round trip in one standard deviation of the pulse
HEADROOM = 18.0  # dB above the muscle at which the display saturates
FOCUS = 3.0  # cavity radii to the depth at which the beam is 1.5 times as wide as the pulse is long
SLICE = 1.5  # mm, the standard deviation of a 2-D beam across its plane


@dataclass(frozen=True)
class Echo:
    """A sector scanner. Levels are in dB relative to the myocardium; -inf turns one off."""

    compressed: bool = True  # grey levels from 0 to 255; otherwise the envelope, with the muscle's RMS at 1
    dynamic_range: float = 50.0
    sector: float = 80.0  # degrees
    resolution: float | None = None  # mm, the pulse's standard deviation; by default 0.7 pixels
    contrast: float = 18.0  # of the myocardium over blood
    pericardium: float | None = 8.0  # None leaves it out
    surroundings: float = -7.0
    noise: float = -28.0
    clutter: float = -np.inf  # still reverberations in the near field, which in apical views cover the apex
    dropout: float = 0.0  # dB lost where the beam runs along the wall
    shadow: tuple[float, float] | None = None  # degrees from the middle beam, towards +x, that a rib hides
    out_of_plane: float = 0.0  # mm that tissue crosses a 2-D beam by end-systole
    sliding: float = 0.0  # the share of the heart's motion along its wall that the pericardium does not follow

    def __post_init__(self) -> None:
        require_within(self, dynamic_range=(20, 120), sector=(10, 120), dropout=(0, 100))
        require_within(self, out_of_plane=(0, 20), sliding=(0, 1))
        if self.resolution is not None:
            require_within(self, resolution=(0.01, 5))

    def frames(self, view: View, times: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
        """The frames, one by one."""
        beams = _Beams(view, self.resolution or 0.7 * min(view.grid.spacing), self.sector)
        points, strength = beams.scatterers(random)
        kinds = shape.tissue(view.heart, inside := view.to_heart(points))
        normals = _normals(view, inside)
        strength *= self._brightness(kinds, points, normals)
        share = shape.attachment(view.heart, inside)
        moves, flows = share > 0, np.isin(kinds, shape.BLOOD)
        still = beams.echoes(points[~moves & ~flows], strength[~moves & ~flows]) + self._clutter(view, beams, random)

        outside = np.isin(kinds, (TissueType.SURROUNDINGS, TissueType.PERICARDIUM))
        slips = np.float32(self.sliding) * (outside & (shape.beyond_epicardium(view.heart, inside) > 0))[:, None]
        kept = moves | flows
        points, strength, normals = points[kept], strength[kept], normals[kept]
        share, slips, flows = share[kept], slips[kept], flows[kept]
        elevation = random.uniform(-2 * SLICE - self.out_of_plane, 2 * SLICE, len(points))
        for time in times:
            step = share[:, None] * (view.forward(points, time) - points)
            if self.sliding:
                step -= slips * (step - normals * (step * normals).sum(axis=-1, keepdims=True))
            echo = strength.copy()
            echo[flows] *= np.exp(2j * np.pi * random.random(flows.sum(), np.float32))  # blood never stays
            if self.out_of_plane and view.name != "3d":
                crossed = self.out_of_plane * share * view.heart.contraction(time)
                weight = np.exp(-0.5 * ((elevation + crossed) / SLICE) ** 2)
                echo *= weight * ((4 * SLICE + self.out_of_plane) / (np.pi**0.5 * SLICE)) ** 0.5
            signal = (still + beams.echoes(points + step, echo)) * self._transmission(beams)
            yield self._displayed(beams, signal + _amplitude(self.noise) * beams.speckle(random))

    def _brightness(self, kinds: np.ndarray, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        levels = dict.fromkeys(shape.BLOOD, -self.contrast) | {TissueType.SURROUNDINGS: self.surroundings}
        levels[TissueType.PERICARDIUM] = self.surroundings if self.pericardium is None else self.pericardium
        level = np.array([levels.get(kind, 0.0) for kind in TissueType])[kinds]
        facing = (normals * points).sum(axis=-1) / np.linalg.norm(points, axis=-1)
        walls = np.isin(kinds, shape.WALLS)
        return _amplitude(level - self.dropout * walls * ramp(np.abs(facing), 0.5, 0))

    def _clutter(self, view: View, beams: "_Beams", random: np.random.Generator) -> np.ndarray:
        near = ramp(beams.ranges / view.heart.radius, 2.2, 1.0)
        return _amplitude(self.clutter) * near * beams.speckle(random)

    def _transmission(self, beams: "_Beams") -> np.ndarray:
        if self.shadow is None:
            return np.ones(1, np.float32)
        angle, (start, stop) = np.degrees(beams.grid.axes()[-1] * beams.width), sorted(self.shadow)
        return _amplitude(-50 * ramp(angle, start - 2, start) * ramp(angle, stop + 2, stop))[:, None]

    def _displayed(self, beams: "_Beams", signal: np.ndarray) -> np.ndarray:
        envelope = beams.scan_converted(signal)
        if not self.compressed:
            return envelope
        grey = 255 * (1 + (20 * np.log10(envelope + 1e-9) - HEADROOM) / self.dynamic_range)
        return grey.clip(0, 255).round().astype(np.uint8)


class _Beams:
    """Samples along range and one or two angles, a standard deviation of the point-spread function apart."""

    def __init__(self, view: View, pulse: float, sector: float) -> None:
        self.view, self.pulse, self.width = view, pulse, 1.5 * pulse / (FOCUS * view.heart.radius)
        ndim, half = view.grid.ndim, np.radians(sector / 2) / self.width
        depth = view.grid.bounds[1][0] / pulse
        high = np.array([depth, *[half] * (ndim - 1)])
        self.grid = Grid.spanning(np.array([4, *-high[1:] - 3]), high + 3, 1.0)
        self.ranges = (self.grid.axes()[0] * pulse).reshape(-1, *[1] * ndim).astype(np.float32)
        pixels = self.polar(view.grid.nodes().astype(np.float32))
        self.seen = (np.abs(pixels) <= high).all(axis=-1) & (pixels[..., 0] >= 4)
        self.pixels = pixels[self.seen]
        # Gains that give unit power: a Gaussian filter keeps 1 / (2 √π σ) of white noise's along each axis.
        self.noise_gain = (2 * np.pi**0.5) ** (ndim / 2)
        self.gain = (2 * (np.pi * (1 + 1 / 6)) ** 0.5) ** (ndim / 2) / self.ranges ** ((ndim - 1) / 2)

    def polar(self, points: np.ndarray) -> np.ndarray:
        ranges = np.sqrt(np.einsum("...i,...i", points, points))[..., None] / self.pulse
        return np.concatenate([ranges, np.arctan2(points[..., 1:], points[..., :1]) / self.width], axis=-1)

    def scatterers(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Positions as dense as the beams are, and complex strengths that make up for that."""
        ndim, (low, high) = self.grid.ndim, self.grid.bounds
        arrivals = np.eye(ndim)[0] * 0.25 * self.view.heart.length  # tissue that systole brings up into view
        high = high + arrivals / self.pulse
        polar = random.uniform(low, high, (int(SCATTERERS[ndim] * np.prod(high - low)), ndim))
        rays = np.column_stack([np.ones(len(polar)), np.tan(polar[:, 1:] * self.width)])
        points = rays * self.pulse * polar[:, :1] / np.linalg.norm(rays, axis=-1, keepdims=True)
        low, high = self.view.grid.bounds
        points = points[((points > low - 6 * self.pulse) & (points < high + arrivals + 6 * self.pulse)).all(axis=-1)]
        strength = np.exp(2j * np.pi * random.random(len(points))) / SCATTERERS[ndim] ** 0.5
        strength *= np.linalg.norm(points, axis=-1) ** ((ndim - 1) / 2)
        return points.astype(np.float32), strength.astype(np.complex64)

    def echoes(self, points: np.ndarray, strength: np.ndarray) -> np.ndarray:
        """The received signal, with its two phases along a last axis."""
        polar, flat = self.polar(points), (0, 3 - self.grid.ndim)
        phase = PHASE_PER_PULSE * polar[:, 0]
        indices = np.pad(polar - np.array(self.grid.origin, np.float32), ((0, 0), flat[::-1]))
        summed = np.zeros((2,) * flat[1] + self.grid.shape, np.complex64)
        _deposit(summed, indices, strength * (np.cos(phase) + 1j * np.sin(phase)))
        summed = summed[0] if flat[1] else summed
        return self.gain * self.grid.smooth(summed[..., None].view(np.float32), 1.0)

    def speckle(self, random: np.random.Generator) -> np.ndarray:
        """A signal of unit power that belongs to no tissue."""
        white = random.standard_normal((*self.grid.shape, 2), np.float32)
        return self.grid.smooth(white, 1.0) * (self.noise_gain / 2**0.5)

    def scan_converted(self, signal: np.ndarray) -> np.ndarray:
        """The envelope on the image's grid. Detecting after interpolating keeps it Rayleigh."""
        image = np.zeros(self.seen.shape, np.float32)
        image[self.seen] = np.hypot(*self.grid.sample(signal, self.pixels).T)
        return image


def _normals(view: View, points: np.ndarray) -> np.ndarray:
    """Across the epicardium, within the image."""
    radius, length = shape.semi_axes(view.heart)[1]
    normals = points / np.array([radius, radius, length]) ** 2 @ view.axes.T
    return (normals / np.maximum(np.linalg.norm(normals, axis=-1, keepdims=True), 1e-12)).astype(np.float32)


def _amplitude(decibels: np.ndarray | float) -> np.ndarray:
    return np.asarray(10 ** (decibels / 20), np.float32)


@kernel
def _deposit(summed: np.ndarray, indices: np.ndarray, values: np.ndarray) -> None:
    """Share each value linearly among the eight samples around it."""
    depth, height, width = summed.shape
    for n in range(len(values)):
        z, y, x = indices[n, 0], indices[n, 1], indices[n, 2]
        if 0 <= z < depth - 1 and 0 <= y < height - 1 and 0 <= x < width - 1:
            for k in range(int(z), int(z) + 2):
                for j in range(int(y), int(y) + 2):
                    for i in range(int(x), int(x) + 2):
                        summed[k, j, i] += values[n] * ((1 - abs(z - k)) * (1 - abs(y - j)) * (1 - abs(x - i)))
