"""How much of the wall a mean needs, and how uncertain that mean is."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from xstrain.coordinates import DIRECTIONS

MIN_COVERAGE = 0.5  # the share of a region's wall that must be measured for it to be reported
MIN_BRIDGED_COVERAGE = 0.25  # the same for a global value, where the tracker carries the rest of the wall along
BRIDGING_ERROR = {"radial": 30.0, "circumferential": 8.0, "longitudinal": 8.0}  # points, in a wholly unseen segment
_LEAST_INFLUENCE = 1e-6  # of a segment that is only just measured

# Between the errors of any two segments, in each of the `DIRECTIONS`, by modality and number of axes.
# From tests/benchmarks/trust.py --calibrate, but for slices of echo and cine, whose errors in patients are more alike.
CORRELATIONS = {
    ("echo", 2): (0.8, 0.8, 0.8),
    ("echo", 3): (0.27, 0.45, 0.1),
    ("tagged", 2): (0.4, 0.1, 0.1),
    ("tagged", 3): (0.48, 0.13, 0.45),
    ("cine", 2): (0.8, 0.8, 0.8),
    ("cine", 3): (0.76, 0.1, 0.66),
}


def can_bridge(motion: xr.Dataset) -> bool:
    """Whether unmeasured wall may count in global values: only where there is an interval to widen for it."""
    return "uncertainty" in motion


def influence(weight: np.ndarray, used: np.ndarray) -> np.ndarray:
    """What a segment counts for in a mean of the measured wall, from its share of the wall and the part that is used.

    It fades out towards `MIN_COVERAGE`, so that the value does not jump when a small change of tracing drops a segment.
    """
    return np.maximum(used - MIN_COVERAGE * weight, _LEAST_INFLUENCE * used) / (1 - MIN_COVERAGE)


def bridged_uncertainty(mean_square: np.ndarray, coverage: np.ndarray, direction: str) -> np.ndarray:
    """Of a whole segment, from its mean of `uncertainty`². It grows with the share that was not measured."""
    return np.sqrt(mean_square + (BRIDGING_ERROR[direction] * (1 - coverage)) ** 2)


def global_uncertainty(errors: np.ndarray, direction: str, attrs: Mapping[Any, Any]) -> np.ndarray:
    """The standard deviation of a sum, from its terms' along the last axis: √((1 − ρ) Σ σ² + ρ (Σ σ)²)."""
    kind = attrs.get("modality", ""), 3 if "3d" in attrs.get("view", "") else 2
    alike = CORRELATIONS[kind][DIRECTIONS.index(direction)] if kind in CORRELATIONS else 1  # if unknown, none cancel
    return np.sqrt((1 - alike) * (errors**2).sum(axis=-1) + alike * errors.sum(axis=-1) ** 2)
