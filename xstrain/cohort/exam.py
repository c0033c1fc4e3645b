"""One exam, from its files to its numbers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import xarray as xr

import xstrain
from xstrain.cohort.settings import SETTINGS, for_step

IN_MEMORY = 2**28  # bytes of images up to which reading them all at once is the quicker way


class Exam(NamedTuple):
    images: xr.DataArray
    anatomy: xr.Dataset
    second: xr.Dataset | None = None

    def tracked(self, settings: Mapping[str, Any], **options: Any) -> xr.Dataset:
        """The motion, in memory. `options` are the method's."""
        chosen = for_step(settings, "track")
        return xstrain.tracking.track(self.images, self.anatomy, second=self.second, **chosen, **options).compute()


def opened(settings: Mapping[str, Any], sequence: str, labels: str, second_labels: str | None = None) -> Exam:
    """The images, lazy if they are large, and the anatomy of each tracing."""
    if "view" not in settings:
        raise ValueError(f"The view is not given. Set view to {SETTINGS['view'].meaning}.")
    if (second_labels is None) == ("second_frame" in settings):
        raise ValueError("A second tracing needs both second_labels and second_frame.")
    images = xstrain.open_sequence(sequence, **for_step(settings, "open"))

    def traced(source: str, frame: int | None) -> xr.Dataset:
        spacing, series = settings.get("spacing"), settings.get("labels_series")
        drawn = xstrain.open_labels(source, images, frame=frame, spacing=spacing, series=series)
        return xstrain.anatomy(drawn, **for_step(settings, "anatomy"))

    anatomy = traced(labels, settings.get("frame"))
    second = None if second_labels is None else traced(second_labels, settings["second_frame"])
    return Exam(images.compute() if images.nbytes <= IN_MEMORY else images, anatomy, second)


def measured(motion: xr.Dataset, settings: Mapping[str, Any]) -> tuple[xr.Dataset, xr.Dataset]:
    """Strain curves, by segment if the orientation is known, and the indices."""
    return xstrain.measures.summary.curves_and_indices(motion, **for_step(settings, "measure"))
