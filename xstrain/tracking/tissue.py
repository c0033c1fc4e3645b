"""`tissue`: tell blood from tissue by the statistics of their speckle."""

import numpy as np
import xarray as xr

from xstrain.coordinates import SPACE, grid_of, require_calibrated, space_dims, standardised
from xstrain.grid import as_float32
from xstrain.options import require_number
from xstrain.registration.metrics.speckle import local_correlation
from xstrain.registration.speckle.greys import DYNAMIC_RANGE, GreyScale, Histogram
from xstrain.registration.speckle.mixture import Mixture, fit_mixture, tissue_probability
from xstrain.schema import MODALITIES
from xstrain.tracking import inputs
from xstrain.tracking.loop import filled

_FITTED = 8  # frames that stand for the sequence
_BARS = 128


def tissue(
    sequence: xr.DataArray,
    *,
    dynamic_range: float | None = DYNAMIC_RANGE,
    family: str = "generalized",
    mask: xr.DataArray | None = None,
    correlation: float = 0.0,
) -> xr.Dataset:
    """Fit a mixture of blood and tissue to an echo frame or sequence, and give each pixel's probability of tissue.

    The fit is computed at once, from up to eight frames. With dask input the maps are lazy. Black and white pixels
    count as clipped or empty, so neither the area outside the sector nor saturation biases the fit.

    Parameters
    ----------
    sequence
        An echo frame or loop.
    dynamic_range
        The dB from the darkest grey level to the brightest, or None if the levels are the envelope itself.
    family
        `"generalized"` gamma, or its special cases `"gamma"`, `"nakagami"` and `"rayleigh"`.
    mask
        False or NaN where pixels must be left out of the fit, on the sequence's grid. Keep it to the heart: where
        dim surroundings fill the image, they take the place of blood.
    correlation
        The standard deviation in mm of a window, to get the local correlation too.

    Returns
    -------
    probability
        Of tissue, at each pixel. That of blood is the rest.
    share, scale, power, shape
        For each `class`, blood and tissue: amplitude^(2 power) is gamma distributed, with that shape and the mean
        `scale`. The brightest pixel has amplitude 1.
    histogram, density
        Of the unclipped pixels, against `grey`: as counted, and as fitted for each class.
    correlation
        Of each frame's squared amplitude with the frame before, unaligned. NaN for the first.

    Examples
    --------
    >>> phantom = xstrain.phantom.simulate("echo", "sax", frames=2)
    >>> probability = phantom.sequence.strain.tissue(mask=phantom.labels > 0)["probability"][0]
    >>> bool(probability.where(phantom.labels == 2).mean() > 0.5 > probability.where(phantom.labels == 1).mean())
    True
    """
    require_number("correlation", correlation, zero=True)
    sequence = _checked(sequence)
    loop = sequence if "time" in sequence.dims else sequence.expand_dims("time")
    chosen = np.linspace(0, len(loop) - 1, min(len(loop), _FITTED)).round().astype(int)
    frames, weight = list(loop[chosen].values), None
    if mask is not None:
        weight = inputs.checked_mask(mask, sequence).values
        frames = [filled(frame, weight) for frame in frames]

    scale = GreyScale.of(frames, dynamic_range)
    histogram = Histogram.of(frames, scale, weight)
    mixture = fit_mixture(histogram, family)
    result = _described(mixture, histogram, scale).assign_attrs(family=family)
    result["probability"] = xr.apply_ufunc(
        tissue_probability,
        sequence,
        kwargs={"scale": scale, "mixture": mixture},
        dask="parallelized",
        output_dtypes=[np.float32],
        keep_attrs=False,
    ).assign_coords(sequence.coords)
    if correlation:
        result["correlation"] = _correlation(sequence, scale, correlation)
    return result


def _checked(sequence: xr.DataArray) -> xr.DataArray:
    if (modality := sequence.attrs.get("modality")) in MODALITIES and not MODALITIES[modality].ultrasound:
        raise ValueError(f"Only ultrasound has speckle, but this sequence's modality is {modality!r}.")
    if sequence.dtype.kind not in "iuf" or not sequence.size:
        raise ValueError(f"Expected real grey levels, but found {sequence.size} values of type {sequence.dtype}.")
    sequence = standardised(sequence)
    if extra := [dim for dim in sequence.dims if dim not in ("time", *SPACE)]:
        raise ValueError(f"Each recording has its own gain, and so its own fit. Choose one with .isel({extra[0]}=0).")
    return sequence


def _described(mixture: Mixture, histogram: Histogram, scale: GreyScale) -> xr.Dataset:
    """The parameters, and the densities beside the histogram."""
    edges = np.linspace(histogram.floor, histogram.ceiling, _BARS + 1)
    middles, widths = (edges[1:] + edges[:-1]) / 2, np.diff(scale.grey(edges))
    fitted = np.exp(mixture.log_densities(middles))
    media = mixture.blood, mixture.tissue
    return xr.Dataset(
        {name: ("class", [getattr(medium, name) for medium in media]) for name in ("scale", "power", "shape")}
        | {
            "share": ("class", [1 - mixture.tissue_share, mixture.tissue_share]),
            "histogram": ("grey", histogram.shares(edges) / widths),
            "density": (("class", "grey"), fitted / fitted.sum() / widths),
        },
        {"class": np.array(["blood", "tissue"], object), "grey": scale.grey(middles)},
    )


def _correlation(sequence: xr.DataArray, scale: GreyScale, window: float) -> xr.DataArray:
    sequence, space = inputs.checked_sequence(sequence), space_dims(sequence)
    require_calibrated(sequence, space, "A window in mm")
    grid = grid_of(sequence)

    def between(*frames: np.ndarray) -> np.ndarray:
        first, second = (scale.log_amplitude(as_float32(frame)) for frame in frames)
        return local_correlation(first, second, grid.resampler(grid, window))

    whole = sequence.chunk(dict.fromkeys(space, -1)) if sequence.chunks else sequence
    return xr.apply_ufunc(
        between,
        whole[1:],
        whole.variable[:-1],
        input_core_dims=[space, space],
        output_core_dims=[space],
        vectorize=True,
        dask="parallelized",
        output_dtypes=[np.float32],
        keep_attrs=False,
    )
