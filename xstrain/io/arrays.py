"""Bare arrays, in memory or in NumPy, HDF5 and zarr files. None of them has a spacing or a clock."""

import zipfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from xstrain.io.scan import DEFLATE_LIMIT, Choice, Scan, needing, require_bytes, stored_as

Shapes = Mapping[str, tuple[tuple[int, ...], np.dtype]]


def in_memory(array: Any, axes: int = 0) -> Scan:
    """A NumPy or dask array, or anything that NumPy can make into one."""
    array = array if hasattr(array, "dask") else np.asarray(array)
    return bare(array.shape, array.dtype, array.__getitem__, axes, seekable=True)


def scan(path: Path, choice: Choice) -> Scan:
    """The header of a file of arrays."""
    if path.is_dir():
        import zarr

        array = zarr.open_array(path, mode="r")
        return bare(array.shape, array.dtype, array.__getitem__, choice.axes, seekable=True)
    match path.suffix.lower():
        case ".npy":
            with path.open("rb") as file:
                shape, dtype = _npy_header(file, path.stat().st_size)
            return bare(shape, dtype, partial(_read_npy, path), choice.axes, seekable=True)
        case ".npz":
            with zipfile.ZipFile(path) as archive:
                headers = {
                    member.filename.removesuffix(".npy"): _npy_header(archive.open(member), member.file_size)
                    for member in archive.infolist()
                }
            name = chosen(headers, choice)
            return bare(*headers[name], partial(_read_npz, path, name), choice.axes, seekable=False)
    return bare(*in_hdf5(path, choice), choice.axes, seekable=True)


def in_hdf5(path: Path, choice: Choice) -> tuple[tuple[int, ...], np.dtype, Callable[[slice], np.ndarray]]:
    """The shape and type of the chosen array in an HDF5 file, and a way to read it."""
    with needing("hdf5"):
        import h5py
    with h5py.File(path) as file:
        names: list[str] = []
        file.visit(names.append)
        names += [choice.series] if isinstance(choice.series, str) and choice.series in file else []
        items = {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}
        name = chosen({name: (item.shape or (), item.dtype) for name, item in items.items()}, choice)
        shape, dtype = items[name].shape, items[name].dtype
        if not (items[name].is_virtual or items[name].external):
            require_bytes(shape, dtype.itemsize, path.stat().st_size * DEFLATE_LIMIT)
    return shape, dtype, partial(_read_hdf5, path, name)


def bare(shape: tuple[int, ...], dtype: np.dtype, read: Callable[[slice], Any], axes: int, seekable: bool) -> Scan:
    """An array whose last axis may be colour, unless the caller named all of its `axes`."""
    channels = shape[-1] if len(shape) > 2 and len(shape) != axes else 0
    coloured = channels == 1 or (channels in (3, 4) and min(shape[-3:-1]) > 4)
    return stored_as(shape, dtype, read, -1 if coloured else None, seekable=seekable)


def chosen(headers: Shapes, choice: Choice) -> str:
    """The name of the array that the caller chose, or of the only one that could be images."""
    images = {name: shape for name, (shape, _) in headers.items() if sum(size > 1 for size in shape) >= 2}
    if choice.series in images:
        return str(choice.series)
    if choice.series is None and len(images) == 1:
        return next(iter(images))
    listed = ", ".join(f"{name!r} {shape}" for name, shape in images.items())
    raise ValueError(f"choose one of its arrays with series=: {listed}." if images else "it holds no images.")


def _npy_header(file: IO[bytes], size: int) -> tuple[tuple[int, ...], np.dtype]:
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    require_bytes(shape, 0 if dtype.hasobject else dtype.itemsize, size - file.tell())
    return shape, dtype


def _read_npy(path: Path, run: slice) -> np.ndarray:
    return np.array(np.load(path, mmap_mode="r")[run])


def _read_npz(path: Path, name: str, run: slice) -> np.ndarray:
    with np.load(path) as archive:
        return archive[name][run]


def _read_hdf5(path: Path, name: str, run: slice) -> np.ndarray:
    import h5py

    with h5py.File(path) as file:
        return file[name][run]
