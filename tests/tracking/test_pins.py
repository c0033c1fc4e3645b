"""Today's numbers, so that a refactoring shows if it changes them. Other tests say whether they are right.

Run this file with Python to print them afresh after a deliberate change of method.
"""

import numpy as np
import pytest
import xarray as xr
from textures import filmed

SPACINGS = {2: (0.7, 0.7), 3: (3.0, 2.0, 2.0)}
POINTS = np.array([[-10.0, 0, 23], [-10, -16, -16]])
PINS = {
    ("wall", "echo", 2): [-0.413, -1.901, 0.83, 0.863, 0.96, 0.714],
    ("wall", "echo", 3): [0.177, 0.208, -1.622, 0.431, 0.559, 0.819, 0.954, 0.579],
    ("wall", "tagged", 2): [-0.473, -1.922, 0.81, 0.858, 0.983, 0.733],
    ("wall", "tagged", 3): [0.203, 0.195, -1.632, 0.464, 0.557, 0.829, 0.946, 0.385],
    ("wall", "cine", 2): [-0.392, -1.846, 0.811, 0.842, 0.972, 0.921],
    ("wall", "cine", 3): [0.447, 0.441, -1.224, 0.299, 0.579, 0.704, 0.969, 2.93],
    ("ggcs", "echo", 2): [-0.476, -1.946, 0.937, 0.896],
    ("demons", "cine", 2): [-0.478, -1.946, 0.936, 0.896],
    ("information", "tagged", 2): [-0.525, -1.932, 0.927, 0.9],
}


def twisting(points, time):
    """A contraction and a shear that vary around the wall, with noise in the images, so that every term matters."""
    return points * (1 + time * (0.6 + 0.3 * np.sin(points[..., -1:] / 12))) + time * np.roll(points, 1, axis=-1) / 4


def numbers(method, modality, axes):
    """The last displacement at two points, and from the wall method the mean quality and uncertainty."""
    sequence, anatomy = filmed(twisting, np.linspace(0, 0.1, 3), SPACINGS[axes], modality)
    sequence = sequence.copy(data=sequence.values + np.random.default_rng(0).normal(0, 8, sequence.shape))
    motion = sequence.strain.track(anatomy, method=method, borders=False)
    points = xr.DataArray(POINTS[:, -axes:], {"component": anatomy["component"]}, ("point", "component"))
    found = (motion.strain.follow(points)[-1] - points).values.ravel().tolist()
    names = ("quality", "uncertainty") if method == "wall" else ()
    return found + [motion[name].weighted(anatomy["wall"]).mean().item() for name in names]


@pytest.mark.parametrize("case", PINS, ids=str)
def test_the_numbers_are_unchanged(case):
    np.testing.assert_allclose(numbers(*case), PINS[case], atol=0.01)  # processors round differently


if __name__ == "__main__":
    for case in PINS:
        print(f"    {case}: {np.round(numbers(*case), 3).tolist()},")
