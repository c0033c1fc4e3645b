"""Echo that a locator must refuse. Few real clips are at hand, so most are made from the traced images."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from xstrain.io import open_sequence
from xstrain.schema import CAVITY, MYOCARDIUM, RIGHT_VENTRICLE
from xstrain.segmentation import poses
from xstrain.segmentation.training.augmentation import smooth_noise
from xstrain.segmentation.training.examples import Example
from xstrain.segmentation.windows import Window


def clips(folder: Path) -> Iterator[Example]:
    """Frames of untraced loops. A file is an apical view if its name holds `a4c` or `a2c`, and else another view."""
    for path in sorted(folder.iterdir()):
        frames = open_sequence(path, "echo").values
        view = next((name for name in ("a4c", "a2c") if name in path.name.lower()), "other")
        field, spacing = poses.sector(frames, np.ones(2)).zoomed(1.3), np.ones(2)
        for frame in frames[np.linspace(0, len(frames) - 1, 30).astype(int)]:
            image = field.cut(frame, spacing, (256, 256))
            inner = poses.whole_image(image.shape, spacing).zoomed(1 / 1.3)
            yield replace(_refused(image, spacing, inner), view=view, traced=view == "other")


def sideways(random: Generator, apical: Example) -> Example:
    """The heart lying across the sector, as parasternal and subcostal long axes show it; or a part of it, enlarged."""
    if random.random() < 0.7:
        window = Window.upright(apical.pose.centre, np.linalg.norm(apical.field.down) * random.uniform(0.7, 1.2))
        window = window.turned(random.choice([-1, 1]) * random.uniform(55, 140))
    else:
        centre = apical.field.points(random.uniform(0.1, 0.35), random.uniform(-0.25, 0.25))
        window = Window.upright(centre, np.linalg.norm(apical.field.down) * random.uniform(0.25, 0.45))
    filled = np.where(apical.image > 0, apical.image, apical.image[::-1])
    return _in_sector(window.cut(filled, apical.spacing, apical.image.shape), apical)


def short_axis(random: Generator, cine: Example, apical: Example) -> Example:
    """A short-axis cine slice repainted with echo's contrast and speckle."""
    shape = apical.image.shape
    window = cine.pose.turned(random.normal(-45, 40)).zoomed(random.uniform(0.8, 1.5))
    blood, wall = (
        window.cut(np.isin(cine.labels, inside), cine.spacing, shape)
        for inside in ([CAVITY, RIGHT_VENTRICLE], MYOCARDIUM)
    )
    picture = window.cut(cine.image / cine.image.max(), cine.spacing, shape)
    around = cv2.GaussianBlur(1 - picture, (0, 0), 2) ** 3 * np.exp(0.5 * smooth_noise(random, shape, 8))
    tissue = blood * random.uniform(0.05, 0.3) + wall * random.uniform(0.4, 0.9) + (1 - blood - wall) * around
    speckle = cv2.resize(random.standard_normal((110, 45), np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC)
    return _in_sector(cv2.GaussianBlur(tissue, (0, 0), 2.5, sigmaY=1.2).clip(0) * np.exp(0.25 * speckle), apical)


def noise(random: Generator, like: Example) -> Example:
    """Random texture, of any grain, in the outline of an image."""
    shape = like.image.shape
    texture = np.exp(
        sum(random.uniform(0, 0.6) * smooth_noise(random, shape, cells) for cells in (5, 14, 50, shape[0]))
    )
    image = texture * (like.image > 0) if random.random() < 0.7 else texture
    return replace(_refused(image, like.spacing, like.field), modality=like.modality)


def _in_sector(picture: np.ndarray, apical: Example) -> Example:
    return _refused(picture * (apical.image > 0), apical.spacing, apical.field)


def _refused(image: np.ndarray, spacing: np.ndarray, field: Window) -> Example:
    return Example("echo", "other", image[None], np.zeros(image.shape, np.uint8), spacing, field, field)
