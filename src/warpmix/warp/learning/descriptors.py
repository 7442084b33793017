"""What the default classifier sees of an image. Each descriptor maps thumbnails to (image, feature)."""

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np

from warpmix.warp.deformation.grids import flat
from warpmix.warp.smoothing import along_axes, even_gaussian_rows

SHAPE_CELLS = {2: 7, 3: 5}
"""Along a side, in each dimension."""
INTENSITY_CELLS = {2: 14, 3: 10}
SCALES = ((0.4, 1), (1.0, 2), (2.5, 3))
"""The blur of each scale of edges, and the step at which it is sampled, in pixels."""
QUANTILES = np.linspace(0.02, 0.98, 12)
QUANTILE_WEIGHT = 0.1
"""Quantiles of standard intensities vary about ten times as much as the strengths of edges."""
ROUNDING = 1e-5
"""Weaker edges are rounding errors, which square roots would magnify."""


def shape(images: np.ndarray) -> np.ndarray:
    """Edges by direction on a grid of cells, scaled to unit length: blind to brightness and contrast."""
    edges = _oriented_edges(images, blur=0.7, stride=1)
    features = np.sqrt(_pool(edges, SHAPE_CELLS[images.ndim - 2]))
    return features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-2)


def texture(images: np.ndarray) -> np.ndarray:
    """The strength of edges by direction and scale, on about two cells a side."""
    return np.sqrt(np.hstack([_pool(edges, cells=2) for edges in _edges_by_scale(images)]))


def statistics(images: np.ndarray) -> np.ndarray:
    """Blind to position: each scale's edges by direction and by rank, and each channel's quantiles."""
    strengths = [np.sqrt(edges.reshape(*edges.shape[:2], -1).mean(2)) for edges in _edges_by_scale(images)]
    values = np.sort(images.reshape(*images.shape[:2], -1))
    quantiles = values[..., (QUANTILES * values.shape[2]).astype(int)]
    return np.hstack([*strengths, *map(np.sort, strengths), QUANTILE_WEIGHT * flat(quantiles)])


def intensity(images: np.ndarray) -> np.ndarray:
    """Every channel, on a grid of cells."""
    return _pool(images, INTENSITY_CELLS[images.ndim - 2])


DESCRIPTORS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    descriptor.__name__: descriptor for descriptor in (shape, texture, statistics, intensity)
}


def _edges_by_scale(images: np.ndarray) -> list[np.ndarray]:
    """Square roots, so that many faint edges count beside a few strong ones."""
    return [np.sqrt(_oriented_edges(images, blur, stride)) for blur, stride in SCALES]


def _oriented_edges(images: np.ndarray, blur: float, stride: int) -> np.ndarray:
    """(image, direction, ...): by how much the gradient along each direction exceeds that across it.

    The directions are the axes and the diagonals between two of them, both ways: 8, or 18 in a volume.
    """
    grey = np.ascontiguousarray(images[:, 0])
    blurs = [even_gaussian_rows(size, max(2, size // stride), blur) for size in grey.shape[1:]]
    slopes = [
        along_axes(grey, [*blurs[:axis], np.gradient(rows, axis=0), *blurs[axis + 1 :]])
        for axis, rows in enumerate(blurs)
    ]
    squares = sum(map(np.square, slopes))
    slopes += [(a + sign * b) * 0.5**0.5 for a, b in combinations(slopes, 2) for sign in (1, -1)]
    edges = np.empty((len(images), 2 * len(slopes), *slopes[0].shape[1:]), np.float32)
    for direction, along in enumerate(slopes):
        across = np.sqrt(np.abs(squares - np.square(along))) + ROUNDING
        np.subtract(along, across, out=edges[:, direction])
        np.subtract(-along, across, out=edges[:, direction + len(slopes)])
    return np.maximum(edges, 0, out=edges)


def _pool(channels: np.ndarray, cells: int) -> np.ndarray:
    """Overlapping Gaussian averages on square cells, about `cells` a side, none smaller than a pixel."""
    sizes = channels.shape[2:]
    side = max(1.0, math.prod(sizes) ** (1 / len(sizes)) / cells)
    rows = [even_gaussian_rows(size, max(1, round(size / side)), side / 2) for size in sizes]
    return flat(along_axes(channels, rows))
