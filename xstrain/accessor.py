"""The `.strain` spelling: `motion.strain.tensor()` is `xstrain.measures.tensor(motion)`."""

from collections.abc import Callable
from importlib import import_module
from types import MethodType
from typing import Any

import xarray as xr


class Accessor:
    def __init__(self, subject: xr.DataArray | xr.Dataset | xr.DataTree) -> None:
        self._subject = subject


class From:
    """A method that is the function of the same name in a subpackage, imported on first use."""

    def __init__(self, subpackage: str) -> None:
        self.module = f"xstrain.{subpackage}"

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, accessor: Accessor | None, owner: type) -> Callable[..., Any]:
        function = getattr(import_module(self.module), self.name)
        return function if accessor is None else MethodType(function, accessor._subject)


class SequencePlots(Accessor):
    """Pictures of a sequence."""

    cine = From("plot")


class ResultPlots(Accessor):
    """Pictures of motion, segments and cohorts."""

    bullseye = From("plot")
    curves = From("plot")
    mmode = From("plot")
    activation = From("plot")
    volume = From("plot")
    rotation = From("plot")
    bland_altman = From("plot")
    explorer = From("plot")
    mixture = From("plot")
    convergence = From("plot")


@xr.register_dataarray_accessor("strain")
class SequenceAccessor(Accessor):
    """What can be done with a sequence."""

    track = From("tracking")
    tissue = From("tracking")
    transfer = From("tracking")
    delineate = From("segmentation")
    anatomy = From("segmentation")

    @property
    def plot(self) -> SequencePlots:
        return SequencePlots(self._subject)


@xr.register_dataset_accessor("strain")
class ResultAccessor(Accessor):
    """What can be done with motion, and with the measures made from it."""

    follow = From("tracking")
    steps = From("tracking")
    warp = From("tracking")

    tensor = From("measures")
    ahasegments = From("measures")
    global_strain = From("measures")
    rates = From("measures")
    peaks = From("measures")
    kinematics = From("measures")
    rotation = From("measures")
    volume = From("measures")
    beats = From("measures")
    indices = From("measures")
    beat_indices = From("measures")
    wall_thickness = From("measures")
    activation = From("measures")
    end_systole = From("measures")

    to_csv = From("io")
    to_itk = From("io")
    to_paraview = From("io")

    @property
    def plot(self) -> ResultPlots:
        return ResultPlots(self._subject)


class ExamPlots(Accessor):
    """Pictures of an exam."""

    viewer = From("plot")


class ExamAccessor(Accessor):
    """What can be done with an exam."""

    motions = From("exam")
    images = From("exam")
    labels = From("exam")
    curves = From("exam")
    view_indices = From("exam")
    series = From("exam")
    choices = From("exam")
    retrace = From("exam")
    remeasure = From("exam")
    methods = From("exam")

    @property
    def plot(self) -> ExamPlots:
        return ExamPlots(self._subject)


@xr.register_datatree_accessor("strain")
def _tree_accessor(node: xr.DataTree) -> Accessor:
    """A view of an exam is a motion, and can do all that one can."""
    return ResultAccessor(node.to_dataset(inherit=False)) if "displacement" in node.data_vars else ExamAccessor(node)
