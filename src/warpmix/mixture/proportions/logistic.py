"""Proportions that are piecewise logistic in position, so that a boundary may cross a leaf at any angle."""

import numpy as np

from warpmix.mixture.proportions.logistic_squares import LEAST_GAIN, constant_coefficients, improve, paint
from warpmix.mixture.proportions.prior import Prior
from warpmix.mixture.proportions.quadtree import Quadtree, best_partition

LEAST_SLOPED_SIDE = 4


class Logistic(Quadtree):
    """A quadtree whose leaves are each constant (K - 1 parameters) or logistic (3 (K - 1)), at λ₀ apiece.

    No square's misfit rises from that of its previous coefficients, and the partition is the best for
    the costs that result, so the penalised likelihood never falls.
    """

    def update(self, posterior: np.ndarray, counts: np.ndarray, previous: Prior | None) -> Prior:
        k = len(posterior)
        n_slopes = sum(length > 1 for length in self.valid.shape)
        leaf_cost = self.penalty * (k - 1)
        sloped_cost = (1 + n_slopes) * leaf_cost
        finest, sums, costs = self.constant_leaves(posterior)
        sides = 2 ** (finest + np.arange(len(costs)))
        fitted = dict(previous.parameters or {}) if previous else {}
        is_sloped = [np.zeros(cost.shape, bool) for cost in costs]
        for level, (side, cost) in enumerate(zip(sides, costs, strict=True)):
            at = np.nonzero(cost > sloped_cost + LEAST_GAIN)  # Elsewhere, slopes cannot pay for themselves.
            if side < LEAST_SLOPED_SIDE or not at[0].size:
                continue
            fitted[side] = fitted[side].copy() if side in fitted else np.zeros((*cost.shape, k, 3), "f4")
            squares = side * np.column_stack([*at, np.ones_like(at[0])])
            fitted[side][at], misfit = improve(
                posterior, squares, fitted[side][at], sums[level][:, at[0], at[1]], cost[at] - leaf_cost
            )
            is_sloped[level][at] = misfit + sloped_cost < cost[at]
            cost[at] = np.minimum(cost[at], misfit + sloped_cost)

        partition, leaves = best_partition(costs, finest, self.valid.shape)
        coefficients = np.empty((len(leaves), k, 3), "f4")
        n_leaves = 0
        n_sloped = 0
        for level in np.unique(leaves[:, 0]):
            here = np.flatnonzero(leaves[:, 0] == level)
            at = leaves[here, 1], leaves[here, 2]
            coefficients[here] = constant_coefficients(sums[level][:, at[0], at[1]])
            if (sloped := is_sloped[level][at]).any():
                coefficients[here[sloped]] = fitted[sides[level]][at][sloped]
            n_leaves += int(sums[level][:, at[0], at[1]].any(axis=0).sum())
            n_sloped += int(sloped.sum())
        squares = sides[leaves[:, :1]] * np.column_stack(
            [leaves[:, 1], leaves[:, 2], np.ones(len(leaves), int)]
        )
        dimension = (n_leaves + n_slopes * n_sloped) * (k - 1)
        weights = paint(posterior, squares, coefficients)
        return Prior(weights, dimension, self.penalty * dimension, n_leaves, partition, fitted)
