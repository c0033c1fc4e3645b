"""Strain by segment, and over the whole wall."""

from collections.abc import Collection
from functools import partial

import numpy as np
import xarray as xr

from xstrain.coordinates import DIRECTIONS
from xstrain.geometry import segment_map
from xstrain.geometry.terms import LAYERS, MODELS
from xstrain.measures import uncertainty
from xstrain.measures.frames import FrameMeasure, checked_motion, measure, with_notes
from xstrain.measures.limits import NO_LONG_AXIS, has_thick_slices
from xstrain.measures.pooling import as_list, pooled, segment_numbers
from xstrain.measures.regions import Regions
from xstrain.measures.rhythm import numbered
from xstrain.measures.strains import BRIDGED, DEFINITIONS, EXTRAS, strain_names, strains
from xstrain.measures.timing_signal import timing_measures
from xstrain.options import choose
from xstrain.schema import is_motion


def ahasegments(
    motion: xr.Dataset,
    *,
    model: int = 17,
    layer: str = "wall",
    definition: str = "lagrangian",
    include: Collection[str] = (),
    accept: Collection[int] = (),
) -> xr.Dataset:
    """The mean strain of each segment at each time, in percent. A lazy motion is computed, once.

    Parameters
    ----------
    motion
        With an anatomy that has segments.
    model
        16, 17 or 18 segments. The result has those that lie in the view.
    layer
        `"wall"`, its whole thickness; or the `"endocardial"`, `"midwall"` or `"epicardial"` surface.
    definition
        `"lagrangian"`, (L − L0) / L0; `"green"`, (L² − L0²) / 2 L0²; or `"natural"`, ln(L / L0).
    include
        Any of `"shear"`, `"principal"` and, in 3-D, `"area"`.
    accept
        Segments to count as measured, whatever their quality, once you have seen that they follow the wall.

    Returns
    -------
    radial, circumferential, longitudinal
        Those that the view can measure. A segment with less than half of its wall measured is NaN.
    quality, coverage, weight
        Each segment's mean tracking quality, the share of it that was measured, and its share of the wall.
    radial_uncertainty, circumferential_uncertainty, longitudinal_uncertainty
        One standard deviation in points, where the motion has an `uncertainty`.
    radial_bridged, circumferential_bridged, longitudinal_bridged
        The means over whole segments, unmeasured wall included, each with its `_uncertainty`. They are there for
        `global_strain`, where some wall was not measured and the motion has an `uncertainty`.
    cavity_change
        The change in the cavity's volume or area, in percent. Later steps find the beats from it, or else from
        `wall_change`, the mean strain along the measured wall. That is present for the right ventricle, which has
        no cavity, and where less than 85% of the endocardium was measured.

    Examples
    --------
    >>> motion = xstrain.phantom.simulate("echo", "a4c", frames=8).motion
    >>> motion.strain.ahasegments().longitudinal.sel(segment=[3, 6]).min("time").round().values
    array([-17., -17.])
    """
    choose("model", model, MODELS)
    motion = checked_motion(motion, "Segmental strain")
    return _measured(accepting(motion, accept, model), model, layer, definition, include)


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
    Wall that was not measured is bridged: it counts as the tracker carried it along between its neighbours, and widens
    the uncertainty. With less than a quarter of the wall measured, the strain is NaN. A motion without an
    `uncertainty` is not bridged: it gives the mean of its measured segments, if they are half of the wall.

    Parameters
    ----------
    result
        A motion, or its segments.
    exclude
        Segments to leave out.
    layer, definition, include
        As in `ahasegments`, for a motion.

    Returns
    -------
    xarray.Dataset
        Each strain along `time`, with its `_uncertainty`; the mean `quality`; and `coverage`, the share of the wall
        that was measured.

    Examples
    --------
    >>> motion = xstrain.phantom.simulate("echo", "a4c", frames=8).motion
    >>> round(float(motion.strain.global_strain().longitudinal.min()))
    -16
    """
    if is_motion(result):
        motion = checked_motion(result, "Global strain")
        model = division(motion, exclude=exclude)
        result = _measured(motion, model, layer or "wall", definition or "lagrangian", include)
    elif layer or definition or include:
        raise ValueError("These segments are already measured: pass layer=, definition= or include= to ahasegments().")
    return pooled(result, exclude)


def curves_of(result: xr.Dataset, purpose: str, *, model: int = 17, layer: str = "wall") -> xr.Dataset:
    """A measure over time as it is; for a motion its segments, or its global strain where it has none."""
    if not is_motion(result):
        return result
    motion = checked_motion(result, purpose)
    return shown(_measured(motion, division(motion, model), layer, "lagrangian", ()))


def division(motion: xr.Dataset, model: int = 17, exclude: Collection[int] = ()) -> int | None:
    """The model of segments, or None for a wall without any, unless an option insists on them."""
    choose("model", model, MODELS)
    return model if "aha" in motion or model != 17 or as_list(exclude) else None


def accepting(motion: xr.Dataset, accept: Collection[int], model: int = 17) -> xr.Dataset:
    """The motion, with the segments that its user vouches for counted as measured."""
    numbers = segment_numbers(accept, "accept", model)
    if not numbers or "measured" not in motion:
        return motion
    motion = motion.assign(measured=motion["measured"].astype(bool) | segment_map(motion, model).isin(numbers))
    return with_notes(motion, f"The user accepted {numbered('segment', numbers)} as measured.")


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

    def measures(anatomy: xr.Dataset) -> list[FrameMeasure]:
        return [StrainMeasure(Regions.of_model(anatomy, model, layer), definition, include), *timing_measures(anatomy)]

    return with_notes(measure(motion, measures), NO_LONG_AXIS * has_thick_slices(motion))


class StrainMeasure:
    """Mean strains over the regions of one loop."""

    def __init__(self, regions: Regions, definition: str = "lagrangian", include: Collection[str] = ()) -> None:
        self._regions, self._definition, anatomy = regions, definition, regions.anatomy
        self._directions = list(anatomy.indexes["direction"])
        self._deformation = regions.deformation()
        basis = regions.basis()[..., None]
        self._strains = partial(
            strains, basis=basis, directions=self._directions, definition=definition, extras=include
        )
        self._names = strain_names(anatomy.sizes["component"], self._directions, include)
        bridges = uncertainty.can_bridge(anatomy) and not regions.measured.all()
        self._bridged = [name for name in self._names if bridges and name in (*DIRECTIONS, "area")]

    def read(self, displacement: np.ndarray) -> np.ndarray:
        found = self._strains(self._deformation.in_frames(displacement))
        means = [self._regions.mean(strain) for strain in found.values()]
        return np.stack(means + [self._regions.whole_mean(found[name]) for name in self._bridged])

    def label(self, readings: np.ndarray) -> xr.Dataset:
        regions, names = self._regions, [*self._names, *(name + BRIDGED for name in self._bridged)]
        result = {name: readings[:, n] for n, name in enumerate(names)}
        if "uncertainty" in regions.anatomy:
            # Each node already speaks for a segment-sized mean, so a segment takes their root mean square.
            for name, variance in zip(self._directions, regions["uncertainty"] ** 2, strict=True):
                result[f"{name}_uncertainty"] = np.sqrt(regions.mean(variance))
                if self._bridged:
                    spread = uncertainty.bridged_uncertainty(regions.whole_mean(variance), regions.coverage, name)
                    result[f"{name}{BRIDGED}_uncertainty"] = spread
        if has_thick_slices(regions.anatomy):
            result |= {name: np.nan * result[name] for name in result if "longitudinal" in name or "area" in name}
        dims = ("time", "segment")
        curves = {name: xr.Variable(dims[-values.ndim :], values, {"units": "%"}) for name, values in result.items()}
        return regions.table(curves, definition=self._definition)
