"""Random changes of pose, shape and appearance, which stand in for other hearts and other scanners."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from xstrain.schema import TISSUES
from xstrain.segmentation.networks import Network
from xstrain.segmentation.training.examples import Example
from xstrain.segmentation.windows import Window, normalised


def smooth_noise(random: Generator, shape: tuple[int, ...], cells: int | np.integer) -> np.ndarray:
    """A random field with a standard deviation near 1, and that many bumps along each side."""
    coarse = random.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def jittered(random: Generator, window: Window, shift: float, zoom: float, degrees: float) -> Window:
    """A window moved, resized and turned at random, by these standard deviations."""
    (v, u, scale, stretch, turn), size = random.standard_normal(5).clip(-2.2, 2.2), np.exp
    moved = replace(window, centre=window.points(shift * v, shift * u), right=size(0.05 * stretch) * window.right)
    return moved.zoomed(size(zoom * scale)).turned(degrees * turn)


def pictured(
    random: Generator, example: Example, window: Window, network: Network, plain: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """What a network sees through a window, and each tissue's share of its pixels.

    Both are warped elastically, and the picture's appearance is changed, in all but a `plain` share of cases.
    """
    shape, alone = network.shape, network.slices == 1 or len(example.images) == 1 or random.random() < 0.3
    images = [example.image] if alone else example.images[:: random.choice([-1, 1])]
    pictures = np.array([window.cut(image, example.spacing, shape) for image in images])
    warp = np.indices(shape, np.float32)[::-1]
    if random.random() >= plain:
        warp = warp + np.float32(random.uniform(0, 2.5)) * np.array([smooth_noise(random, shape, 4) for _ in "xy"])
        warped = np.array(
            [cv2.remap(each, *warp, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for each in pictures]
        )
        appearance = echo_appearance if example.modality == "echo" else cine_appearance
        pictures = appearance(random, warped / (warped.max() + 1e-9)).astype(np.float32)
    return np.broadcast_to(normalised(pictures), (network.slices, *shape)), _shares(example, window, warp, network)


def obscured(random: Generator, picture: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A normalised picture, perhaps with the ghost of another in it, or a blank patch."""
    ghosted, blanked, greys = random.random() < 0.5, random.random() < 0.4, picture + 1
    if ghosted:
        greys += np.float32(random.uniform(0, 0.4)) * np.roll(other + 1, random.integers(-20, 21, 2), (1, 2))
    if blanked:
        sizes = (random.uniform(0.1, 0.3, 2) * picture.shape[1:]).astype(int)
        corner = random.integers(picture.shape[1:] - sizes)
        patch = greys[:, *map(slice, corner, corner + sizes)]
        patch[:] = patch.mean()
    return normalised(greys) if ghosted or blanked else picture


def _shares(example: Example, window: Window, warp: np.ndarray, network: Network) -> np.ndarray:
    size = tuple(side // network.stride for side in network.shape)
    if not example.traced:
        return np.zeros((len(TISSUES), *size), np.float32)
    masks = cv2.merge([cv2.compare(example.labels, tissue, cv2.CMP_EQ) for tissue in TISSUES[1:]])
    sources = cv2.transform(cv2.merge(list(warp)), window.matrix(network.shape, example.spacing))
    shares = cv2.resize(cv2.remap(masks, sources, None, cv2.INTER_LINEAR), size[::-1], interpolation=cv2.INTER_AREA)
    heart = np.moveaxis(shares, -1, 0) / np.float32(255)
    return np.concatenate([(1 - heart.sum(0, keepdims=True)).clip(0), heart])


def echo_appearance(random: Generator, pictures: np.ndarray) -> np.ndarray:
    """Gain, grey maps, speckle, filtering, shadows, and a burnt-in trace."""
    picture, shape = pictures[0], pictures.shape[1:]
    picture = picture * np.exp(random.uniform(0, 0.35) * smooth_noise(random, shape, 3))
    if random.random() < 0.2:
        picture *= 1 - random.uniform(0.4, 1) * _beam(random, shape, random.uniform(0.03, 0.12))
    if random.random() < 0.15:  # a narrow sector, or dark edges
        picture *= _beam(random, shape, random.uniform(0.3, 0.55), centred=True)
    if random.random() < 0.3:
        picture *= np.exp(random.uniform(0, 0.2) * smooth_noise(random, shape, random.integers(40, 96)))
    if random.random() < 0.5:
        blurred = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.6, 1.4))
        picture = (picture + random.uniform(-1, 0.9) * (blurred - picture)).clip(0)
    if random.random() < 0.5:  # most scanners show blood as black
        picture = (picture - random.uniform(0, 1) * np.median(picture[picture >= picture.mean() / 4])).clip(
            0
        ) + 0.02 * picture
    picture = picture ** np.exp(random.normal(0.1, 0.3))
    if random.random() < 0.15:
        picture = picture.clip(0, random.uniform(0.35, 0.9) * picture.max())
    if random.random() < 0.05:
        ends = (random.random((2, 2)) * shape[::-1]).astype(int)
        cv2.line(picture, *ends.tolist(), float(picture.max()) * random.uniform(0.5, 1))
    return picture[None]


def _beam(random: Generator, shape: tuple[int, ...], width: float, centred: bool = False) -> np.ndarray:
    """1 along a fan of beams from above the picture, and 0 beside it."""
    y, x = np.ogrid[: shape[0], : shape[1]]
    angle = np.arctan2(x - shape[1] / 2, y + 0.08 * shape[0]) - random.normal(0, 0.04 if centred else 0.25)
    return np.exp(-np.square(np.square(np.square(angle / width)))).astype(np.float32)


def cine_appearance(random: Generator, pictures: np.ndarray) -> np.ndarray:
    """Coil shading, contrast, resolution and noise."""
    shape = pictures.shape[1:]
    pictures = pictures * np.exp(random.uniform(0, 0.3) * smooth_noise(random, shape, 3))
    if random.random() < 0.4:
        sigma, share = random.uniform(0.6, 1.5), random.uniform(-0.8, 1)
        pictures = np.array([p + share * (cv2.GaussianBlur(p, (0, 0), sigma) - p) for p in pictures]).clip(0)
    pictures = pictures ** np.exp(random.normal(0, 0.25))
    if random.random() < 0.4:
        pictures = np.abs(
            pictures + random.uniform(0, 0.12) * pictures.mean() * random.standard_normal(pictures.shape, np.float32)
        )
    return pictures
