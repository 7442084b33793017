"""Clustering and classification as scikit-learn estimators, on images or volumes."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d

from warpmix.errors import InputError
from warpmix.parallel import serial_blas
from warpmix.settings.images import ImageSettings
from warpmix.warp.layout import checked
from warpmix.warp.learning.clustering import Clusters, fit_clusters
from warpmix.warp.learning.evaluation import train_rule
from warpmix.warp.learning.thumbnails import fill_gaps, thumbnail_shape, thumbnails


class _OnImages(BaseEstimator):
    random_state: int | np.random.RandomState | None

    def _begin_fit(self, X: Any) -> Any:
        """Note the settings and the shape of the images, and return those, checked."""
        is_seed = isinstance(self.random_state, Integral)
        seed: Any = self.random_state if is_seed else check_random_state(self.random_state).randint(2**31)
        given = {key: value for key, value in self.get_params().items() if value is not None}
        images = checked(X)
        self.settings_ = ImageSettings.among({**given, "seed": int(seed)})
        self.image_shape_ = images.shape[1:]
        self._thumbnail_shape = thumbnail_shape(images)
        return images

    def _thumbnails(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        images = checked(X)
        if images.shape[1:] != self.image_shape_:
            raise InputError(
                f"fitted on images of shape {self.image_shape_}, not {images.shape[1:]}; resize them"
            )
        return thumbnails(images, self.settings_.align_on, self._thumbnail_shape)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        return tags


class WarpKMeans(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, _OnImages):
    """k-means under the warping distance, with templates as centres: clusters of shape, not of pose.

    Parameters
    ----------
    n_clusters
        How many clusters to form.
    method
        "default", or "paper" for the model of Bigot, Gadat and Loubes, which takes images as they lie.
    align_on
        The channel that is compared, by number or name. Unset: the first, or the brightness of RGB.
    pose, matching, template
        Dictionaries with the keys of the config's sections of those names. With {"search": False} as the
        pose, a 6 and a 9 are different shapes.
    random_state
        A seed, a `RandomState`, or None for NumPy's global one. It draws the sample of a large set.

    Attributes
    ----------
    labels_
        Each image's cluster, from 0 by falling size.
    cluster_centers_
        The clusters' templates, in the images' size and units.
    inertia_
        The sum of the images' distances to their centres.
    result_
        All of this as a Dataset, like one group of `clusters.nc`, where clusters count from 1.

    Examples
    --------
    >>> y, x = np.indices((32, 32)) - 15.5
    >>> rings = [abs(np.hypot(y, x - shift) - 8) < 2 for shift in (-3, 0, 3)]
    >>> bars = [(abs(y - shift) < 3) & (abs(x) < 9) for shift in (-3, 3)]
    >>> WarpKMeans(2).fit(rings + bars).labels_
    array([0, 0, 0, 1, 1])
    """

    clusters_: Clusters

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        method: str = "default",
        align_on: int | str | None = None,
        pose: dict | None = None,
        matching: dict | None = None,
        template: dict | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.align_on = align_on
        self.pose = pose
        self.matching = matching
        self.template = template
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Form the clusters.

        Parameters
        ----------
        X
            An array (image, y, x[, channel]), or a DataArray (image, [z,] y, x[, channel]) whose coordinates
            give the spacing. NaN marks missing pixels.
        y
            Ignored.

        Returns
        -------
        WarpKMeans
            Itself.
        """
        if not isinstance(self.n_clusters, Integral):
            raise InputError(f"n_clusters must be a whole number, not {self.n_clusters!r}")
        images = self._begin_fit(X)
        self.result_, self.clusters_ = fit_clusters(images, int(self.n_clusters), self.settings_)
        self.labels_ = self.result_["membership"].values - 1
        self.cluster_centers_ = self.result_["centre"].values
        self.inertia_ = float(self.result_["distance"].sum())
        self._n_features_out = len(self.cluster_centers_)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The warping distance (image, cluster) from each of the images `X` to each centre."""
        return self._distances(X)

    def predict(self, X: Any) -> np.ndarray:
        """The cluster of each of the images `X`."""
        return self._distances(X).argmin(axis=1)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the sum of the distances from the images `X` to their nearest centres."""
        return -float(self._distances(X).min(axis=1).sum())

    @serial_blas()
    def _distances(self, X: Any) -> np.ndarray:
        images = self._thumbnails(X)
        return self.clusters_.distances(images).astype(float)


def _is_default(classifier: "WarpClassifier") -> bool:
    return classifier.method == "default"


class WarpClassifier(ClassifierMixin, _OnImages):
    """A classifier for images or volumes, which needs few of each class.

    It learns from the training images whether their angle and hand mean anything: it tells a 6 from a 9,
    and also leaves that lie at any angle.

    Parameters
    ----------
    method
        "default", or "paper" for the rule of Bigot, Gadat and Loubes on 2-D images: the nearest of two
        templates a class, in the warping distance.
    align_on
        The channel whose shapes are compared, by number or name; the intensities of all count. Unset: the
        first, or the brightness of RGB.
    pose
        Limits of the poses that may be removed, such as {"mirror": False}.
    random_state
        A seed, a `RandomState`, or None for NumPy's global one.

    Attributes
    ----------
    classes_
        The labels, sorted.

    Examples
    --------
    >>> y, x = np.indices((32, 32)) - 15.5
    >>> rings = [abs(np.hypot(y, x - shift) - 8) < 2 for shift in (-3, 0, 3, 1)]
    >>> bars = [(abs(y - shift) < 3) & (abs(x) < 9) for shift in (-3, 0, 3, 1)]
    >>> classifier = WarpClassifier().fit(rings[:3] + bars[:3], ["ring"] * 3 + ["bar"] * 3)
    >>> classifier.predict([rings[3], bars[3]]).tolist()
    ['ring', 'bar']
    """

    def __init__(
        self,
        *,
        method: str = "default",
        align_on: int | str | None = None,
        pose: dict | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.method = method
        self.align_on = align_on
        self.pose = pose
        self.random_state = random_state

    @serial_blas()
    def fit(self, X: Any, y: Any) -> Self:
        """Train the classifier.

        Parameters
        ----------
        X
            An array (image, y, x[, channel]), or a DataArray (image, [z,] y, x[, channel]) whose coordinates
            give the spacing. NaN marks missing pixels.
        y
            A label for each image: text, or a whole number.

        Returns
        -------
        WarpClassifier
            Itself.
        """
        images = self._begin_fit(X)
        names, classes = np.unique(_checked_labels(y, len(images)), return_inverse=True)
        if len(names) < 2:
            raise InputError("every image has the same label, of one class; a classifier needs two or more")
        rule = "warpmix" if _is_default(self) else "warping_clustered"
        self.rule_: Any = train_rule(rule, fill_gaps(self._thumbnails(images)), classes, self.settings_)
        self.classes_ = names
        return self

    @serial_blas()
    def predict(self, X: Any) -> np.ndarray:
        """The most probable label of each of the images `X`, even of one that `is_unknown`."""
        images = fill_gaps(self._thumbnails(X))
        return self.classes_[self.rule_.scores(images).argmax(axis=1)]

    @available_if(_is_default)
    @serial_blas()
    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities (image, class) in the order of `classes_`; all equal if it `is_unknown`."""
        images = fill_gaps(self._thumbnails(X))
        return self.rule_.verdict(images).probabilities

    @available_if(_is_default)
    @serial_blas()
    def is_unknown(self, X: Any) -> np.ndarray:
        """Whether each of the images `X` is further from every class than the training images allow."""
        images = fill_gaps(self._thumbnails(X))
        return self.rule_.verdict(images).is_unknown


def _checked_labels(y: Any, count: int) -> np.ndarray:
    if y is None:
        raise InputError("a classifier requires y to be passed, but the target y is None")
    labels = np.asarray(y)
    if labels.shape not in ((count,), (count, 1)):
        raise InputError(f"{count} images have labels of shape {labels.shape}; give one for each")
    labels = column_or_1d(labels, warn=True)
    if np.any(labels != labels) or None in labels:
        raise InputError("some labels are missing (NaN or None); leave those images out")
    if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == labels.round())).all():
        raise InputError("the labels are continuous numbers; give classes, as text or as whole numbers")
    return labels
