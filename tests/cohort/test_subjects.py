import numpy as np
import openpyxl
import pandas as pd
import pytest

from xstrain.cohort import read_subjects
from xstrain.cohort.subjects import rows
from xstrain.exam.settings import parsed

CLEAN = "subject,sequence,labels,frame_time\n007,scans/a.nii,a_gt.nii,0.04\nNA,scans/b.nii,b_gt.nii,\n"


def read(tmp_path, text, encoding="utf-8", **options):
    (tmp_path / "subjects.csv").write_bytes(text.encode(encoding))
    return read_subjects(tmp_path / "subjects.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("0.04", "0,04"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("0.04", '"0,04"').replace("subject,", '"Subject",').replace("frame_time", "Frame time"),
        "Strain study,,,\n,,,\n" + CLEAN.replace("\nNA", "\n\nNA") + ",,,\n",
        CLEAN.replace("\n", ",,\n").replace("/", "\\"),
        CLEAN.replace("007", '="007"'),
        CLEAN.replace("frame_time", "frame_time,second_labels").replace("b_gt.nii,", "b_gt.nii,NA,n/a"),
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text):
    (first, [a]), (second, [b]) = rows(read(tmp_path, text), {}).items()
    assert (first, second) == ("007", "NA")
    assert b == {"sequence": str(tmp_path / "scans/b.nii"), "labels": str(tmp_path / "b_gt.nii")}
    assert parsed({"frame_time": a["frame_time"]}) == {"frame_time": 0.04}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        (CLEAN.replace("sequence", "scan"), "no header with the columns subject, sequence"),
        (CLEAN.splitlines()[0], "no subjects"),
        (CLEAN.replace("NA", "007"), "'007' are listed more than once"),
        (CLEAN.replace("NA", ""), "no subject in line 3"),
        (CLEAN.replace("0.04", "0,04"), "line 2: more cells than columns"),
        (CLEAN.replace("007", '"007'), "quote"),
        (CLEAN.replace("frame_time", "Labels"), "2 columns called 'labels'"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        rows(read(tmp_path, text), {"view": "a4c"})


def test_a_workbook_reads_as_its_cells_are_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Patients")
    for line in (["Strain study"], [], ["Subject", "Sequence", "Frame time"], [7, "a.nii", 0.04], [], ["NA", "b.nii"]):
        sheet.append(line)
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "subjects.xlsx")
    assert rows(read_subjects(tmp_path / "subjects.xlsx"), {}) == {
        "007": [{"sequence": str(tmp_path / "a.nii"), "frame_time": "0.04"}],
        "NA": [{"sequence": str(tmp_path / "b.nii")}],
    }
    for name, cause in {"old.xls": "Save it as .xlsx", "text.xlsx": "not an Excel workbook"}.items():
        (tmp_path / name).write_text(CLEAN)
        with pytest.raises(ValueError, match=cause):
            read_subjects(tmp_path / name)


def test_tracings_under_another_name_are_not_passed_over_in_silence(tmp_path):
    with pytest.warns(UserWarning, match="rename it to 'labels'"):
        read(tmp_path, CLEAN.replace("labels", "Mask file"))


def test_other_encodings_must_be_named(tmp_path):
    text = CLEAN.replace("007", "Zürich-1")
    with pytest.raises(ValueError, match="CSV UTF-8"):
        read(tmp_path, text, "cp1252")
    with pytest.raises(ValueError, match="Unknown encoding 'windows'"):
        read_subjects(tmp_path / "subjects.csv", "windows")
    assert read_subjects(tmp_path / "subjects.csv", "cp1252").index[0] == "Zürich-1"


def test_a_misspelt_setting_is_pointed_out(tmp_path):
    with pytest.warns(UserWarning, match="'frame_time'"):
        read(tmp_path, CLEAN.replace("frame_time", "frametime"))


def test_a_dataframe_with_gaps_keeps_its_whole_numbers():
    table = pd.DataFrame({"sequence": "a", "labels": "b", "frame": [18, np.nan]}, pd.Index([7, 8], name="subject"))
    (first, [a]), (_, [b]) = rows(read_subjects(read_subjects(table)), {}).items()
    assert (first, parsed({"frame": a["frame"]}), "frame" in b) == ("7", {"frame": 18}, False)


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        ("spacing", "8 1,4 1,4", [8, 1.4, 1.4]),
        ("spacing", "8, 1.4, 1.4", [8, 1.4, 1.4]),
        ("spacing", np.array([1.0, 2.0]), [1, 2]),
        ("anterior_insertion", "x=40,2, y = -31", {"x": 40.2, "y": -31}),
        ("spacing", "z=8", {"z": 8}),
        ("series", "0, 1", [0, 1]),
        ("series", "2.0", 2),
        ("series", "scans/Cine 1", "scans/Cine 1"),
        ("dims", "Y, X, time", ["y", "x", "time"]),
        ("level", "None,basal, Mid", [None, "basal", "mid"]),
        ("myocardium", "2,4", [2, 4]),
        ("cavity", "none", None),
        ("right_ventricle", "3,0", 3),
        ("series", "2,0", 2),
        ("series", "2 0", [2, 0]),
        ("mirrored", "1.0", True),
        ("drift", "0,0", False),
        ("segment_model", "16,00", 16),
        ("drift", False, False),
        ("drift", "TRUE", True),
        ("view", " A4C", "a4c"),
        ("segment_model", "18.0", 18),
    ],
)
def test_settings_as_they_are_typed(name, given, value):
    assert parsed({name: given}) == {name: value}


def test_none_is_the_default_except_for_a_cavity():
    assert parsed({"layer": None, "second_frame": None, "cavity": None}) == {"cavity": None}


@pytest.mark.parametrize(("name", "given"), [("frame", "1.5"), ("spacing", "nan"), ("apex", "3 4"), ("drift", "maybe")])
def test_unreadable_settings_are_named(name, given):
    with pytest.raises(ValueError, match=f"Cannot read {name}"):
        parsed({name: given})
