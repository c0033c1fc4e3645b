"""The cine player: the images, with what was tracked on top."""

from collections.abc import Collection, Mapping
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr

from xstrain.coordinates import SPACE, space_dims, standardised
from xstrain.measures.frames import checked_motion
from xstrain.options import choose
from xstrain.plot import inputs, style
from xstrain.plot.panels import Look, Panel, StrainMap
from xstrain.plot.waiting import computed

PIXELS = 384  # the most along a side; larger images are thinned


def cine(
    sequence: xr.DataArray,
    motion: xr.Dataset | None = None,
    *,
    show: str | Collection[str] | None = None,
    through: Mapping[str, float] | None = None,
    at: float | None = None,
    limit: float | None = None,
) -> hv.DynamicMap | hv.Overlay | hv.Layout:
    """The loop, with a time slider.

    A volume is shown as three orthogonal slices, and a tracked stack as up to three of its slices.

    Parameters
    ----------
    motion
        What was tracked. The picture is cropped to it.
    show
        Any of `"wall"`, `"vectors"`, `"grid"` and one strain, such as `"longitudinal"`. The default is the wall, or
        the grid for a motion without one. Wall that was not measured is outlined in dashed grey, and left bare.
    through
        Where the slices lie, such as `{"z": 40.0}`. The default is the middle of the heart.
    at
        A time, for a still picture of the nearest frame.
    limit
        How far the colours reach either side of zero strain, in percent.
    """
    panels = panels_of(sequence, motion, show, through or {}, limit)
    times = panels[0].film["time"].values

    def draw(time: float) -> Any:
        pictures = [panel.draw(int(np.abs(times - time).argmin())) for panel in panels]
        return pictures[0] if len(pictures) == 1 else style.side_by_side(pictures)

    if at is not None:
        return draw(float(inputs.nearest(panels[0].film["time"], "time", at)))
    slider = hv.Dimension("time", label=inputs.clock_label(panels[0].film), values=np.round(times, 4).tolist())
    return hv.DynamicMap(draw, kdims=[slider], cache_size=1)


def panels_of(
    sequence: xr.DataArray,
    motion: xr.Dataset | None,
    show: str | Collection[str] | None,
    through: Mapping[str, float],
    limit: float | None,
) -> list[Panel]:
    """The planes of a cine, in memory. Nothing else of a lazy sequence is kept."""
    if "time" not in sequence.dims:
        raise ValueError("A cine needs a sequence with a 'time' dim.")
    if "tags" in sequence.dims:
        sequence = sequence.mean("tags")
    sequence = standardised(inputs.single(sequence, ("time", *SPACE)))
    if sequence.sizes.get("z") == 1 and (motion is None or "z" not in motion.dims):
        sequence = sequence.squeeze("z")
    if motion is not None:
        motion = checked_motion(inputs.one_motion(motion), "A cine", anatomy=False)
    layers = _layers(show, motion)
    if motion is not None:
        (motion,) = computed(motion)
        sequence = _under(sequence, motion)
    films = computed(*(_thinned(sequence.sel(cut, method="nearest")) for cut in _cuts(sequence, motion, through)))

    low, high = np.nanpercentile(np.concatenate([f.values[:, ::2, ::2].ravel() for f in films]) * 1.0, [0.1, 99.9])
    longest = max(np.ptp(film[dim].values) for film in films for dim in film.dims[1:])
    direction = next((name for name in layers if name in inputs.PREFERRED), None)
    strain = StrainMap.of(motion, direction, limit) if motion is not None and direction else None
    look = Look((float(low), float(high)), (440 if len(films) == 1 else 340) / longest, layers, strain)
    return [Panel(film, motion, look, colour_bar=film is films[-1]) for film in films]


def _layers(show: str | Collection[str] | None, motion: xr.Dataset | None) -> list[str]:
    if motion is None:
        if show:
            raise ValueError("There is nothing to show on the images. Pass the motion: cine(motion, show=...).")
        return []
    anatomical = ["wall", *motion.indexes["direction"]] if "wall" in motion else []
    layers = [*anatomical, "grid"][:1] if show is None else [show] if isinstance(show, str) else list(show)
    for layer in layers:
        choose("For this motion, each item of show", layer, [*anatomical, "vectors", "grid"])
    if len(set(layers) & set(inputs.PREFERRED)) > 1:
        raise ValueError("A cine shows one strain at a time.")
    return layers


def _under(sequence: xr.DataArray, motion: xr.Dataset) -> xr.DataArray:
    """The frames, and the part of them, that the motion covers."""
    dims = [dim for dim in SPACE if dim in motion.dims]
    frames = sequence.indexes["time"].get_indexer(motion["time"].values, method="nearest", tolerance=1e-5)
    if set(sequence.dims) == {"time", *dims} and (frames >= 0).all():
        box = {dim: _reach(motion, dim) for dim in space_dims(motion)}
        part = sequence.isel(time=frames).sel(box)
        if min(part.sizes[dim] for dim in box) > 1:
            return part
    raise ValueError("The motion was not tracked on this sequence: their dims, frame times or positions differ.")


def _reach(motion: xr.Dataset, dim: str) -> slice:
    """The motion's grid, and wherever its wall goes: drawn in systole, the base can leave the grid."""
    places = motion[dim].values
    if "wall" in motion:
        moved = (motion["displacement"].sel(component=dim) + motion[dim]).values[:, motion["wall"].values > 0]
        places = np.append(places, moved)
    return slice(np.nanmin(places), np.nanmax(places))


def _cuts(sequence: xr.DataArray, motion: xr.Dataset | None, through: Mapping[str, float]) -> list[dict[str, float]]:
    """The position of each panel's slice."""
    stack = motion is not None and "z" in motion.dims and "z" not in space_dims(motion)
    dims = ("z",) if stack else SPACE if "z" in sequence.dims else ()
    for dim, position in through.items():
        if dim not in dims or not sequence[dim].min() <= position <= sequence[dim].max():
            reach = ", ".join(f"{d} from {sequence[d].values[0]:g} to {sequence[d].values[-1]:g}" for d in dims)
            raise ValueError(f"No slice lies at {dim} = {position}. This picture has {reach or 'only one'}.")
    if motion is not None and stack and not through:
        walled = motion["wall"].any(["y", "x"]).values if "wall" in motion else slice(None)
        slices = motion["z"].values[walled]
        return [{"z": z} for z in np.unique(slices[(np.array([1, 3, 5]) * len(slices)) // 6])]
    return [{dim: through.get(dim, float(sequence[dim].mean()))} for dim in dims] or [{}]


def _thinned(film: xr.DataArray) -> xr.DataArray:
    return film.thin({dim: -(-film.sizes[dim] // PIXELS) for dim in film.dims[1:]})
