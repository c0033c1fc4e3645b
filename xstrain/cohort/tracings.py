"""A reviewer's corrections to an exam: taking them from it, keeping them in a store, and making them again."""

import hashlib
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

import xstrain
from xstrain.cohort import archive
from xstrain.cohort.study import REVIEWS, Record, Study
from xstrain.coordinates import SPACE
from xstrain.schema import MOTION_VARIABLES

ANATOMY_ATTRS = ("view", "chamber", "frame", "scale", "base", "apex", "epicardium_traced")
STALE = "The reviewer's corrections were made on other images, so they were not applied."


@dataclass(frozen=True)
class Correction:
    name: str  # of the motion
    images: str  # a hash of the frames that it was made on
    anatomy: xr.Dataset | None
    choices: dict[str, Any]
    series: int | None = None  # where the reviewer chose it


def fingerprint(images: xr.DataArray, choices: Collection[str]) -> str:
    """Unlike a file's path and date, this survives a move.

    A wall is in mm, so the spacing counts as well as the pixels. So do frame times, if one of the `choices` is a time.
    """
    timed = any(name.startswith("end_") for name in choices)
    axes = [images[dim].values.round(4).tolist() for dim in ["time"] * timed + [*SPACE] if dim in images.coords]
    ends = np.ascontiguousarray(images.isel(time=[0, -1]).values)
    return hashlib.sha256(ends.tobytes() + str([images.shape, axes]).encode()).hexdigest()[:32]


def wall_of(traced: xr.Dataset) -> xr.Dataset:
    """The anatomy alone, of an anatomy or a motion, without any attribute or coordinate that a user added."""
    wall = traced.drop_vars(MOTION_VARIABLES, errors="ignore").drop_dims("time", errors="ignore")
    wall = wall.drop_vars([name for name in wall.coords if name not in (*wall.dims, "z")])
    wall.attrs = {name: v for name, v in traced.attrs.items() if name in ANATOMY_ATTRS or name.startswith("label_")}
    return wall


def added_views(corrections: list[Correction]) -> dict[str, Any]:
    """The `views=` of `analyse` for tracings on series that the reviewer chose."""
    views: dict[str, Any] = {}
    for each in corrections:
        if each.series is not None and each.anatomy is not None:
            row = {"series": each.series, "labels": each.anatomy, "chamber": each.anatomy.attrs["chamber"]}
            views.setdefault(each.anatomy.attrs["view"], []).append(row)
    return views


def applied(exam: xr.DataTree, corrections: list[Correction]) -> xr.DataTree:
    """The exam with each correction whose images are still those that it was made on."""
    for each in corrections:
        holder = each.name if each.name in xstrain.exam.choices(exam) else each.name.partition(" ")[0]
        present = holder in xstrain.exam.choices(exam) or (holder in exam.children and each.anatomy is not None)
        if not present or each.images not in ("", fingerprint(xstrain.exam.images(exam, holder), each.choices)):
            if each.series is not None:
                raise ValueError("The series that the reviewer traced has changed. Reset the review, or trace again.")
            warnings.warn(STALE, stacklevel=1)
            continue
        if each.anatomy is not None and each.series is None:
            exam = xstrain.exam.retrace(exam, each.anatomy)
        if each.choices:
            exam = xstrain.exam.remeasure(exam, each.name, **each.choices)
    return exam


def save(study: Study, subject: str, corrections: list[Correction]) -> str:
    """Store the corrections, and return the name of their file."""
    listed = [{"name": c.name, "images": c.images, "choices": c.choices, "series": c.series} for c in corrections]
    walls = {c.name.replace(" ", "_"): c.anatomy for c in corrections if c.anatomy is not None}
    content = archive.packed(walls, {"corrections": listed})
    key = hashlib.sha256(content).hexdigest()[:32]
    study.keep(study.file(subject, key, REVIEWS), content)
    return key


def load(study: Study, review: Record) -> list[Correction]:
    """The corrections that a review's record points to."""
    if not review.get("corrections"):
        return []
    place = study.file(review["subject"], review["corrections"], REVIEWS)
    described = archive.attributes(place)

    def wall(name: str) -> xr.Dataset | None:
        group = name.replace(" ", "_")
        return (
            archive.unpacked(place, group).compute(scheduler="synchronous") if group in described["variables"] else None
        )

    return [Correction(anatomy=wall(each["name"]), **each) for each in described["corrections"]]
