"""Images at half, a quarter, ... of their resolution."""

import math
from collections.abc import Iterable

import numpy as np

from warpmix._jit.kernel import kernel
from warpmix.warp.deformation.grids import ONE, ZERO, or_zero, single

THREE = np.float32(3)


@kernel(inline="always")
def _binomial(before: np.float32, first: np.float32, second: np.float32, after: np.float32) -> np.float32:
    """The mean under the weights (1, 3, 3, 1), passing over NaN while half of the weight is left."""
    total = or_zero(before) + THREE * (or_zero(first) + or_zero(second)) + or_zero(after)
    weight = (ZERO if np.isnan(before) else ONE) + (ZERO if np.isnan(after) else ONE)
    weight += (ZERO if np.isnan(first) else THREE) + (ZERO if np.isnan(second) else THREE)
    return total / weight if weight > THREE else np.float32(np.nan)


@kernel
def _halve_middle(lines: np.ndarray) -> np.ndarray:
    """Halve the middle one of three axes. Beyond its ends a line keeps its last value."""
    outer, size, inner = lines.shape
    result = np.empty((outer, (size + 1) // 2, inner), np.float32)
    padded = np.empty(size + 3, np.float32)
    for n in range(outer):
        if inner == 1:
            for j in range(size):
                padded[j + 1] = lines[n, j, 0]
            padded[0] = padded[1]
            padded[-1] = padded[-2] = padded[size]
            for j in range(result.shape[1]):
                result[n, j, 0] = _binomial(
                    padded[2 * j], padded[2 * j + 1], padded[2 * j + 2], padded[2 * j + 3]
                )
            continue
        for j in range(result.shape[1]):
            before = max(2 * j - 1, 0)
            second = min(2 * j + 1, size - 1)
            after = min(2 * j + 2, size - 1)
            for i in range(inner):
                result[n, j, i] = _binomial(
                    lines[n, before, i], lines[n, 2 * j, i], lines[n, second, i], lines[n, after, i]
                )
    return result


def halve(images: np.ndarray, times: Iterable[int]) -> np.ndarray:
    """`images` (image, *shape), smoothed and thinned to every other pixel so many `times` along each axis."""
    images = single(images)
    for axis, count in enumerate(times, 1):
        for _ in range(count):
            before = images.shape[:axis]
            after = images.shape[axis + 1 :]
            lines = images.reshape(math.prod(before), images.shape[axis], math.prod(after))
            images = _halve_middle(lines).reshape(*before, -1, *after)
    return images
