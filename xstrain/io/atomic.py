"""Atomic writing: a file appears whole or not at all, and a write that fails leaves the old file as it was."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

DRAFT = ".partial-"


@contextmanager
def drafts(targets: Sequence[str | os.PathLike[str]], overwrite: bool) -> Iterator[list[Path]]:
    """Give paths to write to in place of `targets`, and move them there once all have been written.

    Parameters
    ----------
    targets
        Files of one folder, which is made if need be. Each draft has its target's name, and so its ending.
    overwrite
        Whether a target may exist. It then keeps its permissions, and a symbolic link still points to it.

    Examples
    --------
    >>> with drafts(["notes.txt"], overwrite=False) as (draft,):
    ...     _ = draft.write_text("whole")
    >>> Path("notes.txt").read_text()
    'whole'
    """
    named = [Path(target).expanduser() for target in targets]
    for target in named:
        if target.is_dir() or (target.exists() and not overwrite):
            remedy = "" if target.is_dir() else ", or pass overwrite=True"
            raise FileExistsError(f"{target} already exists. Choose another name{remedy}.")
    folder = named[0].resolve().parent
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=DRAFT, dir=folder) as scratch:
        paths = [Path(scratch, target.name) for target in named]
        yield paths
        for path in paths:
            flush(path)
        for path, target in zip(paths, named, strict=True):
            if target.exists():
                shutil.copymode(target, path)
            path.replace(target.resolve())


def flush(path: Path) -> None:
    """Put a file's contents on the disk. Without this, a power cut can keep a rename but lose the contents."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
