"""A notebook widget to draw and correct a wall and its landmarks."""

from collections.abc import Callable
from html import escape
from typing import Any

import numpy as np
import pandas as pd
import panel as pn
import xarray as xr
from bokeh.models import ColumnDataSource, LinearColorMapper, PointDrawTool, Range1d
from bokeh.palettes import Greys256
from bokeh.plotting import figure

from xstrain.geometry.canvas import Canvas
from xstrain.geometry.segments import segment_map, thirds
from xstrain.geometry.terms import LEVELS
from xstrain.geometry.tracing import CONTOURS, Tracing

_COLOURS = {"endocardium": "#e69f00", "epicardium": "#56b4e9", "inferior_insertion": "#cc79a7"}
_LANDMARK = "#00c08b"
_SIDE = 560  # screen pixels
_HELP = "Click to add a point, and drag to move one. To delete one, click it and press Backspace."


def draw(
    sequence: xr.DataArray,
    start: xr.Dataset | None = None,
    *,
    view: str | None = None,
    frame: int | None = None,
    thickness: float | None = None,
    **options: Any,
) -> "Drawing":
    """A widget to draw a wall on one slice, or to correct the anatomy `start`.

    Show it as a cell's last line, draw, and then call its `.anatomy()`.
    `options`, such as `level` and `chamber`, go to `xstrain.anatomy`.
    """
    if start is not None:
        if not isinstance(start, xr.Dataset) or "depth" not in start or start["depth"].ndim != 2:
            raise ValueError("start must be the anatomy of one slice: make it with xstrain.anatomy(labels, view=...).")
        view, frame = view or start.attrs["view"], start.attrs["frame"] if frame is None else frame
        options.setdefault("chamber", start.attrs["chamber"])
        if view == "sax" and start["height"].notnull().all():
            options.setdefault("level", list(LEVELS)[min(thirds(start["height"].values).flat[0], 2)])
    tracing = Tracing(Canvas(sequence, frame or 0), str(view), thickness, options)
    if start is not None:
        tracing.copy_from(start)
    pn.extension(inline=True)  # scanners' workstations are often offline
    return Drawing(sequence, tracing)


class Drawing(pn.viewable.Viewer):
    """The widget that `draw` returns."""

    def __init__(self, sequence: xr.DataArray, tracing: Tracing) -> None:
        super().__init__()
        self._sequence, self._tracing = sequence, tracing
        self._history: list[dict[str, np.ndarray]] = []
        self._image = ColumnDataSource({"image": [tracing.canvas.pixels("Drawing")]})
        self._handles, self._lines = ColumnDataSource(), ColumnDataSource()
        self._status = pn.pane.HTML(width=_SIDE, css_classes=["status"])
        self._placing = pn.widgets.RadioButtonGroup(
            options={n.replace("_", " ").capitalize(): n for n in tracing.points}
        )
        self._thickness = pn.widgets.FloatInput(label="Thickness", value=tracing.thickness, start=0, step=0.5, width=90)
        last = sequence.sizes.get("time", 1) - 1
        frames = pn.widgets.IntSlider(
            label="Frame", value=tracing.canvas.frame, end=max(last, 1), visible=last > 0, width=180
        )
        self._show()

        self._handles.on_change("data", self._on_handles)
        self._thickness.param.watch(lambda event: self._on_thickness(event.new), "value")
        frames.param.watch(lambda event: self._on_frame(event.new), "value")
        buttons = [
            _button("Fit to image", lambda: self._edit(tracing.fit)),
            _button("Clear", lambda: self._edit(self._clear)),
            _button("Undo", self._undo),
        ]
        self._layout = pn.Column(self._placing, self._figure(), pn.Row(*buttons, self._thickness, frames), self._status)

    def __panel__(self) -> pn.Column:
        return self._layout

    def anatomy(self) -> xr.Dataset:
        """The anatomy of what is drawn now, on the frame that is shown."""
        return self._tracing.anatomy()

    def labels(self) -> xr.DataArray:
        """What is drawn now, as labels on the sequence's grid."""
        return self._tracing.labels()

    def points(self) -> pd.DataFrame:
        """Every point in order, with columns `name`, `y` and `x`, to keep with the analysis."""
        rows = [(name, y, x) for name, points in self._tracing.points.items() for y, x in points.tolist()]
        return pd.DataFrame(rows, columns=["name", "y", "x"])

    def _figure(self) -> figure:
        grid = self._tracing.canvas.plane
        (top, left), (bottom, right) = grid.position(np.full(2, -0.5)), grid.position(np.subtract(grid.shape, 0.5))
        zoom = _SIDE / max(bottom - top, right - left)
        plot = figure(
            x_range=Range1d(start=left, end=right),
            y_range=Range1d(start=bottom, end=top),
            frame_width=round(zoom * (right - left)),
            frame_height=round(zoom * (bottom - top)),
            tools="pan,wheel_zoom,reset",
            name="drawing",
        )
        plot.grid.visible = False
        low, high = np.percentile(self._image.data["image"][0], (0.5, 99.5))
        greys = LinearColorMapper(palette=Greys256, low=low, high=high)
        plot.image("image", left, top, right - left, bottom - top, source=self._image, color_mapper=greys)  # type: ignore[call-arg]
        plot.multi_line("x", "y", color="colour", line_width=2, source=self._lines)
        handles: Any = plot.scatter(
            "x", "y", marker="marker", color="colour", size=10, line_color="black", source=self._handles
        )
        tool = PointDrawTool(renderers=[handles], default_overrides={"name": "", "colour": "white", "marker": "circle"})
        plot.add_tools(tool)
        plot.toolbar.update(active_drag=None, active_tap=tool, logo=None)
        return plot

    def _on_handles(self, attr: str, old: Any, new: Any) -> None:
        names, points = np.array(new["name"], str), np.column_stack([new["y"], new["x"]]).astype(float)
        shown = self.points()
        if names.tolist() == shown["name"].tolist() and np.array_equal(points, shown[["y", "x"]]):
            return  # the echo of our own change

        def apply() -> None:
            self._tracing.points = {name: points[names == name] for name in self._tracing.points}
            for point in points[names == ""]:
                self._tracing.add(self._placing.value, point)

        self._edit(apply)

    def _on_thickness(self, thickness: float | None) -> None:
        self._tracing.thickness = thickness
        self._show()

    def _on_frame(self, frame: int) -> None:
        self._tracing.canvas = Canvas(self._sequence, frame)
        self._image.data = {"image": [self._tracing.canvas.pixels("Drawing")]}

    def _clear(self) -> None:
        self._tracing.points[self._placing.value] = np.empty((0, 2))

    def _undo(self) -> None:
        if self._history:
            self._tracing.points = self._history.pop()
        self._show()

    def _edit(self, change: Callable[[], None]) -> None:
        before = dict(self._tracing.points)
        try:
            change()
        except ValueError as fault:
            self._status.object = escape(str(fault))
            return
        self._history.append(before)
        self._thickness.value = self._tracing.thickness
        self._show()

    def _show(self) -> None:
        table = self.points()
        self._handles.data = {name: table[name].tolist() for name in table} | {
            "colour": [_COLOURS.get(name, _LANDMARK) for name in table["name"]],
            "marker": ["circle" if name in CONTOURS else "diamond" for name in table["name"]],
        }
        lines, message = {}, _HELP
        try:
            lines = self._tracing.outlines()
            if lines:
                message = f"Ready, with {len(np.unique(segment_map(self.anatomy(), 16)))} segments."
        except ValueError as fault:
            message = str(fault)
        self._lines.data = {dim: [line[:, n] for line in lines.values()] for n, dim in enumerate("yx")} | {
            "colour": [_COLOURS[name] for name in lines]
        }
        self._status.object = escape(message)


def _button(name: str, action: Callable[[], None]) -> pn.widgets.Button:
    return pn.widgets.Button(label=name, on_click=lambda event: action(), align="end")
