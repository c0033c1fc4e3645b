"""The data model, declared once: chambers, modalities, variables, carried attributes, and the checks on them.

`docs/data-model.md` describes the same objects in prose. Nothing here imports numba, so it loads quickly.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import xarray as xr

Described = xr.DataArray | xr.Dataset

APICAL_VIEWS = ("a4c", "a2c", "a3c")
VIEWS = ("3d", "sax", *APICAL_VIEWS)
BACKGROUND, CAVITY, MYOCARDIUM, ATRIUM, RIGHT_VENTRICLE = TISSUES = range(5)  # the values of labels


@dataclass(frozen=True)
class ChamberSpec:
    """What the analysis needs to know of a heart chamber."""

    name: str
    title: str
    views: tuple[str, ...]  # in which it can be measured
    min_enclosure: float  # the least share of the cavity's border that is wall
    aha_segments: bool = False  # the AHA model applies, and with it orientation, bull's-eye, twist and dyssynchrony
    free_wall_only: bool = False  # the tracing leaves out the septum, so it encloses no cavity and gives no volume
    fills_in_systole: bool = False  # it is largest at ventricular end-systole, so its wall lengthens
    trabeculated: bool = True

    @property
    def systolic_sign(self) -> int:
        """1 where the wall deforms in systole as a ventricle's does, and -1 where it does the opposite."""
        return -1 if self.fills_in_systole else 1


@dataclass(frozen=True)
class ModalitySpec:
    """What the analysis needs to know of a kind of image."""

    name: str
    title: str
    dense_method: str  # the default method of `track` without an anatomy
    ultrasound: bool = False  # it has speckle, a sector and a display convention, but no patient orientation
    tags: bool = False  # it has tag lines, which fade, so the last frame does not resemble the first

    @property
    def repeats_each_beat(self) -> bool:
        """Whether the images look the same one beat later. Speckle decorrelates, and tags fade."""
        return not (self.ultrasound or self.tags)


CHAMBERS = {
    "lv": ChamberSpec("lv", "left ventricle", VIEWS, min_enclosure=0.55, aha_segments=True),
    "rv": ChamberSpec("rv", "right ventricle", ("sax", "a4c"), min_enclosure=0.2, free_wall_only=True),
    "la": ChamberSpec(
        "la", "left atrium", ("3d", *APICAL_VIEWS), min_enclosure=0.4, fills_in_systole=True, trabeculated=False
    ),
}
MODALITIES = {
    "echo": ModalitySpec("echo", "echocardiography", dense_method="ggcs", ultrasound=True),
    "tagged": ModalitySpec("tagged", "tagged MRI", dense_method="information", tags=True),
    "cine": ModalitySpec("cine", "cine MRI", dense_method="demons"),
}


class VariableSpec(NamedTuple):
    """A variable's dims, where "space" stands for `[z], y, x`."""

    dims: tuple[str, ...]

    def dims_on(self, space: Iterable[str]) -> list[str]:
        """Its dims, given the spatial ones."""
        return [name for dim in self.dims for name in (space if dim == "space" else [dim])]


ANATOMY_VARIABLES = {
    **dict.fromkeys(("wall", "cavity", "endocardium", "epicardium", "depth"), VariableSpec(("space",))),
    "basis": VariableSpec(("space", "direction", "component")),
}
MOTION_VARIABLES = {
    "displacement": VariableSpec(("time", "space", "component")),
    "quality": VariableSpec(("space",)),
    "frame_quality": VariableSpec(("time",)),
    "measured": VariableSpec(("space",)),
    "uncertainty": VariableSpec(("space", "direction")),
    "whole_cycle": VariableSpec(()),
    "beat_by_beat": VariableSpec(()),
    "border_weight": VariableSpec(()),
    "tracing_offset": VariableSpec(()),
    "mistraced": VariableSpec(()),
    "saturation": VariableSpec(()),
    "compression": VariableSpec(()),
    "convergence": VariableSpec(("time", "pyramid_level", "iteration")),
}
MEASURED_QUALITY = 0.5  # the quality from which the wall counts as `measured`

POSE_ATTRS = ("patient_affine", "file_affine")
SEQUENCE_ATTRS = (*POSE_ATTRS, "r_waves")  # carried from a sequence to its motion
MOTION_ATTRS = (  # carried from a motion to its measures
    "view",
    "chamber",
    "modality",
    "method",
    "settings",
    "reference_time",
    "duration",
    "r_waves",
    "drawn_by",
    "notes",
    "xstrain_version",
)


def carried(subject: Described, names: Iterable[str]) -> dict[str, Any]:
    """Those of the named attributes that `subject` has."""
    return {name: subject.attrs[name] for name in names if name in subject.attrs}


def chamber_of(subject: Described | Mapping[str, Any]) -> ChamberSpec:
    """The chamber of an anatomy, a result or their attributes. It is the left ventricle unless they say otherwise."""
    attrs = subject.attrs if isinstance(subject, Described) else subject
    return CHAMBERS[attrs.get("chamber", "lv")]


def is_anatomy(subject: object) -> bool:
    """Whether it describes a wall on a known image grid. A motion that was tracked with an anatomy does."""
    return isinstance(subject, xr.Dataset) and "wall" in subject and "label_shape" in subject.attrs


def is_motion(subject: object) -> bool:
    """Whether it is a Dataset with a displacement field."""
    return isinstance(subject, xr.Dataset) and "displacement" in subject


def is_stack(subject: Described) -> bool:
    """Whether an anatomy, a motion or one of their vector fields holds 2-D slices along `z`, rather than a volume."""
    return "z" in subject.dims and "component" in subject.indexes and "z" not in subject.indexes["component"]


def require_motion(subject: object, purpose: str, *, anatomy: bool = False) -> None:
    """Refuse anything but a motion, or with `anatomy` one that has no wall. `purpose` starts the message."""
    if not isinstance(subject, xr.Dataset):
        raise TypeError(f"{purpose} needs a motion, from sequence.strain.track(), not a {type(subject).__name__}.")
    if not is_motion(subject):
        raise ValueError(f"{purpose} needs a motion, from sequence.strain.track(); this Dataset has no 'displacement'.")
    if anatomy and "wall" not in subject:
        raise ValueError(f"{purpose} needs the wall. Track with an anatomy: sequence.strain.track(anatomy).")
