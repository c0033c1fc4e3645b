"""Pictures, which are HoloViews objects; the viewer, for an exam or a cohort; and the files that they are saved as."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
