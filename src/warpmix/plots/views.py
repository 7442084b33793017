"""An image or a volume as one flat picture, of square pixels and bounded size, through any warp."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import xarray as xr

from warpmix.geometry import is_rgb, spacing_of, spatial_dims
from warpmix.plots.pixels import block_means
from warpmix.warp.deformation.interpolation import cubic

CUBIC_SUPPORT = 4
"""Cubic interpolation needs this many pixels along each axis."""
Mapping = Callable[[np.ndarray], np.ndarray]
"""From points (..., d) of a view's grid to the places in an image that they show, as `Warp.positions`."""


@dataclass(frozen=True, eq=False)
class View:
    """The pixels at which a grid of `shape` and `spacing` is shown: at most `longest` along any axis.

    The picture of a volume is its three middle planes: from the front, from the side, and below them the
    horizontal one. The head is up.
    """

    shape: tuple[int, ...]
    spacing: np.ndarray
    longest: int

    @classmethod
    def of(cls, data: xr.DataArray | xr.Dataset, longest: int) -> Self:
        return cls(tuple(data.sizes[dim] for dim in spatial_dims(data)), spacing_of(data), longest)

    @cached_property
    def axes(self) -> list[np.ndarray]:
        """Along each axis, the indices on the grid of the centres of the view's pixels."""
        extent = self.spacing * self.shape
        pixel = max(self.spacing.min(), extent.max() / self.longest)
        counts = np.maximum(1, np.rint(extent / pixel)).astype(int)
        return [(np.arange(n) + 0.5) * side / n - 0.5 for n, side in zip(counts, self.shape, strict=True)]

    def picture(self, image: np.ndarray, through: Mapping | None = None) -> np.ndarray:
        """The picture (y, x[, channel]) of `image`; NaN where it does not reach."""
        if len(self.shape) == 2:
            if through is None and self.shape == tuple(map(len, self.axes)):
                return image
            return self._sample(image, _lattice(*self.axes), through)
        z, y, x = self.axes
        middle = [axis[len(axis) // 2] for axis in self.axes]
        planes = (_lattice(z[::-1], middle[1], x), _lattice(z[::-1], y, middle[2]), _lattice(middle[0], y, x))
        front, side, level = (self._sample(image, points, through) for points in planes)
        gap = 1 + max(len(z), len(y), len(x)) // 50
        sheet = np.full((len(z) + gap + len(y), len(x) + gap + len(y), *image.shape[3:]), np.nan, np.float32)
        sheet[: len(z), : len(x)] = front
        sheet[: len(z), -len(y) :] = side
        sheet[-len(y) :, : len(x)] = level
        return sheet

    def slices(self, volume: np.ndarray, through: Mapping | None = None) -> np.ndarray:
        """The whole of `volume` at the view's pixels: (z, y, x[, channel])."""
        return self._sample(volume, _lattice(*self.axes), through)

    def _sample(self, image: np.ndarray, points: np.ndarray, through: Mapping | None) -> np.ndarray:
        points = through(points) if through else points
        ndim = len(self.shape)
        if ndim == 2:  # Means over blocks first, or fine detail would alias.
            step = math.ceil(max(image.shape[:2]) / (1.5 * self.longest))
            steps = [min(step, side // CUBIC_SUPPORT) for side in image.shape[:2]]
            points = (points + 0.5) / steps - 0.5
            image = block_means(image, *steps)
        if image.ndim == ndim:
            return cubic(image[None], np.moveaxis(points, -1, 0), np.nan)[0]
        return np.moveaxis(cubic(np.moveaxis(image, -1, 0), np.moveaxis(points, -1, 0), np.nan), 0, -1)


def shown_channel(data: xr.DataArray, result: xr.Dataset) -> xr.DataArray:
    """Grey and RGB images as they are; of others, the channel that `result` was matched on."""
    if "channel" not in data.dims or is_rgb(data):
        return data
    return data.isel(channel=max(int(result.attrs.get("align_on", 0)), 0), drop=True)


def _lattice(*axes: np.ndarray) -> np.ndarray:
    """Every combination of `axes` as points (..., d). An axis that is one number takes no dimension."""
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    return points.squeeze(tuple(index for index, axis in enumerate(axes) if np.ndim(axis) == 0))
