"""The settings of one exam, as they are typed in a table's cell or on the command line."""

import json
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xstrain.geometry.terms import LAYERS, MODELS, RADIALS
from xstrain.schema import CHAMBERS, MODALITIES, VIEWS
from xstrain.tracking.methods import METHODS

TRACINGS = ("labels", "second_labels")
FILES = ("sequence", *TRACINGS)

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def number(text: str) -> float:
    """With a decimal point or a decimal comma. No setting reaches a thousand, so neither groups digits."""
    value = float(text.replace(",", ".").replace("−", "-"))
    if not math.isfinite(value):
        raise ValueError(text)
    return value


def whole(text: str) -> int:
    if not (value := number(text)).is_integer():
        raise ValueError(text)
    return int(value)


def flag(text: str) -> bool:
    return _FLAGS[text.lower()]


def point(text: str) -> dict[str, float]:
    pairs = [item.split("=") for item in re.split(r"[\s,;]+(?=[xyz]\s*=)", text.lower())]
    return {name.strip(): number(value) for name, value in pairs}


def several(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """One value, or a list with spaces between."""

    def parse_all(text: str) -> Any:
        values = [parse(item.rstrip(",")) for item in text.split()]
        return values[0] if len(values) == 1 else values

    return parse_all


def _labels(text: str) -> Any:
    return None if text.lower() == "none" else several(whole)(text.replace(",", " "))


def _spacing(text: str) -> Any:
    return point(text) if "=" in text else several(number)(text)


def _words(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def _levels(text: str) -> Any:
    words = _words(text)
    return words[0] if len(words) == 1 else [None if word == "none" else word for word in words]


def _series(text: str) -> Any:
    """An array's name may hold anything, so only whole numbers are taken for rows."""
    return _labels(text) if re.fullmatch(r"\d+([ ,]+\d+)?", text) else text


@dataclass(frozen=True)
class SettingSpec:
    step: str  # the stage of the analysis that takes it
    parse: Callable[[str], Any]
    meaning: str


def _choice(step: str, values: Iterable[Any], remark: str) -> SettingSpec:
    """One of a few values. A slip is caught here, rather than in every subject after its tracking."""
    named = {str(value): value for value in values}
    *others, last = named
    return SettingSpec(step, lambda text: named[text.lower()], f"{', '.join(others)} or {last}{remark}")


SETTINGS = {
    "modality": _choice("open", MODALITIES, ", if the file does not say"),
    "spacing": SettingSpec("open", _spacing, "mm, in place of the file's: one number, '[z] y x', or such as 'z=8'"),
    "frame_time": SettingSpec("open", several(number), "seconds between frames, in place of the file's"),
    "series": SettingSpec("open", _series, "a series' row or description, two rows of line tags, or an array's name"),
    "dims": SettingSpec("open", _words, "the file's axes, slowest first, such as 'y x time'"),
    "blank": SettingSpec("open", flag, "yes (default) or no: whether to keep only the sector of an ultrasound screen"),
    "first_frame": SettingSpec("frames", whole, "the first frame to use, counting from 0"),
    "last_frame": SettingSpec("frames", whole, "the last frame to use"),
    "reverse": SettingSpec("frames", flag, "yes or no: whether the frames are stored backwards"),
    "frame": SettingSpec("frames", whole, "the frame that the labels were drawn on, or else end-diastole"),
    "second_frame": SettingSpec("frames", whole, "the frame that the second labels were drawn on"),
    "end_systolic_frame": SettingSpec("frames", whole, "end-systole, in place of the smallest cavity's frame"),
    "model": SettingSpec("draw", str, "fine-tuned networks, in place of those that ship with xstrain"),
    "labels_series": SettingSpec("labels", str, "the labels' array, in a file that holds several"),
    "view": _choice("anatomy", VIEWS, " (default: recognised in the images)"),
    "cavity": SettingSpec("anatomy", _labels, "the cavity's label values (default 1), or none"),
    "myocardium": SettingSpec("anatomy", _labels, "the wall's label values (default 2)"),
    "right_ventricle": SettingSpec("anatomy", _labels, "the right ventricle's label values"),
    "level": SettingSpec("anatomy", _levels, "basal, mid or apical; for a stack, one of them or none for each slice"),
    "anterior_insertion": SettingSpec("anatomy", point, "a point in mm, such as 'x=40.2 y=31'"),
    "inferior_insertion": SettingSpec("anatomy", point, "a point in mm, such as 'x=40.2 y=31'"),
    "left_wall": SettingSpec("anatomy", point, "a point, such as 'x=40.2 y=31', on the wall shown left by convention"),
    "apex": SettingSpec("anatomy", point, "a point at the endocardial apex, such as 'x=40.2 y=31'"),
    "mirrored": SettingSpec("anatomy", flag, "yes or no: whether a long-axis view is the convention's mirror image"),
    "chamber": _choice("anatomy", CHAMBERS, " (default lv, with la where the wall is drawn automatically)"),
    "thickness": SettingSpec("anatomy", number, "mm of wall to grow around labels that have only a cavity"),
    "directions": _choice("anatomy", RADIALS, " (default distance)"),
    "borders": SettingSpec("track", flag, "yes (default) or no: whether tracking also follows the networks' borders"),
    "method": _choice("track", METHODS, " (default wall)"),
    "drift": SettingSpec(
        "track", lambda text: "auto" if text.lower() == "auto" else flag(text), "auto (default), yes or no"
    ),
    "segment_model": _choice("measure", MODELS, " segments (default 17)"),
    "layer": _choice("measure", LAYERS, " (default wall)"),
}


def parsed(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings with their text turned into values, and NumPy's values into Python's."""
    values = {}
    for name, given in settings.items():
        if name not in SETTINGS:
            raise ValueError(f"Unknown setting {name!r}; choose from {', '.join(SETTINGS)}.")
        if given is None and name != "cavity":  # only there is None not the default
            continue
        value = given.tolist() if hasattr(given, "tolist") else given
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        try:
            # A column of whole numbers turns to floats if any cell is empty, and is then saved as 3.0 or 3,0.
            text = re.sub(r"^(\d+)[.,]0+$", r"\1", str(value).strip())
            values[name] = SETTINGS[name].parse(text) if isinstance(value, str | int | float) else value
        except (ValueError, KeyError):
            raise ValueError(f"Cannot read {name} from {given!r}. Expected {SETTINGS[name].meaning}.") from None
    return values


def checked_options(options: Mapping[str, Any] | None) -> dict[str, Any]:
    """The tracking method's own settings, if they can be recorded."""
    options = dict(options or {})
    if misplaced := sorted(SETTINGS.keys() & options.keys()):
        raise ValueError(f"Pass {misplaced[0]}= by itself. options= is for the tracking method's own settings.")
    return recordable(options)


def shared_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a whole cohort, as any worker can use them."""
    values = recordable(parsed(settings))
    return values | ({"model": str(Path(values["model"]).expanduser().absolute())} if "model" in values else {})


def recordable(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings, if JSON can hold them."""
    try:
        json.dumps(settings)
    except TypeError as error:
        raise TypeError(f"Settings are recorded as JSON, so use numbers, text, lists and dicts. {error}.") from None
    return settings


def for_step(settings: Mapping[str, Any], step: str) -> dict[str, Any]:
    """The keyword arguments of one step."""
    names = (name for name, spec in SETTINGS.items() if spec.step == step and name in settings)
    return {name.removeprefix("segment_"): settings[name] for name in names}
