"""The viewer's kernel side, the report and the contact sheet. `tests/lab.py` drives their screens."""

import json
import re
from html import unescape

import numpy as np
import pytest
import xarray as xr

import xstrain
from xstrain.phantom import simulate
from xstrain.plot import playback
from xstrain.plot.panels import panels_of
from xstrain.web.encoding import svg_path


def traced(phantom):
    sequence = phantom.sequence.assign_attrs(PatientName="Secret^Name")
    return {"sequence": sequence, "labels": xstrain.anatomy(phantom.labels, **phantom.landmarks)}


@pytest.fixture(scope="module")
def analysed(apical, ring):
    return xstrain.analyse([traced(apical), traced(ring)])


@pytest.fixture
def exam(analysed):
    return analysed.copy()


def cells(page, variable):
    (row,) = re.findall(rf'<tr [^>]*data-index="{variable}">(.*?)</tr>', page, re.DOTALL)
    return [cell.replace("−", "-") for cell in re.findall("<td>(.*?)</td>", row)]


def vertices(path):
    """Where an SVG path's pen goes, line by line."""
    lines = [np.array([step.split() for step in line.split("l")], float) for line in path.split("M")[1:]]
    return [line.cumsum(axis=0) for line in lines]


def test_a_path_keeps_its_points_and_its_gaps():
    points = np.random.default_rng(0).normal(0, 300, (500, 2))
    points[[0, 200, 201]] = np.nan
    first, second = vertices(svg_path(points))
    np.testing.assert_allclose(np.r_[first, second], np.r_[points[1:200], points[202:]], atol=0.0501)


def test_a_report_has_every_view_the_indices_and_their_notes(exam, tmp_path):
    exam["notes"] = "Less than <half> of the wall was measured, which is a note of over fifty characters."
    page = xstrain.plot.report(tmp_path / "report.html", exam).read_text("utf-8")
    assert re.findall('<section class="xs-card" data-view="(.*?)"', page) == ["a4c", "sax"]
    gls, reach = float(exam["gls"]), 1.96 * float(exam["gls_uncertainty"])
    assert cells(page, "gls")[1:] == [f"{gls:.1f}", "%", f"{gls - reach:.1f} to {gls + reach:.1f}"]
    assert exam["notes"].item() in unescape(page)
    assert not re.search("<half>|Secret|Correct outline", page)
    with pytest.raises(ValueError, match="its own images and settings"):
        xstrain.plot.report(tmp_path / "report.html", exam, layer="midwall")


def test_a_report_without_an_orientation_has_global_curves(ring, tmp_path):
    page = xstrain.plot.report(tmp_path / "a.html", ring.motion.drop_vars(["aha", "angle"])).read_text("utf-8")
    assert re.findall('<div data-direction="(.*?)"', page) == ["circumferential", "radial"]
    assert page.count('class="xs-curve ') == 2


def test_an_excluded_segment_is_grey(exam):
    page = xstrain.plot.viewer(xstrain.exam.remeasure(exam, "a4c", exclude=[3])).page
    assert "Not measured: 3 basal inferoseptal" in page
    assert re.search(r'data-segment="3">.*?fill="(.*?)"', page, re.DOTALL)[1] == "#A6A6A6"


def test_a_long_loop_is_shown_smaller_and_loses_no_frame(monkeypatch):
    phantom = simulate("echo", "a4c", frames=6, spacing=0.6)
    panels = panels_of(phantom.sequence, phantom.motion)
    whole = len(json.dumps(playback.encoded(panels)))
    assert whole < panels[0].images.size / 2  # bytes, where the pixels alone would take 4/3 each
    monkeypatch.setattr(playback, "_PIXELS", panels[0].images.size / 16)
    loop, lines = playback.encoded(panels)
    assert len(json.dumps(loop)) < whole / 4
    assert len(loop["planes"][0]["images"]) == len(lines[0]) == 6


def test_a_correction_changes_the_exam_in_place_until_it_is_undone(exam, analysed):
    viewer = xstrain.plot.viewer(exam)
    viewer.act("correct", value="a4c", plane=0)
    viewer.act("edit", change="thickness", thickness=4)
    assert float(exam["a4c"].wall.sum()) < 0.7 * float(analysed["a4c"].wall.sum())
    assert exam["sax"].to_dataset(inherit=False).displacement.identical(analysed["sax"].displacement)
    assert float(exam["gls"]) != float(analysed["gls"])
    assert cells(viewer.page, "gls")[1] == f"{float(exam['gls']):.1f}"
    assert xstrain.exam.series(exam).equals(xstrain.exam.series(analysed))

    page, wall = viewer.page, np.array(viewer.editor["points"]["endocardium"])
    viewer.act("edit", change="move", name="endocardium", point=wall[3], to=0.9 * wall[-4] + 0.1 * wall[3])
    assert "still those of the last outline" in viewer.editor["message"]
    assert viewer.page == page
    for _ in range(2):
        viewer.act("edit", change="undo")
    assert exam.identical(analysed)


def test_a_wall_that_is_moved_out_of_the_picture_gets_a_new_one(exam):
    viewer, other = xstrain.plot.viewer(exam), xstrain.plot.viewer(exam)
    viewer.act("correct", value="sax", plane=0)
    loops = viewer.loops
    viewer.act("edit", change="thickness", thickness=11)
    assert viewer.loops is loops
    viewer.act("edit", change="thickness", thickness=26)
    assert viewer.loops is not loops
    other.act("correct", value="a4c", plane=0)
    assert other.page == viewer.page


def test_a_contact_sheet_shows_the_wall_at_its_largest_and_smallest(exam, tmp_path):
    entries = [("<i>", {"gls": -12.34, "doubts": "Faint.", "error": np.nan}, exam), ("b", {"error": "Broken."}, None)]
    page = xstrain.plot.contact_sheet(tmp_path / "sheet.html", iter(entries)).read_text("utf-8")
    assert re.findall("<figcaption>(.*?)<", page) == ["a4c ED", "a4c ES", "sax ED", "sax ES"]
    assert all(text in page for text in ("&lt;i&gt;", "−12.3%", "Faint.", "Broken."))
    walls = [vertices(path) for path in re.findall('xs-wall" d="(.*?)"', page)]
    diastole, systole = (min(np.ptp(line[:, 0]) for line in wall) for wall in walls[2:])
    assert systole < 0.85 * diastole  # the cavity's width
    with pytest.raises(FileExistsError):
        xstrain.plot.contact_sheet(tmp_path / "sheet.html", [])


def test_only_tables_of_indices_are_shown_uncut():
    row = xr.Dataset({"gls": -20.0, "notes": "long " * 30 + "<end>"}).to_pandas()
    for table in row, row.to_frame().T:
        assert "long " * 30 + "&lt;end&gt;" in xstrain.notebook.mimebundle(table)["text/html"]
    assert xstrain.notebook.mimebundle(row.drop("gls")) is None
