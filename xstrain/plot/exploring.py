"""The explorer: a cohort as dots, each of which opens its subject."""

from collections.abc import Callable, Mapping
from typing import Any

import xarray as xr

from xstrain.options import choose
from xstrain.plot import charts
from xstrain.plot.computing import computed
from xstrain.plot.exams import ExamViewer
from xstrain.web import assets

Tracked = xr.DataTree | tuple[xr.DataArray, xr.Dataset]


def explorer(
    table: xr.Dataset,
    subjects: Mapping[Any, Tracked] | Callable[[Any], Tracked],
    x: str = "gls",
    y: str = "ejection_fraction",
    *,
    colour: str | None = None,
) -> "Explorer":
    """A dot for each subject. Click one to see it in the viewer.

    Parameters
    ----------
    table
        Numbers along `subject`, such as the subjects' `indices()`.
    subjects
        Each subject's exam or `(sequence, motion)`, or a function that opens that from its name. Only the chosen one
        is read.
    x, y
        The variables on the axes at first.
    colour
        A variable or coordinate that groups the subjects: `"group"`, if there is one.

    Returns
    -------
    Explorer
        The widget, which needs a running kernel. Its `subject` is the chosen one's name.

    Examples
    --------
    >>> phantom = xstrain.phantom.simulate("cine", "a4c", frames=8, spacing=2)
    >>> table = phantom.motion.strain.indices().expand_dims(subject=["s1"])
    >>> table.strain.plot.explorer({"s1": (phantom.sequence, phantom.motion)}).subject
    's1'
    """
    if not isinstance(table, xr.Dataset) or not table.sizes.get("subject"):
        raise ValueError("The explorer needs a Dataset with a 'subject' dim. For a cohort's table, use .to_xarray().")
    numbers = [str(name) for name, v in table.items() if v.dims == ("subject",) and v.dtype.kind in "iuf"]
    choose("x", x, numbers)
    choose("y", y, numbers)
    colour = colour or ("group" if "group" in table.variables else None)
    choose("colour", colour, [None, *(name for name, v in table.variables.items() if v.dims == ("subject",))])
    (table,) = computed(table[[*numbers, *([colour] if colour else [])]])
    return Explorer(table, subjects if callable(subjects) else subjects.__getitem__, numbers, x, y, colour)


class Explorer(ExamViewer):
    """The widget that `explorer` returns."""

    def __init__(
        self,
        table: xr.Dataset,
        opener: Callable[[Any], Tracked],
        numbers: list[str],
        x: str,
        y: str,
        colour: str | None,
    ) -> None:
        super().__init__()
        self._table, self._opener, self._numbers, self._colour = table, opener, numbers, colour
        self._names, self._axes = table["subject"].values.tolist(), {"x": x, "y": y}
        self._choose("0")

    @property
    def subject(self) -> Any:
        """The name of the subject on the screen."""
        return self._names[self._index]

    def actions(self) -> dict[str, Callable[..., None]]:
        axes = {"across": lambda value: self._plot(x=value), "up": lambda value: self._plot(y=value)}
        return super().actions() | axes | {"open": self._choose}

    def _choose(self, value: str) -> None:
        self._index = int(value)
        self.show_subject(lambda: self._opener(self.subject))
        self._plot()

    def _plot(self, **axes: str) -> None:
        self._axes |= axes
        self.controls = assets.html(
            "explorer.html",
            chart=charts.scatter(self._table, **self._axes, colour=self._colour, chosen=self._index),
            subjects=enumerate(self._names),
            variables=[(name, name) for name in self._numbers],
            subject=self.subject,
            index=self._index,
            **self._axes,
        )
