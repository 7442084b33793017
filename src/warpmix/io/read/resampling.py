"""Bringing an image to another grid."""

import numpy as np
from PIL import Image


def fit_to_grid(image: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """`image` (y, x, channel) scaled to fit, with its aspect ratio, and centred between margins of NaN."""
    if image.shape[:2] == grid:
        return image
    scale = min(grid[0] / image.shape[0], grid[1] / image.shape[1])
    height, width = (max(1, round(scale * side)) for side in image.shape[:2])
    top, left = (grid[0] - height) // 2, (grid[1] - width) // 2
    result = np.full((*grid, image.shape[2]), np.nan, np.float32)
    for channel in range(image.shape[2]):
        result[top : top + height, left : left + width, channel] = _resized(
            image[..., channel], height, width
        )
    return result


def _resized(plane: np.ndarray, height: int, width: int) -> np.ndarray:
    """Linear and anti-aliased. A pixel is missing if most of what it covers is, so NaN does not spread."""

    def resize(values: np.ndarray) -> np.ndarray:
        picture = Image.fromarray(np.ascontiguousarray(values, np.float32))
        return np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR))

    known = ~np.isnan(plane)
    if known.all():
        return resize(plane)
    coverage = resize(known)
    return resize(np.where(known, plane, 0)) / np.where(coverage >= 0.5, coverage, np.nan)
