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
from studies import SETTINGS, command, contents, finished, started, wait_until

from xstrain import cohort
from xstrain.cli import main
from xstrain.cohort import runner
from xstrain.exam import sources

QUIET = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}, "set_as_default": False}


@pytest.fixture(scope="module")
def client():
    with Client(n_workers=2, threads_per_worker=1, **QUIET) as running:
        yield running


def run_on(client, subjects, store):
    with client.as_current():
        return cohort.run(subjects, store, **SETTINGS)


def test_killing_a_worker_changes_nothing(client, subjects, unbroken, tmp_path, monkeypatch):
    monkeypatch.delattr(sources, "find_series")  # here, in the client, no image may be opened
    store, victim = tmp_path / "study.zarr", min(client.run(os.getpid).values())
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(run_on, client, subjects, store)
        wait_until(lambda: finished(store) or run.done())
        os.kill(victim, signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)
        assert finished(store) < len(subjects)
    assert (run.result()["status"] == "done").all()
    assert contents(store) == contents(unbroken)


def test_a_subject_that_kills_its_workers_fails_alone(subjects, tmp_path):
    """The fault waits, since dask does not replace a worker that dies before its start has been confirmed."""
    poison = tmp_path / "poison.py"
    poison.write_text(
        "import os, time\nfrom xstrain.cohort.job import Job\n"
        "def call(job):\n    if job.subject == '001':\n        time.sleep(3)\n        os._exit(1)\n"
        "    return job.fail(ValueError('spared'))\n"
        "Job.__call__ = call\n"
    )
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        Client(n_workers=1, threads_per_worker=1, preload=[str(poison)], **QUIET) as fragile,
        pytest.warns(UserWarning, match="failed"),
    ):
        errors = run_on(fragile, subjects[:3], tmp_path / "study.zarr")["error"]
    assert ["died" in error for error in errors] == [False, True, False]


def test_local_workers_keep_no_profile():
    with runner.local_client(1) as local:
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
def test_a_killed_run_is_finished_by_the_next(subjects, unbroken, tmp_path):
    store = tmp_path / "study.zarr"
    subjects.to_csv(tmp_path / "subjects.csv", index=False)
    with started(command(tmp_path / "subjects.csv", store, workers=1)):
        wait_until(lambda: finished(store) and any(store.glob("subjects/*/*.partial-*")))
    assert 0 < len(cohort.table(store)) < len(subjects)
    assert main(command(tmp_path / "subjects.csv", store)) == 0
    assert contents(store) == contents(unbroken)
