"""Cine and tagged MRI: each pixel shows the tissue that has moved there."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from xstrain.grid import Grid
from xstrain.phantom import shape
from xstrain.phantom.heart import require_within
from xstrain.phantom.shape import TissueType
from xstrain.phantom.views import View

PATTERNS = ("spamm", "cspamm", "dante")
CINE_MUSCLE = 0.22  # of the signal of blood
WASHOUT = 0.03  # seconds in which flow wipes the tags from blood


@dataclass(frozen=True)
class Cine:
    """Bright-blood cine. Blood has a signal of 1."""

    noise: float = 0.02  # in each of the two channels, so magnitudes are Rician
    texture: float = 0.08  # of the muscle's signal
    shading: float = 0.15  # the coil's fall in gain across the image

    def __post_init__(self) -> None:
        require_within(self, noise=(0, 10), texture=(0, 1), shading=(0, 1))

    def frames(self, view: View, times: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
        """The frames, one by one."""
        grid, maps = _reference(
            view, {TissueType.SURROUNDINGS: 0.35, TissueType.PERICARDIUM: 0.6}, CINE_MUSCLE, 1.0, self, random
        )
        for time in times:
            # As its recesses empty, the trabecular layer comes to look like wall.
            closed = min(2.5 * view.heart.circumferential, 1) * float(view.heart.contraction(time))
            solid, blood, recesses = np.moveaxis(grid.sample(maps, _origins(view, time)), -1, 0)
            yield _received(solid + blood - closed * (1 - CINE_MUSCLE) * recesses, self, random)


@dataclass(frozen=True)
class Tagged:
    """Tags laid at each R wave, which then fade. Untagged muscle has a signal of 0.8."""

    pattern: str = "spamm"  # or "cspamm" or "dante"
    lines: bool = False  # one series for each direction, along a `tags` dim, instead of a grid
    tag_spacing: float = 7.0  # mm between dark lines
    tag_angle: float = 45.0  # degrees from x towards y, of the first direction across the lines
    t1: float = 0.85  # seconds; inf for tags that last
    noise: float = 0.02
    texture: float = 0.03
    shading: float = 0.15

    def __post_init__(self) -> None:
        require_within(self, tag_spacing=(0.1, 50), t1=(0.01, np.inf), noise=(0, 10), texture=(0, 1), shading=(0, 1))
        if self.pattern not in PATTERNS:
            raise ValueError(f"Unknown pattern {self.pattern!r}; choose from {', '.join(map(repr, PATTERNS))}.")

    def frames(self, view: View, times: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
        """The frames, one by one, with any series along a last axis."""
        grid, maps = _reference(
            view, {TissueType.SURROUNDINGS: 0.5, TissueType.PERICARDIUM: 0.3}, 0.8, 0.45, self, random
        )
        sine, cosine = np.sin(np.radians(self.tag_angle)), np.cos(np.radians(self.tag_angle))
        across = np.array([[0, sine, cosine], [0, cosine, -sine], [1, 0, 0]], np.float32)
        across = across if view.name == "3d" else across[:2, -view.grid.ndim :]
        for time in times:
            origins, age = _origins(view, time), float(time % view.heart.period)
            solid, blood, _ = np.split(grid.sample(maps, origins), 3, axis=-1)
            tags = self._profile(origins @ across.T / self.tag_spacing)
            tags = tags if self.lines else tags.prod(axis=-1, keepdims=True)
            # Subtracting complementary images cancels the signal that has relaxed, so CSPAMM only dims.
            relaxed = 0.0 if self.pattern == "cspamm" else 1.0
            signal = solid * (relaxed + (tags - relaxed) * np.exp(-age / self.t1))
            signal += blood * (relaxed + (tags - relaxed) * np.exp(-age / WASHOUT))
            yield _received(signal if self.lines else signal[..., 0], self, random)

    def _profile(self, position: np.ndarray) -> np.ndarray:
        """The magnetisation left by tagging, at positions counted in lines."""
        wave = np.sin(np.pi * position)
        if self.pattern == "dante":  # a train of pulses saturates narrow lines
            return 1 - (1 - wave**2) ** 4
        return wave if self.pattern == "cspamm" else wave**2


def _origins(view: View, time: float) -> np.ndarray:
    """Where each pixel's tissue was at end-diastole."""
    pixels = view.grid.nodes().astype(np.float32)
    origins = view.backward(pixels, time)
    return pixels + shape.attachment(view.heart, view.to_heart(origins))[..., None] * (origins - pixels)


def _reference(
    view: View,
    others: dict[TissueType, float],
    muscle: float,
    blood: float,
    scanner: Cine | Tagged,
    random: np.random.Generator,
) -> tuple[Grid, np.ndarray]:
    """The signal of solid tissue and of blood, and the share of recesses, at end-diastole.

    They are finer than the image, but as blurred as it.
    """
    spacing, moving = np.array(view.grid.spacing), np.zeros(view.grid.ndim)
    moving[view.moving] = 1
    grid = Grid.spanning(*view.grid.bounds, spacing / (1 + moving * (0.5 if view.name == "3d" else 2)))
    kinds = shape.tissue(view.heart, view.to_heart(grid.nodes().astype(np.float32)))
    solid = np.array([0 if kind in shape.BLOOD else others.get(kind, muscle) for kind in TissueType], np.float32)[kinds]
    grain = grid.smooth(random.standard_normal(grid.shape, np.float32), list(moving * view.heart.radius / 15))
    solid *= np.exp(
        (grain / grain.std()).clip(-2.5, 2.5) * np.where(kinds == TissueType.SURROUNDINGS, 0.25, scanner.texture)
    )
    maps = np.stack([solid, blood * np.isin(kinds, shape.BLOOD), kinds == TissueType.RECESS], axis=-1)
    return grid, grid.smooth(maps, list(moving * 0.4 * spacing))


def _received(signal: np.ndarray, scanner: Cine | Tagged, random: np.random.Generator) -> np.ndarray:
    rows = signal.ndim - (3 if isinstance(scanner, Tagged) and scanner.lines else 2)
    gain = 1 + scanner.shading * np.linspace(0.5, -0.5, signal.shape[rows])
    real, imaginary = scanner.noise * random.standard_normal((2, *signal.shape), np.float32)
    return np.hypot(signal * gain.reshape(-1, *[1] * (signal.ndim - rows - 1)) + real, imaginary).astype(np.float32)
