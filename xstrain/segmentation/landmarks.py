"""Which wall is which, from what the networks saw: the options that `xstrain.anatomy` needs for segments."""

from typing import Any

import numpy as np
import xarray as xr

from xstrain.schema import CAVITY, MYOCARDIUM, RIGHT_VENTRICLE
from xstrain.segmentation.heart import FoundHeart

ORIENTING = {"anterior_insertion", "inferior_insertion", "right_ventricle", "left_wall", "mirrored"}
SEPTAL = 0.6  # of a ring's radius: how far from its epicardium the right ventricle counts as lying against it
_SPECK = 0.03  # of the left ventricle's area: a smaller right ventricle says nothing of the side


def landmarks(heart: FoundHeart, labels: xr.DataArray, frame: int) -> dict[str, Any]:
    """The patient's orientation is left to decide where the file has one. Where nothing tells, there are none."""
    oriented = heart.modality == "cine" and "patient_affine" in labels.attrs
    if heart.view == "sax":
        return _insertions(heart, labels, oriented)
    if heart.modality == "echo":
        return {} if heart.mirrored is None else {"mirrored": heart.mirrored}
    if oriented or heart.view == "a2c":
        return {}
    beside = heart.shares([frame])[0, 0]
    sizes = beside.sum(axis=(0, 1))
    if sizes[RIGHT_VENTRICLE] < _SPECK * sizes[[CAVITY, MYOCARDIUM]].sum():
        return {}
    left, right = (half.sum() for half in np.array_split(beside[..., RIGHT_VENTRICLE], 2, axis=1))
    return {"mirrored": bool(right > left) == (heart.view == "a4c")}


def _insertions(heart: FoundHeart, labels: xr.DataArray, oriented: bool) -> dict[str, Any]:
    """The ends of the septum, in the middle one of the slices that show both ventricles."""
    stack = labels.values.reshape(-1, *labels.shape[-2:])
    cavities, beside = (np.count_nonzero(stack == tissue, axis=(1, 2)) for tissue in (CAVITY, RIGHT_VENTRICLE))
    both = np.flatnonzero((cavities > 0) & (beside > _SPECK * cavities))
    if not len(both) or (heart.mirrored is None and not oriented):
        return {}
    if oriented:
        return {"right_ventricle": RIGHT_VENTRICLE}
    index, plane = both[len(both) // 2], heart.loop.plane
    ventricle, right = (
        plane.position(np.argwhere(np.isin(stack[index], tissues)))
        for tissues in ([CAVITY, MYOCARDIUM], RIGHT_VENTRICLE)
    )
    centre, radius = ventricle.mean(axis=0), np.sqrt(len(ventricle) * np.prod(plane.spacing) / np.pi)
    rays = (right - centre) @ [1j, 1]
    rays = rays[np.abs(rays) < max((1 + SEPTAL) * radius, 1.1 * np.abs(rays).min())]
    # Seen from the apex, the anterior insertion is the clockwise end of the septum: with y down, that of larger angle.
    ends = np.percentile(np.angle(rays / rays.mean()), [1, 99])[:: 1 if heart.mirrored else -1]
    points = radius * np.exp(1j * (np.angle(rays.mean()) + ends))
    depth = {"z": float(labels["z"][index])} if labels.ndim == 3 else {}
    return {
        f"{name}_insertion": depth | {"y": centre[0] + point.imag, "x": centre[1] + point.real}
        for name, point in zip(("anterior", "inferior"), points, strict=True)
    }
