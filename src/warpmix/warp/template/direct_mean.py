"""The direct mean (5.4): warp every image towards the mean of the warped images."""

import math
from typing import Any

import numpy as np
import xarray as xr

from warpmix.parallel import map_threads, serial_blas
from warpmix.settings.images import Matching
from warpmix.warp.matching.coarse_to_fine import Level, Matches, joined, levels_for, search_level
from warpmix.warp.matching.pyramid import pyramid
from warpmix.warp.matching.shifts import find_shifts
from warpmix.warp.stack import Stack, grey
from warpmix.warp.template.averaging import Alignment, average
from warpmix.warp.template.result import Estimate

MAX_ROUNDS = 8
ROUNDS_TIMES_SIDE = 200
PROGRESS = 0.05
"""A level ends when a round lowers the criterion by less than this fraction."""
SMALL_SIDE = 48
MISMATCH = 0.015
"""The unshared structure, as a share of an image's variance, from which caution grows."""
LEAST_CAUTION, MAX_CAUTION = 8, 60


@serial_blas()
def compute_direct_mean(images: Any, matching: Matching) -> xr.Dataset:
    """The stage: the direct and the naive mean of one group, and the warps that start its template."""
    stack = Stack(images, matching.fit_intensity)
    estimate = direct_mean(stack, matching)
    padded = np.append(estimate.criterion, [np.nan] * MAX_ROUNDS)[:MAX_ROUNDS]
    result = estimate._replace(criterion=padded).to_dataset(
        "direct_mean", images, naive_mean=stack.naive_mean
    )
    return result.assign_attrs(title="Direct mean")


def direct_mean(stack: Stack, matching: Matching) -> Estimate:
    """Minimise M_n from coarse to fine; and once more with caution, if the images are no warps of each other.

    The penalty is weighted as in (5.1), so that λ₁ means the same in both. Unless the images are small,
    their finest level is left to the template's rounds.
    """
    levels = levels_for(stack.shape, matching)
    first = int(len(levels) > 1 and levels[0].side > SMALL_SIDE)
    reduced = _pyramids(stack, first, len(levels) - 1)
    alignment, matches, criterion, noise = _align(reduced, stack.blocks, levels[first:], matching)
    caution = _caution(noise) if matching.lambda1 is None and matching.fit_intensity else 1.0
    if caution > 1:
        levels = levels_for(stack.shape, matching, caution)
        alignment, matches, criterion, _ = _align(reduced, stack.blocks, levels[first:], matching)
    mean = average(stack.read, stack.blocks, alignment, levels[0], inverse=False).image
    alignment = alignment._replace(coefficients=-alignment.coefficients)
    return Estimate.restore(mean, stack, levels[0].basis, alignment, matches.unexplained, criterion, caution)


def _pyramids(stack: Stack, first: int, last: int) -> list[np.ndarray]:
    """All the images, halved `first` to `last` times."""
    shapes = (np.ceil(np.divide(stack.shape, 2**depth)).astype(int) for depth in range(first, last + 1))
    reduced = [np.empty((len(stack), *shape), np.float32) for shape in shapes]

    def fill(rows: slice) -> None:
        for whole, part in zip(reduced, pyramid(grey(stack.read(rows)), last)[first:], strict=True):
            whole[rows] = part

    map_threads(fill, stack.blocks)
    return reduced


def _align(
    reduced: list[np.ndarray], blocks: list[slice], levels: list[Level], matching: Matching
) -> tuple[Alignment, Matches, list[float], np.ndarray]:
    """By turns, average and match. Also gives the last level's criteria, and the noise at each level."""
    alignment, noise = Alignment.identity(len(reduced[0])), []
    if level := search_level(levels):
        images = reduced[levels.index(level)]
        shifts = np.concatenate(map_threads(lambda rows: find_shifts(images[:1], images[rows]), blocks))
        if np.isfinite(shifts).mean() > 0.5:
            alignment = alignment._replace(coefficients=level.shifted_by(shifts - np.nanmean(shifts, axis=0)))
    for images, level in reversed(list(zip(reduced, levels, strict=True))):
        criterion: list[float] = []
        rounds = min(MAX_ROUNDS, math.ceil(ROUNDS_TIMES_SIDE / level.side))
        for _ in range(MAX_ROUNDS if level is levels[-1] else rounds):
            matches = _match_onto_mean(images, blocks, alignment, level)
            alignment = Alignment.of(_intensities_swapped(matches, matching), matching)
            criterion.append(matches.criterion.mean())
            if len(criterion) > 1 and criterion[-1] >= (1 - PROGRESS) * criterion[-2]:
                break
        noise.append(np.median(matches.noise))
    return alignment, matches, criterion, np.array(noise)


def _caution(noise: np.ndarray) -> float:
    """By how much to raise λ₁, from the noise that flexible warps leave at each level, the coarsest first.

    Halving an image quarters white noise. What is left beyond that, at every level, is structure that the
    images do not share, as with X-rays of different patients; flexible warps would chase it.
    """
    structure = (4 * noise[:-1] - noise[1:]) / 3
    caution = round((max(structure.min(), 0) / MISMATCH) ** 4) if len(structure) else 0
    return float(min(caution, MAX_CAUTION)) if caution >= LEAST_CAUTION else 1.0


def _match_onto_mean(images: np.ndarray, blocks: list[slice], alignment: Alignment, level: Level) -> Matches:
    mean = average(lambda rows: images[rows, None], blocks, alignment, level, inverse=False).image
    pairs = np.stack([np.zeros(len(images), np.int64), np.arange(len(images))], axis=1)
    return joined(
        map_threads(lambda rows: level.match(mean, images, pairs[rows], alignment.coefficients[rows]), blocks)
    )


def _intensities_swapped(matches: Matches, matching: Matching) -> Matches:
    """From mean ≈ gain · image + offset to image ≈ gain · mean + offset, with the mean's contrast held."""
    if not matching.fit_intensity:
        return matches
    gain = matches.correlation / matches.gain
    return matches._replace(gain=gain / np.median(gain), offset=-matches.offset / matches.gain)
