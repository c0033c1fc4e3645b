"""Bare arrays, in memory or in NumPy, HDF5, zarr and PNG files. None of them has a spacing or a clock."""

import zipfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from xstrain.io.raw import Block
from xstrain.io.scan import AXES, DEFLATE_LIMIT, Choice, Scan, needing, read_grey, require_bytes


def in_memory(array: Any, axes: int = 0) -> Scan:
    """A NumPy or dask array, or anything that NumPy can make into one."""
    array = array if hasattr(array, "dask") else np.asarray(array)
    return _scan(array.shape, array.dtype, array.__getitem__, axes, seekable=True)


def scan(path: Path, choice: Choice) -> Scan:
    """The header of a file of arrays."""
    if path.is_dir():
        import zarr

        array = zarr.open_array(path, mode="r")
        return _scan(array.shape, array.dtype, array.__getitem__, choice.axes, seekable=True)
    match path.suffix.lower():
        case ".npy":
            with path.open("rb") as file:
                shape, dtype, fortran = _npy_header(file, path.stat().st_size)
                plain = not (fortran or dtype.hasobject)
                read = Block(path, file.tell(), shape, dtype).read if plain else partial(_read_npy, path)
            return _scan(shape, dtype, read, choice.axes, seekable=True)
        case ".npz":
            with zipfile.ZipFile(path) as archive:
                headers = {
                    member.filename.removesuffix(".npy"): _npy_header(archive.open(member), member.file_size)[:2]
                    for member in archive.infolist()
                }
            name = _chosen(headers, choice)
            return _scan(*headers[name], partial(_read_npz, path, name), choice.axes, seekable=False)
        case ".png":
            from PIL import Image

            with Image.open(path) as picture:
                return in_memory(np.asarray(picture.convert("L") if picture.mode == "LA" else picture))
    with needing("hdf5"):
        import h5py
    with h5py.File(path) as file:
        names = [choice.series] if isinstance(choice.series, str) and choice.series in file else []
        if not (names and getattr(file[names[0]], "ndim", 0) >= 2):  # a walk takes longer than reading a small array
            file.visit(names.append)
        items = {name: file[name] for name in names}
        headers = {
            name: (item.shape or (), item.dtype) for name, item in items.items() if isinstance(item, h5py.Dataset)
        }
        name = _chosen(headers, choice)
        if not (items[name].is_virtual or items[name].external):
            require_bytes(items[name].shape, items[name].dtype.itemsize, path.stat().st_size * DEFLATE_LIMIT)
    return _scan(*headers[name], partial(_read_hdf5, path, name), choice.axes, seekable=True)


def _scan(shape: tuple[int, ...], dtype: np.dtype, read: Callable[[slice], Any], axes: int, seekable: bool) -> Scan:
    channels = shape[-1] if len(shape) > 2 and len(shape) != axes else 0
    coloured = channels in (3, 4) and min(shape[-3:-1]) > 4
    shape = shape[:-1] if coloured or channels == 1 else shape
    if not 2 <= len(shape) <= 4:
        raise ValueError(f"its shape is {shape}, but images have two to four axes.")
    read = partial(read_grey, read) if coloured else read
    return Scan(AXES[-len(shape) :], shape, dtype.newbyteorder("="), read, seekable)


def _chosen(headers: Mapping[str, tuple[tuple[int, ...], np.dtype]], choice: Choice) -> str:
    images = {name: shape for name, (shape, _) in headers.items() if len(shape) >= 2}
    if choice.series in images:
        return str(choice.series)
    if choice.series is None and len(images) == 1:
        return next(iter(images))
    listed = ", ".join(f"{name!r} {shape}" for name, shape in images.items())
    raise ValueError(f"choose one of its arrays with series=: {listed}." if images else "it holds no images.")


def _npy_header(file: IO[bytes], size: int) -> tuple[tuple[int, ...], np.dtype, bool]:
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, fortran, dtype = read_header(file)
    require_bytes(shape, 0 if dtype.hasobject else dtype.itemsize, size - file.tell())
    return shape, dtype, fortran


def _read_npy(path: Path, run: slice) -> np.ndarray:
    return np.array(np.load(path, mmap_mode="r")[run])


def _read_npz(path: Path, name: str, run: slice) -> np.ndarray:
    with np.load(path) as archive:
        return archive[name][run]


def _read_hdf5(path: Path, name: str, run: slice) -> np.ndarray:
    import h5py

    with h5py.File(path) as file:
        return file[name][run]
