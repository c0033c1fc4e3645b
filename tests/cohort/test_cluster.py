"""On real worker processes. tests/benchmarks/cohort_faults.py is the long version."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import dask
import pytest
from distributed import Client
from studies import SETTINGS, command, contents, started, write_patients

from xstrain import cohort
from xstrain.cli import main
from xstrain.cohort import runner
from xstrain.exam import sources

QUIET = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}, "set_as_default": False}
PRELOAD = "DASK_DISTRIBUTED__WORKER__PRELOAD"


def while_writing(folder, statement):
    """A script for workers to preload. The first that has drafted a second result runs the statement, once."""
    script = folder / "fault.py"
    script.write_text(
        "import itertools, os, signal\nfrom pathlib import Path\nfrom xstrain.io import atomic\n"
        f"struck, results = Path({str(folder / 'struck')!r}), itertools.count()\n"
        "def flush(draft):\n    if draft.suffix == '.zip' and next(results) and not struck.exists():\n"
        f"        struck.touch()\n        {statement}\n"
        "atomic.flush = flush\n"
    )
    return str(script)


def run_on(client, subjects, store):
    with client.as_current():
        return cohort.run(subjects, store, **SETTINGS)


def test_killing_a_worker_changes_nothing(subjects, unbroken, tmp_path, monkeypatch):
    monkeypatch.delattr(sources, "find_series")  # here, in the client, no image may be opened
    store, fault = tmp_path / "study.zarr", while_writing(tmp_path, "os._exit(1)")
    with Client(n_workers=2, threads_per_worker=1, preload=[fault], **QUIET) as client:
        assert (run_on(client, subjects, store)["status"] == "done").all()
    assert (tmp_path / "struck").exists()
    assert contents(store) == contents(unbroken)


def test_a_subject_that_kills_its_workers_fails_alone(subjects, tmp_path):
    """It kills one worker in company and one alone. A third is left, whether or not dask replaces those."""
    poison = tmp_path / "poison.py"
    poison.write_text(
        "import os\nfrom xstrain.cohort.job import Job\n"
        "def call(job):\n    if job.subject == '001':\n        os._exit(1)\n"
        "    return job.fail(ValueError('spared'))\n"
        "Job.__call__ = call\n"
    )
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        Client(n_workers=3, threads_per_worker=1, preload=[str(poison)], **QUIET) as fragile,
        pytest.warns(UserWarning, match="failed"),
    ):
        errors = run_on(fragile, subjects, tmp_path / "study.zarr")["error"]
    assert ["died" in error for error in errors] == [False, True, False, False, False, False]


def test_local_workers_keep_no_profile_and_do_not_trim(monkeypatch):
    monkeypatch.delenv("MALLOC_TRIM_THRESHOLD_", raising=False)  # other clusters leave it in this process
    with runner.local_client(1) as local:
        assert list(local.run(os.getenv, "MALLOC_TRIM_THRESHOLD_").values()) == [None]
        assert list(local.run(lambda dask_worker: "profile" in dask_worker.periodic_callbacks).values()) == [False]


def test_workers_that_join_late_all_get_work(monkeypatch):
    """A batch system starts its workers long after the run does."""
    count, sizes = 2 * runner.QUEUED, iter([{}])
    everyone = threading.Barrier(count, timeout=60)
    with ThreadPoolExecutor(count) as pool:
        late = SimpleNamespace(get_executor=lambda **_: pool, nthreads=lambda: next(sizes, {"worker": count}))
        monkeypatch.setattr(runner, "_current_client", lambda: late)
        assert set(runner._outcomes([lambda: 0, *[everyone.wait] * count])) == set(range(count))


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
@pytest.mark.parametrize("traced", [True, False])
def test_a_killed_run_is_finished_by_the_next(traced, subjects, tmp_path):
    if traced:
        subjects[:3].to_csv(source := tmp_path / "subjects.csv", index=False)
    else:
        source = write_patients(tmp_path / "patients", 3, distinct=2, views=("a4c",))
    store, unbroken, settings = tmp_path / "study.zarr", tmp_path / "unbroken.zarr", SETTINGS if traced else {}
    fault = while_writing(tmp_path, "os.killpg(0, signal.SIGKILL)")
    with started(command(source, store, settings | {"workers": 1}), env=os.environ | {PRELOAD: fault}) as run:
        assert run.wait() == -signal.SIGKILL
    assert len(cohort.table(store)) == 1
    assert any(store.glob("subjects/*/.partial-*"))
    assert main(command(source, store, settings)) == main(command(source, unbroken, settings)) == 0
    assert contents(store) == contents(unbroken)
