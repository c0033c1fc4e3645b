"""`track`: from a labelled sequence to a labelled motion."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr

from xstrain.coordinates import space_dims
from xstrain.release import VERSION
from xstrain.tracking import dense, inputs, methods, presets
from xstrain.tracking.cycle import Drift
from xstrain.tracking.job import Job

CARRIED = ("patient_affine", "file_affine", "r_waves")


def track(
    sequence: xr.DataArray,
    anatomy: xr.Dataset | None = None,
    *,
    second: xr.Dataset | None = None,
    method: str | None = None,
    modality: str | None = None,
    drift: Drift = "auto",
    pairs: dense.Pairs = "consecutive",
    mask: xr.DataArray | None = None,
    **options: Any,
) -> xr.Dataset:
    """Follow the tissue through a sequence, and return its motion.

    Dask input gives lazy output; NumPy input is computed at once.

    Parameters
    ----------
    anatomy
        The wall, from `xstrain.anatomy`. The frame that it was drawn on is the reference.
        Its `frame` counts the frames of `sequence` as it is passed here.
        Without it, all tissue is tracked from the first frame.
    second
        An anatomy drawn on the opposite phase, usually end-systole. The motion is made to agree with it.
    method
        `"wall"`, the default with an anatomy, or `"ggcs"`, `"ggs"`, `"demons"`, `"information"` or `"harp"`.
    modality
        `"echo"`, `"tagged"` or `"cine"`, if the sequence's attribute is absent or wrong.
    drift
        Whether to close the trajectories, as is right for whole heartbeats only. `"auto"` decides from the
        motion. The result's `whole_cycle` records what was done.
    pairs
        `"consecutive"` composes the steps between neighbours; `"direct"` registers each frame to the reference.
    mask
        False where the images must not be used, on the sequence's grid.
    **options
        The method's settings, in mm.
    """
    sequence = inputs.checked_sequence(sequence)
    modality = inputs.checked_modality(sequence, modality)
    if drift not in ("auto", True, False):
        raise ValueError(f"drift must be 'auto', True or False, not {drift!r}.")
    drift = drift if drift == "auto" else bool(drift)
    if anatomy is not None:
        anatomy = inputs.checked_anatomy(anatomy, sequence)
    if second is not None:
        second = inputs.checked_second(second, anatomy, sequence)
    if mask is not None:
        mask = inputs.checked_mask(mask, sequence)
    method = method or (methods.WITHOUT_ANATOMY[modality] if anatomy is None else "wall")
    if method != "wall":
        settings = methods.build(method, options)
    elif anatomy is None:
        raise ValueError("The method 'wall' needs an anatomy. Pass one, or leave out method=.")
    elif pairs != "consecutive":
        raise ValueError(f"The method 'wall' only registers consecutive pairs. For {pairs=}, name another method.")
    else:
        settings = presets.preset(modality, len(space_dims(anatomy)), anatomy.attrs.get("chamber", "lv"), options)
    job = Job(settings, modality, drift, pairs)

    motion = job.broadcast(sequence, anatomy, second, mask)
    times, traced = sequence.coords.variables["time"].values, None if second is None else second.attrs["frame"]
    motion.attrs |= {name: sequence.attrs[name] for name in CARRIED if name in sequence.attrs}
    motion.attrs |= {
        "modality": modality,
        "method": method,
        "settings": json.dumps(
            {"drift": drift, "pairs": pairs, "second": traced, **asdict(job.method)}, default=_recorded
        ),
        "reference_time": float(times[motion.attrs["frame"]]),
        "duration": float(times[-1] - times[0]),
        "xstrain_version": VERSION,
    }
    return motion


def _recorded(setting: Any) -> str:
    return f"array{setting.shape}" if isinstance(setting, np.ndarray) else getattr(setting, "__name__", repr(setting))
