"""Who is in a cohort. A subject that is renamed or dropped leaves the table, so that no exam counts twice."""

import warnings
from typing import Any

from xstrain.cohort import pseudonyms
from xstrain.cohort.study import Study
from xstrain.io.places import Location


def enrol(
    study: Study,
    names: list[str],
    covariates: dict[str, dict[str, Any]],
    *,
    hidden: bool,
    key: Location | None,
    append: bool,
) -> dict[str, str]:
    """Record a run's subjects and their covariates, and return each one's ID: a pseudonym if its name is `hidden`."""
    before = study.roster()
    given_out = before.get("pseudonyms", [])
    earlier = before["subjects"] if before else [record["subject"] for record in study.records()]
    if hidden and earlier and not given_out:
        raise ValueError(
            "This store holds its subjects' own names, which pseudonyms would not remove. "
            "Run it with keep_names as before, or choose another store."
        )
    if given_out and not hidden:
        raise ValueError(
            "This store's subjects have pseudonyms, and these would have their own names. "
            "Run it on the folder as before, or choose another store."
        )
    identifiers = {name: name for name in names}
    if hidden:
        whole_key = pseudonyms.assign(names, pseudonyms.key_path(key, study.root), given_out)
        identifiers = dict(sorted(((name, whole_key[name]) for name in names), key=lambda pair: pair[1]))
        given_out = sorted({*given_out, *identifiers.values()})

    absent = set(earlier) - set(identifiers.values())
    columns = {name: dict(values) for name, values in before.get("covariates", {}).items()} if append else {}
    for name, values in covariates.items():
        columns.setdefault(name, {}).update({identifiers[subject]: value for subject, value in values.items()})
    subjects = sorted({*identifiers.values(), *(absent if append else ())})
    study.enrol({"subjects": subjects, "covariates": columns, "pseudonyms": given_out})
    if absent and not append:
        warnings.warn(
            f"{len(absent)} subjects of the last run, such as {min(absent)!r}, are not listed now, so they leave the "
            "table. Their results and reviews are kept, and return if they do. To add to a cohort, use append.",
            stacklevel=3,
        )
    return identifiers
