"""What stands still beside the wall does not hold it back, and muscle that stands still is not taken for clutter."""

from dataclasses import dataclass, fields, replace

import numpy as np
from textures import OUTER, filmed, wall_points

import xstrain
from xstrain.phantom import simulate
from xstrain.phantom.heart import ramp
from xstrain.phantom.views import View

TIMES = np.linspace(0, 0.3, 9)


def longitudinal(phantom, **options):
    motion = phantom.sequence.strain.track(xstrain.anatomy(phantom.labels, view="a4c"), **options)
    return motion.strain.ahasegments()["longitudinal"].isel(time=-1)


def test_a_still_pericardium_does_not_hold_the_apex():
    """Once it is discounted, the apex shortens as much as that of the same heart whose pericardium moves with it."""
    still, moving = (simulate("echo", "a4c", coverage="systole", frames=14, spacing=0.5, sliding=s) for s in (1, 0))
    held, freed, control = longitudinal(still, clutter=0), longitudinal(still), longitudinal(moving, clutter=0)
    assert abs(freed - control).sel(segment=17) < abs(held - control).sel(segment=17) / 2


@dataclass(frozen=True)
class Pinned(View):
    """The apical quarter of this heart does not move at all."""

    def forward(self, points, time):
        free = ramp(self.to_heart(points)[..., 2:] / self.heart.length, 0.75, 0.5)
        return points + free * (super().forward(points, time) - points)


def test_an_apex_that_stands_still_is_not_made_to_contract():
    phantom = simulate("echo", "a4c", coverage="systole", frames=12)
    phantom = replace(phantom, view=Pinned(*(getattr(phantom.view, field.name) for field in fields(View))))
    found = longitudinal(phantom)
    assert abs(found.sel(segment=17)) < 2  # it truly has no strain
    # Regularisation blurs the step of 23 points beside it in any case, so the other segments have a control.
    assert abs(found - longitudinal(phantom, clutter=0)).max(skipna=False) < 2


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
