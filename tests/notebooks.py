"""Execute every notebook, apart from the quick tests: `pytest tests/notebooks.py`. `-s` prints what each one took."""

import os
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import nbformat
import psutil
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
BINDER_MEMORY = 1.5e9


@contextmanager
def memory_of_children():
    """Samples of the memory that the kernel and its workers hold together."""
    samples, done = [0], threading.Event()

    def watch():
        while not done.wait(0.1):
            with suppress(psutil.Error):
                samples.append(sum(child.memory_info().rss for child in psutil.Process().children(recursive=True)))

    threading.Thread(target=watch).start()
    try:
        yield samples
    finally:
        done.set()


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_runs(path, tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_NUM_WORKERS", "2")  # memory grows with the threads, and Binder has few
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "Store notebooks without their outputs."
    start, worked = time.monotonic(), sum(os.times()[2:4])  # the processor time of children that have ended
    with memory_of_children() as memory:
        NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    worked = sum(os.times()[2:4]) - worked
    print(f"\n{path.stem}: {time.monotonic() - start:.0f} s, {worked:.0f} s of CPU, {max(memory) / 1e9:.2f} GB")
    nbformat.write(notebook, tmp_path / path.name)

    # HoloViews logs a picture that fails to draw, rather than raising.
    logs = "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", []))
    assert "Traceback" not in logs
    assert "WARNING:param" not in logs
    assert max(memory) < BINDER_MEMORY
