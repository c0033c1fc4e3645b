"""The examples in docstrings run in an empty folder, with `np`, `xr` and `xstrain` imported.

Those of exams also find a `phantom` and its `exam`, and those of cohorts a `subjects.csv` and its `study.zarr`.
"""

import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import xstrain

collect_ignore = [] if find_spec("torch") else ["xstrain/segmentation/training"]


@pytest.fixture(autouse=True)
def _examples(request, doctest_namespace):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
        doctest_namespace.update(np=np, xr=xr, xstrain=xstrain)
        if request.node.name.startswith(("xstrain.exam.", "xstrain.cohort.")):
            folder, names = request.getfixturevalue("_study")
            shutil.copytree(folder, Path.cwd(), dirs_exist_ok=True)
            doctest_namespace.update(names)


@pytest.fixture(scope="session")
def _study(tmp_path_factory):
    inputs, folder = tmp_path_factory.mktemp("inputs"), tmp_path_factory.mktemp("study")
    phantom = xstrain.phantom.simulate("cine", "a4c", frames=8, spacing=2.5)
    xstrain.io.save(phantom.sequence, inputs / "loop.zarr")
    xstrain.io.save(phantom.labels, inputs / "ed.zarr")
    table = f"subject,sequence,labels,view,mirrored,age\n007,{inputs / 'loop.zarr'},{inputs / 'ed.zarr'},a4c,no,61\n"
    (folder / "subjects.csv").write_text(table)
    xstrain.cohort.run(folder / "subjects.csv", folder / "study.zarr", keep_motion=True)
    return folder, {
        "phantom": phantom,
        "exam": xstrain.analyse(phantom.sequence, labels=phantom.labels, view="a4c", mirrored=False),
    }
