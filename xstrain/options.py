"""Checks on the options that a user sets."""

from collections.abc import Collection
from math import inf
from numbers import Integral, Real

import numpy as np


def choose(option: str, value: object, allowed: Collection[object]) -> None:
    """Refuse a value that an option does not have."""
    if value not in tuple(allowed):
        raise ValueError(f"{option} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")


def require_number(option: str, value: object, zero: bool = False) -> None:
    """Refuse anything but a finite positive number, or else 0 where that is allowed."""
    if isinstance(value, bool) or not isinstance(value, Real) or not (0 < float(value) < inf or (zero and not value)):
        raise ValueError(f"{option} must be a finite number {'from' if zero else 'above'} 0, not {value!r}.")


def require_count(option: str, value: object, least: int, most: int) -> None:
    """Refuse anything but a whole number in a range."""
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise ValueError(f"{option} must be a whole number from {least} to {most}, not {value!r}.")


def require_switch(option: str, value: object) -> None:
    """Refuse anything but True or False, such as the text "false"."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{option} must be True or False, not {value!r}.")
