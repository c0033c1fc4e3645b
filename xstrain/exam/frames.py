"""The frames of a series that are measured: trimmed, and in the order in which they were acquired."""

from collections.abc import Mapping
from typing import Any

import xarray as xr


def frame_order(count: int, settings: Mapping[str, Any]) -> range:
    """The stored frame of each measured one, from `first_frame`, `last_frame` and `reverse`."""
    first, last = settings.get("first_frame", 0), settings.get("last_frame", count - 1)
    if not 0 <= first < last < count:
        raise ValueError(
            f"first_frame and last_frame must be in that order, from 0 to {count - 1}; not {first} and {last}. "
            "For a loop that is stored backwards, set reverse."
        )
    return range(first, last + 1)[:: -1 if settings.get("reverse") else 1]


def position(order: range, settings: Mapping[str, Any], name: str) -> int | None:
    """Where the stored frame that a setting names lies among the measured ones."""
    if settings.get(name) is None:
        return None
    if settings[name] not in order:
        raise ValueError(f"{name} is {settings[name]}, but the frames in use are {min(order)} to {max(order)}.")
    return order.index(settings[name])


def span(order: range) -> list[int]:
    """The arguments of a range, as JSON can hold them."""
    return [order.start, order.stop, order.step]


def reordered(sequence: xr.DataArray, order: range) -> xr.DataArray:
    """Those frames. Reversed, their times still increase, and so do those of the R waves."""
    part = sequence.isel(time=slice(min(order), max(order) + 1))
    if order.step > 0:
        return part
    times = part["time"].values
    mirror = times[0] + times[-1]
    part = part.isel(time=slice(None, None, -1)).assign_coords(time=("time", mirror - times[::-1], part["time"].attrs))
    if "r_waves" in part.attrs:
        return part.assign_attrs(r_waves=sorted(float(mirror - wave) for wave in part.attrs["r_waves"]))
    return part
