"""Break runs of untraced exams on two worker processes, rerun them, and compare each store with an unbroken one.

python tests/benchmarks/cohort_faults.py [--kills 20] [--subjects 80]
"""

import argparse
import random
import resource
import sys
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL

import dask
import psutil

import xstrain

sys.path.insert(0, str(Path(__file__).parents[1]))
from studies import contents, finished, started, wait_until, write_patients

QUIET = {"stdout": DEVNULL, "stderr": DEVNULL}


def complete(arguments):
    with started(arguments, **QUIET) as run:
        assert run.wait() == 0


def undisturbed(arguments, store, options):
    complete(arguments)
    return ""


def worker_killed(arguments, store, options):
    with started(arguments, **QUIET) as run:
        wait_until(lambda: finished(store) >= options.subjects // 4)
        max(psutil.Process(run.pid).children(), key=lambda child: child.cpu_times().user).kill()
        assert run.wait() == 0
    return "not rerun"


def run_killed(arguments, store, options):
    """Mostly just after work resumes, or nearly every kill would land while Python starts."""
    chance, progress, drafts = random.Random(0), [], set()
    for kill in range(options.kills):
        before = finished(store)
        with started(arguments, **QUIET) as run:
            if kill % 5:
                wait_until(lambda: finished(store) > before or run.poll() is not None)  # noqa: B023
            time.sleep(chance.uniform(0, 0.4 if kill % 5 else 5))
            assert run.poll() is None, "The run ended before it was killed: use more subjects."
        progress.append(finished(store))
        drafts |= set(store.rglob("*.partial-*"))
        for subject in xstrain.cohort.table(store).index if progress[-1] else ():
            xstrain.cohort.segments(store, subject)  # raises unless whole
    complete(arguments)
    return f"subjects done at each kill: {progress}; {len(drafts)} writes cut short"


def write_failed(arguments, store, options):
    with started(arguments, **QUIET) as run:
        wait_until(lambda: finished(store) >= options.subjects // 4)
        for child in psutil.Process(run.pid).children():
            child.rlimit(resource.RLIMIT_FSIZE, (300, 300))  # no file can grow past this many bytes
        assert run.wait() == 2
    stopped = finished(store)
    complete(arguments)
    return f"stopped after {stopped} subjects"


def two_runs(arguments, store, options):
    with started(arguments, **QUIET) as first, started(arguments, **QUIET) as second:
        assert (first.wait(), second.wait()) == (0, 0)
    return "not rerun"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--subjects", type=int, default=80)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        patients = write_patients(folder / "patients", options.subjects, distinct=4, views=["a4c"])
        with dask.config.set(num_workers=1):
            xstrain.cohort.run(patients, folder / "one-thread.zarr", progress=False)
        expected, same = contents(folder / "one-thread.zarr"), []
        for fault in (undisturbed, worker_killed, write_failed, two_runs, run_killed):
            store = folder / f"{fault.__name__}.zarr"
            remark = fault(["cohort", str(patients), str(store), "--workers=2"], store, options)
            same.append(contents(store) == expected)
            print(f"{fault.__name__:14} {'identical' if same[-1] else 'DIFFERENT':10} {remark}", flush=True)
    return not all(same)


if __name__ == "__main__":
    sys.exit(main())
