"""The fitted weights of the uncertainty. Written by `python tests/benchmarks/trust.py --calibrate`; do not edit."""

from xstrain.tracking.uncertainty import ErrorWeights, UncertaintyModel

UNCERTAINTY = {
    ("echo", 2): UncertaintyModel(
        radial=ErrorWeights(noise=3.0, size=0.15, contrast=0.25, revision=0.15, drift=0.46),
        tangential=ErrorWeights(noise=0.65, size=0.036, contrast=0.37, revision=0.13, drift=0.34),
    ),
    ("echo", 3): UncertaintyModel(
        radial=ErrorWeights(noise=0.013, size=0.094, contrast=0.28, revision=0.081, drift=0.29),
        tangential=ErrorWeights(noise=0.36, size=0.036, contrast=0.6, revision=0.0, drift=0.3),
    ),
    ("tagged", 2): UncertaintyModel(
        radial=ErrorWeights(noise=6.2, size=0.084, contrast=0.0, revision=0.59, drift=0.32),
        tangential=ErrorWeights(noise=1.6, size=0.015, contrast=0.081, revision=0.72, drift=0.34),
    ),
    ("tagged", 3): UncertaintyModel(
        radial=ErrorWeights(noise=0.039, size=0.084, contrast=0.0, revision=0.0, drift=0.28),
        tangential=ErrorWeights(noise=0.43, size=0.017, contrast=0.23, revision=0.45, drift=0.35),
    ),
    ("cine", 2): UncertaintyModel(
        radial=ErrorWeights(noise=6.2, size=0.013, contrast=0.44, revision=0.28, drift=0.34),
        tangential=ErrorWeights(noise=3.1, size=0.046, contrast=0.29, revision=0.26, drift=0.29),
    ),
    ("cine", 3): UncertaintyModel(
        radial=ErrorWeights(noise=0.14, size=0.19, contrast=0.79, revision=0.29, drift=0.52),
        tangential=ErrorWeights(noise=16.0, size=0.046, contrast=1.2, revision=0.37, drift=0.77),
    ),
}
