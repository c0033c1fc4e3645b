"""Finding the sequences among DICOM files."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from xstrain.io.dicom import cine, header, ultrasound
from xstrain.io.dicom.images import Image, images, modality
from xstrain.io.dicom.pixels import Pixels
from xstrain.io.dicom.stacks import Stack, stacks
from xstrain.io.scan import Choice, Entry, Unreadable, UnreadableFileError, reading


def search(paths: Iterable[Path], choice: Choice) -> tuple[list[Entry], Unreadable]:
    """The sequences in these files, in the order of acquisition, and the files that cannot be read."""
    found, unreadable = contents(paths, choice)
    loops = [part for part in found if isinstance(part, Entry)]
    series = map(_stack, stacks(part for part in found if isinstance(part, Image)))
    return sorted([*loops, *series], key=lambda entry: (entry.number, entry.order)), unreadable


def contents(paths: Iterable[Path], choice: Choice) -> tuple[list[Entry | Image], Unreadable]:
    """The loops and the single images in these files, and the files that cannot be read."""
    found: list[Entry | Image] = []
    unreadable = {}
    for path in paths:
        try:
            with reading(path):
                found += _contents(path, choice)
        except UnreadableFileError as error:
            unreadable[path] = error
    return found, unreadable


def _contents(path: Path, choice: Choice) -> Iterator[Entry | Image]:
    dataset, data = header.read(path)
    elements = header.values(dataset)
    if data is None:
        kind = dataset.file_meta.get("MediaStorageSOPClassUID")
        expected = "Rows" in elements or ("Image Storage" in kind.name if kind else not elements)
        if expected and not any(keyword in dataset for keyword in header.OTHER_DATA):
            raise ValueError("it ends before its pixels. It is truncated.")
        return
    if elements.get("Modality") in ("SEG", "RTDOSE"):
        return
    slices = ultrasound.slices(dataset)
    pixels, ultrasonic = Pixels.of(path, elements, data, slices), elements.get("Modality") == "US"
    frames = max(pixels.claimed, pixels.count) // slices
    if ultrasonic:
        ultrasound.refuse_native_volumes(elements, path, frames)
    if frames > 1 and "PerFrameFunctionalGroupsSequence" not in elements:
        times = ultrasound.frame_times(elements, frames) if frames <= pixels.count else None
        yield Entry(
            path=path,
            shape=(frames, slices, *pixels.shape),
            scan=partial(ultrasound.scan, dataset, elements, pixels, choice),
            description=elements.get("SeriesDescription", ""),
            modality=modality(elements),
            duration=np.nan if times is None else times[-1],
            number=elements.get("SeriesNumber", 0),
            order=(elements.get("InstanceNumber", 0),),
            patient=elements.get("PatientID"),
        )
    elif not ultrasonic:
        yield from images(elements, pixels)


def _stack(stack: Stack) -> Entry:
    first = min((frames[0] for frames in stack), key=lambda image: (image.number or 0, image.order))
    frames, duration = cine.extent(stack)
    return Entry(
        path=first.pixels.path,
        shape=(frames, len(stack), *first.pixels.shape),
        scan=partial(cine.scan, stack),
        description=first.description,
        modality=first.modality,
        duration=duration,
        number=first.number or 0,
        order=first.order,
        patient=first.patient,
    )
