"""MATLAB files. Their arrays run (row, column, slice, frame) from the fastest axis to the slowest."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import scipy.io

from xstrain.io import arrays
from xstrain.io.scan import DEFLATE_LIMIT, Choice, Scan, require_bytes, stored_as

CLASSES = {"double": "f8", "single": "f4", "logical": "u1"} | {
    f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
HDF5 = 2  # the major version of MATLAB 7.3's files


def scan(path: Path, choice: Choice) -> Scan:
    """The header of a .mat file. Pictures lie as MATLAB shows them."""
    if scipy.io.matlab.matfile_version(str(path))[0] == HDF5:
        shape, dtype, read = arrays.in_hdf5(path, choice)
    else:
        listed = scipy.io.whosmat(str(path))
        numeric = {name: (shape[::-1], np.dtype(CLASSES[kind])) for name, shape, kind in listed if kind in CLASSES}
        if listed and not numeric:
            raise ValueError("it holds only MATLAB structs, cells or text. Save the images as a plain array.")
        name = arrays.chosen(numeric, choice)
        (shape, dtype), read = numeric[name], partial(_read, path, name)
        require_bytes(shape, 1, path.stat().st_size * DEFLATE_LIMIT)
    # A movie is (row, column, RGB, frame). In MRI and in labels, those are the basal, mid and apical slices.
    coloured = len(shape) == 4 and shape[1] == 3 and dtype == np.uint8
    movie = coloured and choice.maybe_echo and not (choice.axes or choice.labels)
    found = stored_as(shape, dtype, read, 1 if movie else None)
    if len(shape) > 2 and 2 * min(found.shape[-2:]) <= min(found.shape[:2]):  # saved from NumPy, frames first
        return replace(found, dims=found.dims[::-1])
    return replace(found, dims=(*found.dims[:-2], "x", "y"))


def _read(path: Path, name: str, run: slice) -> np.ndarray:
    values = scipy.io.loadmat(str(path), variable_names=[name])[name]
    if np.iscomplexobj(values):
        raise ValueError("its pixels are complex, not real numbers. Save their magnitude.")
    return values.T[run]
