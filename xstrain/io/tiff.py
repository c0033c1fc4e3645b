"""TIFF, with ImageJ's and OME's names for its axes."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import tifffile

from xstrain.io import arrays
from xstrain.io.scan import DEFLATE_LIMIT, Choice, Scan, grey, require_bytes


def scan(path: Path, choice: Choice) -> Scan:
    """The header of a TIFF file. Frames that were appended one by one are each a series, and are joined."""
    with tifffile.TiffFile(path) as tiff:
        first = tiff.series[0]
        alike = [n for n, other in enumerate(tiff.series) if (other.shape, other.dtype) == (first.shape, first.dtype)]
        shape = (len(alike), *first.shape) if alike[1:] else first.shape
        levels = None if choice.labels else _brightness(first.keyframe)
    require_bytes(shape, first.dtype.itemsize, path.stat().st_size * DEFLATE_LIMIT)
    dtype = first.dtype if levels is None else levels.dtype
    found = arrays.bare(shape, dtype, partial(_read, path, alike, levels), choice.axes, seekable=False)
    return replace(found, dims=("z", "time", "y", "x")) if first.axes.startswith("ZTYX") else found


def _brightness(page: tifffile.TiffPage) -> np.ndarray | None:
    """The brightness of each stored value, where it is not that value."""
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
        return grey(page.colormap.T)
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and page.dtype in (np.uint8, np.uint16):
        return np.arange(2**page.bitspersample, dtype=page.dtype)[::-1]
    return None


def _read(path: Path, series: list[int], levels: np.ndarray | None, run: slice) -> np.ndarray:
    with tifffile.TiffFile(path) as tiff:
        parts = [tiff.asarray(series=n) for n in series]
    values = (np.stack(parts) if parts[1:] else parts[0])[run]
    return values if levels is None else levels.take(values)
