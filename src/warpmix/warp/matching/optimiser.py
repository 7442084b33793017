"""Minimise the criterion (5.1) at one resolution, by Gauss-Newton or by the paper's gradient descent."""

from typing import NamedTuple

import numpy as np

from warpmix._jit.kernel import kernel
from warpmix.warp.deformation.flow import flow, safe_flow
from warpmix.warp.deformation.grids import ONE, ZERO, Grid, transform
from warpmix.warp.deformation.matrices import adjugate, inner, multiply, plus
from warpmix.warp.matching.criterion import Penalty, brake_folds, linearise, penalise, sample
from warpmix.warp.matching.metric import Metric, compare, first_comparison
from warpmix.warp.matching.squares import leftover, misfit

MAX_TRIALS = 10
"""Of a step's length; the last is `SHRINK`⁹, a four-thousandth, of the first."""
MAX_INNER_STEPS = 12
INNER_TOLERANCE = 0.02
"""Conjugate gradients stop at a step that adds less than this share to what they have gained."""
LONGEST_STEP = np.float32(1.4)
"""In Gauss-Newton steps. Their matrix errs on the stiff side, so a longer step usually gains more."""
FIRST_DESCENT = 0.1
"""The length of the first step along the gradient, in image sides."""
GROW = np.float32(1.5)
SHRINK = np.float32(0.4)
RIDGE = np.float32(1.01)
"""On the diagonal of the preconditioner's blocks, which stripes would make singular."""


class Options(NamedTuple):
    """The settings of `Matching`, as one level's kernel takes them."""

    weight: float
    """λ₁, or with `adaptive` its ratio to the noise's variance."""
    adaptive: bool
    gauss_newton: bool
    max_steps: int
    """With 0 the start is only measured."""
    tolerance: float


class Figures(NamedTuple):
    """How well one pair matched. `Matches` explains them."""

    criterion: float
    unexplained: float
    mismatch: float
    gain: float
    offset: float
    correlation: float
    variance: float
    noise: float
    lambda1: float


N_FIGURES = len(Figures._fields)


@kernel
def _preconditioner(stiffness: np.ndarray, lambda1: np.float32, grid: Grid, penalty: Penalty) -> np.ndarray:
    """The inverse of each function's d×d block of EᵀSE + λ₁Γ; zero for a function that is not used."""
    ndim = len(stiffness)
    size = len(penalty.diagonal)
    blocks = transform(stiffness.reshape(ndim * ndim, stiffness.shape[2]), grid.from_nodes_squared)
    scales = np.zeros(size, np.float32)  # They keep the determinants within the range of float32.
    for a in range(ndim):
        for k in range(size):
            blocks[a * ndim + a, k] = RIDGE * blocks[a * ndim + a, k] + lambda1 * penalty.diagonal[k]
            scales[k] += blocks[a * ndim + a, k]
    for entry in range(ndim * ndim):
        for k in range(size):
            blocks[entry, k] /= scales[k]
    inverses, determinants = adjugate(blocks.reshape(ndim, ndim, size))
    for a in range(ndim):
        for b in range(ndim):
            for k in range(size):
                inverses[a, b, k] *= penalty.used[k] / (determinants[k] * scales[k])
    return inverses


@kernel
def gauss_newton_step(
    force: np.ndarray, stiffness: np.ndarray, lambda1: np.float32, grid: Grid, penalty: Penalty
) -> np.ndarray:
    """Solve (EᵀSE + λ₁Γ) step = force by preconditioned conjugate gradients.

    The basis E is separable, so the matrix is never formed: applying it takes a few small products.
    """
    preconditioner = _preconditioner(stiffness, lambda1, grid, penalty)
    step = np.zeros(force.shape, np.float32)
    direction = multiply(preconditioner, force)
    size = inner(force, direction)
    gained = ZERO
    for _ in range(MAX_INNER_STEPS):
        if not size > 1e-20:
            break
        reaction = transform(multiply(stiffness, transform(direction, grid.to_nodes)), grid.from_nodes)
        reaction = plus(reaction, lambda1, penalise(direction, penalty))
        length = size / inner(direction, reaction)
        step = plus(step, length, direction)
        force = plus(force, -length, reaction)
        gained += length * size
        if length * size < INNER_TOLERANCE * gained:
            break
        scaled = multiply(preconditioner, force)
        previous = size
        size = inner(force, scaled)
        direction = plus(scaled, size / previous, direction)
    return step


@kernel(inline="always")
def _minimise(
    fixed: np.ndarray,
    moving: np.ndarray,
    start: np.ndarray,
    grid: Grid,
    penalty: Penalty,
    metric: Metric,
    options: Options,
) -> tuple[np.ndarray, Figures]:
    """The coefficients of one pair. Each step compares the images anew; no step may fold the warp."""
    coefficients, path = safe_flow(start, grid)
    seen = sample(moving, path.moved, grid.lattice)
    comparison = first_comparison(fixed)
    brakes = np.zeros(path.moved.shape[1], np.bool_)
    length = ONE
    for count in range(max(options.max_steps, 1)):
        comparison = compare(metric, fixed, seen.warped, seen.inside, comparison)
        target = comparison.target
        weights = comparison.weights
        lambda1 = np.float32(options.weight * (comparison.noise if options.adaptive else 1.0))
        pull = penalise(coefficients, penalty)
        before = criterion = misfit(target, seen.warped[0], weights) + lambda1 * inner(coefficients, pull)
        if not options.max_steps:
            break

        loads = linearise(target, seen.warped, weights, path, grid, brakes)
        step = plus(loads.force, -lambda1, pull)
        for a in range(len(step)):
            for k in range(len(penalty.used)):
                step[a, k] *= penalty.used[k]
        if options.gauss_newton:
            step = gauss_newton_step(step, loads.stiffness, lambda1, grid, penalty)
            length = min(LONGEST_STEP, length + length)
        elif count:
            length *= GROW
        else:
            length = np.float32(FIRST_DESCENT / (np.sqrt(inner(step, step)) + 1e-20))

        was_stopped = False
        for _ in range(MAX_TRIALS):
            trial = plus(coefficients, length, step)
            trial_path = flow(trial, grid)
            if brake_folds(trial_path.moved, grid.lattice.nodes, brakes):
                was_stopped = True
            else:
                trial_seen = sample(moving, trial_path.moved, grid.lattice)
                roughness = inner(trial, penalise(trial, penalty))
                value = misfit(target, trial_seen.warped[0], weights) + lambda1 * roughness
                if value < criterion:
                    criterion = value
                    coefficients = trial
                    path = trial_path
                    seen = trial_seen
                    break
            length *= SHRINK
        if was_stopped and options.gauss_newton:
            length = ONE
        elif before - criterion <= options.tolerance * before:
            break

    line = comparison.line
    left = leftover(fixed, seen.warped[0], comparison.weights, line)
    return coefficients, Figures(
        criterion=criterion,
        unexplained=left.share,
        mismatch=comparison.locally_unexplained if metric.is_local else left.share,
        gain=line.gain,
        offset=line.offset,
        correlation=line.correlation,
        variance=left.variance,
        noise=line.gain**2 * comparison.noise,
        lambda1=line.gain**2 * lambda1,
    )


@kernel
def minimise(
    fixed: np.ndarray,
    moving: np.ndarray,
    pairs: np.ndarray,
    coefficients: np.ndarray,
    grid: Grid,
    penalty: Penalty,
    metric: Metric,
    options: Options,
) -> np.ndarray:
    """For each row (i, j) of `pairs`, warp `moving[j]` onto `fixed[i]`, both flat.

    The `coefficients` (pair, d, function) are improved in place. Returns the `Figures` of each pair.
    """
    table = np.empty((len(pairs), N_FIGURES))
    for n in range(len(pairs)):
        i = pairs[n, 0]
        j = pairs[n, 1]
        found, figures = _minimise(
            fixed[i], moving[j : j + 1], coefficients[n], grid, penalty, metric, options
        )
        for a in range(len(found)):
            for k in range(found.shape[1]):
                coefficients[n, a, k] = found[a, k]
        for k in range(N_FIGURES):
            table[n, k] = figures[k]
    return table
