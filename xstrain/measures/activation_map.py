"""A map of how contraction spreads over the wall."""

import numpy as np
import xarray as xr

from xstrain.coordinates import require_calibrated
from xstrain.measures.beat import Times, checked_times
from xstrain.measures.extremes import peaks
from xstrain.measures.frames import FrameMeasure, checked_motion, measure
from xstrain.measures.regions import Regions
from xstrain.measures.segments import StrainMeasure
from xstrain.measures.timing_signal import timing_measures
from xstrain.options import choose
from xstrain.schema import is_stack

RINGS, SPOKES = 10, 24


def activation(
    motion: xr.Dataset, *, direction: str | None = None, end_systole: Times = None, end_diastole: Times = None
) -> xr.Dataset:
    """When each patch of wall contracts, on dims `height` and `angle`, in seconds from end-diastole.

    `onset` is when its strain first reaches half of its peak, and `time_to_peak` when it peaks. These time the
    movement, not the electrical wave. Patches that are out of view, unmeasured or do not contract are NaN.

    Parameters
    ----------
    motion
        With segments and frame times.
    direction
        Of the strain that is timed: by default circumferential, or longitudinal in a long-axis view.
    end_systole, end_diastole
        Times on the `time` axis, to use instead of those that are found.

    Returns
    -------
    onset, time_to_peak, quality
        Along `height` and `angle`.

    Examples
    --------
    >>> motion = xstrain.phantom.simulate("tagged", "sax", frames=8).motion
    >>> round(float(motion.strain.activation().onset.mean()), 1)
    0.2
    """
    motion = checked_motion(motion, "An activation map")
    checked_times(motion)
    require_calibrated(motion, ["time"], "An activation map")
    directions = list(motion.indexes["direction"])
    direction = direction or ("circumferential" if "circumferential" in directions else "longitudinal")
    choose("direction", direction, directions)
    if "angle" not in motion or "aha" not in motion:
        raise ValueError("An activation map needs an anatomy with its landmarks, and for one slice its level.")

    def measures(anatomy: xr.Dataset) -> list[FrameMeasure]:
        return [StrainMeasure(Regions(anatomy, _patches(anatomy))), *timing_measures(anatomy)]

    curves = measure(motion, measures)
    found = peaks(curves, end_systole=end_systole, end_diastole=end_diastole)
    names = {f"{direction}_{name}": name for name in ("onset", "time_to_peak")}
    found = found[[*names, "quality"]].rename(names).reindex(segment=1 + np.arange(RINGS * SPOKES))
    found = found.drop_vars("segment").coarsen(segment=SPOKES).construct(segment=("height", "angle"))
    height, angle = (np.arange(RINGS) + 0.5) / RINGS, np.arange(SPOKES) * 360 / SPOKES
    found = found.assign_coords(height=height, angle=("angle", angle, {"units": "deg"}))
    if is_stack(motion):  # a stack has no wall between its slices
        found = found.isel(height=np.unique((curves["segment"].values - 1) // SPOKES))
    return found.assign_attrs(direction=direction)


def _patches(anatomy: xr.Dataset) -> xr.DataArray:
    """Numbers from 1, and 0 in the cap, where directions along the wall mean little."""
    ring = np.floor(RINGS * anatomy["height"] + 1e-4).clip(0)
    spoke = np.rint(anatomy["angle"] * SPOKES / 360) % SPOKES
    return (1 + ring * SPOKES + spoke).where(ring < RINGS, 0)
