"""How often 95% intervals hold the truth, and how segments are flagged: `python tests/benchmarks/trust.py`.

With `--calibrate`, it fits each preset's `UncertaintyModel` instead, on other hearts and scanners than those they are
checked on. It writes them to `xstrain/tracking/calibration.py`, and prints the correlations between segments.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import minimize

import xstrain
from xstrain.coordinates import DIRECTIONS
from xstrain.measures.uncertainty import CORRELATIONS
from xstrain.phantom import HEARTS, random_heart, simulate
from xstrain.tracking import calibration
from xstrain.tracking.presets import PRESETS
from xstrain.tracking.uncertainty import ErrorWeights, UncertaintyModel

COUNTS = dict.fromkeys(PRESETS, 240) | {("echo", 3): 24, ("tagged", 3): 60, ("cine", 3): 60}  # volumes are slow
CALIBRATION, CHECK = 0, 1000  # the first seed of each set
Z = 1.96
CLEAR = -6  # dB of noise over the faintest wall, below which echo counts as well imaged
LEAST_ALIKE = (0.1, 0.3)  # real images err over the whole wall, as phantoms do not, and 2-D echo most
DRIFT = np.log([0.25, 0.5])  # phantoms hardly drift; in a random walk, the error halfway is about half the drift


def exam(modality, axes, seed):
    """A heart of any kind, in images from clear to poor."""
    random = np.random.default_rng(seed)
    between = random.uniform
    scanner = {
        "echo": {
            "spacing": between(0.4, 0.7) if axes == 2 else between(0.9, 1.4),
            "noise": between(-28, -6),
            "clutter": between(-25, 0),
            "dropout": between(0, 15),
            "out_of_plane": between(0, 8),
            "sliding": between(0, 1),
        },
        "tagged": {"noise": between(0.01, 0.1), "tag_spacing": between(6, 8), "tag_angle": between(0, 90)},
        "cine": {"noise": between(0.01, 0.06), "texture": between(0.02, 0.1)},
    }[modality]
    if (modality, axes) == ("cine", 3) and seed % 4:  # most are stacks of thick slices
        scanner["spacing"] = (4 + 2 * (seed % 4), 1.4, 1.4)
    view = "3d" if axes == 3 else ["a4c", "sax", "a2c", "sax", "a3c"][seed % 5]
    if modality != "echo" and axes == 2 and seed % 5 == 3:
        scanner["slices"] = 3 + seed % 4
    coverage = 1 if seed % 3 == 0 else "systole"
    frames = int(between(20, 55 if (modality, axes) == ("echo", 2) else 30) * (1 if coverage == 1 else 0.4))
    heart = random_heart(list(HEARTS)[seed % len(HEARTS)], random)
    return simulate(modality, view, heart, frames=frames, coverage=coverage, seed=seed, **scanner)


def tracked(phantom):
    return phantom.sequence.strain.track(xstrain.anatomy(phantom.labels, **phantom.landmarks)).strain.ahasegments()


def outcomes(phantom, segments=None):
    """At end-systole, a row for each direction of each segment, and of the whole wall as segment 0."""
    ours, truth = (
        xr.concat(
            [part.strain.global_strain().expand_dims(segment=[0]), part.drop_vars("segment_name")], "segment", "all"
        ).isel(time=phantom.end_systolic_frame)
        for part in (tracked(phantom) if segments is None else segments, phantom.segments)
    )
    rows = {
        direction: pd.DataFrame(
            {
                "error": (ours[direction] - truth[direction]).to_series(),
                "sd": ours[f"{direction}_uncertainty"].to_series(),
            }
        )
        for direction in DIRECTIONS
        if direction in ours
    }
    clear = phantom.modality != "echo" or phantom.scanner.noise + phantom.scanner.dropout < CLEAR
    return pd.concat(rows, names=["direction"]).reset_index().assign(clear=clear)


def calibrated(key, phantoms):
    """The weights of greatest likelihood, widened until 95% of the errors lie within their intervals."""
    sources = []
    for source in ErrorWeights._fields:
        alone = ErrorWeights(**{source: 1})
        with patch.dict(PRESETS, {key: replace(PRESETS[key], uncertainty=UncertaintyModel(alone, alone))}):
            table = pd.concat(map(outcomes, phantoms)).query("segment > 0")
        sources.append(table["sd"].values)
    weights = []
    for kind in (table["direction"] == "radial", table["direction"] != "radial"):
        rows = (kind & table["error"].notna()).values
        errors, squares = table["error"].abs().values[rows], np.square(sources).T[rows]

        def cost(logs, errors=errors, squares=squares):
            spread = np.sqrt(squares @ np.exp(2 * logs))
            return np.mean(np.log(spread) + errors / spread)  # Laplace's tails, so that a few errors do not decide

        fitted = np.exp(minimize(cost, np.full(len(sources), -2.0), bounds=[(-9, 4)] * (len(sources) - 1) + [DRIFT]).x)
        weights.append(fitted * np.quantile(errors / np.sqrt(squares @ fitted**2), 0.95) / Z)
    return UncertaintyModel(*(ErrorWeights(*(float(f"{w:.2g}") for w in row)) for row in np.round(weights, 3)))


def write_calibration():
    path = Path(calibration.__file__)
    head = path.read_text().partition("UNCERTAINTY = ")[0]
    entries = [
        f'    ("{modality}", {axes}): UncertaintyModel(\n'
        f"        radial={preset.uncertainty.radial},\n        tangential={preset.uncertainty.tangential},\n    ),\n"
        for (modality, axes), preset in PRESETS.items()
    ]
    path.write_text(f"{head}UNCERTAINTY = {{\n{''.join(entries)}}}\n")


def correlations(key, phantoms):
    """The correlations between segments at which 95% of the global errors lie within their intervals."""
    segments, variances = [tracked(phantom) for phantom in phantoms], []
    for alike in (0, 1):
        with patch.dict(CORRELATIONS, {key: (alike,) * 3}):
            walls = pd.concat(map(outcomes, phantoms, segments)).query("segment == 0").dropna()
        variances.append(walls["sd"] ** 2)
    apart, together = variances
    needed = ((walls["error"] / Z) ** 2 - apart) / (together - apart)
    fitted = needed.groupby(walls["direction"]).quantile(0.95)[list(DIRECTIONS)]
    return tuple(fitted.clip(LEAST_ALIKE[key == ("echo", 2)], 1).round(2).tolist())


def checked(key):
    table = pd.concat(outcomes(exam(*key, CHECK + n)) for n in range(COUNTS[key]))
    measured = table.dropna().assign(held=lambda rows: 100 * (rows["error"].abs() <= Z * rows["sd"]))
    segments, walls = measured.query("segment > 0"), measured.query("segment == 0")
    widths = Z * segments.groupby(segments["direction"] == "radial")["sd"].median()
    return {
        "segments held %": segments["held"].mean(),
        "global held %": walls["held"].mean(),
        "± along": widths[False],
        "± radial": widths[True],
        "clear, unmeasured %": 100 * table.query("segment > 0 and clear")["error"].isna().mean(),
        "poor, unmeasured %": 100 * table.query("segment > 0 and not clear")["error"].isna().mean(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calibrate", action="store_true")
    parser.add_argument("--axes", type=int, nargs="+", default=[2, 3])
    arguments = parser.parse_args()
    keys = [key for key in PRESETS if key[1] in arguments.axes]
    if arguments.calibrate:
        for key in keys:
            phantoms = [exam(*key, CALIBRATION + n) for n in range(COUNTS[key])]
            PRESETS[key] = replace(PRESETS[key], uncertainty=calibrated(key, phantoms))
            print(key, correlations(key, phantoms), flush=True)
        write_calibration()
    else:
        print(pd.DataFrame({key: checked(key) for key in keys}).T.round(1).to_string())
