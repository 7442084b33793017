"""Gaussian-kernel ridge regression on class indicators, and the blending of several such experts."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dtrtri
from scipy.optimize import minimize
from scipy.special import log_softmax

RIDGE = 0.01
JITTER = 1e-3  # Keeps the centres' kernel matrix positive in single precision, with duplicates too.
LEAST_WIDTH = 1e-3  # Features that vary less than this differ by rounding errors alone.
PRIOR_WEIGHT = 10.0  # The experts' weights sum to this until held-out scores say otherwise.
PRIOR_STRENGTH = 0.05


@dataclass(frozen=True)
class KernelRidge:
    """f(x) = Σⱼ αⱼ exp(−|x − cⱼ|² / s²), where s² is the mean squared distance between the centres cⱼ."""

    origin: np.ndarray
    width: float
    centres: np.ndarray
    weights: np.ndarray

    def scores(self, features: np.ndarray) -> np.ndarray:
        """(sample, class): near 1 for a sample's own class and near 0 for the others."""
        return _gaussian((features - self.origin) / self.width, self.centres) @ self.weights


def fit_kernel_ridge(
    samples: np.ndarray, classes: np.ndarray, n_centres: int
) -> tuple[KernelRidge, np.ndarray]:
    """The regression, and the scores of each image among the centres when it is left out with its copies.

    `samples` holds the features of the images, then of each set of copies in the same order. Only the first
    `n_centres` are centres (Nyström's approximation), so time is linear in the number of samples.
    """
    n_images, n_copies, centres = len(classes), len(samples) // len(classes), slice(n_centres)
    origin = samples[centres].mean(axis=0)
    width = max(float(np.sqrt(2 * samples[centres].var(axis=0).sum())), LEAST_WIDTH)
    samples = (samples - origin) / width
    targets = np.tile(np.eye(classes.max() + 1, dtype=np.float32)[classes], (n_copies, 1))

    similarity = _gaussian(samples[centres], samples)
    precise = similarity.astype(float)
    normal = precise @ precise.T + RIDGE * (precise[:, centres] + JITTER * np.eye(len(precise)))
    # An explicit inverse, because SciPy's triangular solver would hold up the other threads.
    inverse = dtrtri(np.linalg.cholesky(normal), lower=True)[0]
    weights = (inverse.T @ (inverse @ (precise @ targets))).astype(np.float32)

    # Leaving out a block of rows turns its residuals r into (I − H)⁻¹ r, with H its block of the hat matrix.
    rows = np.arange(len(samples)).reshape(n_copies, n_images).T[centres]
    scored = similarity.T[rows.ravel()]
    roots = (scored @ inverse.T.astype(np.float32)).reshape(*rows.shape, -1)
    residuals = targets[rows] - (scored @ weights).reshape(*rows.shape, -1)
    left_out = np.linalg.solve(np.eye(n_copies, dtype=np.float32) - roots @ roots.swapaxes(1, 2), residuals)
    return KernelRidge(origin, width, samples[centres].copy(), weights), targets[rows[:, 0]] - left_out[:, 0]


def blend_weights(held_out: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Weights w ≥ 0 under which softmax(Σₑ wₑ scoresₑ) best predicts the images that were left out.

    `held_out` is (expert, image, class), for the first images. A class's only image says nothing, and the
    fewer images there are, the nearer the weights stay to being equal.
    """
    informative = np.flatnonzero(np.bincount(classes)[classes[: held_out.shape[1]]] > 1)
    scores, own = held_out[:, informative].astype(float), np.eye(held_out.shape[2])[classes[informative]]
    equal = np.full(len(scores), PRIOR_WEIGHT / len(scores))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_probability = log_softmax(np.tensordot(weights, scores, 1), axis=1)
        value = PRIOR_STRENGTH * np.sum((weights - equal) ** 2) - np.sum(own * log_probability)
        slope = np.tensordot(scores, np.exp(log_probability) - own)
        return value, slope + 2 * PRIOR_STRENGTH * (weights - equal)

    return minimize(loss, equal, jac=True, bounds=[(0, None)] * len(equal)).x


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between each row of `first` and each row of `second`."""
    distances = first @ (-2 * second.T)
    distances += np.square(first).sum(axis=1)[:, None]
    distances += np.square(second).sum(axis=1)
    return distances


def _gaussian(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.exp(-squared_distances(first, second))
