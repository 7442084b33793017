"""What the search compares: the local contrast of the intensity and of the edge strength."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from warpmix.warp.pose.similarity import size_of
from warpmix.warp.pose.thumbnails import SIDES, Thumbnail, cut, edge_strength, thumbnail_of
from warpmix.warp.smoothing import along_axes, even_gaussian_rows

Features = list[np.ndarray]
"""For each level from the coarsest, (channel, pixel): 0 on a plain background and where there is no data."""

NARROW = 0.7
"""The smaller Gaussian, in pixels of a level: enough for linear interpolation and central differences."""
WIDE = 2.5
"""The larger, two octaves above. What varies more slowly is taken for uneven light."""


class Specimen(NamedTuple):
    """All that the search keeps of an image."""

    features: Features
    to_space: np.ndarray
    """From the features' unit coordinates to physical positions about the middle of the image's frame."""

    @classmethod
    def of(cls, image: np.ndarray, spacing: ArrayLike) -> Self:
        thumbnail = thumbnail_of(image, spacing)
        return cls(features_of(thumbnail), thumbnail.to_space)

    @classmethod
    def of_window(cls, image: np.ndarray, spacing: ArrayLike, placement: np.ndarray) -> Self:
        """Of the upright cube that has the centre and the size of the unit cube under `placement`."""
        reach = float(size_of(placement[:-1, :-1]))
        thumbnail = cut(image, np.full(image.ndim, spacing, float), placement[:-1, -1], reach)
        return cls(features_of(thumbnail), thumbnail.to_space)

    @property
    def ndim(self) -> int:
        return len(self.to_space) - 1


def features_of(thumbnail: Thumbnail) -> Features:
    """Differences of Gaussians at each level, saturated so that no speck or label outweighs the subject."""
    ndim = thumbnail.pixels.ndim
    channels = [thumbnail.pixels, np.sqrt(edge_strength(thumbnail)), np.ones_like(thumbnail.pixels)]
    weighted = np.stack(channels) * thumbnail.cover
    finest = SIDES[ndim][-1]
    levels = []
    for side in SIDES[ndim]:
        narrow = along_axes(weighted, [even_gaussian_rows(finest, side, NARROW * finest / side)] * ndim)
        wide = along_axes(narrow, [even_gaussian_rows(side, side, WIDE)] * ndim)
        contrast = (narrow[:-1] - narrow[-1] * wide[:-1] / (wide[-1] + 1e-6)).reshape(len(channels) - 1, -1)
        squares = np.square(contrast)
        typical = squares.sum(1, keepdims=True) / (narrow[-1].sum() + 1e-6)
        levels.append(contrast / np.sqrt(squares + typical + 1e-12))
    return levels
