"""The parts of a wall and the ways to divide it, by name."""

RADIALS = ("distance", "polar")  # the ways to set the directions
MODELS = (16, 17, 18)
LEVELS = {"basal": 1 / 6, "mid": 1 / 2, "apical": 5 / 6}  # the height of each third's middle
LAYERS = {"wall": None, "endocardial": 0.0, "midwall": 0.5, "epicardial": 1.0}  # each surface's depth
