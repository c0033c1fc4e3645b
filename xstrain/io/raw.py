"""Pixels that lie in a file as they do in memory, or deflated. A format's own library says where, and in what type.

They are read straight into the result, and inflated by libdeflate, which is about twice as fast as zlib.
"""

import gzip
import math
import os
import zlib
from pathlib import Path

import deflate
import numpy as np

from xstrain.io.scan import DEFLATE_LIMIT, require_bytes

GZIP = b"\x1f\x8b"
LONGEST_STREAM = 2**32  # bytes: the bound of a gzip trailer, and of libdeflate's binding


class Block:
    """A C-ordered array that starts `offset` bytes into a file."""

    seekable = True

    def __init__(self, path: Path, offset: int, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.path, self.offset, self.shape, self.dtype = path, offset, shape, dtype
        self.file_size = path.stat().st_size
        require_bytes(shape, dtype.itemsize, self._capacity())

    def read(self, run: slice = slice(None)) -> np.ndarray:
        """A run along the first axis."""
        if self.path.stat().st_size != self.file_size:
            raise ValueError("it has changed since it was opened. Open it again.")
        return self._read(run)

    def _capacity(self) -> int:
        return self.file_size - self.offset

    def _read(self, run: slice) -> np.ndarray:
        (start, stop, _), rest = run.indices(self.shape[0]), self.shape[1:]
        values = np.empty((stop - start, *rest), self.dtype)
        with self.path.open("rb") as file:
            file.seek(self.offset + start * math.prod(rest) * self.dtype.itemsize)
            require_bytes(values.shape, values.itemsize, file.readinto(values.reshape(-1).view(np.uint8).data))
        return values


class Deflated(Block):
    """An array in a gzip or zlib stream that starts at `offset`, after `skipped` bytes of what it inflates to."""

    seekable = False

    def __init__(self, path: Path, offset: int, shape: tuple[int, ...], dtype: np.dtype, skipped: int = 0) -> None:
        self.skipped, self.length = skipped, skipped + math.prod(shape) * dtype.itemsize
        super().__init__(path, offset, shape, dtype)

    def _capacity(self) -> int:
        """Gzip ends with the inflated length. Padded and many-part files disagree with it too, so they are counted."""
        most = (self.file_size - self.offset) * DEFLATE_LIMIT
        with self.path.open("rb") as file:
            file.seek(-4, os.SEEK_END)
            announced = int.from_bytes(file.read(), "little")
            file.seek(self.offset)
            if self.length > most or announced == self.length % LONGEST_STREAM or not file.peek().startswith(GZIP):
                return most
            stream = gzip.GzipFile(fileobj=file)
            return sum(map(len, iter(lambda: stream.read(2**20), b""))) - self.skipped

    def _read(self, run: slice) -> np.ndarray:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            content = _inflated(file.read(), self.length)
        require_bytes(self.shape, self.dtype.itemsize, len(content) - self.skipped)
        return np.frombuffer(content, self.dtype, math.prod(self.shape), self.skipped).reshape(self.shape)[run]


def _inflated(packed: bytes, length: int) -> bytearray:
    """Each of these verifies the checksum, without which damaged pixels often inflate with no error."""
    if packed.startswith(GZIP):
        single = int.from_bytes(packed[-4:], "little") == length
        return deflate.gzip_decompress(packed, length) if single else bytearray(gzip.decompress(packed))
    return deflate.zlib_decompress(packed, length) if length < LONGEST_STREAM else bytearray(zlib.decompress(packed))
