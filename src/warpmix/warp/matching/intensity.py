"""What the default method fits besides the warp: gain, uneven light, robust weights and the noise.

Images are flat here. `warped` is the moving image and its two derivatives at Φ: (3, pixel).
"""

import math
from typing import NamedTuple, Self

import numpy as np

from warpmix._jit.kernel import kernel
from warpmix.warp.deformation.basis import beam_modes
from warpmix.warp.deformation.grids import sandwich, single
from warpmix.warp.deformation.interpolation import ONE, ZERO, is_inside, or_zero

TINY = 1e-8
LEAST_VARIANCE = 1e-6
LEAST_CORRELATION = 0.5
OUTLYING = np.float32(3)
"""The residual, in standard deviations, that gets half the weight."""
SLACK = np.float32(0.5)
"""The shift of an edge, in pixels, whose residual counts as one standard deviation."""
EDGE_DISCOUNT = np.float32(10)
"""How much less a pixel of average slope says about the noise than a flat one."""
LEAST_SHIFT = np.float32(0.1)
"""Interpolation errs as a shift by this many pixels would, even without noise."""


class Light(NamedTuple):
    """Orthonormal smooth functions of y and of x at the pixels; their products span the uneven light."""

    rows: np.ndarray
    rows_t: np.ndarray
    columns: np.ndarray
    columns_t: np.ndarray

    @classmethod
    def of(cls, shape: tuple[int, ...], count: int) -> Self:
        """About `count` functions along a side; with 0 the light is even."""
        tables = []
        for side in shape:
            wanted = math.ceil(count * side / math.sqrt(math.prod(shape)))
            functions = np.linalg.qr(beam_modes((np.arange(side) + 0.5) / side, wanted + 2))[0][:, :wanted]
            tables += [functions, functions.T]
        return cls(*map(single, tables))


@kernel(inline="always")
def robust_weight(residual: np.float32, variance: np.float32, slope_squared: np.float32) -> np.float32:
    """Near 1 until a residual is too large for the noise and for a slight shift of an edge; then near 0."""
    excess = residual * residual / (OUTLYING * OUTLYING * (variance + SLACK * SLACK * slope_squared))
    return ONE / (ONE + excess * excess)


@kernel
def weigh(
    target: np.ndarray, warped: np.ndarray, positions: np.ndarray, variance: np.float32, crop: bool
) -> np.ndarray:
    """Robust weights, 1 if `variance` is infinite; 0 for NaN and, with `crop`, beyond the moving image."""
    _, height, width = positions.shape
    at, weights = positions.reshape(2, len(target)), np.empty(len(target), np.float32)
    for i in range(len(target)):
        slope_squared = warped[1, i] * warped[1, i] + warped[2, i] * warped[2, i]
        weight = robust_weight(target[i] - warped[0, i], variance, slope_squared)
        counts = is_inside(at[0, i], at[1, i], height, width) | ~crop
        weights[i] = weight if counts & (weight > ZERO) else ZERO
    return weights


@kernel
def regress(fixed: np.ndarray, warped: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    """Gain, offset and correlation of fixed ≈ gain · warped + offset. A poor match cannot fade the gain."""
    count, f, m, ff, fm, mm = np.float32(TINY), ZERO, ZERO, ZERO, ZERO, ZERO
    for i in range(len(fixed)):
        w, a, b = weights[i], fixed[i], warped[0, i]
        a, b = a if w > ZERO else ZERO, b if w > ZERO else ZERO
        count, f, m = count + w, f + w * a, m + w * b
        ff, fm, mm = ff + w * a * a, fm + w * a * b, mm + w * b * b
    f, m = f / count, m / count
    fixed_variance, variance = max(ff / count - f * f, ZERO) + TINY, max(mm / count - m * m, ZERO) + TINY
    correlation = (fm / count - f * m + TINY) / np.sqrt(fixed_variance * variance)
    correlation = min(max(correlation, LEAST_CORRELATION), 1.0)
    gain = correlation * np.sqrt(fixed_variance / variance)
    return gain, f - gain * m, correlation


@kernel
def relight(
    fixed: np.ndarray, warped: np.ndarray, weights: np.ndarray, gain: float, offset: float, light: Light
) -> np.ndarray:
    """`fixed` in the intensities of `warped`: less gain, offset and the smooth part of the residual."""
    scale, shift = np.float32(1 / gain), np.float32(offset)
    target = np.empty(len(fixed), np.float32)
    for i in range(len(fixed)):
        target[i] = (fixed[i] - shift) * scale
    if light.rows.size:
        residual = np.empty(len(fixed), np.float32)
        for i in range(len(fixed)):
            weighted = weights[i] * (target[i] - warped[0, i])
            residual[i] = weighted if weights[i] > ZERO else ZERO
        smooth = sandwich(
            light.rows_t, residual.reshape(1, len(light.rows), len(light.columns)), light.columns
        )
        uneven = sandwich(light.rows, smooth, light.columns_t).ravel()
        for i in range(len(fixed)):
            target[i] -= uneven[i]
    return target


@kernel
def noise(target: np.ndarray, warped: np.ndarray, weights: np.ndarray) -> tuple:
    """The residual's variance; and the noise: its variance in flat places, where no shift can cause it."""
    count, squares, slopes = np.float32(TINY), ZERO, np.float32(TINY)
    for i in range(len(target)):
        w, residual, by_y, by_x = weights[i], target[i] - warped[0, i], warped[1, i], warped[2, i]
        residual, by_y, by_x = or_zero(residual), or_zero(by_y), or_zero(by_x)
        count += w
        squares += w * residual * residual
        slopes += w * (by_y * by_y + by_x * by_x)
    flat_count, flat_squares, discount = np.float32(TINY), ZERO, EDGE_DISCOUNT * count / slopes
    for i in range(len(target)):
        w, residual, by_y, by_x = weights[i], target[i] - warped[0, i], warped[1, i], warped[2, i]
        residual, by_y, by_x = or_zero(residual), or_zero(by_y), or_zero(by_x)
        w /= ONE + discount * (by_y * by_y + by_x * by_x)
        flat_count += w
        flat_squares += w * residual * residual
    floor = LEAST_SHIFT * LEAST_SHIFT * slopes / count + LEAST_VARIANCE
    return squares / count + floor, flat_squares / flat_count + floor


@kernel
def leftover(fixed: np.ndarray, warped: np.ndarray, weights: np.ndarray, gain: float, offset: float) -> tuple:
    """The residual's share of the variance of `fixed`, over all pixels with weight; its weighted variance."""
    count, total, squares, left, weight, weighted = ZERO, ZERO, ZERO, ZERO, np.float32(TINY), ZERO
    for i in range(len(fixed)):
        w, value = weights[i], fixed[i]
        residual = value - np.float32(gain) * warped[0, i] - np.float32(offset)
        valid = (w > ZERO) & (not np.isnan(residual))
        value, residual = value if valid else ZERO, residual if valid else ZERO
        count += ONE if valid else ZERO
        total, squares, left = total + value, squares + value * value, left + residual * residual
        weight, weighted = weight + w, weighted + w * residual * residual
    spread = max(squares - total * total / max(count, ONE), ZERO)
    return (left + TINY) / (spread + TINY), weighted / weight + LEAST_VARIANCE
