"""Agglomeration: the two classes whose split is worth least merge, until one is left."""

from typing import NamedTuple

import numpy as np

from warpmix._jit.kernel import kernel
from warpmix.mixture.classes.clusters import Clusters
from warpmix.settings.tuning import TUNED

# Added to the worth of two clusters of different groups, so that each group is completed first.
APART = 1e9
# A split that noise explains keeps this much of its worth, which orders such splits among themselves.
LEAST_CREDIT = 0.01
# Materials that interleave pixel by pixel have half the contrast, so they need 2² times the share.
GRAIN = 4
# Between samples, a squared distance below this share of the variance may be the instrument or the day.
BATCH_SHARE = 0.3
TINY = 1e-12


class Tree(NamedTuple):
    groups: np.ndarray
    """Each cluster's class (K - 1, cluster) for every K, named after one of its clusters."""
    worth: np.ndarray
    """Of the split that gives K classes, at K - 1."""


class _Rule(NamedTuple):
    """The constants of `_worth`."""

    least_squares: float
    least_gap: float
    border_cost: float
    class_cost: float
    border_scale: float
    """1 on a full map. With fewer neighbours, as on a line, patches of noise have far shorter borders."""
    smoothness: float
    batch_distance: float
    map_trend: np.ndarray
    """The covariance of the gradual changes within classes, over the whole map."""


def merge_tree(clusters: Clusters, groups: np.ndarray | None = None) -> Tree:
    """The whole tree. With `groups` (cluster), those are the classes at one of its levels."""
    n, d = clusters.means.shape
    rule = _Rule(
        least_squares=TUNED.least_share * max(_total_squares(clusters), TINY),
        least_gap=float(TUNED.least_gap),
        border_cost=float(TUNED.border_cost),
        class_cost=d / 2 * np.log(max(clusters.sizes.sum(), 2)),  # BIC's, for one more mean.
        border_scale=(4 * clusters.sizes.sum() / max(clusters.borders.sum(), 1)) ** 2,
        smoothness=float(TUNED.smoothness),
        batch_distance=BATCH_SHARE * _total_squares(clusters) / clusters.sizes.sum(),
        map_trend=(clusters if groups is None else clusters.pooled(groups)).gradual.sum(0)
        / clusters.sizes.sum(),
    )
    apart = np.zeros((n, n)) if groups is None else APART * (groups[:, None] != groups)
    tree = Tree(np.empty((n, n), np.intp), np.full(n, np.inf))
    _merge_all(Clusters(*(part.copy() for part in clusters)), apart, rule, tree)
    return tree


def _total_squares(clusters: Clusters) -> float:
    shifts = clusters.means - clusters.sizes @ clusters.means / clusters.sizes.sum()
    return float(clusters.sizes @ (shifts**2).sum(1) + np.einsum("kii", clusters.scatters).sum())


@kernel(no_cpython_wrapper=True)
def _worth(clusters: Clusters, a: int, b: int, rule: _Rule) -> float:
    """What keeping two clusters apart is worth; a class needs 1.

    It is the variance that their split explains over `least_share`, as far as that is not noise, a smooth
    trend or mixed pixels; and 1 more if they are distinct.

    docs/methods/segmentation.md has the formula.
    """
    sizes, means, surroundings, scatters, gradual, noise, borders, map_noise, presence, ramps = clusters
    # Squared distances, and variances along the line between the means.
    distance = contrast = local_noise = usual_noise = TINY
    scatter_a = scatter_b = gradual_a = gradual_b = usual_trend = 0.0
    for i in range(means.shape[1]):
        shift = means[a, i] - means[b, i]
        distance += shift**2
        contrast += ((shift + surroundings[a, i] - surroundings[b, i]) / 2) ** 2
        for j in range(means.shape[1]):
            product = shift * (means[a, j] - means[b, j])
            local_noise += product * (noise[a, i, j] + noise[b, i, j])
            usual_noise += product * map_noise[i, j]
            usual_trend += product * rule.map_trend[i, j]
            scatter_a += product * scatters[a, i, j]
            scatter_b += product * scatters[b, i, j]
            gradual_a += product * gradual[a, i, j]
            gradual_b += product * gradual[b, i, j]
    contrast = min(contrast, distance)
    local_noise /= distance * (sizes[a] + sizes[b])
    usual_noise /= distance
    spread = max(scatter_a / sizes[a], scatter_b / sizes[b]) / distance
    trend = max(gradual_a / sizes[a], gradual_b / sizes[b], 0) / distance

    size = sizes[a] * sizes[b] / (sizes[a] + sizes[b])
    contact = rule.border_scale * borders[a, b] / size
    border = rule.border_cost * contact * (1 + contact)
    by_chance = 2 * (local_noise * border + usual_noise * rule.class_cost / size)
    credit = max(1 - by_chance / contrast, LEAST_CREDIT) / (1 + trend / (rule.smoothness * local_noise))
    credit /= 1 + max(ramps[a] / sizes[a], ramps[b] / sizes[b]) / distance
    is_region = contrast > by_chance and distance > rule.least_gap**2 * max(trend, usual_trend / distance)
    is_grain = size * distance > GRAIN * rule.least_squares and distance > rule.least_gap**2 * spread
    worth = credit * size * contrast / rule.least_squares + (is_region or is_grain)
    if presence.shape[1] == 1 or distance > rule.batch_distance:
        return worth
    # A small difference counts as far as it is found within samples: the share of its sum of squares there.
    within = 0.0
    for sample in range(presence.shape[1]):
        within += (
            presence[a, sample] * presence[b, sample] / (presence[a, sample] + presence[b, sample] + TINY)
        )
    return worth * min(max(2 * within / size, LEAST_CREDIT), 1)


@kernel
def _merge_all(clusters: Clusters, apart: np.ndarray, rule: _Rule, tree: Tree) -> None:
    n = len(clusters.sizes)
    worth = np.full((n, n), np.inf)
    for a in range(n):
        tree.groups[n - 1, a] = a
        for b in range(a):
            worth[a, b] = _worth(clusters, a, b, rule)
    for level in range(n - 1, 0, -1):
        a = b = 0
        least = np.inf
        for i in range(n):
            for j in range(i):
                if worth[i, j] + apart[i, j] < least:
                    least = worth[i, j] + apart[i, j]
                    a = i
                    b = j
        tree.worth[level] = worth[a, b]
        _merge(clusters, a, b)
        for c in range(n):
            tree.groups[level - 1, c] = b if tree.groups[level, c] == a else tree.groups[level, c]
            worth[a, c] = worth[c, a] = np.inf
            if clusters.sizes[c] and c != b:
                worth[max(b, c), min(b, c)] = _worth(clusters, b, c, rule)


@kernel(no_cpython_wrapper=True)
def _merge(clusters: Clusters, a: int, b: int) -> None:
    """Add cluster `a` to `b`, and empty it."""
    sizes, means, surroundings, scatters, gradual, noise, borders, _, presence, ramps = clusters
    n, d = means.shape
    share = sizes[a] / (sizes[a] + sizes[b])
    for i in range(d):
        for j in range(d):
            shift = share * sizes[b] * (means[a, i] - means[b, i])
            scatters[b, i, j] += scatters[a, i, j] + shift * (means[a, j] - means[b, j])
            gradual[b, i, j] += gradual[a, i, j] + shift * (surroundings[a, j] - surroundings[b, j])
            noise[b, i, j] += noise[a, i, j]
    for i in range(d):
        means[b, i] += share * (means[a, i] - means[b, i])
        surroundings[b, i] += share * (surroundings[a, i] - surroundings[b, i])
    for c in range(n):
        borders[b, c] = borders[c, b] = borders[b, c] + borders[a, c]
    for sample in range(presence.shape[1]):
        presence[b, sample] += presence[a, sample]
    ramps[b] += ramps[a]
    sizes[b] += sizes[a]
    sizes[a] = 0
