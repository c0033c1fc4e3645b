"""Displacement fields for ITK and 3D Slicer."""

from pathlib import Path

import numpy as np
import xarray as xr

from xstrain.coordinates import require_calibrated, volume_grid
from xstrain.io.alignment import pose
from xstrain.io.atomic import drafts
from xstrain.io.exports import one_motion, vectors
from xstrain.io.formats import Source
from xstrain.io.scan import needing

ENDINGS = (".nrrd", ".mha", ".nii", ".nii.gz")


def to_itk(
    motion: xr.Dataset, path: Source, *, frame: int | None = None, flat: bool = False, overwrite: bool = False
) -> list[Path]:
    """Write displacement fields in LPS mm, placed over the file that the sequence came from.

    As an ITK transform, a field takes points of the reference frame to its own frame. Resampling that frame through
    it therefore gives the reference frame.

    Parameters
    ----------
    motion
        One subject's, with a spacing in mm.
    path
        Ending in .nrrd, .mha, .nii or .nii.gz. Each frame's index is added to the name: `field_007.nrrd`.
    frame
        The index of the only frame to write, to `path` itself.
    flat
        Write 2-D fields, for 2-D ITK images. Otherwise a slice is written as a thin volume, as 3D Slicer needs.
    overwrite
        Whether to replace files that are there.

    Returns
    -------
    list of pathlib.Path
        The files, in the order of the frames.

    Examples
    --------
    >>> motion = xstrain.phantom.simulate("cine", "sax", frames=2).motion
    >>> [path.name for path in to_itk(motion, "field.nrrd")]
    ['field_000.nrrd', 'field_001.nrrd']
    """
    with needing("itk"):
        import SimpleITK as sitk

    path = Path(path).expanduser()
    ending = next((ending for ending in ENDINGS if path.name.endswith(ending)), None)
    if ending is None:
        raise ValueError(f"{path.name} must end in one of {', '.join(ENDINGS)}.")
    motion = one_motion(motion)
    require_calibrated(motion, ("y", "x"), "A displacement field")
    grid, placement, ndim = volume_grid(motion), pose(motion), 2 if flat else 3
    if flat and (grid.shape[0] > 1 or not np.allclose(placement[2, :2], 0)):
        raise ValueError("flat=True needs a single slice that is not tilted in the patient.")
    if frame is None:
        stem = path.name.removesuffix(ending)
        targets = [path.with_name(f"{stem}_{index:03d}{ending}") for index in range(motion.sizes["time"])]
    else:
        motion, targets = motion.isel(time=[frame]), [path]

    with drafts(targets, overwrite) as paths:
        for field, draft in zip(vectors(motion), paths, strict=True):
            turned = (field @ placement[:3, :3].T)[..., :ndim]  # in float64, which ITK's transforms insist on
            image = sitk.GetImageFromArray(turned[0] if flat else turned, isVector=True)
            image.SetSpacing(grid.spacing[::-1][:ndim])
            image.SetOrigin((placement @ [*grid.origin[::-1], 1])[:ndim].tolist())
            image.SetDirection(placement[:ndim, :ndim].ravel().tolist())
            sitk.WriteImage(image, str(draft))
    return targets
