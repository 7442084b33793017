"""What the classes of a map are: materials, slices of a gradual change, or mixed and noisy pixels."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from warpmix.mixture.model.em import Fit
from warpmix.mixture.model.expectation import Pixels
from warpmix.mixture.preprocess.outliers import LARGEST_SHARE
from warpmix.mixture.select.borders import ABRUPT, Borders
from warpmix.mixture.select.maps import class_sizes, label_map

FEWEST_PIXELS = 3
# Border for each pixel of a class: a band of w pixels has 2 / w, and lone pixels have 4.
THIN, SCATTERED = 0.7, 3.0
# A class lies beside those that take this share of its border.
LEAST_CONTACT = 0.15
LARGEST_DETOUR = 1.05
# Slices of a flat distribution lie √12 standard deviations apart; beyond this there is a gap.
GAP = 5.0


class Census(NamedTuple):
    n_materials: int
    is_sliced: bool
    """Two of them have neither a gap between their spectra nor an abrupt border."""
    sharpness: float
    """Of the most gradual border between them."""


def take_census(fit: Fit, pixels: Pixels) -> Census:
    labels, sizes, means = label_map(fit.posterior), class_sizes(fit.posterior), fit.moments.means
    borders, shifts = Borders.of(labels, pixels, len(means)), means[:, None] - means
    directions, lengths = shifts @ fit.gaussians.precisions, borders.lengths
    has_gap, sharpness = np.vecdot(directions, shifts) >= GAP**2, borders.sharpness(shifts, directions)
    beside = lengths > LEAST_CONTACT * lengths.sum(1, keepdims=True)

    is_thin, is_scattered = (lengths.sum(1) > limit * sizes for limit in (THIN, SCATTERED))
    are_strays = (sizes < FEWEST_PIXELS) | is_scattered & (sizes < LARGEST_SHARE * pixels.count)
    are_mixed = is_thin & [_lies_between(mean, means[near]) for mean, near in zip(means, beside, strict=True)]
    is_material = ~are_strays & ~are_mixed

    beside &= np.outer(is_material, is_material)
    is_sliced = np.any(beside & ~has_gap & (sharpness < ABRUPT))
    return Census(max(1, int(is_material.sum())), bool(is_sliced), sharpness.min(where=beside, initial=1))


def _lies_between(mean: np.ndarray, others: np.ndarray) -> bool:
    length = np.linalg.norm
    return any(
        length(a - mean) + length(mean - b) < LARGEST_DETOUR * length(a - b)
        for a, b in combinations(others, 2)
    )
