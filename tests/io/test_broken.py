"""Damaged files fail with their name and the cause, and before memory is set aside for what they claim."""

import re
import sys
import tracemalloc

import av
import h5py
import nibabel
import numpy as np
import pydicom
import pytest
import scanners
from pydicom import uid

import xstrain
from xstrain.io import UnreadableFileError

STEPS = (0.04, 0.5, 0.5)


def hdf5(path, values):
    with h5py.File(path, "w") as file:
        file["images"] = values


def loop_in(syntax):
    return lambda path, values: scanners.ultrasound(path, values, STEPS[1:], STEPS[0], syntax=syntax)


WRITERS = {
    **{
        name: lambda path, values: scanners.itk(path, values, STEPS, compressed="packed" in path.name)
        for name in ("a.nii", "a.nii.gz", "a.mha", "packed.mha", "a.nrrd", "packed.nrrd")
    },
    **{name: lambda path, values: scanners.video(path, values, 0.04) for name in ("a.avi", "a.mkv")},
    "a.mp4": lambda path, values: scanners.video(path, values, 0.04, "libx264", "yuv420p"),
    "a.dcm": loop_in(None),
    "jpeg.dcm": loop_in(uid.JPEGBaseline8Bit),
    "rle.dcm": loop_in(uid.RLELossless),
    "deflated.dcm": loop_in(uid.DeflatedExplicitVRLittleEndian),
    "3d.dcm": lambda path, values: scanners.philips(path, values.reshape(2, 4, 48, 64), (1, 1, 1), 0.04),
    "enhanced.dcm": lambda path, values: scanners.enhanced(path, values[:, None], (8, 1, 1), 0.04),
    "a.npy": np.save,
    "a.npz": np.savez,
    "a.h5": hdf5,
}


def refused(path, cause=r"\w+"):
    with pytest.raises(UnreadableFileError, match=f"(?s){re.escape(path.name)}: .*({cause})"):
        xstrain.open_sequence(path).compute()


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("share", [0.003, 0.5, 0.9])
def test_truncated(tmp_path, loop, name, share):
    path = tmp_path / name
    WRITERS[name](path, loop)
    assert xstrain.open_sequence(path).values.size == loop.size
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    refused(path, "truncated")


@pytest.mark.parametrize("name", WRITERS)
def test_empty_or_of_another_type(tmp_path, name):
    path = tmp_path / name
    path.touch()
    refused(path, "empty")
    for content in b"<html>Please sign in</html>\n" * 40, np.random.default_rng(0).bytes(5000):
        path.write_bytes(content)
        refused(path, "not a|not DICOM")


@pytest.mark.parametrize("name", ["a.nii.gz", "packed.mha", "packed.nrrd", "a.npz"])
def test_damage_inside_compressed_pixels(tmp_path, loop, name):
    path = tmp_path / name
    WRITERS[name](path, loop // 16)
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 200] = bytes(200)
    path.write_bytes(content)
    refused(path)


def absurd(path, loop, shape):
    """A small file whose header claims `shape`."""
    sizes = " ".join(map(str, shape[::-1]))
    if path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("images", shape, "u1", chunks=(1, 8, 8))
    elif path.suffix == ".npy":
        with path.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": shape})
    elif ".nii" in path.suffixes:
        header = nibabel.Nifti2Header()
        header.set_data_shape(shape[::-1])
        with nibabel.openers.Opener(path, "wb") as file:
            file.write(header.binaryblock + bytes(2000))
    elif path.suffix == ".dcm":
        WRITERS[path.name](path, loop)
        header = pydicom.dcmread(path)
        header.NumberOfFrames, header.Rows, header.Columns = shape
        header.save_as(path)
    else:
        WRITERS[path.name](path, loop)
        path.write_bytes(path.read_bytes().replace(b"64 48 8", sizes.encode()))


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.endswith(("avi", "mkv", "mp4", "npz"))])
@pytest.mark.parametrize("shape", [(2 * 10**9, 48, 64), (8, 60000, 60000), (2, 20000, 20000)])
def test_absurd_sizes(tmp_path, loop, name, shape):
    absurd(tmp_path / name, loop, shape)
    tracemalloc.start()
    try:
        refused(tmp_path / name, "claims")
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()


def test_truncated_file_in_a_folder(tmp_path, stack):
    path = scanners.cine(tmp_path, stack, (8, 1, 1), 0.04)[2, 2]
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(UnreadableFileError, match=f"{path.name}: .*truncated"):
        xstrain.open_sequence(tmp_path)


def test_missing_parts(tmp_path, loop):
    refused(tmp_path, "no DICOM sequence")
    with pytest.raises(FileNotFoundError, match=r"absent\.nii"):
        xstrain.open_sequence(tmp_path / "absent.nii")
    path = scanners.itk(tmp_path / "a.mhd", loop, STEPS)
    path.with_suffix(".raw").unlink()
    refused(path, r"a\.raw, which is missing")
    refused(scanners.itk(tmp_path / "still.nii", loop[0], STEPS[1:]), "single frame")


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((3, 8, 8), object))
    refused(tmp_path / "a.npy", "not real numbers")


@pytest.mark.parametrize(
    ("name", "library", "extra"),
    [("a.dcm", "pydicom", "dicom"), ("a.mha", "SimpleITK", "itk"), ("a.nrrd", "nrrd", "itk"), ("a.avi", "av", "video")],
)
def test_missing_extra_says_what_to_install(tmp_path, loop, monkeypatch, name, library, extra):
    WRITERS[name](tmp_path / name, loop)
    for module in [m for m in sys.modules if re.match(r"xstrain\.io\.(dicom|metaimage|nrrd|video)", m)]:
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ImportError, match=rf"xstrain\[{extra}\]"):
        xstrain.open_sequence(tmp_path / name)


@pytest.mark.parametrize(("name", "codec"), [("a.wmv", "wmv2"), ("a.mpg", "mpeg2video"), ("a.webm", "libvpx")])
def test_a_video_without_a_frame_count_is_not_cut_short_in_silence(tmp_path, loop, name, codec):
    path = scanners.video(tmp_path / name, np.concatenate([loop] * 5), 0.04, codec, "yuv420p")
    content = path.read_bytes()
    for share in 0.3, 0.5, 0.9:  # each falls within a frame; MPEG cannot show a cut between two
        for block in 1, 2048:  # MPEG's packs are this long
            path.write_bytes(content[: int(share * len(content)) // block * block])
            with pytest.raises(UnreadableFileError, match="truncated"):
                xstrain.open_sequence(path)


def test_sound_does_not_hide_that_a_video_was_cut(tmp_path, loop):
    with av.open(str(path := tmp_path / "a.mkv"), "w") as container:
        video = container.add_stream("ffv1", rate=8, height=loop.shape[1], width=loop.shape[2], pix_fmt="gray")
        sound = container.add_stream("pcm_s16le", rate=8000, layout="mono")
        for n, frame in enumerate(loop):
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 1000), np.int16), layout="mono")
            silence.sample_rate, silence.pts = 8000, 1000 * n
            container.mux([*video.encode(av.VideoFrame.from_ndarray(frame, "gray")), *sound.encode(silence)])
    assert len(xstrain.open_sequence(path)) == len(loop)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    refused(path, "truncated")
