"""Two series of line tags as one sequence."""

import numpy as np
import xarray as xr

from xstrain.io.alignment import on_grid
from xstrain.io.scan import reading

CLOCKS = 0.5  # of a frame: how far apart the two series' frames may be in time


def crossed(first: xr.DataArray, second: xr.DataArray) -> xr.DataArray:
    """Both series along `tags`, on the first's grid and their mean clock."""
    times = [series["time"].values for series in (first, second)]
    if len(times[0]) != len(times[1]) or np.abs(times[0] - times[1]).max() > CLOCKS * np.diff(times[0]).mean():
        spans = " and ".join(f"{len(t)} from {t[0]:g} to {t[-1]:g}" for t in times)
        raise ValueError(
            f"The two series of tags must have the same frames, but have {spans}. If they are the same phases of "
            "the heartbeat, pass frame_time=."
        )
    with reading("the second series of tags"):
        second = on_grid(second, first)
    pair = xr.concat([first, second], "tags", join="override", coords="minimal", compat="override")
    return pair.assign_coords(time=first["time"].variable.copy(data=np.mean(times, axis=0)))
