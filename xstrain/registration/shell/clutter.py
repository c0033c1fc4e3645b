"""Find the pattern that stands still through a whole loop: the chest wall, its reverberations, or the liver's tags.

It matches itself from frame to frame better than any muscle, and so would hold the shell back.
"""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from xstrain.grid import Grid
from xstrain.registration.shell.pictures import Darkroom, Level

WITNESSES = 8  # frames in which a slope must recur. A moving pattern then keeps next to none.
SLIGHT = 0.02  # the share of the slopes' energy that may stand still in any wall
USUAL = 2  # times the wall's median share is tolerated too, since a wall that hardly moves is not its own clutter
_TINY = np.float32(1e-20)


class Clutter(NamedTuple):
    """How much of the pattern stands still about each node."""

    grid: Grid
    amount: np.ndarray

    def relative(self, wall: np.ndarray) -> "Clutter":
        """From shares of the slopes' energy to multiples of what is tolerated, given points all over the wall."""
        return Clutter(self.grid, self.amount / (SLIGHT + USUAL * np.median(self.grid.sample(self.amount, wall))))

    def weights(self, points: np.ndarray) -> np.ndarray:
        """How much the images count there: a half where the amount is just tolerated."""
        return 1 / (1 + self.grid.sample(self.amount, points) ** 2)


def find_clutter(grid: Grid, view: np.ndarray, frames: list[np.ndarray], finest: Level, breadth: float) -> Clutter:
    """The clutter that is about `breadth` mm wide or more, from frames that are spread over the loop."""
    room = Darkroom(grid, view, [replace(finest, spacing=2 * finest.spacing)])
    pictures, fine = [room.develop(frame)[0].greys for frame in frames], room.grids[0]
    standing, whole = np.zeros((2, *fine.shape), np.float32)
    for axis in range(grid.ndim):
        slopes = [np.diff(greys, axis=1 + axis) for greys in pictures]
        _add_energy(standing, reduce(_common, slopes), axis)
        _add_energy(whole, slopes[0], axis)
    coarse = fine.coarsened(breadth / 2)
    standing, whole = (fine.resample(energy, coarse, breadth) for energy in (standing, whole))
    return Clutter(coarse, standing / (whole + _TINY))


def _common(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The gentler of two slopes, or 0 if they are opposed."""
    return np.minimum(np.maximum(first, np.minimum(second, 0)), np.maximum(second, 0))


def _add_energy(sums: np.ndarray, slopes: np.ndarray, axis: int) -> None:
    """Slopes (series, *space) lie between pixels, and go to both. NaN, from outside the view, adds nothing."""
    lines, energy = sums.swapaxes(0, axis), np.fmax(np.square(slopes).sum(axis=0), 0).swapaxes(0, axis)
    lines[1:] += energy
    lines[:-1] += energy
