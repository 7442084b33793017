"""Raise the correlation of two sets of features over similarities, from many starts.

The steps are Gauss-Newton's in the inverse compositional form, so the derivatives are those of the fixed
features, and are taken once for all starts and steps.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from warpmix._jit.kernel import kernel
from warpmix.warp.deformation.grids import HALF, ZERO, Shape
from warpmix.warp.deformation.interpolation import corner_offset, corner_share, locate_block
from warpmix.warp.pose.thumbnails import SIDES, unit_nodes

DAMPING = 0.01
"""Of the fit's curvature under a shift. It keeps a disc from turning on noise."""
LONGEST_STEP = 2.0
"""In pixels of the level, beyond which the features are not linear."""
SETTLED = 0.03
"""A step shorter than this many pixels ends an ascent."""


class Ball(NamedTuple):
    """The pixels of a level that lie in the unit ball, which every turn maps onto itself."""

    shape: Shape
    """Of the features that are sampled."""
    pixels: np.ndarray
    """Flat indices."""
    points: np.ndarray
    """(axis, point), in unit coordinates."""


@lru_cache
def ball_of(ndim: int, level: int) -> Ball:
    side = SIDES[ndim][level]
    points = unit_nodes(side)[np.indices((side,) * ndim).reshape(ndim, -1)]
    pixels = np.flatnonzero(np.linalg.norm(points, axis=0) < 1 - 1 / side)
    return Ball((side,) * ndim, pixels, np.ascontiguousarray(points[:, pixels], np.float32))


@kernel
def _dot(first: np.ndarray, second: np.ndarray) -> np.float32:
    total = np.float32(0)
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@kernel
def _add(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] += np.float32(factor) * source[i]


@kernel
def _normalise(values: np.ndarray) -> None:
    factor = np.float32(1 / np.sqrt(_dot(values, values) + 1e-12))
    for i in range(len(values)):
        values[i] *= factor


@kernel
def _move(pose: np.ndarray, axis: int, points: np.ndarray, result: np.ndarray) -> None:
    """One coordinate of the points under the homogeneous matrix `pose`."""
    for i in range(len(result)):
        result[i] = pose[axis, -1]
    for other in range(len(points)):
        _add(result, pose[axis, other], points[other])


@kernel
def sample(features: np.ndarray, pose: np.ndarray, ball: Ball) -> np.ndarray:
    """The features (channel, point) at `pose` of the ball's points, each channel of length 1; 0 outside."""
    ndim = len(ball.shape)
    count = len(ball.pixels)
    positions = np.empty((ndim, count), np.float32)
    is_inside = np.ones(count, np.float32)
    half = np.float32(ball.shape[0] / 2)
    for axis in range(ndim):
        along = positions[axis]
        _move(pose, axis, ball.points, along)
        for i in range(count):
            is_inside[i] *= np.float32(abs(along[i]) <= 1)
            along[i] = along[i] * half + half - HALF
    cells = np.zeros(count, np.uint32)
    parts = np.empty((ndim, count), np.float32)
    locate_block(positions, 0, ball.shape, cells, parts)
    result = np.empty((len(features), count), np.float32)
    for channel in range(len(features)):
        source = features[channel]
        for i in range(count):
            value = ZERO
            for corner in range(1 << len(ball.shape)):
                share = corner_share(corner, parts, i, len(ball.shape))
                value += share * source[np.uint64(cells[i]) + corner_offset(corner, ball.shape)]
            result[channel, i] = value * is_inside[i]
        _normalise(result[channel])
    return result


@kernel
def _linearise(
    fixed: np.ndarray, generators: np.ndarray, ball: Ball
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The fixed features on the ball; orthonormal changes of them; and the motion that makes each change."""
    ndim, count = ball.points.shape
    values = np.empty((len(fixed), count), np.float32)
    changes = np.zeros((len(generators), len(fixed), count), np.float32)
    slope = np.empty(count, np.float32)
    speed = np.empty(count, np.float32)
    stiffness = 1e-12
    for channel in range(len(fixed)):
        source = fixed[channel]
        for i in range(count):
            values[channel, i] = source[np.uint64(ball.pixels[i])]
        factor = np.float32(ball.shape[0] / 4 / np.sqrt(_dot(values[channel], values[channel]) + 1e-12))
        _normalise(values[channel])
        for axis in range(ndim):
            stride = ball.shape[0] ** (ndim - 1 - axis)
            for i in range(count):
                at = ball.pixels[i]
                slope[i] = factor * (source[np.uint64(at + stride)] - source[np.uint64(at - stride)])
            stiffness += _dot(slope, slope) / ndim
            for k in range(len(generators)):
                _move(generators[k], axis, ball.points, speed)
                change = changes[k, channel]
                for i in range(count):
                    change[i] += slope[i] * speed[i]
        for k in range(len(generators)):
            _add(changes[k, channel], -_dot(changes[k, channel], values[channel]), values[channel])
    motions = generators.copy()
    for k in range(len(generators)):  # Gram-Schmidt.
        change, motion = changes[k].ravel(), motions[k].ravel()
        for earlier in range(k):
            share = _dot(change, changes[earlier].ravel())
            _add(change, -share, changes[earlier].ravel())
            _add(motion, -share, motions[earlier].ravel())
        shrink = 1 / np.sqrt(_dot(change, change) + DAMPING * stiffness) - 1
        _add(change, shrink, change)
        _add(motion, shrink, motion)
    return values, changes, motions


@kernel
def _followed(pose: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """`pose` · exp(`motion`), by the series, which has converged for a step after six terms."""
    result = pose.copy()
    term = pose.copy()
    for order in range(1, 7):
        previous = term.copy()
        for i in range(len(pose)):
            for j in range(len(pose)):
                term[i, j] = 0
                for k in range(len(pose)):
                    term[i, j] += previous[i, k] * motion[k, j] / order
                result[i, j] += term[i, j]
    return result


@kernel
def ascend(
    fixed: np.ndarray, moving: np.ndarray, starts: np.ndarray, generators: np.ndarray, ball: Ball, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """The best pose within `steps` steps of each start, and its score.

    The score is the mean over the channels of the correlation; that of the intensities may have either sign.
    """
    values, changes, motions = _linearise(fixed, generators, ball)
    poses = starts.copy()
    scores = np.full(len(starts), -1.0)
    for n in range(len(starts)):
        pose = starts[n].copy()
        for _ in range(steps + 1):
            moved = sample(moving, pose, ball)
            if _dot(moved[0], values[0]) < 0:
                _add(moved[0], -2.0, moved[0])
            score = _dot(moved.ravel(), values.ravel()) / len(fixed)
            if score <= scores[n]:
                break
            scores[n] = score
            for i in range(pose.size):
                poses[n].ravel()[i] = pose.ravel()[i]
            motion = np.zeros(pose.shape)
            for k in range(len(motions)):
                _add(motion.ravel(), _dot(changes[k].ravel(), moved.ravel()), motions[k].ravel())
            length = np.sqrt(_dot(motion.ravel(), motion.ravel())) * ball.shape[0] / 2
            if length < SETTLED * score:
                break
            _add(motion.ravel(), -1 - min(1 / max(score, 1e-6), LONGEST_STEP / length), motion.ravel())
            pose = _followed(pose, motion)
    return poses, scores
