"""The `xstrain` command: one exam or a phantom to a table and a report, or a cohort to a store."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

import xstrain
from xstrain.cohort import exam, runner
from xstrain.cohort.settings import SETTINGS, for_step, parsed
from xstrain.release import VERSION

HEARTS = ("healthy", "ischemic", "dyssynchronous", "dilated")
SHOWN_FAILURES = 10


def main(arguments: Sequence[str] | None = None) -> int:
    """Exits with 0, with 1 if some subjects of a cohort failed, or with 2 if the job could not be done."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    is_cohort = words[:1] == ["cohort"]
    given = (_cohort_parser() if is_cohort else _exam_parser()).parse_intermixed_args(words[is_cohort:])
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"xstrain: warning: {message}", file=sys.stderr)
            settings = parsed({name: text for name in SETTINGS if (text := getattr(given, name)) is not None})
            return _cohort(given, settings) if is_cohort else _exam(given, settings)
    except (ValueError, OSError, ImportError) as error:
        print(f"xstrain: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _exam(given: argparse.Namespace, settings: dict[str, Any]) -> int:
    names = (Path(f"strain-report{f'-{n}' * (n > 1)}.html") for n in count(1))
    report = _writable(given.output or next(name for name in names if not name.exists()), ".html", given.overwrite)
    if given.sequence is None and given.second_labels is None:
        title, subject = _phantom(given.phantom or "ischemic", settings)
    elif given.labels is None or given.phantom:
        raise ValueError("Give a sequence and its labels, or neither for a phantom.")
    else:
        title, subject = "Strain report", exam.opened(settings, given.sequence, given.labels, given.second_labels)
    with xstrain.plot.progress("Tracking"):
        motion = subject.tracked(settings)
    print(f"{title}\n\n{_summary(*exam.measured(motion, settings))}\n")
    xstrain.plot.report(report, motion, subject.images, title=title, **for_step(settings, "measure"))
    print(f"Plots: {report}")
    return 0


def _phantom(heart: str, settings: dict[str, Any]) -> tuple[str, exam.Exam]:
    imaging = {name: value for name, value in settings.items() if SETTINGS[name].step not in ("track", "measure")}
    if unused := imaging.keys() - {"modality", "view", "level", "spacing"}:
        raise ValueError(f"--{min(unused).replace('_', '-')} describes files, but no sequence and labels are given.")
    if isinstance(imaging.get("level"), list) or isinstance(imaging.get("spacing"), dict):
        raise ValueError("A phantom takes one --level, and plain numbers for its --spacing.")
    phantom = xstrain.phantom.simulate(heart=heart, **imaging)
    title = f"Simulated {heart} heart ({phantom.modality}, {phantom.view.name})"
    return title, exam.Exam(phantom.sequence, xstrain.anatomy(phantom.labels, **phantom.landmarks))


def _summary(curves: xr.Dataset, indices: xr.Dataset) -> str:
    """Strain at end-systole, by segment and over the whole wall. As in the indices, it counts from end-diastole."""
    names = {name: index for name, index in xstrain.measures.summary.GLOBALS.items() if name in curves}
    if indices["beats"]:
        moment, peaks = "end-systole", xstrain.measures.peaks(curves)
        parts = xr.Dataset({name: peaks[f"{name}_end_systolic"] for name in names})
        whole = xr.Dataset({name: indices[index] for name, index in names.items()})
    else:
        overall = xstrain.measures.global_strain(curves) if "segment" in curves.dims else curves
        frame = int(abs(overall[next(iter(names))]).fillna(0).values.argmax())
        moment = f"frame {frame} (end-systole not found), counted from the labelled frame"
        parts, whole = curves.isel(time=frame), overall.isel(time=frame)
    each = (parts.isel(segment=n) for n in range(parts.sizes.get("segment", 0)))
    rows = {f"{part['segment'].item():>2} {part['segment_name'].item()}": part for part in each} | {"   global": whole}
    table = pd.DataFrame([[float(row[name]) for name in names] for row in rows.values()], list(rows), list(names))
    lines = [
        f"Lagrangian strain in % at {moment}; layer: {curves.attrs['layer']}",
        table.to_string(float_format="{:z.1f}".format, na_rep="unmeasured"),
        indices["notes"].item(),
    ]
    return "\n".join(filter(None, lines))


def _cohort(given: argparse.Namespace, settings: dict[str, Any]) -> int:
    sheet = given.csv and _writable(given.csv, ".csv", given.overwrite)
    if sheet and sheet.exists() and sheet.samefile(given.subjects):
        raise ValueError("--csv names the table of subjects. Choose another name.")
    subjects = xstrain.cohort.read_subjects(given.subjects, given.encoding)
    with _client(given.workers, given.scheduler):
        table = xstrain.cohort.run(
            subjects, given.store, keep_motion=given.keep_motion, progress=sys.stderr.isatty(), **settings
        )
    print(", ".join(f"{table.attrs[outcome]} {outcome}" for outcome in ("computed", "reused", "failed")))
    for subject, error in table["error"][table["status"] == "failed"].head(SHOWN_FAILURES).items():
        print(f"{subject}: {error}", file=sys.stderr)
    if sheet:
        xstrain.io.to_csv(table, sheet, overwrite=given.overwrite)
    return int(table.attrs["failed"] > 0)


def _client(workers: int | None, scheduler: str | None) -> AbstractContextManager[Any]:
    if workers is None and scheduler is None:
        return nullcontext()
    if workers is not None and workers < 1:
        raise ValueError("--workers must be at least 1.")
    from xstrain.io.scan import needing

    with needing("cluster"):
        from distributed import Client
    return Client(scheduler) if workers is None else runner.local_client(workers)


def _writable(path: Path, suffix: str, overwrite: bool) -> Path:
    """Checked before the work, not after it."""
    if path.suffix.lower() != suffix:
        raise ValueError(f"The name {path} must end in {suffix}.")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} already exists. Choose another name, or pass --overwrite.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent} to save {path.name} in.")
    return path


def _exam_parser() -> argparse.ArgumentParser:
    parser = _parser("xstrain", "Print an exam's strain by segment, and save its plots as one HTML file.")
    parser.epilog = "Without files it measures a simulated heart. For many exams, see: xstrain cohort --help"
    parser.add_argument("sequence", nargs="?", help="a file, a folder of DICOM files, or a zarr store")
    parser.add_argument("labels", nargs="?", help="the cavity and the myocardium, drawn on one frame")
    parser.add_argument("--second-labels", metavar="FILE", help="a tracing of the opposite phase, to agree with")
    parser.add_argument("--phantom", choices=HEARTS, help="the heart to simulate (default ischemic)")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="HTML", help="default: a free name like strain-report.html"
    )
    return parser


def _cohort_parser() -> argparse.ArgumentParser:
    parser = _parser("xstrain cohort", "Measure a table of exams into a store. A rerun does only what is missing.")
    parser.add_argument("subjects", help="a CSV file with the columns subject, sequence, labels, and any settings")
    parser.add_argument("store", help="a path or URL, such as study.zarr")
    parser.add_argument("--csv", type=Path, help="also save the table of indices here")
    parser.add_argument("--keep-motion", action="store_true", help="store each motion as well as its strain")
    parser.add_argument("--encoding", default="utf-8-sig", help="of the table of subjects (default UTF-8)")
    cluster = parser.add_mutually_exclusive_group()
    cluster.add_argument("--workers", type=int, help="processes to start on this machine (default: use threads)")
    cluster.add_argument("--scheduler", metavar="ADDRESS", help="a running dask scheduler to use")
    return parser


def _parser(name: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(name, description=description, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=VERSION)
    parser.add_argument("--overwrite", action="store_true", help="replace the output file if it exists")
    settings = parser.add_argument_group("settings")
    for key, setting in SETTINGS.items():
        settings.add_argument(f"--{key.replace('_', '-')}", metavar="X", help=setting.meaning)
    return parser
