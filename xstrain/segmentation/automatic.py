"""`delineate` and `anatomy`: labels and a wall, with no tracing."""

from os import PathLike
from typing import Any

import numpy as np
import xarray as xr

from xstrain import geometry
from xstrain.options import choose
from xstrain.schema import APICAL_VIEWS, ATRIUM, CHAMBERS, MYOCARDIUM, POSE_ATTRS, carried
from xstrain.segmentation.finding import NoHeartError, find_heart
from xstrain.segmentation.heart import STEADY, FoundHeart
from xstrain.segmentation.landmarks import ORIENTING, landmarks
from xstrain.segmentation.networks import APICAL
from xstrain.segmentation.transfer import on_tagged

BEATING = 0.03  # of the cavity's area: no heart changes less, and a frozen loop or a scout does
ATRIAL_WALL = 3.0  # mm. It is too thin to outline, so it is grown around the atrium's cavity.
AGREEMENT = 0.91  # between looks at an apical echo. Real ones have 0.97, and the worst of 119 had 0.93.


def delineate(
    sequence: xr.DataArray,
    view: str | None = None,
    *,
    model: str | PathLike[str] | None = None,
    heart: FoundHeart | None = None,
) -> xr.DataArray:
    """Label every frame of an apical echo loop or a cine.

    Parameters
    ----------
    sequence
        Any number of frames, with or without a spacing.
    view
        The view, if it is known. Echo's `"a3c"` must be named.
    model
        A folder of networks that training wrote, in place of the shipped ones.
    heart
        What `find_heart` gave for this sequence, so that no frame is outlined twice.

    Returns
    -------
    xarray.DataArray
        In memory, with the sequence's dims: 1 cavity, 2 myocardium, 3 left atrium (long axes) and 4 right ventricle
        (short axis). Its attributes name the `view`, the `modality` and the network (`drawn_with`), and give its
        `confidence`.

    Raises
    ------
    ValueError
        If the images show no such heart.

    Examples
    --------
    >>> labels = xstrain.phantom.simulate("cine", "sax", frames=2).sequence.strain.delineate()
    >>> labels.attrs["view"], np.unique(labels).tolist()
    ('sax', [0, 1, 2, 4])
    """
    heart = _heart(sequence, view, model, heart)
    loop = heart.loop
    labels = np.empty((loop.count, loop.sequence.sizes.get("z", 1), *loop.plane.shape), np.uint8)
    for frames in heart.batches(np.arange(loop.count)):
        labels[frames] = heart.outlined(frames, steadied=True)
    return loop.labelled(labels).assign_attrs(_described(heart) | _provenance(heart, heart.end_diastole))


def anatomy(
    sequence: xr.DataArray,
    view: str | None = None,
    frame: int | None = None,
    chamber: str = "lv",
    *,
    model: str | PathLike[str] | None = None,
    heart: FoundHeart | None = None,
    cine: xr.DataArray | None = None,
    **options: Any,
) -> xr.Dataset:
    """Draw the wall at end-diastole, with its landmarks.

    Parameters
    ----------
    sequence, view, model, heart
        As in `delineate`.
    frame
        The index of the frame to draw on. By default it is the one with the largest cavity.
    chamber
        `"lv"`, or `"la"` for the left atrium in a long axis.
    cine
        For tagged MRI: a cine of the same plane, or a stack that holds it. Its end-diastolic wall is put on the first
        tagged frame.
    **options
        Those of `xstrain.anatomy`, such as `level=` for a single short-axis slice. Landmarks replace the networks'.

    Returns
    -------
    xarray.Dataset
        What `xstrain.anatomy` returns. Its attributes add `drawn_by="model"`, the network (`drawn_with`), and its
        `confidence`: the Dice overlap that it expects of its own outline.

    Raises
    ------
    ValueError
        If the images show no such heart, or one that does not beat.

    Examples
    --------
    >>> anatomy = xstrain.phantom.simulate("cine", "sax", frames=6).sequence.strain.anatomy()
    >>> anatomy.attrs["view"], anatomy.attrs["frame"], anatomy.attrs["drawn_by"]
    ('sax', 0, 'model')
    """
    choose("chamber", chamber, CHAMBERS)
    if CHAMBERS[chamber].free_wall_only:
        raise NoHeartError("no network outlines the right ventricle's free wall")
    heart = _heart(sequence if cine is None else cine.assign_attrs(modality="cine"), view, model, heart)
    frames = sequence.sizes.get("time", 1)
    if frame is not None and not (isinstance(frame, int | np.integer) and 0 <= frame < frames):
        raise ValueError(f"frame must be the index of one of the {frames} frames, counted from 0, not {frame!r}.")
    sizes = heart.cavity_sizes(heart.searched)
    if heart.loop.count >= STEADY and np.ptp(sizes) < BEATING * sizes.max():
        raise NoHeartError("the heart does not beat in these frames, as in a frozen loop or a scout")
    drawn_on = heart.end_diastole if frame is None or cine is not None else frame
    if frame is None and heart.network == APICAL and heart.view != "3d" and heart.agreement_at(drawn_on) < AGREEMENT:
        raise NoHeartError("the networks disagree on where the wall is, as when a shadow runs along it")
    labels = _labels(heart, drawn_on)
    if chamber == "lv":
        options = ({} if ORIENTING & set(options) else landmarks(heart, labels, drawn_on)) | options
    else:
        labels, options = _atrium(heart, labels, options)
    if cine is not None:
        labels, drawn_on = on_tagged(labels, sequence), frame or 0
    found = geometry.anatomy(labels, view=heart.view, frame=drawn_on, chamber=chamber, **options)
    return found.assign_attrs(_provenance(heart, heart.end_diastole if cine is not None else drawn_on))


def _heart(
    sequence: xr.DataArray, view: str | None, model: str | PathLike[str] | None, heart: FoundHeart | None
) -> FoundHeart:
    if heart is not None and not (heart.is_of(sequence) and view in (None, heart.view)):
        raise ValueError("heart= was found in other images, or in another view. Find it again.")
    return heart or find_heart(sequence, view, model)


def _labels(heart: FoundHeart, frame: int) -> xr.DataArray:
    """One frame's labels, on the ascending grid in mm."""
    like = heart.loop.sequence.isel(time=0, drop=True, missing_dims="ignore")
    return xr.DataArray(heart.outlined([frame]).reshape(like.shape), like.coords, like.dims, attrs=_described(heart))


def _atrium(heart: FoundHeart, labels: xr.DataArray, options: dict[str, Any]) -> tuple[xr.DataArray, dict[str, Any]]:
    if heart.view not in APICAL_VIEWS or not (labels == ATRIUM).any():
        raise NoHeartError("these images do not show the left atrium")
    scale = geometry.anatomy(labels, view=heart.view).attrs["scale"]
    return labels.where(labels != MYOCARDIUM, 1), {"cavity": ATRIUM, "thickness": ATRIAL_WALL * scale} | options


def _described(heart: FoundHeart) -> dict[str, Any]:
    return carried(heart.loop.sequence, POSE_ATTRS) | {"modality": heart.modality, "view": heart.view}


def _provenance(heart: FoundHeart, frame: int) -> dict[str, Any]:
    networks = ", ".join(map(heart.model.identity, (heart.network, heart.network.twin)))
    confidence = round(heart.confidence_at(frame), 3)
    return {"drawn_by": "model", "drawn_with": networks, "confidence": confidence}
