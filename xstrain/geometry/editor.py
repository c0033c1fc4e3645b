"""Editing a tracing: what each click does, its undo, and what the screen should then show."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import xarray as xr
from PIL import Image

from xstrain.coordinates import units
from xstrain.geometry.canvas import Canvas
from xstrain.geometry.segments import segment_map
from xstrain.geometry.terms import LEVELS
from xstrain.geometry.tracing import CONTOURS, Tracing
from xstrain.web import encoding

_MARGIN = 0.25  # about a tracing that the view starts on, as a share of its size
_KEYS = "Drag a point to move it. To delete one, click it and press Backspace."
_FOR_PROGRAMS = re.compile(r"\w=|xstrain\.|coordinates")


class Editor:
    """A tracing on a sequence. `anatomy` is that of the points as they stand, or None if they outline no wall."""

    def __init__(self, sequence: xr.DataArray, tracing: Tracing, *, fixed_frame: bool = False) -> None:
        self.tracing, self._sequence = tracing, sequence
        self._frames = 1 if fixed_frame else sequence.sizes.get("time", 1)
        self._history: list[Tracing] = []
        self._greys = np.percentile(tracing.canvas.pixels("Drawing"), (0.5, 99.5)).tolist()
        self._focus = self._around(np.concatenate([tracing.points[name] for name in CONTOURS]))
        self._image = cache(self._encoded)
        self._assess()

    @property
    def edited(self) -> bool:
        """Whether there is a change to undo."""
        return bool(self._history)

    def apply(self, change: str, **values: Any) -> None:
        """Make one change. One that cannot be made leaves the tracing as it was, with a complaint."""
        if change == "frame":
            self.tracing.canvas = Canvas(self._sequence, values["frame"])
        elif change == "undo":
            canvas = self.tracing.canvas
            self.tracing = self._history.pop() if self._history else self.tracing
            self.tracing.canvas = canvas
        else:
            try:
                self._change(lambda tracing: _CHANGES[change](tracing, **values))
                if change == "add" and values["name"] == "endocardium" and self.tracing.awaits_fit():
                    self._change(Tracing.fit)  # a step of its own, so that Undo gives the three points back
            except ValueError as fault:
                self._assess()
                self.message, self.fault = in_plain_words(fault), True
                return
        self._assess()

    def state(self) -> dict[str, Any]:
        """What `editor.js` draws."""
        tracing, canvas = self.tracing, self.tracing.canvas
        return {
            "image": self._image(canvas.frame),
            "box": encoding.image_box(canvas.plane),
            "focus": self._focus,
            "frame": canvas.frame,
            "frames": self._frames,
            "tools": {name: tracing.label(name) for name in tracing.points},
            "points": {name: points.tolist() for name, points in tracing.points.items()},
            "lines": {name: encoding.svg_path(line[:, ::-1], 3) for name, line in self._lines.items()},
            "thickness": None
            if len(tracing.points["epicardium"])
            else tracing.thickness and round(tracing.thickness, 2),
            "unit": units(canvas.image, "x"),
            "level": tracing.options.get("level"),
            "levels": list(LEVELS) * (tracing.view == "sax"),
            "undoable": self.edited,
            "message": self.message,
            "fault": self.fault,
        }

    def _change(self, change: Callable[[Tracing], None]) -> None:
        changed = self.tracing.copy()
        change(changed)
        self._history.append(self.tracing)
        self.tracing = changed

    def _assess(self) -> None:
        self.anatomy: xr.Dataset | None = None
        self._lines: dict[str, np.ndarray] = {}
        self.message, self.fault = self._first_step(), False
        try:
            self._lines = self.tracing.outlines()
            if "endocardium" in self._lines:
                self.anatomy = self.tracing.anatomy()
                self.message = f"{self._verdict(self.anatomy)} {_KEYS}"
        except ValueError as fault:
            self.message, self.fault = in_plain_words(fault), True

    def _first_step(self) -> str:
        if self.tracing.closed:
            return "Click in the cavity and press Fit to image, or click points around the endocardium."
        if self.tracing.has_apex:
            return "Click the two hinges of the valve and the apex, or click points along the endocardium."
        return "Click points along the endocardium, from one end of the wall to the other."

    def _verdict(self, anatomy: xr.Dataset) -> str:
        if "aha" in anatomy:
            return f"Ready, with {len(np.unique(segment_map(anatomy, 16)))} segments."
        if self.tracing.chamber.fills_in_systole:  # an atrium is one wall
            return "Ready."
        unplaced = [name for name, points in self.tracing.points.items() if name not in CONTOURS and not len(points)]
        steps = [f"place {' and '.join(map(self.tracing.label, unplaced))}"] * bool(unplaced)
        steps += ["choose a Level"] * bool(anatomy["height"].isnull().all())
        return f"Ready for global strain. For segments, {', and '.join(steps)}."

    def _encoded(self, frame: int) -> str:
        pixels = Canvas(self._sequence, frame).pixels("Drawing")
        return encoding.image_url(Image.fromarray(encoding.grey_levels(pixels, *self._greys)), quality=92)

    def _around(self, points: np.ndarray) -> list[float]:
        if not len(points):
            return encoding.image_box(self.tracing.canvas.plane)
        side = (1 + 2 * _MARGIN) * float(np.ptp(points, axis=0).max())
        top, left = ((points.min(axis=0) + points.max(axis=0) - side) / 2).tolist()
        return [left, top, side, side]


def in_plain_words(fault: Exception) -> str:
    """An error's message without its advice to programmers, who have arguments where this user has buttons."""
    sentences = re.split(r"(?<=[.?]) ", str(fault))
    kept = " ".join(sentence for sentence in sentences if not _FOR_PROGRAMS.search(sentence)).replace("_", " ")
    return kept[:1].upper() + kept[1:] or "These points do not outline a wall of this view."


_CHANGES: dict[str, Callable[..., None]] = {
    "add": Tracing.add,
    "move": Tracing.move,
    "remove": Tracing.remove,
    "clear": Tracing.clear,
    "fit": Tracing.fit,
    "thickness": Tracing.set_thickness,
    "level": lambda tracing, level: tracing.options.update(level=level),
}
