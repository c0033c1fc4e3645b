"""Find the pattern that stands still through a whole loop, such as the chest wall in echo or the liver's tags.

Where a tracing takes some of it in, it matches itself better than any muscle, and holds the shell back.
"""

from dataclasses import replace
from functools import reduce

import numpy as np

from xstrain.grid import Grid
from xstrain.registration.shell.pictures import Darkroom, Level

WITNESSES = 8  # frames in which a slope must recur. A moving pattern then keeps next to none.
SLIGHT = 0.02  # the share of the slopes' energy that may stand still in any wall
USUAL = 2  # times the wall's median share is tolerated too, since a wall that hardly moves is not its own clutter


def standing(
    grid: Grid, view: np.ndarray, frames: list[np.ndarray], finest: Level, breadth: float, onto: Grid
) -> np.ndarray:
    """The share of the slopes' energy that all of some frames have in common, pooled over `breadth` mm."""
    room = Darkroom(grid, view, [replace(finest, spacing=2 * finest.spacing)])
    pictures, fine = [room.develop(frame)[0].greys for frame in frames], room.grids[0]
    still, whole = np.zeros((2, *fine.shape), np.float32)
    for axis in range(grid.ndim):
        slopes = [np.diff(greys, axis=1 + axis) for greys in pictures]
        _add_energy(still, reduce(_common, slopes), axis)
        _add_energy(whole, slopes[0], axis)
    still, whole = (fine.resample(energy, onto, breadth) for energy in (still, whole))
    return still / whole.clip(np.finfo(np.float32).tiny)


def clearness(standing: np.ndarray, wall: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """How much the images count at each node, from 0 to 1.

    Dead muscle stands still too, so the doubt is nothing at the inner surface, and whole only at a `depth` of 1.
    """
    excess = standing / (SLIGHT + USUAL * np.median(standing[wall >= wall.max() / 2]))
    return 1 - depth.clip(0, 1) * excess**2 / (1 + excess**2)


def _common(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The gentler of two slopes, or 0 if they are opposed."""
    return np.minimum(np.maximum(first, np.minimum(second, 0)), np.maximum(second, 0))


def _add_energy(sums: np.ndarray, slopes: np.ndarray, axis: int) -> None:
    """Slopes (series, *space) lie between pixels, and go to both. NaN, from outside the view, adds nothing."""
    lines, energy = sums.swapaxes(0, axis), np.fmax(np.square(slopes).sum(axis=0), 0).swapaxes(0, axis)
    lines[1:] += energy
    lines[:-1] += energy
