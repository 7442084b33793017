"""Subjects under known poses, made with SciPy alone."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation


def _subject(side=72, ndim=2, seed=0):
    """Blobs within a ball, on a plain ground: a subject with a direction and a hand."""
    blobs = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(side,) * ndim), side / 20)
    radius = np.linalg.norm(np.indices(blobs.shape) - (side - 1) / 2, axis=0) / side
    return ndimage.gaussian_filter((radius < 0.36) * (2 + np.tanh(2 * blobs / blobs.std())), 0.7)


def _linear(degrees, size=1.0, mirrored=False):
    """A number turns an image; a rotation vector, a volume."""
    turn = Rotation.from_rotvec(degrees if np.ndim(degrees) else [0, 0, degrees], degrees=True).as_matrix()
    turn = turn if np.ndim(degrees) else turn[:2, :2]
    turn[:, -1] *= -1 if mirrored else 1
    return size * turn


def _lay(image, linear, shape=None, shift=0.0, fill=0.0):
    """The image under the pose that takes middle to middle + `shift`, and that pose."""
    shape = shape or image.shape
    pose = np.eye(image.ndim + 1)
    pose[:-1, :-1] = linear
    pose[:-1, -1] = (np.array(shape) - 1) / 2 + shift - linear @ (np.array(image.shape) - 1) / 2
    return ndimage.affine_transform(image, np.linalg.inv(pose), output_shape=shape, order=1, cval=fill), pose


def _bend(image, rng, size=0.015):
    """Another specimen of the same subject."""
    field = np.array(
        [ndimage.gaussian_filter(rng.normal(size=image.shape), len(image) / 8) for _ in image.shape]
    )
    field *= size * len(image) / np.linalg.norm(field, axis=0).mean()
    bent = ndimage.map_coordinates(image, np.indices(image.shape) + field, order=1, mode="nearest")
    return bent + rng.normal(0, 0.05 * image.std(), image.shape)


def _error(found, truth, shape):
    """The greatest distance between two poses over the middle half of the fixed image, in its sides."""
    corners = (np.indices((2,) * len(shape)).reshape(len(shape), -1).T / 2 + 0.25) * shape
    points = np.c_[corners, np.ones(len(corners))].T
    return np.linalg.norm(
        (np.linalg.solve(truth, found) @ points - points)[:-1] / np.c_[list(shape)], axis=0
    ).max()


@pytest.fixture(scope="session")
def posed():
    return SimpleNamespace(subject=_subject, linear=_linear, lay=_lay, bend=_bend, error=_error)
