"""`anatomy`: labels in, the wall's geometry out."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from xstrain.coordinates import SPACE, UNCALIBRATED, grid_of, units
from xstrain.geometry import checks, segments, views
from xstrain.geometry.dataset import labelled
from xstrain.geometry.labels import Values, check_values, checked_labels, grow_masks, read_masks, right_ventricle_shares
from xstrain.geometry.orientation import Orientation
from xstrain.geometry.stack import Stack
from xstrain.geometry.surfaces import SMOOTHING
from xstrain.geometry.vectors import Landmark, in_mm, point
from xstrain.schema import CHAMBERS


def anatomy(
    labels: xr.DataArray,
    *,
    view: str,
    frame: int | None = None,
    cavity: Values | None = 1,
    myocardium: Values = 2,
    level: str | Sequence[str | None] | None = None,
    anterior_insertion: Landmark | None = None,
    inferior_insertion: Landmark | None = None,
    right_ventricle: Values | None = None,
    left_wall: Landmark | None = None,
    mirrored: bool | None = None,
    apex: Landmark | None = None,
    chamber: str = "lv",
    thickness: float | None = None,
    directions: str = "distance",
    scale: float | None = None,
) -> xr.Dataset:
    """The wall's surfaces, directions and segments, from labels on the sequence's grid.

    Points are mappings of coordinates, such as `{"y": 31.0, "x": 40.2}`. The orientation is never guessed:
    without it the anatomy tracks and gives global strain, but has no segments.

    Parameters
    ----------
    view
        `"3d"`, `"sax"` (one slice, or a stack), `"a4c"`, `"a2c"` or `"a3c"`.
    frame
        The index of the frame that the labels were drawn on. It is the reference for strain.
        By default it is 0, or the one that `labels.attrs["frame"]` records.
    cavity, myocardium
        Their label values, one or several each. Without a cavity, it is what the wall holds.
    level
        `"basal"`, `"mid"` or `"apical"`, for a short-axis slice. A stack is divided into thirds, unless this
        lists the level of each slice, with None for slices to leave out.
    anterior_insertion, inferior_insertion
        Where the right ventricle meets the left, in a short-axis view or a volume.
    right_ventricle
        Its label value. It stands in for one insertion, for both where the patient's orientation is known,
        and for `left_wall`.
    left_wall, mirrored
        For long-axis views that may not follow the display convention: a point on the inferoseptal (a4c),
        inferior (a2c) or inferolateral (a3c) wall; or whether that wall is on the right with the apex up.
    apex
        A point at the endocardial apex, in place of the one farthest from the base. In a stack, only its `z`.
    chamber
        `"lv"`; `"rv"` for the right ventricle's free wall; or `"la"` for the left atrium.
    thickness
        For labels without a wall: grow one this thick around the cavity, except where it meets other labels.
        With no label beyond it, the left ventricle's valve is its cavity's flat end.
    directions
        `"distance"` follows the wall's shape. `"polar"` points away from the centre, or the long axis.
    scale
        Coordinate units per mm of an adult heart. By default it comes from the heart's size.

    Returns
    -------
    xarray.Dataset
        The wall on a grid of its own, as `docs/data-model.md` describes it. Pass it to `track`.

    Examples
    --------
    >>> labels = xstrain.phantom.simulate("cine", "a4c", frames=2).labels
    >>> wall = anatomy(labels, view="a4c", mirrored=False)
    >>> np.unique(wall["aha"].values[wall["wall"] > 0.5]).tolist()
    [3, 6, 9, 12, 14, 16, 17]
    """
    marks = {
        "anterior_insertion": anterior_insertion,
        "inferior_insertion": inferior_insertion,
        "left_wall": left_wall,
        "apex": apex,
    }
    given = marks | {"level": level, "right_ventricle": right_ventricle, "mirrored": mirrored}
    frame = getattr(labels, "attrs", {}).get("frame", 0) if frame is None else frame
    checks.options(view, chamber, directions, frame, scale, [name for name in given if given[name] is not None])
    check_values(cavity=cavity, myocardium=None if thickness else myocardium, right_ventricle=right_ventricle)
    original, labels = labels, checked_labels(labels, view)
    dims = SPACE if view == "3d" else SPACE[1:]
    stacked = labels.ndim > len(dims)
    if view == "sax" and apex is not None and not stacked:
        raise ValueError("apex= does not apply to one short-axis slice: use level=.")
    grid, values = grid_of(labels, dims), labels.values
    image = grid_of(labels, SPACE) if stacked else grid

    if thickness is None:
        masks = read_masks(values, grid, myocardium, cavity)
    else:
        apical = None if stacked else _points({"apex": apex}, dims, original).get("apex")
        masks = grow_masks(values, grid, cavity, thickness, view, CHAMBERS[chamber], apical)
    scale = float(scale or masks.scale(view, chamber, units(labels, "x") not in UNCALIBRATED))
    own = masks.own_grid(scale)
    smoothing = max(SMOOTHING * scale, 1.5 * max(grid.spacing))
    spec = views.WallSpec(
        own, view, CHAMBERS[chamber], scale, smoothing, directions == "polar", bool(thickness), masks.on_edge(grid)
    )
    beside = None if right_ventricle is None else right_ventricle_shares(values, grid, own, right_ventricle)
    points = _points(marks | {"apex": None} if stacked else marks, dims, original)
    checks.landmarks(points, own)
    anterior, inferior, left, tip_point = map(points.get, marks)
    orientation = Orientation(anterior, inferior, left, tip_point, None, mirrored).with_file(labels.attrs, len(dims))
    attrs: dict[str, Any] = {"view": view, "chamber": chamber, "frame": int(frame), "scale": scale}
    attrs |= {f"label_{name}": list(getattr(image, name)) for name in ("origin", "spacing", "shape")}
    if thickness is not None or not labels.attrs.get("epicardium_traced", 1):
        attrs["epicardium_traced"] = 0

    if stacked:
        marked = next((at for at in (anterior_insertion, inferior_insertion) if at is not None and "z" in at), None)
        depths = _points({"apex": apex, "anterior_insertion": marked}, "z", original)
        tip, middle = (float(depths[name][0]) if name in depths else None for name in ("apex", "anterior_insertion"))
        stack = Stack.fit(spec, labels["z"].values, *masks.shares(own))
        fields = stack.fields(orientation, beside, _slice_levels(level, original), tip, middle)
    else:
        heart = views.Chamber(spec, *masks.shares(own))
        orientation = orientation if beside is None else orientation._replace(right_ventricle=own.nodes()[beside > 0.5])
        if view == "sax":
            height, angular = segments.level_height(level), views.slice_axes(heart, orientation)
            fields = views.short_axis(heart, height, angular, orientation.handedness)
        else:
            axis = heart.long_axis(orientation.apex)
            fields = (views.volume if view == "3d" else views.long_axis_view)(heart, axis, orientation)
            attrs |= {"base": axis.base.tolist(), "apex": axis.apex.tolist()}
    return labelled(fields | segments.field(fields, chamber), own, labels, attrs)


def _points(marks: Mapping[str, Landmark | None], dims: Sequence[str], labels: xr.DataArray) -> dict[str, np.ndarray]:
    """The landmarks that were given, from the labels' own units into the anatomy's."""
    return {name: point(mark, dims, name) * in_mm(labels, dims) for name, mark in marks.items() if mark is not None}


def _slice_levels(level: str | Sequence[str | None] | None, labels: xr.DataArray) -> list[str | None] | None:
    """The level of each slice, by ascending z."""
    if level is None:
        return None
    if isinstance(level, str) or len(level) != labels.sizes["z"]:
        raise ValueError(f"For a stack, leave level out, or list one for each of its {labels.sizes['z']} slices.")
    return [list(level)[n] for n in labels["z"].values.argsort()]
