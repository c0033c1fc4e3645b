"""In a notebook, tables of indices show their `notes` in full. pandas would cut them to 50 characters."""

import sys

import pandas as pd

_COMPANIONS = {
    "gls",
    "gcs",
    "grs",
    "lasr",
    "rvfwls",
    "ejection_fraction",
    "quality",
    "status",
}  # they mark a table of ours


def show_notes_in_full() -> None:
    """Tell IPython, if it is running. Other tables, and pandas' options, stay as they are."""
    if (ipython := sys.modules.get("IPython")) and (shell := ipython.get_ipython()):
        for kind in (pd.DataFrame, pd.Series):
            shell.display_formatter.mimebundle_formatter.for_type(kind, mimebundle)


def mimebundle(table: pd.DataFrame | pd.Series) -> dict[str, str] | None:
    """A table that has notes, with its text uncut; or None, which leaves it to pandas."""
    if not any("notes" in labels and any(name in labels for name in _COMPANIONS) for labels in table.axes):
        return None
    frame = table.to_frame(table.name or "") if isinstance(table, pd.Series) else table
    with pd.option_context("display.max_colwidth", None):
        return {"text/html": frame._repr_html_() or frame.to_html(), "text/plain": repr(table)}
