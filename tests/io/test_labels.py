"""Labels land on the right voxels or are refused, and the public data sets are read as they are stored."""

from itertools import permutations

import nibabel
import numpy as np
import pytest
import scanners
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scanners import CORNER, OBLIQUE

import xstrain
from xstrain.io import UnreadableFileError, read_acdc, read_camus
from xstrain.phantom import simulate

SPACING = np.array([8.0, 1.5, 1.25])
DRAWN = np.random.default_rng(2).integers(0, 4, (5, 18, 22)).astype(np.uint8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("labels")


@pytest.fixture(scope="module")
def sequence(folder):
    scanners.cine(folder / "cine", np.ones((3, *DRAWN.shape), np.int16), SPACING, 0.05)
    return xstrain.open_sequence(folder / "cine")


@given(order=st.sampled_from(list(permutations(range(3)))), flips=st.tuples(*[st.booleans()] * 3), crop=st.booleans())
def test_flipped_transposed_and_cropped(folder, sequence, order, flips, crop):
    indices = np.indices(DRAWN.shape)[:, crop:, crop : 18 - crop, 3 * crop :]
    indices = np.flip(indices, 1 + np.flatnonzero(flips)).transpose(0, *np.add(order, 1))
    axes = (OBLIQUE[:, ::-1] * np.where(flips, -1, 1))[:, order[::-1]]
    corner = CORNER + OBLIQUE @ (indices[:, 0, 0, 0] * SPACING)[::-1]
    path = scanners.nifti(folder / "a.nii", DRAWN[*indices], SPACING[list(order)], axes=axes, corner=corner)
    wanted = np.zeros_like(DRAWN)
    wanted[*indices] = DRAWN[*indices]
    np.testing.assert_array_equal(xstrain.open_labels(path, like=sequence), wanted)


@pytest.mark.parametrize(
    "part", [{"z": 3}, {"z": slice(1, 4), "x": slice(4, 15)}, {"y": slice(None, None, -1)}, {"z": [2]}]
)
def test_labels_follow_a_sliced_sequence(folder, sequence, part):
    path = scanners.nifti(folder / "a.nii", DRAWN, SPACING)
    assert xstrain.open_labels(path, sequence.isel(part)).equals(xstrain.open_labels(path, sequence).isel(part))


@pytest.mark.parametrize(
    "change",
    [
        {"spacing": SPACING * 1.1},
        {"corner": CORNER + 0.6 * OBLIQUE[:, 0]},
        {"corner": CORNER + 500},
        {"axes": OBLIQUE.T},
    ],
)
def test_another_grid_is_refused(folder, sequence, change):
    path = scanners.nifti(folder / "other.nii", DRAWN, **{"spacing": SPACING} | change)
    with pytest.raises(UnreadableFileError, match=r"other\.nii.*is not the sequence's"):
        xstrain.open_labels(path, like=sequence)


def test_frame_never_picks_a_slice(folder, sequence):
    path = scanners.nifti(folder / "a.nii", DRAWN, SPACING)
    for like in sequence, None:
        labels = xstrain.open_labels(path, like, frame=2)
        np.testing.assert_array_equal(labels, DRAWN)
        assert labels.attrs["frame"] == 2


def test_labels_for_every_frame(folder):
    path = scanners.itk(folder / "all.nii", DRAWN, (1, 0.3, 0.3))
    like = xstrain.open_sequence(path)
    np.testing.assert_array_equal(xstrain.open_labels(path, like, frame=3), DRAWN[3])
    with pytest.raises(UnreadableFileError, match="frame=, from 0 to 4"):
        xstrain.open_labels(path, like)


def test_labels_of_two_phases_are_not_taken_for_the_first_two_frames(folder, sequence):
    path = scanners.nifti(folder / "phases.nii", np.stack([0 * DRAWN, DRAWN]), SPACING)
    with pytest.raises(UnreadableFileError, match="2 frames or layers, but the sequence has"):
        xstrain.open_labels(path, sequence, frame=1)
    labels = xstrain.open_labels(xstrain.open_labels(path, frame=1), like=sequence, frame=2)
    np.testing.assert_array_equal(labels, DRAWN)
    assert labels.attrs["frame"] == 2


def test_pictures_arrays_and_stores(tmp_path, sequence):
    like = sequence.isel(z=1)
    picture = Image.fromarray(DRAWN[1])
    picture.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0, 255])
    picture.save(tmp_path / "a.png")
    xstrain.io.save(xstrain.open_labels(DRAWN[1], like, frame=2), tmp_path / "a.zarr")
    for source in tmp_path / "a.png", tmp_path / "a.zarr", DRAWN[1].astype(float):
        labels = xstrain.open_labels(source, like)
        np.testing.assert_array_equal(labels, DRAWN[1])
        assert labels["x"].equals(like["x"])
    assert xstrain.open_labels(tmp_path / "a.zarr", like).attrs["frame"] == 2
    with pytest.raises(UnreadableFileError, match="whole numbers"):
        xstrain.open_labels(DRAWN[1] / 2, like)


@pytest.mark.parametrize("backwards", [False, True])
def test_camus(tmp_path, backwards):
    phantom = simulate("echo", "a2c", frames=4, coverage="systole", spacing=1.2)
    frames = phantom.sequence.values
    scanners.itk(tmp_path / "p_2CH_half_sequence.nii.gz", frames[::-1] if backwards else frames, (1, 1.2, 1.2))
    for phase, frame in ("ED", 0), ("ES", 3):
        scanners.itk(tmp_path / f"p_2CH_{phase}_gt.nii.gz", phantom.labels_at(frame).values.astype("f4"), (1.2, 1.2))
    phases = "ED: 4\nES: 1" if backwards else "ED: 1\nES: 4"
    (tmp_path / "Info_2CH.cfg").write_text(f"{phases}\nNbFrame: 4\nEF: 55\nFrameRate: 50\n")
    sequence, anatomy, metadata = read_camus(tmp_path, "a2c")
    np.testing.assert_array_equal(sequence, frames)
    np.testing.assert_allclose(sequence["time"], [0, 0.02, 0.04, 0.06])
    np.testing.assert_array_equal(metadata["labels"]["end_systole"], phantom.labels_at(3))
    assert (metadata["end_diastole"], metadata["end_systole"], metadata["ejection_fraction"]) == (0, 3, 55)
    assert (anatomy.attrs["view"], anatomy.attrs["frame"]) == ("a2c", 0)
    with pytest.raises(FileNotFoundError, match="4CH_half_sequence"):
        read_camus(tmp_path, "a4c")
    (tmp_path / "Info_2CH.cfg").write_text(phases)
    with pytest.raises(UnreadableFileError, match=r"Info_2CH\.cfg.*FrameRate"):
        read_camus(tmp_path, "a2c")


def test_acdc(tmp_path):
    phantom = simulate("cine", "sax", frames=4, slices=3, spacing=2)
    spacing, plain = (float(phantom.labels["z"].diff("z")[0]), 2, 2), {"axes": np.eye(3), "corner": np.zeros(3)}
    frames = np.roll(phantom.sequence.values, 1, axis=0)
    scanners.nifti(tmp_path / "patient001_4d.nii.gz", frames, spacing, bare_sform=True, **plain)
    for number, frame in (2, 0), (4, 2):
        swapped = np.array([0, 3, 2, 1], np.uint8)[phantom.labels_at(frame).values]
        scanners.nifti(tmp_path / f"patient001_frame{number:02d}_gt.nii.gz", swapped, spacing, **plain)
    (tmp_path / "Info.cfg").write_text("ED: 2\nES: 4\nGroup: DCM\nHeight: 184.0\nNbFrame: 4\nWeight: 95.0\n")
    sequence, anatomy, metadata = read_acdc(tmp_path)
    assert (anatomy.attrs["frame"], metadata["end_systole"], metadata["group"]) == (1, 3, "DCM")
    assert (sequence["time"].attrs["units"], sequence["x"].values[1]) == ("frame", 2)
    cell = float(anatomy["x"].diff("x")[0] * anatomy["y"].diff("y")[0])
    assert float(anatomy["cavity"].sum()) * cell == pytest.approx(4 * int((phantom.labels == 1).sum()), rel=0.05)


@pytest.mark.parametrize("step", [1, 0.4])
@pytest.mark.parametrize("reoriented", ["loop", "mask"])
def test_reversed_rows_are_matched_with_or_without_a_spacing(tmp_path, step, reoriented):
    for name, values in {"loop": DRAWN.T, "mask": DRAWN[2].T[..., None]}.items():
        picture = nibabel.Nifti1Image(values, np.diag([-step, -step, 1, 1]))
        picture = picture.as_reoriented([[0, 1], [1, -1], [2, 1]]) if name == reoriented else picture
        picture.to_filename(tmp_path / f"{name}.nii")
    sequence = xstrain.open_sequence(tmp_path / "loop.nii", "echo")
    np.testing.assert_array_equal(xstrain.open_labels(tmp_path / "mask.nii", sequence), sequence[2])


@pytest.mark.parametrize("reoriented", ["loop", "mask"])
@pytest.mark.parametrize(
    ("written", "given"),
    [((1, 1), (0.3, None)), ((1, 1), (0.3, 0.3)), ((0.3, 1), (None, None)), ((1, 0.3), (None, None))],
)
def test_reversed_rows_are_matched_whichever_file_lost_its_spacing(tmp_path, written, given, reoriented):
    for (name, values), step in zip({"loop": DRAWN[:, None], "mask": DRAWN[:1]}.items(), written, strict=True):
        image = nibabel.Nifti1Image(values.T, np.diag([-step, -step, 1, 1]))
        image = image.as_reoriented([[0, 1], [1, -1 if name == reoriented else 1], [2, 1]])
        image.to_filename(tmp_path / f"{name}.nii")
    sequence = xstrain.open_sequence(tmp_path / "loop.nii", "echo", spacing=given[0])
    np.testing.assert_array_equal(xstrain.open_labels(tmp_path / "mask.nii", sequence, spacing=given[1]), sequence[0])


def test_a_wall_of_assumed_thickness_is_not_taken_for_a_traced_one(tmp_path, sequence):
    grown = xstrain.open_labels(DRAWN, sequence).assign_attrs(epicardium_traced=0)
    xstrain.io.save(grown, tmp_path / "a.zarr")
    for source in grown, tmp_path / "a.zarr":
        assert xstrain.open_labels(source, sequence).attrs["epicardium_traced"] == 0
