"""MetaImage: .mha, and .mhd with its raw file."""

import math
import re
from functools import partial
from pathlib import Path

import numpy as np

from xstrain.io.raw import Block, Deflated
from xstrain.io.scan import AXES, Choice, Scan, by_dcm2niix, needing, pose_of, read_grey

with needing("itk"):
    import SimpleITK as sitk

HEADER_BYTES = 2**16


def scan(path: Path, choice: Choice) -> Scan:
    """The header of a MetaImage file. The format marks no axis as time: it is the last, or else the channels."""
    fields, length = _fields(path)
    reader = sitk.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    shape, channels, ndim = reader.GetSize()[::-1], reader.GetNumberOfComponents(), reader.GetDimension()
    dtype = sitk.GetArrayViewFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype
    coloured = channels in (3, 4) and dtype == np.uint8
    block = _block(path, fields, length, (*shape, channels) if channels > 1 else shape, dtype)
    dims = AXES[-ndim:]
    if channels > 1 and not coloured:
        dims, shape = (*dims, "time"), (*shape, channels)
    if len(dims) > 4 or len(dims) != len(shape):
        raise ValueError(f"it has {len(shape)} axes, but images have two to four.")

    space = min(ndim, 3)
    directions, origin = np.eye(3), np.zeros(3)
    directions[:space, :space] = np.reshape(reader.GetDirection(), (ndim, ndim))[:space, :space]
    origin[:space] = reader.GetOrigin()[:space]
    steps = dict(zip(AXES[::-1], reader.GetSpacing(), strict=False))
    if by_dcm2niix(fields.get("ITK_FileNotes", "")):
        steps.pop("time", None)
    read = block.read if block else partial(_read, path)
    read = partial(read_grey, read) if coloured else read
    seekable = bool(block and block.seekable)
    return Scan(dims, shape, dtype, read, seekable, steps, pose=pose_of(directions, origin))


def _fields(path: Path) -> tuple[dict[str, str], int]:
    """The header's fields and its length, which ITK does not reveal."""
    with path.open("rb") as file:
        head = file.read(HEADER_BYTES)
    last = re.search(rb"^\s*ElementDataFile\s*=\s*(.+?)\s*?$\n?", head, re.MULTILINE)
    if last is None:
        raise ValueError("it is truncated, or not a MetaImage file.")
    text = head[: last.end()].decode(errors="replace")
    return dict(re.findall(r"(\w+)\s*[=:][ \t]*(.*?)\s*$", text, re.MULTILINE)), last.end()


def _block(path: Path, fields: dict[str, str], length: int, shape: tuple[int, ...], dtype: np.dtype) -> Block | None:
    """Where the pixels are, unless they are text or lie in a file for each slice. ITK would miss damage to them."""

    def flag(*names: str, default: str = "False") -> bool:
        return next((fields[name] for name in names if name in fields), default)[:1] in ("T", "t", "1")

    name = fields["ElementDataFile"]
    if name.upper().startswith("LIST") or "%" in name or not flag("BinaryData", default="True"):
        return None
    data, offset = (path, length) if name.upper() == "LOCAL" else (path.parent / name, 0)
    if not data.is_file():
        raise ValueError(f"its pixels are in {name}, which is missing.")
    if (skipped := int(fields.get("HeaderSize", 0))) == -1:  # the pixels end the file
        skipped = max(data.stat().st_size - math.prod(shape) * dtype.itemsize, offset)
    dtype = dtype.newbyteorder(">" if flag("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<")
    block = (Deflated if flag("CompressedData") else Block)(data, skipped or offset, shape, dtype)
    if block.offset + int(fields.get("CompressedDataSize", 0)) > block.file_size:
        raise ValueError("it ends before its pixels do. It is truncated.")
    return block


def _read(path: Path, run: slice) -> np.ndarray:
    return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="MetaImageIO"))[run]
