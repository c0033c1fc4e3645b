"""What the networks tell the tracker: the borders of the wall on some frames of each slice."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
import xarray as xr

from xstrain.grid import Grid, level_crossings
from xstrain.schema import CAVITY, MYOCARDIUM
from xstrain.segmentation import tidying
from xstrain.segmentation.finding import NoHeartError, find_heart, first_looks
from xstrain.segmentation.heart import LOOKS, FoundHeart
from xstrain.segmentation.loops import Loop

STEP = 0.06  # seconds between the frames that are outlined. The network errs alike on closer ones.
UNTIMED_STRIDE, FEWEST = 2, 8  # frames between those, in a loop without a clock; and how many there are at least


class Border(NamedTuple):
    """Points of a border in the sequence's coordinates, their outward normals, and its width at each."""

    points: np.ndarray
    normals: np.ndarray
    widths: np.ndarray  # over which the probability would fall from 1 to 0, at its slope there

    def where(self, kept: np.ndarray) -> "Border":
        return Border(self.points[kept], self.normals[kept], self.widths[kept])


class Outline(NamedTuple):
    """What the network sees in one slice of one frame. A border that it does not see has no points."""

    frame: int
    look: int  # its place in `LOOKS`
    endocardium: Border
    epicardium: Border
    valve: Border
    confidence: float


@dataclass(frozen=True)
class Request:
    """What is to be outlined."""

    frames: list[int]
    reference: int
    slices: list[int | None]  # for each of the anatomy's: its index in the sequence, or None if it has no wall
    view: str

    @classmethod
    def of(cls, loop: Loop, anatomy: xr.Dataset) -> "Request":
        stride = UNTIMED_STRIDE if loop.times is None else round(STEP / np.median(np.diff(loop.times)))
        stride = int(np.clip(stride, 1, max(loop.count // FEWEST, 1)))
        frames = np.union1d(np.arange(anatomy.attrs["frame"] % stride, loop.count, stride), [0, loop.count - 1])
        slices: list[int | None] = list(range(loop.slices))
        if "z" in anatomy.dims:
            nearest = loop.sequence.indexes["z"].get_indexer(anatomy["z"].values, method="nearest").tolist()
            slices = [
                index if wall.any() else None for index, wall in zip(nearest, anatomy["wall"].values, strict=True)
            ]
        return cls(frames.tolist(), anatomy.attrs["frame"], slices, anatomy.attrs["view"])


def outlines(sequence: xr.DataArray, anatomy: xr.Dataset, heart: FoundHeart | None = None) -> Any:
    """An array of one item, lazy if the sequence is: each slice's outlines, or None where no heart was found."""
    request = Request.of(loop := Loop(sequence), anatomy)
    if not sequence.chunks:
        return _found(sequence if heart is None else heart, None, request)
    from dask import delayed
    from dask.array import from_delayed

    parts = heart or sequence.isel(time=first_looks(loop.count)), sequence.isel(time=request.frames)
    return from_delayed(delayed(_found)(*parts, request), (1,), object)


def _found(source: xr.DataArray | FoundHeart, outlined: xr.DataArray | None, request: Request) -> np.ndarray:
    """`outlined` holds the request's frames alone, unless the `source` of the heart has them all."""
    box = np.full(1, None)
    with suppress(NoHeartError):
        heart = source if isinstance(source, FoundHeart) else find_heart(source, request.view)
        heart = heart if outlined is None else heart.moved_to(outlined)
        box[0] = _outlines(heart, request.frames if outlined is None else range(len(request.frames)), request)
    return box


def _outlines(heart: FoundHeart, numbers: Sequence[int], request: Request) -> list[list[Outline]]:
    """`numbers` are the indices of the request's frames in the heart's own loop.

    Frames take the looks in turn, so smoothing over the beat averages their errors. The reference gets all of them,
    since each look's motion is counted from its own outline there.
    """
    found: dict[int, list[Outline]] = {index: [] for index in request.slices if index is not None}
    frames = dict(zip(numbers, request.frames, strict=True))
    reference = numbers[request.frames.index(request.reference)]
    for turn, look in enumerate(LOOKS):
        for batch in heart.batches(np.union1d(numbers[turn :: len(LOOKS)], reference)):
            shares = tidying.probabilities(heart.logits(batch, list(found), look))
            for number, planes in zip(batch, shares, strict=True):
                for seen, plane in zip(found.values(), planes, strict=True):
                    seen.append(_outline(heart, frames[number], turn, plane))
    return [[] if index is None else found[index] for index in request.slices]


def _outline(heart: FoundHeart, frame: int, look: int, shares: np.ndarray) -> Outline:
    cavity, wall = shares[..., CAVITY], shares[..., MYOCARDIUM]
    (inner, walled), (outer, covering) = _border(heart, cavity, wall), _border(heart, cavity + wall, wall)
    return Outline(
        frame, look, inner.where(walled), outer.where(covering), inner.where(~walled), tidying.expected_dice(shares)
    )


def _border(heart: FoundHeart, inside: np.ndarray, wall: np.ndarray) -> tuple[Border, np.ndarray]:
    """Where the largest region's probability crosses a half, and whether the wall lies there."""
    region = tidying.solid(inside > 0.5)
    pixels = level_crossings(np.where(region, np.maximum(inside, 0.51), np.minimum(inside, 0.49)) - 0.5)
    slopes = (cv2.Sobel(inside, cv2.CV_32F, *order, scale=1 / 8) for order in ((0, 1), (1, 0)))
    sampled = Grid((0, 0), (1, 1), inside.shape).sample(np.stack([*slopes, wall], axis=-1), pixels)
    steps = np.array([heart.pose.down, heart.pose.right]) / np.array(inside.shape)[:, None]
    points = heart.pose.points(*((pixels + 0.5) / inside.shape - 0.5).T) + heart.loop.plane.origin
    gradients = sampled[:, :2] @ np.linalg.inv(steps).T
    widths = 1 / (np.linalg.norm(gradients, axis=1) + 1e-9)
    return Border(points, -gradients * widths[:, None], widths), sampled[:, 2] > 0.25
