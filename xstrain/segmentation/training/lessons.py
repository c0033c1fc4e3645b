"""What each network is shown: a random example, through a random window, with its answer."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from xstrain.schema import MYOCARDIUM
from xstrain.segmentation.networks import APICAL, CINE_LOCATOR, ECHO_LOCATOR, LONG_AXIS, SHORT_AXIS
from xstrain.segmentation.training.augmentation import jittered, obscured, pictured
from xstrain.segmentation.training.examples import Example
from xstrain.segmentation.training.optimiser import Sample
from xstrain.segmentation.windows import Window

Source = Callable[[Generator], Example]
Lesson = Callable[[Generator, Example], Sample]


def drawn_from(examples: list[Example]) -> Source:
    return lambda random: examples[random.integers(len(examples))]


def mixed(*sources: tuple[float, Source]) -> Source:
    shares = np.array([share for share, _ in sources])
    return lambda random: sources[random.choice(len(sources), p=shares / shares.sum())][1](random)


def harder(lesson: Lesson) -> Lesson:
    """The lesson with its pictures `obscured`, each by the one before."""
    earlier: list[np.ndarray] = []

    def sample(random: Generator, example: Example) -> Sample:
        picture, shares, view = lesson(random, example)
        other, earlier[:] = (earlier or [picture])[0], [picture]
        return obscured(random, picture, other), shares, view

    return sample


def apical(random: Generator, example: Example, plain: float = 0.0) -> Sample:
    window = jittered(random, example.pose, 0.025, 0.06, 5).flipped(columns=random.random() < 0.5)
    view = example.view if example.view in APICAL.views else "a2c"
    return *pictured(random, example, window, APICAL, plain), APICAL.views.index(view)


def short_axis(random: Generator, example: Example, plain: float = 0.0) -> Sample:
    """Examples must be seen from the apex, as scanners store them, for the network to learn what is mirrored."""
    mirrored = random.random() < 0.5
    window = jittered(random, example.pose, 0.035, 0.11, 14).flipped(rows=mirrored)
    if random.random() < 0.1:  # a lone apical slice is seen larger, and may have no right ventricle to turn by
        window = window.zoomed(random.uniform(0.6, 1)).turned(random.uniform(0, 360))
    view = "sax" + " mirrored" * mirrored if (example.labels == MYOCARDIUM).any() else "other"
    return *pictured(random, example, window, SHORT_AXIS, plain), SHORT_AXIS.views.index(view)


def long_axis(random: Generator, example: Example) -> Sample:
    window = example.pose
    if example.view == "sax":  # a real ring, drawn out lengthwise, shows how real borders look
        window = replace(window, down=0.6 * window.down, right=0.75 * window.right).turned(random.uniform(0, 360))
        window = replace(window, centre=example.pose.points(0, 0.15))
    window = jittered(random, window, 0.035, 0.08, 8).flipped(columns=random.random() < 0.5)
    view = example.view if example.view in LONG_AXIS.views else "other"
    return *pictured(random, example, window, LONG_AXIS), LONG_AXIS.views.index(view)


def echo_locator(random: Generator, example: Example) -> Sample:
    mirrored, upside_down = random.random() < 0.5, random.random() < 0.07
    window = jittered(random, example.field.zoomed(1.03), 0.04, 0.11, 6).flipped(upside_down, mirrored)
    view = {"a3c": "a2c"}.get(example.view, example.view) + " mirrored" * mirrored
    if upside_down or view not in ECHO_LOCATOR.views:
        example, view = replace(example, labels=np.zeros_like(example.labels), traced=True), "other"
    return *pictured(random, example, window, ECHO_LOCATOR), ECHO_LOCATOR.views.index(view)


def cine_locator(random: Generator, example: Example) -> Sample:
    """From the whole chest down to the heart alone, at any angle."""
    whole, close = float(np.linalg.norm(example.field.down)), random.random()
    centre = example.pose.centre
    side = np.exp((1 - close) * np.log(max(whole, 200)) + close * np.log(min(whole, 125)))
    window = Window.upright(centre, side).turned(random.uniform(0, 360)).flipped(columns=random.random() < 0.5)
    view = example.view if (example.labels == MYOCARDIUM).any() else "other"
    window = jittered(random, window, 0.1 - 0.06 * close, 0.06, 0)
    return *pictured(random, example, window, CINE_LOCATOR), CINE_LOCATOR.views.index(view)
