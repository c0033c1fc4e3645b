from .automatic import anatomy as anatomy
from .automatic import delineate as delineate
from .finding import NoHeartError as NoHeartError
from .finding import Recognition as Recognition
from .finding import find_heart as find_heart
from .finding import recognise as recognise
