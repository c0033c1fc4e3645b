"""How fast and how exact the measures are. `accuracy` uses the phantom's true motion, with no tracking error.

python tests/benchmarks/measures.py [speed | loop | accuracy | chambers | flags]
"""

import sys
import time
from functools import partial

import holoviews as hv
import numpy as np
import pandas as pd

from xstrain import anatomy, measures, plot, population
from xstrain.phantom import HEARTS, Heart, random_heart, simulate


def tracked(phantom):
    return phantom.sequence.strain.track(anatomy(phantom.labels, **phantom.landmarks))


def speed():
    """Each measure, and each still picture with its rendering, from a tracked 3-D echo."""
    phantom = simulate("echo", "3d", frames=30)
    motion = tracked(phantom)
    print(dict(motion.displacement.sizes))

    def cine(motion):
        return plot.cine(phantom.sequence, motion, show=["wall", "longitudinal"], at=phantom.end_systole)

    for measure in measures.ahasegments, measures.indices, measures.rotation, measures.volume, measures.activation:
        timed(measure.__name__, partial(measure, motion))
    for picture in plot.bullseye, plot.curves, plot.mmode, plot.activation, plot.volume, plot.rotation, cine:
        timed(f"plot.{picture.__name__}", lambda picture=picture: hv.render(picture(motion)))


def loop():
    """Tracking and indices of a four-chamber echo loop of 120 frames and four beats."""
    phantom = simulate("echo", "a4c", frames=120, coverage=4)
    timed("track", partial(phantom.sequence.strain.track, wall := anatomy(phantom.labels, **phantom.landmarks)))
    timed("indices", phantom.sequence.strain.track(wall).strain.indices)


def chambers():
    """The indices of all chambers in a four-chamber view: true, from the true motion, and tracked in echo and cine."""
    rows = {}
    for source, modality in ("true motion", "echo"), ("echo", "echo"), ("cine", "cine"):
        phantom = simulate(modality, "a4c", Heart(all_chambers=True))
        walls = [anatomy(phantom.tracing(name), view="a4c", chamber=name) for name in ("lv", "la", "rv")]
        follow = phantom.motion_of if source == "true motion" else phantom.sequence.strain.track
        rows[source] = measures.patient_indices([follow(wall) for wall in walls]).to_pandas()
    print(pd.DataFrame({"truth": phantom.true_indices} | rows).dropna().astype(float).round(1))


def timed(name, work):
    runs = []
    for _ in range(4):
        start = time.perf_counter(), time.process_time()
        work()
        runs.append(np.subtract((time.perf_counter(), time.process_time()), start))
    later, cpu = np.median(runs[1:], axis=0)
    print(f"{name:16} first {runs[0][0]:.2f} s, later {later:.3f} s ({cpu:.3f} s of CPU)")


def accuracy():
    """The largest error over the named hearts, in 3-D and in the four-chamber view."""
    for view in "3d", "a4c":
        errors = []
        for heart in HEARTS:
            truth = simulate("cine", view, heart, frames=24)
            segments, row = truth.motion.strain.ahasegments(), truth.motion.strain.indices()
            error = {name: abs(segments[name] - truth.segments[name]).max() for name in truth.motion.direction.values}
            error["ejection_fraction"] = row.ejection_fraction - truth.ejection_fraction
            error["end_diastolic_volume"] = row.end_diastolic_volume - truth.volume[0]
            error["delay in ms"] = 1e3 * (row.septal_lateral_delay - truth.delay)
            errors.append(error | ({"twist": row.twist - truth.twist} if view == "3d" else {}))
        print(view, {name: round(max(abs(float(error[name])) for error in errors), 2) for name in errors[0]})


def flags():
    print("True 3-D motion")
    count_flags("cine", "3d", lambda phantom: phantom.motion)
    print("Tracked tags, three short-axis slices")
    count_flags("tagged", "sax", tracked, slices=3)


def count_flags(modality, view, motion_of, **options):
    def hearts(like, seeds):
        for seed in seeds:
            yield simulate(modality, view, random_heart(like, seed), coverage="systole", seed=seed, **options)

    normal = population.normal_range(population.align(map(motion_of, hearts("healthy", range(20)))))
    for like in "healthy", "ischemic":
        flagged = found = 0
        for truth in hearts(like, range(100, 120)):
            abnormal = population.flags(motion_of(truth), normal).abnormal
            flagged += bool(abnormal.any())
            found += bool(abnormal.sel(segment=truth.lesion_segments[:1]).any())
        print(f"{like}: {flagged} of 20 have a flag; the worst segment of a lesion is flagged in {found}")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["speed"]:
        {"speed": speed, "loop": loop, "accuracy": accuracy, "chambers": chambers, "flags": flags}[name]()
