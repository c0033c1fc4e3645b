"""One patient's exam: sort its series, measure the best of each view, and combine them into one row."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
