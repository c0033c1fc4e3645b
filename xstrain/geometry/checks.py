"""Contradictions between a mask and what it is said to show."""

import warnings
from collections.abc import Collection, Mapping

import numpy as np

from xstrain.coordinates import SPACE
from xstrain.geometry.orientation import Orientation
from xstrain.geometry.surfaces import Borders
from xstrain.geometry.terms import RADIALS
from xstrain.grid import Grid
from xstrain.options import choose
from xstrain.schema import CHAMBERS, VIEWS, ChamberSpec

_SWAPPED = "Check cavity= and myocardium=."
_ACDC = "ACDC has the right ventricle at 1 and the left-ventricular cavity at 3: pass cavity=3, right_ventricle=1."
_CUT = "The cavity runs off the edge of the image: use a deeper or wider recording that shows the whole chamber."
_AT_EDGE = 4.0  # mm within which the middle of an opening is on the image's edge


def options(view: str, chamber: str, directions: str, frame: int, scale: float | None, given: Collection[str]) -> None:
    """Refuse options that are unknown, or that mean nothing in this view."""
    choose("view", view, VIEWS)
    choose("chamber", chamber, CHAMBERS)
    choose(f"For {chamber=}, view", view, CHAMBERS[chamber].views)
    choose("directions", directions, RADIALS)
    if directions == "polar" and CHAMBERS[chamber].free_wall_only:
        raise ValueError('The right ventricle is not round, so it has no polar directions: use directions="distance".')
    if not isinstance(frame, int | np.integer) or frame < 0:
        raise ValueError(f"frame must be the index of a frame, counted from 0, not {frame!r}.")
    if scale is not None and not 0 < scale < np.inf:
        raise ValueError(f"scale must be positive, not {scale!r}.")
    around = ("anterior_insertion", "inferior_insertion") if view in ("3d", "sax") else ("left_wall", "mirrored")
    useful = ["apex", *["level"] * (view == "sax"), *[*around, "right_ventricle"] * CHAMBERS[chamber].aha_segments]
    for name in given:
        if name not in useful:
            raise ValueError(f"{name}= does not apply to {view=}, {chamber=}, which takes {'=, '.join(useful)}=.")
    if "left_wall" in given and "mirrored" in given:
        raise ValueError("Pass left_wall= or mirrored=, not both.")


def landmarks(points: Mapping[str, np.ndarray], grid: Grid) -> None:
    """Refuse points that lie far from the wall, as indices or swapped axes do."""
    if not points:
        return
    low, high = grid.bounds
    for name, position in points.items():
        if ((position < low) | (position > high)).any():
            spans = ", ".join(f"{d} {a:.4g} to {b:.4g}" for d, a, b in zip(SPACE[-grid.ndim :], low, high, strict=True))
            raise ValueError(f"{name} lies far from the wall, which is within {spans}. Give coordinates, not indices.")


def insertions(orientation: Orientation, grid: Grid, endocardium: np.ndarray) -> None:
    """Refuse insertions so near the long axis that their direction from it means nothing."""
    given = [point for point in (orientation.anterior, orientation.inferior) if point is not None]
    if given and grid.sample(endocardium, np.array(given)).min() < 0.7 * endocardium.min():
        raise ValueError(
            "An insertion lies in the middle of the cavity. They are on the epicardium, at the septum's ends."
        )


def closed_apex(gap: float, cut: bool) -> None:
    """Object to a ventricle whose far end has an opening, `gap` times as wide as the valve."""
    if gap > 0.8:
        remedy = _CUT if cut else "Label it up to the apex."
        raise ValueError(
            f"The wall is open at both ends, so its apex is unknown. {remedy} "
            'For short-axis slices, use view="sax" with level=.'
        )
    if gap > 0.5:
        warnings.warn("The wall stops short of the apex, so the long axis and its thirds are too short.", stacklevel=4)


def closed_roof(gap: float, to_edge: np.ndarray) -> None:
    """The same for an atrium. `to_edge` is how far its widest opening is from each point where it leaves the image."""
    cause = _CUT if len(to_edge) else "Label the wall round the roof, across the veins."
    if gap > 0.8 or (gap > 0.2 and (to_edge < _AT_EDGE).any()):  # the image's edge would pass for the valve
        raise ValueError(f"The atrium's wall has no roof. {cause}")
    if gap > 0.5 or len(to_edge):
        warnings.warn(
            f"Part of the atrium's wall is missing, and its strain is that of the rest. {cause}", stacklevel=4
        )


def shape(borders: Borders, view: str, chamber: ChamberSpec, grown: bool, cut: bool) -> None:
    """Refuse a wall that does not have the shape of its chamber in this view. `cut` is by the image's edge."""
    inner, outer, opening = (len(facets.points) for facets in borders)
    if not outer and opening:
        raise ValueError(f"The wall lies inside the cavity. {_SWAPPED}")
    if inner + opening < 8:
        raise ValueError("The cavity is too small to have a shape: it spans only a few pixels.")
    if borders.enclosure < chamber.min_enclosure:
        causes = {
            _CUT: cut,
            "No wall is grown where the cavity meets another label. Check cavity=.": grown and not cut,
            _SWAPPED: not grown,
            _ACDC: chamber.aha_segments and not grown,
        }
        raise ValueError(
            f"The wall does not enclose the cavity: it covers {borders.enclosure:.0%} of its border. "
            + " ".join(cause for cause, possible in causes.items() if possible)
        )
    if not outer or (chamber.aha_segments and outer < 0.8 * inner):
        raise ValueError("The wall is too thin or too broken to have two surfaces.")
    if chamber.free_wall_only and view == "a4c" and borders.enclosure > 0.72:
        raise ValueError(
            'chamber="rv" measures the free wall, but this wall runs round the cavity. Leave out the septum.'
        )
    if view == "sax":
        if chamber.aha_segments and borders.enclosure < 0.95 and _elongation(borders) > 1.4:
            raise ValueError(
                'view="sax" needs a ring, but this wall is long and open at one end. '
                'Is it a long-axis view: "a4c", "a2c" or "a3c"?'
            )
    elif borders.enclosure > 0.985:
        hint = "Leave the valve uncovered." if view == "3d" else 'Is it view="sax"?'
        raise ValueError(f"view={view!r} needs a wall that is open at the base, but this one is closed. {hint}")


def _elongation(borders: Borders) -> float:
    spread = np.linalg.eigvalsh(np.cov(np.concatenate([borders.inner.points, borders.opening.points]).T))
    return float(np.sqrt(spread[-1] / spread[-2]))
