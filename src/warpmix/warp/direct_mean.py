"""The direct mean (5.4): warp every image towards the mean of the warped images."""

from typing import Any

import numpy as np
import xarray as xr

from warpmix.parallel import map_threads, serial_blas
from warpmix.settings.images import Matching
from warpmix.warp.averaging import Alignment, average
from warpmix.warp.estimate import Estimate
from warpmix.warp.matching import Level, Matches, joined, levels_for
from warpmix.warp.pyramid import pyramid
from warpmix.warp.stack import Stack, grey

MAX_ROUNDS = 8
PROGRESS = 0.1


@serial_blas()
def compute_direct_mean(images: Any, matching: Matching) -> xr.Dataset:
    """The stage: the direct and the naive mean of one group, and the warps that start its template."""
    stack = Stack(images, matching.fit_intensity)
    result = direct_mean(stack, matching).to_dataset("direct_mean", images, naive_mean=stack.naive_mean)
    result = result.reindex(round=1 + np.arange(MAX_ROUNDS))
    return result.assign_attrs(title="Direct mean")


def direct_mean(stack: Stack, matching: Matching) -> Estimate:
    """Minimise M_n by turns over the warps and the mean, at each level but the finest of a pyramid.

    The penalty is weighted as in (5.1), so that λ₁ means the same in both.
    """
    levels = levels_for(stack.shape, matching)
    first = min(1, len(levels) - 1)
    pyramids = map_threads(
        lambda rows: pyramid(grey(stack.read(rows)), len(levels) - 1)[first:], stack.blocks
    )
    alignment = Alignment.identity(len(stack))
    for level in reversed(levels[first:]):
        images = np.concatenate([reduced.pop() for reduced in pyramids])
        criterion: list[float] = []
        for _ in range(MAX_ROUNDS):
            matches = _match_onto_mean(images, stack.blocks, alignment, level)
            alignment = Alignment.of(_intensities_swapped(matches, matching), matching)
            criterion.append(matches.criterion.mean())
            if len(criterion) > 1 and criterion[-1] >= (1 - matching.tolerance * 3) * criterion[-2]:
                break
            if level.depth < len(levels) - 1 and len(criterion) >= ROUNDS(level.depth):
                break
    mean = average(stack.read, stack.blocks, alignment, levels[0], inverse=False).image
    alignment = alignment._replace(coefficients=-alignment.coefficients)
    return Estimate.restore(mean, stack, levels[0].basis, alignment, matches.unexplained, criterion)


ROUNDS = lambda d: 1 if d == 1 else 2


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
    offset = -matches.offset / matches.gain
    scale = np.median(gain)
    return matches._replace(gain=gain / scale, offset=offset)
