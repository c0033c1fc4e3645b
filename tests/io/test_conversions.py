"""Files that other programs converted have the right axes, and no spacing that they never had."""

import h5py
import nibabel
import nrrd
import numpy as np
import pytest
import scanners
import scipy.io
import SimpleITK as sitk
import tifffile
from PIL import Image

import xstrain
from xstrain.io import UnreadableFileError

SPACING, ENDINGS = (8.0, 1.5, 1.25), ["mha", "nrrd", "nii.gz"]
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_colour_loop_that_itk_converted_and_cropped(tmp_path, loop, ending):
    picture = sitk.ReadImage(scanners.ultrasound(tmp_path / "a.dcm", loop, (0.3, 0.3), 0.04, "RGB"))
    picture.SetSpacing((1, 1, 1))
    sitk.WriteImage(picture, tmp_path / f"a.{ending}")
    sitk.WriteImage(picture[5:, 9:], tmp_path / f"b.{ending}")
    whole, cropped = (xstrain.open_sequence(tmp_path / f"{name}.{ending}") for name in "ab")
    np.testing.assert_array_equal(whole, loop)
    np.testing.assert_array_equal(cropped, loop[:, 9:, 5:])
    assert whole["x"].units == cropped["x"].units == "pixel"
    if ending != "nii.gz":  # the others keep DICOM's elements
        assert (whole.attrs["modality"], float(whole["time"][1])) == ("echo", 0.04)


def test_five_axes(tmp_path, stack):
    stack = stack.astype(np.uint8)
    coloured, spare = stack[None].repeat(3, 0), stack[:, None]
    for name, values in {"colour": coloured, "spare": spare, "last": stack[None]}.items():
        nibabel.Nifti1Image(values.T, np.eye(4)).to_filename(tmp_path / f"{name}.nii")
    scanners.itk(tmp_path / "spare.mha", spare, [1] * 5)
    kinds = ["vector", "domain", "domain", "domain", "list"]
    nrrd.write(str(tmp_path / "colour.nrrd"), np.moveaxis(coloured.T, -1, 0), {"kinds": kinds})
    nrrd.write(str(tmp_path / "spare.nrrd"), spare.T)
    np.save(tmp_path / "batch.npy", stack[None])
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(xstrain.open_sequence(path), stack, path.name)


@pytest.mark.parametrize("ending", ENDINGS)
def test_frames_as_the_components_of_a_vector(tmp_path, stack, ending):
    sitk.WriteImage(sitk.GetImageFromArray(np.moveaxis(stack, 0, -1), isVector=True), tmp_path / f"a.{ending}")
    np.testing.assert_array_equal(xstrain.open_sequence(tmp_path / f"a.{ending}"), stack)


@pytest.mark.parametrize("step", [0.136, 0.242, 0.4])
@pytest.mark.parametrize("options", [{}, {"modality": "cine", "frame_time": 0.04}])
def test_a_flattened_stack_is_not_one_long_loop(tmp_path, step, options):
    path = scanners.nifti(tmp_path / "a.nii", np.zeros((60, 20, 20), np.int16), (step, 1.5, 1.5))
    with pytest.raises(UnreadableFileError, match="flattens"):
        xstrain.open_sequence(path, **options)


def test_a_spacing_in_the_wrong_unit_gives_no_volumes(tmp_path, stack):
    path = scanners.nifti(tmp_path / "a.nii", stack, 1000 * np.array(SPACING), 0.05)
    with pytest.warns(UserWarning, match="unit must be wrong"):
        assert xstrain.open_sequence(path)["x"].units == "pixel"
    assert float(xstrain.open_sequence(path, spacing=SPACING)["x"][1]) == 1.25


def test_a_file_for_each_phase_in_any_listing(tmp_path, stack):
    stack = np.concatenate([stack, stack + 1])
    paths = [scanners.nifti(tmp_path / f"p7_{n}.nii.gz", volume, SPACING) for n, volume in enumerate(stack)]
    for source, expected in (paths, stack), (tmp_path, stack), (paths[::-1], stack[::-1]):
        sequence = xstrain.open_sequence(source)
        np.testing.assert_array_equal(sequence, expected)
        assert (float(sequence["z"][1]), sequence["time"].units) == (8, "frame")
    with pytest.warns(UserWarning, match="order of their numbers"):
        np.testing.assert_array_equal(xstrain.open_sequence(sorted(paths)), stack)
    scanners.nifti(paths[4], stack[4], SPACING, corner=scanners.CORNER + 8)
    with pytest.raises(UnreadableFileError, match=r"p7_4\.nii\.gz has another size, spacing or position"):
        xstrain.open_sequence(paths)
    paths[4].unlink()
    with pytest.warns(UserWarning, match="missing after p7_3"), pytest.raises(UnreadableFileError):
        xstrain.open_sequence(tmp_path)


def test_pictures_arrays_and_dicom_files_in_a_list(tmp_path, loop, stack):
    for n, frame in enumerate(loop):
        Image.fromarray(frame).save(tmp_path / f"{n}.png")
    for source in sorted(tmp_path.iterdir()), list(loop):
        np.testing.assert_array_equal(xstrain.open_sequence(source), loop)
    paths = scanners.cine(tmp_path, stack, SPACING, 0.05)
    np.testing.assert_array_equal(xstrain.open_sequence([paths[n, 2] for n in range(6)]), stack[:, 2])


@pytest.mark.parametrize("slices", [slice(None), 0])
def test_matlab_pictures_lie_as_matlab_shows_them(tmp_path, stack, slices):
    values = stack[:, slices]
    in_matlab = values.T.swapaxes(0, 1)  # row, column, [slice], frame
    scipy.io.savemat(tmp_path / "5.mat", {"cine": in_matlab, "note": "text", "rate": 25.0, "times": np.arange(6)})
    scipy.io.savemat(tmp_path / "numpy.mat", {"cine": values})
    with h5py.File(tmp_path / "7.mat", "w", userblock_size=512) as file:
        file["cine"], file["rate"] = in_matlab.T, [[25.0]]
    with (tmp_path / "7.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(xstrain.open_sequence(path), values, path.name)


def test_gif_and_tiff(tmp_path, loop, stack):
    first, *rest = map(Image.fromarray, loop)
    first.save(path := tmp_path / "a.gif", save_all=True, append_images=rest, duration=40)
    sequence = xstrain.open_sequence(path, blank=False)
    np.testing.assert_array_equal(sequence, loop)
    np.testing.assert_allclose(sequence["time"], 0.04 * np.arange(8))
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(UnreadableFileError, match="truncated"):
        xstrain.open_sequence(path)
    tifffile.imwrite(tmp_path / "a.tif", stack.astype(np.uint16), imagej=True, metadata={"axes": "TZYX"})
    np.testing.assert_array_equal(xstrain.open_sequence(tmp_path / "a.tif"), stack)


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("exam.zip", b"PK\3\4", "an archive"),
        ("exam", b"PK\3\4", "an archive"),
        ("cine.PAR", b"# === DATA", "PAR/REC"),
        ("subjects.xlsx", b"PK\3\4", "a table"),
        ("heart.vol", b"KRETZFILE 1.0", "3-D ultrasound"),
        ("loop.dcm", b"RIFF....AVI LIST", r"\.avi file under another name"),
        ("cine", b"NRRD0004", r"\.nrrd file under another name"),
    ],
)
def test_a_format_that_cannot_be_read_is_named(tmp_path, name, content, named):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UnreadableFileError, match=named):
        xstrain.open_sequence(tmp_path / name)


def test_a_screenshot_of_hidden_volumes_says_how_to_export_them(tmp_path, loop):
    header = scanners.image(scanners.uid.UltrasoundImageStorage, loop[0], Modality="US", PixelData=loop[0].tobytes())
    header.private_block(0x200D, "Philips US Imaging DD 033", create=True).add_new(0xF3, "OB", loop.tobytes())
    with pytest.raises(UnreadableFileError, match="Cartesian"):
        xstrain.open_sequence(scanners.save(header, tmp_path / "a.dcm"))


@pytest.mark.parametrize("slices", [1, 5])
@pytest.mark.parametrize("order", [(2, 0, 1), (1, 2, 0), (0, 2, 1)])
def test_a_reoriented_cine_keeps_its_slices_and_their_place(tmp_path, stack, order, slices):
    stack = stack[:, :slices]
    original = xstrain.open_sequence(scanners.nifti(tmp_path / "a.nii", stack, SPACING, 0.1))
    turned = nibabel.load(tmp_path / "a.nii").as_reoriented(np.column_stack([order, (1, -1, -1)]))
    turned.to_filename(tmp_path / "b.nii")
    turned.slicer[..., 2].to_filename(tmp_path / "frame.nii")
    sequence, frame = xstrain.open_sequence(tmp_path / "b.nii"), xstrain.open_labels(tmp_path / "frame.nii")
    assert (sequence.sizes.get("z", 1), {sequence.sizes[dim] for dim in "yx"}) == (slices, {18, 22})
    assert frame.equals(sequence.isel(time=2, drop=True))
    np.testing.assert_array_equal(xstrain.open_labels(sequence[2].compute(), like=original), original[2])


@pytest.mark.parametrize(("step", "unit"), [(None, "pixel"), (0.04, "pixel"), (8, "mm")])
def test_a_time_step_does_not_become_the_gap_between_slices(tmp_path, stack, step, unit):
    path = scanners.nifti(tmp_path / "a.nii", stack.swapaxes(0, 1), (1, 1.5, 1.25), step)
    assert xstrain.open_sequence(path, dims=("z", "time", "y", "x"))["z"].units == unit


def test_a_palette_gives_brightness_but_leaves_labels_as_stored(tmp_path, loop):
    levels = np.random.default_rng(0).permutation(256).astype(np.uint8)
    stored = levels.argsort().astype(np.uint8)[loop]
    for n, frame in enumerate(stored):
        picture = Image.fromarray(frame)
        picture.putpalette(levels.repeat(3).tolist())
        picture.save(tmp_path / f"{n}.png")
    np.testing.assert_array_equal(xstrain.open_sequence(tmp_path), loop)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="palette", colormap=[257 * levels.astype("u2")] * 3)
    np.testing.assert_array_equal(xstrain.open_sequence(tmp_path / "a.tif") / 257, loop)
    tifffile.imwrite(tmp_path / "b.tif", 255 - loop, photometric="miniswhite")
    np.testing.assert_array_equal(xstrain.open_sequence(tmp_path / "b.tif"), loop)
    for name, values in {"a.tif": stored, "b.tif": 255 - loop, "0.png": stored[0]}.items():
        np.testing.assert_array_equal(xstrain.open_labels(tmp_path / name), values)


def test_a_tiff_that_was_appended_to_or_has_its_slices_first(tmp_path, stack):
    tifffile.imwrite(tmp_path / "a.ome.tif", stack.swapaxes(0, 1), metadata={"axes": "ZTYX"})
    for volume in stack:
        tifffile.imwrite(tmp_path / "stack.tif", volume, append=True)
        tifffile.imwrite(tmp_path / "slice.tif", volume[0], append=True)
    for name, values in {"a.ome.tif": stack, "stack.tif": stack, "slice.tif": stack[:, 0]}.items():
        np.testing.assert_array_equal(xstrain.open_sequence(tmp_path / name), values)


def test_three_slices_or_three_traced_frames_are_not_colours(tmp_path, stack):
    values = stack[:3, :3].astype(np.uint8)
    scipy.io.savemat(tmp_path / "a.mat", {"cine": values.T.swapaxes(0, 1)})
    nibabel.Nifti1Image(values.T, np.eye(4)).to_filename(tmp_path / "a.nii")
    np.testing.assert_array_equal(xstrain.open_sequence(tmp_path / "a.mat", "cine"), values)
    for name in "a.mat", "a.nii":
        np.testing.assert_array_equal(xstrain.open_labels(tmp_path / name, frame=1), values[1])
