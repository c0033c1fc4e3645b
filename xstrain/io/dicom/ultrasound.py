"""Loops in one file: 2-D ultrasound, and Philips's Cartesian 3-D export."""

from collections.abc import Container, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.pixels import apply_color_lut

from xstrain.io import doppler, screen
from xstrain.io.dicom.header import PHILIPS_SLICE_SPACING, PHILIPS_SLICES, Header, several
from xstrain.io.dicom.images import modality
from xstrain.io.dicom.pixels import Pixels
from xstrain.io.scan import Choice, Scan, warn

CENTIMETRES = 3  # a code of PhysicalUnitsXDirection
TISSUE, DOPPLER = 1, (2, 3, 4)  # codes of RegionDataType; Doppler is colour flow, pulsed or continuous
COLOUR_MODES = 0x0110  # colour and power Doppler, in the bit map that is ImageType's fourth value
SAME_SCALE = 1e-3  # the share by which two regions' spacings may differ
FRAME_TIME = 0x00181063
# The private groups in which vendors hide volumes behind a screenshot, with their creators and the way out
NATIVE_VOLUMES = {
    (0x200D, "Philips US Imaging DD 033"): "Philips's native 3-D format. In QLAB, export it as Cartesian DICOM",
    (0x7FE1, "GEMS_Ultrasound_MovieGroup_001"): "GE's raw format. In EchoPAC, export it as multi-frame DICOM",
    (0x7FE1, "KRETZ_US"): "GE's Kretz format. Convert it to NRRD, as with SlicerHeart",
}


def slices(dataset: Dataset) -> int:
    """The number of slices in each frame."""
    return int(_private(dataset, PHILIPS_SLICES, "<u4") or 1) if PHILIPS_SLICE_SPACING in dataset else 1


def refuse_native_volumes(header: Header, path: Path, frames: int) -> None:
    """Name the recordings that cannot be read, so that they are not taken for stills."""
    if frames > 1 and "PerFrameFunctionalGroupsSequence" in header:
        raise ValueError("enhanced ultrasound volumes are not supported. Export it as NRRD or NIfTI.")
    if frames == 1:
        whole = dcmread(path, defer_size=256, force=True)
        for (group, creator), remedy in NATIVE_VOLUMES.items():
            if creator in whole.private_creators(group):
                raise ValueError(f"it shows one screenshot, and keeps any recording in {remedy}.")


def scan(dataset: Dataset, header: Header, pixels: Pixels, choice: Choice) -> Scan:
    """A loop, calibrated by its regions."""
    pixels.check()
    depth, kind = slices(dataset), modality(header)
    count = pixels.count // depth
    times = frame_times(header, count)
    common: dict[str, Any] = {
        "seekable": not pixels.data.syntax.is_deflated,
        "times": times,
        "r_waves": () if times is None else _r_waves(header, times),
        "modality": kind,
        "declared": True,
    }
    if depth > 1:
        if pixels.bounds or pixels.photometric != "MONOCHROME2":
            raise ValueError("only uncompressed grey 3-D exports can be read. Export it as Cartesian DICOM.")
        steps = _spacing(header, in_cm=True)  # this export is always in cm
        steps |= {"z": 10 * abs(_private(dataset, PHILIPS_SLICE_SPACING, "<f8") or 0)} if steps else {}
        shape, read = (count, depth, *pixels.shape), partial(_read_volumes, pixels, depth)
        return Scan(("time", "z", "y", "x"), shape, pixels.dtype, read, steps=steps, **common)
    (steps, boxes), pixels = _regions(header, pixels), pixels.with_true_colours()
    pictures = partial(_pictures, pixels, _palette(dataset, pixels))
    grey = pixels.photometric.startswith("MONOCHROME")
    flow = kind != "cine" and not grey and doppler.shows_flow(pictures(doppler.sampled(count)))
    height, width = ratio if len(ratio := several(header, "PixelAspectRatio")) == 2 and min(ratio) > 0 else (1, 1)
    return Scan(
        dims=("time", "y", "x"),
        shape=(count, *pixels.shape),
        dtype=pixels.dtype if grey else np.dtype(np.uint8),
        read=partial(screen.read, pictures, count, boxes, choice.blank and (kind or choice.modality) == "echo"),
        steps=steps,
        aspect=width / height,
        doppler=flow or _declares_doppler(header),
        **common,
    )


def frame_times(header: Header, count: int) -> np.ndarray | None:
    """Seconds from the first frame. The cine and display rates are left alone: they are speeds of playback."""
    increments, step = np.array(several(header, "FrameTimeVector")), several(header, "FrameTime")
    increments = increments[1:] if len(increments) == count else increments  # the first should be 0, but may not be
    if len(increments) > 3 and np.allclose(
        increments / increments[0].clip(1e-9), 1 + np.arange(len(increments)), rtol=0.2
    ):
        increments = np.diff(increments, prepend=0)  # some converters list the times themselves
    listed = len(increments) == count - 1 and (increments > 0).all()
    if step and step[0] > 0 and (not listed or header.get("FrameIncrementPointer") == FRAME_TIME):
        return np.arange(count) * step[0] / 1000
    return np.append(0, increments.cumsum()) / 1000 if listed else None


def _r_waves(header: Header, times: np.ndarray) -> tuple[float, ...]:
    offsets = [offset / 1000 for offset in several(header, "RWaveTimeVector")]
    frames = [int(frame) - 1 for frame in several(header, "RWavePointer") if 1 <= frame <= len(times)]
    return tuple(sorted({*filter(np.isfinite, offsets)} or {*times[frames].tolist()}))


def _regions(header: Header, pixels: Pixels) -> tuple[dict[str, float], list[screen.Box]]:
    """The spacing of the first 2-D region, and the extent of each that shows tissue at that scale, as in biplane."""
    regions = header.get("SequenceOfUltrasoundRegions") or ()
    flat = [region for region in regions if region.get("RegionSpatialFormat") == 1 and _spacing(region)]
    if not flat:
        steps = _spacing(header) or dict(zip("yx", several(header, "PixelSpacing"), strict=False))
        placeholder = set(steps.values()) == {1} and header.get("Modality") != "MR"  # converters fill it in
        return {} if placeholder else steps, []
    tissue = [region for region in flat if region.get("RegionDataType") == TISSUE]
    first = (tissue or flat)[0]  # colour Doppler may list its own region alone, which has the scale of what it covers
    rows, columns = pixels.shape
    if not _fits(box := _box(first), rows, columns):
        warn(
            f"The ultrasound region of {pixels.path.name} ends at ({box[1].stop - 1}, {box[0].stop - 1}), which does "
            f"not fit its image of {columns} × {rows}. It was probably resized, so its spacing is not used. Pass "
            "spacing= in mm."
        )
        return {}, []
    steps = _spacing(first)
    alike = [region for region in tissue if np.allclose([*_spacing(region).values()], [*steps.values()], SAME_SCALE)]
    if len(alike) < len(tissue):
        warn(
            f"{pixels.path.name} shows tissue at several scales. The spacing is that of its first region, and those "
            "at other scales are blanked. To measure one of them, pass blank=False and its spacing= in mm."
        )
    return steps, [box for box in map(_box, alike) if _fits(box, rows, columns)]


def _box(region: Header) -> screen.Box:
    left, top, right, bottom = (region.get(f"RegionLocation{end}") or 0 for end in ("MinX0", "MinY0", "MaxX1", "MaxY1"))
    return slice(top, bottom + 1), slice(left, right + 1)


def _fits(box: screen.Box, *shape: int) -> bool:
    """Many scanners count one past the last pixel."""
    return all(side.start < side.stop - 1 <= size for side, size in zip(box, shape, strict=True))


def _spacing(region: Header, in_cm: bool = False) -> dict[str, float]:
    """In mm. A negative step only says that the scanner's own axis runs the other way on the screen."""
    steps = {dim: 10.0 * abs(region.get(f"PhysicalDelta{dim.upper()}") or 0) for dim in "yx"}
    metric = in_cm or all(region.get(f"PhysicalUnits{dim}Direction") == CENTIMETRES for dim in "XY")
    return steps if metric and all(0 < step < np.inf for step in steps.values()) else {}


def _declares_doppler(header: Header) -> bool:
    modes = "".join(mode or "" for mode in several(header, "ImageType")[3:4])
    regions = header.get("SequenceOfUltrasoundRegions", ())
    in_colour = header.get("Modality") == "US" and modes.isdigit() and int(modes, 16) & COLOUR_MODES
    return bool(in_colour) or any(region.get("RegionDataType") in DOPPLER for region in regions)


def _private(dataset: Dataset, tag: int, dtype: str) -> Any:
    found = dataset[tag].value if tag in dataset else None
    return np.frombuffer(found, dtype)[0] if isinstance(found, bytes) else found  # implicit VR leaves it undecoded


def _palette(dataset: Dataset, pixels: Pixels) -> np.ndarray | None:
    """The YCbCr of each stored value."""
    if pixels.photometric != "PALETTE COLOR":
        return None
    if "RedPaletteColorLookupTableDescriptor" not in dataset:
        raise ValueError("its photometric interpretation is PALETTE COLOR, but it has no palette. Export it again.")
    colours = apply_color_lut(np.arange(2 ** pixels.layout["bits_allocated"], dtype=pixels.dtype), dataset)[:, :3]
    return screen.from_rgb((colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[None])[0]


def _pictures(
    pixels: Pixels, palette: np.ndarray | None, indices: Sequence[int], in_colour: Container[int] | None = None
) -> Iterator[np.ndarray]:
    for picture in pixels.pictures(indices, in_colour):
        if palette is not None:
            yield palette.take(picture, axis=0)
        elif picture.ndim == 2:
            yield pixels.positive(picture)
        else:
            if picture.itemsize > 1:
                picture = (picture >> max(pixels.layout["bits_stored"] - 8, 0)).astype(np.uint8)
            yield picture if pixels.photometric.startswith("YBR") else screen.from_rgb(picture)


def _read_volumes(pixels: Pixels, depth: int, run: slice) -> np.ndarray:
    volumes = pixels.stacked(depth)
    return np.stack(list(volumes.pictures(range(volumes.count)[run])))
