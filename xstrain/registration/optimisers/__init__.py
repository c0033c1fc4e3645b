"""Optimisers: how the sum of a metric and its regularisers is minimised."""
