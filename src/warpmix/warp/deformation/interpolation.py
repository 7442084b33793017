"""Images between their pixels. Positions are (row, column); beyond its border an image keeps its edge."""

import numpy as np

from warpmix._jit.kernel import kernel

ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
BLOCK = 512


@kernel(inline="always")
def or_zero(value: np.float32) -> np.float32:
    return ZERO if np.isnan(value) else value


@kernel(inline="always")
def locate(position: np.float32, size: int) -> tuple[np.int32, np.float32]:
    """The cell that holds `position`, and the fraction of the way across it."""
    last = np.float32(size - 1)
    position = position if position > ZERO else ZERO
    position = position if position < last else last
    cell = np.int32(position if position < last - ONE else last - ONE)
    return cell, position - np.float32(cell)


@kernel
def bilinear(images: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Each image's value and its two derivatives at the positions: (image, 3, y, x).

    Only the middle loop jumps about in memory; apart from it, the other two vectorise.
    """
    count, height, width = images.shape
    size = positions[0].size
    result = np.empty((count, 3, positions.shape[1], positions.shape[2]), np.float32)
    flat = result.reshape(count, 3, size)
    cells, corners = np.empty(BLOCK, np.uint32), np.empty((6, BLOCK), np.float32)
    right, below = np.uint64(1), np.uint64(width)
    for start in range(0, size, BLOCK):
        ys, xs = positions[0].ravel()[start : start + BLOCK], positions[1].ravel()[start : start + BLOCK]
        for i in range(len(ys)):
            row, corners[4, i] = locate(ys[i], height)
            column, corners[5, i] = locate(xs[i], width)
            cells[i] = row * np.int32(width) + column
        for c in range(count):
            image = images[c].ravel()
            for i in range(len(ys)):
                at = np.uint64(cells[i])
                corners[0, i], corners[1, i] = image[at], image[at + right]
                corners[2, i], corners[3, i] = image[at + below], image[at + below + right]
            value, by_y, by_x = flat[c, 0, start:], flat[c, 1, start:], flat[c, 2, start:]
            for i in range(len(ys)):
                upper_slope, lower_slope = corners[1, i] - corners[0, i], corners[3, i] - corners[2, i]
                upper = corners[0, i] + corners[5, i] * upper_slope
                rise = corners[2, i] + corners[5, i] * lower_slope - upper
                run = upper_slope + corners[4, i] * (lower_slope - upper_slope)
                value[i] = upper + corners[4, i] * rise
                by_y[i] = rise if (ys[i] >= ZERO) & (ys[i] <= np.float32(height - 1)) else ZERO
                by_x[i] = run if (xs[i] >= ZERO) & (xs[i] <= np.float32(width - 1)) else ZERO
    return result


@kernel(inline="always")
def is_inside(y: np.float32, x: np.float32, height: int, width: int) -> np.bool:
    return (y >= -HALF) & (y <= np.float32(height) - HALF) & (x >= -HALF) & (x <= np.float32(width) - HALF)


@kernel(inline="always")
def _keys(t: np.float32) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """The four weights of Keys' cubic convolution."""
    s = ONE - t
    before, after = -HALF * t * s * s, -HALF * t * t * s
    return before, s - before - before + after, t - after - after + before, after


@kernel
def _between_valid(image: np.ndarray, y: np.float32, x: np.float32) -> float:
    """Bilinear among the neighbours that are not NaN, if they hold most of the weight."""
    row, down = locate(y, image.shape[0])
    column, across = locate(x, image.shape[1])
    total = weight = 0.0
    for i in range(2):
        for j in range(2):
            if not np.isnan(image[row + i, column + j]):
                share = abs(1 - i - down) * abs(1 - j - across)
                total += share * image[row + i, column + j]
                weight += share
    return total / weight if weight > 0.5 else np.nan


@kernel
def bicubic(images: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Each image at the positions, by cubic convolution, which hardly blurs. NaN does not spread."""
    count, height, width = images.shape
    result = np.empty((count, positions.shape[1], positions.shape[2]), np.float32)
    padded = np.empty((height + 2, width + 2), np.float32)
    flat, stride = padded.ravel(), np.uint64(width + 2)
    cells, weights = np.empty(result.shape[2], np.uint32), np.empty((8, result.shape[2]), np.float32)
    for c in range(count):
        for y in range(height + 2):
            source = min(max(y - 1, 0), height - 1)
            for x in range(width):
                padded[y, x + 1] = images[c, source, x]
            padded[y, 0], padded[y, -1] = padded[y, 1], padded[y, -2]
        for y in range(result.shape[1]):
            for x in range(len(cells)):
                row, down = locate(positions[0, y, x], height)
                column, across = locate(positions[1, y, x], width)
                cells[x] = row * np.int32(width + 2) + column
                weights[0, x], weights[1, x], weights[2, x], weights[3, x] = _keys(down)
                weights[4, x], weights[5, x], weights[6, x], weights[7, x] = _keys(across)
            for x in range(len(cells)):
                value = ZERO
                for i in range(4):
                    at, line = cells[x] + np.uint64(i) * stride, ZERO
                    for j in range(4):
                        line += weights[4 + j, x] * flat[at + np.uint64(j)]
                    value += weights[i, x] * line
                result[c, y, x] = value
            for x in range(len(cells)):
                if np.isnan(result[c, y, x]):
                    result[c, y, x] = _between_valid(images[c], positions[0, y, x], positions[1, y, x])
    return result
