"""Faults of an echo loop that hide the wall's motion, and yet leave its frames well correlated."""

from typing import NamedTuple

import numpy as np

from xstrain.tracking.loop import ImageLoop
from xstrain.tracking.region import WallRegion

PAIRS = 8  # of frames that are looked at
LIT = 0.15  # of the wall's brightest level: darker pixels repeat by chance
REPEATED_FRAME = 0.95  # of the wall's pixels that stay the same
# Shares of the wall's pixels, from harmless to severe. Scanners' own loops have under 0.04 of either.
CLIPPED = (0.3, 0.7)  # at the brightest level
UNCHANGED = (0.15, 0.3)  # exactly the same in the next frame, where a video codec has skipped their block
ERRORS = (3.0, 1.5)  # points of strain, as a standard deviation, that each adds when severe


class ImageFaults(NamedTuple):
    """How severe each is, from 0 to 1."""

    saturation: float = 0.0
    compression: float = 0.0

    @property
    def error(self) -> float:
        return float(np.linalg.norm(np.multiply(self, ERRORS)))


def image_faults(loop: ImageLoop, region: WallRegion) -> ImageFaults:
    """As a result of the loop's schedule. They are known for 2-D echo only."""
    run = loop.schedule
    if not loop.modality.ultrasound or loop.grid.ndim != 2:
        return run.call(ImageFaults)
    indices = loop.grid.index(region.grid.nodes()[region.wall >= region.wall.max() / 2]).round().astype(int)
    pixels = run.share(np.ravel_multi_index(indices.T, loop.grid.shape, mode="clip"))
    firsts = [min(number, len(loop) - 2) for number in loop.survey()[:PAIRS]]
    return run.call(_faults, [[run.call(np.take, loop.frames[n], pixels) for n in (a, a + 1)] for a in firsts])


def _faults(pairs: list[list[np.ndarray]]) -> ImageFaults:
    before, after = np.swapaxes(pairs, 0, 1)
    white = before.max()
    lit = (before > LIT * white) & (before < white)
    unchanged = (lit & (before == after)).sum(axis=1) / lit.sum(axis=1).clip(1)
    unchanged = unchanged[unchanged < REPEATED_FRAME]
    return ImageFaults(
        float(np.interp((before == white).sum() / max(np.count_nonzero(before), 1), CLIPPED, (0, 1))),
        float(np.interp(unchanged.sum() / max(len(unchanged), 1), UNCHANGED, (0, 1))),
    )
