"""The heart's deformation, as a map and its inverse that keep the muscle's volume exactly.

Points are (..., 3) in the heart's frame: the first axis points to the anterior insertion, the third
runs from the base to the apex, and angles grow counter-clockwise seen from the apex.

In prolate spheroidal coordinates the endocardium is one `shell`, `level` runs from 0 at the base to 1
at the apex, and a volume is focus³ (shell² − level²) d(shell) d(level) d(angle). The endocardium is
told where to go. Every other shell follows by keeping the volume between the two, so thickening is a
consequence, as it is in life. Last, planes turn about the long axis.
"""

from dataclasses import dataclass

import numpy as np

from xstrain.phantom.heart import Heart, Lesion, ramp

SEPTUM = np.pi / 3
STILL_HEIGHT = 0.4  # the level that does not turn
_LEVELS = np.linspace(-1, 1, 2001)


@dataclass(frozen=True)
class _Region:
    """A departure from uniform contraction: a profile along the wall, and the slide that it adds up to."""

    profile: np.ndarray
    slide: np.ndarray
    slope: np.ndarray

    @classmethod
    def of(cls, profile: np.ndarray) -> "_Region":
        profile = profile * ramp(_LEVELS, 1, 0.8)  # every angle meets at the apex
        beyond = np.cumsum((profile[1:] + profile[:-1])[::-1] / 2 * np.diff(_LEVELS))[::-1]
        slide = np.append(beyond, 0) * ramp(_LEVELS, -1, -0.15)
        return cls(profile * ramp(_LEVELS, -1, -0.15), slide, np.gradient(slide, _LEVELS))


class VentricleDeformation:
    """From end-diastole to one instant."""

    def __init__(self, heart: Heart, time: float) -> None:
        self.heart, self.time = heart, time
        self.contraction = float(heart.contraction(time, heart.delay / 2))
        self.length = heart.length * (1 - heart.longitudinal * self.contraction)
        radius = heart.radius * (1 - heart.circumferential * self.contraction)
        self.rest_focus, self.focus = (heart.length**2 - heart.radius**2) ** 0.5, (self.length**2 - radius**2) ** 0.5
        # The epicardial apex stays by the chest wall, and the base comes to it.
        self.descent = (heart.length - self.length) * (1 - 1.5 * heart.apical_thickness / heart.length)
        # A wider shell is also longer, which already gives part of a region's change of length.
        self.sliding = (
            heart.longitudinal * heart.length - heart.circumferential * heart.radius * radius / self.length
        ) / self.length
        self.regions = [_Region.of(np.ones_like(_LEVELS))] if heart.delay else []
        if heart.lesion:
            self.regions.append(_Region.of(_bump((_LEVELS - heart.lesion.height) / heart.lesion.length)))

    def forward(self, points: np.ndarray) -> np.ndarray:
        """Where the tissue at these end-diastolic positions is now."""
        shell, level, angle = _prolate(points, self.rest_focus)
        excess = self._excess(angle)
        slide, stretch, lining = self._endocardium(level, excess)
        rest, now = self._cavities(level, slide, stretch, lining)
        share = _carried(_volume(shell, level) / _volume(self.heart.length / self.rest_focus, level), rest / now)
        shell = _shell(share * _volume(lining, level + slide), level + slide)
        radial, axial = _cylindrical(shell, level + slide * self._grip(shell), self.focus)
        return _cartesian(radial, angle + self._turn(axial), axial + self.descent)

    def backward(self, points: np.ndarray) -> np.ndarray:
        """Where the tissue now at these positions was at end-diastole."""
        points = points - np.array([0, 0, self.descent], points.dtype)
        shell, target, angle = _prolate(points, self.focus)
        angle = angle - self._turn(points[..., 2])
        excess, grip, level = self._excess(angle), self._grip(shell), target
        for _ in range(3 if self.regions else 0):  # Newton's method
            slide, stretch, _ = self._endocardium(level, excess)
            level = level - (level + grip * slide - target) / (1 + grip * (stretch - 1))
        slide, stretch, lining = self._endocardium(level, excess)
        rest, now = self._cavities(level, slide, stretch, lining)
        share = _carried(_volume(shell, level + slide) / _volume(lining, level + slide), now / rest)
        shell = _shell(share * _volume(self.heart.length / self.rest_focus, level), level)
        radial, axial = _cylindrical(shell, level, self.rest_focus)
        return _cartesian(radial, angle, axial)

    def _excess(self, angle: np.ndarray) -> list[np.ndarray]:
        """How much more than the rest each region contracts, by angle."""
        heart, excess, local = self.heart, [], np.asarray(self.contraction, angle.dtype)
        if heart.delay:
            local = heart.contraction(self.time, heart.delay * (1 - np.cos(angle - SEPTUM)) / 2).astype(angle.dtype)
            excess.append(local - self.contraction)
        if heart.lesion:
            excess.append(-heart.lesion.severity * local * _around(heart.lesion, angle))
        return excess

    def _endocardium(self, level: np.ndarray, excess: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The change of level, the derivative of the new level, and the new shell."""
        slide, stretch, contraction = (np.asarray(value, level.dtype) for value in (0, 1, self.contraction))
        for region, more in zip(self.regions, excess, strict=True):
            slide = slide + self.sliding * more * _lookup(region.slide, level)
            stretch = stretch + self.sliding * more * _lookup(region.slope, level)
            contraction = contraction + more * _lookup(region.profile, level)
        radius = self.heart.radius * (1 - self.heart.circumferential * contraction)
        return slide, stretch, np.sqrt(1 + (radius / self.focus) ** 2)

    def _cavities(
        self, level: np.ndarray, slide: np.ndarray, stretch: np.ndarray, lining: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The blood under a patch of endocardium, at end-diastole and now."""
        rest = self.rest_focus**3 * _volume(self.heart.length / self.rest_focus, level)
        return rest, self.focus**3 * stretch * _volume(lining, level + slide)

    def _grip(self, shell: np.ndarray) -> np.ndarray:
        """The wall slides as one, but on the long axis, where every angle meets, nothing can."""
        narrowest = self.heart.radius * (1 - self.heart.circumferential) / self.focus
        return ramp(shell, 1, (1 + narrowest**2) ** 0.5)

    def _turn(self, axial: np.ndarray) -> np.ndarray:
        per_length = 1.5 * float(np.radians(self.heart.twist)) * self.contraction
        return per_length * (axial / self.length - STILL_HEIGHT)


def lesion_weight(lesion: Lesion, angle: np.ndarray, height: np.ndarray) -> np.ndarray:
    """How much of a lesion's effect is felt, at angles in radians."""
    return _around(lesion, angle) * _bump((height - lesion.height) / lesion.length)


def _around(lesion: Lesion, angle: np.ndarray) -> np.ndarray:
    return _bump(((np.degrees(angle) - lesion.angle + 180) % 360 - 180) / lesion.width)


def _bump(offset: np.ndarray) -> np.ndarray:
    return ramp(np.abs(offset), 0.9, 0.1)


def _lookup(table: np.ndarray, level: np.ndarray) -> np.ndarray:
    position = (level + 1) * ((len(table) - 1) / 2)
    index = position.astype(np.intp).clip(0, len(table) - 2)
    return (table[index] + (position - index) * np.diff(table)[index]).astype(level.dtype)


def _carried(share: np.ndarray, squeeze: np.ndarray) -> np.ndarray:
    """The volume inside a shell as a share of the cavity's, once the cavity is `squeeze` times smaller.

    Muscle keeps its volume. Blood leaves, so inside the cavity a curve with the same slope runs to the axis.
    """
    inside = np.minimum(share, 1)
    return inside / (squeeze - (squeeze - 1) * inside) + squeeze * (share - inside)


def _volume(shell: np.ndarray | float, level: np.ndarray) -> np.ndarray:
    """The integral of shell² − level² from the axis."""
    return (shell - 1) * ((shell * shell + shell + 1) / 3 - level * level)


def _shell(volume: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The inverse of `_volume`: the largest root of a cubic."""
    square = np.maximum(level * level, 1e-8)
    size = np.sqrt(square)
    cosine = 1.5 * (volume + 1 / 3 - square) / (square * size)
    three_roots, one_root = np.arccos(cosine.clip(-1, 1)), np.arccosh(np.maximum(cosine, 1))
    return 2 * size * np.cos(three_roots / 3) * np.cosh(one_root / 3)


def _prolate(points: np.ndarray, focus: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    x, y, z = np.moveaxis(points, -1, 0)
    across = x * x + y * y
    far, near = np.sqrt(across + (z + focus) ** 2), np.sqrt(across + (z - focus) ** 2)
    return (far + near) / (2 * focus), (far - near) / (2 * focus), np.arctan2(y, x)


def _cylindrical(shell: np.ndarray, level: np.ndarray, focus: float) -> tuple[np.ndarray, np.ndarray]:
    return focus * np.sqrt(np.maximum((shell * shell - 1) * (1 - level * level), 0)), focus * shell * level


def _cartesian(radial: np.ndarray, angle: np.ndarray, axial: np.ndarray) -> np.ndarray:
    return np.stack([radial * np.cos(angle), radial * np.sin(angle), axial], axis=-1)
