"""Fields of small matrices, (d, d, point), and of vectors, (d, point)."""

import numpy as np

from warpmix._jit.kernel import kernel


@kernel
def multiply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each matrix times its vector."""
    result = np.zeros(vectors.shape, np.float32)
    for a in range(len(vectors)):
        for b in range(len(vectors)):
            for i in range(vectors.shape[1]):
                result[a, i] += matrices[a, b, i] * vectors[b, i]
    return result


@kernel
def adjugate(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each matrix's inverse times its determinant, and the determinants."""
    result = np.empty(matrices.shape, np.float32)
    determinants = np.zeros(matrices.shape[2], np.float32)
    for a in range(len(matrices)):
        for b in range(len(matrices)):
            if len(matrices) == 2:
                sign = np.float32(1 if a == b else -1)
                for i in range(len(determinants)):
                    result[b, a, i] = sign * matrices[1 - a, 1 - b, i]
            else:
                upper = matrices[(a + 1) % 3]
                lower = matrices[(a + 2) % 3]
                left = (b + 1) % 3
                right = (b + 2) % 3
                for i in range(len(determinants)):
                    result[b, a, i] = upper[left, i] * lower[right, i] - upper[right, i] * lower[left, i]
        for i in range(len(determinants)):
            determinants[i] += matrices[a, 0, i] * result[0, a, i]
    return result, determinants


@kernel
def inner(first: np.ndarray, second: np.ndarray) -> np.float32:
    total = np.float32(0)
    for c in range(len(first)):
        for i in range(first.shape[1]):
            total += first[c, i] * second[c, i]
    return total


@kernel
def plus(first: np.ndarray, factor: np.float32, second: np.ndarray) -> np.ndarray:
    """first + factor · second. An array expression would take far longer to compile."""
    result = np.empty(first.shape, np.float32)
    for c in range(len(first)):
        for i in range(first.shape[1]):
            result[c, i] = first[c, i] + factor * second[c, i]
    return result
