"""Track the wall with a spline that deforms with it.

A sequential pass at the coarse pyramid levels finds roughly where the wall is in each frame. Every pair of frames is
then refined independently at the fine levels, and the steps are composed. Each further beat starts afresh, from a
direct registration to the reference frame, so that no beat inherits another's drift.
"""

from dataclasses import replace
from typing import Any, NamedTuple, get_type_hints

import numpy as np

from xstrain.grid import Grid, as_float32
from xstrain.registration import folds
from xstrain.registration.base import ImagePair, Metric
from xstrain.registration.exposure import Exposure
from xstrain.registration.optimisers.gauss_newton import Step, WallRegistration
from xstrain.registration.pyramid import LevelImage, MaskedPyramid
from xstrain.threads import serial_blas
from xstrain.tracking import drift, weights
from xstrain.tracking.assessment import Assessment, assessed
from xstrain.tracking.borders import TERMS, BorderFit, BorderPoints, BorderTerm, fit_borders
from xstrain.tracking.drift import Drift
from xstrain.tracking.image_faults import image_faults
from xstrain.tracking.loop import ImageLoop, checked
from xstrain.tracking.pipeline import Arrays
from xstrain.tracking.presets import WallPreset
from xstrain.tracking.quality import LOST_PAIR
from xstrain.tracking.region import WallRegion
from xstrain.tracking.transmural import IncompressibleLayers

MOMENTUM = 0.6  # the share of the last pair's velocity that the next starts from
CONVERGED = 0.75  # mm. A coarse pass that ends farther than this from its guess may have stopped short, and restarts.
FEW_CELLS = 3  # to a patch's side. With so few, threads spend longer in handing over the interpreter than they save.
BATCH = 8  # pairs that may be under way at once; a bound on memory
_TINY = 1e-6


class CoarseEstimate(NamedTuple):
    """From the coarse levels: the step that led to a frame, the coefficients there, and that step's conditions."""

    step: np.ndarray
    end: np.ndarray
    seconds: float
    exposure: Exposure | None = None
    restart: np.ndarray | None = None  # where a beat starts: the coefficients that the reference frame gives directly

    @property
    def start(self) -> np.ndarray:
        """The coefficients from which the next step is taken."""
        return self.end if self.restart is None else self.restart


class WallTrajectories(NamedTuple):
    """The spline's coefficients (time, unknown), and what went into them."""

    coefficients: np.ndarray
    coarse: np.ndarray  # the same from the coarse levels alone
    drift: np.ndarray  # (unknown): all that was removed
    whole_cycle: bool = False
    borders: BorderFit | None = None


class WallTracker:
    """The `Tracker` of the wall method. `solver`, `steps` and the trajectories are results of the loop's schedule."""

    def __init__(self, loop: ImageLoop, preset: WallPreset, region: WallRegion, drift: Drift = "auto") -> None:
        run = loop.schedule
        self.loop, self.preset, self.region = loop, preset, region
        self._preset, self._region, grid = run.share(preset), run.share(region), run.share(loop.grid)
        metric = run.call(_fitted, self._preset, grid, loop.frames[0], loop.frames[1], loop.view)
        sample = [loop.frames[number] for number in loop.survey()[: weights.CLUTTER_FRAMES]]
        self.solver = run.call(_solver, self._region, self._preset, metric, grid, loop.view, sample)
        self._pyramid = run.call(_pyramid, self._preset, metric, grid, loop.view)
        self.pairs = loop.pairs(1 + round(np.ptp(loop.grid.spacing) * preset.frames_per_thickness))
        self._faults, self._starts = image_faults(loop, region), loop.beat_starts(drift)
        self.steps: list[Any] = []  # a `Step` for each of the pairs

    def compose(self) -> Any:
        loop, run, solver, chain = self.loop, self.loop.schedule, self.solver, self.loop.pairs()
        images = {loop.reference: run.call(_images, self._pyramid, loop.frames[loop.reference], loop.reference)}
        coarse = {loop.reference: run.call(_at_rest, solver)}
        for first in range(0, len(chain), BATCH):
            earlier = self.steps[-BATCH:][:1]
            for a, b in chain[first : first + BATCH]:
                images[b] = run.call(_images, self._pyramid, loop.frames[b], b, *earlier)
                seconds = loop.times[b] - loop.times[a]
                found = run.call(_coarse, solver, images[a], images[b], coarse[a], seconds, self.preset.restarts)
                direct = solver, images[loop.reference], images[b], self.preset.restarts
                coarse[b] = run.call(_restarted, found, b, self._starts, *direct)
            pairs = self.pairs[first : first + BATCH]
            tasks = [(solver, images[a], images[b], coarse[a], coarse[b], abs(b - a) == 1) for a, b in pairs]
            threaded = self.preset.levels[-1].cells > FEW_CELLS
            self.steps += run.map(_fine, tasks) if threaded else [run.call(_fine, *task) for task in tasks]
            needed = {0, len(loop) - 1, loop.reference, b, *(a for a, _ in self.pairs[first + BATCH :][:1])}
            images = {frame: images[frame] for frame in needed & images.keys()}
        self._ends = [images[len(loop) - 1], images[0]]
        return run.call(_composed, solver, self.pairs, [coarse[n] for n in range(len(loop))], self.steps, loop.times)

    def remove_drift(self, trajectories: Any, setting: Drift) -> Any:
        loop, run = self.loop, self.loop.schedule
        fractions = run.call(_fractions, loop.times, loop.reference, self._starts)
        return run.call(_closed, self.solver, trajectories, self.steps, self._ends, setting, fractions)

    def follow_borders(self, trajectories: Any, outlines: Any, index: int, ring: bool) -> Any:
        """A `Refinement`, once it is given the `segmentation.outlines` of a sequence, and this slice's index in it."""
        loop, run = self.loop, self.loop.schedule
        term, seen = run.call(TERMS[loop.modality.name, ring].despite, self._faults), run.split(outlines)[0]
        tracked = self.solver, self._region, trajectories
        return run.call(_bordered, term, *tracked, seen, index, ring, loop.reference, loop.scale)

    def assess(self, trajectories: Any) -> Arrays:
        run, space = self.loop.schedule, self.region.grid.shape
        tracked = trajectories, self.steps, [b for _, b in self.pairs]
        found = run.call(assessed, self.solver, self._region, self._preset, self._faults, *tracked)
        shapes = {"quality": space, "uncertainty": (*space, len(space)), "frame_quality": (len(self.loop),)}
        return {
            name: run.array(found[number], shapes.get(name, ()), bool if kind is bool else "f4")
            for number, (name, kind) in enumerate(get_type_hints(Assessment).items())
        }

    def displacement(self, trajectories: Any) -> Any:
        run, grid = self.loop.schedule, self.region.grid
        splines = run.call(_extended, self.solver, trajectories)
        layers = run.call(_layers, self._region, trajectories)
        fields = (run.call(_field, self.solver, self._region, layers, splines[n]) for n in range(len(self.loop)))
        return run.stack(fields, (*grid.shape, grid.ndim), "f4")


def _fitted(preset: WallPreset, grid: Grid, first: np.ndarray, second: np.ndarray, view: np.ndarray) -> Metric:
    """The metric for the whole loop, so that each frame's pyramid serves both of its pairs."""
    if preset.method.metric is preset.robust:
        return preset.robust
    pair = ImagePair(grid, as_float32(checked(first, 0)), as_float32(checked(second, 1)), view)
    return preset.method.metric.fitted(pair)[0]


@serial_blas()
def _solver(
    region: WallRegion, preset: WallPreset, metric: Metric, grid: Grid, view: np.ndarray, frames: list[np.ndarray]
) -> WallRegistration:
    where = weights.wall_weights(region, preset.weights, preset.levels[-1], grid, view, frames)
    return WallRegistration(replace(preset.method, metric=metric), where, preset.robust)


def _pyramid(preset: WallPreset, metric: Metric, grid: Grid, view: np.ndarray) -> MaskedPyramid:
    return MaskedPyramid(grid, view, preset.levels, metric.intensities)


def _images(pyramid: MaskedPyramid, frame: np.ndarray, number: int, *_earlier: Step) -> list[LevelImage]:
    """It waits for an earlier step, or else idle threads would fill the memory with pyramids."""
    return pyramid.images(checked(frame, number))


def _at_rest(solver: WallRegistration) -> CoarseEstimate:
    return CoarseEstimate(solver.identity(), solver.identity(), np.inf)


def _coarse(
    solver: WallRegistration,
    fixed: list[LevelImage],
    moving: list[LevelImage],
    last: CoarseEstimate,
    seconds: float,
    restarts: int,
) -> CoarseEstimate:
    step, exposure = last.step * np.float32(MOMENTUM * min(seconds / last.seconds, 4)), None
    for number in range(restarts + 1):
        guess, fit = step, solver.register(fixed, moving, last.start, step, solver.coarse, exposure=exposure)
        step, exposure = fit.coefficients, fit.exposure
        if number == restarts or solver.distance(step - guess, fit.support) < CONVERGED:
            break
    return CoarseEstimate(step, last.start + step, seconds, exposure)


def _restarted(
    found: CoarseEstimate,
    frame: int,
    starts: frozenset[int],
    solver: WallRegistration,
    reference: list[LevelImage],
    moving: list[LevelImage],
    restarts: int,
) -> CoarseEstimate:
    if frame not in starts:
        return found
    rough = _coarse(solver, reference, moving, rest := _at_rest(solver), found.seconds, restarts)
    return found._replace(restart=_fine(solver, reference, moving, rest, rough, neighbours=True).coefficients)


def _fine(
    solver: WallRegistration,
    fixed: list[LevelImage],
    moving: list[LevelImage],
    first: CoarseEstimate,
    last: CoarseEstimate,
    neighbours: bool,
) -> Step:
    exposure = last.exposure if neighbours else None
    return solver.register(fixed, moving, first.start, last.end - first.start, solver.fine, exposure=exposure)


def _composed(
    solver: WallRegistration,
    pairs: list[tuple[int, int]],
    coarse: list[CoarseEstimate],
    steps: list[Step],
    times: np.ndarray,
) -> WallTrajectories:
    """Chain the steps. Where a beat starts afresh, the one before it loses the drift that then shows.

    That drift grew with time, unless some pairs lost the wall. Spread over a whole beat, theirs would pass for strain.
    """
    matches = np.array([solver.wall @ step.support for step in steps])
    lost = np.isin(range(len(times)), np.array(pairs)[matches < LOST_PAIR * np.median(matches), 1])
    paths = np.array([[estimate.end for estimate in coarse]] * 2)  # the second stays that of the coarse levels
    reference, total = pairs[0][0], solver.identity()
    for (a, b), step in zip(pairs, steps, strict=True):
        if a == reference or coarse[a].restart is not None:
            first = a
        paths[0, b] = solver.compose(paths[0, a], coarse[a].start, step.coefficients)
        if (restart := coarse[b].restart) is not None:
            beat, left = np.arange(b, first, a - b)[::-1], paths[:, b] - restart
            grown = lost[beat].cumsum() if lost[beat].any() else times[beat] - times[first]
            paths[:, beat] = drift.without_drift(paths[:, beat], left[:, None], grown[:, None] / grown[-1])
            total += (b - a) * left[0] * (not lost[beat].any())
    return WallTrajectories(paths[0], paths[1], total)


def _fractions(times: np.ndarray, reference: int, starts: frozenset[int]) -> np.ndarray:
    return drift.fractions(times, reference, *starts)


def _closed(
    solver: WallRegistration,
    trajectories: WallTrajectories,
    steps: list[Step],
    ends: list[list[LevelImage]],
    setting: Drift,
    fractions: np.ndarray,
) -> WallTrajectories:
    """Register the last frame to the first, which are the `ends`, and remove the drift if the loop is whole."""
    if setting is False:
        return trajectories
    path, usual = trajectories.coefficients, sum((s.support for s in steps), np.zeros_like(solver.wall)) / len(steps)
    weight = np.sqrt(solver.wall) * usual**2  # wall that was hardly seen drifts, and tells nothing of the beat

    def positions(coefficients: np.ndarray) -> np.ndarray:
        return (solver.pose(coefficients)[0] * weight).T

    points = np.array([positions(coefficients) for coefficients in path])
    returns = drift.returns(points)
    if setting is not True and not returns:
        return trajectories
    closing = solver.register(ends[0], ends[1], path[-1], path[0] - path[-1], solver.levels)
    if setting is not True and not drift.is_whole_cycle(
        points, positions(path[-1] + closing.coefficients) - points[-1]
    ):
        return trajectories

    # Speckle changes from beat to beat. The worse the closing step matches, the more its neighbours stand in for it.
    share = min(float(solver.wall @ closing.support / (solver.wall @ usual + _TINY)), 1) ** 2 if returns else 1
    neighbours = (path[1] - path[0] + path[-1] - path[-2]) / 2
    left = path[-1] + share * closing.coefficients + (1 - share) * neighbours - path[0]
    path = drift.without_drift(path, left, fractions[:, None])
    return WallTrajectories(path, trajectories.coarse, trajectories.drift + left, whole_cycle=True)


@serial_blas()
def _bordered(
    term: BorderTerm,
    solver: WallRegistration,
    region: WallRegion,
    trajectories: WallTrajectories,
    outlines: Any,
    index: int,
    ring: bool,
    reference: int,
    scale: float,
) -> WallTrajectories:
    if outlines is None:
        return trajectories
    path, border = trajectories.coefficients, BorderPoints.of(region, ring)
    fit = fit_borders(term, solver, border, path, path - trajectories.coarse, outlines[index], reference, scale)
    return trajectories._replace(borders=fit)


@serial_blas()
def _extended(solver: WallRegistration, trajectories: WallTrajectories) -> np.ndarray:
    path, borders = trajectories.coefficients, trajectories.borders
    return solver.extended(path if borders is None else path + borders.change)


def _layers(region: WallRegion, trajectories: WallTrajectories) -> IncompressibleLayers | None:
    return IncompressibleLayers(region) if trajectories.borders and trajectories.borders.fix_layers else None


def _field(
    solver: WallRegistration, region: WallRegion, layers: IncompressibleLayers | None, coefficients: np.ndarray
) -> np.ndarray:
    field = solver.spline.full.on_grid(coefficients, region.grid)
    field = field if layers is None else layers(field)
    return folds.unfolded(region.grid, field, region.with_even_cavity if region.grid.ndim == 2 else None)
