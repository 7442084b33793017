"""Minimise the criterion (5.1) at one resolution, by Gauss-Newton or by the paper's gradient descent."""

from typing import NamedTuple

import numpy as np

from warpmix._jit.kernel import kernel
from warpmix.warp.deformation.flow import count_folds, flow, safe_flow
from warpmix.warp.deformation.grids import Grid, sandwich
from warpmix.warp.deformation.interpolation import ONE, ZERO
from warpmix.warp.matching.criterion import Penalty, inner, linearise, misfit, penalise, sample
from warpmix.warp.matching.intensity import Light, leftover, noise, regress, relight, weigh

MAX_TRIALS = 10
MAX_INNER_STEPS = 12
INNER_TOLERANCE = 0.02
LONGEST_STEP = np.float32(1.4)
"""In Gauss-Newton steps. Their matrix errs on the stiff side, so a longer step usually gains more."""
GROW, SHRINK = np.float32(1.5), np.float32(0.4)


class Options(NamedTuple):
    """The settings of `Matching`, as one level's kernel takes them."""

    weight: float
    """λ₁, or with `adaptive` its ratio to the noise's variance."""
    adaptive: bool
    gauss_newton: bool
    max_steps: int
    tolerance: float
    fit_intensity: bool
    robust: bool


@kernel
def _plus(first: np.ndarray, factor: np.float32, second: np.ndarray) -> np.ndarray:
    """first + factor · second. Array expressions would take far longer to compile than these helpers."""
    result = np.empty(first.shape, np.float32)
    out, a, b = result.ravel(), first.ravel(), second.ravel()
    for k in range(len(out)):
        out[k] = a[k] + factor * b[k]
    return result


@kernel
def _multiply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """A field of symmetric matrices (yy, yx, xx) times a field of vectors."""
    result, size = np.empty(vectors.shape, np.float32), vectors.size // 2
    m, v, out = matrices.reshape(3, size), vectors.reshape(2, size), result.reshape(2, size)
    for k in range(size):
        out[0, k], out[1, k] = m[0, k] * v[0, k] + m[1, k] * v[1, k], m[1, k] * v[0, k] + m[2, k] * v[1, k]
    return result


@kernel
def gauss_newton_step(
    force: np.ndarray, stiffness: np.ndarray, lambda1: np.float32, grid: Grid, penalty: Penalty
) -> np.ndarray:
    """Solve (EᵀSE + λ₁Γ) step = force by conjugate gradients, preconditioned by the diagonal blocks.

    The basis E is separable, so the matrix is never formed: applying it takes four small products.
    """
    inverse = sandwich(grid.rows_t_squared, stiffness, grid.columns_squared)
    blocks = inverse.reshape(3, len(penalty.diagonal))
    for k in range(len(penalty.diagonal)):
        yy, xx = blocks[0, k] + lambda1 * penalty.diagonal[k], blocks[2, k] + lambda1 * penalty.diagonal[k]
        yx = np.float32(0.99) * blocks[1, k]  # Stripes would make the block singular.
        scale = penalty.used[k] / (yy * xx - yx * yx)
        blocks[0, k], blocks[1, k], blocks[2, k] = scale * xx, -scale * yx, scale * yy
    step, direction = np.zeros(force.shape, np.float32), _multiply(inverse, force)
    size, gained = inner(force, direction), ZERO
    for _ in range(MAX_INNER_STEPS):
        if not size > 1e-20:
            break
        reaction = _multiply(stiffness, sandwich(grid.rows, direction, grid.columns_t))
        reaction = _plus(sandwich(grid.rows_t, reaction, grid.columns), lambda1, penalise(direction, penalty))
        length = size / inner(direction, reaction)
        step, force = _plus(step, length, direction), _plus(force, -length, reaction)
        gained += length * size
        if length * size < INNER_TOLERANCE * gained:
            break
        scaled, previous = _multiply(inverse, force), size
        size = inner(force, scaled)
        direction = _plus(scaled, size / previous, direction)
    return step


@kernel(inline="always")
def _minimise(
    fixed: np.ndarray,
    moving: np.ndarray,
    start: np.ndarray,
    grid: Grid,
    penalty: Penalty,
    light: Light,
    options: Options,
) -> tuple[np.ndarray, tuple]:
    """The fields of `Matches` for one pair. Each step refits the intensities; no step may fold the warp."""
    coefficients, moved, trace = safe_flow(start, grid)
    positions, warped = sample(moving, moved, grid)
    pull = penalise(coefficients, penalty)
    target, gain, offset, correlation, variance = fixed, 1.0, 0.0, 1.0, np.inf
    lambda1, length = np.float32(options.weight), ONE
    for count in range(options.max_steps):
        for _ in range(2 if options.robust and not count else 1):  # The first weights need a variance.
            weights = weigh(target, warped, positions, np.float32(variance), options.robust)
            if options.fit_intensity:
                gain, offset, correlation = regress(fixed, warped, weights)
                target = relight(fixed, warped, weights, gain, offset, light)
            overall, flat = noise(target, warped, weights)
            variance = overall if options.robust else np.inf
        if options.adaptive:
            lambda1 = np.float32(options.weight * flat)
        before = criterion = misfit(target, warped, weights) + lambda1 * inner(coefficients, pull)

        force, stiffness = linearise(target, warped, weights, trace, grid, penalty)
        step = _plus(force, -lambda1, pull)
        if options.gauss_newton:
            step = gauss_newton_step(step, stiffness, lambda1, grid, penalty)
            length = min(LONGEST_STEP, length + length)
        else:
            length = GROW * length if count else np.float32(0.1 / (np.sqrt(inner(step, step)) + 1e-20))

        for _ in range(MAX_TRIALS):
            trial = _plus(coefficients, length, step)
            moved, new_trace = flow(trial, grid)
            if not count_folds(moved):
                new_positions, new_warped = sample(moving, moved, grid)
                new_pull = penalise(trial, penalty)
                value = misfit(target, new_warped, weights) + lambda1 * inner(trial, new_pull)
                if value < criterion:
                    coefficients, pull, criterion = trial, new_pull, value
                    trace, positions, warped = new_trace, new_positions, new_warped
                    break
            length *= SHRINK
        if before - criterion <= options.tolerance * before:
            break
    unexplained, variance = leftover(fixed, warped, weights, gain, offset)
    flat, weight = gain * gain * flat, gain * gain * lambda1
    return coefficients, (criterion, unexplained, gain, offset, correlation, variance, flat, weight)


@kernel
def minimise(
    fixed: np.ndarray,
    moving: np.ndarray,
    pairs: np.ndarray,
    starts: np.ndarray,
    grid: Grid,
    penalty: Penalty,
    light: Light,
    options: Options,
) -> tuple[np.ndarray, np.ndarray]:
    """For each row (i, j) of `pairs`, warp `moving[j]` onto `fixed[i]`: flat coefficients, and figures."""
    coefficients, figures = np.empty(starts.size, np.float32), np.empty((len(pairs), 8))
    for n in range(len(pairs)):
        i, j = pairs[n, 0], pairs[n, 1]
        found, numbers = _minimise(
            fixed[i].ravel(), moving[j : j + 1], starts[n], grid, penalty, light, options
        )
        for k, value in enumerate(found.ravel()):
            coefficients[n * found.size + k] = value
        for k in range(len(numbers)):
            figures[n, k] = numbers[k]
    return coefficients, figures
