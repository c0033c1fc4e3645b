"""Regularisers: penalties on implausible displacements."""
