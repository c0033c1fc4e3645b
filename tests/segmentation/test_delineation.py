"""The networks against phantoms' true labels. Training saw other phantoms, so this checks all that is around them."""

import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import xstrain
from xstrain.phantom import Heart, Lesion, simulate
from xstrain.segmentation import NoHeartError, find_heart, recognise
from xstrain.segmentation.networks import NETWORKS, SHIPPED, Model


def dice(ours, theirs):
    return float(2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()))


@pytest.fixture(scope="module")
def echo():
    return simulate("echo", "a4c", Heart(lesion=Lesion()), frames=14)


@pytest.fixture(scope="module")
def stack():
    return simulate("cine", "sax", frames=4, coverage="systole", slices=7)


@pytest.mark.parametrize(
    ("modality", "view"), [("echo", "a4c"), ("echo", "a2c"), ("cine", "sax"), ("cine", "a4c"), ("cine", "a2c")]
)
def test_labels_overlap_the_true_ones(modality, view):
    phantom = simulate(modality, view, frames=2, coverage="systole")
    labels = phantom.sequence.strain.delineate()
    assert labels.dims == phantom.sequence.dims
    assert labels.attrs["view"] == view
    for frame in (0, 1):
        assert dice(labels[frame] == 1, phantom.labels_at(frame) == 1) > 0.93
        assert dice(labels[frame] == 2, phantom.labels_at(frame) == 2) > 0.85


def test_a_stack_gives_its_ejection_fraction_and_levels(stack):
    volumes = (stack.sequence.strain.delineate() == 1).sum(["z", "y", "x"])
    true = [int((stack.labels_at(frame) == 1).sum()) for frame in (0, 3)]
    assert float(volumes[3] / volumes[0]) == pytest.approx(true[1] / true[0], abs=0.025)
    heights = stack.sequence.strain.anatomy()["height"].mean(["y", "x"])
    np.testing.assert_allclose(heights, stack.anatomy["height"].mean(["y", "x"]), atol=0.08)


def test_systole_adds_no_slice_to_a_stack(stack):
    images = stack.sequence.copy()
    images[0, 0] = images.min()
    assert not np.isin(images.strain.delineate()[:, 0], (1, 2)).any()


def test_insertions_follow_the_patients_orientation(stack):
    # Columns run to the patient's left and rows to the feet, as for a heart that is seen from the front.
    placed = stack.sequence.assign_attrs(patient_affine=[1, 0, 0, 0, 0, 0, 1, 0, 0, -1, 0, 0, 0, 0, 0, 1])
    found = placed.strain.anatomy().isel(z=3)
    true = stack.anatomy.isel(z=3)["angle"].interp(y=found["y"], x=found["x"], method="nearest")
    assert float(np.abs((found["angle"] - true + 180) % 360 - 180).where(found["wall"] > 0.5).mean()) < 15


@pytest.mark.parametrize(
    "stored",
    [
        lambda images: images.transpose("x", "time", "z", "y"),
        lambda images: images.isel(y=slice(None, None, -1), z=slice(None, None, -1)),
        lambda images: images.chunk(time=1),
        lambda images: 512.0 * images,
        lambda images: images.assign_coords({d: (d, images[d].values / 10, {"units": "cm"}) for d in "zyx"}),
    ],
)
def test_labels_do_not_depend_on_how_images_are_stored(stack, stored):
    sequence = stack.sequence[:2]
    labels, expected = stored(sequence).strain.delineate(), stored(sequence.strain.delineate()).compute() > 0
    xr.testing.assert_equal(labels.coords.to_dataset(), expected.coords.to_dataset())
    assert float(((labels > 0) != expected).mean()) < 1e-4


@pytest.mark.parametrize("flips", [(), ("x",), ("y",), ("y", "x")])
def test_a_lateral_infarct_is_found_however_the_loop_is_shown(echo, flips):
    shown = echo.sequence.copy(data=np.flip(echo.sequence.values, echo.sequence.get_axis_num(flips)))
    strain = shown.strain.track(shown.strain.anatomy()).strain.ahasegments()["longitudinal"]
    assert int(strain.isel(time=echo.end_systolic_frame).drop_sel(segment=17).idxmax()) == echo.lesion_segments[0]


def test_an_uncalibrated_loop_of_unknown_modality_gives_the_true_strain(echo):
    counts = {dim: (dim, np.arange(echo.sequence.sizes[dim]), {"units": "pixel"}) for dim in "yx"}
    video = echo.sequence.assign_coords(counts).drop_attrs(deep=False)
    assert recognise(video).modality == "echo"
    motion = video.strain.track(video.strain.anatomy(), modality="echo")
    assert float(motion.strain.indices()["gls"]) == pytest.approx(float(echo.motion.strain.indices()["gls"]), abs=1.5)


@pytest.mark.parametrize("shift", [0, 5, 9])
def test_the_wall_is_drawn_at_end_diastole(echo, shift):
    rolled = echo.sequence.copy(data=np.roll(echo.sequence.values, shift, axis=0))
    anatomy = rolled.strain.anatomy()
    assert echo.volume[(anatomy.attrs["frame"] - shift) % 14] > 0.95 * echo.volume.max()
    assert anatomy.attrs["drawn_by"] == "model"
    assert anatomy.attrs["drawn_with"].split(", ") == [
        Model().identity(NETWORKS[name]) for name in ("echo-apical", "echo-apical-twin")
    ]


def test_an_r_wave_is_end_diastole_unless_the_cavity_is_far_from_full(echo):
    nearly, far = (
        int(np.abs(echo.volume.values[:6] / echo.volume.values.max() - share).argmin()) for share in (0.9, 0.5)
    )
    found = [echo.sequence.assign_attrs(r_waves=[echo.times[frame]]).strain.anatomy().frame for frame in (nearly, far)]
    assert found[0] == nearly > 0
    assert echo.volume[found[1]] > 0.95 * echo.volume.max()


def test_of_two_rings_the_one_that_beats_is_the_heart():
    beating = simulate("cine", "sax", frames=6).sequence
    both = beating.pad(x=(0, beating.sizes["x"])).assign_coords(
        x=np.arange(2 * beating.sizes["x"]) * beating.x.diff("x").values[0]
    )
    for side in (0, 1):
        images = np.concatenate([beating.values, beating.values[[0] * 6]][:: 1 - 2 * side], axis=-1)
        cavity = both.copy(data=images).strain.delineate()[0] == 1
        assert int(cavity.x.weighted(cavity).mean() > both.x.mean()) == side


def test_labels_are_steady_in_a_heart_that_barely_moves():
    still = simulate("echo", "a4c", frames=np.linspace(0, 0.02, 12)).sequence.strain.delineate() == 1
    assert min(dice(still[frame], still[frame + 1]) for frame in range(11)) > 0.985


def test_a_three_chamber_view_works_when_it_is_named():
    phantom = simulate("echo", "a3c", frames=2, coverage="systole")
    found = phantom.sequence.strain.anatomy("a3c")
    true = phantom.anatomy["aha"].interp(y=found["y"], x=found["x"], method="nearest")
    assert float((found["aha"] == true).where(found["wall"] > 0.5).mean()) > 0.85


@pytest.mark.parametrize("order", ["zyx", "yzx"])
def test_a_volume_is_outlined_in_planes_through_its_long_axis(order):
    phantom = simulate("echo", "3d", frames=2, coverage="systole", spacing=2)
    names = dict(zip("zyx", order, strict=True))
    sequence, true = phantom.sequence.rename(names), phantom.labels.rename(names)
    labels = sequence.strain.delineate()[0]
    assert labels.attrs["view"] == "3d"
    assert dice(labels == 1, true == 1) > 0.9
    assert dice(labels == 2, true == 2) > 0.8
    assert xstrain.geometry.long_axis(sequence.strain.anatomy()).length == pytest.approx(phantom.heart.length, abs=5)


def test_tags_take_their_wall_from_a_cine_on_another_grid():
    tagged, cine = simulate("tagged", "sax", frames=2), simulate("cine", "sax", frames=4, spacing=1.7).sequence
    here, there = np.eye(4), np.eye(4)
    there[:2, 3] = -30, 12
    moved = cine.assign_coords(x=cine["x"] + 30, y=cine["y"] - 12).assign_attrs(patient_affine=there.ravel().tolist())
    sequence = tagged.sequence.assign_attrs(patient_affine=here.ravel().tolist())
    wall = sequence.strain.anatomy(cine=moved)["wall"]
    assert dice(wall > 0.5, tagged.anatomy["wall"].interp(y=wall["y"], x=wall["x"]) > 0.5) > 0.85

    there[2, 3] = 20
    with pytest.raises(ValueError, match="plane of the tagged"):
        sequence.strain.anatomy(cine=moved.assign_attrs(patient_affine=there.ravel().tolist()))
    with pytest.raises(ValueError, match="Pass cine="):
        sequence.strain.anatomy()


def noise(like):
    return like.copy(data=np.random.default_rng(0).rayleigh(size=like.shape) * (like.values > 0))


@pytest.mark.parametrize(
    ("spoilt", "seen"),
    [
        (noise, "another view, a scout or noise"),
        (lambda loop: noise(loop).assign_attrs(modality="cine"), "another view, a scout or noise"),
        (lambda loop: simulate("echo", "sax", frames=3).sequence, "another view"),
        (lambda loop: 0 * loop, "blank"),
        (lambda loop: loop.assign_attrs(doppler=True), "Doppler"),
        (lambda loop: loop.copy(data=loop.values[[0] * 14]), "does not beat"),
    ],
)
def test_images_without_such_a_heart_are_refused(echo, spoilt, seen):
    with pytest.raises(NoHeartError, match=f"{seen}.*draw"):
        spoilt(echo.sequence).strain.anatomy()


def test_mistaken_arguments_are_named(echo, stack, tmp_path):
    with pytest.raises(ValueError, match="look like a short axis"):
        stack.sequence[:, 3].strain.anatomy("a4c")
    with pytest.raises(ValueError, match="one of the 14 frames"):
        echo.sequence.strain.anatomy(frame=14)
    with pytest.raises(ValueError, match="folder that training wrote"):
        echo.sequence.strain.delineate(model=tmp_path)
    with pytest.raises(ValueError, match="one heart at a time"):
        xr.concat([echo.sequence] * 2, "subject").strain.delineate()
    with pytest.raises(ValueError, match="other images"):
        echo.sequence[::-1].strain.anatomy(heart=find_heart(echo.sequence))


def test_the_shipped_networks_are_small_and_need_no_training_framework():
    assert {path.stem for path in SHIPPED.glob("*.onnx")} == set(NETWORKS)
    assert sum(path.stat().st_size for path in SHIPPED.glob("*.onnx")) < 10e6
    program = (
        "import sys, xstrain; xstrain.phantom.simulate('cine', 'sax', frames=2).sequence.strain.delineate();"
        "sys.exit(bool({'torch', 'onnx'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("shadow", [(10, 25), (8, 20)], ids=str)
def test_a_wall_that_a_shadow_runs_along_is_not_guessed(shadow):
    with pytest.raises(xstrain.segmentation.NoHeartError, match="disagree"):
        simulate("echo", "a4c", shadow=shadow, frames=12).sequence.strain.anatomy()
