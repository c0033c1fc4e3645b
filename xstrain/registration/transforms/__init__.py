"""Transforms: the spaces in which a displacement is sought."""
