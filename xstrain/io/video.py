"""Video files, as scanners export them."""

from collections.abc import Container, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from xstrain.io import doppler, screen
from xstrain.io.scan import Choice, Scan, needing

with needing("video"):
    import av

CONTAINERS = "avi,mov,matroska,asf,mpeg,mpegvideo"  # not playlists, which would lead FFmpeg to other files
AUDIO_SLACK = 0.1  # seconds by which an audio codec's delay may lengthen the declared duration
ASF_HEADER = 2**16  # bytes
ASF_FILE_PROPERTIES = UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le


class _Packet(NamedTuple):
    video: bool
    stamp: Any  # None in some containers
    end: float | None  # seconds
    corrupt: bool
    discarded: bool

    @classmethod
    def of(cls, packet: Any, stream: Any) -> "_Packet":
        video = packet.stream.index == stream.index
        least = 1 / stream.guessed_rate if video and stream.guessed_rate else 0
        length = max((packet.duration or 0) * packet.time_base, least)
        end = None if packet.pts is None else packet.pts * packet.time_base + length
        return cls(video, packet.pts, end, video and packet.is_corrupt, packet.is_discard)


def scan(path: Path, choice: Choice) -> Scan:
    """A video's size and frame times, from its packets. The count in its header is not to be relied on."""
    with _open(path) as container:
        if not container.streams.video:
            raise ValueError("it holds no video.")
        stream = container.streams.video[0]
        packets = [_Packet.of(packet, stream) for packet in container.demux() if packet.size]
        stamps = [packet.stamp for packet in packets if packet.video and not packet.discarded]
        if not stamps or not _complete(container, stream, packets) or any(packet.corrupt for packet in packets):
            raise ValueError(f"it is truncated or damaged after {len(stamps)} frames.")
        unmeasured = container.format.name.startswith("mpeg")
        aspect = float(stream.sample_aspect_ratio or 1)
        shape, rate = (len(stamps), stream.codec_context.height, stream.codec_context.width), stream.guessed_rate
        times = None if None in stamps else (np.sort(stamps) - min(stamps)) * float(stream.time_base)
    steps = {"time": 1 / float(rate)} if rate else {}
    # Some containers round their time stamps to milliseconds, and AVI's may be skewed by the codec's delay.
    if times is not None and rate and np.abs(times * float(rate) - np.arange(len(times))).max() < 0.25:
        times = None
    pictures = partial(_pictures, path)
    # MPEG-1 and 2 declare no length, but a cut spoils the last frame.
    if unmeasured and not list(pictures([shape[0] - 1])):
        raise ValueError(f"it is truncated or damaged before frame {shape[0]}.")
    return Scan(
        dims=("time", "y", "x"),
        shape=shape,
        dtype=np.dtype(np.uint8),
        read=partial(screen.read, pictures, shape[0], (), choice.blank),
        steps=steps,
        aspect=aspect,
        times=times,
        doppler=choice.maybe_echo and doppler.shows_flow(pictures(doppler.sampled(shape[0]))),
    )


def _open(path: Path) -> Any:
    try:
        return av.open(str(path), container_options={"format_whitelist": CONTAINERS})
    except av.FFmpegError as error:
        raise ValueError(f"it is truncated, or not a video ({error.strerror}).") from error


def _complete(container: Any, stream: Any, packets: list[_Packet]) -> bool:
    """Whether the packets reach the end that the header promises."""
    own = [packet for packet in packets if packet.video]
    if stream.frames:  # AVI counts dropped frames too, and its time stamps count frames
        last = max((packet.stamp for packet in own if packet.stamp is not None), default=0)
        return len(own) >= stream.frames or (container.format.name == "avi" and last + 1 >= stream.frames)
    if container.format.name == "asf":  # FFmpeg forgets the duration of a file that is shorter than it says
        return Path(container.name).stat().st_size >= _declared_size(Path(container.name))
    ends = [packet.end for packet in packets if packet.end is not None]
    if not (ends and container.duration and stream.guessed_rate) or container.format.name.startswith("mpeg"):
        return True
    slack = 0.5 / stream.guessed_rate if len(container.streams) == 1 else AUDIO_SLACK
    return max(ends) + slack >= container.duration / av.time_base


def _declared_size(path: Path) -> int:
    """The file size in an ASF header's File Properties Object, which follows its GUID, its length and a file ID."""
    with path.open("rb") as file:
        _, _, properties = file.read(ASF_HEADER).partition(ASF_FILE_PROPERTIES)
    broadcast = int.from_bytes(properties[72:76], "little") & 1  # it was written before its size was known
    return 0 if broadcast else int.from_bytes(properties[24:32], "little")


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
