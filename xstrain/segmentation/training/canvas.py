"""A picture in 1 mm pixels with its labels, and the brushes that paint cine's tissues on it."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from xstrain.schema import BACKGROUND
from xstrain.segmentation.training.augmentation import smooth_noise

SHAPE, ORIGIN = (320, 320), np.array([175.0, 160.0])
_SUBPIXEL = 3  # bits


class Canvas:
    """Points are (y, x) in mm from `ORIGIN`. Blood has a signal near 1."""

    def __init__(self, random: Generator, picture: np.ndarray) -> None:
        self.random, self.picture, self.labels = random, picture, np.zeros(SHAPE, np.uint8)
        self._noises = {cells: smooth_noise(random, SHAPE, cells) for cells in (10, 36, 110)}
        self.muscle = random.uniform(0.14, 0.42) * self.texture(0.1, 0.07)
        self.fat = random.uniform(0.7, 1.5) * self.texture(0.15, 0.08)

    def texture(self, coarse: float, fine: float) -> np.ndarray:
        """A factor near 1 that varies over centimetres and over millimetres, by up to these shares."""
        shares = np.float32(self.random.uniform(0.3, 1)) * np.array([coarse, (coarse + fine) / 2, fine], np.float32)
        varying = sum(share * noise for share, noise in zip(shares, self._noises.values(), strict=True))
        return np.roll(1 + varying, self.random.integers(0, 30, 2), (0, 1))

    def blood(self) -> np.ndarray:
        return self.random.uniform(0.85, 1.15) * self.texture(0.1, 0.08)

    def polygon(self, points: ArrayLike) -> np.ndarray:
        return cv2.fillPoly(np.zeros(SHAPE, np.uint8), [_fixed(points)], 1, shift=_SUBPIXEL)

    def ellipse(self, centre: ArrayLike, radii: ArrayLike, degrees: float = 0.0) -> np.ndarray:
        """A lumpy one."""
        turn = np.linspace(0, 2 * np.pi, 40)
        lumps = 1 + sum(
            self.random.normal(0, 0.1 / n) * np.sin(n * turn + self.random.uniform(0, 7)) for n in (2, 3, 4)
        )
        y, x = np.multiply(radii, np.column_stack([np.cos(turn), np.sin(turn)])).T * lumps
        outline = (y + 1j * x) * np.exp(1j * np.radians(degrees))
        return self.polygon(np.column_stack([outline.real, outline.imag]) + centre)

    def line(self, points: ArrayLike, width: float) -> np.ndarray:
        return cv2.polylines(np.zeros(SHAPE, np.uint8), [_fixed(points)], False, 1, max(int(width), 1), shift=_SUBPIXEL)

    def paint(self, mask: np.ndarray, signal: np.ndarray | float, label: int | None = None, share: float = 1.0) -> None:
        """A `share` below 1 is the partial volume of a structure thinner than the slice."""
        inside = mask.astype(bool)
        self.picture[inside] += share * (np.broadcast_to(signal, SHAPE)[inside] - self.picture[inside])
        if label is not None:
            self.labels[inside] = label

    def chamber(self, mask: np.ndarray, wall: float, label: int = BACKGROUND) -> None:
        """Blood in a thin wall, which is left out where the chamber joins the left ventricle."""
        free = self.labels == BACKGROUND
        self.paint((distance(mask) <= wall) & free, self.muscle, share=self.random.uniform(0.5, 1))
        self.paint(mask & free, self.blood(), label)

    def trabeculae(self, region: np.ndarray, count: int | np.integer, strength: float) -> None:
        """Strands of muscle in the blood of a region, roughly along the long axis."""
        places, strands = np.argwhere(region[::2, ::2]) * 2 - ORIGIN, np.zeros(SHAPE, np.float32)
        for middle in places[self.random.integers(len(places), size=count)] if len(places) else ():
            reach = self.random.normal(0, (6, 2.5))
            ends = (middle + ORIGIN + [reach, -reach]).astype(int)[:, ::-1].tolist()
            cv2.line(strands, *ends, self.random.uniform(0.3, 1) * strength, int(self.random.integers(1, 4)))
        self.picture += cv2.GaussianBlur(strands, (0, 0), 0.8) * region * (self.muscle - self.picture)


def distance(mask: np.ndarray) -> np.ndarray:
    """In mm from the nearest pixel of a mask."""
    return cv2.distanceTransform((mask == 0).astype(np.uint8), cv2.DIST_L2, 5)


def _fixed(points: ArrayLike) -> np.ndarray:
    return np.rint((np.add(points, ORIGIN))[:, ::-1] * 2**_SUBPIXEL).astype(np.int32)
