"""Pseudonyms for patients' folders, whose names may be real names or record numbers. The key is kept apart."""

import csv
import os
from collections.abc import Collection
from pathlib import Path

from xstrain.cohort.study import digest
from xstrain.io.atomic import drafts
from xstrain.io.places import Location, Place

HEADER = ["subject", "folder"]
PREFIX = "subject-"
TEXT = '="{}"'  # keeps a spreadsheet from dropping a record number's zeros, or running a name as a formula


def key_path(key: Location | None, location: Location | Place) -> Path:
    """Where the key lies: by default beside the store, as `study.key.csv` for `study.zarr`."""
    store = Place.of(location)
    if key is None and not store.local:
        raise ValueError("A store at a URL needs key=, the local file that is to hold its pseudonyms.")
    path = Path(store.path.removesuffix(".zarr") + ".key.csv") if key is None else Path(key).expanduser().absolute()
    if store.local and path.resolve().is_relative_to(Path(store.path).resolve()):
        raise ValueError("The key must be kept outside the store, which is made to be shared.")
    return path


def read_key(path: Path) -> dict[str, str]:
    """The pseudonym of each folder."""
    if not path.exists():
        return {}
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        header, *lines = [*filter(None, csv.reader(file))] or [[]]
    if header != HEADER or any(len(line) != len(HEADER) for line in lines):
        raise ValueError(f"{path} is not a key of pseudonyms, with the columns subject and folder. Choose another key.")
    return {_plain(folder): subject for subject, folder in lines}


def assign(folders: Collection[str], path: Path, given_out: Collection[str]) -> dict[str, str]:
    """The key, extended by any new folders. It must explain every pseudonym that the store has `given_out`."""
    key = read_key(path)
    if set(given_out) - set(key.values()):
        raise FileNotFoundError(
            f"This store's pseudonyms are not in {path}. Restore that key or name it with key=; "
            "new pseudonyms would mix the patients up."
        )
    new = sorted(set(folders) - key.keys(), key=digest)  # so that the numbers do not follow the alphabet
    numbers = [subject.removeprefix(PREFIX) for subject in key.values()]
    last = max((int(number) for number in numbers if number.isdecimal()), default=0)
    key |= {folder: f"{PREFIX}{number:04}" for number, folder in enumerate(new, last + 1)}
    if new:
        with drafts([path], overwrite=True) as (draft,):
            private = os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600)
            with os.fdopen(private, "w", encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
                csv.writer(file).writerows([HEADER, *([subject, _quoted(folder)] for folder, subject in key.items())])
    return key


def _quoted(folder: str) -> str:
    return TEXT.format(folder.replace('"', '""'))


def _plain(cell: str) -> str:
    return cell[2:-1].replace('""', '"') if cell.startswith('="') and cell.endswith('"') else cell
