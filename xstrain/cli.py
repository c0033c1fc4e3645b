"""The `xstrain` command: one exam or a phantom to a table and a report; a cohort to a store; and its review."""

import argparse
import atexit
import gc
import sys
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

import xstrain
from xstrain.exam.settings import SETTINGS, TRACINGS, parsed
from xstrain.io.atomic import drafts
from xstrain.release import VERSION

HEARTS = ("healthy", "ischemic", "dyssynchronous", "dilated")
COUNTED = ("gls", "gcs", "ejection_fraction", "lasr", "rvfwls")  # indices whose gaps a cohort's summary counts
SHOWN_SUBJECTS = 20
COLLECT_AFTER = 100_000  # new objects

Settings = dict[str, Any]


def main(arguments: Sequence[str] | None = None) -> int:
    """Exits with 0, with 1 if some subjects of a cohort failed, or with 2 if the job could not be done."""
    if arguments is None:  # the process is ours, and numba's many objects make each collection slow, the last above all
        gc.set_threshold(COLLECT_AFTER)
        atexit.register(gc.freeze)
    words = list(sys.argv[1:] if arguments is None else arguments)
    subcommands = {"cohort": (_cohort_parser, _cohort), "review": (_review_parser, _review)}
    parser, command = subcommands[words.pop(0)] if words and words[0] in subcommands else (_exam_parser, _exam)
    given = parser().parse_intermixed_args(words)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"xstrain: warning: {message}", file=sys.stderr)
            return command(given, parsed({name: getattr(given, name) for name in SETTINGS if getattr(given, name)}))
    except (ValueError, OSError, ImportError) as error:
        print(f"xstrain: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _exam(given: argparse.Namespace, settings: Settings) -> int:
    from xstrain.exam.printout import printout

    names = (Path(f"strain-report{f'-{n}' * (n > 1)}.html") for n in count(1))
    report = _writable(given.output or next(name for name in names if not name.exists()), ".html", given.overwrite)
    _check_exports(given)
    if given.sequence is None and given.second_labels is None and not given.use:
        title, source = _phantom(given.phantom or "ischemic", settings)
    elif given.sequence is None or given.phantom:
        raise ValueError("Give a sequence or a folder, or no files at all for a phantom.")
    else:
        title, source = "Strain report", {name: getattr(given, name) for name in ("sequence", *TRACINGS)} | settings
    exam = xstrain.analyse(source, views=dict(map(_view_choice, given.use)))
    print(f"{title}\n\n{printout(exam, files=True)}\n", flush=True)
    if given.csv:
        row = pd.DataFrame([{name: value.item() for name, value in exam.to_dataset().items()}])
        row.attrs["layer"] = exam.attrs["layer"]
        xstrain.cohort.to_csv(row, given.csv, overwrite=given.overwrite)
    if given.methods:
        _write(given.methods, xstrain.exam.methods(exam), given.overwrite)
    xstrain.plot.report(report, exam, title=title)
    print(f"Plots: {report}")
    return 0


def _view_choice(text: str) -> tuple[str, Any]:
    view, _, series = text.partition("=")
    if not series:
        raise ValueError(f"Cannot read --use {text}. Expected such as a4c=3, a2c=DESCRIPTION or a3c=none.")
    return view.lower(), None if series.lower() == "none" else series


def _phantom(heart: str, settings: Settings) -> tuple[str, dict[str, Any]]:
    imaging = {name: value for name, value in settings.items() if SETTINGS[name].step not in ("track", "measure")}
    if unused := imaging.keys() - {"modality", "view", "level", "spacing"}:
        raise ValueError(f"--{min(unused).replace('_', '-')} describes files, but none are given.")
    if isinstance(imaging.get("level"), list) or isinstance(imaging.get("spacing"), dict):
        raise ValueError("A phantom takes one --level, and plain numbers for its --spacing.")
    phantom = xstrain.phantom.simulate(heart=heart, **imaging)
    source = {"sequence": phantom.sequence, "labels": xstrain.anatomy(phantom.labels, **phantom.landmarks)}
    rest = {name: value for name, value in settings.items() if name not in imaging}
    return f"Simulated {heart} heart ({phantom.modality}, {phantom.view.name})", source | rest


def _cohort(given: argparse.Namespace, settings: Settings) -> int:
    from xstrain.cohort.subjects import FROM_FOLDER, by_subject

    _check_exports(given, given.subjects, given.covariates_from, given.key)
    subjects = xstrain.cohort.read_subjects(given.subjects, given.encoding)
    facts = None if given.covariates_from is None else by_subject(given.covariates_from, ("subject",), given.encoding)
    with _client(given.workers, given.scheduler):
        table = xstrain.cohort.run(
            subjects,
            given.store,
            covariates=[name.strip() for names in given.covariates for name in names.split(",")],
            covariates_from=facts,
            progress=sys.stderr.isatty(),
            **{name: getattr(given, name) for name in ("keep_names", "key", "append", "keep_motion")},
            **settings,
        )
    print(_counts(table))
    if FROM_FOLDER in subjects and not given.keep_names:
        from xstrain.cohort.pseudonyms import key_path

        print(f"The key to the pseudonyms is {key_path(given.key, given.store)}. Keep it, and do not share it.")
    _export(given, xstrain.cohort.table(given.store) if given.append else table)
    return int(table.attrs["failed"] > 0)


def _counts(table: pd.DataFrame) -> str:
    counts = [f"{table.attrs[outcome]} {outcome}" for outcome in ("computed", "reused", "failed")]
    counts += [f"{table.attrs['no_value']} without a value"]
    others = {"out of reach": table.attrs["unreachable"], "rejected": (table["status"] == "rejected").sum()}
    counts += [f"{number} {state}" for state, number in others.items() if number]
    known = table.reindex(columns=COUNTED).count()
    values = ", ".join(f"{name} {number}" for name, number in known.items() if number) or "none"
    return f"{', '.join(counts)}\nOf {len(table)} subjects, these have each index: {values}"


def _review(given: argparse.Namespace, settings: Settings) -> int:
    from xstrain.cohort.job import NAMING

    sheet = given.sheet and _writable(given.sheet, ".html", given.overwrite)
    _check_exports(given, given.subjects, given.key)
    subjects = xstrain.cohort.read_subjects(given.subjects, given.encoding)
    of_run = {name: value for name, value in settings.items() if name in NAMING or not given.retrace}
    review = xstrain.cohort.Review(subjects, given.store, key=given.key, **of_run)
    named = [*given.accept, *given.reject, *given.reset, *(given.retrace or [])[:1]]
    if unknown := sorted(set(named) - set(review.queue().index)):
        raise ValueError(f"There is no subject {unknown[0]!r} in {given.store}. Use the IDs of its table.")
    for subject in given.reset:
        review.reset(subject)
    for decide, chosen in ((review.accept, given.accept), (review.reject, given.reject)):
        for subject in chosen:
            decide(subject, given.comment)
    if given.retrace:
        subject, labels = given.retrace
        anatomy = review.read_tracing(subject, labels, **settings)
        review.retrace(subject, anatomy, series=settings.get("series"), comment=given.comment)
    queue = review.queue()
    shown = (
        queue.head(SHOWN_SUBJECTS)
        .reindex(columns=["review", "doubt", *COUNTED[:3], "doubts"])
        .dropna(axis=1, how="all")
    )
    print(shown.to_string(float_format="{:z.2f}".format, na_rep="", index_names=False))
    print(f"{queue['review'].isin(['', 'outdated']).sum()} of {len(queue)} subjects await review")
    if sheet:
        print(f"Contact sheet: {review.contact_sheet(sheet, limit=given.limit, overwrite=given.overwrite)}")
    _export(given, xstrain.cohort.table(given.store))
    return 0


def _check_exports(given: argparse.Namespace, *inputs: Any) -> None:
    if given.methods:
        _writable(given.methods, ".txt", given.overwrite)
    if given.csv:
        from xstrain.cohort.columns import dictionary_path

        for path in (given.csv, dictionary_path(given.csv)):
            if path.name.endswith(".key.csv") or any(path.resolve() == Path(each).resolve() for each in inputs if each):
                raise ValueError("--csv names the table of subjects, of covariates or of pseudonyms. Choose another.")
            _writable(path, ".csv", given.overwrite)


def _export(given: argparse.Namespace, table: pd.DataFrame) -> None:
    if given.csv:
        xstrain.cohort.to_csv(table, given.csv, overwrite=given.overwrite)
    if given.methods:
        _write(given.methods, xstrain.cohort.methods(given.store), given.overwrite)


def _write(path: Path, text: str, overwrite: bool) -> None:
    with drafts([path], overwrite) as (draft,):
        draft.write_text(f"{text}\n", encoding="utf-8")


def _client(workers: int | None, scheduler: str | None) -> AbstractContextManager[Any]:
    if workers is None and scheduler is None:
        return nullcontext()
    if workers is not None and workers < 1:
        raise ValueError("--workers must be at least 1.")
    from xstrain.cohort.runner import local_client
    from xstrain.io.scan import needing

    with needing("cluster"):
        from distributed import Client
    return Client(scheduler) if workers is None else local_client(workers)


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
    parser = _parser("xstrain", "Print one patient's strain and indices, and save a report as one HTML file.")
    parser.epilog = "Without files it measures a simulated heart. For many patients, see: xstrain cohort --help"
    parser.add_argument("sequence", nargs="?", help="a file, a folder of one patient's series, or a zarr store")
    parser.add_argument("labels", nargs="?", help="your own tracing of one frame (default: draw it automatically)")
    parser.add_argument("--second-labels", metavar="FILE", help="a tracing of the opposite phase, to agree with")
    parser.add_argument(
        "--use", action="append", default=[], metavar="VIEW=SERIES", help="such as a4c=3, or a3c=none to leave it out"
    )
    parser.add_argument("--phantom", choices=HEARTS, help="the heart to simulate (default ischemic)")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="HTML", help="default: a free name like strain-report.html"
    )
    return parser


def _cohort_parser() -> argparse.ArgumentParser:
    parser = _study_parser("xstrain cohort", "Measure many patients into a store. A rerun does only what is missing.")
    parser.epilog = "Then see: xstrain review --help"
    parser.add_argument("--covariates", action="append", default=[], metavar="NAMES", help="columns to join: age,sex")
    parser.add_argument("--covariates-from", metavar="TABLE", help="where they are, beside a column 'subject'")
    parser.add_argument("--keep-names", action="store_true", help="store the folders' names, and not pseudonyms")
    parser.add_argument("--append", action="store_true", help="keep the subjects of earlier runs in the cohort")
    parser.add_argument("--keep-motion", action="store_true", help="store each motion as well as its strain")
    cluster = parser.add_mutually_exclusive_group()
    cluster.add_argument("--workers", type=int, help="processes to start on this machine (default: use threads)")
    cluster.add_argument("--scheduler", metavar="ADDRESS", help="a running dask scheduler to use")
    return parser


def _review_parser() -> argparse.ArgumentParser:
    parser = _study_parser("xstrain review", "List a cohort's exams by doubt, and accept, reject or retrace them.")
    parser.add_argument("--sheet", type=Path, metavar="HTML", help="save the outlines of the most doubtful")
    parser.add_argument("--limit", type=int, default=100, help="exams on that sheet (default 100)")
    for verb, meaning in {"accept": "as they are", "reject": "from the table", "reset": "to unreviewed"}.items():
        parser.add_argument(
            f"--{verb}", action="append", default=[], metavar="ID", help=f"{verb} its numbers {meaning}"
        )
    parser.add_argument("--retrace", nargs=2, metavar=("ID", "LABELS"), help="measure it again; needs --view")
    parser.add_argument("--comment", default="", help="kept with these decisions")
    return parser


def _study_parser(name: str, description: str) -> argparse.ArgumentParser:
    parser = _parser(name, description)
    parser.add_argument("subjects", help="a folder with a subfolder for each patient, or a CSV or Excel table")
    parser.add_argument("store", help="a path or URL, such as study.zarr")
    parser.add_argument("--key", metavar="FILE", help="the pseudonyms' key (default: study.key.csv for study.zarr)")
    parser.add_argument("--encoding", default="utf-8-sig", help="of the tables (default UTF-8)")
    return parser


def _parser(name: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(name, description=description, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=VERSION)
    parser.add_argument("--csv", type=Path, help="save the indices here, with a dictionary of their columns")
    parser.add_argument("--methods", type=Path, metavar="TXT", help="save a methods paragraph for a paper")
    parser.add_argument("--overwrite", action="store_true", help="replace output files that exist")
    settings = parser.add_argument_group("settings")
    for key, setting in SETTINGS.items():
        settings.add_argument(f"--{key.replace('_', '-')}", metavar="X", help=setting.meaning)
    return parser
