"""What stands still beside the wall does not hold it back, and muscle that stands still is not taken for clutter."""

from dataclasses import replace

import numpy as np
from textures import OUTER, filmed, wall_points

import xstrain
from xstrain.phantom import HEARTS, Lesion, simulate

TIMES = np.linspace(0, 0.3, 9)


def longitudinal_errors(phantom, **options):
    motion = phantom.sequence.strain.track(xstrain.anatomy(phantom.labels, **phantom.landmarks), **options)
    return abs(motion.strain.ahasegments() - phantom.segments)["longitudinal"].isel(time=-1)


def test_reverberations_do_not_hold_the_apex():
    phantom = simulate("echo", "a4c", coverage="systole", frames=14, spacing=0.5, clutter=3)
    assert longitudinal_errors(phantom, clutter=0).sel(segment=17) > 4
    assert longitudinal_errors(phantom).max(skipna=False) < 3


def test_an_akinetic_apex_stays_akinetic():
    heart = replace(HEARTS["healthy"], lesion=Lesion(height=0.85, width=180, length=0.8, severity=1))
    assert longitudinal_errors(simulate("echo", "a4c", heart, coverage="systole", frames=14)).max(skipna=False) < 3


def test_still_tags_within_the_tracing_do_not_hold_the_wall():
    """A ring slides along something flat, which takes up to 4 mm of its tracing."""
    shift = np.array([0, 5.0])

    def backward(points, time):
        return points - shift * time / TIMES[-1] * (points[..., :1] < OUTER - 4)

    sequence, anatomy = filmed(backward, TIMES, modality="tagged")
    points = wall_points(anatomy)
    points = points[points.sel(component="y", drop=True) < OUTER - 5]
    held, freed = (
        np.linalg.norm(sequence.strain.track(anatomy, **options).strain.follow(points)[-1] - points - shift, axis=1)
        for options in ({"clutter": 0}, {})
    )
    assert freed.mean() < 0.7 * held.mean()
