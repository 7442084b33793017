"""Gaussian-kernel ridge regression on class indicators, and the blending of several such experts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri
from scipy.optimize import minimize
from scipy.special import log_softmax

RIDGE = 0.01  # The variance of an indicator about its regression, beside a prior variance of 1.
JITTER = 1e-3  # Keeps the centres' kernel matrix positive in single precision, with duplicates too.
LEAST_WIDTH = 1e-3  # Features that vary less than this differ by rounding errors alone.
PRIOR_WEIGHT = 10.0  # The experts' weights sum to this until held-out scores say otherwise.
PRIOR_STRENGTH = 0.05  # 1 / 2σ²: a weight may well be σ ≈ 3 from its equal share.


class Opinion(NamedTuple):
    scores: np.ndarray
    """(sample, class): near 1 for a sample's own class and near 0 for the others."""
    remoteness: np.ndarray
    """Each sample's distance from the nearest centre, in kernel widths."""


class HeldOut(NamedTuple):
    """The opinion of each image among the centres, when it is left out with its copies."""

    scores: np.ndarray
    remoteness: np.ndarray
    remoteness_of_others: np.ndarray
    """From the nearest centre of another class."""


@dataclass(frozen=True)
class KernelRidge:
    """f(x) = Σⱼ αⱼ exp(−|x − cⱼ|² / s²), where s² is the mean squared distance between the centres cⱼ."""

    origin: np.ndarray
    width: float
    centres: np.ndarray
    weights: np.ndarray

    def opinion(self, features: np.ndarray) -> Opinion:
        squares = squared_distances((features - self.origin) / self.width, self.centres)
        return Opinion(np.exp(-squares) @ self.weights, _remoteness(squares))


def fit_kernel_ridge(samples: np.ndarray, classes: np.ndarray, n_centres: int) -> tuple[KernelRidge, HeldOut]:
    """The regression, and what it makes of images that it has not seen.

    `samples` holds the features of the images, then of each set of copies in the same order. Only the first
    `n_centres` are centres (Nyström's approximation), so time is linear in the number of samples.
    """
    n_copies = len(samples) // len(classes)
    centres = slice(n_centres)
    origin = samples[centres].mean(axis=0)
    width = max(float(np.sqrt(2 * samples[centres].var(axis=0).sum())), LEAST_WIDTH)
    samples = (samples - origin) / width
    targets = np.tile(np.eye(classes.max() + 1, dtype=np.float32)[classes], (n_copies, 1))

    squares = squared_distances(samples[centres], samples)
    similarity = np.exp(-squares)
    precise = similarity.astype(float)
    normal = precise @ precise.T + RIDGE * (precise[:, centres] + JITTER * np.eye(len(precise)))
    # An explicit inverse, because SciPy's triangular solver would hold up the other threads.
    inverse = dtrtri(np.linalg.cholesky(normal), lower=True)[0]
    weights = (inverse.T @ (inverse @ (precise @ targets))).astype(np.float32)

    # Leaving out a block of rows turns its residuals r into (I − H)⁻¹ r, with H its block of the hat matrix.
    rows = np.arange(len(samples)).reshape(n_copies, len(classes)).T[centres]
    scored = similarity.T[rows.ravel()]
    roots = (scored @ inverse.T.astype(np.float32)).reshape(*rows.shape, -1)
    residuals = targets[rows] - (scored @ weights).reshape(*rows.shape, -1)
    left_out = np.linalg.solve(np.eye(n_copies, dtype=np.float32) - roots @ roots.swapaxes(1, 2), residuals)

    images = rows[:, :1]
    owners = np.arange(len(squares)) % len(classes)
    from_centres = squares.T[: len(images)]
    held_out = HeldOut(
        scores=targets[rows[:, 0]] - left_out[:, 0],
        remoteness=_remoteness(np.where(images == owners, np.inf, from_centres)),
        remoteness_of_others=_remoteness(np.where(classes[images] == classes[owners], np.inf, from_centres)),
    )
    return KernelRidge(origin, width, samples[centres].copy(), weights), held_out


def blend_weights(held_out: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Weights w ≥ 0 under which softmax(Σₑ wₑ scoresₑ) best predicts the images that were left out.

    `held_out` is (expert, image, class), for the first images. The fewer images there are, the nearer the
    weights stay to being equal.
    """
    informative = _informative(classes, held_out.shape[1])
    scores = held_out[:, informative].astype(float)
    own = np.eye(held_out.shape[2])[classes[informative]]
    # Under Jeffreys' prior, n right answers leave an error rate of 1 / 2(n + 1).
    doubt = 0.5 / (len(own) + 1)
    own = np.where(own, 1 - doubt, doubt / (own.shape[1] - 1))
    equal = np.full(len(scores), PRIOR_WEIGHT / len(scores))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_probability = log_softmax(np.tensordot(weights, scores, 1), axis=1)
        value = PRIOR_STRENGTH * np.sum((weights - equal) ** 2) - np.sum(own * log_probability)
        slope = np.tensordot(scores, np.exp(log_probability) - own)
        return value, slope + 2 * PRIOR_STRENGTH * (weights - equal)

    return minimize(loss, equal, jac=True, bounds=[(0, None)] * len(equal)).x


def log_loss(held_out: np.ndarray, classes: np.ndarray) -> float:
    """Minus the log-likelihood of the classes of the first images, under softmax(`held_out`)."""
    informative = _informative(classes, len(held_out))
    return -float(log_softmax(held_out, axis=1)[informative, classes[informative]].sum())


def _informative(classes: np.ndarray, count: int) -> np.ndarray:
    """Which of the first images have a classmate. A class's only image says nothing when it is left out."""
    return np.flatnonzero(np.bincount(classes)[classes[:count]] > 1)


def _remoteness(squares: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(squares.min(axis=1), 0))


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between each row of `first` and each row of `second`."""
    distances = first @ (-2 * second.T)
    distances += np.square(first).sum(axis=1)[:, None]
    distances += np.square(second).sum(axis=1)
    return distances
