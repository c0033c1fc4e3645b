import errno
import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from studies import SETTINGS, contents, write_cohort, write_exam

import xstrain
from xstrain import cohort
from xstrain.phantom import simulate


def counts(table):
    return tuple(table.attrs[outcome] for outcome in ("computed", "reused", "failed"))


def test_results_are_those_of_the_steps_by_hand(subjects, unbroken):
    sequence = xstrain.open_sequence(subjects["sequence"][1], "cine")
    anatomy = xstrain.anatomy(xstrain.open_labels(subjects["labels"][1], sequence), view="a4c", mirrored=False)
    motion = sequence.strain.track(anatomy).compute()
    xr.testing.assert_allclose(cohort.segments(unbroken, "001"), motion.strain.ahasegments(), atol=1e-3)
    table = cohort.table(unbroken)
    assert table.loc["001", "gls"] == pytest.approx(float(motion.strain.indices()["gls"]), abs=1e-3)
    plain = xr.open_zarr(unbroken, group="table", consolidated=False)
    pd.testing.assert_series_equal(plain["gls"].to_pandas(), table["gls"], check_index_type=False)
    assert plain["gls"].attrs["units"] == "%"


def test_a_rerun_does_only_what_is_missing_or_changed(tmp_path):
    subjects, store = write_cohort(tmp_path, 3), tmp_path / "study.zarr"
    first = cohort.run(subjects[:2], store, **SETTINGS)
    assert counts(cohort.run(subjects, store, **SETTINGS)) == (1, 2, 0)

    write_exam(tmp_path, "exam0", seed=9)
    changed = cohort.run(subjects.assign(layer=[None, "midwall", None]), store, **SETTINGS)
    assert counts(changed) == (2, 1, 0)
    assert (changed["gls"][:2] != first["gls"]).all()
    with pytest.warns(UserWarning, match="different methods, layers"):
        cohort.table(store)

    assert counts(cohort.run(subjects[1:2], store, append=True, **SETTINGS)) == (0, 1, 0)  # the earlier result was kept
    assert list(cohort.table(store).index) == ["000", "001", "002"]
    with pytest.raises(ValueError, match="keep_motion=True"):
        cohort.motion(store, "001")
    cohort.run(subjects[1:2], store, keep_motion=True, append=True, **SETTINGS)
    xr.testing.assert_allclose(cohort.motion(store, "001").strain.ahasegments(), cohort.segments(store, "001"))


def test_failures_are_recorded_without_file_names_and_tried_again(subjects, tmp_path):
    table, store = subjects[:5].assign(frame=[None, None, "first", None, None], patient="Jane Doe"), tmp_path / "s.zarr"
    scan = tmp_path / "Doe_Jane.nii"
    scan.write_bytes(Path(subjects["sequence"][0]).read_bytes()[:900])
    table.loc[0, "sequence"], table.loc[1, "labels"], table.loc[3, "sequence"] = (
        str(scan),
        str(tmp_path / "Doe.nii"),
        "",
    )
    with pytest.warns(UserWarning, match="4 of 5 subjects failed") as shown:
        found = cohort.run(table, store, **SETTINGS)
    assert str(tmp_path / "Doe.nii") in str(shown[0].message)  # on the user's own screen
    for error, cause in zip(found["error"], ["<sequence>", "<labels>", "frame", "no sequence file", ""], strict=True):
        assert cause in error
    assert list(found["gls"].notna()) == [False] * 4 + [True]
    assert "Doe" not in found.to_csv()
    assert not any(b"Doe" in path.read_bytes() for path in store.rglob("zarr.json"))
    with pytest.raises(ValueError, match="'000' failed"):
        cohort.segments(store, "000")

    shutil.copy(subjects["sequence"][0], scan)
    assert counts(cohort.run(table[:1], store, append=True, **SETTINGS)) == (1, 0, 0)


def test_errors_name_neither_a_files_parts_nor_its_contents(subjects, tmp_path):
    header = "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 4 4 4\nencoding: raw\ndata file: Doe.raw\n"
    (tmp_path / "detached.nhdr").write_text(header)
    np.savez(tmp_path / "arrays.npz", Doe_first=np.zeros((3, 4, 4)), Doe_second=np.zeros((3, 4, 4)))
    sources = [tmp_path / "detached.nhdr", tmp_path / "arrays.npz", "memory://Doe/loop.zarr"]
    with pytest.warns(UserWarning, match="3 of 3 subjects failed"):
        errors = cohort.run(subjects[:3].assign(sequence=sources), tmp_path / "study.zarr", **SETTINGS)["error"]
    for error, cause in zip(errors, ["missing", "series=", "no store"], strict=True):
        assert cause in error
        assert "Doe" not in error


def test_names_inside_the_inputs_never_reach_the_store(tmp_path):
    phantom = simulate("cine", "a4c", frames=6, spacing=2.5)
    named = {"patient": "MRN4711", "operator": ("time", ["MRN4711"] * 6)}
    xstrain.io.save(phantom.sequence.assign_coords(named), tmp_path / "loop.zarr")
    xstrain.io.save(phantom.labels.assign_coords(patient="MRN4711"), tmp_path / "ed.zarr")
    np.savez(tmp_path / "both.npz", MRN4711=phantom.sequence.values, MRN4711_ed=phantom.labels.values)
    arrays = dict.fromkeys(("sequence", "labels"), tmp_path / "both.npz") | {
        "labels_series": "MRN4711_ed",
        "spacing": 2.5,
    }
    rows = [{"sequence": tmp_path / "loop.zarr", "labels": tmp_path / "ed.zarr"}]
    rows += [arrays | {"series": name} for name in ("MRN4711", "MRN4712")]
    with pytest.warns(UserWarning, match="1 of 3 subjects failed"):
        cohort.run(pd.DataFrame(rows).rename_axis("subject"), tmp_path / "s.zarr", keep_motion=True, **SETTINGS)
    assert "MRN" not in cohort.table(tmp_path / "s.zarr").to_csv()
    assert not any(b"MRN" in path.read_bytes() for path in (tmp_path / "s.zarr").rglob("*") if path.is_file())
    for read in (cohort.segments, cohort.motion):  # arrays are compressed, so look in them too
        assert not {"patient", "operator"} & set(read(tmp_path / "s.zarr", "0").variables)


@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_a_rerun_without_the_drive_keeps_every_number(tmp_path, mount_point_stays):
    (drive := tmp_path / "drive").mkdir()
    subjects, store = write_cohort(drive, 2), tmp_path / "study.zarr"
    first, before = cohort.run(subjects, store, **SETTINGS), contents(store)
    drive.rename(tmp_path / "elsewhere")
    if mount_point_stays:
        drive.mkdir()
    with pytest.warns(UserWarning, match="2 of 2 subjects keep their earlier results"):
        again = cohort.run(subjects, store, **SETTINGS)
    pd.testing.assert_frame_equal(again, first)
    assert (again.attrs["unreachable"], again.attrs["failed"]) == (2, 0)
    assert contents(store) == before


def test_a_renamed_or_dropped_subject_leaves_the_table_until_it_is_listed_again(subjects, tmp_path):
    store = tmp_path / "study.zarr"
    cohort.run(subjects[:3], store, **SETTINGS)
    with pytest.warns(UserWarning, match="2 subjects of the last run"):
        cohort.run(subjects[:2].assign(subject=["000", "renamed"]), store, **SETTINGS)
    assert list(cohort.table(store).index) == ["000", "renamed"]
    assert list(xr.open_zarr(store, group="table", consolidated=False)["subject"].values) == ["000", "renamed"]
    assert counts(cohort.run(subjects[2:3], store, append=True, **SETTINGS)) == (0, 1, 0)
    assert list(cohort.table(store).index) == ["000", "002", "renamed"]


def test_a_patients_rows_make_one_row(tmp_path):
    rows = []
    for view, heart in {"a4c": "healthy", "a2c": "dilated"}.items():
        phantom = simulate("cine", view, heart, frames=8, spacing=2.5)
        for part in ("sequence", "labels"):
            xstrain.io.save(getattr(phantom, part), tmp_path / f"{view}-{part}.zarr")
        rows.append({part: tmp_path / f"{view}-{part}.zarr" for part in ("sequence", "labels")} | {"view": view})
    found = cohort.run(pd.DataFrame(rows).assign(subject="p"), tmp_path / "s.zarr", mirrored=False, keep_motion=True)
    assert list(found.index) == ["p"]
    assert found.loc["p", "gls_a4c"] < found.loc["p", "gls"] < found.loc["p", "gls_a2c"] - 2
    assert cohort.segments(tmp_path / "s.zarr", "p").attrs["view"] == "a4c+a2c"
    assert cohort.motion(tmp_path / "s.zarr", "p", "a2c").attrs["view"] == "a2c"
    with pytest.raises(ValueError, match="view=, from a4c, a2c"):
        cohort.motion(tmp_path / "s.zarr", "p")


def test_subjects_without_a_value_are_counted(subjects, tmp_path):
    with pytest.warns(UserWarning, match="1 of 2 subjects have no global strain"):
        found = cohort.run(subjects[:2].assign(last_frame=[None, 1]), tmp_path / "study.zarr", **SETTINGS)
    assert (found.attrs["no_value"], found.attrs["failed"], found["gls"].isna().sum()) == (1, 0, 1)


def test_only_the_chosen_covariates_join_the_table(subjects, tmp_path):
    listed = subjects[:3].assign(Age=["61,5", "NA", "70"], site=["007", "1", "2"], name="Jane Doe", gls=-1)
    cohort.run(listed, tmp_path / "study.zarr", covariates=["age", "site", "gls"], **SETTINGS)
    found = cohort.table(tmp_path / "study.zarr")
    np.testing.assert_array_equal(found["age"], [61.5, np.nan, 70])
    assert (list(found["site"]), list(found["gls_covariate"])) == (["007", "1", "2"], [-1] * 3)
    assert not any(b"Doe" in path.read_bytes() for path in tmp_path.rglob("zarr.json"))
    assert cohort.dictionary(found).loc["age", "definition"].startswith("A covariate")
    assert (cohort.dictionary(found)["definition"].str.startswith("A covariate")).sum() == 3
    for wrong, cause in ((["weight"], "Choose covariates"), (["sequence"], "Choose"), (["bnp"], "thousands")):
        with pytest.raises(ValueError, match=cause):
            cohort.run(listed.assign(bnp=["1,250", "80", "95"]), tmp_path / "study.zarr", covariates=wrong, **SETTINGS)


def test_any_id_is_kept_whole_on_a_url(subjects):
    names, store = ["7", "007", "../a", "../A"], f"memory://{uuid4()}/study.zarr"
    table = subjects[:4].assign(subject=names)
    assert list(cohort.run(table, store, **SETTINGS).index) == names
    assert counts(cohort.run(table, store, **SETTINGS)) == (0, 4, 0)
    assert list(xr.open_zarr(store, group="table", consolidated=False)["subject"].values) == sorted(names)
    assert cohort.segments(store, "7").equals(cohort.segments(store, "../A"))  # they share their files


def test_only_a_cohorts_store_is_written_into(subjects, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for target in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(ValueError, match="not a cohort's store"):
            cohort.run(subjects, target, **SETTINGS)
    with pytest.raises(ValueError, match="Unknown setting 'veiw'"):
        cohort.run(subjects, tmp_path / "study.zarr", veiw="a4c")
    with pytest.raises(ValueError, match="Cannot read layer from 'mid'"):
        cohort.run(subjects, tmp_path / "study.zarr", layer="mid", **SETTINGS)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("room", [0, 2, 5, 7, 40])
def test_a_full_disk_stops_the_run_and_a_rerun_mends_the_store(subjects, tmp_path, monkeypatch, room, two_subjects):
    flushes, store = itertools.count(), tmp_path / "study.zarr"

    def fsync(_):
        if next(flushes) >= room:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(OSError, match="No space"):
            cohort.run(subjects[:2], store, **SETTINGS)
    cohort.run(subjects[:2], store, **SETTINGS)
    assert contents(store) == two_subjects


@pytest.fixture(scope="module")
def two_subjects(subjects, tmp_path_factory):
    store = tmp_path_factory.mktemp("two") / "study.zarr"
    cohort.run(subjects[:2], store, **SETTINGS)
    return contents(store)


def test_two_runs_at_once_make_the_same_store(subjects, unbroken, tmp_path):
    before = dask.config.get("scheduler", None)
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(cohort.run, subjects, tmp_path / "study.zarr", **SETTINGS) for _ in range(2)]
    pd.testing.assert_frame_equal(runs[0].result(), runs[1].result())
    assert contents(tmp_path / "study.zarr") == contents(unbroken)
    assert dask.config.get("scheduler", None) == before
