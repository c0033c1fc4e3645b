"""The pixel data of a DICOM file. Where it disagrees with its header on frames or sampling, it is believed."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate, generate_fragments, parse_basic_offsets, parse_fragments
from pydicom.pixels import get_decoder

from xstrain.io.dicom import colour
from xstrain.io.dicom.header import Header, PixelData
from xstrain.io.scan import require_bytes, warn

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
}


@dataclass(frozen=True)
class Pixels:
    """All that decoding takes. Unlike the header it names no patient, so it may travel to dask's workers."""

    path: Path
    data: PixelData
    layout: dict[str, Any]  # as pydicom's decoders take it
    claimed: int  # pictures, by the header
    count: int  # whole pictures in the file
    bounds: tuple[int, ...] = ()  # where each compressed picture starts, and where the last ends
    spare: int = 0  # bytes after the last whole picture, if uncompressed

    @classmethod
    def of(cls, path: Path, header: Header, data: PixelData, slices: int = 1) -> "Pixels":
        """The pixels of a file whose frames have `slices` pictures each."""
        if missing := [keyword for keyword in LAYOUT.values() if keyword not in header]:
            raise ValueError(f"its header lacks {', '.join(missing)}.")
        layout = {option: header[keyword] for option, keyword in LAYOUT.items()}
        layout["planar_configuration"] = header.get("PlanarConfiguration", 0)
        claimed = (header.get("NumberOfFrames") or 1) * slices
        if data.syntax.is_transfer_syntax and data.syntax.is_encapsulated:
            bounds = _picture_bounds(path, data.offset)
            layout["photometric_interpretation"] = colour.interpretation(layout, subsampled=False)
            return cls(path, data, layout, claimed, max(len(bounds) - 1, 0), bounds)
        plane = max(layout["rows"] * layout["columns"] * layout["bits_allocated"] // 8, 1)
        # Decompressing a JPEG restores all three samples, but often leaves the header's 4:2:2.
        subsampled = "_422" in layout["photometric_interpretation"] and data.length // (3 * plane) != claimed
        layout["photometric_interpretation"] = colour.interpretation(layout, subsampled)
        size = plane * (2 if subsampled else layout["samples_per_pixel"])
        return cls(path, data, layout, claimed, data.length // size, spare=data.length % size)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(f"{'ui'[self.layout['pixel_representation']]}{max(self.layout['bits_allocated'] // 8, 1)}")

    @property
    def shape(self) -> tuple[int, int]:
        return self.layout["rows"], self.layout["columns"]

    @property
    def photometric(self) -> str:
        return self.layout["photometric_interpretation"]

    def check(self) -> None:
        """Refuse a file that cannot be decoded, or whose pixels cannot be matched with its header."""
        _require_decodable(self.data.syntax)
        stored, claim = self.path.stat().st_size - self.data.offset, (self.claimed, *self.shape)
        if self.data.syntax.is_encapsulated or self.data.syntax.is_deflated:
            require_bytes(claim, self.dtype.itemsize, stored * COMPRESSION_LIMIT * bool(self.count))
        elif stored < self.data.length:
            raise ValueError("it ends before its pixels do. It is truncated.")
        disagreement = f"claims {self.claimed} frames of {claim[1]} × {claim[2]}, but the pixel data holds {self.count}"
        # Uncompressed, a wrong number of samples or bits shows only as a multiple of the right length.
        multiple = not self.bounds and self.count in (2 * self.claimed, 3 * self.claimed)
        if self.count < self.claimed or multiple:
            raise ValueError(
                f"its header {disagreement}. Frames were lost, or its NumberOfFrames, samples per pixel, bits or "
                f"photometric interpretation ({self.photometric}) are wrong. Export it again."
            )
        # Padding is common, but not of a whole line for each frame.
        if self.claimed > 1 and self.spare >= self.claimed * min(self.shape) * self.dtype.itemsize:
            raise ValueError(f"its header {disagreement} and part of another. Its Rows or Columns must be wrong.")
        if self.count > self.claimed:
            warn(f"The header of {self.path.name} {disagreement}. All of them are read.")

    def with_true_colours(self) -> "Pixels":
        """The same, with the colour space and the order of samples that the first picture shows."""
        first = next(self.pictures([0])) if self.layout["samples_per_pixel"] == 3 or self._is_jpeg else None
        if first is None or first.ndim == 2:
            return self
        layout = dict(self.layout)
        if self.photometric != "YBR_FULL_422" and not self.bounds:
            layout["planar_configuration"] = 1 - layout["planar_configuration"]
            other = next(replace(self, layout=layout).pictures([0]))
            first, layout = (other, layout) if colour.is_greyer(other, first) else (first, dict(self.layout))
        ybr = colour.is_ybr(first, declared=self.photometric.startswith("YBR"))
        if ybr != self.photometric.startswith("YBR"):
            layout["photometric_interpretation"] = "YBR_FULL" if ybr else "RGB"
        return replace(self, layout=layout)

    def stacked(self, depth: int) -> "Pixels":
        """The same uncompressed pixels, with the `depth` slices of each volume as one tall picture."""
        return replace(self, layout=self.layout | {"rows": depth * self.shape[0]}, count=self.count // depth)

    def pictures(self, indices: Sequence[int], in_colour: Container[int] | None = None) -> Iterator[np.ndarray]:
        """Pictures with their samples as stored. Those that are not `in_colour` may come as luminance alone."""
        decoder: Any = get_decoder(self.data.syntax)
        if not (decoder.is_available or self._is_jpeg):
            needs = decoder.missing_dependencies
            raise ImportError(f"{self.path} is in {self.data.syntax.name}. Install one of: {needs}")
        options = self.layout | {"pixel_keyword": "PixelData", "pixel_vr": self.data.representation}
        options |= {"raw": True, "validate": False}  # `check` has compared the header with the pixels
        with self.path.open("rb") as file:
            source = pydicom.dcmread(file).PixelData if self.data.syntax.is_deflated else file
            for index in indices:
                if not self.bounds:
                    file.seek(self.data.offset)
                    yield decoder.as_array(source, index=index, number_of_frames=self.count, **options)[0]
                    continue
                file.seek(self.bounds[index])
                stream = b"".join(generate_fragments(file.read(self.bounds[index + 1] - self.bounds[index])))
                if self._is_jpeg:
                    yield self._jpeg(stream, luminance=in_colour is not None and index not in in_colour)
                else:
                    yield decoder.as_array(encapsulate([stream]), number_of_frames=1, **options)[0]

    def positive(self, picture: np.ndarray) -> np.ndarray:
        """A grey picture in which brighter is higher."""
        if self.photometric != "MONOCHROME1":
            return picture
        return ~picture if picture.dtype.kind == "i" else 2 ** self.layout["bits_stored"] - 1 - picture

    @property
    def _is_jpeg(self) -> bool:
        return self.data.syntax == uid.JPEGBaseline8Bit

    def _jpeg(self, stream: bytes, luminance: bool) -> np.ndarray:
        """Pillow is called directly, since luminance takes half the time of colour, and pydicom cannot ask for it."""
        picture: Any = Image.open(BytesIO(stream), formats=["JPEG"])
        if picture.size[::-1] != self.shape:
            sizes = (*self.shape, *picture.size[::-1])
            raise ValueError("its header claims {} rows and {} columns, but its JPEG has {} and {}.".format(*sizes))
        marked_rgb = picture.info.get("adobe_transform") == 0 or bytes(part[0] for part in picture.layer) == b"RGB"
        if luminance and marked_rgb != self.photometric.startswith("YBR"):
            picture.draft("L", None)
        elif not marked_rgb:
            picture.draft("YCbCr", None)  # as stored
        return np.asarray(picture)


def _picture_bounds(path: Path, offset: int) -> tuple[int, ...]:
    """A picture may take several fragments. Only its first starts with the codec's signature. Truncated, none count."""
    with path.open("rb") as file:
        file.seek(offset)
        parse_basic_offsets(file)
        starts, signatures, end = parse_fragments(file)[1], [], offset
        for start in starts:
            file.seek(start + 4)
            end = start + 8 + int.from_bytes(file.read(4), "little")
            signatures.append(file.read(3))
        file.seek(end)
        if not starts or file.read(4) != END_OF_FRAGMENTS:
            return ()
    return (*(start for start, signature in zip(starts, signatures, strict=True) if signature == signatures[0]), end)


def _require_decodable(syntax: uid.UID) -> None:
    try:
        get_decoder(syntax)
    except NotImplementedError:
        raise ValueError(
            f"its pixels are encoded as {syntax.name}, which cannot be decoded. Export it uncompressed, as JPEG or "
            "RLE, or as a video file."
        ) from None
