"""Similarities as homogeneous matrices (d + 1, d + 1), on the axes ([z,] y, x)."""

from functools import lru_cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from warpmix.settings.pose import PoseLimits


class PoseDescription(NamedTuple):
    """How an image lies, relative to the template or the fixed image."""

    size: np.ndarray
    """The ratio of lengths, in physical units."""
    angle: np.ndarray
    """In degrees: anticlockwise as an image is shown, in (-180, 180]; in [0, 180] about a volume's axis."""
    mirrored: np.ndarray
    """Whether x is reversed before the turn."""


def describe_pose(
    pose: ArrayLike, spacing: ArrayLike = 1.0, moving_spacing: ArrayLike | None = None
) -> PoseDescription:
    """The size, angle and handedness of one pose or of a stack of them.

    Parameters
    ----------
    pose
        (..., d + 1, d + 1), from indices of the template or fixed image to indices of the moving image.
        An affine map is described by the nearest similarity.
    spacing
        The distance between pixels along each axis of the template or fixed image.
    moving_spacing
        That of the moving image, if it differs.

    Returns
    -------
    PoseDescription
        `size`, `angle` and `mirrored`, each of shape (...).

    Examples
    --------
    >>> size, angle, mirrored = describe_pose([[0, -2, 40], [2, 0, 0], [0, 0, 1]])
    >>> print(size.round(3), angle.round(3), mirrored)
    2.0 90.0 False
    """
    moving_spacing = spacing if moving_spacing is None else moving_spacing
    linear = np.asarray(pose, float)[..., :-1, :-1] * np.reshape(moving_spacing, (-1, 1)) / spacing
    turn, mirrored = turn_and_mirror(linear)
    if turn.shape[-1] == 2:
        angle = np.degrees(np.arctan2(turn[..., 1, 0], turn[..., 0, 0]))
    else:
        angle = angle_of(turn)
    return PoseDescription(size_of(linear), angle, mirrored)


def turn_and_mirror(linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rotation of each matrix (..., d, d), and whether x is reversed before it."""
    turn = nearest_orthogonal(linear)
    mirrored = np.linalg.det(turn) < 0
    turn[..., -1] *= np.where(mirrored, -1, 1)[..., None]
    return turn, mirrored


def limited(pose: np.ndarray, pivot: np.ndarray, limits: PoseLimits) -> np.ndarray:
    """The nearest similarity within `limits` that takes the point `pivot` where `pose` does."""
    linear = pose[:-1, :-1]
    turn, mirrored = turn_and_mirror(linear)
    if (angle := angle_of(turn)) > limits.max_angle:
        from scipy.spatial.transform import Rotation

        in_space = turn if len(turn) == 3 else homogeneous(turn)
        lesser = Rotation.from_matrix(in_space) ** (limits.max_angle / float(angle))
        turn = lesser.as_matrix()[: len(turn), : len(turn)]
    turn[:, -1] *= -1 if mirrored else 1
    nearest = turn * np.clip(size_of(linear), 1 / limits.max_scale, limits.max_scale)
    return homogeneous(nearest, pose[:-1, -1] + (linear - nearest) @ pivot)


def size_of(linear: np.ndarray) -> np.ndarray:
    """The factor by which each matrix (..., d, d) changes lengths."""
    return np.abs(np.linalg.det(linear)) ** (1 / linear.shape[-1])


def angle_of(turn: np.ndarray) -> np.ndarray:
    """The angle of each rotation (..., d, d) in degrees, from trace = 2 cos θ + d - 2."""
    cosine = (np.trace(turn, axis1=-2, axis2=-1) - turn.shape[-1] + 2) / 2
    return np.degrees(np.arccos(np.clip(cosine, -1, 1)))


def nearest_orthogonal(linear: np.ndarray) -> np.ndarray:
    """The orthogonal factor of each matrix's polar decomposition."""
    left, _, right = np.linalg.svd(linear)
    return left @ right


def homogeneous(linear: np.ndarray, shift: ArrayLike = 0.0) -> np.ndarray:
    """The matrices of x ↦ `linear` x + `shift`."""
    ndim = linear.shape[-1]
    pose = np.zeros((*linear.shape[:-2], ndim + 1, ndim + 1))
    pose[..., :-1, :-1] = linear
    pose[..., :-1, -1] = shift
    pose[..., -1, -1] = 1
    return pose


def index_to_space(shape: tuple[int, ...], spacing: ArrayLike) -> np.ndarray:
    """From an image's indices to physical positions about the middle of its frame."""
    steps = np.full(len(shape), spacing, float)
    return homogeneous(np.diag(steps), -steps * (np.array(shape) - 1) / 2)


@lru_cache
def generators(ndim: int, can_turn: bool, can_scale: bool) -> np.ndarray:
    """The velocities of the shifts, turns and scaling, as homogeneous matrices."""
    unit = np.eye(ndim + 1)
    found = [np.outer(unit[axis], unit[-1]) for axis in range(ndim)]
    if can_turn:
        found += [np.outer(b, a) - np.outer(a, b) for a, b in combinations(unit[:-1], 2)]
    if can_scale:
        found.append(np.diag(1 - unit[-1]))
    return np.array(found)


def rotations(ndim: int, count: int) -> np.ndarray:
    """`count` rotations, spread evenly, as homogeneous matrices."""
    if ndim == 2:
        angles = 2 * np.pi * np.arange(count) / count
        cosine = np.cos(angles)
        sine = np.sin(angles)
        return homogeneous(np.array([[cosine, -sine], [sine, cosine]]).transpose(2, 0, 1))
    # Unit quaternions on a double spiral, whose two periods (√2, and the root of ψ⁴ = ψ + 4) never meet.
    steps = np.arange(count) + 0.5
    first = np.sqrt(steps / count) * np.exp(2j * np.pi * steps / 2**0.5)
    second = np.sqrt(1 - steps / count) * np.exp(2j * np.pi * steps / 1.5337511687552043)
    axes = np.stack([first.imag, first.real, second.imag], axis=1)
    cross = np.cross(np.eye(3), axes[:, None])
    return homogeneous(np.eye(3) + 2 * second.real[:, None, None] * cross + 2 * cross @ cross)


@lru_cache
def turns_within(ndim: int, count: int, max_angle: float, mirrored: bool) -> np.ndarray:
    """The identity, the half turns about the axes and `count` even rotations, if within `max_angle`.

    If `mirrored`, x is reversed before each.
    """
    flips = [np.diag([*signs, 1.0]) for signs in product((1, -1), repeat=ndim) if np.prod(signs) > 0]
    turns = np.concatenate([flips, rotations(ndim, count)])
    turns = turns[np.sort(np.unique(turns.round(6) + 0.0, axis=0, return_index=True)[1])]
    turns = turns[angle_of(turns[:, :-1, :-1]) <= max_angle]
    turns[..., -2] *= -1 if mirrored else 1
    return turns
