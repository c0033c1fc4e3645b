"""One chamber in one view: its wall, traced or drawn automatically, then tracked and measured."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import xarray as xr

import xstrain
from xstrain.exam.frames import frame_order, position, reordered
from xstrain.exam.settings import for_step
from xstrain.exam.sources import Candidate
from xstrain.measures.summary import MeasuredView, measure_view
from xstrain.schema import chamber_of, is_anatomy, is_stack

LABEL_VALUES = ("cavity", "myocardium", "right_ventricle", "thickness")  # they describe a user's tracing only
MAIN_STRAINS = ("gls", "gcs")
BACKWARDS = (
    "The loop ends at end-diastole, so it was read backwards. If it really shows filling, its strain holds, "
    "but its rates and times do not."
)


@dataclass(frozen=True)
class Drawn:
    """Images with the wall on one frame, ready to track."""

    images: xr.DataArray
    anatomy: xr.Dataset
    series: int
    second: xr.Dataset | None = None
    labels: xr.DataArray | None = None  # of every frame, where volumes need them
    tracking: dict[str, Any] = field(default_factory=dict)  # the keywords of `track`
    choices: dict[str, Any] = field(default_factory=dict)  # the keywords of `indices`
    note: str = ""
    retraced: bool = False
    heart: Any = None  # what the networks found, so that none of them runs twice

    def tracked(self, measuring: Mapping[str, Any]) -> "Tracked":
        motion = xstrain.tracking.track(self.images, self.anatomy, second=self.second, **self.tracking).compute()
        return self.measured(motion, measuring)

    def measured(self, motion: xr.Dataset, measuring: Mapping[str, Any]) -> "Tracked":
        if self.note not in (notes := motion.attrs.get("notes", "")):
            motion = motion.assign_attrs(notes=f"{self.note} {notes}".strip())
        return Tracked(self, motion, measure_view(motion, **measuring, **self.choices))

    def backwards(self) -> "Drawn":
        """The same wall, in the loop reversed."""
        order = range(self.images.sizes["time"])[::-1]
        anatomy = self.anatomy.assign_attrs(frame=order.index(self.anatomy.attrs["frame"]))
        labels = None if self.labels is None else reordered(self.labels, order)
        return replace(self, images=reordered(self.images, order), anatomy=anatomy, labels=labels, note=BACKWARDS)


@dataclass(frozen=True)
class Tracked:
    """A motion, what it was tracked from, and its measures."""

    drawn: Drawn
    motion: xr.Dataset
    measured: MeasuredView

    @property
    def name(self) -> str:
        return name_of(self.motion.attrs)

    @property
    def has_strain(self) -> bool:
        return any(np.isfinite(self.measured.indices.get(name, np.nan)) for name in MAIN_STRAINS)


def name_of(attrs: Mapping[str, Any]) -> str:
    """The view, followed by the chamber unless that is the left ventricle: "a4c" or "a4c la"."""
    return f"{attrs['view']} {chamber_of(attrs).name}".removesuffix(" lv")


def draw(series: Candidate, options: Mapping[str, Any], cine: xr.DataArray | None = None) -> Drawn:
    """A series' frames and wall, from the user's tracing or else from the networks. A `cine` gives tags their wall."""
    stored, settings = series.load(), series.settings | {"view": series.view}
    order = frame_order(stored.sizes["time"], settings)
    images = reordered(stored, order)
    systole = position(order, settings, "end_systolic_frame")
    choices = {} if systole is None else {"end_systole": float(images["time"][systole])}

    def traced(name: str, frame_name: str) -> xr.Dataset:
        if is_anatomy(settings[name]):  # it was drawn on the frames in use, and labels on those that are stored
            return _of_view(settings[name], settings)
        opening = {"spacing": settings.get("spacing"), "series": settings.get("labels_series")}
        labels = xstrain.open_labels(settings[name], stored, frame=settings.get(frame_name), **opening)
        frame = position(order, {frame_name: labels.attrs.get("frame", 0)}, frame_name)
        return xstrain.anatomy(labels, frame=frame, **for_step(settings, "anatomy"))

    heart, labels = None, None
    if "labels" in settings:
        anatomy = traced("labels", "frame")
    else:
        heart = series.heart if order == range(stored.sizes["time"]) else None
        heart = heart or xstrain.segmentation.find_heart(
            images if cine is None else cine, series.view, **for_step(settings, "draw")
        )
        marks = {name: value for name, value in for_step(settings, "anatomy").items() if name not in LABEL_VALUES}
        frame = position(order, settings, "frame")
        anatomy = xstrain.segmentation.anatomy(images, frame=frame, heart=heart, cine=cine, **marks)
        if is_stack(anatomy) and cine is None:
            labels = xstrain.segmentation.delineate(images, heart=heart)
    second = traced("second_labels", "second_frame") if "second_labels" in settings else None
    tracking = for_step(settings, "track") | dict(options)
    return Drawn(images, anatomy, int(series.series or 0), second, labels, tracking, choices, heart=heart)


def draw_atrium(ventricle: Drawn) -> Drawn:
    """The left atrium, on the frame of its ventricle's outline."""
    anatomy = xstrain.segmentation.anatomy(
        ventricle.images, chamber="la", frame=ventricle.anatomy.attrs["frame"], heart=ventricle.heart
    )
    return replace(ventricle, anatomy=anatomy, second=None, labels=None)


def track(drawn: Drawn, settings: Mapping[str, Any], measuring: Mapping[str, Any]) -> Tracked:
    """Track a loop. One that has no systole after a late end-diastole is read backwards, unless the user decides."""
    forwards = drawn.tracked(measuring)
    decided = settings.keys() & {"labels", "second_labels", "reverse", "end_systolic_frame"}
    if decided or forwards.measured.indices["beats"] or drawn.anatomy.attrs["frame"] < drawn.images.sizes["time"] / 2:
        return forwards
    backwards = drawn.backwards().tracked(measuring)
    return backwards if backwards.measured.indices["beats"] else forwards


def _of_view(anatomy: xr.Dataset, settings: Mapping[str, Any]) -> xr.Dataset:
    if name_of(anatomy.attrs) != name_of(settings):
        raise ValueError(f"The anatomy is of {name_of(anatomy.attrs)!r}, but is given for {name_of(settings)!r}.")
    return anatomy
