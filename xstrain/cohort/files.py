"""A subject's files: telling that they have changed, and keeping their names out of a store."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from xstrain.io.places import Place

LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")  # merely looking at a folder writes these
SHORTEST_NAME = 4  # a file called 12 names no one, and would be taken for any 12 in a message
_DETACHED = re.compile(rb"^(?:ElementDataFile\s*=|data ?file:)\s*(.+?)\s*$", re.MULTILINE)
_CONTENTS = re.compile(r"(?<=with series=).+", re.DOTALL)  # a reader's list of a file's arrays or described series


def stamp(location: str) -> list[Any]:
    """What changes when an input does, without reading its pixels."""
    place = Place.of(location)
    if place.local:
        first = Path(place.path)
        files = [file for file in _parts(first) if file == first or file.is_file()]  # the reader reports lost pixels
        files = [file for file in files if file == first or file.name not in LITTER]
        stamps: list[Any] = [(str(file), (status := file.stat()).st_size, status.st_mtime_ns) for file in files]
    else:
        stamps = [place.fs.ukey(path) for path in place.fs.find(place.path)]
    if not stamps:  # as is a mount point without its drive
        raise FileNotFoundError(f"There is no store at {place}." if not place.local else f"{place} is empty.")
    return stamps


def anonymous(text: str, locations: Mapping[str, str], contents: Mapping[str, str]) -> str:
    """A message without the names of files or of what they hold, which often include a patient's."""
    text = _CONTENTS.sub(".", text)
    paths = dict[str, str]()
    names = {re.escape(name): f"<{role}>" for role, name in contents.items() if len(name) >= SHORTEST_NAME}
    paths |= {repr(name): f"<{role}>" for role, name in contents.items()}
    for role, location in locations.items():
        spellings, parts = [location], []
        with suppress(OSError, ValueError, ImportError):  # which the message is likely about
            place = Place.of(location)
            spellings += [str(place), place.path]
            parts = _parts(Path(location))
        for path in (*spellings, *map(str, parts)):
            paths |= dict.fromkeys((path, repr(path)[1:-1]), f"<{role}>")
        inner = {folder for part in parts for folder in part.parents if folder.is_relative_to(location)}
        names |= {re.escape(part.name): f"<{role}>" for part in parts if len(part.name) >= SHORTEST_NAME}
        names |= {rf"{re.escape(folder.name)}(?=[/\\]|$)": f"<{role}>" for folder in inner}
        names[rf"{re.escape(Path(location).stem)}\.\w[\w.]*"] = f"<{role}>"
    for path in sorted(paths, key=len, reverse=True):
        text = text.replace(path, paths[path])
    for name in sorted(names, key=len, reverse=True):
        text = re.sub(rf"(?<![\w<]){name}(?![\w>])", names[name], text)
    return text


def _parts(path: Path) -> list[Path]:
    """The files of a folder; or a file, and those that it keeps its pixels in."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*") if file.is_file())
    if path.suffix.lower() not in (".mhd", ".nhdr"):
        return [path]
    with path.open("rb") as header:
        return [path, *(path.parent / found.decode() for found in _DETACHED.findall(header.read(2**16)))]
