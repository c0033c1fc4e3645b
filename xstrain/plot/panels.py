"""The planes of a cine: each one's image and what is drawn over it, frame by frame."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import xarray as xr

from xstrain.coordinates import SPACE, grid_of, space_dims, standardised, units
from xstrain.grid import Grid
from xstrain.measures.frames import checked_motion
from xstrain.options import choose
from xstrain.plot import colours, inputs
from xstrain.plot.computing import computed
from xstrain.plot.sections import CutPlane, Section, TrackedTissue, joined
from xstrain.schema import is_stack
from xstrain.web.encoding import grey_levels

PIXELS = 512  # the most along a side; larger images are thinned
NARROWEST = 90.0  # mm of an adult that a picture spans, so that a small chamber is seen with its surroundings
OVERLAY_PIXELS = 160  # along the longer side
ARROWS, GRID_LINES = 22, 30  # likewise


@dataclass(frozen=True)
class StrainMap:
    """One strain at every node of the wall, and zero elsewhere."""

    label: str
    values: xr.DataArray
    limits: tuple[float, float]

    @classmethod
    def of(cls, motion: xr.Dataset, direction: str, limit: float | None) -> "StrainMap":
        wall = motion["wall"]
        nodes = np.flatnonzero(wall.values > 0)
        values = np.zeros((motion.sizes["time"], wall.size), np.float32)
        values[:, nodes] = inputs.strain_at(motion, direction, nodes)
        shown = values[:, ((wall.values >= 0.5) & _measured(motion)).ravel()]
        limits = colours.centred(shown, limit, inputs.usual_size(direction), percentile=99)
        maps = xr.DataArray(values.reshape(-1, *wall.shape), wall.coords, ("time", *wall.dims))
        return cls(f"{inputs.name_of(direction)} (%)", maps, limits)


@dataclass(frozen=True)
class Appearance:
    """What the panels of a cine share."""

    greys: tuple[float, float]  # the values shown as black and as white
    zoom: float  # screen pixels to a unit of length
    layers: list[str]
    strain: StrainMap | None


class Panel:
    """Images with dims (time, down, across), and the motion that was tracked in them."""

    def __init__(self, images: xr.DataArray, motion: xr.Dataset | None, appearance: Appearance) -> None:
        self.images, self.appearance = images, appearance
        self.grid = grid_of(images, [str(dim) for dim in images.dims[1:]])
        self.extent = np.multiply(self.grid.shape, self.grid.spacing)
        fixed = next((dim for dim in SPACE if dim in images.coords and dim not in images.dims), None)
        self.title = f"{fixed} = {float(images[fixed]):z.1f} {units(images, fixed)}" if fixed else ""
        if motion is None:
            return
        space = space_dims(motion)
        self.slice = {"z": float(images["z"])} if is_stack(motion) else {}
        motion = motion.sel(self.slice, method="nearest")
        self.displacement = motion["displacement"].values
        self.tissue = TrackedTissue(
            grid_of(motion), motion["wall"].values if "wall" in motion else None, _measured(motion)
        )
        pixels = Grid.spanning(*self.grid.bounds, self.extent.max() / OVERLAY_PIXELS)
        self.plane = CutPlane(pixels, space.index(fixed), float(images[fixed])) if fixed in space else CutPlane(pixels)

    def holds(self, motion: xr.Dataset) -> bool:
        """Whether another motion's wall lies within these images, in its reference frame."""
        wall = motion["wall"].sel(self.slice, method="nearest")
        nodes, (low, high) = grid_of(wall).nodes()[wall.values > 0.5], self.grid.bounds
        return bool(((nodes >= low) & (nodes <= high)).all())

    def image(self, frame: int) -> np.ndarray:
        """The grey levels, as bytes."""
        return grey_levels(self.images.values[frame], *self.appearance.greys)

    def overlays(self, frame: int) -> dict[str, np.ndarray]:
        """Each layer's strains or (x, y) points, from the bottom layer up."""
        layers, strain, arrays = self.appearance.layers, self.appearance.strain, {}
        section = cache(lambda: Section(self.tissue, self.displacement[frame], self.plane))
        if strain:
            arrays["strain"] = section().carried(strain.values[frame].sel(self.slice, method="nearest").values)
        if "grid" in layers:
            arrays["grid"] = joined(section().mesh(self.extent.max() / GRID_LINES))
        if "vectors" in layers:
            arrays["vectors"] = joined(section().arrows(self.extent.max() / ARROWS))
        if "wall" in layers:
            flat = self.plane.normal is None
            edge, measured = self.tissue.outline(self.displacement[frame]) if flat else section().outline()
            arrays["wall"] = np.where(measured[:, None], edge, np.nan)
            if not self.tissue.measured[self.tissue.followed].all():
                arrays |= dict.fromkeys(("shadow", "unmeasured"), np.where(measured[:, None], np.nan, edge))
        return arrays


def panels_of(
    sequence: xr.DataArray,
    motion: xr.Dataset | None,
    show: str | Collection[str] | None = None,
    through: Mapping[str, float] | None = None,
    limit: float | None = None,
    *,
    every_slice: bool = False,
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
    cuts = _cuts(sequence, motion, through or {}, every_slice)
    planes = computed(*(_thinned(sequence.sel(cut, method="nearest")) for cut in cuts))

    some = np.concatenate([images.values[:: -(-len(images) // 16), ::2, ::2].ravel() for images in planes])
    low, high = np.nanpercentile(some * 1.0, [0.1, 99.9])
    longest = max(np.ptp(images[dim].values) for images in planes for dim in images.dims[1:])
    direction = next((name for name in layers if name in inputs.PREFERRED), None)
    strain = StrainMap.of(motion, direction, limit) if motion is not None and direction else None
    appearance = Appearance((float(low), float(high)), (440 if len(planes) == 1 else 340) / longest, layers, strain)
    return [Panel(images, motion, appearance) for images in planes]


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
    low, high = np.nanmin(places), np.nanmax(places)
    spare = max(NARROWEST * motion.attrs.get("scale", 0) - (high - low), 0) / 2
    return slice(low - spare, high + spare)


def _cuts(
    sequence: xr.DataArray, motion: xr.Dataset | None, through: Mapping[str, float], every_slice: bool
) -> list[dict[str, float]]:
    """The position of each panel's slice."""
    stack = motion is not None and is_stack(motion)
    dims = ("z",) if stack else SPACE if "z" in sequence.dims else ()
    for dim, position in through.items():
        if dim not in dims or not sequence[dim].min() <= position <= sequence[dim].max():
            reach = ", ".join(f"{d} from {sequence[d].values[0]:g} to {sequence[d].values[-1]:g}" for d in dims)
            raise ValueError(f"No slice lies at {dim} = {position}. This picture has {reach or 'only one'}.")
    if motion is not None and stack and not through:
        if every_slice:
            return [{"z": z} for z in motion["z"].values]
        walled = motion["wall"].any(["y", "x"]).values if "wall" in motion else slice(None)
        slices = motion["z"].values[walled]
        return [{"z": z} for z in np.unique(slices[(np.array([1, 3, 5]) * len(slices)) // 6])]
    return [{dim: through.get(dim, float(sequence[dim].mean()))} for dim in dims] or [{}]


def _thinned(images: xr.DataArray) -> xr.DataArray:
    return images.thin({dim: -(-images.sizes[dim] // PIXELS) for dim in images.dims[1:]})


def _measured(motion: xr.Dataset) -> np.ndarray:
    everywhere = np.ones(motion["displacement"].shape[1:-1], bool)
    return everywhere & motion["measured"].values.astype(bool) if "measured" in motion else everywhere
