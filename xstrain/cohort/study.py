"""A cohort's store. The layout is in docs/storage.md.

A result is named by a hash of all that it depends on, and never changes once it is there. So runs need no locks:
whoever finishes a result first has written what any other would have.
"""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xstrain.io import store
from xstrain.io.atomic import DRAFT, drafts
from xstrain.io.places import METADATA, Location, Place

Record = dict[str, Any]

SUBJECTS, REVIEWS = "subjects", "reviews"
EARLIER_RESULTS = 1  # kept beside a subject's current one, in case their settings return
WRITE_ATTEMPTS = 5


def digest(content: Any) -> str:
    """A name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Study:
    root: Place

    @classmethod
    def open(cls, location: Location, storage_options: dict[str, Any] | None = None) -> "Study":
        root = Place.of(location, storage_options)
        if (attributes := root.attributes()) is None and not root.names():
            raise FileNotFoundError(f"There is no store at {root}.")
        if store.checked_kind(root, attributes or {}) != "cohort":
            raise store.StoreError(f"{root} exists, but it is not a cohort's store. Choose another name.")
        return cls(root)

    @classmethod
    def create(cls, location: Location, storage_options: dict[str, Any] | None = None) -> "Study":
        """Open a store for writing, or start one where there is nothing."""
        root = Place.of(location, storage_options)
        if all(name.startswith((DRAFT, METADATA + DRAFT)) for name in root.names()):
            root.describe(store.stamp("cohort"))
        study = cls.open(location, storage_options)
        study.upgrade()
        return study

    def upgrade(self) -> None:
        """Mark a store as of today's format before writing to it, so that older versions refuse it."""
        stamp = store.stamp("cohort")
        if (self.root.attributes() or {})["xstrain_format"] != stamp["xstrain_format"]:
            self.root.describe(stamp)
        for group in (SUBJECTS, REVIEWS):
            if (self.root / group).attributes() is None:
                (self.root / group).describe({})

    def roster(self) -> dict[str, Any]:
        """Who is in the cohort, with their covariates, as the last run listed them. Format 1 has none."""
        return (self.root / "roster").attributes() or {}

    def enrol(self, roster: dict[str, Any]) -> None:
        if self.roster() != roster:
            (self.root / "roster").describe(roster)

    def file(self, subject: str, key: str, group: str = SUBJECTS) -> Place:
        """Where a subject's result lies, or its reviewer's tracings."""
        return self._entry(subject, group) / f"{key}.zip"

    def keep(self, place: Place, content: bytes) -> None:
        """Write a file, which appears whole or not at all."""
        if not place.local:
            place.fs.pipe_file(place.path, content)
            return
        for attempts_left in reversed(range(WRITE_ATTEMPTS)):
            try:
                with drafts([Path(place.path)], overwrite=True) as (draft,):
                    draft.write_bytes(content)
                return
            except FileNotFoundError:  # another run swept the draft away
                if not attempts_left:
                    raise

    def prune(self, subject: str, key: str | None, group: str = SUBJECTS, spared: int = EARLIER_RESULTS) -> None:
        """Delete a subject's other files but for the newest few, one of which may be another run's current one."""
        folder = self._entry(subject, group)
        others = [folder / name for name in folder.names() if name.endswith(".zip") and name != f"{key}.zip"]
        with suppress(FileNotFoundError):
            for place in sorted(others, key=lambda place: place.fs.modified(place.path), reverse=True)[spared:]:
                place.fs.rm_file(place.path)

    def record(self, subject: str, group: str = SUBJECTS) -> Record | None:
        """What last became of a subject, or its review."""
        return self._entry(subject, group).attributes()

    def note(self, record: Record, group: str = SUBJECTS) -> None:
        if self.record(record["subject"], group) != record:
            self._entry(record["subject"], group).describe(record)

    def forget(self, subject: str, group: str) -> None:
        self._entry(subject, group).remove()

    def records(self, subjects: Iterable[str] | None = None, group: str = SUBJECTS) -> list[Record]:
        """Those of some subjects, or of all in the order of their IDs."""
        folder = self.root / group
        names = [name for name in folder.names() if "." not in name] if subjects is None else map(digest, subjects)
        paths = [(folder / name / METADATA).path for name in names]
        records = []
        for content in self.root.fs.cat_ranges(paths, None, None, on_error="return"):  # at once, where it can
            if not isinstance(content, Exception):
                records.append(json.loads(content)["attributes"])
            elif not isinstance(content, FileNotFoundError):
                raise content
        return sorted(records, key=lambda record: record["subject"]) if subjects is None else records

    def sweep(self) -> None:
        """Remove the drafts that killed runs left. A run that is still writing one of them starts it again."""
        self.root.fs.invalidate_cache(self.root.path)
        for path in self.root.fs.find(self.root.path, maxdepth=3, withdirs=True):
            inner = path.removeprefix(f"{self.root.path}/")
            if DRAFT in inner.rpartition("/")[2]:
                (self.root / inner).remove()

    def _entry(self, subject: str, group: str) -> Place:
        """IDs may hold slashes, or differ only in case, so they cannot be file names."""
        return self.root / group / digest(subject)


def exists(place: Place) -> bool:
    return bool(place.fs.isfile(place.path))
