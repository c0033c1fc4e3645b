"""Opening and loading a file, against what its library takes alone.

python tests/benchmarks/files.py [--large] [--wall] [file or DICOM folder ...]

Without files it writes simulated exams of a clinical size: 2-D echo and cine, or with --large 3-D echo and a long
2-D loop. Figures are the lowest decile of CPU time, or with --wall of elapsed time. The floor is the library's time
plus that of loading a labelled dask array of a few pixels: what .load() costs at the least, unless it reads faster.
"""

import argparse
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import av
import dask.array as da
import h5py
import nibabel
import nrrd
import numpy as np
import pydicom
import SimpleITK as sitk
import xarray as xr
from pydicom import uid
from pydicom.pixels import apply_color_lut

sys.path.insert(0, str(Path(__file__).parents[1]))
import scanners

import xstrain
from xstrain.coordinates import indexed
from xstrain.io.dicom import files
from xstrain.phantom import simulate

SECONDS = 6  # for each file
REPEATED_GROUPS = {  # scanners write these again for every frame
    "MREchoSequence": [scanners.item(EffectiveEchoTime=1.5)],
    "MRImageFrameTypeSequence": [scanners.item(FrameType=["ORIGINAL", "PRIMARY"], ComplexImageComponent="MAGNITUDE")],
    "FrameContentSequence": [scanners.item(StackID="1")],
    "PixelValueTransformationSequence": [scanners.item(RescaleSlope=1, RescaleIntercept=0)],
}


def by_pydicom(path):
    if path.is_dir():
        return np.stack([pydicom.dcmread(file).pixel_array for file in path.rglob("*") if file.is_file()])
    header = pydicom.dcmread(path)
    for frame in header.get("PerFrameFunctionalGroupsSequence", []):  # without these, the frames have no order
        assert frame.PlanePositionSequence[0].ImagePositionPatient
        assert frame.CardiacSynchronizationSequence[0].NominalCardiacTriggerDelayTime >= 0
    if 0x30011001 in header:  # pydicom knows nothing of the slices in a Philips export, so they go to it as rows
        header.Rows *= header[0x30011001].value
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


def least_lazy():
    pixels = da.Array({("few", 0, 0, 0): np.zeros((2, 2, 2))}, "few", ((2,),) * 3, meta=np.empty((0, 0, 0)))
    coords, indexes = indexed({dim: (np.arange(2.0), {}) for dim in ("time", "y", "x")})
    variable = xr.Variable(tuple(coords), pixels, fastpath=True)
    return xr.DataArray(variable, coords, indexes=indexes, fastpath=True).load()


def screens(beats, rows, columns):
    echo = simulate("echo", "a4c", frames=20, spacing=0.3).sequence.values.astype(np.uint8)
    return np.tile(np.pad(echo, [(0, 0), (0, rows - echo.shape[1]), (0, columns - echo.shape[2])]), (beats, 1, 1))


def arrays(stem, values):
    np.save(stem.with_suffix(".npy"), values)
    yield stem.with_suffix(".npy")
    with h5py.File(stem.with_suffix(".h5"), "w") as file:
        file["images"] = values
    yield stem.with_suffix(".h5")


def large(folder):
    yield scanners.ultrasound(folder / "echo-long-grey.dcm", screens(10, 768, 1024), (0.3, 0.3), 0.02)
    volumes, spacing = np.random.default_rng(0).integers(256, size=(30, 208, 224, 224), dtype=np.uint8), (0.7, 0.8, 0.8)
    yield scanners.philips(folder / "echo-3d.dcm", volumes, spacing, 0.04)
    for name in "echo-3d.nii", "echo-3d.mha", "echo-3d.nrrd":
        yield scanners.itk(folder / name, volumes, (0.04, *spacing))
    yield from arrays(folder / "echo-3d", volumes)


def simulated(folder):
    echo = screens(3, 600, 800)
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
    yield scanners.enhanced(folder / "cine-enhanced.dcm", cine, spacing, 0.04, [REPEATED_GROUPS])
    for name in "cine.nii", "cine.nii.gz", "cine.mha", "cine-packed.mha", "cine.nrrd", "cine-packed.nrrd":
        yield scanners.itk(folder / name, cine, (0.04, *spacing), compressed="packed" in name)
    yield from arrays(folder / "cine", cine)


def compare(path, clock):
    options = {}
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            options["series"] = max(file, key=lambda name: file[name].size)
    opened = partial(xstrain.open_sequence, path, **options)
    library = partial(LIBRARIES.get(path.suffix, by_pydicom), path, **options)
    readers = {
        "library": library,
        "floor": lambda: (library(), least_lazy()),
        ".values": lambda: opened().values,
        ".load()": lambda: opened().load(),
    }
    if path.suffix in (".dcm", ".mp4") and "cine" not in path.name and "3d" not in path.name:
        readers["blank=False"] = lambda: opened(blank=False).values
    runs, random, deadline = {name: [] for name in readers}, np.random.default_rng(0), time.process_time() + SECONDS
    while time.process_time() < deadline:
        for name in random.permutation([*readers] * 5):  # a run inherits the last one's caches and heap
            files._converted.cache_clear()  # a user opens a file once
            files._items.cache_clear()
            start = clock()
            readers[name]()
            runs[name].append(1000 * (clock() - start))
    # Not the least: a virtual machine's clock now and then loses a millisecond or two.
    quick = {name: np.quantile(times, 0.1) for name, times in runs.items()}
    alone = quick.pop("library")
    ratios = "".join(f"  {name} {ours:5.1f} ms = {ours / alone:.2f}" for name, ours in quick.items())
    print(f"{path.name[-24:]:24} library {alone:5.1f} ms{ratios}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--wall", action="store_true")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for source in asked.files or (large if asked.large else simulated)(Path(scratch)):
            compare(source, time.perf_counter if asked.wall else time.process_time)
