"""Squared differences, with what the default fits besides: gain, uneven light, robust weights, the noise.

Images are flat here. `warped` is the moving image and its derivatives at Φ: (1 + d, pixel).
"""

import math
from typing import NamedTuple, Self

import numpy as np

from warpmix._jit.kernel import kernel
from warpmix.warp.deformation.basis import beam_modes
from warpmix.warp.deformation.grids import BLOCK, ONE, ZERO, Shape, Tables, or_zero, tables, transform

TINY = 1e-8
LEAST_VARIANCE = 1e-6
"""Of intensities with unit variance: about the rounding of a 10-bit image."""
LEAST_CORRELATION = 0.5
"""The gain is fitted as if the images correlated at least so well; else a poor match could fade it."""
OUTLYING = np.float32(3)
"""The residual, in standard deviations, that gets half the weight."""
SLACK = np.float32(0.5)
"""The shift of an edge, in pixels, whose residual counts as one standard deviation."""
EDGE_DISCOUNT = np.float32(10)
"""How much less a pixel of average slope says about the noise than a flat one."""
LEAST_SHIFT = np.float32(0.1)
"""Interpolation errs as a shift by this many pixels would, even without noise."""


class Light(NamedTuple):
    """Orthonormal smooth functions of each axis at the pixels; their products span the uneven light."""

    to_pixels: Tables
    from_pixels: Tables

    @classmethod
    def of(cls, shape: Shape, counts: np.ndarray) -> Self:
        """With `counts` functions along the axes; with none the light is even."""
        functions = [
            np.linalg.qr(beam_modes((np.arange(side) + 0.5) / side, count + 2)).Q[:, :count]
            for side, count in zip(shape, map(math.ceil, counts), strict=True)
        ]
        return cls(tables(functions), tables(values.T for values in functions))


class Line(NamedTuple):
    """fixed ≈ gain · warped + offset."""

    gain: float
    offset: float
    correlation: float


class Noise(NamedTuple):
    overall: float
    """The residual's variance."""
    flat: float
    """Its variance in flat places, where no shift can cause it."""


@kernel(inline="always")
def robust_weight(residual: np.float32, variance: np.float32, slope_squared: np.float32) -> np.float32:
    """Near 1 until a residual is too large for the noise and for a slight shift of an edge; then near 0."""
    excess = residual * residual / (OUTLYING * OUTLYING * (variance + SLACK * SLACK * slope_squared))
    return ONE / (ONE + excess * excess)


@kernel
def steepness(warped: np.ndarray) -> np.ndarray:
    """The squared length of the gradient."""
    result = np.zeros(warped.shape[1], np.float32)
    for axis in range(1, len(warped)):
        for i in range(len(result)):
            result[i] += or_zero(warped[axis, i] * warped[axis, i])
    return result


@kernel
def weigh(
    target: np.ndarray, values: np.ndarray, steep: np.ndarray, counts: np.ndarray, variance: np.float32
) -> np.ndarray:
    """Robust weights, 1 if `variance` is infinite; 0 for NaN and for a pixel that `counts` leaves out."""
    weights = np.empty(len(target), np.float32)
    for i in range(len(target)):
        weight = robust_weight(target[i] - values[i], variance, steep[i])
        weights[i] = weight if counts[i] & (weight > ZERO) else ZERO
    return weights


@kernel
def regress(fixed: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Line:
    """The weighted regression of `fixed` on `values`."""
    count = np.float32(TINY)
    f = m = ff = fm = mm = ZERO
    for i in range(len(fixed)):
        w = weights[i]
        a = fixed[i] if w > ZERO else ZERO
        b = values[i] if w > ZERO else ZERO
        count += w
        f += w * a
        m += w * b
        ff += w * a * a
        fm += w * a * b
        mm += w * b * b
    f /= count
    m /= count
    fixed_variance = max(ff / count - f * f, ZERO) + TINY
    variance = max(mm / count - m * m, ZERO) + TINY
    correlation = (fm / count - f * m + TINY) / np.sqrt(fixed_variance * variance)
    if correlation > -LEAST_CORRELATION:  # Otherwise one image is a negative of the other.
        correlation = max(correlation, LEAST_CORRELATION)
    correlation = min(max(correlation, -1.0), 1.0)
    gain = correlation * np.sqrt(fixed_variance / variance)
    return Line(gain, f - gain * m, correlation)


@kernel
def relight(
    fixed: np.ndarray, values: np.ndarray, weights: np.ndarray, line: Line, light: Light
) -> np.ndarray:
    """`fixed` in the intensities of `values`: less gain, offset and the smooth part of the residual."""
    scale = np.float32(1 / line.gain)
    shift = np.float32(line.offset)
    target = np.empty(len(fixed), np.float32)
    for i in range(len(fixed)):
        target[i] = (fixed[i] - shift) * scale
    if light.to_pixels[0].size:
        residual = np.empty((1, len(fixed)), np.float32)
        for i in range(len(fixed)):
            weighted = weights[i] * (target[i] - values[i])
            residual[0, i] = weighted if weights[i] > ZERO else ZERO
        uneven = transform(transform(residual, light.from_pixels), light.to_pixels)
        for i in range(len(fixed)):
            target[i] -= uneven[0, i]
    return target


@kernel
def measure_noise(target: np.ndarray, values: np.ndarray, steep: np.ndarray, weights: np.ndarray) -> Noise:
    count = slopes = flat_count = np.float32(TINY)
    squares = flat_squares = ZERO
    for i in range(len(target)):
        residual = or_zero(target[i] - values[i])
        count += weights[i]
        squares += weights[i] * residual * residual
        slopes += weights[i] * steep[i]
    discount = EDGE_DISCOUNT * count / slopes
    for i in range(len(target)):
        residual = or_zero(target[i] - values[i])
        weight = weights[i] / (ONE + discount * steep[i])
        flat_count += weight
        flat_squares += weight * residual * residual
    floor = LEAST_SHIFT * LEAST_SHIFT * slopes / count + LEAST_VARIANCE
    return Noise(np.float64(squares / count + floor), np.float64(flat_squares / flat_count + floor))


@kernel
def misfit(target: np.ndarray, values: np.ndarray, weights: np.ndarray) -> float:
    """Σ weights · (target - values)². Pixels that are NaN in either image count for nothing."""
    total = 0.0
    for start in range(0, len(target), BLOCK):
        wanted = target[start : start + BLOCK]
        found = values[start:]
        weight = weights[start:]
        part = ZERO
        for i in range(len(wanted)):
            residual = or_zero(wanted[i] - found[i])
            part += weight[i] * residual * residual
        total += part  # type: ignore[assignment]
    return total


class Leftover(NamedTuple):
    share: float
    """The residual's share of the variance of the fixed image, over all pixels with weight."""
    variance: float
    """The residual's weighted variance."""


@kernel
def leftover(fixed: np.ndarray, values: np.ndarray, weights: np.ndarray, line: Line) -> Leftover:
    count = total = squares = left = weighted = ZERO
    weight = np.float32(TINY)
    for i in range(len(fixed)):
        residual = fixed[i] - np.float32(line.gain) * values[i] - np.float32(line.offset)
        valid = (weights[i] > ZERO) & (not np.isnan(residual))
        value = fixed[i] if valid else ZERO
        residual = residual if valid else ZERO
        count += ONE if valid else ZERO
        total += value
        squares += value * value
        left += residual * residual
        weight += weights[i]
        weighted += weights[i] * residual * residual
    spread = max(squares - total * total / max(count, ONE), ZERO)
    return Leftover(
        np.float64((left + TINY) / (spread + TINY)), np.float64(weighted / weight + LEAST_VARIANCE)
    )
