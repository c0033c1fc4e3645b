"""Tracings from other programs: DICOM SEG and RTSTRUCT, 3D Slicer's segmentations and markups, and cvi42."""
