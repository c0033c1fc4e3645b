"""MR images, one record each, from classic files and from enhanced multi-frame ones alike."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydicom import Dataset

from xstrain.io.dicom.files import Pixels, item, numbers, value

TAGGED = re.compile(r"(?<![a-z])tag|spamm|(?<![a-z])grid", re.IGNORECASE)
NAMES = ("SeriesDescription", "ProtocolName", "SequenceName", "PulseSequenceName", "ScanOptions")
# The functional group that holds each element in an enhanced file
GROUPS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "NominalCardiacTriggerDelayTime": "CardiacSynchronizationSequence",
    "RRIntervalTimeNominal": "CardiacSynchronizationSequence",
    "TemporalPositionIndex": "FrameContentSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
    "FrameType": "MRImageFrameTypeSequence",
    "ComplexImageComponent": "MRImageFrameTypeSequence",
    "EffectiveEchoTime": "MREchoSequence",
    "Tagging": "MRImagingModifierSequence",
}


@dataclass(frozen=True, slots=True)
class Plane:
    """One image: one slice at one time."""

    pixels: Pixels
    index: int  # within its file
    identity: Any  # the same for copies of a file
    kind: tuple[Any, ...]  # what all images of a sequence share
    series: str | None
    number: int | None  # of the series
    description: str
    modality: str | None
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    spacing: tuple[float, ...]  # y, x
    trigger: float | None  # seconds after the R wave
    order: tuple[int, ...]  # where there is no trigger time
    heartbeat: float  # seconds, or 0
    phases: int  # as declared, or 0
    rescale: tuple[float, float]


def modality(header: Dataset) -> str | None:
    """Echo, or the kind of MR that the names in a header suggest."""
    if (scanner := value(header, "Modality")) != "MR":
        return "echo" if scanner == "US" else None
    return "tagged" if TAGGED.search(str([value(header, key) for key in NAMES])) else "cine"


def planes(header: Dataset, pixels: Pixels) -> Iterator[Plane]:
    """The images of a file."""
    shared = value(header, "SharedFunctionalGroupsSequence") or ()
    frames = value(header, "PerFrameFunctionalGroupsSequence") or (None,)
    if len(frames) != pixels.layout["number_of_frames"]:
        raise ValueError(f"its header claims {pixels.layout['number_of_frames']} frames, but describes {len(frames)}.")
    owner = [value(header, key) for key in ("PatientID", "StudyInstanceUID", "SequenceName", "EchoNumbers")]
    identity, instance = value(header, "SOPInstanceUID") or pixels.path, value(header, "InstanceNumber") or 0
    holders = [partial(_holder, header, () if frame is None else (frame, *shared)) for frame in frames]
    # Enhanced files do not number their echoes, and the echo time itself may differ from one slice's file to the next.
    echoes = [value(holder("EffectiveEchoTime"), "EffectiveEchoTime") or 0 for holder in holders]
    echo_times, named = sorted(set(echoes)), modality(header)
    plane = partial(
        Plane,
        pixels=pixels,
        series=value(header, "SeriesInstanceUID"),
        number=value(header, "SeriesNumber"),
        description=str(value(header, "SeriesDescription") or ""),
        phases=int(value(header, "CardiacNumberOfImages") or 0),
    )
    for index, (holder, echo) in enumerate(zip(holders, echoes, strict=True)):

        def first(*keywords: str, holder: Any = holder) -> Any:
            return next((found for key in keywords if (found := value(holder(key), key)) is not None), None)

        position, orientation, spacing = (
            numbers(holder(key), key) for key in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
        )
        placed = len(position) == 3 and len(orientation) == 6 and any(orientation)
        trigger = first("NominalCardiacTriggerDelayTime", "TriggerTime")
        part = (first("FrameType", "ImageType") or ())[2:4], first("ComplexImageComponent"), echo_times.index(echo)
        yield plane(
            index=index,
            identity=(identity, index),
            kind=(*owner, part, pixels.layout["rows"], pixels.layout["columns"], *(round(s, 3) for s in spacing)),
            modality="tagged" if first("Tagging") in ("GRID", "LINE") else named,
            position=position if placed else (),
            orientation=orientation if placed else (),
            spacing=spacing,
            trigger=None if trigger is None else float(trigger) / 1000,
            order=(first("TemporalPositionIndex", "TemporalPositionIdentifier") or 0, instance, index),
            heartbeat=float(first("RRIntervalTimeNominal", "NominalInterval") or 0) / 1000,
            rescale=(float(first("RescaleSlope") or 1), float(first("RescaleIntercept") or 0)),
        )


def _holder(header: Dataset, groups: tuple[Dataset, ...], keyword: str) -> Dataset:
    """Where an element is: in the frame's own functional groups, the shared ones, or the header itself."""
    for group in groups if keyword in GROUPS else ():
        if (found := item(group, GROUPS[keyword])) is not None:
            return found
    return header
