"""The region of interest that a network sees, and resampling into it and back.

Points are (y, x), in the image's units from its first pixel.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Window:
    """A parallelogram of an image. Its point (v, u), each from -½ to ½, is at `centre + v * down + u * right`."""

    centre: np.ndarray
    down: np.ndarray
    right: np.ndarray

    @classmethod
    def upright(cls, centre: ArrayLike, side: float) -> "Window":
        return cls(np.asarray(centre, float), np.array([side, 0.0]), np.array([0.0, side]))

    def zoomed(self, factor: float) -> "Window":
        """A factor above 1 shows more of the image."""
        return replace(self, down=factor * self.down, right=factor * self.right)

    def turned(self, degrees: float) -> "Window":
        cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        rotation = np.array([[cosine, -sine], [sine, cosine]])
        return replace(self, down=rotation @ self.down, right=rotation @ self.right)

    def flipped(self, rows: bool = False, columns: bool = False) -> "Window":
        return replace(self, down=-self.down if rows else self.down, right=-self.right if columns else self.right)

    def points(self, v: ArrayLike, u: ArrayLike) -> np.ndarray:
        return self.centre + np.multiply.outer(v, self.down) + np.multiply.outer(u, self.right)

    def matrix(self, shape: tuple[int, ...], spacing: np.ndarray) -> np.ndarray:
        """OpenCV's affine matrix, from (column, row) in a picture of the window to (column, row) in the image."""
        steps = np.column_stack([self.down / shape[0], self.right / shape[1]])
        first = self.centre - steps @ (np.array(shape[:2]) - 1) / 2
        return (np.column_stack([steps[:, ::-1], first]) / spacing[:, None])[::-1]

    def cut(self, image: np.ndarray, spacing: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """The window's picture. Each pixel is the mean of those that it covers, so speckle does not alias."""
        covered = np.linalg.norm(self.matrix(shape, spacing)[:, :2], axis=0).mean()
        fine = tuple(int(np.clip(round(covered), 1, 4)) * size for size in shape)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        picture = cv2.warpAffine(np.asarray(image, np.float32), self.matrix(fine, spacing), fine[::-1], flags=flags)
        return picture if fine == shape else cv2.resize(picture, shape[::-1], interpolation=cv2.INTER_AREA)

    def paste(self, picture: np.ndarray, spacing: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """A picture of the window, with up to four channels last, on the image's grid. It is 0 elsewhere."""
        return cv2.warpAffine(picture, self.matrix(picture.shape, spacing), shape[::-1], flags=cv2.INTER_LINEAR)


def normalised(picture: np.ndarray) -> np.ndarray:
    """A picture with the scanner's gain and most of its grey map taken out, centred on 0."""
    lit = np.sort(picture[..., ::3, ::3], axis=None)
    lit = lit[np.searchsorted(lit, 0.004 * lit[-1], "right") :]
    if len(lit) < 10:
        return np.full_like(picture, -1)
    white = lit[int(0.99 * len(lit))]
    gamma = np.clip(np.log(0.38) / np.log(min(lit[len(lit) // 2] / white, 0.9)), 0.45, 1.5)
    rows = (picture / white).clip(0, 1.2).reshape(-1, picture.shape[-1])
    return 3 * cv2.pow(rows, float(gamma)).reshape(picture.shape) - 1  # NumPy takes four times as long
