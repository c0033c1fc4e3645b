"""Harmonic phase (HARP): tissue keeps the phase of the tags that were laid on it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from xstrain.grid import Grid
from xstrain.registration import fields
from xstrain.registration.base import ImagePair, Registration
from xstrain.registration.tags import Wave, find_tags, square_tags

_STEPS = 8  # each shrinks the error by a factor that is about the local strain


@dataclass(frozen=True)
class Harp:
    """Finds, for each pixel, the nearest point of the other frame with the same harmonic phases."""

    tag_spacing: float | None = None
    tag_angle: float | None = None
    bandwidth: float = 0.5
    blur: float = 2.0
    waves: tuple[Wave, ...] = ()

    def __post_init__(self) -> None:
        if (self.tag_spacing is None) != (self.tag_angle is None):
            raise ValueError("Give both tag_spacing and tag_angle, or neither to have them found.")
        if not np.isfinite([self.tag_spacing or 0, self.tag_angle or 0]).all():
            raise ValueError("tag_spacing and tag_angle must be finite.")
        if not 0 < self.bandwidth < 1:
            raise ValueError(f"bandwidth is a share of the tags' frequency, between 0 and 1, not {self.bandwidth!r}.")
        if not 0 <= self.blur <= 50:
            raise ValueError(f"blur must be from 0 to 50 mm, not {self.blur!r}.")

    def adapted(self, grid: Grid, first: np.ndarray, scale: float = 1.0) -> "Harp":
        """With the waves of the first frame, whose tags are still straight. Every pair must use the same."""
        if self.tag_spacing is None or self.tag_angle is None:
            return replace(self, waves=find_tags(grid, first))
        return replace(self, waves=square_tags(grid, first, self.tag_spacing / scale, self.tag_angle))

    def register(self, pair: ImagePair, start: Registration | None = None) -> Registration:
        """The displacement, which must differ from `start` by less than half the tags' spacing.

        Only the change from `start` is blurred. Otherwise a large strain would shrink.
        """
        grid = pair.grid
        waves = self.waves or self.adapted(grid, pair.fixed).waves
        rates = 2 * np.pi * np.array([wave.frequency for wave in waves], np.float32)  # radians per mm
        fixed, moving = (self._envelopes(grid, frame, pair.weight, waves) for frame in (pair.fixed, pair.moving))
        field = rest = fields.zero(grid) if start is None else start.grid.resample(start.displacement, grid)
        for _ in range(_STEPS):
            warped = grid.warp(moving.view(np.float32), field).view(np.complex64)
            lag = warped * np.exp(1j * field @ rates.T) * fixed.conj()
            field = field - np.angle(lag) @ np.linalg.inv(rates).T
        if self.blur:  # the phase of a weak wave is noise, so strong neighbours count for more
            strength = np.abs(lag) / (np.abs(lag).max() or 1) + np.float32(1e-6)
            phases = grid.smooth(strength * ((field - rest) @ rates.T), self.blur) / grid.smooth(strength, self.blur)
            field = rest + phases @ np.linalg.inv(rates).T
        return Registration(grid, field)

    def _envelopes(
        self, grid: Grid, frame: np.ndarray, weight: np.ndarray | None, waves: tuple[Wave, ...]
    ) -> np.ndarray:
        """Each wave's complex image without its carrier, as (*shape, wave). It is smooth, so it interpolates well."""
        stack, reach = frame.reshape(*grid.shape, -1), max(wave.spacing for wave in waves)
        seen = np.ones_like(stack) if weight is None else weight[..., None]
        stack = seen * (stack - grid.smooth(seen * stack, reach) / (grid.smooth(seen, reach) + np.float32(1e-6)))
        shape = [fft.next_fast_len(n + int(2 * reach / step)) for n, step in zip(grid.shape, grid.spacing, strict=True)]
        radii = np.sqrt(sum(np.square(axis) for axis in np.ix_(*map(fft.fftfreq, shape, grid.spacing))))
        envelopes = []
        for wave in waves:
            carrier = np.exp(-2j * np.pi * grid.nodes() @ wave.frequency)
            band = np.exp2(-((radii * wave.spacing / self.bandwidth) ** 6))  # flat, and a half at its edge
            envelope = fft.ifftn(fft.fftn(stack[..., wave.series] * carrier, shape) * band)
            envelopes.append(envelope[tuple(map(slice, grid.shape))])
        return np.stack(envelopes, axis=-1, dtype=np.complex64)
