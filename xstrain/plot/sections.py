"""What a motion looks like in a fixed plane of the images, frame by frame.

The wall moves through a plane of a volume, so each pixel is traced back to the tissue that is there now.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.measure import find_contours

from xstrain.grid import Grid

_MARGIN = 2  # nodes around the wall that are followed too, so that its outline closes
_STEPS, _DAMPING = 12, 0.6  # a damped iteration converges while stretches stay below 2 / _DAMPING
_VERTICES = 96  # of an outline, at most


@dataclass(frozen=True)
class CutPlane:
    """A grid of pixels along two axes, which in a volume lies at `offset` along the `normal` axis."""

    grid: Grid
    normal: int | None = None
    offset: float = 0.0

    def points(self) -> np.ndarray:
        nodes = self.grid.nodes()
        return nodes if self.normal is None else np.insert(nodes, self.normal, self.offset, axis=-1)

    def projected(self, points: np.ndarray) -> np.ndarray:
        return points if self.normal is None else np.delete(points, self.normal, axis=-1)


class TrackedTissue:
    """The parts of a motion that do not change with time. `wall` is None without an anatomy."""

    def __init__(self, grid: Grid, wall: np.ndarray | None, measured: np.ndarray) -> None:
        self.grid, self.wall, self.measured = grid, wall, measured.astype(np.float32)
        self.inside = measured if wall is None else wall > 0
        self.followed = ndimage.binary_dilation(self.inside, iterations=_MARGIN)
        self._nodes = grid.nodes()[self.followed]

    def outline(self, displacement: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The wall's edge in a slice, which the wall never leaves, and whether each vertex of it was measured."""
        edge, measured = self._edge
        return (edge + self.grid.sample(displacement, np.nan_to_num(edge)))[:, ::-1], measured

    @cached_property
    def _edge(self) -> tuple[np.ndarray, np.ndarray]:
        assert self.wall is not None
        edge = joined(
            [self.grid.position(contour) - self.grid.spacing for contour in _contours(np.pad(self.wall, 1), 1.5)]
        )
        return edge, self.grid.sample(self.measured, np.nan_to_num(edge)) >= 0.5

    def origins(self, displacement: np.ndarray, plane: CutPlane) -> np.ndarray:
        """Where the tissue at each pixel was in the reference frame. NaN far from any that is followed."""
        pixels, reach = plane.points(), 1.5 * max(self.grid.spacing)
        moved = self._nodes + displacement[self.followed]
        close = slice(None) if plane.normal is None else np.abs(moved[:, plane.normal] - plane.offset) < reach
        distance, nearest = KDTree(moved[close], balanced_tree=False).query(pixels, distance_upper_bound=reach)
        near = np.isfinite(distance)
        guess = self._nodes[close][nearest[near]]
        for _ in range(_STEPS):
            miss = pixels[near] - guess - self.grid.sample(displacement, guess)
            guess += _DAMPING * miss
        origins = np.full(pixels.shape, np.nan)
        origins[near] = np.where(np.linalg.norm(miss, axis=-1, keepdims=True) < reach / 4, guess, np.nan)
        return origins


class Section:
    """One frame in one plane. Lines are lists of (across, down) points."""

    def __init__(self, tissue: TrackedTissue, displacement: np.ndarray, plane: CutPlane) -> None:
        self.tissue, self.plane = tissue, plane
        self.origins = tissue.origins(displacement, plane)
        self._found = np.isfinite(self.origins[..., 0])
        self.wall = self._found * 1.0 if tissue.wall is None else self.sample(tissue.wall, 0)
        self.measured = self.sample(tissue.measured, 0) >= 0.5

    def sample(self, values: np.ndarray, elsewhere: float = np.nan) -> np.ndarray:
        """A map of the reference frame, carried to this one."""
        carried = np.full(self._found.shape, elsewhere, np.float32)
        carried[self._found] = self.tissue.grid.sample(values, self.origins[self._found])
        return carried

    def carried(self, values: np.ndarray) -> np.ndarray:
        """A map of the wall that is zero outside it, shown on the measured wall and NaN elsewhere."""
        # Dividing by the share of neighbours that are wall keeps the zeros from fading its edge.
        share = self.sample(self.tissue.inside).clip(0.1)
        return np.where((self.wall >= 0.5) & self.measured, self.sample(values) / share, np.nan)

    def outline(self) -> tuple[np.ndarray, np.ndarray]:
        """The wall's edge where the plane cuts it, and whether each vertex of it was measured."""
        edge = joined(_contours(self.wall, max(self.tissue.grid.spacing) / min(self.plane.grid.spacing)))
        return self._on_screen(edge), self.measured[tuple(np.nan_to_num(edge).round().astype(int).T)]

    def mesh(self, step: float) -> list[np.ndarray]:
        """The lines that were a square grid in the reference frame."""
        shown = (self.wall > 0.2) & self.measured
        lines: list[np.ndarray] = []
        for start in np.moveaxis(self.plane.projected(self.origins), -1, 0) if shown.any() else ():
            for level in step * np.arange(np.ceil(start[shown].min() / step), start[shown].max() / step):
                lines += map(self._on_screen, find_contours(start, level, mask=shown))
        return lines

    def arrows(self, step: float) -> list[np.ndarray]:
        """Displacements at true scale, from where tissue was to where it is."""
        lattice = tuple(slice(None, None, max(1, round(step / spacing))) for spacing in self.plane.grid.spacing)
        shown = ((self.wall >= 0.5) & self.measured)[lattice]
        tips = self.plane.grid.nodes()[lattice][shown] @ [1j, 1]
        tails = self.plane.projected(self.origins)[lattice][shown] @ [1j, 1]
        barb = (tails - tips) * np.minimum(0.4, 0.3 * step / np.abs(tails - tips).clip(1e-9))
        corners = np.stack([tails, tips, tips + barb * np.exp(0.5j), tips, tips + barb * np.exp(-0.5j)], axis=1)
        return list(np.stack([corners.real, corners.imag], axis=-1))

    def _on_screen(self, indices: np.ndarray) -> np.ndarray:
        return self.plane.grid.position(indices)[:, ::-1]


def joined(lines: list[np.ndarray]) -> np.ndarray:
    """Many lines of points as one with gaps, which draws much faster."""
    gap = np.full((1, 2), np.nan)
    return np.concatenate([part for points in lines for part in (points, gap)] or [gap])


def _contours(wall: np.ndarray, node: float) -> list[np.ndarray]:
    """A wall's edges as indices, without the steps that the labels leave in them. `node` is a step's length."""
    contours = []
    for contour in find_contours(wall, 0.5):
        closed = np.array_equal(contour[0], contour[-1])
        smooth = ndimage.gaussian_filter1d(
            contour[: len(contour) - closed], node, 0, mode="wrap" if closed else "nearest"
        )
        contours.append(np.r_[smooth[:: -(-len(smooth) // _VERTICES)], smooth[[0 if closed else -1]]])
    return contours
