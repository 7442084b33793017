"""Nested classes of the clusters, their number, and how far both can be trusted."""

from typing import NamedTuple

import numpy as np

from warpmix.mixture.classes.clusters import Clusters
from warpmix.mixture.classes.merging import merge_tree
from warpmix.mixture.model.kmeans import means_of, nearest, renumbered

LLOYD_STEPS = 30
# Enough to tell an uncertainty of a tenth from none.
REPLICATES = 24
# The standard deviation of the logarithm of each feature's weight in a replicate.
PERTURBATION = 0.2


class Hierarchy(NamedTuple):
    classes: np.ndarray
    """Each cluster's class (K - 1, cluster), from 0. Class K - 1 is split off when there are K."""
    worth: np.ndarray
    """Of the split that gives K classes, at K - 1; a class needs 1."""
    n_classes: int
    """The number of splits that are worth 1, plus one."""


def build_hierarchy(clusters: Clusters, most: int) -> Hierarchy:
    """The levels from 1 to `most` classes, or to one for each cluster.

    Merging cuts a continuum at whatever borders the clusters happen to have. So the classes at the chosen
    level are moved by Lloyd's algorithm, and the tree is built again around them.
    """
    tree = merge_tree(clusters)
    n_classes = min(most, int(np.sum(tree.worth >= 1)))
    groups = lloyd(clusters, tree.groups[n_classes - 1])
    levels = merge_tree(clusters, groups).groups[:most]
    return Hierarchy(numbered(levels, clusters.sizes), tree.worth[:most], groups.max() + 1)


def replicates(clusters: Clusters, most: int, seed: int) -> list[Hierarchy]:
    """Hierarchies under random weights of the features, which stand for a change of the data."""
    rng = np.random.default_rng(seed)
    logs = rng.normal(0, PERTURBATION, (REPLICATES // 2, clusters.means.shape[1]))
    return [build_hierarchy(clusters.scaled(np.exp(log)), most) for log in (*logs, *-logs)]


def lloyd(clusters: Clusters, groups: np.ndarray) -> np.ndarray:
    """k-means on the clusters' positions, from `groups`."""
    positions = clusters.positions
    for _ in range(LLOYD_STEPS):
        moved = renumbered(nearest(positions, means_of(groups, positions, clusters.sizes)))
        if np.array_equal(moved, groups):
            break
        groups = moved
    return groups


def numbered(levels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Nested partitions (K - 1, cluster), in which the larger part of a split class keeps its number."""
    classes = np.zeros_like(levels)
    for k in range(1, len(levels)):
        split_off = levels[k] != levels[k - 1]
        rest = ~split_off & (levels[k - 1] == levels[k - 1][split_off][0])
        smaller = split_off if sizes[split_off].sum() <= sizes[rest].sum() else rest
        classes[k] = np.where(smaller, k, classes[k - 1])
    return classes


def agreement(classes: np.ndarray, others: list[np.ndarray], sizes: np.ndarray) -> np.ndarray:
    """The share of the `others` partitions that keep each cluster in its class, once classes are paired."""
    kept = np.zeros(len(classes))
    for other in others:
        overlaps = np.zeros((classes.max() + 1, other.max() + 1))
        np.add.at(overlaps, (classes, other), sizes)
        while overlaps.any():  # The largest overlap first.
            row, column = np.unravel_index(overlaps.argmax(), overlaps.shape)
            kept += (classes == row) & (other == column)
            overlaps[row] = overlaps[:, column] = 0
    return kept / len(others)
