"""The weighted mean of warped images, (5.2) and (5.4), and the choice of the images that enter it."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from warpmix.kernels import kernel
from warpmix.parallel import map_threads
from warpmix.settings.images import Matching
from warpmix.warp.calibration import robust_weight
from warpmix.warp.flow import invert, safe_flow
from warpmix.warp.grids import Grid, enlarge, single, to_positions
from warpmix.warp.interpolation import ONE, ZERO, bicubic, is_inside
from warpmix.warp.matching import Level, Matches, no_warps
from warpmix.warp.stack import grey

PARTIAL_SUMS = 8
LAST_RESORT = np.float32(1e-4)


class Alignment(NamedTuple):
    """For each image: its warp, image ≈ gain · mean + offset, and whether it is left out."""

    coefficients: np.ndarray
    gain: np.ndarray
    offset: np.ndarray
    outlier: np.ndarray

    @classmethod
    def identity(cls, count: int) -> Self:
        return cls(
            no_warps(count), np.ones(count, np.float32), np.zeros(count, np.float32), np.zeros(count, bool)
        )

    @classmethod
    def of(cls, matches: Matches, matching: Matching) -> Self:
        """From the matches of the mean onto each image. A mean velocity of zero keeps the mean shape."""
        outlier = matching.robust & find_outliers(matches.unexplained)
        drift = matches.coefficients[~outlier].mean(0)
        return cls(matches.coefficients - drift, single(matches.gain), single(matches.offset), outlier)


class Mean(NamedTuple):
    image: np.ndarray
    """(channel, y, x); NaN where no image has a value."""
    noise: np.ndarray
    """Half the difference between the means of two halves of the images: a sample of the mean's noise."""


def find_outliers(unexplained: np.ndarray) -> np.ndarray:
    """Which images fit far worse than most, from the share of each one's variance that is left."""
    share = np.clip(unexplained, 0.05, 0.99)
    odds = np.log(share / (1 - share))
    excess = odds - np.median(odds)
    return excess > max(5 * np.median(np.abs(excess)), np.log(4))


@kernel
def accumulate(
    sums: np.ndarray,
    images: np.ndarray,
    alignment: Alignment,
    grid: Grid,
    inverse: bool,
    crop: bool,
    guide: np.ndarray,
) -> None:
    """Add w · image∘Φ to `sums[0]` and w to `sums[1]`, or with `inverse` the same of Φ⁻¹ with w = |det DΦ⁻¹|.

    With `crop`, what lies beyond an image's border counts only where nothing else does. A `guide` of the
    expected channels, then the residual's variance and the squared slope, adds robust weights.
    """
    _, channels, height, width = images.shape
    nodes = np.zeros((2, len(grid.rows), len(grid.columns)), np.float32)
    to_positions(nodes, ONE, ONE)
    size = height * width
    totals, expected = sums.reshape(2, channels, size), guide.reshape(len(guide), size)
    weights = np.empty(size, np.float32)
    for n in range(len(images)):
        if alignment.outlier[n]:
            continue
        moved = safe_flow(alignment.coefficients[n], grid)[1]
        fields = enlarge(invert(moved, nodes) if inverse else moved, grid)
        to_positions(fields, grid.spacing[0], grid.spacing[1])
        warped, at = bicubic(images[n], fields).reshape(channels, size), fields.reshape(len(fields), size)
        scale, offset = ONE / alignment.gain[n], alignment.offset[n]
        for i in range(size):
            weight = at[len(at) - 1, i] if inverse else ONE
            weights[i] = weight if is_inside(at[0, i], at[1, i], height, width) | ~crop else LAST_RESORT
        for c in range(channels):
            for i in range(size):
                warped[c, i] = (warped[c, i] - offset) * scale
        for c in range(channels if len(guide) else 0):
            for i in range(size):
                weight = robust_weight(
                    warped[c, i] - expected[c, i], expected[channels, i], expected[channels + 1, i]
                )
                weights[i] *= ONE if np.isnan(weight) else weight + LAST_RESORT
        for c in range(channels):
            for i in range(size):
                valid = not np.isnan(warped[c, i])
                totals[0, c, i] += weights[i] * warped[c, i] if valid else ZERO
                totals[1, c, i] += weights[i] if valid else ZERO


def guide_from(mean: np.ndarray, variance: float) -> np.ndarray:
    """What `accumulate` needs to tell the pixels that disagree with `mean` (channel, y, x)."""
    by_y, by_x = np.gradient(grey(mean))
    return single(np.concatenate([mean, [np.full_like(by_y, variance), by_y**2 + by_x**2]]))


def average(
    read: Callable[[slice], np.ndarray],
    blocks: list[slice],
    alignment: Alignment,
    level: Level,
    *,
    inverse: bool,
    guide: np.ndarray | None = None,
) -> Mean:
    """The mean of the aligned images, which `read` gives block by block as (image, channel, y, x)."""

    alignment = alignment._replace(coefficients=level.basis.widened(alignment.coefficients))

    def partial_sum(first: int) -> np.ndarray:
        sums = None
        for rows in blocks[first::PARTIAL_SUMS]:
            images = read(rows)
            sums = np.zeros((2, *images.shape[1:]), np.float32) if sums is None else sums
            part = Alignment(*(values[rows] for values in alignment))
            accumulate(
                sums,
                images,
                part,
                level.grid,
                inverse,
                level.options.robust,
                images[0, :0] if guide is None else guide,
            )
        return sums

    parts = map_threads(partial_sum, range(min(PARTIAL_SUMS, len(blocks))))
    even, odd = (sum(parts[half::2], np.zeros_like(parts[0])) for half in (0, 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        weight = even[1] + odd[1]
        noise = (even[0] / even[1] - odd[0] / odd[1]) * np.sqrt(even[1] * odd[1]) / weight
        return Mean((even[0] + odd[0]) / weight, noise)
