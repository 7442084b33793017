"""The number of classes, nested classes around it, and how far both can be trusted."""

from typing import NamedTuple

import numpy as np

from warpmix.mixture.classes.clusters import Clusters
from warpmix.mixture.classes.merging import merge_tree
from warpmix.mixture.model.kmeans import lloyd, renumbered

# Enough to tell an uncertainty of a tenth from none.
REPLICATES = 20
# The standard deviation of the logarithm of each feature's weight in a replicate.
PERTURBATION = 0.2


class Hierarchy(NamedTuple):
    classes: np.ndarray
    """Each cluster's class (K - 1, cluster), from 0. Class K - 1 is split off when there are K."""
    worth: np.ndarray
    """Of the split that gives K classes, at K - 1; a class needs 1."""
    n_classes: int
    """The number that the rule chose."""


def main_classes(clusters: Clusters, most: int) -> np.ndarray:
    """Each cluster's class, from 0, by `settled_classes` from many starts.

    One close call among the merges can change the end, so the number of classes is the median over the
    starts, and the partition is the one of that number which explains most.
    """
    starts = [clusters, *_replicates(clusters, seed=0)]
    found = [settled_classes(clusters, most, start) for start in starts]
    n_classes = np.median(
        [groups.max() + 1 for groups in found]
    )  # One of them, since they are odd in number.

    def explained(groups: np.ndarray) -> float:
        classes = clusters.pooled(groups)
        return classes.sizes @ (classes.positions**2).sum(1)

    return max((groups for groups in found if groups.max() + 1 == n_classes), key=explained)


def settled_classes(clusters: Clusters, most: int, start: Clusters | None = None) -> np.ndarray:
    """Up to `most` classes, of which any two are worth keeping apart, from the tree of `start`.

    Merging cuts a continuum at whatever borders the clusters happen to have, so Lloyd's algorithm moves the
    cuts. If two classes are then worth less than 1, they merge too, and so on.
    """
    tree = merge_tree(clusters if start is None else start)
    groups = tree.groups[min(most, int(np.sum(tree.worth >= 1))) - 1]
    while True:
        groups = lloyd(clusters.positions, groups, clusters.sizes)
        tree = merge_tree(clusters.pooled(groups))
        if tree.worth[-1] >= 1:
            return groups
        groups = tree.groups[-2][groups]


def nest(clusters: Clusters, groups: np.ndarray, most: int) -> Hierarchy:
    """The levels from 1 to `most` classes, or to one for each cluster, one of which is `groups`."""
    tree = merge_tree(clusters, groups)
    return Hierarchy(_numbered(tree.groups[:most], clusters.sizes), tree.worth[:most], int(groups.max()) + 1)


def agreement(clusters: Clusters, classes: np.ndarray, wanted: range, most: int, seed: int) -> np.ndarray:
    """The share of replicates that keep each cluster in its class.

    A replicate weighs the features at random, which stands for a change of the data, and finds its classes
    anew, their number too within `wanted`.
    """
    kept = np.zeros(len(classes))
    for replicate in _replicates(clusters, seed):
        groups = settled_classes(replicate, most)
        if (k := np.clip(groups.max() + 1, wanted[0], wanted[-1])) != groups.max() + 1:
            groups = renumbered(merge_tree(replicate, groups).groups[k - 1])
        kept += _in_paired_classes(classes, groups, clusters.sizes)
    return kept / REPLICATES


def _replicates(clusters: Clusters, seed: int) -> list[Clusters]:
    """The clusters under random weights of the features, in opposite pairs."""
    logs = np.random.default_rng(seed).normal(0, PERTURBATION, (REPLICATES // 2, clusters.means.shape[1]))
    return [clusters.reweighted(np.exp(log)) for log in (*logs, *-logs)]


def _numbered(levels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Nested partitions (K - 1, cluster), in which the larger part of a split class keeps its number."""
    classes = np.zeros_like(levels)
    for k in range(1, len(levels)):
        split_off = levels[k] != levels[k - 1]
        rest = ~split_off & (levels[k - 1] == levels[k - 1][split_off][0])
        smaller = split_off if sizes[split_off].sum() <= sizes[rest].sum() else rest
        classes[k] = np.where(smaller, k, classes[k - 1])
    return classes


def _in_paired_classes(first: np.ndarray, second: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Which clusters two partitions agree on, once their classes are paired, the largest overlap first."""
    overlaps = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(overlaps, (first, second), sizes)
    agrees = np.zeros(len(first), bool)
    while overlaps.any():
        row, column = np.unravel_index(overlaps.argmax(), overlaps.shape)
        agrees |= (first == row) & (second == column)
        overlaps[row] = overlaps[:, column] = 0
    return agrees
