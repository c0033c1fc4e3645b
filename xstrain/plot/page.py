"""One HTML file of results, which opens without Python or a network."""

from collections.abc import Iterator
from html import escape
from itertools import islice
from os import PathLike
from pathlib import Path
from string import Template
from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr
from bokeh import embed, layouts, models, resources
from bokeh.models import widgets

from xstrain.measures.frames import whole_cycles
from xstrain.measures.segments import curves_of
from xstrain.plot import inputs, loops, polar, traces
from xstrain.plot.panels import Panel
from xstrain.plot.waiting import computed
from xstrain.release import VERSION

_PAGE = Template("""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>$title</title><link rel="icon" href="data:,">
<style>
  body { font: 15px/1.4 system-ui, sans-serif; color: #222; margin: 1.5em 2em; }
  h2 { font-size: 1.15em; margin: 1.5em 0 .5em; border-bottom: 1px solid #ddd; }
  section { display: flex; flex-wrap: wrap; gap: 1em 2em; }
  section > div { flex: none; }
  p { color: #555; }
</style>
$libraries
</head><body>
<h1>$title</h1><p>$summary</p>
$sections
<p>Grey was not measured. Made by xstrain $version, which is research software and not a medical device.</p>
$script
</body></html>
""")
_SHOW = """
sources.forEach((source, index) => { source.data = {...source.data, ...frames[slider.value][index]} });
caption.text = labels[slider.value];
"""
_PLAY = """
clearInterval(button.timer);
button.label = button.active ? "Pause" : "Play";
if (button.active) button.timer = setInterval(() => { slider.value = (slider.value + 1) % (slider.end + 1) }, 60);
"""


def report(
    path: str | PathLike[str],
    motion: xr.Dataset,
    sequence: xr.DataArray | None = None,
    *,
    title: str = "Strain report",
    layer: str = "wall",
    model: int = 17,
) -> Path:
    """Save a bull's-eye and curves for each strain, under the tracked loop if the sequence is given.

    A wall without segments, whose orientation is unknown, gets global curves. The page holds the images, cropped to
    the heart, with any text that is burnt into that part; nothing else is taken from the file's header. `layer` and
    `model` are those of `ahasegments`.
    """
    (motion,) = computed(inputs.one_motion(motion))
    sections: dict[str, list[Any]] = {}
    if sequence is not None:
        sections["Tracking"] = [_player(loops.panels_of(sequence, motion, None, {}, None))]
    if "wall" in motion:
        strains = _strains(motion, layer, model)
        sections |= {heading: [hv.render(p, "bokeh") for p in pictures] for heading, pictures in strains}
    if not sections:
        raise ValueError("There is nothing to report. Pass the sequence, or track with an anatomy.")

    script, divs = embed.components([root for section in sections.values() for root in section])
    slots = (f"<div>{div}</div>" for div in divs)
    libraries = resources.Resources("inline", components=["bokeh", "bokeh-widgets"], log_level="warn").js_raw
    html = _PAGE.substitute(
        title=escape(title),
        summary=escape(_summary(motion)),
        sections="".join(
            f"<h2>{heading}</h2><section>{''.join(islice(slots, len(roots)))}</section>"
            for heading, roots in sections.items()
        ),
        libraries="".join(f"<script>{library}</script>" for library in libraries),
        script=script,
        version=VERSION,
    )
    Path(path).write_text(html, encoding="utf-8")
    return Path(path)


def _strains(motion: xr.Dataset, layer: str, model: int) -> Iterator[tuple[str, list[hv.Overlay]]]:
    strains = curves_of(motion, "A report", model=model, layer=layer)
    for name in (name for name in inputs.PREFERRED if name in strains):
        target = [polar.bullseye(strains, name)] if inputs.has_bullseye(motion) else []
        yield inputs.name_of(name), [*target, traces.curves(strains, name)]


def _summary(motion: xr.Dataset) -> str:
    facts = [
        f"{key.capitalize()}: {motion.attrs[key]}" for key in ("modality", "view", "method") if key in motion.attrs
    ]
    facts.append(f"{motion.sizes['time']} frames")
    if "whole_cycle" in motion:
        whole = whole_cycles(motion)
        some = f" in {whole.sum()} of {len(whole)} slices" * (not whole.all())
        facts.append(f"Drift removed{some}" if whole.any() else "Drift not removed")
    return " · ".join(facts)


def _player(panels: list[Panel]) -> models.Column:
    """A cine whose frames are all in the page. They bypass HoloViews, which is slow to rebuild each one."""
    figures = [hv.render(panel.draw(0), "bokeh") for panel in panels]
    sources = [renderer.data_source for figure in figures for renderer in figure.renderers]
    clock = panels[0].film["time"]
    frames = [[_columns(*layer) for p in panels for layer in p.arrays(frame).items()] for frame in range(len(clock))]
    labels = [inputs.moment(time, "time") for time in clock]
    slider = widgets.Slider(start=0, end=len(frames) - 1, value=0, title=None, show_value=False, align="center")
    button, caption = widgets.Toggle(label="Play", width=70), widgets.Div(text=labels[0], align="center")
    shown = {"slider": slider, "caption": caption, "sources": sources, "frames": frames, "labels": labels}
    slider.js_on_change("value", models.CustomJS(args=shown, code=_SHOW))
    button.js_on_change("active", models.CustomJS(args={"slider": slider, "button": button}, code=_PLAY))
    return layouts.column(layouts.row(button, slider, caption), layouts.row(figures))


def _columns(layer: str, array: np.ndarray) -> dict[str, Any]:
    return {"image": [array]} if layer == "grey" else dict(zip("xy", array.T.astype(np.float32, "C"), strict=True))
