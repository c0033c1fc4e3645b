"""`run`: hand subjects to dask's workers or to threads, a bounded number at a time."""

import json
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any

import dask
import pandas as pd
from dask.system import CPU_COUNT
from tqdm import tqdm

from xstrain.cohort import results
from xstrain.cohort.job import Job
from xstrain.cohort.settings import SETTINGS, parsed
from xstrain.cohort.study import Study
from xstrain.cohort.subjects import read_subjects, rows
from xstrain.io.places import Location

QUEUED = 64  # subjects that wait for a thread, at least; an adaptive cluster grows to meet them
RETRIES = 2  # of a failed write, on a cluster


def run(
    subjects: pd.DataFrame | Location,
    store: Location,
    *,
    keep_motion: bool = False,
    options: dict[str, Any] | None = None,
    storage_options: dict[str, Any] | None = None,
    progress: bool = True,
    **settings: Any,
) -> pd.DataFrame:
    """Measure every subject whose result is not in the store yet, and return their table of indices.

    It uses the current dask client, or threads if there is none. A subject that fails gets its cause in the `error`
    column, and the others go on. A run can be killed at any moment and started again. The result's `attrs` count the
    subjects that were `computed`, `reused` and `failed`.

    Parameters
    ----------
    subjects
        A DataFrame or a CSV file, as for `read_subjects`.
    store
        A path or an fsspec URL that every worker can reach.
    keep_motion
        Whether to store each motion, as well as the far smaller strain curves.
    options
        The tracking method's settings, as for `track`.
    **settings
        Such as `view="a4c"` or `modality="echo"`, for the rows that do not give their own.
    """
    table, shared = read_subjects(subjects), parsed(settings)
    if "view" not in shared and "view" not in table:
        raise ValueError(f"The view is not given. Add a 'view' column, or set view to {SETTINGS['view'].meaning}.")
    try:
        json.dumps([shared, options])
    except TypeError as error:
        raise TypeError(f"Settings are recorded as JSON, so use numbers, text, lists and dicts. {error}.") from None
    if misplaced := sorted(SETTINGS.keys() & (options or {}).keys()):
        raise ValueError(f"Pass {misplaced[0]}= by itself. options= is for the tracking method's own settings.")
    study = Study.create(store, storage_options)
    jobs = (Job(study, subject, shared | row, options or {}, keep_motion) for subject, row in rows(table))
    counts = Counter(tqdm(_outcomes(jobs), "Subjects", len(table), disable=not progress, delay=1, unit="subject"))
    results.export(study)
    study.sweep()

    found = results.as_table(study.records(table.index))
    found.attrs |= {outcome: counts[outcome] for outcome in ("computed", "reused", "failed")}
    if counts["failed"]:
        warnings.warn(f"{counts['failed']} of {len(table)} subjects failed; see the 'error' column.", stacklevel=2)
    if warned := (found["warnings"] != "").sum():
        warnings.warn(f"{warned} of {len(table)} subjects have warnings; see the 'warnings' column.", stacklevel=2)
    return found


def _outcomes(jobs: Iterable[Job]) -> Iterator[str]:
    client = _current_client()
    if client is None:
        threads = dask.config.get("num_workers", None) or CPU_COUNT
        with ThreadPoolExecutor(threads) as pool:
            yield from (future.result() for _, future in _finished(pool, jobs, lambda: 2 * threads))
        return

    from distributed import KilledWorker

    cluster, suspects = client.get_executor(pure=False, retries=RETRIES), []
    for job, future in _finished(cluster, jobs, lambda: QUEUED + 2 * sum(client.nthreads().values())):
        if isinstance(future.exception(), KilledWorker):
            suspects.append(job)
        else:
            yield future.result()
    # Dask blames every subject that a dead worker held. Alone, only the guilty one kills again.
    for job, future in _finished(cluster, suspects, lambda: 1):
        if isinstance(future.exception(), KilledWorker):
            yield job.fail(RuntimeError("Every worker that took this subject died. Does it need more memory?"))
        else:
            yield future.result()


def _finished(executor: Executor, jobs: Iterable[Job], window: Callable[[], int]) -> Iterator[tuple[Job, Future[str]]]:
    """Jobs as they end, with at most `window()` handed over at once. That changes as workers come and go."""
    waiting, running = iter(jobs), dict[Future[str], Job]()
    try:
        while True:
            room = max(window() - len(running), 0)
            running |= {executor.submit(subject, job): job for job in islice(waiting, room)}
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future
    finally:
        for future in running:
            future.cancel()


def subject(job: Job) -> str:
    """The task, under the name that the dashboard shows."""
    return job()


def local_client(workers: int) -> Any:
    """Processes on this machine. Dask's profiler is off, since its history grows by megabytes a minute."""
    from distributed import Client

    unseen = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with dask.config.set({"distributed.worker.profile.enabled": False}):
        return Client(n_workers=workers, threads_per_worker=1, **unseen)


def _current_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].Client.current()
    except ValueError:
        return None
