"""Which reader takes which file, and what a file is that none takes."""

import errno
import json
import os
from importlib import import_module
from pathlib import Path

from xstrain.io.scan import Choice, Scan, reading

Source = str | os.PathLike[str]

READERS = {
    "nifti": (".nii", ".nii.gz"),
    "metaimage": (".mha", ".mhd"),
    "nrrd": (".nrrd", ".nhdr"),
    "video": (".avi", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".wmv", ".mpg", ".mpeg"),
    "arrays": (".npy", ".npz", ".h5", ".hdf5"),
    "tiff": (".tif", ".tiff"),
    "matlab": (".mat",),
    "pictures": (".png", ".gif", ".jpg", ".jpeg", ".bmp"),
}
DICOM_ENDINGS = (".dcm", ".ima")
# Recordings that no reader takes: what they are, and the way out
UNSUPPORTED = {
    (".zip", ".tar", ".tgz", ".tar.gz", ".7z", ".rar", ".dcm.gz", ".iso"): "an archive. Unpack it first",
    (".par", ".rec"): "Philips PAR/REC. Convert it to NIfTI, as with nibabel's parrec2nii",
    (".hdr", ".img", ".img.gz"): "Analyze or a NIfTI pair. Convert it to one .nii file, as with nibabel's nib-convert",
    (".vol", ".mvl", ".4dv"): "a scanner's own 3-D ultrasound format. Export it as Cartesian DICOM, NRRD or NIfTI",
    (".vti", ".mnc", ".mgz", ".gipl"): "a VTK, MINC, FreeSurfer or GIPL image. Convert it to NIfTI or NRRD",
    (".flv", ".ogv", ".3gp", ".mts", ".m2ts", ".vob", ".webp"): "a video of another kind. Convert it to .mp4 or .mkv",
}
NOT_IMAGES = {
    (".csv", ".tsv", ".xls", ".xlsx"): "a table, not images. Tables of subjects go to xstrain.cohort.run",
    (".cvi42wsx", ".json", ".fcsv"): "a tracing or a description, not images. Tracings go to open_labels",
    (".cvi42ws",): "a binary cvi42 workspace. Export it as XML (.cvi42wsx), which open_labels reads",
    (".vtk", ".vtu", ".vtp", ".stl", ".ply", ".obj"): "a mesh or VTK file. Convert images and labels to NIfTI or NRRD",
    (".mrb", ".mrml"): "a 3D Slicer scene. Save its images and its segmentation as NRRD",
    (".pdf", ".txt", ".html", ".doc", ".docx", ".ppt", ".pptx"): "a document, not images",
}
# How files of other formats start, at which offset, and the ending that they should have
SIGNATURES = {
    (344, b"n+1\0"): ".nii",
    (4, b"n+2\0"): ".nii",
    (0, b"\x1f\x8b"): ".gz",
    (0, b"NRRD"): ".nrrd",
    (0, b"ObjectType"): ".mha",
    (0, b"MATLAB"): ".mat",
    (0, b"\x89HDF"): ".h5",
    (0, b"\x93NUMPY"): ".npy",
    (0, b"\x89PNG"): ".png",
    (0, b"GIF8"): ".gif",
    (0, b"\xff\xd8\xff"): ".jpg",
    (0, b"II*\0"): ".tif",
    (8, b"AVI "): ".avi",
    (4, b"ftyp"): ".mp4",
    (0, b"PK\3\4"): ".zip",
    (0, b"%PDF"): ".pdf",
    (0, b"KRETZFILE"): ".vol",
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


def reader(path: Path) -> str | None:
    """The module that reads a file or a zarr array, by its ending. DICOM files are named in any way, so have none."""
    if path.is_dir():
        return "arrays" if _is_zarr_array(path) else None
    return next((reader for reader, endings in READERS.items() if path.name.lower().endswith(endings)), None)


def scan(path: Path, choice: Choice) -> Scan:
    """The header of a file that is not DICOM."""
    with reading(path):
        if path.is_file() and not path.stat().st_size:
            raise ValueError("the file is empty.")
        if (name := reader(path)) is None:
            raise ValueError(_why_unreadable(path))
        return import_module(f"xstrain.io.{name}").scan(path, choice)


def is_dicom(path: Path) -> bool:
    """Whether a file has the DICOM preamble or, as old ones do, starts straight away with group 2 or 8."""
    start = _start(path)
    return start[128:132] == b"DICM" or (start[:2] in (b"\x02\x00", b"\x08\x00") and start[3:4] == b"\x00")


def is_recording(path: Path) -> bool:
    """Whether a file's name promises images, so that it must not be passed over in silence."""
    return bool(reader(path)) or path.name.lower().endswith(sum(UNSUPPORTED, DICOM_ENDINGS))


def _why_unreadable(path: Path) -> str:
    if path.is_dir():
        return "it is a zarr store, which is opened by its own path and not by its folder's."
    start, known = _start(path), UNSUPPORTED | NOT_IMAGES
    signed = next((ending for (at, mark), ending in SIGNATURES.items() if start.startswith(mark, at)), "")
    for name in path.name.lower(), signed:
        if kind := next((kind for endings, kind in known.items() if name.endswith(endings)), None):
            return f"it is {kind}."
    if signed == ".gz":
        return "it is compressed with gzip. Unpack it or, if it is NIfTI, give it the ending .nii.gz."
    if signed:
        return f"it is not DICOM, but a {signed} file under another name. Give it that ending."
    endings = ", ".join(ending for endings in READERS.values() for ending in endings)
    return f"it is truncated or not DICOM. Files of other formats must end in {endings}."


def _start(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        return file.read(348)


def _is_zarr_array(path: Path) -> bool:
    metadata = path / "zarr.json"
    with reading(metadata):
        kind = json.loads(metadata.read_bytes()).get("node_type") if metadata.exists() else None
    return kind == "array" or (path / ".zarray").exists()
