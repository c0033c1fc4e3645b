"""How far a mean over the wall can be trusted."""

import numpy as np
import xarray as xr

from xstrain.coordinates import DIRECTIONS

ENOUGH = 0.5  # the share of a region's wall that must be measured for it to be reported
_FAINT = 1e-6  # the say of a segment that is just measured

# Between the errors of any two segments, in each of the `DIRECTIONS`, by modality and number of axes.
# From tests/benchmarks/trust.py --calibrate.
CORRELATIONS = {
    ("echo", 2): (0.41, 0.3, 0.3),
    ("echo", 3): (0.27, 0.45, 0.1),
    ("tagged", 2): (0.4, 0.1, 0.1),
    ("tagged", 3): (0.48, 0.13, 0.45),
    ("cine", 2): (0.17, 0.27, 0.1),
    ("cine", 3): (0.76, 0.1, 0.66),
}


def say(weight: xr.Variable, used: xr.Variable) -> xr.Variable:
    """What a segment counts for in a global value, from its share of the wall and the measured part of that.

    It fades out towards `ENOUGH`, so that the value does not jump when a small change of tracing drops a segment.
    """
    return (used - ENOUGH * weight).clip(min=_FAINT * used) / (1 - ENOUGH)


def segment_uncertainty(mean_square: np.ndarray) -> np.ndarray:
    """From the wall-weighted mean of `uncertainty`²: each node already speaks for a segment-sized mean."""
    return np.sqrt(mean_square)


def global_uncertainty(segments: xr.Dataset, direction: str, shares: xr.Variable) -> xr.Variable:
    """The standard deviation of Σ share × segment: its square is (1 − ρ) Σ (share σ)² + ρ (Σ share σ)²."""
    kind = segments.attrs.get("modality", ""), 3 if "3d" in segments.attrs.get("view", "") else 2
    alike = CORRELATIONS[kind][DIRECTIONS.index(direction)] if kind in CORRELATIONS else 1  # if unknown, none cancel
    errors = segments.variables[f"{direction}_uncertainty"].where(shares > 0, 0) * shares
    apart, together = (errors**2).sum("segment", skipna=False), errors.sum("segment", skipna=False) ** 2
    return ((1 - alike) * apart + alike * together) ** 0.5
