"""3-D echo as planes that turn about the long axis, which the apical networks can outline."""

from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np

from xstrain.coordinates import SPACE, grid_of, require_calibrated
from xstrain.grid import Grid
from xstrain.schema import TISSUES
from xstrain.segmentation import locating, poses, tidying
from xstrain.segmentation.loops import Loop
from xstrain.segmentation.networks import APICAL, Model
from xstrain.segmentation.windows import Window

PLANES = 8
PIXELS = 200  # along each side of a plane


class RotatedPlanes(Loop):
    """Square planes, with the line through `centre` along `down` running down the middle of each."""

    pose: Window

    def __init__(self, loop: Loop, centre: np.ndarray, down: np.ndarray) -> None:
        super().__init__(loop.given)
        self.grid, self.centre, self.down = grid_of(self.sequence, SPACE), centre, down / np.linalg.norm(down)
        side = 1.15 * np.ptp(self.grid.bounds, axis=0).max()
        self.spacing, self.shape, self.slices = np.full(2, side / PIXELS), (PIXELS, PIXELS), PLANES
        first = np.cross(self.down, np.eye(3)[np.abs(self.down).argmin()])
        self.across = np.array([first, np.cross(self.down, first)]) / np.linalg.norm(first)
        self.middle = (PIXELS - 1) / 2 * self.spacing

    @classmethod
    def through_long_axis(cls, loop: Loop, volume: np.ndarray, model: Model) -> "RotatedPlanes | None":
        """Start along the axis of the array that gives the best apical views, and turn onto the ventricle's."""
        require_calibrated(loop.sequence, SPACE, "Finding the heart in a volume")
        centre = np.mean(grid_of(loop.sequence, SPACE).bounds, axis=0)
        candidates = [cls(loop, centre, axis) for axis in np.eye(3)]
        located = [planes._located(volume, model) for planes in candidates]
        best = int(np.argmin([np.mean([location.odds["other"] for location in pair]) for pair in located]))
        planes, pair = candidates[best], located[best]
        windows = [location.pose for location in pair if location.pose and location.view != "other"]
        if len(windows) < len(pair):
            return None
        for _ in range(3):
            planes = planes._turned(volume, windows, model)
            windows = [planes.pose] * 2
        return planes

    def read(self, frames: Sequence[int] | np.ndarray) -> np.ndarray:
        return np.array([self._planes(volume) for volume in super().read(frames)])

    def assembled(self, labels: np.ndarray) -> np.ndarray:
        """Each voxel takes the tissue that prevails between the two planes on either side of it."""
        around = np.concatenate([labels, labels[:1, :, ::-1]])  # half a turn on, the first plane is mirrored
        shares = np.eye(len(TISSUES), dtype=np.float32)[around]
        near, places = self._voxels
        volume = np.zeros(self.grid.shape, np.uint8)
        volume[near] = Grid((0, 0, 0), (np.pi / PLANES, *self.spacing), around.shape).sample(shares, places).argmax(-1)
        return volume

    @cached_property
    def _voxels(self) -> tuple[np.ndarray, np.ndarray]:
        """Which voxels lie within the pose's window, and the angle, row and column of each."""
        offsets = np.ix_(*(axis - at for axis, at in zip(self.grid.axes(), self.centre, strict=True)))
        along, first, second = (
            reduce(np.add, map(np.multiply, offsets, vector)) for vector in (self.down, *self.across)
        )
        radius, reach = np.hypot(first, second), np.linalg.norm([self.pose.down, self.pose.right], axis=1) / 2
        near = (radius < reach[1]) & (np.abs(along + self.middle[0] - self.pose.centre[0]) < reach[0])
        angle = np.arctan2(second[near], first[near])
        places = angle % np.pi, along[near], np.where((angle < 0) | (angle == np.pi), -1, 1) * radius[near]
        return near, np.column_stack(places) + np.array([0, *self.middle])

    def _directions(self) -> np.ndarray:
        angles = np.pi * np.arange(PLANES) / PLANES
        return np.column_stack([np.cos(angles), np.sin(angles)]) @ self.across

    def _planes(self, volume: np.ndarray, which: slice = slice(None)) -> np.ndarray:
        steps = np.arange(PIXELS) * self.spacing[0] - self.middle[0]
        points = self.centre + steps[:, None, None] * self.down + steps[:, None] * self._directions()[which, None, None]
        low, high = self.grid.bounds
        return self.grid.sample(volume, points) * ((points >= low) & (points <= high)).all(axis=-1)

    def _located(self, volume: np.ndarray, model: Model) -> list[locating.Location]:
        square = self._planes(volume, slice(None, None, PLANES // 2))
        return [locating.locate_echo(plane[None], self.spacing, model) for plane in square]

    def _turned(self, volume: np.ndarray, windows: list[Window], model: Model) -> "RotatedPlanes":
        """Planes about the axis that the ventricle has in two of these that are square to each other."""
        square, directions = self._planes(volume, slice(None, None, PLANES // 2)), self._directions()[:: PLANES // 2]
        shares = tidying.probabilities(
            model.predict(APICAL, list(zip(square, windows, strict=True)), self.spacing).tissues
        )
        centre, down, sizes = self.centre.copy(), np.zeros(3), []
        for part, window, direction in zip(shares, windows, directions, strict=True):
            labels, steps = locating.sketch(part[None], [window], self.shape, self.spacing)
            pose = poses.long_axis(labels[0], steps) if locating.has_ventricle(labels) else window
            (along, aside), tilt = pose.centre - self.middle, pose.down / abs(pose.down[0])
            centre += along / 2 * self.down + aside * direction
            down += tilt[0] / 2 * self.down + tilt[1] * direction
            sizes.append(np.linalg.norm([pose.down, pose.right], axis=1))
        planes, (height, width) = RotatedPlanes(self, centre, down), np.mean(sizes, axis=0)
        planes.pose = Window(planes.middle, np.array([height, 0]), np.array([0, width]))
        return planes
