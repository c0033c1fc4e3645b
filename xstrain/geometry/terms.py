"""The parts of a wall and the ways to divide it, by name."""

from xstrain.schema import APICAL_VIEWS as APICAL_VIEWS
from xstrain.schema import CHAMBERS as CHAMBERS
from xstrain.schema import VIEWS as VIEWS

RADIALS = ("distance", "polar")  # the ways to set the directions
MODELS = (16, 17, 18)
LEVELS = {"basal": 1 / 6, "mid": 1 / 2, "apical": 5 / 6}  # the height of each third's middle
LAYERS = {"wall": None, "endocardial": 0.0, "midwall": 0.5, "epicardial": 1.0}  # each surface's depth
