import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from studies import SETTINGS, command, contents, thinned, write_cohort, write_exam

import xstrain
from xstrain import cohort
from xstrain.cli import main
from xstrain.phantom import Heart, simulate


@pytest.fixture
def store(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "study.zarr")


def thinner(review, subject, path):
    labels = xstrain.open_labels(path, review.images(subject, "a4c"))
    return xstrain.anatomy(thinned(labels), view="a4c", mirrored=False)


def test_verdicts_show_in_the_table_and_survive_a_rerun(subjects, store):
    review, before = cohort.Review(subjects, store), cohort.table(store)
    review.accept("000", "=fine")
    review.reject("001", "foreshortened")
    for table in (cohort.run(subjects, store, **SETTINGS), cohort.table(store)):
        assert list(table["review"][:3]) == ["accepted", "rejected", ""]
        assert (table.loc["000", "comment"], table.loc["001", "status"]) == ("=fine", "rejected")
        assert table["gls"].mean() == before["gls"].drop("001").mean()
    assert np.isnan(xr.open_zarr(store, group="table", consolidated=False)["gls"].sel(subject="001"))
    assert set(review.queue().index[-2:]) == {"000", "001"}
    assert "1 were rejected" in cohort.methods(store)

    for subject in ("000", "001"):
        review.reset(subject)
    pd.testing.assert_frame_equal(cohort.table(store), before)


def test_an_acceptance_is_of_the_numbers_that_were_seen(subjects, store):
    cohort.Review(subjects, store).accept("000")
    table = cohort.run(subjects[:1], store, layer="endocardial", append=True, **SETTINGS)
    assert table.loc["000", "review"] == "outdated"
    assert cohort.run(subjects, store, **SETTINGS).loc["000", "review"] == "accepted"


def test_the_most_doubtful_come_first(subjects, tmp_path):
    listed = subjects[:3].assign(last_frame=[None, 1, None], labels=[*subjects["labels"][:2], "lost.nii"])
    with pytest.warns(UserWarning, match=r"failed|no global strain"):
        cohort.run(listed, tmp_path / "study.zarr", **SETTINGS)
    queue = cohort.Review(listed, tmp_path / "study.zarr").queue()
    assert queue.index[-1] == "000"
    assert "no global strain" in queue.loc["001", "doubts"]
    assert queue.loc["002", "doubts"] == "it failed"


def test_a_retraced_exam_is_measured_again_and_stays_so_when_its_files_move(tmp_path):
    (folder := tmp_path / "here").mkdir()
    subjects, store = write_cohort(folder, 1), tmp_path / "study.zarr"
    before = cohort.run(subjects, store, **SETTINGS).loc["000"]
    review = cohort.Review(subjects, store)
    wall = thinner(review, "000", subjects["labels"][0])
    by_hand = review.images("000", "a4c").strain.track(wall).strain.indices()
    expected = {name: float(by_hand[name]) for name in ("grs", "wall_thickness")}
    assert expected["wall_thickness"] < before["wall_thickness"] - 1
    review.retrace("000", wall)
    kept = contents(store)
    assert cohort.run(subjects, store, **SETTINGS).attrs["reused"] == 1
    assert contents(store) == kept

    folder.rename(tmp_path / "there")
    moved = subjects.replace(str(folder), str(tmp_path / "there"), regex=True)
    again = cohort.run(moved, store, **SETTINGS)
    assert again.attrs["computed"] == 1
    assert again.loc["000", "review"] == "retraced"
    assert again.loc["000", list(expected)].to_dict() == pytest.approx(expected, abs=1e-3)

    write_exam(tmp_path / "there", "exam0", seed=5)
    with pytest.raises(ValueError, match=r"other images|no longer gives"):
        cohort.Review(moved, store).exam("000")
    with pytest.warns(UserWarning, match="have warnings"):
        other = cohort.run(moved, store, **SETTINGS).loc["000"]
    assert other["review"] == "outdated"
    assert "made on other images" in other["warnings"]
    cohort.Review(moved, store).accept("000")
    assert cohort.table(store).loc["000", "review"] == "accepted"


def test_a_tracing_is_neither_lost_without_its_files_nor_applied_at_another_spacing(tmp_path):
    subjects, store = write_cohort(tmp_path, 1), tmp_path / "study.zarr"
    cohort.run(subjects, store, **SETTINGS)
    review = cohort.Review(subjects, store)
    review.retrace("000", thinner(review, "000", subjects["labels"][0]))
    kept = contents(store)
    with pytest.raises(ValueError, match="cannot be read"):
        cohort.Review(subjects.assign(sequence="unmounted.nii"), store).reset("000")
    with pytest.raises(ValueError, match="takes layer from the store"):
        cohort.Review(subjects, store, layer="midwall")
    assert contents(store) == kept
    with pytest.warns(UserWarning, match="have warnings"):
        assert "other images" in cohort.run(subjects, store, spacing=2.7, **SETTINGS).loc["000", "warnings"]


def test_a_tracings_frame_counts_the_stored_frames_of_a_reversed_loop(subjects, tmp_path):
    subjects[:1].to_csv(table := tmp_path / "subjects.csv", index=False)
    before = cohort.run(table, store := tmp_path / "study.zarr", reverse=True, **SETTINGS).loc["000", "gls"]
    tracing = ["--retrace", "000", subjects["labels"][0], "--view", "a4c", "--mirrored", "no", "--frame", "0"]
    assert main(["review", str(table), str(store), *tracing]) == 0
    assert cohort.table(store).loc["000", "gls"] == pytest.approx(before, abs=1e-3)


def test_a_subject_whose_setting_cannot_be_read_can_be_rejected(subjects, tmp_path):
    with pytest.warns(UserWarning, match="failed"):
        cohort.run(listed := subjects[:1].assign(frame="first"), tmp_path / "study.zarr", **SETTINGS)
    cohort.Review(listed, tmp_path / "study.zarr").reject("000")
    assert list(cohort.table(tmp_path / "study.zarr")["status"]) == ["rejected"]


def test_an_atrium_alone_stays_out_of_the_ventricles_columns(tmp_path):
    phantom = simulate("cine", "a4c", Heart(all_chambers=True), frames=8, spacing=1.5)
    for name, part in {"sequence": phantom.sequence, "labels": phantom.tracing("la")}.items():
        xstrain.io.save(part, tmp_path / f"{name}.zarr")
    listed = pd.DataFrame([{name: tmp_path / f"{name}.zarr" for name in ("sequence", "labels")}]).assign(subject="a")
    row = cohort.run(listed, tmp_path / "study.zarr", view="a4c", chamber="la").loc["a"]
    assert row["lasr"] > 10
    assert row[["gls", "grs"]].isna().all()
    assert float(cohort.Review(listed, tmp_path / "study.zarr").exam("a")["lasr"]) == pytest.approx(row["lasr"])


def test_a_viewers_corrections_are_kept_and_can_be_undone(subjects, store):
    review, before = cohort.Review(subjects, store), cohort.table(store)
    exam = xstrain.exam.retrace(review.exam("002"), thinner(review, "002", subjects["labels"][2]))
    exam = xstrain.exam.remeasure(exam, "a4c", exclude=[3])
    review.keep("002", exam)
    assert cohort.table(store).loc["002", "gls"] == pytest.approx(float(exam["gls"]))
    assert xstrain.exam.choices(cohort.Review(subjects, store).exam("002")) == {"a4c": {"exclude": [3]}}
    review.reset("002")
    pd.testing.assert_frame_equal(cohort.table(store), before)


def test_a_correction_that_cannot_be_measured_changes_nothing(subjects, store):
    review, before = cohort.Review(subjects, store), contents(store)
    wall = thinner(review, "000", subjects["labels"][0])
    for wrong, cause in ((wall.assign_attrs(frame=99), "frame 99"), (wall.assign_attrs(view="a2c"), "series=")):
        with pytest.raises(ValueError, match=cause):
            review.retrace("000", wrong)
    assert contents(store) == before


def test_the_command_reviews(subjects, store, tmp_path, capsys):
    subjects.to_csv(table := tmp_path / "subjects.csv", index=False)
    arguments = ["review", *command(table, store)[1:3]]
    assert main([*arguments, "--reject", "001", "--accept", "000", "--comment", "seen"]) == 0
    assert "4 of 6 subjects await review" in capsys.readouterr().out
    assert main([*arguments, "--retrace", "002", subjects["labels"][2], "--view", "a4c", "--mirrored", "yes"]) == 0
    assert list(cohort.table(store)["review"][:3]) == ["accepted", "rejected", "retraced"]
    assert main([*arguments, "--accept", "nobody"]) == 2
    assert main([*arguments, "--sheet", str(tmp_path / "sheet.html"), "--limit", "2"]) == 0
    page = (tmp_path / "sheet.html").read_text(encoding="utf-8")
    assert page.count("<img") == 2 * 2  # at end-diastole and end-systole
    assert "exam0" not in page
