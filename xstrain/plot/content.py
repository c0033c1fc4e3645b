"""What the viewer and the report show of one patient."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from markupsafe import Markup

import xstrain
from xstrain import measures
from xstrain.measures.frames import whole_cycles
from xstrain.measures.summary import measure_view
from xstrain.plot import charts, inputs, playback, tables
from xstrain.plot.computing import computed
from xstrain.plot.panels import Panel, panels_of
from xstrain.schema import chamber_of
from xstrain.web import assets

_VIEWS = {"a4c": "Four-chamber", "a2c": "Two-chamber", "a3c": "Three-chamber", "sax": "Short axis", "3d": "Volume"}


@dataclass(eq=False)
class TrackedView:
    """One chamber in one view. `strains` is None for a motion without a wall, and `sequence` if it is not at hand."""

    motion: xr.Dataset
    sequence: xr.DataArray | None
    strains: xr.Dataset | None
    exclude: tuple[int, ...] = ()

    @property
    def is_left_ventricle(self) -> bool:
        """Its loops come before the bull's-eye, and those of other chambers after it."""
        return chamber_of(self.motion).aha_segments

    @property
    def title(self) -> str:
        """The view, and the chamber unless it is the left ventricle."""
        view, chamber = _VIEWS.get(self.motion.attrs.get("view", ""), "Tracking"), chamber_of(self.motion)
        return view if self.is_left_ventricle else f"{view}, {chamber.title}"

    @cached_property
    def panels(self) -> list[Panel]:
        """Every slice of the loop, or the three planes of a volume."""
        return [] if self.sequence is None else panels_of(self.sequence, self.motion, every_slice=True)

    @cached_property
    def curves(self) -> dict[str, dict[str, Any]]:
        """A chart for each strain."""
        if self.strains is None:
            return {}
        directions = inputs.directions(self.strains)
        if not self.is_left_ventricle:  # other walls are too thin for their thickening to mean anything
            directions = [name for name in directions if name != "radial"]
        return {name: charts.curves(self.strains, name, self.exclude) for name in directions}


@dataclass
class Content:
    """The views of a patient by name, and their row of indices."""

    views: dict[str, TrackedView]
    row: xr.Dataset = field(default_factory=xr.Dataset)
    _bullseyes: dict[tuple[Any, ...], dict[str, Any]] = field(default_factory=dict)  # by direction and views

    @classmethod
    def of(cls, result: Any, sequence: xr.DataArray | None = None, **options: Any) -> "Content":
        """From an exam; or from a motion, with its sequence and the `layer` and `model` to measure."""
        if isinstance(result, xr.DataTree):
            names = sorted(xstrain.exam.choices(result), key=lambda name: (list(_VIEWS).index(name.split()[0]), name))
            return cls({name: view_of(result, name) for name in names}, result.to_dataset())
        if not isinstance(result, xr.Dataset):
            raise TypeError(f"Expected an exam, from xstrain.analyse, or a motion, not a {type(result).__name__}.")
        (motion,) = computed(inputs.one_motion(result))
        if "wall" not in motion and sequence is None:
            raise ValueError("There is nothing to show. Pass the sequence, or track with an anatomy.")
        strains, row = measure_view(motion, **options)[:2] if "wall" in motion else (None, xr.Dataset())
        return cls({"motion": TrackedView(motion, sequence, strains)}, row.assign(tracking=_tracking(motion)))

    def with_view(self, name: str, view: TrackedView, row: xr.Dataset) -> "Content":
        """The same after one view was corrected. Bull's-eyes that it has no part in are not drawn again."""
        kept = {key: chart for key, chart in self._bullseyes.items() if self.views[name] not in key}
        return Content(self.views | {name: view}, row, kept)

    def page(self, editable: tuple[str, ...] = ()) -> Markup:
        """Everything but the loops, as HTML. The views in `editable` get a button to correct them."""
        bullseyes = {name: chart for name in inputs.PREFERRED if (chart := self._bullseye(name))}
        return assets.html(
            "exam.html", views=self.views, bullseyes=bullseyes, editable=editable, **tables.listed(self.row)
        )

    def loops(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Each view's images, and its lines, for `exam.js`."""
        loops, lines = {}, {}
        for name, view in self.views.items():
            if view.panels:
                loops[name], lines[name] = playback.encoded(view.panels)
        return loops, lines

    def _bullseye(self, direction: str) -> dict[str, Any] | None:
        """From all views that measure this strain; radial strain's from the short axis alone, if there is one."""
        views = [view for view in self.views.values() if direction in view.curves and inputs.has_bullseye(view.motion)]
        if direction == "radial":
            views = [view for view in views if "circumferential" in view.curves] or views
        key = (direction, *views)
        if views and key not in self._bullseyes:
            parts = [_without(view.strains, view.exclude) for view in views if view.strains is not None]
            parts = [part for part in parts if inputs.beats_of(part)] or parts[:1]
            self._bullseyes[key] = charts.bullseye(measures.merge(*parts) if len(parts) > 1 else parts[0], direction)
        return self._bullseyes.get(key)


def view_of(exam: xr.DataTree, name: str) -> TrackedView:
    """One of an exam's motions, with its images and curves."""
    motion, exclude = xstrain.exam.motions(exam)[name], xstrain.exam.choices(exam).get(name, {}).get("exclude", ())
    return TrackedView(motion, xstrain.exam.images(exam, name), xstrain.exam.curves(exam, name), tuple(exclude))


def _without(segments: xr.Dataset, exclude: tuple[int, ...]) -> xr.Dataset:
    kept = xr.DataArray(~np.isin(segments["segment"], exclude), dims="segment")
    return segments.assign({name: segments[name].where(kept) for name in inputs.PREFERRED if name in segments})


def _tracking(motion: xr.Dataset) -> str:
    facts = [str(motion.attrs[key]) for key in ("modality", "view") if key in motion.attrs]
    facts += [f"{motion.sizes['time']} frames", *[f"{motion.attrs.get('method')} method"] * ("method" in motion.attrs)]
    if "whole_cycle" in motion:
        whole = whole_cycles(motion)
        some = f" in {whole.sum()} of {len(whole)} slices" * (not whole.all())
        facts.append(f"drift removed{some}" if whole.any() else "drift not removed")
    return ", ".join(facts)
