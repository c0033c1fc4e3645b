"""Anatomically valid labels from a network's logits: one cavity, in one unbroken wall, with no holes or islands."""

import cv2
import numpy as np

from xstrain.schema import ATRIUM, CAVITY, MYOCARDIUM, RIGHT_VENTRICLE

FRAGMENT = 0.5  # the expected Dice overlap of a slice's whole ventricle, below which it is left out
WALLED = 0.75  # of a cavity's length from the apex, within which no view shows a gap in the wall


def probabilities(logits: np.ndarray) -> np.ndarray:
    """The softmax along the last axis."""
    odds = np.exp(np.moveaxis(logits, -1, 0).clip(-40, 40))
    return np.moveaxis(odds / odds.sum(axis=0), 0, -1)


def likeliest(shares: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The tissue with the largest share (row, column, tissue) of each pixel of a finer picture."""
    labels, best = np.zeros(shape, np.uint8), np.zeros(shape, np.uint8)
    for tissue, share in enumerate((255 * np.moveaxis(shares, -1, 0)).astype(np.uint8)):
        if share.max() > 60:
            fine = cv2.resize(share, shape[::-1], interpolation=cv2.INTER_CUBIC)
            labels, best = np.maximum(labels, (fine > best) * np.uint8(tissue)), np.maximum(best, fine)
    return labels


def valid(labels: np.ndarray, thinnest: float, ring: bool) -> np.ndarray:
    """The labels, with a wall of at least `thinnest` pixels. It is a `ring`, or else open at the picture's bottom."""
    ventricle = solid((labels == CAVITY) | (labels == MYOCARDIUM))
    cavity = solid((labels == CAVITY) & ventricle)
    if cavity.any():
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(thinnest) + 1,) * 2)
        lining = cv2.dilate(cavity.view(np.uint8), disc).view(bool)
        if not ring:
            _, top, _, height = cv2.boundingRect(cavity.view(np.uint8))
            lining[top + round(WALLED * height) :] = False
        ventricle = solid(ventricle | lining)
    other = RIGHT_VENTRICLE if ring else ATRIUM
    beside = solid((labels == other) & ~ventricle) & ~ventricle
    return beside * np.uint8(other) + ventricle * np.uint8(MYOCARDIUM) - cavity * np.uint8(MYOCARDIUM - CAVITY)


def solid(mask: np.ndarray) -> np.ndarray:
    """The largest connected part of a mask, with its holes filled."""
    outlines = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    filled = np.zeros(mask.shape, np.uint8)
    return (cv2.fillPoly(filled, [max(outlines, key=cv2.contourArea)], 1) if outlines else filled).view(bool)


def without_fragments(labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """A stack's labels, less the left ventricle of slices where the network draws little of what it suspects."""
    doubtful = [_self_overlap(plane[..., CAVITY] + plane[..., MYOCARDIUM]) < FRAGMENT for plane in shares]
    return labels * ~(np.reshape(doubtful, (-1, 1, 1)) & (labels != RIGHT_VENTRICLE))


def without_strays(labels: np.ndarray) -> np.ndarray:
    """A stack (slice, row, column) in which each ventricle is one unbroken run of overlapping slices."""
    labels = labels.copy()
    for part in ((labels == CAVITY) | (labels == MYOCARDIUM), labels == RIGHT_VENTRICLE):
        runs = np.append(0, np.cumsum(~(part[1:] & part[:-1]).any(axis=(1, 2))))
        strays = runs != np.bincount(runs, np.count_nonzero(part, axis=(1, 2))).argmax()
        labels[strays] *= ~part[strays]
    return labels


def expected_dice(shares: np.ndarray) -> float:
    """The overlap with the true cavity and wall that a network expects of its own labels, from 0 to 1."""
    return (_self_overlap(shares[..., CAVITY]) + _self_overlap(shares[..., MYOCARDIUM])) / 2


def _self_overlap(share: np.ndarray) -> float:
    """The Dice overlap of a probability with the region where it is over a half."""
    drawn = share[share > 0.5]
    return float(2 * drawn.sum() / (share.sum() + drawn.size + 1))
