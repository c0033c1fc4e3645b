"""One chamber in one view: its wall, traced or drawn automatically, then tracked and measured."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

import xstrain
from xstrain.coordinates import standardised
from xstrain.exam.frames import frame_order, position, reordered, span
from xstrain.exam.settings import for_step
from xstrain.exam.sources import Candidate
from xstrain.measures.summary import MeasuredView, measure_view
from xstrain.schema import MODALITIES, chamber_of, is_anatomy, is_stack
from xstrain.tracking.inputs import second_anatomy

LABEL_VALUES = ("cavity", "myocardium", "right_ventricle", "thickness")  # they describe a user's tracing only
MAIN_STRAINS = ("gls", "gcs")
TIMING = ("end_systole", "end_diastole", "exclude_beats", "accept_beats")  # the choices that say what the beats are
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
    frames: list[int]  # the start, stop and step of `images` among the series' stored frames
    model: str | None = None  # where the user's own networks lie
    second: xr.Dataset | None = None
    labels: xr.DataArray | None = None  # of a stack at end-diastole and end-systole, for its volumes
    tracking: dict[str, Any] = field(default_factory=dict)  # the keywords of `track`
    choices: dict[str, Any] = field(default_factory=dict)  # the keywords of `indices`
    note: str = ""
    retraced: bool = False
    retraced_slices: list[float] = field(default_factory=list)  # where the user's wall replaces a stack's labels
    heart: Any = None  # what the networks found, so that none of them runs twice

    def motion(self) -> xr.Dataset:
        options: dict[str, Any] = self.tracking | {"borders": self._borders()}
        return xstrain.tracking.track(self.images, self.anatomy, second=self.second, **options).compute()

    def tracked(self, measuring: Mapping[str, Any], ventricle: "Tracked | None" = None) -> "Tracked":
        return self.measured(self.motion(), measuring, ventricle)

    def measured(
        self, motion: xr.Dataset, measuring: Mapping[str, Any], ventricle: "Tracked | None" = None
    ) -> "Tracked":
        """An atrium takes the beats of the `ventricle` in its frames, and the choices made about them."""
        if self.note not in (notes := motion.attrs.get("notes", "")):
            motion = motion.assign_attrs(notes=f"{self.note} {notes}".strip())
        choices = self.choices
        if ventricle and ventricle.measured.phases:
            choices = _inherited(ventricle.drawn.choices, choices) | {"ventricle": ventricle.measured}
        return Tracked(self, motion, measure_view(motion, **measuring, **choices))

    def found_heart(self) -> Any:
        return self.heart or xstrain.segmentation.find_heart(self.images, self.anatomy.attrs["view"], self.model)

    def has_frames_of(self, other: "Drawn") -> bool:
        return self.images.data is other.images.data or self.images.equals(other.images)

    def backwards(self) -> "Drawn":
        """The same wall, in the loop reversed."""
        order = range(self.images.sizes["time"])[::-1]
        anatomy = self.anatomy.assign_attrs(frame=order.index(self.anatomy.attrs["frame"]))
        images = reordered(self.images, order)
        heart = self.heart and self.heart.moved_to(images)
        frames = span(range(*self.frames)[::-1])
        return replace(self, images=images, anatomy=anatomy, frames=frames, note=BACKWARDS, heart=heart)

    def _borders(self) -> Any:
        """The `borders` of `track`, where True means those of the networks that ship with xstrain."""
        if not self.tracking.get("borders", True):
            return False
        try:
            return self.heart or self.model is None or self.found_heart()
        except xstrain.segmentation.NoHeartError:
            return False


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
    stored = series.load()
    settings: dict[str, Any] = series.settings | {"view": series.view}
    order = frame_order(stored.sizes["time"], settings)
    images = reordered(stored, order)
    systole = position(order, settings, "end_systolic_frame")
    choices = {} if systole is None else {"end_systole": float(images["time"][systole])}

    def traced(name: str, frame_name: str, build: Callable[..., xr.Dataset]) -> xr.Dataset:
        if is_anatomy(settings[name]):  # it was drawn on the frames in use, and labels on those that are stored
            return _of_view(settings[name], settings)
        return read_tracing(settings[name], stored, order, settings, frame_name, build)

    heart = None
    if "labels" in settings:
        anatomy = traced("labels", "frame", xstrain.anatomy)
    else:
        heart = series.heart if order == range(stored.sizes["time"]) else None
        heart = heart or xstrain.segmentation.find_heart(
            images if cine is None else cine, series.view, **for_step(settings, "draw")
        )
        marks = {name: value for name, value in for_step(settings, "anatomy").items() if name not in LABEL_VALUES}
        frame = position(order, settings, "frame")
        anatomy = xstrain.segmentation.anatomy(images, frame=frame, heart=heart, cine=cine, **marks)
    second = None
    if "second_labels" in settings:
        second = traced("second_labels", "second_frame", partial(second_anatomy, first=anatomy))
    tracking = for_step(settings, "track") | dict(options)
    origin = int(series.series or 0), span(order), settings.get("model")
    return Drawn(images, anatomy, *origin, second, tracking=tracking, choices=choices, heart=heart)


def read_tracing(
    source: Any,
    stored: xr.DataArray,
    order: range,
    settings: Mapping[str, Any],
    frame_name: str,
    build: Callable[..., xr.Dataset],
) -> xr.Dataset:
    """The anatomy of labels that were drawn on one of the `stored` frames, with its place among those in `order`."""
    opening = {"spacing": settings.get("spacing"), "series": settings.get("labels_series")}
    labels = xstrain.open_labels(source, stored, frame=settings.get(frame_name), **opening)
    frame = position(order, {frame_name: labels.attrs.get("frame", 0)}, frame_name)
    return build(labels, frame=frame, **for_step(settings, "anatomy"))


def draw_atrium(ventricle: Drawn) -> Drawn:
    """The left atrium, on the frame of its ventricle's outline."""
    heart, frame = ventricle.found_heart(), ventricle.anatomy.attrs["frame"]
    anatomy = xstrain.segmentation.anatomy(ventricle.images, chamber="la", frame=frame, heart=heart)
    return replace(ventricle, anatomy=anatomy, second=None, labels=None, choices={}, heart=heart)


def track(drawn: Drawn, settings: Mapping[str, Any], measuring: Mapping[str, Any]) -> Tracked:
    """Track a loop. One that has no systole after a late end-diastole is read backwards, unless the user decides."""
    tracked = drawn.tracked(measuring)
    decided = settings.keys() & {"labels", "second_labels", "reverse", "end_systolic_frame"}
    if not (decided or tracked.measured.phases) and drawn.anatomy.attrs["frame"] >= drawn.images.sizes["time"] / 2:
        backwards = drawn.backwards().tracked(measuring)
        tracked = backwards if backwards.measured.phases else tracked
    automatic = "labels" not in settings and not MODALITIES[tracked.motion.attrs["modality"]].tags
    return with_labels(tracked) if automatic and is_stack(tracked.motion) else tracked


def with_labels(tracked: Tracked) -> Tracked:
    """A stack with the labels that its volumes need. Tracking cannot see the base leave its slices, but times it."""
    images, heart = standardised(tracked.drawn.images), tracked.drawn.found_heart()
    frames, phases = np.arange(images.sizes["time"]), tracked.measured.phases
    if phases:
        frames = np.unique(np.abs(np.subtract.outer(phases[0], images["time"].values)).argmin(axis=-1))
    like = images.isel(time=frames)
    labels = xr.DataArray(heart.outlined(frames.tolist()), like.coords, like.dims, attrs={"view": heart.view})
    return replace(tracked, drawn=replace(tracked.drawn, labels=labels))


def ventricle_of(drawn: Drawn, tracked: dict[str, Tracked]) -> Tracked | None:
    """If this is an atrium, the left ventricle that was tracked in the same frames."""
    ventricle = tracked.get(drawn.anatomy.attrs["view"])
    return (
        ventricle
        if drawn.anatomy.attrs["chamber"] == "la" and ventricle and drawn.has_frames_of(ventricle.drawn)
        else None
    )


def with_atrium_timed(tracked: dict[str, Tracked], view: str, measuring: Mapping[str, Any]) -> dict[str, Tracked]:
    """The motions, with a view's atrium measured again on the beats of its ventricle."""
    if not ((atrium := tracked.get(f"{view} la")) and (ventricle := ventricle_of(atrium.drawn, tracked))):
        return tracked
    return tracked | {atrium.name: atrium.drawn.measured(atrium.motion, measuring, ventricle)}


def _inherited(ventricle: dict[str, Any], atrium: dict[str, Any]) -> dict[str, Any]:
    """An atrium's choices, on top of its ventricle's timing. It can accept a beat that the ventricle excluded."""
    excluded = np.setdiff1d(ventricle.get("exclude_beats", []), atrium.get("accept_beats", []))
    beats = {"exclude_beats": np.union1d(excluded, atrium.get("exclude_beats", [])).astype(int).tolist()}
    return {name: value for name, value in ventricle.items() if name in TIMING} | atrium | beats


def _of_view(anatomy: xr.Dataset, settings: Mapping[str, Any]) -> xr.Dataset:
    if name_of(anatomy.attrs) != name_of(settings):
        raise ValueError(f"The anatomy is of {name_of(anatomy.attrs)!r}, but is given for {name_of(settings)!r}.")
    return anatomy
