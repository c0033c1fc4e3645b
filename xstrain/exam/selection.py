"""Which series shows which view, and in which order to try those that show the same one."""

from collections import Counter
from collections.abc import Collection

import xstrain
from xstrain.exam.settings import for_step
from xstrain.exam.sources import Candidate
from xstrain.schema import MODALITIES, VIEWS

Slot = tuple[str, str]  # a view and a chamber

FEW = 4  # series


def recognise_all(found: list[Candidate]) -> None:
    """Give each series its view and modality, or a reason to leave it out."""
    for series in found:
        if series.sequence is None or series.reason or (series.view and "modality" in series.sequence.attrs):
            continue
        try:
            _recognise(series, few=len(found) <= FEW)
        except ValueError as error:
            if len(found) == 1:
                raise
            series.fail(error)


def candidates(found: list[Candidate], decided: Collection[str]) -> dict[Slot, list[Candidate]]:
    """For each view and chamber, the series that could show it, best first. The user has `decided` some views."""
    usable = [series for series in found if series.view and not series.reason]
    slots: dict[Slot, list[Candidate]] = {}
    for series in sorted(usable, key=lambda series: (VIEWS.index(str(series.view)), _rank(series))):
        if series.confidence is not None and series.view in decided:
            series.reason = f"you chose otherwise for {series.view}"
        else:
            slots.setdefault((str(series.view), series.settings.get("chamber", "lv")), []).append(series)
    for (view, chamber), rivals in slots.items():
        if sum(map(_is_named, rivals)) > 1:
            raise ValueError(
                f"Several series are given as the {view} view of the {chamber}, but an exam has one. Analyse each "
                "apart, under an ID of its own, or leave out their view and labels to have the best one chosen."
            )
        if _is_named(rivals[0]):
            for series in rivals[1:]:
                series.reason = f"you chose otherwise for {view}"
    _keep_one_modality([series for series in usable if not series.reason])
    kept = {slot: [series for series in rivals if not series.reason] for slot, rivals in slots.items()}
    return {slot: rivals for slot, rivals in kept.items() if rivals}


def modality(series: Candidate) -> str:
    assert series.sequence is not None
    return str(series.sequence.attrs.get("modality", ""))


def _recognise(series: Candidate, few: bool) -> None:
    assert series.sequence is not None
    # A few series are likely to be used, and a cine costs little more than its preview. So read them once, whole.
    preview = None if few or modality(series) == "cine" else series.preview
    sequence = preview() if preview else series.load()
    seen = xstrain.segmentation.recognise(sequence, **for_step(series.settings, "draw"))
    series.sequence = series.sequence.assign_attrs(modality=seen.modality)
    if series.view:
        return
    series.view, series.confidence = seen.view, float(seen.confidence)
    series.heart = None if preview else seen.heart
    if seen.view is None:
        series.reason = seen.seen
    elif series.settings.get("view", seen.view) != seen.view:
        series.reason = f"only {series.settings['view']} was asked for"


def _is_named(series: Candidate) -> bool:
    return series.confidence is None or "labels" in series.settings


def _rank(series: Candidate) -> tuple[object, ...]:
    """The user's choice; then cine before tags, which give no volumes; a stack before a slice; the surest view."""
    assert series.sequence is not None
    tagged = modality(series) in MODALITIES and MODALITIES[modality(series)].tags
    return not _is_named(series), tagged, -series.sequence.sizes.get("z", 1), -(series.confidence or 0)


def _keep_one_modality(usable: list[Candidate]) -> None:
    """Echo, cine and tags give different strains for one heart, so only the user may combine them."""
    views = Counter(kind for kind, _ in sorted({(modality(series), series.view) for series in usable}))
    named = {modality(series) for series in usable if _is_named(series)}
    kept = named or {max(views, key=lambda kind: (kind != "tagged", views[kind]), default="")}
    for series in usable:
        if modality(series) not in kept:
            series.reason = f"it is {modality(series)}, and the exam is measured on {' and '.join(sorted(kept))}"
