"""PNG, JPEG and the like, and their animations such as GIF."""

from collections.abc import Container, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence

from xstrain.io import arrays, doppler, screen
from xstrain.io.scan import Choice, Scan

GIF_END = b";"


def scan(path: Path, choice: Choice) -> Scan:
    """A still, or an animation as a loop on a screen. A palette's indices are labels, but not brightness."""
    with Image.open(path) as picture:
        if not getattr(picture, "is_animated", False):
            as_stored = picture.mode not in ("LA", "P", "CMYK") or (picture.mode == "P" and choice.labels)
            return arrays.in_memory(np.asarray(picture if as_stored else picture.convert("RGBA")))
        if picture.format == "GIF" and not path.read_bytes().rstrip(b"\0").endswith(GIF_END):
            raise ValueError("it ends before its last frame. It is truncated.")
        delays = np.array([frame.info.get("duration", 0) for frame in ImageSequence.Iterator(picture)]) / 1000
        shape = (len(delays), picture.height, picture.width)
    pictures = partial(_pictures, path)
    return Scan(
        dims=("time", "y", "x"),
        shape=shape,
        dtype=np.dtype(np.uint8),
        read=partial(screen.read, pictures, shape[0], (), choice.blank),
        times=np.append(0, delays[:-1].cumsum()),
        doppler=choice.maybe_echo and doppler.shows_flow(pictures(doppler.sampled(shape[0]))),
    )


def _pictures(path: Path, indices: Sequence[int], in_colour: Container[int] | None = None) -> Iterator[np.ndarray]:
    with Image.open(path) as picture:
        for index in indices:
            picture.seek(index)
            yield screen.from_rgb(np.asarray(picture.convert("RGB")))
