"""Find the heart without a tracing: its view, end-diastole, wall and landmarks."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
