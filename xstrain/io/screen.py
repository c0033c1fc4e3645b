"""From pictures of an ultrasound scanner's screen to the tissue in them.

Speckle flickers from frame to frame, whereas text stands still, and the ECG trace is thin or coloured. What is not
tissue is set to 0 in every frame, which is how trackers know that there is no image there.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial import ConvexHull

from xstrain.io.scan import LUMA, warn
from xstrain.kernels import kernel

Box = tuple[slice, slice]

SURVEYED = 12  # pairs of frames
CELL = 4  # pixels: the sector is outlined on cells of this size
NEUTRAL = 128  # the Cb and Cr of grey
COLOURED = 20  # Cb or Cr beyond the tissue's tint
STROKE = 7  # pixels: letters and traces are thinner
CONTRAST = 0.25  # of the brightest level: how far graphics stand out from what is around them
STEADY = 0.15  # of the flicker around them: how much lossy compression makes graphics flicker
SMALLEST_MARK = 5  # pixels
LIT = 0.05  # of the brightest level: how far tissue that stands still differs from the background
REPEATED = 0.2  # of a neighbouring frame's change: what lossy compression leaves between two copies of a frame


def tissue(
    pictures: Iterable[np.ndarray], count: int, *, blank: bool, boxes: Sequence[Box] = (), ybr: bool = False
) -> np.ndarray:
    """The brightness of `count` grey, RGB or YBR pictures. With `blank`, all but the sectors in `boxes` is 0."""
    frames, chroma, found = np.empty(0), np.empty(0), 0
    for found, picture in enumerate(pictures, 1):
        if found == 1:  # only now is the size more than the header's claim
            frames = np.empty((count, *picture.shape[:2]), picture.dtype)
            chroma = np.full((4 if picture.ndim == 3 else 0, *picture.shape[:2]), NEUTRAL, np.uint8)
        if found > count:
            break
        if picture.ndim == 2:
            frames[found - 1] = picture
        else:
            _split(picture.reshape(3 * frames[0].size), ybr, frames[found - 1].ravel(), chroma.reshape(4, -1))
    if found != count:
        raise ValueError(f"it should have {count} frames, but {'more' if found > count else found} could be decoded.")
    return cleaned(frames, blank=blank, boxes=boxes, chroma=chroma - NEUTRAL)


def cleaned(frames: np.ndarray, *, blank: bool, boxes: Sequence[Box], chroma: np.ndarray | None = None) -> np.ndarray:
    """The same for frames of brightness, which are changed in place."""
    if len(frames) > 1:
        if blank:
            kept = np.zeros(frames.shape[1:], bool)
            for box in boxes or [np.s_[:, :]]:
                kept[box] |= _tissue(frames[:, *box], None if chroma is None else chroma[:, *box])
            frames *= kept.astype(frames.dtype)
        _warn_of_repeats(frames)
    return frames


def _warn_of_repeats(frames: np.ndarray) -> None:
    """A repeat barely differs from the frame before, though its neighbours move. The others then move too fast."""
    step = min(frames.shape[1:]) // 40 + 1
    change = np.abs(np.diff(frames[:, ::step, ::step].astype(np.float32), axis=0)).mean(axis=(1, 2))
    around = np.pad(change, 1)
    repeats = np.flatnonzero(change < REPEATED * np.maximum(around[:-2], around[2:])) + 1
    if len(repeats) >= max(3, len(frames) / 10):
        warn(
            f"{len(repeats)} of the loop's {len(frames)} frames repeat the one before, as when it is saved at a higher "
            f"rate than it was scanned at. Strain rates will be wrong. Use .drop_isel(time={repeats.tolist()}), and "
            "pass that to open_sequence with the scanner's own frame_time=."
        )


def _tissue(frames: np.ndarray, chroma: np.ndarray | None) -> np.ndarray:
    picks = np.unique(np.linspace(0, len(frames) - 1, SURVEYED + 1).round().astype(int))
    survey = frames[picks]
    low, high = survey.min(axis=0), survey.max(axis=0)
    changes = (survey[1:] != survey[:-1]).sum(axis=0, dtype=np.uint8)
    # A sweeping cursor passes a pixel once, and compression moves the background by a level or two.
    flickers = (changes >= min(3, len(picks) - 1)) & (high - low > high.max() / 100)
    background = _background(high[::CELL, ::CELL][~flickers[::CELL, ::CELL]])
    sector = _sector(flickers, flickers | (low > background + LIT * float(high.max())))
    graphics = _steady_strokes(survey, high - low, sector)
    if chroma is not None and chroma.any():
        graphics |= _coloured(chroma, sector)
    graphics &= sector
    return sector & ~_widened(graphics, 2) if graphics.any() else sector


def _background(still: np.ndarray) -> float:
    """The screen's own level, which most of what stands still has. A picture cropped to the tissue shows none."""
    level = float(np.median(still)) if still.size else 0.0
    return level if 2 * np.sum(np.abs(still - level) <= 2) > still.size else 0.0


def _sector(flickers: np.ndarray, lit: np.ndarray) -> np.ndarray:
    """The convex hull of the broad lit areas that hold flicker. It spans the shadows and black blood between them."""
    picture = Image.fromarray(lit.view(np.uint8) * np.uint8(255))
    dark = np.pad(np.asarray(picture.reduce(CELL)) <= 127, 1, constant_values=True)
    broad = _widened(~_widened(dark, 1), 1)[1:-1, 1:-1]
    areas, _ = ndimage.label(broad)
    sizes = np.bincount(areas.ravel(), (flickers[::CELL, ::CELL] & broad).ravel())
    if not sizes.any():
        return np.ones_like(flickers)
    near = _widened((sizes >= sizes.max() / 5)[areas], 1)
    inside = lit & _enlarged(near, lit.shape)
    rows = np.flatnonzero(inside.any(axis=1))
    left, right = inside[rows].argmax(axis=1), inside.shape[1] - 1 - inside[rows, ::-1].argmax(axis=1)
    ends = np.column_stack([np.concatenate([left, right]), np.tile(rows, 2)])
    hull = Image.new("1", picture.size)
    ImageDraw.Draw(hull).polygon(ends[ConvexHull(ends).vertices].ravel().tolist(), fill=1, outline=1)
    return np.asarray(hull) != 0


def _steady_strokes(survey: np.ndarray, spread: np.ndarray, sector: np.ndarray) -> np.ndarray:
    """Thin bright marks that stand still amid flicker. Speckle that stands still, as at the apex, has none about it."""
    cells = Image.fromarray(spread.astype(np.float32)).reduce(CELL)
    around = _enlarged(ndimage.uniform_filter(np.asarray(cells), 3), spread.shape)
    strokes = np.zeros_like(sector)
    steady = sector & (spread < STEADY * around) & (survey[0] > CONTRAST * survey.max())
    marks, _ = ndimage.label(steady, np.ones((3, 3)))
    large = np.flatnonzero(np.bincount(marks[steady]) >= SMALLEST_MARK)
    boxes = ndimage.find_objects(marks) if len(large) else []
    for mark in large:
        box = tuple(slice(max(side.start - STROKE, 0), side.stop + STROKE) for side in boxes[mark - 1])
        raised = ndimage.white_tophat(survey[:, *box].mean(axis=0), STROKE) > CONTRAST * survey[:, *box].max()
        strokes[box] |= raised & (marks[box] == mark)
    return strokes


def _widened(mask: np.ndarray, reach: int) -> np.ndarray:
    """A dilation by a square. Shifted slices take a twentieth of the time of SciPy's filters."""
    mask = mask.copy()
    for lines in (mask, mask.T) * reach:
        lines[1:] |= lines[:-1]
        lines[:-1] |= lines[1:]
    return mask


def _enlarged(cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cells.repeat(CELL, 0).repeat(CELL, 1)[: shape[0], : shape[1]]


def _coloured(chroma: np.ndarray, sector: np.ndarray) -> np.ndarray:
    """Pixels that ever take a colour other than the tissue's, which may be tinted."""
    tints = np.median(chroma[:, ::CELL, ::CELL][:, sector[::CELL, ::CELL]], axis=1)
    return (chroma > (2 * tints + COLOURED).astype(np.int16)[:, None, None]).any(axis=0)


@kernel
def _split(colours: np.ndarray, ybr: bool, brightness: np.ndarray, chroma: np.ndarray) -> None:
    """Write each pixel's Y, and raise `chroma` to its Cb and Cr and their mirror images (ITU-R BT.601).

    It has no branch on a pixel's value, and works in single precision, so that it runs in vector registers.
    """
    for pixel in range(len(brightness)):
        first, second, third = colours[3 * pixel], colours[3 * pixel + 1], colours[3 * pixel + 2]
        if ybr:
            luma, blue, red = first, second, third
        else:
            exact = LUMA[0] * first + LUMA[1] * second + LUMA[2] * third
            luma = np.uint8(exact + np.float32(0.5))
            blue = np.uint8(np.float32(0.56) * (third - exact) + np.float32(NEUTRAL + 0.5))
            red = np.uint8(np.float32(0.71) * (first - exact) + np.float32(NEUTRAL + 0.5))
        brightness[pixel] = luma
        chroma[0, pixel], chroma[1, pixel] = max(chroma[0, pixel], blue), max(chroma[1, pixel], ~blue)
        chroma[2, pixel], chroma[3, pixel] = max(chroma[2, pixel], red), max(chroma[3, pixel], ~red)
