"""Figures and videos for print: on the user's axes, with nothing clipped, in each format."""

import av
import holoviews as hv
import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from matplotlib.figure import Figure
from PIL import Image

import xstrain
from xstrain.phantom import simulate
from xstrain.plot.figures import figure_of


@pytest.fixture(scope="module")
def makers(apical, solid):
    """A call for every kind of picture."""
    hearts = {str(seed): xstrain.phantom.random_heart(seed=seed) for seed in range(3)}
    cohort = {name: simulate("cine", "a4c", heart, frames=8, spacing=2).motion for name, heart in hearts.items()}
    normal = xstrain.population.normal_range(xstrain.population.align(cohort))
    tagged, echo = simulate("tagged", "sax", frames=[0, 0.05], spacing=2), simulate("echo", frames=2, spacing=1.5)
    first, second = (apical.segments.longitudinal[frame].rename(segment="subject") for frame in (3, 4))
    plot, layers = solid.motion.strain.plot, ["wall", "grid", "vectors", "radial"]
    return [
        *(getattr(plot, name) for name in ("bullseye", "curves", "mmode", "activation", "volume", "rotation")),
        lambda **ax: apical.motion.strain.plot.curves(normal=normal, **ax),
        lambda **ax: apical.sequence.strain.plot.cine(apical.motion, show=layers, at=0.375, **ax),
        lambda **ax: xstrain.plot.bland_altman(first, second, **ax),
        echo.sequence.strain.tissue().strain.plot.mixture,
        tagged.sequence.strain.track(method="information").strain.plot.convergence,
    ]


@pytest.fixture(scope="module")
def pictures(makers):
    return [make() for make in makers]


def clipped(figure):
    """How many inches of what is drawn lie outside the figure."""
    figure.draw_without_rendering()
    drawn, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
    return max(-drawn.x0, -drawn.y0, drawn.x1 - width, drawn.y1 - height, 0)


def coloured(image):
    return (np.ptp(np.asarray(image.convert("RGB")), axis=-1) > 40).sum()


def test_every_picture_keeps_to_the_users_axes(makers):
    for make in makers:
        figure = Figure((12, 4), layout="constrained")
        other, ax = figure.subplots(1, 2)
        assert make(ax=ax) is ax
        assert ax.has_data()
        assert not other.has_data()
        assert clipped(figure) == 0
        assert ax.get_tightbbox().x0 > other.get_tightbbox().x1


@pytest.mark.parametrize("width", [85, 180])
def test_no_saved_figure_is_clipped(pictures, width):
    layouts = [pictures[0] + pictures[1], (pictures[7] + pictures[0] + pictures[2]).cols(2)]
    with pyplot.rc_context({"font.size": 8}):
        for picture in pictures if width == 85 else layouts:
            assert clipped(figure_of(picture, width / 25.4)[0]) == 0


def test_axes_show_the_numbers_of_the_picture(ring):
    ax = ring.segments.strain.plot.curves(ax=Figure().subplots())
    (line,) = (line for line in ax.lines if line.get_label() == "12 mid anterolateral")
    np.testing.assert_allclose(line.get_xydata().T, [ring.times, ring.segments.circumferential.sel(segment=12)])


def test_an_image_on_axes_has_its_first_row_on_top():
    sequence = xr.DataArray(np.zeros((1, 20, 30)), {"time": [0], "y": np.arange(20.0), "x": np.arange(30.0)})
    sequence[0, :5, :5] = 1
    ax = sequence.strain.plot.cine(at=0, ax=Figure().subplots())
    assert ax.yaxis_inverted()
    assert (ax.images[0].origin, ax.images[0].get_array()[0, 0]) == ("lower", 255)
    assert list(ax.images[0].get_extent()) == [-0.5, 29.5, -0.5, 19.5]


def test_a_figure_has_its_format_width_and_title(pictures, tmp_path):
    picture = pictures[0].opts(title="Patient A", clone=True)
    assert b"/FontFile2" in xstrain.plot.save(picture, tmp_path / "a.pdf").read_bytes()  # TrueType, as journals ask
    assert ">Patient A</text>" in xstrain.plot.save(picture, tmp_path / "a.svg").read_text("utf-8")
    with Image.open(xstrain.plot.save(picture, tmp_path / "a.tif", width=127, dpi=100)) as image:
        assert (image.format, image.width, image.info["dpi"]) == ("TIFF", 500, (100, 100))
        assert coloured(image) > 1000


def test_videos_play_the_beat_at_its_own_rate(apical, tmp_path):
    loop = apical.sequence.strain.plot.cine(apical.motion, show=["wall", "longitudinal"])
    with av.open(xstrain.plot.save(loop, tmp_path / "a.mp4", dpi=51)) as video:
        frames = list(video.decode(video=0))
    np.testing.assert_allclose([frame.time for frame in frames], apical.times, atol=1e-3)
    assert coloured(frames[3].to_image()) > 2 * coloured(frames[0].to_image())  # strain is white at first

    with Image.open(xstrain.plot.save(loop, tmp_path / "a.gif", dpi=50)) as gif:
        lengths = [gif.seek(frame) or gif.info["duration"] for frame in range(gif.n_frames)]
    assert (len(lengths), sum(lengths)) == (8, 1000)


def test_a_refused_save_loses_nothing(pictures, apical, solid, tmp_path):
    kept = tmp_path / "kept.pdf"
    kept.write_text("earlier")
    with pytest.raises(FileExistsError, match="overwrite"):
        xstrain.plot.save(pictures[0], kept)
    for message, call in {
        "still picture": lambda: xstrain.plot.save(pictures[0], tmp_path / "a.mp4"),
        "give it at=": lambda: xstrain.plot.save(apical.sequence.strain.plot.cine(), kept, overwrite=True),
        "in mm": lambda: xstrain.plot.save(pictures[0], kept, width=3.5, overwrite=True),
        "one slice": lambda: solid.sequence.strain.plot.cine(at=0, ax=Figure().subplots()),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_holoviews_still_prints_every_picture(pictures, tmp_path):
    for picture in pictures:
        hv.save(picture, tmp_path / "picture.png", backend="matplotlib", dpi=60)
        assert coloured(Image.open(tmp_path / "picture.png")) > 50
    pyplot.close("all")


def test_every_picture_is_shown_without_the_network(pictures):
    (data, _), rows = hv.Layout(pictures).cols(4)._repr_mimebundle_(), -(-len(pictures) // 4)
    assert data["text/html"].count('class="xs-place') == len(pictures)
    assert data["text/html"].count('class="xs-row"') == rows
    assert "https://" not in data["text/html"]
