"""The few elements of a DICOM header that are needed, as plain values. Each file's header is parsed once."""

from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from pydicom import Dataset, uid
from pydicom.charset import decode_bytes, default_encoding
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.filereader import read_partial
from pydicom.multival import MultiValue
from pydicom.tag import Tag

Header = dict[str, Any]  # by keyword; several values are a tuple, and a sequence is a tuple of headers

SMALL_FILE = 2**20  # bytes
PIXEL_DATA = 0x7FE00010
PHILIPS_SLICES, PHILIPS_SLICE_SPACING = 0x30011001, 0x30011003
OTHER_DATA = ("FloatPixelData", "DoubleFloatPixelData", "SpectroscopyData")  # of maps and spectra, which have rows too
_PALETTE = [table + channel for table in (0x00281101, 0x00281201, 0x00281221) for channel in range(3)]
_NEEDED = """
    PatientID StudyInstanceUID SeriesInstanceUID SOPInstanceUID SeriesNumber InstanceNumber Modality ImageType
    SeriesDescription ProtocolName SequenceName PulseSequenceName ScanOptions EchoNumbers

    Rows Columns SamplesPerPixel BitsAllocated BitsStored PixelRepresentation PhotometricInterpretation
    PlanarConfiguration NumberOfFrames RescaleSlope RescaleIntercept
    ImagePositionPatient ImageOrientationPatient PixelSpacing PixelAspectRatio

    TriggerTime NominalInterval CardiacNumberOfImages TemporalPositionIdentifier TriggerSourceOrType
    CardiacSignalSource CardiacSynchronizationTechnique
    FrameTime FrameTimeVector FrameIncrementPointer RWaveTimeVector RWavePointer

    SequenceOfUltrasoundRegions RegionSpatialFormat RegionDataType PhysicalDeltaX PhysicalDeltaY
    PhysicalUnitsXDirection PhysicalUnitsYDirection
    RegionLocationMinX0 RegionLocationMinY0 RegionLocationMaxX1 RegionLocationMaxY1

    SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence PlanePositionSequence PlaneOrientationSequence
    PixelMeasuresSequence CardiacSynchronizationSequence NominalCardiacTriggerDelayTime RRIntervalTimeNominal
    FrameContentSequence TemporalPositionIndex PixelValueTransformationSequence MRImageFrameTypeSequence FrameType
    ComplexImageComponent MREchoSequence EffectiveEchoTime MRImagingModifierSequence Tagging
"""
_KEYWORDS = {tag_for_keyword(keyword): keyword for keyword in _NEEDED.split()}
_TAGS: Any = [*_KEYWORDS, *map(tag_for_keyword, OTHER_DATA), *_PALETTE, PHILIPS_SLICES, PHILIPS_SLICE_SPACING]


class PixelData(NamedTuple):
    """Where a file's pixels are, and how they are encoded."""

    syntax: uid.UID
    offset: int
    length: int
    representation: str


def read(path: Path) -> tuple[Dataset, PixelData | None]:
    """The needed part of a file's header, and its pixel data if it has any."""
    found: list[tuple[str | None, int]] = []

    def at_pixels(tag: int, representation: str | None, length: int) -> bool:
        if reached := int(tag) == PIXEL_DATA:  # a tag's own comparison is slow, and this runs for every element
            found.append((representation, length))
        return reached

    # pydicom asks for the position at every element, which in a file on disk is a system call.
    with BytesIO(path.read_bytes()) if path.stat().st_size < SMALL_FILE else path.open("rb") as file:
        dataset, position = read_partial(file, at_pixels, force=True, specific_tags=_TAGS), file.tell()
    if not found:
        return dataset, None
    representation, length = found[-1]
    implicit = representation is None  # whatever the transfer syntax says
    plain = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    syntax = dataset.file_meta.get("TransferSyntaxUID") or plain
    offset = 0 if syntax == uid.DeflatedExplicitVRLittleEndian else position + (8 if implicit else 12)
    return dataset, PixelData(syntax, offset, length, representation or "OW")


def values(dataset: Dataset) -> Header:
    """The needed elements of a data set, without the empty ones."""
    header, named = {}, dataset.original_character_set or default_encoding
    charsets = (named,) if isinstance(named, str) else tuple(named)
    for element in dataset.values():
        if keyword := _KEYWORDS.get(int(element.tag)):
            if isinstance(element, RawDataElement):
                encoding = element.is_implicit_VR, element.is_little_endian
                value = _converted(int(element.tag), element.value, encoding, element.VR, charsets)
            else:
                value = _plain(element.VR, element.value)
            if value is not None:
                header[keyword] = value
    return header


def several(header: Header, keyword: str) -> tuple[Any, ...]:
    """An element's values, however many there are."""
    found = header.get(keyword, ())
    return found if isinstance(found, tuple) else (found,)


def frame_headers(header: Header) -> list[Header]:
    """Each frame's elements: those of its own functional groups, over the shared ones, over the file's."""

    def flat(groups: Header) -> Header:
        return {key: value for group in groups.values() if isinstance(group, tuple) for key, value in group[0].items()}

    if "PerFrameFunctionalGroupsSequence" not in header:
        return [header]
    shared = header | flat(header.get("SharedFunctionalGroupsSequence", ({},))[0])
    return [shared | flat(groups) for groups in header["PerFrameFunctionalGroupsSequence"]]


@lru_cache(maxsize=4096)  # the files of a series, and the frames of a file, repeat nearly every value
def _converted(
    tag: int, content: bytes | None, encoding: tuple[bool, bool], written_as: str | None, charsets: tuple[str, ...]
) -> Any:
    if not content:
        return None
    if dictionary_VR(tag) in ("UI", "LO", "SH"):  # only compared or shown, and anonymisers often leave them invalid
        return decode_bytes(content.rstrip(b"\0 "), charsets, set()) or None
    element = convert_raw_data_element(RawDataElement(Tag(tag), written_as, len(content), content, 0, *encoding))
    return _plain(element.VR, element.value)


def _plain(representation: str, value: Any) -> Any:
    if representation == "SQ":
        return tuple(map(values, value)) or None
    if isinstance(value, list | MultiValue):
        parts = tuple(_plain(representation, part) for part in value)
        return (parts or None) if representation == "CS" or None not in parts else None
    if representation in ("DS", "IS"):  # pydicom leaves what is no number as text
        return None if isinstance(value, str | None) else float(value) if representation == "DS" else int(value)
    return None if value == "" else value
