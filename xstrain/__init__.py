"""Myocardial motion and strain from echocardiography and cardiac MRI.

Importing the package registers the `.strain` accessor. Everything else, listed in
`__init__.pyi`, loads on first use.
"""

import lazy_loader

from xstrain import accessor as accessor
from xstrain.release import VERSION

__version__ = VERSION
from xstrain.notebook import show_notes_in_full as _show_notes_in_full

_show_notes_in_full()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
