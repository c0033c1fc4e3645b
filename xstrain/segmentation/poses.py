"""Where to look: windows around an image's content, and around a heart in its standard pose."""

import cv2
import numpy as np

from xstrain.schema import ATRIUM, CAVITY, MYOCARDIUM, RIGHT_VENTRICLE
from xstrain.segmentation.windows import Window

LONG_AXIS_SHAPE, SHORT_AXIS_SHAPE = (144, 96), (112, 128)


def whole_image(shape: tuple[int, ...], spacing: np.ndarray) -> Window:
    return Window.upright((np.array(shape) - 1) * spacing / 2, float(np.mean(shape * spacing)))


def sector(frames: np.ndarray, spacing: np.ndarray) -> Window:
    """A square as tall as an ultrasound sector: the largest part of the picture that moves, or that is lit."""
    change = np.ptp(frames, axis=0)
    signal = change if change.any() else frames[0] - frames[0].min()
    share = cv2.blur((signal > 0.01 * signal.max()).astype(np.float32), (frames.shape[1] // 30 + 1,) * 2)
    count, _, boxes, centroids = cv2.connectedComponentsWithStats((share > 0.4).astype(np.uint8))
    if count < 2:
        return whole_image(frames.shape[1:], spacing)
    largest = 1 + boxes[1:, cv2.CC_STAT_AREA].argmax()
    top, height = boxes[largest, [cv2.CC_STAT_TOP, cv2.CC_STAT_HEIGHT]]
    return Window.upright(np.array([top + (height - 1) / 2, centroids[largest, 0]]) * spacing, height * spacing[0])


def long_axis(labels: np.ndarray, spacing: np.ndarray) -> Window:
    """The ventricle and its atrium, with the apex up."""
    cavity, wall, atrium = (np.argwhere(labels == tissue) * spacing for tissue in (CAVITY, MYOCARDIUM, ATRIUM))
    ventricle = np.concatenate([cavity, wall])
    if len(atrium) > 0.1 * len(cavity):
        down = atrium.mean(0) - ventricle.mean(0)
    else:  # the wall closes over the apex, so its centroid lies on that side of the cavity's
        down = np.linalg.eigh(np.cov(cavity.T))[1][:, 1]
        down = down * np.copysign(1, down @ (cavity.mean(0) - wall.mean(0)))
    axes = _axes(down)
    (top, left), (base, right) = np.percentile(ventricle @ axes.T, [0.2, 99.8], axis=0)
    bottom = max(top + 1.4 * (base - top), *np.percentile(np.append(atrium @ axes[0], base), [99.5]))
    aspect = LONG_AXIS_SHAPE[1] / LONG_AXIS_SHAPE[0]
    height = max(1.16 * (bottom - top), 1.2 * (right - left) / aspect)
    return Window(np.array([top + bottom, left + right]) / 2 @ axes, height * axes[0], aspect * height * axes[1])


def short_axis(labels: np.ndarray, spacing: np.ndarray) -> Window:
    """Both ventricles of a stack (slice, y, x), with the right one on the left."""
    ventricle = (labels == CAVITY) | (labels == MYOCARDIUM)
    centre = np.argwhere(ventricle)[:, 1:].mean(0) * spacing
    diameter = 2 * np.sqrt(ventricle.sum((1, 2)).max() * spacing.prod() / np.pi)
    beside = np.argwhere(labels == RIGHT_VENTRICLE)[:, 1:] * spacing
    away = centre - beside.mean(0) if len(beside) else np.array([0.0, 1])
    down, right = _axes(np.array([away[1], -away[0]])) * 2.35 * diameter
    return Window(centre - 0.15 * right, down * SHORT_AXIS_SHAPE[0] / SHORT_AXIS_SHAPE[1], right)


def _axes(down: np.ndarray) -> np.ndarray:
    """Unit vectors down and to the right, with no mirroring."""
    y, x = down / np.linalg.norm(down)
    return np.array([[y, x], [-x, y]])
