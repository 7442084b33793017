"""The affine warps that the default classifier may apply first. Images are (image, channel, y, x)."""

from collections.abc import Callable

import numpy as np

from warpmix.warp.deformation.grids import single
from warpmix.warp.deformation.interpolation import cubic
from warpmix.warp.layout import grey
from warpmix.warp.learning.thumbnails import filtered, gaussian_weights

Pose = Callable[[np.ndarray], np.ndarray]

SPREAD = 0.21  # An upright object's standard deviation, in image sides.
NOISE_FLOOR = 0.12  # Of the strongest contrast in an image.


def as_given(images: np.ndarray) -> np.ndarray:
    return images


def upright(images: np.ndarray) -> np.ndarray:
    """Each image's object centred, without slant, at one height, and halfway to one width."""
    height, width = images.shape[2:]
    y, x = np.indices((height, width), np.float32)
    y, x = y - (height - 1) / 2, x - (width - 1) / 2
    powers = np.stack([y, x, y * y, y * x, x * x]).reshape(5, -1)
    mean_y, mean_x, yy, yx, xx = (powers @ _mass(images).T)[..., None, None]
    # A pixel's own extent keeps the variances positive.
    yy, yx, xx = yy - mean_y**2 + 1 / 12, yx - mean_y * mean_x, xx - mean_x**2 + 1 / 12
    slant = yx / yy
    scale_y = np.sqrt(yy) / (SPREAD * height)
    scale_x = np.sqrt(scale_y * np.sqrt(xx - slant * yx) / (SPREAD * width))
    rows = (height - 1) / 2 + mean_y + scale_y * y
    columns = (width - 1) / 2 + mean_x + scale_x * x + slant * scale_y * y
    return np.stack(list(map(cubic, single(images), single(np.stack([rows, columns], axis=1)))))


POSES: tuple[Pose, ...] = (as_given, upright)


def _mass(images: np.ndarray) -> np.ndarray:
    """(image, pixel), summing to 1: how far each pixel stands out from the image's border."""
    smooth = filtered(grey(images), *(gaussian_weights(size, size, 1.0) for size in images.shape[2:]))
    border = np.hstack([smooth[:, 0], smooth[:, -1], smooth[:, :, 0], smooth[:, :, -1]])
    contrast = np.abs(smooth.reshape(len(images), -1) - np.median(border, axis=1, keepdims=True))
    mass = np.maximum(contrast - NOISE_FLOOR * contrast.max(axis=1, keepdims=True), 1e-6)
    return mass / mass.sum(axis=1, keepdims=True)
