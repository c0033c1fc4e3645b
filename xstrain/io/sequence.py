"""`open_sequence`: any supported file as a lazy, labelled sequence."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import xarray as xr

from xstrain.coordinates import indexed
from xstrain.io import arrays, calibration, formats, lazy, stored
from xstrain.io.calibration import FrameTime, Spacing
from xstrain.io.formats import Source
from xstrain.io.scan import AXES, Choice, Scan, blaming
from xstrain.io.tags import crossed
from xstrain.tracking.methods import MODALITIES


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

    An axis whose spacing neither the file nor the caller gives counts pixels or frames, and its `units` say so.

    Parameters
    ----------
    source
        A DICOM file or folder; a NIfTI, MetaImage, NRRD, video, NumPy or HDF5 file; a zarr store; or an array.
        A list of two is taken for two series of line tags, and joined along a `tags` dim.
    modality
        `"echo"`, `"tagged"` or `"cine"`. DICOM files and stores say it themselves.
    spacing
        In mm, in place of the file's: one number, one for each of `[z], y, x`, or a mapping such as `{"z": 8}`.
    frame_time
        In seconds, in place of the file's: the step between frames, or the time of each frame.
    series
        Which of several: a row of `list_series` for DICOM, or an array's name. Two make a `tags` dim.
    dims
        The names of the file's axes, slowest first as in NumPy, if they are not `time, [z], y, x`.
    blank
        Whether to set all but the sector to 0 in ultrasound DICOM and video, which are pictures of a screen.
    """
    if modality not in (None, *MODALITIES):
        raise ValueError(f"Unknown {modality=}. Pass 'echo', 'tagged' or 'cine'.")
    if isinstance(source, list | tuple) or isinstance(series, list | tuple):
        sources = source if isinstance(source, list | tuple) else [source] * 2
        chosen = series if isinstance(series, list | tuple) else [series] * 2
        if (len(sources), len(chosen)) != (2, 2) or modality not in (None, "tagged"):
            raise ValueError(
                "A list must hold two series of line tags. For DICOM files, pass their folder; for frames, stack "
                "them into one array."
            )
        options: dict[str, Any] = {"spacing": spacing, "frame_time": frame_time, "dims": dims}
        pair = (open_sequence(s, "tagged", series=c, **options) for s, c in zip(sources, chosen, strict=True))
        return crossed(*pair)
    if isinstance(source, xr.DataArray):
        source = source.rename(dict(zip(source.dims, dims, strict=True))) if dims else source
        if not {"time", "y", "x"} <= set(source.dims):
            raise ValueError(f"A sequence needs dims time, y and x, not {source.dims}. Name each with dims=.")
        return stored.overridden(source, modality, spacing, frame_time)
    if not isinstance(source, str | os.PathLike):
        with blaming("the array"):
            scan = _named(arrays.in_memory(source, len(dims or ())), dims, timed=True)
        return _labelled(scan, scan.read(slice(None)).squeeze(), modality, spacing, frame_time)

    if formats.is_store(source):
        found = stored.variable(source, str(series or "sequence"), timed=True)
        return stored.overridden(found, modality, spacing, frame_time)
    path = formats.existing(source)
    choice = Choice(cast(int | str | None, series), blank and modality in (None, "echo"), len(dims or ()))
    with blaming(path):
        scan = _named(formats.scan(path, choice), dims, timed=frame_time is not None)
    return _labelled(scan, lazy.pixels(scan, path), modality, spacing, frame_time)


def _labelled(
    scan: Scan, pixels: Any, modality: str | None, spacing: Spacing | None, frame_time: FrameTime | None
) -> xr.DataArray:
    coords = {"time": calibration.time_coord(scan, frame_time), **calibration.space_coords(scan, spacing)}
    modality = modality or scan.modality
    attrs = ({"modality": modality} if modality else {}) | calibration.placement(scan, modality)
    if scan.r_waves and scan.times is not None and (np.diff(scan.times) > 0).all():
        attrs["r_waves"] = calibration.retimed(scan.r_waves, scan.times, coords["time"].values)
    kept = tuple(dim for dim, size in scan.sizes.items() if size > 1)
    axes, indexes = indexed({dim: (coord.data, coord.attrs) for dim, coord in coords.items()})
    variable = xr.Variable(kept, pixels, attrs, fastpath=True)
    sequence = xr.DataArray(variable, axes, name="sequence", indexes=indexes, fastpath=True)
    return sequence if kept == tuple(coords) else sequence.transpose(*coords)


def _named(scan: Scan, dims: Sequence[str] | None, timed: bool) -> Scan:
    scan = _renamed(scan, dims) if dims else _with_time(scan, timed)
    if min(scan.sizes.get(dim, 1) for dim in ("time", "y", "x")) < 2:
        raise ValueError(f"it holds a single frame or line, of size {scan.sizes}, and not a sequence of images.")
    return scan


def _with_time(scan: Scan, timed: bool) -> Scan:
    """A 2-D loop is often saved as if it were a volume, with its frames for slices."""
    if scan.sizes.get("time", 1) > 1 or scan.sizes.get("z", 1) == 1:
        return scan
    loop = ("z", "time", "y", "x")[-len(scan.dims) :]  # a batch of one loop has a first axis of length 1
    step = scan.steps.get("z") or 1.0
    in_seconds = step <= calibration.FRAME_TIMES[1] and step not in (scan.steps.get("x"), scan.steps.get("y"))
    if not (timed or in_seconds or np.isclose(step, 1)):
        raise ValueError(
            f"it looks like one volume, of {scan.sizes['z']} slices {step:g} mm apart, and not a sequence. "
            "If the slices are frames, pass frame_time= or dims=('time', 'y', 'x')."
        )
    steps = {dim: scan.steps[dim] for dim in "yx" if dim in scan.steps} | ({"time": step} if in_seconds else {})
    return replace(scan, dims=loop, steps=steps, times=None)


def _renamed(scan: Scan, dims: Sequence[str]) -> Scan:
    if sorted(dims) not in (sorted(AXES), ["time", "x", "y"]) or len(dims) != len(scan.shape):
        raise ValueError(f"dims= must name each of its axes {scan.shape} once, from {AXES}; not {tuple(dims)}.")
    names = dict(zip(scan.dims, dims, strict=True))
    steps = {new: scan.steps[old] for old, new in names.items() if old in scan.steps}
    if names.get("time", "time") != "time":  # the header's clock was that of another axis
        scan = replace(scan, times=None, slices=None)
    moved = any(names[dim] != dim for dim in ("y", "x"))
    return replace(scan, dims=tuple(dims), steps=steps, pose=None if moved else scan.pose)
