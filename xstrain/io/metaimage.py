"""MetaImage: .mha, and .mhd with its raw file."""

import re
import zlib
from functools import partial
from pathlib import Path

import numpy as np

from xstrain.io import converted
from xstrain.io.scan import AXES, DEFLATE_LIMIT, Choice, Scan, is_colour, needing, pose_of, require_bytes, stored_as

with needing("itk"):
    import SimpleITK as sitk

HEADER_BYTES = 2**16


def scan(path: Path, choice: Choice) -> Scan:
    """The header of a MetaImage file. The format marks no axis as time: it is the last, or else the channels."""
    fields, length = _fields(path)
    reader = _reader(path)
    shape, channels, ndim = reader.GetSize()[::-1], reader.GetNumberOfComponents(), reader.GetDimension()
    dtype = sitk.GetArrayViewFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype
    shape = (*shape, channels) if channels > 1 else shape
    packed = _checked_pixels(path, fields, length, shape, dtype)

    space = min(ndim, 3)
    directions, origin = np.eye(3), np.zeros(3)
    directions[:space, :space] = np.reshape(reader.GetDirection(), (ndim, ndim))[:space, :space]
    origin[:space] = reader.GetOrigin()[:space]
    steps = dict(zip(AXES[::-1], reader.GetSpacing(), strict=False))
    coloured = is_colour(channels, dtype)
    as_frames = channels > 1 and not coloured
    if as_frames:
        shape = (channels, *[1] * (3 - ndim), *shape[:-1])
    read = partial(_read, path, packed, shape, as_frames)
    found = stored_as(shape, dtype, read, -1 if coloured else None, steps=steps, pose=pose_of(directions, origin))
    return converted.with_notes(found, fields)


def _reader(path: Path) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def _fields(path: Path) -> tuple[dict[str, str], int]:
    """The header's fields and its length, which ITK does not reveal."""
    with path.open("rb") as file:
        head = file.read(HEADER_BYTES)
    last = re.search(rb"^\s*ElementDataFile\s*=\s*(.+?)\s*?$\n?", head, re.MULTILINE)
    if last is None:
        raise ValueError("it is truncated, or not a MetaImage file.")
    text = head[: last.end()].decode(errors="replace")
    return dict(re.findall(r"([\w|]+)\s*[=:][ \t]*(.*?)\s*$", text, re.MULTILINE)), last.end()


def _checked_pixels(
    path: Path, fields: dict[str, str], length: int, shape: tuple[int, ...], dtype: np.dtype
) -> tuple[Path, int, int] | None:
    """Refuse missing or too few pixels, as ITK would not. If compressed: their file, start and type's size."""
    name, binary, packed = fields["ElementDataFile"], fields.get("BinaryData", "T"), fields.get("CompressedData", "F")
    if name.upper().startswith("LIST") or "%" in name or binary[:1] not in "Tt1":
        return None
    data, offset = (path, length) if name.upper() == "LOCAL" else (path.parent / name, 0)
    if not data.is_file():
        raise ValueError(f"its pixels are in {name}, which is missing.")
    offset = max(int(fields.get("HeaderSize", 0)), offset)
    if (room := data.stat().st_size - offset) < int(fields.get("CompressedDataSize", 0)):
        raise ValueError("it ends before its pixels do. It is truncated.")
    require_bytes(shape, dtype.itemsize, room * DEFLATE_LIMIT if packed[:1] in "Tt1" else room)
    return (data, offset, dtype.itemsize) if packed[:1] in "Tt1" else None


def _read(
    path: Path, packed: tuple[Path, int, int] | None, shape: tuple[int, ...], as_frames: bool, run: slice
) -> np.ndarray:
    if packed:  # ITK ignores a stream that is damaged or short
        data, offset, itemsize = packed
        require_bytes(shape, itemsize, len(zlib.decompress(data.read_bytes()[offset:], wbits=zlib.MAX_WBITS | 32)))
    values = sitk.GetArrayFromImage(_reader(path).Execute())
    return (np.moveaxis(values, -1, 0).reshape(shape) if as_frames else values)[run]
