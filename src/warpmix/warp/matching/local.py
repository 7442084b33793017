"""Local correlation: a metric that does not depend on contrast.

In each of many small, overlapping windows, fixed = a · warped + b + noise, with its own a, b and variance;
a may be negative. The criterion is that model's log-likelihood, Σ log(1 - ρ²) over the windows' correlations.
"""

from typing import NamedTuple

import numpy as np

from warpmix._jit.kernel import kernel
from warpmix.warp.deformation.grids import (
    ONE,
    ZERO,
    Lattice,
    Shape,
    Tables,
    enlarge,
    flat,
    local_products,
    tables,
    transform,
)

TINY = np.float32(1e-6)
"""Beside intensities of unit variance."""
FAINT = np.float32(0.04)
"""A ridge on each slope, as a share of the usual variance: a fifth of the usual contrast counts by half."""
CLOSE = np.float32(0.5)
"""Added to each residual variance, as a share of the usual one, since few pixels estimate it poorly."""


class LocalFit(NamedTuple):
    """The windows' squared residuals over their variances add up to Σ weights · (target - warped)²."""

    target: np.ndarray
    weights: np.ndarray
    unexplained: float
    """The mean of 1 - ρ². Blank windows have no say in it, and the boldest little more than the usual."""


@kernel
def fit_windows(fixed: np.ndarray, values: np.ndarray, inside: np.ndarray, windows: Lattice) -> LocalFit:
    """Regress `fixed` on `values` around each node of `windows`."""
    terms = np.ones((2, len(fixed)), np.float32)
    valid = np.empty(len(fixed), np.float32)
    for i in range(len(fixed)):
        terms[1, i] = fixed[i]
        valid[i] = ONE if inside[i] & (not np.isnan(fixed[i] + values[i])) else ZERO
    sums = local_products(terms, values, valid, windows)
    count, f, ff, m, fm, mm = (
        sums[0],
        sums[1],
        sums[2],
        sums[3],
        sums[4],
        sums[5],
    )  # By `pair` of (1, f, m).

    total = fixed_variance = variance = left = TINY
    for k in range(len(count)):  # From sums to means, variances and the covariance.
        share = ONE / (count[k] + TINY)
        f[k] *= share
        m[k] *= share
        ff[k] = max(ff[k] * share - f[k] * f[k], ZERO)
        mm[k] = max(mm[k] * share - m[k] * m[k], ZERO)
        fm[k] = fm[k] * share - f[k] * m[k]
        total += count[k]
        fixed_variance += count[k] * ff[k]
        variance += count[k] * mm[k]
    seen = missed = TINY
    for k in range(len(count)):  # Then to the slope a, and the variance that it leaves.
        vote = count[k] / (ff[k] + fixed_variance / total)
        seen += vote * ff[k]
        slope = fm[k] / (mm[k] + FAINT * variance / total + TINY)
        ff[k] = max(ff[k] - slope * fm[k], ZERO)
        fm[k] = slope
        left += count[k] * ff[k]
        missed += vote * ff[k]
    fields = np.empty((3, len(count)), np.float32)
    for k in range(len(count)):
        pull = fm[k] / (ff[k] + CLOSE * left / total + TINY)
        fields[0, k] = pull * fm[k]
        fields[1, k] = pull
        fields[2, k] = pull * (f[k] - fm[k] * m[k])

    fields = enlarge(fields, windows)
    target = terms[0]
    for i in range(len(fixed)):
        target[i] = (fixed[i] * fields[1, i] - fields[2, i]) / (fields[0, i] + TINY * TINY)
        valid[i] *= fields[0, i]
    return LocalFit(target, valid, np.float64(missed / seen))


class Blur(NamedTuple):
    """A Gaussian filter, through the few cosines that pass it."""

    to_cosines: Tables
    from_cosines: Tables

    @classmethod
    def of(cls, shape: Shape, widths: np.ndarray) -> "Blur":
        """With standard deviations of `widths` pixels; cosines are kept to three of the spectrum's."""
        cosines = []
        passed = []
        for side, width in zip(shape, widths, strict=True):
            waves = np.pi / side * np.arange(min(side, 1 + int(3 * side / (np.pi * width))))
            values = np.cos(np.outer(np.arange(side) + 0.5, waves))
            cosines.append(values / np.linalg.norm(values, axis=0))
            passed.append(cosines[-1] * np.exp(-((waves * width) ** 2) / 2))
        return cls(tables(values.T for values in cosines), tables(passed))

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """Of flat `images`, passing over NaN."""
        missing = np.isnan(images)
        if missing.any():
            return self(np.where(missing, ZERO, images)) / self(flat(~missing)).clip(TINY)
        return transform(transform(images, self.to_cosines), self.from_cosines)


def whitened(images: np.ndarray, blur: Blur, strength: float) -> np.ndarray:
    """Flat `images` less `strength` times their surroundings.

    If neighbouring residuals correlate by `strength`, this leaves them nearly independent, as the
    likelihood takes them to be: faint edges then count for more than broad differences of shade.
    """
    return images - np.float32(strength) * blur(images) if strength else images
