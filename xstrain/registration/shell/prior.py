"""How a thick shell is expected to deform.

A bending penalty resists thickening, because the strain of a curved wall that thickens evenly turns with the wall.
This one takes the strain in axes that turn with the wall, and resists only its variation.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky_banded

from xstrain.grid import as_float32
from xstrain.kernels.shell import Material
from xstrain.registration.shell.lattice import Lattice, derivatives

TURNING = 2.0  # mm over which the normals are smoothed before they are differentiated
TYPICAL = 0.5  # the evidence that the preconditioner expects of a patch
_DAMPING = 1e-4  # keeps the preconditioner definite


@dataclass(frozen=True)
class Prior:
    """Weights are relative to the evidence of a typical patch.

    `along` and `across` weigh the variation, along the wall and through it, of thickening, shear and stretch.
    """

    knots: float  # mm between the spline's knots
    stiffness: float  # mm over which strain is smoothed, where a weight is 1
    along: tuple[float, float, float] = (1.0, 1.0, 1.0)
    across: tuple[float, float, float] = (1.0, 1.0, 1.0)
    bulk: float = 2.0  # mm of misfit that weigh as much as a doubling of volume
    unseen: float = 0.0  # in a slice, the stretch out of the plane as a share of that along the wall
    link: float = 0.3  # the stiffness of what is seen beside the wall, as a share of the wall's
    texture: float = 1.0  # the evidence that the solver expects along the wall, as a share of that through it
    roughness: float = 1e-4  # holds the knots that few patches reach

    def material(self, lattice: Lattice, wall: np.ndarray, seen: np.ndarray, normals: np.ndarray) -> Material:
        """The prior on a lattice, from the shares of its patches and the normals on all its tiles."""
        normals = lattice.tiles.smooth(normals, TURNING) + np.float32(1e-9)
        normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
        normals, turning = normals[lattice.kept], lattice.tiles.gradient(normals)[lattice.kept]

        axes = lattice.axes
        rows = self._variations(normals, turning) * np.sqrt(np.maximum(wall, self.link))[:, None, None]
        stiffness = lattice.quadratic(rows)
        lattice.roughen(stiffness, self.roughness)

        bulk = (self.bulk * wall) ** 2
        through = normals[:, :, None] * normals[:, None]
        along = np.eye(axes) - through
        swelling = np.eye(axes) + self.unseen * along
        rows = np.zeros((len(wall), axes + 1, axes + axes**2), np.float32)
        amplitude = np.sqrt(self._typical(axes) * seen)
        rows[:, :axes, :axes] = amplitude[:, None, None] * (through + self.texture**0.5 * along)
        rows[:, axes, axes:] = np.sqrt(bulk)[:, None] * swelling.reshape(len(wall), -1)
        system = stiffness + lattice.quadratic(rows)
        system[:, 0] += _DAMPING
        factor = cholesky_banded(system.T, overwrite_ab=True, lower=True, check_finite=False).T
        bands = as_float32(stiffness), as_float32(factor), lattice.lengths
        return Material(*bands, as_float32(normals.T), as_float32(bulk), float(self.unseen), float(seen.sum()))

    def expected(self, normals: np.ndarray, misfit: np.ndarray) -> np.ndarray:
        """The force of a typical patch on a misfit. Both arrays are (axis, patch)."""
        through = normals * (normals * misfit).sum(axis=0)
        return self._typical(len(normals)) * (through + self.texture * (misfit - through))

    def _typical(self, axes: int) -> float:
        """The evidence through the wall, such that the mean over all axes is `TYPICAL`."""
        return TYPICAL * axes / (1 + (axes - 1) * self.texture)

    def _variations(self, normals: np.ndarray, turning: np.ndarray) -> np.ndarray:
        """(patch, row, derivative × component): what takes a jet to the weighted slopes of the strains."""
        count, axes = normals.shape
        frames, jets = _frames(normals), derivatives(axes)
        first, second = np.triu_indices(axes)
        strains = frames[:, first, :, None] * frames[:, second, None, :]
        strains = (strains + strains.swapaxes(-1, -2)) / 2  # (patch, strain, axis, component)

        spin = (frames @ turning.swapaxes(1, 2))[..., :, None] * normals[:, None, None, :]
        spin = spin - spin.swapaxes(-1, -2)  # (patch, direction, axis, axis): how the frame turns along each direction
        turned = spin[:, :, None] @ strains[:, None]
        rows = np.zeros((count, axes, len(first), len(jets), axes), np.float32)
        rows[:, :, :, 1 : 1 + axes] = turned + turned.swapaxes(-1, -2)
        for m, j in np.ndindex(axes, axes):
            rows[:, :, :, jets.index((min(m, j), max(m, j)))] += frames[:, :, None, m, None] * strains[:, None, :, j]

        kinds = np.sign(first) + np.sign(second)
        weights = np.array([self.across] + [self.along] * (axes - 1))[:, kinds] * (1 + (first != second))
        rows *= self.stiffness**2 * np.sqrt(weights)[:, :, None, None]
        return rows.reshape(count, -1, len(jets) * axes)


def _frames(normals: np.ndarray) -> np.ndarray:
    """Orthonormal axes (patch, direction, axis), the normal first: the reflection that takes axis 0 to ± it."""
    mirror = normals.copy()
    mirror[:, 0] += np.where(normals[:, 0] < 0, -1, 1)
    outer = mirror[:, :, None] * mirror[:, None] / np.abs(mirror[:, :1, None])
    return (np.eye(normals.shape[1]) - outer).astype(np.float32)
