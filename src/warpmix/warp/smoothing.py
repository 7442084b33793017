"""Separable Gaussian filters that resample as they smooth, as one small matrix for each axis."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np


def gaussian_rows(positions: np.ndarray, size: int, deviation: float) -> np.ndarray:
    """The matrix that takes Gaussian means of `size` samples about each of `positions`."""
    distances = np.arange(size, dtype=np.float32) - positions[:, None].astype(np.float32)
    squares = np.square(distances / np.float32(deviation))
    # The tail is cut at 4.3 deviations, since products with subnormal numbers are slow.
    rows = np.maximum(np.exp(-0.5 * np.minimum(squares, 20)) - np.float32(1e-4), 0)
    return rows / np.maximum(rows.sum(1, keepdims=True), np.float32(1e-9))


@lru_cache(maxsize=128)
def even_gaussian_rows(size: int, count: int, deviation: float) -> np.ndarray:
    """`gaussian_rows` for `count` pixels that tile the same length as the `size` samples."""
    return gaussian_rows((np.arange(count) + 0.5) * size / count - 0.5, size, deviation)


def along_axes(array: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Multiply each of the last axes of `array` by its matrix."""
    for axis, matrix in enumerate(matrices[:-1], array.ndim - len(matrices)):
        product = matrix @ array.reshape(*array.shape[: axis + 1], -1)
        array = product.reshape(*product.shape[:-1], *array.shape[axis + 1 :])
    return (array.reshape(-1, array.shape[-1]) @ matrices[-1].T).reshape(*array.shape[:-1], -1)
