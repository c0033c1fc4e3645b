"""Loops in one file: 2-D ultrasound, and Philips's Cartesian 3-D export."""

from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.pixels import apply_color_lut

from xstrain.io import screen
from xstrain.io.dicom.files import Pixels, numbers, value
from xstrain.io.dicom.planes import modality
from xstrain.io.scan import Scan, warn

CENTIMETRES = 3  # a code of PhysicalUnitsXDirection
TISSUE = 1  # a code of RegionDataType
SAME_SCALE = 1e-3  # the share by which two regions' spacings may differ
FRAME_TIME = 0x00181063
PHILIPS_SLICES, PHILIPS_SLICE_SPACING = 0x30011001, 0x30011003


def slices(header: Dataset) -> int:
    """The number of slices in each frame."""
    return int(_private(header, PHILIPS_SLICES, "<u4") or 1) if PHILIPS_SLICE_SPACING in header else 1


def scan(header: Dataset, pixels: Pixels, blank: bool) -> Scan:
    """A loop, calibrated by its regions."""
    depth, kind = slices(header), modality(header)
    pixels.check(depth)
    count, rows, columns = (pixels.layout[key] for key in ("number_of_frames", "rows", "columns"))
    times = frame_times(header, count)
    common: dict[str, Any] = {
        "times": times,
        "r_waves": () if times is None else _r_waves(header, times),
        "modality": kind,
        "declared": True,
    }
    if depth > 1:
        if not pixels.plain:
            raise ValueError("only uncompressed grey 3-D exports can be read. Export it as Cartesian DICOM.")
        steps = _spacing(header, in_cm=True)  # this export is always in cm
        steps |= {"z": 10 * abs(_private(header, PHILIPS_SLICE_SPACING, "<f8") or 0)} if steps else {}
        read = partial(pixels.array, slices=depth)
        return Scan(("time", "z", "y", "x"), (count, depth, rows, columns), pixels.dtype, read, True, steps, **common)
    steps, boxes = _regions(header, pixels)
    palette = _palette(header, pixels)
    dtype = pixels.dtype if palette is None and pixels.layout["samples_per_pixel"] == 1 else np.dtype(np.uint8)
    read = partial(_read_loop, pixels, palette, boxes, blank and kind == "echo")
    height, width = ratio if len(ratio := numbers(header, "PixelAspectRatio")) == 2 and min(ratio) > 0 else (1, 1)
    shape = (count, rows, columns)
    return Scan(("time", "y", "x"), shape, dtype, read, steps=steps, aspect=width / height, **common)


def frame_times(header: Dataset, count: int) -> np.ndarray | None:
    """Seconds from the first frame. The cine and display rates are left alone: they are speeds of playback."""
    increments, step = np.array(numbers(header, "FrameTimeVector")), numbers(header, "FrameTime")
    increments = increments[1:] if len(increments) == count else increments  # the first should be 0, but may not be
    listed = len(increments) == count - 1 and (increments > 0).all()
    if step and step[0] > 0 and (not listed or value(header, "FrameIncrementPointer") == FRAME_TIME):
        return np.arange(count) * step[0] / 1000
    return np.append(0, increments.cumsum()) / 1000 if listed else None


def _r_waves(header: Dataset, times: np.ndarray) -> tuple[float, ...]:
    offsets = [offset / 1000 for offset in numbers(header, "RWaveTimeVector")]
    frames = [int(frame) - 1 for frame in numbers(header, "RWavePointer") if 1 <= frame <= len(times)]
    return tuple(sorted({*filter(np.isfinite, offsets)} or {*times[frames].tolist()}))


def _regions(header: Dataset, pixels: Pixels) -> tuple[dict[str, float], list[screen.Box]]:
    """The spacing of the first 2-D region, and the extent of each that shows tissue at that scale, as in biplane."""
    regions = value(header, "SequenceOfUltrasoundRegions") or ()
    flat = [region for region in regions if value(region, "RegionSpatialFormat") == 1 and _spacing(region)]
    if not flat:
        steps = _spacing(header) or dict(zip("yx", numbers(header, "PixelSpacing"), strict=False))
        placeholder = set(steps.values()) == {1} and value(header, "Modality") != "MR"  # converters fill it in
        return {} if placeholder else steps, []
    tissue = [region for region in flat if value(region, "RegionDataType") == TISSUE]
    first = (tissue or flat)[0]  # colour Doppler may list its own region alone, which has the scale of what it covers
    rows, columns = pixels.layout["rows"], pixels.layout["columns"]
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


def _box(region: Dataset) -> screen.Box:
    left, top, right, bottom = (
        value(region, f"RegionLocation{end}") or 0 for end in ("MinX0", "MinY0", "MaxX1", "MaxY1")
    )
    return slice(top, bottom + 1), slice(left, right + 1)


def _fits(box: screen.Box, *shape: int) -> bool:
    """Many scanners count one past the last pixel."""
    return all(side.start < side.stop - 1 <= size for side, size in zip(box, shape, strict=True))


def _spacing(region: Dataset, in_cm: bool = False) -> dict[str, float]:
    """In mm. A negative step only says that the scanner's own axis runs the other way on the screen."""
    steps = {dim: 10.0 * abs(value(region, f"PhysicalDelta{dim.upper()}") or 0) for dim in "yx"}
    metric = in_cm or all(value(region, f"PhysicalUnits{dim}Direction") == CENTIMETRES for dim in "XY")
    return steps if metric and all(0 < step < np.inf for step in steps.values()) else {}


def _private(header: Dataset, tag: int, dtype: str) -> Any:
    found = header[tag].value if tag in header else None
    return np.frombuffer(found, dtype)[0] if isinstance(found, bytes) else found  # implicit VR leaves it undecoded


def _palette(header: Dataset, pixels: Pixels) -> np.ndarray | None:
    """The 8-bit RGB of each stored value."""
    if pixels.layout["photometric_interpretation"] != "PALETTE COLOR":
        return None
    colours = apply_color_lut(np.arange(2 ** pixels.layout["bits_allocated"], dtype=pixels.dtype), header)[:, :3]
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)


def _read_loop(
    pixels: Pixels, palette: np.ndarray | None, boxes: list[screen.Box], blank: bool, run: slice
) -> np.ndarray:
    if pixels.plain and pixels.layout["photometric_interpretation"] == "MONOCHROME2":
        return screen.cleaned(pixels.array(), blank=blank, boxes=boxes)[run]
    decoded = pixels.frames()
    first, space = next(decoded)
    frames: Any = chain([first], (frame for frame, _ in decoded))
    bits = pixels.layout["bits_stored"]
    if palette is not None:
        frames = (palette.take(frame, axis=0) for frame in frames)
    elif space == "MONOCHROME1":
        frames = (2**bits - 1 - frame for frame in frames)
    elif first.ndim == 3 and first.itemsize > 1:
        frames = ((frame >> max(bits - 8, 0)).astype(np.uint8) for frame in frames)
    count = pixels.layout["number_of_frames"]
    return screen.tissue(frames, count, blank=blank, boxes=boxes, ybr=space.startswith("YBR"))[run]
