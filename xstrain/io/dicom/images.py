"""MR images, one record each, from classic files and from enhanced multi-frame ones alike."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from xstrain.io.dicom.header import Header, frame_headers, several
from xstrain.io.dicom.pixels import Pixels

NAMES = ("SeriesDescription", "ProtocolName", "SequenceName", "PulseSequenceName", "ScanOptions")
# "tag" as a word, or as part of one in CamelCase or capitals, but not as in "stage" or "voltage"
TAGGED = re.compile(r"(?i:(?<![a-z])(tag|grid)|spamm|tag+(ing|ed)|(cine|line|grid|myo|fast)tag)|Tag(?!e)|Grid|TAG(?!E)")
GATING = ("ScanOptions", "CardiacSignalSource", "TriggerSourceOrType")
PULSE = re.compile(r"\b(PPG|PG|PP|PPU|PULSE\w*|PLETH\w*|PERIPH\w*)\b", re.IGNORECASE)
SEGMENTS = re.compile(r"_\d+$")  # Siemens ends a sequence's name with a number that follows the heart rate


@dataclass(frozen=True, slots=True)
class Image:
    """One slice at one time."""

    pixels: Pixels
    index: int  # within its file
    instance: str  # the same for copies of a file
    kind: tuple[Any, ...]  # what all images of a sequence share
    patient: str | None
    study: str | None
    series: str | None
    number: int | None  # of the series
    description: str
    modality: str | None
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    spacing: tuple[float, ...]  # y, x
    trigger: float | None  # seconds after the trigger
    ecg_gated: bool  # whether the trigger is the R wave, and not the pulse at a finger
    order: tuple[int, ...]  # of acquisition
    heartbeat: float  # seconds, or 0
    phases: int  # as declared, or 0
    rescale: tuple[float, float]

    @property
    def axes(self) -> np.ndarray:
        """The directions of x, y and z in the patient, as rows."""
        across, down = np.reshape(self.orientation or (1, 0, 0, 0, 1, 0), (2, 3))
        directions = np.array([across, down, np.cross(across, down)], float)
        return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def modality(header: Header) -> str | None:
    """Echo, or the kind of MR that a header's names suggest."""
    if (scanner := header.get("Modality")) != "MR":
        return "echo" if scanner == "US" else None
    return "tagged" if header.get("Tagging") in ("GRID", "LINE") or _mentions(TAGGED, header, NAMES) else "cine"


def images(header: Header, pixels: Pixels) -> Iterator[Image]:
    """The images of a file."""
    frames = frame_headers(header)
    if len(frames) != pixels.claimed:
        raise ValueError(f"its header claims {pixels.claimed} frames, but describes {len(frames)}.")
    # Enhanced files do not number their echoes, and the echo time itself may differ from one slice's file to the next.
    echo_times = sorted({frame.get("EffectiveEchoTime", 0) for frame in frames})
    sequence = SEGMENTS.sub("", header.get("SequenceName", "")), header.get("EchoNumbers")
    for index, frame in enumerate(frames):
        position, orientation, spacing = (
            several(frame, keyword) for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
        )
        placed = len(position) == 3 and len(orientation) == 6 and any(orientation)
        trigger = frame.get("NominalCardiacTriggerDelayTime", frame.get("TriggerTime"))
        part = (several(frame, "FrameType") or several(frame, "ImageType"))[2:4], frame.get("ComplexImageComponent")
        echo = echo_times.index(frame.get("EffectiveEchoTime", 0))
        phase = frame.get("TemporalPositionIndex") or frame.get("TemporalPositionIdentifier", 0)
        yield Image(
            pixels=pixels,
            index=index,
            instance=header.get("SOPInstanceUID") or str(pixels.path),
            kind=(sequence, part, echo, pixels.shape, *(round(step, 3) for step in spacing)),
            patient=header.get("PatientID"),
            study=header.get("StudyInstanceUID"),
            series=header.get("SeriesInstanceUID"),
            number=header.get("SeriesNumber"),
            description=header.get("SeriesDescription", ""),
            modality=modality(frame),
            position=position if placed else (),
            orientation=orientation if placed else (),
            spacing=spacing,
            trigger=None if trigger is None else trigger / 1000,
            ecg_gated=not _mentions(PULSE, frame, GATING) and header.get("CardiacSynchronizationTechnique") != "NONE",
            order=(phase, header.get("InstanceNumber", 0), index),
            heartbeat=(frame.get("RRIntervalTimeNominal") or frame.get("NominalInterval", 0)) / 1000,
            phases=header.get("CardiacNumberOfImages", 0),
            rescale=(frame.get("RescaleSlope") or 1, frame.get("RescaleIntercept", 0)),
        )


def _mentions(pattern: re.Pattern[str], header: Header, keywords: tuple[str, ...]) -> bool:
    return _found(pattern, tuple(header.get(keyword) for keyword in keywords))


@lru_cache
def _found(pattern: re.Pattern[str], values: tuple[Any, ...]) -> bool:
    return bool(pattern.search(str([value for value in values if value])))
