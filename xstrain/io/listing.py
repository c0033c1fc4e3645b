"""`list_series`: a table of a folder's sequences, with a picture and the view of each."""

from base64 import b64encode
from dataclasses import dataclass
from html import escape
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from PIL import Image

from xstrain.io import folders, formats, series
from xstrain.io.formats import Source
from xstrain.io.scan import UnreadableFileError, warn

SIDE = 128  # pixels


@dataclass(frozen=True)
class Thumbnail:
    """A small picture, which a notebook shows."""

    png: bytes

    def __repr__(self) -> str:
        return "<picture>"

    def _repr_html_(self) -> str:
        source = f"data:image/png;base64,{b64encode(self.png).decode()}"
        return f'<img alt="The first frame" style="max-width:none" src="{source}">'


class SeriesTable(pd.DataFrame):
    """A DataFrame whose thumbnails show in a notebook."""

    @property
    def _constructor(self) -> Any:
        return SeriesTable

    def _repr_html_(self) -> str:
        return self.map(_cell).rename(index=_cell, columns=_cell).to_html(escape=False)


def list_series(source: Source) -> pd.DataFrame:
    """A table of the sequences in a folder, at any depth and in any format.

    Parameters
    ----------
    source
        A folder, or one file.

    Returns
    -------
    pandas.DataFrame
        Pass a row's index or description to `open_sequence` as `series=`. `number` is the scanner's series number,
        `duration` the seconds from the first frame to the last, and `file` the first file. `view` is what the
        networks recognise in the images, and `note` says why there is none. A notebook shows each `thumbnail`.

    Examples
    --------
    >>> np.save("loop.npy", np.zeros((8, 32, 48)))
    >>> list_series(".")[["frames", "rows", "columns", "file"]]
            frames  rows  columns      file
    series
    0            8    32       48  loop.npy
    """
    root = formats.existing(source)
    entries, found = series.opened(root, None)
    for unlisted in found[len(entries) :]:
        message = f"Cannot read {unlisted.path}. {unlisted.reason}"
        if unlisted.path == root:
            raise UnreadableFileError(message)
        warn(f"{message} It is left out.")
    seen = pd.DataFrame(map(_seen, found[: len(entries)]), columns=["view", "thumbnail", "note"])
    return SeriesTable(folders.table(entries, root).join(seen))


def _seen(found: series.Series) -> tuple[str | None, Thumbnail | None, str]:
    from xstrain.segmentation import recognise

    thumbnail = None
    try:
        frames = found.preview()
        thumbnail = _thumbnail(frames)
        recognition = recognise(frames)
    except (ValueError, ImportError, OSError) as error:  # one series must not keep the others from being listed
        return None, thumbnail, str(error)
    return recognition.view, thumbnail, "" if recognition.view else recognition.seen


def _thumbnail(frames: xr.DataArray) -> Thumbnail:
    first = frames.isel(time=0, z=frames.sizes.get("z", 0) // 2, missing_dims="ignore")
    levels = np.nan_to_num(first.values.astype(np.float32), posinf=0, neginf=0)
    low, high = np.percentile(levels, (0, 99.5))
    picture = Image.fromarray((255 * ((levels - low) / (high - low or 1)).clip(0, 1)).astype(np.uint8))
    extent = np.array([np.ptp(first[dim].values) for dim in "xy"])
    picture.resize(tuple(np.ceil(SIDE * extent / extent.max()).astype(int).tolist())).save(content := BytesIO(), "PNG")
    return Thumbnail(content.getvalue())


def _cell(value: Any) -> str:
    if isinstance(value, Thumbnail):
        return value._repr_html_()
    return "" if pd.isna(value) else f"{value:.3g}" if isinstance(value, float) else escape(str(value))
