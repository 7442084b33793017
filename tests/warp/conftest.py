"""Images with known warps, made with SciPy alone."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage


def _scene(shape=(64, 64), seed=0):
    """Blobs with sharp edges and a fine texture, between 0 and 255."""
    rng = np.random.default_rng(seed)
    coarse, fine = (ndimage.gaussian_filter(rng.normal(size=shape), min(shape) / k) for k in (12, 32))
    image = np.tanh(2 * coarse / coarse.std()) + 0.3 * fine / fine.std()
    return 255 * (image - image.min()) / np.ptp(image)


def _field(shape, rng, size=0.03):
    """A smooth displacement whose mean length is `size` image sides."""
    field = ndimage.gaussian_filter(rng.normal(size=(2, 32, 32)), (0, 6, 6), mode="wrap")
    field = ndimage.zoom(field, (1, shape[0] / 32, shape[1] / 32), mode="nearest")
    return field * size * min(shape) / np.linalg.norm(field, axis=0).mean()


def _warp(image, displacement):
    return ndimage.map_coordinates(image, np.indices(image.shape) + displacement, mode="nearest")


def _group(n=10, noise=0.0, shape=(64, 64), seed=0):
    """Warped copies of a scene, the scene, and the displacements, which come in opposite pairs."""
    rng, truth = np.random.default_rng(seed), _scene(shape, seed)
    fields = np.array(
        [sign * field for field in (_field(shape, rng) for _ in range(n // 2)) for sign in (1, -1)]
    )
    images = np.array([_warp(truth, field) for field in fields]) + rng.normal(0, noise, (n, *shape))
    return images, truth, fields


def _jacobian(displacement):
    slopes = np.moveaxis([np.gradient(component) for component in displacement], (0, 1), (-2, -1))
    return np.linalg.det(slopes + np.eye(len(displacement)))


def _rms(difference):
    return np.sqrt(np.mean(np.square(difference, dtype=float)))


@pytest.fixture(scope="session")
def known():
    return SimpleNamespace(scene=_scene, field=_field, warp=_warp, group=_group, jacobian=_jacobian, rms=_rms)
