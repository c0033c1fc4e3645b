"""The `.strain` spelling: `motion.strain.tensor()` is `xstrain.measures.tensor(motion)`.

Each method has its function's signature, less the first parameter. To a type checker xarray's own `.strain` is `Any`,
so name the accessor to have calls checked: `strain: ResultAccessor = motion.strain`.
"""

from collections.abc import Callable
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

import xarray as xr

import xstrain

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class Accessor:
    def __init__(self, subject: xr.DataArray | xr.Dataset | xr.DataTree) -> None:
        self._subject = subject


class From(Generic[Parameters, Result]):
    """A method that is a subpackage's function. `load` is only called on first use, which keeps the import quick."""

    def __init__(self, load: Callable[[], Callable[Concatenate[Any, Parameters], Result]]) -> None:
        self._load = load

    @overload
    def __get__(self, accessor: None, owner: type) -> Callable[Concatenate[Any, Parameters], Result]: ...

    @overload
    def __get__(self, accessor: Accessor, owner: type) -> Callable[Parameters, Result]: ...

    def __get__(self, accessor: Accessor | None, owner: type) -> Callable[..., Result]:
        function = self._load()
        return function if accessor is None else MethodType(function, accessor._subject)


class SequencePlots(Accessor):
    """Pictures of a sequence."""

    cine = From(lambda: xstrain.plot.cine)


class ResultPlots(Accessor):
    """Pictures of motion, segments and cohorts."""

    bullseye = From(lambda: xstrain.plot.bullseye)
    curves = From(lambda: xstrain.plot.curves)
    mmode = From(lambda: xstrain.plot.mmode)
    activation = From(lambda: xstrain.plot.activation)
    volume = From(lambda: xstrain.plot.volume)
    rotation = From(lambda: xstrain.plot.rotation)
    bland_altman = From(lambda: xstrain.plot.bland_altman)
    explorer = From(lambda: xstrain.plot.explorer)
    mixture = From(lambda: xstrain.plot.mixture)
    convergence = From(lambda: xstrain.plot.convergence)


@xr.register_dataarray_accessor("strain")
class SequenceAccessor(Accessor):
    """What can be done with a sequence."""

    track = From(lambda: xstrain.tracking.track)
    tissue = From(lambda: xstrain.tracking.tissue)
    transfer = From(lambda: xstrain.tracking.transfer)
    delineate = From(lambda: xstrain.segmentation.delineate)
    anatomy = From(lambda: xstrain.segmentation.anatomy)

    @property
    def plot(self) -> SequencePlots:
        return SequencePlots(self._subject)


@xr.register_dataset_accessor("strain")
class ResultAccessor(Accessor):
    """What can be done with motion, and with the measures made from it."""

    follow = From(lambda: xstrain.tracking.follow)
    steps = From(lambda: xstrain.tracking.steps)
    warp = From(lambda: xstrain.tracking.warp)

    tensor = From(lambda: xstrain.measures.tensor)
    ahasegments = From(lambda: xstrain.measures.ahasegments)
    global_strain = From(lambda: xstrain.measures.global_strain)
    rates = From(lambda: xstrain.measures.rates)
    peaks = From(lambda: xstrain.measures.peaks)
    kinematics = From(lambda: xstrain.measures.kinematics)
    rotation = From(lambda: xstrain.measures.rotation)
    volume = From(lambda: xstrain.measures.volume)
    beats = From(lambda: xstrain.measures.beats)
    indices = From(lambda: xstrain.measures.indices)
    beat_indices = From(lambda: xstrain.measures.beat_indices)
    wall_thickness = From(lambda: xstrain.measures.wall_thickness)
    activation = From(lambda: xstrain.measures.activation)
    end_systole = From(lambda: xstrain.measures.end_systole)

    to_csv = From(lambda: xstrain.io.to_csv)
    to_itk = From(lambda: xstrain.io.to_itk)
    to_paraview = From(lambda: xstrain.io.to_paraview)

    @property
    def plot(self) -> ResultPlots:
        return ResultPlots(self._subject)


class ExamPlots(Accessor):
    """Pictures of an exam."""

    viewer = From(lambda: xstrain.plot.viewer)


class ExamAccessor(Accessor):
    """What can be done with an exam."""

    motions = From(lambda: xstrain.exam.motions)
    images = From(lambda: xstrain.exam.images)
    labels = From(lambda: xstrain.exam.labels)
    curves = From(lambda: xstrain.exam.curves)
    view_indices = From(lambda: xstrain.exam.view_indices)
    series = From(lambda: xstrain.exam.series)
    choices = From(lambda: xstrain.exam.choices)
    retrace = From(lambda: xstrain.exam.retrace)
    remeasure = From(lambda: xstrain.exam.remeasure)
    methods = From(lambda: xstrain.exam.methods)

    @property
    def plot(self) -> ExamPlots:
        return ExamPlots(self._subject)


@xr.register_datatree_accessor("strain")
def _tree_accessor(node: xr.DataTree) -> Accessor:
    """A view of an exam is a motion, and can do all that one can."""
    return ResultAccessor(node.to_dataset(inherit=False)) if "displacement" in node.data_vars else ExamAccessor(node)
