"""Paths and URLs of zarr groups, and how to put a group in place so that no one sees half of it."""

import json
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import fsspec
from fsspec.implementations.local import LocalFileSystem

from xstrain.io.atomic import DRAFT, flush

Location = str | os.PathLike[str]

METADATA = "zarr.json"


@dataclass(frozen=True)
class Place:
    """A folder on any fsspec file system."""

    fs: Any
    path: str

    @classmethod
    def of(cls, location: "Location | Place", storage_options: dict[str, Any] | None = None) -> "Place":
        if isinstance(location, Place):
            return location
        fs, path = fsspec.core.url_to_fs(os.fspath(location), **(storage_options or {}))
        return cls(fs, path.rstrip("/"))

    def __truediv__(self, name: str) -> "Place":
        return replace(self, path=f"{self.path}/{name}")

    def __str__(self) -> str:
        return self.path if self.local else self.fs.unstrip_protocol(self.path)

    @property
    def local(self) -> bool:
        return isinstance(self.fs, LocalFileSystem)

    @property
    def store(self) -> Any:
        """What zarr and xarray open."""
        return Path(self.path) if self.local else self.fs.get_mapper(self.path)

    def names(self) -> list[str]:
        """What is directly inside. A file counts as holding itself."""
        self.fs.invalidate_cache(self.path)
        try:
            return sorted(path.rstrip("/").rpartition("/")[2] for path in self.fs.ls(self.path, detail=False))
        except FileNotFoundError:
            return []

    def files(self) -> list[str]:
        """Every file below, by its relative path."""
        self.fs.invalidate_cache(self.path)
        return [path.removeprefix(f"{self.path}/") for path in self.fs.find(self.path)]

    def attributes(self) -> dict[str, Any] | None:
        """The group's attributes, or None if there is no group."""
        try:
            return json.loads(self.fs.cat_file(f"{self.path}/{METADATA}")).get("attributes", {})
        except (FileNotFoundError, NotADirectoryError):
            return None

    def describe(self, attributes: dict[str, Any], create: bool = True) -> None:
        """Make this a group with these attributes, in one step."""
        content = json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes}, indent=1).encode()
        if not self.local:  # an object appears whole or not at all
            self.fs.pipe_file(f"{self.path}/{METADATA}", content)
            return
        draft = Path((self / METADATA).draft().path)
        if create:
            draft.parent.mkdir(parents=True, exist_ok=True)
        while True:
            with suppress(FileNotFoundError):  # another run swept the draft away
                draft.write_bytes(content)
                flush(draft)
                draft.replace(draft.with_name(METADATA))
                return
            draft.parent.stat()  # raises if the folder itself has gone

    def draft(self) -> "Place":
        """A fresh name next to this one."""
        return replace(self, path=f"{self.path}{DRAFT}{uuid4().hex[:12]}")

    def publish(self, draft: "Place", overwrite: bool) -> None:
        """Move a finished group here. Unless `overwrite`, a group that got here first stays, and this raises."""
        if self.local:
            self._rename(draft, overwrite)
            return
        # Object stores cannot rename. Nothing opens as a group without its metadata, so that goes first and comes last.
        files = sorted(draft.files(), key=lambda name: name == METADATA)
        if METADATA not in files:
            raise FileNotFoundError(f"The draft of {self} was removed while it was being written.")
        if overwrite:
            self.remove()
        elif self.attributes() is not None:
            raise FileExistsError(f"{self} already exists.")
        for name in files:
            self.fs.cp_file(f"{draft.path}/{name}", f"{self.path}/{name}")

    def remove(self) -> None:
        """Delete this and all below it, if it is there. The first step is one that stops it being read or published."""
        if self.local and Path(self.path).is_dir():
            with suppress(FileNotFoundError):
                shutil.rmtree(Path(self.path).rename(self.draft().path), ignore_errors=True)
            return
        with suppress(FileNotFoundError, NotADirectoryError):
            self.fs.rm_file(f"{self.path}/{METADATA}")
        with suppress(FileNotFoundError):
            self.fs.rm(self.path, recursive=True)

    def _rename(self, draft: "Place", overwrite: bool) -> None:
        for name in draft.files():
            flush(Path(draft.path, name))
        target, old = Path(self.path), self.draft()
        if overwrite:
            with suppress(FileNotFoundError):
                target.rename(old.path)
        try:
            with suppress(FileNotFoundError):
                target.rmdir()  # only if empty
            Path(draft.path).rename(target)
        except OSError:
            with suppress(OSError):
                Path(old.path).rename(target)
            raise
        old.remove()
