"""Exams whose walls the user traced, so that no network is needed."""

import pickle

import numpy as np
import pytest
import xarray as xr
from studies import thinned

import xstrain
from xstrain.exam.tree import phases
from xstrain.phantom import Heart, simulate

VIEWS = ("a4c", "a2c", "a3c")


@pytest.fixture(scope="module")
def phantoms():
    return {view: simulate("cine", view, "ischemic", frames=10, spacing=2) for view in VIEWS}


@pytest.fixture(scope="module")
def exam(phantoms):
    return xstrain.analyse([traced(phantom) for phantom in phantoms.values()])


def traced(phantom, **changes):
    return {"sequence": phantom.sequence, "labels": phantom.labels, "mirrored": False, **phantom.landmarks} | changes


def test_three_views_give_the_true_global_strain(phantoms, exam):
    truth = np.mean([phantom.motion.strain.indices()["gls"] for phantom in phantoms.values()])
    assert isinstance(exam, xr.DataTree)
    assert float(exam["gls"]) == pytest.approx(truth, abs=1.5)
    assert tuple(exam.children) == VIEWS
    assert not exam.to_dataset().dims


def test_each_child_is_the_motion_of_the_steps_by_hand(phantoms, exam):
    phantom = phantoms["a2c"]
    motion = phantom.sequence.strain.track(xstrain.anatomy(phantom.labels, mirrored=False, **phantom.landmarks))
    xr.testing.assert_equal(exam["a2c"].to_dataset(), motion)
    xr.testing.assert_equal(exam.strain.images("a2c"), phantom.sequence)
    xr.testing.assert_allclose(exam["a2c"].strain.ahasegments(), exam.strain.curves("a2c"), atol=1e-3)


def test_trimming_and_reversing_count_the_stored_frames(phantoms):
    phantom = phantoms["a4c"]
    plain = xstrain.analyse(traced(phantom, end_systolic_frame=3))
    padded = phantom.sequence.isel(time=[4, 4, *range(9, -1, -1), 4])
    padded = padded.assign_coords(time=np.arange(13) * float(phantom.sequence["time"][1]))
    frames = {"first_frame": 2, "last_frame": 11, "reverse": True, "frame": 11, "end_systolic_frame": 8}
    found = xstrain.analyse(traced(phantom, sequence=padded, **frames))
    assert float(found["gls"]) == pytest.approx(float(plain["gls"]), abs=0.01)
    assert float(plain["gls"]) == pytest.approx(float(plain["a4c"].strain.global_strain()["longitudinal"][3]), abs=0.01)
    with pytest.raises(ValueError, match="frames in use are 2 to 11"):
        xstrain.analyse(traced(phantom, sequence=padded, **frames | {"frame": 12}))


def test_a_correction_changes_one_view_and_leaves_the_old_exam(phantoms, exam):
    phantom, before = phantoms["a2c"], float(exam["gls"])
    wall = xstrain.anatomy(thinned(phantom.labels), mirrored=False, **phantom.landmarks)
    corrected = exam.strain.retrace(wall)
    fresh = xstrain.analyse(
        [traced(phantoms["a4c"]), {"sequence": phantom.sequence, "labels": wall}, traced(phantoms["a3c"])]
    )
    xr.testing.assert_equal(corrected.to_dataset(), fresh.to_dataset())
    assert float(exam["gls"]) == before != float(corrected["gls"])

    fewer = exam.strain.remeasure("a4c", exclude={3, 9})
    assert float(fewer["gls_a4c"]) == pytest.approx(float(exam["a4c"].strain.indices(exclude=[3, 9])["gls"]), abs=1e-3)
    xr.testing.assert_equal(fewer.strain.remeasure("a4c", exclude=None).to_dataset(), exam.to_dataset())


def test_a_chosen_end_systole_is_that_of_the_curves_and_the_contact_sheet(phantoms, exam, tmp_path):
    early = exam.strain.remeasure("a4c", end_systole=phantoms["a4c"].times[2])
    assert float(early.strain.curves("a4c").strain.indices()["gls"]) == pytest.approx(float(early["gls_a4c"]), abs=0.05)
    sheets = [xstrain.plot.contact_sheet(tmp_path / f"{n}.html", [("s", {}, e)]) for n, e in enumerate((exam, early))]
    assert sheets[0].read_bytes() != sheets[1].read_bytes()
    assert "GLS" in xstrain.plot.report(tmp_path / "report.html", early).read_text("utf-8")


def test_an_atrium_counts_from_its_ventricles_end_diastole():
    phantom = simulate("cine", "a4c", Heart(all_chambers=True), frames=12, spacing=1.5)
    atrium = {"sequence": phantom.sequence, "labels": phantom.tracing("la"), "view": "a4c", "chamber": "la"}
    exam = xstrain.analyse([atrium, traced(phantom)])
    later = exam.strain.remeasure("a4c", end_diastole=phantom.times[1])
    length = 1 + exam.strain.motions()["a4c la"].strain.global_strain()["longitudinal"].values / 100
    for each, start in ((exam, 0), (later, 1)):
        assert float(each["lasr"]) == pytest.approx(100 * (length.max() / length[start] - 1), abs=0.3)
    assert float(later["la_maximum_volume"]) == pytest.approx(float(exam["la_maximum_volume"]), rel=1e-3)
    assert float(later["la_minimum_volume"]) > float(exam["la_minimum_volume"])


def test_an_exam_survives_pickling_and_zarr(exam, tmp_path):
    exam.to_zarr(tmp_path / "exam.zarr", consolidated=False)
    for copy in (pickle.loads(pickle.dumps(exam)), xr.open_datatree(tmp_path / "exam.zarr", consolidated=False).load()):
        assert float(copy.strain.remeasure("a4c")["gls"]) == pytest.approx(float(exam["gls"]))


def test_the_methods_tell_what_was_run_and_nothing_else(phantoms, exam):
    text = xstrain.exam.methods(exam)
    assert all(words in text for words in ("three-chamber", "by the user", "whole thickness", "Cerqueira"))
    other = xstrain.exam.methods(xstrain.analyse(traced(phantoms["a4c"]), method="information", layer="midwall"))
    assert all(words in other for words in ("Rougon", "midwall"))
    assert not any(words in other for words in ("three-chamber", "whole thickness", "CAMUS", "echocardiography"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a, b: [], "nothing to analyse"),
        (lambda a, b: [a, a], "Several series are given as the a4c view"),
        (lambda a, b: [a, b | {"layer": "midwall"}], "same layer"),
        (lambda a, b: a | {"veiw": "a4c"}, "Unknown setting"),
        (lambda a, b: a | {"first_frame": 5, "last_frame": 2}, "set reverse"),
        (lambda a, b: {"labels": a["labels"]}, "needs a 'sequence'"),
    ],
)
def test_mistakes_are_named(phantoms, change, message):
    with pytest.raises(ValueError, match=message):
        xstrain.analyse(change(traced(phantoms["a4c"]), traced(phantoms["a2c"])))


def test_retracing_one_slice_of_a_stack_gives_what_tracking_them_all_would():
    phantom = simulate("cine", "sax", frames=6, slices=4, spacing=2.5)
    exam = xstrain.analyse({"sequence": phantom.sequence, "labels": phantom.labels, **phantom.landmarks})
    labels = phantom.labels.copy()
    labels[1] = thinned(labels[1])
    wall = xstrain.anatomy(labels, **phantom.landmarks, scale=exam["sax"].attrs["scale"])
    whole = phantom.sequence.strain.track(wall)
    assert not whole["displacement"].equals(exam["sax"].to_dataset()["displacement"])
    xr.testing.assert_allclose(exam.strain.retrace(wall)["sax"].to_dataset(), whole, atol=0.01)


def test_a_second_tracing_may_be_of_the_cavity_alone(phantoms):
    phantom, frame = phantoms["a4c"], phantoms["a4c"].end_systolic_frame
    cavity = (phantom.labels_at(frame) == 1).astype("u1")
    exam = xstrain.analyse(traced(phantom, second_labels=cavity, second_frame=frame), layer="endocardial")
    assert float(exam["gls"]) == pytest.approx(float(phantom.motion.strain.indices(layer="endocardial")["gls"]), abs=2)
    assert "a second tracing" in exam.strain.methods()


def test_an_atrium_keeps_its_ventricles_choices_and_leaves_out_a_beat_that_is_cut_short():
    phantom = simulate("cine", "a4c", Heart(all_chambers=True), frames=118, coverage=118 / 30, spacing=2)
    atrium = {"sequence": phantom.sequence, "labels": phantom.tracing("la"), "view": "a4c", "chamber": "la"}
    exam = xstrain.analyse([atrium, traced(phantom)], borders=False)
    fewer = exam.strain.remeasure("a4c", exclude_beats=[1]).strain.remeasure("a4c la", exclude_beats=[2])
    starts = [[round(start) for start, _ in phases(each, name)] for each in (exam, fewer) for name in ("a4c", "a4c la")]
    assert starts == [[0, 1, 2, 3], [0, 1, 2], [1, 2, 3], [2]]
