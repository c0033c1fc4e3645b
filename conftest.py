"""The examples in docstrings run in an empty folder, with `np`, `xr` and `xstrain` imported."""

from importlib.util import find_spec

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
