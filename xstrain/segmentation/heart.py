"""A heart that was found in a loop: its labels on any frame, and its end-diastole."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np
import xarray as xr

from xstrain.schedule import Eager
from xstrain.schema import CAVITY, MYOCARDIUM, RIGHT_VENTRICLE
from xstrain.segmentation import tidying
from xstrain.segmentation.loops import Loop
from xstrain.segmentation.networks import Model, Network, neighbours
from xstrain.segmentation.windows import Window

STEADY = 12  # frames, from which a loop's neighbouring frames are alike enough to steady each other
STEADYING = 0.2  # the weight of each neighbour
SEARCHED = 24  # frames that are outlined in the first search for end-diastole, unless a beat needs more
SEARCH_STEP, SEARCH_SPAN = 0.17, 4.0  # seconds between those frames at most, and within which they lie
# Of the largest cavity: an R wave, or else an end of the loop, with at least this much is end-diastole. The largest
# is often an outline that has leaked into the atrium, so only a trigger that is plainly late is overruled.
FULL_AT_R_WAVE, FULL_AT_END = 0.85, 0.96
THINNEST = 1.5  # pixels of the image: a thinner wall would come apart on its grid
BATCH = 64  # pictures that are outlined at a time; a bound on memory
REMEMBERED = 600  # pictures whose logits are kept, some 80 MB
_FINE = 2  # pixels of the labels along each of a network's picture


class Look(NamedTuple):
    """One way to outline a picture: by the delineator or its twin, as it is or in a mirror."""

    twin: bool
    mirrored: bool


PLAIN, *_ = LOOKS = [Look(False, False), Look(True, True), Look(False, True), Look(True, False)]  # unlike ones in turn


@dataclass(eq=False)
class FoundHeart:
    """The heart in a sequence, as `find_heart` gives it.

    Attributes
    ----------
    modality, view
        What the sequence shows.
    view_probability
        How sure the networks are of the view.
    mirrored
        Whether the image is the mirror of the usual display, or None where the picture does not tell.
    """

    loop: Loop = field(repr=False)
    model: Model = field(repr=False)
    network: Network = field(repr=False)
    pose: Window = field(repr=False)
    modality: str
    view: str
    view_probability: float = 1.0
    mirrored: bool | None = None
    remembered: dict[tuple[Look, int, int], np.ndarray] = field(default_factory=dict, repr=False)

    @property
    def middle_slices(self) -> list[int]:
        """Up to three slices, which stand for a stack where all would cost too much."""
        return sorted({round(share * (self.loop.slices - 1)) for share in (0.35, 0.5, 0.65)})

    def is_of(self, sequence: xr.DataArray) -> bool:
        """Whether it was found in this sequence. Pixels are compared on one frame, unless that means reading it."""
        own, other = self.loop, Loop(sequence)
        if (own.count, own.plane, own.sequence.sizes.get("z", 1)) != (other.count, other.plane, other.slices):
            return False
        lazy = own.sequence.chunks or sequence.chunks
        return bool(lazy) or np.array_equal(Loop.read(own, [0]), other.read([0]))

    def moved_to(self, sequence: xr.DataArray) -> "FoundHeart":
        """The same heart in the same pose, in other frames of its sequence or another order of them."""
        loop = copy(self.loop)
        loop.show(sequence)
        return replace(self, loop=loop, remembered={})

    def logits(self, frames: Sequence[int], slices: Sequence[int] | None = None, look: Look = PLAIN) -> np.ndarray:
        """(frame, slice, row, column, tissue), in the window of the pose."""
        slices = range(self.loop.slices) if slices is None else slices
        wanted = [(int(frame), index) for frame in frames for index in slices]
        known = {key: logits for key in wanted if (logits := self.remembered.get((look, *key))) is not None}
        if missing := sorted(set(wanted) - set(known)):
            known |= dict(zip(missing, self._predicted(missing, look).astype(np.float16), strict=True))
            kept = self.remembered if len(self.remembered) < REMEMBERED else {}
            self.remembered = kept | {(look, *key): logits for key, logits in known.items()}
        stacked = np.array([np.moveaxis(known[key], -1, 0) for key in wanted], np.float32)  # each tissue's in one piece
        return np.moveaxis(stacked.reshape(len(frames), len(slices), *stacked.shape[1:]), 2, -1)

    def batches(self, frames: np.ndarray) -> list[list[int]]:
        """The frames in groups that are outlined together."""
        size = max(BATCH // self.loop.slices, 1)
        return [frames[first : first + size].tolist() for first in range(0, len(frames), size)]

    def seen_with(self, index: int) -> list[int]:
        """The slices that the network is shown in order to outline one."""
        alone = self.network.slices == 1 or self.loop.slices == 1
        return [index] if alone else neighbours(index, self.loop.slices, self.loop.slice_step)

    def shares(self, frames: Sequence[int]) -> np.ndarray:
        """The probability of each tissue, laid out as `logits`: the mean over all `LOOKS`."""
        return reduce(np.add, (tidying.probabilities(self.logits(frames, look=look)) for look in LOOKS)) / len(LOOKS)

    def steadied(self, frames: Sequence[int]) -> np.ndarray:
        """As `shares`, for a quarter of the work in a whole loop: one look, with the frames before and after."""
        if self.loop.count < STEADY:
            return self.shares(frames)
        ends = np.isin(frames, (0, self.loop.count - 1))  # they stand alone, or they would lag
        around = np.add(frames, np.outer([0, -1, 1], ~ends))
        numbers, places = np.unique(around, return_inverse=True)
        own, before, after = np.moveaxis(self.logits(numbers.tolist()), -1, 2)[places.reshape(around.shape)]
        return tidying.probabilities(np.moveaxis(own + STEADYING * (before + after - 2 * own), 2, -1))

    def outlined(self, frames: Sequence[int], steadied: bool = False) -> np.ndarray:
        """Valid labels (frame, slice, y, x) on the sequence's grid."""
        shares = self.steadied(frames) if steadied else self.shares(frames)
        labels = np.array(Eager().map(self._labels, [(planes,) for planes in shares]))
        if self.view == "sax" and self.loop.slices > 1:  # the base descends, so systole only takes slices away
            labels[:, self._beyond] *= labels[:, self._beyond] == RIGHT_VENTRICLE
        return labels

    @cached_property
    def _beyond(self) -> np.ndarray:
        """Which slices of a stack show no left ventricle at end-diastole."""
        labels = self._labels(self.shares([self.end_diastole])[0])
        return np.array([not np.isin(plane, (CAVITY, MYOCARDIUM)).any() for plane in labels])

    def confidence_at(self, frame: int) -> float:
        """The Dice overlap that the network expects of its cavity and wall."""
        return tidying.expected_dice(tidying.probabilities(self.logits([frame], self.middle_slices)))

    def agreement_at(self, frame: int) -> float:
        """The least Dice overlap between the cavities of two looks. Each can be sure, and yet differ."""
        cavities = [tidying.probabilities(self.logits([frame], look=look))[..., CAVITY] > 0.5 for look in LOOKS]
        return min(2 * (a & b).sum() / max(a.sum() + b.sum(), 1) for a, b in combinations(cavities, 2))

    def cavity_sizes(self, frames: Sequence[int] | np.ndarray) -> np.ndarray:
        """The cavity's area in the middle slice, in pixels of the network's."""
        logits = self.logits(list(frames), [self.loop.slices // 2])
        return tidying.probabilities(logits)[..., CAVITY].sum(axis=(1, 2, 3))

    @cached_property
    def searched(self) -> np.ndarray:
        """Frames that sample the beat."""
        times, count = self.loop.times, self.loop.count
        if times is None:
            samples = SEARCHED if count < 4 * SEARCHED else 2 * SEARCHED
        else:
            count = int(np.searchsorted(times, times[0] + SEARCH_SPAN, "right"))
            samples = max(SEARCHED // 2, int((times[count - 1] - times[0]) / SEARCH_STEP) + 1)
        stride = max((count - 1) // (samples - 1), 1)  # an even pace, like the border term's, which reuses some
        return np.union1d(np.arange(0, count, stride), count - 1)

    @cached_property
    def end_diastole(self) -> int:
        """The frame with the largest cavity, or one that is nearly as large and at an R wave or an end of the loop."""
        best, last = int(self.searched[self.cavity_sizes(self.searched).argmax()]), self.loop.count - 1
        reach = int(np.diff(self.searched).max(initial=1))
        while reach > 1:
            reach = (reach + 1) // 2
            around = np.unique(np.clip([best - reach, best, best + reach], 0, last))
            best = int(around[self.cavity_sizes(around).argmax()])
        marked = [(frame, FULL_AT_R_WAVE) for frame in self.loop.r_wave_frames[:3]]
        marked += [(0, FULL_AT_END), (last, FULL_AT_END)]
        (largest,) = self.cavity_sizes([best])
        return next((frame for frame, full in marked if self.cavity_sizes([frame])[0] >= full * largest), best)

    def _predicted(self, wanted: list[tuple[int, int]], look: Look) -> np.ndarray:
        """The logits for each pair of a frame and a slice. A mirror keeps the apex up, or the right ventricle left."""
        numbers, ring = sorted({frame for frame, _ in wanted}), self.view == "sax"
        images = dict(zip(numbers, self.loop.read(numbers), strict=True))
        window = self.pose.flipped(rows=ring, columns=not ring) if look.mirrored else self.pose
        shown = [(images[frame][self.seen_with(index)], window) for frame, index in wanted]
        logits = self.model.predict(self.network.twin if look.twin else self.network, shown, self.loop.spacing).tissues
        return np.flip(logits, 1 if ring else 2) if look.mirrored else logits

    def _labels(self, shares: np.ndarray) -> np.ndarray:
        loop, shape = self.loop, tuple(_FINE * side for side in self.network.shape)
        matrix, ring = self.pose.matrix(shape, loop.spacing), self.view == "sax"
        thinnest = max(THINNEST / np.sqrt(abs(np.linalg.det(matrix[:, :2]))), _FINE)
        planes = np.array([tidying.valid(tidying.likeliest(plane, shape), thinnest, ring) for plane in shares])
        planes = (
            tidying.without_strays(tidying.without_fragments(planes, shares)) if ring and len(planes) > 1 else planes
        )
        pasted = [cv2.warpAffine(plane, matrix, loop.shape[::-1], flags=cv2.INTER_NEAREST) for plane in planes]
        return loop.assembled(np.array(pasted))
