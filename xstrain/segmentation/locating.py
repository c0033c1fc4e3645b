"""The first look at a loop: which view it shows, and where the heart lies."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import cv2
import numpy as np
from scipy.special import logsumexp, softmax

from xstrain.schema import CAVITY, MYOCARDIUM
from xstrain.segmentation import poses, tidying
from xstrain.segmentation.loops import Loop
from xstrain.segmentation.networks import CINE_LOCATOR, ECHO_LOCATOR, Model
from xstrain.segmentation.windows import Window

SKETCH = 160  # pixels along the longer side of the labels from which a pose is taken
# The log odds that the picture must give before a side is taken to break the display convention. Laboratories mirror
# the four-chamber view far more often than the two-chamber view, whose walls also look more alike.
MIRRORED = {"a4c": 1.0, "a2c": 2.5}
# Degrees about the long axis, from the head towards the septum, at which each long-axis plane usually lies.
PLANE_ANGLES, PLANE_SPREAD = {"a2c": 0.0, "a3c": 55.0, "a4c": 115.0}, 25.0


class Location(NamedTuple):
    """What a locator makes of a loop."""

    odds: dict[str, float]  # the log probability of each view, and of "other"
    pose: Window | None  # None where it drew no ventricle
    mirrored: bool = False  # whether an echo's left wall, with the apex turned up, is on the right

    @property
    def view(self) -> str:
        """The likeliest view, unless all of them together are less likely than none."""
        named = max((view for view in self.odds if view != "other"), key=self.odds.__getitem__)
        return "other" if self.odds["other"] > np.log(0.5) else named


def is_sector(frames: np.ndarray) -> bool:
    """Whether frames (frame, y, x) show a fan on a blank screen, as ultrasound does and MRI does not."""
    change = np.ptp(frames, axis=0) if len(frames) > 1 else frames[0] - frames[0].min()
    fan = tidying.solid(cv2.blur((change > 0).astype(np.float32), (5, 5)) > 0.5)
    widths = np.count_nonzero(fan, axis=1)
    widths = widths[widths > 0]
    ends = widths[[len(widths) // 10, -1 - len(widths) // 10]] if len(widths) else [np.inf]
    return bool(fan.mean() < 0.8 and min(ends) < 0.5 * widths.max(initial=0))


def locate_echo(frames: np.ndarray, spacing: np.ndarray, model: Model) -> Location:
    """An apical view in frames (frame, y, x), whichever way up and round it is shown."""
    sector = poses.sector(frames, spacing)
    upright, inverted = model.predict(
        ECHO_LOCATOR, [(frames[0], sector.flipped(rows)) for rows in (False, True)], spacing
    ).views
    upside_down = bool(inverted[0] < upright[0] - 1)
    window = sector.flipped(rows=upside_down)
    looks = [(frame, window.flipped(columns=flip)) for frame in frames for flip in (False, True)]
    tissues, views = model.predict(ECHO_LOCATOR, looks, spacing)

    other, *sides = ((views[::2] + views[1::2, [0, 3, 4, 1, 2]]) / 2).mean(axis=0)  # a mirror swaps the sides
    plain, swapped = np.reshape(sides, (2, 2))
    odds = _normalised({"other": other} | dict(zip(MIRRORED, np.logaddexp(plain, swapped), strict=True)))
    view = int(odds["a2c"] > odds["a4c"])
    flipped = bool(swapped[view] - plain[view] > (0 if upside_down else list(MIRRORED.values())[view]))

    shares = tidying.probabilities((tissues[::2] + tissues[1::2, :, ::-1]) / 2)
    labels, steps = sketch(shares[[shares[..., CAVITY].sum(axis=(1, 2)).argmax()]], [window], frames.shape[1:], spacing)
    mirrored = flipped != upside_down
    pose = poses.long_axis(labels[0], steps).flipped(columns=mirrored) if has_ventricle(labels) else None
    return Location(odds, pose, mirrored)


def locate_cine(loop: Loop, frames: np.ndarray, model: Model) -> Location:
    """A short or long axis in frames (frame, slice, y, x). It looks at the whole chest, and then closer."""
    shape, spacing = loop.shape, loop.spacing
    middle = np.unique(np.linspace(0.3, 0.7, 3) * (loop.slices - 1) // 1).astype(int)
    whole = poses.whole_image(shape, spacing)
    width = np.linalg.norm(whole.down)
    change = frames[:, middle].std(axis=0, dtype=np.float32).mean(axis=0)
    beating = cv2.blur(change, (max(shape) // 8,) * 2)
    windows = [
        whole,
        whole.turned(90),
        Window.upright(np.unravel_index(beating.argmax(), shape) * spacing, 0.6 * width),
    ]
    images = [frames[index % len(frames), middle[index % len(middle)]] for index in range(4)]
    for closer in (True, False):
        tissues, views = model.predict(CINE_LOCATOR, list(zip(images, windows, strict=False)), spacing)
        labels, steps = sketch(tidying.probabilities(tissues), windows, shape, spacing, change)
        ventricle = np.argwhere((labels[0] == CAVITY) | (labels[0] == MYOCARDIUM)) * steps
        if closer and len(ventricle):
            side = np.clip(3 * np.sqrt(len(ventricle) * steps.prod()), 0.45 * width, 1.1 * width)
            windows = [Window.upright(ventricle.mean(axis=0), side).turned(90 * n).flipped(n > 1) for n in range(4)]
    location = Location(_normalised(dict(zip(CINE_LOCATOR.views, views.mean(axis=0), strict=True))), None)
    if not has_ventricle(labels):
        return location
    short = loop.slices > 1 or location.odds["sax"] > logsumexp([location.odds[view] for view in PLANE_ANGLES])
    return location._replace(pose=poses.short_axis(labels, steps) if short else poses.long_axis(labels[0], steps))


def plane_odds(pose: Window, attrs: Mapping[str, Any]) -> dict[str, float]:
    """The log likelihood of each long-axis view, given how its plane lies in the patient. It is 0 where unknown."""
    if "patient_affine" not in attrs:
        return dict.fromkeys(PLANE_ANGLES, 0.0)
    to_patient = np.reshape(attrs["patient_affine"], (4, 4))[:3, 1::-1]
    apex, across = (to_patient @ side for side in (-pose.down, pose.right))
    apex /= np.linalg.norm(apex)
    head = np.array([0, 0, 1]) - apex[2] * apex
    angle = np.arctan2(across @ np.cross(apex, head), across @ head)
    concentration = (
        1 / np.radians(2 * PLANE_SPREAD) ** 2
    )  # of a von Mises law on twice the angle, as planes have no sign
    return {view: concentration * (np.cos(2 * (angle - np.radians(usual))) - 1) for view, usual in PLANE_ANGLES.items()}


def sketch(
    shares: np.ndarray,
    windows: list[Window],
    shape: tuple[int, ...],
    spacing: np.ndarray,
    change: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Coarse labels (1, y, x) of an image and their spacing, from the mean of the shares in some windows.

    Of several ventricles it keeps the largest, or that with the most `change` over time: a kidney is a ring too.
    """
    shrink = max(max(shape) / SKETCH, 1)
    steps, size = shrink * spacing, tuple(int(side / shrink) for side in shape)
    pasted = [
        window.paste(np.ascontiguousarray(part[..., 1:]), steps, size)
        for part, window in zip(shares, windows, strict=True)
    ]
    seen = sum(window.paste(np.ones((8, 8), np.float32), steps, size) > 0.3 for window in windows)
    heart = sum(pasted) / np.maximum(seen, 1)[..., None]
    labels = np.where(heart.sum(axis=-1) > 0.4, 1 + heart.argmax(axis=-1), 0).astype(np.uint8)
    ventricle = (labels == CAVITY) | (labels == MYOCARDIUM)
    parts = cv2.connectedComponents(ventricle.view(np.uint8))[1]
    weights = ventricle if change is None or not change.any() else ventricle * cv2.resize(change**2, size[::-1])
    labels[ventricle & (parts != np.bincount(parts.ravel(), weights.ravel()).argmax())] = 0
    return labels[None], steps


def has_ventricle(labels: np.ndarray) -> bool:
    return all(np.count_nonzero(labels == tissue) > 3 for tissue in (CAVITY, MYOCARDIUM))


def _normalised(odds: dict[str, float]) -> dict[str, float]:
    return dict(zip(odds, np.log(softmax(list(odds.values()))).tolist(), strict=True))
