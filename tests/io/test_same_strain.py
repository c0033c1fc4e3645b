"""One phantom, written in every format and variant, gives the strain that it gives from memory."""

from functools import cache

import h5py
import nrrd
import numpy as np
import pytest
import scanners
import xarray as xr
from PIL import Image, ImageDraw
from pydicom import uid

import xstrain
from xstrain.phantom import simulate

STEP = 0.04
LOSSLESS, BLANKED, LOSSY = 0.02, 0.2, 1.0  # points of strain, in any segment and frame; radial gets three times that


@cache
def exam(name):
    """A phantom as a scanner would store it: whole numbers, an even size, and coordinates from 0."""
    options = {
        "echo": {"modality": "echo", "view": "a4c", "spacing": (0.8, 0.9)},
        "volume": {"modality": "echo", "view": "3d", "spacing": (2.6, 2.4, 2.2)},
        "cine": {"modality": "cine", "view": "sax", "slices": 3, "spacing": (1.8, 1.6)},
    }[name]
    phantom = simulate(frames=STEP * np.arange(4 if name == "volume" else 7), **options)
    even = {dim: slice(phantom.labels.sizes[dim] // 2 * 2) for dim in "yx"}
    images, labels = phantom.sequence.isel(even), phantom.labels.isel(even)
    corner = {dim: labels[dim].values[0] for dim in labels.dims}
    images = images.assign_coords({dim: (images[dim] - corner[dim]).assign_attrs(units="mm") for dim in corner})
    levels = images * (1000 / images.max()) if name == "cine" else images
    images = images.copy(data=levels.values.round().astype(np.uint16 if name == "cine" else np.uint8))
    marks = {
        key: {dim: mark[dim] - corner[dim] for dim in mark} if isinstance(mark, dict) else mark
        for key, mark in phantom.landmarks.items()
    }
    return images, labels.values, marks, tuple(float(images[dim][1]) for dim in labels.dims)


def strain(sequence, name):
    _, labels, marks, _ = exam(name)
    anatomy = xstrain.anatomy(xstrain.open_labels(labels, like=sequence), **marks)
    return sequence.strain.track(anatomy).compute().strain.ahasegments()


@cache
def expected(name):
    return strain(exam(name)[0], name)


def check(sequence, name, tolerance):
    images = exam(name)[0]
    assert sequence.sizes == images.sizes
    for dim in images.dims:
        np.testing.assert_allclose(sequence[dim], images[dim], atol=1e-3)
        assert sequence[dim].attrs["units"] == ("s" if dim == "time" else "mm")
    if tolerance == LOSSLESS:
        np.testing.assert_array_equal(sequence, images)
    found, wanted = strain(sequence, name), expected(name)
    assert wanted["radial"].max() > 5
    for direction in {"radial", "circumferential", "longitudinal"} & set(wanted):
        limit = tolerance * (3 if direction == "radial" else 1)
        np.testing.assert_allclose(found[direction], wanted[direction], atol=limit)
    assert "secret" not in repr([sequence, sequence.attrs, found, found.attrs]).lower()


@pytest.mark.parametrize(
    ("colour", "syntax", "elements"),
    [
        ("MONOCHROME2", None, {}),
        ("MONOCHROME1", uid.ImplicitVRLittleEndian, {}),
        ("MONOCHROME2", uid.DeflatedExplicitVRLittleEndian, {}),
        ("MONOCHROME2", uid.JPEG2000Lossless, {}),
        ("MONOCHROME2", uid.JPEGBaseline8Bit, {}),
        ("MONOCHROME2", None, {"FrameTime": None, "FrameTimeVector": [0] + [40] * 6}),
        ("RGB", None, {}),
        ("RGB", None, {"PlanarConfiguration": 1}),
        ("RGB", uid.RLELossless, {}),
        ("YBR_FULL", None, {}),
        ("YBR_FULL", uid.RLELossless, {}),
        ("YBR_FULL_422", uid.JPEGBaseline8Bit, {}),
        ("PALETTE COLOR", None, {}),
        ("PALETTE COLOR", uid.RLELossless, {}),
    ],
)
def test_ultrasound(tmp_path, colour, syntax, elements):
    images, *_, spacing = exam("echo")
    path = scanners.ultrasound(tmp_path / "loop", images.values, spacing, STEP, colour, syntax, **elements)
    lossy = syntax == uid.JPEGBaseline8Bit
    check(xstrain.open_sequence(path), "echo", LOSSY if lossy else BLANKED)
    assert np.abs(xstrain.open_sequence(path, blank=False).values.astype(int) - images.values).mean() <= 2 * lossy


@pytest.mark.parametrize("colour", ["RGB", "MONOCHROME2"])
def test_text_and_ecg_are_not_tissue(tmp_path, colour):
    images, labels, _, spacing = exam("echo")
    rows, columns = labels.shape
    overlays = []
    for frame in range(len(images)):
        overlay = Image.new("L", (columns, rows))
        pen = ImageDraw.Draw(overlay)
        pen.fontmode = "1"
        pen.text((1, 1), "SMITH", fill=1)
        pen.text((columns // 2 - 15, rows // 2), "MI 1.2", fill=1)  # inside the sector
        sweep = np.arange(2, columns // 2 + 4 * frame)
        pen.line(list(zip(sweep, rows - 8 + 3 * np.sin(sweep / 3), strict=True)), fill=2)
        overlays.append(np.asarray(overlay))
    overlays = np.array(overlays)
    screen = images.values[..., None].repeat(3, -1)
    screen[overlays == 1], screen[overlays == 2] = 255, (0, 255, 0) if colour == "RGB" else 255
    screen = screen if colour == "RGB" else screen[..., 0]
    sequence = xstrain.open_sequence(scanners.ultrasound(tmp_path / "loop", screen, spacing, STEP, colour))
    graphics = overlays.any(axis=0) if colour == "RGB" else overlays.all(axis=0)
    assert not sequence.values[:, :12, :40].any()
    assert sequence.values[:, graphics].any(axis=0).mean() <= (0 if colour == "RGB" else 0.1)  # but for full stops
    check(sequence, "echo", LOSSY)


@pytest.mark.parametrize(
    ("name", "options", "tolerance"),
    [
        ("loop.mkv", {}, BLANKED),
        ("loop.avi", {"codec": "rawvideo", "form": "bgr24"}, BLANKED),
        ("loop.mp4", {"codec": "libx264", "form": "yuv420p", "crf": "10"}, LOSSY),
    ],
)
def test_video(tmp_path, name, options, tolerance):
    images, *_, spacing = exam("echo")
    path = scanners.video(tmp_path / name, images.values, STEP, **options)
    check(xstrain.open_sequence(path, "echo", spacing=spacing), "echo", tolerance)


@pytest.mark.parametrize("name", ["loop.nii.gz", "loop.mha", "loop.nrrd"])
def test_loop_saved_as_a_volume(tmp_path, name):
    images, *_, spacing = exam("echo")
    path = scanners.itk(tmp_path / name, images.values, (STEP, *spacing))
    check(xstrain.open_sequence(path, "echo"), "echo", LOSSLESS)


@pytest.mark.parametrize("syntax", [None, uid.ImplicitVRLittleEndian])
def test_philips_volumes(tmp_path, syntax):
    images, *_, spacing = exam("volume")
    path = scanners.philips(tmp_path / "3d.dcm", images.values, spacing, STEP, syntax)
    check(xstrain.open_sequence(path), "volume", LOSSLESS)


def slicer(path, values, spacing, first):
    """A sequence as 3D Slicer saves it."""
    axis, directions = 0 if first else 3, list(np.diag(spacing[::-1]))
    kinds = ["domain"] * 3
    kinds.insert(axis, "list")
    directions.insert(axis, np.full(3, np.nan))
    header = {"kinds": kinds, "space": "left-posterior-superior", "space directions": np.array(directions)}
    header[f"axis {axis} index type"] = "numeric"
    header[f"axis {axis} index values"] = " ".join(str(STEP * frame) for frame in range(len(values)))
    nrrd.write(str(path), np.moveaxis(values.T, 3, axis), header)


def hdf5(path, values, _):
    with h5py.File(path, "w") as file:
        file["exam/images"] = values


WRITERS = {
    "one series": lambda p, v, s: scanners.cine(p, v, s, STEP, beat=1),
    "compressed": lambda p, v, s: scanners.cine(p, v, s, STEP, beat=1, syntax=uid.RLELossless),
    "series per slice": lambda p, v, s: scanners.cine(p, v, s, STEP, beat=1, rates=(0.95, 1.08, 0.97)),
    "enhanced.dcm": lambda p, v, s: scanners.enhanced(p, v, s, STEP),
    "a.nii": lambda p, v, s: scanners.nifti(p, v, s, STEP),
    "milliseconds.nii.gz": lambda p, v, s: scanners.nifti(p, v, s, 1000 * STEP, unit="msec"),
    "sform.nii.gz": lambda p, v, s: scanners.nifti(p, v, s, STEP, bare_sform=True),
    "a.mha": lambda p, v, s: scanners.itk(p, v, (STEP, *s), compressed=True),
    "a.mhd": lambda p, v, s: scanners.itk(p, v, (STEP, *s)),
    "itk.nrrd": lambda p, v, s: scanners.itk(p, v, (STEP, *s)),
    "first.seq.nrrd": lambda p, v, s: slicer(p, v, s, first=True),
    "last.seq.nrrd": lambda p, v, s: slicer(p, v, s, first=False),
    "a.zarr": lambda p, v, s: xstrain.io.save(exam("cine")[0], p),
    "xarray.zarr": lambda p, v, s: xr.Dataset({"mri": exam("cine")[0]}).to_zarr(p, zarr_format=2),
}
BARE = {"a.npy": lambda p, v, s: np.save(p, v), "a.npz": lambda p, v, s: np.savez_compressed(p, v), "a.h5": hdf5}


@pytest.mark.parametrize("name", [*WRITERS, *BARE])
def test_cine_stack(tmp_path, name):
    images, *_, spacing = exam("cine")
    (WRITERS | BARE)[name](tmp_path / name, images.values, spacing)
    given = {"spacing": spacing, "frame_time": STEP} if name in BARE else {}
    sequence = xstrain.open_sequence(tmp_path / name, "cine", **given)
    assert sequence.chunks
    check(sequence, "cine", LOSSLESS)


def test_strain_needs_no_calibration_but_rates_ask_for_it():
    images, *_, spacing = exam("echo")
    found = strain(xstrain.open_sequence(images.values, "echo", spacing=spacing), "echo")
    np.testing.assert_allclose(found["longitudinal"], expected("echo")["longitudinal"], atol=LOSSY)
    with pytest.raises(ValueError, match="frame_time="):
        found.strain.rates()


def test_pixels_that_are_not_square_need_no_spacing(tmp_path):
    images, *_, spacing = exam("echo")
    elements = {"SequenceOfUltrasoundRegions": None, "PixelAspectRatio": [8, 9]}
    sequence = xstrain.open_sequence(scanners.ultrasound(tmp_path / "loop", images.values, spacing, STEP, **elements))
    assert sequence["x"].attrs["units"] == sequence["y"].attrs["units"] == "pixel"
    assert float(sequence["x"][1] / sequence["y"][1]) == pytest.approx(9 / 8)
    np.testing.assert_allclose(strain(sequence, "echo")["longitudinal"], expected("echo")["longitudinal"], atol=LOSSY)
