"""The statistics of ultrasound speckle, after Curiale et al., Med Image Anal 24:90, 2015."""
