"""Join a shell's last frame to its first, if the loop is whole, and take out the drift that then shows."""

from typing import NamedTuple

import numpy as np

from xstrain.registration.shell.fit import Shell, Step
from xstrain.registration.shell.pictures import Picture
from xstrain.tracking import cycle

_TINY = 1e-6


class Path(NamedTuple):
    """The shell's coefficients (time, unknown), and the drift that was taken out of them, if any."""

    coefficients: np.ndarray
    gap: np.ndarray | None


def closed(
    shell: Shell, path: np.ndarray, fits: list[Step], ends: list[list[Picture]], drift: cycle.Drift, shares: np.ndarray
) -> Path:
    """`fits` are the steps that made the path, and `ends` the pictures of the last frame and the first."""
    if drift is False:
        return Path(path, None)
    usual = sum((fit.support for fit in fits), np.zeros_like(shell.wall)) / len(fits)
    say = np.sqrt(shell.wall) * usual**2  # wall that was hardly seen drifts, and tells nothing of the beat

    def places(coefficients: np.ndarray) -> np.ndarray:
        return (shell.pose(coefficients)[0] * say).T

    points = np.array([places(coefficients) for coefficients in path])
    returns = cycle.returns(points)
    if drift is not True and not returns:
        return Path(path, None)
    last, first = ends
    seam = shell.register(last, first, path[-1], path[0] - path[-1], slice(None))
    if drift is not True and not cycle.is_whole(points, places(path[-1] + seam.coefficients) - points[-1]):
        return Path(path, None)

    # Speckle changes from beat to beat. The worse the seam matches, the more the steps beside it stand in for it.
    belief = min(float(shell.wall @ seam.support / (shell.wall @ usual + _TINY)), 1) ** 2 if returns else 1
    beside = (path[1] - path[0] + path[-1] - path[-2]) / 2
    gap = path[-1] + belief * seam.coefficients + (1 - belief) * beside - path[0]
    return Path(path - np.outer(shares, gap).astype(np.float32), gap)
