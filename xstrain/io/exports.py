"""What exports share: motion as plain arrays along z, y and x."""

import numpy as np
import xarray as xr

from xstrain.coordinates import SPACE, standardised


def one_motion(motion: xr.Dataset) -> xr.Dataset:
    """One subject's motion in standard order, with a `time` dim even if one frame was selected."""
    if not isinstance(motion, xr.Dataset) or "displacement" not in motion:
        raise TypeError("Expected a motion, as .strain.track() returns it.")
    if extra := [dim for dim in motion["displacement"].dims if dim not in ("time", *SPACE, "component")]:
        raise ValueError(f"Export one motion at a time: choose one with .sel({extra[0]}=...).")
    if "time" not in motion.dims:
        motion = motion.drop_vars("time").assign(displacement=motion["displacement"].expand_dims("time"))
    return standardised(motion)


def vectors(motion: xr.Dataset) -> np.ndarray:
    """The displacement as (time, z, y, x, component), with components x, y and z. Untracked slices stay still."""
    displacement = motion["displacement"].reindex(component=list("xyz"), fill_value=0).fillna(0).values
    return displacement.reshape(len(displacement), -1, *displacement.shape[-3:])
