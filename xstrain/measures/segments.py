"""Strain by segment, and over the whole wall."""

from collections.abc import Collection
from functools import partial

import numpy as np
import xarray as xr

from xstrain.geometry.terms import LAYERS, MODELS
from xstrain.measures import trust
from xstrain.measures.frames import Gauge, checked_motion, measure
from xstrain.measures.pace import pace_gauges
from xstrain.measures.pooling import excluded_numbers, pooled
from xstrain.measures.regions import Regions
from xstrain.measures.strains import DEFINITIONS, EXTRAS, strain_names, strains
from xstrain.options import choose


def ahasegments(
    motion: xr.Dataset,
    *,
    model: int = 17,
    layer: str = "wall",
    definition: str = "lagrangian",
    include: Collection[str] = (),
) -> xr.Dataset:
    """The mean strain of each segment at each time, in percent. A lazy motion is computed, once.

    Parameters
    ----------
    model
        16, 17 or 18 segments. The result has those that lie in the view.
    layer
        `"wall"`, its whole thickness; or the `"endocardial"`, `"midwall"` or `"epicardial"` surface.
    definition
        `"lagrangian"`, (L − L0) / L0; `"green"`, (L² − L0²) / 2 L0²; or `"natural"`, ln(L / L0).
    include
        Any of `"shear"`, `"principal"` and, in 3-D, `"area"`.

    Returns
    -------
    radial, circumferential, longitudinal
        Those that the view can measure. A segment with less than half of its wall measured is NaN.
    quality, coverage, weight
        Each segment's mean tracking quality, the share of it that was measured, and its share of the wall.
    radial_uncertainty, circumferential_uncertainty, longitudinal_uncertainty
        One standard deviation in points, where the motion has an `uncertainty`.
    cavity_change
        The change in the cavity's volume or area, in percent. Later steps find the beats from it, or else from
        `wall_change`, the mean strain along the measured wall. That is present for the right ventricle, which has
        no cavity, and where less than 85% of the endocardium was measured.
    """
    choose("model", model, MODELS)
    motion = checked_motion(motion, "Segmental strain")
    return _measured(motion, model, layer, definition, include)


def global_strain(
    result: xr.Dataset,
    *,
    exclude: Collection[int] = (),
    layer: str | None = None,
    definition: str | None = None,
    include: Collection[str] = (),
) -> xr.Dataset:
    """The mean strain of the whole wall at each time, in percent, from a motion or from its segments.

    Segments count by their size in the reference frame, so along a line this is its change in length.
    One that is partly measured counts for less, and at a half for nothing.
    Unmeasured segments and those in `exclude` are left out; `coverage` is the share of the rest of the wall that
    was used, and below a half the strain is NaN. The other options are those of `ahasegments`.
    """
    if "displacement" in result:
        motion = checked_motion(result, "Global strain")
        model = division(motion, exclude=exclude)
        result = _measured(motion, model, layer or "wall", definition or "lagrangian", include)
    elif layer or definition or include:
        raise ValueError("These segments are already measured: pass layer=, definition= or include= to ahasegments().")
    return pooled(result, exclude)


def curves_of(result: xr.Dataset, purpose: str, *, model: int = 17, layer: str = "wall") -> xr.Dataset:
    """A measure over time as it is; for a motion its segments, or its global strain where it has none."""
    if "displacement" not in result:
        return result
    motion = checked_motion(result, purpose)
    return shown(_measured(motion, division(motion, model), layer, "lagrangian", ()))


def division(motion: xr.Dataset, model: int = 17, exclude: Collection[int] = ()) -> int | None:
    """The model of segments, or None for a wall without any, unless an option insists on them."""
    choose("model", model, MODELS)
    return model if "aha" in motion or model != 17 or excluded_numbers(exclude) else None


def shown(segments: xr.Dataset) -> xr.Dataset:
    """An undivided wall is measured as one segment, and shown as global strain."""
    return segments if "model" in segments.attrs else pooled(segments)


def _measured(
    motion: xr.Dataset, model: int | None, layer: str, definition: str, include: Collection[str]
) -> xr.Dataset:
    choose("layer", layer, LAYERS)
    choose("definition", definition, DEFINITIONS)
    include = [include] if isinstance(include, str) else list(include)
    for extra in include:
        choose("Each item of include", extra, EXTRAS)
    if "area" in include and motion.sizes["direction"] < 3:
        raise ValueError("Area strain needs both circumferential and longitudinal motion, so a 3-D sequence.")

    def gauges(still: xr.Dataset) -> list[Gauge]:
        return [StrainGauge(Regions.of_model(still, model, layer), definition, include), *pace_gauges(still)]

    return measure(motion, gauges)


class StrainGauge:
    """Mean strains over the regions of one loop."""

    def __init__(self, regions: Regions, definition: str = "lagrangian", include: Collection[str] = ()) -> None:
        self._regions, self._definition = regions, definition
        self._directions = list(regions.still.indexes["direction"])
        self._deformation = regions.deformation()
        self._strains = partial(
            strains, basis=regions["basis"], directions=self._directions, definition=definition, extras=include
        )
        self._names = strain_names(regions.still.sizes["component"], self._directions, include)

    def read(self, displacement: np.ndarray) -> np.ndarray:
        values = self._strains(self._deformation(displacement)).values()
        return np.stack([self._regions.mean(strain) for strain in values])

    def label(self, readings: np.ndarray) -> xr.Dataset:
        percent = {"units": "%"}
        result = {name: xr.Variable(("time", "segment"), readings[:, n], percent) for n, name in enumerate(self._names)}
        if "uncertainty" in self._regions.still:
            for name, values in zip(self._directions, self._regions["uncertainty"], strict=True):
                spread = trust.segment_uncertainty(self._regions.mean(values**2))
                result[f"{name}_uncertainty"] = xr.Variable("segment", spread, percent)
        return self._regions.table(result).assign_attrs(definition=self._definition)
