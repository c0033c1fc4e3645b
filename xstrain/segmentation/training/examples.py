"""Training images with their tracings."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from xstrain.segmentation import poses
from xstrain.segmentation.networks import neighbours
from xstrain.segmentation.windows import Window


@dataclass(frozen=True)
class Example:
    """One slice of one frame."""

    modality: str
    view: str  # "other" where it shows no heart that we measure
    images: np.ndarray  # (slice, y, x): itself alone, or between its neighbours
    labels: np.ndarray
    spacing: np.ndarray
    field: Window  # what a locator would look at
    pose: Window  # what a delineator would
    traced: bool = True  # False where only the view is known

    @property
    def image(self) -> np.ndarray:
        return self.images[len(self.images) // 2]


def of_frames(
    modality: str, view: str, images: np.ndarray, labels: np.ndarray, spacing: np.ndarray
) -> Iterator[Example]:
    """The examples in some frames of one heart, as (frame, [slice], y, x). The first frame sets the pose."""
    step = spacing[0]
    images, labels = (part.reshape(len(part), -1, *part.shape[-2:]) for part in (images, labels))
    spacing = np.asarray(spacing[-2:], float)
    field = poses.sector(images[:, 0], spacing) if modality == "echo" else poses.whole_image(images.shape[2:], spacing)
    pose = poses.short_axis(labels[0], spacing) if view == "sax" else poses.long_axis(labels[0, 0], spacing)
    for stack, tracings in zip(images, labels, strict=True):
        for index, tracing in enumerate(tracings):
            around = neighbours(index, len(stack), step)
            yield Example(modality, view, stack[around if len(stack) > 1 else [0]], tracing, spacing, field, pose)


def archives(folder: Path) -> Iterator[Example]:
    """The train split of a folder of `.npz` files, each with `images`, `labels` and `spacing`."""
    index = pd.read_csv(folder / "index.csv", dtype=str)
    for patient in index["patient"][index["split"] == "train"]:
        with np.load(folder / f"{patient}.npz") as file:
            images, labels, spacing = file["images"], file["labels"], file["spacing"]
        if len(spacing) == 3:
            yield from of_frames("cine", "sax", images, labels, spacing)
        else:
            for view, frames, tracings in zip(("a4c", "a2c"), images, labels, strict=True):
                yield from of_frames("echo", view, frames, tracings, spacing)
