"""The frame that a wall is drawn on, and labels that lie on it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from xstrain.coordinates import SPACE, grid_of, standardised
from xstrain.geometry.vectors import Landmark, in_mm, point
from xstrain.grid import Grid
from xstrain.schema import POSE_ATTRS, carried


class Canvas:
    """One frame of a sequence, with dims ([z], y, x), ascending, in mm. Its pixels are read on demand."""

    def __init__(self, sequence: xr.DataArray, frame: int) -> None:
        if not isinstance(sequence, xr.DataArray):
            raise TypeError(f"Expected a sequence, not {type(sequence).__name__}. Use xstrain.open_sequence.")
        count = sequence.sizes.get("time")
        if not isinstance(frame, int | np.integer) or not 0 <= frame < (count or np.inf):
            raise ValueError(f"frame must be an index from 0{f' to {count - 1}' if count else ''}, not {frame!r}.")
        self.frame = int(frame)
        self.given = sequence.isel(time=frame, drop=True) if count else sequence
        self.image = standardised(self.given)
        self.image = self.image.squeeze("z") if self.image.sizes.get("z") == 1 else self.image
        for dim in set(self.image.dims) - set(SPACE):
            raise ValueError(f"A wall is drawn on one sequence at a time: choose one with .isel({dim}=...).")
        self.plane: Grid = grid_of(self.image, SPACE[1:])

    def pixels(self, purpose: str) -> np.ndarray:
        """The grey levels of a single slice."""
        if self.image.ndim > 2:
            raise ValueError(f"{purpose} works on one slice: choose one with .isel(z=...).")
        return np.nan_to_num(self.image.values.astype(np.float32), posinf=0, neginf=0)

    def pixels_to_fit(self, purpose: str) -> np.ndarray:
        """The same, if they show anything."""
        pixels = self.pixels(purpose)
        if not np.ptp(pixels):
            raise ValueError(f"{purpose} needs an image, but frame {self.frame} is blank. Choose another with frame=.")
        return pixels

    def point(self, click: Landmark, name: str) -> np.ndarray:
        """A click as (y, x) in mm."""
        position = point(click, SPACE[1:], name) * in_mm(self.given, SPACE[1:])
        low, high = self.plane.bounds
        if ((position < low) | (position > high)).any():
            raise ValueError(f"{name} lies outside the image: {dict(click)}. Give coordinates, not indices.")
        return position

    def labels(self, values: np.ndarray) -> xr.DataArray:
        """Label values in the order of `image`, as labels in the sequence's own coordinates."""
        given = self.given.transpose(*(dim for dim in SPACE if dim in self.given.dims))
        falling = tuple(n for n, dim in enumerate(given.dims) if given[dim][0] > given[dim][-1])
        kept = carried(given, ("modality", *POSE_ATTRS))
        values = np.flip(values.reshape(given.shape), falling)
        return xr.DataArray(values, given.coords, given.dims, "labels", kept | {"frame": self.frame})


def labels_from_function(
    sequence: xr.DataArray, segment: Callable[[xr.DataArray], Any], *, frame: int = 0
) -> xr.DataArray:
    """Labels from your own segmentation, such as a neural network.

    `segment` gets the frame as a DataArray with dims ([z], y, x), ascending, in mm. It returns an array of label
    values of that shape. A DataArray may be transposed or flipped.

    Parameters
    ----------
    sequence
        The images.
    segment
        The function from one frame to its labels.
    frame
        The index of the frame to give it.

    Returns
    -------
    xarray.DataArray
        Labels on the sequence's grid, which remember the frame.

    Examples
    --------
    >>> sequence = xstrain.open_sequence(np.zeros((2, 80, 80)), spacing=1.0)
    >>> int(labels_from_function(sequence, lambda image: image + (image["x"] < 10)).sum())
    800
    """
    canvas = Canvas(sequence, frame)
    result = segment(canvas.image.compute().copy())
    if isinstance(result, xr.DataArray):
        result = standardised(result)
    values = np.asarray(result)
    if values.shape != canvas.image.shape or values.dtype.kind not in "biuf":
        raise ValueError(
            f"The function must return labels of the frame's shape, {canvas.image.shape}, "
            f"but gave {values.dtype} of shape {values.shape}."
        )
    if not np.array_equal(values, np.rint(values, dtype=float)):
        raise ValueError("The function must return whole numbers. For probabilities, take the argmax or a threshold.")
    return canvas.labels(values.astype(np.int32))
