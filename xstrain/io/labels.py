"""`open_labels`: a segmentation, on its sequence's grid."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from xstrain.coordinates import SPACE
from xstrain.io import arrays, calibration, folders, formats, lazy, stored
from xstrain.io.alignment import on_grid
from xstrain.io.calibration import Spacing
from xstrain.io.formats import Source
from xstrain.io.scan import AXES, Choice, Scan, blaming


def open_labels(
    source: Source | np.ndarray,
    like: xr.DataArray | None = None,
    *,
    frame: int | None = None,
    spacing: Spacing | None = None,
    series: str | None = None,
) -> xr.DataArray:
    """Read a label image, with dims `[z], y, x`.

    Parameters
    ----------
    source
        A file in any format of `open_sequence`, a PNG, or an array laid out like a frame of `like`.
    like
        The sequence that the labels were drawn on. They get its coordinates, even if they were saved flipped,
        transposed or cropped. Labels that lie on another grid are refused, never resampled.
    frame
        The index of the frame that they were drawn on, which `anatomy` then takes for its reference. If the file
        has labels for every frame, it picks that one's; those of a 2-D loop, saved as a volume, also need `like`.
    spacing
        In mm, in place of the file's, as for `open_sequence`.
    series
        The array's name, in a file that holds several.
    """
    if like is not None and not (isinstance(like, xr.DataArray) and {"y", "x"} <= set(like.dims)):
        raise TypeError("like= must be the sequence, as open_sequence returns it.")
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the array"
    if not isinstance(source, str | os.PathLike):
        with blaming(name):
            labels = _from_array(source, like, spacing)
    elif formats.is_store(source):
        labels = stored.overridden(stored.variable(source, series or "labels", timed=False), None, spacing, None)
    else:
        path = formats.existing(source)
        with blaming(path):
            labels = _labelled(folders.scan(path, [path], Choice(series, blank=False)), path, like, spacing)
    with blaming(name):
        labels = _whole_numbers(_one_frame(labels, frame, like))
        frame = labels.attrs.get("frame") if frame is None else frame
        labels = labels if like is None else on_grid(labels, like)
    return labels if frame is None else labels.assign_attrs(frame=frame)


def _from_array(values: Any, like: xr.DataArray | None, spacing: Spacing | None) -> xr.DataArray:
    if isinstance(values, xr.DataArray):
        return stored.overridden(values, None, spacing, None)
    if like is not None and np.shape(values) == tuple(like.sizes[dim] for dim in like.dims if dim in SPACE):
        grid = like.isel({dim: 0 for dim in like.dims if dim not in SPACE}, drop=True)
        return grid.copy(deep=False, data=np.asarray(values)).rename("labels")
    return _labelled(arrays.in_memory(values), "the array", like, spacing)


def _labelled(scan: Scan, path: Path | str, like: xr.DataArray | None, spacing: Spacing | None) -> xr.DataArray:
    # Only the sequence can tell the frames of a 2-D loop from the slices of a volume.
    if like is not None and "z" not in like.coords and scan.dims == SPACE and scan.shape[0] == like.sizes.get("time"):
        scan = replace(scan, dims=("time", "y", "x"))
    values = lazy.read(scan, path)
    dims = tuple(dim for dim, size in scan.sizes.items() if size > 1)
    coords, attrs = calibration.space_coords(scan, spacing), calibration.placement(scan)
    return xr.DataArray(values, coords, dims, name="labels", attrs=attrs).transpose(*AXES, missing_dims="ignore")


def _one_frame(labels: xr.DataArray, frame: int | None, like: xr.DataArray | None) -> xr.DataArray:
    if "time" not in labels.dims:
        return labels
    count = labels.sizes["time"]
    if like is not None and like.sizes.get("time", count) != count:  # an index would mean another frame in each
        raise ValueError(
            f"it has labels for {count} frames or layers, but the sequence has {like.sizes['time']} frames. Pick one "
            "first, as in open_labels(open_labels(path, frame=its_index), like=sequence, frame=the_sequences_index)."
        )
    if frame is None or not 0 <= frame < count:
        raise ValueError(f"it has labels for {count} frames. Choose one with frame=, from 0 to {count - 1}.")
    return labels.isel(time=frame, drop=True)


def _whole_numbers(labels: xr.DataArray) -> xr.DataArray:
    values = labels.values
    if values.dtype.kind != "f":
        return labels.copy(deep=False, data=values)
    rounded = np.rint(values)
    if not np.abs(values - rounded).max() < 0.01:  # NIfTI's scaling leaves whole numbers slightly off
        raise ValueError(
            "labels must be whole numbers, but it holds fractions or NaN. Is it an image, a map of probabilities, "
            "or a mask that was resampled with interpolation?"
        )
    return labels.copy(deep=False, data=rounded.astype(np.int32))
