"""How far a mean over the wall can be trusted."""

import numpy as np
import xarray as xr

ENOUGH = 0.5  # the share of a region's wall that must be measured for it to be reported
_FAINT = 1e-6  # the say of a segment that is just measured
SEGMENT_CORRELATION = 0.3  # assumed between the errors of any two segments


def say(weight: xr.Variable, used: xr.Variable) -> xr.Variable:
    """What a segment counts for in a global value, from its share of the wall and the measured part of that.

    It fades out towards `ENOUGH`, so that the value does not jump when a small change of tracing drops a segment.
    """
    return (used - ENOUGH * weight).clip(min=_FAINT * used) / (1 - ENOUGH)


def segment_uncertainty(mean_square: np.ndarray) -> np.ndarray:
    """From the wall-weighted mean of `uncertainty`²: each node already speaks for a segment-sized mean."""
    return np.sqrt(mean_square)


def global_uncertainty(uncertainty: xr.Variable, shares: xr.Variable) -> xr.Variable:
    """The standard deviation of Σ share × segment: its square is (1 − ρ) Σ (share σ)² + ρ (Σ share σ)²."""
    errors = uncertainty.where(shares > 0, 0) * shares
    apart, together = (errors**2).sum("segment", skipna=False), errors.sum("segment", skipna=False) ** 2
    return ((1 - SEGMENT_CORRELATION) * apart + SEGMENT_CORRELATION * together) ** 0.5
