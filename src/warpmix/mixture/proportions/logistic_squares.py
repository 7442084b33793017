"""Logistic proportions on squares of the map: π_k ∝ exp(a_k + b_k u + c_k v).

The row u and the column v run from -1 to 1 over a square. Squares are (square, 3), as top, left and
side, and their coefficients are float32 (square, class, 3). A square's misfit is
-Σ_i Σ_k posterior_ik ln π_k(x_i).
"""

from typing import NamedTuple

import numpy as np

from warpmix._jit.elementary import F, exp, log
from warpmix._jit.kernel import kernel

# Newton steps in one M step. The next M step goes on from where they end.
N_STEPS = 3
# A square is left alone once a step promises less than this much log-likelihood.
LEAST_GAIN = 0.02
# Pixels that are worked on at a time: enough to fill vectors, and few enough to stay in the cache.
CHUNK = 256
# An absent class has no curvature, so the Hessian gets a ridge: a constant, a share of its own first entry
# against rounding, and the gradient over the longest step, which grows with the slopes already reached.
LEAST_RIDGE = 5e-4
ROUNDING = 1e-6
LONGEST_STEP = 8

inner = kernel(forceinline=True, no_cpython_wrapper=True)


class Fits(NamedTuple):
    """Of each square."""

    misfit: np.ndarray
    step: np.ndarray
    """Newton's, in the coefficients."""
    gain: np.ndarray
    """What the step promises."""


class _Chunk(NamedTuple):
    """Room for `CHUNK` pixels of one square."""

    places: np.ndarray
    """Their indices in the flattened map."""
    u: np.ndarray
    v: np.ndarray
    weights: np.ndarray
    """π_k (class, pixel)."""
    logs: np.ndarray
    """ln π_k."""
    posterior: np.ndarray
    peak: np.ndarray
    total: np.ndarray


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
    constant = constant_coefficients(sums)
    coefficients = np.where(start.any(axis=(1, 2), keepdims=True), start, constant)
    fits = _evaluate(posterior, squares, coefficients)
    worse = np.flatnonzero(fits.misfit > entropy + LEAST_GAIN)
    coefficients[worse] = constant[worse]
    for kept, new in zip(fits, _evaluate(posterior, squares[worse], constant[worse]), strict=True):
        kept[worse] = new
    for _ in range(N_STEPS):
        tried = np.flatnonzero(fits.gain > LEAST_GAIN)
        if not tried.size:
            break
        trial = coefficients[tried] + fits.step[tried]
        outcome = _evaluate(posterior, squares[tried], trial)
        is_better = outcome.misfit < fits.misfit[tried]
        fits.step[tried] /= 4  # For the squares where it failed; the others get a new one.
        for kept, new in zip((coefficients, *fits), (trial, *outcome), strict=True):
            kept[tried[is_better]] = new[is_better]
    return coefficients, fits.misfit


def paint(posterior: np.ndarray, squares: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """π_k(x), shaped like `posterior`, from squares that tile the map."""
    weights = np.empty_like(posterior)
    _paint(squares, coefficients, _new_chunk(len(posterior)), weights)
    return weights


def _evaluate(posterior: np.ndarray, squares: np.ndarray, coefficients: np.ndarray) -> Fits:
    fits = Fits(np.zeros(len(squares)), np.empty_like(coefficients), np.zeros(len(squares)))
    _fill_fits(posterior, squares, coefficients, _new_chunk(len(posterior)), fits)
    return fits


def _new_chunk(n_classes: int) -> _Chunk:
    u, v, peak, total = np.empty((4, CHUNK), F)
    weights, logs, posterior = np.empty((3, n_classes, CHUNK), F)
    return _Chunk(np.empty(CHUNK, np.uint32), u, v, weights, logs, posterior, peak, total)


@kernel
def _paint(squares: np.ndarray, coefficients: np.ndarray, chunk: _Chunk, weights: np.ndarray) -> None:
    n_classes, height, width = weights.shape
    flat = weights.reshape(n_classes, -1)
    for s in range(len(squares)):
        for done in range(0, _n_pixels(squares[s], height, width), CHUNK):
            n = _gather(squares[s], height, width, done, chunk)
            _softmax(coefficients[s], n, chunk)
            for k in range(n_classes):
                for i in range(n):
                    flat[k, chunk.places[i]] = chunk.weights[k, i]


@kernel
def _fill_fits(
    posterior: np.ndarray, squares: np.ndarray, coefficients: np.ndarray, chunk: _Chunk, fits: Fits
) -> None:
    n_classes, height, width = posterior.shape
    flat = posterior.reshape(n_classes, -1)
    sums = np.empty((n_classes, 9))
    for s in range(len(squares)):
        sums.fill(0)
        for done in range(0, _n_pixels(squares[s], height, width), CHUNK):
            n = _gather(squares[s], height, width, done, chunk)
            _softmax(coefficients[s], n, chunk)
            chunk.total.fill(0)  # Now the posteriors' sum: 1, or 0 in a hole.
            for k in range(n_classes):
                for i in range(n):
                    chunk.posterior[k, i] = flat[k, chunk.places[i]]
                    chunk.total[i] += chunk.posterior[k, i]
            for k in range(n_classes):
                fits.misfit[s] += _add_derivatives(chunk, k, n, sums[k])
        for k in range(n_classes):
            fits.gain[s] += _newton_step(coefficients[s, k], sums[k], fits.step[s, k])


@inner
def _n_pixels(square: np.ndarray, height: int, width: int) -> int:
    """The map cuts the squares at its far edges."""
    top, left, side = square
    return min(side, height - top) * min(side, width - left)


@inner
def _gather(square: np.ndarray, height: int, width: int, done: int, chunk: _Chunk) -> int:
    """Put the places and positions of the square's pixels after the first `done` in `chunk`; count them."""
    top, left, side = square
    n_columns = min(side, width - left)
    n = min(CHUNK, _n_pixels(square, height, width) - done)
    row, column = divmod(done, n_columns)
    pitch = 2 / side
    for i in range(n):
        chunk.places[i] = (top + row) * width + left + column
        chunk.u[i] = (row + 0.5) * pitch - 1
        chunk.v[i] = (column + 0.5) * pitch - 1
        column += 1
        if column == n_columns:
            row += 1
            column = 0
    return n


@inner
def _softmax(coefficients: np.ndarray, n: int, chunk: _Chunk) -> None:
    """π_k and its logarithm at the chunk's first `n` positions."""
    _, u, v, weights, logs, _, peak, total = chunk
    for i in range(n):
        peak[i] = -np.inf
        total[i] = 0
    for k in range(len(coefficients)):
        a, b, c = coefficients[k]
        for i in range(n):
            logs[k, i] = a + b * u[i] + c * v[i]
            peak[i] = max(peak[i], logs[k, i])
    for k in range(len(coefficients)):
        for i in range(n):
            weights[k, i] = exp(logs[k, i] - peak[i])
            total[i] += weights[k, i]
    for i in range(n):
        peak[i] += log(total[i])
        total[i] = F(1) / total[i]
    for k in range(len(coefficients)):
        for i in range(n):
            logs[k, i] -= peak[i]
            weights[k, i] *= total[i]


@inner
def _add_derivatives(chunk: _Chunk, k: int, n: int, sums: np.ndarray) -> np.float32:
    """Class k's misfit. With z = (1, u, v), g = Σ (π - posterior) z and H = Σ π (1 - π) z z' go to `sums`."""
    _, u, v, weights, logs, posterior, _, mass = chunk
    misfit = g = g_u = g_v = h = h_u = h_v = h_uu = h_uv = h_vv = F(0)
    for i in range(n):
        expected = mass[i] * weights[k, i]
        excess = expected - posterior[k, i]
        curvature = expected * (F(1) - weights[k, i])
        misfit -= posterior[k, i] * logs[k, i]
        g += excess
        g_u += excess * u[i]
        g_v += excess * v[i]
        h += curvature
        h_u += curvature * u[i]
        h_v += curvature * v[i]
        h_uu += curvature * u[i] * u[i]
        h_uv += curvature * u[i] * v[i]
        h_vv += curvature * v[i] * v[i]
    for j, value in enumerate((g, g_u, g_v, h, h_u, h_v, h_uu, h_uv, h_vv)):
        sums[j] += value
    return misfit


@inner
def _newton_step(coefficients: np.ndarray, sums: np.ndarray, step: np.ndarray) -> float:
    """Write half of one class's own Newton step, -H⁻¹ g / 2, and return the gain that it promises.

    For two classes the halves make the pair's full step, and for more they never overshoot the quadratic.
    """
    g, g_u, g_v, h, h_u, h_v, h_uu, h_uv, h_vv = sums
    longest = LONGEST_STEP + 2 * (abs(coefficients[1]) + abs(coefficients[2]))
    ridge = LEAST_RIDGE + ROUNDING * h + max(abs(g), abs(g_u), abs(g_v)) / longest
    h += ridge
    # Eliminating the intercept leaves two equations in the slopes.
    uu = h_uu + ridge - h_u * h_u / h
    uv = h_uv - h_u * h_v / h
    vv = h_vv + ridge - h_v * h_v / h
    rest_u = g_u - h_u * g / h
    rest_v = g_v - h_v * g / h
    determinant = uu * vv - uv * uv
    b = (vv * rest_u - uv * rest_v) / determinant
    c = (uu * rest_v - uv * rest_u) / determinant
    a = (g - h_u * b - h_v * c) / h
    step[0] = -a / 2
    step[1] = -b / 2
    step[2] = -c / 2
    return (g * a + g_u * b + g_v * c) / 4
