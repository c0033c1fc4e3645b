"""Echo that is saturated or compressed, against the same loop as the scanner made it."""

from itertools import pairwise

import numpy as np
import pytest


def greys(phantom, gain=1.0):
    return (255 * gain * phantom.sequence / phantom.sequence.max()).clip(0, 255).round().assign_attrs(modality="echo")


def with_skipped_blocks(sequence, share):
    """As a codec at a low rate leaves it: some blocks of each frame repeat the last one's."""
    frames, random = sequence.values.copy(), np.random.default_rng(0)
    for before, frame in pairwise(frames):
        skipped = np.kron(random.random(np.array(frame.shape) // 8 + 1) < share, np.ones((8, 8), bool))
        np.copyto(frame, before, where=skipped[: len(frame), : frame.shape[1]])
    return sequence.copy(data=frames)


def test_a_clean_loop_has_neither_fault_even_if_its_frames_repeat(phantom, anatomy):
    clean = greys(phantom)[:8]
    for sequence in (clean, clean.copy(data=clean.values[np.arange(8) // 2])):
        motion = sequence.strain.track(anatomy, borders=False)
        assert motion["saturation"] == motion["compression"] == 0


def test_saturation_is_named_and_widens_the_interval(phantom, anatomy, motion):
    spoilt = greys(phantom, gain=2.2).strain.track(anatomy)
    assert spoilt["saturation"] > 0.5 and spoilt["compression"] == 0
    row = spoilt.strain.indices()
    assert "Lower the gain" in row["notes"].item()
    assert (spoilt["uncertainty"] > 1.5).all() and motion.strain.indices()["gls_uncertainty"] < 1.5


@pytest.mark.parametrize("lazy", [False, True])
def test_compression_is_named_and_the_borders_restore_the_strain(phantom, anatomy, lazy):
    sequence = with_skipped_blocks(greys(phantom), 0.4)
    sequence = sequence.chunk(time=1) if lazy else sequence
    spoilt = sequence.strain.track(anatomy).compute()
    assert spoilt["compression"] == 1 and spoilt["border_weight"] > 0.9
    row, true = spoilt.strain.indices(), phantom.motion.strain.indices()
    assert "Video compression" in row["notes"].item()
    assert float(row["gls"]) == pytest.approx(float(true["gls"]), abs=2)
