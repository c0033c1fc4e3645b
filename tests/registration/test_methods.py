"""Parts combine into methods, and a metric from outside the package drives each optimiser."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
from textures import filmed, wall_points

from xstrain.registration import (
    LBFGS,
    Affine,
    Bending,
    BSpline,
    Demons,
    Dense,
    GaussianSmoothing,
    GaussNewton,
    Information,
    Level,
    Method,
    Metric,
    Mismatch,
    RobustSquaredDifferences,
    SpeckleLikelihood,
    SquaredDifferences,
    StrainGradient,
    WallSpline,
)

NEWTON = GaussNewton((Level(spacing=2, blur=2, cells=2), Level(spacing=0.7, blur=0.5, cells=5)))
OTHER_PARTS = {
    "gauss-newton": (WallSpline(), (StrainGradient(),), NEWTON),
    "demons": (Dense(), (GaussianSmoothing(),), Demons()),
    "lbfgs": (BSpline(), (Bending(),), LBFGS()),
}


@dataclass(frozen=True)
class Charbonnier(Metric):
    """A smooth absolute difference."""

    softness: float = 5.0

    def against(self, samples):
        def mismatch(moving):
            difference = moving - samples.fixed
            length = np.hypot(difference, self.softness)
            return Mismatch(cost=samples.weight @ length, residual=difference, precision=1 / length)

        return mismatch


@pytest.fixture(scope="module")
def shrinking():
    """A ring that shrinks by 6% in two steps."""
    return filmed(lambda points, time: points / (1 - 0.6 * time), np.array([0, 0.05, 0.1]))


def error(motion):
    points = wall_points(motion)
    return float(np.linalg.norm(motion.strain.follow(points)[-1] - 0.94 * points, axis=-1).mean())


@pytest.mark.parametrize("parts", OTHER_PARTS)
@pytest.mark.parametrize("metric", [Charbonnier(), SquaredDifferences(), SpeckleLikelihood(), Information()], ids=repr)
def test_every_metric_drives_every_optimiser(shrinking, metric, parts):
    sequence, anatomy = shrinking
    motion = sequence.strain.track(anatomy, method=Method(metric, *OTHER_PARTS[parts]))
    assert error(motion) < 0.1  # a seventh of a pixel, of a motion of 1.4 mm
    assert motion["measured"].where(anatomy["wall"] > 0.5).min() == 1
    assert type(metric).__name__ in motion.attrs["settings"]


@pytest.mark.parametrize("metric", [Charbonnier(2.0), "speckle", "information"], ids=str)
def test_another_metric_drives_the_default_method_lazily_too(shrinking, metric):
    sequence, anatomy = shrinking
    motion = sequence.strain.track(anatomy, metric=metric, bulk=0)
    assert error(motion) < 0.1
    assert motion.identical(sequence.chunk(time=1).strain.track(anatomy, metric=metric, bulk=0).compute())
    assert json.loads(motion.attrs["settings"])["method"]["metric"]["name"] != "RobustSquaredDifferences"


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (
            (Information(), Affine(), (GaussianSmoothing(),), Demons()),
            "Demons does not combine with Affine; it takes Dense",
        ),
        ((Information(), Dense(), (StrainGradient(),), LBFGS()), "it takes NagelEnkelmann, Bending"),
        ((Information(), WallSpline(), (), NEWTON), "needs exactly one StrainGradient"),
        ((RobustSquaredDifferences(), *OTHER_PARTS["lbfgs"]), "only compares patches"),
        ((SpeckleLikelihood(tissue=True), *OTHER_PARTS["gauss-newton"]), "only compares whole images"),
        ((Information, *OTHER_PARTS["lbfgs"]), "an instance of Metric"),
    ],
)
def test_parts_that_do_not_combine_are_refused(parts, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Method(*parts)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": Charbonnier()}, "goes in metric="),
        ({"method": Method(Information(), *OTHER_PARTS["lbfgs"]), "knots": 8}, "holds its own settings"),
        ({"metric": "magic"}, "Unknown metric"),
        ({"method": "demons", "family": "gamma"}, "no setting 'family'"),
    ],
)
def test_misplaced_settings_are_refused(shrinking, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        shrinking[0].strain.track(shrinking[1], **options)
