"""From motion to strain, segments and the indices that clinics report."""

from xstrain.measures.activation_map import activation
from xstrain.measures.definitions import dictionary
from xstrain.measures.extremes import peaks
from xstrain.measures.label_volumes import chamber_volumes
from xstrain.measures.movement import kinematics, rates
from xstrain.measures.patient import patient_indices
from xstrain.measures.pointwise import tensor
from xstrain.measures.segments import ahasegments, global_strain
from xstrain.measures.summary import MeasuredView, beat_indices, indices, measure_view
from xstrain.measures.thickness import wall_thickness
from xstrain.measures.timing import beats, end_systole
from xstrain.measures.twist import rotation
from xstrain.measures.views import merge
from xstrain.measures.volumes import volume

__all__ = [
    "MeasuredView",
    "activation",
    "ahasegments",
    "beat_indices",
    "beats",
    "chamber_volumes",
    "dictionary",
    "end_systole",
    "global_strain",
    "indices",
    "kinematics",
    "measure_view",
    "merge",
    "patient_indices",
    "peaks",
    "rates",
    "rotation",
    "tensor",
    "volume",
    "wall_thickness",
]
