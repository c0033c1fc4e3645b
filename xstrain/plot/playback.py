"""A loop as `player.js` plays it: compressed images and SVG paths, frame by frame."""

from typing import Any

import numpy as np
import xarray as xr
from PIL import Image

from xstrain.coordinates import UNCALIBRATED, units
from xstrain.plot import colours
from xstrain.plot.panels import Panel
from xstrain.web import encoding

UNTIMED_RATE = 15  # frames a second, at which a loop without frame times is shown
_PIXELS = 60e6  # in all frames together; a longer loop is shown smaller
_COARSE = 160**2  # pixels, below which an image is enlarged on the screen, so that its compression would show
_UNITS = 1000  # along a plane's longer side, so that lines need no decimals


def seconds(clock: xr.DataArray) -> tuple[np.ndarray, float]:
    """When each frame is shown, from the first, and when the loop starts again."""
    times = clock.values - clock.values[0]
    times = times / UNTIMED_RATE if units(clock, "time") in UNCALIBRATED else times
    return times, float(times[-1] + (np.median(np.diff(times)) if len(times) > 1 else 1))


def captions(clock: xr.DataArray) -> list[str]:
    """Each frame's index, as `frame=` counts it, and its time if that is known."""
    timed = units(clock, "time") not in UNCALIBRATED
    return [f"Frame {frame}" + f" · {time:.2f} s" * timed for frame, time in enumerate(clock.values)]


def encoded(panels: list[Panel]) -> tuple[dict[str, Any], list[list[dict[str, str]]]]:
    """The loop's clock and images, and apart from them its lines, which a correction changes."""
    clock = panels[0].images["time"]
    times, duration = seconds(clock)
    shrink = min(1, np.sqrt(_PIXELS / sum(panel.images.size for panel in panels)))
    planes, lines = [], []
    for panel in panels:
        images, paths = [], []
        for frame in range(len(clock)):
            overlays = panel.overlays(frame)
            images.append(_images(panel, frame, overlays.pop("strain", None), shrink))
            paths.append(_paths(panel, overlays))
        planes.append({"title": panel.title, "size": _size(panel), "images": images})
        lines.append(paths)
    loop = {"seconds": times.round(5).tolist(), "duration": duration, "captions": captions(clock), "planes": planes}
    return loop, lines


def outlines(panel: Panel) -> list[dict[str, str]]:
    """The lines alone, of one plane."""
    return [_paths(panel, panel.overlays(frame)) for frame in range(panel.images.sizes["time"])]


def still(panel: Panel, frame: int, shrink: float) -> dict[str, Any]:
    """One frame of one plane, at `shrink` times its resolution."""
    (image,) = _images(panel, frame, None, shrink)
    return {"size": _size(panel), "image": image, "lines": _paths(panel, panel.overlays(frame))}


def _size(panel: Panel) -> list[float]:
    return list((panel.extent[::-1] * _UNITS / panel.extent.max()).round(1).tolist())


def _images(panel: Panel, frame: int, strains: np.ndarray | None, shrink: float) -> list[str]:
    grey = Image.fromarray(panel.image(frame))
    images = [grey.resize((round(shrink * grey.width) or 1, round(shrink * grey.height) or 1), Image.Resampling.BOX)]
    if strains is not None and panel.appearance.strain:
        images.append(Image.fromarray(colours.signed(strains, panel.appearance.strain.limits[1])))
    quality = 90 if shrink == 1 and grey.width * grey.height < _COARSE else 70
    return [encoding.image_url(image, quality) for image in images]


def _paths(panel: Panel, overlays: dict[str, np.ndarray]) -> dict[str, str]:
    corner, zoom = encoding.image_box(panel.grid)[:2], _UNITS / panel.extent.max()
    return {name: encoding.svg_path(zoom * (points - corner), 0) for name, points in overlays.items()}
