"""A motion atlas: the principal modes in which a cohort's curves vary."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from xstrain.population.normal import curve_names


def atlas(cohort: xr.Dataset, *, modes: int = 5, variables: Sequence[str] | None = None) -> xr.Dataset:
    """The principal components of an aligned cohort's curves, over all segments and phases at once.

    Each variable is first divided by its overall spread, so that radial strain does not drown the others. A missing
    value counts as the mean, and values that most subjects lack are left out.

    Parameters
    ----------
    cohort
        From `align`.
    modes
        How many to keep, at most.
    variables
        The curves to use; by default all.

    Returns
    -------
    <name>, <name>_mode
        The mean curves, and their change for one standard deviation along each `mode`.
    score, coverage
        Each subject's place along each mode, in standard deviations; and the share of its values that were measured.
    explained
        Each mode's share of the variance.

    Examples
    --------
    >>> from xstrain.phantom import random_heart, simulate
    >>> healthy = [simulate("cine", "sax", random_heart(seed=n), frames=8).segments for n in range(5)]
    >>> cohort = xstrain.population.align(healthy)
    >>> xstrain.population.atlas(cohort, modes=2).score.shape
    (5, 2)
    """
    available = curve_names(cohort)
    names = available if variables is None else [variables] if isinstance(variables, str) else list(variables)
    if not names or not set(names) <= set(available) or modes < 1:
        raise ValueError(f"modes must be at least 1, and variables must be among {available}.")
    count, result, blocks, known = cohort.sizes["subject"], {}, {}, []
    for name in names:
        values = cohort.variables[name].transpose("subject", ...)
        mean = values.mean("subject").where(2 * values.count("subject") >= count)
        blocks[name] = (values - mean).fillna(0).values.reshape(count, -1)
        known.append(values.notnull().values[:, mean.notnull().values])
        result[name] = xr.Variable(mean.dims, mean.data, values.attrs)

    table = np.hstack(
        [block / np.linalg.norm(block) for block in blocks.values() if block.any()] or [np.zeros((count, 1))]
    )
    left, sizes, right = np.linalg.svd(table, full_matrices=False)
    kept = min(modes, int((sizes > 1e-6 * sizes[0]).sum()))
    if not kept:
        raise ValueError("These subjects do not differ, so there are no modes.")
    # A mode's sign is arbitrary. Making its largest entry positive keeps it the same from run to run.
    signs = np.sign(right[np.arange(kept), np.abs(right[:kept]).argmax(axis=1)])
    scores = left[:, :kept] * signs * np.sqrt(count - 1)
    for name, block in blocks.items():
        mean = result[name]
        change = (scores.T @ block / (count - 1)).reshape(kept, *mean.shape) + 0 * mean.values
        result[f"{name}_mode"] = xr.Variable(("mode", *mean.dims), change, mean.attrs)
    result["score"] = xr.Variable(("subject", "mode"), scores, {"units": "SD"})
    result["explained"] = xr.Variable("mode", sizes[:kept] ** 2 / (sizes**2).sum(), {"units": "1"})
    result["coverage"] = xr.Variable("subject", np.hstack(known).mean(axis=1), {"units": "1"})
    coords = cohort.drop_vars("time", errors="ignore").coords
    return xr.Dataset(result, coords, cohort.attrs).assign_coords(mode=np.arange(1, kept + 1))
