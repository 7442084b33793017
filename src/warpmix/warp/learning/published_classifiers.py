"""The classification rules of the paper's Table 1, and the default classifier beside them.

Each is trained by `RULES[name](images, classes, seed)`, on thumbnails without gaps, (image, channel, y, x),
and classes numbered from 0.
"""

import itertools
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from warpmix.lazy import row_blocks
from warpmix.parallel import map_threads
from warpmix.settings.classification import Classification
from warpmix.settings.images import ImageSettings
from warpmix.warp.layout import grey
from warpmix.warp.learning.centres import Centres
from warpmix.warp.learning.clustering import k_means
from warpmix.warp.learning.default_classifier import train_blend
from warpmix.warp.learning.kernel_ridge import squared_distances
from warpmix.warp.learning.splits import balanced_sample, draw_split

SVM_MARGINS = (10.0, 100.0, 1.0)  # C. The first of equally good settings wins.
SVM_SHARPNESS = (2.0, 1.0, 0.25, 4.0)  # γ, times the mean squared distance between images.
SVM_TUNING_IMAGES, SVM_TRAINING_IMAGES = 500, 2000


class Trained(Protocol):
    def scores(self, images: np.ndarray) -> np.ndarray:
        """(image, class): the highest wins."""


def published(rounds: int) -> ImageSettings:
    """The paper's settings for digits, with an optimiser that stops early: Table 1 takes 90,000 matches."""
    matching = {"max_steps": 6, "tolerance": 0.05, "recentre": False}
    return ImageSettings.parse(
        {"method": "paper", "matching": matching, "template": {"rounds": rounds, "denoising": "none"}}
    )


@dataclass(frozen=True)
class NearestMean:
    means: np.ndarray

    def scores(self, images: np.ndarray) -> np.ndarray:
        return -_pixel_distances(images, self.means)


@dataclass(frozen=True)
class NearestTemplate:
    centres: Centres
    first_of_class: np.ndarray

    def scores(self, images: np.ndarray) -> np.ndarray:
        return -np.minimum.reduceat(self.centres.distances(grey(images)), self.first_of_class, axis=1)


@dataclass(frozen=True)
class SupportVectors:
    images: np.ndarray
    gamma: float
    machine: Any

    def scores(self, images: np.ndarray) -> np.ndarray:
        winners = self.machine.predict(np.exp(-self.gamma * _pixel_distances(images, self.images)))
        return winners[:, None] == self.machine.classes_


def train_nearest_mean(images: np.ndarray, classes: np.ndarray, seed: int) -> NearestMean:
    """d^naive: the nearest of the classes' plain means."""
    return NearestMean(np.stack([images[classes == c].mean(axis=0) for c in range(classes.max() + 1)]))


def train_nearest_template(images: np.ndarray, classes: np.ndarray, seed: int) -> NearestTemplate:
    """d: the class whose template Z⁽³⁾ is nearest in the warping distance."""
    settings, images = published(rounds=3), grey(images)
    centres = Centres.for_images(images, settings.matching)
    centres = centres.of_groups(images, classes, settings.matching, settings.template)
    return NearestTemplate(centres, np.arange(classes.max() + 1))


def train_nearest_cluster(images: np.ndarray, classes: np.ndarray, seed: int) -> NearestTemplate:
    """d after k-means: each class has the templates Z⁽⁴⁾ of two clusters, or of its only image."""
    settings, images = published(rounds=4), grey(images)
    templates = map_threads(
        lambda own: k_means(own, min(2, len(own)), settings.matching, settings.template, seed).templates,
        (images[classes == c] for c in range(classes.max() + 1)),
    )
    centres = replace(Centres.for_images(images, settings.matching), templates=np.concatenate(templates))
    return NearestTemplate(centres, np.cumsum([0, *map(len, templates[:-1])]))


def train_svm(images: np.ndarray, classes: np.ndarray, seed: int) -> SupportVectors:
    """A one-against-one SVM on the pixels, with a Gaussian kernel; C and γ by five-fold cross-validation."""
    from sklearn.svm import SVC

    sample = balanced_sample(classes, SVM_TRAINING_IMAGES, np.random.default_rng(seed))
    images, classes = images[sample], classes[sample]
    distances = _pixel_distances(images, images)
    tuning = classes[: max(SVM_TUNING_IMAGES, classes.max() + 1)].astype(str)
    folds = [draw_split(tuning, fold, Classification(n_splits=5), seed) for fold in range(5)]

    def kernel(gamma: float, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return np.exp(-gamma * distances[np.ix_(rows, columns)])

    def fit(gamma: float, margin: float, train: np.ndarray) -> Any:
        with warnings.catch_warnings():  # With few images a class, scikit-learn suspects a regression.
            warnings.filterwarnings("ignore", "The number of unique classes")
            return SVC(C=margin, kernel="precomputed").fit(kernel(gamma, train, train), classes[train])

    def mistakes(gamma: float, margin: float) -> int:
        return sum(
            np.sum(fit(gamma, margin, train).predict(kernel(gamma, test, train)) != classes[test])
            for train, test in folds
            if len(test)
        )

    grid = itertools.product(np.divide(SVM_SHARPNESS, distances.mean() or 1.0), SVM_MARGINS)
    gamma, margin = min(grid, key=lambda setting: mistakes(*setting))
    return SupportVectors(images, gamma, fit(gamma, margin, np.arange(len(images))))


RULES: dict[str, Callable[[np.ndarray, np.ndarray, int], Trained]] = {
    "naive": train_nearest_mean,
    "svm": train_svm,
    "warping": train_nearest_template,
    "warping_clustered": train_nearest_cluster,
    "warpmix": train_blend,
}


def _pixel_distances(images: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Squared, and in a unit set by the references, so that single precision serves any offset and scale."""
    origin, unit = references.mean(axis=0), float(np.ptp(references)) or 1.0

    def scaled(some: np.ndarray) -> np.ndarray:
        return ((some - origin) / unit).reshape(len(some), -1)

    others = scaled(references)
    parts = map_threads(
        lambda rows: squared_distances(scaled(images[rows]), others), row_blocks(images.shape)
    )
    return np.concatenate(parts)
