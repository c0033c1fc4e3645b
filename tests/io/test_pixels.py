"""Pixels are those that the format's own library gives, however they are laid out and however they are loaded."""

import gzip
import zlib

import dask
import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
import scanners
import SimpleITK as sitk
import xarray as xr

import xstrain
from xstrain.io import UnreadableFileError, lazy

SPACING, STEP = (8.0, 1.5, 1.25), 0.05
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(params=[1, 3])
def chunks(request, stack, monkeypatch):
    monkeypatch.setattr(lazy, "CHUNK_BYTES", stack.nbytes // request.param)


def metaimage(path, fields, content):
    local = path.suffix == ".mha"
    header = f"NDims = 4\nDimSize = 22 18 5 6\nElementType = MET_SHORT\n{fields}\n"
    path.with_suffix(".raw").write_bytes(content)
    path.write_bytes(f"{header}ElementDataFile = {'LOCAL' if local else 'a.raw'}\n".encode() + content * local)
    return path


@pytest.mark.parametrize(
    ("name", "fields", "stored"),
    [
        ("a.mha", "ElementByteOrderMSB = True", lambda values: values.byteswap().tobytes()),
        ("a.mha", "BinaryDataByteOrderMSB : True", lambda values: values.byteswap().tobytes()),
        ("a.mha", "BinaryData = False", lambda values: " ".join(map(str, [*values.ravel(), ""])).encode()),
        ("a.mhd", "HeaderSize = 7", lambda values: bytes(7) + values.tobytes()),
        ("a.mhd", "HeaderSize = -1", lambda values: bytes(7) + values.tobytes()),
        ("a.mhd", "CompressedData = True", zlib.compress),
        ("a.mhd", "CompressedData = True", lambda values: gzip.compress(values.tobytes())),
    ],
)
def test_metaimage_layouts(tmp_path, stack, chunks, name, fields, stored):
    path = metaimage(tmp_path / name, fields, stored(stack))
    np.testing.assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(path)), stack)
    np.testing.assert_array_equal(xstrain.open_sequence(path).compute(), stack)


def test_a_sound_stream_that_is_too_short(tmp_path, stack):
    path = metaimage(tmp_path / "a.mha", "CompressedData = True", zlib.compress(stack[:-1]))
    with pytest.raises(UnreadableFileError, match="truncated"):
        xstrain.open_sequence(path).compute()


@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr"])
@pytest.mark.parametrize("encoding", ["raw", "gzip"])
def test_big_endian_nrrd(tmp_path, stack, chunks, name, encoding):
    nrrd.write(str(tmp_path / name), stack.astype(">i2").T, {"encoding": encoding})
    np.testing.assert_array_equal(xstrain.open_sequence(tmp_path / name).compute(), stack)


def test_nrrd_that_skips_bytes(tmp_path, stack):
    fields = "type: short\ndimension: 4\nsizes: 22 18 5 6\nendian: little\nencoding: raw\nbyte skip: 3"
    (tmp_path / "a.nrrd").write_bytes(f"NRRD0004\n{fields}\n\nxyz".encode() + stack.tobytes())
    np.testing.assert_array_equal(xstrain.open_sequence(tmp_path / "a.nrrd"), stack)


@pytest.mark.parametrize(
    "packed",
    [
        None,
        gzip.compress,
        lambda content: gzip.compress(content) + bytes(9),
        lambda content: gzip.compress(content[:999]) + gzip.compress(content[999:]),
    ],
)
def test_scaled_big_endian_nifti(tmp_path, stack, chunks, packed):
    picture = nibabel.Nifti1Image(stack.T / 7, np.eye(4), nibabel.Nifti1Header(endianness=">"), dtype=np.int16)
    path = tmp_path / ("a.nii.gz" if packed else "a.nii")
    path.write_bytes((packed or bytes)(picture.to_bytes()))
    np.testing.assert_allclose(xstrain.open_sequence(path).compute(), nibabel.load(path).get_fdata().T, atol=1e-4)


@pytest.mark.parametrize("order", "CF")
def test_npy_in_either_order(tmp_path, stack, chunks, order):
    np.save(tmp_path / "a.npy", np.asarray(stack, order=order))
    np.testing.assert_array_equal(xstrain.open_sequence(tmp_path / "a.npy").compute(), stack)


@pytest.mark.parametrize("dtype", [np.int16, np.uint16])
def test_unused_bits_of_dicom_are_ignored(tmp_path, stack, dtype):
    paths = scanners.cine(tmp_path, (16 * stack + 5).astype(dtype), SPACING, STEP, BitsStored=12, HighBit=11)
    np.testing.assert_array_equal(xstrain.open_sequence(tmp_path)[2, 3], pydicom.dcmread(paths[2, 3]).pixel_array)


def test_uncompressed_subsampled_colour(tmp_path, loop):
    header = pydicom.dcmread(scanners.ultrasound(tmp_path / "a.dcm", loop, (0.3, 0.3), STEP, "YBR_FULL"))
    pairs = loop.reshape(-1, 2)
    header.PhotometricInterpretation = "YBR_FULL_422"
    header.PixelData = np.hstack([pairs, np.full_like(pairs, 128)]).tobytes()
    header.save_as(tmp_path / "a.dcm")
    np.testing.assert_array_equal(xstrain.open_sequence(tmp_path / "a.dcm", blank=False), loop)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("load", [np.asarray, lambda a: a.compute().values, lambda a: dask.compute(a.data)[0]])
def test_loaded_pixels_are_the_callers_own(tmp_path, stack, chunks, name, load):
    path = scanners.nifti(tmp_path / name, stack, SPACING, STEP)
    sequence = xstrain.open_sequence(path)
    load(sequence)[:] = 0
    np.testing.assert_array_equal(load(sequence), stack)
    values = load(sequence)
    path.write_bytes(bytes(path.stat().st_size))
    np.testing.assert_array_equal(values, stack)


def test_an_assignment_is_lazy_and_is_kept(tmp_path, stack, chunks):
    sequence = xstrain.open_sequence(scanners.nifti(tmp_path / "a.nii", stack, SPACING, STEP))
    sequence[2], stack[2] = 7, 7
    assert sequence.chunks
    np.testing.assert_array_equal(sequence.values, stack)
    np.testing.assert_array_equal(sequence.compute(), stack)


def test_pixels_compute_together_with_other_lazy_arrays(tmp_path, stack, chunks):
    sequence = xstrain.open_sequence(scanners.nifti(tmp_path / "a.nii", stack, SPACING, STEP))
    brightest = sequence.max("time")
    both = xr.Dataset({"sequence": sequence, "brightest": brightest}).compute()
    np.testing.assert_array_equal(both["brightest"], stack.max(axis=0))
    difference = xr.apply_ufunc(np.subtract, sequence, brightest, dask="parallelized")
    np.testing.assert_array_equal(difference, stack - stack.max(axis=0))


def test_a_file_that_was_replaced_is_not_read_by_the_old_header(tmp_path, stack):
    sequence = xstrain.open_sequence(scanners.nifti(tmp_path / "a.nii", stack, SPACING, STEP))
    scanners.nifti(tmp_path / "a.nii", stack.astype(np.float32), SPACING, STEP)
    with pytest.raises(UnreadableFileError, match="changed since"):
        sequence.compute()


@pytest.mark.parametrize("name", ["a.dcm", "a.mp4"])
def test_repeated_frames_are_named(tmp_path, loop, name):
    path, padded = tmp_path / name, loop[[0, 1, 1, 2, 3, 4, 4, 5, 6, 6, 7]]
    if name == "a.dcm":
        scanners.ultrasound(path, padded, (0.3, 0.3), STEP)
    else:
        scanners.video(path, padded, STEP, "libx264", "yuv420p")
    with pytest.warns(UserWarning, match=r"drop_isel\(time=\[2, 6, 9\]\)"):
        sequence = xstrain.open_sequence(path).compute()
    mended = xstrain.open_sequence(sequence.drop_isel(time=[2, 6, 9]), frame_time=0.07)
    np.testing.assert_allclose(mended["time"], 0.07 * np.arange(8))
