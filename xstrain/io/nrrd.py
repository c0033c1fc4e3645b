"""NRRD, 3D Slicer's sequences included. Time may lie along any axis."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from xstrain.io.raw import Block, Deflated
from xstrain.io.scan import DEFLATE_LIMIT, Choice, Scan, by_dcm2niix, grey, needing, pose_of, require_bytes

with needing("itk"):
    import nrrd
    from nrrd.reader import _determine_datatype

COLOURS = ("rgb-color", "rgba-color", "3-color", "4-color")
MILLIMETRES = {"m": 1e3, "cm": 10.0, "um": 1e-3, "micron": 1e-3, "microns": 1e-3}
SECONDS = {"ms": 1e-3, "msec": 1e-3}
SHRINKAGE = {"gzip": DEFLATE_LIMIT, "gz": DEFLATE_LIMIT, "bzip2": 10**6, "bz2": 10**6, "ascii": 8, "text": 8, "txt": 8}
SKIPS = ("line skip", "lineskip", "byte skip", "byteskip")
TO_LPS = {"ras": (-1, -1, 1), "las": (1, -1, 1)}


def scan(path: Path, choice: Choice) -> Scan:
    """The header of a NRRD file. Its lists run from the fastest axis to the slowest."""
    with path.open("rb") as file:
        header = nrrd.read_header(file)
        length = file.tell()
    if missing := [field for field in ("sizes", "type", "encoding") if field not in header]:
        raise ValueError(f"its header lacks {' and '.join(missing)}. It is truncated or damaged.")
    sizes, dtype = header["sizes"].tolist(), _determine_datatype(header)
    block = _block(path, header, length, dtype)

    kinds = [kind.lower() for kind in header.get("kinds", ["domain"] * len(sizes))]
    vectors = _vectors(header, len(sizes))
    colour = next((axis for axis, kind in enumerate(kinds) if kind in COLOURS), None)
    axes = [axis for axis in range(len(sizes)) if axis != colour]
    if not 2 <= len(axes) <= 4:
        raise ValueError(f"it has {len(axes)} axes, but images have two to four.")
    time = _time_axis(axes, kinds, vectors)
    space = dict(zip((axis for axis in axes if axis != time), "xyz", strict=False))

    lengths = np.linalg.norm(vectors[:, :3], axis=1)
    spacings = np.nan_to_num(np.abs(header.get("spacings", np.zeros(len(sizes)))))
    units = header.get("units", [""] * len(sizes))
    scale = MILLIMETRES.get(header.get("space units", [""])[0], 1.0)
    steps = {d: lengths[a] * scale or spacings[a] * MILLIMETRES.get(units[a], 1.0) for a, d in space.items()}
    times = None
    if time is not None and not by_dcm2niix(header.get("ITK_FileNotes", "")):
        seconds = SECONDS.get(units[time] or [*header.get("space units", []), *[""] * 4][3], 1.0)
        steps["time"] = (spacings[time] or abs(vectors[time, 3])) * seconds
        times = _index_values(header, time, sizes[time])
        times = None if times is None else times * seconds
    return Scan(
        dims=tuple(space.get(axis, "time") for axis in axes[::-1]),
        shape=tuple(sizes[axis] for axis in axes[::-1]),
        dtype=dtype.newbyteorder("="),
        read=partial(_read, path, block, colour),
        seekable=bool(block and block.seekable and colour is None),
        steps=steps,
        times=times,
        pose=_pose(header, vectors[list(space), :3], scale) if lengths[list(space)].all() else None,
    )


def _block(path: Path, header: dict[str, Any], length: int, dtype: np.dtype) -> Block | None:
    """Where the pixels are, unless they are in one of the rare layouts that are left to pynrrd."""
    detached, encoding = header.get("data file", header.get("datafile")), header["encoding"]
    data, offset = (path.parent / detached, 0) if detached else (path, length)
    if not data.is_file():
        raise ValueError(f"its pixels are in {detached}, which is missing.")
    shape = tuple(header["sizes"].tolist()[::-1])
    if encoding in ("raw", "gzip", "gz") and not any(header.get(field) for field in SKIPS):
        return (Block if encoding == "raw" else Deflated)(data, offset, shape, dtype)
    require_bytes(shape, dtype.itemsize, (data.stat().st_size - offset) * SHRINKAGE.get(encoding, 1))
    return None


def _time_axis(axes: list[int], kinds: list[str], vectors: np.ndarray) -> int | None:
    """The axis whose kind is not spatial, or else the one without a direction, or else the last of four."""
    by_kind = [axis for axis in axes if kinds[axis] not in ("domain", "space", "???", "none")]
    by_direction = [axis for axis in axes if not vectors[axis, :3].any()]
    for found in (by_kind, by_direction):
        if len(found) == 1:
            return found[0]
    return axes[-1] if len(axes) == 4 else None


def _vectors(header: dict[str, Any], count: int) -> np.ndarray:
    """Each axis's step in (x, y, z, time). It is zero for an axis without a direction."""
    vectors = np.zeros((count, 4))
    for axis, vector in enumerate(header.get("space directions", [])):
        if vector is not None:
            vectors[axis, : len(vector)] = np.nan_to_num(vector)
    return vectors


def _pose(header: dict[str, Any], vectors: np.ndarray, scale: float) -> np.ndarray:
    space = header.get("space", "").lower().removesuffix("-time")
    signs = np.array(
        TO_LPS.get("".join(word[0] for word in space.split("-")) if "-" in space else space[:3], (1, 1, 1))
    )
    directions = vectors * signs
    if len(directions) == 2:
        directions = np.vstack([directions, np.cross(*directions)])
    origin = np.append(header.get("space origin", []), np.zeros(3))[:3]
    return pose_of(directions.T, np.nan_to_num(origin) * signs * scale)


def _index_values(header: dict[str, Any], axis: int, count: int) -> np.ndarray | None:
    """3D Slicer lists the time of each frame of a sequence."""
    values = header.get(f"axis {axis} index values", "").split()
    numeric = header.get(f"axis {axis} index type") == "numeric"
    return np.array(values, float) if numeric and len(values) == count else None


def _read(path: Path, block: Block | None, colour: int | None, run: slice) -> np.ndarray:
    if block and colour is None:
        return block.read(run)
    values = nrrd.read(str(path), index_order="C")[0]
    return (values if colour is None else grey(np.moveaxis(values, -1 - colour, -1)))[run]
