"""Regularisers for a thick wall, in axes that turn with it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xstrain.options import require_number
from xstrain.registration.base import Regulariser
from xstrain.registration.transforms.wall import PatchSpline, derivatives


class StrainWeights(NamedTuple):
    """A weight for each kind of strain: through the wall, between that and its surface, and within its surface."""

    thickening: float = 1.0
    shear: float = 1.0
    stretch: float = 1.0


EVEN = StrainWeights()


@dataclass(frozen=True)
class StrainGradient(Regulariser):
    """Penalises the spatial gradient of strain, taken in the wall's own axes.

    A bending penalty resists thickening, because the strain of a curved wall that thickens evenly turns with the
    wall. This one leaves any uniform radial, circumferential or longitudinal strain free.

    Parameters
    ----------
    stiffness
        The mm over which strain is smoothed, where a weight is 1 and the images are typical.
    along, across
        The weights of each strain's gradient along the wall, and through it.
    beside
        The stiffness of the band beside the wall, as a share of the wall's.
    knot_bending
        The weight of the coefficients' second differences, which holds the knots that few patches reach.
    """

    stiffness: float = 3.0
    along: StrainWeights = EVEN
    across: StrainWeights = EVEN
    beside: float = 0.3
    knot_bending: float = 1e-4

    def __post_init__(self) -> None:
        require_number("stiffness", self.stiffness)
        for value in (*self.along, *self.across, self.beside, self.knot_bending):
            require_number("Each weight of StrainGradient", value, zero=True)

    def matrix(self, spline: PatchSpline, wall: np.ndarray, normals: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        """The penalty's band matrix, from each patch's share of wall, its normal, and that normal's gradient."""
        rows = self._strain_gradients(normals, curvature) * np.sqrt(np.maximum(wall, self.beside))[:, None, None]
        band = spline.quadratic(rows)
        spline.add_bending(band, self.knot_bending)
        return band

    def _strain_gradients(self, normals: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        """(patch, row, derivative × component): the map from a jet to the weighted gradients of the strains."""
        count, axes = normals.shape
        frames, jets = _frames(normals), derivatives(axes)
        first, second = np.triu_indices(axes)
        strains = frames[:, first, :, None] * frames[:, second, None, :]
        strains = (strains + strains.swapaxes(-1, -2)) / 2  # (patch, strain, axis, component)

        spin = (frames @ curvature.swapaxes(1, 2))[..., :, None] * normals[:, None, None, :]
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


@dataclass(frozen=True)
class Incompressibility(Regulariser):
    """Penalises any change in the wall's volume.

    Parameters
    ----------
    weight
        The mm of misalignment that cost as much as a doubling of volume. `track` calls it `bulk`.
    out_of_plane
        In a slice, the stretch out of the plane that is assumed, as a share of that along the wall.
    """

    weight: float = 2.0
    out_of_plane: float = 0.0

    def __post_init__(self) -> None:
        for name in ("weight", "out_of_plane"):
            require_number(name, getattr(self, name), zero=True)


def _frames(normals: np.ndarray) -> np.ndarray:
    """Orthonormal axes (patch, direction, axis), the normal first: the reflection that takes axis 0 to ± it."""
    mirror = normals.copy()
    mirror[:, 0] += np.where(normals[:, 0] < 0, -1, 1)
    outer = mirror[:, :, None] * mirror[:, None] / np.abs(mirror[:, :1, None])
    return (np.eye(normals.shape[1]) - outer).astype(np.float32)
