"""What ITK and 3D Slicer keep of the file that they converted, in a MetaImage or NRRD header."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from xstrain.io.scan import Scan, by_dcm2niix

MODALITY, FRAME_TIME, FRAMES = "0008|0060", "0018|1063", "0028|0008"


def with_notes(scan: Scan, fields: Mapping[str, Any]) -> Scan:
    """The scan, without a repetition time for its clock, and with the frames of a DICOM loop as frames."""
    if by_dcm2niix(fields.get("ITK_FileNotes", "")):
        return replace(scan, steps={dim: step for dim, step in scan.steps.items() if dim != "time"}, times=None)
    if fields.get(MODALITY) != "US":
        return scan
    scan = replace(scan, modality="echo")
    if scan.dims != ("z", "y", "x") or fields.get(FRAMES) != str(scan.shape[0]):
        return scan
    step = float(fields.get(FRAME_TIME) or 0) / 1000
    steps = {dim: scan.steps[dim] for dim in "yx" if dim in scan.steps}
    return replace(scan, dims=("time", "y", "x"), steps=steps, times=np.arange(scan.shape[0]) * step if step else None)
