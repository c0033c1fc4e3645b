"""Volumes, ejection fractions and mass from labels of every frame, without tracking."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import ndimage
from scipy.spatial import KDTree

from xstrain.coordinates import SPACE, grid_of, standardised
from xstrain.grid import Grid
from xstrain.measures.beat import NO_BEAT, Times, known_mean, split
from xstrain.measures.cavity import boundary
from xstrain.measures.definitions import described
from xstrain.measures.discs import DISCS, disc_diameters, disc_volume, ends_flat, nears_edge
from xstrain.measures.frames import has_spacing
from xstrain.measures.limits import LARGEST_VOLUME, possible
from xstrain.measures.rhythm import judged
from xstrain.measures.timing import counted, instant
from xstrain.measures.volumes import DENSITY, ratios_only, spans_ventricle, volume_indices
from xstrain.options import choose
from xstrain.schema import APICAL_VIEWS, CHAMBERS, VIEWS, carried
from xstrain.tracking.drift import MIN_FRAMES

VALUES = {"lv": 1, "wall": 2, "la": 3, "rv": 4}  # as `delineate` gives them
FORESHORTENED = 0.15  # two apical views' lengths that differ by more than this share
CONTACT = 0.06  # of a cavity's span: a label that comes this near touches it

Phases = Sequence[tuple[float, float]]  # the times of end-diastole and end-systole in each beat


class Volumes(NamedTuple):
    """A chamber's indices by one method, and what to know of them."""

    row: dict[str, float]
    method: str
    notes: tuple[str, ...] = ()

    @property
    def known(self) -> bool:
        """Whether the share that is ejected is known."""
        return any(np.isfinite(value) for value in ratios_only(self.row).values())


def chamber_volumes(
    labels: xr.DataArray,
    other: xr.DataArray | None = None,
    *,
    view: str | None = None,
    cavity: int = 1,
    myocardium: int = 2,
    atrium: int | None = 3,
    right_ventricle: int | None = 4,
    end_systole: Times = None,
    end_diastole: Times = None,
) -> xr.Dataset:
    """Volumes, ejection fractions and mass from labels of every frame, or of end-diastole and end-systole alone.

    A short-axis stack or a volume is summed, and apical views are measured by the method of discs. Labels follow the
    base as it leaves a stack's slices, which tracking cannot, so they give the better ejection fraction there.

    Parameters
    ----------
    labels
        With dims `time, [z], y, x`, as `sequence.strain.delineate()` gives them.
    other
        The labels of the other one of the four- and two-chamber views, for the biplane method.
    view
        That of `labels`, if its attributes do not say.
    cavity, myocardium, atrium, right_ventricle
        Their label values. ACDC needs `cavity=3, right_ventricle=1`.
    end_systole, end_diastole
        Times on the `time` axis of `labels`, to use instead of the frames where the cavity is smallest and largest.

    Returns
    -------
    end_diastolic_volume, end_systolic_volume, stroke_volume, ejection_fraction, mass
        Of the left ventricle, in mL, percent and g. Mass needs a stack or a volume.
    rv_end_diastolic_volume, rv_end_systolic_volume, rv_ejection_fraction
        In a stack or a volume that has the right ventricle.
    la_maximum_volume, la_minimum_volume, la_emptying_fraction
        In apical views or a volume that have the left atrium.
    volume, rv_volume, la_volume
        Their curves along `time`, from one view with a pixel spacing.
    volume_method, notes
        How they were found, and why any is missing.

    Examples
    --------
    >>> labels = xstrain.phantom.simulate("cine", "a4c", frames=8).chamber_labels
    >>> round(float(xstrain.measures.chamber_volumes(labels).ejection_fraction))
    62
    """
    values = {"lv": cavity, "wall": myocardium, "la": atrium, "rv": right_ventricle}
    values |= {name: None for name in ("la", "rv") if values[name] in (cavity, myocardium)}
    values |= {"la": None} if values["la"] == values["rv"] else {}
    views = [LabelledView(labels, view, values, end_systole=end_systole, end_diastole=end_diastole)]
    if other is not None:
        partner = {"a4c": "a2c", "a2c": "a4c"}.get(views[0].name)
        if partner is None or other.attrs.get("view", partner) != partner:
            raise ValueError("The biplane method needs the labels of an 'a4c' and an 'a2c' view.")
        views.append(LabelledView(other, partner, values))
        if not all(each.calibrated for each in views):
            raise ValueError("A biplane volume needs the pixel spacing of both views. Pass spacing= to open_sequence.")

    found = [label_volumes(views, chamber) for chamber in CHAMBERS if all(each.shows(chamber) for each in views)]
    row, impossible = possible({name: value for each in found for name, value in each.row.items()}, {})
    notes = " ".join(dict.fromkeys([*impossible, *(note for each in found for note in each.notes)]))
    result = described(row | {"volume_method": found[0].method, "notes": notes}, {})
    if other is None and views[0].calibrated:
        for chamber in filter(views[0].shows, CHAMBERS):
            curve = views[0].volumes(chamber)
            curve = curve * np.nan if curve.max() > LARGEST_VOLUME else curve
            result["volume" if chamber == "lv" else f"{chamber}_volume"] = ("time", curve, {"units": "mL"})
        result = result.assign_coords(time=views[0].time)
    return result.assign_attrs(view="+".join(each.name for each in views))


def label_volumes(views: Sequence["LabelledView"], chamber: str) -> Volumes:
    """One chamber's indices from a stack, a volume, or one or two apical views."""
    first, notes = views[0], tuple(each.fault for each in views if each.fault)
    if first.name in APICAL_VIEWS:
        found = disc_volumes({each.name: each.discs_at_phases(chamber) for each in views}, chamber, "labels")
    else:
        row = volume_indices(first.at_phases(first.volumes(chamber)), chamber)
        if chamber == "lv":
            row["mass"] = DENSITY * first.at_phases(first.volumes("wall"))[0] or np.nan
        found = Volumes(row, f"labels, summed over {'voxels' if first.name == '3d' else 'short-axis slices'}")
    if not found.known and not notes:
        title = CHAMBERS[chamber].title
        notes = (f"The labels' {title} has no volume: the image cuts it off, or no neighbour shows its valve.",)
    return Volumes(found.row if first.calibrated else ratios_only(found.row), found.method, notes + found.notes)


def disc_volumes(views: Mapping[str, np.ndarray], chamber: str, source: str) -> Volumes:
    """A chamber's indices from one or two views' discs at end-diastole and end-systole."""
    first, *_, second = [*views.values()] * 2
    lengths = first[0, 0], second[0, 0]
    notes = [
        f"The {CHAMBERS[chamber].title} is {1 - min(lengths) / max(lengths):.0%} shorter in one apical view than in "
        "the other, so that one may be foreshortened."
    ] * bool(min(lengths) < (1 - FORESHORTENED) * max(lengths))
    method = f"{source}, {'biplane' if len(views) > 1 else 'single-plane'} method of discs ({', '.join(views)})"
    return Volumes(volume_indices(disc_volume(first, second), chamber), method, tuple(notes))


class LabelledView:
    """The labels of one view's frames, with the end-diastole and end-systole of each beat."""

    def __init__(
        self,
        labels: xr.DataArray,
        view: str | None = None,
        values: Mapping[str, int | None] = VALUES,
        phases: Phases | None = None,
        **instants: Times,
    ) -> None:
        if not isinstance(labels, xr.DataArray) or labels.sizes.get("time", 1) < 2:
            raise ValueError("Volumes need labels of at least two frames along 'time', as delineate() gives them.")
        self.name = view or labels.attrs.get("view", "")
        choose("The labels' view", self.name, VIEWS)
        labels = standardised(labels.squeeze([dim for dim in labels.dims if labels.sizes[dim] == 1]))
        dims = ("time", *SPACE[self.name in APICAL_VIEWS :])
        if labels.dims != dims:
            raise ValueError(f"Volumes in view {self.name!r} need labels with dims {dims}, not {labels.dims}.")
        self.time, self.calibrated = labels["time"].variable, has_spacing(labels)
        self._grid, self._labels, self._values = grid_of(labels, dims[1:]), labels.values, values
        self._counts: dict[str, np.ndarray] = {}
        self._attrs = carried(labels, ["r_waves"])

        self.fault, self._frames = "", np.empty((0, 2), int)
        if phases is None:
            phases, self.fault = self._find_phases(**instants)
        if len(phases):
            self._frames = np.abs(np.subtract.outer(phases, self.time.values)).argmin(axis=-1)
            self._check_labels(self._labels[self._frames[0, 0]])

    def shows(self, chamber: str) -> bool:
        """Whether this kind of view gives the chamber's volume, and the labels have it."""
        if chamber == "lv":
            return True
        suits = self.name == "3d" or (self.name == "sax") == (chamber == "rv")
        frames = self._labels[self._frames.ravel()] if len(self._frames) else self._labels[:1]
        return suits and bool((frames == self._values[chamber]).any())

    def volumes(self, part: str) -> np.ndarray:
        """Of a chamber or the wall in each frame, in mL."""
        if self.name not in APICAL_VIEWS:
            return self._count(part) * np.prod(self._grid.spacing) / 1e3
        discs = np.array([self._discs(frame, part) for frame in range(len(self._labels))])
        return disc_volume(discs, discs)

    def at_phases(self, curve: np.ndarray) -> np.ndarray:
        """A size at end-diastole and end-systole, averaged over the beats. A chamber is never empty at the first."""
        ends = known_mean(curve[self._frames])
        return ends if ends[0] > 0 else ends * np.nan

    def discs_at_phases(self, chamber: str) -> np.ndarray:
        """A chamber's length and diameters at end-diastole and end-systole, averaged over the beats."""
        discs = [self._discs(frame, chamber) for frame in self._frames.ravel()]
        return known_mean(np.reshape(discs, (-1, 2, 1 + DISCS)))

    def _count(self, part: str) -> np.ndarray:
        if part not in self._counts:
            self._counts[part] = np.array([np.count_nonzero(frame == self._values[part]) for frame in self._labels])
        return self._counts[part]

    def _find_phases(self, end_systole: Times = None, end_diastole: Times = None) -> tuple[Phases, str]:
        size, times = self._count("lv"), self.time.values
        if not size.any():
            raise ValueError(f"These labels have no cavity, of value {self._values['lv']}. Pass cavity=.")
        fullest, emptiest = int(size.argmax()), int(np.where(size > 0, size, np.inf).argmin())
        change = np.where(size > 0, 100 * (size / size[fullest] - 1), np.nan)  # a frame may have been left blank
        loop = xr.Dataset({"cavity_change": ("time", change), "whole_cycle": True}, {"time": self.time}, self._attrs)
        beats = judged(split(loop, end_systole, end_diastole))
        used, given = counted(beats), end_systole is not None or end_diastole is not None
        if given or len(used) > 1:
            return [(beat.start, float(instant(loop, beat))) for beat in used], "" if used else NO_BEAT
        stills, refills = np.count_nonzero(size) < MIN_FRAMES, fullest > emptiest > 0
        if fullest != emptiest and (used or stills or refills):
            return [(times[fullest], times[emptiest])], ""
        return [], beats[0].truncation if beats else NO_BEAT

    def _check_labels(self, frame: np.ndarray) -> None:
        """Refuse values that are not those of a cavity in its wall, and note a stack that covers only part of it."""
        if not (cavity := frame == self._values["lv"]).any():
            return
        if self.name == "sax":
            areas = cavity.sum(axis=(1, 2)) * np.prod(self._grid.spacing[1:])
            if not spans_ventricle(areas, self._grid.spacing[0]):
                self._frames = self._frames[:0]
                self.fault = "The stack does not span the ventricle from base to apex, so it has no volumes."
            frame, cavity = frame[areas.argmax()], cavity[areas.argmax()]
            border = ndimage.binary_dilation(cavity) & ~cavity
            if (frame == self._values["wall"]).any() and (frame[border] == self._values["wall"]).mean() < 0.45:
                raise ValueError(
                    "The myocardium does not surround the cavity in these labels. Give their values, as in "
                    "cavity=3, right_ventricle=1 for ACDC."
                )

    def _discs(self, frame: int, chamber: str) -> np.ndarray:
        """The valve is where the ventricle's cavity has no wall, and where the atrium touches that cavity."""
        labels, unknown = self._labels[frame], np.full(1 + DISCS, np.nan)
        outline = self._outline(labels == self._values[chamber])
        neighbour = self._outline(labels == self._values["wall" if chamber == "lv" else "lv"], largest=False)
        if outline is None or neighbour is None:
            return unknown
        distance = KDTree(neighbour).query(outline)[0]
        reach = CONTACT * np.ptp(outline, axis=0).max()
        valve = _longest_run(distance > reach / 2 if chamber == "lv" else distance < distance.min() + reach)
        if not valve.any() or valve.mean() > 0.5:
            return unknown
        edges = np.stack([ring := np.arange(len(outline)), np.roll(ring, -1)], axis=1)
        discs = disc_diameters(outline[..., None], edges, valve)[:, 0]
        return unknown if ends_flat(discs) or (chamber == "la" and nears_edge(outline, self._grid)) else discs

    def _outline(self, mask: np.ndarray, largest: bool = True) -> np.ndarray | None:
        """The vertices around a mask in mm: in order around its largest part, or else around all of them."""
        if not mask.any():
            return None
        box = tuple(slice(at[0], at[-1] + 1) for at in (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0)))
        grid = Grid(tuple(self._grid.position(np.array([at.start for at in box]))), self._grid.spacing, mask[box].shape)
        return boundary(grid, mask[box].astype(np.float32), largest)[0]


def _longest_run(flags: np.ndarray) -> np.ndarray:
    """The longest run of true values around a ring."""
    runs = np.cumsum(~flags) % max(np.count_nonzero(~flags), 1)
    return flags & (runs == np.bincount(runs, flags).argmax())
