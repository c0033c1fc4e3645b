"""Files for a journal or a talk: figures and videos."""

from collections.abc import Iterator
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from xstrain.io.atomic import drafts
from xstrain.io.scan import needing
from xstrain.options import choose
from xstrain.plot import display, figures, playback
from xstrain.plot.panels import Panel

FIGURES = (".pdf", ".svg", ".tif", ".tiff", ".png")
VIDEOS = (".mp4", ".gif")
_MM_PER_INCH = 25.4
# Text stays text, which publishers can edit.
_JOURNAL: Any = {"font.size": 8, "pdf.fonttype": 42, "svg.fonttype": "none"}
_GIF_STEP = 0.02  # seconds; browsers slow down a GIF whose frames are any shorter


def save(
    picture: Any,
    path: str | PathLike[str],
    *,
    width: float | None = None,
    dpi: float | None = None,
    overwrite: bool = False,
) -> Path:
    """Save a picture as a figure, or a cine as a video that plays at the heart's own rate.

    Parameters
    ----------
    picture
        Any of this package's pictures, or several joined with `+`.
    path
        Its ending sets the format: `.pdf`, `.svg`, `.tif` or `.png`; or for a cine `.mp4` or `.gif`.
    width
        The figure's width in mm, such as a journal's 85 or 180. Text stays at 8 points.
    dpi
        Dots per inch of whatever is not drawn as lines: by default 600 in a figure and 150 in a video.
    overwrite
        Whether to replace a file of that name.

    Returns
    -------
    pathlib.Path
        The file.

    Examples
    --------
    >>> plot = xstrain.phantom.simulate("cine", "sax", frames=6, spacing=2).segments.strain.plot
    >>> xstrain.plot.save(plot.bullseye() + plot.curves(), "strain.pdf", width=180).name
    'strain.pdf'
    """
    path, panels = Path(path).expanduser(), display.panels_in(picture)
    suffix = path.suffix.lower()
    kind = "A cine is saved as a video; for one frame, give it at=. So" if panels else "For a still picture,"
    choose(f"{kind} the file's ending", suffix, VIDEOS if panels else FIGURES)
    if not (width is None or 40 <= width <= 1000) or not (dpi is None or 20 <= dpi <= 2400):
        raise ValueError(f"width is in mm, from 40 to 1000, and dpi from 20 to 2400, but {width=} and {dpi=}.")
    inches = width and width / _MM_PER_INCH
    with drafts([path], overwrite) as (draft,), matplotlib.rc_context(_JOURNAL):
        if panels:
            frames = _frames(picture, panels, inches, dpi or 150)
            (_write_mp4 if suffix == ".mp4" else _write_gif)(draft, frames, *playback.seconds(panels[0].images["time"]))
        else:
            lossless: dict[str, Any] = {"pil_kwargs": {"compression": "tiff_lzw"}} if suffix.startswith(".tif") else {}
            figures.figure_of(picture, inches)[0].savefig(draft, dpi=dpi or 600, facecolor="white", **lossless)
    return path


def _frames(cine: Any, panels: list[Panel], width: float | None, dpi: float) -> Iterator[np.ndarray]:
    """Each frame as RGB bytes. The figure is laid out once, and only its layers' data change."""
    clock = panels[0].images["time"]
    figure, artists = figures.figure_of(cine[float(clock[0])], width)
    figure.set_dpi(dpi)
    canvas, caption = FigureCanvasAgg(figure), figure.suptitle("Frame", x=0.02, ha="left", fontsize="medium")
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    for frame, text in enumerate(playback.captions(clock)):
        caption.set_text(text)
        for panel, layers in zip(panels, artists, strict=True):
            for artist, (name, data) in zip(
                layers, {"grey": panel.image(frame), **panel.overlays(frame)}.items(), strict=True
            ):
                artist.set_data(data if name in ("grey", "strain") else data.T)  # type: ignore[attr-defined]
        canvas.draw()
        yield np.array(canvas.buffer_rgba())[..., :3]


def _write_mp4(path: Path, frames: Iterator[np.ndarray], seconds: np.ndarray, duration: float) -> None:
    with needing("video"):
        import av

    tick = Fraction(1, 10_000)
    with av.open(str(path), "w") as container:
        rate = Fraction(len(seconds) / duration).limit_denominator(1000)
        stream = container.add_stream("h264", rate, {"crf": "18"}, pix_fmt="yuv420p", time_base=tick)
        for time, pixels in zip(seconds, frames, strict=True):
            even = pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2]  # as that pixel format needs
            if not (codec := stream.codec_context).is_open:
                codec.height, codec.width = even.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(even), "rgb24")
            frame.pts, frame.time_base = round(time / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _write_gif(path: Path, frames: Iterator[np.ndarray], seconds: np.ndarray, duration: float) -> None:
    steps = np.rint(np.append(seconds, duration) / _GIF_STEP).astype(int)
    lengths = np.diff(steps) if steps[-1] else np.ones(len(seconds), int)  # a frame of no length is left out
    images = (Image.fromarray(pixels) for pixels, length in zip(frames, lengths, strict=True) if length)
    milliseconds = (1000 * _GIF_STEP * lengths[lengths > 0]).round().tolist()
    next(images).save(path, save_all=True, append_images=images, duration=milliseconds, loop=0)
