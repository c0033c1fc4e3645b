"""Track the wall as a deforming shell.

A quick scan at coarse levels finds roughly where the wall is in each frame. Every pair of frames is then refined
apart at the fine levels, and the steps are added up.
"""

from typing import Any, NamedTuple

import numpy as np

from xstrain.grid import Grid
from xstrain.registration import folds
from xstrain.registration.shell import clutter
from xstrain.registration.shell.fit import Shell, Step
from xstrain.registration.shell.pictures import Darkroom, Picture
from xstrain.threads import serial_blas
from xstrain.tracking import cycle, trust
from xstrain.tracking.film import Film, Variables, checked
from xstrain.tracking.presets import Settings
from xstrain.tracking.region import Region
from xstrain.tracking.seam import Path, closed

MOMENTUM = 0.6  # the share of the last pair's velocity that the next starts from
SETTLED = 0.75  # mm. A scan that ends farther than this from its guess may have stopped short, and goes another round.
FEW = 3  # cubes to a patch's side. With so few, threads spend longer in handing over the interpreter than they save.
BATCH = 8  # pairs that may be under way at once; a bound on memory


class Scan(NamedTuple):
    """The step that led to a frame, and where it left the shell, at the coarse levels."""

    step: np.ndarray
    end: np.ndarray
    seconds: float

    @classmethod
    def at_rest(cls, shell: Shell) -> "Scan":
        return cls(shell.still(), shell.still(), np.inf)


def track(film: Film, settings: Settings, region: Region, drift: cycle.Drift) -> Variables:
    """The motion at the region's nodes."""
    if film.masked_out or not region.wall.any():
        return _nothing(film, region)
    run, frames, chain = film.schedule, film.read(), film.chain()
    strides = film.chain(1 + round(np.ptp(film.grid.spacing) * settings.stride))
    where, how, nodes = run.share(region), run.share(settings), run.share(region.grid)
    pixels, view = run.share(film.grid), film.view(frames)
    witnesses = [frames[number] for number in film.survey()[: clutter.WITNESSES]]
    clear = run.call(_clear, where, how, pixels, view, witnesses) if settings.clutter else None
    room, shell = run.call(Darkroom, pixels, view, run.share(settings.levels)), run.call(_shell, where, how, clear)

    pictures = {film.reference: run.call(_develop, room, frames[film.reference], film.reference)}
    scans, fits = {film.reference: run.call(Scan.at_rest, shell)}, list[Any]()
    for first in range(0, len(chain), BATCH):
        pairs, after = chain[first : first + BATCH], fits[-BATCH:][:1]
        for a, b in pairs:
            pictures[b] = run.call(_develop, room, frames[b], b, *after)
            seconds = film.times[b] - film.times[a]
            scans[b] = run.call(_scan, shell, pictures[a], pictures[b], scans[a], seconds, settings.rounds)
        tasks = [(shell, pictures[a], pictures[b], scans[a], scans[b]) for a, b in strides[first : first + BATCH]]
        fits += run.map(_refine, tasks) if settings.levels[-1].cubes > FEW else [run.call(_refine, *t) for t in tasks]

    rough, shares = [scans[frame] for frame in range(len(film))], cycle.shares(film.times, film.reference)
    path = run.call(_composed, shell, strides, rough, fits)
    ends = [pictures[len(film) - 1], pictures[0]]
    path = run.call(closed, shell, path, fits, ends, film.settled(drift, frames), shares)
    judged = run.call(_judged, shell, where, how, path, rough, fits)
    splines = run.call(_extended, shell, path)
    displacements = [run.call(_field, shell, nodes, splines[frame]) for frame in range(len(film))]
    return _variables(film, region, displacements, judged[0], judged[1], run.call(_is_closed, path))


def _nothing(film: Film, region: Region) -> Variables:
    """A slice of a stack that has no wall, or no image to use."""
    grid = region.grid
    unknown = film.schedule.call(np.full, (*grid.shape, grid.ndim), np.nan)
    return _variables(film, region, [unknown] * len(film), film.schedule.call(np.zeros, grid.shape), unknown, False)


def _variables(film: Film, region: Region, fields: list[Any], quality: Any, uncertainty: Any, whole: Any) -> Variables:
    run, shape = film.schedule, (*region.grid.shape, region.grid.ndim)
    return {
        "displacement": (("time", "space", "component"), run.stack(fields, shape, "f4")),
        "quality": (("space",), run.array(quality, shape[:-1], "f4")),
        "uncertainty": (("space", "direction"), run.array(uncertainty, shape, "f4")),
        "whole_cycle": ((), run.array(whole, (), bool)),
    }


def _clear(region: Region, settings: Settings, pixels: Grid, view: np.ndarray, frames: list[np.ndarray]) -> np.ndarray:
    standing = clutter.standing(pixels, view, frames, settings.levels[-1], settings.clutter, region.grid)
    return clutter.clearness(standing, region.wall, region.depth)


@serial_blas()
def _shell(region: Region, settings: Settings, clear: np.ndarray | None) -> Shell:
    seen = region.band(settings.inner, settings.outer, settings.base)
    lining = None
    if settings.trabeculae > max(settings.inner, 0):
        lining = region.band(settings.trabeculae, settings.outer, settings.base) - seen
    return Shell(
        region.grid, region.wall, seen, region.normals, settings.prior, settings.noise, settings.levels, lining, clear
    )


def _develop(room: Darkroom, frame: np.ndarray, number: int, *_after: Step) -> list[Picture]:
    """It waits for an earlier fit, or else idle threads would fill the memory with pictures."""
    return room.develop(checked(frame, number))


def _scan(shell: Shell, fixed: list[Picture], moving: list[Picture], last: Scan, seconds: float, rounds: int) -> Scan:
    step = last.step * np.float32(MOMENTUM * min(seconds / last.seconds, 4))
    for number in range(1, rounds + 1):
        guess, fit = step, shell.register(fixed, moving, last.end, step, shell.coarse)
        step = fit.coefficients
        if number == rounds or shell.distance(step - guess, fit.support) < SETTLED:
            break
    return Scan(step, last.end + step, seconds)


def _refine(shell: Shell, fixed: list[Picture], moving: list[Picture], first: Scan, last: Scan) -> Step:
    return shell.register(fixed, moving, first.end, last.end - first.end, shell.fine)


def _composed(shell: Shell, chain: list[tuple[int, int]], scans: list[Scan], fits: list[Step]) -> np.ndarray:
    path = np.zeros((len(scans), shell.lattice.unknowns), np.float32)
    for (a, b), fit in zip(chain, fits, strict=True):
        path[b] = shell.carried(fit.coefficients, scans[a].end, path[a])
    return path


def _is_closed(path: Path) -> bool:
    return path.gap is not None


def _judged(
    shell: Shell, region: Region, settings: Settings, path: Path, scans: list[Scan], fits: list[Step]
) -> tuple[np.ndarray, np.ndarray]:
    peak = int(np.square(path.coefficients).sum(axis=1).argmax())
    in_view, correlations = np.stack([fit.match for fit in fits], axis=1)
    correlations = (correlations - settings.chance) / (1 - settings.chance)
    gap = shell.still() if path.gap is None else path.gap
    confidence = sum(fit.confidence for fit in fits) / len(fits)
    evidence = trust.Evidence(in_view, correlations, confidence, path.coefficients[peak], scans[peak].end, gap)
    return trust.judge(shell, region, settings.doubt, evidence)


@serial_blas()
def _extended(shell: Shell, path: Path) -> np.ndarray:
    return shell.extended(path.coefficients)


def _field(shell: Shell, grid: Grid, coefficients: np.ndarray) -> np.ndarray:
    return folds.unfolded(grid, shell.lattice.spline.on_grid(coefficients, grid))
