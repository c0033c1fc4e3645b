"""The border term: draw the tracked wall towards the borders that a network sees.

Texture tracking is steady from frame to frame, but its errors add up, and it reads too little shortening. A network
errs afresh on each frame, and with little bias. So the wall is fitted to the network's borders on some frames, those
corrections are smoothed over the beat, and the track takes the share of them that its own errors warrant.

Only the borders' motion is used. Whatever lies between them and the tracing on the reference frame is kept.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from xstrain.grid import as_float32
from xstrain.registration.metrics.surface import SurfaceDistance
from xstrain.registration.optimisers.gauss_newton import WallSolver
from xstrain.registration.regularisers.strain import StrainGradient
from xstrain.tracking.correction import Face, WallBoundary, nearest_of_face
from xstrain.tracking.image_faults import ImageFaults
from xstrain.tracking.region import ACROSS, ALONG, WallRegion

if TYPE_CHECKING:
    from xstrain.segmentation.outlines import Outline

SHARP = 4.0  # mm: the width of a border that counts half
INSIDE_HINGE, BESIDE_BASE = 4.0, 5.0  # mm into the cavity at which the valve is followed; of wall left out beside it
VALVE_SHARE = 0.15  # of the weight of the two surfaces together
SMOOTHING, _BINS = 0.25, 4  # of a contraction, over which corrections are averaged; and the bins in each such span
OUTLIER = 5.0  # mm from the track at which a border counts half
SMOOTHEST = StrainGradient(4.0, ALONG, ACROSS)
ITERATIONS, CG_ITERATIONS = 2, 12
PERSISTENCE = 0.8  # the share of one outlined frame's correction that the next starts from
FLICKER = 0.7  # outlined frames over which the network's noise is smoothed
KNOWN = (0.75, 0.85)  # the network's confidence, from images that it does not know to those that it does
USUAL_OFFSET = 2.0  # mm by which two tracings of one endocardium differ on average
DISAGREEMENT = 0.6  # of a correction of global strain: its own standard deviation
MISPLACED = 3.5  # mm. A tracing of which two thirds lie farther from the network's is not of this wall,
BETTER_FIT = 0.6  # and nor is one whose gap falls to this share at the opposite phase
_TINY = 1e-6


@dataclass(frozen=True)
class BorderTerm:
    """The term's settings for one kind of image. Lengths are in mm."""

    weight: float  # the largest share of the correction that is taken
    error: tuple[float, float]  # points of radial strain and of strain along the wall, by which patients' values miss
    # The weight grows over this range of the track's revision. Where coarse structure and fine speckle moved as
    # one, they followed the tissue better than any border can.
    revision: tuple[float, float] = (-1.0, 0.0)
    vouches: float = 0.0  # the quality that the borders give at full weight, where they alone fix the wall's strain
    noise: float = 0.0  # a correction no larger than this is the network's own error
    textureless: bool = False  # the borders then also time the contraction, and place the layers between them

    def despite(self, faults: ImageFaults) -> "BorderTerm":
        """Compression holds the speckle still and leaves the borders, which then have more of the say."""
        spoilt, (low, high) = faults.compression, self.revision
        return replace(
            self, weight=self.weight + spoilt * (1 - self.weight), revision=(low - spoilt * high, high - spoilt * high)
        )


TERMS = {  # by modality, and whether the wall is a ring
    ("echo", False): BorderTerm(0.6, error=(10, 1.8), revision=(0.7, 1.1)),
    ("cine", True): BorderTerm(1.0, error=(8, 1.5), vouches=0.63, noise=0.4, textureless=True),
    ("cine", False): BorderTerm(0.6, error=(10, 1.8), noise=1.0),
}


class BorderFit(NamedTuple):
    """What the term makes of one slice."""

    change: np.ndarray  # (time, unknown): to add to the spline's coefficients
    weight: float  # the share of the whole correction that this is
    offset: float  # the mean distance from the traced endocardium to the network's, or NaN if that is unsure
    mistraced: bool
    support: float  # the quality that the borders give; also the share of the texture's errors that they take away
    error: np.ndarray  # (direction): the part of the uncertainty that patients' images and tracings bring
    fix_layers: bool

    def deviation(self, correction: np.ndarray) -> np.ndarray:
        """What to add to the uncertainty in quadrature, given the points by which `change` moved global strain.

        Heavy compression and saturation hide motion from the texture and not from the borders, so the two disagree.
        """
        return np.hypot(self.error, DISAGREEMENT * correction)


class BorderPoints(NamedTuple):
    """Points of the traced wall, the outward normal of each, its share of the weight, and its `Face`."""

    points: np.ndarray
    normals: np.ndarray
    weights: np.ndarray
    faces: np.ndarray

    @classmethod
    def of(cls, region: WallRegion, ring: bool) -> "BorderPoints":
        """The valve is followed just inside the hinges, since a wall's cut end is no border in the image."""
        grid, (points, inwards, faces) = region.grid, WallBoundary.of(region)
        normals, sides, base = (
            grid.sample(region.normals, points),
            faces != Face.BASE,
            (faces == Face.BASE) & (not ring),
        )
        if base.any():
            sides &= grid.sample(region.past_base, points) < -BESIDE_BASE
            points = points - (base * (grid.sample(region.endocardium, points) + INSIDE_HINGE))[:, None] * normals
            normals[base] = -inwards[base].sum(axis=0) / np.linalg.norm(inwards[base].sum(axis=0))
        weights = sides / max(sides.sum(), 1) + VALVE_SHARE * base / max(base.sum(), 1)
        return cls(*(part[weights > 0] for part in (points, normals, weights / weights.sum(), faces)))

    def outwards(self, positions: np.ndarray) -> np.ndarray:
        """How far the points have moved along their normals."""
        return ((positions - self.points) * self.normals).sum(axis=-1)


class SeenBorders:
    """One frame's borders in the mm of an adult heart, ready for closest-point queries."""

    def __init__(self, outline: "Outline", scale: float) -> None:
        borders = outline.endocardium, outline.epicardium, outline.valve  # in the order of `Face`
        points, normals, widths = (np.concatenate(part) for part in zip(*borders, strict=True))
        faces = np.repeat(list(Face), [len(border.points) for border in borders])
        self._seen, self._sharpness = (
            WallBoundary(points / scale, normals, faces),
            1 / (1 + (widths / scale / SHARP) ** 2),
        )
        self._nearest = nearest_of_face(self._seen)

    def match(self, positions: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """How far out the nearest border of the same face lies, its normal, and from 0 to 1 how sharp it is."""
        if not len(self._sharpness):
            return np.zeros(len(faces)), np.zeros_like(positions), np.zeros(len(faces))
        nearest = self._nearest(positions, faces)
        points, normals, found = (part[nearest] for part in self._seen)
        same = found == faces
        return ((points - positions) * normals).sum(axis=1) * same, normals, self._sharpness[nearest] * same


def fit_borders(
    term: BorderTerm,
    solver: WallSolver,
    border: BorderPoints,
    path: np.ndarray,
    revisions: np.ndarray,
    outlines: "list[Outline]",
    reference: int,
    scale: float,
) -> BorderFit:
    """The correction of coefficients (time, unknown). `revisions` are those, less the coarse pyramid levels' own."""
    known = _ramp(np.median([each.confidence for each in outlines]), KNOWN)
    at_rest = [each for each in outlines if each.frame == reference]  # by each look
    moved = [each for each in outlines if each.frame != reference and each.confidence > KNOWN[0]]  # flow spoils some
    outlines = sorted([at_rest[0], *moved], key=lambda each: each.frame)
    distance, frames = SurfaceDistance(solver.spline, border.points), np.array([each.frame for each in outlines])
    seen = [SeenBorders(each, scale) for each in outlines]

    def outwards(coefficients: np.ndarray) -> np.ndarray:
        return border.outwards(distance.positions(solver.pose(as_float32(coefficients))))

    inner = border.weights * (border.faces != Face.EPICARDIUM)
    excursion = np.array([inner @ outwards(each) for each in path])
    contraction = _of_peak(excursion)

    matches = [SeenBorders(each, scale).match(border.points, border.faces) for each in at_rest]
    by_look, _, sharpness = map(np.array, zip(*matches, strict=True))
    offsets, drawn = by_look.mean(axis=0), sharpness.mean(axis=0) * sharpness.all(axis=0)
    offset, mistraced = np.nan, False
    if np.mean([each.confidence for each in at_rest]) > KNOWN[1]:
        gaps = np.where(drawn > 0, np.abs(offsets), np.nan)
        offset, mistraced = _checked(border, gaps, seen[contraction[frames].argmax()])
    drawn = np.sqrt(drawn) / (1 + (offsets / OUTLIER) ** 4)  # where the two see different borders, it has no say

    strokes = np.diff(contraction)  # summed with their signs, what builds up over beats cancels
    revision = np.sign(strokes) @ np.diff(revisions, axis=0) / max(np.abs(strokes).sum(), 1)
    needed = _ramp(solver.distance(revision.astype(np.float32), solver.wall), term.revision)
    change = np.zeros_like(path)
    if known * needed and drawn.any():
        weights = 2 * solver.wall.sum() * border.weights * drawn
        kept = by_look[[each.look for each in outlines]]
        changes, sharp = _onto(seen, path[frames], solver.regularised([SMOOTHEST]), distance, border, kept, weights)
        if term.textureless:  # the track stalls where trabeculae pack together
            further = gaussian_filter1d([inner @ outwards(each) for each in changes], FLICKER, mode="nearest")
            contraction = _of_peak(excursion + np.interp(np.arange(len(path)), frames, further))
        within, drift = (part - part[reference] for part in _over_the_beat(changes, sharp**2, frames, contraction))
        size = border.weights @ outwards(within[contraction.argmax()]) ** 2
        needed *= max(1 - term.noise**2 / (size + _TINY), 0)
        # The network errs alike in each beat, but it never drifts.
        change = known * needed * (term.weight * within + drift)
    weight = term.weight * known * needed
    support = term.vouches * weight * (offset < USUAL_OFFSET)
    error = np.hypot(needed, np.fmax(offset - USUAL_OFFSET, 0)) * np.array(term.error)
    return BorderFit(as_float32(change), weight, offset, mistraced, support, error, term.textureless and known > 0)


def _checked(border: BorderPoints, gaps: np.ndarray, opposite: SeenBorders) -> tuple[float, bool]:
    """The endocardium's mean gap to the network's, and whether the tracing is of another place or phase."""
    inner = gaps[(border.faces == Face.ENDOCARDIUM) & np.isfinite(gaps)]
    if not len(inner):
        return np.nan, False
    # A shadow misleads the network on one wall, whereas a tracing that is out of place misses both.
    misplaced = np.quantile(inner, 1 / 3) > MISPLACED
    others, _, drawn = opposite.match(border.points, border.faces)
    weights = border.weights * np.isfinite(gaps) * (drawn > 0)
    out_of_phase = inner.mean() > USUAL_OFFSET and weights @ np.abs(others) < BETTER_FIT * weights @ np.nan_to_num(gaps)
    return float(inner.mean()), bool(misplaced or out_of_phase)


def _onto(
    targets: list[SeenBorders],
    starts: np.ndarray,
    solver: WallSolver,
    distance: SurfaceDistance,
    border: BorderPoints,
    offsets: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, the smoothest change that lays the wall on its borders, and how sharp those are on average."""
    changes, sharpness = np.zeros_like(starts), np.zeros(len(starts))

    def surface(number: int, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        found, normals, sharp = targets[number].match(positions, border.faces)
        misses, sharpness[number] = found - offsets[number], border.weights @ sharp
        return misses, normals, weights * np.sqrt(sharp) / (1 + (misses / OUTLIER) ** 2)

    for number, start in enumerate(starts):
        guess = np.float32(PERSISTENCE) * changes[number - 1]
        changes[number] = solver.fit([distance.to(partial(surface, number))], start, guess, ITERATIONS, CG_ITERATIONS)
    return changes, sharpness


def _over_the_beat(
    changes: np.ndarray, weights: np.ndarray, frames: np.ndarray, contraction: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Corrections of all frames from noisy ones of some: the part within each beat, and the drift over several.

    The first is a parabola in the contraction, and a smooth remainder. Both are smoothed over the way that the wall
    has gone and not over time, so frames that repeat each other stay alike.
    """
    gone, roots = np.append(0, np.abs(np.diff(contraction)).cumsum()), np.sqrt(weights + _TINY)[:, None]
    knots = np.linspace(0, gone[-1], round(gone[-1] / 2) + 1)  # a beat apart, as a beat goes there and back
    hats = np.array(
        [np.interp(gone, knots, unit) for unit in np.eye(len(knots))[1:]]
        if len(knots) > 2
        else np.empty((0, len(gone)))
    )
    design = np.column_stack([np.vander(contraction, 3), hats.T])
    fitted = np.linalg.lstsq(roots * design[frames], roots * changes, rcond=1e-2)[0]
    trend, drift = design[:, :3] @ fitted[:3], design[:, 3:] @ fitted[3:]

    bins = gone * _BINS / SMOOTHING
    remainders = weights[:, None] * np.column_stack([changes - (trend + drift)[frames], np.ones(len(frames))])
    sums = np.zeros((int(bins[-1]) + 2, remainders.shape[1]))
    np.add.at(sums, bins[frames].round().astype(int), remainders)
    sums = gaussian_filter1d(sums, _BINS, axis=0, mode="constant")
    means, low = sums[:, :-1] / (sums[:, -1:] + 0.02 * sums[:, -1].max() + _TINY), bins.astype(int)
    return trend + means[low] + (bins - low)[:, None] * (means[low + 1] - means[low]), drift


def _of_peak(values: np.ndarray) -> np.ndarray:
    return values / (values[np.abs(values).argmax()] or 1)


def _ramp(value: float, ends: tuple[float, float]) -> float:
    return float(np.interp(value, ends, (0, 1)))
