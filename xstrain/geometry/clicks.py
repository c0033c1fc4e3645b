"""The wall of an apical view from three clicks: a ventricle's outline, drawn to the edges in the image."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import ndimage

from xstrain.geometry import contours
from xstrain.geometry.canvas import Canvas
from xstrain.geometry.vectors import Landmark, distances, turned, unit
from xstrain.grid import Grid

# Lengths are shares of the long axis, so small hearts and uncalibrated images need no other settings.
_WIDEST = 0.4  # the height at which a ventricle is widest
_BLUR = 0.02
_SIDE = 24  # points on each wall
_STIFFNESS = 0.02  # the cost of a step sideways, against the strongest edges


class _Prior(NamedTuple):
    """What is expected of a wall. Cine shows its edge more surely than echo, so the outline counts for less."""

    search: float  # how far the edge may lie from the outline
    tether: float  # the cost of going that far
    thickness: float


_PRIORS = {"echo": _Prior(0.15, 0.6, 1 / 8), "cine": _Prior(0.2, 0.3, 1 / 12)}
MODALITIES = tuple(_PRIORS)  # those whose edges can be fitted


def labels_from_clicks(
    sequence: xr.DataArray,
    *,
    hinges: tuple[Landmark, Landmark],
    apex: Landmark,
    thickness: float | None = None,
    frame: int = 0,
    modality: str | None = None,
) -> xr.DataArray:
    """Labels of a long-axis view, from the valve's two hinges, in either order, and the endocardial apex.

    The endocardium passes through the clicks and follows the edge of the blood between them.
    The wall has an even `thickness`: by default an eighth of the long axis in echo, and a twelfth in cine.

    Parameters
    ----------
    sequence
        One slice through time.
    hinges, apex
        Points such as `{"y": 31.0, "x": 40.2}`, in the sequence's coordinates.
    thickness
        The wall's thickness in mm.
    frame
        The index of the frame that was clicked on.
    modality
        `"echo"` or `"cine"`, if the sequence does not say.

    Returns
    -------
    xarray.DataArray
        Labels on the sequence's grid: 1 in the cavity and 2 in the myocardium.

    Examples
    --------
    >>> sequence = xstrain.phantom.simulate("cine", "a4c", frames=2).sequence
    >>> hinges, apex = ({"y": 100, "x": -22}, {"y": 100, "x": 22}), {"y": 25, "x": 0}
    >>> np.unique(xstrain.geometry.labels_from_clicks(sequence, hinges=hinges, apex=apex)).tolist()
    [0, 1, 2]
    """
    canvas = Canvas(sequence, frame)
    if len(hinges) != 2 or not (thickness is None or 0 < thickness < np.inf):
        raise ValueError("hinges must be two points, and thickness must be positive.")
    clicks = np.array([canvas.point(*named) for named in zip((*hinges, apex), ("hinge", "hinge", "apex"), strict=True)])
    line = fitted_line(canvas, clicks, modality)
    thickness = thickness or usual_thickness(canvas, clicks, modality)
    labels = canvas.labels(contours.filled(canvas.plane, line, thickness, closed=False))
    return labels.assign_attrs(epicardium_traced=0)


def outline_a_ventricle(clicks: np.ndarray) -> bool:
    """Whether two hinges and an apex have a ventricle's proportions."""
    valve = clicks[0] - clicks[1]
    width, height = np.linalg.norm(valve), abs(turned(unit(valve)) @ (clicks[2] - clicks[0]))
    return bool(height > 0.6 * width and distances(clicks[:2], clicks[2]).max() <= 6 * width)


def usual_thickness(canvas: Canvas, clicks: np.ndarray, modality: str | None = None) -> float:
    """The thickness of a normal wall, for a ventricle of this length."""
    return _PRIORS[_modality(canvas, modality)].thickness * _length(clicks)


def fitted_line(canvas: Canvas, clicks: np.ndarray, modality: str | None = None) -> np.ndarray:
    """The endocardium from hinge to hinge, with the apex as its middle point. `clicks` end with the apex."""
    modality = _modality(canvas, modality)
    prior, outline, length = _PRIORS[modality], _outline(clicks), _length(clicks)
    normals, offsets = contours.outwards(outline), np.linspace(-prior.search, prior.search, 41) * length
    pixels = canvas.pixels_to_fit("A fit to three clicks")
    profiles = _profiles(canvas.plane, pixels, outline, normals, offsets, length)
    edges = np.gradient(profiles if modality == "echo" else -_first_fall(profiles), axis=1)
    # Each stretch of wall is judged by its own strongest edge, so that a faint wall counts too.
    strongest = ndimage.gaussian_filter1d(np.abs(edges).max(axis=1), 3)
    costs = prior.tether * (offsets / offsets[-1]) ** 2 - edges / (strongest + 0.5 * strongest.mean() + 1e-12)[:, None]
    pinned = [0, _SIDE, 2 * _SIDE]
    costs[pinned] = np.where(np.arange(len(offsets)) == len(offsets) // 2, 0, np.inf)
    shifts = ndimage.gaussian_filter1d(offsets[_cheapest_path(costs)], 1.5)
    shifts -= np.interp(np.arange(len(shifts)), pinned, shifts[pinned])
    return outline + shifts[:, None] * normals


def _modality(canvas: Canvas, given: str | None) -> str:
    modality = given or canvas.image.attrs.get("modality")
    if modality not in _PRIORS:
        raise ValueError(f"Fitting needs modality='echo' (dark blood) or 'cine' (bright blood), not {modality!r}.")
    return str(modality)


def _length(clicks: np.ndarray) -> float:
    return float(np.linalg.norm(clicks[2] - clicks[:2].mean(axis=0)))


def _outline(clicks: np.ndarray) -> np.ndarray:
    """An ellipse, cut at the base and sheared to pass through the clicks."""
    base, half = clicks[:2].mean(axis=0), (clicks[0] - clicks[1]) / 2
    axis = clicks[2] - base
    if not outline_a_ventricle(clicks):
        raise ValueError("These clicks do not outline a ventricle. Give the valve's two hinges, and then the apex.")
    last = np.arccos(-_WIDEST / (1 - _WIDEST))
    turns = np.linspace(last, -last, 2 * _SIDE + 1)[:, None]
    return base + (_WIDEST + (1 - _WIDEST) * np.cos(turns)) * axis + np.sin(turns) / np.sin(last) * half


def _profiles(
    grid: Grid, pixels: np.ndarray, line: np.ndarray, normals: np.ndarray, offsets: np.ndarray, length: float
) -> np.ndarray:
    """The blurred image along each normal, as (point, offset)."""
    return grid.sample(grid.smooth(pixels, _BLUR * length), line[:, None] + offsets[:, None] * normals[:, None])


def _first_fall(profiles: np.ndarray) -> np.ndarray:
    """Only the fall from bright blood to muscle. Those beyond it, from fat or into the lung, can be steeper."""
    darkest = np.minimum.accumulate(profiles, axis=1)
    muscle = np.quantile(darkest[:, -1], 0.7)  # lung, which is darker, can lie behind half of the wall
    return np.maximum(darkest, muscle)


def _cheapest_path(costs: np.ndarray) -> np.ndarray:
    """The offset at each point that makes the sum of `costs` and of the squared steps least (Viterbi)."""
    states = np.arange(costs.shape[1])
    steps = _STIFFNESS * (states[:, None] - states) ** 2
    total, origins = costs[0], []
    for row in costs[1:]:
        origins.append((total + steps).argmin(axis=1))
        total = row + (total + steps).min(axis=1)
    path = [total.argmin()]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    return np.array(path[::-1])
