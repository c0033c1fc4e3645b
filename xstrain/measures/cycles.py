"""Where the beats lie in a curve of the cavity's size."""

from dataclasses import dataclass, replace

import numpy as np

from xstrain.tracking.drift import MIN_FRAMES

FEWEST_FALLS = 4  # steps in a systole whose start can be judged
UNDER_WAY = 0.8  # of the fastest step: a first step that reaches this is from the middle of ejection
NEARLY = 0.15  # of a beat: how much of the first or last one a clip of whole beats may lack
FAINTEST = 1.0  # percent: a cavity that changes less shows no beat
REPEATED = 1e-3  # a step this much slower than the fastest joins two copies of one frame
# The rest are shares of the stroke, the range of the cavity's size.
CONTRACTION = 0.4  # a smaller dip is not a systole
FULL = 0.2  # how far one end-diastole can be below another
MISTIMED = 0.3  # a cavity that is this far from full at its R waves was triggered by something else
LEVEL = 0.1  # sizes that differ by less are the same, for all that tracking can tell

# A last step is from the end of ejection if it is slower than this share of the fastest. The share grows as the loop
# lasts from one to the other multiple of the shortest systole, since ever less of any systole can then be left.
SLOWED, LASTED = (0.5, 1.01), (1.25, 2.0)

_REMEDY = "Use a recording that runs past end-systole; or, if this one does reach it, pass end_systole=."
STOPPED = f"The loop ends while the ventricle is still emptying fast. {_REMEDY}"
FROZEN = f"The images freeze before the ventricle has finished emptying. {_REMEDY}"
TOO_SHORT = f"The loop ends sooner after end-diastole than a systole can, or its frame times are wrong. {_REMEDY}"


@dataclass(frozen=True)
class Span:
    """One beat, as indices of frames."""

    start: int  # end-diastole
    trough: int  # the smallest size
    stop: int  # the next end-diastole, or the last frame
    complete: bool
    clipped: bool = False  # it has refilled, but the loop ends a little before the next end-diastole


def is_closed(size: np.ndarray, vouched: bool = False) -> bool:
    """Whether the first frame could follow the last. Where the user has `vouched` for that, only a systole may not."""
    step, share = max(abs(size[1] - size[0]), abs(size[-1] - size[-2])), CONTRACTION if vouched else FULL
    return len(size) >= MIN_FRAMES and bool(abs(size[-1] - size[0]) <= max(2 * step, share * np.ptp(size)))


def spans(size: np.ndarray, marked: np.ndarray, references: np.ndarray, awaited: bool = False) -> list[Span]:
    """The beats that start within the curve.

    Between two systoles, end-diastole is a `marked` frame, such as an R wave's; or else the reference frame, if the
    cavity is about full in it; or else the frame where it is fullest. While an R wave is `awaited` after the last
    frame, only a mark ends the last beat.
    """
    top, stroke, last = size.max(), np.ptp(size), len(size) - 1
    if stroke < FAINTEST:
        return []
    troughs = _troughs(size, CONTRACTION * stroke)

    def end_diastole(low: int, high: int) -> int | None:
        for frame in marked[(marked >= low) & (marked <= high)]:
            if frame not in troughs:
                return int(frame)
        if awaited and high == last and low in troughs:
            return None
        fullest = low + int(size[low : high + 1].argmax())
        if (low == 0 or high == last) and size[fullest] < top - FULL * stroke:
            return None
        for frame in references[(references >= low) & (references <= high)]:
            if size[frame] >= size[fullest] - LEVEL * stroke:
                return int(frame)
        if high == last and high not in troughs and size[fullest] - size[last] < LEVEL * stroke:
            return None  # it may still be filling
        return fullest

    starts = [end_diastole(low, high) for low, high in zip([0, *troughs], [*troughs, last], strict=True)]
    unsure = 0 not in marked and 0 not in references  # whether a beat in the first frame began before it
    found = [
        Span(start, trough, last if stop is None else stop, stop is not None and not (start == 0 and unsure))
        for start, trough, stop in zip(starts, troughs, starts[1:], strict=False)
        if start is not None and start < trough
    ]
    # A beat in the first frame did not begin before it, if it is as full there and as long as the others.
    if (lengths := [span.stop - span.start for span in found if span.complete]) and not (first := found[0]).complete:
        as_long = first.stop - first.start >= (1 - NEARLY) * np.median(lengths)
        found[0] = replace(first, complete=bool(as_long and size[first.stop] - size[first.start] < LEVEL * stroke))
    # A clip of whole beats stops just short of the next end-diastole. Its last beat is then as long as the others.
    if (lengths := [span.stop - span.start for span in found if span.complete]) and not (final := found[-1]).complete:
        as_long = abs(last - final.start - np.median(lengths)) <= max(NEARLY * np.median(lengths), 1)
        if as_long and size[final.start] - size[last] < FULL * (size[final.start] - size[final.trough]):
            found[-1] = replace(final, complete=True, clipped=True)
    # A loop that ends somewhat fuller than its first frame, on which it was traced, has drifted or started late.
    if not found and 0 in references and troughs and 0 < troughs[0] < last and size[0] > top - CONTRACTION * stroke:
        return [Span(0, troughs[0], last, False)]
    return found


def mistimed(size: np.ndarray, r_waves: np.ndarray) -> bool:
    """Whether these frames lie where the cavity is far from full, as the triggers of a scan gated by the pulse do."""
    if not len(frames := np.unique(r_waves)):
        return False
    reach = int(np.diff(frames).max()) // 2 if len(frames) > 1 else len(size)
    shortfall = [size[max(frame - reach, 0) : frame + reach + 1].max() - size[frame] for frame in frames]
    return bool(np.mean(shortfall) > MISTIMED * np.ptp(size))


def missed_end_systole(span: Span, times: np.ndarray, size: np.ndarray, shortest: float) -> str:
    """Why the loop does not show the end of ejection, or "" if it does. No systole is shorter than `shortest`.

    Ejection has ended where the size turns. Where the loop stops or freezes instead, it must have slowed down.
    """
    times, values = times[span.start : span.stop + 1] - times[span.start], size[span.start : span.stop + 1]
    steps = np.abs(np.diff(values))
    frames = np.flatnonzero(np.r_[True, steps > REPEATED * steps.max()])  # exported video repeats frames
    held = np.diff(frames, append=len(values))
    trough = int(np.searchsorted(frames, span.trough - span.start, side="right")) - 1
    frozen = [n for n in (trough - 1, trough) if n > 0 and held[n] > 2 * np.median(held)]
    last = frozen[0] if frozen else len(frames) - 1
    if frozen or trough == last:
        falls = _falls(times[frames], values[frames])[:last]
        slowed = np.interp(times[frames[last]] / shortest, LASTED, SLOWED) if shortest else SLOWED[0]
        if not falls[-1] < slowed * falls.max():
            return FROZEN if frozen else STOPPED
    if (frozen or not relaxes(span, size)) and times[frames[last]] < shortest:
        return FROZEN if frozen else TOO_SHORT
    return ""


def starts_late(span: Span, times: np.ndarray, size: np.ndarray) -> bool:
    """Whether the size is already falling at nearly its fastest, where there are enough frames to tell."""
    falls = _falls(times, size)[span.start : span.trough]
    return len(falls) >= FEWEST_FALLS and bool(falls[0] > UNDER_WAY * falls.max())


def relaxes(span: Span, size: np.ndarray) -> bool:
    """Whether the loop runs far enough into filling to show late contraction."""
    refilled = size[span.trough : span.stop + 1].max() - size[span.trough]
    return span.complete or bool(refilled > FULL * np.ptp(size))


def _troughs(size: np.ndarray, depth: float) -> list[int]:
    """The lowest frame of each dip of at least `depth`. The curve is taken to be full before it starts."""
    troughs: list[int] = []
    highest, dipping = size.max(), False
    for frame, value in enumerate(size):
        if not dipping:
            highest, dipping = max(highest, value), value <= highest - depth
            troughs += [frame] * bool(dipping)
        elif value < size[troughs[-1]]:
            troughs[-1] = frame
        elif value >= size[troughs[-1]] + depth:
            highest, dipping = value, False
    return troughs


def _falls(times: np.ndarray, size: np.ndarray) -> np.ndarray:
    """How fast the size falls from each frame to the next."""
    return -np.diff(size) / np.diff(times)
