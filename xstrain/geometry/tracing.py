"""A wall as a few points that a person can place and move. The widget shows one; it has no display of its own."""

from typing import Any

import numpy as np
import xarray as xr
from skimage.measure import find_contours

from xstrain.coordinates import grid_of, standardised
from xstrain.geometry import clicks, contours, watershed
from xstrain.geometry.build import anatomy
from xstrain.geometry.canvas import Canvas
from xstrain.geometry.orientation import LEFT_WALL
from xstrain.geometry.terms import APICAL_VIEWS
from xstrain.geometry.vectors import distances
from xstrain.options import choose

CONTOURS = ("endocardium", "epicardium")
_HANDLES = 13


class Tracing:
    """`points` maps each contour and landmark to its points, as (point, [y, x]) in mm."""

    def __init__(self, canvas: Canvas, view: str, thickness: float | None, options: dict[str, Any]) -> None:
        choose("A wall is drawn on a slice, so view", view, ("sax", *APICAL_VIEWS))
        self.canvas, self.view, self.thickness, self.options = canvas, view, thickness, dict(options)
        chamber = options.get("chamber", "lv")
        self.closed = view == "sax" and chamber == "lv"
        marks = {"lv": ["left_wall"], "rv": ["apex"]}.get(chamber, [])
        if view == "sax":
            marks = ["anterior_insertion", "inferior_insertion"] * self.closed
        self.points = {name: np.empty((0, 2)) for name in (*CONTOURS, *marks)}
        for name in marks:
            if (given := self.options.pop(name, None)) is not None:
                self.add(name, canvas.point(given, name))

    def add(self, name: str, point: np.ndarray) -> None:
        """Place a landmark, or put a point into a contour where it lengthens it least."""
        points = self.points[name]
        if name not in CONTOURS or not len(points):
            self.points[name] = point[None]
            return
        gaps = distances(points, point)
        detours = gaps + np.roll(gaps, 1) - distances(points, np.roll(points, 1, axis=0))
        if not self.closed:
            detours = np.array([gaps[0] + 1e-9, *detours[1:], gaps[-1]])
        self.points[name] = np.insert(points, detours.argmin(), point, axis=0)

    def fit(self) -> None:
        """Replace a click in a ring's cavity, or three on an open wall, by contours fitted to the image."""
        given = self.points["endocardium"]
        if self.closed and len(given) == 1:
            rings = watershed.flooded_rings(self.canvas, given[0])
            self.points |= {name: self._handles(ring) for name, ring in zip(CONTOURS, rings, strict=True)}
        elif self.view != "sax" and len(given) == 3:
            apex = distances(np.roll(given, 1, axis=0), np.roll(given, 2, axis=0)).argmin()  # faces the shortest side
            ordered = np.roll(given, 2 - apex, axis=0)
            self.points["endocardium"] = clicks.fitted_line(self.canvas, ordered)[::4]
            self.thickness = self.thickness or clicks.usual_thickness(self.canvas, ordered)
        else:
            where = "one point, in the cavity" if self.view == "sax" else "three points: both hinges and the apex"
            raise ValueError(f"To fit the image, the endocardium must be {where}.")

    def copy_from(self, source: xr.Dataset) -> None:
        """Take the contours and the orientation of an anatomy."""
        source = standardised(source)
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
                    self.add(name, middle[best[len(best) // 2]])

    def outlines(self) -> dict[str, np.ndarray]:
        """The smooth contours, as far as there are points for them."""
        drawn = [name for name in CONTOURS if len(self.points[name]) > 2]
        lines = {name: contours.curve(self.points[name], self.closed, name) for name in drawn}
        if drawn == ["endocardium"] and self.thickness:
            lines["epicardium"] = lines["endocardium"] + self.thickness * contours.outwards(lines["endocardium"])
        return lines

    def labels(self) -> xr.DataArray:
        inner, outer = (self.points[name] for name in CONTOURS)
        if len(inner) > 2 and not (len(outer) or self.thickness):
            raise ValueError("Draw the epicardium, or give a thickness.")
        outside = outer if len(outer) else float(self.thickness or 0)
        return self.canvas.labels(contours.filled(self.canvas.plane, inner, outside, self.closed))

    def anatomy(self) -> xr.Dataset:
        placed = {name: points[0] for name, points in self.points.items() if name not in CONTOURS and len(points)}
        marks: dict[str, Any] = {name: {"y": y, "x": x} for name, (y, x) in placed.items()}
        return anatomy(standardised(self.labels()), view=self.view, **marks, **self.options)

    def _handles(self, line: np.ndarray) -> np.ndarray:
        return contours.curve(line, self.closed, "contour", _HANDLES)[: _HANDLES - self.closed]
