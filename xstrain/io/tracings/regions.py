"""What every reader of tracings returns, and how named regions become one label image."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import xarray as xr

from xstrain.schema import ATRIUM, CAVITY, MYOCARDIUM, RIGHT_VENTRICLE

Reference = tuple[str, int]  # a DICOM image's UID, and the index of a frame in its file

NESTED = 0.9  # of a region: so much of it lies within another that encloses it
# The first that a name fits decides. None is for parts that the labels have no value for.
NAMES = {
    r"papil|trabec|scar|infarct|refer|exclu|aort|\bra\b|right atri|(\brv|right vent).*(epi|myo|wall)": None,
    r"\brv|right vent": RIGHT_VENTRICLE,
    r"\bla\b|atri": ATRIUM,
    r"epi|outer": MYOCARDIUM,
    r"endo|inner": CAVITY,
    r"myo|wall": MYOCARDIUM,
    r"cavity|blood|pool|lumen|\blv\b|left vent": CAVITY,
}


@dataclass(frozen=True)
class Region:
    """One contour, or one slice of a mask."""

    name: str
    points: np.ndarray | None = None  # (point, [x, y, z]) in LPS mm, in order
    closed: bool = True
    sparse: bool = False  # the points control a smooth curve, and are not a polygon's corners
    mask: xr.DataArray | None = None  # (y, x), with its pose
    value: int | None = None  # where the file numbers its regions
    reference: Reference | None = None  # the image that it was drawn on


def values_of(areas: Mapping[str, float]) -> dict[str, int]:
    """The label value of each contour's name. If none is known, one contour is the cavity, and of two the smaller."""
    fits = {name: [value for pattern, value in NAMES.items() if re.search(pattern, _words(name))] for name in areas}
    if any(found and found[0] for found in fits.values()):
        return {name: found[0] for name, found in fits.items() if found and found[0]}
    if len(areas) > 2 or any(fits.values()):
        raise ValueError(
            f"the names of its contours do not say which is the endocardium: {', '.join(map(repr, areas))}. "
            "Call them 'endo' and 'epi'."
        )
    return {name: value for value, name in enumerate(sorted(areas, key=areas.__getitem__), CAVITY)}


def distinct(names: Mapping[int, str]) -> dict[int, str]:
    """The name of each numbered region, followed by its number where another has the same."""
    uses = Counter(names.values())
    return {number: name if uses[name] == 1 else f"{name} {number}" for number, name in names.items()}


def merged(masks: Mapping[int, np.ndarray]) -> np.ndarray:
    """Masks as one label image. Where they overlap, one that another encloses wins, and otherwise the later."""

    def enclosures(value: int) -> int:
        mask, size = masks[value], masks[value].sum()
        return sum(other.sum() > size and (mask & other).sum() >= NESTED * size for other in masks.values())

    labels = np.zeros(next(iter(masks.values())).shape, np.min_scalar_type(max(masks)))
    for value in sorted(masks, key=enclosures):
        labels[masks[value]] = value
    return labels


def legend(values: Mapping[str, int]) -> str:
    """Which value each region got, for the labels' attributes."""
    return ", ".join(f"{value}: {name}" for name, value in sorted(values.items(), key=lambda item: item[1]))


def _words(name: str) -> str:
    """A name such as "LAEndo_1" as "la endo"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[\W\d_]+", " ", name).lower().strip()
