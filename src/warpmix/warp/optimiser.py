"""Minimise the criterion (5.1) at one resolution, by Gauss-Newton or by the paper's gradient descent."""

from typing import NamedTuple

import numpy as np

from warpmix.kernels import kernel
from warpmix.warp.calibration import Light, leftover, noise, regress, relight, weigh
from warpmix.warp.criterion import Penalty, inner, linearise, misfit, penalise, sample
from warpmix.warp.flow import count_folds, flow, safe_flow
from warpmix.warp.grids import Grid, sandwich
from warpmix.warp.interpolation import ONE, ZERO

MAX_INNER_STEPS = 12
INNER_TOLERANCE = 0.02


class Options(NamedTuple):
    weight: float
    """λ₁, or with `adaptive` its ratio to the residual's variance."""
    adaptive: bool
    gauss_newton: bool
    max_steps: int
    tolerance: float
    fit_intensity: bool
    robust: bool


@kernel
def _plus(first: np.ndarray, factor: np.float32, second: np.ndarray) -> np.ndarray:
    result = np.empty_like(first)
    out, a, b = result.ravel(), first.ravel(), second.ravel()
    for k in range(len(out)):
        out[k] = a[k] + factor * b[k]
    return result


@kernel
def _multiply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """A field of symmetric matrices (yy, yx, xx) times a field of vectors."""
    result = np.empty_like(vectors)
    size = vectors[0].size
    m, v, out = matrices.reshape(3, size), vectors.reshape(2, size), result.reshape(2, size)
    for k in range(size):
        out[0, k], out[1, k] = m[0, k] * v[0, k] + m[1, k] * v[1, k], m[1, k] * v[0, k] + m[2, k] * v[1, k]
    return result


@kernel
def _squared(matrix: np.ndarray) -> np.ndarray:
    result = np.empty_like(matrix)
    out, values = result.ravel(), matrix.ravel()
    for k in range(len(out)):
        out[k] = values[k] * values[k]
    return result


@kernel
def gauss_newton_step(
    force: np.ndarray, stiffness: np.ndarray, lambda1: np.float32, grid: Grid, penalty: Penalty
) -> np.ndarray:
    """Solve (EᵀSE + λ₁Γ) step = force by conjugate gradients, preconditioned by the diagonal blocks.

    The basis E is separable, so the matrix is never formed: applying it takes four small products.
    """
    inverse = sandwich(_squared(grid.rows_t), stiffness, _squared(grid.columns))
    blocks, diagonal, used = inverse.reshape(3, force[0].size), penalty.diagonal.ravel(), penalty.used.ravel()
    for k in range(len(used)):
        yy, xx = blocks[0, k] + lambda1 * diagonal[k], blocks[2, k] + lambda1 * diagonal[k]
        yx = np.float32(0.99) * blocks[1, k]
        scale = used[k] / (yy * xx - yx * yx)
        blocks[0, k], blocks[1, k], blocks[2, k] = scale * xx, -scale * yx, scale * yy
    step, direction = np.zeros_like(force), _multiply(inverse, force)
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


@kernel
def minimise(
    fixed: np.ndarray,
    moving: np.ndarray,
    start: np.ndarray,
    grid: Grid,
    penalty: Penalty,
    light: Light,
    options: Options,
    found: np.ndarray,
    numbers: np.ndarray,
) -> None:
    """Write the coefficients to `found`, and the rest of `Matches` to `numbers`. No step may fold the warp."""
    coefficients, moved, trace = safe_flow(start, grid)
    positions, warped = sample(moving, moved, grid)
    pull = penalise(coefficients, penalty)
    target, gain, offset, correlation, variance = fixed, 1.0, 0.0, 1.0, np.float32(np.inf)
    lambda1, length = np.float32(options.weight), ONE
    for count in range(options.max_steps):
        for _ in range(2 if options.robust and not count else 1):
            weights = weigh(target, warped, positions, variance, options.robust)
            if options.fit_intensity:
                gain, offset, correlation = regress(fixed, warped, weights)
                target = relight(fixed, warped, weights, gain, offset, light)
            if options.robust or options.adaptive:
                spread, flat = noise(target, warped, weights)
                variance = np.float32(spread) if options.robust else variance
                lambda1 = np.float32(options.weight * flat) if options.adaptive else lambda1
        before = criterion = misfit(target, warped, weights) + lambda1 * inner(coefficients, pull)
        force, stiffness = linearise(target, warped, weights, trace, grid)
        step = _plus(force, -lambda1, pull)
        if options.gauss_newton:
            step = gauss_newton_step(step, stiffness, lambda1, grid, penalty)
            length = min(ONE, length + length)
        else:
            for k in range(step.size):
                step.ravel()[k] *= penalty.used.ravel()[k % penalty.used.size]
            length = np.float32(1.5 * length if count else 0.1 / (np.sqrt(inner(step, step)) + 1e-20))
        for _ in range(4 if options.gauss_newton else 20):
            trial = _plus(coefficients, length, step)
            moved, trial_trace = flow(trial, grid)
            if not count_folds(moved):
                (trial_positions, trial_warped), trial_pull = (
                    sample(moving, moved, grid),
                    penalise(trial, penalty),
                )
                value = misfit(target, trial_warped, weights) + lambda1 * inner(trial, trial_pull)
                if value < criterion:
                    coefficients, trace, pull, criterion = trial, trial_trace, trial_pull, value
                    positions, warped = trial_positions, trial_warped
                    break
            length *= np.float32(0.4)
        if before - criterion <= options.tolerance * before:
            break
    out, values = found.ravel(), coefficients.ravel()
    for k in range(len(out)):
        out[k] = values[k]
    numbers[1], numbers[4] = leftover(fixed, warped, weights, gain, offset)
    numbers[0], numbers[2], numbers[3], numbers[5] = criterion, gain, offset, correlation
    numbers[6] = lambda1 * gain * gain


@kernel
def minimise_pairs(
    fixed: np.ndarray,
    moving: np.ndarray,
    pairs: np.ndarray,
    starts: np.ndarray,
    grid: Grid,
    penalty: Penalty,
    light: Light,
    options: Options,
) -> tuple[np.ndarray, np.ndarray]:
    """`minimise` for each pair of numbers (fixed, moving)."""
    coefficients, numbers = np.empty_like(starts), np.empty((len(pairs), 7))
    for i in range(len(pairs)):
        minimise(
            fixed[pairs[i, 0]].ravel(),
            moving[pairs[i, 1] : pairs[i, 1] + 1],
            starts[i],
            grid,
            penalty,
            light,
            options,
            coefficients[i],
            numbers[i],
        )
    return coefficients, numbers
