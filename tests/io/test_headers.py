"""Axes, spacings and clocks outside DICOM."""

import pickle
from fractions import Fraction

import dask.array as da
import nibabel
import nrrd
import numpy as np
import pytest
import scanners
import SimpleITK as sitk
import xarray as xr
import zarr
from scanners import OBLIQUE

import xstrain
from xstrain.io import UnreadableFileError, lazy

SPACING, STEP = (8.0, 1.5, 1.25), 0.05
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def units(sequence):
    return [sequence[dim].attrs["units"] for dim in sequence.dims]


@pytest.mark.parametrize("name", ["a.nii.gz", "a.mha", "a.nrrd"])
@pytest.mark.parametrize("handedness", [1, -1])
def test_voxels_lie_where_itk_puts_them(tmp_path, stack, name, handedness):
    path = scanners.itk(tmp_path / name, stack, (STEP, *SPACING), OBLIQUE * [1, 1, handedness])
    voxel = xstrain.open_sequence(path).isel(time=2, z=3, y=7, x=11)
    place = np.reshape(voxel.attrs["patient_affine"], (4, 4)) @ [voxel["x"], voxel["y"], voxel["z"], 1]
    wanted = sitk.ReadImage(path).TransformIndexToPhysicalPoint((11, 7, 3, 2))
    np.testing.assert_allclose([*place[:3], voxel["time"]], wanted, atol=1e-3)
    assert voxel == stack[2, 3, 7, 11]


def test_placeholders_are_not_measurements(tmp_path, stack):
    nibabel.Nifti1Image(stack.T, np.eye(4)).to_filename(tmp_path / "a.nii")
    nrrd.write(str(tmp_path / "a.nrrd"), stack.T)
    for source in tmp_path / "a.nii", tmp_path / "a.nrrd", scanners.itk(tmp_path / "a.mha", stack, [1] * 4), stack:
        sequence = xstrain.open_sequence(source)
        assert units(sequence) == ["frame", "pixel", "pixel", "pixel"]
        assert "patient_affine" not in sequence.attrs
        assert units(xstrain.open_sequence(source, spacing=SPACING, frame_time=STEP)) == ["s", "mm", "mm", "mm"]


def test_milliseconds_called_seconds_are_not_believed(tmp_path, stack):
    with pytest.warns(UserWarning, match="frame_time="):
        assert units(xstrain.open_sequence(scanners.nifti(tmp_path / "a.nii", stack, SPACING, 35)))[0] == "frame"


@pytest.mark.parametrize("name", ["a.nii", "b.nii.gz", "b.mha", "b.nrrd"])
def test_the_repetition_time_of_dcm2niix_is_no_frame_time_in_any_format(tmp_path, stack, name):
    picture = nibabel.load(scanners.nifti(tmp_path / "source.nii", stack, SPACING, 0.0038))
    picture.header["descrip"] = "TE=1.7;Time=82621.000"
    picture.to_filename(tmp_path / "a.nii")
    if name != "a.nii":
        sitk.WriteImage(sitk.ReadImage(tmp_path / "a.nii"), tmp_path / name)
    assert units(xstrain.open_sequence(tmp_path / name)) == ["frame", "mm", "mm", "mm"]


def test_two_spacings_in_one_header_are_pointed_out(tmp_path, stack):
    picture = nibabel.Nifti1Image(stack.T, np.diag([1.5, 1.5, 8, 1]))
    picture.header.set_zooms((0.75, 0.75, 8, STEP))  # which leaves the sform as it was
    picture.to_filename(tmp_path / "a.nii")
    with pytest.warns(UserWarning, match=r"1\.5, 8\.0\] in its sform.*0\.75, 8\.0\] in its pixdim"):
        assert xstrain.open_sequence(tmp_path / "a.nii")["x"][1] == 1.5


def test_sheared_axes_are_pointed_out(tmp_path, stack):
    picture = nibabel.Nifti1Image(stack.T, np.array([[2, 1, 0, 0], [0, 2, 0, 0], [0, 0, 8, 0], [0, 0, 0, 1.0]]))
    picture.to_filename(tmp_path / "a.nii")
    with pytest.warns(UserWarning, match=r"26\.6° from square"):
        xstrain.open_sequence(tmp_path / "a.nii")


def test_one_volume_is_not_a_loop(tmp_path, stack):
    path = scanners.nifti(tmp_path / "a.nii", stack[0], SPACING)
    with pytest.raises(UnreadableFileError, match="one volume, of 5 slices 8 mm apart"):
        xstrain.open_sequence(path)
    assert xstrain.open_sequence(path, frame_time=STEP).sizes == {"time": 5, "y": 18, "x": 22}


@pytest.mark.parametrize("ndim", [3, 4])
@pytest.mark.parametrize("first", [True, False])
def test_nrrd_kinds_find_time_without_directions(tmp_path, stack, ndim, first):
    values, axis = stack if ndim == 4 else stack[:, 0], 0 if first else ndim - 1
    header = {"kinds": ["space"] * (ndim - 1), "spacings": list(SPACING[::-1][: ndim - 1])}
    header["kinds"].insert(axis, "time")
    header["spacings"].insert(axis, STEP)
    nrrd.write(str(tmp_path / "a.nrrd"), np.moveaxis(values.T, -1, axis), header)
    sequence = xstrain.open_sequence(tmp_path / "a.nrrd")
    np.testing.assert_array_equal(sequence, values)
    np.testing.assert_allclose([sequence[dim][1] for dim in sequence.dims], [STEP, *SPACING[1 - ndim :]])


@pytest.mark.parametrize("encoding", ["raw", "gzip", "bzip2", "ascii"])
def test_nrrd_that_shrinks_well_is_not_called_truncated(tmp_path, encoding):
    values = np.zeros((4, 20 if encoding == "ascii" else 400, 300), np.int32)
    nrrd.write(str(tmp_path / "a.nrrd"), values.T, {"encoding": encoding})
    np.testing.assert_array_equal(xstrain.open_sequence(tmp_path / "a.nrrd"), values)


@pytest.mark.parametrize("version", [2, 3])
def test_bare_zarr_array(tmp_path, stack, version):
    zarr.create_array(tmp_path / "a.zarr", data=stack, zarr_format=version)
    np.testing.assert_array_equal(xstrain.open_sequence(tmp_path / "a.zarr"), stack)


def test_data_array_is_named_and_calibrated_but_not_mirrored(loop):
    with pytest.raises(ValueError, match="dims="):
        xstrain.open_sequence(xr.DataArray(loop))
    sequence = xstrain.open_sequence(xr.DataArray(loop), dims=("time", "y", "x"))
    assert units(sequence) == ["frame", "pixel", "pixel"]
    flipped = xstrain.open_sequence(sequence[:, ::-1], spacing=0.5)
    assert flipped.sortby("y").equals(xstrain.open_sequence(sequence, spacing=0.5))


def test_array_layouts(loop):
    colours = loop[..., None].repeat(3, -1)
    for values in loop[None], loop[:, None], loop[..., None], colours, colours.astype(float), da.from_array(colours):
        sequence = xstrain.open_sequence(values)
        assert sequence.dims == ("time", "y", "x")
        np.testing.assert_allclose(sequence, loop, rtol=1e-6)
    for count in 3, 8:  # three frames along the last axis are not colours
        sequence = xstrain.open_sequence(loop[:count].T, dims=("x", "y", "time"), spacing={"x": 2, "y": 3})
        np.testing.assert_array_equal(sequence, loop[:count])
        assert sequence["x"][1] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frame_time": 33}, "Divide milliseconds"),
        ({"frame_time": [0, 0.1]}, "8 increasing times"),
        ({"frame_time": -0.1}, "increasing"),
        ({"spacing": (1, 2, 3)}, "one for each of y, x"),
        ({"spacing": 0}, "positive"),
        ({"spacing": {"x": 1}}, "lacks y"),
        ({"dims": ("t", "y", "x")}, "dims="),
        ({"modality": "ct"}, "'echo'"),
    ],
)
def test_wrong_options(loop, options, message):
    with pytest.raises(ValueError, match=message):
        xstrain.open_sequence(loop, **options)


def test_video_has_a_clock_and_a_pixel_shape_but_no_spacing(tmp_path, loop):
    path = scanners.video(tmp_path / "a.mp4", loop, 0.02, "libx264", "yuv420p", aspect=Fraction(4, 3))
    sequence = xstrain.open_sequence(path)
    assert units(sequence) == ["s", "pixel", "pixel"]
    np.testing.assert_allclose([sequence[dim][1] for dim in sequence.dims], [0.02, 1, 4 / 3])
    for source in path, sequence:
        with pytest.raises(ValueError, match=r"1\.33 times as wide"):
            xstrain.open_sequence(source, spacing=0.3)
        assert xstrain.open_sequence(source, spacing=(0.3, 0.4))["x"][1] == 0.4


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *((f"a.{ending}", "libx264") for ending in ("mkv", "mov", "avi")),
        ("a.avi", "mpeg4"),
        ("a.webm", "libvpx"),
        ("a.wmv", "wmv2"),
        ("a.mpg", "mpeg2video"),
    ],
)
def test_video_containers_keep_every_frame_and_its_time(tmp_path, name, codec):
    ramp = np.broadcast_to(20 * np.arange(1, 12, dtype=np.uint8)[:, None, None], (11, 48, 64)).copy()
    sequence = xstrain.open_sequence(scanners.video(tmp_path / name, ramp, 1 / 30, codec, "yuv420p"), blank=False)
    np.testing.assert_allclose(sequence, ramp, atol=6)
    np.testing.assert_allclose(sequence["time"], np.arange(11) / 30, atol=1e-3)


def test_chunks_are_read_apart_and_travel_without_identifiers(tmp_path, stack, monkeypatch):
    monkeypatch.setattr(lazy, "CHUNK_BYTES", 2 * stack[0].nbytes)
    scanners.cine(tmp_path / "cine", stack, SPACING, STEP)
    np.save(tmp_path / "a.npy", stack)
    scanners.philips(tmp_path / "3d.dcm", stack, SPACING, STEP)
    scanners.nifti(tmp_path / "a.nii", stack, SPACING, STEP)
    for name in "cine", "a.npy", "3d.dcm", "a.nii":
        sent = pickle.dumps(xstrain.open_sequence(tmp_path / name))
        assert b"secret" not in sent.lower()
        assert pickle.loads(sent).chunks[0] == (2, 2, 2)
        np.testing.assert_array_equal(pickle.loads(sent)[1:5], stack[1:5])
