"""What the default classifier sees of an image. Each maps (image, channel, y, x) to (image, feature)."""

from collections.abc import Callable

import numpy as np

from warpmix.warp.layout import grey
from warpmix.warp.learning.thumbnails import filtered, gaussian_weights

Descriptor = Callable[[np.ndarray], np.ndarray]


def shape(images: np.ndarray) -> np.ndarray:
    """Edges in 8 directions on about 7 × 7 cells, scaled to unit length: blind to brightness and contrast."""
    features = np.sqrt(_pool(_oriented_edges(images, blur=0.7, stride=1), cells=7))
    return features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-2)


def texture(images: np.ndarray) -> np.ndarray:
    """The strength of edges in 8 directions and at 3 scales, on about 2 × 2 cells."""
    return np.sqrt(np.hstack([_pool(edges, cells=2) for edges in _edges_by_scale(images)]))


def statistics(images: np.ndarray) -> np.ndarray:
    """Blind to position: each scale's edges by direction and by rank, and each channel's quantiles."""
    strengths = [np.sqrt(edges.mean(axis=(2, 3))) for edges in _edges_by_scale(images)]
    values = np.sort(images.reshape(*images.shape[:2], -1))
    quantiles = values[..., (np.linspace(0.02, 0.98, 12) * values.shape[2]).astype(int)]
    return np.hstack([*strengths, *map(np.sort, strengths), 0.1 * quantiles.reshape(len(images), -1)])


def intensity(images: np.ndarray) -> np.ndarray:
    """Brightness, or colour, on about 14 × 14 cells."""
    return _pool(images, cells=14)


DESCRIPTORS: tuple[Descriptor, ...] = (shape, texture, statistics, intensity)


def _edges_by_scale(images: np.ndarray) -> list[np.ndarray]:
    """Square roots, so that many faint edges count beside a few strong ones."""
    return [np.sqrt(_oriented_edges(images, blur, stride)) for blur, stride in ((0.4, 1), (1.0, 2), (2.5, 3))]


def _oriented_edges(images: np.ndarray, blur: float, stride: int) -> np.ndarray:
    """(image, direction, y, x): the grey gradient, shared between the two nearest of 8 directions."""
    brightness = grey(images)
    down, across = (gaussian_weights(size, max(2, size // stride), blur) for size in images.shape[2:])
    dy = filtered(brightness, np.gradient(down, axis=0), across)
    dx = filtered(brightness, down, np.gradient(across, axis=0))
    rising, falling = (dy + dx) * 0.5**0.5, (dy - dx) * 0.5**0.5
    edges = np.empty((len(images), 8, *dy.shape[1:]), np.float32)
    for direction, (along, sideways) in enumerate(((dy, dx), (dx, dy), (rising, falling), (falling, rising))):
        excess = np.abs(sideways) + 1e-5  # Above rounding errors, which square roots would magnify.
        np.subtract(along, excess, out=edges[:, direction])
        np.subtract(-along, excess, out=edges[:, direction + 4])
    return np.maximum(edges, 0, out=edges)


def _pool(channels: np.ndarray, cells: int) -> np.ndarray:
    """Overlapping Gaussian averages on about cells² square cells, none smaller than a pixel."""
    height, width = channels.shape[-2:]
    side = max(1.0, (height * width) ** 0.5 / cells)
    down, across = (gaussian_weights(size, max(1, round(size / side)), side / 2) for size in (height, width))
    return filtered(channels, down, across).reshape(len(channels), -1)
