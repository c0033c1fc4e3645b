"""The loops of the CAMUS data set, whose frame rate and direction are in a file beside them."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from xstrain.io import formats, lazy
from xstrain.io.scan import Choice, Scan, reading

LOOP = re.compile(r"_([24]CH)_half_sequence\.nii(\.gz)?$")
PHASES = {"ED": "end_diastole", "ES": "end_systole"}


def info_of(path: Path) -> Path | None:
    """The .cfg file of a CAMUS loop, or None for any other file."""
    info = path.with_name(f"Info_{found[1]}.cfg") if (found := LOOP.search(path.name)) else None
    return info if info and info.exists() else None


def scan(path: Path, choice: Choice) -> Scan:
    """A loop from end-diastole to end-systole. Some are stored the other way round, and are reversed."""
    stored, info = formats.scan(path, choice), info_of(path) or path
    with reading(info):
        fields, frames = read_info(info, stored.shape[0], "FrameRate")
        if not 1 < (rate := float(fields["FrameRate"])) < 1e4:
            raise ValueError(f"its FrameRate of {rate:g} is not a number of frames a second.")
    steps = {dim: stored.steps[dim] for dim in "yx"} | {"time": 1 / rate}
    loop = replace(stored, dims=("time", "y", "x"), steps=steps, modality="echo")
    if frames["end_diastole"] <= frames["end_systole"]:
        return loop
    return replace(loop, read=partial(_backwards, stored, path), seekable=False)


def read_info(path: Path, count: int, *needed: str) -> tuple[dict[str, str], dict[str, int]]:
    """A .cfg of CAMUS or ACDC as it is written, and the indices of its two phases. It numbers frames from 1."""
    lines = (line.partition(":") for line in path.read_text("utf-8-sig").splitlines())
    fields = {key.strip(): text.strip() for key, _, text in lines if text.strip()}
    if missing := [key for key in (*PHASES, *needed) if key not in fields]:
        raise ValueError(f"it has no line for {' or '.join(missing)}, such as '{missing[0]}: 1'.")
    frames = {phase: int(fields[key]) - 1 for key, phase in PHASES.items()}
    if int(fields.get("NbFrame", count)) != count or not all(0 <= frame < count for frame in frames.values()):
        raise ValueError(f"its ED, ES and NbFrame do not fit the sequence, which has {count} frames.")
    return fields, frames


def _backwards(stored: Scan, path: Path, run: slice) -> np.ndarray:
    return lazy.read(stored, path)[::-1][run]
