"""The criterion (5.1) of one pair: Σ w (target - moving∘Φ)² + λ₁ aᵀΓa, and its gradient."""

from typing import NamedTuple

import numpy as np

from warpmix._jit.kernel import kernel
from warpmix.warp.deformation.flow import SQUARINGS, pull_back
from warpmix.warp.deformation.grids import Grid, enlarge, sandwich, times, to_positions
from warpmix.warp.deformation.interpolation import BLOCK, ONE, ZERO, bilinear, or_zero


class Penalty(NamedTuple):
    """Γ, as `Basis.penalty` gives it, and 1 for the coefficients that are used."""

    diagonal: np.ndarray
    coupling: np.ndarray
    used: np.ndarray


@kernel
def penalise(coefficients: np.ndarray, penalty: Penalty) -> np.ndarray:
    """Γa."""
    flat = coefficients.reshape(1, 2, len(penalty.diagonal))
    result = times(flat, penalty.coupling) if penalty.coupling.size else np.zeros(flat.shape, np.float32)
    for c in range(2):
        for k in range(len(penalty.diagonal)):
            result[0, c, k] += penalty.diagonal[k] * flat[0, c, k]
    return result.reshape(coefficients.shape)


@kernel
def inner(first: np.ndarray, second: np.ndarray) -> np.float32:
    a, b, total = first.ravel(), second.ravel(), ZERO
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@kernel(inline="always")
def sample(moving: np.ndarray, moved: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Φ at the pixels, and `moving` (1, y, x) with its two derivatives there, as (3, pixel)."""
    positions = enlarge(moved, grid)
    to_positions(positions, grid.spacing[0], grid.spacing[1])
    return positions, bilinear(moving, positions).reshape(3, moving.size)


@kernel
def misfit(target: np.ndarray, warped: np.ndarray, weights: np.ndarray) -> float:
    """The data term. Pixels that are NaN in either image count for nothing."""
    total = 0.0
    for start in range(0, len(target), BLOCK):
        wanted, found, w, part = target[start : start + BLOCK], warped[0, start:], weights[start:], ZERO
        for i in range(len(wanted)):
            residual = or_zero(wanted[i] - found[i])
            part += w[i] * residual * residual
        total += part  # type: ignore[assignment]
    return total


@kernel
def linearise(
    target: np.ndarray,
    warped: np.ndarray,
    weights: np.ndarray,
    trace: np.ndarray,
    grid: Grid,
    penalty: Penalty,
) -> tuple[np.ndarray, np.ndarray]:
    """Minus half the data term's gradient (5.3), and its stiffness (yy, yx, xx) at the velocity's nodes."""
    width = len(grid.across_t)
    wide = np.zeros((5, len(grid.rows), width), np.float32)
    scale_y, scale_x = grid.spacing[0], grid.spacing[1]
    rows = max(1, BLOCK // width)
    terms = np.empty((5, rows * width), np.float32)
    for first in range(0, len(grid.row_nodes), rows):
        start = first * width
        wanted, w = target[start : start + rows * width], weights[start:]
        found, slope_y, slope_x = warped[0, start:], warped[1, start:], warped[2, start:]
        for i in range(len(wanted)):
            residual = or_zero(wanted[i] - found[i])
            by_y, by_x = or_zero(slope_y[i]) * scale_y, or_zero(slope_x[i]) * scale_x
            terms[0, i], terms[1, i] = w[i] * by_y * residual, w[i] * by_x * residual
            terms[2, i], terms[3, i], terms[4, i] = w[i] * by_y * by_y, w[i] * by_y * by_x, w[i] * by_x * by_x
        for y in range(len(wanted) // width):
            node = int(grid.row_nodes[first + y])
            share, at = grid.row_nodes[first + y] - np.float32(node), np.uint64(y * width)
            for c in range(5):
                for x in range(width):
                    term = terms[c, at + np.uint64(x)]
                    wide[c, node, x] += (ONE - share) * term
                    wide[c, node + 1, x] += share * term
    loads = pull_back(times(wide, grid.across_t), trace)
    unit_y, unit_x = grid.unit[0], grid.unit[1]
    for c, unit in enumerate((unit_y, unit_x, unit_y * unit_y, unit_y * unit_x, unit_x * unit_x)):
        load, factor = loads[c].ravel(), unit / np.float32(2**SQUARINGS)
        for i in range(len(load)):
            load[i] *= factor
    force = sandwich(grid.rows_t, loads[:2], grid.columns)
    flat = force.reshape(2, len(penalty.used))
    for c in range(2):
        for k in range(len(penalty.used)):
            flat[c, k] *= penalty.used[k]
    return force, loads[2:]
