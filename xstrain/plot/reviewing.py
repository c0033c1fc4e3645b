"""A cohort's review in the viewer, by keyboard."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import xarray as xr

from xstrain.plot import tables
from xstrain.plot.exams import ExamViewer
from xstrain.web import assets

if TYPE_CHECKING:
    from xstrain.cohort import Review


def review(cohort: "Review") -> "ReviewViewer":
    """Step through a cohort's exams, the most doubtful first, and accept, reject or correct each.

    A notebook shows a `Review` in this way by itself. Click on it, and then A accepts, R rejects, U takes back the
    verdict and any correction, the arrow keys step, and Space pauses. Each verdict goes to the store at once, and a
    correction when Done is pressed or the subject is left.

    Parameters
    ----------
    cohort
        An `xstrain.cohort.Review`.

    Returns
    -------
    ReviewViewer
        The widget, which needs a running kernel. Its `subject` is the name of the one on the screen.

    Examples
    --------
    >>> from pathlib import Path
    >>> phantom = xstrain.phantom.simulate("echo", "a4c", frames=8, spacing=1.5)
    >>> xstrain.io.save(phantom.sequence, "loop.zarr"), xstrain.io.save(phantom.labels, "labels.zarr")
    (...)
    >>> _ = Path("subjects.csv").write_text("subject,sequence,labels,view\\ns1,loop.zarr,labels.zarr,a4c")
    >>> table = xstrain.cohort.run("subjects.csv", "study.zarr")
    >>> xstrain.plot.review(xstrain.cohort.Review("subjects.csv", "study.zarr")).subject
    's1'
    """
    return ReviewViewer(cohort)


class ReviewViewer(ExamViewer):
    """The widget that `review` returns. The order stays as it was at the start, so that Previous goes back."""

    def __init__(self, cohort: "Review") -> None:
        super().__init__()
        self._cohort, self._table = cohort, cohort.queue()
        self._stored = xr.Dataset()  # the row that the store has; a correction is whatever differs from it
        self._names = list(self._table.index)
        if not self._names:
            raise ValueError("This cohort has no subjects to review. Measure them first, with xstrain.cohort.run.")
        self._go(0)

    @property
    def subject(self) -> Any:
        """The name of the subject on the screen."""
        return self._names[self._index]

    def actions(self) -> dict[str, Callable[..., None]]:
        return super().actions() | {
            "previous": partial(self._step, -1),
            "next": partial(self._step, 1),
            "accept": partial(self._judge, self._cohort.accept),
            "reject": partial(self._judge, self._cohort.reject),
            "reset": self._reset,
        }

    def act(self, action: str, **arguments: Any) -> None:
        """Do what a click or a key does. If the store refuses, the subject stays on the screen with the reason."""
        try:
            super().act(action, **arguments)
        except (ValueError, OSError) as fault:
            self.message = f"That was not saved. {fault}"

    def _done(self) -> None:
        if self.exam is not None and not self._stored.identical(self.exam.to_dataset()):
            self._cohort.keep(self.subject, self.exam)
            self._table, self._stored = self._cohort.queue(), self.exam.to_dataset()
        super()._done()
        self._describe()

    def _step(self, step: int) -> None:
        self._done()
        if 0 <= self._index + step < len(self._names):
            self._go(self._index + step)

    def _judge(self, verdict: Callable[..., Any], comment: str = "") -> None:
        self._done()
        verdict(self.subject, comment=comment)
        self._table = self._cohort.queue()
        self._step(1)

    def _reset(self) -> None:
        self._cohort.reset(self.subject)
        self._table = self._cohort.queue()
        self._go(self._index)

    def _go(self, index: int) -> None:
        self._index = index
        self.show_subject(partial(self._cohort.exam, self.subject))
        self._stored = self._content.row
        self._describe()

    def _describe(self) -> None:
        row = self._table.loc[self.subject]
        self.controls = assets.html(
            "review.html",
            subject=self.subject,
            position=self._index + 1,
            count=len(self._names),
            reviewed=int(self._table["review"].isin(["accepted", "rejected", "retraced"]).sum()),
            **{name: tables.words(row, name) for name in ("review", "doubts", "comment")},
        )
