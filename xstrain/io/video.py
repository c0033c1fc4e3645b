"""Video files, as scanners export them."""

from collections.abc import Container, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from xstrain.io import doppler, screen
from xstrain.io.scan import Choice, Scan, needing

with needing("video"):
    import av

CONTAINERS = "avi,mov,matroska,asf,mpeg,mpegvideo"  # not playlists, which would lead FFmpeg to other files


class _Packet(NamedTuple):
    stamp: Any  # None in some containers
    duration: int | None
    corrupt: bool
    discarded: bool


def scan(path: Path, choice: Choice) -> Scan:
    """A video's size and frame times, from its packets. The count in its header is not to be relied on."""
    with _open(path) as container:
        if not container.streams.video:
            raise ValueError("it holds no video.")
        stream = container.streams.video[0]
        packets = [_Packet(p.pts, p.duration, p.is_corrupt, p.is_discard) for p in container.demux(stream) if p.size]
        stamps = [packet.stamp for packet in packets if not packet.discarded]
        if not stamps or not _complete(container, stream, packets) or any(packet.corrupt for packet in packets):
            raise ValueError(f"it is truncated or damaged after {len(stamps)} frames.")
        aspect = float(stream.sample_aspect_ratio or 1)
        shape, rate = (len(stamps), stream.codec_context.height, stream.codec_context.width), stream.guessed_rate
        times = None if None in stamps else (np.sort(stamps) - min(stamps)) * float(stream.time_base)
    steps = {"time": 1 / float(rate)} if rate else {}
    # Some containers round their time stamps to milliseconds, and AVI's may be skewed by the codec's delay.
    if times is not None and rate and np.abs(times * float(rate) - np.arange(len(times))).max() < 0.25:
        times = None
    pictures = partial(_pictures, path)
    return Scan(
        dims=("time", "y", "x"),
        shape=shape,
        dtype=np.dtype(np.uint8),
        read=partial(screen.read, pictures, shape[0], (), choice.blank),
        steps=steps,
        aspect=aspect,
        times=times,
        doppler=choice.modality in (None, "echo") and doppler.shows_flow(pictures(doppler.sampled(shape[0]))),
    )


def _open(path: Path) -> Any:
    try:
        return av.open(str(path), container_options={"format_whitelist": CONTAINERS})
    except av.FFmpegError as error:
        raise ValueError(f"it is truncated, or not a video ({error.strerror}).") from error


def _complete(container: Any, stream: Any, packets: list[_Packet]) -> bool:
    """Whether the packets reach the end that the header promises."""
    timed = [packet.stamp for packet in packets if packet.stamp is not None]
    if stream.frames:  # AVI counts dropped frames too, and its time stamps count frames
        return len(packets) >= stream.frames or (
            container.format.name == "avi" and max(timed, default=0) + 1 >= stream.frames
        )
    if not (timed and container.duration and stream.guessed_rate) or len(container.streams) > 1:
        return True
    step = 1 / stream.guessed_rate
    end = max(timed) * stream.time_base + max(step, (packets[-1].duration or 0) * stream.time_base)
    return end + step / 2 >= container.duration / av.time_base


def _pictures(path: Path, indices: Sequence[int], in_colour: Container[int] | None = None) -> Iterator[np.ndarray]:
    with _open(path) as container:
        stream, wanted = container.streams.video[0], set(indices)
        form = "gray" if stream.codec_context.format.name == "gray" else "rgb24"
        scaler = av.video.reformatter.VideoReformatter()
        for index, frame in zip(range(max(indices) + 1), container.decode(stream), strict=False):
            if frame.is_corrupt:
                raise ValueError(f"it is truncated or damaged at frame {index}.")
            if index in wanted:
                picture = scaler.reformat(frame, format=form).to_ndarray()
                yield picture if picture.ndim == 2 else screen.from_rgb(picture)
