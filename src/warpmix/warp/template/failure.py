"""What did not work: images that did not align, and sets that hold two kinds of thing."""

import math
from functools import lru_cache

import numpy as np

from warpmix.warp.deformation.flow import safe_flow
from warpmix.warp.deformation.grids import flat
from warpmix.warp.matching.criterion import sample
from warpmix.warp.matching.levels import Level
from warpmix.warp.stack import standardised

OUTLYING_ODDS = 4
OUTLYING_DEVIATIONS = 5
"""An outlier's odds of mismatch exceed the median's by both: a factor, and median deviations of their log."""
LEAST_KIND = 3
"""Fewer images than this are strays, and no kind."""
MOST_LIKENESS = 0.8
"""Images of two kinds correlate by less than this times as much as those within the closer kind: they share
under two thirds of its variance. Variants of one thing, such as its two sexes, share far more."""
FALSE_ALARMS = 0.002
"""How often evenly spread scores split as cleanly as two kinds must."""
MOST_SHOWN = 500
"""The direction that parts two kinds is found on so many images at most."""
POOR_DISTANCE = math.sqrt(0.5)
"""The template then explains half of an image's variance."""
NAMES_SHOWN = 5


def find_outliers(mismatch: np.ndarray) -> np.ndarray:
    """Which images fit far worse than most, from the share of each one's variance that is left."""
    share = np.clip(mismatch, 0.05, 0.99)
    odds = np.log(share / (1 - share))
    excess = odds - np.median(odds)
    return excess > max(OUTLYING_DEVIATIONS * np.median(np.abs(excess)), np.log(OUTLYING_ODDS))


def find_kinds(posed: np.ndarray, coefficients: np.ndarray, level: Level) -> np.ndarray:
    """Each image's kind, 1 or 2, if `posed` images fall in two even under their flows; else 0 for all."""
    if len(posed) < 2 * LEAST_KIND:
        return np.zeros(len(posed), np.int8)
    warped = np.empty_like(flat(posed))
    for image, velocity, result in zip(posed, level.basis.resized(coefficients), warped, strict=True):
        moved = safe_flow(flat(velocity), level.grid)[1].moved
        result[:] = sample(flat(image[None]), moved, level.grid.lattice).warped[0]
    return _split(warped, level)


def notes_on(names: np.ndarray, outlier: np.ndarray, kind: np.ndarray, distance: np.ndarray) -> list[str]:
    """A sentence for each failure."""
    notes = []
    if outlier.any():
        notes.append(f"Did not align: {outlier.sum()} of {len(names)} images ({_listed(names[outlier])}).")
    if kind.any():
        notes.append(
            f"The set holds two kinds of thing: {np.sum(kind == 2)} of {len(names)} images "
            f"({_listed(names[kind == 2])}) differ from the others. Use classes, or n_clusters."
        )
    if np.median(distance) > POOR_DISTANCE:
        notes.append(
            "The template explains less than half of a typical image: the images are very noisy, "
            "differ in contrast, or do not show one thing."
        )
    return notes


def _split(images: np.ndarray, level: Level) -> np.ndarray:
    """Cut the first principal component of flat `images`, less their shading, where that explains most."""
    details = np.nan_to_num(standardised(images - level.blur(images)).images)
    centred = details - details.mean(0)
    shown = centred[:: -(-len(centred) // MOST_SHOWN)]
    scores = centred @ (np.linalg.eigh(shown @ shown.T).eigenvectors[:, -1] @ shown)
    order = np.argsort(scores)
    between = _between_squares(scores[order].astype(float))
    sides = sorted(np.split(order, [1 + between.argmax()]), key=lambda side: (len(side), -side.min()))
    kinds = np.zeros(len(images), np.int8)
    if len(sides[0]) < LEAST_KIND:
        return kinds
    within = max(_likeness(details[side]) for side in sides)
    across = abs(details[sides[0]].mean(0) @ details[sides[1]].mean(0))
    if across < MOST_LIKENESS * within and between.max() > _by_chance(len(images)) * np.square(scores).sum():
        kinds[sides[0]] = 2
        kinds[sides[1]] = 1
    return kinds


def _likeness(images: np.ndarray) -> float:
    """The mean inner product of two different `images`."""
    return float(np.square(images.sum(0)).sum() - np.square(images).sum()) / (len(images) * (len(images) - 1))


def _between_squares(ranked: np.ndarray) -> np.ndarray:
    """For each cut of centred, sorted scores (..., n), the sum of squares between its two sides."""
    count = ranked.shape[-1]
    before = np.arange(1, count)
    return np.cumsum(ranked, -1)[..., :-1] ** 2 * count / (before * (count - before))


@lru_cache
def _by_chance(count: int) -> float:
    """The share that the best cut of uniform scores explains at `FALSE_ALARMS`; no one hump is flatter."""
    draws = np.sort(np.random.default_rng(0).random((int(10 / FALSE_ALARMS), min(count, 50))))
    draws -= draws.mean(1, keepdims=True)
    return float(np.quantile(_between_squares(draws).max(1) / np.square(draws).sum(1), 1 - FALSE_ALARMS))


def _listed(names: np.ndarray) -> str:
    return ", ".join(map(str, names[:NAMES_SHOWN])) + (", ..." if len(names) > NAMES_SHOWN else "")
