"""Where the image lies in the heart, and how the heart moves as seen in it."""

from dataclasses import dataclass, replace

import numpy as np

from xstrain.coordinates import SPACE
from xstrain.grid import Grid
from xstrain.phantom.chambers import deformation_of
from xstrain.phantom.heart import Heart
from xstrain.phantom.kinematics import VentricleDeformation
from xstrain.phantom.shape import semi_axes

LEFT_WALLS = {"a4c": 90.0, "a2c": 150.0, "a3c": 210.0}  # degrees from the anterior insertion
INSERTION = np.radians(120)  # on the screen, counter-clockwise from the right: anterior is up, the septum left
CHEST = 0.8  # cavity radii from the probe to the apex


@dataclass(frozen=True)
class View:
    """An image's grid, in mm. The probe is at the origin and looks along the first axis that moves."""

    name: str
    heart: Heart
    grid: Grid
    origin: np.ndarray  # in the heart's frame
    axes: np.ndarray  # (image axis, 3)

    @classmethod
    def of(cls, name: str, heart: Heart, spacing: np.ndarray, heights: np.ndarray, wide: bool) -> "View":
        """`heights` are those of short-axis slices; `wide` makes room for a whole apical sector."""
        radius, length = semi_axes(heart)[1]
        reach, probe = radius + 0.95 * heart.radius, length + CHEST * heart.radius
        depth = probe + 0.3 * heart.length
        if heart.all_chambers:
            reach, depth = reach + 0.4 * heart.radius, depth + 0.35 * heart.length
        right, down = np.array([np.cos(INSERTION), -np.sin(INSERTION), 0]), -_towards(np.pi / 2 - INSERTION)
        away = np.array([0.0, 0, -1])
        if name in LEFT_WALLS:
            side = 0.65 * depth if wide else reach
            grid = Grid.spanning(np.array([0, -side]), np.array([depth, side]), spacing)
            return cls(name, heart, grid, -probe * away, np.array([away, -_towards(np.radians(LEFT_WALLS[name]))]))
        if name == "3d":
            grid = Grid.spanning(np.array([0, -reach, -reach]), np.array([depth, reach, reach]), spacing)
            return cls(name, heart, grid, -probe * away, np.array([away, down, right]))
        centre = 2.2 * radius
        grid = Grid.spanning(np.array([centre - reach, -reach]), np.array([centre + reach, reach]), spacing)
        origin = -centre * down - heights.max() * heart.length * away
        if len(heights) == 1:
            return cls(name, heart, grid, origin, np.array([down, right]))
        gap = float(np.ptp(heights)) * heart.length / (len(heights) - 1)
        grid = Grid((0.0, *grid.origin), (gap, *grid.spacing), (len(heights), *grid.shape))
        return cls(name, heart, grid, origin, np.array([away, down, right]))

    @property
    def dims(self) -> tuple[str, ...]:
        return SPACE[-self.grid.ndim :]

    @property
    def moving(self) -> slice:
        """The axes along which tissue moves. Slices follow the tissue, so it never leaves them."""
        return slice(None) if self.name == "3d" else slice(-2, None)

    def to_heart(self, points: np.ndarray) -> np.ndarray:
        return points @ self.axes.astype(points.dtype) + self.origin.astype(points.dtype)

    def from_heart(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin.astype(points.dtype)) @ self.axes.T.astype(points.dtype)

    def forward(self, points: np.ndarray, time: float) -> np.ndarray:
        """Where the tissue at these end-diastolic positions is at `time`."""
        start = self.to_heart(points)
        moved = self._deformation(time).forward(start)
        if self.name == "sax":
            moved[..., 2] = start[..., 2]
        return self.from_heart(moved)

    def backward(self, points: np.ndarray, time: float) -> np.ndarray:
        """Where the tissue at these positions at `time` was at end-diastole."""
        deformation, now = self._deformation(time), self.to_heart(points)
        if self.name != "sax":
            return self.from_heart(deformation.backward(now))
        level, stretch = now[..., 2].copy(), deformation.length / self.heart.length
        now[..., 2] = deformation.descent + stretch * level
        for _ in range(5):  # find how far along the axis the slice's tissue has gone
            start = deformation.backward(now)
            now[..., 2] += stretch * (level - start[..., 2])
        start[..., 2] = level
        return self.from_heart(start)

    def _deformation(self, time: float) -> VentricleDeformation:
        return deformation_of(replace(self.heart, twist=0) if self.name in LEFT_WALLS else self.heart, float(time))


def _towards(angle: float) -> np.ndarray:
    return np.array([np.cos(angle), np.sin(angle), 0])
