"""Opening and loading a file, against what its library takes alone.

python tests/benchmarks/files.py [file or DICOM folder ...]

Without arguments it writes simulated exams of a clinical size. Figures are the lowest decile of CPU time.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import av
import h5py
import nibabel
import nrrd
import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid
from pydicom.pixels import apply_color_lut

sys.path.insert(0, str(Path(__file__).parents[1]))
import scanners

import xstrain
from xstrain.phantom import simulate

SECONDS = 6  # for each file


def by_pydicom(path):
    if path.is_dir():
        return np.stack([pydicom.dcmread(file).pixel_array for file in path.rglob("*") if file.is_file()])
    header = pydicom.dcmread(path)
    for frame in header.get("PerFrameFunctionalGroupsSequence", []):  # without these, the frames have no order
        assert frame.PlanePositionSequence[0].ImagePositionPatient
        assert frame.CardiacSynchronizationSequence[0].NominalCardiacTriggerDelayTime >= 0
    palette = header.PhotometricInterpretation == "PALETTE COLOR"
    return apply_color_lut(header.pixel_array, header) if palette else header.pixel_array


def by_av(path):
    with av.open(str(path)) as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


def by_nibabel(path):
    return np.asarray(nibabel.load(path, mmap=False).dataobj)


def by_h5py(path, series):
    with h5py.File(path) as file:
        return file[series][()]


LIBRARIES = {
    ".h5": by_h5py,
    ".nii": by_nibabel,
    ".gz": by_nibabel,
    ".mha": lambda path: sitk.GetArrayFromImage(sitk.ReadImage(path)),
    ".nrrd": lambda path: nrrd.read(str(path)),
    ".npy": np.load,
    ".mp4": by_av,
}


def simulated(folder):
    echo = simulate("echo", "a4c", frames=20, spacing=0.3).sequence.values.astype(np.uint8)
    echo = np.tile(np.pad(echo, [(0, 0), (0, 600 - echo.shape[1]), (0, 800 - echo.shape[2])]), (3, 1, 1))
    cine = simulate("cine", "sax", frames=25, slices=10).sequence.values
    cine = np.tile(1000 * cine / cine.max(), (1, 1, 4, 4))[..., :256, :256].astype(np.int16)
    loop, spacing = partial(scanners.ultrasound, frames=echo, spacing=(0.3, 0.3), step=0.02), (8, 1.4, 1.4)
    yield loop(folder / "echo-grey.dcm")
    yield loop(folder / "echo-rgb.dcm", colour="RGB")
    yield loop(folder / "echo-palette.dcm", colour="PALETTE COLOR")
    yield loop(folder / "echo-jpeg.dcm", colour="YBR_FULL_422", syntax=uid.JPEGBaseline8Bit)
    yield loop(folder / "echo-rle.dcm", syntax=uid.RLELossless)
    yield scanners.video(folder / "echo.mp4", echo, 0.02, "libx264", "yuv420p", preset="veryfast")
    scanners.cine(folder / "cine-folder", cine, spacing, 0.04)
    yield folder / "cine-folder"
    yield scanners.enhanced(folder / "cine-enhanced.dcm", cine, spacing, 0.04)
    for name in "cine.nii", "cine.nii.gz", "cine.mha", "cine-packed.mha", "cine.nrrd", "cine-packed.nrrd":
        yield scanners.itk(folder / name, cine, (0.04, *spacing), compressed="packed" in name)
    np.save(folder / "cine.npy", cine)
    yield folder / "cine.npy"
    with h5py.File(folder / "cine.h5", "w") as file:
        file["images"] = cine
    yield folder / "cine.h5"


def compare(path):
    options = {}
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            options["series"] = max(file, key=lambda name: file[name].size)
    opened = partial(xstrain.open_sequence, path, **options)
    readers = {
        "library": partial(LIBRARIES.get(path.suffix, by_pydicom), path, **options),
        ".values": lambda: opened().values,
        ".load()": lambda: opened().load(),
    }
    if path.suffix in (".dcm", ".mp4") and "cine" not in path.name:
        readers["blank=False"] = lambda: opened(blank=False).values
    runs, random, deadline = {name: [] for name in readers}, np.random.default_rng(0), time.process_time() + SECONDS
    while time.process_time() < deadline:
        for name in random.permutation([*readers] * 5):  # a run inherits the last one's caches and heap
            start = time.process_time()
            readers[name]()
            runs[name].append(1000 * (time.process_time() - start))
    # Not the least: a virtual machine's clock now and then loses a millisecond or two.
    quick = {name: np.quantile(times, 0.1) for name, times in runs.items()}
    alone = quick.pop("library")
    ratios = "".join(f"  {name} {ours:5.1f} ms = {ours / alone:.2f}" for name, ours in quick.items())
    print(f"{path.name[-24:]:24} library {alone:5.1f} ms{ratios}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for source in [Path(name) for name in sys.argv[1:]] or simulated(Path(scratch)):
            compare(source)
