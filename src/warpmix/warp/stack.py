"""A group of images, checked, and read a few at a time in standard intensities."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from warpmix._jit.kernel import kernel
from warpmix.errors import InputError
from warpmix.geometry import LEAST_SIDE
from warpmix.parallel import map_threads
from warpmix.warp.deformation.grids import single

# Small blocks stay in the cache. Large stacks take larger ones, since each read holds up the other threads.
SMALL_BLOCK, LARGE_BLOCK, ENOUGH_BLOCKS = 2**17, 2**21, 128
VALUES_KEPT_IN_MEMORY = 2**28
LANES = 8
LUMA = (0.299, 0.587, 0.114)
DIMS = ("image", "y", "x", "channel")


def checked(images: Any) -> np.ndarray | xr.DataArray:
    """`images` as an array (image, y, x[, channel]) of real numbers; a DataArray stays lazy."""
    if not isinstance(images, xr.DataArray):
        try:
            images = (
                np.ma.filled(images.astype(float), np.nan)
                if np.ma.isMaskedArray(images)
                else np.asarray(images)
            )
        except ValueError:
            raise InputError(
                "the images differ in size; bring them to one grid, as read_images does"
            ) from None
    elif set(images.dims) <= set(DIMS):
        images = images.transpose(*DIMS, missing_dims="ignore")
    shape = images.shape
    if images.dtype.kind not in "biuf":
        raise InputError(f"images must hold real numbers, not {images.dtype}")
    if len(shape) not in (3, 4) or (len(shape) == 4 and not 1 <= shape[3] <= 4) or not shape[0]:
        raise InputError(f"expected 2-D images as (image, y, x) or (image, y, x, channel), not shape {shape}")
    if min(shape[1:3]) < LEAST_SIDE:
        raise InputError(
            f"{shape[1]}×{shape[2]} images are too small to warp; each side needs {LEAST_SIDE} pixels"
        )
    return images


def channels_first(images: np.ndarray) -> np.ndarray:
    """(image, y, x[, channel]) as (image, channel, y, x)."""
    return images[:, None] if images.ndim == 3 else images.transpose(0, 3, 1, 2)


def brightness_weights(channels: int) -> np.ndarray:
    """The share of each channel in the brightness. A second or fourth channel is opacity."""
    return np.array([*(LUMA if channels >= len(LUMA) else [1]), 0][:channels], np.float32)


def grey(images: np.ndarray) -> np.ndarray:
    """The brightness of (..., channel, y, x)."""
    if images.shape[-3] == 1:
        return np.ascontiguousarray(images[..., 0, :, :])
    return np.ascontiguousarray(np.einsum("c,...cyx->...yx", brightness_weights(images.shape[-3]), images))


def lanes(blocks: list[slice]) -> list[list[slice]]:
    """`blocks` dealt into a few lists, so that a sum over images needs only a few partial sums in memory."""
    return [blocks[first::LANES] for first in range(min(LANES, len(blocks)))]


@kernel
def describe(images: np.ndarray) -> np.ndarray:
    """The count, mean and standard deviation of the finite values of each row."""
    result = np.zeros((3, len(images)))
    for n in range(len(images)):
        count, total, squares = 0.0, 0.0, 0.0
        for i in range(images.shape[1]):
            value = images[n, i] + 0.0
            count += 1.0 if abs(value) < np.inf else 0.0
            total += value if abs(value) < np.inf else 0.0
        mean = total / max(count, 1.0)
        for i in range(images.shape[1]):
            difference = images[n, i] - mean
            difference = difference if abs(difference) < np.inf else 0.0
            squares += difference * difference
        result[0, n], result[1, n], result[2, n] = count, mean, np.sqrt(squares / max(count, 1.0))
    return result


class Stack:
    """Images whose standard form is (image - `shift`) / `scale`.

    With `fit_intensity` each has mean 0 and variance 1; otherwise together they span [0, 1], as in the paper.
    The blocks depend on the shape alone, so sums over them are the same on any number of threads.
    """

    def __init__(self, images: Any, fit_intensity: bool) -> None:
        images = checked(images)
        self.images = np.asarray(images) if images.size <= VALUES_KEPT_IN_MEMORY else images
        self.shape: tuple[int, ...] = images.shape[1:3]
        count = len(images)
        pixels = count * math.prod(self.shape)
        per_block = min(max(pixels / ENOUGH_BLOCKS, SMALL_BLOCK), LARGE_BLOCK)
        n_blocks = min(count, 2 * math.ceil(pixels / (2 * per_block)))
        self.blocks = [slice(i * count // n_blocks, (i + 1) * count // n_blocks) for i in range(n_blocks)]
        if images.size <= SMALL_BLOCK:
            self.count, mean, deviation = self._describe(slice(count))
        else:
            self.count, mean, deviation = np.concatenate(map_threads(self._describe, self.blocks), axis=1)
        if not self.count.all():
            raise InputError(
                f"image {self.count.argmin()} has no valid pixel; leave it out, or check the mask"
            )
        if not fit_intensity:
            mean, deviation = np.full(count, self.range[0]), np.full(count, self.range[1] - self.range[0])
        self.shift = mean.astype(np.float32)
        self.scale = np.where(deviation > 0, deviation, deviation.max() or 1).astype(np.float32)

    def __len__(self) -> int:
        return len(self.images)

    def raw(self, rows: slice) -> np.ndarray:
        """Some images as they are: (image, channel, y, x)."""
        return channels_first(np.asarray(self.images[rows], np.float32))

    def read(self, rows: slice) -> np.ndarray:
        """Some images in standard form, with NaN for all that is not finite: (image, channel, y, x)."""
        images = np.subtract(self.raw(rows), self.shift[rows, None, None, None], order="C")
        images /= self.scale[rows, None, None, None]
        if self.count[rows].sum() < images.size:
            images[np.isinf(images)] = np.nan
        return images

    @cached_property
    def range(self) -> tuple[np.float32, np.float32]:
        """The least and the greatest finite value."""
        least, greatest = zip(*map_threads(self._range, self.blocks), strict=True)
        return min(least), max(greatest)

    def standard(self, mean: np.ndarray) -> np.ndarray:
        """A mean in the input's units and layout, as (channel, y, x) in standard form."""
        return single((channels_first(mean[None])[0] - self.shift.mean()) / self.scale.mean())

    def as_given(self, image: np.ndarray) -> np.ndarray:
        """(channel, y, x) in the layout of the input's images."""
        return image[0] if self.images.ndim == 3 else np.ascontiguousarray(image.transpose(1, 2, 0))

    def tidy(self, mean: np.ndarray) -> np.ndarray:
        """Keep a mean (channel, y, x) within the images' range, with their constant border and no new NaN."""
        mean = np.clip(mean, *self.range)
        if np.isnan(mean).any():
            mean = np.where(np.isnan(mean), channels_first(self.naive_mean[None])[0], mean)
        return np.where(self._inside_border, mean, self._corner[0])

    @cached_property
    def naive_mean(self) -> np.ndarray:
        """The plain mean of the finite values, in the input's units and layout."""

        def add_up(lane: list[slice]) -> tuple[Any, Any]:
            total, count = 0.0, 0
            for images in map(self.raw, lane):
                valid = np.isfinite(images)
                total += np.where(valid, images, 0).sum(0, dtype=float)
                count += valid.sum(0, dtype=np.int32)
            return total, count

        totals, counts = zip(*map_threads(add_up, lanes(self.blocks)), strict=True)
        with np.errstate(invalid="ignore"):
            return self.as_given(single(np.divide(sum(totals), sum(counts))))

    def _describe(self, rows: slice) -> np.ndarray:
        images = np.asarray(self.images[rows], np.float32)
        return describe(single(images).reshape(len(images), -1))

    def _range(self, rows: slice) -> tuple[np.float32, np.float32]:
        images = self.raw(rows)
        values = images if self.count[rows].sum() == images.size else images[np.isfinite(images)]
        return values.min(), values.max()

    @cached_property
    def _corner(self) -> np.ndarray:
        return self.raw(slice(1))[:, :, :1, :1].copy()

    @cached_property
    def _inside_border(self) -> np.ndarray:
        """False in the outer rows and columns where every image has the value of the first corner."""

        def varying_lines(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            varies = (self.raw(rows) != self._corner).any((0, 1))
            return varies.any(1), varies.any(0)

        lines = (
            np.any(parts, axis=0) for parts in zip(*map_threads(varying_lines, self.blocks), strict=True)
        )
        return np.outer(*(np.maximum.accumulate(v) & np.maximum.accumulate(v[::-1])[::-1] for v in lines))
