import re

import pandas as pd
import pytest
from studies import command

import xstrain
from xstrain.cli import main
from xstrain.phantom import simulate


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def printed(output):
    """The first strain of each row of the table."""
    rows = re.findall(r"^ ?(\d+|\s*global)[a-z ]* +(-?\d+\.\d)", output, re.MULTILINE)
    return {name.strip(): float(value) for name, value in rows}


def test_a_phantom_gives_its_true_strain_and_spares_an_earlier_report(tmp_path, capsys):
    (tmp_path / "strain-report.html").write_text("earlier")
    assert main(["--modality", "tagged", "--view", "sax"]) == 0
    found, truth = (
        printed(capsys.readouterr().out),
        simulate("tagged", "sax", "ischemic").segments["circumferential"][9],
    )
    for segment in range(7, 13):
        assert found[str(segment)] == pytest.approx(float(truth.sel(segment=segment)), abs=3)
    assert (tmp_path / "strain-report.html").read_text() == "earlier"
    assert "Circumferential strain" in (tmp_path / "strain-report-2.html").read_text(encoding="utf-8")


def test_files_give_what_the_cohort_runner_gives(subjects, unbroken, tmp_path, capsys):
    files = [subjects["sequence"][0], "--view", "a4c", subjects["labels"][0], "--modality", "cine"]
    assert main([*files, "-o", "out.html"]) == 0
    assert printed(capsys.readouterr().out)["global"] == pytest.approx(
        xstrain.cohort.table(unbroken).loc["000", "gls"], abs=0.06
    )
    assert "exam0" not in (tmp_path / "out.html").read_text(encoding="utf-8")
    assert main([*files, "-o", "out.html"]) == 2
    assert "--overwrite" in capsys.readouterr().err


def test_strain_counts_from_end_diastole_whichever_frame_was_traced(capsys):
    phantom = simulate("cine", "a4c", frames=12, spacing=2)
    frame = phantom.end_systolic_frame
    xstrain.io.save(phantom.sequence, "loop.zarr")
    xstrain.io.save(phantom.labels_at(frame), "traced.zarr")
    assert main(["loop.zarr", "traced.zarr", "--view", "a4c", "--mirrored", "no", "--frame", str(frame)]) == 0
    found = printed(capsys.readouterr().out)
    anatomy = xstrain.anatomy(phantom.labels_at(frame), view="a4c", frame=frame, mirrored=False)
    expected = phantom.sequence.strain.track(anatomy).strain.indices()
    assert found["global"] == pytest.approx(float(expected["gls"]), abs=0.06)
    assert len(found) == 8
    assert max(found.values()) < -3


def test_a_loop_that_runs_backwards_gives_its_greatest_strain_and_says_so(capsys):
    phantom = simulate("cine", "a4c", frames=6, coverage="systole", spacing=2)
    xstrain.io.save(phantom.sequence.copy(data=phantom.sequence.values[::-1]), "loop.zarr")
    xstrain.io.save(phantom.labels, "traced.zarr")
    assert main(["loop.zarr", "traced.zarr", "--view", "a4c", "--mirrored", "no", "--frame", "5"]) == 0
    output = capsys.readouterr().out
    assert "frame 0 (end-systole not found)" in output
    assert printed(output)["global"] == pytest.approx(float(phantom.motion.strain.indices()["gls"]), abs=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["scan.nii"], "scan.nii"),
        (["scan.nii", "--phantom", "healthy"], "no files at all"),
        (["scan.nii", "--use", "a4c"], "Cannot read --use"),
        (["scan.nii", "mask.nii", "--view", "a4c"], "No such file"),
        (["scan.nii", "mask.nii", "--view", "a4c", "--second-labels", "es.nii"], "second_frame"),
        (["--view", "4ch"], "Expected 3d, sax, a4c, a2c or a3c"),
        (["cohort", "subjects.csv", "study.zarr", "--layer", "mid"], "Cannot read layer"),
        (["--view", "sax", "--level", "none"], "level"),
        (["--view", "sax", "--level", "basal mid"], "one --level"),
        (["--frame", "3"], "describes files"),
        (["--spacing", "fine"], "Cannot read spacing"),
        (["-o", "scan.nii"], "must end in .html"),
        (["-o", "nowhere/out.html"], "no folder"),
        (["cohort", "subjects.csv", "study.zarr"], "No such file"),
    ],
)
def test_mistakes_get_a_message_and_write_nothing(arguments, message, tmp_path, capsys):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_cohort_reports_its_failures_and_saves_a_sheet(subjects, capsys):
    subjects[:2].assign(subject=["007", "=1+1"], labels=[subjects["labels"][0], "lost.nii"]).to_csv("s.csv", sep=";")
    assert main([*command("s.csv", "study.zarr"), "--csv", "indices.csv"]) == 1
    output = capsys.readouterr()
    assert "1 computed, 0 reused, 1 failed" in output.out
    assert "=1+1: FileNotFoundError" in output.err
    assert "lost.nii" in output.err
    explained = pd.read_csv("indices.columns.csv", index_col="column")
    assert list(explained.index) == list(pd.read_csv("indices.csv"))
    assert explained.loc["gls", "units"] == "%"
    sheet = pd.read_csv("indices.csv", dtype=str)
    assert "007" in sheet["subject"][0]
    assert not sheet["subject"][1].startswith("=")
    assert main([*command("s.csv", "study.zarr"), "--csv", "s.csv", "--overwrite"]) == 2


def test_the_report_plots_the_layer_and_model_that_are_printed(tmp_path, capsys):
    options = ["--modality", "cine", "--view", "a4c", "--layer", "endocardial", "--segment-model", "18"]
    assert main([*options, "-o", "out.html"]) == 0
    assert "18" in printed(capsys.readouterr().out)
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert "Longitudinal strain (endocardial)" in page
    assert f"18 {xstrain.geometry.segment_names(18)[18]}" in page
