"""Small cohorts on disk, for the tests and benchmarks of the cohort runner."""

import hashlib
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import nibabel
import pandas as pd
from scipy import ndimage

from xstrain.phantom import random_heart, simulate

SETTINGS = {"view": "a4c", "modality": "cine", "mirrored": False}


def write_exam(folder, name, seed, frames=6, spacing=2.5):
    phantom = simulate("cine", "a4c", random_heart(seed=seed), frames=frames, spacing=spacing, seed=seed)
    paths = {"sequence": str(folder / f"{name}.nii"), "labels": str(folder / f"{name}_labels.nii")}
    _save(phantom.sequence.values.T[:, :, None], (spacing, spacing, 1, phantom.times[1]), paths["sequence"])
    _save(phantom.labels.values.T, (spacing, spacing), paths["labels"])
    return paths


def write_cohort(folder, count, distinct=None, **options):
    """A table of `count` subjects, who share `distinct` exams."""
    exams = [write_exam(Path(folder), f"exam{seed}", seed, **options) for seed in range(distinct or count)]
    return pd.DataFrame([{"subject": f"{n:03}", **exams[n % len(exams)]} for n in range(count)])


def write_patient(folder, seed=0, heart=None, views=("a4c", "a2c"), frames=10, spacing=0.8):
    """One patient's untraced echo loops, under names that tell nothing of their views. Returns their phantoms."""
    Path(folder).mkdir(parents=True)
    heart = heart or random_heart(seed=seed)
    phantoms = [simulate("echo", view, heart, frames=frames, spacing=spacing, seed=seed) for view in views]
    for number, phantom in enumerate(phantoms):
        _save(
            phantom.sequence.values.T[:, :, None],
            (spacing, spacing, 1, phantom.times[1]),
            Path(folder, f"clip{number}.nii"),
        )
    return phantoms


def write_patients(folder, count, distinct, **options):
    """A folder of `count` patients, most of whom are links to the first few."""
    names = [Path(folder, f"MRN{number:05}") for number in range(count)]
    for number, name in enumerate(names):
        if number < distinct:
            write_patient(name, number, **options)
        else:
            shutil.copytree(names[number % distinct], name, copy_function=os.link)
    return Path(folder)


def _save(values, steps, path):
    image = nibabel.Nifti1Image(values, None)
    image.header.set_zooms(steps)
    image.header.set_xyzt_units("mm", "sec")
    nibabel.save(image, path)


def thinned(labels):
    """Another reader's tracing, which leaves out the outermost pixels of the wall."""
    return labels.where((labels != 2) | ndimage.binary_erosion(labels > 0), 0)


def contents(store):
    """Every file and folder in a store, with a hash of each file's bytes."""
    paths = sorted(Path(store).rglob("*"))
    return {str(p.relative_to(store)): p.is_file() and hashlib.sha1(p.read_bytes()).hexdigest() for p in paths}


def finished(store):
    """How many subjects have a record."""
    return len(list(Path(store).glob("subjects/*/zarr.json")))


def command(subjects, store, options=SETTINGS):
    """The arguments of `xstrain` for a cohort."""
    return ["cohort", str(subjects), str(store), *(f"--{name}={value}" for name, value in options.items())]


@contextmanager
def started(arguments, **options):
    """The command in a process group of its own, which is killed on leaving, workers and all."""
    code = "import sys; from xstrain.cli import main; sys.exit(main())"
    process = subprocess.Popen([sys.executable, "-c", code, *arguments], start_new_session=True, **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_until(condition, patience=300):
    deadline = time.monotonic() + patience
    while not condition():
        assert time.monotonic() < deadline, "Timed out"
        time.sleep(0.01)
