"""What the images do not determine, and values that no heart has. Both are withheld."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from xstrain.coordinates import space_dims
from xstrain.measures.definitions import INDICES

TRACKING_METHODS = ("wall", "demons", "information", "harp", "ggcs", "ggs", "custom")  # other motions were given
THICK = 3.0  # times the pixels' width: such slices do not show motion through them
LARGEST_VOLUME = 1000.0  # mL
SMALLEST_VOLUME = 0.002  # mL: a tenth of a mouse's end-systolic volume
LARGEST_AREA = 150.0  # cm² in one slice
HEART_RATES = (15.0, 300.0)  # a minute, in a heart of human size
FASTEST_SMALL_HEART = 900.0  # a minute
LONGEST_SYSTOLE = 1.0  # s

NO_TWIST = (
    "Cine shows the wall's borders, and not its turning between them, so there is no rotation or twist. "
    "Measure them in tagged MRI or echo."
)
NO_LONG_AXIS = (
    "Thick slices do not show the wall's motion through them, so there is no longitudinal or area strain. "
    "Measure it in long-axis views."
)
_SIZE_UNITS, _TIME_UNITS = ("mL", "cm²", "mm", "g", "deg/cm"), ("s", "1/s", "1/min", "deg/s")


def is_tracked_cine(motion: xr.Dataset) -> bool:
    """Whether the motion was found in cine, whose muscle has no texture."""
    return motion.attrs.get("modality") == "cine" and _is_tracked(motion)


def has_thick_slices(motion: xr.Dataset) -> bool:
    """Whether a stack of MRI slices was tracked as a volume."""
    if len(space_dims(motion)) < 3 or motion.attrs.get("modality") == "echo" or not _is_tracked(motion):
        return False
    spacing = np.asarray(motion.attrs.get("label_spacing", [1.0]))
    return bool(spacing.max() >= THICK * spacing.min())


def possible(
    row: dict[str, float], attrs: Mapping[Any, Any], systole: float = np.nan
) -> tuple[dict[str, float], list[str]]:
    """The row without what follows from an impossible spacing or clock, and notes on that. `systole` is in seconds."""
    notes, wrong = [], tuple[str, ...]()
    volumes = [value for name, value in row.items() if name.endswith(("end_diastolic_volume", "maximum_volume"))]
    largest = np.fmax.reduce(volumes, initial=np.nan)
    area = 0 if volumes else row.get("end_diastolic_area", 0)  # a stack adds up its slices' areas
    if largest > LARGEST_VOLUME or largest < SMALLEST_VOLUME or area > LARGEST_AREA:
        wrong += _SIZE_UNITS
        notes.append("No heart has this size, so volumes and lengths are withheld. Check the pixel spacing.")

    rate, human = row.get("heart_rate", np.nan), attrs.get("heart_scale", 0) > 0.5
    if rate < HEART_RATES[0] or rate > (HEART_RATES[1] if human else FASTEST_SMALL_HEART) or systole > LONGEST_SYSTOLE:
        wrong += _TIME_UNITS
        notes.append(
            f"No heart beats this {'fast' if rate > HEART_RATES[1] else 'slowly'}, so the heart rate, strain rates "
            "and delays are withheld. Check the frame times, and that the video was not slowed."
        )
    withheld = {name for name in row if INDICES[name].units in wrong} - {"end_systole"}
    if negative := {name for name in row if name.endswith(("_fraction", "area_change")) and row[name] < 0}:
        withheld |= negative | ({"stroke_volume"} if "ejection_fraction" in negative else set())
        cavity = "right ventricle" if negative == {"rv_ejection_fraction"} else "cavity"
        notes.append(f"The {cavity} does not empty between the chosen frames. Check its outline, and their times.")
    return {name: np.nan if name in withheld else value for name, value in row.items()}, notes


def _is_tracked(motion: xr.Dataset) -> bool:
    return motion.attrs.get("method") in TRACKING_METHODS or "uncertainty" in motion
