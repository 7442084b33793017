"""The E step, fused with the sums of the next M step.

With z = (1, features), a log-density is linear in the products z_i z_j, and the M step needs only
their weighted sums. On a block of pixels that fits the cache, both are matrix products.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from warpmix._jit.elementary import F, exp, log
from warpmix._jit.kernel import kernel
from warpmix._jit.lanes import LANES, add_three, aligned_zeros, load, load_three, spread, store_three
from warpmix.mixture.model.gaussians import Gaussians, Moments

# Pixels at a time: whole tiles of three vectors, whose products stay in the cache.
BLOCK = 192
# Single precision adds up this many blocks, and keeps five digits.
BLOCKS_PER_SUM = 32
# No class is ruled out altogether, so no pixel has a likelihood of 0.
LEAST_WEIGHT = F(1e-12)
# A class with less of a block is skipped in its sums.
NEGLIGIBLE_MASS = F(1e-7)


class Expectation(NamedTuple):
    posterior: np.ndarray
    """P_k^i (class, y, x), zero in holes."""
    moments: Moments
    log_likelihood: float


class Pixels:
    """A map of features (y, x, d), NaN in holes, laid out for the E step."""

    def __init__(self, features: np.ndarray) -> None:
        self.valid = np.isfinite(features).all(2)
        self.count = int(self.valid.sum())
        self.d = features.shape[2]
        present = features[self.valid].astype(float)
        self.centre = present.mean(0)
        variances = present.var(0)
        self.variance = float(np.exp(np.log(variances[variances > 0]).mean())) if variances.any() else 1.0
        """The data's scale: the geometric mean of the features' variances."""
        # Single precision needs values near 0 and 1. A hole has z = 0, so it adds to no sum.
        self.z = np.zeros((self.d + 1, -(-self.valid.size // BLOCK) * BLOCK), np.float32)
        where = np.flatnonzero(self.valid)
        self.z[0, where] = 1
        self.z[1:, where] = (present - self.centre).T / self.variance**0.5

    def scaled_map(self) -> np.ndarray:
        """The centred and scaled features (y, x, d), zero in holes."""
        return self.z[1:, : self.valid.size].T.reshape(*self.valid.shape, self.d)

    def expect(self, gaussians: Gaussians, weights: np.ndarray, diagonal: bool = False) -> Expectation:
        """P_k^i ∝ π_k(x_i) N(S_i; μ_k, Σ_k). With `diagonal`, products of two features are left out."""
        k = len(weights)
        pairs = _pairs(self.d, diagonal)
        posterior = np.empty((k, *self.valid.shape), np.float32)
        sums = np.zeros((k, pairs.shape[1]))
        coefficients = self._coefficients(gaussians, pairs)
        total = _expect(self.z, pairs, coefficients, weights.reshape(k, -1), posterior.reshape(k, -1), sums)
        log_likelihood = total - self.count * self.d / 2 * np.log(2 * np.pi * self.variance)
        return Expectation(posterior, self._moments(sums, pairs), log_likelihood)

    def moments(self, posterior: np.ndarray) -> Moments:
        """The moments under any weights (class, y, x): the E step of densities that are all alike."""
        k = len(posterior)
        pairs = _pairs(self.d, False)
        weights = posterior.reshape(k, -1)
        sums = np.zeros((k, pairs.shape[1]))
        _expect(self.z, pairs, np.zeros(sums.shape, np.float32), weights, np.empty_like(weights), sums)
        return self._moments(sums, pairs)

    def _coefficients(self, gaussians: Gaussians, pairs: np.ndarray) -> np.ndarray:
        """The factor of each z_i z_j in each log-density, but for the 2π."""
        variances = gaussians.variances / self.variance
        shift = (self.centre - gaussians.means)[:, None, :] / self.variance**0.5
        whiten = np.concatenate([shift @ gaussians.bases, gaussians.bases], axis=1)
        form = whiten / variances[:, None, :] @ whiten.mT
        form[:, 0, 0] += np.log(variances).sum(1)
        rows, columns = pairs
        return (form[:, rows, columns] * np.where(rows == columns, -0.5, -1)).astype(np.float32, order="C")

    def _moments(self, sums: np.ndarray, pairs: np.ndarray) -> Moments:
        square = np.zeros((len(sums), self.d + 1, self.d + 1))
        square[:, pairs[0], pairs[1]] = square[:, pairs[1], pairs[0]] = sums
        counts, means, scatters = Moments.from_sums(square)
        return Moments(counts, self.centre + means * self.variance**0.5, scatters * self.variance)


@cache
def _pairs(d: int, diagonal: bool) -> np.ndarray:
    rows, columns = pairs = np.array(np.triu_indices(d + 1))
    return np.ascontiguousarray(pairs[:, (rows == 0) | (rows == columns)] if diagonal else pairs)


@kernel
def _expect(
    z: np.ndarray,
    pairs: np.ndarray,
    coefficients: np.ndarray,
    weights: np.ndarray,
    posterior: np.ndarray,
    sums: np.ndarray,
) -> float:
    """Fill `posterior`, add Σ_i P_k^i z_i z_j to `sums`, and return Σ_i ln Σ_k π_k exp(log-density)."""
    n_classes, n_products = sums.shape
    products = aligned_zeros((n_products + 2) // 3 * 3, BLOCK)
    joint = aligned_zeros(n_classes + 3, BLOCK)
    scratch = np.zeros((2, BLOCK), F)
    lane_sums = aligned_zeros(n_classes + 1, len(products) * LANES)
    active = np.empty(n_classes + 3, np.int64)
    log_likelihood = 0.0
    for start in range(0, z.shape[1], BLOCK):
        for q in range(n_products):
            first = z[pairs[0, q], start:]
            second = z[pairs[1, q], start:]
            for i in range(BLOCK):
                products[q, i] = first[i] * second[i]
        _log_densities(coefficients, products, joint)
        log_likelihood += _normalise(joint, weights, start, products[0], scratch[0], scratch[1])
        n_active = np.intp(0)
        for k in range(n_classes):
            row = posterior[k, start : start + BLOCK]
            mass = F(0)
            for i in range(len(row)):
                row[i] = joint[k, i]
                mass += joint[k, i]
            active[n_active] = k
            n_active += mass > NEGLIGIBLE_MASS
        for spare in range(3):
            active[n_active + spare] = n_classes
        _add_sums(joint, products, active, n_active, lane_sums)
        if (start // BLOCK + 1) % BLOCKS_PER_SUM == 0 or start + BLOCK == z.shape[1]:
            for k in range(n_classes):  # Long sums are made in double precision.
                for j in range(n_products * LANES):
                    sums[k, j // LANES] += lane_sums[k, j]
                    lane_sums[k, j] = 0
    return log_likelihood


@kernel(no_cpython_wrapper=True)
def _log_densities(coefficients: np.ndarray, products: np.ndarray, joint: np.ndarray) -> None:
    """joint = coefficients @ products, on tiles of 4 classes by 24 pixels."""
    last = len(coefficients) - 1
    zero = spread(0)
    for i in range(0, BLOCK, 3 * LANES):
        for k in range(0, last + 1, 4):
            a = b = c = d = zero, zero, zero
            for q in range(coefficients.shape[1]):
                terms = load_three(products, q, i)
                a = add_three(a, spread(coefficients[np.uint64(k), q]), terms)
                b = add_three(b, spread(coefficients[np.uint64(min(k + 1, last)), q]), terms)
                c = add_three(c, spread(coefficients[np.uint64(min(k + 2, last)), q]), terms)
                d = add_three(d, spread(coefficients[np.uint64(min(k + 3, last)), q]), terms)
            store_three(joint, k, i, a)
            store_three(joint, k + 1, i, b)
            store_three(joint, k + 2, i, c)
            store_three(joint, k + 3, i, d)


@kernel(no_cpython_wrapper=True)
def _normalise(
    joint: np.ndarray,
    weights: np.ndarray,
    start: int,
    present: np.ndarray,
    peak: np.ndarray,
    total: np.ndarray,
) -> float:
    """Turn a block's log-densities into posteriors, and return its log-likelihood."""
    n_classes = len(weights)
    for i in range(BLOCK):
        peak[i] = -np.inf
        total[i] = 0
    for k in range(n_classes):
        for i in range(BLOCK):
            peak[i] = peak[i] if peak[i] > joint[k, i] else joint[k, i]
    for k in range(n_classes):
        if weights.shape[1] == 1:
            weight = weights[k, 0] + LEAST_WEIGHT
            for i in range(BLOCK):
                joint[k, i] = weight * exp(joint[k, i] - peak[i])
        else:
            local = weights[k, start : start + BLOCK]
            for i in range(len(local)):
                joint[k, i] = (local[i] + LEAST_WEIGHT) * exp(joint[k, i] - peak[i])
        for i in range(BLOCK):
            total[i] += joint[k, i]
    log_likelihood = 0.0
    for i in range(BLOCK):
        log_likelihood += present[i] * (peak[i] + log(total[i]))
        total[i] = present[i] / total[i] if present[i] else F(0)
    for k in range(n_classes):
        for i in range(BLOCK):
            joint[k, i] *= total[i]
    return log_likelihood


@kernel(no_cpython_wrapper=True)
def _add_sums(
    joint: np.ndarray, products: np.ndarray, active: np.ndarray, n_active: np.intp, lane_sums: np.ndarray
) -> None:
    """lane_sums += joint @ products' for the classes that the block holds, on tiles of 4 by 3."""
    for q in range(0, len(products), 3):
        for j in range(0, n_active, 4):
            ka = active[j]
            kb = active[j + 1]
            kc = active[j + 2]
            kd = active[j + 3]
            a = load_three(lane_sums, ka, q * LANES)
            b = load_three(lane_sums, kb, q * LANES)
            c = load_three(lane_sums, kc, q * LANES)
            d = load_three(lane_sums, kd, q * LANES)
            for i in range(0, BLOCK, LANES):
                terms = load(products, q, i), load(products, q + 1, i), load(products, q + 2, i)
                a = add_three(a, load(joint, ka, i), terms)
                b = add_three(b, load(joint, kb, i), terms)
                c = add_three(c, load(joint, kc, i), terms)
                d = add_three(d, load(joint, kd, i), terms)
            store_three(lane_sums, ka, q * LANES, a)
            store_three(lane_sums, kb, q * LANES, b)
            store_three(lane_sums, kc, q * LANES, c)
            store_three(lane_sums, kd, q * LANES, d)
