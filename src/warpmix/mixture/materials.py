"""What the classes of a map are: materials, slices of a gradual change, or mixed and noisy pixels."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from warpmix.mixture.em import Fit
from warpmix.mixture.expectation import Pixels
from warpmix.mixture.maps import class_sizes, label_map
from warpmix.mixture.outliers import LARGEST_SHARE
from warpmix.mixture.smoothing import SIDES, border_lengths

FEWEST_PIXELS = 3
# Border for each pixel of a class: a band of w pixels has 2 / w, and lone pixels have 4.
THIN, SCATTERED = 0.7, 3.0
# A class lies beside those that take this share of its border.
LEAST_CONTACT = 0.15
LARGEST_DETOUR = 1.05
# Slices of a flat distribution lie √12 standard deviations apart; beyond this there is a gap.
GAP = 5.0
# The step between neighbours across a border, over the difference of the classes' means.
SHARP = 0.6


class Census(NamedTuple):
    n_materials: int
    is_sliced: bool
    """Two of them have neither a gap between their spectra nor a sharp border."""


def take_census(fit: Fit, pixels: Pixels) -> Census:
    labels, sizes, means = label_map(fit.posterior), class_sizes(fit.posterior), fit.moments.means
    borders = border_lengths(labels, len(means))
    beside = borders > LEAST_CONTACT * borders.sum(1, keepdims=True)
    is_thin, is_scattered = (borders.sum(1) > limit * sizes for limit in (THIN, SCATTERED))
    are_strays = (sizes < FEWEST_PIXELS) | is_scattered & (sizes < LARGEST_SHARE * pixels.count)
    are_mixed = is_thin & [_lies_between(mean, means[near]) for mean, near in zip(means, beside, strict=True)]
    is_material = ~are_strays & ~are_mixed

    shifts = means[:, None] - means
    directions = shifts @ fit.gaussians.precisions
    squared_distances = np.vecdot(directions, shifts)
    step_sums = np.vecdot(directions, _steps_across(labels, pixels, len(means)))
    are_slices = beside & (squared_distances < GAP**2) & (step_sums < SHARP * borders * squared_distances)
    return Census(max(1, int(is_material.sum())), bool(are_slices[is_material][:, is_material].any()))


def _lies_between(mean: np.ndarray, others: np.ndarray) -> bool:
    length = np.linalg.norm
    return any(
        length(a - mean) + length(mean - b) < LARGEST_DETOUR * length(a - b)
        for a, b in combinations(others, 2)
    )


def _steps_across(labels: np.ndarray, pixels: Pixels, k: int) -> np.ndarray:
    """The sum (a, b, feature) of the differences between each pixel of class a and its neighbours of b."""
    features, sums = pixels.scaled_map(), np.zeros((k + 1, k + 1, pixels.d))
    for first, second in SIDES:
        crosses = labels[first] != labels[second]
        pairs = labels[first][crosses], labels[second][crosses]
        np.add.at(sums, pairs, features[first][crosses] - features[second][crosses])
    return (sums - sums.swapaxes(0, 1))[1:, 1:] * pixels.variance**0.5
