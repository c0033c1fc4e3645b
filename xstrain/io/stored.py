"""Sequences and labels that have their coordinates already: zarr stores and DataArrays."""

import os
from typing import Any

import xarray as xr

from xstrain.coordinates import SPACE, units
from xstrain.io import calibration
from xstrain.io.calibration import FrameTime, Spacing
from xstrain.io.formats import Source
from xstrain.io.scan import reading

KEPT = ("modality", "patient_affine", "file_affine", "r_waves", "frame", "doppler", "epicardium_traced")


def variable(source: Source, name: str, timed: bool) -> xr.DataArray:
    """The variable called `name`, or else the only one that could be it."""
    from xstrain.io import places, store

    with reading(os.fspath(source), passing=store.StoreError):
        content = store.open_checked(places.Place.of(source))
        fitting = [
            key
            for key, array in content.data_vars.items()
            if {"y", "x"} <= set(array.dims) and ("time" in array.dims) == timed
        ]
        if name not in content and (len(fitting) != 1 or name not in ("sequence", "labels")):
            raise ValueError(f"it has no variable {name!r}. Choose with series= from {list(content)}.")
    found = content[name if name in content else fitting[0]]
    attrs = content.attrs | found.attrs
    found.attrs = {key: attrs[key] for key in KEPT if key in attrs}
    found.encoding = {}
    return found.rename("sequence" if timed else "labels")


def overridden(
    images: xr.DataArray, modality: str | None, spacing: Spacing | None, frame_time: FrameTime | None
) -> xr.DataArray:
    """Images with what the caller gives in place of their own. Axes that neither calibrates count samples."""
    given = calibration.given_spacing(spacing, [dim for dim in SPACE if dim in images.dims], _aspect(images))
    counted = {dim: None for dim in ("time", *SPACE) if dim in images.dims and dim not in images.coords}
    axes = {dim: calibration.axis(dim, images.sizes[dim], step) for dim, step in (counted | given).items()}
    for dim in set(given) - set(counted):
        if images[dim].values[0] > images[dim].values[-1]:  # a new spacing must not mirror the image
            axes[dim] = axes[dim][::-1]
    attrs: dict[str, Any] = images.attrs | ({"modality": modality} if modality else {})
    if frame_time is not None:
        axes["time"] = calibration.given_times(frame_time, images.sizes["time"])
        if "r_waves" in attrs:
            attrs["r_waves"] = calibration.retimed(attrs["r_waves"], images["time"].values, axes["time"].values)
    return images.assign_coords(axes).assign_attrs(attrs)


def _aspect(images: xr.DataArray) -> float:
    if not all(dim in images.indexes and images.sizes[dim] > 1 and units(images, dim) == "pixel" for dim in "yx"):
        return 1.0
    height, width = (abs(float(images[dim][1] - images[dim][0])) for dim in "yx")
    return width / height
