"""Bringing an image to another grid whose axes are parallel to its own."""

import numpy as np


def resampled(image: np.ndarray, shape: tuple[int, ...], to_original: np.ndarray) -> np.ndarray:
    """`image` ([z,] y, x, channel) at the indices that `to_original` gives, and NaN beyond its edges.

    Linear and anti-aliased. A pixel is missing if most of what it covers is, so NaN does not spread.
    """
    ndim = len(shape)
    covered = []
    scaled = {}
    for axis, (step, start) in enumerate(
        zip(np.diag(to_original)[:ndim], to_original[:ndim, -1], strict=True)
    ):
        positions = start + step * np.arange(shape[axis])
        (inside,) = np.nonzero(np.abs(positions - (image.shape[axis] - 1) / 2) <= image.shape[axis] / 2)
        covered.append(slice(inside[0], inside[-1] + 1) if len(inside) else slice(0))
        if step == 1 and start.is_integer():
            first = max(int(start), 0)
            image = image[(slice(None),) * axis + (slice(first, first + len(inside)),)]
        else:
            scaled[axis] = (positions[inside], max(step, 1))
    if scaled:
        image = _ignoring_gaps(image, scaled)
    if image.shape[:ndim] == shape:
        return image
    result = np.full((*shape, image.shape[-1]), np.nan, np.float32)
    result[tuple(covered)] = image
    return result


def _ignoring_gaps(image: np.ndarray, scaled: dict[int, tuple[np.ndarray, float]]) -> np.ndarray:
    def filtered(values: np.ndarray) -> np.ndarray:
        for axis, (positions, radius) in scaled.items():
            values = _along(values, axis, positions, radius)
        return values

    is_known = ~np.isnan(image)
    if is_known.all():
        return filtered(image)
    coverage = filtered(is_known.astype(np.float32))
    return filtered(np.where(is_known, image, 0)) / np.where(coverage >= 0.5, coverage, np.nan)


def _along(values: np.ndarray, axis: int, positions: np.ndarray, radius: float) -> np.ndarray:
    """Means under a triangle of half-width `radius` at each position."""
    from scipy.sparse import csr_array

    length = values.shape[axis]
    taps = np.ceil(positions - radius).astype(int)[:, None] + np.arange(int(2 * radius) + 1)
    weights = (1 - np.abs(taps - positions[:, None]) / radius).clip(0) * ((taps >= 0) & (taps < length))
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    starts = taps.shape[1] * np.arange(len(positions) + 1)
    matrix = csr_array((weights.ravel(), taps.clip(0, length - 1).ravel(), starts), (len(positions), length))
    moved = np.moveaxis(values, axis, 0)
    return np.moveaxis(
        (matrix @ moved.reshape(length, -1)).reshape(len(positions), *moved.shape[1:]), 0, axis
    )
