"""The one tracking pipeline: pair, register and compose; remove drift; refine; assess.

Every value here is a result of the loop's `Schedule`, and so may be a placeholder in a dask graph.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from xstrain.grid import Grid
from xstrain.tracking.drift import Drift
from xstrain.tracking.loop import ImageLoop

Arrays = dict[str, Any]  # NumPy or dask, by their names in `schema.MOTION_VARIABLES`


class Tracker(Protocol):
    """Follows one loop. It keeps trajectories in a form of its own, such as a spline's coefficients."""

    loop: ImageLoop

    def compose(self) -> Any:
        """Register pairs of frames, and chain their steps from the reference into trajectories."""

    def remove_drift(self, trajectories: Any, setting: Drift) -> Any:
        """The trajectories without their drift, if the loop is whole. Only "auto" leaves that to be decided."""

    def assess(self, trajectories: Any) -> Arrays:
        """`quality`, `frame_quality` and `whole_cycle`, and anything else that describes the fit."""

    def displacement(self, trajectories: Any) -> Any:
        """The trajectories as an array (time, *space, component), free of folds."""


Refinement = Callable[[Any, Any], Any]  # from a tracker and its trajectories to better trajectories


def track_loop(tracker: Tracker, drift: Drift, refinements: Sequence[Refinement] = ()) -> Arrays:
    """The motion of one slice or volume."""
    trajectories = tracker.remove_drift(tracker.compose(), tracker.loop.known_drift(drift))
    for refine in refinements:
        trajectories = refine(tracker, trajectories)
    return {"displacement": tracker.displacement(trajectories), **tracker.assess(trajectories)}


def unmeasured(loop: ImageLoop, grid: Grid) -> Arrays:
    """The motion of a stack's slice that has no wall, or no image to use."""
    run, shape = loop.schedule, (*grid.shape, grid.ndim)
    return {
        "displacement": run.stack([run.call(np.full, shape, np.nan)] * len(loop), shape, "f4"),
        "quality": run.array(run.call(np.zeros, grid.shape), grid.shape, "f4"),
        "frame_quality": run.array(run.call(np.zeros, len(loop)), (len(loop),), "f4"),
        "whole_cycle": run.array(False, (), bool),
    }
