"""`rebuild` and `fine_tune`: from tracings to a folder of networks."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

import numpy as np
import torch
import xarray as xr

from xstrain.io.atomic import drafts
from xstrain.options import choose
from xstrain.schema import APICAL_VIEWS, CAVITY, MYOCARDIUM, TISSUES
from xstrain.segmentation.locating import has_ventricle
from xstrain.segmentation.loops import Loop
from xstrain.segmentation.networks import Model
from xstrain.segmentation.training import other_views
from xstrain.segmentation.training.curriculum import COURSES, FINISHING, Course, Library, refreshers
from xstrain.segmentation.training.examples import Example, archives, of_frames
from xstrain.segmentation.training.lessons import Source
from xstrain.segmentation.training.optimiser import fit
from xstrain.segmentation.training.unet import UNet, exported, imported
from xstrain.tracking.inputs import require_same_grid

Location = str | PathLike[str]
FINE_TUNING_RATE = 0.25  # of the learning rates of a rebuild


def rebuild(traced: Location, views: Location, folder: Location, *, size: float = 1.0, seed: int = 0) -> None:
    """Train all the networks from nothing, as the shipped ones were.

    Parameters
    ----------
    traced
        A folder whose subfolders hold archives of traced echo and short-axis cine, as the model card describes.
    views
        A folder of untraced echo loops. Those whose name holds neither `a4c` nor `a2c` are views to refuse.
    folder
        Where to write the networks. It must hold none yet.
    size
        Scales the steps, and the number of simulated and painted examples.
    seed
        Of every random choice.
    """
    folder = _vacant(folder)
    given = [example for index in sorted(Path(traced).glob("*/index.csv")) for example in archives(index.parent)]
    library = Library(given + list(other_views.clips(Path(views))), np.random.default_rng(seed), size)
    if not (library.traced("echo", *APICAL_VIEWS) and library.traced("cine", "sax")):
        raise ValueError("traced must have subfolders with an index.csv and archives of both echo and cine.")
    torch.manual_seed(seed)
    for course in COURSES + FINISHING:
        unet = imported(course.network, Model(folder).file(course.after)) if course.after else UNet(course.network)
        _teach(unet, course, course.source(library), library, max(round(size * course.steps), 1), course.rate, folder)


def fine_tune(
    tracings: Iterable[tuple[xr.DataArray, xr.DataArray, str]],
    folder: Location,
    *,
    model: Location | None = None,
    steps: int = 600,
    seed: int = 0,
) -> None:
    """Adapt the networks to another scanner or species. Pass the folder as `model=` afterwards.

    Parameters
    ----------
    tracings
        Each is a sequence, the labels of one of its frames, and the view. `labels.attrs["frame"]` names the frame,
        which is otherwise the first. Labels are 1 cavity, 2 myocardium, 3 left atrium and 4 right ventricle. Images
        must follow the display convention: echo apex-up and not mirrored, and short axes seen from the apex.
    folder
        Where to write the networks that these views use. It must hold none yet.
    model
        The folder to start from, in place of the shipped networks.
    steps
        For each network, of 16 images each.
    seed
        Of every random choice.
    """
    folder, start = _vacant(folder), Model.at(model)
    library = Library([example for tracing in tracings for example in _examples(*tracing)], np.random.default_rng(seed))
    if not library.given or steps < 1:
        raise ValueError("Fine-tuning needs at least one tracing and one step.")
    for course, source in refreshers(library):
        unet = imported(course.network, start.file(course.network))
        _teach(unet, course, source, library, steps, FINE_TUNING_RATE, folder)


def _examples(sequence: xr.DataArray, labels: xr.DataArray, view: str) -> Iterator[Example]:
    modality = sequence.attrs.get("modality")
    choose("The sequence's modality", modality, ("echo", "cine"))
    choose(f"For {modality}, view", view, APICAL_VIEWS + ("sax",) * (modality == "cine"))
    loop, traced, frame = Loop(sequence), Loop(labels), labels.attrs.get("frame", 0)
    require_same_grid(traced.plane, loop.plane, "The labels")
    if traced.count > 1 or traced.slices != loop.slices or (view != "sax" and loop.slices > 1):
        raise ValueError("Each tracing must label one frame, in every slice, and only a short axis can have several.")
    values = traced.read([0])
    if not (np.isin(values, TISSUES).all() and has_ventricle(values)):
        raise ValueError(f"Labels must be from 0 to 4, with {CAVITY} in the cavity and {MYOCARDIUM} in the wall.")
    spacing = np.array([loop.slice_step, *loop.spacing])
    return of_frames(str(modality), view, loop.read([frame]).astype(np.float32), values.astype(np.uint8), spacing)


def _vacant(folder: Location) -> Path:
    folder = Path(folder).expanduser()
    if any(folder.glob("*.onnx")):
        raise FileExistsError(f"{folder} already holds networks. Choose another folder, or remove them.")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _teach(unet: UNet, course: Course, source: Source, library: Library, steps: int, rate: float, folder: Path) -> None:
    fit(unet, lambda: course.lesson(library.random, source(library.random)), steps, rate, course.naming)
    with drafts([folder / f"{course.network.name}.onnx"], overwrite=True) as (draft,):
        draft.write_bytes(exported(unet))
