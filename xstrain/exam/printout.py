"""An exam as text for a terminal: each view's strain by segment, then the patient's row."""

import textwrap

import numpy as np
import pandas as pd
import xarray as xr

import xstrain
from xstrain.exam import tree
from xstrain.measures.definitions import GLOBALS

WIDTH = 110  # characters
DECIMALS = {"1": 2, "s": 3}  # by unit, where one is too few


def printout(exam: xr.DataTree, files: bool = False) -> str:
    """The exam's text. The names of its `files` may identify the patient, so only the command lists them."""
    views = [_view(exam, name) for name in tree.choices(exam) if " " not in name or len(tree.choices(exam)) == 1]
    left_out = exam["left_out"].item() and f"Left out. {exam['left_out'].item()}"
    remarks = [textwrap.fill(exam["notes"].item(), WIDTH), _series(exam) if files else textwrap.fill(left_out, WIDTH)]
    return "\n\n".join(filter(None, [*views, _row(exam), *remarks]))


def _view(exam: xr.DataTree, name: str) -> str:
    """Strain at end-systole, by segment and over the whole wall. As in the indices, it counts from end-diastole."""
    curves, indices = tree.curves(exam, name), tree.view_indices(exam, name)
    names = {direction: index for direction, index in GLOBALS.items() if direction in curves}
    if indices["beats"]:
        timing = {key: value for key, value in tree.choices(exam)[name].items() if key.startswith("end_")}
        moment, peaks = "end-systole", xstrain.measures.peaks(curves, **timing)
        parts = xr.Dataset({direction: peaks[f"{direction}_end_systolic"] for direction in names})
        whole = xr.Dataset({direction: indices[index] for direction, index in names.items()})
    else:
        overall = xstrain.measures.global_strain(curves) if "segment" in curves.dims else curves
        frame = int(abs(overall[next(iter(names))]).fillna(0).values.argmax())
        moment = f"frame {frame} (end-systole not found), counted from the labelled frame"
        parts, whole = curves.isel(time=frame), overall.isel(time=frame)
    each = (parts.isel(segment=n) for n in range(parts.sizes.get("segment", 0)))
    rows = {f"{part['segment'].item():>2} {part['segment_name'].item()}": part for part in each} | {"   global": whole}
    table = pd.DataFrame([[float(row[column]) for column in names] for row in rows.values()], list(rows), list(names))
    text = table.to_string(float_format="{:z.1f}".format, na_rep="unmeasured")
    return f"{name}: Lagrangian strain in % at {moment}; layer: {curves.attrs['layer']}\n{text}"


def _row(exam: xr.DataTree) -> str:
    """The indices that have a value, with one standard deviation where that is known."""
    row = {str(name): v for name, v in exam.to_dataset().variables.items() if _is_known(v)}
    lines = []
    for name, value in row.items():
        if not name.endswith("_uncertainty"):
            unit = value.attrs.get("units", "")
            spread = f" ± {float(row[f'{name}_uncertainty']):.1f}" if f"{name}_uncertainty" in row else ""
            number = f"{float(value):z7.{DECIMALS.get(unit, 1)}f}{spread} {unit}".removesuffix(" 1")
            lines.append(f"{name:26}{number:20}{value.attrs.get('long_name', '')}")
    return "\n".join(lines)


def _is_known(index: xr.Variable) -> bool:
    return index.dtype.kind == "f" and not index.ndim and bool(np.isfinite(index))


def _series(exam: xr.DataTree) -> str:
    table = tree.series(exam)
    if len(table) == 1:
        return ""
    lines = [
        f"{'' if pd.isna(number) else number:>3} {row['file']}: "
        + (f"used as {row['view']}" if row["used"] else f"left out: {row['error'] or row['reason']}")
        for number, row in table.iterrows()
    ]
    return "\n".join(["Series (choose otherwise with --use, as in --use a4c=0):", *lines])
