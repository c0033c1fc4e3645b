"""`run`: hand subjects to dask's workers or to threads, a bounded number at a time."""

import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any

import dask
import pandas as pd
from dask.system import CPU_COUNT
from tqdm import tqdm

from xstrain.cohort import covariates as covariate_columns
from xstrain.cohort import results
from xstrain.cohort.doubt import has_value
from xstrain.cohort.job import Job, Outcome
from xstrain.cohort.roster import enrol
from xstrain.cohort.study import Study
from xstrain.cohort.subjects import FROM_FOLDER, by_subject, read_subjects, rows
from xstrain.exam.settings import checked_options, shared_settings
from xstrain.io.places import Location

QUEUED = 64  # subjects that wait for a thread, at least; an adaptive cluster grows to meet them
WORKER_CONFIG = {
    "distributed.worker.profile.enabled": False,  # its history grows by megabytes a minute
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,  # each image would get fresh pages
}
RETRIES = 2  # of a failed write, on a cluster
OUTCOMES = ("computed", "reused", "unreachable", "failed")
SHOWN_CAUSES = 10
TROUBLES = {
    "failed": "failed; see the 'error' column",
    "unreachable": "keep their earlier results and settings, since their files are out of reach. Is a drive unmounted?",
}


def run(
    subjects: pd.DataFrame | Location,
    store: Location,
    *,
    covariates: str | Sequence[str] = (),
    covariates_from: pd.DataFrame | Location | None = None,
    keep_names: bool = False,
    key: Location | None = None,
    append: bool = False,
    keep_motion: bool = False,
    options: dict[str, Any] | None = None,
    storage_options: dict[str, Any] | None = None,
    progress: bool = True,
    **settings: Any,
) -> pd.DataFrame:
    """Analyse every subject whose result is not in the store yet.

    It uses the current dask client, or threads if there is none. A subject that fails gets its cause in the `error`
    column, and the others go on. A run can be killed at any moment and started again.

    Parameters
    ----------
    subjects
        A folder with a subfolder for each patient, or a table, as for `read_subjects`.
    store, storage_options
        A path or an fsspec URL that every worker can reach, and the options of its file system.
    covariates
        The columns that are to join the table, such as `["age", "sex"]`. No others reach the store.
    covariates_from
        The table that holds them, if `subjects` does not. Its `subject` column has the IDs, or the folders' names.
    keep_names
        Whether the folders' names may be the IDs. Otherwise each gets a pseudonym.
    key
        The file that tells each pseudonym's folder. By default it is `study.key.csv`, beside `study.zarr`.
    append
        Whether the subjects of earlier runs stay in the cohort. Otherwise these subjects are the whole of it.
    keep_motion
        Whether to store each motion, as well as the far smaller strain curves.
    options
        The tracking method's settings, as for `track`.
    progress
        Whether to show a progress bar.
    **settings
        Such as `layer="endocardial"` or `modality="echo"`, for the rows that do not give their own.

    Returns
    -------
    pandas.DataFrame
        One row for each of these subjects, as in `table`. Its `attrs` count those that were `computed`, `reused`,
        `unreachable` and `failed`, and those that are done but have `no_value`.

    Examples
    --------
    >>> table = xstrain.cohort.run("subjects.csv", "new.zarr", covariates=["age"])
    >>> table[["status", "age"]].to_dict("index")
    {'007': {'status': 'done', 'age': 61.0}}
    """
    listed, options = read_subjects(subjects), checked_options(options)
    sources = rows(listed, shared_settings(settings))
    facts = {}
    if len(covariates) or covariates_from is not None:
        offered = listed if covariates_from is None else by_subject(covariates_from, ("subject",), "utf-8-sig")
        facts = covariate_columns.chosen(offered, [covariates] if isinstance(covariates, str) else covariates, sources)
    study = Study.create(store, storage_options)
    hidden = FROM_FOLDER in listed and not keep_names
    identifiers = enrol(study, list(sources), facts, hidden=hidden, key=key, append=append)

    jobs = (Job(study, subject, sources[name], options, keep_motion) for name, subject in identifiers.items())
    counts, causes = Counter[str](), defaultdict(list)
    for outcome in tqdm(_outcomes(jobs), "Subjects", len(sources), disable=not progress, delay=1, unit="subject"):
        counts[outcome.kind] += 1
        if outcome.cause and counts[outcome.kind] <= SHOWN_CAUSES:
            causes[outcome.kind].append(f"{outcome.subject}: {outcome.cause}")
    results.export(study)
    study.sweep()

    records = results.reviewed(study, identifiers.values())
    found = results.as_table(records)
    found.attrs |= {kind: counts[kind] for kind in OUTCOMES}
    found.attrs["no_value"] = sum(r["status"] == "done" and not has_value(r) for r in records)
    for kind, listing in causes.items():
        lines = [f"{counts[kind]} of {len(found)} subjects {TROUBLES[kind]}", *sorted(listing)]
        warnings.warn("\n".join(lines), stacklevel=2)
    if found.attrs["no_value"]:
        message = f"{found.attrs['no_value']} of {len(found)} subjects have no global strain; see the 'notes' column."
        warnings.warn(message, stacklevel=2)
    if warned := (found["warnings"] != "").sum():
        warnings.warn(f"{warned} of {len(found)} subjects have warnings; see the 'warnings' column.", stacklevel=2)
    return found


def _outcomes(jobs: Iterable[Job]) -> Iterator[Outcome]:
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


def _finished(
    executor: Executor, jobs: Iterable[Job], window: Callable[[], int]
) -> Iterator[tuple[Job, Future[Outcome]]]:
    """Jobs as they end, with at most `window()` handed over at once. That changes as workers come and go."""
    waiting, running = iter(jobs), dict[Future[Outcome], Job]()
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


def subject(job: Job) -> Outcome:
    """The task, under the name that the dashboard shows."""
    return job()


def local_client(workers: int) -> Any:
    """Processes on this machine."""
    from distributed import Client

    unseen = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with dask.config.set(WORKER_CONFIG):
        return Client(n_workers=workers, threads_per_worker=1, **unseen)


def _current_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].Client.current()
    except ValueError:
        return None
