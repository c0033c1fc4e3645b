"""Quality means the same for every method, and for loops of any length."""

import numpy as np
import pytest
from textures import filmed

from xstrain.tracking.drift import count_beats


def measured_share(motion):
    return motion["measured"].weighted(motion["wall"]).mean().item()


@pytest.mark.parametrize(("ripple", "measured"), [(0, True), (3, False)])
def test_a_torn_wall_is_not_measured_however_well_its_images_match(ripple, measured):
    """The images truly ripple, by 3 mm within 15, as no muscle can."""

    def backward(points, time):
        return points + ripple * time * np.sin(2 * np.pi * points[..., ::-1] / 15)

    sequence, anatomy = filmed(backward, np.linspace(0, 1, 7))
    motion = sequence.strain.track(anatomy, method="demons", drift=False)
    assert motion["frame_quality"].min() > 0.8
    assert measured_share(motion) > 0.99 if measured else measured_share(motion) < 0.5


def with_a_bad_frame(beats, spoil, **options):
    times = np.arange(14 * beats) / 14
    sequence, anatomy = filmed(lambda points, time: points * (1 + 0.1 * np.sin(np.pi * time) ** 2), times)
    sequence[11] = spoil(np.random.default_rng(0), sequence[11].values)
    return sequence.strain.track(anatomy, borders=False, **options)


def test_a_poor_pair_spoils_its_beat_and_not_a_long_loop():
    one, three = (with_a_bad_frame(beats, lambda random, frame: random.normal(frame, 90)) for beats in (1, 3))
    assert measured_share(one) < 0.5
    assert measured_share(three) > 0.9
    assert sorted(np.argsort(three["frame_quality"].values)[:2]) == [11, 12]


def test_a_pair_that_loses_the_wall_spoils_a_long_loop_unless_its_beats_start_afresh():
    chained, afresh = (with_a_bad_frame(3, lambda r, frame: r.permuted(frame), drift=d) for d in (False, "auto"))
    assert measured_share(chained) < 0.1
    assert afresh.strain.beats()["used"].values.tolist() == [False, True, True]
    assert float(afresh.strain.indices()["gcs"]) == pytest.approx(100 * (1 / 1.1 - 1), rel=0.05)


@pytest.mark.parametrize(("beats", "expected"), [(0.4, 1), (1, 1), (1.2, 1), (2, 2), (4.2, 4)])
def test_beats_are_counted_despite_drift(beats, expected):
    phase = np.arange(int(30 * beats)) / 30
    assert count_beats(np.cos(2 * np.pi * phase) + 0.5 * phase) == expected


def test_beats_are_counted_despite_a_breath_and_a_long_diastasis():
    phase = np.arange(135) / 135
    assert count_beats(np.cos(18 * np.pi * phase) + 1.5 * np.sin(2 * np.pi * phase)) == 9
    assert count_beats(-(np.sin(np.pi * np.minimum(phase / 0.4, 1)) ** 2)) == 1
