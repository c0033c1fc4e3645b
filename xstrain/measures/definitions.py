"""The name, units, layer and definition of every index."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from xstrain.schema import APICAL_VIEWS

GLOBALS = {"longitudinal": "gls", "circumferential": "gcs", "radial": "grs", "area": "gas"}
CHOSEN = "as chosen"  # the layer of a strain, which is an option


class IndexDefinition(NamedTuple):
    """What a column of a table of indices means."""

    long_name: str
    units: str
    layer: str
    definition: str


def _uncertainty(name: str) -> tuple[str, str, str]:
    return f"standard deviation of {name}", "%", "In percentage points; ± 1.96 of it is a 95% interval."


def _strain_indices(direction: str) -> dict[str, tuple[str, str, str]]:
    strain, rate = f"global {direction} strain", f"{direction} strain rate"
    lagrangian = "Lagrangian strain from end-diastole to end-systole, averaged along the wall in the given layer."
    views = {"longitudinal": "the mean of the apical views, or else 3-D", "area": "from 3-D"}
    source = f"A patient's is {views.get(direction, 'from the short axis, or else 3-D')}."
    return {
        "": (f"end-systolic {strain}", "%", f"{lagrangian} Shortening is negative. {source}"),
        "_uncertainty": _uncertainty(strain),
        "_peak_systolic": (f"peak systolic {strain}", "%", "The global curve's extreme up to end-systole."),
        "_peak": (f"peak {strain}", "%", "The global curve's greatest contraction in the beat."),
        "_post_systolic_index": (f"post-systolic index of {strain}", "%", "100 × (peak − end-systolic) / peak."),
        "_time_to_peak": (f"time to peak {strain}", "s", "From end-diastole to the global curve's peak."),
        "_systolic_rate": (f"peak systolic {rate}", "1/s", "The fastest contraction up to end-systole."),
        "_early_diastolic_rate": (f"peak early diastolic {rate}", "1/s", "The fastest relaxation in early filling."),
        "_late_diastolic_rate": (f"peak late diastolic {rate}", "1/s", "The fastest in the last fifth of the beat."),
    }


_OF_A_LAYER = {
    **{
        short + suffix: index
        for direction, short in GLOBALS.items()
        for suffix, index in _strain_indices(direction).items()
    },
    **{
        f"gls_{view}": (f"end-systolic longitudinal strain in the {view} view", "%", "One view's part of gls.")
        for view in APICAL_VIEWS
    },
    "septal_lateral_delay": (
        "septal-to-lateral delay",
        "s",
        "Time to peak strain of the basal and mid lateral wall, less that of the septum.",
    ),
    "mechanical_dispersion": (
        "mechanical dispersion",
        "s",
        "Standard deviation of the segments' times to peak longitudinal strain, or circumferential in a short axis.",
    ),
    "cure": (
        "circumferential uniformity ratio estimate",
        "1",
        "√(Σ A0² / Σ (A0² + 2 A1²)) over the beat and the levels, where A0 and A1 are the first two Fourier terms of "
        "circumferential strain around the ring. 1 is synchronous.",
    ),
    "lasr": ("left atrial reservoir strain", "%", "Peak lengthening of the atrial wall from ventricular end-diastole."),
    "lasr_uncertainty": _uncertainty("left atrial reservoir strain"),
    "lascd": ("left atrial conduit strain", "%", "Reservoir less contraction strain, as a positive number."),
    "lasct": ("left atrial contraction strain", "%", "Strain at the onset of atrial contraction; positive."),
    "rvfwls": (
        "right ventricular free-wall longitudinal strain",
        "%",
        "Lagrangian strain of the free wall from end-diastole to end-systole, in a four-chamber view.",
    ),
    "rvfwls_uncertainty": _uncertainty("right ventricular free-wall strain"),
}

_DISCS = "by the method of discs in apical views, or summed over slices or voxels"
_EXCURSION = "along the long axis, from end-diastole to end-systole"
_OF_THE_ENDOCARDIUM = {
    "ejection_fraction": ("ejection fraction", "%", "100 × stroke volume / end-diastolic volume."),
    "end_diastolic_volume": ("end-diastolic volume", "mL", f"The cavity with its trabeculae, {_DISCS}."),
    "end_systolic_volume": ("end-systolic volume", "mL", f"The cavity with its trabeculae, {_DISCS}."),
    "stroke_volume": ("stroke volume", "mL", "End-diastolic less end-systolic volume."),
    "fractional_area_change": ("fractional area change", "%", "100 × (largest − smallest) / largest cavity area."),
    "end_diastolic_area": ("end-diastolic area", "cm²", "Of the cavity; in a stack, summed over the slices."),
    "end_systolic_area": ("end-systolic area", "cm²", "Of the cavity; in a stack, summed over the slices."),
    "la_maximum_volume": ("maximum left atrial volume", "mL", f"Where it is fullest, near end-systole, {_DISCS}."),
    "la_minimum_volume": ("minimum left atrial volume", "mL", f"At ventricular end-diastole, {_DISCS}."),
    "la_emptying_fraction": ("total left atrial emptying fraction", "%", "100 × (maximum − minimum) / maximum volume."),
    "rv_end_diastolic_volume": ("right ventricular end-diastolic volume", "mL", "Summed over slices or voxels."),
    "rv_end_systolic_volume": ("right ventricular end-systolic volume", "mL", "Summed over slices or voxels."),
    "rv_ejection_fraction": ("right ventricular ejection fraction", "%", "100 × stroke volume / end-diastolic volume."),
    "endocardial_coverage": ("endocardial coverage", "1", "The share of the endocardium that was measured."),
}

_OF_THE_WALL = {
    "mass": ("left ventricular mass", "g", "End-diastolic volume of the wall × 1.05 g/mL, without papillary muscles."),
    "wall_thickness": ("mean end-diastolic wall thickness", "mm", "Square to the wall, without the apical cap."),
    "maximum_wall_thickness": ("maximum end-diastolic wall thickness", "mm", "The mean of the thickest segment."),
    "wall_thickening": ("systolic wall thickening", "%", "100 × (end-systolic / end-diastolic mean thickness − 1)."),
    "mapse": ("mitral annular plane systolic excursion", "mm", f"Mean travel of the wall's hinges {_EXCURSION}."),
    "tapse": ("tricuspid annular plane systolic excursion", "mm", f"Travel of the free wall's hinge {_EXCURSION}."),
    "twist": ("end-systolic twist", "deg", "Apical less basal rotation, counter-clockwise seen from the apex."),
    "peak_twist": ("peak twist", "deg", "The greatest twist in the beat."),
    "torsion": ("end-systolic torsion", "deg/cm", "Twist over the end-diastolic distance between the two levels."),
    "twisting_rate": ("peak twisting rate", "deg/s", "The fastest twisting up to end-systole."),
    "untwisting_rate": ("peak untwisting rate", "deg/s", "The fastest untwisting in early diastole."),
}

_OF_NO_LAYER = {
    "dispersion_segments": ("segments in the mechanical dispersion", "1", "The usual figure is over 16."),
    "end_systole": ("end-systole", "s", "When the ventricle is smallest in the first beat that is used."),
    "end_systolic_frame": ("end-systolic frame", "frame", "End-systole, where frame times are unknown."),
    "heart_rate": ("heart rate", "1/min", "From the R waves, or else from the length of the beats."),
    "beats": ("beats", "1", "How many beats were averaged."),
    "used": ("used", "", "Whether the beat counts in the loop's mean."),
    "quality": ("quality", "1", "The wall's mean tracking quality, from 0 to 1."),
    "coverage": ("coverage", "1", "The share of the wall that was measured."),
    "views": ("views", "", "The views that gave a value."),
    "failed_views": ("failed views", "", "The views that gave none."),
    "volume_method": ("volume method", "", "How the left ventricle's volumes were found."),
    "notes": ("notes", "", "Why values are missing, or in doubt."),
}

INDICES = {
    name: IndexDefinition(long_name, units, layer, definition)
    for layer, group in (
        (CHOSEN, _OF_A_LAYER),
        ("endocardial", _OF_THE_ENDOCARDIUM),
        ("wall", _OF_THE_WALL),
        ("", _OF_NO_LAYER),
    )
    for name, (long_name, units, definition) in group.items()
}


def dictionary(
    columns: xr.Dataset | pd.DataFrame | Iterable[str] | None = None, *, layer: str | None = None
) -> pd.DataFrame:
    """A data dictionary: the name in words, units, layer and definition of each column of a table of indices.

    Parameters
    ----------
    columns
        Indices, a table of them or their names; by default, every index. Other columns are passed over.
    layer
        The layer in which strain was measured. By default it is read from `columns`, or else given as "as chosen".

    Returns
    -------
    pandas.DataFrame
        One row for each column, with `long_name`, `units`, `layer` and `definition`.

    Examples
    --------
    >>> xstrain.measures.dictionary(["gls", "mapse"], layer="wall")[["units", "layer"]].to_dict("index")
    {'gls': {'units': '%', 'layer': 'wall'}, 'mapse': {'units': 'mm', 'layer': 'wall'}}
    """
    layer = layer or getattr(columns, "attrs", {}).get("layer", CHOSEN)
    names = [str(name) for name in (INDICES if columns is None else columns) if name in INDICES]
    rows = [attributes(name, layer) for name in names]
    return pd.DataFrame(rows, pd.Index(names, name="column"), IndexDefinition._fields)


def attributes(name: str, layer: str) -> dict[str, str]:
    """The attributes of an index."""
    index = INDICES[name]
    return index._asdict() | ({"layer": layer} if index.layer == CHOSEN else {})


def described(row: Mapping[str, Any], attrs: Mapping[Any, Any]) -> xr.Dataset:
    """A row of indices as a Dataset of scalars, each with its attributes."""
    layer = attrs.get("layer", "wall")
    arrays = {name: np.array(value, object if isinstance(value, str) else None) for name, value in row.items()}
    variables = {name: xr.Variable((), array, attributes(name, layer), fastpath=True) for name, array in arrays.items()}
    return xr.Dataset(variables, attrs=attrs)
