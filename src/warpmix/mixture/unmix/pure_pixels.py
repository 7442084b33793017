"""Pure spectra from the purest pixels: archetypes, and then the mean of the pixels about each."""

import numpy as np
from scipy.optimize import nnls

from warpmix.mixture.preprocess.corrections import normalise
from warpmix.mixture.unmix.abundances import LEAST_VARIATION, BrightnessPrior, shares_of
from warpmix.mixture.unmix.subspace import LEAST_BANDS, Cloud

N_STARTS = 8
START_POINTS = 1024
START_ROUNDS = 6
FINAL_ROUNDS = 20
N_LEADING = 96
# While archetypes are sought, brightness is held this much more firmly than the misfit suggests. Left free,
# a bright and a dim patch of one material cost nothing to mix, and the search has many equal optima.
FIRMNESS = 3.0
# Alternating least squares creeps; each step is lengthened by this factor, which converges below 2.
OVER_RELAXATION = 1.5
# A pixel counts towards a pure spectrum by this power of its abundance: one of 90% counts half.
PURITY_POWER = 6
# Few, because the mean of a rare material slowly drifts into an abundant neighbour.
PURITY_ROUNDS = 5
# Spectra within this angle are not told apart by eye, nor by a library.
LEAST_ANGLE = np.radians(2)


def archetypes(cloud: Cloud, n_components: int, rng: np.random.Generator) -> np.ndarray:
    """Cutler and Breiman's archetypes (component, direction): the means of pixels that best mix to the rest.

    Several starts run briefly on some of the points, and the best goes on with all.
    """
    points = cloud.points[:, : n_components + 2]
    lengths = np.linalg.norm(points, axis=1)
    variation = np.sqrt(np.cov(lengths, aweights=cloud.weights, ddof=0)) / (cloud.weights @ lengths)
    prior = BrightnessPrior(
        1, FIRMNESS * np.sqrt(cloud.leftover(n_components)) / max(variation, LEAST_VARIATION)
    )
    starts = []
    for _ in range(N_STARTS):
        some = rng.permutation(len(points))[:START_POINTS]
        seeds = _seeds(points, n_components, prior, rng)
        starts.append(_improve(points[some], cloud.weights[some], seeds, prior, START_ROUNDS))
    best = min(starts, key=lambda corners: cloud.weights @ _misfits(points, corners, prior))
    corners = _improve(points, cloud.weights, best, prior, FINAL_ROUNDS)
    return np.pad(corners, ((0, 0), (0, cloud.points.shape[1] - points.shape[1])))


def purest_means(cloud: Cloud, endmembers: np.ndarray) -> np.ndarray:
    """Move each of `endmembers` to the mean of its purest pixels.

    A material varies, and an archetype is the far end of its variation; this is the typical member.
    """
    for _ in range(PURITY_ROUNDS):
        prior = BrightnessPrior.estimate(cloud.points, cloud.weights, endmembers)
        amounts = prior.amounts(cloud.points, endmembers)
        lit = np.minimum(amounts.sum(axis=1), 1) ** 2  # The shares of an empty pixel are noise.
        weights = shares_of(amounts).T ** PURITY_POWER * lit * cloud.weights
        totals = weights.sum(axis=1, keepdims=True)
        endmembers = np.divide(weights @ cloud.points, totals, out=endmembers.copy(), where=totals > 0)
    return endmembers


def without_repeats(cloud: Cloud, endmembers: np.ndarray) -> np.ndarray:
    """`endmembers`, less any that is a mixture of the others but for a straight baseline.

    A wavering baseline or thickness adds a direction to the data but no material, and one is found twice.
    """
    n_bands = cloud.directions.shape[1]
    lines = np.linalg.qr(np.vander(np.arange(n_bands), 2 if n_bands >= LEAST_BANDS else 0) * 1.0).Q
    while len(endmembers) > 1:
        spectra = endmembers @ cloud.directions
        directions = normalise(spectra - spectra @ lines @ lines.T)
        sines = [nnls(np.delete(directions, k, axis=0).T, own)[1] for k, own in enumerate(directions)]
        if min(sines) > np.sin(LEAST_ANGLE):
            break
        endmembers = purest_means(cloud, np.delete(endmembers, np.argmin(sines), axis=0))
    return endmembers


def _seeds(points: np.ndarray, n_seeds: int, prior: BrightnessPrior, rng: np.random.Generator) -> np.ndarray:
    """As in k-means++, each point is drawn by what mixtures of those before it leave unexplained."""
    seeds = [int(rng.integers(len(points)))]
    while len(seeds) < n_seeds:
        chances = _misfits(points, points[seeds], prior) + np.finfo(float).tiny
        seeds.append(rng.choice(len(points), p=chances / chances.sum()))
    return points[seeds]


def _improve(
    points: np.ndarray, weights: np.ndarray, corners: np.ndarray, prior: BrightnessPrior, rounds: int
) -> np.ndarray:
    """Fit the amounts, then each of the `corners` within the convex hull of the points, in turn."""
    corners = corners.copy()
    for _ in range(rounds):
        amounts = prior.amounts(points, corners)
        gram = (amounts.T * weights) @ amounts
        products = (amounts.T * weights) @ points
        for k in np.flatnonzero(gram.diagonal()):
            target = corners[k] + OVER_RELAXATION * (products[k] - gram[k] @ corners) / gram[k, k]
            corners[k] = _towards(target, corners[k], points)
    return corners


def _towards(target: np.ndarray, start: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The nearest to `target` among the means of `start` and of those `points` that lead its way best.

    This is a fully corrective step of Frank and Wolfe's method, far cheaper than one over all the points.
    """
    steps = points - start
    gains = steps @ (target - start) / np.sqrt(np.einsum("pd,pd->p", steps, steps) + np.finfo(float).tiny)
    leading = np.argpartition(-gains, min(N_LEADING, len(gains) - 1))[:N_LEADING]
    candidates = np.vstack([start, points[leading]]) - target
    # Least squares on these columns gives the weights of the nearest point, up to a factor.
    system = np.vstack([candidates.T, np.full(len(candidates), abs(candidates).max() or 1)])
    mixing = nnls(system, np.eye(len(system))[-1] * system[-1, 0])[0]
    return target + mixing @ candidates / mixing.sum()


def _misfits(points: np.ndarray, corners: np.ndarray, prior: BrightnessPrior) -> np.ndarray:
    amounts = prior.amounts(points, corners)
    dimming = prior.weight * (amounts.sum(axis=1) - prior.mean)
    return np.square(points - amounts @ corners).sum(axis=1) + dimming**2
