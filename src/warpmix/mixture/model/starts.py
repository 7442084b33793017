"""Where EM starts: many small clusters, found with the help of the map and merged down to K.

One run of k-means with K centres would spend them on the large classes and lose the small ones.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from warpmix.mixture.model.covariances import Structure
from warpmix.mixture.model.em import DegenerateFitError, Model, Start
from warpmix.mixture.model.expectation import Pixels
from warpmix.mixture.model.gaussians import Moments
from warpmix.mixture.model.kmeans import kmeans, means_of, nearest, renumbered
from warpmix.mixture.proportions.neighbours import Neighbours
from warpmix.mixture.smoothing import SIDES, local_mean
from warpmix.parallel import map_threads
from warpmix.settings.cubes import Sweep

# The number of clusters is a multiple of this, with a quarter of it to spare, so that most K share them.
CLUSTERS = 32
# More pixels than this add nothing to so few clusters.
LARGEST_SAMPLE = 2**15
SMOOTHING_PASSES = 2
# EM steps that clean the clusters, and that tell the better of two starts.
CLEANING_STEPS = 4
PILOT_STEPS = 8


class _Clusters(NamedTuple):
    posterior: np.ndarray
    moments: Moments
    unions: dict[int, np.ndarray]
    """Each cluster's class, for every number of classes."""


class Starts:
    """The candidate starts for each K of `ks`. They depend on the features, K and the seed alone.

    Raw features show a fine texture, and smoothed ones faint regions. The smoothed ones get equal weights,
    or uneven light, the smoothest feature, would take every cluster.
    """

    def __init__(self, pixels: Pixels, ks: Sequence[int], seed: int, settings: Sweep) -> None:
        floor = settings.variance_floor * pixels.variance
        raw = pixels.scaled_map()
        smooth = local_mean(raw, pixels.valid, SMOOTHING_PASSES)[pixels.valid]
        smooth /= np.maximum(smooth.std(0), np.finfo(smooth.dtype).resolution)

        def both(n: int) -> list[_Clusters]:
            views = [raw[pixels.valid], smooth]
            return map_threads(lambda points: _cleaned(pixels, _kmeans(points, n, seed), floor), views)

        self._clusters = {n: both(n) for n in set(map(_n_clusters, ks))}

    def __call__(self, k: int) -> Iterator[Start]:
        """There is none if the features do not fall into `k` parts."""
        for clusters in self._clusters[_n_clusters(k)]:
            if (groups := clusters.unions.get(k)) is not None:
                posterior = np.zeros((k, *clusters.posterior.shape[1:]), np.float32)
                for group, part in zip(groups, clusters.posterior, strict=True):
                    posterior[group] += part
                yield Start(posterior, clusters.moments.pooled(groups))


def pilot_run(model: Model, starts: Iterable[Start], tol: float) -> Start | None:
    """The start that is likeliest after a few steps, as they leave it. If each loses a class, the first."""
    best = None
    score = -np.inf
    for start in starts:
        best = best or start
        with suppress(DegenerateFitError):
            fit = model.fit(start, PILOT_STEPS, tol)
            if fit.penalised > score:
                best = Start(fit.posterior, fit.moments, prior=fit.prior)
                score = fit.penalised
    return best


def _n_clusters(k: int) -> int:
    return CLUSTERS * -(-(k + CLUSTERS // 4) // CLUSTERS)


def _kmeans(points: np.ndarray, n: int, seed: int) -> np.ndarray:
    if len(points) <= LARGEST_SAMPLE:
        return kmeans(points, n)
    sample = np.random.default_rng(seed).choice(points, LARGEST_SAMPLE, replace=False)
    return renumbered(nearest(points, means_of(kmeans(sample, n), sample)))


def _cleaned(pixels: Pixels, clusters: np.ndarray, floor: float) -> _Clusters:
    """EM steps on the raw features, in which clusters that only the smoothing made die out."""
    labels = np.full(pixels.valid.shape, -1)
    labels[pixels.valid] = clusters
    posterior = (labels == np.arange(clusters.max() + 1)[:, None, None]).astype(np.float32)
    moments = pixels.moments(posterior)
    prior = None
    for _ in range(CLEANING_STEPS):
        gaussians = Structure.named("EEE").maximise(moments, floor, None, tol=0)
        prior = Neighbours(pixels.valid).update(posterior, moments.counts, prior)
        posterior, moments, _ = pixels.expect(gaussians, prior.weights)
    alive = moments.counts > 0.5
    posterior = posterior[alive]
    moments = Moments(*(part[alive] for part in moments))
    return _Clusters(posterior, moments, _unions(moments, _borders(posterior, pixels.valid), floor))


def _borders(posterior: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The number of pairs of neighbours that join each two clusters."""
    n = len(posterior)
    labels = posterior.argmax(0)
    pairs = np.concatenate([(labels[a] * n + labels[b])[valid[a] & valid[b]] for a, b in SIDES])
    counts = np.bincount(pairs, minlength=n * n).reshape(n, n)
    return counts + counts.T


def _unions(moments: Moments, borders: np.ndarray, floor: float) -> dict[int, np.ndarray]:
    """Ward's method under the common covariance; a merge is refunded a nat for each pixel of border."""
    n = len(borders)
    unions = {n: np.arange(n)}
    for k in range(n, 1, -1):
        groups = unions[k]
        counts, means, scatters = moments.pooled(groups)
        variances, axes = np.linalg.eigh(scatters.sum(0) / counts.sum())
        members = np.eye(k)[groups]
        a, b = np.triu_indices(k, 1)
        squares = ((means[a] - means[b]) @ axes) ** 2 @ (1 / np.maximum(variances, floor))
        loss = counts[a] * counts[b] / (counts[a] + counts[b]) * squares / 2
        best = np.argmin(loss - (members.T @ borders @ members)[a, b])
        unions[k - 1] = renumbered(np.where(groups == b[best], a[best], groups))
    return unions
