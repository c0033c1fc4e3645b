"""Displacement, velocity and strain rate."""

import numpy as np
import xarray as xr

from xstrain.coordinates import UNCALIBRATED, require_calibrated, space_dims, units
from xstrain.geometry.terms import LAYERS, MODELS
from xstrain.measures.beat import checked_times, timed_names
from xstrain.measures.frames import checked_motion, measure
from xstrain.measures.regions import Regions
from xstrain.measures.segments import curves_of
from xstrain.measures.strains import TIMING_SIGNALS
from xstrain.measures.timing_signal import timing_measures
from xstrain.options import choose


def rates(result: xr.Dataset) -> xr.Dataset:
    """The rate of change of each curve, under the same name: for strain in 1/s. A motion gives its segments' rates.

    This is the derivative of the strain as it was defined, so Lagrangian strain gives (dL/dt) / L0, and natural
    strain (dL/dt) / L.

    Parameters
    ----------
    result
        A motion, or any measure along `time`, such as segments.

    Returns
    -------
    xarray.Dataset
        The same curves, each replaced by its rate, without their uncertainties.

    Examples
    --------
    >>> motion = xstrain.phantom.simulate("echo", "a4c", frames=8).motion
    >>> motion.strain.rates().longitudinal.attrs
    {'units': '1/s'}
    """
    checked_times(result)
    require_calibrated(result, ["time"], "A rate")
    curves = curves_of(result, "Strain rate")
    changing = {name: rate(curves, name) for name in timed_names(curves) if name not in TIMING_SIGNALS}
    return curves.drop_vars([name for name in curves if str(name).endswith("_uncertainty")]).assign(changing)


def kinematics(motion: xr.Dataset, *, model: int | None = 17, layer: str = "wall") -> xr.Dataset:
    """Each segment's mean displacement in mm and velocity in mm/s, along each direction of the reference frame.

    Positive is outwards, counter-clockwise seen from the apex, and towards the apex. Any movement of the whole heart
    is included. There are no velocities without frame times. With `model=None` the wall is one segment.

    Parameters
    ----------
    motion
        With an anatomy and a pixel spacing.
    model, layer
        As in `ahasegments`.

    Returns
    -------
    <direction>_displacement, <direction>_velocity
        Along `time` and `segment`.

    Examples
    --------
    >>> motion = xstrain.phantom.simulate("echo", "a4c", frames=8).motion
    >>> round(float(motion.strain.kinematics().longitudinal_displacement.sel(segment=3).max()))
    11
    """
    choose("model", model, (*MODELS, None))
    choose("layer", layer, LAYERS)
    motion = checked_motion(motion, "Displacement")
    require_calibrated(motion, space_dims(motion), "Displacement")
    result = measure(motion, lambda anatomy: [_DisplacementMeasure(anatomy, model, layer), *timing_measures(anatomy)])
    result = with_velocities(result, {f"{d}_displacement": f"{d}_velocity" for d in motion.indexes["direction"]})
    return result if model else result.isel(segment=0, drop=True)


def with_velocities(curves: xr.Dataset, names: dict[str, str]) -> xr.Dataset:
    """Add the rates of some curves under other names, if the frame times are known."""
    if curves.sizes.get("time", 1) < 2 or units(curves, "time") in UNCALIBRATED:
        return curves
    return curves.assign({new: rate(curves, name) for name, new in names.items() if name in curves})


def rate(curves: xr.Dataset, name: str) -> xr.Variable:
    """Central differences in time, which allow for uneven steps; one-sided at the ends."""
    times, curve = checked_times(curves), curves.variables[name]
    if len(times) < 2:
        raise ValueError("A rate needs at least two frames.")
    values, unit = slopes(curve.transpose("time", ...).values, times, curve.attrs.get("units", "%"))
    return xr.Variable(curve.dims, np.moveaxis(values, 0, curve.get_axis_num("time")), {"units": unit})


def slopes(values: np.ndarray, times: np.ndarray, unit: str) -> tuple[np.ndarray, str]:
    """The rates of curves (time, ...), and their units."""
    values = np.moveaxis(values, 0, -1)
    slope, known = np.gradient(values, times, axis=-1), np.isfinite(values)
    for index in map(tuple, np.argwhere((known.sum(axis=-1) > 1) & ~known.all(axis=-1))):  # joined loops are padded
        slope[index] = np.nan
        slope[index][known[index]] = np.gradient(values[index][known[index]], times[known[index]])
    slope = np.moveaxis(slope, -1, 0)
    return (slope / 100, "1/s") if unit == "%" else (slope, f"{unit}/s")


class _DisplacementMeasure:
    def __init__(self, anatomy: xr.Dataset, model: int | None, layer: str) -> None:
        self._regions = Regions.of_model(anatomy, model, layer)
        self._basis = self._regions["basis"]

    def read(self, displacement: np.ndarray) -> np.ndarray:
        along = np.einsum("dcn,ncf->dnf", self._basis, displacement[self._regions.nodes])
        return np.stack([self._regions.mean(values) for values in along])

    def label(self, readings: np.ndarray) -> xr.Dataset:
        names = (f"{direction}_displacement" for direction in self._regions.anatomy.indexes["direction"])
        curves = {
            name: xr.Variable(("time", "segment"), readings[:, n], {"units": "mm"}) for n, name in enumerate(names)
        }
        return self._regions.table(curves)
