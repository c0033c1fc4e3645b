"""A scan's pixels as a dask array."""

import math
from functools import partial
from pathlib import Path
from uuid import uuid4

import dask.array as da
import numpy as np

from xstrain.io.scan import Scan, reading

CHUNK_BYTES = 2**26  # a usual 2-D loop is one read, and a long or 3-D one never has to fit in memory


def pixels(scan: Scan, path: Path) -> da.Array:
    """The pixels, in runs along the first axis, without the axes of length 1."""
    count, *rest = scan.shape
    length = max(1, CHUNK_BYTES // (math.prod(rest) * scan.dtype.itemsize)) if scan.seekable else count
    runs = [slice(start, min(start + length, count)) for start in range(0, count, length)]
    along = [tuple(run.stop - run.start for run in runs), *((size,) for size in rest)]
    chunks = tuple(sizes for sizes in along if sum(sizes) > 1)
    name = f"read-{uuid4().hex}"  # names show in notebooks, and a path may hold the patient's
    task = partial(_read_unchanged, scan, path, path.stat().st_size)
    graph = {(name, n, *[0] * (len(chunks) - 1)): (partial(task, run),) for n, run in enumerate(runs)}
    return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), scan.dtype))


def read(scan: Scan, path: Path | str, run: slice = slice(None)) -> np.ndarray:
    """One run, in the type that the header promised, and without the axes to which it gave a length of 1."""
    with reading(path):
        values = scan.read(run).astype(scan.dtype, copy=False).reshape(len(range(scan.shape[0])[run]), *scan.shape[1:])
    return values.squeeze(tuple(axis for axis, size in enumerate(scan.shape) if size == 1))


def _read_unchanged(scan: Scan, path: Path, size: int, run: slice) -> np.ndarray:
    with reading(path):
        if path.is_file() and path.stat().st_size != size:
            raise ValueError("it has changed since it was opened. Open it again.")
    return read(scan, path, run)
