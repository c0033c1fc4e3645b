"""Which beats of a recording stand for it: not the ectopic ones, their neighbours, or those whose track was lost."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from xstrain.measures.beat import Beat
from xstrain.measures.pooling import as_list
from xstrain.options import choose
from xstrain.schema import chamber_of

FEWEST_BEATS = 3  # from which the usual length and stroke can be told
LONG_RECORDING = 1.5  # beats
IRREGULAR = 0.2  # of the median length: a beat that differs by more is cut short by an ectopic one, or holds its pause
UNLIKE = 0.35  # of the median stroke: a beat that differs by more was lost, or is ectopic
ADRIFT = 0.5  # of its stroke: a beat that ends farther than this from where it began was lost


def judged(beats: Sequence[Beat]) -> list[Beat]:
    """The beats, with a `fault` in those to leave out. A sign that every beat shows singles none out."""
    # The quality of a long recording is that of its typical beat, so it does not speak for one that was lost.
    lost = [beat.broken and beat.loop.sizes["time"] > LONG_RECORDING * len(beat.times) for beat in beats]
    faults = np.where(lost, "the track was lost in some of its frames", "").astype(object)
    tests = {
        "it does not show its end-systole": np.array([bool(beat.truncation) for beat in beats], bool),
        "its track does not return to where it began": np.array([abs(beat.drift) > ADRIFT for beat in beats], bool),
    }
    if beats and chamber_of(beats[0].loop).fills_in_systole:
        tests["the loop cuts off part of the atrium's contraction"] = np.array([beat.clipped for beat in beats], bool)
    if len(beats) >= FEWEST_BEATS and not is_irregular(beats):
        odd, stroke = _odd_lengths(beats), np.array([np.ptp(beat.size) for beat in beats])
        tests["it is much shorter or longer than the others, as around an ectopic beat"] = odd
        tests["it follows a beat of unusual length, and so an unusual filling"] = np.r_[False, odd[:-1]]
        tests["it contracts much more or less than the others"] = np.abs(stroke / np.median(stroke) - 1) > UNLIKE

    for fault, failed in tests.items():
        if (~failed & (faults == "")).any():
            faults[failed & (faults == "")] = fault
    return [replace(beat, fault=fault) for beat, fault in zip(beats, faults, strict=True)]


def reviewed(beats: Sequence[Beat], exclude: Collection[int], accept: Collection[int]) -> list[Beat]:
    """The beats, with the user's word on them in place of `judged`'s. They are numbered from 1."""
    faults = dict.fromkeys(as_list(accept), "") | dict.fromkeys(as_list(exclude), "the user excluded it")
    for number in faults if beats else ():
        choose("Each beat in exclude_beats and accept_beats", number, range(1, len(beats) + 1))
    return [replace(beat, fault=faults.get(number, beat.fault)) for number, beat in enumerate(beats, 1)]


def is_irregular(beats: Sequence[Beat]) -> bool:
    """Whether most beats are of unusual length, as in atrial fibrillation, where all of them are averaged."""
    return len(beats) >= FEWEST_BEATS and bool(_odd_lengths(beats).mean() > 0.5)


def rhythm_notes(beats: Sequence[Beat]) -> list[str]:
    """Which beats were left out, and why."""
    notes = ["The rhythm is irregular, so indices vary from beat to beat: see beat_indices()."] * is_irregular(beats)
    for fault in dict.fromkeys(beat.fault for beat in beats if beat.fault):
        numbers = [number for number, beat in enumerate(beats, 1) if beat.fault == fault]
        notes.append(f"Left out {numbered('beat', numbers)} of {len(beats)}: {fault}.")
    return notes


def numbered(noun: str, numbers: Collection[int]) -> str:
    """In words, as "segment 3" or "beats 1, 2"."""
    return f"{noun}{'s' * (len(numbers) > 1)} {', '.join(map(str, sorted(numbers)))}"


def _odd_lengths(beats: Sequence[Beat]) -> np.ndarray:
    lengths = np.array([beat.period for beat in beats])
    usual, frame = np.median(lengths), np.median(np.diff(beats[0].times))
    return np.abs(lengths - usual) > max(IRREGULAR * usual, 2.5 * frame)
