"""Small clusters of pixels, and all that merging them needs to know of the map."""

from typing import NamedTuple

import numpy as np

from warpmix._jit.kernel import kernel
from warpmix.mixture.model.kmeans import means_of


class Clusters(NamedTuple):
    """Sums over clusters of pixels, which add up when clusters merge."""

    sizes: np.ndarray
    means: np.ndarray
    surroundings: np.ndarray
    """The mean of the pixels' neighbours (cluster, d)."""
    scatters: np.ndarray
    """Σ (pixel - mean)(pixel - mean)' (cluster, d, d)."""
    gradual: np.ndarray
    """Σ (pixel - mean)(neighbours - their mean)' (cluster, d, d): the scatter, less that of white noise."""
    noise: np.ndarray
    """The size times half the covariance of the steps to neighbours (cluster, d, d)."""
    borders: np.ndarray
    """The number of pairs of neighbours that join two clusters (cluster, cluster)."""
    map_noise: np.ndarray
    """Half the covariance of all steps on the map (d, d)."""
    presence: np.ndarray
    """The number of pixels in each sample (cluster, sample). A single cube is one sample."""
    ramps: np.ndarray
    """The sum of the pixels' `ramps`."""

    @property
    def positions(self) -> np.ndarray:
        """Half way from each mean to its surroundings, so that clusters which interleave lie close."""
        return (self.means + self.surroundings) / 2

    def pooled(self, groups: np.ndarray) -> "Clusters":
        """The sums of unions of clusters; `groups` numbers each cluster's union, from 0."""
        members = (groups == np.arange(groups.max() + 1)[:, None]) * 1.0
        sizes = members @ self.sizes
        means = members * self.sizes @ self.means / sizes[:, None]
        surroundings = members * self.sizes @ self.surroundings / sizes[:, None]
        shifts = (self.sizes[:, None] * (self.means - means[groups]))[:, :, None]
        scatters = self.scatters + shifts * (self.means - means[groups])[:, None]
        gradual = self.gradual + shifts * (self.surroundings - surroundings[groups])[:, None]
        return Clusters(
            sizes=sizes,
            means=means,
            surroundings=surroundings,
            scatters=np.tensordot(members, scatters, 1),
            gradual=np.tensordot(members, gradual, 1),
            noise=np.tensordot(members, self.noise, 1),
            borders=members @ self.borders @ members.T,
            map_noise=self.map_noise,
            presence=members @ self.presence,
            ramps=members @ self.ramps,
        )

    def reweighted(self, factors: np.ndarray) -> "Clusters":
        """The same for features that are multiplied by `factors` (d)."""
        squares = np.outer(factors, factors)
        return self._replace(
            means=self.means * factors,
            surroundings=self.surroundings * factors,
            scatters=self.scatters * squares,
            gradual=self.gradual * squares,
            noise=self.noise * squares,
            map_noise=self.map_noise * squares,
        )


def summarise(
    features: np.ndarray,
    around: np.ndarray,
    ramps: np.ndarray,
    labels: np.ndarray,
    samples: np.ndarray | None = None,
) -> Clusters:
    """Of the clusters `labels` (y, x), from 0 and -1 in holes.

    `around` is the neighbours' mean, and `samples` (y, x) numbers the samples of a mosaic.
    """
    valid = labels >= 0
    sizes = np.bincount(labels[valid]).astype(float)
    n = len(sizes)
    d = features.shape[2]
    presence = sizes[:, None].copy()
    if samples is not None:
        n_samples = int(samples.max()) + 1
        presence = np.bincount(labels[valid] * n_samples + samples[valid], minlength=n * n_samples)
    clusters = Clusters(
        sizes=sizes,
        means=means_of(labels[valid], features[valid]),
        surroundings=means_of(labels[valid], around[valid]),
        scatters=np.zeros((n, d, d)),
        gradual=np.zeros((n, d, d)),
        noise=np.zeros((n, d, d)),
        borders=np.zeros((n, n)),
        map_noise=np.zeros((d, d)),
        ramps=np.bincount(labels[valid], ramps[valid]),
        presence=presence.reshape(n, -1).astype(float),
    )
    _add_pixels(features, around, labels, clusters)
    n_steps = np.maximum(clusters.borders.sum(1), 1)
    return clusters._replace(
        noise=clusters.noise * (sizes / n_steps / 2)[:, None, None],
        map_noise=clusters.noise.sum(0) / n_steps.sum() / 2,
    )


def ramps(smooth: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """How far each pixel (y, x) lies between its neighbours, as a mixed pixel on a blurred border does.

    With the steps a and b to and from it, 2 a·b is |a|² + |b|² on an even slope, 0 beside a sharp edge, and
    negative on a thin layer. Its positive parts along both axes are added.
    """
    total = np.zeros(valid.shape)
    for values, present, sums in ((smooth, valid, total), (smooth.swapaxes(0, 1), valid.T, total.T)):
        step = np.diff(values, axis=0)
        sums[1:-1] += np.maximum(2 * np.vecdot(step[1:], step[:-1]), 0) * (present[2:] & present[:-2])
    return total


@kernel
def _add_pixels(features: np.ndarray, around: np.ndarray, labels: np.ndarray, clusters: Clusters) -> None:
    _, means, surroundings, scatters, gradual, noise, borders, _, _, _ = clusters
    height, width, d = features.shape
    step = np.empty(d)
    for y in range(height):
        for x in range(width):
            a = labels[y, x]
            if a < 0:
                continue
            for j in range(d):
                step[j] = around[y, x, j] - surroundings[a, j]
            for i in range(d):
                own = features[y, x, i] - means[a, i]
                for j in range(d):
                    scatters[a, i, j] += own * (features[y, x, j] - means[a, j])
                    gradual[a, i, j] += own * step[j]
            for row, column in ((y + 1, x), (y, x + 1)):
                if row == height or column == width or labels[row, column] < 0:
                    continue
                b = labels[row, column]
                borders[a, b] += 1
                borders[b, a] += 1
                for j in range(d):
                    step[j] = features[y, x, j] - features[row, column, j]
                for i in range(d):
                    for j in range(d):
                        noise[a, i, j] += step[i] * step[j]
                        noise[b, i, j] += step[i] * step[j]
