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


def pixels(scan: Scan, path: Path | str) -> da.Array:
    """The pixels, in runs along the first axis, without the axes of length 1."""
    count, *rest = scan.shape
    length = max(1, CHUNK_BYTES // (math.prod(rest) * scan.dtype.itemsize)) if scan.seekable else count
    runs = [slice(start, min(start + length, count)) for start in range(0, count, length)]
    along = [tuple(run.stop - run.start for run in runs), *((size,) for size in rest)]
    chunks = tuple(sizes for sizes in along if sum(sizes) > 1)
    name = f"read-{uuid4().hex}"  # names show in notebooks, and a path may hold the patient's
    graph = {(name, n, *[0] * (len(chunks) - 1)): (partial(read, scan, path, run),) for n, run in enumerate(runs)}
    array = da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), scan.dtype))
    _spare_copy(array, partial(read, scan, path, slice(0, count)))
    return array


def read(scan: Scan, path: Path | str, run: slice) -> np.ndarray:
    """One run, in the type that the header promised, and without the axes to which it gave a length of 1."""
    with blaming(path):
        values = scan.read(run).astype(scan.dtype, copy=False).reshape(run.stop - run.start, *scan.shape[1:])
    return values.squeeze(tuple(axis for axis, size in enumerate(scan.shape) if size == 1))


def _spare_copy(array: da.Array, whole: Callable[[], np.ndarray]) -> None:
    """Let a file's own pixels load without dask's copy of the result: each read is fresh, and shared with no one.

    The hooks are set on this one array, because xarray refuses to compute a subclass together with plain arrays.
    """
    unchanged = array.name  # an assignment to its items renames it

    def as_array(dtype: Any = None, **_: Any) -> np.ndarray:
        return np.asarray(whole() if array.name == unchanged else array.compute(), dtype)

    def postcompute() -> Any:
        fresh = array.name == unchanged and array.npartitions == 1
        return (unpack_singleton, ()) if fresh else da.Array.__dask_postcompute__(array)

    vars(array).update(__array__=as_array, __dask_postcompute__=postcompute)
