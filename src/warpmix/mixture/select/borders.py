"""Where the classes of a map meet, and how abruptly the features change there."""

from typing import NamedTuple, Self

import numpy as np

from warpmix.mixture.model.expectation import Pixels
from warpmix.mixture.smoothing import SIDES

# Grades of `Borders.sharpness`. A blur of one pixel gives about 0.4.
BLURRED, SHARP, ABRUPT = 0.4, 0.6, 0.85


class Borders(NamedTuple):
    """For each two classes a and b, over the pairs of neighbouring pixels that join them."""

    lengths: np.ndarray
    """The number of pairs."""
    steps: np.ndarray
    """The sum (a, b, feature) of their differences."""

    @classmethod
    def of(cls, labels: np.ndarray, pixels: Pixels, k: int) -> Self:
        """Of the classes 1 to `k`; label 0 is a hole."""
        features, sums = pixels.scaled_map(), np.zeros((1 + pixels.d, (k + 1) ** 2))
        for first, second in SIDES:
            crosses = labels[first] != labels[second]
            pairs = labels[first][crosses].astype(int) * (k + 1) + labels[second][crosses]
            steps = (features[first][crosses] - features[second][crosses]) * pixels.variance**0.5
            sums += [np.bincount(pairs, values, (k + 1) ** 2) for values in (None, *steps.T)]
        sums = sums.T.reshape(k + 1, k + 1, -1)[1:, 1:]
        return cls(sums[..., 0] + sums[..., 0].T, sums[..., 1:] - sums[..., 1:].swapaxes(0, 1))

    def pooled(self, groups: np.ndarray) -> Self:
        """The borders of unions of classes; `groups` numbers each class's union, from 0."""
        member = np.eye(groups.max() + 1)[groups]
        return type(self)(*((member.T @ part.T @ member).T for part in self))

    def sharpness(self, shifts: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """The mean step over `shifts` (a, b, feature), the difference of the means, along `directions`.

        It is 1 where that whole difference lies between two pixels, and 1 / w where it builds up over w.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = np.vecdot(directions, self.steps) / np.vecdot(directions, shifts)
        return (np.nan_to_num(shares) + 1) / (self.lengths + 1)  # No border counts as a sharp one.
