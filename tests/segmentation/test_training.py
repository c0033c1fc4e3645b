import numpy as np
import pytest

import xstrain
from xstrain.phantom import simulate
from xstrain.segmentation.networks import NETWORKS, SHORT_AXIS, Model
from xstrain.segmentation.windows import Window, normalised

torch = pytest.importorskip("torch")
training = pytest.importorskip("xstrain.segmentation.training")


@pytest.fixture(autouse=True)
def _one_thread():
    torch.set_num_threads(1)


def archive(folder, phantoms, spacing):
    folder.mkdir(parents=True)
    (folder / "index.csv").write_text("patient,split\n007,train\nabsent,validation\n")
    images = np.squeeze([phantom.sequence for phantom in phantoms])
    labels = np.squeeze([[phantom.labels_at(frame) for frame in (0, 1)] for phantom in phantoms]).astype(np.uint8)
    np.savez(folder / "007.npz", images=images, labels=np.where(labels == 3, 4, labels), spacing=spacing)


def test_one_command_builds_every_network_from_the_train_split(tmp_path):
    two = {"frames": 2, "coverage": "systole"}
    archive(
        tmp_path / "traced/echo", [simulate("echo", view, spacing=1.5, **two) for view in ("a4c", "a2c")], [1.5] * 2
    )
    archive(tmp_path / "traced/cine", [simulate("cine", "sax", slices=3, **two)], [28, 1.4, 1.4])
    (tmp_path / "views").mkdir()
    for view in ("a4c", "sax"):
        np.save(tmp_path / f"views/{view}.npy", simulate("echo", view, spacing=1.5, **two).sequence.values)

    training.rebuild(tmp_path / "traced", tmp_path / "views", tmp_path / "model", size=2e-4)

    model, image = Model.at(tmp_path / "model"), np.random.default_rng(0).random((50, 50))
    for network in NETWORKS.values():
        assert model.identity(network) != Model().identity(network)
        tissues, views = model.predict(network, [(image, Window.upright([25, 25], 40))], np.ones(2))
        assert tissues.shape == (1, *np.floor_divide(network.shape, network.stride), 5)
        assert np.exp(views).sum() == pytest.approx(1)
    with pytest.raises(FileExistsError, match="already holds"):
        training.rebuild(tmp_path / "traced", tmp_path / "views", tmp_path / "model")


def test_pytorch_reads_the_shipped_weights_as_onnx_runtime_does():
    image, window = simulate("cine", "sax", frames=2).sequence.values[0], Window.upright([42, 42], 100)
    picture = normalised(np.array([window.cut(image - image.min(), np.ones(2), SHORT_AXIS.shape)] * 3))
    theirs = training.unet.imported(SHORT_AXIS, Model().file(SHORT_AXIS)).eval()(torch.tensor(picture[None]))[0]
    ours = Model().predict(SHORT_AXIS, [(image, window)], np.ones(2)).tissues
    np.testing.assert_allclose(np.moveaxis(ours, -1, 1), theirs.detach(), atol=1e-2)


def test_fine_tuning_learns_a_tracers_habit(tmp_path):
    def traced(seed):
        """This tracer draws the endocardium 3 mm farther in."""
        phantom = simulate("cine", "sax", frames=2, seed=seed, level=0.3 + 0.1 * seed)
        inner = phantom.anatomy["endocardium"].interp(y=phantom.labels["y"], x=phantom.labels["x"]) > -3
        labels = phantom.labels.where(~(inner & (phantom.labels == 1)), 2)
        return phantom.sequence, labels.where(labels != 3, 4), "sax"

    training.fine_tune([traced(0), traced(2)], tmp_path, steps=40)

    sequence, labels, _ = traced(1)
    before, after = (int((sequence.strain.delineate(model=model)[0] == 1).sum()) for model in (None, tmp_path))
    true = int((labels == 1).sum())
    assert abs(after - true) < abs(before - true) / 2
    assert {path.stem for path in tmp_path.iterdir()} == {"cine-short-axis", "cine-short-axis-twin", "cine-locator"}
    drawn_with = sequence.strain.anatomy(model=tmp_path).attrs["drawn_with"].split(", ")
    assert drawn_with == [Model(tmp_path).identity(each) for each in (SHORT_AXIS, SHORT_AXIS.twin)]


def test_tracings_that_cannot_be_learnt_from_are_refused(tmp_path):
    phantom = simulate("echo", "a4c", frames=2, spacing=1.5)
    for labels, view, cause in [
        (phantom.labels, "sax", "view"),
        (phantom.labels * 7, "a4c", "from 0 to 4"),
        (phantom.labels[2:], "a4c", "another grid"),
    ]:
        with pytest.raises(ValueError, match=cause):
            xstrain.segmentation.training.fine_tune([(phantom.sequence, labels, view)], tmp_path)
