"""Clustering and classification as scikit-learn estimators, on images (image, y, x[, channel])."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from warpmix.errors import InputError
from warpmix.parallel import serial_blas
from warpmix.settings.base import Method
from warpmix.settings.images import ImageSettings
from warpmix.warp.layout import checked, grey
from warpmix.warp.learning.centres import Centres
from warpmix.warp.learning.clustering import fit_clusters
from warpmix.warp.learning.published_classifiers import RULES
from warpmix.warp.learning.thumbnails import fill_gaps, thumbnails


class _OnImages(BaseEstimator):
    image_shape_: tuple[int, ...]

    def _thumbnails(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        images = checked(X)
        if images.shape[1:] != self.image_shape_:
            raise InputError(
                f"fitted on images of shape {self.image_shape_}, not {images.shape[1:]}; resize them"
            )
        return thumbnails(images)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        return tags


class WarpKMeans(ClusterMixin, TransformerMixin, _OnImages):
    """k-means under the warping distance, with templates as centres.

    `matching` and `template` are dictionaries with the keys of the config's sections of those names.

    Attributes:
        labels_: each image's cluster, from 0 by falling size.
        cluster_centers_: the clusters' templates, in the images' size and units.
        inertia_: the sum of the images' distances to their centres.
        result_: all of this as a Dataset, like one group of `clusters.nc`, where clusters count from 1.
    """

    centres_: Centres

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        method: str = "default",
        matching: dict | None = None,
        template: dict | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.matching = matching
        self.template = template
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        if not isinstance(self.n_clusters, Integral):
            raise InputError(f"n_clusters must be a whole number, not {self.n_clusters!r}")
        settings = ImageSettings.parse(
            {"method": self.method, "matching": self.matching or {}, "template": self.template or {}}
        )
        self.result_, self.centres_ = fit_clusters(
            X, int(self.n_clusters), settings.matching, settings.template, _seed(self.random_state)
        )
        self.labels_ = self.result_["membership"].values - 1
        self.cluster_centers_ = self.result_["centre"].values
        self.inertia_ = float(self.result_["distance"].sum())
        self.image_shape_ = self.cluster_centers_.shape[1:]
        return self

    @serial_blas()
    def transform(self, X: Any) -> np.ndarray:
        """(image, cluster): the warping distance to each centre."""
        images = grey(self._thumbnails(X))
        return self.centres_.distances(images)

    def predict(self, X: Any) -> np.ndarray:
        return self.transform(X).argmin(axis=1)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the sum of the distances to the nearest centres."""
        return -float(self.transform(X).min(axis=1).sum())


class WarpClassifier(ClassifierMixin, _OnImages):
    """A classifier for images, which needs few of each class. Labels may be of any sortable type.

    `method="paper"` is the published rule: the nearest of two templates a class, in the warping distance.
    """

    def __init__(self, *, method: str = "default", random_state: int | None = 0) -> None:
        self.method = method
        self.random_state = random_state

    @serial_blas()
    def fit(self, X: Any, y: Any) -> Self:
        train = RULES[
            "warping_clustered" if Method.parse({"method": self.method}).method == "paper" else "warpmix"
        ]
        images, labels = checked(X), np.asarray(y)
        if labels.shape != (len(images),):
            raise InputError(f"{len(images)} images have labels of shape {labels.shape}; give one for each")
        if np.any(labels != labels) or None in labels:
            raise InputError("some labels are missing (NaN or None); leave those images out")
        names, classes = np.unique(labels, return_inverse=True)
        if len(names) < 2:
            raise InputError("every image has the same label; a classifier needs two or more classes")
        self.rule_ = train(fill_gaps(thumbnails(images)), classes, _seed(self.random_state))
        self.classes_, self.image_shape_ = names, images.shape[1:]
        return self

    def predict(self, X: Any) -> np.ndarray:
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    @available_if(lambda self: self.method == "default")
    def predict_proba(self, X: Any) -> np.ndarray:
        """(image, class), in the order of `classes_`."""
        return softmax(self._scores(X).astype(float), axis=1)

    @serial_blas()
    def _scores(self, X: Any) -> np.ndarray:
        images = fill_gaps(self._thumbnails(X))
        return self.rule_.scores(images)


def _seed(random_state: Any) -> int:
    """A whole number as it is; otherwise a draw from None or from a generator, as scikit-learn allows."""
    if isinstance(random_state, Integral):
        return Method.parse({"seed": int(random_state)}).seed
    return int(np.random.default_rng(random_state).integers(2**31))
