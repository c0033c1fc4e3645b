"""Frames come in their order, with their true times or none."""

import nibabel
import numpy as np
import pydicom
import pytest
import scanners

import xstrain
from xstrain.io import UnreadableFileError

SPACING = (8.0, 4.0, 4.0)
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def counted(frames, slices=1):
    """Every pixel is its frame's index."""
    return np.tile(np.arange(frames, dtype=np.uint16)[:, None, None, None], (1, slices, 20, 20))


def one_slice(folder, height, triggers, **elements):
    usual = {"SeriesNumber": 1, "SeriesInstanceUID": "1.2.3.1", "CardiacNumberOfImages": None, "NominalInterval": None}
    place = {"ImagePositionPatient": (scanners.CORNER + 8 * height * scanners.OBLIQUE[:, 2]).round(4).tolist()}
    paths = scanners.cine(folder / str(height), counted(len(triggers)), SPACING, 1, **usual | place | elements)
    for (frame, _), path in paths.items():
        header = pydicom.dcmread(path)
        header.TriggerTime = float(triggers[frame])
        header.save_as(path)


@pytest.mark.parametrize(
    "gating", [{"ScanOptions": ["PPG", "FS"]}, {"CardiacSignalSource": "PP"}, {"TriggerSourceOrType": "Pulse"}]
)
def test_the_pulse_is_no_r_wave(tmp_path, gating):
    scanners.cine(tmp_path, counted(10), SPACING, 0.08, **gating)
    sequence = xstrain.open_sequence(tmp_path)
    assert "r_waves" not in sequence.attrs
    np.testing.assert_allclose(sequence["time"], 0.08 * np.arange(10))


@pytest.mark.parametrize("start", [0, 500])
def test_real_time_frames_keep_their_order_and_their_r_waves(tmp_path, start):
    times, r_waves = start + 70 * np.arange(32), np.array([0, 900, 1730, 2650])
    one_slice(tmp_path, 0, times - r_waves[np.searchsorted(r_waves, times, "right") - 1])
    sequence = xstrain.open_sequence(tmp_path)
    np.testing.assert_array_equal(sequence[:, 0, 0], np.arange(32))
    np.testing.assert_allclose(sequence["time"], times / 1000)
    np.testing.assert_allclose(sequence.attrs["r_waves"], r_waves[r_waves <= times[-1]] / 1000)


def test_real_time_slices_are_joined_at_their_r_waves(tmp_path):
    for height, start in enumerate([10, 300, 700]):
        one_slice(tmp_path, height, (start + 80 * np.arange(26)) % 800)
    with pytest.warns(UserWarning, match="first whole beat"):
        sequence = xstrain.open_sequence(tmp_path)
    np.testing.assert_array_equal(sequence[..., 0, 0], np.arange(10)[:, None] + [0, 7, 2])


def test_a_gated_beat_that_is_numbered_from_another_phase_is_sorted(tmp_path):
    one_slice(tmp_path, 0, np.roll(50 * np.arange(16), 7))
    np.testing.assert_array_equal(xstrain.open_sequence(tmp_path)[:, 0, 0], np.roll(np.arange(16), -7))


def test_a_repeated_acquisition_is_not_two_beats(tmp_path):
    one_slice(tmp_path, 0, np.tile(50 * np.arange(8), 2))
    with pytest.raises(UnreadableFileError, match="several acquisitions or beats"):
        xstrain.open_sequence(tmp_path)


@pytest.mark.parametrize("declared", [False, True])
def test_prospective_slices_keep_their_first_frames(tmp_path, declared):
    for height, count in enumerate([10, 12, 11]):
        one_slice(tmp_path, height, 70 * np.arange(count), CardiacNumberOfImages=count if declared else None)
    with pytest.warns(UserWarning, match="from 10 to 12"):
        np.testing.assert_array_equal(xstrain.open_sequence(tmp_path), counted(10, 3))


def test_retrospective_slices_are_matched_by_phase(tmp_path):
    for height, count in enumerate([8, 16]):
        one_slice(tmp_path, height, 800 * np.arange(count) / count, CardiacNumberOfImages=count, SeriesNumber=height)
    with pytest.warns(UserWarning, match="same phases"):
        sequence = xstrain.open_sequence(tmp_path)
    np.testing.assert_array_equal(sequence[..., 0, 0], np.arange(8)[:, None] * [1, 2])
    np.testing.assert_allclose(sequence["time"], 0.1 * np.arange(8))


def test_a_repetition_time_is_no_frame_time(tmp_path):
    path = scanners.nifti(tmp_path / "a.nii", counted(30), SPACING, 0.0032)
    with pytest.warns(UserWarning, match="repetition time"):
        assert xstrain.open_sequence(path, "cine")["time"].units == "frame"
    picture = nibabel.load(scanners.nifti(tmp_path / "b.nii", counted(30), SPACING, 0.034))
    picture.header["db_name"] = "?TR:34.000 TE:1"
    picture.to_filename(tmp_path / "c.nii")
    assert xstrain.open_sequence(tmp_path / "c.nii")["time"].units == "frame"


@pytest.mark.parametrize(("frames", "spacing"), [(20, (1, 0.15, 0.15)), (160, SPACING)])
def test_mice_and_fast_scans_keep_their_short_frame_times(tmp_path, frames, spacing):
    path = scanners.nifti(tmp_path / "a.nii", counted(frames), spacing, 0.005)
    assert float(xstrain.open_sequence(path, "cine")["time"][1]) == pytest.approx(0.005)


def test_a_millisecond_in_dicom_is_believed_if_the_loop_is_long_enough(tmp_path):
    frames = counted(300)[:, 0].astype(np.uint8)
    assert xstrain.open_sequence(scanners.ultrasound(tmp_path / "a", frames, (4, 4), 0.001))["time"].units == "s"
    with pytest.warns(UserWarning, match="frame_time="):
        short = xstrain.open_sequence(scanners.ultrasound(tmp_path / "b", frames[:12], (4, 4), 0.001))
    assert short["time"].units == "frame"


def test_r_waves_of_an_impossible_rate_are_dropped(tmp_path, loop):
    path = scanners.ultrasound(tmp_path / "a", loop, (2, 2), 0.1, RWaveTimeVector=[0.05, 0.75])  # in seconds, not ms
    with pytest.warns(UserWarning, match="R waves"):
        assert "r_waves" not in xstrain.open_sequence(path).attrs


def test_a_frame_time_vector_that_lists_times_and_not_steps(tmp_path, loop):
    times = [0, 20, 41, 60, 80, 99, 120, 140]
    path = scanners.ultrasound(tmp_path / "a", loop, (2, 2), 1, FrameTime=None, FrameTimeVector=times)
    np.testing.assert_allclose(1000 * xstrain.open_sequence(path)["time"], times)
