"""A sequence as the networks read it: a few frames at a time, each a stack of planes."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from xstrain.coordinates import SPACE, UNCALIBRATED, grid_of, standardised, units


class Loop:
    """Points are (y, x) from the first pixel, in the units of the sequence's coordinates."""

    def __init__(self, sequence: xr.DataArray) -> None:
        if not isinstance(sequence, xr.DataArray) or sequence.dtype.kind not in "biuf" or not sequence.size:
            raise TypeError("Expected a sequence of grey levels, as xstrain.open_sequence gives.")
        self.show(sequence)
        self.plane = grid_of(self.sequence, SPACE[1:])
        self.spacing, self.shape = np.array(self.plane.spacing), self.plane.shape
        self.slices = self.sequence.sizes.get("z", 1)

    def show(self, sequence: xr.DataArray) -> None:
        """Read from these frames, which lie on the loop's grid."""
        extra = [dim for dim, size in sequence.sizes.items() if dim not in ("time", *SPACE)]
        if several := [dim for dim in extra if sequence.sizes[dim] > 1]:
            raise ValueError(f"The networks outline one heart at a time. Choose one with .isel({several[0]}=...).")
        self.given, self.sequence = sequence, standardised(sequence.squeeze(extra))
        self.count = self.sequence.sizes.get("time", 1)

    @property
    def slice_step(self) -> float:
        return float(np.diff(self.sequence["z"].values).mean()) if self.slices > 1 else 1.0

    @property
    def times(self) -> np.ndarray | None:
        """In seconds, where the sequence has a clock."""
        timed = "time" in self.sequence.dims and units(self.sequence, "time") not in UNCALIBRATED
        return self.sequence["time"].values if timed else None

    @property
    def r_wave_frames(self) -> list[int]:
        """The frame nearest to each R wave within the loop."""
        times, waves = self.times, np.ravel(self.sequence.attrs.get("r_waves", []))
        return (
            [] if times is None else [int(np.abs(times - at).argmin()) for at in waves if times[0] <= at <= times[-1]]
        )

    def read(self, frames: Sequence[int] | np.ndarray) -> np.ndarray:
        """(frame, slice, y, x), with 0 for any missing pixel."""
        images = self.sequence.variable
        values = (images[np.asarray(frames)] if "time" in images.dims else images).values
        values = values.reshape(len(frames), -1, *self.plane.shape).astype(
            np.promote_types(values.dtype, "u1"), copy=False
        )
        return np.nan_to_num(values, posinf=0, neginf=0) if values.dtype.kind == "f" else values

    def assembled(self, labels: np.ndarray) -> np.ndarray:
        """One frame's labels on the sequence's grid, from those of its planes."""
        return labels

    def labelled(self, labels: np.ndarray) -> xr.DataArray:
        """Every frame's labels, with the dims and coordinates of the sequence as it was given."""
        given = self.given
        ordered = [dim for dim in given.dims if dim not in self.sequence.dims] + list(self.sequence.dims)
        variable = xr.Variable(ordered, labels.reshape([given.sizes[dim] for dim in ordered]))
        descending = [dim for dim in SPACE if dim in given.dims and given[dim][0] > given[dim][-1]]
        variable = variable.isel(dict.fromkeys(descending, slice(None, None, -1))).transpose(*given.dims)
        return xr.DataArray(variable, given.coords, name="labels")
