"""The charts of the viewer and the report, laid out for the SVG in `charts.html`.

They take a page's theme and are made in milliseconds, which HoloViews' pictures are not.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.ticker import MaxNLocator

from xstrain import measures
from xstrain.plot import aha, colours, inputs
from xstrain.schema import chamber_of
from xstrain.web.encoding import svg_path

_POINTS = 600  # along a curve, at most
_RADIUS = np.array([100, -100])  # of a bull's-eye, on a page whose y grows downwards


class Axis:
    """Places values between two positions on the page."""

    def __init__(self, limits: tuple[float, float], ends: tuple[float, float]) -> None:
        self.limits, self.ends = limits, ends

    @classmethod
    def holding(cls, values: np.ndarray, ends: tuple[float, float]) -> "Axis":
        """An axis with a little room beyond the values."""
        known = values[np.isfinite(values)]
        low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 1.0)
        room = 0.06 * (high - low) or 1
        return cls((low - room, high + room), ends)

    def __call__(self, values: Any) -> np.ndarray:
        return np.round(np.interp(values, self.limits, self.ends), 1)

    def ticks(self) -> list[tuple[float, str]]:
        """The positions and labels of a few round values."""
        values = np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(*self.limits))
        inside = values[(values >= self.limits[0]) & (values <= self.limits[1])]
        return [(float(self(value)), inputs.with_minus(f"{value:zg}")) for value in inside]


def curves(strains: xr.Dataset, direction: str, exclude: Collection[int] = ()) -> dict[str, Any]:
    """One strain of each segment and of the whole wall, against time. Segments in `exclude` count as not measured."""
    size, frame = (280, 170), (41, 6, 274, 140)
    times, segmented = strains["time"].values, "segment" in strains.dims
    whole = measures.global_strain(strains, exclude=exclude) if segmented else strains
    lines: list[tuple[np.ndarray, str, str, str]] = []
    walls: dict[str, str] = {}
    unmeasured = []
    if segmented:
        names, model = aha.labels(strains), inputs.model_of(strains)
        for number, values in zip(
            strains["segment"].values, strains[direction].transpose("segment", ...).values, strict=True
        ):
            if number in exclude or np.isnan(values).all():
                unmeasured.append(names[number])
                continue
            colour, dash = aha.pen(number, model)
            lines.append((values, names[number], colour, dash))
            walls.setdefault(colour, names[number].split()[-1 if chamber_of(strains).aha_segments else 1])
    lines.append((whole[direction].values, "Global", "currentColor", "global"))

    across = Axis((times[0], times[-1]), frame[::2])
    up = Axis.holding(np.concatenate([[0], *(line[0] for line in lines)]), (frame[3], frame[1]))
    step, end_systole = -(-len(times) // _POINTS), inputs.end_systole(strains)
    return {
        "title": inputs.title_of(direction, strains),
        "size": size,
        "frame": frame,
        "clock": inputs.clock_label(strains),
        "times": across.ticks(),
        "strains": up.ticks(),
        "end_systole": float(across(end_systole)) if np.isfinite(end_systole) else None,
        "lines": [
            {"path": svg_path(np.c_[across(times), up(values)][::step]), "label": label, "colour": colour, "dash": dash}
            for values, label, colour, dash in lines
        ],
        "walls": walls | {"var(--ink)": "global"},
        "unmeasured": unmeasured,
    }


def bullseye(segments: xr.Dataset, direction: str) -> dict[str, Any]:
    """One strain of each segment at end-systole."""
    values, when = aha.values_at(aha.in_view(segments, direction), direction, "end_systole")
    _, limit = colours.centred(values.values, None, inputs.usual_size(direction))
    seen, names, shapes = values.to_series(), aha.labels(segments), []
    for number, (edge, middle) in aha.sectors(inputs.model_of(segments)).items():
        value, (x, y) = seen.get(number, np.nan), (_RADIUS * middle).round(1)
        blank = colours.GREY if number in seen else "transparent"
        shapes.append(
            {
                "number": number,
                "label": names[number],
                "path": svg_path(_RADIUS * edge),
                "x": x,
                "y": y,
                "colour": blank if np.isnan(value) else colours.css(colours.signed(np.array([value]), limit)[0]),
                "ink": "white" if abs(value) > colours.DARK * limit else colours.INK,
                "value": "" if np.isnan(value) else inputs.with_minus(f"{value:z.0f}"),
            }
        )
    return {
        "title": inputs.title_of(direction, segments) + when,
        "segments": shapes,
        "walls": [(wall, *(_RADIUS * place).round()) for wall, place in aha.WALLS.items()],
        "scale": colours.ramp(limit),
    }


def scatter(table: xr.Dataset, x: str, y: str, colour: str | None, chosen: int) -> dict[str, Any]:
    """A dot for each subject that has both values."""
    size, frame = (460, 250), (42, 6, 452, 220)
    across, up = Axis.holding(table[x].values, frame[::2]), Axis.holding(table[y].values, (frame[3], frame[1]))
    groups = table[colour].values.astype(str) if colour else np.full(table.sizes["subject"], "")
    pens = {group: colours.PALETTE[n % len(colours.PALETTE)] for n, group in enumerate(dict.fromkeys(groups))}
    places = zip(across(table[x].values), up(table[y].values), table["subject"].values, groups, strict=True)
    return {
        "size": size,
        "frame": frame,
        "across": across.ticks(),
        "up": up.ticks(),
        "labels": [inputs.with_units(inputs.name_of(name, table), table[name].attrs.get("units")) for name in (x, y)],
        "groups": pens,
        "dots": [
            {"index": index, "x": left, "y": top, "subject": subject, "colour": pens[group], "chosen": index == chosen}
            for index, (left, top, subject, group) in enumerate(places)
            if np.isfinite(left + top)
        ],
    }
