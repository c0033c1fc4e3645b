"""The mix of examples that each network learns from, and for how long."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from xstrain.schema import APICAL_VIEWS, CAVITY, RIGHT_VENTRICLE
from xstrain.segmentation.networks import APICAL, CINE_LOCATOR, ECHO_LOCATOR, LONG_AXIS, SHORT_AXIS, Network
from xstrain.segmentation.training import lessons, other_views
from xstrain.segmentation.training.examples import Example
from xstrain.segmentation.training.lessons import Lesson, Source, drawn_from, harder, mixed
from xstrain.segmentation.training.painted_cine import painted
from xstrain.segmentation.training.phantoms import simulated


@dataclass
class Library:
    """The given examples, and those that are simulated or painted from them. `size` scales how many are made."""

    given: list[Example]
    random: Generator
    size: float = 1.0

    def traced(self, modality: str, *views: str) -> list[Example]:
        return [e for e in self.given if e.modality == modality and e.view in views and e.traced]

    def phantoms(self, modality: str, views: tuple[str, ...], hearts: int) -> Source:
        count = max(round(self.size * hearts), 1)
        return drawn_from([example for view in views for example in simulated(self.random, modality, view, count)])

    @cached_property
    def rings(self) -> list[Example]:
        """Short-axis slices that show both ventricles well."""
        slices = self.traced("cine", "sax")
        areas = np.array(
            [[(e.labels == tissue).sum() * e.spacing.prod() for tissue in (CAVITY, RIGHT_VENTRICLE)] for e in slices]
        )
        return [
            example
            for example, large in zip(slices, (areas - np.percentile(areas, 30, axis=0)).min(axis=1) >= 0, strict=True)
            if large
        ]

    @cached_property
    def painted(self) -> dict[str, list[Example]]:
        counts = {"a4c": 800, "a2c": 800, "a3c": 800, "other": 400, "sax": 200}
        return {
            view: [painted(self.random, view, self.rings) for _ in range(max(round(self.size * count), 1))]
            for view, count in counts.items()
        }

    def painted_as(self, *views: str) -> Source:
        return drawn_from([example for view in views for example in self.painted[view]])


def _apical(library: Library) -> Source:
    return mixed(
        (0.95, drawn_from(library.traced("echo", *APICAL_VIEWS))), (0.05, library.phantoms("echo", APICAL_VIEWS, 20))
    )


def _short_axis(library: Library) -> Source:
    return mixed((0.97, drawn_from(library.traced("cine", "sax"))), (0.03, library.phantoms("cine", ("sax",), 24)))


def _long_axis(library: Library) -> Source:
    return mixed(
        (0.72, library.painted_as(*APICAL_VIEWS)),
        (0.1, library.painted_as("other")),
        (0.13, drawn_from(library.rings)),
        (0.05, library.phantoms("cine", APICAL_VIEWS, 16)),
    )


def _echo_locator(library: Library) -> Source:
    apical, rings = drawn_from(library.traced("echo", *APICAL_VIEWS)), drawn_from(library.rings)
    return mixed(
        (0.64, apical),
        (0.04, drawn_from([example for example in library.given if not example.traced])),
        (0.08, drawn_from(library.traced("echo", "other"))),
        (0.08, library.phantoms("echo", ("a4c", "a2c"), 30)),
        (0.02, library.phantoms("echo", ("sax",), 12)),
        (0.07, _spoilt(apical, other_views.sideways)),
        (0.05, lambda random: other_views.short_axis(random, rings(random), apical(random))),
        (0.02, _spoilt(apical, other_views.noise)),
    )


def _cine_locator(library: Library) -> Source:
    slices = drawn_from(library.traced("cine", "sax"))
    return mixed(
        (0.38, slices),
        (0.42, library.painted_as(*APICAL_VIEWS)),
        (0.1, library.painted_as("other", "sax")),
        (0.08, library.phantoms("cine", ("sax", *APICAL_VIEWS), 12)),
        (0.02, _spoilt(slices, other_views.noise)),
    )


class Course(NamedTuple):
    network: Network
    source: Callable[[Library], Source]
    lesson: Lesson
    steps: int
    after: Network | None = None  # whose weights it starts from
    naming: float = 0.1  # the weight of the view in the loss
    rate: float = 1.0  # scales the learning rates


COURSES = (
    Course(APICAL, _apical, lessons.apical, 10_000),
    Course(ECHO_LOCATOR, _echo_locator, lessons.echo_locator, 3000, APICAL, naming=0.4),
    Course(SHORT_AXIS, _short_axis, lessons.short_axis, 9000),
    Course(CINE_LOCATOR, _cine_locator, lessons.cine_locator, 4000, SHORT_AXIS, naming=0.3),
    Course(LONG_AXIS, _long_axis, lessons.long_axis, 3000, SHORT_AXIS),
    Course(APICAL.twin, _apical, partial(lessons.apical, plain=0.5), 14_000),
    Course(SHORT_AXIS.twin, _short_axis, harder(partial(lessons.short_axis, plain=0.3)), 10_000, SHORT_AXIS),
    Course(LONG_AXIS.twin, _long_axis, harder(lessons.long_axis), 5000, LONG_AXIS),
)
FINISHING = (  # last, half of the images are shown as the scanner made them
    Course(APICAL, _apical, partial(lessons.apical, plain=0.5), 7000, APICAL, rate=0.6),
    *(
        Course(each, _short_axis, partial(lessons.short_axis, plain=0.5), 2500, each, rate=0.3)
        for each in (SHORT_AXIS, SHORT_AXIS.twin)
    ),
)


def refreshers(library: Library) -> Iterator[tuple[Course, Source]]:
    """The courses that a user's own tracings can repeat. Locators still meet images that they must refuse."""
    apical, short, long = (
        library.traced("echo", *APICAL_VIEWS),
        library.traced("cine", "sax"),
        library.traced("cine", *APICAL_VIEWS),
    )
    own = {APICAL: apical, SHORT_AXIS: short, LONG_AXIS: long}
    own |= {each.twin: own[each] for each in own} | {ECHO_LOCATOR: apical, CINE_LOCATOR: short + long}
    spoilers = {ECHO_LOCATOR: (other_views.sideways, other_views.noise), CINE_LOCATOR: (other_views.noise,)}
    for course in COURSES:
        if own[course.network]:
            source = drawn_from(own[course.network])
            yield (
                course,
                mixed((0.8, source), *((0.1, _spoilt(source, spoil)) for spoil in spoilers.get(course.network, ()))),
            )


def _spoilt(source: Source, spoil: Callable[[Generator, Example], Example]) -> Source:
    return lambda random: spoil(random, source(random))
