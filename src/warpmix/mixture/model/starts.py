"""Where EM starts: many small classes, the atoms, found with the help of the map and merged down to K.

One run of k-means with K centres would spend them on the large classes and lose the small ones.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from warpmix.mixture.model.covariances import Structure
from warpmix.mixture.model.em import DegenerateFitError, Model, Start
from warpmix.mixture.model.expectation import Pixels
from warpmix.mixture.model.gaussians import Moments
from warpmix.mixture.model.kmeans import kmeans
from warpmix.mixture.proportions.neighbours import Neighbours
from warpmix.mixture.select.borders import BLURRED, Borders
from warpmix.mixture.select.maps import label_map
from warpmix.mixture.smoothing import local_mean
from warpmix.parallel import map_threads
from warpmix.settings.cubes import Sweep

ATOMS = 32
SPARE_ATOMS = 8
SMOOTHING_PASSES = 2
LEAST_SPREAD = 1e-6
ATOM_STEPS = 4
PILOT_STEPS = 8


class Atoms(NamedTuple):
    posterior: np.ndarray
    moments: Moments
    borders: Borders
    log_likelihood: float


class Pairs(NamedTuple):
    """Every pair of classes that could merge."""

    size: np.ndarray
    """n_a n_b / (n_a + n_b)"""
    squares: np.ndarray
    """The squared difference of their means (pair, axis), along the axes of the common covariance."""
    variances: np.ndarray
    """The common covariance's eigenvalues."""
    border: np.ndarray
    """The length of their common border, in pixels."""
    sharpness: np.ndarray


class Starts:
    """The candidate starts for each K of `ks`. They depend on the features, K and the seed alone."""

    def __init__(self, pixels: Pixels, ks: Sequence[int], seed: int, settings: Sweep) -> None:
        floor = settings.variance_floor * pixels.variance
        sizes = {k: ATOMS * -(-(k + SPARE_ATOMS) // ATOMS) for k in ks}
        self._atoms = {n: _atom_sets(pixels, n, seed, floor) for n in set(sizes.values())}
        self._recipes = {
            k: [(n, 0, _lost_contrast), (n, 1, _lost_contrast), (n, 0, _lost_coherence)]
            for k, n in sizes.items()
        }
        recipes = set().union(*self._recipes.values())
        self._trees = {(n, i, cost): _merge_tree(self._atoms[n][i], cost, floor) for n, i, cost in recipes}

    def __call__(self, k: int) -> Iterator[Start]:
        """There is none if the features do not fall into `k` parts."""
        for n, i, cost in self._recipes[k]:
            atoms, groups = self._atoms[n][i], self._trees[n, i, cost].get(k)
            if groups is not None:
                posterior = np.zeros((k, *atoms.posterior.shape[1:]), np.float32)
                for group, part in zip(groups, atoms.posterior, strict=True):
                    posterior[group] += part
                yield Start(posterior, atoms.moments.pooled(groups))


def pilot_run(model: Model, starts: Iterable[Start], tol: float) -> Start | None:
    """The start that is likeliest after a few steps, as they leave it. If each loses a class, the first."""
    best, score = None, -np.inf
    for start in starts:
        best = best or start
        with suppress(DegenerateFitError):
            fit = model.fit(start, PILOT_STEPS, tol)
            if fit.penalised > score:
                best, score = Start(fit.posterior, fit.moments, prior=fit.prior), fit.penalised
    return best


def _lost_contrast(pairs: Pairs) -> np.ndarray:
    """Ward's loss of likelihood, less a nat a pixel of border: a few classes show the main contrasts."""
    return pairs.size * (pairs.squares @ (1 / pairs.variances)) / 2 - pairs.border


def _lost_coherence(pairs: Pairs) -> np.ndarray:
    """Distance over contact: further classes go to what stands apart, not to slices of a large region."""
    contact = pairs.border / pairs.size + 0.02
    resistance = np.clip(pairs.sharpness / BLURRED, 0.02, 1) ** 2  # Gradual borders go first.
    return resistance * np.sqrt(pairs.size) * (pairs.squares @ pairs.variances**-0.25) / contact


def _atom_sets(pixels: Pixels, n_atoms: int, seed: int, floor: float) -> list[Atoms]:
    """Smoothed features show faint regions, and raw ones a fine texture. The likelier set comes first.

    The smoothed ones get equal weights, or uneven light, the smoothest feature, would take every atom.
    """
    raw, valid = pixels.scaled_map(), pixels.valid
    smooth = local_mean(raw, valid, SMOOTHING_PASSES)[valid]
    smooth /= np.maximum(smooth.std(0), LEAST_SPREAD)
    sets = map_threads(lambda points: _atoms(pixels, kmeans(points, n_atoms), floor), [raw[valid], smooth])
    return sorted(sets, key=lambda atoms: -atoms.log_likelihood)


def _atoms(pixels: Pixels, clusters: np.ndarray, floor: float) -> Atoms:
    """EM steps on the raw features, in which clusters that only the smoothing made die out."""
    valid, labels = pixels.valid, np.full(pixels.valid.shape, -1)
    labels[valid] = clusters
    posterior = (labels == np.unique(clusters)[:, None, None]).astype(np.float32)
    moments, prior = pixels.moments(posterior), None
    for _ in range(ATOM_STEPS):
        gaussians = Structure.named("EEE").maximise(moments, floor, None, tol=0)
        prior = Neighbours(valid).update(posterior, moments.counts, prior)
        posterior, moments, log_likelihood = pixels.expect(gaussians, prior.weights)
    alive = moments.counts > 0.5
    posterior, moments = posterior[alive], Moments(*(part[alive] for part in moments))
    return Atoms(posterior, moments, Borders.of(label_map(posterior), pixels, len(posterior)), log_likelihood)


def _merge_tree(atoms: Atoms, cost: Callable[[Pairs], np.ndarray], floor: float) -> dict[int, np.ndarray]:
    """Each atom's group, for every number of groups, as the cheapest pair merges again and again."""
    n_atoms = len(atoms.posterior)
    tree = {n_atoms: np.arange(n_atoms)}
    for k in range(n_atoms, 1, -1):
        groups, (a, b) = tree[k], np.triu_indices(k, 1)
        best = cost(_pairs(atoms, groups, floor)).argmin()
        tree[k - 1] = np.unique(np.where(groups == b[best], a[best], groups), return_inverse=True)[1]
    return tree


def _pairs(atoms: Atoms, groups: np.ndarray, floor: float) -> Pairs:
    counts, means, scatters = atoms.moments.pooled(groups)
    variances, axes = np.linalg.eigh(scatters.sum(0) / counts.sum())
    variances, borders = np.maximum(variances, floor), atoms.borders.pooled(groups)
    shifts, (a, b) = means[:, None] - means, np.triu_indices(len(counts), 1)
    return Pairs(
        size=counts[a] * counts[b] / (counts[a] + counts[b]),
        squares=(shifts[a, b] @ axes) ** 2,
        variances=variances,
        border=borders.lengths[a, b],
        sharpness=borders.sharpness(shifts, shifts @ (axes / variances @ axes.T))[a, b],
    )
