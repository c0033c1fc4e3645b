"""3D Slicer's layered segmentations and its markups."""

import csv
import json
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from xstrain.io import lazy
from xstrain.io.scan import Scan, needing
from xstrain.io.tracings.regions import Region, distinct, legend, merged

MARKUPS = (".json", ".fcsv")
TO_LPS = {"LPS": (1, 1, 1), "1": (1, 1, 1), "RAS": (-1, -1, 1), "0": (-1, -1, 1)}  # old .fcsv files number them


def without_layers(scan: Scan, path: Path) -> tuple[Scan, dict[str, str]]:
    """A .seg.nrrd file as one label image, and its legend as an attribute. Any other NRRD file stays as it is.

    Slicer puts segments that overlap in layers, each of which counts from 1. Such segments are numbered in order.
    """
    with needing("itk"):
        import nrrd
    header = nrrd.read_header(str(path))
    indices = sorted({int(found[1]) for key in header if (found := re.match(r"Segment(\d+)_", key))})
    if not indices:
        return scan, {}
    places = [(int(header.get(f"Segment{n}_Layer", n)), int(header.get(f"Segment{n}_LabelValue", 1))) for n in indices]
    values = [value for _, value in places]
    values = values if len(set(values)) == len(values) else [n + 1 for n in indices]
    names = {value: header.get(f"Segment{n}_Name", "Segment") for n, value in zip(indices, values, strict=True)}
    if "time" in scan.dims:
        sizes = {dim: size for dim, size in scan.sizes.items() if dim != "time"}
        read = partial(_merged_layers, scan, path, dict(zip(values, places, strict=True)))
        scan = replace(scan, dims=tuple(sizes), shape=tuple(sizes.values()), dtype=np.dtype(np.int32), read=read)
    return scan, {"legend": legend({name: value for value, name in distinct(names).items()})}


def curves(path: Path) -> list[Region]:
    """The curves of a markups file, or else its list of points as one closed curve."""
    markups = _markups(path)
    chosen = [markup for markup in markups if markup["type"].endswith("Curve")] or markups
    stem = path.stem.removesuffix(".mrk")
    return [
        Region(
            markup.get("name") or (stem if len(chosen) == 1 else f"{stem} {number}"),
            np.array([position for _, position in _points(markup)]).reshape(-1, 3),
            closed=markup["type"] != "Curve",
            sparse=markup.get("curveType") != "linear",
        )
        for number, markup in enumerate(chosen, 1)
    ]


def landmarks(path: Path) -> dict[str, np.ndarray]:
    """The points of a markups file in LPS mm, by their labels."""
    points = [point for markup in _markups(path) for point in _points(markup)]
    if len(dict(points)) < len(points):
        raise ValueError("several of its points have one label. Give each its own.")
    return dict(points)


def _merged_layers(scan: Scan, path: Path, places: dict[int, tuple[int, int]], run: slice) -> np.ndarray:
    layers = np.moveaxis(lazy.read(scan, path).reshape(scan.shape), scan.dims.index("time"), 0)
    return merged({value: layers[layer] == stored for value, (layer, stored) in places.items()})[run]


def _markups(path: Path) -> list[dict[str, Any]]:
    text = path.read_text("utf-8-sig")
    if path.suffix.lower() == ".json":
        content = json.loads(text)
        if not isinstance(content, dict) or not content.get("markups"):
            raise ValueError("it is JSON, but holds no markups of 3D Slicer.")
        return content["markups"]
    system = re.search(r"^# CoordinateSystem = (\w+)", text, re.MULTILINE)
    rows = csv.reader(line for line in text.splitlines() if line.strip() and not line.startswith("#"))
    points = [{"label": row[11], "position": [*map(float, row[1:4])]} for row in rows]
    return [{"type": "Fiducial", "coordinateSystem": system[1] if system else "RAS", "controlPoints": points}]


def _points(markup: dict[str, Any]) -> list[tuple[str, np.ndarray]]:
    signs = np.array(TO_LPS[markup.get("coordinateSystem", "LPS")])
    placed = (point for point in markup.get("controlPoints", ()) if point.get("positionStatus", "defined") == "defined")
    return [(point.get("label") or str(n), signs * point["position"]) for n, point in enumerate(placed, 1)]
