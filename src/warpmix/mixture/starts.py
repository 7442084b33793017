"""Where EM starts: many small classes, found with the help of the map and then merged down to K.

One run of k-means with K centres would spend them on the large classes and lose the small ones.
"""

import numpy as np

from warpmix.mixture.covariances import Structure
from warpmix.mixture.em import Start
from warpmix.mixture.expectation import Pixels
from warpmix.mixture.gaussians import Gaussians, Moments
from warpmix.mixture.neighbours import Neighbours
from warpmix.mixture.prior import Prior
from warpmix.mixture.smoothing import local_mean

ATOMS = 32
SPARE = 8
PASSES = (0, 2)
STEPS = 8
SAMPLE = 12_000
PILOT = "EEE"
SHRINK = 0


class Starts:
    """The start for each K. It depends on the features, K and the seed alone."""

    def __init__(self, pixels: Pixels, ks, seed: int, variance_floor: float) -> None:
        self.pixels, self.seed, self.floor = pixels, seed, variance_floor * pixels.variance
        self._trees = {}
        for n_atoms in {_atom_count(k) for k in ks}:
            candidates = [self._atoms(n_atoms, passes) for passes in PASSES]
            _, posterior, moments = max(candidates, key=lambda candidate: candidate[0])
            self._trees[n_atoms] = posterior, moments, merge_order(moments, self.floor)

    def __call__(self, k: int) -> Start | None:
        posterior, moments, groupings = self._trees[_atom_count(k)]
        if k > len(groupings):
            return None
        groups = groupings[k - 1]
        return Start(pooled_posterior(posterior, groups), moments.pooled(groups))

    def _atoms(self, n_atoms: int, passes: int) -> tuple[float, np.ndarray, Moments]:
        pixels = self.pixels
        points = local_mean(pixels.scaled_map(), pixels.valid, passes)[pixels.valid]
        labels = np.full(pixels.valid.shape, -1)
        labels[pixels.valid] = kmeans(points, n_atoms, np.random.default_rng(self.seed))
        posterior = (labels == np.unique(labels[pixels.valid])[:, None, None]).astype(np.float32)
        moments, prior = pixels.moments(posterior), None
        for _ in range(STEPS):
            gaussians = Structure.named(PILOT).maximise(moments, self.floor, None, 1e-3)
            prior = Neighbours(pixels.valid).update(posterior, moments.counts, prior)
            posterior, moments, log_likelihood = pixels.expect(gaussians, prior.weights)
        return log_likelihood, posterior, moments


def pooled_posterior(posterior: np.ndarray, groups: np.ndarray) -> np.ndarray:
    pooled = np.zeros((groups.max() + 1, *posterior.shape[1:]), np.float32)
    for group, part in zip(groups, posterior, strict=True):
        pooled[group] += part
    return pooled


def kmeans(points: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    sample = points if len(points) <= SAMPLE else points[rng.choice(len(points), SAMPLE, replace=False)]
    parts = [_halves(sample)]
    while len(parts) < k and max(part[0] for part in parts) > 0:
        _, whole, side = parts.pop(int(np.argmax([part[0] for part in parts])))
        parts += [_halves(whole[side]), _halves(whole[~side])]
    centres = np.array([whole.mean(0) for _, whole, _ in parts])
    for _ in range(5):
        labels = _nearest(sample, centres)
        counts = np.bincount(labels)
        sums = np.array([np.bincount(labels, column) for column in sample.T]).T
        centres = (sums[counts > 0] / counts[counts > 0, None]).astype(np.float32)
    return _nearest(points, centres)


def _halves(points: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The best cut across the principal axis: the fall in the sum of squares, the points, and their sides."""
    centred, n = points - points.mean(0), len(points)
    position = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    ordered, sizes = np.sort(position), np.arange(1, n)
    if ordered[0] == ordered[-1]:
        return 0.0, points, position > 0
    gains = np.cumsum(ordered[:-1], dtype=float) ** 2 * n / (sizes * (n - sizes)) * (np.diff(ordered) > 0)
    return gains.max(), points, position > ordered[gains.argmax()]


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return (points @ centres.T - (centres**2).sum(1) / 2).argmax(1)


def merge_order(moments: Moments, floor: float) -> list[np.ndarray]:
    """Each class's group when 1, 2, ... are left; each merge loses the least likelihood."""
    groups = np.arange(len(moments.counts))
    d = moments.means.shape[1]
    common = moments.scatters.sum(0) / moments.counts.sum() + floor * np.eye(d)
    groupings = [groups]
    while groups.max():
        n, means, scatters = moments.pooled(groups)
        a, b = np.triu_indices(len(n), 1)
        shift = means[a] - means[b]
        between = (n[a] * n[b] / (n[a] + n[b]))[:, None, None] * shift[:, :, None] * shift[:, None, :]

        def cost(n, scatter):
            w = SHRINK * d
            return (n + w) * np.linalg.slogdet((scatter + w * common) / (n + w)[:, None, None])[
                1
            ] - w * np.linalg.slogdet(common)[1]

        if SHRINK:
            own = cost(n, scatters)
            loss = cost(n[a] + n[b], scatters[a] + scatters[b] + between) - own[a] - own[b]
        else:
            loss = np.einsum(
                "ij,pij->p", np.linalg.inv(scatters.sum(0) + n.sum() * floor * np.eye(d)), between
            )
        best = loss.argmin()
        groups = np.unique(np.where(groups == b[best], a[best], groups), return_inverse=True)[1]
        groupings.append(groups)
    return groupings[::-1]


def _atom_count(k: int) -> int:
    return ATOMS * -(-(k + SPARE) // ATOMS)
