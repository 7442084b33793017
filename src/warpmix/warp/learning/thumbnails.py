"""Images at the modest size at which they are clustered and classified.

Thumbnails are (image, channel, [z,] y, x), with square pixels. The first channel is the matched one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from warpmix.errors import InputError
from warpmix.geometry import LEAST_SIDE
from warpmix.lazy import row_blocks
from warpmix.parallel import map_threads
from warpmix.warp.layout import BRIGHTNESS, checked, grid_shape, grid_spacing
from warpmix.warp.smoothing import along_axes, even_gaussian_rows
from warpmix.warp.stack import Stack

MOST_PIXELS = {2: 64**2, 3: 32**3}
BLUR = 0.4
"""The standard deviation of the filter before sampling, in the coarser pixels."""
PIXELS_PER_BATCH = 2**17
"""A batch then fits the processor's cache."""


def thumbnail_shape(images: Any) -> tuple[int, ...]:
    """The images' extent in square pixels, of which there are about `MOST_PIXELS` at most."""
    images = checked(images)
    spacing = grid_spacing(images)
    extent = np.multiply(grid_shape(images), spacing)
    pixel = max(min(spacing), (extent.prod() / MOST_PIXELS[len(extent)]) ** (1 / len(extent)))
    return tuple(max(LEAST_SIDE, round(side)) for side in extent / pixel)


def thumbnails(images: Any, align_on: int | str | None = None, shape: tuple[int, ...] = ()) -> np.ndarray:
    """The thumbnails of `images`, read a block at a time. Gaps are NaN. RGB gains its brightness."""
    stack = Stack(images, True, align_on)
    shape = shape or thumbnail_shape(stack.given)
    sides = zip(stack.shape, shape, strict=True)
    filters = [even_gaussian_rows(old, new, BLUR * max(old / new, 1)) for old, new in sides]

    def reduce(rows: slice) -> np.ndarray:
        block = stack.raw(rows)
        block = block if stack.shape == shape else _filtered(block, filters)
        others = block if stack.channel == BRIGHTNESS else np.delete(block, stack.channel, axis=1)
        return np.concatenate([stack.grey(block)[:, None], others], axis=1)

    result = np.ascontiguousarray(np.concatenate(map_threads(reduce, row_blocks(stack.given.shape))))
    for empty in np.flatnonzero(np.isnan(result[:, 0]).reshape(len(result), -1).all(axis=1)):
        raise InputError(f"image {stack.names[empty]} has no valid pixel; leave it out, or check the mask")
    return result


def fill_gaps(images: np.ndarray) -> np.ndarray:
    """Give each NaN of thumbnails the nearest value, in place: a gap then shows no edge."""
    gaps = np.isnan(images)
    for plane in zip(*np.nonzero(gaps.reshape(*images.shape[:2], -1).any(axis=2)), strict=True):
        from scipy.ndimage import distance_transform_edt

        nearest = distance_transform_edt(gaps[plane], return_distances=False, return_indices=True)
        images[plane] = 0 if gaps[plane].all() else images[plane][tuple(nearest)]
    return images


def batches(images: np.ndarray) -> list[np.ndarray]:
    step = max(1, PIXELS_PER_BATCH // images[0, 0].size)
    return [images[start : start + step] for start in range(0, len(images), step)]


def in_batches(function: Callable[[np.ndarray], np.ndarray], images: np.ndarray) -> np.ndarray:
    return np.concatenate(map_threads(function, batches(images)))


def _filtered(images: np.ndarray, filters: list[np.ndarray]) -> np.ndarray:
    known = ~np.isnan(images)
    if known.all():  # About a corner's value, so that a constant image stays exactly constant.
        corner = images[(slice(None),) * 2 + (slice(1),) * len(filters)]
        return along_axes(images - corner, filters) + corner
    cover = along_axes(known.astype(np.float32), filters)
    return along_axes(np.where(known, images, 0), filters) / np.where(cover > 0.01, cover, np.nan)
