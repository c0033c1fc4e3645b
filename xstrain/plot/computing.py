"""Computing lazy results once, in sight of the user."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask
from dask.callbacks import Callback
from tqdm import tqdm

PATIENCE = 1.0  # seconds before a bar appears


@contextmanager
def progress(description: str = "Computing") -> Iterator[None]:
    """Show a bar for dask work on this machine that lasts over a second. A cluster has its own dashboard.

    Parameters
    ----------
    description
        The words before the bar.

    Examples
    --------
    >>> with xstrain.plot.progress("Adding"):
    ...     total = xr.DataArray(np.ones(4)).chunk(1).sum().compute()
    """
    # Importing tqdm's own callback warns in any notebook that lacks ipywidgets.
    bar = tqdm(desc=description, delay=PATIENCE, unit="task", leave=False)

    def count(_: Any, state: dict[str, Any]) -> None:
        bar.total = bar.n + len(state["ready"]) + len(state["waiting"])

    with bar, Callback(start_state=count, posttask=lambda *_: bar.update()):
        yield


def computed(*results: Any) -> tuple[Any, ...]:
    """The results in memory. Work that they share is done once."""
    if not any(map(dask.is_dask_collection, results)):
        return results
    with progress():
        return dask.compute(*results)
