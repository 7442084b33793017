"""The affine warps that the default classifier may apply to thumbnails before it describes them."""

from collections.abc import Callable

import numpy as np

from warpmix.warp.deformation.grids import flat, single
from warpmix.warp.deformation.interpolation import cubic
from warpmix.warp.smoothing import along_axes, even_gaussian_rows

SPREAD = 0.21
"""A deskewed object's standard deviation, in image sides: it then fills the frame to ±2.4 deviations."""
NOISE_FLOOR = 0.12
"""Less than this share of an image's strongest contrast is no part of its object."""
PIXEL_VARIANCE = 1 / 12


def as_given(images: np.ndarray) -> np.ndarray:
    return images


def deskewed(images: np.ndarray) -> np.ndarray:
    """Each image's object centred, without slant, at one height, and halfway to one width."""
    shape = images.shape[2:]
    ndim = len(shape)
    middle = (np.array(shape) - 1) / 2
    points = single(flat(np.indices(shape)) - middle[:, None])
    mass = _mass(images[:, 0])
    means = mass @ points.T
    products = (mass @ (points[:, None] * points).reshape(ndim * ndim, -1).T).reshape(-1, ndim, ndim)
    roots = np.linalg.cholesky(products - means[:, None] * means[..., None] + PIXEL_VARIANCE * np.eye(ndim))
    deviations = np.diagonal(roots, axis1=1, axis2=2)
    scales = deviations / (SPREAD * np.array(shape))
    linear = roots * (np.sqrt(scales[:, :1] * scales) / deviations)[:, None]
    positions = single(linear) @ points + single(middle + means)[..., None]
    return np.reshape(list(map(cubic, images, positions)), images.shape)


VIEWS: dict[str, Callable[[np.ndarray], np.ndarray]] = {"as_given": as_given, "deskewed": deskewed}


def ground_of(images: np.ndarray) -> np.ndarray:
    """The median of the border of each of `images` (image, [z,] y, x), with as many axes."""
    border = np.hstack([flat(images.take([0, -1], axis)) for axis in range(1, images.ndim)])
    return np.median(border, axis=1).reshape(-1, *[1] * (images.ndim - 1))


def _mass(images: np.ndarray) -> np.ndarray:
    """(image, pixel), summing to 1: how far each pixel of grey images stands out from the border."""
    smooth = along_axes(images, [even_gaussian_rows(size, size, 1.0) for size in images.shape[1:]])
    contrast = flat(np.abs(smooth - ground_of(smooth)))
    mass = np.maximum(contrast - NOISE_FLOOR * contrast.max(axis=1, keepdims=True), 1e-6)
    return mass / mass.sum(axis=1, keepdims=True)
