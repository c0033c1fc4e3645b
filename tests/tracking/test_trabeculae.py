"""What lines the cavity helps to track a wall that cannot be seen, if it is tissue and not if it is blood."""

import numpy as np
import pytest
from textures import INNER, OUTER, filmed

TIMES = np.linspace(0, 0.3, 9)
SHORTENING = 15.0


def shrinking(points, time):
    return points / (1 - SHORTENING / 100 * time / TIMES[-1])


def radii(sequence):
    """How far from the centre the tissue at each pixel began."""
    return shrinking(np.hypot(sequence["y"], sequence["x"]), sequence["time"])


def noise(sequence):
    return sequence.copy(data=np.random.default_rng(1).normal(sequence.mean(), sequence.std(), sequence.shape))


def shortening(sequence, anatomy, **options):
    motion = sequence.strain.track(anatomy, bulk=0, **options).drop_vars("measured")
    return -motion.strain.global_strain(layer="endocardial")["circumferential"][-1].item()


def test_trabeculae_pull_on_a_wall_that_clutter_holds_still():
    sequence, anatomy = filmed(shrinking, TIMES)
    clutter = (sequence[0].drop_vars("time") + noise(sequence)) / 2
    sequence = sequence.where(radii(sequence) < INNER - 2, clutter)
    held = shortening(sequence, anatomy, trabeculae=0)
    assert held < 0.2 * SHORTENING
    # The trabeculae are a quarter of the area and weigh more than the wall, so they win over a third of their motion.
    assert shortening(sequence, anatomy) > 0.35 * SHORTENING


def test_blood_is_ignored():
    sequence, anatomy = filmed(shrinking, TIMES)
    sequence = sequence.where(radii(sequence) > INNER - 2, noise(sequence))
    assert shortening(sequence, anatomy) == pytest.approx(SHORTENING, abs=0.3)


def test_still_clutter_in_the_cavity_does_not_hold_the_wall():
    sequence, anatomy = filmed(shrinking, TIMES)
    sequence = sequence.where(radii(sequence) > INNER - 2, sequence[0].drop_vars("time"))
    assert shortening(sequence, anatomy) == pytest.approx(shortening(sequence, anatomy, trabeculae=0), abs=0.5)


def test_a_still_wall_is_not_moved_by_what_flows_inside_it():
    sequence, anatomy = filmed(shrinking, TIMES)
    sequence = sequence.where(radii(sequence) < INNER - 2, sequence[0].drop_vars("time"))
    assert shortening(sequence + 0.3 * noise(sequence), anatomy) < 1.5


def test_a_cavity_that_closes_does_not_drag_the_wall_along():
    """The wall and its solid lining keep their area, while a pool of blood within them all but vanishes."""
    pool, lost = INNER - 6, 140

    def backward(points, time):
        return points * np.sqrt(1 + lost * time / TIMES[-1] / (np.square(points).sum(axis=-1, keepdims=True) + 1e-6))

    sequence, anatomy = filmed(backward, TIMES)
    began = np.sqrt(sequence["y"] ** 2 + sequence["x"] ** 2 + lost * sequence["time"] / TIMES[-1])
    motion = sequence.where(began > pool, noise(sequence) / 3).strain.track(anatomy)
    radii = np.linspace(INNER, OUTER, 200)
    true = 100 * np.average(np.sqrt(1 - lost / radii**2) - 1, weights=radii)
    assert motion.strain.global_strain()["circumferential"][-1] == pytest.approx(true, abs=1)
