"""The default method's settings for each kind of image. Lengths are in mm."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from xstrain.kernels.patches import Noise
from xstrain.registration.shell.pictures import Level
from xstrain.registration.shell.prior import Prior
from xstrain.tracking.trust import Doubt

LIMITS = {
    "stiffness": (0.5, 20),
    "knots": (6, 40),
    "bulk": (0, 20),
    "inner": (-2, 20),
    "outer": (-2, 6),
    "trabeculae": (0, 20),
    "clutter": (0, 20),
}


@dataclass(frozen=True)
class Settings:
    levels: tuple[Level, ...]
    prior: Prior
    noise: Noise
    inner: float  # the images count from this far inside the endocardium,
    outer: float  # to this far outside the epicardium,
    base: float  # and ever less to this far past the base
    doubt: Doubt  # from tests/benchmarks/trust.py --calibrate
    trabeculae: float = 0  # how far inside the endocardium the images count, where they show tissue and not blood
    clutter: float = 0  # the breadth over which a pattern that stands still is pooled and discounted; 0 to keep it
    chance: float = 0.05  # the correlation that the fit finds in pure noise
    rounds: int = 6  # the most that a scan takes. Tags get one, or it would settle on the next tag along.
    stride: float = 0  # more frames that the fine levels span for each mm of slice thickness, which hides small steps


PRESETS = {
    ("echo", 2): Settings(
        levels=(
            Level(2.5, 2.5, 1, iterations=2, gradients=2),
            Level(1, 1, 3),
            Level(0.36, 0.24, 10, gradients=4, typical=0.85),
        ),
        prior=Prior(12, 3, along=(14, 12, 16), across=(0.03, 5, 0.05), bulk=2.3, unseen=1, link=0.3),
        noise=Noise(offset=0.5, slip=0.18, floor=0.03),
        inner=2,
        outer=0.5,
        base=14,
        trabeculae=10,
        clutter=5,
        doubt=Doubt(
            noise=(3.0, 0.65), size=(0.15, 0.036), contrast=(0.25, 0.37), revision=(0.15, 0.13), gap=(0.46, 0.34)
        ),
    ),
    ("echo", 3): Settings(
        levels=(Level(2.4, 2.4, 1, iterations=2), Level(1.2, 1.1, 3, iterations=2), Level(0.7, 0.45, 6, gradients=4)),
        prior=Prior(12, 2.8, along=(8, 8, 10), across=(0.05, 2, 0.05), bulk=5, link=1),
        noise=Noise(offset=0.25, slip=0.4, floor=0.03),
        inner=2,
        outer=-1,
        base=7,
        clutter=5,
        doubt=Doubt(
            noise=(0.013, 0.36), size=(0.094, 0.036), contrast=(0.28, 0.6), revision=(0.081, 0.0), gap=(0.29, 0.3)
        ),
    ),
    ("tagged", 2): Settings(
        levels=(Level(1.5, 1, 2), Level(0.8, 0.7, 3)),
        prior=Prior(9, 3, along=(1, 15, 12), across=(0.2, 10, 0.1), unseen=1),
        noise=Noise(offset=1.0, gain=1.0, slip=0.4),
        inner=0,
        outer=-1.3,
        base=5,
        clutter=1.5,
        chance=0.35,
        rounds=1,
        doubt=Doubt(
            noise=(6.2, 1.6), size=(0.084, 0.015), contrast=(0.0, 0.081), revision=(0.59, 0.72), gap=(0.32, 0.34)
        ),
    ),
    ("tagged", 3): Settings(
        levels=(Level(1.5, 1, 3), Level(1, 0.7, 4)),
        prior=Prior(12, 2.5, along=(4, 10, 10), across=(0.05, 2, 0.05), bulk=5, link=1),
        noise=Noise(offset=1.0, gain=1.0, slip=0.4),
        inner=0,
        outer=-1.5,
        base=5,
        chance=0.35,
        rounds=1,
        doubt=Doubt(
            noise=(0.039, 0.43), size=(0.084, 0.017), contrast=(0.0, 0.23), revision=(0.0, 0.45), gap=(0.28, 0.35)
        ),
    ),
    ("cine", 2): Settings(
        levels=(Level(2.4, 2.4, 2, gradients=4), Level(1, 0.7, 4, gradients=4)),
        prior=Prior(12, 5, along=(1, 5, 1), across=(0.3, 1, 0.2), bulk=3, unseen=1, texture=0.1),
        noise=Noise(offset=0.4, slip=0.3, floor=0.3),
        inner=8,
        outer=0.5,
        base=10,
        doubt=Doubt(
            noise=(6.2, 3.1), size=(0.013, 0.046), contrast=(0.44, 0.29), revision=(0.28, 0.26), gap=(0.34, 0.29)
        ),
    ),
    ("cine", 3): Settings(
        levels=(
            Level(2, 1.4, 2, iterations=2, gradients=8),
            Level(1.5, 0.8, 3, iterations=5, gradients=6),
            Level(1.2, 0.8, 3, iterations=10, in_plane=True),
        ),
        prior=Prior(14, 6, along=(4, 4, 15), across=(0.04, 8, 0.2), bulk=6, link=0.45),
        noise=Noise(offset=1.0, slip=1.0),
        inner=20,
        outer=-2,
        base=20,
        stride=0.25,
        doubt=Doubt(
            noise=(0.14, 16.0), size=(0.19, 0.046), contrast=(0.79, 1.2), revision=(0.29, 0.37), gap=(0.52, 0.77)
        ),
    ),
}


def preset(modality: str, axes: int, chamber: str, options: dict[str, Any]) -> Settings:
    """The settings for a kind of image, with the user's changes."""
    settings = PRESETS[modality, axes]
    if chamber == "la":  # its wall is smooth inside
        settings = replace(settings, trabeculae=0)
    for name, value in options.items():
        if name not in LIMITS:
            raise TypeError(f"The method 'wall' has no setting {name!r}; it has {', '.join(LIMITS)}.")
        low, high = LIMITS[name]
        if not (isinstance(value, Real) and low <= float(value) <= high):
            raise ValueError(f"{name} must be from {low} to {high} mm, not {value!r}.")
        change: dict[str, Any] = {name: float(value)}
        settings = replace(
            settings, **(change if hasattr(settings, name) else {"prior": replace(settings.prior, **change)})
        )
    return settings
