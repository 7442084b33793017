"""Images between their pixels. Positions are indices ([z,] y, x). Beyond the border, the edge goes on."""

import math

import numpy as np
from numpy.typing import ArrayLike

from warpmix._jit.kernel import kernel
from warpmix.warp.deformation.basis import LEAST_PIXELS
from warpmix.warp.deformation.grids import BLOCK, HALF, ONE, ZERO, Shape, flat, single


def linear(images: ArrayLike, positions: ArrayLike) -> np.ndarray:
    """Each of `images` (image, *shape) at `positions` (d, ...), by linear interpolation: (image, ...)."""
    found = linear_with_slopes(flat(images), np.shape(images)[1:], flat(positions))
    return found[:, 0].reshape(len(found), *np.shape(positions)[1:])


def cubic(images: ArrayLike, positions: ArrayLike, fill: float | None = None) -> np.ndarray:
    """As `linear`, by cubic convolution, which hardly blurs. NaN does not spread.

    With `fill`, that is the value beyond the border.
    """
    shape = np.shape(images)[1:]
    points = flat(positions)
    if min(shape) < LEAST_PIXELS:  # The kernel reads so many pixels along each axis.
        images = np.pad(images, [(0, 0), *((0, max(LEAST_PIXELS - side, 0)) for side in shape)], "edge")
    found = cubic_convolution(flat(images), np.shape(images)[1:], points)
    if fill is not None:
        np.copyto(found, fill, where=~is_inside(points, shape))
    return found.reshape(len(found), *np.shape(positions)[1:])


def resample(images: ArrayLike, pose: np.ndarray, shape: Shape, fill: float | None = np.nan) -> np.ndarray:
    """Each of `images` (image, ...) at `pose`(p), for the pixels p of a grid of `shape`."""
    if np.shape(images)[1:] == shape and is_identity(pose):
        return single(images)
    return cubic(images, posed(pose, np.indices(shape, np.float32)), fill)


def is_identity(pose: np.ndarray) -> bool:
    return bool((pose == np.eye(len(pose))).all())


def posed(pose: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """`pose` of `positions` (d, ...)."""
    matrix = pose.astype(positions.dtype)
    result = matrix[:-1, :-1] @ positions.reshape(len(positions), math.prod(positions.shape[1:]))
    result += matrix[:-1, -1:]
    return result.reshape(positions.shape)


@kernel
def is_inside(positions: np.ndarray, shape: Shape) -> np.ndarray:
    """Which positions lie within the outer edges of an image's pixels."""
    inside = np.ones(positions.shape[1], np.bool_)
    for axis in range(len(shape)):
        end = np.float32(shape[axis]) - HALF
        for i in range(len(inside)):
            inside[i] &= (positions[axis, i] >= -HALF) & (positions[axis, i] <= end)
    return inside


@kernel(inline="always")
def locate(position: np.float32, size: int) -> tuple[np.int32, np.float32]:
    """The cell that holds `position`, and the fraction of the way across it."""
    last = np.float32(size - 1)
    position = position if position > ZERO else ZERO
    position = position if position < last else last
    cell = np.int32(position if position < last - ONE else last - ONE)
    return cell, position - np.float32(cell)


@kernel
def locate_block(
    positions: np.ndarray, start: int, shape: Shape, cells: np.ndarray, parts: np.ndarray
) -> int:
    """`locate` a block of positions: flat `cells`, and fractions in `parts`. Returns how many there were."""
    count = min(len(cells), positions.shape[1] - start)
    for axis in range(len(shape)):
        line = positions[axis, start:]
        stride = np.uint32(shape[axis] if axis else 0)
        for i in range(count):
            cell, parts[axis, i] = locate(line[i], shape[axis])
            cells[i] = cells[i] * stride + np.uint32(cell)
    return count


@kernel(inline="always")
def corner_offset(corner: int, shape: Shape) -> np.uint64:
    """How far a cell's corner lies from its first. The bits of `corner` are its steps along the axes."""
    offset = 0
    for axis in range(len(shape)):
        offset = offset * shape[axis] + (corner >> (len(shape) - 1 - axis) & 1)
    return np.uint64(offset)


@kernel(inline="always")
def corner_share(corner: int, parts: np.ndarray, i: int, ndim: int) -> np.float32:
    """The weight of a corner in the linear interpolation of point `i`."""
    share = ONE
    for axis in range(ndim):
        share *= parts[axis, i] if corner >> (ndim - 1 - axis) & 1 else ONE - parts[axis, i]
    return share


@kernel(inline="always")
def _bilinear(corners: np.ndarray, first: int, i: int, down: np.float32, across: np.float32) -> tuple:
    """The value and the slopes by y and by x, between four of the `corners` of point `i`."""
    upper_slope = corners[first + 1, i] - corners[first, i]
    lower_slope = corners[first + 3, i] - corners[first + 2, i]
    upper = corners[first, i] + across * upper_slope
    rise = corners[first + 2, i] + across * lower_slope - upper
    return upper + down * rise, rise, upper_slope + down * (lower_slope - upper_slope)


@kernel
def linear_with_slopes(images: np.ndarray, shape: Shape, positions: np.ndarray) -> np.ndarray:
    """Each image's value and its derivative along each axis, at the positions: (image, 1 + d, point).

    Only the loop that fetches the corners jumps about in memory; apart from it, the others vectorise.
    """
    result = np.empty((len(images), 1 + len(shape), positions.shape[1]), np.float32)
    cells = np.zeros(BLOCK, np.uint32)
    parts = np.empty((len(shape), BLOCK), np.float32)
    corners = np.empty((1 << len(shape), BLOCK), np.float32)
    for start in range(0, positions.shape[1], BLOCK):
        count = locate_block(positions, start, shape, cells, parts)
        for c in range(len(images)):
            image = images[c]
            for i in range(count):
                for corner in range(1 << len(shape)):
                    corners[corner, i] = image[np.uint64(cells[i]) + corner_offset(corner, shape)]
            if len(shape) == 2:
                for i in range(count):
                    corners[0, i], corners[1, i], corners[2, i] = _bilinear(
                        corners, 0, i, parts[0, i], parts[1, i]
                    )
            else:
                for i in range(count):
                    near, near_by_y, near_by_x = _bilinear(corners, 0, i, parts[1, i], parts[2, i])
                    far, far_by_y, far_by_x = _bilinear(corners, 4, i, parts[1, i], parts[2, i])
                    corners[0, i] = near + parts[0, i] * (far - near)
                    corners[1, i] = far - near
                    corners[2, i] = near_by_y + parts[0, i] * (far_by_y - near_by_y)
                    corners[3, i] = near_by_x + parts[0, i] * (far_by_x - near_by_x)
            values = result[c, 0, start:]
            for i in range(count):
                values[i] = corners[0, i]
            for axis in range(len(shape)):
                slopes = result[c, 1 + axis, start:]
                line = positions[axis, start:]
                last = np.float32(shape[axis] - 1)
                for i in range(count):
                    slopes[i] = corners[1 + axis, i] if (line[i] >= ZERO) & (line[i] <= last) else ZERO
    return result


@kernel
def _keys(line: np.ndarray, count: int, size: int, firsts: np.ndarray, weights: np.ndarray) -> None:
    """Along one axis: the weights of Keys' cubic convolution, and the first of their four pixels.

    At the border the four move inwards, and the edge takes the weight of the pixel beyond it.
    """
    for i in range(count):
        cell, t = locate(line[i], size)
        s = ONE - t
        a = -HALF * t * s * s
        d = -HALF * t * t * s
        b = s - a - a + d
        c = t - d - d + a
        is_first = cell == 0
        is_last = cell == size - 2
        weights[0, i] = a + b if is_first else ZERO if is_last else a
        weights[1, i] = c if is_first else a if is_last else b
        weights[2, i] = d if is_first else b if is_last else c
        weights[3, i] = ZERO if is_first else c + d if is_last else d
        firsts[i] = firsts[i] * np.uint32(size) + np.uint32(min(max(cell - 1, 0), size - 4))


@kernel(inline="always")
def _bicubic(
    image: np.ndarray, at: np.uint64, width: np.uint64, weights: np.ndarray, y: int, i: int
) -> np.float32:
    """The sum over 4×4 pixels from `at`, under the weights of point `i` along the axes `y` and `y` + 1."""
    value = ZERO
    for row in range(4):
        line = ZERO
        for column in range(4):
            line += weights[y + 1, column, i] * image[at + np.uint64(row) * width + np.uint64(column)]
        value += weights[y, row, i] * line
    return value


@kernel
def cubic_convolution(images: np.ndarray, shape: Shape, positions: np.ndarray) -> np.ndarray:
    """Each image at the positions: (image, point). Next to NaN, it is linear among the valid neighbours."""
    result = np.empty((len(images), positions.shape[1]), np.float32)
    cells = np.zeros(BLOCK, np.uint32)
    parts = np.empty((len(shape), BLOCK), np.float32)
    weights = np.empty((len(shape), 4, BLOCK), np.float32)
    width = np.uint64(shape[-1])
    plane = np.uint64(shape[-2]) * width
    for start in range(0, positions.shape[1], BLOCK):
        count = locate_block(positions, start, shape, cells, parts)
        firsts = np.zeros(count, np.uint32)
        for axis in range(len(shape)):
            _keys(positions[axis, start:], count, shape[axis], firsts, weights[axis])
        for c in range(len(images)):
            image = images[c]
            values = result[c, start:]
            for i in range(count):
                value = ZERO
                for z in range(1 if len(shape) == 2 else 4):
                    at = np.uint64(firsts[i]) + np.uint64(z) * plane
                    share = ONE if len(shape) == 2 else weights[0, z, i]
                    value += share * _bicubic(image, at, width, weights, len(shape) - 2, i)
                if np.isnan(value):
                    total = ZERO
                    valid = ZERO
                    for corner in range(1 << len(shape)):
                        value = image[np.uint64(cells[i]) + corner_offset(corner, shape)]
                        share = ZERO if np.isnan(value) else corner_share(corner, parts, i, len(shape))
                        total += share * value if share else ZERO
                        valid += share
                    value = total / valid if valid > HALF else np.float32(np.nan)
                values[i] = value
    return result
