"""k-means from a start that needs no luck: the best cut of one part after another."""

from typing import NamedTuple

import numpy as np

LARGEST_SAMPLE = 2**15
LLOYD_STEPS = 5


class _Cut(NamedTuple):
    gain: float
    """The fall in the sum of squares."""
    points: np.ndarray
    side: np.ndarray


def kmeans(points: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Each point's cluster, of up to `k`. The seed only draws the sample of a large set."""
    sample = points
    if len(points) > LARGEST_SAMPLE:
        sample = points[np.random.default_rng(seed).choice(len(points), LARGEST_SAMPLE, replace=False)]
    cuts = [_best_cut(sample)]
    while len(cuts) < k and max(gains := [cut.gain for cut in cuts]) > 0:
        _, part, side = cuts.pop(int(np.argmax(gains)))
        cuts += [_best_cut(part[side]), _best_cut(part[~side])]
    centres = np.array([cut.points.mean(0) for cut in cuts])
    for _ in range(LLOYD_STEPS):
        labels = _nearest(sample, centres)
        counts, sums = np.bincount(labels), np.array([np.bincount(labels, column) for column in sample.T]).T
        centres = (sums[counts > 0] / counts[counts > 0, None]).astype(points.dtype)
    return _nearest(points, centres)


def _best_cut(points: np.ndarray) -> _Cut:
    """Across the principal axis."""
    centred, n = points - points.mean(0), len(points)
    position = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    ordered, sizes = np.sort(position), np.arange(1, n)
    if ordered[0] == ordered[-1]:
        return _Cut(0.0, points, position > 0)
    gains = np.cumsum(ordered[:-1], dtype=float) ** 2 * n / (sizes * (n - sizes)) * (np.diff(ordered) > 0)
    return _Cut(gains.max(), points, position > ordered[gains.argmax()])


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    closeness = points @ centres.T
    closeness -= (centres**2).sum(1) / 2
    return closeness.argmax(1)
