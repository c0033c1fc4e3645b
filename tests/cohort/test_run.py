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

    assert counts(cohort.run(subjects[1:2], store, **SETTINGS)) == (0, 1, 0)  # the earlier result was kept
    assert list(cohort.table(store).index) == ["000", "001", "002"]
    with pytest.raises(ValueError, match="keep_motion=True"):
        cohort.motion(store, "001")
    cohort.run(subjects[1:2], store, keep_motion=True, **SETTINGS)
    xr.testing.assert_allclose(cohort.motion(store, "001").strain.ahasegments(), cohort.segments(store, "001"))


def test_failures_are_recorded_without_file_names_and_tried_again(subjects, tmp_path):
    table, store = subjects[:5].assign(frame=[None, None, "first", None, None], patient="Jane Doe"), tmp_path / "s.zarr"
    scan = tmp_path / "Doe_Jane.nii"
    scan.write_bytes(Path(subjects["sequence"][0]).read_bytes()[:900])
    table.loc[0, "sequence"], table.loc[1, "labels"], table.loc[3, "labels"] = str(scan), str(tmp_path / "Doe.nii"), ""
    with pytest.warns(UserWarning, match="4 of 5 subjects failed"):
        found = cohort.run(table, store, **SETTINGS)
    for error, cause in zip(found["error"], ["<sequence>", "<labels>", "frame", "no labels file", ""], strict=True):
        assert cause in error
    assert list(found["gls"].notna()) == [False] * 4 + [True]
    assert "Doe" not in found.to_csv()
    assert not any(b"Doe" in path.read_bytes() for path in store.rglob("zarr.json"))
    with pytest.raises(ValueError, match="'000' failed"):
        cohort.segments(store, "000")

    shutil.copy(subjects["sequence"][0], scan)
    assert counts(cohort.run(table[:1], store, **SETTINGS)) == (1, 0, 0)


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


@pytest.mark.parametrize("room", [0, 2, 10, 40, 90])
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
