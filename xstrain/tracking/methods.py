"""The methods of `track`, by name."""

from importlib import import_module
from typing import Any

MODALITIES = ("echo", "tagged", "cine")
WITHOUT_ANATOMY = {"echo": "ggcs", "tagged": "information", "cine": "demons"}
_MODULES = {
    "ggcs": "xstrain.registration.speckle",
    "ggs": "xstrain.registration.speckle",
    "demons": "xstrain.registration.speckle",
    "information": "xstrain.registration.information",
    "harp": "xstrain.registration.harp",
}
METHODS = ("wall", *_MODULES)


def build(name: str, options: dict[str, Any]) -> Any:
    """A method's settings, from the function of its name."""
    if name not in _MODULES:
        raise ValueError(f"Unknown method {name!r}; choose from {', '.join(map(repr, METHODS))}.")
    return getattr(import_module(_MODULES[name]), name)(**options)
