"""Labels from traced contours."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree
from skimage.draw import polygon2mask

from xstrain.geometry.canvas import Canvas
from xstrain.geometry.vectors import Landmark, distances, dot, in_mm, turned, unit
from xstrain.grid import Grid
from xstrain.options import choose
from xstrain.schema import CAVITY, MYOCARDIUM, VIEWS

Contour: TypeAlias = xr.DataArray | pd.DataFrame | Mapping[str, Any] | Sequence[Landmark]
_VERTICES = 240


def labels_from_contours(
    sequence: xr.DataArray,
    endocardium: Contour,
    epicardium: Contour | None = None,
    *,
    view: str,
    thickness: float | None = None,
    frame: int = 0,
    closed: bool | None = None,
) -> xr.DataArray:
    """Labels from an endocardial contour, with either an epicardial one or a wall thickness.

    A contour is a DataArray (point, component), a table or mapping with columns `y` and `x`, or a list of points.
    Its points are in order, in either direction, and a smooth curve is laid through them. On a stack or a volume
    they also have `z`, and each slice has one contour. Contours are closed in `"sax"` and `"3d"`, and otherwise run
    from hinge to hinge; `closed=False` is for a wall that is not a ring, such as the right ventricle's.

    Parameters
    ----------
    sequence
        The images that were traced.
    endocardium, epicardium
        The contours, in the sequence's coordinates.
    view
        `"3d"`, `"sax"`, `"a4c"`, `"a2c"` or `"a3c"`.
    thickness
        Of the wall, in place of an epicardium: in mm, or in pixels where the images have no spacing.
    frame
        The index of the frame that was traced.
    closed
        Whether the contours are rings, if not as the view implies.

    Returns
    -------
    xarray.DataArray
        Labels on the sequence's grid, which remember the frame: 1 is the cavity and 2 the myocardium.

    Examples
    --------
    >>> sequence = xstrain.open_sequence(np.zeros((2, 80, 80)), spacing=1.0)
    >>> endocardium = {"y": [20, 40, 60, 40], "x": [40, 60, 40, 20]}
    >>> labels = labels_from_contours(sequence, endocardium, view="sax", thickness=8)
    >>> labels.sel(y=40, x=[40, 64, 75]).values.tolist()
    [1, 2, 0]
    """
    choose("view", view, VIEWS)
    if (epicardium is None) == (thickness is None) or not (thickness is None or 0 < thickness < np.inf):
        raise ValueError("Pass either an epicardium or a positive thickness=.")
    canvas = Canvas(sequence, frame)
    closed = view in ("3d", "sax") if closed is None else closed
    inner = _by_slice(canvas, endocardium, "endocardium")
    outer: dict[int, Any] = {} if epicardium is None else _by_slice(canvas, epicardium, "epicardium")
    values = np.zeros((canvas.image.sizes.get("z", 1), *canvas.plane.shape), np.uint8)
    for n in outer.keys() - inner.keys():  # the apical cap
        values[n] = MYOCARDIUM * _inside(canvas.plane, curve(outer[n], closed, "epicardium"))
    for n, points in inner.items():
        if thickness is None and n not in outer:
            raise ValueError(f"The slice at z = {canvas.image['z'].values[n]:g} has an endocardium but no epicardium.")
        values[n] = filled(canvas.plane, points, outer.get(n, thickness or 0.0), closed)
    return canvas.labels(values).assign_attrs({} if thickness is None else {"epicardium_traced": 0})


def filled(grid: Grid, endocardium: np.ndarray, outside: np.ndarray | float, closed: bool) -> np.ndarray:
    """Label values from points (y, x) of the endocardium, and those of the epicardium or a thickness."""
    inner = curve(endocardium, closed, "endocardium")
    cavity = _inside(grid, inner)
    if np.count_nonzero(cavity) * np.prod(grid.spacing) <= abs(_area(inner)) / 2:
        raise ValueError("The endocardium lies outside the image. Give coordinates, not indices, and check y and x.")
    if isinstance(outside, np.ndarray):
        outer = curve(outside, closed, "epicardium")
        heart = _inside(grid, outer)
        if not closed:
            outer = outer if _area(inner) * _area(outer) > 0 else outer[::-1]
            heart = _inside(grid, np.concatenate([outer, inner[[-1, 0]]]))
        if np.count_nonzero(cavity & ~heart) > 0.03 * np.count_nonzero(cavity):
            raise ValueError("The endocardium runs outside the epicardium. Are they swapped, or do they cross?")
    else:
        heart = _beside(grid, inner, outside, closed)
    return np.where(cavity, CAVITY, MYOCARDIUM * heart).astype(np.uint8)


def curve(points: np.ndarray, closed: bool, name: str, count: int = _VERTICES) -> np.ndarray:
    """A smooth curve through points, as evenly spaced vertices. A closed one ends where it starts."""
    points = np.concatenate([points, points[:1]]) if closed else points
    points = points[np.append(distances(points[1:], points[:-1]) > 1e-9, True)[: len(points)]]
    if len(points) < 3 + closed:
        raise ValueError(f"The {name} needs at least three different points.")
    # Steps of the square root of distance keep the curve from looping where points are unevenly spaced.
    knots = np.append(0, np.sqrt(distances(points[1:], points[:-1])).cumsum())
    if closed:
        points[0] = points[-1]
    dense = CubicSpline(knots, points, bc_type="periodic" if closed else "natural")(np.linspace(0, knots[-1], 2000))
    along = np.append(0, distances(dense[1:], dense[:-1]).cumsum())
    even = np.column_stack([np.interp(np.linspace(0, along[-1], count), along, axis) for axis in dense.T])
    if _crosses_itself(even[:: max(count // 48, 1)]) or abs(_area(even)) < 1e-3 * along[-1] ** 2:
        raise ValueError(f"The {name} crosses itself or encloses nothing. Its points must be in order along it.")
    return even


def outwards(line: np.ndarray) -> np.ndarray:
    """The unit normals of a line, pointing away from what it encloses."""
    return unit(turned(np.gradient(line, axis=0))) * -np.sign(_area(line))


def coordinates(contour: Contour, dims: Sequence[str], name: str) -> np.ndarray:
    """A contour in any accepted form, as (point, dim)."""
    try:
        if isinstance(contour, xr.DataArray):
            contour = contour.to_dataset("component")  # type: ignore[assignment]
        elif isinstance(contour, list | tuple):
            contour = {dim: [point[dim] for point in contour] for dim in dims}
        points = np.column_stack(np.broadcast_arrays(*(np.asarray(contour[dim], float) for dim in dims)))  # type: ignore[call-overload]
    except (KeyError, IndexError, TypeError, ValueError):
        raise ValueError(
            f"The {name} must name its coordinates, {', '.join(dims)}, and hold numbers: a bare array does not say "
            "which axis is which. Use {'y': [...], 'x': [...]}, a DataFrame, or a DataArray (point, component)."
        ) from None
    if not np.isfinite(points).all():
        raise ValueError(f"The {name} has points that are missing or not finite.")
    return points


def _by_slice(canvas: Canvas, contour: Contour, name: str) -> dict[int, np.ndarray]:
    dims = [str(dim) for dim in canvas.image.dims]
    points = coordinates(contour, dims, name) * in_mm(canvas.given, dims)
    if len(dims) == 2 or not len(points):
        return {0: points[:, -2:]}
    z = canvas.image["z"].values
    slices = np.abs(points[:, :1] - z).argmin(axis=1)
    if np.abs(points[:, 0] - z[slices]).max() > 0.25 * np.diff(z).min():
        raise ValueError(
            f"The {name} has points between or beyond the slices, which lie from z = {z[0]:g} to {z[-1]:g}."
        )
    return {n: points[slices == n, 1:] for n in np.unique(slices).tolist()}


def _area(line: np.ndarray) -> float:
    """Positive for a line that runs counter-clockwise on a screen."""
    return float(dot(turned(line), np.roll(line, -1, axis=0)).sum() / 2)


def _inside(grid: Grid, line: np.ndarray) -> np.ndarray:
    return polygon2mask(grid.shape, grid.index(line))


def _beside(grid: Grid, line: np.ndarray, thickness: float, closed: bool) -> np.ndarray:
    """The pixels within `thickness` of a line, on its outer side. An open line's band is cut square at the ends."""
    part, box = grid.crop(line.min(axis=0) - thickness, line.max(axis=0) + thickness)
    nodes = part.nodes()
    gap, nearest = KDTree(line).query(nodes)
    band = (gap <= thickness) & (dot(nodes - line[nearest], outwards(line)[nearest]) >= -min(grid.spacing))
    for end, inner in () if closed else ((0, 1), (len(line) - 1, len(line) - 2)):
        band &= (nearest != end) | ((nodes - line[end]) @ (line[inner] - line[end]) >= 0)
    mask = np.zeros(grid.shape, bool)
    mask[box] = band
    return mask


def _crosses_itself(line: np.ndarray) -> bool:
    sides = np.einsum("ik,ijk->ij", turned(np.diff(line, axis=0)), line - line[:-1, None])
    straddles = sides[:, :-1] * sides[:, 1:] < -1e-12
    return bool((straddles & straddles.T).any())
