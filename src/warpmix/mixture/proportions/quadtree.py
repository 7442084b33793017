"""Proportions that are constant on the leaves of a quadtree, found by dynamic programming.

Squares have sides that are powers of two and start at the top left corner; the map cuts those at
its far edges. Level 0 is the finest.
"""

from collections.abc import Sequence

import numpy as np

from warpmix._jit.elementary import F, log
from warpmix._jit.kernel import kernel
from warpmix.mixture.proportions.prior import Prior, Proportions

# Cutting a square into its pixels gains at most 4 ln 4 and adds three leaves.
PIXEL_GAIN = 4 * np.log(4) / 3


class Quadtree(Proportions):
    """π_k(x) = π_k[R(x)], at a cost of λ₀ (K - 1) for each leaf R that holds pixels."""

    def update(self, posterior: np.ndarray, counts: np.ndarray, previous: Prior | None) -> Prior:
        k = len(posterior)
        leaf_cost = self.penalty * (k - 1)
        finest, sums, costs = self.constant_leaves(posterior)
        partition, leaves = best_partition(costs, finest, self.valid.shape)
        table = np.empty((k, len(leaves)), np.float32)
        for level, level_sums in enumerate(sums):
            here = np.flatnonzero(leaves[:, 0] == level)
            table[:, here] = level_sums[:, leaves[here, 1], leaves[here, 2]]
        sizes = table.sum(0)
        n_leaves = int(np.count_nonzero(sizes))
        weights = np.empty_like(posterior)
        _paint(table / np.maximum(sizes, F(0.5)), partition.ravel(), weights.reshape(k, -1))
        return Prior(weights, n_leaves * (k - 1), n_leaves * leaf_cost, n_leaves, partition)

    def constant_leaves(self, posterior: np.ndarray) -> tuple[int, list[np.ndarray], list[np.ndarray]]:
        """The finest level in use; and from it upwards, each square's posterior sums and cost as a leaf."""
        k = len(posterior)
        leaf_cost = self.penalty * (k - 1)
        sums = [posterior]
        while sums[-1][0].size > 1:
            sums.append(halve(sums[-1]))
        depth = len(sums) - 1
        finest = 0 if self.max_depth is None else max(0, depth - self.max_depth)
        finest = min(depth, max(finest, int(leaf_cost > PIXEL_GAIN)))
        sums = sums[finest:]
        costs = [leaf_costs(level.reshape(k, -1), leaf_cost).reshape(level.shape[1:]) for level in sums]
        return finest, sums, costs


def best_partition(
    costs: Sequence[np.ndarray], finest: int, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """argmin_P Σ_{R in P} C[R], where `costs[level]` holds C for the squares of side 2^(finest + level).

    Returns each pixel's leaf (y, x), and each leaf's (level, row, column).
    """
    best = costs[0]
    splits = [np.zeros(costs[0].shape, bool)]
    for cost in costs[1:]:
        best, split = _choose(cost, best)
        splits.append(split)
    starts = np.cumsum([0] + [split.size for split in splits])
    partition = np.empty(shape, np.int32)
    leaves = np.empty((costs[0].size, 3), np.int64)
    n_leaves = _descend(np.concatenate([s.ravel() for s in splits]), starts, finest, partition, leaves)
    return partition, leaves[:n_leaves]


@kernel
def halve(level: np.ndarray) -> np.ndarray:
    """Sums of float32 (class, y, x) over squares of 2 by 2."""
    n_classes, height, width = level.shape
    sums = np.zeros((n_classes, (height + 1) // 2, (width + 1) // 2), np.float32)
    for k in range(n_classes):
        for y in range(height):
            for x in range(width // 2):
                sums[k, y // 2, x] += level[k, y, 2 * x] + level[k, y, 2 * x + 1]
            if width % 2:
                sums[k, y // 2, width // 2] += level[k, y, width - 1]
    return sums


@kernel
def leaf_costs(sums: np.ndarray, leaf_cost: float) -> np.ndarray:
    """C[R] = -Σ_k n_k ln(n_k / n) + λ₀ (K - 1), or 0 for a square without pixels."""
    n_classes, n_squares = sums.shape
    sizes = np.zeros(n_squares, np.float32)
    costs = np.zeros(n_squares)
    for k in range(n_classes):
        for r in range(n_squares):
            sizes[r] += sums[k, r]
    for k in range(n_classes):
        for r in range(n_squares):
            costs[r] -= sums[k, r] * log(sums[k, r] / sizes[r])
    for r in range(n_squares):
        costs[r] = costs[r] + leaf_cost if sizes[r] > 0 else 0.0
    return costs


@kernel
def _choose(whole: np.ndarray, children: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ĉ[R] = min(C[R], Σ Ĉ[children of R]), and whether R is split. A tie, to rounding, keeps it whole."""
    best = np.zeros(whole.shape)
    split = np.empty(whole.shape, np.bool_)
    for y in range(children.shape[0]):
        for x in range(children.shape[1]):
            best[y // 2, x // 2] += children[y, x]
    for y in range(whole.shape[0]):
        for x in range(whole.shape[1]):
            split[y, x] = best[y, x] < whole[y, x] - 1e-5
            best[y, x] = min(best[y, x], whole[y, x])
    return best, split


@kernel
def _descend(
    splits: np.ndarray, starts: np.ndarray, finest: int, partition: np.ndarray, leaves: np.ndarray
) -> int:
    """Walk down from the root, and number the squares that are not split."""
    height, width = partition.shape
    pending = np.zeros((4 * len(starts), 3), np.int64)
    pending[0, 0] = len(starts) - 2
    n_pending = 1
    n_leaves = 0
    while n_pending:
        n_pending -= 1
        level = pending[n_pending, 0]
        row = pending[n_pending, 1]
        column = pending[n_pending, 2]
        side = 1 << (finest + level)
        if row * side >= height or column * side >= width:
            continue
        if splits[starts[level] + row * ((width + side - 1) // side) + column]:
            for child in range(4):
                pending[n_pending, 0] = level - 1
                pending[n_pending, 1] = 2 * row + child // 2
                pending[n_pending, 2] = 2 * column + child % 2
                n_pending += 1
        else:
            for y in range(row * side, min((row + 1) * side, height)):
                for x in range(column * side, min((column + 1) * side, width)):
                    partition[y, x] = n_leaves
            leaves[n_leaves, 0] = level
            leaves[n_leaves, 1] = row
            leaves[n_leaves, 2] = column
            n_leaves += 1
    return n_leaves


@kernel
def _paint(table: np.ndarray, partition: np.ndarray, weights: np.ndarray) -> None:
    for k in range(len(table)):
        for i in range(len(partition)):
            weights[k, i] = table[k, np.uint32(partition[i])]
