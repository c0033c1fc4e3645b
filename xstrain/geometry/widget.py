"""A notebook widget to draw and correct a wall and its landmarks."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import traitlets
import xarray as xr

from xstrain.geometry.canvas import Canvas
from xstrain.geometry.editor import Editor
from xstrain.geometry.tracing import Tracing
from xstrain.web import assets
from xstrain.web.widget import KernelWidget


def draw(
    sequence: xr.DataArray,
    start: xr.Dataset | None = None,
    *,
    view: str | None = None,
    frame: int | None = None,
    thickness: float | None = None,
    **options: Any,
) -> "Drawing":
    """A widget to draw a wall on one slice, or to correct an anatomy.

    Show it as a cell's last line, draw, and then call its `.anatomy()`. It needs a running kernel.

    Parameters
    ----------
    sequence
        One slice through time.
    start
        An anatomy of that slice, whose wall, landmarks, view and frame are the starting point.
    view
        `"sax"`, `"a4c"`, `"a2c"` or `"a3c"`.
    frame
        The index of the frame that is shown first.
    thickness
        The wall's thickness in mm, for as long as no epicardium is drawn.
    **options
        Those of `xstrain.anatomy`, such as `level` and `chamber`.

    Returns
    -------
    Drawing
        The widget, with `.anatomy()`, `.labels()` and `.points()`.

    Examples
    --------
    >>> phantom = xstrain.phantom.simulate("cine", "a4c", frames=2)
    >>> drawing = xstrain.geometry.draw(phantom.sequence, xstrain.anatomy(phantom.labels, **phantom.landmarks))
    >>> drawing.anatomy().attrs["view"]
    'a4c'
    """
    if start is None:
        tracing = Tracing(Canvas(sequence, frame or 0), str(view), thickness, options)
    else:
        tracing = Tracing.of(start, sequence, view, frame, thickness, options)
    tracing.canvas.pixels("Drawing")  # refuses a stack before it is read whole
    return Drawing(Editor(sequence.compute(), tracing))


class Drawing(KernelWidget):
    """The widget that `draw` returns."""

    _esm = str(assets.script("drawing.js"))
    editor = traitlets.Dict().tag(sync=True)

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor, self.editor = editor, editor.state()

    def anatomy(self) -> xr.Dataset:
        """The anatomy of what is drawn now, on the frame that is shown."""
        return self._editor.tracing.anatomy()

    def labels(self) -> xr.DataArray:
        """What is drawn now, as labels on the sequence's grid."""
        return self._editor.tracing.labels()

    def points(self) -> pd.DataFrame:
        """Every point in order, with columns `name`, `y` and `x`, to keep with the analysis."""
        rows = [(name, y, x) for name, points in self._editor.tracing.points.items() for y, x in points.tolist()]
        return pd.DataFrame(rows, columns=["name", "y", "x"])

    def actions(self) -> dict[str, Callable[..., None]]:
        return {"edit": self._edit}

    def _edit(self, change: str, **values: Any) -> None:
        self._editor.apply(change, **values)
        self.editor = self._editor.state()
