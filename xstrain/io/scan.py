"""What every format's reader returns: pixels that are yet to be read, and what the header says of them."""

import inspect
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from traceback import walk_tb
from types import FrameType
from typing import Any

import numpy as np

AXES = ("time", "z", "y", "x")
LARGEST_FRAME = 2**30  # samples; a 3-D echo frame has about 2**24
LONGEST_AXIS = 10**5  # samples or frames
DEFLATE_LIMIT = 1032  # the most that gzip can shrink anything
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601, which defines the Y of DICOM's YBR
_COLLECTED: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


class UnreadableFileError(ValueError):
    """A file that cannot be used. The message names the file and the cause."""


class NotASequenceError(ValueError):
    """A sound file that holds one image or one volume."""


Unreadable = dict[Path, UnreadableFileError]


@dataclass(frozen=True)
class Choice:
    """What the caller wants of a file. Each reader heeds what applies to its format."""

    series: int | str | None = None
    blank: bool = True
    axes: int = 0  # how many the caller named, so that three or four frames are not taken for colours
    modality: str | None = None
    labels: bool = False  # their stored values are wanted, and not their brightness

    @property
    def maybe_echo(self) -> bool:
        return self.modality in (None, "echo")


@dataclass(frozen=True)
class Scan:
    """A header, and a way to get the pixels. Axes run from the slowest to the fastest, as in NumPy."""

    dims: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype
    # Reads a run along the first axis, which may have a step. Axes of length 1 may be left out.
    read: Callable[[slice], np.ndarray]
    seekable: bool = False  # whether a short run costs less than the whole
    steps: Mapping[str, float] = field(default_factory=dict)  # as written, placeholders included
    aspect: float = 1.0  # a pixel's width over its height, where the file has that but no spacing
    times: np.ndarray | None = None  # seconds, where the format leaves no doubt
    slices: np.ndarray | None = None  # mm along z, where each slice has a position of its own
    pose: np.ndarray | None = None  # 4 × 4, from (x, y, z, 1) in mm from the first voxel to LPS
    declared: bool = False  # whether the format tells true spacings and poses from placeholders
    modality: str | None = None
    r_waves: tuple[float, ...] = ()
    doppler: bool = False

    def __post_init__(self) -> None:
        claim = " × ".join(map(str, self.shape))
        if min(self.shape) < 1:
            raise ValueError(f"it holds no pixels: its size is {claim}.")
        if math.prod(size for dim, size in self.sizes.items() if dim != "time") > LARGEST_FRAME:
            raise ValueError(f"its header claims {claim} samples, but a frame may have at most {LARGEST_FRAME:,}.")
        if max(self.shape) > LONGEST_AXIS:
            raise ValueError(f"its header claims {claim} samples, but an axis may have at most {LONGEST_AXIS:,}.")
        if self.dtype.kind not in "biuf":
            raise ValueError(f"its pixels are {self.dtype}, not real numbers.")

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.dims, self.shape, strict=True))


@dataclass(frozen=True)
class Entry:
    """A sequence that was found in a folder, as far as its headers tell."""

    path: Path  # of its first file
    shape: tuple[int, ...]  # frames, slices, rows, columns
    scan: Callable[[], Scan]
    description: str = ""
    modality: str | None = None
    duration: float = math.nan
    number: int = 0  # of the series
    order: tuple[int, ...] = ()  # within the series
    patient: str | None = None


def stored_as(
    shape: tuple[int, ...], dtype: np.dtype, read: Callable[[slice], Any], colour: int | None = None, **facts: Any
) -> Scan:
    """The scan of an array whose axes end with y and x, once its `colour` axis and spare ones of length 1 are gone."""
    kept = [axis for axis in range(len(shape)) if colour is None or axis != colour % len(shape)]
    for axis in [axis for axis in kept[:-2] if shape[axis] == 1][: max(len(kept) - 4, 0)]:
        kept.remove(axis)
    if not 2 <= len(kept) <= 4:
        raise ValueError(f"its shape is {shape}, but images have two to four axes beside their colours.")
    scan = Scan(AXES[-len(kept) :], tuple(shape[axis] for axis in kept), dtype.newbyteorder("="), read, **facts)
    if colour is None and kept[0] == 0:
        return scan
    return replace(scan, read=partial(_rearranged, read, kept, colour), seekable=scan.seekable and kept[0] == 0)


def _rearranged(read: Callable[[slice], Any], kept: list[int], colour: int | None, run: slice) -> Any:
    values = read(run if kept[0] == 0 else slice(None))
    shape = [values.shape[axis] for axis in kept]
    values = (values if colour is None else grey(np.moveaxis(values, colour, -1))).reshape(shape)
    return values if kept[0] == 0 else values[run]


def is_colour(channels: int, dtype: np.dtype) -> bool:
    """Whether a voxel's components are RGB or RGBA. Any other number of them is taken for frames."""
    return channels == 3 or (channels == 4 and dtype == np.uint8)


@contextmanager
def reading(path: Path | str, passing: type[Exception] = UnreadableFileError) -> Iterator[None]:
    """Put the file's name on whatever goes wrong. Decoders raise all sorts of errors on damaged input."""
    try:
        yield
    except (passing, UnreadableFileError, ImportError, FileNotFoundError, PermissionError, MemoryError, Warning):
        raise
    except Exception as error:
        cause, (*_, (raiser, _)) = str(error).strip() or type(error).__name__, walk_tb(error.__traceback__)
        if isinstance(path, Path) and not (_is_ours(raiser) and isinstance(error, ValueError)):
            cause = f"it is truncated, damaged or not a file of this format ({cause})."
        raise UnreadableFileError(f"Cannot read {path}: {cause}") from error


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Say how to get an optional library, if importing it fails."""
    try:
        yield
    except ImportError as error:
        raise ImportError(f"This format needs {error.name}. Install it with: pip install 'xstrain[{extra}]'") from error


def warn(message: str) -> None:
    """Warn at the caller's own line, however deep in a reader the cause was found."""
    if (collected := _COLLECTED.get()) is not None:
        collected.append(message)
        return
    frame, level = inspect.currentframe(), 1
    while frame and _is_ours(frame):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


@contextmanager
def collecting() -> Iterator[list[str]]:
    """Gather what this thread's readers warn of, in place of showing it."""
    messages: list[str] = []
    token = _COLLECTED.set(messages)
    try:
        yield messages
    finally:
        _COLLECTED.reset(token)


def _is_ours(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").startswith("xstrain.")


def require_bytes(shape: tuple[int, ...], itemsize: int, available: int) -> None:
    """Refuse a header that promises more than its file can hold, before any memory is set aside."""
    if math.prod(shape) * itemsize > available:
        raise ValueError(
            f"its header claims {' × '.join(map(str, shape))} samples, more than the file holds. "
            "It is truncated or damaged."
        )


def by_dcm2niix(description: str) -> bool:
    """Whether dcm2niix wrote a header, whose time step is then the repetition time and not the frame time.

    It signs a NIfTI file's description with the echo time, and ITK carries that into the formats it converts to.
    """
    return description.startswith("TE=")


def pose_of(directions: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """The pose whose x, y and z run along the columns of `directions`."""
    pose = np.eye(4)
    pose[:3, :3] = directions / np.linalg.norm(directions, axis=0)
    pose[:3, 3] = origin
    return pose


def grey(colours: np.ndarray) -> np.ndarray:
    """The brightness of RGB along a last axis, in the same type. Grey pixels keep their value exactly."""
    if colours.shape[-1] == 1:
        return colours[..., 0]
    brightness = colours[..., :3] @ LUMA
    return (brightness if colours.dtype.kind == "f" else np.rint(brightness)).astype(colours.dtype)
