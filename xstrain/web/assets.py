"""The scripts, the style sheet and the templates of this folder, ready to put into a page."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

_FOLDER = Path(__file__).parent
_IMPORT = re.compile(r'^import .* from "\./(.+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export (?!default)", re.MULTILINE)
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_FOLDER / "templates"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}  # and unsorted: Bokeh and the layers need order


@cache
def script(name: str) -> Markup:
    """A JavaScript module joined with those that it imports, in one scope: a notebook cannot refer to files."""
    sources: dict[str, str] = {}

    def include(name: str) -> None:
        source = (_FOLDER / "scripts" / name).read_text(encoding="utf-8")
        for imported in _IMPORT.findall(source):
            include(imported)
        sources.setdefault(name, _EXPORT.sub("", _IMPORT.sub("", source)))

    include(name)
    return Markup("\n".join(sources.values()))


@cache
def style_sheet() -> Markup:
    """The styles of every page and widget. They take JupyterLab's theme, or else the browser's."""
    return Markup((_FOLDER / "style.css").read_text(encoding="utf-8"))


def html(template: str, **values: Any) -> Markup:
    """A template filled in. Text is escaped, so a subject's name or a note never becomes markup."""
    return Markup(_TEMPLATES.get_template(template).render(script=script, style_sheet=style_sheet, **values))
