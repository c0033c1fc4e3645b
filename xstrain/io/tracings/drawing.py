"""Contours and masks in patient coordinates, drawn on the right frame and slices of a sequence."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from skimage.draw import polygon2mask

from xstrain.coordinates import SPACE
from xstrain.geometry.canvas import Canvas
from xstrain.io import formats
from xstrain.io.alignment import on_grid, pose
from xstrain.io.scan import reading
from xstrain.io.tracings import cvi42, slicer
from xstrain.io.tracings.regions import Region, legend, merged, values_of
from xstrain.schema import ATRIUM, CAVITY, MYOCARDIUM, RIGHT_VENTRICLE

OFF_PLANE = 2.0  # mm by which a tracing may miss a single slice

Placed = list[tuple[Region, int]]  # with the index of its slice


def is_tracing(path: Path) -> bool:
    """Whether a file holds contours or DICOM segments, and not a label image."""
    if not path.is_file() or not formats.is_dicom(path):
        return path.suffix.lower() in (*slicer.MARKUPS, *cvi42.ENDINGS)
    from xstrain.io.tracings import dicom

    return dicom.is_tracing(path)


def labels(
    paths: Sequence[Path], like: xr.DataArray, frame: int | None, named: str | None, folder: Path | None
) -> xr.DataArray:
    """The regions in these files that lie on `like` at `frame`, and whose names contain `named`."""
    canvas = Canvas(like.isel({dim: 0 for dim in like.dims if dim not in SPACE}, drop=True), 0)
    regions, phases = _read(paths, folder)
    regions = [region for region in regions if (named or "").casefold() in region.name.casefold()]
    if not regions:
        raise ValueError(f"it has no contours or segments{f' whose name contains {named!r}' if named else ''}.")
    placed = [(region, index) for region in regions if (index := _slice_of(region, canvas)) is not None]
    if not placed:
        raise ValueError("its tracings do not lie in this sequence's slices. Were they drawn on another series?")
    placed, frame = _on_frame(placed, phases, frame, like)
    values, masks = _masks(placed, canvas)
    drawn = canvas.labels(merged(masks))
    del drawn.attrs["frame"]
    return drawn.assign_attrs({"legend": legend(values)} | ({} if frame is None else {"frame": frame}))


def in_coordinates(points: np.ndarray, like: xr.DataArray) -> np.ndarray:
    """Points (point, [x, y, z]) in LPS mm, as the sequence's coordinates (point, [z, y, x]) in mm."""
    inverse = np.linalg.inv(pose(like))
    return (points @ inverse[:3, :3].T + inverse[:3, 3])[:, ::-1]


def _read(paths: Sequence[Path], folder: Path | None) -> tuple[list[Region], dict[Any, Any]]:
    """The regions, and the phase of each image that they may refer to."""
    regions: list[Region] = []
    phases: dict[Any, Any] = {}
    for path in paths:
        with reading(path):
            if path.suffix.lower() in slicer.MARKUPS:
                regions += slicer.curves(path)
                continue
            from xstrain.io.tracings import dicom

            images, phases = dicom.images_in(folder or path.parent)
            regions += dicom.regions(path) if formats.is_dicom(path) else cvi42.contours(path, images)
    return regions, phases


def _slice_of(region: Region, canvas: Canvas) -> int | None:
    image, points = canvas.image, region.points
    if image.ndim == 2 and "patient_affine" not in image.attrs:  # a loop has one plane, wherever a viewer put it
        return 0
    if region.mask is not None:
        if "patient_affine" not in region.mask.attrs:
            return 0 if image.ndim == 2 else None
        width, height = (float(region.mask[dim][-1]) for dim in "xy")
        points = np.array([[0, 0, 0, 1], [width, 0, 0, 1], [0, height, 0, 1]]) @ pose(region.mask)[:3].T
    if points is None or not len(points):
        return None
    heights, slices = in_coordinates(points, image)[:, 0], np.atleast_1d(image.coords.get("z", 0.0))
    index = int(np.abs(slices - heights.mean()).argmin())
    tolerance = np.diff(slices).min() / 2 if len(slices) > 1 else OFF_PLANE
    return index if np.abs(heights - slices[index]).max() < tolerance else None


def _on_frame(
    placed: Placed, phases: dict[Any, Any], frame: int | None, like: xr.DataArray
) -> tuple[Placed, int | None]:
    """The regions of one frame, and its index if it is known."""
    references = {region.reference for region, _ in placed if region.reference}
    known = {key: phases[key] for key in references if key in phases}
    frames = {key: phase.frame for key, phase in known.items() if phase.frames == like.sizes.get("time")}
    if known and not frames and frame is None and "time" in like.dims:
        raise ValueError("the sequence lacks some frames of the series that it was drawn on. Pass its index as frame=.")
    if not known and "patient_affine" not in like.attrs and len({image for image, _ in references}) == 1:
        frames = {key: key[1] for key in references} if any(index for _, index in references) else {}  # of a loop
    if frames:
        traced = sorted(set(frames.values()))
        frame = traced[0] if frame is None and len(traced) == 1 else frame
        if frame not in traced:
            raise ValueError(f"it is traced on the frames {traced}. Choose one of them with frame=.")
        return [
            (region, index) for region, index in placed if region.reference and frames.get(region.reference) == frame
        ], frame
    if len({(region.reference, index) for region, index in placed if region.reference}) > len({n for _, n in placed}):
        raise ValueError(
            "it is traced on several frames, which only the DICOM images can tell apart. Pass their folder as "
            "images=, and as like= the sequence with all of its frames."
        )
    return placed, frame


def _masks(placed: Placed, canvas: Canvas) -> tuple[dict[str, int], dict[int, np.ndarray]]:
    """The value of each name, and the mask of each value as (z, y, x)."""
    shape = (canvas.image.sizes.get("z", 1), *canvas.plane.shape)
    named: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(shape, bool))
    lines = [(region, index, _line(region, canvas)) for region, index in placed if region.points is not None]
    for region, index, line in lines:
        named[region.name][index] ^= polygon2mask(canvas.plane.shape, canvas.plane.index(line))  # one within is a hole
    values = values_of({name: mask.sum() for name, mask in named.items()}) if lines else {}
    for region, index in placed:
        if region.mask is not None and region.value is not None:
            plane = canvas.image.isel(z=index, missing_dims="ignore")
            named[region.name][index] |= on_grid(region.mask, plane).values
            values[region.name] = region.value
    masks: dict[int, np.ndarray] = {}
    neighbours = (ATRIUM, RIGHT_VENTRICLE) if lines else ()  # the left ventricle is drawn over them
    for name, value in sorted(values.items(), key=lambda item: (item[1] not in neighbours, item[1])):
        within = (1, 2) if value == CAVITY else ()  # a slice has one cavity, but a wall may be traced in pieces
        if value in masks and (masks[value].any(axis=within) & named[name].any(axis=within)).any():
            raise ValueError(f"it has several contours of one part, such as {name!r}. Choose by name with series=.")
        masks[value] = masks.get(value, False) | named[name]
    if not any(mask.any() for mask in masks.values()):
        raise ValueError("its tracings lie outside the image. Were they drawn on another series?")
    _open_valves(masks, {(values.get(r.name), index): line for r, index, line in lines if not r.closed}, canvas)
    return values, masks


def _line(region: Region, canvas: Canvas) -> np.ndarray:
    from xstrain.geometry.contours import curve  # splines are slow to import, and label images need none

    points = in_coordinates(np.asarray(region.points), canvas.image)[:, 1:]
    return curve(points, region.closed, f"curve {region.name!r}") if region.sparse else points


def _open_valves(masks: dict[int, np.ndarray], lines: dict[tuple[int | None, int], np.ndarray], canvas: Canvas) -> None:
    """Close each open epicardium through its endocardium's ends, so that no wall covers the valve."""
    for (value, index), outer in lines.items():
        if value == MYOCARDIUM and (CAVITY, index) in lines:
            ends = lines[CAVITY, index][[0, -1]]
            outline = np.vstack([outer, ends[np.linalg.norm(ends - outer[-1], axis=1).argsort()]])
            masks[MYOCARDIUM][index] = polygon2mask(canvas.plane.shape, canvas.plane.index(outline))
