"""The size of reports and the time of a correction, on phantoms: `python tests/benchmarks/viewer.py`."""

import tempfile
import time
from pathlib import Path

import numpy as np

import xstrain
from xstrain.phantom import simulate


def repeated(loop, frames):
    """The same beat, over and over."""
    index = np.arange(frames) % loop.sizes["time"]
    return loop.isel(time=index).assign_coords(time=np.arange(frames) * float(loop["time"][1]))


def reports():
    phantom = simulate("echo", "a4c", frames=30)
    with tempfile.TemporaryDirectory() as folder:
        for frames in 30, 120, 3000:
            motion, sequence = repeated(phantom.motion, frames), repeated(phantom.sequence, frames)
            start = time.process_time()
            path = xstrain.plot.report(Path(folder, "report.html"), motion, sequence)
            print(f"{frames} frames: {path.stat().st_size / 1e6:.1f} MB, {time.process_time() - start:.1f} s of CPU")


def corrections():
    for name, phantom in {
        "a4c": simulate("echo", "a4c", frames=30),
        "sax": simulate("cine", "sax", slices=8, frames=25),
    }.items():
        exam = xstrain.analyse(
            {"sequence": phantom.sequence, "labels": xstrain.anatomy(phantom.labels, **phantom.landmarks)}
        )
        viewer, times = xstrain.plot.viewer(exam), []
        viewer.act("correct", value=name, plane=exam[name].sizes.get("z", 0) // 2)
        for _ in range(5):
            point, start = np.array(viewer.editor["points"]["endocardium"][3]), time.process_time()
            viewer.act("edit", change="move", name="endocardium", point=point, to=point + 0.3)
            times.append(time.process_time() - start)
        assert not viewer.editor["fault"]
        print(f"A drag in {name}: {np.median(times):.2f} s of CPU")


if __name__ == "__main__":
    reports()
    corrections()
