"""Pictures on Matplotlib's axes.

HoloViews' own renderer takes over the whole figure and places colour bars by hand, which a user's layout then clips.
Here each layer becomes a plain artist, so `rcParams` and the figure's layout engine apply.
"""

from typing import Any

import holoviews as hv
import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from xstrain.plot.display import rows_of

_TEXT = 9  # the size of a layer's text that stands for Matplotlib's "small"
_PIXELS_PER_INCH = 128  # from a picture's size on a screen to its size on paper
_LEGEND_ROWS = 18


def placed(picture: Any, ax: Axes | None) -> Any:
    """The picture itself; or the axes, with the picture drawn on them."""
    if ax is None:
        return picture
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one Matplotlib Axes, as from pyplot.subplots(), not a {type(ax).__name__}.")
    draw(picture, ax)
    return ax


def figure_of(picture: Any, width: float | None = None) -> tuple[Figure, list[list[Artist]]]:
    """A figure of a picture or a layout, `width` inches wide, and the artists of each picture's layers."""
    rows = rows_of(picture)
    sizes = [[_inches(item) for item in row] for row in rows]
    widest = max(sum(w for w, _ in row) for row in sizes)
    zoom = (width or widest) / widest
    legends = [max(_legend_height(item) for item in row) for row in rows]  # text does not shrink with the figure
    heights = [max(legend, *(zoom * h for _, h in row)) for legend, row in zip(legends, sizes, strict=True)]
    figure = Figure((zoom * widest, sum(heights)), layout="constrained")
    strips, artists = figure.subfigures(len(rows), squeeze=False, height_ratios=heights).flat, []
    for strip, row, row_sizes in zip(strips, rows, sizes, strict=True):  # in subfigures, each has margins of its own
        parts = strip.subfigures(1, len(row), squeeze=False, width_ratios=[w for w, _ in row_sizes]).flat
        artists += [draw(item, part.add_subplot()) for item, part in zip(row, parts, strict=True)]
    figure.draw_without_rendering()  # the layout of axes with a fixed aspect settles on its second pass
    return figure, artists


def draw(picture: hv.Overlay, ax: Axes) -> list[Artist]:
    """Draw a picture's layers and set up its axes. Titles and labels given by `.opts` in either backend are kept."""
    options = _options(picture)
    on_screen = picture.opts.get("plot", "bokeh").kwargs
    current = picture.opts.get("plot").kwargs
    options |= {name: current[name] for name in ("title", "xlabel", "ylabel", "xlim", "ylim") if name in current}
    artists = [_layer(layer, ax) for layer in picture]

    ax.set_title(options["title"].replace("{{", "{").replace("}}", "}"), fontsize="medium", wrap=True)
    ax.margins(*np.broadcast_to(options.get("padding", 0.05), 2))
    ax.set(**{name: options[name] for name in ("xlabel", "ylabel", "xlim", "ylim") if name in options})
    for name, axis in (("xticks", ax.xaxis), ("yticks", ax.yaxis)):
        if options.get(name):
            axis.set_ticks(*zip(*options[name], strict=True), fontsize="small")
    if options.get("invert_yaxis"):
        ax.yaxis.set_inverted(True)
    if (
        np.isclose(ax.get_data_ratio(), on_screen["frame_height"] / on_screen["frame_width"], rtol=0.01)
        and "ylim" in options
    ):
        ax.set_aspect("equal")  # images and bull's-eyes are drawn to scale; charts fill their axes
    ax.spines[["top", "right"]].set_visible(False)
    if options.get("xaxis", "bottom") is None:
        ax.set_axis_off()
    if options["show_legend"]:
        columns = -(-len(ax.get_legend_handles_labels()[0]) // _LEGEND_ROWS)
        ax.legend(
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            ncols=columns,
            frameon=False,
            fontsize="x-small",
            labelspacing=0.2,
        )
    return artists


def _layer(layer: Any, ax: Axes) -> Artist:
    options = _options(layer)
    pen: dict[str, Any] = {
        name: options[name] for name in ("color", "linewidth", "linestyle", "alpha") if name in options
    }
    if "linewidth" in pen:
        pen["linewidth"] *= 0.75  # from pixels to points
    if isinstance(layer, hv.HLine | hv.VLine):
        return (ax.axhline if isinstance(layer, hv.HLine) else ax.axvline)(layer.data, **pen, zorder=1)
    if isinstance(layer, hv.Image):
        left, lowest, right, highest = layer.bounds.lbrt()
        image = ax.imshow(layer.data[::-1], origin="lower", extent=(left, right, lowest, highest), aspect="auto", **pen)
        return _scaled(image, options, ax)
    if isinstance(layer, hv.Polygons):
        return _polygons(layer, options, ax)
    columns = [layer.dimension_values(dimension) for dimension in layer.dimensions()]
    if isinstance(layer, hv.Labels):
        size = float(ax.xaxis.label.get_fontsize()) * 0.8 * options["size"] / _TEXT
        words = {"color": options["color"], "size": size, "ha": options["horizontalalignment"], "va": "center"}
        return [ax.text(x, y, text, **words) for x, y, text in zip(*columns, strict=True)][-1]
    if isinstance(layer, hv.Area):
        return ax.fill_between(*columns, **pen, label=layer.label, zorder=0)
    if isinstance(layer, hv.Scatter):
        return ax.scatter(columns[0], columns[1], s=options.get("s"), linewidths=0, **pen, zorder=3)
    if isinstance(layer, hv.Curve):
        return ax.plot(*columns[:2], **pen, label=layer.label or "_")[0]
    raise TypeError(
        f"A {type(layer).__name__} cannot be drawn here. Use holoviews.save for pictures with other layers."
    )


def _polygons(layer: hv.Polygons, options: dict[str, Any], ax: Axes) -> Artist:
    edges = {"edgecolor": options.get("edgecolor"), "linewidth": 0.75 * options["linewidth"]}
    shapes = PolyCollection(layer.split(datatype="array", dimensions=["x", "y"]), **edges, zorder=0)
    ax.add_collection(shapes)
    if "cmap" not in options:
        shapes.set_facecolor(options["facecolor"])
        return shapes
    shapes.set_array(np.array([shape["value"] for shape in layer.data]))
    return _scaled(shapes, options, ax)


def _scaled(artist: Any, options: dict[str, Any], ax: Axes) -> Artist:
    missing = options.get("clipping_colors", {}).get("NaN", "none")
    artist.set(cmap=colormaps[options["cmap"]].with_extremes(bad=missing), norm=Normalize(*options["clim"]))
    if options.get("colorbar"):
        ax.figure.colorbar(artist, cax=ax.inset_axes((1.04, 0.08, 0.04, 0.84)), label=options["clabel"])
    return artist


def _options(picture: Any) -> dict[str, Any]:
    return dict(picture.opts.get(backend="matplotlib", defaults=False).kwargs)


def _legend_height(picture: hv.Overlay) -> float:
    """The inches that a picture needs, from top to bottom, for its axes to be as tall as its legend."""
    entries = sum(bool(layer.label) for layer in picture) * _options(picture)["show_legend"]
    return 0.6 + 0.105 * min(entries, _LEGEND_ROWS)


def _inches(picture: Any) -> tuple[float, float]:
    """The room that a picture needs, with its labels and its legend or colour bar."""
    options = picture.opts.get("plot", "bokeh").kwargs if isinstance(picture, hv.Overlay) else {}
    if "frame_width" not in options:
        raise TypeError("Only xstrain's still pictures, alone or added together, can be saved as a figure.")
    beside = 1.7 if options["show_legend"] else 0.7 * any(_options(layer).get("colorbar") for layer in picture)
    return options["frame_width"] / _PIXELS_PER_INCH + 0.6 + beside, options["frame_height"] / _PIXELS_PER_INCH + 0.8
