"""A change of exposure is found, and a cavity that empties is not taken for one."""

import numpy as np
import pytest
from scipy.special import expit

from xstrain.registration.exposure import estimate_exposure


def slice_with_cavity(radius):
    """Blurred bright blood, in a darker surround with a little texture."""
    y, x = np.mgrid[-30:31, -30:31]
    return (60 + 5 * np.sin(x / 3) + 140 * expit((radius - np.hypot(y, x)) / 3))[None]


@pytest.mark.parametrize("gain", [0.8, 1.25])
def test_a_change_of_gain_is_found(gain):
    y, x = np.mgrid[-30:31, -30:31]
    fixed = (np.where(np.hypot(y, x) < 24, 200, 60) + 5 * np.sin(x / 3))[None]
    found = estimate_exposure(fixed, gain * fixed, scatter=2)
    np.testing.assert_allclose(found.gain * fixed + found.offset, gain * fixed, atol=2)


def test_an_emptying_cavity_is_no_change_of_exposure():
    fixed = slice_with_cavity(22)
    found = estimate_exposure(fixed, slice_with_cavity(20), scatter=2)
    assert np.abs(found.gain * fixed + found.offset - fixed).max() < 2  # 1% of the blood's grey level
