"""The link between a widget on the screen and its kernel."""

from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from xstrain.web import assets


class KernelWidget(anywidget.AnyWidget):
    """A widget whose state is the kernel's alone.

    The browser sends what the user did, and draws the traits that come back. It changes none itself, so the screen
    cannot drift from the kernel, and a page that is reloaded shows the same state.
    """

    _css = str(assets.style_sheet())
    answered = traitlets.Unicode().tag(sync=True)  # the token of the last action, which ends the browser's wait

    def __init__(self) -> None:
        super().__init__()
        self.on_msg(self._answer)

    def actions(self) -> dict[str, Callable[..., None]]:
        """What the browser may ask for, by name."""
        raise NotImplementedError

    def act(self, action: str, **arguments: Any) -> None:
        """Do what a click or a key does."""
        self.actions()[action](**arguments)

    def _answer(self, widget: Any, message: dict[str, Any], buffers: Any) -> None:
        with self.hold_sync():
            try:
                self.act(message["action"], **message["arguments"])
            finally:
                self.answered = message["token"]
