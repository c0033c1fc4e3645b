"""The default method's settings for each kind of image. Lengths are in the mm of an adult heart."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, TypedDict

from xstrain.registration.base import Method, Metric
from xstrain.registration.metrics.squared import RobustSquaredDifferences
from xstrain.registration.optimisers.gauss_newton import GaussNewton
from xstrain.registration.pyramid import Level
from xstrain.registration.regularisers.strain import Incompressibility, StrainGradient, StrainWeights
from xstrain.registration.transforms.wall import WallSpline
from xstrain.schema import ChamberSpec
from xstrain.tracking.calibration import UNCERTAINTY
from xstrain.tracking.methods import named_metric
from xstrain.tracking.uncertainty import UncertaintyModel
from xstrain.tracking.weights import ImageBand


class WallOptions(TypedDict, total=False):
    """The settings of `track(method="wall")`. All but `metric` are in mm, within their `LIMITS`."""

    metric: str | Metric
    stiffness: float
    knots: float
    bulk: float
    inner: float
    outer: float
    trabeculae: float
    clutter: float


LIMITS = {
    "stiffness": (0.5, 20),
    "knots": (6, 40),
    "bulk": (0, 20),
    "inner": (-2, 20),
    "outer": (-2, 6),
    "trabeculae": (0, 20),
    "clutter": (0, 20),
}


@dataclass(frozen=True)
class WallPreset:
    """A registration method for the wall, with what else tracking needs to know of the images."""

    method: Method
    weights: ImageBand
    uncertainty: UncertaintyModel
    chance_correlation: float = 0.05  # what the fit finds in pure noise
    restarts: int = 5  # of the coarse pass, at most. Tags get none, or it would settle on the next tag along.
    frames_per_thickness: float = 0  # more that a fine step spans for each mm of slice, which hides small steps
    _robust: RobustSquaredDifferences | None = None

    @property
    def robust(self) -> RobustSquaredDifferences:
        """The metric that measures correlation: the method's own, or the default that it has replaced."""
        metric = self.method.metric
        return metric if isinstance(metric, RobustSquaredDifferences) else self._robust or RobustSquaredDifferences()

    @property
    def levels(self) -> tuple[Level, ...]:
        assert isinstance(self.method.optimiser, GaussNewton)
        return self.method.optimiser.levels

    def using(self, method: Method) -> "WallPreset":
        """With another method."""
        return replace(self, method=method, _robust=self.robust)


_FADING_TAGS = RobustSquaredDifferences(offset=1.0, gain=1.0, edge_error=0.4)

PRESETS = {
    ("echo", 2): WallPreset(
        Method(
            RobustSquaredDifferences(offset=0.5, edge_error=0.18, variance_floor=0.03),
            WallSpline(knots=12),
            (
                StrainGradient(
                    stiffness=3,
                    along=StrainWeights(thickening=14, shear=12, stretch=16),
                    across=StrainWeights(thickening=0.03, shear=5, stretch=0.05),
                ),
                Incompressibility(weight=2.3, out_of_plane=1),
            ),
            GaussNewton(
                (
                    Level(spacing=2.5, blur=2.5, cells=1, iterations=2, cg_iterations=2),
                    Level(spacing=1, blur=1, cells=3),
                    Level(spacing=0.36, blur=0.24, cells=10, cg_iterations=4, typical_correlation=0.85),
                )
            ),
        ),
        ImageBand(inner=2, outer=0.5, base=14, trabeculae=10, clutter=5),
        UNCERTAINTY["echo", 2],
    ),
    ("echo", 3): WallPreset(
        Method(
            RobustSquaredDifferences(offset=0.25, edge_error=0.4, variance_floor=0.03),
            WallSpline(knots=12),
            (
                StrainGradient(
                    stiffness=2.8,
                    along=StrainWeights(thickening=8, shear=8, stretch=10),
                    across=StrainWeights(thickening=0.05, shear=2, stretch=0.05),
                    beside=1,
                ),
                Incompressibility(weight=5),
            ),
            GaussNewton(
                (
                    Level(spacing=2.4, blur=2.4, cells=1, iterations=2),
                    Level(spacing=1.2, blur=1.1, cells=3, iterations=2),
                    Level(spacing=0.7, blur=0.45, cells=6, cg_iterations=4),
                )
            ),
        ),
        ImageBand(inner=2, outer=-1, base=7, clutter=5),
        UNCERTAINTY["echo", 3],
    ),
    ("tagged", 2): WallPreset(
        Method(
            _FADING_TAGS,
            WallSpline(knots=9),
            (
                StrainGradient(
                    stiffness=3,
                    along=StrainWeights(thickening=1, shear=15, stretch=12),
                    across=StrainWeights(thickening=0.2, shear=10, stretch=0.1),
                ),
                Incompressibility(weight=2, out_of_plane=1),
            ),
            GaussNewton((Level(spacing=1.5, blur=1, cells=2), Level(spacing=0.8, blur=0.7, cells=3))),
        ),
        ImageBand(inner=0, outer=-1.3, base=5, clutter=1.5),
        UNCERTAINTY["tagged", 2],
        chance_correlation=0.35,
        restarts=0,
    ),
    ("tagged", 3): WallPreset(
        Method(
            _FADING_TAGS,
            WallSpline(knots=12),
            (
                StrainGradient(
                    stiffness=2.5,
                    along=StrainWeights(thickening=4, shear=10, stretch=10),
                    across=StrainWeights(thickening=0.05, shear=2, stretch=0.05),
                    beside=1,
                ),
                Incompressibility(weight=5),
            ),
            GaussNewton((Level(spacing=1.5, blur=1, cells=3), Level(spacing=1, blur=0.7, cells=4))),
        ),
        ImageBand(inner=0, outer=-1.5, base=5),
        UNCERTAINTY["tagged", 3],
        chance_correlation=0.35,
        restarts=0,
    ),
    ("cine", 2): WallPreset(
        Method(
            RobustSquaredDifferences(offset=0.4, edge_error=0.3, variance_floor=0.3, exposure_scatter=1),
            WallSpline(knots=12),
            (
                StrainGradient(
                    stiffness=5,
                    along=StrainWeights(thickening=1, shear=5, stretch=1),
                    across=StrainWeights(thickening=0.3, shear=1, stretch=0.2),
                ),
                Incompressibility(weight=3, out_of_plane=1),
            ),
            GaussNewton(
                (
                    Level(spacing=2.4, blur=2.4, cells=2, cg_iterations=4),
                    Level(spacing=1, blur=0.7, cells=4, cg_iterations=4),
                ),
                tangential_precision=0.1,
            ),
        ),
        ImageBand(inner=8, outer=0.5, base=10),
        UNCERTAINTY["cine", 2],
    ),
    ("cine", 3): WallPreset(
        Method(
            RobustSquaredDifferences(offset=1.0, edge_error=1.0),
            WallSpline(knots=14),
            (
                StrainGradient(
                    stiffness=6,
                    along=StrainWeights(thickening=4, shear=4, stretch=15),
                    across=StrainWeights(thickening=0.04, shear=8, stretch=0.2),
                    beside=0.45,
                ),
                Incompressibility(weight=6),
            ),
            GaussNewton(
                (
                    Level(spacing=2, blur=1.4, cells=2, iterations=2, cg_iterations=8),
                    Level(spacing=1.5, blur=0.8, cells=3, iterations=5, cg_iterations=6),
                    Level(spacing=1.2, blur=0.8, cells=3, iterations=10, in_plane=True),
                )
            ),
        ),
        ImageBand(inner=20, outer=-2, base=20),
        UNCERTAINTY["cine", 3],
        frames_per_thickness=0.25,
    ),
}


def preset(modality: str, axes: int, chamber: ChamberSpec, options: dict[str, Any]) -> WallPreset:
    """The settings for a kind of image, with the user's `WallOptions`."""
    given = {name: _checked(name, value) for name, value in options.items() if name != "metric"}
    default = PRESETS[modality, axes]
    strain, volume = default.method.regularisers
    assert isinstance(strain, StrainGradient) and isinstance(volume, Incompressibility)
    method = Method(
        named_metric(options.get("metric", default.method.metric)),
        WallSpline(given.pop("knots")) if "knots" in given else default.method.transform,
        (
            replace(strain, stiffness=given.pop("stiffness", strain.stiffness)),
            replace(volume, weight=given.pop("bulk", volume.weight)),
        ),
        default.method.optimiser,
    )
    band = default.weights if chamber.trabeculated else replace(default.weights, trabeculae=0)
    return replace(default, weights=replace(band, **given)).using(method)


def _checked(name: str, value: object) -> float:
    if name not in LIMITS:
        raise TypeError(f"The method 'wall' has no setting {name!r}; it has {', '.join(WallOptions.__annotations__)}.")
    low, high = LIMITS[name]
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise ValueError(f"{name} must be from {low} to {high} mm, not {value!r}.")
    return float(value)
