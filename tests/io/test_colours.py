"""Where a header disagrees with its pixels, the result is the right picture or an error that says why."""

import io

import numpy as np
import pydicom
import pytest
import scanners
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate
from scipy import ndimage

import xstrain
from xstrain.io import UnreadableFileError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
GREY = (
    ndimage.gaussian_filter(np.random.default_rng(0).normal(120, 150, (10, 64, 80)), (0, 1, 1))
    .clip(20, 250)
    .astype("u1")
)
RGB = GREY[..., None].repeat(3, -1)
YBR = np.stack([GREY, *[np.full_like(GREY, 128)] * 2], -1)


def changed(folder, colour="MONOCHROME2", syntax=None, **elements):
    header = pydicom.dcmread(scanners.ultrasound(folder / "a.dcm", GREY, (0.5, 0.5), 0.04, colour, syntax))
    header.update(elements)
    header.save_as(folder / "a.dcm")
    return folder / "a.dcm"


def jpeg(frame, marked=True, mode=None, **options):
    picture = Image.frombytes(mode, frame.shape[1::-1], frame.tobytes()) if mode else Image.fromarray(frame)
    picture.save(stream := io.BytesIO(), "JPEG", quality=98, **options)
    content = stream.getvalue()
    return content if marked else content[:2] + content[4 + int.from_bytes(content[4:6]) :]


def assert_right(path, tolerance=0):
    assert np.abs(xstrain.open_sequence(path, blank=False).values - GREY.astype(int)).mean() <= tolerance
    sequence = xstrain.open_sequence(path)
    assert "doppler" not in sequence.attrs
    assert sequence.values.all(axis=0).mean() > 0.95  # wrong colours would be blanked as graphics


@pytest.mark.parametrize("said", ["RGB", "YBR_FULL", "YBR_FULL_422", "YBR_RCT", "MONOCHROME2"])
@pytest.mark.parametrize("samples", [RGB, YBR], ids=["rgb", "ybr"])
@pytest.mark.parametrize("planar", [False, True])
def test_uncompressed_samples_under_any_header(tmp_path, said, samples, planar):
    content = (np.moveaxis(samples, -1, 1) if planar else samples).tobytes()
    assert_right(changed(tmp_path, "RGB", PhotometricInterpretation=said, PixelData=content))


@pytest.mark.parametrize("said", ["RGB", "YBR_FULL_422", "MONOCHROME2"])
@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize(
    ("frames", "options"),
    [(RGB, {}), (GREY, {}), (RGB, {"keep_rgb": True}), (RGB, {"mode": "YCbCr", "subsampling": 0})],
    ids=["ybr", "grey", "rgb", "rgb passed off as ybr"],
)
def test_jpeg_streams_under_any_header(tmp_path, said, marked, frames, options):
    streams = encapsulate([jpeg(frame, marked, **options) for frame in frames])
    assert_right(changed(tmp_path, said, uid.JPEGBaseline8Bit, PixelData=streams), 2)


def test_tinted_planes_are_left_as_the_header_has_them(tmp_path):
    sepia = (RGB * np.array([1, 0.75, 0.4])).astype(np.uint8)
    path = scanners.ultrasound(tmp_path / "a.dcm", sepia, (0.5, 0.5), 0.04, "RGB", PlanarConfiguration=1)
    sequence = xstrain.open_sequence(path, blank=False)
    np.testing.assert_allclose(sequence, sepia @ [0.299, 0.587, 0.114], atol=0.6)
    assert "doppler" not in sequence.attrs


@pytest.mark.parametrize("syntax", [None, uid.JPEGBaseline8Bit, uid.RLELossless])
@pytest.mark.parametrize("claimed", [None, 1, 7])
def test_frames_beyond_the_headers_count_are_not_lost(tmp_path, syntax, claimed):
    path = changed(tmp_path, syntax=syntax, NumberOfFrames=claimed)
    with pytest.warns(UserWarning, match="holds 10"):
        assert_right(path, 2)


@pytest.mark.parametrize("syntax", [None, uid.JPEGBaseline8Bit])
def test_fewer_frames_than_claimed_are_named(tmp_path, syntax):
    with pytest.raises(UnreadableFileError, match=r"claims 12 frames.*holds 10"):
        xstrain.open_sequence(changed(tmp_path, syntax=syntax, NumberOfFrames=12))


def test_colour_under_a_grey_header_is_not_three_times_the_frames(tmp_path):
    with pytest.raises(UnreadableFileError, match="samples per pixel"):
        xstrain.open_sequence(changed(tmp_path, PixelData=RGB.tobytes()))


@pytest.mark.parametrize("table", [True, False])
def test_fragments_are_not_frames(tmp_path, table):
    streams = encapsulate([jpeg(frame) for frame in GREY], fragments_per_frame=3, has_bot=table)
    assert_right(changed(tmp_path, syntax=uid.JPEGBaseline8Bit, PixelData=streams), 2)


def test_a_jpeg_of_another_size_is_not_reshaped(tmp_path):
    with pytest.raises(UnreadableFileError, match="80 rows and 64 columns"):
        xstrain.open_sequence(
            changed(tmp_path, syntax=uid.JPEGBaseline8Bit, Rows=80, Columns=64, SequenceOfUltrasoundRegions=[])
        )


def painted(colours):
    frames = RGB.copy()
    for n, frame in enumerate(frames):
        for place, colour in enumerate(colours):
            frame[10 + 4 * n : 22 + 4 * n, 10 + 30 * place : 25 + 30 * place] = colour
    return frames


@pytest.mark.parametrize("colours", [[(220, 30, 20), (20, 60, 230)], [(240, 130, 0)]], ids=["flow", "power"])
def test_colour_doppler_is_seen_in_the_pixels(tmp_path, colours):
    dicom = scanners.ultrasound(
        tmp_path / "a.dcm", painted(colours), (0.5, 0.5), 0.04, "YBR_FULL_422", uid.JPEGBaseline8Bit
    )
    for path in dicom, scanners.video(tmp_path / "a.mp4", painted(colours), 0.04, "libx264", "yuv420p"):
        assert xstrain.open_sequence(path).attrs["doppler"]


def test_a_colour_bar_and_an_ecg_are_not_doppler(tmp_path):
    frames = RGB.copy()
    frames[:, :30, :10] = 255, 0, 0
    for n, frame in enumerate(frames):
        frame[55:57, : 8 * n] = 0, 255, 0
    assert (
        "doppler" not in xstrain.open_sequence(scanners.ultrasound(tmp_path / "a", frames, (1, 1), 0.04, "RGB")).attrs
    )


@pytest.mark.parametrize(
    "elements",
    [
        {"SequenceOfUltrasoundRegions": [scanners.region(64, 80, (1, 1), RegionDataType=kind) for kind in (1, 2)]},
        {"ImageType": ["ORIGINAL", "PRIMARY", "", "0011"]},
    ],
)
def test_doppler_is_read_from_the_header(tmp_path, elements):
    assert xstrain.open_sequence(changed(tmp_path, **elements)).attrs["doppler"]


@pytest.mark.parametrize("size", [{"Rows": 63}, {"Columns": 78}, {"Rows": 50}])
def test_too_few_rows_or_columns_do_not_shear_the_frames(tmp_path, size):
    with pytest.raises(UnreadableFileError, match="Rows or Columns"):
        xstrain.open_sequence(changed(tmp_path, **size))
