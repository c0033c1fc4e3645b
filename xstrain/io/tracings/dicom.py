"""DICOM segmentations and RT structure sets, and the frames of the images that they refer to."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xstrain.coordinates import coords_of
from xstrain.grid import Grid
from xstrain.io import folders, formats
from xstrain.io.scan import Choice, collecting, needing, pose_of, require_bytes
from xstrain.io.tracings.regions import Reference, Region, distinct

with needing("dicom"):
    from pydicom import Dataset, dcmread

    from xstrain.io.dicom import cine, header, series
    from xstrain.io.dicom.images import Image
    from xstrain.io.dicom.pixels import COMPRESSION_LIMIT
    from xstrain.io.dicom.stacks import stacks


class Phase(NamedTuple):
    """Where an image is in its sequence."""

    frame: int
    frames: int


def is_tracing(path: Path) -> bool:
    """Whether a DICOM file is a segmentation or a structure set."""
    return header.values(header.read(path)[0]).get("Modality") in ("SEG", "RTSTRUCT")


def regions(path: Path) -> list[Region]:
    """The masks or the contours of a file."""
    dataset = dcmread(path, force=True)
    return list(_masks(dataset, path) if dataset.Modality == "SEG" else _contours(dataset))


def images_in(folder: Path) -> tuple[dict[Reference, Image], dict[Reference, Phase]]:
    """The images of a folder's sequences, and the frame that each is when its sequence is opened."""
    paths = [path for path in folders.files(folder) if path.is_file() and formats.is_dicom(path)]
    images = [part for part in series.contents(paths, Choice())[0] if isinstance(part, Image)]
    phases: dict[Reference, Phase] = {}
    for stack in stacks(images):
        try:
            with collecting():  # opening the sequence has warned already
                slices = cine.synchronised(stack)
        except ValueError:  # it cannot have been opened, so it is another sequence
            continue
        for frames in (slice_.frames for slice_ in slices):
            phases |= {(image.instance, image.index): Phase(n, len(frames)) for n, image in enumerate(frames)}
    return {(image.instance, image.index): image for image in images}, phases


def _masks(dataset: Dataset, path: Path) -> Iterator[Region]:
    shape = (int(dataset.get("NumberOfFrames") or 1), dataset.Rows, dataset.Columns)
    require_bytes(shape, 1, path.stat().st_size * COMPRESSION_LIMIT)
    names = distinct({item.SegmentNumber: item.get("SegmentLabel") or "Segment" for item in dataset.SegmentSequence})
    frames = zip(header.frame_headers(header.values(dataset)), dataset.PerFrameFunctionalGroupsSequence, strict=True)
    shared = _first(dataset, "SharedFunctionalGroupsSequence")
    for pixels, (elements, groups) in zip(dataset.pixel_array.reshape(shape), frames, strict=True):
        if dataset.get("SegmentationType") == "LABELMAP":
            masks = {number: pixels == number for number in names if number}
        else:
            segment = _first(groups, "SegmentIdentificationSequence") or _first(shared, "SegmentIdentificationSequence")
            masks = {segment.ReferencedSegmentNumber: pixels > dataset.get("MaximumFractionalValue", 1) / 2}
        reference = _reference(_first(_first(groups, "DerivationImageSequence"), "SourceImageSequence"))
        for number, mask in masks.items():
            if mask.any():
                yield Region(names[number], mask=_placed(mask, elements), value=number, reference=reference)


def _placed(mask: np.ndarray, elements: header.Header) -> xr.DataArray:
    spacing, attrs = elements.get("PixelSpacing"), {}
    if spacing and "ImagePositionPatient" in elements and "ImageOrientationPatient" in elements:
        across, down = np.reshape(elements["ImageOrientationPatient"], (2, 3))
        pose = pose_of(np.column_stack([across, down, np.cross(across, down)]), elements["ImagePositionPatient"])
        attrs["patient_affine"] = pose.ravel().tolist()
    coords = coords_of(Grid((0.0, 0.0), spacing or (1.0, 1.0), mask.shape), "mm" if spacing else "pixel")
    return xr.DataArray(mask, coords, ("y", "x"), attrs=attrs)


def _contours(dataset: Dataset) -> Iterator[Region]:
    names = distinct({roi.ROINumber: roi.get("ROIName") or "ROI" for roi in dataset.StructureSetROISequence})
    for roi in dataset.ROIContourSequence:
        for contour in roi.get("ContourSequence", ()):
            if len(points := np.array(contour.ContourData, float).reshape(-1, 3)) > 2:
                closed = contour.ContourGeometricType.startswith("CLOSED")
                reference = _reference(_first(contour, "ContourImageSequence"))
                yield Region(names[roi.ReferencedROINumber], points, closed, reference=reference)


def _reference(item: Dataset) -> Reference | None:
    if "ReferencedSOPInstanceUID" not in item:
        return None
    return str(item.ReferencedSOPInstanceUID), int(np.ravel(item.get("ReferencedFrameNumber") or 1)[0]) - 1


def _first(dataset: Dataset, keyword: str) -> Any:
    return next(iter(dataset.get(keyword) or ()), Dataset())
