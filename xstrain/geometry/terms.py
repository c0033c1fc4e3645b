"""The views, chambers and parts of a wall, by name. It imports nothing, so the command can list them at once."""

APICAL_VIEWS = ("a4c", "a2c", "a3c")
VIEWS = ("3d", "sax", *APICAL_VIEWS)
CHAMBERS = {"lv": VIEWS, "rv": ("sax", "a4c"), "la": ("3d", *APICAL_VIEWS)}  # with the views of each
RADIALS = ("distance", "polar")  # the ways to set the directions
MODELS = (16, 17, 18)
LEVELS = {"basal": 1 / 6, "mid": 1 / 2, "apical": 5 / 6}  # the height of each third's middle
LAYERS = {"wall": None, "endocardial": 0.0, "midwall": 0.5, "epicardial": 1.0}  # each surface's depth
