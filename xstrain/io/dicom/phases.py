"""The frames of MR slices in time: their order, their clock, and which of them show the same phase."""

from typing import NamedTuple

import numpy as np

from xstrain.io.dicom.stacks import FEWEST_PHASES, Slice
from xstrain.io.scan import warn

GAP = 1.6  # of the usual step between trigger times
STEADY = 0.25  # of the step: how much real-time frames jitter
SAME_STEP = 0.03  # the share by which the frame times of slices with one temporal resolution differ
LONGEST_BEAT = 2.5  # seconds


class SliceLoop(NamedTuple):
    """One slice's frames in order of time."""

    frames: Slice
    times: np.ndarray | None  # seconds
    r_waves: tuple[float, ...] = ()

    def at(self, indices: np.ndarray) -> "SliceLoop":
        return self._replace(
            frames=[self.frames[n] for n in indices], times=None if self.times is None else self.times[indices]
        )


def loop(frames: Slice, timed: bool) -> SliceLoop:
    """A slice as a loop of one gated beat, or of several beats in real time."""
    if not timed:
        return SliceLoop(frames, None)
    return _real_time(frames) or _gated(frames)


def check(slice_: SliceLoop, most: int, name: str) -> None:
    """Refuse a slice that repeats or lacks a frame. `most` is the number of frames in the stack's longest slice."""
    frames, timed = slice_.frames, slice_.times is not None
    moments = np.array([frame.order for frame in frames], float) if slice_.times is None else slice_.times
    if repeats := [n for n in range(1, len(frames)) if (moments[n] == moments[n - 1]).all()]:
        files = " and ".join(frames[repeats[0] - back].pixels.path.name for back in (1, 0))
        raise ValueError(
            f"{name} has two images for one trigger time, or no times at all: {files}. It holds several "
            "acquisitions or beats. Keep one."
        )
    if not timed:
        moments = moments[:, np.argmax(np.ptp(moments, axis=0) > 0)]
    steps, declared = np.diff(moments), frames[0].phases
    usual = np.sort(steps)[(len(steps) - 1) // 2] if len(steps) else 0
    gaps = np.flatnonzero(steps > GAP * usual) if usual else np.array([], int)
    starts_late = timed and moments[0] >= usual > 0
    fewer_by_design = timed and len(frames) >= max(declared, FEWEST_PHASES) and not starts_late
    if len(frames) == declared or (not len(gaps) and (len(frames) == most or fewer_by_design)):
        return
    if len(gaps):
        before = int(gaps[0])
        when = f", due at {1000 * (moments[before] + usual):.0f} ms" if timed else ""
        missing = f"frame {before + 2}{when}, after {frames[before].pixels.path.name}"
    elif starts_late:
        missing = f"frame 1, before {frames[0].pixels.path.name}"
    else:
        missing = f"frame {len(frames) + 1}, after {frames[-1].pixels.path.name}"
    raise ValueError(f"{name} lacks {missing}. Restore that file, or move the slice's other files out of the folder.")


def one_beat_each(slices: list[SliceLoop]) -> list[SliceLoop]:
    """Real-time slices start anywhere in the heartbeat, so a stack takes the first whole beat of each."""
    if len(slices) == 1 or not any(map(has_several_beats, slices)):
        return slices
    warn("The slices are real-time cine over several beats. The first whole beat of each is used.")
    return [_first_beat(slice_) if has_several_beats(slice_) else slice_ for slice_ in slices]


def matched(slices: list[SliceLoop]) -> list[SliceLoop]:
    """As many frames of each slice as the shortest has. Frames are left out, and never interpolated."""
    counts = [len(slice_.frames) for slice_ in slices]
    if (fewest := min(counts)) == max(counts):
        return slices
    steps = [np.diff(slice_.times).mean() for slice_ in slices if slice_.times is not None]
    # Prospective gating fits as many frames of one length as a beat allows. Retrospective gating divides the beat.
    prospective = bool(steps) and max(steps) < (1 + SAME_STEP) * min(steps)
    used = f"first {fewest}" if prospective else f"{fewest} nearest to the same phases"
    warn(f"The slices have different numbers of frames, from {fewest} to {max(counts)}. The {used} are used.")
    frames = np.arange(fewest)
    return [s.at(frames if prospective else (frames * len(s.frames) / fewest).round().astype(int)) for s in slices]


def _gated(frames: Slice) -> SliceLoop:
    times, heartbeat = np.array([frame.trigger for frame in frames], float), frames[0].heartbeat
    if not frames[0].ecg_gated or np.ptp(times) > LONGEST_BEAT:  # the times then count from no R wave
        return SliceLoop(frames, times)
    return SliceLoop(frames, times, (0.0, heartbeat) if 0 < heartbeat < 2 * LONGEST_BEAT else (0.0,))


def _real_time(frames: Slice) -> SliceLoop | None:
    """In order of acquisition, real-time trigger times rise steadily and start again at each R wave."""
    acquired = sorted(frames, key=lambda frame: frame.order)
    triggers = np.array([frame.trigger for frame in acquired], float)
    steps = np.diff(triggers)
    restarts = np.flatnonzero(steps < 0) + 1
    beats = np.split(triggers, restarts)
    if len(beats) == 1 or max(map(len, beats)) < FEWEST_PHASES or min(map(len, beats[1:-1] or [triggers])) < 3:
        return None
    step, in_order = float(np.median(steps[steps >= 0])), np.diff(np.sort(triggers))
    steady = np.abs(steps[steps >= 0] - step).max() < STEADY * step
    rotated = len(beats) == 2 and beats[1][-1] < beats[0][0]  # one gated beat, numbered from another phase
    interleaved = frames[0].phases == len(frames) and np.ptp(in_order) < STEADY * in_order.mean()
    repeated = all(np.array_equal(beat, beats[0]) for beat in beats)  # a gated acquisition, over again
    if not steady or rotated or interleaved or repeated:
        return None
    times = triggers[0] + np.append(0, np.where(steps < 0, step, steps).cumsum())
    r_waves = (0.0, *(times - triggers)[restarts].tolist())
    return SliceLoop(acquired, times, r_waves if frames[0].ecg_gated else ())


def has_several_beats(slice_: SliceLoop) -> bool:
    """Whether the trigger times start again within the loop."""
    return slice_.times is not None and slice_.times[-1] != slice_.frames[-1].trigger


def _first_beat(slice_: SliceLoop) -> SliceLoop:
    triggers = np.array([frame.trigger for frame in slice_.frames], float)
    starts = (np.flatnonzero(np.diff(triggers) < 0) + 1).tolist()
    starts = [0, *starts] if triggers[0] < np.median(np.diff(triggers)) else starts
    if len(starts) < 2:
        raise ValueError("its slices are real-time cine, and one holds no whole beat. Open each slice's files apart.")
    frames = slice_.frames[starts[0] : starts[1]]
    beat = _gated(frames)
    return beat._replace(r_waves=(0.0, len(frames) * float(np.median(np.diff(triggers)))) if beat.r_waves else ())
