"""How much of the difference between the images and their mean warping removes, over all of them."""

import math

import numpy as np

from warpmix.geometry import RGB
from warpmix.parallel import map_threads
from warpmix.plots.pages.images.image_set import ImageSet
from warpmix.warp.deformation.interpolation import cubic
from warpmix.warp.layout import BRIGHTNESS, channel_shares

MOST_POINTS = 2**13
"""Of each image, on a regular lattice."""
LEAST_VARIATION = 1e-8
"""Of an image's variance: less is the rounding of float32."""


def variance_removed(images: ImageSet) -> float:
    """1 − Σ(1 − r²) after warping / Σ(1 − r²) before, or NaN if the images do not differ.

    r is an image's correlation with its naive mean before, and with its warped template after, in the matched
    channel. So brightness and contrast do not count, and each image counts alike. The template is moved, not
    the image, whose noise interpolation would smooth.
    """
    shape = images.warps[0].source_shape
    step = math.ceil((math.prod(shape) / MOST_POINTS) ** (1 / len(shape)))
    lattice = tuple(slice(min(step, side) // 2, None, step) for side in shape)
    axes = [np.arange(side)[part] for side, part in zip(shape, lattice, strict=True)]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)

    shares = channel_shares(int(images.result.attrs.get("align_on", BRIGHTNESS)), len(RGB))

    def grey(image: np.ndarray) -> np.ndarray:
        return image if image.ndim == len(shape) else image @ shares

    groups = range(images.result.sizes["group"])
    templates = [grey(images.mean("template", group))[None] for group in groups]
    naive_means = [grey(images.mean("naive_mean", group)[lattice]) for group in groups]

    def unexplained(index: int) -> np.ndarray:
        group = images.groups[index]
        places = np.moveaxis(images.warps[index].inverse.positions(points), -1, 0)
        warped = cubic(templates[group], places)[0]
        return _unexplained(grey(images.image(index)[lattice]), naive_means[group], warped)

    before, after = np.mean(map_threads(unexplained, range(len(images)), doing="scoring"), axis=0)
    return float(1 - after / before) if before > LEAST_VARIATION else math.nan


def _unexplained(image: np.ndarray, *models: np.ndarray) -> np.ndarray:
    """1 − r² of `image` with each of `models`, where all have values; 0 for a blank image."""
    values = np.array([image, *models], float).reshape(1 + len(models), -1)
    values = values[:, np.isfinite(values).all(axis=0)]
    values -= values.sum(axis=1, keepdims=True) / max(1, values.shape[1])
    squares = np.square(values).sum(axis=1)
    if not squares[0]:
        return np.zeros(len(models))
    return 1 - (values[1:] @ values[0]) ** 2 / np.maximum(squares[0] * squares[1:], np.finfo(float).tiny)
