import shutil

import numpy as np
import pydicom
import pytest
import scanners
from pydicom import uid
from pydicom.encaps import encapsulate
from scanners import CORNER, OBLIQUE, item, region

import xstrain
from xstrain.io import UnreadableFileError, list_series

SPACING, STEP = (8.0, 1.5, 1.25), 0.05
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def echo(tmp_path, loop):
    def opened(frames=loop, **elements):
        return xstrain.open_sequence(scanners.ultrasound(tmp_path / "loop.dcm", frames, (0.3, 0.4), 0.02, **elements))

    return opened


def test_calibration_comes_from_the_tissue_region_wherever_it_is(echo):
    ecg = region(48, 64, (9, 9), RegionSpatialFormat=4, RegionDataType=10, PhysicalUnitsXDirection=4)
    unitless = region(48, 64, (7, 7), PhysicalUnitsXDirection=0, PhysicalUnitsYDirection=0)
    sequence = echo(SequenceOfUltrasoundRegions=[ecg, unitless, region(48, 64, (0.3, -0.4))])
    assert (sequence["y"].values[1], sequence["x"].values[1]) == pytest.approx((0.3, 0.4))
    assert sequence.attrs == {"modality": "echo"}


def test_region_that_does_not_fit_is_not_trusted(echo):
    with pytest.warns(UserWarning, match=r"loop\.dcm.*spacing=") as caught:
        sequence = echo(SequenceOfUltrasoundRegions=[region(96, 128, (0.3, 0.4))])
    assert sequence["x"].attrs["units"] == "pixel"
    assert caught[0].filename == __file__


def test_only_the_region_is_tissue(echo, loop):
    values = echo(SequenceOfUltrasoundRegions=[region(48, 64, (0.3, 0.4), RegionLocationMinX0=20)]).values
    assert not values[..., :20].any()
    np.testing.assert_array_equal(values[:, 2:-2, 22:-2], loop[:, 2:-2, 22:-2])


def test_both_planes_of_a_biplane_loop_are_kept(echo, loop):
    halves = [region(48, 64, (0.3, 0.4)), region(48, 140, (0.3, 0.4), RegionLocationMinX0=76)]
    screen = np.concatenate([loop, loop[..., :12], loop], axis=2)
    values = echo(screen, SequenceOfUltrasoundRegions=halves).values
    assert not values[..., 64:76].any()
    for half in values[..., :64], values[..., 76:]:
        np.testing.assert_array_equal(half[:, 2:-2, 2:-2], loop[:, 2:-2, 2:-2])


def test_tissue_at_another_scale_is_blanked_with_a_warning(echo, loop):
    halves = [region(48, 64, (0.3, 0.4)), region(48, 128, (0.15, 0.2), RegionLocationMinX0=64)]
    with pytest.warns(UserWarning, match="several scales"):
        sequence = echo(np.tile(loop, 2), SequenceOfUltrasoundRegions=halves)
    assert sequence["x"].values[1] == pytest.approx(0.4)
    assert not sequence.values[..., 64:].any()


def test_a_doppler_region_gives_the_scale_but_not_the_extent(echo, loop):
    sequence = echo(SequenceOfUltrasoundRegions=[region(20, 20, (0.3, 0.4), RegionDataType=2)])
    assert (sequence["y"].values[1], sequence["x"].values[1]) == pytest.approx((0.3, 0.4))
    np.testing.assert_array_equal(sequence[:, 2:-2, 2:-2], loop[:, 2:-2, 2:-2])


@pytest.mark.parametrize(
    ("scanner", "step", "modality", "units"),
    [("US", 1, "echo", "pixel"), ("OT", 1, None, "pixel"), ("US", 0.3, "echo", "mm"), ("MR", 1, "cine", "mm")],
)
def test_loops_without_regions(echo, scanner, step, modality, units):
    sequence = echo(Modality=scanner, SequenceOfUltrasoundRegions=None, PixelSpacing=[step, step])
    assert (sequence.attrs.get("modality"), sequence["x"].attrs["units"]) == (modality, units)


@pytest.mark.parametrize(("syntax", "name"), [(uid.MPEG4HP41, "H.264"), ("1.2.840.10008.1.2.8.1", "1.2.8.1")])
def test_an_encoding_without_a_decoder_is_not_called_damage(tmp_path, loop, syntax, name):
    header = pydicom.dcmread(scanners.ultrasound(tmp_path / "a.dcm", loop, (0.3, 0.4), 0.02, syntax=uid.RLELossless))
    header.PixelData, header.file_meta.TransferSyntaxUID = encapsulate([bytes(100)]), syntax
    header.save_as(tmp_path / "a.dcm", implicit_vr=False, little_endian=True, force_encoding=True)
    with pytest.raises(UnreadableFileError, match=f"encoded as .*{name}.*Export it"):
        xstrain.open_sequence(tmp_path / "a.dcm")
    assert len(xstrain.io.list_series(tmp_path)) == 1  # it keeps its row, so that the others keep their numbers


def test_uneven_frame_times_whose_first_is_not_zero(echo):
    sequence = echo(FrameTime=None, FrameTimeVector=[33, 20, 30, 20, 30, 20, 30, 20])
    np.testing.assert_allclose(sequence["time"], [0, 0.02, 0.05, 0.07, 0.1, 0.12, 0.15, 0.17])


@pytest.mark.parametrize(("pointer", "step"), [(0x00181063, 0.02), (0x00181065, 0.03)])
def test_the_pointer_chooses_the_clock(echo, pointer, step):
    sequence = echo(FrameTimeVector=[0] + [30] * 7, FrameIncrementPointer=pointer)
    np.testing.assert_allclose(np.diff(sequence["time"]), step)


@pytest.mark.parametrize("step", [None, "0"])
def test_playback_rate_is_no_frame_time(echo, step):
    assert echo(FrameTime=step, CineRate=30)["time"].attrs["units"] == "frame"


@pytest.mark.parametrize("elements", [{"RWaveTimeVector": [20.0, 120.0]}, {"RWavePointer": [2, 7]}])
def test_r_waves_follow_the_clock(echo, tmp_path, elements):
    assert echo(**elements).attrs["r_waves"] == pytest.approx([0.02, 0.12])
    assert xstrain.open_sequence(tmp_path / "loop.dcm", frame_time=0.04).attrs["r_waves"] == pytest.approx([0.04, 0.24])


@pytest.mark.parametrize("noise", [0, 2])
def test_speckle_that_stands_still_is_kept(echo, loop, noise):
    loop[:, :20] = loop[0, :20].clip(30, 250) + np.random.default_rng(0).integers(0, noise + 1, loop[:, :20].shape)
    np.testing.assert_array_equal(echo().values[:, :14], loop[:, :14])


def test_tinted_tissue_is_kept(echo, loop):
    sepia = (loop[..., None] * np.array([1, 0.8, 0.55])).astype(np.uint8)
    assert echo(sepia, colour="RGB").values.any(axis=0)[2:-2, 2:-2].all()


@pytest.mark.parametrize("rates", [None, (1, 0.9, 1.1, 1.05, 0.95)])
def test_untidy_folder(tmp_path, stack, rates):
    paths = scanners.cine(tmp_path / "a" / "b", stack, SPACING, STEP, rates)
    scanners.cine(tmp_path, stack[:1, :3], SPACING, STEP, number=90, axes=np.eye(3))  # a localiser
    shutil.copy(paths[2, 1], tmp_path / "copy")
    for name, content in {"notes.txt": b"hello", ".DS_Store": b"", "._IM1.dcm": b"\0\5\26\7"}.items():
        (tmp_path / name).write_bytes(content)
    sequence = xstrain.open_sequence(tmp_path)
    np.testing.assert_array_equal(sequence, stack)
    np.testing.assert_allclose(sequence["time"], STEP * np.arange(6), atol=1e-6)
    np.testing.assert_allclose([sequence[dim][1] for dim in "zyx"], SPACING, atol=1e-4)
    pose = np.reshape(sequence.attrs["patient_affine"], (4, 4))
    np.testing.assert_allclose(pose[:3], np.column_stack([OBLIQUE, CORNER]), atol=1e-5)
    assert sequence.attrs["r_waves"] == pytest.approx([0, 0.3])


def test_several_series_are_listed_and_chosen(tmp_path, stack):
    scanners.cine(tmp_path, stack, SPACING, STEP, number=3)
    scanners.cine(tmp_path, stack[:4, :1], SPACING, STEP, number=7, axes=np.eye(3), SeriesDescription="4ch tag")
    table = list_series(tmp_path)
    assert table[["number", "modality", "frames", "slices"]].values.tolist() == [[3, "cine", 6, 5], [7, "tagged", 4, 1]]
    assert "secret" not in table.to_string().lower()
    np.testing.assert_array_equal(xstrain.open_sequence(tmp_path, series=table.index[1]), stack[:4, 0])
    for description in "4ch tag", "4CH":
        np.testing.assert_array_equal(xstrain.open_sequence(tmp_path, series=description), stack[:4, 0])
    for wrong in None, 7, "c", "2ch":
        with pytest.raises(UnreadableFileError, match=r"(?s)series=.*4ch tag"):
            xstrain.open_sequence(tmp_path, series=wrong)


@pytest.mark.parametrize(
    "parts",
    [
        [{"MREchoSequence": [item(EffectiveEchoTime=time)]} for time in (1.2, 2.4)],
        [{"MRImageFrameTypeSequence": [item(ComplexImageComponent=part)]} for part in ("MAGNITUDE", "PHASE")],
    ],
)
def test_echoes_and_phases_of_an_enhanced_file_are_sequences_of_their_own(tmp_path, stack, parts):
    path = scanners.enhanced(tmp_path / "a.dcm", stack, SPACING, STEP, parts)
    brighter = [np.unique(xstrain.open_sequence(path, series=row) - stack).tolist() for row in list_series(path).index]
    assert sorted(brighter) == [[0], [1]]


def test_enhanced_file_for_each_slice(tmp_path, stack):
    for height in range(stack.shape[1]):
        echo = [{"MREchoSequence": [item(EffectiveEchoTime=1.48 + height / 100)]}]
        names = {"SeriesInstanceUID": "1.2.3.4", "PulseSequenceName": "tag_fl2d1"}
        path = scanners.enhanced(tmp_path / f"{9 - height}.dcm", stack[:, [height]], SPACING, STEP, echo, **names)
        header = pydicom.dcmread(path)
        for frame in header.PerFrameFunctionalGroupsSequence:
            frame.PlanePositionSequence[0].ImagePositionPatient = [*(CORNER + 8 * height * OBLIQUE[:, 2]).round(5)]
        header.save_as(path)
    sequence = xstrain.open_sequence(tmp_path)
    np.testing.assert_array_equal(sequence, stack)
    assert sequence.attrs["modality"] == "tagged"


@pytest.mark.parametrize("keyword", ["FloatPixelData", "SpectroscopyData"])
def test_maps_and_spectra_are_not_called_truncated(tmp_path, stack, keyword):
    scanners.cine(tmp_path, stack[:, :1], SPACING, STEP)
    scanners.save(scanners.image(uid.ParametricMapStorage, stack[0, 0], **{keyword: bytes(16)}), tmp_path / "map.dcm")
    assert len(list_series(tmp_path)) == 1


def test_two_patients_are_never_one_stack(tmp_path, stack):
    scanners.cine(tmp_path / "one", stack, SPACING, STEP)
    scanners.cine(tmp_path / "other", stack, SPACING, STEP, PatientID="other")
    assert len(list_series(tmp_path)) == 2


def test_repeated_slice_replaces_the_first_attempt(tmp_path, stack):
    scanners.cine(tmp_path, stack, SPACING, STEP, rates=[1] * 5)
    scanners.cine(tmp_path, stack[:, :1] + 1, SPACING, STEP, number=20)
    whole = int(list_series(tmp_path)["slices"].idxmax())
    np.testing.assert_array_equal(
        (xstrain.open_sequence(tmp_path, series=whole) - stack).max(axis=(0, 2, 3)), np.eye(5)[0]
    )


@pytest.mark.parametrize("rates", [None, (1, 0.9, 1.1, 1.05, 0.95)])
@pytest.mark.parametrize("frame", [0, 3, 5])
def test_missing_frame_is_named(tmp_path, stack, rates, frame):
    scanners.cine(tmp_path, stack, SPACING, STEP, rates)[frame, 2].unlink()
    with pytest.raises(UnreadableFileError, match=f"slice 3 of 5 .* lacks frame {frame + 1}"):
        xstrain.open_sequence(tmp_path)


def test_missing_frame_of_a_lone_slice(tmp_path, stack):
    paths = scanners.cine(tmp_path, stack[:, :1], SPACING, STEP)
    paths[5, 0].unlink()
    with pytest.warns(UserWarning, match="announce 6 frames"):
        xstrain.open_sequence(tmp_path)
    paths[2, 0].unlink()
    with pytest.raises(UnreadableFileError, match="lacks frame 3, due at 100 ms"):
        xstrain.open_sequence(tmp_path)


def test_missing_slice_keeps_true_positions(tmp_path, stack):
    for (_, height), path in scanners.cine(tmp_path, stack, SPACING, STEP).items():
        if height == 1:
            path.unlink()
    with pytest.warns(UserWarning, match="unevenly"):
        np.testing.assert_allclose(xstrain.open_sequence(tmp_path)["z"], [0, 16, 24, 32], atol=1e-3)


def test_stripped_headers_invent_nothing(tmp_path, stack):
    stripped = dict.fromkeys(["TriggerTime", "PixelSpacing", "ImagePositionPatient", "ImageOrientationPatient"])
    scanners.cine(tmp_path, stack[:, :1], SPACING, STEP, **stripped)
    sequence = xstrain.open_sequence(tmp_path)
    np.testing.assert_array_equal(sequence, stack[:, 0])
    assert [sequence[dim].attrs["units"] for dim in sequence.dims] == ["frame", "pixel", "pixel"]
    assert sequence.attrs == {"modality": "cine"}


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless])
@pytest.mark.parametrize("slope", [20, 2.5])
def test_rescaled_values(tmp_path, stack, syntax, slope):
    scanners.cine(tmp_path, stack[:, :2], SPACING, STEP, syntax=syntax, RescaleSlope=slope, RescaleIntercept=-7)
    np.testing.assert_array_equal(xstrain.open_sequence(tmp_path), stack[:, :2] * float(slope) - 7)


def test_line_tags_in_turned_series_share_a_grid(tmp_path, stack):
    lines = stack[:, :1]
    scanners.cine(tmp_path, lines, SPACING, STEP, number=1)
    turned = OBLIQUE[:, [1, 0, 2]]
    scanners.cine(tmp_path, lines.swapaxes(2, 3) + 1, (8, 1.25, 1.5), STEP, number=2, axes=turned)
    pair = xstrain.open_sequence(tmp_path, series=[0, 1])
    assert (pair.dims, pair.attrs["modality"]) == (("tags", "time", "y", "x"), "tagged")
    np.testing.assert_array_equal(pair, [lines[:, 0], lines[:, 0] + 1])
