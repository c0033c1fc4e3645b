"""`find_heart`: name the view, pose the heart, and refuse images that show none."""

from dataclasses import replace
from os import PathLike
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.special import softmax

from xstrain.options import choose
from xstrain.schema import APICAL_VIEWS, CAVITY, MODALITIES, MYOCARDIUM, RIGHT_VENTRICLE, VIEWS
from xstrain.segmentation import locating, poses, tidying
from xstrain.segmentation.heart import FoundHeart
from xstrain.segmentation.locating import Location
from xstrain.segmentation.loops import Loop
from xstrain.segmentation.networks import APICAL, LONG_AXIS, SHORT_AXIS, Model
from xstrain.segmentation.volumes import RotatedPlanes

LOOKS = 3  # frames from which the view and the pose are taken
LEAST_CONFIDENCE = 0.7  # the expected Dice overlap below which an outline is refused
SURE_SIDE = 2.0  # the log odds from which a short axis is taken to be mirrored, or not
BY_HAND = (
    "To measure it anyway, trace the wall with xstrain.geometry.draw(sequence, view=...), "
    "or pass labels of your own to xstrain.anatomy."
)


class NoHeartError(ValueError):
    """The images show no heart that the networks can outline. `seen` says what they show instead."""

    def __init__(self, seen: str) -> None:
        super().__init__(seen)
        self.seen = seen

    def __str__(self) -> str:
        return f"No wall was drawn: {self.seen}. {BY_HAND}"


class Recognition(NamedTuple):
    """What `recognise` saw."""

    view: str | None
    confidence: float
    seen: str
    modality: str
    heart: FoundHeart | None


def recognise(sequence: xr.DataArray, model: str | PathLike[str] | None = None) -> Recognition:
    """Name a sequence's view from a few of its frames.

    Parameters
    ----------
    sequence
        Echo or cine. Without `attrs["modality"]`, it is echo if it has a sector, and cine otherwise.
    model
        A folder of networks that training wrote, in place of the shipped ones.

    Returns
    -------
    Recognition
        The `view`, or None if there is no heart to measure; the `confidence` of the outline from 0 to 1; what was
        `seen`, in words; the `modality`; and the `heart`, which `delineate`, `anatomy` and `track` can go on from.

    Examples
    --------
    >>> xstrain.segmentation.recognise(xstrain.phantom.simulate("cine", "sax", frames=2).sequence).view
    'sax'
    """
    try:
        heart = find_heart(sequence, model=model)
    except NoHeartError as refusal:
        return Recognition(None, 0.0, refusal.seen, _modality(Loop(sequence.isel(tags=0, missing_dims="ignore"))), None)
    seen = f"{MODALITIES[heart.modality].title}, view {heart.view}"
    return Recognition(heart.view, heart.view_probability * heart.confidence_at(0), seen, heart.modality, heart)


def find_heart(sequence: xr.DataArray, view: str | None = None, model: str | PathLike[str] | None = None) -> FoundHeart:
    """Find the heart once, for several calls of `delineate`, `anatomy` and `track` to share.

    Parameters
    ----------
    sequence, model
        As in `recognise`.
    view
        The view, if it is known. Echo's `"a3c"` must be named.

    Returns
    -------
    FoundHeart
        Pass it as `heart=` to `delineate` and `anatomy`, and as `borders=` to `track`.

    Examples
    --------
    >>> xstrain.segmentation.find_heart(xstrain.phantom.simulate("cine", "sax", frames=2).sequence)
    FoundHeart(modality='cine', view='sax', ...)
    """
    if view is not None:
        choose("view", view, VIEWS)
    if getattr(sequence, "attrs", {}).get("modality") == "tagged":
        raise NoHeartError("tags hide the wall's borders. Pass cine=, a cine of the same plane, to anatomy()")
    loop, networks = Loop(sequence), Model.at(model)
    if sequence.attrs.get("doppler"):
        raise NoHeartError("this is a colour Doppler loop, whose colour hides the wall")
    frames = loop.read(first_looks(loop.count))
    if not np.ptp(frames):
        raise NoHeartError("the images are blank")
    if _modality(loop, frames) == "cine":
        return _cine(loop, frames, view, networks)
    if (loop.slices > 1) != (view == "3d") and view is not None:
        raise ValueError(f'view={view!r} does not fit echo with dims {sequence.dims}: only a volume is "3d".')
    return _echo_volume(loop, frames, networks) if loop.slices > 1 else _echo(loop, frames, view, networks)


def first_looks(count: int) -> np.ndarray:
    """The frames from which a heart is found, of that many."""
    return np.unique(np.arange(LOOKS) * count // LOOKS)


def _modality(loop: Loop, frames: np.ndarray | None = None) -> str:
    if (modality := loop.sequence.attrs.get("modality")) is not None:
        choose("modality", modality, MODALITIES)
        return str(modality)
    frames = loop.read(first_looks(loop.count)) if frames is None else frames
    planes = [frames[:, loop.slices // 2], frames[..., frames.shape[-1] // 2]][: 1 + (loop.slices > 32)]
    return "echo" if any(map(locating.is_sector, planes)) else "cine"


def _echo(loop: Loop, frames: np.ndarray, view: str | None, model: Model) -> FoundHeart:
    if view == "sax":
        raise NoHeartError("the networks know echo's apical views only, and not its short axis")
    location = locating.locate_echo(frames[:, 0], loop.spacing, model)
    if location.pose is None or (location.view == "other" and view != "a3c"):
        raise NoHeartError(_other("an apical four- or two-chamber view", location))
    heart = FoundHeart(loop, model, APICAL, location.pose, "echo", view or location.view, mirrored=location.mirrored)
    heart, odds = _posed(heart, frames)
    if view == "a3c":  # its outflow tract passes for a mirrored right ventricle
        return replace(heart, mirrored=None)
    return heart if view else _named(heart, {name: location.odds[name] + odds[name] for name in ("a4c", "a2c")})


def _echo_volume(loop: Loop, frames: np.ndarray, model: Model) -> FoundHeart:
    planes = RotatedPlanes.through_long_axis(loop, frames[0], model)
    if planes is None:
        raise NoHeartError("no central plane of this volume looks like an apical view")
    heart = FoundHeart(planes, model, APICAL, planes.pose, "echo", "3d")
    _require_confidence(heart.confidence_at(0))
    return heart


def _cine(loop: Loop, frames: np.ndarray, view: str | None, model: Model) -> FoundHeart:
    location = locating.locate_cine(loop, frames, model)
    if location.pose is None or location.view == "other":
        raise NoHeartError(_other("a short or long axis of the left ventricle", location))
    short = location.view == "sax"
    if loop.slices > 1 and not short:
        raise NoHeartError("these slices look like long axes, and not like a short-axis stack. Choose one slice")
    if view is not None and short != (view not in APICAL_VIEWS):
        raise NoHeartError(
            f"view={view!r} was asked for, but the images look like a {'short' if short else 'long'} axis"
        )
    heart = FoundHeart(loop, model, SHORT_AXIS if short else LONG_AXIS, location.pose, "cine", location.view)
    heart, odds = _posed(heart, frames)
    if short:
        side = odds["sax mirrored"] - odds["sax"]
        sure = abs(side) > SURE_SIDE
        return replace(heart, view_probability=float(np.exp(location.odds["sax"])), mirrored=side > 0 if sure else None)
    if odds["other"] > np.log(0.5):
        raise NoHeartError("the chamber in this long axis lacks a left ventricle's wall, as the right ventricle does")
    plane = locating.plane_odds(heart.pose, loop.sequence.attrs)
    odds = {name: (location.odds[name] + odds[name]) / 2 + plane[name] for name in APICAL_VIEWS}
    return replace(heart, view=view) if view else _named(heart, odds)


def _posed(heart: FoundHeart, frames: np.ndarray) -> tuple[FoundHeart, dict[str, float]]:
    """The heart in the pose that the delineator's own labels give, and that network's log odds of each view."""
    loop, slices = heart.loop, heart.middle_slices
    chosen = [(frame, index) for frame in frames for index in slices][:: 1 + (len(slices) > 1)]
    looks = [(frame[heart.seen_with(index)], heart.pose) for frame, index in chosen]
    tissues, views = heart.model.predict(heart.network, looks, loop.spacing)
    shares = tidying.probabilities(tissues)
    largest = shares[..., [CAVITY, MYOCARDIUM]].sum(axis=(1, 2, 3)).argmax()
    labels, steps = locating.sketch(shares[[largest]], [heart.pose], loop.shape, loop.spacing)
    _require_confidence(max(map(tidying.expected_dice, shares)) if locating.has_ventricle(labels) else 0)
    if heart.view != "sax":
        pose = poses.long_axis(labels[0], steps).flipped(columns=bool(heart.mirrored))
    else:  # a stack's base is a little wider than its middle
        beside = (labels == RIGHT_VENTRICLE).any()
        pose = poses.short_axis(labels, steps).zoomed(1.04) if beside else heart.pose
    return replace(heart, pose=pose, remembered={}), dict(
        zip(heart.network.views, views.mean(axis=0).tolist(), strict=True)
    )


def _named(heart: FoundHeart, odds: dict[str, float]) -> FoundHeart:
    return replace(
        heart, view=max(odds, key=odds.__getitem__), view_probability=float(softmax(list(odds.values())).max())
    )


def _require_confidence(confidence: float) -> None:
    if confidence < LEAST_CONFIDENCE:
        raise NoHeartError(f"the wall's borders are too unclear, with a confidence of {confidence:.2f}")


def _other(expected: str, location: Location) -> str:
    chance = 1 - np.exp(location.odds["other"])
    drawn = "no ventricle in it" if location.pose is None else f"a chance of {chance:.0%} that it is one"
    return f"this looks like another view, a scout or noise, and not {expected} (the network sees {drawn})"
