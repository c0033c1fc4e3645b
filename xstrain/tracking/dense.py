"""Track with a dense method: register pairs of frames apart, then compose their fields."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from xstrain.grid import Grid, as_float32
from xstrain.registration import evidence, fields, folds
from xstrain.registration.pair import Method, Pair, Registration
from xstrain.threads import serial_blas
from xstrain.tracking import cycle
from xstrain.tracking.film import Film, Variables, checked

Pairs = Literal["consecutive", "direct"]
Tally = tuple[Any, Any]  # the sum of the matches at each node so far, and the worst


class Link(NamedTuple):
    """A registered pair, and how well its frames then match."""

    registration: Registration
    windows: Grid
    match: np.ndarray


def track(
    film: Film, method: Method, grid: Grid, wall: np.ndarray | None, drift: cycle.Drift, pairs: Pairs = "consecutive"
) -> Variables:
    """The motion at the nodes of `grid`. `wall` marks the nodes that tell whether the cycle is whole."""
    if pairs not in ("consecutive", "direct"):
        raise ValueError(f"pairs must be 'consecutive' or 'direct', not {pairs!r}.")
    if pairs == "direct" and drift is True:
        raise ValueError("With pairs='direct' no drift builds up, so there is none to remove. Leave out drift=True.")
    run, frames = film.schedule, film.read()
    if film.masked_out:
        unknown = run.call(np.full, (*grid.shape, grid.ndim), np.nan)
        return _variables(film, method, grid, [unknown] * len(film), run.call(np.zeros, grid.shape), False, {})
    view = film.view(frames)
    images, nodes = run.share(film.grid), run.share(grid)
    shared = run.call(_adapted, run.share(method), images, frames[0], film.scale)

    def task(source: int, target: int) -> tuple[Any, ...]:
        return shared, images, frames[source], frames[target], view, (source, target)

    chain = film.chain()
    may_close = len(film) >= cycle.FEWEST_FRAMES if drift == "auto" else drift
    closing = [(len(film) - 1, 0)] if pairs == "consecutive" and may_close else []
    links = run.map(_link, [task(*pair) for pair in chain + closing])
    if pairs == "direct":
        reached: dict[int, Any] = {}
        for (neighbour, target), step in zip(chain, links, strict=True):
            if neighbour in reached:
                step = run.call(_direct, reached[neighbour], step, frames[neighbour], *task(film.reference, target))
            reached[target] = step
        chain, links = [(film.reference, target) for target in reached], list(reached.values())
    moved = {film.reference: run.call(fields.zero, nodes)}
    tally: Tally = (0.0, 1.0)
    for (source, target), link in zip(chain, links, strict=False):
        moved[target] = run.call(_advance, nodes, moved[source], link)
        tally = run.call(_tally, tally, nodes, moved[source], moved[target], link, images, view)
    quality = run.call(_quality, tally, len(chain), images, view, nodes)
    displacements = [moved[frame] for frame in range(len(film))]

    whole = False
    if closing:
        closed = run.call(_advance, nodes, displacements[-1], links[-1])
        probes = run.call(_probes, quality, wall)
        paths = run.map(_take, [(displacement, probes) for displacement in [*displacements, closed]])
        whole = run.call(_is_whole, film.settled(drift, frames), paths)
        shares = cycle.shares(film.times, film.reference)
        gap = run.call(np.subtract, closed, displacements[0])
        displacements = run.map(_corrected, [(d, gap, s, whole) for d, s in zip(displacements, shares, strict=True)])
    displacements = run.map(folds.unfolded, [(nodes, displacement) for displacement in displacements])
    led = {target: link for (_, target), link in zip(chain, links, strict=False)}
    return _variables(film, method, grid, displacements, quality, whole, led)


def _variables(
    film: Film, method: Method, grid: Grid, displacements: list[Any], quality: Any, whole: Any, links: dict[int, Any]
) -> Variables:
    run = film.schedule
    return {
        "displacement": (("time", "space", "component"), run.stack(displacements, (*grid.shape, grid.ndim), "f4")),
        "quality": (("space",), run.array(quality, grid.shape, "f4")),
        "whole_cycle": ((), run.array(whole, (), bool)),
        **_convergence(film, method, links),
    }


def _adapted(method: Any, grid: Grid, first: np.ndarray, scale: float) -> Method:
    """Let a method settle what all its pairs must share, such as the waves of the tags."""
    return method.adapted(grid, as_float32(checked(first, 0)), scale) if hasattr(method, "adapted") else method


def _pair(grid: Grid, fixed: np.ndarray, moving: np.ndarray, view: np.ndarray, numbers: tuple[int, int]) -> Pair:
    frames = (as_float32(checked(frame, number)) for frame, number in zip((fixed, moving), numbers, strict=True))
    return Pair(grid, next(frames), next(frames), None if view.all() else view)


@serial_blas()
def _link(method: Method, *frames: Any) -> Link:
    pair = _pair(*frames)
    registration = method.register(pair)
    return Link(registration, *evidence.match(pair, registration))


@serial_blas()
def _direct(last: Link, step: Link, neighbour: np.ndarray, method: Method, *frames: Any) -> Link:
    """A direct pair that starts one `step` on from its neighbour's, or else tags would jump to the next line.

    It is judged against that neighbour too, because the reference's tags have faded since.
    """
    pair, start = _pair(*frames), last.registration
    registration = method.register(pair, Registration(start.grid, _advance(start.grid, start.displacement, step)))
    stilled = pair.grid.warp(neighbour, start.grid.resample(start.displacement, pair.grid))
    return Link(registration, *evidence.match(replace(pair, fixed=stilled), registration))


def _advance(grid: Grid, displacement: np.ndarray, link: Link) -> np.ndarray:
    step = link.registration
    return displacement + step.grid.warp(step.displacement, displacement, grid)


def _tally(
    tally: Tally, grid: Grid, before: np.ndarray, after: np.ndarray, link: Link, images: Grid, view: np.ndarray
) -> Tally:
    match = link.windows.warp(link.match, before, grid) * evidence.visible(images, view, grid, after)
    return tally[0] + match, np.minimum(tally[1], match)


def _quality(tally: Tally, count: int, images: Grid, view: np.ndarray, grid: Grid) -> np.ndarray:
    """The mean match along each trajectory, but at most twice the worst: one broken link breaks a chain."""
    total, worst = tally
    return np.minimum(total / count, 2 * worst) * evidence.visible(images, view, grid, fields.zero(grid))


def _probes(quality: np.ndarray, wall: np.ndarray | None) -> np.ndarray:
    weight = quality if wall is None else wall
    nodes = np.flatnonzero(weight >= weight.max() / 2)
    return nodes[:: len(nodes) // 2000 + 1]


def _take(field: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    return field.reshape(-1, field.shape[-1])[nodes]


def _is_whole(drift: cycle.Drift, paths: list[np.ndarray]) -> bool:
    return drift is True or cycle.is_whole(np.stack(paths[:-1]), paths[-1] - paths[-2])


def _corrected(displacement: np.ndarray, gap: np.ndarray, share: float, whole: bool) -> np.ndarray:
    return displacement - np.float32(share) * gap if whole else displacement


def _convergence(film: Film, method: Any, links: dict[int, Any]) -> Variables:
    """The cost of the registration that led to each frame. A lazy array's shape must be known, hence the padding."""
    if not (hasattr(method, "levels") and hasattr(method, "iterations")):
        return {}
    run, shape = film.schedule, (method.levels, int(np.max(method.iterations)) + 1)
    costs = [run.call(_padded, links.get(frame), shape) for frame in range(len(film))]
    return {"convergence": (("time", "pyramid_level", "iteration"), run.stack(costs, shape, "f4"))}


def _padded(link: Link | None, shape: tuple[int, int]) -> np.ndarray:
    table = np.full(shape, np.nan, np.float32)
    for row, costs in zip(table, link.registration.history if link else [], strict=False):
        row[: len(costs)] = costs
    return table
