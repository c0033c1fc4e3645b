from . import cohort as cohort
from . import exam as exam
from . import geometry as geometry
from . import io as io
from . import measures as measures
from . import phantom as phantom
from . import plot as plot
from . import population as population
from . import registration as registration
from . import segmentation as segmentation
from . import tracking as tracking
from .exam import analyse as analyse
from .geometry import anatomy as anatomy
from .io import open_labels as open_labels
from .io import open_sequence as open_sequence

__version__: str
