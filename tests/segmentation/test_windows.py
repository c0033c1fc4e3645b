import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from xstrain.segmentation import tidying
from xstrain.segmentation.windows import Window, normalised

SPACING = np.array([0.4, 0.7])
angles, flags, seeds = st.floats(0, 360), st.booleans(), st.integers(0, 2**32 - 1)


def ramp(points):
    return points @ [2.0, -3.0]


@given(angles, flags, flags, st.sampled_from([16, 64]))
def test_a_window_shows_the_image_at_its_own_points(degrees, rows, columns, size):
    image = ramp(np.moveaxis(np.indices((200, 120)), 0, -1) * SPACING)
    window = Window.upright([40, 42], 30).turned(degrees).flipped(rows, columns)
    v, u = np.meshgrid(*[(np.arange(size) + 0.5) / size - 0.5] * 2, indexing="ij")
    np.testing.assert_allclose(window.cut(image, SPACING, (size, size)), ramp(window.points(v, u)), atol=0.1)


@given(angles, flags)
def test_pasting_undoes_cutting(degrees, mirrored):
    image = ramp(np.moveaxis(np.indices((200, 120)), 0, -1) * SPACING)
    window = Window.upright([40, 42], 40).turned(degrees).flipped(columns=mirrored)
    back = window.paste(window.cut(image, SPACING, (50, 70)), SPACING, image.shape)
    np.testing.assert_allclose(back[80:120, 50:70], image[80:120, 50:70], atol=0.2)


@given(st.floats(1e-3, 1e4), seeds)
def test_gain_does_not_change_what_a_network_sees(gain, seed):
    picture = np.random.default_rng(seed).random((30, 30), np.float32)
    np.testing.assert_allclose(normalised(np.float32(gain) * picture), normalised(picture), atol=1e-4)


@given(seeds, flags)
def test_any_logits_give_one_cavity_in_one_wall(seed, ring):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(30, 30, 5)), (2, 2, 0))
    labels = tidying.likeliest(tidying.probabilities(60 * noise), (90, 90))
    labels = tidying.valid(np.pad(labels, 5), 3, ring)
    cavity, ventricle = labels == 1, np.isin(labels, (1, 2))
    for part in (cavity, ventricle):
        assert ndimage.label(part, np.ones((3, 3)))[1] <= 1
        assert (ndimage.binary_fill_holes(part) == part).all()
    assert set(np.unique(labels)) <= {0, 1, 2, 4 if ring else 3}
    if ring:
        assert ventricle[ndimage.binary_dilation(cavity, iterations=2)].all()


def test_a_stack_keeps_one_run_of_slices():
    labels = np.zeros((6, 10, 10), np.uint8)
    labels[1:4, 2:6, 2:6], labels[5, 2:4, 2:4], labels[0, 7:, 7:] = 2, 2, 2
    assert tidying.without_strays(labels).any(axis=(1, 2)).tolist() == [False, True, True, True, False, False]


def test_a_slice_that_the_network_only_suspects_is_left_out():
    shares = np.zeros((2, 10, 10, 5))
    shares[0, 2:8, 2:8, 1], shares[1, 2:8, 2:8, 1], shares[1, 4, 4, 1] = 0.9, 0.4, 0.6
    labels = (shares[..., 1] > 0.5).astype(np.uint8)
    assert tidying.without_fragments(labels, shares).sum(axis=(1, 2)).tolist() == [36, 0]
