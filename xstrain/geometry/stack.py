"""Short-axis stacks: each slice has its own shape and level, and all share one orientation."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xstrain.geometry import views
from xstrain.geometry.orientation import Orientation
from xstrain.geometry.segments import level_height

_SHORTEST = 36.0  # mm: fewer slices than span this cannot be taken for a whole ventricle
_TAPER = 1.15  # the least ratio of the basal half's cavity to the apical half's
_LAST = 0.5  # the largest share of the widest cavity that a slice at the apex has


class Stack(NamedTuple):
    """The slices' positions, and the chamber in each slice that has one."""

    z: np.ndarray
    rings: dict[int, views.Chamber]

    @classmethod
    def fit(cls, spec: views.WallSpec, z: np.ndarray, wall: np.ndarray, cavity: np.ndarray) -> "Stack":
        rings, faults = {}, {}
        for n in np.flatnonzero(wall.any(axis=(1, 2)) & cavity.any(axis=(1, 2))).tolist():
            try:
                rings[n] = views.Chamber(spec, wall[n], cavity[n])
            except ValueError as fault:
                faults[n] = fault
        if len(faults) >= len(rings):
            raise (
                list(faults.values())[len(faults) // 2] if faults else ValueError("No slice has both wall and cavity.")
            )
        if faults:
            positions = ", ".join(f"{z[n]:g}" for n in faults)
            warnings.warn(f"The slices at z = {positions} are left out: their wall is not a ring.", stacklevel=3)
        return cls(z, rings)

    def fields(
        self,
        orientation: Orientation,
        right_ventricle: np.ndarray | None,
        levels: Sequence[str | None] | None,
        apex: float | None,
        marked: float | None,
    ) -> views.Fields:
        """`apex` and `marked` are the z of the apex and of the insertions. Slices without a ring get no wall."""
        rings = {n: ring for n, ring in self.rings.items() if levels is None or levels[n] is not None}
        if not rings:
            raise ValueError("level gives no level to any slice that has a wall.")
        numbers = np.array(list(rings))
        heights = self._heights(apex) if levels is None else np.array([level_height(level) for level in levels])

        candidates = numbers
        if right_ventricle is not None:
            candidates = numbers[right_ventricle[numbers].max(axis=(1, 2)) > 0.5]
        middle = self.z[numbers].mean() if marked is None else marked
        angular = None
        if len(candidates):
            # The pair of slices about the middle is told apart by size, which does not depend on their order.
            n = min(candidates, key=lambda n: (round(abs(self.z[n] - middle), 3), -rings[n].tissues.cavity.sum()))
            septum = None if right_ventricle is None else rings[n].grid.nodes()[right_ventricle[n] > 0.5]
            angular = views.slice_axes(rings[n], orientation._replace(right_ventricle=septum))

        known = {n: views.short_axis(ring, heights[n], angular, orientation.handedness) for n, ring in rings.items()}
        nearest = numbers[np.abs(numbers - np.arange(len(self.z))[:, None]).argmin(axis=1)]
        fields = {name: np.stack([known[n][name] for n in nearest]) for name in known[numbers[0]]}
        for name in ("wall", "cavity"):
            fields[name][nearest != np.arange(len(self.z))] = 0
        return fields

    def _heights(self, apex: float | None) -> np.ndarray:
        """Each slice's height, if the rings span the ventricle and it is clear which end is which. Otherwise NaN."""
        first, last = min(self.rings), max(self.rings)
        count, scale = last - first + 1, self.rings[first].spec.scale
        heights = (np.arange(len(self.z)) - first + 0.5) / count
        areas = np.array([ring.tissues.cavity.sum() for ring in self.rings.values()])
        if len(areas) < 3 or count * (self.z[1] - self.z[0]) < _SHORTEST * scale:
            return heights * np.nan
        if apex is not None:
            half = (self.z[1] - self.z[0]) / 2
            base = max(self.z[first] - half, self.z[last] + half, key=lambda end: abs(end - apex))
            return np.minimum((self.z - base) / (apex - base), 0.999)
        taper = areas[: len(areas) // 2].sum() / areas[-(len(areas) // 2) :].sum()
        if 1 / _TAPER < taper < _TAPER or areas[-1 if taper > 1 else 0] > _LAST * areas.max():
            return heights * np.nan
        return heights if taper > 1 else 1 - heights
