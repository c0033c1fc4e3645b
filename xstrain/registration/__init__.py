"""Image registration on arrays in mm. A `Method` joins a metric, a transform, regularisers and an optimiser."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
