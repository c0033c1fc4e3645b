"""A sequence that has a file for each frame."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from xstrain.io import formats, lazy
from xstrain.io.scan import Choice, Scan, warn

FEWEST_FILES = 4  # for numbered files in a folder to be frames, and not such as end-diastole and end-systole
NUMBER = re.compile(r"\d+(?=\D*$)")  # the last in a name, before its ending
ENDING = re.compile(r"(\.nii)?\.\w+$")


def scan(paths: Sequence[Path], choice: Choice) -> Scan:
    """Images or volumes on one grid, joined along time."""
    paths = _in_order(paths)
    scans = [formats.scan(path, choice) for path in paths]
    first = scans[0]
    for path, other in zip(paths, scans, strict=True):
        if other.sizes.get("time", 1) > 1:
            raise ValueError(f"{path.name} is a sequence of its own, not one frame. Open each file apart.")
        if not _same_grid(first, other):
            raise ValueError(
                f"{path.name} has another size, spacing or position than {paths[0].name}, so is no frame of it."
            )
    sizes = {"time": len(paths)} | {dim: size for dim, size in first.sizes.items() if dim != "time"}
    return replace(
        first,
        dims=tuple(sizes),
        shape=tuple(sizes.values()),
        dtype=np.result_type(*(other.dtype for other in scans)),
        read=partial(_read, list(zip(scans, paths, strict=True))),
        seekable=True,
        steps={dim: step for dim, step in first.steps.items() if dim != "time"},
        times=None,
    )


def numbered(paths: Iterable[Path]) -> list[list[Path]]:
    """The sets of files that differ only in a number, in its order."""
    groups = defaultdict(list)
    for path in paths:
        if (number := _number(path)) is not None:
            groups[path.parent, _pattern(path)].append((number, path))
    runs = (sorted(group) for group in groups.values() if len(group) >= FEWEST_FILES)
    return [[path for _, path in run] for run in runs]


def scan_complete(paths: Sequence[Path], choice: Choice) -> Scan:
    """The same for numbered files that were found in a folder, which must have no gap among them."""
    steps = np.diff([_number(path) or 0 for path in paths])
    if steps.max() > 1.5 * steps.min():
        raise ValueError(
            f"a frame is missing after {paths[int(steps.argmax())].name}. Restore it, or pass a list of the files."
        )
    return scan(paths, choice)


def _number(path: Path) -> int | None:
    found = NUMBER.search(ENDING.sub("", path.name))
    return int(found[0]) if found else None


def _pattern(path: Path) -> tuple[str, str]:
    return NUMBER.sub("", ENDING.sub("", path.name)), path.suffix


def _in_order(paths: Sequence[Path]) -> Sequence[Path]:
    """`glob` gives any order, and `sorted` puts frame 10 before frame 2. A reversed or rolled order is meant."""
    runs = numbered(paths)
    if len(runs) != 1 or len(runs[0]) != len(paths):
        return paths
    rises = np.diff([runs[0].index(path) for path in (*paths, paths[0])]) > 0
    if min(rises.sum(), (~rises).sum()) <= 1:
        return paths
    warn("The files were not listed in the order of their numbers, and are put in it.")
    return runs[0]


def _same_grid(one: Scan, other: Scan) -> bool:
    def numbers(scan: Scan) -> list[float]:
        return [*(scan.steps.get(dim, 0) for dim in "zyx"), *(np.eye(4) if scan.pose is None else scan.pose).ravel()]

    return one.sizes == other.sizes and np.allclose(numbers(one), numbers(other), atol=1e-2)


def _read(frames: list[tuple[Scan, Path]], run: slice) -> np.ndarray:
    return np.stack([lazy.read(scan, path) for scan, path in frames[run]])
