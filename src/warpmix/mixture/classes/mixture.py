"""A mixture whose classes each hold several Gaussians, and the maps that it gives."""

from typing import NamedTuple

import numpy as np

from warpmix.lazy import row_blocks
from warpmix.mixture.model.expectation import Pixels
from warpmix.mixture.model.gaussians import Gaussians, Moments
from warpmix.mixture.model.kmeans import nearest
from warpmix.mixture.proportions.neighbours import Neighbours

# Mean-field steps. In heavy noise a border creeps, so the main classes get more than those within them.
MAIN_STEPS = 20
FINER_STEPS = 6
# The least variance of a Gaussian, over the features' total: single precision resolves no less.
LEAST_VARIANCE = 1e-6
TINY = np.float32(1e-20)


class Mixture(NamedTuple):
    gaussians: Gaussians
    sizes: np.ndarray
    """The pixels of each Gaussian."""
    centres: np.ndarray
    """The mean (Gaussian, d) of their smoothed features."""
    classes: np.ndarray
    """Each Gaussian's class (level, Gaussian), from 0, on nested maps from the coarsest to the finest."""
    main_level: int
    """The level whose borders are drawn first."""


class Maps(NamedTuple):
    finest: np.ndarray
    """The class (y, x) on the finest map, from 0."""
    posterior: np.ndarray
    """Of those classes (class, y, x); zero in holes."""
    closest: np.ndarray
    """The Gaussian (y, x) whose centre is nearest to the smoothed features."""


def fit_mixture(
    features: np.ndarray, labels: np.ndarray, centres: np.ndarray, classes: np.ndarray, main_level: int
) -> Mixture:
    """A Gaussian for each of the clusters `labels` (pixel) of `features` (pixel, d).

    A covariance is the mean of the cluster's own and of a sphere with the pooled variance (Friedman's
    regularised discriminant analysis): a few dozen pixels cannot vouch for a direction being narrow.
    """
    d = features.shape[1]
    order = np.argsort(labels.astype(np.int16), kind="stable")
    parts = np.split(features[order], np.cumsum(np.bincount(labels))[:-1])
    means = np.array([part.mean(0, dtype=float) for part in parts])
    scatters = [(part - mean).T @ (part - mean) for part, mean in zip(parts, means, strict=True)]
    moments = Moments(np.bincount(labels).astype(float), means, np.array(scatters))
    pooled = moments.scatters.sum(0) / len(features)
    own = (moments.scatters + d * pooled) / (moments.counts + d)[:, None, None]
    variance = max(np.trace(pooled) / d, LEAST_VARIANCE * (features.var(0).sum() or 1))
    gaussians = Gaussians(means, *np.linalg.eigh((own + variance * np.eye(d)) / 2))
    return Mixture(gaussians, moments.counts, centres, classes, main_level)


def decode(mixture: Mixture, features: np.ndarray, smooth: np.ndarray) -> Maps:
    """The maps of `features` (y, x, d), under a Potts prior that is fitted to them.

    The main classes are drawn first, and the finest ones within them. Both start from the Gaussian whose
    centre is nearest to the `smooth` features.
    """
    valid = np.isfinite(features[..., 0])
    closest = np.zeros(valid.shape, np.intp)
    closest[valid] = nearest(smooth[valid], mixture.centres)
    main = mixture.classes[mixture.main_level]
    finest = mixture.classes[-1]
    parents = coarser(finest, main)
    sizes = np.bincount(finest, mixture.sizes)
    densities = _densities(mixture, features)
    within = (sizes / np.bincount(parents, sizes)[parents]).astype(np.float32)
    posterior = _potts(pooled(densities, parents, within), main[closest], valid, MAIN_STEPS)
    labels = posterior.argmax(0)
    if len(parents) == len(posterior):
        return Maps(labels, posterior, closest)
    shares = _potts(densities, finest[closest], valid, FINER_STEPS, parents, posterior)
    best = np.where(parents[:, None, None] == labels, shares, np.float32(-1)).argmax(0)
    return Maps(best, shares, closest)


def coarser(fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """For each fine class, the coarse one that holds it."""
    table = np.zeros(fine.max() + 1, np.intp)
    table[fine] = coarse
    return table


def pooled(
    maps: np.ndarray, groups: np.ndarray, weights: np.ndarray | float = 1, n_groups: int = 0
) -> np.ndarray:
    """The weighted sums (group, y, x) of `maps` (·, y, x)."""
    members = (groups == np.arange(n_groups or groups.max() + 1)[:, None]) * weights
    return np.tensordot(members.astype(np.float32), maps, 1)


def _densities(mixture: Mixture, features: np.ndarray) -> np.ndarray:
    """Of the finest classes (class, y, x), up to a factor for each pixel."""
    finest = mixture.classes[-1]
    weights = (mixture.sizes / np.bincount(finest, mixture.sizes)[finest]).astype(np.float32)
    densities = np.zeros((finest.max() + 1, *features.shape[:2]), np.float32)
    for rows in row_blocks((*features.shape[:2], len(finest))):
        if np.isfinite(features[rows]).any():
            expectation = Pixels(features[rows]).expect(mixture.gaussians, weights[:, None, None])
            densities[:, rows] = pooled(expectation.posterior, finest)
    return densities + TINY


def _potts(
    densities: np.ndarray,
    start: np.ndarray,
    valid: np.ndarray,
    n_steps: int,
    parents: np.ndarray | None = None,
    totals: np.ndarray | None = None,
) -> np.ndarray:
    """Mean-field posteriors from the labels `start`. Each parent's classes add up to its `totals`."""
    parents = np.zeros(len(densities), np.intp) if parents is None else parents
    totals = valid[None] if totals is None else totals
    posterior = ((start == np.arange(len(densities))[:, None, None]) & valid).astype(np.float32)
    if not valid.any():
        return posterior
    proportions = Neighbours(valid)
    prior = None
    for _ in range(n_steps):
        prior = proportions.update(posterior, posterior.sum((1, 2), dtype=float) + 1, prior)
        posterior = prior.weights
        posterior += np.float32(1e-12)
        posterior *= densities
        factors = totals / pooled(posterior, parents)
        for probability, parent in zip(posterior, parents, strict=True):
            probability *= factors[parent]
    return posterior
