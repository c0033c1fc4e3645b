"""Images and lines in the compact forms that a browser reads."""

from base64 import b64encode
from io import BytesIO

import numpy as np
from PIL import Image

from xstrain.grid import Grid


def grey_levels(values: np.ndarray, black: float, white: float) -> np.ndarray:
    """Values as bytes between those shown as black and as white."""
    shades = np.nan_to_num((values.astype(np.float32) - black) / ((white - black) or 1)).clip(0, 1)
    return (255 * shades).round().astype(np.uint8)


def image_url(image: Image.Image, quality: int) -> str:
    """An image as a data URL, in WebP."""
    file = BytesIO()
    image.save(file, "webp", quality=quality, method=0)
    return f"data:image/webp;base64,{b64encode(file.getvalue()).decode()}"


def image_box(grid: Grid) -> list[float]:
    """The left, top, width and height of an image's pixels, which reach half a step past their centres."""
    top, left = grid.position(np.full(2, -0.5)).tolist()
    height, width = np.multiply(grid.shape, grid.spacing).tolist()
    return [left, top, width, height]


def svg_path(points: np.ndarray, decimals: int = 1) -> str:
    """A line of (x, y) points as the `d` of an SVG path. NaN lifts the pen."""
    known = np.isfinite(points).all(axis=1)
    starts = (known & ~np.append(False, known[:-1]))[known]
    rounded = points[known].astype(float).round(decimals)
    steps = np.diff(rounded, axis=0, prepend=0).round(decimals)  # shorter than positions, and no less exact
    return "".join(
        f"M{x:g} {y:g}" if start else f"l{x:g} {y:g}"
        for start, (x, y) in zip(starts, np.where(starts[:, None], rounded, steps).tolist(), strict=True)
    )
