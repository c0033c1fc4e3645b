"""NIfTI-1 and NIfTI-2."""

from functools import partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.openers import ImageOpener
from numpy.lib.recfunctions import structured_to_unstructured

from xstrain.io.scan import (
    DEFLATE_LIMIT,
    RAS_TO_LPS,
    Choice,
    Scan,
    by_dcm2niix,
    grey,
    is_colour,
    pose_of,
    require_bytes,
    stored_as,
    warn,
)

MILLIMETRES = {"meter": 1e3, "micron": 1e-3}
SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}
AGREED = 0.01  # the share by which two records of one spacing may differ


def scan(path: Path, choice: Choice) -> Scan:
    """The header of a NIfTI file."""
    image: Any = nibabel.load(path, mmap=False)
    header, pixels, packed = image.header, image.dataobj, path.suffix.lower() == ".gz"
    room = path.stat().st_size * DEFLATE_LIMIT if packed else path.stat().st_size - pixels.offset
    require_bytes(image.shape[::-1], pixels.dtype.itemsize, room)
    # The fourth axis is time and the fifth a voxel's components. ITK leaves the fourth at length 1 in a colour loop.
    beyond = [size for size in image.shape[3:] if size != 1]
    shape = (*image.shape[:3], *beyond)[::-1]

    space_unit, time_unit = header.get_xyzt_units()
    affine, placed = _affine(header)
    affine[:3] *= MILLIMETRES.get(space_unit, 1.0)
    steps = dict(zip("xyz", np.linalg.norm(affine[:3, :3], axis=0).tolist(), strict=True))
    if image.ndim > 3 and image.shape[3] > 1 and not _has_repetition_time(header):
        steps["time"] = float(header["pixdim"][4]) * SECONDS.get(time_unit, 1.0)
    components = image.ndim > 4 and image.shape[4] > 1
    untimed_bytes = pixels.dtype == np.uint8 and header["pixdim"][3] == header["pixdim"][4] == 1
    guessed = untimed_bytes and shape[0] == 3 and not (choice.axes or choice.labels)
    coloured = bool(beyond) and is_colour(shape[0], pixels.dtype) and (components or guessed)
    scaled = (pixels.slope, pixels.inter) != (1, 0)
    return stored_as(
        shape,
        np.dtype(np.uint8 if pixels.dtype.names else np.float32 if scaled else pixels.dtype),
        partial(_read, type(image), path, shape),
        colour=0 if coloured else None,
        seekable=not packed,
        steps={dim: float(f"{step:.6g}") for dim, step in steps.items()},  # all that float32 holds
        pose=pose_of(affine[:3, :3], affine[:3, 3]) if placed else None,
    )


def _has_repetition_time(header: Any) -> bool:
    """Whether dcm2niix or dicom2nifti wrote the header, whose time step is then not the frame time."""
    by_dicom2nifti = "db_name" in header and b"TR:" in header["db_name"].item()
    return by_dicom2nifti or by_dcm2niix(header["descrip"].item().decode(errors="replace"))


def _affine(header: Any) -> tuple[np.ndarray, bool]:
    """From indices to LPS, and whether the file says where it lies at all."""
    spacing = header["pixdim"][1:4].astype(float)
    (sform, has_sform), (qform, has_qform) = header.get_sform(coded=True), header.get_qform(coded=True)
    lengths = np.linalg.norm(sform[:3, :3], axis=0) if has_sform else np.zeros(3)
    if lengths.min() > 0 and not (np.allclose(lengths, 1) and not np.allclose(spacing, 1)):
        if ((np.abs(lengths / spacing - 1) > AGREED) & (header["dim"][1:4] > 1)).any() and (spacing != 1).any():
            warn(
                f"The NIfTI header has two spacings along x, y and z: {lengths.round(4).tolist()} in its sform, which "
                f"is used, and {spacing.round(4).tolist()} in its pixdim. If that is the true one, pass spacing=."
            )
        return RAS_TO_LPS @ sform, True
    if has_qform:
        return RAS_TO_LPS @ qform, True
    if lengths.min() > 0:  # as in ACDC, the sform has the directions but not the spacing
        return RAS_TO_LPS @ sform * [*spacing, 1], True
    return np.diag([*spacing, 1]), False


def _read(kind: Any, path: Path, shape: tuple[int, ...], run: slice) -> np.ndarray:
    with ImageOpener(str(path)) as file:
        values = kind.from_file_map(kind.make_file_map({"image": file}), mmap=False).dataobj.reshape(shape[::-1])
        values = values[..., run].T
        if path.suffix.lower() == ".gz":
            file.read()  # gzip verifies its checksum only at the end, and damaged pixels often inflate without error
    return grey(structured_to_unstructured(values)) if values.dtype.names else values
