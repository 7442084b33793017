"""A group of images, checked, and read a few at a time."""

import math
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from warpmix._jit.kernel import kernel
from warpmix.errors import InputError
from warpmix.parallel import map_threads
from warpmix.warp.deformation.grids import flat, single
from warpmix.warp.layout import (
    BRIGHTNESS,
    channel_shares,
    channel_to_match,
    checked,
    dims_of,
    grid_shape,
    grid_spacing,
)

# Small blocks stay in the cache. Large stacks take larger ones, since each read holds up the other threads.
SMALL_BLOCK = 2**17
LARGE_BLOCK = 2**21
ENOUGH_BLOCKS = 128
VALUES_KEPT_IN_MEMORY = 2**27
LANES = 8
VALUES_IN_LANES = 2**26
"""Huge images get fewer lanes, so that the partial sums and their scratch stay under 3 GB."""


class Standard(NamedTuple):
    """Grey images in standard intensities: (image - `shift`) / `scale`."""

    images: np.ndarray
    shift: np.ndarray
    scale: np.ndarray


@kernel
def _moments(images: np.ndarray) -> np.ndarray:
    """The mean and the standard deviation of each row, passing over NaN."""
    result = np.zeros((2, len(images)))
    for n in range(len(images)):
        count = total = squares = 0.0
        for i in range(images.shape[1]):
            count += 0.0 if np.isnan(images[n, i]) else 1.0
            total += 0.0 if np.isnan(images[n, i]) else images[n, i]
        mean = total / count if count else np.nan
        for i in range(images.shape[1]):
            difference = 0.0 if np.isnan(images[n, i]) else images[n, i] - mean
            squares += difference * difference
        result[0, n] = mean
        result[1, n] = np.sqrt(squares / max(count, 1.0))
    return result


def standardised(images: np.ndarray, span: tuple[float, float] | None = None) -> Standard:
    """Grey `images` (image, ...), each with mean 0 and variance 1; or so that `span` becomes [0, 1]."""
    shift, scale = _moments(flat(images))
    if span is not None:
        shift[~np.isnan(shift)] = span[0]
        scale[:] = span[1] - span[0]
    scale[scale == 0] = 1
    result = flat(images) - single(shift)[:, None]
    result /= single(scale)[:, None]
    return Standard(result.reshape(images.shape), shift, scale)


class Stack:
    """Images, of which one `channel`, or the brightness, is matched while the others are carried.

    With `fit_intensity` each is standardised by itself; otherwise together they span [0, 1], as in the paper.
    The blocks depend on the shape alone, so sums over them are the same on any number of threads.
    """

    def __init__(self, images: Any, fit_intensity: bool, align_on: int | str | None = None) -> None:
        self.given = images = checked(images)
        self.fit_intensity = fit_intensity
        self.images = np.asarray(images) if images.size <= VALUES_KEPT_IN_MEMORY else images
        self.dims = dims_of(images)
        self.shape = grid_shape(images)
        self.spacing = grid_spacing(images)
        self.channel = channel_to_match(images, align_on)
        self.shares = channel_shares(self.channel, images.shape[-1] if "channel" in self.dims else 1)
        count = len(images)
        pixels = count * math.prod(self.shape)
        per_block = min(max(pixels / ENOUGH_BLOCKS, SMALL_BLOCK), LARGE_BLOCK)
        n_blocks = min(count, 2 * math.ceil(pixels / (2 * per_block)))
        self.blocks = [slice(i * count // n_blocks, (i + 1) * count // n_blocks) for i in range(n_blocks)]
        n_lanes = min(max(VALUES_IN_LANES * count // images.size, 2), LANES, n_blocks)
        self.lanes = [self.blocks[first::n_lanes] for first in range(n_lanes)]
        """The blocks dealt into a few lists, so that a sum over images needs only a few partial sums."""

    def __len__(self) -> int:
        return len(self.images)

    def raw(self, rows: slice) -> np.ndarray:
        """Some images in their own intensities, with NaN for infinity: (image, channel, *shape)."""
        images = self.channels_first(np.asarray(self.images[rows], np.float32))
        infinite = np.isinf(images)
        return np.where(infinite, np.nan, images) if infinite.any() else images

    def read(self, rows: slice) -> Standard:
        """What is matched of some images."""
        standard = self.standard(self.raw(rows))
        for number in np.flatnonzero(np.isnan(standard.shift)) + (rows.start or 0):
            raise InputError(
                f"image {self.names[number]} has no valid pixel; leave it out, or check the mask"
            )
        return standard

    def standard(self, images: np.ndarray) -> Standard:
        """What is matched of any images (image, channel, ...) like these."""
        return standardised(self.grey(images), None if self.fit_intensity else self.span)

    def grey(self, images: np.ndarray) -> np.ndarray:
        if self.channel == BRIGHTNESS:
            return np.einsum("c,nc...->n...", self.shares, images)
        return images[:, self.channel]

    def channels_first(self, images: np.ndarray) -> np.ndarray:
        """Images in the input's layout, as (image, channel, ...)."""
        return np.moveaxis(images, -1, 1) if "channel" in self.dims else images[:, None]

    def as_given(self, image: np.ndarray) -> np.ndarray:
        """(channel, ...) in the layout of the input's images."""
        return np.ascontiguousarray(np.moveaxis(image, 0, -1)) if "channel" in self.dims else image[0]

    @cached_property
    def names(self) -> np.ndarray:
        """What a user calls each image: its file, or its number."""
        coords = getattr(self.given, "coords", {})
        name = next((name for name in ("file", "image") if name in coords), None)
        return np.arange(len(self)) if name is None else np.atleast_1d(coords[name].values)

    @cached_property
    def span(self) -> tuple[float, float]:
        """The least and the greatest value of the channels that are matched."""
        matched = self.shares > 0
        return float(self._survey.least[matched].min()), float(self._survey.greatest[matched].max())

    @property
    def naive_mean(self) -> np.ndarray:
        """The plain mean of the finite values: (channel, *shape)."""
        with np.errstate(invalid="ignore"):
            return single(self._survey.total / self._survey.counts)

    def tidy(self, mean: np.ndarray) -> np.ndarray:
        """Keep a mean (channel, *shape) within the images' range, on their ground and with no new NaN."""
        survey = self._survey
        least, greatest = (np.reshape(end, self._corner.shape) for end in (survey.least, survey.greatest))
        mean = np.clip(mean, least, greatest)
        if np.isnan(mean).any():
            mean = np.where(np.isnan(mean), self.naive_mean, mean)
        # Outside the box in which any image differs from the first corner, only gains have changed the mean.
        spans = (np.maximum.accumulate(v) & np.maximum.accumulate(v[::-1])[::-1] for v in survey.varies)
        in_box = reduce(np.logical_and.outer, spans)
        if in_box.all():
            return mean
        return np.where(in_box | (np.abs(mean - self._corner) > (greatest - least) / 4), mean, self._corner)

    @cached_property
    def _corner(self) -> np.ndarray:
        return flat(self.raw(slice(1))[0])[:, 0].reshape(-1, *[1] * len(self.shape)).copy()

    @cached_property
    def _survey(self) -> "_Survey":
        corner = self._corner
        parts = map_threads(
            lambda lane: reduce(_Survey.merged, (_Survey.of(self.raw(rows), corner) for rows in lane)),
            self.lanes,
        )
        return reduce(_Survey.merged, parts)


class _Survey(NamedTuple):
    """What one pass over the images finds."""

    total: np.ndarray
    counts: np.ndarray
    least: np.ndarray
    """By channel."""
    greatest: np.ndarray
    varies: list[np.ndarray]
    """For each axis, the slabs across it in which any image differs from `corner`."""

    @classmethod
    def of(cls, images: np.ndarray, corner: np.ndarray) -> "_Survey":
        valid = ~np.isnan(images)
        within = (0, *range(2, images.ndim))
        differs = (images != corner).any((0, 1))
        axes = range(differs.ndim)
        return cls(
            images.sum(0, float, where=valid) if not valid.all() else images.sum(0, float),
            valid.sum(0, np.int32),
            np.fmin.reduce(images, within),
            np.fmax.reduce(images, within),
            [differs.any(tuple(other for other in axes if other != axis)) for axis in axes],
        )

    def merged(self, other: "_Survey") -> "_Survey":
        return _Survey(
            np.add(self.total, other.total, out=self.total),
            np.add(self.counts, other.counts, out=self.counts),
            np.fmin(self.least, other.least),
            np.fmax(self.greatest, other.greatest),
            list(map(np.logical_or, self.varies, other.varies)),
        )
