"""cvi42 workspaces that were exported as XML. Their contours are in the pixels of DICOM images, named by UID."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, parse

import numpy as np

from xstrain.io.tracings.regions import Reference, Region

ENDINGS = (".cvi42wsx", ".xml")
# "sa" and "la" are the short and the long axis.
CONTOURS = {
    "saendocardial": "endocardium",
    "saepicardial": "epicardium",
    "sarvendocardial": "right ventricle",
    "laendocardial": "endocardium",
    "laepicardial": "epicardium",
    "larvendocardial": "right ventricle",
    "lala": "left atrium",
}


def contours(path: Path, images: Mapping[Reference, Any]) -> list[Region]:
    """The contours of the chambers on these images."""
    states = [state for item in parse(path).iter() if _key(item) == "ImageStates" for state in item]
    if not states:
        raise ValueError("it is not a cvi42 workspace with images.")
    regions = [region for state in states if (_key(state), 0) in images for region in _regions(state, images)]
    if not regions:
        raise ValueError(
            "none of its contours is on these DICOM images. Pass their folder as images=. If they were anonymised "
            "after tracing, their UIDs no longer match."
        )
    return regions


def _regions(state: Element, images: Mapping[Reference, Any]) -> Iterator[Region]:
    image = images[reference := (_key(state), 0)]
    for contour in _fields(state).get("Contours", ()):
        kind, fields = _key(contour).removesuffix("Contour"), _fields(contour)
        if (name := CONTOURS.get(kind.removesuffix("Open"))) and len(fields.get("Points", ())) > 2:
            subpixels = [[float(point.findtext(f"{{*}}{axis}") or "") for axis in "xy"] for point in fields["Points"]]
            pixels = np.array(subpixels) / float(fields["SubpixelResolution"].text or "")
            points = (image.position or np.zeros(3)) + (pixels * (image.spacing[::-1] or 1)) @ image.axes[:2]
            on_long_axis = kind.startswith("la") and name.endswith("cardium")
            yield Region(name, points, closed=not (on_long_axis or kind.endswith("Open")), reference=reference)


def _key(item: Element) -> str:
    return next((value for name, value in item.attrib.items() if name.endswith("}key")), "")


def _fields(item: Element) -> dict[str, Element]:
    return {_key(child): child for child in item}
