"""Which reader takes which file."""

import errno
import json
import os
from importlib import import_module
from pathlib import Path

from xstrain.io.scan import Choice, Scan, blaming

Source = str | os.PathLike[str]

READERS = {
    "nifti": (".nii", ".nii.gz"),
    "metaimage": (".mha", ".mhd"),
    "nrrd": (".nrrd", ".nhdr"),
    "video": (".avi", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".wmv", ".mpg", ".mpeg"),
    "arrays": (".npy", ".npz", ".h5", ".hdf5", ".png"),
}


def existing(source: Source) -> Path:
    """An absolute path, so that lazy reads survive a change of directory."""
    path = Path(source).expanduser().absolute()
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    return path


def is_store(source: Source) -> bool:
    """Whether this is a zarr group, of either version. Nothing else is read from a URL."""
    if "://" in os.fspath(source):
        return True
    path = existing(source)
    if not path.is_dir() or _is_zarr_array(path):
        return False
    return path.suffix == ".zarr" or any((path / n).exists() for n in ("zarr.json", ".zgroup"))


def scan(path: Path, choice: Choice) -> Scan:
    """Read a header. DICOM files are named in any way, so they are whatever has no other known ending."""
    if path.is_dir():
        reader = "arrays" if _is_zarr_array(path) else "dicom"
    else:
        reader = next((reader for reader, endings in READERS.items() if path.name.lower().endswith(endings)), "dicom")
    with blaming(path):
        if path.is_file() and not path.stat().st_size:
            raise ValueError("the file is empty.")
        return import_module(f"xstrain.io.{reader}").scan(path, choice)


def _is_zarr_array(path: Path) -> bool:
    metadata = path / "zarr.json"
    with blaming(metadata):
        kind = json.loads(metadata.read_bytes()).get("node_type") if metadata.exists() else None
    return kind == "array" or (path / ".zarray").exists()
