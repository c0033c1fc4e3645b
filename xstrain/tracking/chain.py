"""The wall method's chain of registrations: its steps from frame to frame, their composition, and their drift."""

from typing import NamedTuple

import numpy as np

from xstrain.registration.exposure import Exposure
from xstrain.registration.optimisers.gauss_newton import Step, WallRegistration
from xstrain.registration.pyramid import LevelImage
from xstrain.tracking import drift
from xstrain.tracking.borders import BorderFit
from xstrain.tracking.drift import Drift
from xstrain.tracking.quality import LOST_PAIR

MOMENTUM = 0.6  # the share of the last pair's velocity that the next starts from
CONVERGED = 0.75  # mm. A coarse pass that ends farther than this from its guess may have stopped short, and is rerun.
SAME_SPECKLE = 0.55  # of its neighbour's support: a beat's first frame that matches the reference less is no guide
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
    pinned: list[int]  # the reference, and the frames at which a beat started afresh
    whole_cycle: bool = False
    borders: BorderFit | None = None


def at_rest(solver: WallRegistration) -> CoarseEstimate:
    return CoarseEstimate(solver.identity(), solver.identity(), np.inf)


def coarse_step(
    solver: WallRegistration,
    fixed: list[LevelImage],
    moving: list[LevelImage],
    last: CoarseEstimate,
    seconds: float,
    restarts: int,
) -> CoarseEstimate:
    """Where the wall is in the `moving` frame, going on from the `last` estimate at a part of its speed."""
    step, exposure = last.step * np.float32(MOMENTUM * min(seconds / last.seconds, 4)), None
    for number in range(restarts + 1):
        guess, fit = step, solver.register(fixed, moving, last.start, step, solver.coarse, exposure=exposure)
        step, exposure = fit.coefficients, fit.exposure
        if number == restarts or solver.distance(step - guess, fit.support) < CONVERGED:
            break
    return CoarseEstimate(step, last.start + step, seconds, exposure)


def restarted(
    solver: WallRegistration,
    images: list[list[LevelImage]],
    last: CoarseEstimate,
    found: CoarseEstimate,
    restarts: int,
    frame: int,
    beat_starts: frozenset[int],
) -> CoarseEstimate:
    """If a beat starts at this frame, register it straight to the reference, so that it inherits no drift.

    `images` are the reference, the frame before and this one. Where the speckle has changed since the reference, the
    chain is the better guide, and goes on.
    """
    if frame not in beat_starts:
        return found
    (reference, fixed, moving), rest = images, at_rest(solver)
    rough = coarse_step(solver, reference, moving, rest, found.seconds, restarts)
    direct, chained = fine_step(solver, reference, moving, rest, rough), fine_step(solver, fixed, moving, last, found)
    matches = solver.wall @ direct.support >= SAME_SPECKLE * solver.wall @ chained.support
    return found._replace(restart=direct.coefficients) if matches else found


def fine_step(
    solver: WallRegistration,
    fixed: list[LevelImage],
    moving: list[LevelImage],
    first: CoarseEstimate,
    last: CoarseEstimate,
    neighbours: bool = True,
) -> Step:
    """A pair's step at the fine levels, from the coarse estimates of its two frames."""
    exposure = last.exposure if neighbours else None
    return solver.register(fixed, moving, first.start, last.end - first.start, solver.fine, exposure=exposure)


def composed(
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
    pinned = [pairs[0][0], *(frame for frame, estimate in enumerate(coarse) if estimate.restart is not None)]
    total = solver.identity()
    for (a, b), step in zip(pairs, steps, strict=True):
        if a in pinned:
            first = a
        paths[0, b] = solver.compose(paths[0, a], coarse[a].start, step.coefficients)
        if (restart := coarse[b].restart) is not None:
            beat, left = np.arange(b, first, a - b)[::-1], paths[:, b] - restart
            grown = lost[beat].cumsum() if lost[beat].any() else times[beat] - times[first]
            paths[:, beat] = drift.without_drift(paths[:, beat], left[:, None], grown[:, None] / grown[-1])
            total += (b - a) * left[0] * (not lost[beat].any())
    return WallTrajectories(paths[0], paths[1], total, pinned)


def closed(
    solver: WallRegistration,
    trajectories: WallTrajectories,
    steps: list[Step],
    ends: list[list[LevelImage]],
    setting: Drift,
    times: np.ndarray,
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
    path = drift.without_drift(path, left, drift.fractions(times, *trajectories.pinned)[:, None])
    return trajectories._replace(coefficients=path, drift=trajectories.drift + left, whole_cycle=True)
