"""The wall on short-axis cine MRI from a click or two, by marker-driven watershed (Rougon et al., 2005).

The image's gradient is flooded twice: from the blood and the muscle for the endocardium, then from the
muscle and its surroundings for the epicardium. The markers come from the grey levels about the click.
"""

import numpy as np
import xarray as xr
from scipy import ndimage
from scipy.spatial import ConvexHull
from skimage.draw import polygon2mask
from skimage.morphology import convex_hull_image
from skimage.segmentation import watershed

from xstrain.coordinates import SPACE, require_calibrated
from xstrain.geometry import contours
from xstrain.geometry.canvas import Canvas
from xstrain.geometry.vectors import Landmark, distances
from xstrain.grid import Grid

# In mm of an adult heart.
_WINDOW = 75.0  # half of the side of what is searched
_PIXEL = 1.0
_RADII = (6.0, 48.0)  # of a cavity
_THINNEST, _THICKEST = 3.0, 18.0  # of a wall
_RAYS = 72
_LEAK = 1.12


def labels_from_watershed(
    sequence: xr.DataArray, cavity: Landmark, wall: Landmark | None = None, *, frame: int = 0, scale: float = 1.0
) -> xr.DataArray:
    """Labels of one short-axis cine slice, from a click in the left ventricle's blood.

    Papillary muscles count as cavity.

    Parameters
    ----------
    sequence
        One slice of cine MRI.
    cavity
        A point in the blood, such as `{"y": 75.0, "x": 0.0}`.
    wall
        A point in the wall. It gives the grey level of muscle, where the first click alone fails.
    frame
        The index of the frame to segment.
    scale
        The heart's size as a share of an adult's.

    Returns
    -------
    xarray.DataArray
        Labels on the sequence's grid, which remember the frame: 1 is the cavity and 2 the myocardium.

    Examples
    --------
    >>> sequence = xstrain.phantom.simulate("cine", "sax", frames=2).sequence
    >>> np.unique(labels_from_watershed(sequence, {"y": 75.0, "x": 0.0})).tolist()
    [0, 1, 2]
    """
    canvas = Canvas(sequence, frame)
    clicks = canvas.point(cavity, "cavity"), None if wall is None else canvas.point(wall, "wall")
    return canvas.labels(contours.filled(canvas.plane, *flooded_rings(canvas, *clicks, scale), closed=True))


def flooded_rings(
    canvas: Canvas, cavity: np.ndarray, wall: np.ndarray | None = None, scale: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """The endocardium and the epicardium, as points (y, x)."""
    if canvas.image.attrs.get("modality", "cine") != "cine":
        raise ValueError("The watershed needs cine MRI, where blood is bright. On other images, trace the contours.")
    if not 0 < scale < np.inf:
        raise ValueError(f"scale must be positive, not {scale!r}.")
    if scale == 1:
        require_calibrated(canvas.image, SPACE[1:], "Without scale=, the watershed")
    pixels = canvas.pixels_to_fit("The watershed")
    window = Grid.spanning(cavity - _WINDOW * scale, cavity + _WINDOW * scale, _PIXEL * scale)
    image = canvas.plane.resample(pixels, window, 0.8 * scale)
    muscle = None if wall is None else float(window.sample(window.smooth(image, scale), wall[None])[0])

    pool = _blood_pool(image, muscle)
    if muscle is None:
        image = _evenly_lit(image, pool)
        pool = _blood_pool(image, muscle)
    blood = _flood_cavity(image, pool, muscle)
    centre = np.argwhere(blood).mean(axis=0)
    turns = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
    rays = np.column_stack([np.sin(turns), np.cos(turns)])
    inner = _envelope(_radii(blood, centre, rays))
    blood = polygon2mask(image.shape, centre + inner[:, None] * rays)
    thickness = _radii(_flood_wall(image, blood), centre, rays) - inner
    # Where muscle meets tissue of its own grey level the flood runs on, so the neighbours outvote it.
    thickness = ndimage.median_filter(thickness.clip(None, 1.5 * np.median(thickness)), _RAYS // 8, mode="wrap")
    outer = inner + _harmonics(thickness, 3).clip(_THINNEST, _THICKEST)
    return window.position(centre + inner[:, None] * rays), window.position(centre + outer[:, None] * rays)


def _blood_pool(image: np.ndarray, muscle: float | None) -> np.ndarray:
    """The bright, round region about the window's middle at the lowest safe threshold."""
    middle = np.array(image.shape) // 2
    reach = distances(np.moveaxis(np.indices(image.shape), 0, -1), middle)
    near = reach < 5
    bright, dark = np.percentile(image[near], 75), np.percentile(image[reach < 45], 10) if muscle is None else muscle
    pools = []
    for level in np.linspace(0.3, 0.8, 11) if bright > dark + 0.1 * np.ptp(image[reach < 45]) else ():
        parts, _ = ndimage.label(ndimage.binary_opening(image > dark + level * (bright - dark), iterations=2))
        pool = ndimage.binary_fill_holes(parts == np.bincount(parts[near], parts[near] > 0).argmax())
        points = np.argwhere(pool)
        spread = distances(points, points.mean(axis=0)).max()
        if _RADII[0] < spread < _RADII[1] and len(points) > 0.4 * np.pi * spread**2:
            pools.append(pool)
    if not pools:
        raise ValueError(
            "No round pool of bright blood was found at the click. Click the middle of the left ventricle, "
            "add a second click in its wall, or trace the contours."
        )
    # A lower threshold takes in trabeculae, until the pool leaks into the wall and its hull jumps.
    hulls = np.array([ConvexHull(np.argwhere(pool)).volume for pool in pools])
    leaks = np.flatnonzero(hulls[:-1] > _LEAK * hulls[1:])
    return pools[leaks[leaks < 0.6 * len(pools)].max(initial=-1) + 1]


def _evenly_lit(image: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """The image without the coil's shading, which shows as a slope across the blood."""
    blood = ndimage.binary_erosion(pool, iterations=3)
    if blood.sum() < 100:
        return image
    points = np.moveaxis(np.indices(image.shape), 0, -1) - np.argwhere(blood).mean(axis=0)
    slope = np.linalg.lstsq(points[blood], image[blood] / image[blood].mean() - 1)[0]
    return image * np.exp(-(points @ slope).clip(-0.5, 0.5))


def _flood_cavity(image: np.ndarray, pool: np.ndarray, muscle: float | None) -> np.ndarray:
    hull = convex_hull_image(pool)
    gap = ndimage.distance_transform_edt(~hull)
    if muscle is None:
        muscle = float(np.percentile(image[(gap > 1) & (gap < 6)], 40))
    dark = (gap > 0) & (image < muscle + 0.15 * (np.median(image[pool]) - muscle))
    markers = np.select([ndimage.binary_erosion(pool), dark | (gap > 3)], [1, 2])
    return convex_hull_image(watershed(ndimage.gaussian_gradient_magnitude(image, 0.7), markers) == 1)


def _flood_wall(image: np.ndarray, blood: np.ndarray) -> np.ndarray:
    """What lies within the epicardium."""
    gap = ndimage.distance_transform_edt(~blood)
    sample = image[(gap > 2) & (gap < _THINNEST + 2)]
    muscle = np.median(sample)
    contrast = np.median(image[blood]) - muscle
    # Where muscle is nearly as dark as the lung, its own noise must not be taken for lung.
    lung = min(0.45 * muscle + 0.55 * image.min(), np.percentile(sample, 1))
    unlike = (image > muscle + 0.3 * contrast) | (image < lung)
    markers = np.select([gap <= _THINNEST, (gap > _THICKEST) | (unlike & (gap > _THINNEST + 2))], [1, 2])
    return watershed(ndimage.gaussian_gradient_magnitude(image, 0.7), markers) == 1


def _radii(mask: np.ndarray, centre: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """How far each ray runs within a mask."""
    steps = np.arange(0.125, _WINDOW, 0.25)
    within = ndimage.map_coordinates(mask.astype(float), (centre + steps[:, None, None] * rays).T, order=1) > 0.5
    return 0.25 * np.cumprod(within, axis=1).sum(axis=1)


def _envelope(radii: np.ndarray) -> np.ndarray:
    """A smooth ring that arches over the flats where papillary muscles cut into the blood."""
    for _ in range(10):
        radii = np.maximum(radii, _harmonics(radii, 2) - _PIXEL)
    return _harmonics(radii, 5)


def _harmonics(values: np.ndarray, highest: int) -> np.ndarray:
    return np.fft.irfft(np.fft.rfft(values)[: highest + 1], len(values))
