"""Family-wise p-values by permutation, from the distribution of the largest statistic of a map.

The statistic at a pixel is R², the share of its variance between images that the design explains. It rises
with |t| and with F, so one test serves two groups, many groups and a number.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from warpmix.errors import InputError
from warpmix.parallel import map_threads

TIE = 1e-5
"""Values of R² this close are equal: permutations that give the same groups differ by float32's rounding."""
PIXELS_AT_ONCE = 2048
PERMUTATIONS_AT_ONCE = 128
"""Their product, in float32, is a megabyte, which stays in the cache."""


@dataclass(frozen=True, eq=False)
class Design:
    """What the images are compared by: their groups, or a number for each.

    Attributes
    ----------
    values
        Each image's number, or the index of its group in `groups`.
    groups
        The groups' names, in order; empty for a number.
    """

    values: np.ndarray
    groups: tuple[str, ...] = ()

    @classmethod
    def of(cls, values: ArrayLike, numeric: bool) -> Self:
        """From a number or a group's name for each image."""
        codes, names = pd.factorize(np.asarray(values), sort=True)
        if len(names) < 2:
            raise InputError("there is nothing to compare: give two or more groups, or numbers that differ")
        if numeric and len(codes) < 3:
            raise InputError("a trend needs three images or more; add images")
        if numeric:
            numbers = np.asarray(pd.to_numeric(names, errors="coerce"), float)
            if not np.isfinite(numbers).all():
                raise InputError(
                    f"'{names[np.isfinite(numbers).argmin()]}' is not a number; give one, or NaN"
                )
            return cls(numbers[codes])
        if len(names) == len(codes):
            raise InputError("every group holds one image, so none can be told from chance; add images")
        return cls(codes, tuple(map(str, names)))

    def basis(self) -> np.ndarray:
        """Orthonormal columns (image, degree of freedom) that span the design and sum to zero."""
        columns = np.eye(len(self.groups))[self.values, 1:] if self.groups else self.values[:, None]
        return np.linalg.qr(columns - columns.mean(axis=0)).Q.astype(np.float32)

    def least_p(self) -> float:
        """The share of all permutations that leave the groups, or the numbers, as they are."""
        sizes = np.unique(self.values, return_counts=True)[1]
        alike = [*sizes, *(np.unique(sizes, return_counts=True)[1] if self.groups else ())]
        return math.exp(sum(math.lgamma(count + 1) for count in alike) - math.lgamma(len(self.values) + 1))

    def means(self, values: np.ndarray) -> np.ndarray:
        """Each group's mean (group, pixel) of the `values` (image, pixel) that are known."""
        members = np.eye(len(self.groups), dtype=np.float32)[self.values].T
        known = np.isfinite(values)
        with np.errstate(invalid="ignore"):
            return members @ np.where(known, values, 0) / (members @ known)

    def effect(self, values: np.ndarray) -> np.ndarray:
        """The slope on a number; the second group's mean less the first's; or the range of more means."""
        if len(self.groups) == 2:
            return np.diff(self.means(values), axis=0)[0]
        if self.groups:
            means = self.means(values)
            return np.fmax.reduce(means) - np.fmin.reduce(means)
        number = _centred(np.where(np.isfinite(values), self.values[:, None], np.nan))
        with np.errstate(invalid="ignore"):
            return (number * _centred(values)).sum(axis=0) / np.square(number).sum(axis=0)


class Significance(NamedTuple):
    p: dict[str, np.ndarray]
    """For each pixel of each map, the chance of as large an R² anywhere in that map."""
    overall_p: float
    """The chance of as small a p in any of the maps."""


def permutation_test(
    maps: Mapping[str, np.ndarray], design: Design, n_permutations: int, seed: int
) -> Significance:
    """Test each pixel of `maps`, each (image, pixel), against the hypothesis that images are exchangeable.

    A missing value takes its pixel's mean. That does not depend on the design, so the test stays exact.
    The order in which the images were given counts as one of the permutations, so no p is zero.
    """
    p = {}
    least_p = np.ones(n_permutations)
    for name, values in maps.items():
        standard = np.empty(values.shape, np.float32)
        for pixels in pixel_blocks(values):
            standard[:, pixels] = _standardised(values[:, pixels])
        batches = range(0, n_permutations, PERMUTATIONS_AT_ONCE)
        largest = np.concatenate(map_threads(partial(_largest, standard, design.basis(), seed), batches))
        largest = largest[:n_permutations]
        observed = np.square(design.basis().T @ standard).sum(axis=0)
        largest[0] = observed.max(initial=0)
        p[name] = _share_reaching(observed, largest)
        least_p = np.minimum(least_p, _share_reaching(largest, largest))
    return Significance(p, float(np.mean(least_p <= least_p[0])))


def pixel_blocks(values: np.ndarray) -> Iterator[slice]:
    return (slice(start, start + PIXELS_AT_ONCE) for start in range(0, values.shape[1], PIXELS_AT_ONCE))


def _centred(values: np.ndarray) -> np.ndarray:
    """Less each pixel's mean, and zero where missing."""
    known = np.isfinite(values)
    mean = values.sum(axis=0, where=known, dtype=float) / np.maximum(known.sum(axis=0), 1)
    return np.where(known, values - mean, 0)


def _standardised(values: np.ndarray) -> np.ndarray:
    """Each pixel's values as a unit vector of mean zero, so that R² is a squared projection."""
    centred = _centred(values)
    length = np.linalg.norm(centred, axis=0)
    return centred / np.where(length > 0, length, 1)


def _largest(standard: np.ndarray, basis: np.ndarray, seed: int, batch: int) -> np.ndarray:
    """The largest R² of a map under each permutation of one batch, which is the same for every map."""
    rng = np.random.default_rng([seed, batch])
    orders = rng.permuted(np.tile(np.arange(len(basis)), (PERMUTATIONS_AT_ONCE, 1)), axis=1)
    largest = np.zeros(len(orders), np.float32)
    first, *others = (column[orders] for column in basis.T)
    for pixels in pixel_blocks(standard):
        explained = np.square(first @ standard[:, pixels])
        for shuffled in others:
            explained += np.square(shuffled @ standard[:, pixels])
        np.maximum(largest, explained.max(axis=1), out=largest)
    return largest


def _share_reaching(statistics: np.ndarray, largest: np.ndarray) -> np.ndarray:
    return (len(largest) - np.searchsorted(np.sort(largest), statistics - TIE)) / len(largest)
