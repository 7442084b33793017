"""The classification rules of the paper's Table 1.

Each is trained by `PUBLISHED[name](images, classes, seed)`, on thumbnails without gaps and on classes that
are numbered from 0.
"""

import itertools
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from warpmix.lazy import row_blocks
from warpmix.parallel import map_threads
from warpmix.settings.classification import SVM, Classification, table_1
from warpmix.warp.learning.centres import Centres
from warpmix.warp.learning.clustering import k_means
from warpmix.warp.learning.kernel_ridge import squared_distances
from warpmix.warp.learning.splits import balanced_sample, draw_split


class Trained(Protocol):
    def scores(self, images: np.ndarray) -> np.ndarray:
        """(image, class): the highest wins."""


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
        return -np.minimum.reduceat(self.centres.distances(images[:, 0]), self.first_of_class, axis=1)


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
    settings = table_1(rounds=3)
    images = images[:, 0]
    centres = Centres.for_images(images, settings.matching)
    centres = centres.of_groups(images, classes, settings)
    return NearestTemplate(centres, np.arange(classes.max() + 1))


def train_nearest_cluster(images: np.ndarray, classes: np.ndarray, seed: int) -> NearestTemplate:
    """d after k-means: each class has the templates Z⁽⁴⁾ of two clusters, or of its only image."""
    settings = table_1(rounds=4)
    images = images[:, 0]
    templates = map_threads(
        lambda own: k_means(own, min(2, len(own)), settings, seed).templates,
        (images[classes == c] for c in range(classes.max() + 1)),
    )
    centres = replace(Centres.for_images(images, settings.matching), templates=np.concatenate(templates))
    return NearestTemplate(centres, np.cumsum([0, *map(len, templates[:-1])]))


def train_svm(images: np.ndarray, classes: np.ndarray, seed: int) -> SupportVectors:
    """A one-against-one SVM on the pixels, with a Gaussian kernel; C and γ by cross-validation."""
    from sklearn.svm import SVC

    sample = balanced_sample(classes, SVM.training_images, np.random.default_rng(seed))
    images = images[sample]
    classes = classes[sample]
    distances = _pixel_distances(images, images)
    tuning = classes[: max(SVM.tuning_images, classes.max() + 1)].astype(str)
    folds = [
        draw_split(tuning, fold, Classification(n_splits=SVM.n_folds), seed) for fold in range(SVM.n_folds)
    ]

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

    grid = itertools.product(np.divide(SVM.sharpness, distances.mean() or 1.0), SVM.margins)
    gamma, margin = min(grid, key=lambda setting: mistakes(*setting))
    return SupportVectors(images, gamma, fit(gamma, margin, np.arange(len(images))))


PUBLISHED: dict[str, Callable[[np.ndarray, np.ndarray, int], Trained]] = {
    "naive": train_nearest_mean,
    "svm": train_svm,
    "warping": train_nearest_template,
    "warping_clustered": train_nearest_cluster,
}


def _pixel_distances(images: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Squared, and in a unit set by the references, so that single precision serves any offset and scale."""
    origin = references.mean(axis=0)
    unit = float(np.ptp(references)) or 1.0

    def scaled(some: np.ndarray) -> np.ndarray:
        return ((some - origin) / unit).reshape(len(some), -1)

    others = scaled(references)
    parts = map_threads(
        lambda rows: squared_distances(scaled(images[rows]), others), row_blocks(images.shape)
    )
    return np.concatenate(parts)
