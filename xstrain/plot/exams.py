"""The viewer: one exam in a notebook, whose outlines can be corrected."""

from collections.abc import Callable
from typing import Any

import traitlets
import xarray as xr

import xstrain
from xstrain.geometry.editor import Editor, in_plain_words
from xstrain.geometry.slices import slice_tracing, with_slice
from xstrain.geometry.tracing import Tracing
from xstrain.plot import playback, tables
from xstrain.plot.content import Content, view_of
from xstrain.plot.panels import Panel
from xstrain.schema import is_stack
from xstrain.web import assets
from xstrain.web.widget import KernelWidget

_STALE = "The numbers are still those of the last outline that could be measured."


def viewer(exam: xr.DataTree | xr.Dataset, sequence: xr.DataArray | None = None) -> "ExamViewer":
    """The playing loops with their outlines, the curves, the bull's-eye and the indices of one patient.

    A notebook shows an exam in this way by itself. "Correct outline" gives the wall points to drag. Each drag tracks
    that slice again and **changes the exam in place**, so `exam["gls"]` is always the number on the screen.

    Parameters
    ----------
    exam
        The result of `xstrain.analyse`. One motion can be shown too, but not corrected.
    sequence
        That motion's images.

    Returns
    -------
    ExamViewer
        The widget, which needs a running kernel. `report` saves the same content as a file.

    Examples
    --------
    >>> phantom = xstrain.phantom.simulate("cine", "a4c", frames=8, spacing=2)
    >>> widget = xstrain.plot.viewer(phantom.motion, phantom.sequence)
    """
    widget = ExamViewer()
    widget.show(exam, sequence)
    return widget


class ExamViewer(KernelWidget):
    """The widget that `viewer` returns. `exam` is the exam on the screen, if there is one."""

    _esm = str(assets.script("viewer.js"))
    controls = traitlets.Unicode().tag(sync=True)  # HTML above the exam, to choose another
    message = traitlets.Unicode().tag(sync=True)
    page = traitlets.Unicode().tag(sync=True)
    loops = traitlets.Dict().tag(sync=True)
    lines = traitlets.Dict().tag(sync=True)
    editor = traitlets.Any().tag(sync=True)  # None unless an outline is being corrected

    def __init__(self) -> None:
        super().__init__()
        self._shown = 0
        self.clear()

    def clear(self, message: str = "") -> None:
        """Show no exam."""
        self.exam: xr.DataTree | None = None
        self._content = Content({})
        self._correction: Correction | None = None
        self.message, self.page, self.loops, self.lines, self.editor = message, "", {}, {}, None

    def show(self, result: xr.DataTree | xr.Dataset, sequence: xr.DataArray | None = None) -> None:
        """Show an exam, or a motion with its images."""
        self.clear()
        self.exam = result if isinstance(result, xr.DataTree) else None
        self._draw(Content.of(result, sequence))

    def show_subject(self, opener: Callable[[], Any]) -> None:
        """Show the exam, or the `(sequence, motion)`, that a function opens; or else say why it cannot be shown."""
        try:
            opened = opener()
            self.show(*([opened] if isinstance(opened, xr.DataTree) else opened[::-1]))
        except Exception as fault:  # a user's function can raise anything, and the next subject may open well
            self.clear(f"This subject cannot be opened. {type(fault).__name__}: {fault}")

    def actions(self) -> dict[str, Callable[..., None]]:
        return {"correct": self._correct, "edit": self._edit, "done": self._done}

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """Beside the widget, a table that outlives the kernel, for exports and for viewers of notebooks."""
        data, metadata = super()._repr_mimebundle_(**options)  # type: ignore[misc]
        return data | {"text/html": assets.html("without_kernel.html", **tables.listed(self._content.row))}, metadata

    def _correct(self, value: str, plane: int) -> None:
        assert self.exam is not None
        if not self._content.row.identical(self.exam.to_dataset()):  # another viewer has corrected it
            self._draw(Content.of(self.exam))
        try:
            self._correction, self.message = Correction(self.exam, value, plane), ""
        except ValueError as fault:
            self._correction, self.message = None, in_plain_words(fault)
        self.editor = self._correction and self._correction.state()

    def _edit(self, change: str, **values: Any) -> None:
        if self._correction is None or self.exam is None:
            return
        if corrected := self._correction.apply(change, **values):
            name = self._correction.name
            self.exam.children = {}
            self.exam.dataset = corrected.to_dataset()
            self.exam.children = {key: child.copy() for key, child in corrected.children.items()}
            self._refresh(name, self._correction.plane)
        self.editor = self._correction.state()

    def _draw(self, content: Content, lines: dict[str, Any] | None = None) -> None:
        """With `lines`, the images are those that the browser already has."""
        if lines is None:
            loops, lines = content.loops()
            self._shown += 1  # the browser starts afresh even if the images are the last exam's
            self.loops = {"views": loops, "shown": self._shown}
        flat = (name for name, view in content.views.items() if view.motion.attrs.get("view") != "3d")
        self._content, self.page, self.lines = content, content.page(tuple(flat) if self.exam else ()), lines

    def _refresh(self, name: str, plane: int) -> None:
        assert self.exam is not None
        panels, view = self._content.views[name].panels, view_of(self.exam, name)
        content = self._content.with_view(name, view, self.exam.to_dataset())
        if not panels[plane].holds(view.motion):
            self._draw(content)
            return
        view.panels, lines = panels, list(self.lines[name])
        lines[plane] = playback.outlines(Panel(panels[plane].images, view.motion, panels[plane].appearance))
        self._draw(content, self.lines | {name: lines})

    def _done(self) -> None:
        self._correction = self.editor = None


class Correction:
    """The editing of one slice of one of an exam's motions."""

    def __init__(self, exam: xr.DataTree, name: str, plane: int) -> None:
        self.name, self.plane, self._start = name, plane, exam.copy()
        self._motion = xstrain.exam.motions(exam)[name]
        sequence = xstrain.exam.images(exam, name)
        if is_stack(self._motion):
            sequence = sequence.sel(z=self._motion["z"].values[plane], method="nearest")
            tracing = slice_tracing(self._motion, plane, sequence)
        else:
            tracing = Tracing.of(self._motion, sequence)
        self._editor, self._failure = Editor(sequence, tracing, fixed_frame=True), ""

    def apply(self, change: str, **values: Any) -> xr.DataTree | None:
        """The exam after one change, or None if it was refused or leaves no wall that can be tracked."""
        before = self._editor.tracing
        self._editor.apply(change, **values)
        if self._editor.tracing is before:
            return None
        anatomy, self._failure = self._editor.anatomy, ""
        if not self._editor.edited:
            return self._start  # exactly, rather than the curve through its points
        if anatomy is None:
            return None
        try:
            anatomy = with_slice(self._motion, self.plane, anatomy) if is_stack(self._motion) else anatomy
            return xstrain.exam.retrace(self._start, anatomy)
        except ValueError as fault:
            self._failure = in_plain_words(fault)
            return None

    def state(self) -> dict[str, Any]:
        """What `viewer.js` draws."""
        state = self._editor.state() | {"view": self.name, "plane": self.plane}
        if self._failure or (self._editor.anatomy is None and self._editor.edited):
            state |= {"message": f"{self._failure or state['message']} {_STALE}", "fault": True}
        return state
