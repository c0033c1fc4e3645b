"""`track`: from a labelled sequence to a labelled motion."""

import json
from typing import TYPE_CHECKING, Any

import xarray as xr

from xstrain.coordinates import space_dims
from xstrain.options import choose
from xstrain.registration.base import Method
from xstrain.registration.transforms.wall import WallSpline
from xstrain.release import VERSION
from xstrain.schema import MODALITIES, SEQUENCE_ATTRS, carried, chamber_of
from xstrain.tracking import inputs, methods
from xstrain.tracking.broadcast import TrackingPlan
from xstrain.tracking.dense import DenseMethod, Pairs
from xstrain.tracking.drift import Drift
from xstrain.tracking.presets import WallPreset, preset

if TYPE_CHECKING:
    from xstrain.segmentation.heart import FoundHeart


def track(
    sequence: xr.DataArray,
    anatomy: xr.Dataset | None = None,
    *,
    second: xr.Dataset | xr.DataArray | None = None,
    method: str | DenseMethod | None = None,
    modality: str | None = None,
    drift: Drift = "auto",
    pairs: Pairs = "consecutive",
    mask: xr.DataArray | None = None,
    borders: "bool | FoundHeart" = True,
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
        An anatomy drawn on the opposite phase, usually end-systole, or labels whose `attrs["frame"]` says where.
        The motion is made to agree with the surfaces that were traced; the cavity alone is enough.
    method
        `"wall"`, the default with an anatomy, or `"ggcs"`, `"ggs"`, `"demons"`, `"information"` or `"harp"`;
        or a `xstrain.registration.Method` of your own parts.
    modality
        `"echo"`, `"tagged"` or `"cine"`, if the sequence's attribute is absent or wrong.
    drift
        Whether to close the trajectories, as is right for whole heartbeats only. `"auto"` decides from the
        motion. The result's `whole_cycle` records what was done.
    pairs
        `"consecutive"` composes the steps between neighbours; `"direct"` registers each frame to the reference.
    mask
        False where the images must not be used, on the sequence's grid.
    borders
        Whether the wall method also follows the borders that the networks see, in apical echo and 2-D cine, and checks
        the tracing against them. Pass what `segmentation.find_heart` gave for this sequence to use that, as for a
        model of your own.
    **options
        The named method's settings, in mm. Those of `"wall"` are `metric`, `stiffness`, `knots`, `bulk`, `inner`,
        `outer`, `trabeculae` and `clutter`. The others' are those of the function of that name in
        `xstrain.registration`.

    Returns
    -------
    The anatomy's variables, with `displacement` (time, [z], y, x, component), `quality`, `frame_quality`, `measured`
    and `whole_cycle`; from the wall method also `uncertainty`, `beat_by_beat`, `border_weight`, `tracing_offset`,
    `mistraced`, `saturation` and `compression`; and from the iterative dense ones `convergence`.

    Examples
    --------
    >>> phantom = xstrain.phantom.simulate("tagged", "sax", frames=6, coverage="systole")
    >>> motion = phantom.sequence.strain.track(phantom.anatomy)
    >>> motion["displacement"].dims
    ('time', 'y', 'x', 'component')
    """
    sequence = inputs.checked_sequence(sequence)
    modality = inputs.checked_modality(sequence, modality)
    if drift not in ("auto", True, False):
        raise ValueError(f"drift must be 'auto', True or False, not {drift!r}.")
    drift = drift if drift == "auto" else bool(drift)
    if anatomy is not None:
        anatomy = inputs.checked_anatomy(anatomy, sequence)
    second = None if second is None else inputs.checked_second(second, anatomy, sequence)
    if mask is not None:
        mask = inputs.checked_mask(mask, sequence)
    choose("pairs", pairs, ("consecutive", "direct"))
    method = method or (MODALITIES[modality].dense_method if anatomy is None else "wall")
    settings = _settings(method, options, modality, anatomy)
    if pairs == "direct" and isinstance(settings, WallPreset):
        raise ValueError(f"The method 'wall' only registers consecutive pairs. For {pairs=}, name another method.")
    if pairs == "direct" and drift is True:
        raise ValueError("With pairs='direct' no drift builds up, so there is none to remove. Leave out drift=True.")

    borders = (
        inputs.checked_borders(borders, sequence, anatomy, modality) if isinstance(settings, WallPreset) else False
    )

    plan = TrackingPlan(settings, MODALITIES[modality], drift, pairs, borders)
    motion = plan.broadcast(sequence, anatomy, second, mask)
    times, traced = sequence.coords.variables["time"].values, None if second is None else second.attrs["frame"]
    motion.attrs |= carried(sequence, SEQUENCE_ATTRS)
    motion.attrs |= {
        "modality": modality,
        "method": method if isinstance(method, str) else "custom",
        "settings": json.dumps(
            {"drift": drift, "pairs": pairs, "second": traced, "borders": bool(borders), **methods.described(settings)}
        ),
        "reference_time": float(times[motion.attrs["frame"]]),
        "duration": float(times[-1] - times[0]),
        "xstrain_version": VERSION,
    }
    return motion


def _settings(
    method: str | DenseMethod, options: dict[str, Any], modality: str, anatomy: xr.Dataset | None
) -> WallPreset | DenseMethod:
    """A method's name or object as what a tracker takes."""
    if not isinstance(method, str | DenseMethod):
        raise TypeError(f"method must be a name or a Method, not {method!r}. A metric alone goes in metric=.")
    if options and not isinstance(method, str):
        raise TypeError(f"A method that is an object holds its own settings. Leave out {', '.join(options)}.")
    if method != "wall" and not (isinstance(method, Method) and isinstance(method.transform, WallSpline)):
        return methods.dense_method(method, options) if isinstance(method, str) else method
    if anatomy is None:
        raise ValueError("The method 'wall' needs an anatomy. Pass one, or leave out method=.")
    settings = preset(modality, len(space_dims(anatomy)), chamber_of(anatomy), options)
    return settings.using(method) if isinstance(method, Method) else settings
