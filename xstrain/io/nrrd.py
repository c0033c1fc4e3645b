"""NRRD, 3D Slicer's sequences included. Time may lie along any axis."""

from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from xstrain.io import converted
from xstrain.io.scan import DEFLATE_LIMIT, Choice, Scan, grey, is_colour, needing, pose_of, require_bytes

with needing("itk"):
    import nrrd

COLOURS = ("rgb-color", "rgba-color", "3-color", "4-color")
MILLIMETRES = {"m": 1e3, "cm": 10.0, "um": 1e-3, "micron": 1e-3, "microns": 1e-3}
SECONDS = {"ms": 1e-3, "msec": 1e-3}
SHRINKAGE = {"gzip": DEFLATE_LIMIT, "gz": DEFLATE_LIMIT, "bzip2": 10**6, "bz2": 10**6, "ascii": 8, "text": 8, "txt": 8}
TO_LPS = {"ras": (-1, -1, 1), "las": (1, -1, 1)}


def scan(path: Path, choice: Choice) -> Scan:
    """The header of a NRRD file. Its lists run from the fastest axis to the slowest."""
    with path.open("rb") as file:
        header = nrrd.read_header(file)
        length = file.tell()
    if missing := [field for field in ("sizes", "type", "encoding") if field not in header]:
        raise ValueError(f"its header lacks {' and '.join(missing)}. It is truncated or damaged.")
    sizes, dtype = header["sizes"].tolist(), _dtype(header)
    _check_pixels(path, header, length, dtype)

    kinds = [kind.lower() for kind in header.get("kinds", ["domain"] * len(sizes))]
    vectors = _vectors(header, len(sizes))
    colour = next((axis for axis, kind in enumerate(kinds) if _is_colour(kind, sizes[axis], dtype)), None)
    axes = [axis for axis in range(len(sizes)) if axis != colour]
    spare = [axis for axis in axes if sizes[axis] == 1 and not vectors[axis, :3].any()]
    axes = [axis for axis in axes if axis not in spare[: max(len(axes) - 4, 0)]]
    if not 2 <= len(axes) <= 4:
        raise ValueError(f"it has {len(axes)} axes, but images have two to four beside their colours.")
    time = _time_axis(axes, kinds, vectors)
    space = dict(zip((axis for axis in axes if axis != time), "xyz", strict=False))

    lengths = np.linalg.norm(vectors[:, :3], axis=1)
    spacings = np.nan_to_num(np.abs(header.get("spacings", np.zeros(len(sizes)))))
    units = header.get("units", [""] * len(sizes))
    scale = MILLIMETRES.get(header.get("space units", [""])[0], 1.0)
    steps = {d: lengths[a] * scale or spacings[a] * MILLIMETRES.get(units[a], 1.0) for a, d in space.items()}
    times = None
    if time is not None:
        seconds = SECONDS.get(units[time] or [*header.get("space units", []), *[""] * 4][3], 1.0)
        steps["time"] = (spacings[time] or abs(vectors[time, 3])) * seconds
        times = _index_values(header, time, sizes[time])
        times = None if times is None else times * seconds
    shape = tuple(sizes[axis] for axis in axes[::-1])
    found = Scan(
        dims=tuple(space.get(axis, "time") for axis in axes[::-1]),
        shape=shape,
        dtype=dtype.newbyteorder("="),
        read=partial(_read, path, shape, colour),
        steps=steps,
        times=times,
        pose=_pose(header, vectors[list(space), :3], scale) if lengths[list(space)].all() else None,
    )
    return converted.with_notes(found, header)


def _dtype(header: dict[str, Any]) -> np.dtype:
    """pynrrd tells the type only with the pixels, so it is given one to read."""
    single = {"dimension": 1, "sizes": np.array([1]), "encoding": "ascii", "type": header["type"]}
    return nrrd.read_data(single, BytesIO(b"0")).dtype


def _check_pixels(path: Path, header: dict[str, Any], length: int, dtype: np.dtype) -> None:
    detached = header.get("data file", header.get("datafile"))
    data, offset = (path.parent / detached, 0) if detached else (path, length)
    if not data.is_file():
        raise ValueError(f"its pixels are in {detached}, which is missing.")
    room = (data.stat().st_size - offset) * SHRINKAGE.get(header["encoding"], 1)
    require_bytes(tuple(header["sizes"].tolist()[::-1]), dtype.itemsize, room)


def _is_colour(kind: str, size: int, dtype: np.dtype) -> bool:
    """ITK calls the colours of a loop a vector."""
    return kind in COLOURS or (kind.endswith("vector") and is_colour(size, dtype))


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


def _read(path: Path, shape: tuple[int, ...], colour: int | None, run: slice) -> np.ndarray:
    values = nrrd.read(str(path), index_order="C")[0]
    return (values if colour is None else grey(np.moveaxis(values, -1 - colour, -1))).reshape(shape)[run]
