"""How far to trust a track of the wall method: its quality and uncertainty, and what the borders and images showed."""

from typing import NamedTuple

import numpy as np

from xstrain.registration.optimisers.gauss_newton import Step, WallSolver
from xstrain.tracking import drift, quality
from xstrain.tracking.chain import WallTrajectories
from xstrain.tracking.image_faults import ImageFaults
from xstrain.tracking.presets import WallPreset
from xstrain.tracking.region import WallRegion
from xstrain.tracking.uncertainty import error_sources

_TINY = np.float32(1e-6)


class Assessment(NamedTuple):
    """Variables of a motion, as `docs/data-model.md` describes them."""

    quality: np.ndarray
    uncertainty: np.ndarray
    frame_quality: np.ndarray
    whole_cycle: bool
    beat_by_beat: bool
    saturation: float
    compression: float
    border_weight: float = 0.0
    tracing_offset: float = np.nan
    mistraced: bool = False


def assessed(
    solver: WallSolver,
    region: WallRegion,
    preset: WallPreset,
    faults: ImageFaults,
    trajectories: WallTrajectories,
    steps: list[Step],
    frames: list[int],
) -> Assessment:
    """The `steps` led to `frames`. Strains are judged at the most displaced frame."""
    spline, (path, coarse, removed, pinned, whole_cycle, borders) = solver.spline, trajectories

    def strain(coefficients: np.ndarray) -> np.ndarray:
        return region.strain(spline.centres, solver.pose(coefficients)[1:].transpose(2, 0, 1))

    in_view, correlations = np.stack([steps[n].match for n in np.argsort(frames)], axis=1)
    correlations = (correlations - preset.chance_correlation) / (1 - preset.chance_correlation)
    correlation = np.average(correlations, axis=0, weights=in_view + _TINY).clip(0, 1)
    of_frames = np.ones(len(path))
    of_frames[sorted(frames)] = np.sqrt(correlations.clip(0)) * in_view @ solver.wall / solver.wall.sum()

    peak = int(np.square(path).sum(axis=1).argmax())
    beats = drift.count_beats(np.array([solver.pose(each)[0].var(axis=1).sum() for each in path]))
    if _stranded(of_frames, pinned) > len(path) / beats:  # then no beat is typical, and the worst pair decides
        beats = 1
    strains = [strain(each) for each in (path[peak], coarse[peak], removed / beats)]
    confidence = sum(step.confidence for step in steps) / len(steps)
    sources = spline.pool(error_sources(solver.wall, correlation, confidence, *strains), solver.wall, quality.SEGMENT)
    pose, drifted = solver.pose(path[peak]), sources[..., -1, 1:]
    scores = quality.of_patches(solver, in_view, correlations, correlation, pose, drifted, beats)
    deviation = preset.uncertainty.deviation(sources)

    if borders is not None:
        in_sight = spline.pool(in_view.min(axis=0), solver.band, quality.LOCAL)
        scores = np.maximum(scores, borders.support * in_sight) * (not borders.mistraced)
        correction = np.average(strain(path[peak] + borders.change[peak]) - strains[0], axis=0, weights=solver.wall)
        deviation = np.hypot((1 - borders.support) * deviation, borders.deviation(correction))
    maps = [spline.tiles.resample(each, region.grid) for each in (scores, np.hypot(deviation, faults.error))]
    found = Assessment(maps[0], maps[1], of_frames, whole_cycle, len(pinned) > 1, *faults)
    if borders is None:
        return found
    return found._replace(border_weight=borders.weight, tracing_offset=borders.offset, mistraced=borders.mistraced)


def _stranded(frame_quality: np.ndarray, pinned: list[int]) -> int:
    """How many frames lie beyond a pair that lost the wall, with no beat that starts afresh after it."""
    count, lost = len(frame_quality), np.flatnonzero(frame_quality < quality.LOST_PAIR * np.median(frame_quality))
    return count - lost[lost > max(pinned)].min(initial=count) + lost[lost < min(pinned)].max(initial=-1) + 1
