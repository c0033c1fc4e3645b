"""The wall's thickness, and how much it thickens."""

import numpy as np
import xarray as xr

from xstrain.coordinates import grid_of, require_calibrated, space_dims
from xstrain.geometry.terms import MODELS
from xstrain.measures import uncertainty
from xstrain.measures.beat import Beat, Times, known_mean
from xstrain.measures.cavity import determinant
from xstrain.measures.frames import FrameMeasure, checked_motion, has_spacing, measure
from xstrain.measures.regions import NearNodes, Regions
from xstrain.measures.timing import counted, each_loop
from xstrain.measures.timing_signal import timing_measures
from xstrain.options import choose


def wall_thickness(
    motion: xr.Dataset, *, model: int | None = 17, end_systole: Times = None, end_diastole: Times = None
) -> xr.Dataset:
    """Each segment's thickness from endocardium to epicardium, square to the wall, and its thickening in systole.

    The end-diastolic thickness is as good as the tracing. Unlike radial strain, thickening does not grow with shear.

    Parameters
    ----------
    motion
        With an anatomy and a pixel spacing.
    model
        16, 17 or 18 segments, or None for the wall as one.
    end_systole, end_diastole
        Times on the `time` axis, to use instead of those that are found.

    Returns
    -------
    thickness, thickening
        Along `time` and `segment`: in mm, and in percent of that in the reference frame. NaN where less than half of
        the segment was measured.
    end_diastolic_thickness, end_systolic_thickness, systolic_thickening
        Along `segment`, averaged over the beats: in mm, and in percent of the first.

    Examples
    --------
    >>> motion = xstrain.phantom.simulate("cine", "sax", frames=8).motion
    >>> found = xstrain.measures.wall_thickness(motion).sel(segment=7)
    >>> round(float(found.end_diastolic_thickness)), round(float(found.systolic_thickening))
    (8, 45)
    """
    choose("model", model, (*MODELS, None))
    motion = checked_motion(motion, "Wall thickness")
    require_calibrated(motion, space_dims(motion), "Wall thickness")

    def measures(anatomy: xr.Dataset) -> list[FrameMeasure]:
        return [ThicknessMeasure(anatomy, model), *timing_measures(anatomy)]

    curves = measure(motion, measures)
    if "time" in curves.dims:
        curves = curves.assign(each_loop(curves, _at_the_ends, end_systole, end_diastole).data_vars)
    measured = curves["coverage"] >= uncertainty.MIN_COVERAGE
    tracked = ["thickness", "thickening", "end_systolic_thickness", "systolic_thickening"]
    curves = curves.assign({name: curves[name].where(measured) for name in tracked if name in curves})
    return curves if model else curves.isel(segment=0, drop=True)


class ThicknessMeasure:
    """The thickness of each segment, from a small box across the wall at each point of its middle."""

    def __init__(self, anatomy: xr.Dataset, model: int | None) -> None:
        self._regions = midwall = Regions.of_model(anatomy, model, "midwall")
        inner, outer, basis = midwall["endocardium"], midwall["epicardium"], midwall["basis"].transpose(0, 2, 1)
        self._rest, step = (inner - outer).clip(1e-3), max(grid_of(anatomy).spacing)
        radial, *along = basis
        self._edges = np.stack([self._rest[:, None] * radial, *(2 * step * tangent for tangent in along)])
        middle = -(inner + outer)[:, None] / 2 * radial
        self._faces = NearNodes(anatomy, midwall.nodes, middle + np.multiply.outer([-0.5, 0.5], self._edges))

    def at_nodes(self, displacement: np.ndarray) -> np.ndarray:
        """The thickness as (node, frame): each box's size over that of its face along the wall."""
        low, high = self._faces(displacement)
        edges = self._edges[..., None].astype(np.float32) + high - low
        face = edges[1] if len(edges) == 2 else np.cross(edges[1], edges[2], axis=1)
        return np.abs(determinant(edges)) / np.sqrt(np.einsum("ncf,ncf->nf", face, face))

    def read(self, displacement: np.ndarray) -> np.ndarray:
        return self._regions.whole_mean(self.at_nodes(displacement))

    def label(self, readings: np.ndarray) -> xr.Dataset:
        thickening, dims = 100 * (readings / self._regions.whole_mean(self._rest) - 1), ("time", "segment")
        thickness = xr.Variable(dims, readings, {"units": "mm"})
        return self._regions.table(
            {"thickness": thickness, "thickening": xr.Variable(dims, thickening, {"units": "%"})}
        )


class MeanThicknessMeasure(ThicknessMeasure):
    """The thickness of the whole wall, without its cap, and of its thickest segment."""

    def __init__(self, anatomy: xr.Dataset, model: int | None) -> None:
        super().__init__(anatomy, model)
        midwall = self._regions
        self._segments = (midwall.numbers != 17) & (model is not None) if model in (17, None) else midwall.numbers > 0
        weights = midwall.node_weights * ~(midwall["height"] > 1)
        self._mean_at_rest = np.average(self._rest, weights=weights)
        self._weights = weights * (midwall.measured | uncertainty.can_bridge(anatomy))

    def read(self, displacement: np.ndarray) -> np.ndarray:
        thickness = self.at_nodes(displacement)
        known = self._weights * np.isfinite(thickness).all(axis=1)
        mean = self._mean_at_rest * (known[known > 0] @ thickness[known > 0]) / (known @ self._rest)
        greatest = np.fmax.reduce(self._regions.whole_mean(thickness)[self._segments], axis=0, initial=np.nan)
        return np.stack([mean, greatest])

    def label(self, readings: np.ndarray) -> xr.Dataset:
        unit = {"units": "mm" if has_spacing(self._regions.anatomy) else "pixel"}
        names = "mean_thickness", "greatest_thickness"
        return xr.Dataset({name: ("time", curve, unit) for name, curve in zip(names, readings.T, strict=True)})


def thickness_indices(beat: Beat) -> dict[str, float]:
    """The indices of one beat of a `MeanThicknessMeasure`."""
    if (mean := beat.values.get("mean_thickness")) is None:
        return {}
    row = {"wall_thickening": float(100 * (beat.at_end_systole(mean) / mean[0] - 1))}
    if beat.unit("mean_thickness") != "mm":
        return row
    return {"wall_thickness": mean[0], "maximum_wall_thickness": beat.values["greatest_thickness"][0]} | row


def _at_the_ends(loop: xr.Dataset, beats: list[Beat]) -> xr.Dataset:
    ends = [[beat.values["thickness"][0], beat.at_end_systole(beat.values["thickness"])] for beat in counted(beats)]
    diastolic, systolic = known_mean(np.reshape(ends, (-1, 2, loop.sizes["segment"])))
    return xr.Dataset(
        {
            "end_diastolic_thickness": ("segment", diastolic, {"units": "mm"}),
            "end_systolic_thickness": ("segment", systolic, {"units": "mm"}),
            "systolic_thickening": ("segment", 100 * (systolic / diastolic - 1), {"units": "%"}),
        }
    )
