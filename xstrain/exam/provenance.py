"""What was really run, as facts that a store can keep and as a paper's methods paragraph."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any

import xarray as xr

from xstrain.exam import tree
from xstrain.schema import APICAL_VIEWS, CHAMBERS, MODALITIES

Facts = dict[str, Any]

VIEW_TITLES = {
    "a4c": "four-chamber",
    "a2c": "two-chamber",
    "a3c": "three-chamber",
    "sax": "short-axis",
    "3d": "three-dimensional",
}
LAYER_TITLES = {
    "wall": "over the whole thickness of the wall",
    "endocardial": "at the endocardium",
    "midwall": "at the midwall",
    "epicardial": "at the epicardium",
}
METHOD_TITLES = {
    "wall": "B-spline registration of consecutive frames, regularised by the wall's mechanics",
    "ggcs": "maximum-likelihood diffeomorphic speckle tracking of log-compressed images [curiale]",
    "ggs": "maximum-likelihood diffeomorphic speckle tracking of the envelope [curiale]",
    "demons": "diffeomorphic demons",
    "information": "registration by generalized information measures [rougon]",
    "harp": "harmonic phase analysis",
    "custom": "a registration method of the user's own",
    "imported": "another program",
}
SHIPPED_NETWORKS = "shipped with xstrain, which were trained with the CAMUS [camus] and ACDC [acdc] data sets"
OWN_NETWORKS = "trained or fine-tuned for this study"
SENTENCES = {
    "versions": "Myocardial strain was measured with {}.",
    "modality": "The images were {}.",
    **{name: f"The {chamber.title} was analysed in {{}}." for name, chamber in CHAMBERS.items()},
    "outline": "The wall was outlined {}.",
    "training": "The convolutional networks were those {}.",
    "networks": "Their weights were {}.",
    "tracking": "The wall was tracked by {}.",
    "guidance": "Tracking also drew on {}.",
    "drift": "Drift was removed from {}.",
    "layer": "Strain is Lagrangian, counted from end-diastole, and taken {}.",
    "end-systole": "Global ventricular strains are those at end-systole, which was {}.",
    "combined": "Global longitudinal strain is {}.",
    "atrium": "Atrial reservoir strain is {}.",
    "segments": "Segments follow {} [aha].",
    "choices": "The user chose which {} count.",
    "volumes": "Volumes came from {}.",
}
REFERENCES = {
    "camus": "Leclerc et al., IEEE Trans Med Imaging 2019;38:2198, doi:10.1109/TMI.2019.2900516",
    "acdc": "Bernard et al., IEEE Trans Med Imaging 2018;37:2514, doi:10.1109/TMI.2018.2837502",
    "curiale": "Curiale et al., Med Image Anal 2015;24:90",
    "rougon": "Rougon et al., Med Image Anal 2005;9:353, doi:10.1016/j.media.2005.01.005",
    "aha": "Cerqueira et al., Circulation 2002;105:539",
}


def methods(exam: xr.DataTree) -> str:
    """A methods paragraph for a paper, written from what was run on this exam, with versions and references.

    Parameters
    ----------
    exam
        From `analyse`. For a study, see `xstrain.cohort.methods`.

    Examples
    --------
    >>> print(xstrain.exam.methods(exam))
    Myocardial strain was measured with xstrain ... The images were cine MRI...
    """
    return paragraph([facts(exam)])


def facts(exam: xr.DataTree) -> Facts:
    """How an exam was measured, without anything that identifies it."""
    choices = tree.choices(exam)
    motions = []
    for name, motion in tree.motions(exam).items():
        settings, automatic = json.loads(motion.attrs.get("settings", "{}")), motion.attrs.get("drawn_by") == "model"
        motions.append(
            {key: motion.attrs[key] for key in ("view", "chamber", "modality", "method")}
            | {
                "networks": str(motion.attrs.get("drawn_with", "")) if automatic else None,
                "borders": bool(settings.get("borders")),
                "second_tracing": settings.get("second") is not None,
                "drift_removed": bool(motion["whole_cycle"].any()),
                "beat_by_beat": bool("beat_by_beat" in motion and motion["beat_by_beat"].any()),
                "retraced": name in tree.retraced_names(exam),
                "gave_strain": name in exam["views"].item().split(", "),
                "segmented": "aha" in motion,
                "choices": sorted(choices[name]),
            }
        )
    return {
        "versions": {"xstrain": exam.attrs["xstrain_version"], **{name: version(name) for name in ("numpy", "numba")}},
        "layer": exam.attrs["layer"],
        "segment_model": exam.attrs["segment_model"],
        "fine_tuned": bool(exam.attrs["fine_tuned"]),
        "volume_method": exam["volume_method"].item(),
        "motions": motions,
    }


def paragraph(exams: Sequence[Facts], ending: str = "") -> str:
    """The methods of some exams. Whatever differs between them is counted."""
    counts: dict[str, Counter[str]] = {sentence: Counter() for sentence in SENTENCES}
    for exam in exams:
        for topic, phrase in dict.fromkeys(_statements(exam)):
            counts[topic][phrase] += 1
    sentences = [
        SENTENCES[topic].format(
            _listed([phrase if n == len(exams) else f"{phrase} ({n} of {len(exams)})" for phrase, n in phrases.items()])
        )
        for topic, phrases in counts.items()
        if phrases
    ]
    text = " ".join([*sentences, ending]).strip()
    cited = sorted((key for key in REFERENCES if f"[{key}]" in text), key=lambda key: text.index(f"[{key}]"))
    for number, key in enumerate(cited, 1):
        text = text.replace(f"[{key}]", f"[{number}]")
    return "\n".join([text, "", *(f"[{number}] {REFERENCES[key]}" for number, key in enumerate(cited, 1))]).strip()


def _statements(exam: Facts) -> Iterator[tuple[str, str]]:
    """What is true of one exam: the topics of `SENTENCES`, each with a phrase to fill it in."""
    yield "versions", "xstrain {xstrain} (NumPy {numpy}, Numba {numba})".format(**exam["versions"])
    yield "layer", LAYER_TITLES[exam["layer"]]
    if exam["volume_method"]:
        yield "volumes", exam["volume_method"]
    for motion in exam["motions"]:
        yield "modality", MODALITIES[motion["modality"]].title
        if motion["gave_strain"]:
            yield motion["chamber"], f"the {VIEW_TITLES[motion['view']]} view"
        yield "tracking", METHOD_TITLES.get(motion["method"], motion["method"])
        if motion["networks"] is None:
            yield "outline", "by the user on review" if motion["retraced"] else "by the user"
        else:
            yield "outline", "automatically"
            yield "networks", motion["networks"]
        if motion["networks"] is not None or motion["borders"]:
            yield "training", OWN_NETWORKS if exam["fine_tuned"] else SHIPPED_NETWORKS
        if motion["chamber"] == "lv":
            by_user = "end_systole" in motion["choices"]
            yield "end-systole", "set by the user" if by_user else "the time of the smallest cavity"
        optional = {
            ("combined", "the mean of the apical views"): motion["chamber"] == "lv" and motion["view"] in APICAL_VIEWS,
            ("atrium", "the peak lengthening of the atrial wall"): motion["chamber"] == "la",
            ("guidance", "the networks' borders"): motion["borders"],
            ("guidance", "a second tracing"): motion["second_tracing"],
            ("drift", "loops of whole beats"): motion["drift_removed"],
            ("drift", "each beat that could be registered to the reference frame"): motion["beat_by_beat"],
            ("segments", f"the {exam['segment_model']}-segment model"): motion["segmented"],
            ("choices", "segments"): {"exclude", "accept"} & {*motion["choices"]},
            ("choices", "beats"): {"exclude_beats", "accept_beats"} & {*motion["choices"]},
        }
        yield from (statement for statement, holds in optional.items() if holds)


def _listed(phrases: list[str]) -> str:
    comma, last = ("; ", "; and ") if any("," in phrase for phrase in phrases) else (", ", " and ")
    return last.join(filter(None, [comma.join(phrases[:-1]), *phrases[-1:]]))
