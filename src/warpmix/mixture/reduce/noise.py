"""Each band's noise, from what neighbouring pixels do not share."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from warpmix._jit.kernel import kernel
from warpmix.mixture.smoothing import SIDES, blocks_with_margins

# No band's noise is taken to be below this share of the largest: single precision has seven digits.
LEAST_NOISE = 1e-4


class Noise(NamedTuple):
    level: np.ndarray
    """Each band's standard deviation."""
    mean: np.ndarray
    """The mean spectrum."""
    is_counts: bool
    """Most values are no count or a single one."""


def measure_noise(spectra: xr.Variable, gains: np.ndarray) -> Noise:
    """The noise of the spectra times `gains` (y, x), which are 0 in holes.

    A step between neighbours holds noise, and the edges and texture of the sample. Those are mostly smooth
    along the spectrum, so the step's second difference gives a second estimate, and the lower one is taken.
    Sparse counts have a variance in proportion to their mean. An empty band is given that of the average
    band's tenth, or its one photon would outweigh every line.
    """
    sums = np.zeros((4, spectra.shape[2]))
    n_steps = 0
    has_neighbours = any((gains[a] * gains[b]).any() for a, b in SIDES)
    for wide, own, block in blocks_with_margins(spectra):
        block = np.ascontiguousarray(block, np.float32)
        if has_neighbours:
            n_steps += _add_steps(block, gains[wide], own.start, own.stop, sums)
        else:  # Scattered points are taken as one line.
            present = gains[wide][own] > 0
            n_steps += _add_steps(block[own][present][None], gains[wide][own][present][None], 0, 1, sums)
    total, zeros, squares, bends = sums
    n_pixels = np.count_nonzero(gains)
    mean = total / n_pixels
    is_counts = bool(zeros.mean() > n_pixels / 2 and mean.min() >= 0 and squares.any())
    variance = squares / (2 * max(n_steps, 1))
    if is_counts:
        variance = variance + variance.mean() / 10
    elif len(variance) > 2:
        bends[[0, -1]] = bends[[1, -2]]
        variance = np.minimum(variance, bends / (12 * max(n_steps, 1)))  # 12 = 2 (1 + 2² + 1)
    level = np.sqrt(variance)
    return Noise(np.maximum(level, LEAST_NOISE * level.max() or np.abs(mean).max() or 1), mean, is_counts)


@kernel
def _add_steps(block: np.ndarray, gains: np.ndarray, first: int, last: int, sums: np.ndarray) -> int:
    """Add the rows' values, zeros, squared steps and squared second differences of steps; count the steps."""
    height, width, n_bands = block.shape
    step = np.empty(n_bands, np.float64)
    n_steps = 0
    for y in range(first, last):
        for x in range(width):
            if not gains[y, x]:
                continue
            for j in range(n_bands):
                sums[0, j] += gains[y, x] * block[y, x, j]
                sums[1, j] += block[y, x, j] == 0
            for row, column in ((y + 1, x), (y, x + 1)):
                if row == height or column == width or not gains[row, column]:
                    continue
                n_steps += 1
                for j in range(n_bands):
                    step[j] = gains[row, column] * block[row, column, j] - gains[y, x] * block[y, x, j]
                    sums[2, j] += step[j] ** 2
                for j in range(n_bands - 2):
                    sums[3, j + 1] += (step[j] - 2 * step[j + 1] + step[j + 2]) ** 2
    return n_steps
