"""Local size: how much of an image a small piece of the template stands for."""

import numpy as np

from warpmix.lazy import row_blocks


def log_jacobian(positions: np.ndarray) -> np.ndarray:
    """log |det ∇φ| of a map, by central differences of the `positions` φ(p), (axis, *grid), of a grid."""
    result = np.empty(positions.shape[1:], np.float32)
    for rows in row_blocks((*result.shape, len(positions) ** 2)):
        first = max(rows.start - 1, 0)  # The differences need a row on each side.
        matrix = [list(np.gradient(component[first : rows.stop + 1])) for component in positions]
        result[rows] = np.log(np.abs(_determinant(matrix)))[rows.start - first : rows.stop - first]
    return result


def local_size(positions: np.ndarray, specimen: np.ndarray) -> np.ndarray:
    """The log Jacobian less its mean over the mask `specimen`, which frees it of pose and overall size."""
    values = log_jacobian(positions)
    return values - np.float32(values.mean(where=specimen, dtype=float))


def _determinant(matrix: list[list[np.ndarray]]) -> np.ndarray:
    """By cofactors, which for 3×3 matrices of whole arrays is ten times quicker than `np.linalg.det`."""
    first, *rest = matrix
    if not rest:
        return first[0]
    minors = (_determinant([row[:k] + row[k + 1 :] for row in rest]) for k in range(len(first)))
    terms = [entry * minor for entry, minor in zip(first, minors, strict=True)]
    return np.subtract(sum(terms[::2]), sum(terms[1::2]))
