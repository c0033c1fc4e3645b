"""The named dense methods, each a configuration of a metric, a transform, regularisers and an optimiser."""

from dataclasses import fields
from typing import Any, TypedDict, Unpack

from xstrain.registration.base import Method, Metric
from xstrain.registration.harmonic_phase import Harp
from xstrain.registration.metrics.divergences import DIVERGENCES
from xstrain.registration.metrics.information import Information
from xstrain.registration.metrics.speckle import SpeckleLikelihood
from xstrain.registration.metrics.squared import SquaredDifferences
from xstrain.registration.optimisers.demons import Demons
from xstrain.registration.optimisers.lbfgs import LBFGS
from xstrain.registration.regularisers.smoothness import Bending, GaussianSmoothing, NagelEnkelmann
from xstrain.registration.transforms.linear import TRANSFORMS, Affine, Basis, LinearTransform

_SMOOTHNESS_ALONE = 8.0  # the Nagel–Enkelmann weight when no bending penalty shares its work


class DemonsOptions(TypedDict, total=False):
    """The settings of `GaussianSmoothing` and `Demons`."""

    fluid: float
    diffusion: float
    step: float
    levels: int
    resolution: float | None
    iterations: int
    tolerance: float
    pooled: bool


class SpeckleOptions(DemonsOptions, total=False):
    """Those, and the settings of `SpeckleLikelihood`."""

    dynamic_range: float | None
    family: str
    correlation: float
    max_correlation: float
    realigned: bool
    tissue: bool
    tissue_blur: float


PUBLISHED_DEMONS = DemonsOptions(
    fluid=6.0, diffusion=7.5, step=5.0, levels=3, resolution=0.0, iterations=30, tolerance=1e-7, pooled=False
)
PUBLISHED_SPECKLE = SpeckleOptions(
    **PUBLISHED_DEMONS, max_correlation=0.98, realigned=False, tissue=True, tissue_blur=0.0
)


def demons(*, published: bool = False, **options: Unpack[DemonsOptions]) -> Method:
    """Diffeomorphic demons on squared differences: `track(method="demons")`.

    Parameters
    ----------
    published
        Whether to start from the settings of Curiale et al., Med Image Anal 24:90, 2015.
    **options
        The settings of `GaussianSmoothing` and `Demons`.

    Returns
    -------
    The method.

    Examples
    --------
    >>> demons(fluid=4).regularisers
    (GaussianSmoothing(fluid=4, diffusion=1.75),)
    """
    _require_known(options, DemonsOptions)
    return _demons(SquaredDifferences(), {**(PUBLISHED_DEMONS if published else {}), **options})


def ggcs(*, published: bool = False, **options: Unpack[SpeckleOptions]) -> Method:
    """Demons under the likelihood of log-compressed speckle: `track(method="ggcs")`.

    Parameters
    ----------
    published
        Whether to start from the settings of Curiale et al., Med Image Anal 24:90, 2015.
    **options
        The settings of `SpeckleLikelihood`, `GaussianSmoothing` and `Demons`.

    Returns
    -------
    The method.

    Examples
    --------
    >>> ggcs(published=True, iterations=10).metric.max_correlation
    0.98
    """
    _require_known(options, SpeckleOptions)
    chosen: dict[str, Any] = {**(PUBLISHED_SPECKLE if published else {}), **options}
    optimiser = _configured(Demons, chosen)
    return _demons(_configured(SpeckleLikelihood, chosen | {"reweighted": optimiser.pooled}), chosen)


def ggs(*, published: bool = False, **options: Unpack[SpeckleOptions]) -> Method:
    """Demons under the likelihood of the envelope's speckle: `track(method="ggs")`.

    Parameters
    ----------
    published, **options
        As for `ggcs`, but `dynamic_range` is None by default.

    Returns
    -------
    The method.

    Examples
    --------
    >>> ggs().metric.dynamic_range is None
    True
    """
    options.setdefault("dynamic_range", None)
    return ggcs(published=published, **options)


def information(
    *,
    divergence: str = "ialpha",
    alpha: float | None = None,
    form: str = "exclusive",
    bins: int = Information.bins,
    model: str | LinearTransform = "dense",
    knots: float | None = None,
    smoothness: float | None = None,
    contrast: float = NagelEnkelmann.contrast,
    bending: float | None = None,
    levels: int = LBFGS.levels,
    resolution: float = LBFGS.resolution,
    iterations: int = LBFGS.iterations,
    tolerance: float = LBFGS.tolerance,
) -> Method:
    """The information flows of Rougon et al., Med Image Anal 9:353, 2005: `track(method="information")`.

    Parameters
    ----------
    divergence, alpha
        `"kl"` (mutual information), `"ialpha"`, `"chi"`, `"matusita"` or `"renyi"`, and its order.
    form
        `"plain"`, `"ecc"`, `"nmi"` or `"exclusive"`. The default measure is the paper's best.
    bins
        Grey levels along each side of the joint density.
    model, knots
        The transform: `"dense"`, `"affine"`, `"bspline"` with knots this many mm apart, or a `motion_basis`.
    smoothness, contrast
        The weight of the Nagel–Enkelmann regulariser, and the gradient at which an edge counts for it.
    bending
        The weight of a thin-plate penalty. `bending=0` gives the paper's method. Both weights default to 0 for
        an affine transform or a basis.
    levels, resolution, iterations, tolerance
        The settings of `LBFGS`.

    Returns
    -------
    The method.

    Examples
    --------
    >>> information(divergence="kl", form="nmi").metric
    Information(divergence=KullbackLeibler(), form='nmi', bins=32)
    """
    if knots is not None and model != "bspline":
        raise ValueError("knots only applies to model='bspline'.")
    transform = model if isinstance(model, LinearTransform) else _named("model", model, TRANSFORMS, knots=knots)
    if isinstance(transform, Basis | Affine):  # smooth already: a penalty would only shrink the strain
        smoothness, bending = smoothness or 0.0, bending or 0.0
    bending = Bending.weight if bending is None else bending
    if smoothness is None:
        smoothness = NagelEnkelmann.weight if bending else _SMOOTHNESS_ALONE
    regularisers = NagelEnkelmann(smoothness, contrast), Bending(bending)
    return Method(
        Information(_named("divergence", divergence, DIVERGENCES, alpha=alpha), form, bins),
        transform,
        tuple(regulariser for regulariser in regularisers if regulariser.weight),
        LBFGS(levels, resolution, iterations, tolerance),
    )


def harp(
    *,
    tag_spacing: float | None = None,
    tag_angle: float | None = None,
    bandwidth: float = Harp.bandwidth,
    blur: float = Harp.blur,
) -> Harp:
    """Harmonic phase analysis of tags: `track(method="harp")`. It has no parts to exchange.

    Parameters
    ----------
    tag_spacing, tag_angle
        The distance between lines, and the direction across one family of them in degrees from x towards y.
        The other family is then perpendicular. By default, both are found from the first frame's spectrum.
    bandwidth
        The radius of the filter about each spectral peak, as a share of the peak's frequency.
    blur
        The standard deviation in mm of a Gaussian over each step's displacement. 0 gives plain HARP.

    Returns
    -------
    The method.

    Examples
    --------
    >>> harp(tag_spacing=7, tag_angle=45).bandwidth
    0.5
    """
    return Harp(tag_spacing, tag_angle, bandwidth, blur)


def _demons(metric: Metric, options: dict[str, Any]) -> Method:
    return Method(
        metric, TRANSFORMS["dense"](), (_configured(GaussianSmoothing, options),), _configured(Demons, options)
    )


def _configured(part: Any, options: dict[str, Any]) -> Any:
    """A part, with those of the options that are its own."""
    return part(**{field.name: options[field.name] for field in fields(part) if field.name in options})


def _require_known(options: Any, known: Any) -> None:
    for name in options.keys() - known.__optional_keys__:
        raise TypeError(f"This method has no setting {name!r}; it has published, {', '.join(known.__annotations__)}.")


def _named(part: str, name: str, choices: dict[str, Any], **settings: float | None) -> Any:
    if not isinstance(name, str) or name not in choices:
        raise ValueError(f"Unknown {part} {name!r}; choose from {', '.join(map(repr, choices))}.")
    given = {key: value for key, value in settings.items() if value is not None}
    for key in given.keys() - choices[name].__dataclass_fields__:
        raise ValueError(f"{key} does not apply to {part}={name!r}.")
    return choices[name](**given)
