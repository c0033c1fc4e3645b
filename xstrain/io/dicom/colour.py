"""The colour space of DICOM pixels. Converters often change it and leave the header as it was.

Most of a medical picture is grey or black, which is (v, v, v) in RGB and (v, 128, 128) in YBR. That tells them apart.
"""

from typing import Any

import numpy as np

from xstrain.io.screen import NEUTRAL

GREY = 2  # levels of chroma that lossy compression gives to grey
CLEARLY = 0.15  # of the pixels: how many more must be grey for the header to be overruled
LIT = 16  # the least level that is not the background's


def interpretation(layout: dict[str, Any], subsampled: bool) -> str:
    """The photometric interpretation of the samples that a decoder gives, as far as the header tells."""
    named = layout["photometric_interpretation"]
    if layout["samples_per_pixel"] == 1:
        return named if named in ("MONOCHROME1", "PALETTE COLOR") else "MONOCHROME2"
    if named.startswith(("YBR_FULL", "YBR_PARTIAL")):
        return "YBR_FULL_422" if subsampled else "YBR_FULL"
    return "RGB"  # JPEG 2000's decoders undo YBR_ICT and YBR_RCT themselves


def is_ybr(picture: np.ndarray, declared: bool) -> bool:
    """Whether samples are YBR rather than RGB. The header decides unless the picture is clearly greyer otherwise."""
    as_declared, otherwise = (_is_grey(picture, ybr, GREY).mean() for ybr in (declared, not declared))
    return declared != bool(otherwise > as_declared + CLEARLY)


def is_greyer(picture: np.ndarray, other: np.ndarray) -> bool:
    """Whether the first of two arrangements of the same samples is grey wherever it is lit, and the second is not."""

    def share(samples: np.ndarray) -> float:
        lit = samples[::4, ::4, 0] > LIT
        return max(_is_grey(samples, ybr, 0)[lit].sum() for ybr in (False, True)) / max(lit.sum(), 1)

    return share(picture) > max(0.9, share(other) + CLEARLY)


def _is_grey(picture: np.ndarray, ybr: bool, tolerance: int) -> np.ndarray:
    first, second, third = np.moveaxis(picture[::4, ::4].astype(np.int32), -1, 0)
    neutral = NEUTRAL if ybr else first
    return np.maximum(np.abs(second - neutral), np.abs(third - neutral)) <= tolerance
