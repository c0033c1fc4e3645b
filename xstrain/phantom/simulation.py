"""`simulate`, and the labelled images and truth that it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from xstrain.coordinates import coords_of, grid_of
from xstrain.geometry.terms import LEVELS
from xstrain.options import choose
from xstrain.phantom import shape, truth
from xstrain.phantom.echo import Echo
from xstrain.phantom.heart import Heart, named
from xstrain.phantom.kinematics import lesion_weight
from xstrain.phantom.mri import Cine, Tagged
from xstrain.phantom.views import LEFT_WALLS, View
from xstrain.schema import VIEWS

SCANNERS = {"echo": Echo, "tagged": Tagged, "cine": Cine}
SPACING = {"echo": (0.6, 1.5), "tagged": (1.2, 1.5), "cine": (1.4, 2.0)}  # mm, in 2-D and in 3-D
MOST_VOXELS = 2**26  # in one frame


@dataclass(frozen=True, eq=False)
class Phantom:
    """A simulated exam. The reference is frame 0, at end-diastole. Each part is computed when first asked for."""

    modality: str
    view: View
    scanner: Echo | Tagged | Cine
    times: np.ndarray
    seed: int

    def __repr__(self) -> str:
        return f"<Phantom: {self.modality} {self.view.name}, {len(self.times)} frames of {self.view.grid.shape}>"

    @property
    def heart(self) -> Heart:
        return self.view.heart

    @cached_property
    def sequence(self) -> xr.DataArray:
        """The images."""
        frames = np.stack(list(self.scanner.frames(self.view, self.times, np.random.default_rng(self.seed))))
        dims = ("time", *self.view.dims, "tags")[: frames.ndim]
        images = xr.DataArray(frames, self._clock | coords_of(self.view.grid), dims, attrs={"modality": self.modality})
        return images.transpose("tags", ..., missing_dims="ignore")

    @cached_property
    def labels(self) -> xr.DataArray:
        """1 in the cavity, 2 in the myocardium and 3 in the right ventricle."""
        return self.labels_at(0)

    def labels_at(self, frame: int) -> xr.DataArray:
        """The labels as they would be drawn on any frame."""
        return self._labelled(frame, shape.TRACINGS["lv"] | {shape.TissueType.RIGHT_VENTRICLE: 3})

    @cached_property
    def chamber_labels(self) -> xr.DataArray:
        """Every frame's labels, as `delineate` numbers them: 1 cavity, 2 wall, 3 left atrium, 4 right ventricle.

        The last two need a heart with `all_chambers`.
        """
        others = (
            {shape.TissueType.LEFT_ATRIUM: 3, shape.TissueType.RIGHT_VENTRICLE: 4} if self.heart.all_chambers else {}
        )
        frames = [self._labelled(frame, shape.TRACINGS["lv"] | others) for frame in range(len(self.times))]
        return xr.concat(frames, "time").assign_coords(self._clock).assign_attrs(view=self.view.name)

    def tracing(self, chamber: str) -> xr.DataArray:
        """One chamber at end-diastole, 1 in its cavity and 2 in its wall, for `xstrain.anatomy(..., chamber=)`."""
        choose("chamber", chamber, shape.TRACINGS)
        if chamber != "lv" and not self.heart.all_chambers:
            raise ValueError(
                f"Only the left ventricle of this heart is simulated. Pass Heart(all_chambers=True) for {chamber!r}."
            )
        return self._labelled(0, shape.TRACINGS[chamber])

    def _labelled(self, frame: int, values: Mapping[shape.TissueType, int]) -> xr.DataArray:
        origins = self.view.backward(self.view.grid.nodes(), self.times[frame])
        table = np.array([values.get(kind, 0) for kind in shape.TissueType], np.uint8)
        labels = table[shape.tissue(self.heart, self.view.to_heart(origins))]
        return xr.DataArray(labels, coords_of(self.view.grid), self.view.dims, "labels")

    @cached_property
    def landmarks(self) -> dict[str, Any]:
        """The arguments that go with the labels: `xstrain.anatomy(phantom.labels, **phantom.landmarks)`."""
        view, found = self.view, dict[str, Any](view=self.view.name)
        if view.name in LEFT_WALLS:
            return found
        axial = view.origin[2] if view.grid.ndim == 2 else self.heart.length / 2
        if view.grid.ndim == 2:
            found["level"] = list(LEVELS)[min(int(3 * axial / self.heart.length), 2)]
        radius = shape.radius_at(np.asarray(axial), *shape.semi_axes(self.heart)[1])
        for name, angle in {"anterior": 0.0, "inferior": np.radians(shape.SEPTAL_ARC)}.items():
            point = view.from_heart(np.array([radius * np.cos(angle), radius * np.sin(angle), axial]))
            found[f"{name}_insertion"] = dict(zip(view.dims, point.tolist(), strict=True))
        return found

    @cached_property
    def anatomy(self) -> xr.Dataset:
        """The exact anatomy, from the heart's equations rather than from the labels."""
        return truth.anatomy(self.view)

    def follow(self, points: xr.DataArray, frame: int = 0) -> xr.DataArray:
        """The true paths of points on a frame: (point, component) to (time, point, component)."""
        ordered = points.sel(component=list(self.view.dims)).transpose(..., "component")
        start = self.view.backward(ordered.values.astype(float), self.times[frame])
        paths = np.stack([self.view.forward(start, time) for time in self.times])
        labelled = xr.DataArray(paths, self._clock | dict(ordered.coords), ("time", *ordered.dims), "position")
        return labelled.sel(component=points["component"].values)

    @cached_property
    def points(self) -> xr.DataArray:
        """The centre of every pixel of the myocardium, as (point, component)."""
        inside = self.view.grid.nodes()[self.labels.values == 2]
        return xr.DataArray(inside, {"component": np.array(self.view.dims, object)}, ("point", "component"))

    @cached_property
    def motion(self) -> xr.Dataset:
        """What a perfect `track` would return. Outside the wall, it is the wall's motion continued."""
        return self.motion_of(self.anatomy)

    def motion_of(self, anatomy: xr.Dataset) -> xr.Dataset:
        """The true motion of any anatomy that was drawn at end-diastole, such as that of another chamber."""
        if anatomy.attrs.get("frame", 0):
            raise ValueError("The true motion is counted from end-diastole: draw the anatomy on frame 0.")
        nodes, dims = grid_of(anatomy, self.view.dims).nodes(), self.view.dims
        moves = [(self.view.forward(nodes, t) - nodes)[..., self.view.moving].astype(np.float32) for t in self.times]
        motion = anatomy.assign_coords(self._clock).assign(
            displacement=(("time", *dims, "component"), np.stack(moves), {"units": "mm"}),
            quality=(dims, np.ones(nodes.shape[:-1], np.float32)),
            measured=(dims, np.ones(nodes.shape[:-1], bool)),
            whole_cycle=self._whole_cycle,
        )
        made = {"modality": self.modality, "method": "truth", "settings": "{}"}
        return motion.assign_attrs(made, reference_time=0.0, duration=float(self.times[-1]))

    @cached_property
    def segments(self) -> xr.Dataset:
        """The true Lagrangian strain in percent, averaged over each segment's wall."""
        points, wall = self._wall
        stretch = np.stack([truth.stretches(self.view, points, wall["basis"], time) for time in self.times])
        numbers, weights = self._segment_weights
        means = 100 * (np.einsum("tpd,sp->dts", stretch, weights) - 1)
        directions, whole = self.anatomy["direction"].values, ("segment", np.ones(len(numbers)))
        sizes = np.bincount(wall["aha"], wall["wall"])[numbers]
        return xr.Dataset(
            {name: (("time", "segment"), mean, {"units": "%"}) for name, mean in zip(directions, means, strict=True)}
            | {"weight": ("segment", sizes / sizes.sum()), "coverage": whole, "quality": whole}
            | {"whole_cycle": self._whole_cycle},
            self._clock | {"segment": numbers, "segment_name": ("segment", np.array(truth.NAMES, object)[numbers - 1])},
            {
                "view": self.view.name,
                "modality": self.modality,
                "model": 17,
                "layer": "wall",
                "definition": "lagrangian",
            },
        )

    @cached_property
    def volume(self) -> xr.DataArray:
        """The whole cavity's volume in mL, whatever the view."""
        return xr.DataArray([truth.cavity_volume(self.heart, time) for time in self.times], self._clock, "time")

    @property
    def end_systole(self) -> float:
        """The time of the first end-systole in seconds. With a delay, it is that of the walls halfway round."""
        return self.heart.systole * self.heart.period + self.heart.delay / 2

    @property
    def end_systolic_frame(self) -> int:
        return int(np.abs(self.times - self.end_systole).argmin())

    @property
    def ejection_fraction(self) -> float:
        """In percent."""
        return 100 * (1 - truth.cavity_volume(self.heart, self.end_systole) / truth.cavity_volume(self.heart, 0))

    @cached_property
    def true_indices(self) -> dict[str, float]:
        """`mass` and `mapse`, whatever the view; with `all_chambers`, also the atrial and right-ventricular indices."""
        return truth.indices(self.heart, self.end_systole)

    @property
    def twist(self) -> float:
        """Degrees at end-systole, between the middles of the basal and apical thirds."""
        return truth.twist(self.heart, self.end_systole)

    @property
    def delay(self) -> float:
        """Seconds by which the lateral wall is activated after the septum.

        Walls pull on each other, so the peaks in `segments` can lie up to 0.04 s further apart.
        """
        return self.heart.delay

    @property
    def lesion_segments(self) -> list[int]:
        """The segments that feel at least half of the lesion's effect, the worst first."""
        if self.heart.lesion is None:
            return []
        (_, wall), (numbers, weights) = self._wall, self._segment_weights
        felt = weights @ lesion_weight(self.heart.lesion, np.radians(wall["angle"]), wall["height"])
        return [int(numbers[index]) for index in np.argsort(-felt) if felt[index] >= 0.5]

    @property
    def _clock(self) -> dict[str, Any]:
        return {"time": ("time", self.times, {"units": "s"})}

    @property
    def _whole_cycle(self) -> bool:
        """Whether a beat ends on the last frame, or by the time that the next would be taken."""
        last, following = np.array([self.times[-1], 2 * self.times[-1] - self.times[-2]]) / self.heart.period
        return bool(np.floor(following + 1e-6) >= max(last - 1e-6, 1))

    @cached_property
    def _wall(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        inside = self.anatomy["wall"].values > 0
        values = {str(name): variable.values[inside] for name, variable in self.anatomy.data_vars.items()}
        return grid_of(self.anatomy, self.view.dims).nodes()[inside], values

    @cached_property
    def _segment_weights(self) -> tuple[np.ndarray, np.ndarray]:
        wall = self._wall[1]
        numbers = np.unique(wall["aha"]).astype(int)
        weights = (wall["aha"] == numbers[:, None]) * wall["wall"].astype(float)
        return numbers, weights / weights.sum(axis=1, keepdims=True)


def simulate(
    modality: str = "echo",
    view: str = "a4c",
    heart: str | Heart = "healthy",
    *,
    frames: int | Sequence[float] | np.ndarray | None = None,
    coverage: float | str = 1,
    spacing: float | Sequence[float] | None = None,
    level: str | float = "mid",
    slices: int = 1,
    seed: int = 0,
    **scanner: Any,
) -> Phantom:
    """Image a simulated heart.

    Parameters
    ----------
    modality
        `"echo"`, `"tagged"` or `"cine"`.
    view
        `"3d"`, `"sax"`, `"a4c"`, `"a2c"` or `"a3c"`.
    heart
        A `Heart`, or `"healthy"`, `"ischemic"`, `"dyssynchronous"` or `"dilated"`.
    frames
        How many in all, or their times in seconds from 0. By default 24 a beat in 2-D and 16 in 3-D.
    coverage
        How many beats, ending a frame short of the next; or `"systole"`, ending on end-systole.
    spacing
        In mm: one number, or one for each axis along which tissue moves.
    level, slices
        For `"sax"`: `"basal"`, `"mid"`, `"apical"` or a height from 0 to 1; or a stack, spread from base to apex.
    seed
        Fixes speckle, texture and noise.
    **scanner
        The settings of `Echo`, `Tagged` or `Cine`. In a heart shorter than 60 mm, the default `spacing` and
        `tag_spacing` shrink with its length.

    Returns
    -------
    Phantom
        With the images as `sequence`, their `labels`, and the true `motion`, `segments` and indices.

    Examples
    --------
    >>> phantom = xstrain.phantom.simulate("cine", "sax", "dilated", frames=8)
    >>> phantom.sequence.dims, round(phantom.ejection_fraction)
    (('time', 'y', 'x'), 29)
    """
    for name, value, choices in (("modality", modality, SCANNERS), ("view", view, VIEWS)):
        if value not in choices:
            raise ValueError(f"Unknown {name} {value!r}; choose from {', '.join(map(repr, choices))}.")
    heart, ndim = named(heart), 3 if view == "3d" else 2
    if slices < 1 or (slices > 1 and (view != "sax" or modality == "echo")):
        raise ValueError("slices must be 1, or more for a stack, which needs view='sax' and an MRI modality.")
    height = LEVELS.get(level, np.nan) if isinstance(level, str) else level
    if not 0 <= height < 1:
        raise ValueError(f"level must be 'basal', 'mid', 'apical' or a height from 0 to below 1, not {level!r}.")
    size = min(heart.length / truth.ADULT_LENGTH, 1)
    if modality == "tagged":
        scanner.setdefault("tag_spacing", size * Tagged.tag_spacing)
    steps = np.asarray(size * SPACING[modality][ndim - 2] if spacing is None else spacing, float)
    if steps.shape not in ((), (ndim,)) or not ((steps > 0) & (steps < heart.radius)).all():
        raise ValueError(f"spacing must be one or {ndim} lengths between 0 and the cavity's radius, not {spacing!r}.")
    heights = np.array([height]) if slices == 1 else (np.arange(slices) + 0.5) / slices
    seen = View.of(view, heart, steps, heights, wide=modality == "echo")
    if np.prod(seen.grid.shape, dtype=float) > MOST_VOXELS:
        raise ValueError(f"A frame of {seen.grid.shape} is over the limit of {MOST_VOXELS:,} voxels. Raise spacing.")
    times = _times(heart, frames, coverage, 16 if view == "3d" else 24)
    return Phantom(modality, seen, SCANNERS[modality](**scanner), times, seed)


def _times(heart: Heart, frames: Any, coverage: float | str, per_beat: int) -> np.ndarray:
    if np.ndim(frames):
        times = np.asarray(frames, float)
    elif coverage == "systole":
        count = round(per_beat * heart.systole) + 1 if frames is None else frames
        times = np.linspace(0, heart.systole * heart.period + heart.delay / 2, count)
    elif isinstance(coverage, str) or not 0 < coverage <= 1000:
        raise ValueError(f"coverage must be 'systole' or a number of beats up to 1000, not {coverage!r}.")
    else:
        count = round(per_beat * coverage) if frames is None else frames
        times = np.linspace(0, coverage * heart.period, count, endpoint=False)
    if len(times) < 2 or times[0] != 0 or not (np.diff(times) > 0).all():
        raise ValueError("frames must be a count of at least 2, or increasing times that start at 0.")
    return times
