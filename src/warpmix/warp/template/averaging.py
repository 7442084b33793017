"""The weighted mean of warped images, (5.2) and (5.4), and the choice of the images that enter it."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from warpmix._jit.kernel import kernel
from warpmix.parallel import map_threads
from warpmix.settings.images import Matching
from warpmix.warp.deformation.flow import invert, safe_flow
from warpmix.warp.deformation.grids import Grid, enlarge, single, to_positions
from warpmix.warp.deformation.interpolation import ONE, ZERO, bicubic, is_inside
from warpmix.warp.matching.coarse_to_fine import Level, Matches, no_warps
from warpmix.warp.matching.intensity import robust_weight
from warpmix.warp.stack import brightness_weights, grey, lanes

LAST_RESORT = np.float32(1e-4)


class Alignment(NamedTuple):
    """For each image: its warp, image ≈ gain · mean + offset, and whether it is left out."""

    coefficients: np.ndarray
    gain: np.ndarray
    offset: np.ndarray
    outlier: np.ndarray

    @classmethod
    def identity(cls, count: int) -> Self:
        return cls(no_warps(count), single(np.ones(count)), single(np.zeros(count)), np.zeros(count, bool))

    @classmethod
    def of(cls, matches: Matches, matching: Matching) -> Self:
        """With the mean velocity taken away, so that the mean keeps the images' shape and cannot drift."""
        outlier = matching.robust & find_outliers(matches.unexplained)
        drift = matching.recentre * matches.coefficients[~outlier].mean(0)
        return cls(matches.coefficients - drift, single(matches.gain), single(matches.offset), outlier)


class Guide(NamedTuple):
    """What an aligned image should look like in grey, to tell the pixels that disagree. Empty: trust all."""

    expected: np.ndarray
    slope_squared: np.ndarray
    variance: np.float32
    brightness: np.ndarray

    @classmethod
    def of(cls, mean: np.ndarray, variance: float) -> Self:
        expected = grey(mean)
        by_y, by_x = np.gradient(expected)
        slope_squared = np.nan_to_num(by_y**2 + by_x**2)
        return cls(
            expected.ravel(), slope_squared.ravel(), np.float32(variance), brightness_weights(len(mean))
        )


NO_GUIDE = Guide(np.zeros(0, np.float32), np.zeros(0, np.float32), ONE, np.zeros(0, np.float32))


class Mean(NamedTuple):
    image: np.ndarray
    """(channel, y, x); NaN where no image has a value."""
    noise: np.ndarray
    """A sample of the mean's noise: half the difference between the means of two halves of the images."""


def find_outliers(unexplained: np.ndarray) -> np.ndarray:
    """Which images fit far worse than most, from the share of each one's variance that is left."""
    share = np.clip(unexplained, 0.05, 0.99)
    odds = np.log(share / (1 - share))
    excess = odds - np.median(odds)
    return excess > max(5 * np.median(np.abs(excess)), np.log(4))


def average(
    read: Callable[[slice], np.ndarray],
    blocks: list[slice],
    alignment: Alignment,
    level: Level,
    *,
    inverse: bool,
    guide: Guide = NO_GUIDE,
) -> Mean:
    """The mean of image∘Φ, or with `inverse` of image∘Φ⁻¹ under the weights |det DΦ⁻¹| of (5.2).

    `read` gives each of `blocks` as (image, channel, y, x).
    """
    alignment = alignment._replace(coefficients=level.basis.widened(alignment.coefficients))

    def add_up(lane: list[slice]) -> np.ndarray:
        for rows in lane:
            images = read(rows)
            if rows is lane[0]:
                sums = np.zeros((2, *images.shape[1:]), np.float32)
            part = Alignment(*(values[rows] for values in alignment))
            _accumulate(sums, images, part, level.grid, inverse, level.options.robust, guide)
        return sums

    parts = map_threads(add_up, lanes(blocks))
    even, odd = (reduce(np.add, half) for half in (parts[::2], parts[1::2] or [np.zeros_like(parts[0])]))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        weight = even[1] + odd[1]
        noise = (even[0] / even[1] - odd[0] / odd[1]) * np.sqrt(even[1] * odd[1]) / weight
        return Mean((even[0] + odd[0]) / weight, noise)


@kernel
def _accumulate(
    sums: np.ndarray,
    images: np.ndarray,
    alignment: Alignment,
    grid: Grid,
    inverse: bool,
    crop: bool,
    guide: Guide,
) -> None:
    """Add each weighted, aligned image to `sums[0]`, and its weights to `sums[1]`.

    With `crop`, what lies beyond an image's border counts only where nothing else does.
    """
    _, channels, height, width = images.shape
    size = height * width
    nodes = np.zeros((2, len(grid.rows), len(grid.columns)), np.float32)
    to_positions(nodes, ONE, ONE)
    totals, weights = sums.reshape(2, channels, size), np.empty(size, np.float32)
    for n in range(len(images)):
        if alignment.outlier[n]:
            continue
        moved = safe_flow(alignment.coefficients[n], grid)[1]
        fields = enlarge(invert(moved, nodes) if inverse else moved, grid)
        to_positions(fields, grid.spacing[0], grid.spacing[1])
        warped, at = bicubic(images[n], fields).reshape(channels, size), fields.reshape(len(fields), size)
        scale, offset, jacobian = ONE / alignment.gain[n], alignment.offset[n], at[len(at) - 1]
        for i in range(size):
            weight = jacobian[i] if inverse else ONE
            weights[i] = weight if is_inside(at[0, i], at[1, i], height, width) | ~crop else LAST_RESORT
        if len(guide.expected):
            seen = np.zeros(size, np.float32)
            for c in range(channels):
                for i in range(size):
                    seen[i] += guide.brightness[c] * warped[c, i]
            for i in range(size):
                residual = (seen[i] - offset) * scale - guide.expected[i]
                weight = robust_weight(residual, guide.variance, guide.slope_squared[i])
                weights[i] *= LAST_RESORT if np.isnan(weight) else weight
        for c in range(channels):
            for i in range(size):
                value, weight = (warped[c, i] - offset) * scale, weights[i]
                totals[0, c, i] += ZERO if np.isnan(value) else weight * value
                totals[1, c, i] += ZERO if np.isnan(value) else weight
