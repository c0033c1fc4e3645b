"""What a simulated heart is like: its size, how far it contracts, and when."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

EARLY_FILLING = (0.08, 0.5)  # shares of diastole
ATRIAL_KICK = (0.72, 1.0)
MOST_SHORTENING = 0.8  # of the endocardium's circumference: the cavity then all but closes


@dataclass(frozen=True)
class Lesion:
    """A patch of wall that contracts less than the rest. By default it is centred on segment 12."""

    angle: float = 270.0  # degrees from the anterior insertion, through the septum
    height: float = 0.5  # 0 at the base, 1 at the apex
    width: float = 100.0  # degrees over which at least half of the effect is felt
    length: float = 0.5  # likewise, as a share of the long axis
    severity: float = 0.9  # the contraction lost at the centre: 1 is akinetic, and more is dyskinetic

    def __post_init__(self) -> None:
        require_within(self, height=(0, 0.9), width=(40, 180), length=(0.2, 1), severity=(0, 1.5))


@dataclass(frozen=True)
class Heart:
    """Half an ellipsoid of incompressible muscle. Lengths are in mm at end-diastole."""

    radius: float = 25.0  # of the cavity at the base
    length: float = 85.0  # from the base to the endocardial apex
    thickness: float = 9.0  # at the base; the apex has three quarters of it
    circumferential: float = 0.31  # shortening of the endocardium
    longitudinal: float = 0.18  # shortening of the long axis
    twist: float = 12.0  # degrees between the middles of the basal and apical thirds
    rate: float = 60.0  # beats a minute
    systole: float = 0.375  # of a beat
    atrial_share: float = 0.25  # of the filling
    delay: float = 0.0  # seconds by which the lateral wall lags the septum
    lesion: Lesion | None = None
    trabeculae: float = 0.0  # the depth of a lining of muscular ridges in the cavity, whose recesses close in systole
    all_chambers: bool = False  # the left atrium and right ventricle move as in life, and lie wholly in the image

    def __post_init__(self) -> None:
        require_within(self, radius=(2, 60), length=(2 * self.radius, 200), thickness=(0.5, self.radius))
        require_within(
            self, circumferential=(0, MOST_SHORTENING), longitudinal=(0, 0.25), twist=(-30, 30), rate=(20, 700)
        )
        require_within(self, systole=(0.2, 0.6), atrial_share=(0, 1), delay=(0, 0.25 * self.period))
        require_within(self, trabeculae=(0, self.radius / 2))

    @property
    def period(self) -> float:
        """The length of a beat in seconds."""
        return 60 / self.rate

    @property
    def apical_thickness(self) -> float:
        return 0.75 * self.thickness

    @property
    def thin_wall(self) -> float:
        """The thickness of the atria's walls, and of the right ventricle's."""
        return self.thickness / 3

    def contraction(self, time: ArrayLike, lag: ArrayLike = 0.0) -> np.ndarray:
        """From 0 at end-diastole to 1 at end-systole, for muscle that starts `lag` seconds late."""
        late = np.asarray(lag) / self.period
        phase = np.asarray(time) / self.period % 1 - late
        diastole = (phase - self.systole) / (1 - self.systole - late)
        early, atrial = ramp(diastole, *EARLY_FILLING), ramp(diastole, *ATRIAL_KICK)
        # Relaxation starts gently at once, so that each curve has a single peak.
        filled = (1 - self.atrial_share) * (0.9 * early + 0.1 * ramp(diastole, 0, ATRIAL_KICK[0]))
        return ramp(phase, 0, self.systole) - filled - self.atrial_share * atrial


def ramp(value: np.ndarray, start: float, stop: float) -> np.ndarray:
    """A smooth step from 0 at `start` to 1 at `stop`."""
    share = np.clip((value - start) / (stop - start), 0, 1)
    return share * share * (3 - 2 * share)


def require_within(settings: object, **limits: tuple[float, float]) -> None:
    """Refuse settings for which the model means nothing."""
    for name, (low, high) in limits.items():
        if not low <= (value := getattr(settings, name)) <= high:
            raise ValueError(f"{type(settings).__name__}'s {name} must be from {low:g} to {high:g}, not {value!r}.")


HEARTS = {
    "healthy": Heart(),
    "ischemic": Heart(lesion=Lesion()),
    "dyssynchronous": Heart(circumferential=0.25, longitudinal=0.15, twist=6, delay=0.125),
    "dilated": Heart(radius=34, length=95, thickness=8, circumferential=0.12, longitudinal=0.08, twist=4),
}


def named(heart: str | Heart) -> Heart:
    """A heart, or the one that a name stands for."""
    if isinstance(heart, Heart):
        return heart
    if heart not in HEARTS:
        raise ValueError(f"Unknown heart {heart!r}; pass a Heart or one of {', '.join(map(repr, HEARTS))}.")
    return HEARTS[heart]


def random_heart(like: str | Heart = "healthy", seed: int | np.random.Generator = 0) -> Heart:
    """One subject of a cohort: sizes, shortening and timing vary about `like`, and a lesion lies anywhere.

    Parameters
    ----------
    like
        A `Heart`, or the name of one.
    seed
        Fixes the variation.

    Returns
    -------
    Heart
        For `simulate`.

    Examples
    --------
    >>> heart = xstrain.phantom.random_heart("dilated", seed=1)
    >>> 28 < heart.radius < 40
    True
    """
    heart, random = named(like), np.random.default_rng(seed)

    def varied(spread: float) -> float:
        return 1 + spread * float(np.clip(random.standard_normal(), -2, 2))

    size, vigour, speed = varied(0.06), varied(0.07), varied(0.1)
    length = heart.length * size * varied(0.03)
    radius = min(heart.radius * size * varied(0.04), length / 2)
    return replace(
        heart,
        radius=radius,
        length=length,
        thickness=min(heart.thickness * size * varied(0.08), radius),
        circumferential=min(heart.circumferential * vigour * varied(0.04), MOST_SHORTENING),
        longitudinal=min(heart.longitudinal * vigour * varied(0.05), 0.25),
        twist=heart.twist * varied(0.2),
        trabeculae=min(heart.trabeculae, radius / 2),
        rate=heart.rate * speed,
        systole=heart.systole * speed**0.5,  # a faster beat shortens diastole most
        atrial_share=heart.atrial_share * varied(0.2),
        delay=min(heart.delay * varied(0.15), 0.249 * heart.period) / speed,
        lesion=heart.lesion and replace(heart.lesion, angle=random.uniform(0, 360), height=random.uniform(0.25, 0.7)),
    )
