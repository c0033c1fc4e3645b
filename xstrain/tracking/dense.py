"""Track with a dense method: register pairs of whole frames independently, then compose their fields."""

from dataclasses import replace
from functools import partial, reduce
from typing import Any, Literal, NamedTuple

import numpy as np

from xstrain.grid import Grid, as_float32
from xstrain.registration import correlation, fields, folds
from xstrain.registration.base import DenseOptimiser, ImagePair, Method, Registration
from xstrain.registration.harmonic_phase import Harp
from xstrain.threads import serial_blas
from xstrain.tracking import drift, quality
from xstrain.tracking.drift import Drift
from xstrain.tracking.loop import ImageLoop, checked
from xstrain.tracking.pipeline import Arrays
from xstrain.tracking.quality import PairCorrelations
from xstrain.tracking.region import WallRegion

Pairs = Literal["consecutive", "direct"]
DenseMethod = Method | Harp
_PROBES = 2000  # nodes that are enough to decide whether the cycle is whole


class RegisteredPair(NamedTuple):
    """A registration, and the local correlation of its frames on the grid `windows`."""

    registration: Registration
    windows: Grid
    correlation: np.ndarray


class DenseTrajectories(NamedTuple):
    """Each frame's displacement, whether the cycle is whole, and the drift that was then removed."""

    fields: list[Any]
    whole: Any = False
    drift: Any = None


class DenseTracker:
    """The `Tracker` of the dense methods, at the nodes of `grid`. Without a `region`, all tissue counts."""

    def __init__(
        self, loop: ImageLoop, method: DenseMethod, grid: Grid, region: WallRegion | None, pairs: Pairs
    ) -> None:
        run = loop.schedule
        self.loop, self.method, self.grid, self.pairs = loop, method, grid, pairs
        self._pixels, self._nodes, self._region = run.share(loop.grid), run.share(grid), run.share(region)
        self._method = run.call(_adapted, run.share(method), self._pixels, loop.frames[0], loop.scale)

    def compose(self) -> DenseTrajectories:
        loop, run, chain = self.loop, self.loop.schedule, self.loop.pairs()
        steps = run.map(_registered, [self._task(*pair) for pair in chain])
        self._led_to: dict[int, Any] = {}  # the registration that led to each frame
        moved, self._correlations = {loop.reference: run.call(fields.zero, self._nodes)}, PairCorrelations()
        for (source, target), step in zip(chain, steps, strict=True):
            if self.pairs == "direct" and source != loop.reference:
                task = self._task(loop.reference, target)
                step, source = run.call(_direct, self._led_to[source], step, loop.frames[source], *task), loop.reference
            self._led_to[target], moved[target] = step, run.call(_advanced, self._nodes, moved[source], step)
            ends, seen = [moved[source], moved[target]], [self._pixels, loop.view]
            self._correlations = run.call(_summed, self._correlations, self._nodes, self._region, step, *ends, *seen)
        return DenseTrajectories([moved[frame] for frame in range(len(loop))])

    def remove_drift(self, trajectories: DenseTrajectories, setting: Drift) -> DenseTrajectories:
        loop, run, moved = self.loop, self.loop.schedule, trajectories.fields
        if self.pairs == "direct" or setting is False or (setting is not True and len(loop) < drift.MIN_FRAMES):
            return trajectories
        closed = run.call(_advanced, self._nodes, moved[-1], run.call(_registered, *self._task(len(loop) - 1, 0)))
        probes = run.call(_probes, self._correlations, self._region)
        whole = run.call(_is_whole, setting, [run.call(_at, field, probes) for field in [*moved, closed]])
        left, fractions = run.call(_left, closed, moved[0], whole), drift.fractions(loop.times, loop.reference)
        tasks = [(field, left, fraction) for field, fraction in zip(moved, fractions, strict=True)]
        return DenseTrajectories(run.map(drift.without_drift, tasks), whole, left)

    def assess(self, trajectories: DenseTrajectories) -> Arrays:
        loop, run = self.loop, self.loop.schedule
        moved = trajectories.fields
        extremes = [reduce(partial(run.call, _larger, self._region), moved), moved[0 if loop.reference else -1]]
        scores = run.call(
            quality.of_fields, self._nodes, self._region, self._correlations, extremes, trajectories.drift
        )
        of_frames = run.call(_frame_quality, self._correlations, tuple(self._led_to))
        arrays = {
            "quality": run.array(scores, self.grid.shape, "f4"),
            "frame_quality": run.array(of_frames, (len(loop),), "f4"),
            "whole_cycle": run.array(trajectories.whole, (), bool),
        }
        if isinstance(self.method, Method) and isinstance(optimiser := self.method.optimiser, DenseOptimiser):
            shape = optimiser.levels, optimiser.iterations + 1  # a lazy array's shape must be known, hence the padding
            costs = [run.call(_padded, self._led_to.get(frame), shape) for frame in range(len(loop))]
            arrays["convergence"] = run.stack(costs, shape, "f4")
        return arrays

    def displacement(self, trajectories: DenseTrajectories) -> Any:
        unfolded = self.loop.schedule.map(folds.unfolded, [(self._nodes, field) for field in trajectories.fields])
        return self.loop.schedule.stack(unfolded, (*self.grid.shape, self.grid.ndim), "f4")

    def _task(self, source: int, target: int) -> tuple[Any, ...]:
        frames = self.loop.frames
        return self._method, self._pixels, frames[source], frames[target], self.loop.view, (source, target)


def _adapted(method: DenseMethod, grid: Grid, first: np.ndarray, scale: float) -> DenseMethod:
    """Let a method settle what all its pairs must share, such as the waves of the tags."""
    return method.adapted(grid, as_float32(checked(first, 0)), scale)


def _pair(grid: Grid, fixed: np.ndarray, moving: np.ndarray, view: np.ndarray, numbers: tuple[int, int]) -> ImagePair:
    frames = (as_float32(checked(frame, number)) for frame, number in zip((fixed, moving), numbers, strict=True))
    return ImagePair(grid, next(frames), next(frames), None if view.all() else view)


@serial_blas()
def _registered(method: DenseMethod, *frames: Any) -> RegisteredPair:
    pair = _pair(*frames)
    registration = method.register(pair)
    return RegisteredPair(registration, *correlation.match(pair, registration))


@serial_blas()
def _direct(
    last: RegisteredPair, step: RegisteredPair, neighbour: np.ndarray, method: DenseMethod, *frames: Any
) -> RegisteredPair:
    """A direct pair that starts one `step` on from its neighbour's, or else tags would jump to the next line.

    It is correlated with that neighbour too, because the reference's tags have faded since.
    """
    pair, start = _pair(*frames), last.registration
    registration = method.register(pair, Registration(start.grid, _advanced(start.grid, start.displacement, step)))
    aligned = pair.grid.warp(neighbour, start.grid.resample(start.displacement, pair.grid))
    return RegisteredPair(registration, *correlation.match(replace(pair, fixed=aligned), registration))


def _advanced(grid: Grid, displacement: np.ndarray, pair: RegisteredPair) -> np.ndarray:
    step = pair.registration
    return displacement + step.grid.warp(step.displacement, displacement, grid)


def _summed(
    sums: PairCorrelations,
    grid: Grid,
    region: WallRegion | None,
    pair: RegisteredPair,
    before: np.ndarray,
    after: np.ndarray,
    pixels: Grid,
    view: np.ndarray,
) -> PairCorrelations:
    in_view = np.minimum(*(correlation.visible(pixels, view, grid, field) for field in (before, after)))
    found = pair.windows.warp(pair.correlation, before, grid)
    return sums.with_pair(grid, None if region is None else region.wall, found, in_view)


def _larger(region: WallRegion | None, *candidates: np.ndarray) -> np.ndarray:
    """The field that moves the wall most."""
    return max(candidates, key=lambda field: np.sum((1 if region is None else region.wall[..., None]) * field**2))


def _frame_quality(sums: PairCorrelations, frames: tuple[int, ...]) -> np.ndarray:
    scores = np.ones(len(frames) + 1)
    scores[list(frames)] = sums.means
    return scores


def _probes(sums: PairCorrelations, region: WallRegion | None) -> np.ndarray:
    weight = sums.support if region is None else region.wall
    nodes = np.flatnonzero(weight >= weight.max() / 2)
    return nodes[:: len(nodes) // _PROBES + 1]


def _at(field: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    return field.reshape(-1, field.shape[-1])[nodes]


def _is_whole(setting: Drift, paths: list[np.ndarray]) -> bool:
    return setting is True or drift.is_whole_cycle(np.stack(paths[:-1]), paths[-1] - paths[-2])


def _left(closed: np.ndarray, first: np.ndarray, whole: bool) -> np.ndarray:
    return closed - first if whole else np.zeros_like(first)


def _padded(pair: RegisteredPair | None, shape: tuple[int, int]) -> np.ndarray:
    table = np.full(shape, np.nan, np.float32)
    for row, costs in zip(table, pair.registration.history if pair else [], strict=False):
        row[: len(costs)] = costs
    return table
