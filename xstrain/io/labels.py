"""`open_labels`: a segmentation or a tracing, on its sequence's grid."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from xstrain.coordinates import SPACE
from xstrain.geometry.vectors import in_mm
from xstrain.io import arrays, axes, calibration, folders, formats, lazy, stored
from xstrain.io.alignment import on_grid
from xstrain.io.calibration import Spacing
from xstrain.io.formats import Source
from xstrain.io.scan import AXES, Choice, Scan, reading
from xstrain.io.tracings import drawing, slicer
from xstrain.schema import carried


def open_labels(
    source: Source | Sequence[Source] | np.ndarray,
    like: xr.DataArray | None = None,
    *,
    frame: int | None = None,
    spacing: Spacing | None = None,
    series: str | None = None,
    images: Source | None = None,
) -> xr.DataArray:
    """Read a label image, or draw another program's tracing as one.

    Parameters
    ----------
    source
        A file in any format of `open_sequence`, or an array laid out like a frame of `like`. Or a tracing: DICOM SEG
        or RTSTRUCT, a cvi42 workspace, or 3D Slicer's markups, of which a list may give one file for each curve.
    like
        The sequence that the labels were drawn on. They get its coordinates, even if they were saved flipped,
        transposed or cropped. Labels that lie on another grid are refused, never resampled. Tracings need it.
    frame
        The index of the frame that they were drawn on, which `anatomy` then takes for its reference. If the file
        has labels for several frames, it picks that one's; those of a 2-D loop, saved as a volume, also need `like`.
    spacing
        In mm, in place of the file's, as for `open_sequence`.
    series
        The array's name, in a file that holds several. In a tracing, a part of the names of the regions to take.
    images
        The DICOM folder that a tracing refers to, if `like` was not opened from it.

    Returns
    -------
    xarray.DataArray
        With dims `[z], y, x`. Where the file names its regions, `attrs["legend"]` says which value each has.

    Examples
    --------
    >>> sequence = xstrain.open_sequence(np.zeros((20, 64, 48)), spacing=1.5)
    >>> np.save("labels.npy", np.ones((64, 48)))
    >>> labels = open_labels("labels.npy", like=sequence, frame=3)
    >>> labels.attrs["frame"], float(labels["x"][1])
    (3, 1.5)
    """
    if like is not None and not (isinstance(like, xr.DataArray) and {"y", "x"} <= set(like.dims)):
        raise TypeError("like= must be the sequence, as open_sequence returns it.")
    named: Any = source if isinstance(source, list | tuple) and len(source) else [source]
    name, notes = "the array", dict[str, Any]()
    if not all(isinstance(each, str | os.PathLike) for each in named):
        with reading(name):
            labels = _from_array(source, like, spacing)
    elif formats.is_store(name := os.fspath(named[0])):
        labels = stored.overridden(stored.variable(name, series or "labels", timed=False), None, spacing, None)
    else:
        path, *others = map(formats.existing, named)
        with reading(path):
            if drawing.is_tracing(path):
                return _drawn([path, *others], like, frame, series, images)
            if others:
                raise ValueError("only markups come as a list. Open each label image apart.")
            scan = folders.scan(path, [path], Choice(series, blank=False, labels=True))
            scan, notes = slicer.without_layers(scan, path) if formats.reader(path) == "nrrd" else (scan, {})
            labels = _labelled(scan, path, like, spacing)
    with reading(name):
        labels = _whole_numbers(_one_frame(labels, frame, like))
        notes |= carried(labels, ("frame", "legend", "epicardium_traced"))
        labels = labels if like is None else on_grid(labels, like)
    return labels.assign_attrs(notes if frame is None else notes | {"frame": frame})


def open_landmarks(source: Source, like: xr.DataArray) -> dict[str, dict[str, float]]:
    """Read the points of a 3D Slicer markups file, as `anatomy` takes them.

    Parameters
    ----------
    source
        A .mrk.json or .fcsv file.
    like
        The sequence that they were placed on.

    Returns
    -------
    dict
        The sequence's coordinates of each point, by its label.

    Examples
    --------
    >>> markup = '{"type": "Fiducial", "controlPoints": [{"label": "apex", "position": [30, 12, 0]}]}'
    >>> _ = Path("points.mrk.json").write_text(f'{{"markups": [{markup}]}}')
    >>> open_landmarks("points.mrk.json", like=xstrain.open_sequence(np.zeros((20, 64, 48)), spacing=1.5))
    {'apex': {'y': 12.0, 'x': 30.0}}
    """
    dims = [dim for dim in SPACE if dim in like.dims]
    with reading(path := formats.existing(source)):
        points = slicer.landmarks(path)
    places = drawing.in_coordinates(np.reshape([*points.values()], (-1, 3)), like)[:, -len(dims) :] / in_mm(like, dims)
    return {label: dict(zip(dims, place.tolist(), strict=True)) for label, place in zip(points, places, strict=True)}


def _drawn(
    paths: list[Path], like: xr.DataArray | None, frame: int | None, named: str | None, images: Source | None
) -> xr.DataArray:
    if like is None:
        raise ValueError("a tracing or a DICOM segmentation needs the sequence that it was drawn on. Pass like=.")
    opened = Path(like.encoding.get("source", ""))
    from_dicom = "source" in like.encoding and opened.exists() and not formats.reader(opened)
    return drawing.labels(
        paths, like, frame, named, formats.existing(images) if images else opened if from_dicom else None
    )


def _from_array(values: Any, like: xr.DataArray | None, spacing: Spacing | None) -> xr.DataArray:
    if isinstance(values, xr.DataArray):
        return stored.overridden(values, None, spacing, None)
    if like is not None and np.shape(values) == tuple(like.sizes[dim] for dim in like.dims if dim in SPACE):
        grid = like.isel({dim: 0 for dim in like.dims if dim not in SPACE}, drop=True)
        return grid.copy(deep=False, data=np.asarray(values)).rename("labels")
    return _labelled(arrays.in_memory(values), "the array", like, spacing)


def _labelled(scan: Scan, path: Path | str, like: xr.DataArray | None, spacing: Spacing | None) -> xr.DataArray:
    scan = axes.with_slices_along_z(scan)
    # Only the sequence can tell the frames of a 2-D loop from the slices of a volume.
    if like is not None and "z" not in like.coords and scan.dims == SPACE and scan.shape[0] == like.sizes.get("time"):
        scan = replace(scan, dims=("time", "y", "x"))
    values = lazy.read(scan, path)
    dims = tuple(dim for dim, size in scan.sizes.items() if size > 1)
    coords, attrs = calibration.space_coords(scan, spacing), calibration.placement(scan)
    if like is not None and scan.pose is not None:  # even plain axes tell how the sequence's were flipped
        attrs = attrs or {"file_affine": scan.pose.ravel().tolist()}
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
