"""Colour Doppler in pictures of a scanner's screen, where no header declares it."""

from collections.abc import Iterable

import cv2
import numpy as np

from xstrain.io.screen import NEUTRAL

VIVID, GREY = 30, 8  # levels of chroma
PATCH = np.ones((3, 3), np.uint8)  # in every second pixel: the ECG trace and text are thinner
LEAST_AREA = 0.001  # of the screen


def sampled(count: int) -> list[int]:
    """The frames to look at. They are early ones, so that a video need not be decoded to its end."""
    return sorted({min(frame, count - 1) for frame in (0, 3, 6)})


def shows_flow(pictures: Iterable[np.ndarray]) -> bool:
    """Whether YCbCr pictures have patches of colour that come and go, unlike a colour bar, and are no tint.

    A tint gives each brightness one colour. Doppler has two opposite hues, or lies beside grey that is as bright.
    """
    coloured = [cv2.split(np.ascontiguousarray(picture[::2, ::2])) for picture in pictures if picture.ndim == 3]
    if len(coloured) < 2:
        return False
    luminance, *chroma = np.array(coloured, np.int16).swapaxes(0, 1)
    saturation = np.maximum(*(np.abs(samples - NEUTRAL) for samples in chroma))
    hue = chroma[0] - chroma[1]  # opposite in red and in blue
    vivid = (saturation > VIVID) & (np.ptp(hue, axis=0) > VIVID)
    patches = np.array([cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, PATCH) for mask in vivid], bool)
    if patches.mean(axis=(1, 2)).max() < LEAST_AREA:
        return False
    if 0.05 < (hue[patches] > 0).mean() < 0.95:
        return True
    low, high = np.percentile(luminance[patches], (10, 90))
    as_bright = (luminance >= low) & (luminance <= high) & (np.ptp(luminance, axis=0) > GREY)
    return bool((saturation[as_bright] < GREY).sum() > 0.2 * as_bright.sum())
