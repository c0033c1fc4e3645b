"""Track the wall with a spline that deforms with it.

A sequential pass at the coarse pyramid levels finds roughly where the wall is in each frame. Every pair of frames is
then refined independently at the fine levels, and the steps are composed. This file schedules that work, at once or as
a dask graph, and `chain` does it.
"""

from dataclasses import replace
from typing import Any, get_type_hints

import numpy as np

from xstrain.grid import Grid, as_float32
from xstrain.registration import folds
from xstrain.registration.base import ImagePair, Metric
from xstrain.registration.optimisers.gauss_newton import Step, WallRegistration
from xstrain.registration.pyramid import LevelImage, MaskedPyramid
from xstrain.threads import serial_blas
from xstrain.tracking import chain, weights
from xstrain.tracking.assessment import Assessment, assessed
from xstrain.tracking.borders import TERMS, BorderPoints, BorderTerm, fit_borders
from xstrain.tracking.chain import WallTrajectories
from xstrain.tracking.drift import Drift
from xstrain.tracking.image_faults import image_faults
from xstrain.tracking.loop import ImageLoop, checked
from xstrain.tracking.pipeline import Arrays
from xstrain.tracking.presets import WallPreset
from xstrain.tracking.region import WallRegion
from xstrain.tracking.transmural import IncompressibleLayers

FEW_CELLS = 3  # to a patch's side. With so few, threads spend longer in handing over the interpreter than they save.
BATCH = 8  # pairs that may be under way at once; a bound on memory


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
        loop, run, solver, neighbours = self.loop, self.loop.schedule, self.solver, self.loop.pairs()
        images = {loop.reference: run.call(_images, self._pyramid, loop.frames[loop.reference], loop.reference)}
        coarse = {loop.reference: run.call(chain.at_rest, solver)}
        for first in range(0, len(neighbours), BATCH):
            earlier = self.steps[-BATCH:][:1]
            for a, b in neighbours[first : first + BATCH]:
                images[b] = run.call(_images, self._pyramid, loop.frames[b], b, *earlier)
                seconds = loop.times[b] - loop.times[a]
                found = run.call(
                    chain.coarse_step, solver, images[a], images[b], coarse[a], seconds, self.preset.restarts
                )
                step = [images[loop.reference], images[a], images[b]], coarse[a], found, self.preset.restarts
                coarse[b] = run.call(chain.restarted, solver, *step, b, self._starts)
            pairs = self.pairs[first : first + BATCH]
            tasks = [(solver, images[a], images[b], coarse[a], coarse[b], abs(b - a) == 1) for a, b in pairs]
            threaded = self.preset.levels[-1].cells > FEW_CELLS
            self.steps += (
                run.map(chain.fine_step, tasks) if threaded else [run.call(chain.fine_step, *task) for task in tasks]
            )
            needed = {0, len(loop) - 1, loop.reference, b, *(a for a, _ in self.pairs[first + BATCH :][:1])}
            images = {frame: images[frame] for frame in needed & images.keys()}
        self._ends = [images[len(loop) - 1], images[0]]
        return run.call(
            chain.composed, solver, self.pairs, [coarse[n] for n in range(len(loop))], self.steps, loop.times
        )

    def remove_drift(self, trajectories: Any, setting: Drift) -> Any:
        run, times = self.loop.schedule, self.loop.times
        return run.call(chain.closed, self.solver, trajectories, self.steps, self._ends, setting, times)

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
