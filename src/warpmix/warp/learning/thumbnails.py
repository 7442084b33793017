"""Images at the modest size at which they are clustered and classified."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from warpmix.errors import InputError
from warpmix.geometry import LEAST_SIDE
from warpmix.lazy import row_blocks
from warpmix.parallel import map_threads
from warpmix.warp.layout import channels_first, checked

MOST_PIXELS = 64 * 64


def thumbnail_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    """`shape` (y, x), reduced to about `MOST_PIXELS` if it has more."""
    factor = min(1.0, math.sqrt(MOST_PIXELS / (shape[0] * shape[1])))
    height, width = (max(LEAST_SIDE, round(side * factor)) for side in shape[:2])
    return height, width


def thumbnails(images: Any) -> np.ndarray:
    """(image, y, x[, channel]), read a block at a time, as (image, channel, y, x). Gaps are NaN."""
    images = checked(images)
    shape = thumbnail_shape(images.shape[1:3])

    def reduce(rows: slice) -> np.ndarray:
        block = channels_first(np.asarray(images[rows], np.float32))
        known = np.isfinite(block)
        if block.shape[2:] == shape:
            return np.where(known, block, np.nan)
        down, across = (
            gaussian_weights(old, new, 0.4 * old / new)
            for old, new in zip(block.shape[2:], shape, strict=True)
        )
        if known.all():  # About a corner's value, so that a constant image stays exactly constant.
            return filtered(block - block[..., :1, :1], down, across) + block[..., :1, :1]
        coverage = filtered(known.astype(np.float32), down, across)
        return filtered(np.where(known, block, 0), down, across) / np.where(coverage > 0.01, coverage, np.nan)

    result = np.ascontiguousarray(np.concatenate(map_threads(reduce, row_blocks(images.shape))))
    empty = np.isnan(result).all(axis=(2, 3)).any(axis=1)
    if empty.any():
        raise InputError(f"image {empty.argmax()} has no valid pixel; leave it out, or check the mask")
    return result


def fill_gaps(images: np.ndarray) -> np.ndarray:
    """Give each NaN of (image, channel, y, x) the nearest value, in place: a gap then shows no edge."""
    for plane in zip(*np.nonzero(np.isnan(images).any(axis=(2, 3))), strict=True):
        from scipy.ndimage import distance_transform_edt

        nearest = distance_transform_edt(np.isnan(images[plane]), return_distances=False, return_indices=True)
        images[plane] = images[plane][tuple(nearest)]
    return images


@lru_cache(maxsize=64)
def gaussian_weights(size: int, count: int, blur: float) -> np.ndarray:
    """(count, size): averages of standard deviation `blur` pixels, evenly spread along an axis."""
    centres = (np.arange(count) + 0.5) * size / count - 0.5
    weights = np.exp(-0.5 * ((np.arange(size) - centres[:, None]) / blur) ** 2)
    weights[weights < 1e-8] = 0  # Subnormal numbers slow a matrix product.
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def filtered(images: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """down @ image @ acrossᵀ, for the last two axes."""
    columns = images.reshape(-1, images.shape[-1]) @ across.T
    return down @ columns.reshape(*images.shape[:-1], -1)
