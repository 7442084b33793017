"""The criterion (5.1) of one pair: Σ w (fixed - gain · moving∘Φ - offset)² + λ₁ aᵀΓa, and its gradient."""

from typing import NamedTuple

import numpy as np

from warpmix.kernels import kernel
from warpmix.warp.flow import SQUARINGS, pull_back
from warpmix.warp.grids import Grid, enlarge, sandwich, times, to_positions
from warpmix.warp.interpolation import ONE, ZERO, bilinear, is_inside

TINY = 1e-8
LEAST_CORRELATION = 0.5
OUTLYING = np.float32(3)
SLACK = np.float32(0.5)


class Penalty(NamedTuple):
    """Γ, as `Basis.penalty` gives it, and 1 for the coefficients that are used."""

    diagonal: np.ndarray
    coupling: np.ndarray
    used: np.ndarray


@kernel
def penalise(coefficients: np.ndarray, penalty: Penalty) -> np.ndarray:
    """Γa."""
    flat, diagonal = coefficients.reshape(1, 2, penalty.diagonal.size), penalty.diagonal.ravel()
    result = times(flat, penalty.coupling) if penalty.coupling.size else np.zeros_like(flat)
    for c in range(2):
        for k in range(len(diagonal)):
            result[0, c, k] += diagonal[k] * flat[0, c, k]
    return result.reshape(coefficients.shape)


@kernel
def inner(first: np.ndarray, second: np.ndarray) -> np.float32:
    a, b, total = first.ravel(), second.ravel(), ZERO
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@kernel
def sample(moving: np.ndarray, moved: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Φ at the pixels, and `moving` with its two derivatives there."""
    positions = enlarge(moved, grid)
    to_positions(positions, grid.spacing[0], grid.spacing[1])
    return positions, bilinear(moving.reshape(1, moving.shape[0], moving.shape[1]), positions)[0]


@kernel(inline="always")
def robust_weight(residual: np.float32, variance: np.float32, slope_squared: np.float32) -> np.float32:
    """Near 1 until a residual is too large for the noise and for a slight shift of an edge; then near 0."""
    excess = residual * residual / (OUTLYING * OUTLYING * (variance + SLACK * SLACK * slope_squared))
    return ONE / (ONE + excess * excess)


@kernel
def calibrate(
    fixed: np.ndarray, positions: np.ndarray, warped: np.ndarray, fit_intensity: bool, robust: bool
) -> tuple[np.ndarray, np.float32, np.float32, float, float]:
    """The weights w, gain and offset, and the weighted variance of the residual and correlation of the pair."""
    height, width = fixed.shape
    weights = np.empty_like(fixed)
    gain, offset, variance, correlation = ONE, ZERO, np.inf, 1.0
    target, w = fixed.ravel(), weights.ravel()
    at, source = positions.reshape(2, fixed.size), warped.reshape(3, fixed.size)
    for _ in range(3 if robust else 1):
        scale = np.float32(variance)
        for i in range(len(w)):
            residual = target[i] - gain * source[0, i] - offset
            slope_squared = gain * gain * (source[1, i] * source[1, i] + source[2, i] * source[2, i])
            weight = robust_weight(residual, scale, slope_squared)
            w[i] = (
                weight if (weight > ZERO) & (is_inside(at[0, i], at[1, i], height, width) | ~robust) else ZERO
            )
        count, f, m, ff, fm, mm = TINY, 0.0, 0.0, 0.0, 0.0, 0.0
        for i in range(len(w)):
            weight = np.float64(w[i])
            a, b = (
                np.float64(target[i] if w[i] > ZERO else ZERO),
                np.float64(source[0, i] if w[i] > ZERO else ZERO),
            )
            count, f, m = count + weight, f + weight * a, m + weight * b
            ff, fm, mm = ff + weight * a * a, fm + weight * a * b, mm + weight * b * b
        f, m = f / count, m / count
        ff, fm, mm = ff / count - f * f + TINY, fm / count - f * m + TINY, mm / count - m * m + TINY
        correlation = max(fm / np.sqrt(ff * mm), LEAST_CORRELATION)
        if fit_intensity:
            gain = np.float32(correlation * np.sqrt(ff / mm))
            offset = np.float32(f - gain * m)
        variance = max(ff - 2 * gain * fm + gain * gain * mm, 0) + (f - gain * m - offset) ** 2 + 1e-4 * ff
    return weights, gain, offset, variance, correlation


@kernel
def misfit(
    fixed: np.ndarray, warped: np.ndarray, weights: np.ndarray, gain: np.float32, offset: np.float32
) -> float:
    """The data term. Pixels that are NaN in either image count for nothing."""
    target, source, w = fixed.ravel(), warped.ravel(), weights.ravel()
    total = ZERO
    for i in range(len(w)):
        residual = target[i] - gain * source[i] - offset
        total += ZERO if np.isnan(residual) else w[i] * residual * residual
    return float(total)


@kernel
def unexplained(
    fixed: np.ndarray, warped: np.ndarray, weights: np.ndarray, gain: np.float32, offset: np.float32
) -> float:
    """The residual's share of the fixed image's variance, counting all pixels with any weight alike."""
    target, source, w = fixed.ravel(), warped.ravel(), weights.ravel()
    count, total, squares, left = ZERO, ZERO, ZERO, ZERO
    for i in range(len(w)):
        residual = target[i] - gain * source[i] - offset
        valid = (w[i] > ZERO) & (not np.isnan(residual))
        value, residual = target[i] if valid else ZERO, residual if valid else ZERO
        count += ONE if valid else ZERO
        total, squares, left = total + value, squares + value * value, left + residual * residual
    return (left + TINY) / (max(squares - total * total / max(count, ONE), ZERO) + TINY)


@kernel
def linearise(
    fixed: np.ndarray,
    warped: np.ndarray,
    weights: np.ndarray,
    gain: np.float32,
    offset: np.float32,
    trace: np.ndarray,
    grid: Grid,
) -> tuple[np.ndarray, np.ndarray]:
    """Minus half the data term's gradient (5.3), and its stiffness (yy, yx, xx) at the velocity's nodes."""
    width = fixed.shape[1]
    wide, line = np.zeros((5, len(grid.rows), width), np.float32), np.empty((5, width), np.float32)
    scale_y = gain * grid.spacing[0]
    scale_x = gain * grid.spacing[1]
    for y, position in enumerate(grid.row_nodes):
        for x in range(width):
            residual = fixed[y, x] - gain * warped[0, y, x] - offset
            valid = not np.isnan(residual)
            residual = residual if valid else ZERO
            by_y, by_x = warped[1, y, x] * scale_y, warped[2, y, x] * scale_x
            by_y, by_x, w = by_y if valid else ZERO, by_x if valid else ZERO, weights[y, x]
            line[0, x], line[1, x] = w * by_y * residual, w * by_x * residual
            line[2, x], line[3, x], line[4, x] = w * by_y * by_y, w * by_y * by_x, w * by_x * by_x
        node = int(position)
        share = position - np.float32(node)
        for c in range(5):
            for x in range(width):
                wide[c, node, x] += (ONE - share) * line[c, x]
                wide[c, node + 1, x] += share * line[c, x]
    loads = pull_back(times(wide, grid.across_t), trace)
    unit_y, unit_x = grid.unit[0], grid.unit[1]
    for c, unit in enumerate((unit_y, unit_x, unit_y * unit_y, unit_y * unit_x, unit_x * unit_x)):
        load, factor = loads[c].ravel(), unit / np.float32(2**SQUARINGS)
        for i in range(len(load)):
            load[i] *= factor
    return sandwich(grid.rows_t, loads[:2], grid.columns), loads[2:]
