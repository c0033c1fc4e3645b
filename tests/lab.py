"""A real JupyterLab with a live kernel and no network: the screen must show the kernel's state. `pytest tests/lab.py`

The tests share one server, one kernel and one browser, so they run in one process, apart from the quick tests.
"""

import io
import re
from pathlib import Path

import numpy as np
import pytest
from browser import PATIENCE, jupyter_lab, offline_page, until
from PIL import Image
from playwright.sync_api import expect

from xstrain.cohort.review import SAME_WITHIN

SET_UP = f"""
import sys, xstrain, numpy as np, xarray as xr
sys.path.append({str(Path(__file__).parent)!r})
apical = xstrain.phantom.simulate("cine", "a4c", "ischemic", frames=24, spacing=1.5)
ring = xstrain.phantom.simulate("cine", "sax", frames=2)
stack = xstrain.phantom.simulate("cine", "sax", slices=3, frames=8, spacing=1.5)

def traced(phantom):
    return {{"sequence": phantom.sequence, "labels": xstrain.anatomy(phantom.labels, **phantom.landmarks)}}

def base(phantom, frame):
    return float(phantom.follow(phantom.points).isel(time=frame).sel(component="y").max())
"""
HANDLES = """() => [...document.querySelectorAll(".xs-handle")]
    .map((handle) => [handle.dataset.name, +handle.getAttribute("cy"), +handle.getAttribute("cx")])"""
WIDTH = "(path) => path.getBBox().width"
ON_SCREEN = """(picture, [y, x]) => {
    const point = new DOMPoint(x, y).matrixTransform(picture.getScreenCTM());
    return [point.x, point.y];
}"""


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    with offline_page() as page, jupyter_lab(page, tmp_path_factory.mktemp("lab")) as lab:
        lab.do(SET_UP)
        yield lab


@pytest.fixture
def lab(shared_lab):
    """The test fails if the page reaches for the network, or if a script that is not JupyterLab's own raises."""
    page = shared_lab.page
    page.errors.clear()
    yield shared_lab
    assert not page.outside
    assert not [
        error for error in page.errors if "blob:" in error or not re.search("/static/lab/|/lab/extensions/", error)
    ]


def pixels(element):
    return np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("RGB"), int)


def press(lab, name, within=None):
    (within or lab.page.locator(".xstrain")).get_by_role("button", name=name, exact=True).click()
    lab.settle()


def on_screen(lab, point):
    picture = lab.page.locator(".xs-picture")
    picture.hover()  # which waits until it is in sight, and still
    return picture.evaluate(ON_SCREEN, list(point))


def click(lab, point):
    lab.page.mouse.click(*on_screen(lab, point))
    lab.settle()


def drag(lab, point, to):
    start, end = on_screen(lab, point), on_screen(lab, to)
    lab.page.mouse.move(*start)
    lab.page.mouse.down()
    lab.page.mouse.move(*end, steps=4)
    lab.page.mouse.up()
    lab.settle()


def handles(lab, name):
    return np.array([point for owner, *point in lab.page.evaluate(HANDLES) if owner == name])


def points_in_step(lab):
    """The drawing's points, which must be the same on the screen and in the kernel."""
    points = lab.page.evaluate(HANDLES)
    assert points == lab.ask("drawing.points().values.tolist()")
    return points


def shown_number(place, variable):
    text = place.locator(f".xs-headline [data-index={variable}] strong").inner_text()
    return float(text.replace("−", "-").rstrip("%"))


def test_pictures_draw_offline_fit_the_window_and_outlive_a_rerun_and_a_reload(lab):
    def check():
        expect(lab.page.locator(".xs-place[data-drawn]")).to_have_count(3)
        for picture in lab.page.locator(".xs-place").all():
            until(lambda picture=picture: (np.ptp(pixels(picture), axis=-1) > 40).sum() > 300, "a picture's colours")
            assert picture.evaluate("(it) => it.scrollWidth <= it.clientWidth + 1")
        for output in lab.page.locator(".jp-OutputArea-output:has(.xs-place)").all():
            assert output.evaluate("(it) => it.scrollWidth <= it.clientWidth + 1")

    lab.run("plot = apical.segments.strain.plot\nplot.bullseye() + plot.curves()", "apical.motion.strain.plot.mmode()")
    check()
    lab.command("notebook:run-all-above")
    lab.reload()
    check()


def test_a_cine_plays_moves_its_wall_and_keeps_its_frame_through_a_reload(lab):
    def wall_at(frame):
        expect(lab.page.locator(".xs-player output")).to_have_text(f"Frame {frame} · {frame / 24:.2f} s")
        return lab.page.locator(".xs-wall").evaluate("(path) => path.getBBox().y + path.getBBox().height")

    lab.run("apical.sequence.strain.plot.cine(apical.motion)")
    slider, canvas = lab.page.get_by_label("Frame of the loop"), lab.page.locator(".xs-screen canvas")
    diastole, first = wall_at(0), canvas.evaluate("(canvas) => canvas.toDataURL()")
    slider.fill("9")
    side = "np.ptp(apical.motion.y.values)"  # the picture's longer side is 1000 units of the path
    descent = lab.ask(f"(base(apical, 0) - base(apical, 9)) / max({side}, np.ptp(apical.motion.x.values))")
    assert diastole - wall_at(9) == pytest.approx(1000 * descent, rel=0.15)
    assert canvas.evaluate("(canvas) => canvas.toDataURL()") != first

    lab.reload()
    wall_at(9)
    slider.fill("0")
    assert wall_at(0) == diastole
    lab.page.locator(".xs-play").click()
    expect(lab.page.locator(".xs-player")).not_to_have_attribute("data-frame", "0")


def test_a_tracing_is_the_same_on_the_screen_and_in_the_kernel(lab):
    lab.do("true = xstrain.geometry.draw(apical.sequence, traced(apical)['labels']).points()")
    true = lab.ask("true.query('name == \"endocardium\"')[['y', 'x']].values.tolist()")
    lab.run("drawing = xstrain.geometry.draw(apical.sequence, view='a4c', thickness=7, mirrored=False)\ndrawing")
    lab.settle()
    page, status = lab.page, lab.page.locator(".xs-editor .xs-message")

    page.get_by_label("Frame", exact=True).fill("22")
    expect(page.locator(".xs-editor output")).to_have_text("22")
    lab.settle()
    page.locator(".xs-picture").hover()
    rows, columns = np.mgrid[10:90:4, 10:70:4].reshape(2, -1).tolist()
    seen = page.locator(".xs-picture image").evaluate(
        """async (element, [rows, columns]) => {
            const image = await createImageBitmap(await (await fetch(element.getAttribute("href"))).blob());
            const context = new OffscreenCanvas(image.width, image.height).getContext("2d");
            context.drawImage(image, 0, 0);
            return rows.map((row, n) => context.getImageData(columns[n], row, 1, 1).data[0]);
        }""",
        [rows, columns],
    )
    frames = lab.ask(f"apical.sequence.values[:, {rows}, {columns}].tolist()")
    assert np.corrcoef(seen, frames)[0, 1:].argmax() == 22

    for point in true[0], true[-1], true[6]:  # hinge, hinge, apex
        click(lab, point)
    expect(status).to_contain_text("Ready, with 6 segments")
    assert lab.ask("drawing.anatomy().attrs['frame']") == 22
    fitted = points_in_step(lab)
    assert len(fitted) == 13

    wall = handles(lab, "endocardium")
    drag(lab, wall[3], wall[3] + [0, 3])
    assert points_in_step(lab)[3][1:] == pytest.approx(wall[3] + [0, 3], abs=0.5)
    press(lab, "Undo")
    assert points_in_step(lab) == fitted

    drag(lab, wall[3], wall[-4] + 0.1 * (wall[3] - wall[-4]))
    expect(status).to_contain_text("dent or a spike")
    press(lab, "Undo")

    outer = page.locator("path.xs-epicardium")
    width = outer.evaluate(WIDTH)
    page.get_by_label("Thickness").fill("12")
    page.keyboard.press("Enter")
    lab.settle()
    assert outer.evaluate(WIDTH) == pytest.approx(width + 10, abs=0.5)

    click(lab, wall[2])
    page.keyboard.press("Backspace")
    lab.settle()
    before = points_in_step(lab)
    assert before == fitted[:2] + fitted[3:]

    lab.reload()
    lab.settle()
    assert points_in_step(lab) == before
    expect(page.locator(".xs-editor output")).to_have_text("22")
    expect(page.get_by_label("Thickness")).to_have_value("12")
    click(lab, wall[2])
    assert len(points_in_step(lab)) == 13


def test_a_ring_is_fitted_given_a_level_and_readable_in_the_dark(lab):
    lab.run("drawing = xstrain.geometry.draw(ring.sequence, view='sax', thickness=5)\ndrawing")
    lab.settle()
    status = lab.page.locator(".xs-editor .xs-message")
    centre = np.array(lab.ask("[float(ring.labels[d].where(ring.labels == 1).mean()) for d in 'yx']"))
    click(lab, centre)
    press(lab, "Fit to image")
    assert len(points_in_step(lab)) == 12
    inner, outer = (lab.page.locator(f"path.xs-{name}").evaluate(WIDTH) for name in ("endocardium", "epicardium"))
    assert outer == pytest.approx(inner + 2 * 5, abs=0.2)
    expect(status).to_contain_text("place Anterior insertion and Inferior insertion, and choose a Level")

    for name in "anterior", "inferior":
        lab.page.get_by_role("button", name=f"{name} insertion").click()
        mark = np.array(lab.ask(f"[ring.landmarks['{name}_insertion'][d] for d in 'yx']"))
        click(lab, mark + 0.2 * (mark - centre))  # clear of the handles
    lab.page.get_by_label("Level").select_option("basal")
    expect(status).to_contain_text("Ready, with 6 segments")
    assert lab.ask("sorted(set(drawing.anatomy().aha.values.ravel().tolist()))") == [1, 2, 3, 4, 5, 6]

    lab.command("apputils:change-theme", theme="JupyterLab Dark")
    lab.page.locator("body[data-jp-theme-light=false]").wait_for(state="attached")
    lab.page.locator("#jupyterlab-splash").wait_for(state="detached")
    for words in status, lab.page.get_by_role("button", name="Fit to image"):
        until(lambda words=words: np.median(grey := pixels(words)) < 60 and grey.max() > 200, "light words on dark")


def test_notes_are_whole_in_a_table(lab):
    lab.run("row = apical.motion.isel(time=slice(10)).strain.indices()[['gls', 'notes']]\nrow.to_pandas()")
    notes = lab.ask("row.notes.item()")
    assert len(notes) > 50
    expect(lab.page.locator(".jp-OutputArea table")).to_contain_text(notes)


def test_dragging_a_slice_in_the_viewer_changes_the_exam(lab):
    lab.run("exam = xstrain.analyse([traced(apical), traced(stack)])\nfirst = exam.copy()\nexam")
    lab.settle()
    page, card = lab.page, lab.page.locator("[data-view=sax]")
    for name in "gls", "gcs":
        assert shown_number(page, name) == pytest.approx(lab.ask(f"float(exam['{name}'])"), abs=0.051)
    card.get_by_label("Frame of the loop").fill("7")
    cursor = card.locator(".xs-cursor").first
    expect(cursor).to_have_attribute("x1", cursor.get_attribute("data-right"))

    press(lab, "Correct outline", card)
    card.get_by_label("Slice").fill("2")
    lab.settle()
    outline, wall = card.locator(".xs-wall").get_attribute("d"), handles(lab, "epicardium")
    drag(lab, wall[0], wall[0] + 0.15 * (wall[0] - wall.mean(axis=0)))
    changed = "(abs(exam['sax'].wall - first['sax'].wall).sum(['y', 'x']) > 0).values.tolist()"
    assert lab.ask(changed) == [False, False, True]
    assert lab.ask("float(exam['grs']) != float(first['grs'])")
    assert shown_number(page, "grs") == pytest.approx(lab.ask("float(exam['grs'])"), abs=0.051)
    expect(card.locator(".xs-wall")).not_to_have_attribute("d", outline)

    moved = handles(lab, "epicardium")
    lab.reload()
    lab.settle()
    np.testing.assert_array_equal(handles(lab, "epicardium"), moved)
    expect(card.get_by_label("Slice")).to_have_value("2")
    press(lab, "Undo")
    assert lab.ask("exam.identical(first)")


def test_a_subject_that_cannot_be_opened_says_so_and_shows_no_other(lab):
    lab.run(
        "names = ['<b>first</b>', 'lost']\n"
        "table = xr.Dataset({'gls': ('subject', [-14, -20]), 'gcs': ('subject', [-15, -22])}, {'subject': names})\n"
        "explorer = table.strain.plot.explorer({names[0]: (apical.sequence, apical.motion)}, y='gcs')\nexplorer"
    )
    lab.settle()
    page = lab.page
    expect(page.locator(".xstrain h2")).to_have_text("<b>first</b>")
    page.locator(".xs-scatter circle").nth(1).click()
    lab.settle()
    assert page.locator(".xstrain h2").inner_text() == lab.ask("explorer.subject") == "lost"
    expect(page.locator(".xstrain [role=alert]")).to_contain_text("cannot be opened")
    expect(page.locator(".xs-card")).to_have_count(0)
    page.get_by_label("Subject").select_option(index=0)
    expect(page.locator(".xs-player[data-frame]")).to_have_count(1)


def test_a_cohort_is_reviewed_by_keyboard(lab, tmp_path):
    lab.do(
        f"import studies, pathlib\nfolder = pathlib.Path({str(tmp_path)!r})\n"
        "subjects, store = studies.write_cohort(folder, 3), folder / 'study.zarr'\n"
        "xstrain.cohort.run(subjects, store, **studies.SETTINGS)\n"
        "review = xstrain.cohort.Review(subjects, store)"
    )
    order = lab.ask("review.queue().index.tolist()")
    lab.run("review")
    lab.settle()
    page, heading = lab.page, lab.page.locator(".xstrain h2")
    heading.click()
    for key, subject in ("a", order[1]), ("r", order[2]), ("ArrowLeft", order[1]), ("ArrowRight", order[2]):
        page.keyboard.press(key)
        lab.settle()
        expect(heading).to_contain_text(subject)

    press(lab, "Correct outline")
    wall = handles(lab, "endocardium")
    drag(lab, wall[3], wall[3] + 0.1 * (wall[-4] - wall[3]))
    press(lab, "Done")
    table = f"xstrain.cohort.table(store).loc[{order}]"
    assert lab.ask(f"{table}['review'].tolist()") == ["accepted", "rejected", "retraced"]
    assert shown_number(page, "gls") == pytest.approx(lab.ask(f"{table}['gls'].iloc[2]"), abs=0.05 + SAME_WITHIN)
    expect(heading).to_contain_text("retraced")
    expect(page.locator(".jp-Notebook .jp-Cell")).to_have_count(1)  # A and R are JupyterLab's keys too


def test_a_report_plays_from_its_file(lab, tmp_path):
    title, path = "<img src=x onerror=alert(1)> {{ title }} </script>", tmp_path / "report.html"
    lab.do("exam = xstrain.analyse([traced(apical), traced(stack)])")
    lab.do(f"xstrain.plot.report({str(path)!r}, exam, title={title!r})")
    with lab.page.context.browser.new_context(offline=True) as context:
        page = context.new_page()
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", lambda error: lab.page.errors.append(str(error)))
        page.goto(path.as_uri())
        assert page.locator("h1").inner_text() == page.title() == title
        assert shown_number(page, "gls") == pytest.approx(lab.ask("float(exam['gls'])"), abs=0.051)
        expect(page.locator(".xs-player[data-frame]:not([data-frame='0'])")).to_have_count(2)
        page.locator("[data-part=bullseyes]").get_by_role("button", name="Circumferential").click()
        shown = page.locator("[data-direction=circumferential] [data-segment='9'] text")
        true = lab.ask("float(stack.segments.circumferential.sel(segment=9, time=0.375))")
        expect(shown).to_be_visible()
        assert float(shown.text_content().replace("−", "-")) == pytest.approx(true, abs=3)
