"""A small picture of an image's subject, centred and scaled by the moments of its edges."""

from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from warpmix.warp.pose.similarity import homogeneous
from warpmix.warp.smoothing import along_axes, even_gaussian_rows, gaussian_rows

SIDES = {2: (16, 32, 64), 3: (10, 20, 40)}
"""The levels of the search in each dimension. The last is the side of a thumbnail."""
REACH = 3**0.5
"""Half a thumbnail's side, in RMS radii of the subject: the ends of a bar and the corners of a box."""
BLUR = 0.5
"""The standard deviation of the filter before sampling, in the coarser pixels; less would alias."""
PLAIN = 0.25
"""The ground is plain if half of the edges are weaker than this share of their RMS; in a texture, 0.83."""
MINOR = 0.25
"""On a plain ground, a separate object with less than this share of the largest area is not the subject."""


class Thumbnail(NamedTuple):
    """A cube of an image. Its unit coordinates u in [-1, 1] lie at `centre` + `reach` · u in space."""

    pixels: np.ndarray
    """Intensities, within ±1, and 0 where there is no data."""
    cover: np.ndarray
    """The share of each pixel that holds data."""
    centre: np.ndarray
    reach: float

    @property
    def to_space(self) -> np.ndarray:
        """From unit coordinates to physical positions about the middle of the image's frame."""
        return homogeneous(self.reach * np.eye(len(self.centre)), self.centre)


def thumbnail_of(image: np.ndarray, spacing: ArrayLike) -> Thumbnail:
    """The thumbnail of the subject of a grey `image`, or of all of it if it has edges everywhere."""
    steps = np.full(image.ndim, spacing, float)
    frame = cut(image, steps, np.zeros(image.ndim), (steps * image.shape).max() / 2)
    edges = edge_strength(frame)
    # Edges count by their presence, not their contrast; those under the RMS are taken for noise.
    noise = np.sqrt(np.square(edges).sum() / max(frame.cover.sum(), 1))
    if edges.max() <= noise:
        return frame
    weights = 1 - noise / np.maximum(edges, noise)
    if np.median(edges[frame.cover > 0]) < PLAIN * noise:
        weights *= _without_clutter(weights)
    axes = range(image.ndim)
    shares = np.array([weights.sum(tuple(set(axes) - {axis})) for axis in axes]) / weights.sum()
    nodes = unit_nodes(len(weights))
    mean = shares @ nodes
    variance = (shares @ nodes**2 - mean**2).sum() + (nodes[1] - nodes[0]) ** 2
    return cut(image, steps, frame.reach * mean, frame.reach * REACH * variance**0.5)


def _without_clutter(weights: np.ndarray) -> np.ndarray:
    """False on rulers, labels and specks: the minor ones among the separate groups of edges."""
    from scipy import ndimage

    side = len(weights)
    spread = along_axes(weights, [even_gaussian_rows(side, side, 1.0)] * weights.ndim)
    labels, count = ndimage.label(spread > 0.02)  # Gaps of up to about three pixels are bridged.
    if count == 1:
        return labels > 0
    points = np.array(np.nonzero((labels > 0) & (weights > 0)))
    is_member = labels[tuple(points)] == np.arange(count + 1)[:, None]
    shares = is_member / np.maximum(is_member.sum(1, keepdims=True), 1)
    means = shares @ points.T
    squares = (shares @ (points[:, None] * points).reshape(weights.ndim**2, -1).T).reshape(*means.shape, -1)
    areas = np.abs(np.linalg.det(squares - means[:, None] * means[..., None])) ** (1 / weights.ndim)
    return (areas >= MINOR * areas.max())[labels]


def cut(image: np.ndarray, steps: np.ndarray, centre: np.ndarray, reach: float) -> Thumbnail:
    """The cube of half side `reach` about `centre`, from an image whose pixels lie `steps` apart."""
    side = SIDES[image.ndim][-1]
    filters = [
        _filter(size, middle / step, reach / step, side)
        for size, step, middle in zip(image.shape, steps, centre, strict=True)
    ]
    image = np.asarray(image, np.float32)
    has_data = np.isfinite(image)
    # Less one of its own values, a flat image is exactly 0, where rounding would give it edges.
    if has_data.all():
        sums = along_axes(image - image.flat[0], filters)
        cover = reduce(np.multiply.outer, (rows.sum(1) for rows in filters))
    else:
        sums = along_axes(np.where(has_data, image - image.flat[has_data.argmax()], 0), filters)
        cover = along_axes(has_data.astype(np.float32), filters)
    cover[cover < 0.5] = 0
    pixels = np.where(cover > 0, sums / np.maximum(cover, 0.5), 0)
    return Thumbnail(pixels / (np.abs(pixels).max() or 1), cover, centre, reach)


@lru_cache(maxsize=16)
def _filter(size: int, middle: float, reach: float, side: int) -> np.ndarray:
    """From `size` pixels to `side` within `reach` pixels of `middle`; 0 beyond the image."""
    offsets = middle + reach * unit_nodes(side)
    rows = gaussian_rows(offsets + (size - 1) / 2, size, BLUR * max(2 * reach / side, 1))
    return rows * (np.abs(offsets) <= size / 2)[:, None]


def edge_strength(thumbnail: Thumbnail) -> np.ndarray:
    """The length of the gradient, by central differences between pixels that hold data."""
    squares = np.zeros_like(thumbnail.pixels)
    for axis in range(squares.ndim):
        pixels, cover, total = (array.swapaxes(0, axis) for array in (*thumbnail[:2], squares))
        total[1:-1] += np.square(pixels[2:] - pixels[:-2]) * cover[2:] * cover[:-2]
    return np.sqrt(squares)


@lru_cache
def unit_nodes(side: int) -> np.ndarray:
    """The centres of `side` pixels that tile [-1, 1]."""
    return (2 * np.arange(side) + 1) / side - 1
