"""Non-negative least squares for many spectra at once."""

import numpy as np

# Added to the unit diagonal of the normal equations, so that two equal spectra can still be solved for.
RIDGE = 1e-9
# Exchanges of every wrong variable nearly always end within this many rounds, but can cycle.
FULL_EXCHANGES = 8


def non_negative_amounts(spectra: np.ndarray, endmembers: np.ndarray) -> np.ndarray:
    """The c ≥ 0 (pixel, component) that minimises |spectrum - c @ endmembers| for each of `spectra`.

    This is block principal pivoting (Júdice and Pires; Kim and Park). Pixels that use the same
    components share one inverse, and all pixels take each step together.
    """
    lengths = np.maximum(np.linalg.norm(endmembers, axis=1), np.finfo(float).tiny)
    directions = endmembers / lengths[:, None]
    n = len(endmembers)
    gram = directions @ directions.T + RIDGE * np.eye(n)
    products = spectra @ directions.T
    amounts = products @ np.linalg.inv(gram)
    is_used = amounts > 0
    pending = np.flatnonzero(~is_used.all(axis=1))
    for step in range(FULL_EXCHANGES + 50 * n):
        if not pending.size:
            break
        used = is_used[pending]
        target = products[pending]
        solution = _solve_on_subsets(gram, target, used)
        amounts[pending] = solution
        rounding = 1e-10 * abs(target).max(axis=1, keepdims=True)
        is_wrong = np.where(used, solution, solution @ gram - target) < -rounding
        if step >= FULL_EXCHANGES:  # Murty's rule, one variable at a time, always ends.
            is_wrong &= is_wrong.cumsum(axis=1) == 1
        is_used[pending] = used ^ is_wrong
        pending = pending[is_wrong.any(axis=1)]
    return np.maximum(amounts, 0) / lengths


def _solve_on_subsets(gram: np.ndarray, products: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Each pixel's least squares on the components that it has `used`; 0 for the others."""
    codes = used @ (1 << np.arange(len(gram)))
    _, first, subset = np.unique(codes, return_index=True, return_inverse=True)
    pairs = used[first, :, None] & used[first, None, :]
    inverses = np.linalg.inv(np.where(pairs, gram, np.eye(len(gram)))) * pairs
    inverses = inverses[subset]
    solution = np.einsum("pij,pj->pi", inverses, products)
    # One step of refinement: with nearly equal spectra, an inverse's rounding would decide the signs.
    return solution + np.einsum("pij,pj->pi", inverses, products - solution @ gram)
