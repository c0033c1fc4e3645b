"""The look that every picture shares, in both backends."""

from typing import Any

import holoviews as hv
import numpy as np
from matplotlib.transforms import Bbox, BboxTransformTo

from xstrain.plot import display
from xstrain.plot.colours import INK
from xstrain.plot.sections import joined

_PIXELS_PER_INCH = 64  # of a Matplotlib figure, which includes its margins
_LEGEND = {"glyph_height": 14, "label_height": 14, "spacing": 2, "border_line_width": 0}
_DASHES = {"solid": "-", "dashed": "--", "dotted": ":"}


display.set_up()


def styled(picture: Any, bokeh: dict[str, Any], matplotlib: dict[str, Any], **both: Any) -> Any:
    """Set options for each backend."""
    both["axiswise"] = True  # or else pictures side by side share the range of every axis that is called x
    picture = picture.opts(backend="bokeh", **both | bokeh)
    return picture.opts(backend="matplotlib", **both | matplotlib)


def line(element: Any, colour: str, width: float = 1.5, dash: str = "solid") -> Any:
    """Style a curve, a path or a rule."""
    bokeh = {"line_width": width, "line_dash": dash}
    return styled(element, bokeh, {"linewidth": width, "linestyle": _DASHES[dash]}, color=colour)


def filled(element: Any, colour: str) -> Any:
    """Style an area or polygons, without an edge."""
    return styled(element, {"line_color": None}, {"facecolor": colour, "linewidth": 0}, color=colour)


def strokes(lines: list[np.ndarray], label: str = "") -> hv.Curve:
    return hv.Curve(joined(lines), label=label)


def text(rows: list[tuple[float, float, str]], colour: str = INK, size: int = 9, align: str = "center") -> hv.Labels:
    """Words at (x, y)."""
    return styled(
        hv.Labels(rows, vdims="text"),
        {"text_color": colour, "text_font_size": f"{size}pt", "text_align": align},
        {"color": colour, "size": size, "horizontalalignment": align},
    )


def framed(layers: list[Any], title: str, size: tuple[int, int] = (440, 320), /, **options: Any) -> hv.Overlay:
    """Layers on one pair of axes, whose data area is `size` pixels."""
    width, height = size
    bokeh = {"frame_width": width, "frame_height": height, "shared_axes": False, "hooks": [display.tidy]}
    matplotlib = {"aspect": width / height, "fig_inches": (width / _PIXELS_PER_INCH, height / _PIXELS_PER_INCH)}
    if options.setdefault("show_legend", False):
        bokeh |= {"legend_position": "right", "legend_opts": _LEGEND}
        matplotlib |= {"legend_position": "right", "legend_opts": {"frameon": False, "labelspacing": 0.25}}
    title = title.replace("{", "{{").replace("}", "}}")  # HoloViews takes a title as a template
    return styled(hv.Overlay(layers), bokeh, matplotlib, title=title, fontsize={"title": 11, "legend": 8}, **options)


def image(values: np.ndarray, bounds: tuple[float, ...], name: str) -> hv.Image:
    """Rows and columns that ascend within (left, lowest, right, highest)."""
    return hv.Image(values[::-1], bounds=bounds, vdims=name)


def scale(label: str, limits: tuple[float, float], cmap: str, *, bar: bool = True) -> tuple[dict[str, Any], ...]:
    """Each backend's options for a labelled colour scale."""
    both = {"cmap": cmap, "clim": limits, "colorbar": bar, "clabel": label}
    return both | {"colorbar_opts": {"width": 12, "title_text_font_style": "normal"}}, both | {"hooks": [_pin_bar]}


def _pin_bar(plot: Any, _: Any) -> None:
    """HoloViews places a Matplotlib colour bar before the axes take their shape, so it can land on them."""
    if bar := plot.handles.get("cax"):
        axes = plot.handles["axis"]
        beside = Bbox.from_bounds(1.04, 0, 0.04, 1)
        bar.set_axes_locator(lambda *_: beside.transformed(BboxTransformTo(axes.get_position())))


def side_by_side(pictures: list[Any], columns: int = 3) -> hv.Layout:
    """Pictures in rows, each with axes of its own."""
    matplotlib = {"sublabel_format": "", "hspace": 0.35, "fig_inches": 4}
    return styled(
        hv.Layout(pictures).cols(columns),
        {"merge_tools": False, "toolbar": None},
        matplotlib,
        shared_axes=False,
        title="",
    )
