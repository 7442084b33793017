"""Images at half, a quarter, ... of their resolution."""

import numpy as np

from warpmix._jit.kernel import kernel
from warpmix.warp.deformation.interpolation import ONE, ZERO

THREE = np.float32(3)


@kernel
def halve(images: np.ndarray) -> np.ndarray:
    """Smooth each image by (1, 3, 3, 1), passing over NaN, and keep every other pixel."""
    count, height, width = images.shape
    result = np.empty((count, (height + 1) // 2, (width + 1) // 2), np.float32)
    sums, weights = np.zeros(width + 4, np.float32), np.zeros(width + 4, np.float32)
    for n in range(count):
        for y in range(result.shape[1]):
            for x in range(width):
                sums[x + 1] = weights[x + 1] = ZERO
            for row in range(max(2 * y - 1, 0), min(2 * y + 3, height)):
                tap = THREE if row // 2 == y else ONE
                for x in range(width):
                    value = images[n, row, x]
                    sums[x + 1] += ZERO if np.isnan(value) else tap * value
                    weights[x + 1] += ZERO if np.isnan(value) else tap
            for x in range(result.shape[2]):
                total = sums[2 * x] + THREE * (sums[2 * x + 1] + sums[2 * x + 2]) + sums[2 * x + 3]
                weight = (
                    weights[2 * x] + THREE * (weights[2 * x + 1] + weights[2 * x + 2]) + weights[2 * x + 3]
                )
                result[n, y, x] = total / weight if weight >= 16 else np.float32(np.nan)
    return result


def pyramid(images: np.ndarray, depth: int) -> list[np.ndarray]:
    """`images` (n, y, x) halved 0 to `depth` times."""
    levels = [images]
    for _ in range(depth):
        levels.append(halve(levels[-1]))
    return levels
