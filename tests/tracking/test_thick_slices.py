"""A cine stack whose slices are six times as thick as its pixels."""

import numpy as np
import pytest

import xstrain
from xstrain.phantom import simulate


@pytest.fixture(scope="module")
def stack():
    return simulate("cine", "3d", spacing=(8, 1.4, 1.4), coverage="systole", frames=11)


def paths(stack, **renamed):
    sequence, labels = (part.rename(renamed) for part in (stack.sequence, stack.labels))
    points = stack.points.assign_coords(component=[renamed.get(dim, dim) for dim in stack.labels.dims])
    return sequence.strain.track(xstrain.anatomy(labels, view="3d")).strain.follow(points).values


@pytest.fixture(scope="module")
def found(stack):
    return paths(stack)


def test_the_wall_is_followed_within_and_through_the_slices(stack, found):
    errors = found - stack.follow(stack.points).values
    assert np.abs(errors).mean(axis=1).max() < 0.8


def test_the_slices_may_lie_along_any_axis(stack, found):
    assert np.abs(paths(stack, z="x", x="z") - found).mean(axis=1).max() < 0.1


def test_time_may_run_either_way_from_the_reference(stack, found):
    backwards = stack.sequence[::-1].assign_coords(time=stack.times)
    motion = backwards.strain.track(xstrain.anatomy(stack.labels, view="3d", frame=len(backwards) - 1))
    np.testing.assert_allclose(motion.strain.follow(stack.points)[::-1], found, atol=0.01)
