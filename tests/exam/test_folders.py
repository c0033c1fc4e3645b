"""Untraced exams: folders of simulated echo, among files that are no use."""

import numpy as np
import pytest
import scanners
import xarray as xr
from studies import thinned, write_patient

import xstrain
from xstrain.cli import main
from xstrain.cohort.tracings import wall_of
from xstrain.measures.limits import possible
from xstrain.phantom import simulate
from xstrain.segmentation.networks import Model


@pytest.fixture(scope="module")
def patient(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exam") / "Doe"
    phantoms = write_patient(folder, heart="healthy")
    np.save(folder / "Doe-noise.npy", np.random.default_rng(0).integers(0, 255, (8, 96, 96), "u1"))
    np.save(folder / "ed_mask.npy", phantoms[0].labels.values)
    (folder / "Doe-cut.nii").write_bytes((folder / "clip0.nii").read_bytes()[:200])
    (folder / "notes.txt").write_text("seen on Monday")
    return folder, phantoms


@pytest.fixture(scope="module")
def exam(patient):
    return xstrain.analyse(patient[0])


def test_a_folder_gives_the_true_strain_and_says_what_it_left_out(patient, exam):
    truth = np.mean([phantom.motion.strain.indices()["gls"] for phantom in patient[1]])
    assert float(exam["gls"]) == pytest.approx(truth, abs=3)
    series = exam.strain.series().set_index("file")
    assert series["view"][series["used"]].to_dict() == {"clip0.nii": "a4c", "clip1.nii": "a2c"}
    assert set(series.index[series["reason"] != ""]) == {"Doe-noise.npy", "Doe-cut.nii"}
    assert "cannot be read" in exam["left_out"].item()
    assert "Doe" not in str([(node.attrs, node.to_dataset().variables) for node in exam.subtree])
    assert "CAMUS" in exam.strain.methods()


def test_an_exam_prints_as_its_tables_without_file_names(exam):
    assert f"{float(exam['gls']):.1f}" in str(exam)
    assert "cannot be read" in repr(exam)
    assert "Doe" not in repr(exam)
    assert len(repr(exam).splitlines()) < 80
    assert all("Group: /" in repr(part) for part in (exam["a4c"], exam.drop_nodes("a2c")))


def test_the_users_choices_come_first(patient, exam):
    folder, (four, _) = patient
    chosen = xstrain.analyse(folder, views={"a4c": {"series": "clip0", "labels": four.labels}, "a2c": None})
    by_hand = four.sequence.strain.track(xstrain.anatomy(four.labels, view="a4c")).strain.indices()
    assert list(chosen.strain.motions()) == ["a4c"]
    assert float(chosen["gls"]) == pytest.approx(float(by_hand["gls"]), abs=0.05)
    assert "you chose otherwise for a2c" in chosen["left_out"].item()
    assert list(xstrain.analyse(folder, view="a2c").children) == ["a2c"]
    with pytest.raises(ValueError, match="No wall was drawn"):
        xstrain.analyse(folder, views={"a4c": "noise"})


def test_a_systole_gives_the_same_strain_backwards():
    systole = simulate("echo", "a4c", frames=8, spacing=0.8, coverage="systole").sequence
    forwards, backwards = (xstrain.analyse(loop) for loop in (systole, systole.copy(data=systole.values[::-1])))
    assert float(backwards["gls"]) == pytest.approx(float(forwards["gls"]), abs=0.5)
    assert float(forwards["gls"]) < -10
    assert "read backwards" in backwards["notes"].item()
    assert "read backwards" not in forwards["notes"].item()


def test_images_without_a_heart_are_refused(patient):
    with pytest.raises(ValueError, match=r"No series can be measured.*trace it"):
        xstrain.analyse(patient[0] / "Doe-noise.npy")


def test_two_patients_are_never_combined(tmp_path):
    for name in "ab":
        scanners.cine(tmp_path / name, np.ones((4, 1, 32, 32), "u2"), (8, 2, 2), 0.1, number=ord(name), PatientID=name)
    with pytest.raises(ValueError, match="several patients"):
        xstrain.analyse(tmp_path)


def test_the_command_needs_only_the_folder(patient, exam, tmp_path, capsys):
    outputs = ["-o", tmp_path / "report.html", "--csv", tmp_path / "row.csv", "--methods", tmp_path / "methods.txt"]
    assert main([*map(str, [patient[0], *outputs])]) == 0
    output = capsys.readouterr().out
    assert f"{float(exam['gls']):.1f}" in output
    assert "clip1.nii: used as a2c" in output
    assert len(list(tmp_path.iterdir())) == 4
    assert not any(b"Doe-" in path.read_bytes() for path in tmp_path.iterdir())


@pytest.fixture(scope="module")
def stack():
    phantom = simulate("cine", "sax", frames=10, slices=9)
    return phantom, xstrain.analyse(phantom.sequence)


@pytest.mark.parametrize("edit", ["nothing", "thinner", "erased"])
def test_a_stacks_volumes_follow_a_retraced_slice(stack, edit):
    exam = stack[1]
    before = exam.strain.labels("sax")
    traced = before[0].drop_vars("time").copy()
    traced[4] = {"nothing": traced[4], "thinner": thinned(traced[4].where(traced[4] < 3, 0)), "erased": 0}[edit]
    retraced = exam.strain.retrace(xstrain.anatomy(traced, view="sax"))
    for changed in (retraced, retraced.strain.remeasure("sax", end_systole=stack[0].times[2])):
        for name, tissue in (("mass", 2), ("end_diastolic_volume", 1)):
            share = float((traced == tissue).sum() / (before[0] == tissue).sum())
            assert float(changed[name] / exam[name]) == pytest.approx(share, abs=0.004)
    after = retraced.strain.labels("sax")
    xr.testing.assert_equal(after.drop_isel(z=4), before.drop_isel(z=4))
    assert int((after[1, 4] == 1).sum()) == pytest.approx(int((before[1, 4] == 1).sum()) * (edit != "erased"), rel=0.15)


def test_a_retraced_slice_leaves_the_others_labels_when_end_systole_comes_first(stack):
    sequence = stack[0].sequence
    exam = xstrain.analyse(sequence.copy(data=np.roll(sequence.values, -3, axis=0)))
    before, wall = exam.strain.labels("sax"), wall_of(exam.strain.motions()["sax"]).copy(deep=True)
    assert (before[0] == 1).sum() < (before[1] == 1).sum()
    wall["wall"][4, : wall.sizes["y"] // 2] *= wall["wall"][4, : wall.sizes["y"] // 2] > 0.99
    changed = (exam.strain.retrace(wall).strain.labels("sax") != before).any(["time", "y", "x"])
    assert before["z"][changed].values.tolist() == [float(wall["z"][4])]


def test_a_retraced_wall_is_tracked_with_the_users_own_networks(tmp_path, monkeypatch):
    phantom, asked = simulate("echo", "a4c", frames=8, spacing=0.8), []
    monkeypatch.setattr(Model, "at", lambda folder: asked.append(folder) or Model())
    exam = xstrain.analyse(phantom.sequence, labels=phantom.labels, view="a4c", model=tmp_path)
    exam.strain.retrace(xstrain.anatomy(thinned(phantom.labels), view="a4c"))
    assert asked == [str(tmp_path)] * 2


def test_a_stacks_volumes_follow_its_end_systole(stack):
    phantom, exam = stack
    cavities = [int((phantom.labels_at(frame) == 1).sum()) for frame in (0, phantom.end_systolic_frame)]
    assert float(exam["ejection_fraction"]) == pytest.approx(100 * (1 - cavities[1] / cavities[0]), abs=8)
    early = exam.strain.remeasure("sax", end_systole=phantom.times[1])
    assert float(early["ejection_fraction"]) < float(exam["ejection_fraction"]) - 10


def test_tags_are_measured_when_chosen_and_take_their_wall_from_the_cine():
    cine, tagged = (simulate(modality, "sax", frames=10, spacing=1.2) for modality in ("cine", "tagged"))
    assert xstrain.analyse([tagged.sequence, cine.sequence]).attrs["modality"] == "cine"
    chosen = xstrain.analyse([tagged.sequence, cine.sequence], views={"sax": 0})
    assert chosen.attrs["modality"] == "tagged"
    assert float(chosen["gcs"]) == pytest.approx(float(tagged.motion.strain.indices()["gcs"]), abs=3)


def test_a_right_ventricle_that_does_not_empty_costs_the_left_nothing():
    row = {"ejection_fraction": 55.0, "stroke_volume": 60.0, "rv_ejection_fraction": -5.0}
    kept, (note,) = possible(row, {})
    assert kept == pytest.approx(row | {"rv_ejection_fraction": np.nan}, nan_ok=True)
    assert "right ventricle" in note
