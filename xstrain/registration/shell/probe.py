"""Read two frames through a shell's patches, and say what motion is left between them."""

from collections.abc import Callable
from functools import cache

import numpy as np

from xstrain.grid import as_float32
from xstrain.kernels import patches
from xstrain.kernels.patches import Noise, Pattern
from xstrain.kernels.shell import adjugates
from xstrain.registration.shell.lattice import FILLED, Lattice, box
from xstrain.registration.shell.pictures import Exposure, Level, Picture

Equations = Callable[[np.ndarray], np.ndarray]

LINING_WEIGHT = 3.5  # of lining that matches perfectly, against the same area of wall
STRICTNESS = 3  # the power of its correlation that scales this: trabeculae have about 0.8, and blood 0.2
OVERRUN = (0.6, 1.0)  # of its size: a patch of lining that has shrunk to these counts for nothing, and in full
SUREST = 4.0  # times less misfit than is typical: beyond this, what limits the fit is not noise
_SLIGHT = 1e-3  # a gain in correlation that shows nothing
_TINY = np.float32(1e-6)


class Probe:
    """The patches `chosen` from a lattice, at one level. `band` is the share of each cell of its grid that counts."""

    def __init__(self, lattice: Lattice, chosen: np.ndarray, band: np.ndarray, level: Level, noise: Noise) -> None:
        middles, offsets, corners, stencil = _cubes(lattice.axes, lattice.size, level.cubes)
        numbers = np.flatnonzero(chosen)
        shares = lattice.grid.sample(band, middles[:, None] + lattice.centres[numbers])
        self.level, self.noise, self.density = level, noise, len(middles)
        self._pattern = Pattern(numbers, offsets, corners, stencil, np.sqrt(shares), lattice.neighbours(numbers))
        self.cubes = np.full(len(chosen), _TINY)
        self.cubes[numbers] += shares.sum(axis=0)

    def sample(self, picture: Picture, pose: np.ndarray, light: Exposure | None = None) -> np.ndarray:
        """The greys under the patches, as they would be in another light."""
        greys = patches.sample(picture.greys, picture.placement, pose, self._pattern.patches, self._pattern.offsets)
        return greys if light is None else greys * light.gain + light.offset

    def compare(self, held: np.ndarray, picture: Picture, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each patch's equations for what still parts the picture from the held greys, and its match."""
        system, match = patches.compare(held, self.sample(picture, pose), self._pattern, self.noise, pose.shape[2])
        return picture.heeded(system), match

    def confidence(self, match: np.ndarray) -> float:
        """How much the equations weigh against the prior, where typical ones weigh 1."""
        if self.level.typical is None:
            return 1.0
        return min((1 - self.level.typical) / (1 - _overall(match) + _SLIGHT), SUREST)


class Lining(Probe):
    """What lies along the shell and may be tissue, such as trabeculae, or else blood or clutter.

    Blood is not there in the next frame, so the lining counts as far as all of it matches. Clutter stays where it
    is, so each patch counts as far as it matches better for having moved. A patch that shrinks began in the blood,
    and is being overrun by tissue that is not its own.
    """

    def __init__(self, lattice: Lattice, band: np.ndarray, level: Level, noise: Noise) -> None:
        super().__init__(lattice, lattice.tiled(band)[lattice.kept] > FILLED, band, level, noise)

    def between(self, fixed: Picture, moving: Picture, start: np.ndarray, light: Exposure) -> Equations:
        """What gives the lining's equations at any pose, weighted as for one cube to a patch."""
        held = self.sample(fixed, start, light)
        _, (_, if_still) = self.compare(held, moving, start)
        weights = as_float32(np.interp(adjugates(start)[1], OVERRUN, (0, LINING_WEIGHT / self.density)))

        def equations(pose: np.ndarray) -> np.ndarray:
            system, match = self.compare(held, moving, pose)
            explained = (match[1] - if_still).clip(0) / (1 - if_still + _SLIGHT)
            return system * (weights * _overall(match) ** STRICTNESS * explained)

        return equations


def _overall(match: np.ndarray) -> float:
    """The correlation of all that is in view."""
    cubes, correlation = match
    return max(float(cubes @ correlation / (cubes.sum() + _TINY)), 0)


@cache
def _cubes(axes: int, size: float, count: int) -> tuple[np.ndarray, ...]:
    """A patch cut into `count` cubes a side: their middles, and a `Pattern`'s offsets, corners and stencil."""
    step, cubes, corners = size / count, box(count, axes), box(2, axes)
    index = np.ravel_multi_index((cubes[:, None] + corners).T, (count + 1,) * axes).T
    mean = np.full(len(corners), 1 / len(corners))
    stencil = np.array([0 * mean, mean / 2, mean, *((2 * corners.T - 1) * mean / step)], np.float32)
    offsets = as_float32(box(count + 1, axes) * step - size / 2)
    return (cubes + 0.5) * step - size / 2, offsets, np.ascontiguousarray(index), stencil
