"""Sorting MR images into stacks: by orientation, series and slice."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import chain
from typing import TypeVar

import numpy as np

from xstrain.io.dicom.images import Image

Slice = list[Image]  # in order of trigger time
Stack = list[Slice]  # in order along the normal
Item = TypeVar("Item")

PARALLEL = 1e-3  # in direction cosines
SAME_SLICE = 0.2  # mm
FEWEST_PHASES = 6  # for series of one image a slice to be the phases of a cine, and not repeated stills


def stacks(images: Iterable[Image]) -> list[Stack]:
    """Every stack with more than one frame. Localisers and other stills are left out."""
    unique = list({(i.instance, i.index, i.position, i.trigger, i.order, i.series): i for i in images}.values())
    uses = Counter(chain(*(_identifiers(image).items() for image in unique)))
    orientations: dict[tuple[float, ...], tuple[float, ...]] = {}

    def shared(image: Image, *names: str) -> tuple[Hashable, ...]:
        """Some anonymisers give each file identifiers of its own, which then say nothing."""
        identifiers = _identifiers(image)
        return tuple(identifiers[name] if uses[name, identifiers[name]] > 1 else None for name in names)

    def view(image: Image) -> Hashable:
        if image.orientation not in orientations:
            alike = (known for known in orientations.values() if _parallel(known, image.orientation))
            orientations[image.orientation] = next(alike, image.orientation)
        return image.kind, orientations[image.orientation], shared(image, "patient", "study")

    found = []
    for parallel in _grouped(unique, view):
        series = [_sliced(group) for group in _grouped(parallel, lambda i: (i.number, shared(i, "series")))]
        parts = [stack for stack in series if max(map(len, stack)) > 1]
        stills = (images[0] for stack in series if max(map(len, stack)) == 1 for images in stack)
        for stack in map(_sliced, _grouped(stills, _protocol)):  # a series for each phase
            if len({image.trigger for image in stack[0]}) >= FEWEST_PHASES:
                parts.append(stack)
        found += _joined(parts) if parallel[0].orientation else parts
    return found


def _identifiers(image: Image) -> dict[str, str | None]:
    return {"patient": image.patient, "study": image.study, "series": image.series}


def _protocol(image: Image) -> str:
    """Scanners that start a series for each slice number its description."""
    return re.sub(r"\d+", "", image.description)


def _grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _parallel(one: tuple[float, ...], other: tuple[float, ...]) -> bool:
    return len(one) == len(other) and np.allclose(one, other, rtol=0, atol=PARALLEL)


def _heights(images: list[Image]) -> np.ndarray:
    return np.array([image.position or (0, 0, 0) for image in images]) @ images[0].axes[2]


def _by_height(items: list[Item], heights: np.ndarray) -> list[list[Item]]:
    order = np.argsort(heights, kind="stable")
    cuts = np.flatnonzero(np.diff(heights[order]) > SAME_SLICE) + 1
    return [[items[index] for index in part] for part in np.split(order, cuts)]


def _sliced(images: list[Image]) -> Stack:
    return [sorted(part, key=lambda i: (i.trigger or 0, i.order)) for part in _by_height(images, _heights(images))]


def _attempts(slices: list[Slice]) -> list[Stack]:
    """The stack of each slice's last acquisition, then that of the acquisitions before, and so on."""
    places = _by_height(slices, _heights([images[0] for images in slices]))
    places = [sorted(repeats, key=lambda images: -(images[0].number or 0)) for repeats in places]
    return [[repeats[n] for repeats in places if n < len(repeats)] for n in range(max(map(len, places)))]


def _joined(parts: list[Stack]) -> list[Stack]:
    """Whole stacks, from series that hold one slice or a few."""
    lone = _grouped((stack[0] for stack in parts if len(stack) == 1), lambda images: _protocol(images[0]))
    parts = [stack for stack in parts if len(stack) > 1] + [stack for slices in lone for stack in _attempts(slices)]
    found: list[Stack] = []
    for alike in _grouped(parts, lambda stack: stack[0][0].modality):
        if len(alike) > 1 and _tile(alike):
            found += _attempts(list(chain(*alike)))
            continue
        runs: list[list[Stack]] = []
        for part in sorted(alike, key=lambda stack: _heights(stack[0])[0]):
            if run := next((run for run in runs if _tile([*run, part])), None):
                run.append(part)
            else:
                runs.append([part])
        found += [stack for run in runs for stack in _attempts(list(chain(*run)))]
    return found


def _tile(parts: list[Stack]) -> bool:
    """Whether the parts make one evenly spaced stack, to which each adds mostly slices of its own."""
    if max(map(len, parts)) == 1:
        return False
    owners = [n for n, part in enumerate(parts) for _ in part]
    heights = _heights([images[0] for part in parts for images in part])
    places = _by_height(list(range(len(owners))), heights)
    own = Counter(owners[place[0]] for place in places if len(place) == 1)
    steps = np.diff([heights[place[0]] for place in places])
    return all(2 * own[n] >= len(part) for n, part in enumerate(parts)) and bool(np.ptp(steps) < SAME_SLICE)
