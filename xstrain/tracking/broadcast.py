"""Split labelled sequences into single loops for the pipeline, and label what it returns."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from xstrain.coordinates import coords_of, grid_of, require_calibrated, space_dims, standardised, units
from xstrain.grid import Grid
from xstrain.schedule import Eager, Lazy
from xstrain.schema import MEASURED_QUALITY, MOTION_VARIABLES, ModalitySpec
from xstrain.tracking import pipeline
from xstrain.tracking.dense import DenseMethod, DenseTracker, Pairs
from xstrain.tracking.drift import Drift
from xstrain.tracking.loop import ImageLoop
from xstrain.tracking.presets import WallPreset
from xstrain.tracking.region import WallRegion
from xstrain.tracking.wall import WallTracker

if TYPE_CHECKING:
    from xstrain.segmentation.heart import FoundHeart

Anatomy = xr.Dataset | None

NODE_SPACING = {2: 1.0, 3: 2.0}  # mm between the nodes of a motion without an anatomy, by its number of dims
NOMINAL_WIDTH = 170.0  # mm that an uncalibrated image is taken to span. It sets window sizes, never a result's units.
BASAL_ROOM = 10.0  # mm of image kept past the anatomy's margin, since the base of a wall drawn in systole recedes far


@dataclass(frozen=True)
class TrackingPlan:
    """A method's settings, and how to run it."""

    method: WallPreset | DenseMethod
    modality: ModalitySpec
    drift: Drift
    pairs: Pairs
    borders: "bool | FoundHeart" = False
    outlines: Any = None  # what the networks see in the loop or stack at hand
    slice_index: int = 0

    def broadcast(
        self, sequence: xr.DataArray, anatomy: Anatomy, second: Anatomy, mask: xr.DataArray | None
    ) -> xr.Dataset:
        """Track each slice of a stack, and each item along any extra dim, apart."""
        space = space_dims(sequence if anatomy is None else anatomy)
        extra = [dim for dim in sequence.dims if dim not in ("time", "tags", *space)]
        if self.borders and anatomy is not None and set(extra) <= {"z"} and anatomy["wall"].values.any():
            return self._outlined(sequence, anatomy, mask).broadcast(sequence, anatomy, second, mask)
        if not extra:
            return self.track(sequence, anatomy, second, mask)
        dim = extra[0]
        if dim == "z" and anatomy is not None and "z" in anatomy.dims:
            sequence = sequence.sel(z=anatomy["z"], method="nearest").assign_coords(z=anatomy["z"])

        def part(whole: Any, index: int) -> Any:
            if whole is None or dim not in whole.dims:
                return whole
            return whole.sel({dim: sequence[dim].values[index]}, method="nearest" if dim == "z" else None)

        parts = [
            replace(self, slice_index=index if dim == "z" else 0).broadcast(
                sequence.isel({dim: index}), *(part(whole, index) for whole in (anatomy, second, mask))
            )
            for index in range(sequence.sizes[dim])
        ]
        parts = _filled(parts)
        shared = [] if anatomy is None else [name for name in anatomy.data_vars if dim not in anatomy[name].dims]
        joined = [name for name in parts[0].data_vars if name not in shared]
        motion = xr.concat(parts, dim, data_vars=joined, coords="different", compat="equals", join="outer")
        return standardised(motion)

    def track(self, sequence: xr.DataArray, anatomy: Anatomy, second: Anatomy, mask: xr.DataArray | None) -> xr.Dataset:
        """Track one loop."""
        base = _all_tissue(sequence) if anatomy is None else anatomy
        space, scale = space_dims(base), float(base.attrs["scale"])
        if "tags" in sequence.dims:
            sequence = sequence.transpose(..., "tags")
        grid = grid_of(base, space).shrunk(scale)
        loop = ImageLoop(
            data=sequence.data if sequence.chunks else sequence.values,
            grid=grid_of(sequence, space).shrunk(scale),
            times=sequence.coords.variables["time"].values.astype(float),
            reference=int(base.attrs["frame"]),
            modality=self.modality,
            schedule=Lazy() if sequence.chunks or len(space) == 3 else Eager(),
            mask=None if mask is None else mask.values,
            r_waves=np.ravel(sequence.attrs.get("r_waves", [])).tolist(),
            scale=scale,
        ).cropped(*_bounding_box(grid, base.attrs))
        arrays = self._arrays(
            loop,
            grid,
            None if anatomy is None else WallRegion.of(anatomy, scale),
            second,
            base.attrs.get("view") == "sax",
        )
        variables = {name: xr.Variable(MOTION_VARIABLES[name].dims_on(space), data) for name, data in arrays.items()}
        if scale != 1:
            variables["displacement"] = variables["displacement"] * np.float32(scale)
        variables["displacement"].attrs["units"] = units(base, "x")
        variables["measured"] = variables["quality"] >= MEASURED_QUALITY
        kept = {name: coord for name, coord in sequence.coords.variables.items() if set(coord.dims) <= {"time"}}
        motion = base.assign(variables | kept).set_coords(kept)
        # Volumes are worth a graph even when in memory, because dask overlaps the serial steps with the others.
        return motion if sequence.chunks or len(space) == 2 else motion.load(scheduler="threads")

    def _outlined(self, sequence: xr.DataArray, anatomy: xr.Dataset, mask: xr.DataArray | None) -> "TrackingPlan":
        """The plan with the networks' outlines, which need whole images and the neighbouring slices."""
        from xstrain.segmentation.outlines import outlines

        images = sequence.assign_attrs(modality=self.modality.name)
        images = images if mask is None else _blacked_out(images, mask)
        found = outlines(images, anatomy, None if isinstance(self.borders, bool) else self.borders)
        return replace(self, borders=False, outlines=found)

    def _arrays(
        self, loop: ImageLoop, grid: Grid, region: WallRegion | None, second: Anatomy, ring: bool
    ) -> pipeline.Arrays:
        if loop.masked_out or (region is not None and not region.wall.any()):  # as in some slices of a stack
            return pipeline.unmeasured(loop, grid)
        if isinstance(self.method, WallPreset):
            assert region is not None
            borders = partial(WallTracker.follow_borders, outlines=self.outlines, index=self.slice_index, ring=ring)
            refinements = [] if self.outlines is None else [borders]
            arrays = pipeline.track_loop(WallTracker(loop, self.method, region, self.drift), self.drift, refinements)
        else:
            arrays = pipeline.track_loop(DenseTracker(loop, self.method, grid, region, self.pairs), self.drift)
        if region is None or second is None or not second["wall"].any():
            return arrays
        from xstrain.tracking.correction import corrected

        return arrays | {"displacement": corrected(loop, arrays["displacement"], region, second)}


def _blacked_out(images: xr.DataArray, mask: xr.DataArray) -> xr.DataArray:
    """Masked pixels as 0. A wholly masked slice repeats the nearest other, or the networks would lose the stack."""
    shown = images.variable.where(mask.variable, 0)
    if "z" in mask.dims:
        kept = np.flatnonzero(mask.any(set(mask.dims) - {"z"}))
        shown = shown.isel(z=kept[np.abs(np.arange(mask.sizes["z"])[:, None] - kept).argmin(axis=1)])
    return images.copy(data=shown.data)


def _filled(parts: list[xr.Dataset]) -> list[xr.Dataset]:
    """The parts, with NaN for the variables that an untracked one lacks."""
    fullest = max(parts, key=len)
    return [
        part.assign({name: _unknown(fullest[name].variable) for name in fullest.keys() - part.keys()}) for part in parts
    ]


def _unknown(like: xr.Variable) -> xr.Variable:
    return xr.full_like(like, False if like.dtype == bool else np.nan)


def _bounding_box(grid: Grid, attrs: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The box that the wall stays in."""
    low, high = grid.bounds
    if "base" not in attrs:
        return low, high
    axis = np.subtract(attrs["base"], attrs["apex"])
    room = BASAL_ROOM * axis / np.linalg.norm(axis)
    return low + room.clip(max=0), high + room.clip(min=0)


def _all_tissue(sequence: xr.DataArray) -> xr.Dataset:
    """What stands in for an anatomy: a grid over the whole image."""
    images, space, scale = grid_of(sequence), space_dims(sequence), 1.0
    if images.ndim == 3:
        require_calibrated(sequence, space, "Tracking in 3-D")
    elif units(sequence, "x") == "pixel":
        scale = float(np.ptp(images.bounds, axis=0).min()) / NOMINAL_WIDTH
    coords = coords_of(images.coarsened(scale * NODE_SPACING[images.ndim]), units(sequence, "x"))
    return xr.Dataset(coords={**coords, "component": np.array(space, object)}, attrs={"frame": 0, "scale": scale})
