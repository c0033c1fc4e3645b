"""How a notebook shows the pictures: each output holds all that it needs.

HoloViews would load Bokeh from the internet, into the output of whichever cell came first. Without a network, or once
that cell is run again, nothing would draw.
"""

import gzip
from base64 import b64encode
from functools import cache
from importlib import import_module
from typing import Any
from uuid import uuid4

import holoviews as hv
from bokeh import embed, resources

from xstrain.plot import colours, playback
from xstrain.plot.panels import Panel
from xstrain.web import assets


def set_up() -> None:
    """Make pictures work with no set-up, and keep any backend that the user chose."""
    chosen = hv.Store.current_backend if hv.Store.renderers else "bokeh"
    for backend in ("bokeh", "mpl"):
        import_module(f"holoviews.plotting.{backend}")
    hv.Store.set_current_backend(chosen)
    if not hv.Store.output_settings.backend_list:  # which hv.output needs
        hv.util.extension(chosen, "bokeh", "matplotlib")
        hv.Store.output_settings.initialize(list(hv.Store.renderers))
    hv.Store.set_display_hook("html+js", hv.core.Dimensioned, mimebundle)


def tidy(plot: Any, _: Any) -> None:
    """A hook for Bokeh: a quiet toolbar, a wheel that scrolls the page, and a size set by the data area alone."""
    plot.state.update(sizing_mode=None, output_backend="canvas", styles={"flex": "none"})
    plot.state.toolbar.update(logo=None, autohide=True, active_scroll=None)
    plot.state.axis.axis_label_text_font_style = "normal"


def panels_in(picture: Any) -> list[Panel] | None:
    """The planes of a cine, or None for any other picture."""
    return getattr(picture.callback.callable, "panels", None) if isinstance(picture, hv.DynamicMap) else None


def rows_of(picture: Any) -> list[list[Any]]:
    """A picture, or those of a layout, row by row."""
    if not isinstance(picture, hv.Layout):
        return [[picture]]
    items, columns = picture.values(), picture.shape[1]
    return [items[start : start + columns] for start in range(0, len(items), columns)]


def mimebundle(picture: Any) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """What IPython shows. Pictures that are not this package's are left to HoloViews."""
    rows = rows_of(picture)
    if hv.Store.current_backend == "bokeh" and all(_is_ours(item) for row in rows for item in row):
        return {"text/html": _html(rows, _title(picture))}, {}
    ipython = import_module("holoviews.ipython")
    if not ipython.notebook_extension._loaded:
        ipython.notebook_extension(hv.Store.current_backend, inline=True, logo=False)
    return ipython.pprint_display(picture)


def _is_ours(picture: Any) -> bool:
    if isinstance(picture, hv.Overlay):
        return tidy in picture.opts.get("plot", "bokeh").kwargs.get("hooks", ())
    return panels_in(picture) is not None


def _title(picture: Any) -> str:
    return picture.opts.get("plot", "bokeh").kwargs.get("title", "") if isinstance(picture, hv.Layout) else ""


def _html(rows: list[list[Any]], title: str) -> str:
    items = [[_item(picture) for picture in row] for row in rows]
    needed = any("figure" in item for row in items for item in row)
    data = {"items": [item for row in items for item in row], "bokeh": _bokeh() if needed else None}
    return str(assets.html("pictures.html", id=f"xstrain-{uuid4().hex}", title=title, rows=items, data=data))


def _item(picture: Any) -> dict[str, Any]:
    panels = panels_in(picture)
    if panels is None:
        return {"figure": embed.json_item(hv.render(picture, "bokeh"))}
    loop, lines = playback.encoded(panels)
    strain = panels[0].appearance.strain
    return {"loop": loop, "lines": lines, "scale": strain and colours.ramp(strain.limits[1]) | {"label": strain.label}}


@cache
def _bokeh() -> str:
    """BokehJS, compressed to a third."""
    source = "\n".join(resources.Resources("inline", components=["bokeh"], log_level="warn").js_raw)
    return b64encode(gzip.compress(source.encode(), mtime=0)).decode()
