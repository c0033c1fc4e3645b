"""The methods and metrics of `track`, by name. Listing them imports no kernel."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from xstrain import registration

METHODS = ("wall", "ggcs", "ggs", "demons", "information", "harp")
METRICS = {"speckle": "SpeckleLikelihood", "information": "Information", "squared": "SquaredDifferences"}


def dense_method(name: str, options: dict[str, Any]) -> Any:
    """A dense method, from the function of its name."""
    if name not in METHODS:
        raise ValueError(f"Unknown method {name!r}; choose from {', '.join(map(repr, METHODS))}, or pass a Method.")
    return getattr(registration, name)(**options)


def named_metric(metric: Any) -> Any:
    """A metric, which may be given by its name."""
    if not isinstance(metric, str):
        return metric
    if metric not in METRICS:
        raise ValueError(f"Unknown metric {metric!r}; choose from {', '.join(map(repr, METRICS))}, or pass a Metric.")
    return getattr(registration, METRICS[metric])()


def described(part: Any) -> Any:
    """Settings as plain values for JSON. Each part is recorded by its class and its public fields."""
    if is_dataclass(part):
        names = [field.name for field in fields(part) if field.repr and not field.name.startswith("_")]
        return {"name": getattr(part, "name", type(part).__name__)} | {n: described(getattr(part, n)) for n in names}
    if isinstance(part, tuple) and hasattr(part, "_asdict"):
        return {name: described(value) for name, value in part._asdict().items()}
    if isinstance(part, tuple | list):
        return list(map(described, part))
    if isinstance(part, np.generic):
        return part.item()
    return part if part is None or isinstance(part, str | int | float) else type(part).__name__
