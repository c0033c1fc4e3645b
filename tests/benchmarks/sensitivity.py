"""Which of the wall method's constants matter: `python tests/benchmarks/sensitivity.py [MODALITY ...]`.

Each constant of a preset is halved and doubled, one at a time. The table gives the change, in percent, of the mean
distance from the true positions at end-systole, on phantoms from clear to poor.
"""

import argparse
from dataclasses import fields, is_dataclass, replace
from unittest.mock import patch

import numpy as np
import pandas as pd
from trust import exam

import xstrain
from xstrain.tracking.presets import PRESETS

NO_EFFECT_ON_MOTION = ("uncertainty", "chance_correlation")


def variants(part, factor, path=""):
    """For each number within `part`: its path, and a copy of `part` with that number scaled."""
    if is_dataclass(part):
        for name in (field.name for field in fields(part) if field.name not in NO_EFFECT_ON_MOTION):
            for where, changed in variants(getattr(part, name), factor, f"{path}.{name}"):
                try:
                    yield where, replace(part, **{name: changed})
                except ValueError:  # such as pyramid levels out of order
                    continue
    elif isinstance(part, tuple):
        for index, name in enumerate(getattr(part, "_fields", range(len(part)))):
            for where, changed in variants(part[index], factor, f"{path}.{name}"):
                items = [*part[:index], changed, *part[index + 1 :]]
                yield where, type(part)(*items) if hasattr(part, "_fields") else tuple(items)
    elif type(part) in (int, float) and part:
        counts = path.endswith(("cells", "iterations", "restarts"))
        scaled = max(round(part * factor), 1) if counts else part * factor
        if scaled <= 1 or not path.endswith(("typical_correlation", "offset", "gain")):
            yield path.removeprefix(".").removeprefix("method."), scaled


def error(cases):
    distances = []
    for phantom, anatomy, truth in cases:
        paths = phantom.sequence.strain.track(anatomy, borders=False).strain.follow(phantom.points)
        distances.append(np.nanmean(np.linalg.norm((paths - truth)[phantom.end_systolic_frame], axis=-1)))
    return np.mean(distances)


def changes(key, count):
    phantoms = [exam(*key, 5 * (n // 3) + n % 3) for n in range(count)]  # these seeds give single slices
    cases = [(each, xstrain.anatomy(each.labels, **each.landmarks), each.follow(each.points)) for each in phantoms]
    usual, table = error(cases), {}
    for column, factor in (("halved", 0.5), ("doubled", 2)):
        for path, preset in variants(PRESETS[key], factor):
            with patch.dict(PRESETS, {key: preset}):
                table.setdefault(path, {})[column] = 100 * (error(cases) / usual - 1)
    return pd.DataFrame(table).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modalities", nargs="*", default=["echo", "tagged", "cine"])
    parser.add_argument("--axes", type=int, default=2)
    parser.add_argument("--phantoms", type=int, default=6)
    arguments = parser.parse_args()
    for modality in arguments.modalities:
        table = changes((modality, arguments.axes), arguments.phantoms)
        print(modality, table.loc[table.abs().max(axis=1).sort_values().index[::-1]].round(1).to_string(), flush=True)
