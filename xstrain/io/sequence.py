"""`open_sequence`: any supported file as a lazy, labelled sequence."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import xarray as xr

from xstrain.io import arrays, axes, calibration, folders, formats, lazy, stored
from xstrain.io.calibration import FrameTime, Spacing
from xstrain.io.formats import Source
from xstrain.io.scan import Choice, Scan, reading
from xstrain.io.tags import crossed
from xstrain.schema import MODALITIES


def open_sequence(
    source: Source | np.ndarray | Sequence[Source | np.ndarray],
    modality: str | None = None,
    *,
    spacing: Spacing | None = None,
    frame_time: FrameTime | None = None,
    series: int | str | Sequence[int | str] | None = None,
    dims: Sequence[str] | None = None,
    blank: bool = True,
) -> xr.DataArray:
    """Open a sequence lazily, with dims `time, [z], y, x` in seconds and mm.

    Parameters
    ----------
    source
        A DICOM file or folder; a NIfTI, MetaImage, NRRD, video, GIF, TIFF, MATLAB, NumPy or HDF5 file; a zarr store;
        or an array. A list of two is taken for two series of line tags, and joined along a `tags` dim. A longer list
        holds DICOM files, or a file or array for each frame.
    modality
        `"echo"`, `"tagged"` or `"cine"`. DICOM files and stores say it themselves.
    spacing
        In mm, in place of the file's: one number, one for each of `[z], y, x`, or a mapping such as `{"z": 8}`.
    frame_time
        In seconds, in place of the file's: the step between frames, or the time of each frame.
    series
        Which of several: a row of `list_series`, its description or a part that no other has, or an array's name.
        Two make a `tags` dim.
    dims
        The names of the file's axes, slowest first as in NumPy, if they are not `time, [z], y, x`.
    blank
        Whether to set all but the sector to 0 in ultrasound DICOM and video, which are pictures of a screen.

    Returns
    -------
    xarray.DataArray
        An axis whose spacing neither the file nor the caller gives counts pixels or frames, and its `units` say so.

    Examples
    --------
    >>> np.save("loop.npy", np.zeros((20, 64, 48)))
    >>> sequence = open_sequence("loop.npy", "echo", frame_time=0.02)
    >>> {dim: (size, sequence[dim].units) for dim, size in sequence.sizes.items()}
    {'time': (20, 's'), 'y': (64, 'pixel'), 'x': (48, 'pixel')}
    """
    if modality not in (None, *MODALITIES):
        raise ValueError(f"Unknown {modality=}. Pass 'echo', 'tagged' or 'cine'.")
    listed: Any = source if isinstance(source, list | tuple) else None
    if (listed and len(listed) == 2) or isinstance(series, list | tuple):
        return _line_tags(source, series, modality, spacing=spacing, frame_time=frame_time, dims=dims)
    if isinstance(source, xr.DataArray):
        source = source.rename(dict(zip(source.dims, dims, strict=True))) if dims else source
        if not {"time", "y", "x"} <= set(source.dims):
            raise ValueError(f"A sequence needs dims time, y and x, not {source.dims}. Name each with dims=.")
        return stored.overridden(source, modality, spacing, frame_time)
    if not all(isinstance(each, str | os.PathLike) for each in listed or [source]):
        with reading("the array"):
            scan = axes.with_time(arrays.in_memory(source, len(dims or ())), dims, True, modality)
        return _labelled(scan, scan.read(slice(None)).squeeze(), modality, spacing, frame_time)

    if not listed and formats.is_store(cast(Source, source)):
        found = stored.variable(cast(Source, source), str(series or "sequence"), timed=True)
        return stored.overridden(found, modality, spacing, frame_time)
    paths = [formats.existing(each) for each in listed or [source]]
    root = Path(os.path.commonpath(paths))
    choice = Choice(cast(int | str | None, series), blank and modality in (None, "echo"), len(dims or ()), modality)
    with reading(root):
        scan = axes.with_time(folders.scan(root, paths, choice), dims, frame_time is not None, modality)
    sequence = _labelled(scan, lazy.pixels(scan, root), modality, spacing, frame_time)
    sequence.encoding["source"] = str(root)
    return sequence


def from_scan(scan: Scan, path: Path, modality: str | None) -> xr.DataArray:
    """The lazy sequence of a scan that has its time axis."""
    return _labelled(scan, lazy.pixels(scan, path), modality, None, None)


def sampled(sequence: xr.DataArray, scan: Scan, path: Path, count: int) -> xr.DataArray:
    """About `count` evenly spread frames of a scan's sequence, in memory."""
    run = slice(None, None, math.ceil(sequence.sizes["time"] / count))
    few = sequence.isel(time=run)
    if tuple(dim for dim, size in scan.sizes.items() if size > 1) != sequence.dims or scan.dims[0] != "time":
        return few.compute()
    return few.copy(data=lazy.read(scan, path, run))


def _line_tags(source: Any, series: Any, modality: str | None, **options: Any) -> xr.DataArray:
    sources = source if isinstance(source, list | tuple) else [source] * 2
    chosen = series if isinstance(series, list | tuple) else [series] * 2
    if (len(sources), len(chosen)) != (2, 2) or modality not in (None, "tagged"):
        raise ValueError(
            "A list of series, or of two sources, must hold two series of line tags. For two frames, stack them into "
            "one array."
        )
    return crossed(*(open_sequence(s, "tagged", series=c, **options) for s, c in zip(sources, chosen, strict=True)))


def _labelled(
    scan: Scan, pixels: Any, modality: str | None, spacing: Spacing | None, frame_time: FrameTime | None
) -> xr.DataArray:
    modality, space = modality or scan.modality, calibration.space_coords(scan, spacing)
    small = calibration.is_small_animal(space)
    coords = {"time": calibration.time_coord(scan, frame_time, modality, small), **space}
    attrs: dict[str, Any] = ({"modality": modality} if modality else {}) | calibration.placement(scan, modality)
    attrs |= calibration.r_waves(scan, coords["time"], small) | ({"doppler": True} if scan.doppler else {})
    kept = tuple(dim for dim, size in scan.sizes.items() if size > 1)
    sequence = xr.DataArray(pixels, coords, kept, "sequence", attrs)
    return sequence if kept == tuple(coords) else sequence.transpose(*coords)
