"""Simulated hearts as examples, so that the networks also know the images of the demo and the tests."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from xstrain.phantom import Heart, simulate
from xstrain.schema import RIGHT_VENTRICLE
from xstrain.segmentation.training.examples import Example, of_frames


def simulated(random: Generator, modality: str, view: str, hearts: int) -> Iterator[Example]:
    """End-diastole and a frame in systole, of hearts of random size and strength."""
    for _ in range(hearts):
        radius = random.uniform(20, 34)
        heart = Heart(
            radius=radius,
            length=radius * random.uniform(2.7, 3.8),
            thickness=random.uniform(6, 13),
            circumferential=random.uniform(0.1, 0.38),
            longitudinal=random.uniform(0.06, 0.21),
        )
        options = {"slices": int(random.choice([1, 3, 8]))} if (modality, view) == ("cine", "sax") else {}
        spacing = random.uniform(0.6, 1.5) if modality == "echo" else random.uniform(1.2, 2)
        times, seed, level = [0, random.uniform(0.2, 0.38)], int(random.integers(1000, 10**6)), random.uniform(0.1, 0.8)
        phantom = simulate(modality, view, heart, frames=times, spacing=spacing, level=level, seed=seed, **options)
        labels = np.array([phantom.labels_at(frame) for frame in range(2)], np.uint8)
        labels[labels == 3] = 0 if modality == "echo" else RIGHT_VENTRICLE
        yield from of_frames(modality, view, phantom.sequence.values, labels, np.array(phantom.view.grid.spacing))
