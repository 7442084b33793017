"""Logistic proportions on squares of the map: π_k ∝ exp(a_k + b_k u + c_k v).

The row u and the column v run from -1 to 1 over a square. Squares are (square, 3), as top, left and
side, and their coefficients are float32 (square, class, 3). A square's misfit is
-Σ_i Σ_k posterior_ik ln π_k(x_i).
"""

import numpy as np

from warpmix._jit.elementary import F, exp, log
from warpmix._jit.kernel import kernel

# Newton steps in one M step. The next M step goes on from where they end.
N_STEPS = 3
# A square is left alone once a step promises less than this much log-likelihood.
LEAST_GAIN = 0.02
# Pixels that are worked on at a time.
CHUNK = 256

Array = np.ndarray
inner = kernel(forceinline=True, no_cpython_wrapper=True)


def constant_coefficients(sums: np.ndarray) -> np.ndarray:
    """The coefficients of proportions in the ratio of `sums` (class, square)."""
    coefficients = np.zeros((*sums.T.shape, 3), F)
    coefficients[..., 0] = np.log(np.maximum(sums.T, 1e-20))
    return coefficients


def improve(
    posterior: np.ndarray, squares: np.ndarray, start: np.ndarray, sums: np.ndarray, entropy: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients and misfits no worse than those of `start`, nor than constant proportions.

    `sums` (class, square) are the posterior's, and `entropy` is the constant proportions' misfit.
    A `start` of zeros is none.
    """
    constant, nothing = constant_coefficients(sums), np.empty((len(posterior), 0, 0), F)
    coefficients = np.where(start.any(axis=(1, 2), keepdims=True), start, constant)
    misfit, step, gain = _visit(posterior, squares, coefficients, nothing)
    worse = np.flatnonzero(misfit > entropy + LEAST_GAIN)
    coefficients[worse] = constant[worse]
    misfit[worse], step[worse], gain[worse] = _visit(posterior, squares[worse], constant[worse], nothing)
    for _ in range(N_STEPS):
        tried = np.flatnonzero(gain > LEAST_GAIN)
        if not tried.size:
            break
        trial = coefficients[tried] + step[tried]
        outcome = _visit(posterior, squares[tried], trial, nothing)
        is_better = outcome[0] < misfit[tried]
        step[tried] /= 4
        for kept, new in zip((coefficients, misfit, step, gain), (trial, *outcome), strict=True):
            kept[tried[is_better]] = new[is_better]
    return coefficients, misfit


def paint(posterior: np.ndarray, squares: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """π_k(x), shaped like `posterior`, from squares that tile the map."""
    weights = np.empty_like(posterior)
    _visit(posterior, squares, coefficients, weights)
    return weights


@kernel
def _visit(
    posterior: np.ndarray, squares: np.ndarray, coefficients: np.ndarray, canvas: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each square's misfit, its Newton step and the gain that this promises; or π_k(x) on a `canvas`."""
    n_classes, height, width = posterior.shape
    shares, painted = posterior.reshape(n_classes, -1), canvas.reshape(n_classes, -1)
    misfit, gain, step = np.zeros(len(squares)), np.zeros(len(squares)), np.empty_like(coefficients)
    work, at = np.empty((3 * n_classes + 5, CHUNK), F), np.empty(CHUNK, np.uint32)
    log_weights, weights, here = work[:n_classes], work[n_classes:], work[2 * n_classes :]
    u, v, mass = work[-1], work[-2], work[-3]
    for s in range(len(squares)):
        top, left, side = squares[s, 0], squares[s, 1], squares[s, 2]
        n_rows, n_columns, row, column = min(side, height - top), min(side, width - left), 0, 0
        sums, pitch = np.zeros((n_classes, 9)), 2 / side
        while row < n_rows:
            n = 0
            while n < CHUNK and row < n_rows:
                at[n], mass[n] = (top + row) * width + left + column, 0
                u[n], v[n] = (row + 0.5) * pitch - 1, (column + 0.5) * pitch - 1
                n, column = n + 1, column + 1
                if column == n_columns:
                    row, column = row + 1, 0
            _softmax(coefficients[s], u, v, n, log_weights, weights, work[-4], work[-5])
            if canvas.size:
                for k in range(n_classes):
                    for i in range(n):
                        painted[k, at[i]] = weights[k, i]
                continue
            for k in range(n_classes):
                for i in range(n):
                    here[k, i] = shares[k, at[i]]
                    mass[i] += here[k, i]
            for k in range(n_classes):
                misfit[s] += _add_derivatives(here[k], log_weights[k], weights[k], mass, u, v, n, sums[k])
        for k in range(n_classes):
            gain[s] += _newton_step(coefficients[s, k], sums[k], step[s, k])
    return misfit, step, gain


@inner
def _softmax(
    coefficients: Array, u: Array, v: Array, n: int, logs: Array, weights: Array, peak: Array, total: Array
) -> None:
    """π_k and its logarithm at the first `n` positions; `peak` and `total` are scratch."""
    for i in range(n):
        peak[i], total[i] = -np.inf, 0
    for k in range(len(coefficients)):
        a, b, c = coefficients[k, 0], coefficients[k, 1], coefficients[k, 2]
        for i in range(n):
            logs[k, i] = a + b * u[i] + c * v[i]
            peak[i] = max(peak[i], logs[k, i])
    for k in range(len(coefficients)):
        for i in range(n):
            weights[k, i] = exp(logs[k, i] - peak[i])
            total[i] += weights[k, i]
    for i in range(n):
        peak[i], total[i] = peak[i] + log(total[i]), F(1) / total[i]
    for k in range(len(coefficients)):
        for i in range(n):
            logs[k, i] -= peak[i]
            weights[k, i] *= total[i]


@inner
def _add_derivatives(
    posterior: Array, logs: Array, weights: Array, mass: Array, u: Array, v: Array, n: int, sums: Array
) -> np.float32:
    """One class's misfit. Σ (π - posterior) z and Σ π (1 - π) z z', with z = (1, u, v), go into `sums`."""
    misfit = g = gu = gv = h = hu = hv = huu = huv = hvv = F(0)
    for i in range(n):
        expected = mass[i] * weights[i]  # The mass is 1, or 0 in a hole.
        excess, curve = expected - posterior[i], expected * (F(1) - weights[i])
        misfit -= posterior[i] * logs[i]
        g, gu, gv = g + excess, gu + excess * u[i], gv + excess * v[i]
        h, hu, hv = h + curve, hu + curve * u[i], hv + curve * v[i]
        huu, huv, hvv = huu + curve * u[i] * u[i], huv + curve * u[i] * v[i], hvv + curve * v[i] * v[i]
    for j, value in enumerate((g, gu, gv, h, hu, hv, huu, huv, hvv)):
        sums[j] += value
    return misfit


@inner
def _newton_step(coefficients: Array, sums: Array, step: Array) -> float:
    """Write half of one class's own Newton step, by elimination, and return the gain that it promises.

    For two classes the halves make the pair's full step, and for more they never overshoot the quadratic.
    A class that is all but absent has no curvature: a ridge that grows with the gradient bounds its step.
    """
    g, gu, gv, hu, hv, huv = sums[0], sums[1], sums[2], sums[4], sums[5], sums[7]
    steepness = abs(coefficients[1]) + abs(coefficients[2])
    ridge = 5e-4 + 1e-6 * sums[3] + max(abs(g), abs(gu), abs(gv)) / (8 + 2 * steepness)
    h = sums[3] + ridge
    uu, uv, vv = sums[6] + ridge - hu * hu / h, huv - hu * hv / h, sums[8] + ridge - hv * hv / h
    ru, rv, determinant = gu - hu * g / h, gv - hv * g / h, uu * vv - uv * uv
    b, c = (vv * ru - uv * rv) / determinant, (uu * rv - uv * ru) / determinant
    a = (g - hu * b - hv * c) / h
    step[0], step[1], step[2] = -a / 2, -b / 2, -c / 2
    return (g * a + gu * b + gv * c) / 4
