"""However an image is stored, the septum is not mistaken for the lateral wall."""

import nibabel
import numpy as np
import pytest
from geometry.shapes import Cup, at, dice
from geometry.test_anatomy import as_scanned
from hypothesis import given
from hypothesis import strategies as st

import xstrain
from xstrain.geometry import long_axis

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
APICAL = Cup.apical("a4c", 10).labels(1.1)
SEPTUM = 3  # the label of the right ventricle, which shows where the septum is


def segment_beside_the_right_ventricle(labels):
    anatomy, beside = xstrain.anatomy(labels, view="a4c"), labels == SEPTUM
    return at(anatomy, {dim: float(labels[dim].weighted(beside).mean()) for dim in "yx"})


def reopened(path, picture):
    picture.to_filename(path)
    return xstrain.open_labels(path).assign_attrs(modality="echo")


@pytest.mark.parametrize("codes", ["LPS", "LAS", "RAS", "RPS", "PLS", "ALS", "PRS", "ARS"])
def test_reorienting_an_echo_changes_no_segment(tmp_path, codes):
    picture = nibabel.Nifti1Image(APICAL.values.T[..., None], np.diag([-1.1, -1.1, 1, 1]))
    turn = nibabel.orientations.ornt_transform(*map(nibabel.orientations.axcodes2ornt, ("LPS", codes)))
    assert segment_beside_the_right_ventricle(reopened(tmp_path / "a.nii", picture.as_reoriented(turn))) in (3, 9)


@pytest.mark.parametrize("signs", [(1, 1), (-1, 1)])
def test_an_upright_picture_outweighs_an_affine_that_would_turn_it_over(tmp_path, signs):
    picture = nibabel.Nifti1Image(APICAL.values.T[..., None], np.diag([*1.1 * np.array(signs), 1, 1]))
    assert segment_beside_the_right_ventricle(reopened(tmp_path / "a.nii", picture)) in (3, 9)


def test_an_echo_with_its_apex_down_is_taken_to_be_flipped():
    with pytest.warns(UserWarning, match="mirrored=False if it was turned"):
        flipped = APICAL.copy(data=APICAL.values[::-1]).assign_attrs(modality="echo")
        assert segment_beside_the_right_ventricle(flipped) in (3, 9)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("view", ["sax", "3d"])
def test_swapped_insertions_are_refused_where_the_patients_axes_show_it(view, mirrored):
    cup = Cup.short_axis(40, mirrored) if view == "sax" else Cup(Cup.volume().axes * (-1 if mirrored else 1))
    labels, (anterior, inferior) = as_scanned(cup, 2), cup.insertions.values()
    assert "angle" in xstrain.anatomy(labels, view=view, **cup.insertions)
    for swapped in (
        {"anterior_insertion": inferior, "inferior_insertion": anterior},
        {"anterior_insertion": inferior, "right_ventricle": 3},
        {"inferior_insertion": anterior, "right_ventricle": 3},
    ):
        with pytest.raises(ValueError, match="swapped"):
            xstrain.anatomy(labels, view=view, **swapped)


def test_a_left_wall_on_the_wrong_side_of_the_patient_is_pointed_out():
    cup = Cup.apical("a4c", 70)
    with pytest.warns(UserWarning, match="may be mirrored"):
        xstrain.anatomy(as_scanned(cup), view="a4c", left_wall=cup.on_wall(270))


@given(st.floats(0, 360), st.booleans())
def test_a_cavity_alone_is_open_at_its_flat_end(tilt, with_apex):
    cup = Cup.apical("a4c", tilt)
    labels, apex = cup.labels(), {"apex": cup.point([0, 0, 78])} if with_apex else {}
    alone = xstrain.anatomy(labels.where(labels == 1, 0), view="a4c", thickness=8, **apex)
    np.testing.assert_allclose(long_axis(alone).base, list(cup.point([0, 0, 0]).values()), atol=1.5)
    drawn = xstrain.anatomy(labels, view="a4c")["wall"]
    assert dice(alone["wall"].interp_like(drawn) > 0.5, drawn > 0.5) > 0.85
    assert alone.attrs["epicardium_traced"] == 0


def test_a_cavity_alone_in_a_volume():
    cup = Cup.volume()
    labels = cup.labels(2)
    alone = xstrain.anatomy(labels.where(labels == 1, 0), view="3d", thickness=8)
    np.testing.assert_allclose(long_axis(alone).base, list(cup.point([0, 0, 0]).values()), atol=2)
