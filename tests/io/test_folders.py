"""A folder's files become the sequences that were acquired, each once."""

import numpy as np
import pydicom
import pytest
import scanners
from pydicom import uid

import xstrain
from xstrain.io import lazy, list_series, open_all, pick

SPACING, STEP = (8.0, 1.5, 1.25), 0.05
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def rewritten(folder, stack, change):
    for (time, height), path in scanners.cine(folder, stack, SPACING, STEP).items():
        header = pydicom.dcmread(path)
        header.update(change(time, height))
        header.save_as(path)
    return folder


def in_series(number, **more):
    return {"SeriesNumber": number, "SeriesInstanceUID": f"1.2.4.{number}"} | more


def own_identifiers(*keywords):
    return lambda time, height: dict.fromkeys(keywords, f"1.2.{time + 1}.{height + 1}")


@pytest.mark.parametrize(
    "change",
    [
        lambda time, height: in_series(height // 2),
        lambda time, height: in_series(height % 2),
        lambda time, height: in_series(9 - height // 2, SeriesDescription=["base", "mid", "apex"][height // 2]),
        lambda time, height: in_series(height, SequenceName=f"*tfi2d1_{10 + height}"),
        lambda time, height: in_series(time),
        lambda time, height: in_series(10 * time + height),
        own_identifiers("SeriesInstanceUID", "StudyInstanceUID"),
        own_identifiers("SeriesInstanceUID", "StudyInstanceUID", "PatientID"),
    ],
)
def test_one_stack_however_it_is_split(tmp_path, stack, change):
    np.testing.assert_array_equal(xstrain.open_sequence(rewritten(tmp_path, stack, change)), stack)


@pytest.mark.parametrize(("slices", "shift"), [(5, 0), (3, 0), (5, 3)])
def test_a_stack_that_was_acquired_again_is_another(tmp_path, stack, slices, shift):
    for (_, height), path in scanners.cine(tmp_path, stack[:, :slices] + 1, SPACING, STEP, number=9).items():
        header = pydicom.dcmread(path)
        header.ImagePositionPatient = (
            (scanners.CORNER + (8 * height + shift) * scanners.OBLIQUE[:, 2]).round(4).tolist()
        )
        header.save_as(path)
    scanners.cine(tmp_path, stack, SPACING, STEP, number=3)
    first, second = open_all(tmp_path)
    np.testing.assert_array_equal(first.sequence, stack)
    np.testing.assert_array_equal(second.sequence, stack[:, :slices] + 1)


@pytest.mark.parametrize(
    ("description", "modality"),
    [
        *((name, "tagged") for name in ("CineTag", "cine_tagging_3sl", "SAXTAG", "finetagged", "cSPAMM", "Grid 7mm")),
        *((name, "cine") for name in ("stage 2", "Dobutamine Stage", "STAGE", "low voltage", "Vantage cine")),
    ],
)
def test_tags_are_told_from_other_words(tmp_path, stack, description, modality):
    scanners.cine(tmp_path, stack[:2, :1], SPACING, STEP, SeriesDescription=description)
    assert xstrain.open_sequence(tmp_path).attrs["modality"] == modality


@pytest.fixture
def exam(tmp_path, stack, loop):
    scanners.ultrasound(tmp_path / "b" / "loop", loop, (0.3, 0.3), STEP, SeriesNumber=1, SeriesDescription="<b>A4C")
    scanners.ultrasound(tmp_path / "still", loop[:1], (0.3, 0.3), STEP)
    scanners.cine(tmp_path, stack, SPACING, STEP, number=2)[3, 1].unlink()
    names = {"SpecificCharacterSet": "ISO_IR 192", "SeriesDescription": "Längsachse"}
    scanners.cine(tmp_path, stack[:, :1], SPACING, STEP, number=3, axes=np.eye(3), **names)
    scanners.video(tmp_path / "clip.mkv", loop, STEP)
    scanners.itk(tmp_path / "clip_mask.nii", loop, (1, 1, 1))
    for name in "notes.txt", "cut.avi", "raw.zip":
        (tmp_path / name).write_text("something else")
    return tmp_path


def test_every_recording_gives_a_sequence_or_a_reason(exam, loop):
    found = open_all(exam, "echo")
    assert [(each.series, each.sequence is not None) for each in found] == [
        (0, True), (1, False), (2, True), (3, True), (None, False), (None, False),
    ]  # fmt: skip
    assert [each.sequence.attrs["modality"] for each in found if not each.reason] == ["echo", "cine", "echo"]
    for each, cause in zip([found[1], *found[4:]], ["lacks frame 4", "not a video", "archive"], strict=True):
        assert cause in each.reason
        assert str(exam) not in each.reason
    assert pick(found, "längs") is pick(found, 2) is found[2]
    with pytest.warns(UserWarning, match="left out"):
        assert xstrain.open_sequence(exam, "echo", series="clip").identical(found[3].sequence)


def test_a_preview_is_a_few_of_the_frames(exam):
    for found in open_all(exam):
        if found.sequence is not None:
            few = found.preview(3)
            assert few.sizes["time"] == 3
            np.testing.assert_array_equal(few[:, 4:-4, 4:-4], found.sequence.sel(time=few["time"])[:, 4:-4, 4:-4])


def test_the_listing_shows_pictures_and_keeps_text_as_text(exam):
    with pytest.warns(UserWarning, match="left out"):
        table = list_series(exam)
    assert (table["file"][0], table["file"][3]) == ("b/loop", "clip.mkv")
    assert "lacks frame 4" in table["note"][1]
    page = table[table["frames"] > 1]._repr_html_()
    assert page.count("<img") == 3
    assert "&lt;b&gt;A4C" in page


def test_the_parts_of_a_long_loop_are_blanked_alike(tmp_path, monkeypatch):
    frames = np.random.default_rng(0).integers(1, 256, (30, 48, 64), np.uint8)
    frames[..., :16] = 0
    frames[:, 20:24, 2:6] = 255  # a letter beside the sector
    path = scanners.ultrasound(tmp_path / "a", frames, (1, 1), STEP, "YBR_FULL_422", uid.JPEGBaseline8Bit)
    whole = xstrain.open_sequence(path).values
    monkeypatch.setattr(lazy, "CHUNK_BYTES", frames[0].nbytes * 29)
    assert xstrain.open_sequence(path).chunks[0] == (29, 1)
    np.testing.assert_array_equal(xstrain.open_sequence(path), whole)
    assert not whole[..., :8].any()


@pytest.mark.parametrize(("written", "modality"), [("US", "cine"), ("OT", "echo")])
def test_the_screen_of_an_echo_is_blanked_whoever_says_that_it_is_one(tmp_path, loop, written, modality):
    screen = np.pad(loop, ((0, 0), (24, 8), (8, 8)))
    screen[:, 2:4, 2:20] = 255
    scanners.ultrasound(tmp_path / "a.dcm", screen, (0.5, 0.5), 0.04, Modality=written)
    (found,) = open_all(tmp_path, modality)
    assert found.sequence.attrs["modality"] == "echo"
    assert not found.sequence[:, :8].any()


def test_a_file_that_is_named_alone_is_opened_whatever_its_name(tmp_path, loop):
    np.save(tmp_path / "cine_seg.npy", loop)
    assert (len(open_all(tmp_path)), len(open_all(tmp_path / "cine_seg.npy"))) == (0, 1)
