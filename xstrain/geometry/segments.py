"""The American Heart Association's segments (Cerqueira et al., Circulation 105:539, 2002)."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import xarray as xr

from xstrain.geometry.terms import LEVELS, MODELS
from xstrain.options import choose
from xstrain.schema import CHAMBERS, chamber_of

_TURN = np.arange(361)
_SIX = ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
_FOUR = ("anterior", "septal", "inferior", "lateral")


def segment_names(model: int = 17, chamber: str = "lv") -> dict[int, str]:
    """The name of each segment number in the model of 16, 17 or 18 segments.

    Parameters
    ----------
    model
        16, 17 or 18.
    chamber
        `"rv"` gives the thirds of the right ventricle's free wall instead.

    Returns
    -------
    dict
        From numbers, which start at 1, to names.

    Examples
    --------
    >>> segment_names()[9]
    'mid inferoseptal'
    """
    choose("model", model, MODELS)
    if CHAMBERS[chamber].free_wall_only:
        return {n: f"{level} free wall" for n, level in enumerate(LEVELS, 1)}
    rings = zip(LEVELS, (_SIX, _SIX, _SIX if model == 18 else _FOUR), strict=True)
    names = [f"{level} {wall}" for level, walls in rings for wall in walls] + ["apex"] * (model == 17)
    return dict(enumerate(names, 1))


def segment_map(anatomy: xr.Dataset, model: int = 17) -> xr.DataArray:
    """The segment number at each node of an anatomy or a motion.

    The models of 16 and 18 segments have no cap: their apical segments meet at the tip.

    Parameters
    ----------
    anatomy
        One whose orientation, and in a short-axis slice whose level, is known.
    model
        16, 17 or 18.

    Returns
    -------
    xarray.DataArray
        On the anatomy's grid. Outside the wall, it is the segment of the nearest wall.

    Examples
    --------
    >>> labels = xstrain.phantom.simulate("cine", "a4c", frames=2).labels
    >>> int(segment_map(xstrain.anatomy(labels, view="a4c", mirrored=False), model=16).max())
    16
    """
    choose("model", model, MODELS)
    if "aha" not in anatomy:
        raise ValueError(f"This anatomy has no segments. {_missing(anatomy)} Global strain needs no segments.")
    aha = anatomy["aha"]
    if model == 17 or not chamber_of(anatomy).aha_segments:
        return aha
    height, angle = (anatomy[name].transpose(*aha.dims).values for name in ("height", "angle"))
    return aha.copy(data=numbers(height, angle, model))


def level_height(level: object) -> float:
    """The height of a short-axis level, or NaN for None."""
    if level is not None and not (isinstance(level, str) and level in LEVELS):
        raise ValueError(f'level must be "basal", "mid" or "apical", not {level!r}.')
    return np.nan if level is None else LEVELS[level]


def field(fields: Mapping[str, np.ndarray], chamber: str) -> dict[str, np.ndarray]:
    """The variable `aha`, if an anatomy's other fields settle it."""
    height, free_wall = fields["height"], CHAMBERS[chamber].free_wall_only
    if np.isnan(height.flat[0]) or not (free_wall or "angle" in fields):
        return {}
    if free_wall:
        return {"aha": (thirds(height).clip(0, 2) + 1).astype(np.uint8)}
    return {"aha": numbers(height, fields["angle"])}


def numbers(height: np.ndarray, angle: np.ndarray, model: int = 17) -> np.ndarray:
    """The left-ventricular segment at each height and angle."""
    return _table(model).take(thirds(height) * _TURN.size + angle.astype(np.intp))


@cache
def _table(model: int) -> np.ndarray:
    """The segment of each third and whole degree."""
    six = (_TURN // 60 + 1) % 6 + 1
    apical = six + 12 if model == 18 else (_TURN + 75) // 90 % 4 + 13
    return np.array([six, six + 6, apical, np.full_like(six, 17) if model == 17 else apical], np.uint8)


def thirds(height: np.ndarray) -> np.ndarray:
    """0 for basal, 1 for mid, 2 for apical and 3 for the cap."""
    return (3 * height).clip(0, 3).astype(np.intp)


def _missing(anatomy: xr.Dataset) -> str:
    view, chamber = anatomy.attrs.get("view"), chamber_of(anatomy)
    if view is None:
        return "Pass an anatomy to track()."
    if not (chamber.aha_segments or chamber.free_wall_only):
        return f"The {chamber.title} is measured as one wall."
    needs = []
    if "angle" not in anatomy and chamber.aha_segments:
        both = "anterior_insertion= and inferior_insertion="
        needs.append(both if view in ("3d", "sax") else "left_wall=, right_ventricle= or mirrored=")
    if anatomy["height"].isnull().all():
        each = ' for each slice (or apex={"z": ...}, if the stack starts at the base)' * ("z" in anatomy.dims)
        needs.append(f'level="basal", "mid" or "apical"{each}')
    return f"Pass {', and '.join(needs)} to xstrain.anatomy()."
