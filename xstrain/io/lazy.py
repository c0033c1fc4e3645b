"""A scan's pixels as a dask array."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.array.core import unpack_singleton

from xstrain.io.scan import Scan, blaming

CHUNK_BYTES = 2**26  # a 2-D loop is one read, and a long 3-D one never has to fit in memory


class Unread(da.Array):
    """A file's own pixels, which load without dask's copy of the result: each read is fresh, and shared with no one.

    Whatever is derived from them is a plain dask array.
    """

    whole: dict[str, Callable[[], np.ndarray]]  # by the array's name, which an assignment to its items changes

    def __array__(self, dtype: Any = None, *args: Any, **options: Any) -> np.ndarray:
        return np.asarray(self.whole.get(self.name, self.compute)(), dtype)

    def __dask_postcompute__(self) -> Any:
        fresh = self.name in self.whole and self.npartitions == 1
        return (unpack_singleton, ()) if fresh else super().__dask_postcompute__()


def pixels(scan: Scan, path: Path | str) -> da.Array:
    """The pixels, in runs along the first axis, without the axes of length 1."""
    count, *rest = scan.shape
    length = max(1, CHUNK_BYTES // (math.prod(rest) * scan.dtype.itemsize)) if scan.seekable else count
    runs = [slice(start, min(start + length, count)) for start in range(0, count, length)]
    along = [tuple(run.stop - run.start for run in runs), *((size,) for size in rest)]
    chunks = tuple(sizes for sizes in along if sum(sizes) > 1)
    name = f"read-{uuid4().hex}"  # names show in notebooks, and a path may hold the patient's
    graph = {(name, n, *[0] * (len(chunks) - 1)): (partial(read, scan, path, run),) for n, run in enumerate(runs)}
    array = Unread(graph, name, chunks, meta=np.empty((0,) * len(chunks), scan.dtype))
    array.whole = {name: partial(read, scan, path, slice(0, count))}
    return array


def read(scan: Scan, path: Path | str, run: slice) -> np.ndarray:
    """One run, in the type that the header promised, and without the axes to which it gave a length of 1."""
    with blaming(path):
        values = scan.read(run).astype(scan.dtype, copy=False).reshape(run.stop - run.start, *scan.shape[1:])
    return values.squeeze(tuple(axis for axis, size in enumerate(scan.shape) if size == 1))
