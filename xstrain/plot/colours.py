"""The colours that every picture shares, and the reach of their scales."""

import numpy as np
from matplotlib import colormaps

# Okabe and Ito's colours, which stay distinct under each kind of colour blindness.
BLUE, ORANGE, GREEN, PINK, SKY, RED = PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
YELLOW, INK, GREY = "#F0E442", "#222222", "#A6A6A6"
SIGNED = "RdBu"  # shortening is red, as on scanners
ORDERED = "viridis"
DARK = 0.6  # the share of a colour scale at which the numbers on it change between black and white


def centred(values: np.ndarray, limit: float | None, least: float, percentile: float = 100) -> tuple[float, float]:
    """Limits either side of zero that hold the values and reach `least`, rounded up to a tidy number."""
    if limit is None:
        sizes = np.abs(values[np.isfinite(values)])
        largest = max(float(np.percentile(sizes, percentile)) if sizes.size else 0, least)
        step = 10 ** np.floor(np.log10(largest)) / 2
        limit = float(np.ceil(largest / step) * step)
    if not 0 < limit < np.inf:
        raise ValueError(f"limit is how far the colours reach either side of zero, so it is positive, not {limit!r}.")
    return -limit, limit


def signed(values: np.ndarray, limit: float) -> np.ndarray:
    """Values on the signed scale, as RGBA bytes. NaN is transparent."""
    return colormaps[SIGNED](0.5 + values / (2 * limit), bytes=True)


def ramp(limit: float) -> dict[str, object]:
    """The signed scale, as a page's colour bar needs it."""
    return {"limit": f"{limit:g}", "colours": [css(colour) for colour in signed(np.linspace(-1, 1, 11), 1)]}


def css(colour: np.ndarray) -> str:
    """RGBA bytes as a page writes them."""
    return "#" + bytes(colour[:3]).hex()
