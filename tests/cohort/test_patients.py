"""A folder with a subfolder for each patient, and no tracing."""

import csv
import shutil

import pandas as pd
import pytest
from studies import write_patient

import xstrain
from xstrain import cohort
from xstrain.cli import main
from xstrain.cohort import pseudonyms

NAMES = ("Doe, Jane", "0047110", "=Roe")


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    for name, heart in zip(NAMES, ("healthy", "dilated"), strict=False):
        write_patient(root / "patients" / name / f"{name} echo", heart=heart, views=["a4c"])
    (root / "patients" / NAMES[2]).mkdir()
    (root / "patients" / NAMES[2] / "Roe.nii").write_text("cut short")
    pd.DataFrame({"Subject": NAMES, "age": [61, 72, 83], "born": "1950-06-17"}).to_csv(root / "clinical.csv")
    options = ["--covariates", "age", "--covariates-from", str(root / "clinical.csv"), "--csv", str(root / "out.csv")]
    assert main(["cohort", str(root / "patients"), str(root / "study.zarr"), *options]) == 1
    return root


@pytest.fixture
def root(measured, tmp_path):
    """A copy of the store and its key, beside the same patients."""
    shutil.copytree(measured / "study.zarr", tmp_path / "study.zarr")
    shutil.copy(measured / "study.key.csv", tmp_path)
    return tmp_path


def test_each_patient_has_one_row_under_a_pseudonym(measured):
    table, key = cohort.table(measured / "study.zarr"), pseudonyms.read_key(measured / "study.key.csv")
    healthy, dilated, broken = (table.loc[key[name]] for name in NAMES)
    assert len(table) == 3
    assert healthy["gls"] < dilated["gls"] - 4
    assert ([row["age"] for row in (healthy, dilated, broken)], broken["status"]) == ([61, 72, 83], "failed")

    shared = [measured / "out.csv", *(path for path in (measured / "study.zarr").rglob("*.json"))]
    texts = [path.read_text() for path in shared] + [table.to_csv()]
    assert not any(word in text for text in texts for word in ("Doe", "Roe", "0047110", "1950-06"))
    assert (measured / "study.key.csv").stat().st_mode & 0o077 == 0
    assert all(row[1].startswith('="') for row in list(csv.reader((measured / "study.key.csv").open()))[1:])


def test_pseudonyms_stay_as_patients_come_and_go(tmp_path):
    first = pseudonyms.assign(["b", "c"], tmp_path / "key.csv", ())
    later = pseudonyms.assign(["a", 'c "x"', "c"], tmp_path / "key.csv", first.values())
    assert first.items() <= later.items()
    assert len(set(later.values())) == 4
    assert pseudonyms.read_key(tmp_path / "key.csv") == later


def test_a_run_without_its_key_or_its_drive_changes_nothing(measured, root):
    before = cohort.table(root / "study.zarr")
    (root / "unmounted").mkdir()
    with pytest.raises(FileNotFoundError, match="drive mounted"):
        cohort.run(root / "unmounted", root / "study.zarr")
    with pytest.raises(ValueError, match="have pseudonyms"):
        cohort.run(measured / "patients", root / "study.zarr", keep_names=True)
    with pytest.raises(ValueError, match="outside the store"):
        cohort.run(measured / "patients", root / "study.zarr", key=root / "study.zarr/key.csv")
    (root / "study.key.csv").unlink()
    with pytest.raises(FileNotFoundError, match="Restore that key"):
        cohort.run(measured / "patients", root / "study.zarr")
    pd.testing.assert_frame_equal(cohort.table(root / "study.zarr"), before)


def test_names_are_stored_if_asked_for(measured, tmp_path):
    listed = cohort.read_subjects(measured / "patients").loc[[NAMES[0]]]
    assert list(cohort.run(listed, tmp_path / "named.zarr", keep_names=True).index) == [NAMES[0]]
    with pytest.raises(ValueError, match="own names"):
        cohort.run(listed, tmp_path / "named.zarr")
    joined = listed.join(pd.DataFrame({"age": 61}, listed.index))
    assert list(cohort.run(joined, tmp_path / "hidden.zarr", covariates="age").index) == ["subject-0001"]


def test_a_view_that_was_not_found_can_be_traced_in_review(tmp_path):
    patients, store, subject = tmp_path / "patients", tmp_path / "study.zarr", "subject-0001"
    (phantom,) = write_patient(patients / "p", heart="healthy", views=["sax"])  # no network knows echo's short axis
    with pytest.warns(UserWarning, match="No series can be measured"):
        cohort.run(patients, store)
    review = cohort.Review(patients, store)
    labels = xstrain.open_labels(phantom.labels.values, review.images(subject, 0))
    review.retrace(subject, xstrain.anatomy(labels, view="sax"), series="clip0")
    assert not any(b"clip0" in path.read_bytes() for path in store.rglob("*.zip"))
    table = cohort.run(patients, store)
    assert (table.attrs["reused"], table.loc[subject, "review"]) == (1, "retraced")
    assert table.loc[subject, "gcs"] == pytest.approx(float(phantom.motion.strain.indices()["gcs"]), abs=3)
