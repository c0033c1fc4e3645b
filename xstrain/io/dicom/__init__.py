"""DICOM: ultrasound loops, MR series in files or folders, and tracings on them."""

from xstrain.io.scan import needing

with needing("dicom"):
    from xstrain.io.dicom.series import search

__all__ = ["search"]
