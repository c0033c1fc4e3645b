"""NIfTI-1 and NIfTI-2."""

from functools import partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.volumeutils import apply_read_scaling
from numpy.lib.recfunctions import structured_to_unstructured

from xstrain.io.raw import Block, Deflated
from xstrain.io.scan import AXES, RAS_TO_LPS, Choice, Scan, by_dcm2niix, grey, pose_of, warn

MILLIMETRES = {"meter": 1e3, "micron": 1e-3}
SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}
AGREED = 0.01  # the share by which two records of one spacing may differ


def scan(path: Path, choice: Choice) -> Scan:
    """The header of a NIfTI file."""
    image: Any = nibabel.load(path, mmap=False)
    header, pixels = image.header, image.dataobj
    # Vector images, as ITK writes them, leave the fourth axis at length 1 and use the fifth.
    shape = (*image.shape[:3], *(size for size in image.shape[3:] if size != 1))[::-1]
    if not 2 <= len(shape) <= 4:
        raise ValueError(f"it has {len(shape)} axes, but images have two to four.")
    packed = path.suffix.lower() == ".gz"
    block = (
        Deflated(path, 0, shape, pixels.dtype, pixels.offset)
        if packed
        else Block(path, pixels.offset, shape, pixels.dtype)
    )

    space_unit, time_unit = header.get_xyzt_units()
    affine, placed = _affine(header)
    affine[:3] *= MILLIMETRES.get(space_unit, 1.0)
    steps = dict(zip("xyz", np.linalg.norm(affine[:3, :3], axis=0).tolist(), strict=True))
    if image.ndim == 4 and not by_dcm2niix(header["descrip"].item().decode(errors="replace")):
        steps["time"] = float(header["pixdim"][4]) * SECONDS.get(time_unit, 1.0)
    scaled = (pixels.slope, pixels.inter) != (1, 0)
    return Scan(
        dims=AXES[-len(shape) :],
        shape=shape,
        dtype=np.dtype(np.uint8 if pixels.dtype.names else np.float32 if scaled else pixels.dtype.newbyteorder("=")),
        read=partial(_read, block, pixels.slope, pixels.inter),
        seekable=block.seekable,
        steps={dim: float(f"{step:.6g}") for dim, step in steps.items()},  # all that float32 holds
        pose=pose_of(affine[:3, :3], affine[:3, 3]) if placed else None,
    )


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


def _read(block: Block, slope: float, intercept: float, run: slice) -> np.ndarray:
    values = block.read(run)
    if values.dtype.names:
        return grey(structured_to_unstructured(values))
    return apply_read_scaling(values, slope, intercept)
