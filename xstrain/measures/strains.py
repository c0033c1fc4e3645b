"""Strains from the deformation gradient F. Arrays have their nodes, and any frames, last."""

from collections.abc import Callable, Collection, Sequence
from itertools import combinations

import numpy as np

from xstrain.coordinates import DIRECTIONS

TIMING_SIGNALS = ("wall_change", "cavity_change")  # beats are found from the first of these that a measure carries
BRIDGED = "_bridged"  # the suffix of a strain over whole segments, their unmeasured wall included
PRINCIPAL = {2: ("maximum", "minimum"), 3: ("maximum", "middle", "minimum")}
EXTRAS = ("shear", "principal", "area")

# Each takes the stretch L / L0, and gives a fraction.
DEFINITIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "lagrangian": lambda stretch: stretch - 1,
    "green": lambda stretch: (stretch**2 - 1) / 2,
    "natural": np.log,
}


def strains(
    gradient: np.ndarray, basis: np.ndarray, directions: Sequence[str], definition: str, extras: Collection[str]
) -> dict[str, np.ndarray]:
    """Strains in percent, from F (component, axis, node) and unit vectors (direction, axis, node)."""
    convert = DEFINITIONS[definition]
    carried = dict(zip(directions, np.einsum("ca...,da...->dc...", gradient, basis), strict=True))
    result = {name: convert(np.sqrt(_dot(vector, vector))) for name, vector in carried.items()}
    if "shear" in extras:
        result |= {f"{a}_{b}": _dot(carried[a], carried[b]) / 2 for a, b in combinations(directions, 2)}
    if "principal" in extras:
        stretches = principal_stretches(gradient.reshape(*gradient.shape[:2], -1))[0].reshape(gradient.shape[1:])
        names = PRINCIPAL[len(gradient)]
        result |= {f"{name}_principal": convert(s) for name, s in zip(names, stretches, strict=True)}
    if "area" in extras and {"circumferential", "longitudinal"} <= set(directions):
        normal = np.cross(carried["circumferential"], carried["longitudinal"], axis=0)
        ratio = np.sqrt(_dot(normal, normal))
        result["area"] = np.log(ratio) if definition == "natural" else ratio - 1
    return {name: 100 * values for name, values in result.items()}


def strain_names(ndim: int, directions: Sequence[str], extras: Collection[str]) -> list[str]:
    """The names that `strains` gives."""
    nothing = np.empty((ndim, ndim, 0))
    return list(strains(nothing, nothing[: len(directions)], directions, "lagrangian", extras))


def rebased(name: str, strain: np.ndarray, start: np.ndarray, definition: str) -> np.ndarray:
    """A strain in percent, counted from the state in which it is `start`. Shears and principal strains cannot be."""
    name = name.removesuffix(BRIDGED)
    if name not in (*DIRECTIONS, "area", *TIMING_SIGNALS):
        return strain * np.nan
    if definition == "natural" and name not in TIMING_SIGNALS:
        return strain - start
    return (strain - start) / (1 + start / (50 if definition == "green" and name in DIRECTIONS else 100))


def cauchy_green(gradient: np.ndarray) -> np.ndarray:
    """C = FᵀF, as (node, axis, axis)."""
    return np.einsum("can,cbn->abn", gradient, gradient).transpose(2, 0, 1)


def principal_stretches(gradient: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stretches (principal, node), largest first, and their unit vectors (principal, axis, node)."""
    tensor = cauchy_green(gradient)
    finite = np.isfinite(tensor).all(axis=(1, 2))
    squares, vectors = np.linalg.eigh(np.where(finite[:, None, None], tensor, 0))
    return np.where(finite, np.sqrt(squares.clip(0)).T[::-1], np.nan), np.where(finite, vectors.T[::-1], np.nan)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("c...,c...->...", a, b)
