"""Similarities as homogeneous matrices (d + 1, d + 1), on the axes ([z,] y, x)."""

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
        from scipy.linalg import expm, logm

        turn = expm(logm(turn) * limits.max_angle / angle).real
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
    steps = np.ones(len(shape)) * spacing
    return homogeneous(np.diag(steps), -steps * (np.array(shape) - 1) / 2)
