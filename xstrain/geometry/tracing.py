"""A wall as a few points that a person can place and move. The widget shows one; it has no display of its own."""

import copy
from typing import Any

import numpy as np
import xarray as xr
from scipy.spatial import ConvexHull
from skimage.measure import find_contours, points_in_poly

from xstrain.coordinates import grid_of, standardised
from xstrain.geometry import clicks, contours, watershed
from xstrain.geometry.build import anatomy
from xstrain.geometry.canvas import Canvas
from xstrain.geometry.orientation import LEFT_WALL
from xstrain.geometry.segments import thirds
from xstrain.geometry.terms import LEVELS
from xstrain.geometry.vectors import distances, turned
from xstrain.options import choose
from xstrain.schema import APICAL_VIEWS, CHAMBERS

CONTOURS = ("endocardium", "epicardium")
_HANDLES = 13
_DEEPEST_DENT = 0.25  # below a contour's convex hull, as a share of the square root of the hull's area
_SHORTEST = 0.8  # a ventricle's height above the line between its hinges, as a share of their distance


class Tracing:
    """`points` maps each contour and landmark to its points, as (point, [y, x]) in mm."""

    def __init__(self, canvas: Canvas, view: str, thickness: float | None, options: dict[str, Any]) -> None:
        choose("A wall is drawn on a slice, so view", view, ("sax", *APICAL_VIEWS))
        self.canvas, self.view, self.options = canvas, view, dict(options)
        chamber = options.get("chamber", "lv")
        choose("chamber", chamber, CHAMBERS)
        self.chamber = CHAMBERS[chamber]
        self.closed = view == "sax" and self.chamber.aha_segments
        self.has_apex = view != "sax" and self.chamber.aha_segments
        marks = ["anterior_insertion", "inferior_insertion"] * self.closed + ["left_wall"] * self.has_apex
        marks += ["apex"] * (view != "sax" and self.chamber.free_wall_only)
        self.points = {name: np.empty((0, 2)) for name in (*CONTOURS, *marks)}
        self.set_thickness(thickness)
        for name in marks:
            if (given := self.options.pop(name, None)) is not None:
                self.add(name, canvas.point(given, name))

    @classmethod
    def of(
        cls,
        start: xr.Dataset,
        sequence: xr.DataArray,
        view: str | None = None,
        frame: int | None = None,
        thickness: float | None = None,
        options: dict[str, Any] | None = None,
    ) -> "Tracing":
        """The contours and the orientation of one slice's anatomy. The other arguments override its own."""
        if not isinstance(start, xr.Dataset) or "depth" not in start or start["depth"].ndim != 2:
            raise ValueError("start must be the anatomy of one slice: make it with xstrain.anatomy(labels, view=...).")
        view, own = view or start.attrs["view"], {"chamber": start.attrs["chamber"]}
        if view == "sax" and start["height"].notnull().all():
            own["level"] = list(LEVELS)[min(thirds(start["height"].values).flat[0], 2)]
        canvas = Canvas(sequence, start.attrs["frame"] if frame is None else frame)
        tracing = cls(canvas, view, thickness, own | (options or {}))
        tracing._take_points(standardised(start))
        return tracing

    def copy(self) -> "Tracing":
        """A tracing that can be changed without changing this one."""
        other = copy.copy(self)
        other.points, other.options = dict(self.points), dict(self.options)
        return other

    def label(self, name: str) -> str:
        """What the user calls a contour or a landmark."""
        if name == "left_wall":
            return {"a4c": "Septum", "a2c": "Inferior wall", "a3c": "Inferolateral wall"}[self.view]
        return name.replace("_", " ").capitalize()

    def add(self, name: str, point: np.ndarray) -> None:
        """Place a landmark, or put a point into a contour where it lengthens it least."""
        points, point = self.points[name], self._on_image(point)
        if name not in CONTOURS or not len(points):
            self.points[name] = point[None]
            return
        gaps = distances(points, point)
        detours = gaps + np.roll(gaps, 1) - distances(points, np.roll(points, 1, axis=0))
        if not self.closed:
            detours = np.array([gaps[0] + 1e-9, *detours[1:], gaps[-1]])
        points = np.insert(points, detours.argmin(), point, axis=0)
        self.points[name] = _hinges_and_apex(points)[[0, 2, 1]] if self._are_hinges_and_apex(points) else points

    def move(self, name: str, point: np.ndarray, to: np.ndarray) -> None:
        """Move the point of `name` that is nearest to `point`."""
        moved = self.points[name].copy()
        moved[self._nearest(name, point)] = to
        self.points[name] = moved

    def remove(self, name: str, point: np.ndarray) -> None:
        """Delete the point of `name` that is nearest to `point`."""
        self.points[name] = np.delete(self.points[name], self._nearest(name, point), axis=0)

    def clear(self, name: str) -> None:
        """Delete a contour or a landmark."""
        self.points[name] = np.empty((0, 2))

    def set_thickness(self, thickness: float | None) -> None:
        """Put the epicardium this far from the endocardium, in place of any that was drawn."""
        if thickness is not None:
            if not 0 < thickness < np.inf:
                raise ValueError(f"The thickness must be positive, not {thickness}.")
            self.clear("epicardium")
        self.thickness = thickness

    def awaits_fit(self) -> bool:
        """Whether the endocardium is just two hinges and an apex, in images whose edges can be fitted."""
        fits = self.canvas.image.attrs.get("modality") in clicks.MODALITIES
        return fits and self._are_hinges_and_apex(self.points["endocardium"])

    def fit(self) -> None:
        """Fit the contours to the image: a ring from its middle, and an open wall from its ends and its apex."""
        given = self.points["endocardium"]
        if self.closed and len(given):
            rings = watershed.flooded_rings(self.canvas, given.mean(axis=0))
            self.points["endocardium"] = self._handles(rings[0])
            self.points["epicardium"] = np.empty((0, 2)) if self.thickness else self._handles(rings[1])
        elif self.view != "sax" and len(given) >= 3:
            if self.canvas.image.attrs.get("modality") not in clicks.MODALITIES:
                raise ValueError("Only images that are known to be echo or cine can be fitted. Place more points.")
            ends = given[[0, -1]]
            farthest = given[distances(given, ends.mean(axis=0)).argmax()]
            corners = _hinges_and_apex(given) if len(given) == 3 else np.array([*ends, farthest])
            self.points["endocardium"] = clicks.fitted_line(self.canvas, corners)[::4]
            self.set_thickness(self.thickness or clicks.usual_thickness(self.canvas, corners))
        elif self.closed or self.view != "sax":
            where = "in the cavity" if self.closed else "both hinges and the apex"
            raise ValueError(f"To fit the image, choose Endocardium and click {where} first.")
        else:
            raise ValueError("This wall cannot be fitted to the image. Click points along it.")

    def outlines(self) -> dict[str, np.ndarray]:
        """The smooth contours, as far as there are points for them."""
        drawn = [name for name in CONTOURS if len(self.points[name]) > 2]
        lines = {name: contours.curve(self.points[name], self.closed, name) for name in drawn}
        if drawn == ["endocardium"] and self.thickness:
            lines["epicardium"] = lines["endocardium"] + self.thickness * contours.outwards(lines["endocardium"])
        return lines

    def labels(self) -> xr.DataArray:
        """The wall and its cavity on the sequence's grid. A shape that no heart has is refused."""
        inner, outer = (self.points[name] for name in CONTOURS)
        if len(inner) > 2:
            self._check_shape()
            if not (len(outer) or self.thickness):
                raise ValueError("Draw the Epicardium, or give a Thickness.")
        outside = outer if len(outer) else float(self.thickness or 0)
        labels = self.canvas.labels(contours.filled(self.canvas.plane, inner, outside, self.closed))
        return labels if len(outer) else labels.assign_attrs(epicardium_traced=0)

    def anatomy(self) -> xr.Dataset:
        """The anatomy of those labels and the landmarks."""
        placed = {name: points[0] for name, points in self.points.items() if name not in CONTOURS and len(points)}
        marks: dict[str, Any] = {name: {"y": y, "x": x} for name, (y, x) in placed.items()}
        options = self.options | {"mirrored": None} if "left_wall" in marks else self.options  # the point decides
        return anatomy(standardised(self.labels()), view=self.view, **marks, **options)

    def _check_shape(self) -> None:
        lines = self.outlines()
        inner, outer = lines["endocardium"], self.points["epicardium"]
        if self.has_apex and _height(inner) < _SHORTEST:
            raise ValueError("This is too short for a ventricle. Trace from one hinge, over the apex, to the other.")
        for name in (name for name in CONTOURS if len(self.points[name]) > 2):
            if _dent(lines[name]) > _DEEPEST_DENT:
                raise ValueError(f"The {name} has a dent or a spike that no wall has. Move that point, or Undo.")
        if len(outer) > 2:
            ends = slice(None) if self.closed else slice(1, -1)  # where the two contours may meet
            heart = lines["epicardium"] if self.closed else np.r_[lines["epicardium"], _along(inner, outer)[[-1, 0]]]
            within = points_in_poly(self.points["endocardium"][ends], heart)
            if not within.all() or points_in_poly(outer[ends], inner).any():
                raise ValueError("The endocardium crosses the epicardium. Move that point, or Undo.")

    def _take_points(self, source: xr.Dataset) -> None:
        grid = grid_of(source)
        wall, depth = source["wall"].values, source["depth"].values
        middle = max(find_contours(np.where(wall > 0.5, depth, np.nan), 0.5), key=len, default=None)
        if middle is None:
            raise ValueError("This anatomy's wall is too thin to take contours from.")
        middle = grid.position(middle)
        radial = grid.sample(source["basis"].sel(direction="radial").values, middle)
        for name in CONTOURS:
            self.points[name] = self._handles(middle - grid.sample(source[name].values, middle)[:, None] * radial)
        if "angle" in source:
            angles = source["angle"].values[*np.rint(grid.index(middle)).astype(int).T]
            wanted = {"anterior_insertion": 0, "inferior_insertion": 120, "left_wall": LEFT_WALL.get(self.view, 0)}
            for name in wanted.keys() & self.points.keys():
                miss = np.abs((angles - wanted[name] + 180) % 360 - 180)
                best = np.flatnonzero(miss == miss.min())
                if not len(self.points[name]):
                    self.points[name] = middle[best[len(best) // 2]][None]

    def _handles(self, line: np.ndarray) -> np.ndarray:
        return contours.curve(line, self.closed, "contour", _HANDLES)[: _HANDLES - self.closed]

    def _on_image(self, point: np.ndarray) -> np.ndarray:
        point, (low, high) = np.asarray(point, float), self.canvas.plane.bounds
        if ((point < low) | (point > high)).any():
            raise ValueError("That point lies outside the image.")
        return point

    def _nearest(self, name: str, point: np.ndarray) -> int:
        if not len(self.points[name]):
            raise ValueError("That point has been deleted.")
        return int(distances(self.points[name], np.asarray(point)).argmin())

    def _are_hinges_and_apex(self, points: np.ndarray) -> bool:
        return self.has_apex and len(points) == 3 and clicks.outline_a_ventricle(_hinges_and_apex(points))


def _hinges_and_apex(corners: np.ndarray) -> np.ndarray:
    """Three points with the apex last. It faces the shortest side of their triangle."""
    apex = distances(np.roll(corners, 1, axis=0), np.roll(corners, 2, axis=0)).argmin()
    return np.roll(corners, 2 - apex, axis=0)


def _along(line: np.ndarray, other: np.ndarray) -> np.ndarray:
    """An open line, running the same way as another."""
    return line if (line[-1] - line[0]) @ (other[-1] - other[0]) > 0 else line[::-1]


def _height(line: np.ndarray) -> float:
    """How far an open line rises above the chord between its ends, in lengths of that chord."""
    chord = line[-1] - line[0]
    return float(np.abs((line - line[0]) @ turned(chord)).max() / max(chord @ chord, 1e-12))


def _dent(line: np.ndarray) -> float:
    """How deep a line sinks into its convex hull, as a share of the square root of the hull's area."""
    hull = ConvexHull(line)
    depths = -(line @ hull.equations[:, :2].T + hull.equations[:, 2]).max(axis=1)
    return float(depths.max() / np.sqrt(hull.volume))
