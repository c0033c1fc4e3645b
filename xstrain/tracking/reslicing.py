"""Carry labels from the series that they were drawn on to another of the same exam, such as from cine to tags."""

import numpy as np
import xarray as xr

from xstrain.coordinates import SPACE, require_calibrated, standardised, volume_grid
from xstrain.grid import as_float32
from xstrain.registration import correlation
from xstrain.schema import POSE_ATTRS, carried
from xstrain.tracking.warping import are_labels, laid_out_like, resampled_labels

THICKNESS = 8.0  # mm that a lone slice is taken to stand for
TILT = 10.0  # degrees by which another series may lean from a lone slice


def transfer(labels: xr.DataArray, onto: xr.DataArray) -> xr.DataArray:
    """Labels on the grid of the sequence `onto`, at the same places in the patient, and 0 beyond their own grid.

    Either both have a `patient_affine`, or neither has and their coordinates are shared. Labels with `time` give
    their nearest frame to each frame of `onto`. Movement of the patient between the two series is not corrected.

    Parameters
    ----------
    labels
        Whole numbers, on a calibrated grid.
    onto
        Another series of the same exam.

    Returns
    -------
    The labels, with the spatial dims and coordinates of `onto`.

    Examples
    --------
    >>> cine, tags = (xstrain.phantom.simulate(modality, "sax", frames=2) for modality in ("cine", "tagged"))
    >>> cine.labels.strain.transfer(tags.sequence).shape == tags.labels.shape
    True
    """
    source, target = standardised(labels).fillna(0), standardised(onto)
    if extra := [dim for dim in source.dims if dim not in ("time", *SPACE)]:
        raise ValueError(f"Labels are transferred one exam at a time, but these have dims {extra}.")
    if not are_labels(source, "auto"):
        raise ValueError(
            "Expected labels: a few whole numbers. The sequence goes second: labels.strain.transfer(onto)."
        )
    for subject in (source, target):
        require_calibrated(subject, [dim for dim in SPACE if dim in subject.dims], "Transferring labels")
    if ("patient_affine" in labels.attrs) != ("patient_affine" in onto.attrs):
        raise ValueError(
            "Only one of the labels and the sequence has a patient_affine, so they cannot be related. Open the labels "
            "with open_labels(path, like=cine), or drop the attribute if the two share their coordinates."
        )
    own, wanted = volume_grid(source, THICKNESS), volume_grid(target, THICKNESS)
    matrix = np.linalg.inv(_pose(labels)) @ _pose(onto)
    if own.shape[0] == 1 and abs(matrix[2, 2]) < np.cos(np.radians(TILT)):
        raise ValueError("The sequence cuts across the one slice that was labelled. Label the same view, or a stack.")
    nodes = wanted.nodes()
    field = as_float32((nodes[..., ::-1] @ matrix[:3, :3].T + matrix[:3, 3])[..., ::-1] - nodes)
    inside = correlation.visible(own, np.ones(own.shape), wanted, field) >= 0.5

    dims = [dim for dim in SPACE if dim in target.dims]
    coords = {name: c for name, c in target.coords.variables.items() if name in SPACE}
    if "time" in source.dims:
        if "time" in target.dims:
            for subject in (source, target):
                require_calibrated(subject, ["time"], "Matching the frames of two series")
            source = source.sel(time=target["time"].values, method="nearest").assign_coords(
                time=target["time"].variable
            )
        dims, coords = ["time", *dims], coords | {"time": source["time"].variable}
    frames = [resampled_labels(own, f, field, wanted) * inside for f in source.values.reshape(-1, *own.shape)]
    if not np.any(frames):
        raise ValueError("No label lies on the sequence's slices. Are the two from one exam, at the same level?")
    values = np.reshape(frames, [len(coords[dim]) for dim in dims])
    attrs = carried(onto, POSE_ATTRS)
    return laid_out_like(xr.DataArray(values, coords, dims, labels.name, attrs), onto)


def _pose(subject: xr.DataArray) -> np.ndarray:
    return np.reshape(subject.attrs.get("patient_affine", np.eye(4)), (4, 4))
