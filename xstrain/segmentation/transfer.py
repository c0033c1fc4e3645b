"""The wall of a tagged slice, from the labels of a cine in the same plane."""

import numpy as np
import xarray as xr

from xstrain.coordinates import SPACE, grid_of, require_calibrated, standardised, volume_grid

SAME_PLANE = 6.0  # mm by which the heart may lie off a slice of the cine: half the usual step between slices


def on_tagged(labels: xr.DataArray, tagged: xr.DataArray) -> xr.DataArray:
    """A cine's labels of one frame, on the grid of a tagged slice or stack, by where both lie in the patient."""
    target = standardised(tagged.isel(time=0, tags=0, drop=True, missing_dims="ignore"))
    for images in (labels, target):
        require_calibrated(images, SPACE[1:], "Taking a wall from a cine")
    poses = [images.attrs.get("patient_affine") for images in (labels, target)]
    if (poses[0] is None) != (poses[1] is None):
        raise ValueError(
            "Only one of the cine and the tagged images says where it lies in the patient. Open both from DICOM."
        )
    matrix = np.eye(4) if poses[0] is None else np.linalg.solve(*(np.asarray(pose).reshape(4, 4) for pose in poses))
    nodes = np.stack(np.meshgrid(_heights(target), *grid_of(target, SPACE[1:]).axes(), indexing="ij"), axis=-1)
    z, y, x = np.moveaxis(nodes[..., ::-1] @ matrix[:3, :3].T + matrix[:3, 3], -1, 0)[::-1]
    heights, plane = _heights(labels), grid_of(labels, SPACE[1:])
    slices = np.abs(z[..., None] - heights).argmin(axis=-1)
    pixels = np.rint(plane.index(np.stack([y, x], axis=-1))).astype(int)
    inside = ((pixels >= 0) & (pixels < plane.shape)).all(axis=-1)
    values = np.zeros(z.shape, np.uint8)
    values[inside] = labels.values.reshape(-1, *plane.shape)[slices[inside], *pixels[inside].T]
    off = np.abs(z - heights[slices])[values > 0]
    if abs(matrix[2, 2]) < np.cos(np.radians(10)) or not len(off) or off.max() > SAME_PLANE:
        raise ValueError("The cine does not show the heart in the plane of the tagged images. Choose one that does.")
    return xr.DataArray(values.reshape(target.shape), target.coords, target.dims, attrs=target.attrs)


def _heights(images: xr.DataArray) -> np.ndarray:
    return volume_grid(images).axes()[0]
