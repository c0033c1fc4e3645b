"""How a cohort's time and memory grow with workers and subjects, and what one exam costs. Run it on a quiet machine.

python tests/benchmarks/cohort_scaling.py [workers] [subjects] [cost] [--size 1000]

`workers` and `subjects` run on folders of untraced echo exams, each of two views.
"""

import argparse
import sys
import tempfile
import threading
import time
import warnings
from contextlib import contextmanager
from itertools import chain, repeat
from pathlib import Path

import dask
import pandas as pd
import psutil
import xarray as xr

import xstrain
from xstrain.cohort.runner import local_client
from xstrain.phantom import simulate

sys.path.insert(0, str(Path(__file__).parents[1]))
from studies import write_patients

EXAMS = {
    "2-D echo": {"modality": "echo", "view": "a4c", "spacing": 0.3, "frames": 50},
    "cine stack": {"modality": "cine", "view": "sax", "slices": 9, "frames": 30},
    "3-D echo": {"modality": "echo", "view": "3d", "spacing": 1.2, "frames": 24},
}


@contextmanager
def watched():
    """Seconds and CPU seconds of this process and its workers together, and the peak MB of it and of a worker."""
    processes, done = [psutil.Process(), *psutil.Process().children()], threading.Event()
    used = {"client": 0, "worker": 0}

    def clocks():
        return time.perf_counter(), sum(sum(process.cpu_times()[:2]) for process in processes)

    def watch():
        while not done.wait(0.1):
            for role, process in zip(chain(["client"], repeat("worker")), processes, strict=False):
                used[role] = max(used[role], process.memory_info().rss / 1e6)

    threading.Thread(target=watch, daemon=True).start()
    start = clocks()
    yield used
    used["s"], used["cpu"] = (now - then for now, then in zip(clocks(), start, strict=True))
    done.set()


def timed(table, store, count):
    """On a fresh cluster, once its workers have loaded their libraries."""
    with local_client(count):
        xstrain.cohort.run(table[: 2 * count], f"{store}-warm", progress=False)
        with watched() as used:
            found = xstrain.cohort.run(table, store, progress=False)
    assert found.attrs["computed"] == len(table)
    return used


def workers(folder, size):
    table = xstrain.cohort.read_subjects(
        write_patients(folder / "patients", max(size // 10, 4), 4, frames=24, spacing=0.5)
    )
    one, two = (timed(table, folder / f"{count}.zarr", count) for count in (1, 2))
    print(f"{len(table)} exams: {one['s']:.1f} s on one worker, {two['s']:.1f} s on two, {one['s'] / two['s']:.2f}x")
    with dask.config.set(scheduler="synchronous", num_workers=1):
        xstrain.analyse(table["sequence"].iloc[0])
        with watched() as alone:
            for patient in table["sequence"]:
                xstrain.analyse(patient)
    print(
        f"CPU s for each: {one['cpu'] / len(table):.2f} in a cohort, {alone['cpu'] / len(table):.2f} by analyse alone"
    )


def subjects(folder, size):
    table = xstrain.cohort.read_subjects(write_patients(folder / "patients", size, 4))
    for count in (size // 10, size):
        used = timed(table[:count], store := folder / f"{count}.zarr", 2)
        files = sum(path.is_file() for path in (store / "subjects").glob("*/*"))
        print(
            f"{count} exams: {used['s'] / count:.3f} s and {used['cpu'] / count:.3f} CPU s each, in {files} files; "
            f"peaks of {used['client']:.0f} MB in the client and {used['worker']:.0f} MB in a worker"
        )
    for name, action in {
        "cohort.table": lambda: xstrain.cohort.table(store),
        "xarray.open_zarr": lambda: xr.open_zarr(store, group="table", consolidated=False).to_dataframe(),
        "rerun on threads": lambda: xstrain.cohort.run(table, store, progress=False),
    }.items():
        with watched() as used:
            action()
        print(f"{name}: {used['s']:.2f} s, {used['cpu']:.2f} CPU s")


def cost(folder, _):
    for name, options in EXAMS.items():
        phantom, files = simulate(**options), {part: folder / f"{name}-{part}.zarr" for part in ("sequence", "labels")}
        for part, path in files.items():
            xstrain.io.save(getattr(phantom, part), path)
        table, store = pd.DataFrame([{"subject": n, **files} for n in range(4)]), folder / f"{name}.zarr"
        with local_client(1):
            xstrain.cohort.run(table[:1], store, keep_motion=True, progress=False, **phantom.landmarks)
            with watched() as used:
                assert (
                    xstrain.cohort.run(table[1:], store, progress=False, append=True, **phantom.landmarks).attrs[
                        "computed"
                    ]
                    == 3
                )
        curves, *_, motion = sorted(path.stat().st_size for path in store.glob("subjects/*/*.zip"))
        print(
            f"{name} {phantom.sequence.shape}: {used['s'] / 3:.2f} s, {used['cpu'] / 3:.2f} CPU s, "
            f"{used['cpu'] / 3 * 50_000 / 3600:.0f} core-hours for 50,000; worker {used['worker']:.0f} MB; "
            f"curves {curves / 1e3:.0f} kB, motion {motion / 1e6:.1f} MB"
        )


if __name__ == "__main__":
    parts = {"workers": workers, "subjects": subjects, "cost": cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--size", type=int, default=1000, help="exams in the largest cohort")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in given.parts:
        with tempfile.TemporaryDirectory() as temporary:
            parts[part](Path(temporary), given.size)
