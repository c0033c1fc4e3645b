"""The cine: the images, with what was tracked on top."""

from collections.abc import Collection, Mapping
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from xstrain.coordinates import units
from xstrain.grid import Grid
from xstrain.plot import colours, figures, inputs, style
from xstrain.plot.panels import Panel, panels_of
from xstrain.web.encoding import image_box

_PENS: dict[str, tuple[Any, ...]] = {
    "grid": (colours.SKY, 1),
    "vectors": (colours.ORANGE, 1.2),
    "wall": (colours.YELLOW, 1.8),
    "shadow": ("black", 3),
    "unmeasured": (colours.GREY, 1.5, "dashed"),
}


def cine(
    sequence: xr.DataArray,
    motion: xr.Dataset | None = None,
    *,
    show: str | Collection[str] | None = None,
    through: Mapping[str, float] | None = None,
    at: float | None = None,
    limit: float | None = None,
    ax: Axes | None = None,
) -> Any:
    """The loop, with a Play button and a slider that need no kernel.

    A volume is shown as three orthogonal slices, and a tracked stack as up to three of its slices.

    Parameters
    ----------
    sequence
        The images.
    motion
        What was tracked. The picture is cropped to it.
    show
        Any of `"wall"`, `"vectors"`, `"grid"` and one strain, such as `"longitudinal"`. The default is the wall, or
        the grid for a motion without one. Wall that was not measured is outlined in dashed grey, and left bare.
    through
        Where the slices lie, such as `{"z": 40.0}`. The default is the middle of the heart.
    at
        A time, for a still picture of the nearest frame.
    limit
        How far the colours reach either side of zero strain, in percent.
    ax
        Matplotlib axes to draw a still picture of one slice on.

    Returns
    -------
    picture
        A HoloViews `DynamicMap` over time; with `at`, one of its pictures; or `ax`.

    Examples
    --------
    >>> phantom = xstrain.phantom.simulate("cine", "sax", frames=4, spacing=2)
    >>> loop = phantom.sequence.strain.plot.cine(phantom.motion, show=["wall", "radial"])
    >>> xstrain.plot.save(loop, "loop.gif").name
    'loop.gif'
    """
    frames = Frames(panels_of(sequence, motion, show, through, limit))
    clock = frames.panels[0].images["time"]
    if ax is not None and (at is None or len(frames.panels) > 1):
        raise ValueError(
            "Axes take one frame of one slice. Give a time with at=, and choose a slice with .isel(z=...)."
        )
    if at is not None:
        return figures.placed(frames(float(inputs.nearest(clock, "time", at))), ax)
    slider = hv.Dimension("time", label=inputs.clock_label(clock), values=np.round(clock.values, 4).tolist())
    return hv.DynamicMap(frames, kdims=[slider], cache_size=1)


class Frames:
    """The picture at any time. A notebook's player and a video take their `panels` from it, which is quicker."""

    def __init__(self, panels: list[Panel]) -> None:
        self.panels = panels

    def __call__(self, time: float) -> Any:
        frame = int(np.abs(self.panels[0].images["time"].values - time).argmin())
        pictures = [_picture(panel, frame, colour_bar=panel is self.panels[-1]) for panel in self.panels]
        return pictures[0] if len(pictures) == 1 else style.side_by_side(pictures)


def _picture(panel: Panel, frame: int, *, colour_bar: bool) -> hv.Overlay:
    grey = style.image(panel.image(frame), _bounds(panel.grid), "grey")
    layers = [style.styled(grey, {}, {}, cmap="gray", clim=(0, 255))]
    for name, array in panel.overlays(frame).items():
        if name == "strain" and (strain := panel.appearance.strain):
            scale = style.scale(strain.label, strain.limits, colours.SIGNED, bar=colour_bar)
            layers.append(style.styled(style.image(array, _bounds(panel.plane.grid), name), *scale, alpha=0.9))
        else:
            layers.append(style.line(hv.Curve(array), *_PENS[name]))
    down, across = (inputs.with_units(str(dim), units(panel.images, str(dim))) for dim in panel.images.dims[1:])
    height, width = (panel.appearance.zoom * panel.extent).round().astype(int).tolist()
    left, top, right, bottom = _bounds(panel.grid)
    view = {"xlim": (left, right), "ylim": (top, bottom), "invert_yaxis": True}
    return style.framed(layers, panel.title, (width, height), xlabel=across, ylabel=down, **view)


def _bounds(grid: Grid) -> tuple[float, ...]:
    left, top, width, height = image_box(grid)
    return left, top, left + width, top + height
