"""Take the gallery's pictures, by running its code in JupyterLab: `python docs/gallery.py`. It needs Chromium."""

import io
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from PIL import Image, ImageChops, ImageOps

DOCS = Path(__file__).parent
TASK = re.compile(r"```python\n(.*?)```\s+!\[[^]]*\]\((images/.*?)\)", re.DOTALL)
PENDING = ".xs-inert, .xs-place:not([data-drawn]), .xs-player:not([data-frame])"
COLOURS = 128  # keeps the files small


def take_pictures(lab: Any) -> None:
    """Run each block, and save its last output as the image that follows it."""
    page = lab.page
    page.set_viewport_size({"width": 1366, "height": 1600})
    page.emulate_media(reduced_motion="reduce")  # the loops stand still
    for code, name in TASK.findall((DOCS / "gallery.md").read_text(encoding="utf-8")):
        lab.run(code)
        page.add_style_tag(
            content="[data-part=indices], .xs-editing ~ .xs-card, .xs-card:has(~ .xs-editing) { display: none }"
        )
        if name.endswith("correct.png"):
            page.get_by_role("button", name="Correct outline").first.click()
            lab.settle()
        page.wait_for_function(f"() => !document.querySelector('{PENDING}')")
        for slider in page.get_by_label("Frame of the loop").all():
            slider.fill(str(round(0.37 * int(slider.get_attribute("max")))), force=True)
        page.mouse.move(0, 0)
        image = Image.open(io.BytesIO(page.locator(".jp-OutputArea-output").last.screenshot())).convert("RGB")
        image = ImageOps.expand(image.crop(ImageChops.invert(image).getbbox()), 8, "white")
        image.quantize(COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=2).save(DOCS / name, optimize=True)


if __name__ == "__main__":
    sys.path.append(str(DOCS.parent / "tests"))
    from browser import jupyter_lab, offline_page

    with TemporaryDirectory() as folder, offline_page() as page, jupyter_lab(page, Path(folder)) as lab:
        take_pictures(lab)
