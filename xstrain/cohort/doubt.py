"""How much each subject needs a reviewer's eye. It is a ranking by rules of thumb, not a probability of error."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

STRAINS = ("gls", "gcs", "lasr", "rvfwls")
PLAUSIBLE = {"gls": (-32, -3), "gcs": (-35, -3), "ejection_fraction": (10, 82), "lasr": (2, 80), "mass": (30, 450)}
APICAL = ("gls_a4c", "gls_a2c", "gls_a3c")
NAMED_FROM = 0.2  # the weight from which a doubt is put in words


def has_value(record: Mapping[str, Any]) -> bool:
    """Whether there is a global strain: the left ventricle's, or another chamber's if only that was measured."""
    ventricular = any(motion["chamber"] == "lv" for motion in record.get("methods", {}).get("motions", []))
    return any(record["indices"].get(name) is not None for name in (STRAINS[:2] if ventricular else STRAINS))


def doubt(record: Mapping[str, Any]) -> tuple[float, str]:
    """From 0 to 1, and the reasons, weightiest first. Each reason takes its share of what trust is left."""
    reasons = sorted(((min(max(weight, 0), 1), text) for weight, text in _reasons(record)), reverse=True)
    score = 1 - math.prod(1 - weight for weight, _ in reasons)
    return round(score, 3), "; ".join(text for weight, text in reasons if weight >= NAMED_FROM)


def _reasons(record: Mapping[str, Any]) -> Iterator[tuple[float, str]]:
    if record["status"] != "done":
        yield 1, "it failed"
        return
    known = {name: value for name, value in record["indices"].items() if value is not None}
    if not has_value(record):
        yield 1, "it has no global strain"
    if "confidence" in known:
        yield 1 - known["confidence"], f"the outline's confidence is {known['confidence']:.2f}"
    if "coverage" in known:
        yield 1 - known["coverage"], f"{known['coverage']:.0%} of the wall was measured"
    if "quality" in known:
        yield (1 - known["quality"]) / 2, f"the tracking's quality is {known['quality']:.2f}"
    for name, (low, high) in PLAUSIBLE.items():
        if name in known and not low <= known[name] <= high:
            yield 0.6, f"{name} is {known[name]:.0f}"
    if views := [known[name] for name in APICAL if name in known]:
        spread = max(views) - min(views)
        yield min((spread - 3) / 10, 0.7), f"the views' strains differ by {spread:.0f} points"
    if "gls" in known and "ejection_fraction" in known:
        gap = abs(known["ejection_fraction"] + 3 * known["gls"])  # the fraction is about three times the shortening
        yield min((gap - 15) / 30, 0.6), "strain and ejection fraction disagree"
    if known.get("failed_views"):
        yield 0.2, f"no strain from {known['failed_views']}"
    if record.get("warnings"):
        yield 0.3, "it has warnings"
