"""How far apart in time the segments contract."""

from collections.abc import Collection

import numpy as np

from xstrain.measures.beat import Beat
from xstrain.measures.extremes import curve_peaks
from xstrain.measures.pooling import Arrays, measured_share, weights
from xstrain.schema import chamber_of

SEPTAL, LATERAL = (2, 3, 8, 9), (5, 6, 11, 12)  # at the basal and mid levels
FEWEST_SEGMENTS = 4


def dyssynchrony(beat: Beat, arrays: Arrays) -> dict[str, float]:
    """CURE, the delay from septum to lateral wall and the mechanical dispersion, where the segments and clock allow."""
    if "model" not in beat.loop.attrs or not chamber_of(beat.loop).aha_segments:
        return {}
    row = {"cure": _cure(beat, arrays["circumferential"])} if "circumferential" in arrays else {}
    if not beat.timed or (name := _direction(arrays)) is None:
        return row
    numbers, strain, used = beat.loop.variables["segment"].values, arrays[name], measured_share(*weights(arrays, name))

    def wall(members: tuple[int, ...]) -> np.ndarray:
        chosen = np.isin(numbers, members) & (used > 0)
        return strain[:, chosen] @ used[chosen] / used[chosen].sum() if chosen.any() else np.full(len(strain), np.nan)

    septal, lateral, *each = _times_to_peak(beat, name, np.column_stack([wall(SEPTAL), wall(LATERAL), strain]))
    known = [time for time, kept in zip(each, _below_cap(beat), strict=True) if kept and np.isfinite(time)]
    delays = {"septal_lateral_delay": lateral - septal, "mechanical_dispersion": dispersion(known)}
    return delays | {"dispersion_segments": len(known)} | row


def segment_times_to_peak(beat: Beat) -> dict[int, float]:
    """Seconds to peak longitudinal strain, by segment number, without the cap."""
    if "longitudinal" not in beat.values or "model" not in beat.loop.attrs or not beat.timed:
        return {}
    numbers, kept = beat.loop.variables["segment"].values, _below_cap(beat)
    times = _times_to_peak(beat, "longitudinal", beat.values["longitudinal"])
    return dict(zip(numbers[kept].tolist(), times[kept].tolist(), strict=True))


def dispersion(times: Collection[float]) -> float:
    """The sample standard deviation of the times that are known, if there are enough."""
    known = [time for time in times if np.isfinite(time)]
    return float(np.std(known, ddof=1)) if len(known) >= FEWEST_SEGMENTS else np.nan


def _direction(arrays: Arrays) -> str | None:
    """Longitudinal strain times the segments, or circumferential where there is none."""
    names = [name for name in ("longitudinal", "circumferential") if name in arrays]
    return next((name for name in names if np.isfinite(arrays[name]).any()), names[0] if names else None)


def _below_cap(beat: Beat) -> np.ndarray:
    return (beat.loop.variables["segment"].values != 17) | (beat.loop.attrs["model"] != 17)


def _times_to_peak(beat: Beat, name: str, strain: np.ndarray) -> np.ndarray:
    return curve_peaks(beat, name, strain, rates=False)["time_to_peak"][0]


def _cure(beat: Beat, strain: np.ndarray) -> float:
    """The circumferential uniformity ratio estimate, over the rings whose segments were all measured."""
    numbers, uniform, opposed = list(beat.loop.variables["segment"].values), 0.0, 0.0
    for ring in range(1, 7), range(7, 13), range(13, 19 if beat.loop.attrs["model"] == 18 else 17):
        if set(ring) <= set(numbers) and np.isfinite(around := strain[:, [numbers.index(n) for n in ring]]).all():
            power = np.abs(np.fft.rfft(around, axis=1) / len(ring)) ** 2
            uniform += power[:, 0].sum()
            opposed += 2 * power[:, 1].sum() / np.sinc(1 / len(ring)) ** 2  # a segment's mean blunts the harmonic
    return float(np.sqrt(uniform / (uniform + opposed))) if uniform and beat.relaxes else np.nan
