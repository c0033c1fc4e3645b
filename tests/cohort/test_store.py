import json
import shutil
from pathlib import Path
from uuid import uuid4

import numpy as np
import pytest
import xarray as xr
import zarr
from studies import SETTINGS, contents

import xstrain
from xstrain.io import load, save
from xstrain.io.store import StoreError
from xstrain.phantom import simulate

FIXTURE = Path(__file__).parent / "format-1.zip"


@pytest.fixture(scope="module")
def phantom():
    return simulate("cine", "a4c", frames=3, spacing=4)


@pytest.fixture(params=["local", "memory"])
def location(request, tmp_path):
    return str(tmp_path / "out.zarr") if request.param == "local" else f"memory://{uuid4()}/out.zarr"


@pytest.mark.parametrize("part", ["sequence", "labels", "motion", "segments", "volume"])
def test_results_come_back_as_they_were(phantom, part, location):
    original = getattr(phantom, part)
    save(original, location)
    found = load(location)
    xr.testing.assert_identical(*(x.rename("x") if isinstance(x, xr.DataArray) else x for x in (found, original)))


def test_plain_xarray_reads_it_and_its_own_copies_are_not_taken_for_damaged(phantom, tmp_path):
    save(phantom.motion.chunk(y=7), tmp_path / "motion.zarr")
    plain = xr.open_zarr(tmp_path / "motion.zarr", consolidated=False)
    np.testing.assert_array_equal(plain["displacement"], phantom.motion["displacement"])
    assert plain.attrs["xstrain_format"] == 1
    assert plain["displacement"].chunks[0] == (1, 1, 1)
    plain.isel(time=[0]).to_zarr(tmp_path / "part.zarr", consolidated=False)
    assert load(tmp_path / "part.zarr").sizes["time"] == 1


def test_a_loaded_motion_measures_the_same_and_goes_to_netcdf(phantom, tmp_path):
    save(phantom.motion, tmp_path / "motion.zarr")
    motion = load(tmp_path / "motion.zarr")
    xr.testing.assert_allclose(motion.strain.ahasegments(), phantom.motion.strain.ahasegments())
    motion.to_netcdf(tmp_path / "motion.nc")


def test_a_store_is_replaced_only_when_asked_and_even_from_itself(phantom, location):
    save(phantom.sequence, location)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        save(phantom.labels, location)
    save(load(location).isel(time=[2, 1]), location, overwrite=True)
    np.testing.assert_array_equal(load(location), phantom.sequence[[2, 1]])


def test_other_files_are_never_replaced(phantom, tmp_path):
    (tmp_path / "scan.nii").write_text("pixels")
    for target in (tmp_path, tmp_path / "scan.nii"):
        with pytest.raises(FileExistsError, match="not a zarr store"):
            save(phantom.labels, target, overwrite=True)
    assert (tmp_path / "scan.nii").read_text() == "pixels"


def test_a_failed_save_leaves_what_was_there(phantom, tmp_path):
    def breaks(block, block_id):
        if block_id[0] == 2:
            raise OSError("disk full")
        return block

    failing = phantom.sequence.copy(data=phantom.sequence.chunk(time=1).data.map_blocks(breaks, dtype="f4"))
    save(phantom.labels, tmp_path / "old.zarr")
    before = contents(tmp_path / "old.zarr")
    for name in ("old.zarr", "new.zarr"):
        with pytest.raises(OSError, match="disk full"):
            save(failing, tmp_path / name, overwrite=True)
    assert contents(tmp_path / "old.zarr") == before
    assert not (tmp_path / "new.zarr").exists()


def test_a_draft_and_a_truncated_copy_are_refused(phantom, tmp_path):
    def peek(block):
        for draft in tmp_path.glob("*.partial-*"):
            with pytest.raises(StoreError, match="unfinished"):
                load(draft)
            seen.append(draft)
        return block

    seen = []
    save(phantom.sequence.copy(data=phantom.sequence.chunk().data.map_blocks(peek, dtype="f4")), tmp_path / "s.zarr")
    assert seen
    (tmp_path / "s.zarr/sequence/c/1/0/0").unlink()
    with pytest.raises(StoreError, match="chunks"):
        load(tmp_path / "s.zarr")


@pytest.fixture
def format_1(tmp_path):
    shutil.unpack_archive(FIXTURE, tmp_path)
    return tmp_path


def test_format_1_is_still_read(format_1):
    """The fixture holds a heart of radius 25 mm whose endocardium shortens by 31%, at 0, 0.375 and 0.7 s."""
    sequence, motion = load(format_1 / "sequence.zarr"), load(format_1 / "motion.zarr")
    assert (sequence.dims, sequence.attrs["modality"]) == (("time", "y", "x"), "cine")
    np.testing.assert_array_equal(sequence["time"], [0, 0.375, 0.7])
    endocardial = motion.strain.global_strain(layer="endocardial")["circumferential"]
    assert endocardial[1] == pytest.approx(-31, abs=1)

    table = xstrain.cohort.table(format_1 / "study.zarr")
    assert table["status"].to_dict() == {"007": "done", "lost": "failed"}
    plain = xr.open_zarr(format_1 / "study.zarr", group="table", consolidated=False)
    assert plain["gcs"].sel(subject="007") == table.loc["007", "gcs"]
    curves = xstrain.cohort.segments(format_1 / "study.zarr", "007")
    assert curves.strain.global_strain()["circumferential"][1] == pytest.approx(table.loc["007", "gcs"])
    tracked = xstrain.cohort.motion(format_1 / "study.zarr", "007")
    assert {"displacement", "quality", "measured", "uncertainty"} <= set(tracked)
    assert tracked.attrs["duration"] == 0.7
    assert tracked.strain.indices()["gcs"] == pytest.approx(table.loc["007", "gcs"], abs=0.5)


def test_a_format_1_cohort_resumes_and_loses_nothing(format_1, subjects):
    store = format_1 / "study.zarr"
    before, curves = xstrain.cohort.table(store), xstrain.cohort.segments(store, "007")
    listed = subjects[:2].assign(subject=["007", "lost"], sequence=["/unmounted/007.nii", subjects["sequence"][1]])
    with pytest.warns(UserWarning, match="out of reach"):
        after = xstrain.cohort.run(listed, store, **SETTINGS)
    assert after["status"].to_dict() == {"007": "done", "lost": "done"}
    assert after.loc["007", "gcs"] == before.loc["007", "gcs"]
    xr.testing.assert_identical(xstrain.cohort.segments(store, "007"), curves)
    assert "displacement" in xstrain.cohort.motion(store, "007")
    assert "longitudinal" in xstrain.cohort.segments(store, "lost")
    assert json.loads((store / "zarr.json").read_text())["attributes"]["xstrain_format"] == 2


def test_a_subject_takes_at_most_five_files_which_plain_xarray_reads(subjects, tmp_path):
    store, listed = tmp_path / "study.zarr", subjects[:1]
    for layer in ("midwall", "endocardial", "epicardial", "wall"):
        xstrain.cohort.run(listed, store, layer=layer, keep_motion=True, **SETTINGS)
    review = xstrain.cohort.Review(listed, store)
    for _ in range(2):
        review.keep("000", xstrain.exam.remeasure(review.exam("000"), "a4c", exclude=[3 + 6 * _]))
    assert sum(path.is_file() for path in store.glob("[sr][ue][bv]*/*/**/*")) == 5

    result = xstrain.cohort.table(store).loc["000", "result"]
    (path,) = store.glob(f"subjects/*/{result}.zip")
    with zarr.storage.ZipStore(path) as zipped:
        plain = xr.open_zarr(zipped, group="segments_a4c", consolidated=False).load()
    np.testing.assert_array_equal(plain["longitudinal"], xstrain.cohort.segments(store, "000")["longitudinal"])
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(StoreError, match="damaged"):
        xstrain.cohort.segments(store, "000")


@pytest.mark.parametrize("name", ["motion.zarr", "study.zarr"])
def test_a_newer_format_is_refused_and_left_alone(format_1, name, subjects):
    path = format_1 / name
    metadata = json.loads((path / "zarr.json").read_text())
    metadata["attributes"]["xstrain_format"] = 2 if name == "motion.zarr" else 3
    (path / "zarr.json").write_text(json.dumps(metadata))
    before = contents(path)
    for attempt in (load, xstrain.cohort.table, lambda store: xstrain.cohort.run(subjects, store, view="a4c")):
        with pytest.raises(StoreError, match="Upgrade xstrain"):
            attempt(path)
    assert contents(path) == before
