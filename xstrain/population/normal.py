"""The normal range of a reference group, and how far a patient lies from it."""

import numpy as np
import xarray as xr

from xstrain.measures.strains import BRIDGED, TIMING_SIGNALS
from xstrain.measures.views import require_alike
from xstrain.population.phase import END_SYSTOLE, align, phased

FEWEST_SUBJECTS = 3
_NO_SPREAD = 1e-3  # every curve starts at zero, where a z-score would be rounding error


def normal_range(cohort: xr.Dataset) -> xr.Dataset:
    """The mean of each curve of an aligned reference group, under its own name, with `<name>_sd` and `<name>_count`.

    Where fewer than three subjects were measured, the mean and standard deviation are NaN.

    Parameters
    ----------
    cohort
        From `align`.

    Returns
    -------
    <name>, <name>_sd, <name>_count
        The mean, the sample standard deviation and the number of subjects, along `phase`.

    Examples
    --------
    >>> from xstrain.phantom import random_heart, simulate
    >>> healthy = [simulate("cine", "sax", random_heart(seed=n), frames=8).segments for n in range(5)]
    >>> cohort = xstrain.population.align(healthy)
    >>> normal = xstrain.population.normal_range(cohort)
    >>> int(normal.circumferential_count.max())
    5
    """
    result = {}
    for name in curve_names(cohort):
        values = cohort[name].reset_coords(drop=True)
        count = values.count("subject")
        enough = values.where(count >= FEWEST_SUBJECTS)
        mean = enough.mean("subject")
        spread = (((enough - mean) ** 2).sum("subject", min_count=1) / (count - 1)) ** 0.5
        result[name], result[f"{name}_sd"] = (xr.Variable(v.dims, v.data, values.attrs) for v in (mean, spread))
        result[f"{name}_count"] = xr.Variable(count.dims, count.data, {"units": "1"})
    return xr.Dataset(result, cohort.drop_dims("subject").coords, cohort.attrs)


def zscores(patient: xr.Dataset, normal: xr.Dataset) -> xr.Dataset:
    """(value − mean) / SD at each phase, for one subject's motion or measure, or for an aligned cohort.

    Shortening is negative, so too little of it gives a positive score.

    Parameters
    ----------
    patient
        One subject's motion or measure, or an aligned cohort.
    normal
        From `normal_range`.

    Returns
    -------
    xarray.Dataset
        The score of each curve along `phase`, under its own name.

    Examples
    --------
    >>> from xstrain.phantom import random_heart, simulate
    >>> healthy = [simulate("cine", "sax", random_heart(seed=n), frames=8).segments for n in range(5)]
    >>> cohort = xstrain.population.align(healthy)
    >>> normal = xstrain.population.normal_range(cohort)
    >>> patient = simulate("cine", "sax", "dilated", frames=8).segments
    >>> bool(xstrain.population.zscores(patient, normal).circumferential.sel(phase=0.4).min() > 2)
    True
    """
    if "phase" not in patient.coords:
        patient = align(patient) if "subject" in patient.dims else phased(patient)
    names = [str(name) for name in patient.data_vars if f"{name}_sd" in normal]
    if not names:
        raise ValueError("The normal range has none of this patient's curves. Make it with normal_range().")
    require_alike([patient, normal], "measures of the patient and of the normal range")
    if ("segment" in patient.dims) != ("segment" in normal.dims):
        raise ValueError("Compare segments with segments, and global strain with global strain.")
    if "segment" in patient.dims and not np.isin(patient["segment"], normal["segment"]).any():
        raise ValueError("The normal range has none of this patient's segments. Is it of another view?")
    normal = _matched(normal, patient)
    scores = {}
    for name in names:
        spread = normal.variables[f"{name}_sd"]
        score = (patient.variables[name] - normal.variables[name]) / spread.where(spread > _NO_SPREAD)
        scores[name] = xr.Variable(score.dims, score.data, {"units": "SD"})
    return xr.Dataset(scores, patient.coords, patient.attrs)


def flags(patient: xr.Dataset, normal: xr.Dataset, *, alpha: float = 0.05, limit: float | None = None) -> xr.Dataset:
    """Which segments' end-systolic values lie outside the normal range, on either side.

    Two standard deviations would flag most healthy hearts somewhere. So the limit is a prediction interval, from
    Student's t for the size of the reference group, with `alpha` shared among all of a subject's segments and
    directions: at most that share of healthy hearts has any flag, if the values are normally distributed.

    Parameters
    ----------
    patient
        One subject's motion or measure, or an aligned cohort.
    normal
        From `normal_range`.
    alpha
        The share of healthy hearts that may have a flag.
    limit
        A fixed number of standard deviations, to use instead.

    Returns
    -------
    abnormal, assessed
        Whether any direction is flagged; and whether any could be judged, without which `abnormal` means nothing.
    <name>, <name>_zscore, <name>_limit
        For each direction: its flag, its z-score and the size of z-score that is flagged.

    Examples
    --------
    >>> from xstrain.phantom import random_heart, simulate
    >>> healthy = [simulate("cine", "sax", random_heart(seed=n), frames=8).segments for n in range(5)]
    >>> cohort = xstrain.population.align(healthy)
    >>> normal = xstrain.population.normal_range(cohort)
    >>> patient = simulate("cine", "sax", "dilated", frames=8).segments
    >>> bool(xstrain.population.flags(patient, normal, limit=3).abnormal.all())
    True
    """
    from scipy.special import stdtrit

    if not 0 < alpha < 1 or not (limit is None or limit > 0):
        raise ValueError("alpha must lie between 0 and 1, and limit must be positive.")
    scores = zscores(patient, normal).sel(phase=END_SYSTOLE).drop_vars(["phase", "time"], errors="ignore")
    normal = _matched(normal.sel(phase=END_SYSTOLE), scores)
    judged = scores.to_dataarray().notnull()
    tests = judged.sum([dim for dim in judged.dims if dim != "subject"]).variable.clip(1)
    result = {}
    for name in map(str, scores.data_vars):
        score, count = scores.variables[name], normal.variables[f"{name}_count"].astype(float)
        count = count.where(count >= FEWEST_SUBJECTS)
        bound = xr.apply_ufunc(stdtrit, count - 1, 1 - alpha / tests / 2) * (1 + 1 / count) ** 0.5
        bound = xr.full_like(score, limit) if limit else bound.set_dims(score.sizes)
        result[name] = xr.Variable(score.dims, (abs(score) > bound).data)
        result |= {f"{name}_zscore": score, f"{name}_limit": xr.Variable(score.dims, bound.data, score.attrs)}
    found = xr.Dataset(result, scores.coords, scores.attrs)
    return found.assign(abnormal=found[list(scores)].to_dataarray().any("variable"), assessed=judged.any("variable"))


def curve_names(cohort: xr.Dataset) -> list[str]:
    """The curves of an aligned cohort that statistics are taken of."""
    if not {"subject", "phase"} <= set(cohort.dims):
        raise ValueError("Expected a cohort with dims 'subject' and 'phase', from population.align().")
    if cohort.sizes["subject"] < FEWEST_SUBJECTS:
        raise ValueError(f"This needs at least {FEWEST_SUBJECTS} subjects, not {cohort.sizes['subject']}.")
    names = (str(name) for name, curve in cohort.items() if "phase" in curve.dims)
    return [name for name in names if name not in TIMING_SIGNALS and not name.endswith(BRIDGED)]


def _matched(normal: xr.Dataset, patient: xr.Dataset) -> xr.Dataset:
    """The normal range at the patient's segments and phases."""
    if "phase" in normal.dims and "phase" not in patient.dims:
        normal = normal.sel(phase=patient["phase"].item())
    return normal.reindex_like(patient)
