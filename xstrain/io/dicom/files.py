"""One DICOM file: the few elements that are needed, and where its pixels are. Its header is parsed once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import repeat
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pydicom
from pydicom import uid
from pydicom.datadict import dictionary_VR, tag_for_keyword
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.encaps import parse_basic_offsets, parse_fragments
from pydicom.filereader import read_partial
from pydicom.multival import MultiValue
from pydicom.pixels import get_decoder
from pydicom.tag import BaseTag
from pydicom.values import convert_value

from xstrain.io.raw import Block
from xstrain.io.scan import require_bytes

PIXEL_DATA = 0x7FE00010
END_OF_FRAGMENTS = b"\xfe\xff\xdd\xe0"
COMPRESSION_LIMIT = 10_000  # a black frame shrinks less
LAYOUT = {
    "rows": "Rows",
    "columns": "Columns",
    "samples_per_pixel": "SamplesPerPixel",
    "bits_allocated": "BitsAllocated",
    "bits_stored": "BitsStored",
    "pixel_representation": "PixelRepresentation",
    "photometric_interpretation": "PhotometricInterpretation",
    "planar_configuration": "PlanarConfiguration",
}


@dataclass(frozen=True)
class Pixels:
    """All that decoding takes. Unlike the header it names no patient, so it may travel to dask's workers."""

    path: Path
    syntax: uid.UID
    offset: int
    length: int
    layout: dict[str, Any]

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(f"{'ui'[self.layout['pixel_representation']]}{max(self.layout['bits_allocated'] // 8, 1)}")

    @property
    def plain(self) -> bool:
        """Whether the file holds one whole number for each pixel, as memory does."""
        uncompressed = self.syntax in (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
        whole_bytes = 0 < self.layout["bits_stored"] <= self.layout["bits_allocated"] == 8 * self.dtype.itemsize
        return uncompressed and whole_bytes and self.layout["samples_per_pixel"] == 1

    def check(self, slices: int = 1) -> None:
        """Refuse a file that cannot be decoded, or cannot hold what its header claims."""
        _require_decodable(self.syntax)
        frames, rows, columns = (self.layout[key] for key in ("number_of_frames", "rows", "columns"))
        shape = (frames, rows, columns) if slices == 1 else (frames, slices, rows, columns)
        subsampled = self.layout["photometric_interpretation"] == "YBR_FULL_422"
        itemsize = self.dtype.itemsize * (2 if subsampled else self.layout["samples_per_pixel"])
        stored = self.path.stat().st_size - self.offset
        if not (self.syntax.is_encapsulated or self.syntax.is_deflated):
            require_bytes(shape, itemsize, min(stored, self.length))
            return
        whole = self.syntax.is_deflated or self._fragments() >= frames
        require_bytes(shape, itemsize, stored * COMPRESSION_LIMIT * whole)

    def array(self, run: slice = slice(None), slices: int = 1) -> np.ndarray:
        """A run of frames of plain pixels. The slices of a volume follow one another along the rows."""
        frames, rows, columns = (self.layout[key] for key in ("number_of_frames", "rows", "columns"))
        values = Block(self.path, self.offset, (frames, slices * rows, columns), self.dtype).read(run)
        if unused := self.layout["bits_allocated"] - self.layout["bits_stored"]:
            values <<= unused  # they may hold anything (PS3.5, 8.1.1)
            values >>= unused
        return values

    def frames(self) -> Iterator[tuple[np.ndarray, str]]:
        """Each frame as it is stored, and its colour space, which a JPEG stream may know better than the header."""
        if self.plain:
            yield from zip(self.array(), repeat(self.layout["photometric_interpretation"]))
            return
        decoder = get_decoder(self.syntax)
        if not decoder.is_available:
            raise ImportError(f"{self.path} is in {self.syntax.name}. Install one of: {decoder.missing_dependencies}")
        with self.path.open("rb") as file:
            file.seek(self.offset)
            source = pydicom.dcmread(self.path) if self.syntax.is_deflated else file
            options = {"raw": True, "pixel_keyword": "PixelData", **self.layout}
            decoded: Iterator[tuple[np.ndarray, Any]] = decoder.iter_array(source, **options)
            if self.layout["photometric_interpretation"] == "YBR_FULL_422" and not self.syntax.is_encapsulated:
                # pydicom 3.0's iterator forgets the subsampling after the first frame.
                decoded = (decoder.as_array(source, index=n, **options) for n in range(options["number_of_frames"]))
            for frame, found in decoded:
                yield frame, str(found["photometric_interpretation"])

    def _fragments(self) -> int:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            parse_basic_offsets(file)
            count, starts = parse_fragments(file)
            if count:
                file.seek(starts[-1] + 4)
                file.seek(int.from_bytes(file.read(4), "little"), 1)
            return count if file.read(4) == END_OF_FRAGMENTS else 0


def is_dicom(file: BinaryIO) -> bool:
    """Whether a file has the DICOM preamble or, as old ones do, starts straight away with group 2 or 8."""
    start = file.read(132)
    file.seek(0)
    return start[128:] == b"DICM" or (start[:2] in (b"\x02\x00", b"\x08\x00") and start[3:4] == b"\x00")


def read(path: Path, file: BinaryIO) -> tuple[pydicom.Dataset, Pixels | None]:
    """A file's header, and its pixels if it is an image."""
    found: list[tuple[str | None, int]] = []

    def at_pixels(tag: BaseTag, representation: str | None, length: int) -> bool:
        if reached := int.__eq__(tag, PIXEL_DATA):  # a tag's own comparison is slow, and this runs for every element
            found.append((representation, length))
        return reached

    header = read_partial(file, at_pixels, force=True)
    if not found:
        return header, None
    (representation, length), (implicit, _) = found[-1], header.original_encoding
    plain = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    syntax = header.file_meta.get("TransferSyntaxUID") or plain
    layout = {option: found for option, key in LAYOUT.items() if (found := value(header, key)) is not None}
    if missing := [key for option, key in LAYOUT.items() if option not in layout and key != "PlanarConfiguration"]:
        raise ValueError(f"its header lacks {', '.join(missing)}.")
    layout |= {"number_of_frames": int(value(header, "NumberOfFrames") or 1), "pixel_vr": representation or "OW"}
    offset = 0 if syntax == uid.DeflatedExplicitVRLittleEndian else file.tell() + (8 if implicit else 12)
    return header, Pixels(path, syntax, offset, length, layout)


def _require_decodable(syntax: uid.UID) -> None:
    try:
        get_decoder(syntax)
    except NotImplementedError:
        raise ValueError(
            f"its pixels are encoded as {syntax.name}, which cannot be decoded. Export it uncompressed, as JPEG or "
            "RLE, or as a video file."
        ) from None


def value(header: pydicom.Dataset, keyword: str) -> Any:
    """An element's value, with a tuple for several and None for an absent or empty one."""
    tag, representation = _entry(keyword)
    element = header._dict.get(tag)  # pydicom's public lookup costs more than reading the file
    if isinstance(element, RawDataElement) and representation != "SQ":
        return _converted(tag, representation, element.value, element.is_little_endian)
    return None if element is None else _plain(header[tag].value)


def item(header: pydicom.Dataset, keyword: str) -> pydicom.Dataset | None:
    """The first item of a short sequence, such as a functional group, which most frames repeat byte for byte."""
    element = header._dict.get(_entry(keyword)[0])
    items = _items(element._replace(value_tell=0)) if isinstance(element, RawDataElement) else element and element.value
    return items[0] if items else None


def numbers(header: pydicom.Dataset, keyword: str) -> tuple[float, ...]:
    """An element's numbers, however many there are."""
    found = value(header, keyword)
    return () if found is None else tuple(map(float, found)) if isinstance(found, tuple) else (float(found),)


@cache
def _entry(keyword: str) -> tuple[BaseTag, str]:
    tag = BaseTag(tag_for_keyword(keyword) or 0)
    return tag, dictionary_VR(tag)


@lru_cache(maxsize=1024)
def _items(element: RawDataElement) -> Any:
    return convert_raw_data_element(element).value


@lru_cache(maxsize=1024)  # the files of a series repeat nearly every value
def _converted(tag: BaseTag, representation: str, content: bytes | None, little_endian: bool) -> Any:
    if not content:
        return None
    if representation in ("UI", "LO", "SH"):  # only compared, and anonymisers often leave them invalid
        return content.rstrip(b"\0 ").decode(errors="replace") or None
    return _plain(
        convert_value(
            representation, RawDataElement(tag, representation, len(content), content, 0, False, little_endian)
        )
    )


def _plain(found: Any) -> Any:
    return tuple(found) or None if isinstance(found, list | MultiValue) else None if found == "" else found
