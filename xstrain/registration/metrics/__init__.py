"""Similarity metrics: how far two aligned frames differ."""
