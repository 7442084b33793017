"""k-means from a start that needs no luck: the best cut of one part after another."""

from typing import NamedTuple

import numpy as np

from warpmix._jit.kernel import kernel
from warpmix.lazy import row_blocks

# Many small clusters need no more than a few steps: they are merged afterwards.
FEW_STEPS = 5
MOST_STEPS = 30
# The share of points that may still move.
SETTLED = 2e-4


class _Cut(NamedTuple):
    gain: float
    """The fall in the sum of squares."""
    points: np.ndarray
    side: np.ndarray


def kmeans(points: np.ndarray, k: int) -> np.ndarray:
    """Each point's cluster, from 0, of up to `k`. The order of the points does not matter."""
    cuts = [_best_cut(points)]
    while len(cuts) < k and max(gains := [cut.gain for cut in cuts]) > 0:
        _, part, side = cuts.pop(int(np.argmax(gains)))
        cuts += [_best_cut(part[side]), _best_cut(part[~side])]
    centres = np.array([cut.points.mean(0, dtype=float) for cut in cuts])
    return lloyd(points, nearest(points, centres), most_steps=FEW_STEPS)


def lloyd(
    points: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None, most_steps: int = MOST_STEPS
) -> np.ndarray:
    """Lloyd's algorithm from `labels`: each point goes to the nearest mean, until next to none moves."""
    for _ in range(most_steps):
        before = labels
        labels = renumbered(nearest(points, means_of(labels, points, weights)))
        if np.mean(labels != before) < SETTLED:
            break
    return labels


def means_of(labels: np.ndarray, points: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The mean (cluster, d) of each cluster that has points, in the order of their labels."""
    weights = np.ones(len(points)) if weights is None else weights
    counts = np.bincount(labels, weights)
    sums = np.zeros((len(counts), points.shape[1]))
    _add_points(labels, np.ascontiguousarray(points, np.float32), weights, sums)
    return sums[counts > 0] / counts[counts > 0, None]


def nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The index of each point's nearest centre."""
    origin = centres.mean(0)
    centres = (centres - origin).astype(points.dtype)
    labels = np.empty(len(points), np.intp)
    for rows in row_blocks((len(points), 16 * len(centres))):  # Blocks that stay in the cache.
        closeness = (points[rows] - origin.astype(points.dtype)) @ centres.T
        closeness -= (centres**2).sum(1) / 2
        labels[rows] = closeness.argmax(1)
    return labels


def renumbered(labels: np.ndarray) -> np.ndarray:
    """The labels, from 0 and without gaps."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def _best_cut(points: np.ndarray) -> _Cut:
    """Across the principal axis."""
    n = len(points)
    centred = points - (np.ones(n, points.dtype) @ points) / n
    position = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    ordered = np.sort(position)
    if ordered[0] == ordered[-1]:
        return _Cut(0.0, points, position > 0)
    sizes = np.arange(1, n)
    sums = np.cumsum(ordered[:-1] - ordered.mean(dtype=float))
    gains = sums**2 * n / (sizes * (n - sizes)) * (np.diff(ordered) > 0)
    return _Cut(gains.max(), points, position > ordered[gains.argmax()])


@kernel
def _add_points(labels: np.ndarray, points: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(points)):
        for j in range(points.shape[1]):
            sums[labels[i], j] += weights[i] * points[i, j]
