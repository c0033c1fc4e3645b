"""The tag pattern of a labelled sequence."""

import xarray as xr

from xstrain.coordinates import grid_of, standardised, units
from xstrain.grid import as_float32
from xstrain.registration.tags import find_tags
from xstrain.tracking.loop import checked


def tag_pattern(sequence: xr.DataArray) -> xr.Dataset:
    """The two families of tags in the spectrum of a slice's first frame, found as `track(method="harp")` does.

    Parameters
    ----------
    sequence
        One tagged slice, whose first frame has fresh tags.

    Returns
    -------
    spacing, angle
        The distance between lines, and the direction across them in degrees from x towards y.
    series
        The position along the `tags` dim of the series that shows them.

    Examples
    --------
    >>> sequence = xstrain.phantom.simulate("tagged", "sax", frames=2, tag_spacing=7).sequence
    >>> tag_pattern(sequence)["spacing"].values.round()
    array([7., 7.])
    """
    first = standardised(sequence).isel(time=0, missing_dims="ignore").squeeze()
    if extra := [dim for dim in first.dims if dim not in ("y", "x", "tags")]:
        raise ValueError(f"The pattern is read from one slice, but this has dims {extra}. Choose one with .isel().")
    waves = find_tags(grid_of(first), checked(as_float32(first.transpose("y", "x", ...).values), 0))
    return xr.Dataset(
        {
            "spacing": ("family", [wave.spacing for wave in waves], {"units": units(first, "x")}),
            "angle": ("family", [wave.angle for wave in waves], {"units": "degrees"}),
            "series": ("family", [wave.series for wave in waves]),
        }
    )
