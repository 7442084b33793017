"""One spatialised mixture, as a scikit-learn estimator."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from warpmix.errors import InputError
from warpmix.mixture.model.covariances import Structure
from warpmix.mixture.model.em import DegenerateFitError, Fit, Model, Start
from warpmix.mixture.model.expectation import Pixels
from warpmix.mixture.model.gaussians import Gaussians
from warpmix.mixture.model.starts import Starts, pilot_run
from warpmix.mixture.select.maps import label_map
from warpmix.mixture.select.sweep import model_for, scores
from warpmix.parallel import serial_blas
from warpmix.settings.cubes import CubeSettings, Sweep, seed_from

_DEFAULT = Sweep()


class SpatialMixture(ClusterMixin, BaseEstimator):
    """One spatialised Gaussian mixture, s(S | x) = Σ_k π_k(x) N(μ_k, Σ_k)(S), fitted by EM.

    It takes a map of features (y, x, d) with NaN in holes, or a table (sample, d), which is one row of a
    map. Labels count from 0, as in scikit-learn, and are -1 in holes. For a cube of spectra, use `segment`.

    Parameters
    ----------
    n_classes : int
        The number of Gaussians, K.
    structure : str
        One of the 14 covariance structures, from "EII" to "VVV": whether volume, shape and basis are equal
        across classes (E), variable (V) or the identity (I).
    proportions : {"neighbours", "constant", "quadtree", "logistic"}
        How π_k(x) varies over the map.
    penalty : float, optional
        A tree's λ₀ (by default 1), or the Potts strength of "neighbours" (by default estimated).
    max_depth : int, optional
        The most times that a tree may halve the map.
    common_means : bool
        Give all classes one mean.
    known : dict, optional
        Fixed values of "means", "volume", "shape" or "basis", each for all classes or for each. They
        override that letter of `structure`.
    init : array (y, x), optional
        Labels to start from.
    max_iter : int
        The most EM steps.
    tol : float
        EM ends when a step changes the penalised log-likelihood by less than this, per pixel.
    variance_floor : float
        The least eigenvalue of a covariance, over the geometric mean of the features' variances.
    random_state : int, RandomState or None
        Draws the pixels from which the start is found, on a map of more than 32,768.

    Attributes
    ----------
    labels_ : array (y, x)
    posterior_, proportions_ : arrays (y, x, class)
    partition_ : array (y, x) or None
        Each pixel's leaf, for a tree.
    means_, covariances_ : arrays (class, d) and (class, d, d)
    log_likelihood_ : float
        A sum over the pixels.
    dimension_, n_leaves_, n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> import numpy as np
    >>> features = np.random.default_rng(0).normal(size=(20, 30, 2))
    >>> features[:, 10:] += 3
    >>> mixture = SpatialMixture(2).fit(features)
    >>> sorted(np.bincount(mixture.labels_.ravel()).tolist())
    [200, 400]
    """

    def __init__(
        self,
        n_classes: int = 1,
        *,
        structure: str = "VVV",
        proportions: str = _DEFAULT.proportions,
        penalty: float | None = None,
        max_depth: int | None = _DEFAULT.max_depth,
        common_means: bool = False,
        known: Mapping[str, ArrayLike] | None = None,
        init: ArrayLike | None = None,
        max_iter: int = _DEFAULT.max_iter,
        tol: float = _DEFAULT.tol,
        variance_floor: float = _DEFAULT.variance_floor,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_classes = n_classes
        self.structure = structure
        self.proportions = proportions
        self.penalty = penalty
        self.max_depth = max_depth
        self.common_means = common_means
        self.known = known
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.variance_floor = variance_floor
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        return tags

    @serial_blas()
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Fit the Gaussians and the proportions to the features `X`; `y` is ignored."""
        model = self._model(X, is_fit=True)
        try:
            fit = model.fit(self._start(model), self.max_iter, self.tol)
        except DegenerateFitError:
            raise InputError(
                f"the features do not support {self.n_classes} classes of structure {self.structure}: one "
                "class is left with too few pixels; lower n_classes, or use a simpler structure such as EEE"
            ) from None
        self._gaussians = fit.gaussians
        self.means_ = np.array(fit.gaussians.means)
        self.covariances_ = fit.gaussians.covariances
        self.labels_ = _like(X, label_map(fit.posterior).astype(int) - 1)
        self.posterior_ = _like(X, _per_pixel(fit.posterior, model))
        self.proportions_ = _like(X, _per_pixel(fit.prior.weights, model))
        self.partition_ = None if fit.prior.partition is None else _like(X, fit.prior.partition)
        self.log_likelihood_ = fit.log_likelihood
        self.dimension_ = scores(model, fit)["dimension"]
        self.n_leaves_ = fit.prior.leaves
        self.n_iter_ = fit.n_iter
        self.converged_ = fit.converged
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The labels of another map, whose proportions are fitted under the same Gaussians."""
        return _like(X, label_map(self._decode(X)[1].posterior).astype(int) - 1)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The posterior (y, x, class) that goes with `predict`."""
        model, fit = self._decode(X)
        return _like(X, _per_pixel(fit.posterior, model))

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """The mean log-likelihood of a pixel, with the proportions fitted to `X`."""
        model, fit = self._decode(X)
        return fit.log_likelihood / model.pixels.count

    @serial_blas()
    def _decode(self, X: ArrayLike) -> tuple[Model, Fit]:
        check_is_fitted(self)
        model = self._model(X, is_fit=False)
        return model, model.decode(self._gaussians, self.max_iter, self.tol)

    def _settings(self) -> Sweep:
        """The parameters, checked as a config's would be."""
        shared = ("proportions", "max_depth", "max_iter", "tol", "variance_floor")
        sweep = {name: getattr(self, name) for name in shared}
        sweep["structures"] = [self.structure]
        sweep["penalties"] = None if self.penalty is None else [self.penalty]
        return CubeSettings.parse({"n_classes": self.n_classes, "sweep": sweep}).sweep

    def _features(self, X: Any, is_fit: bool) -> np.ndarray:
        """The map (y, x, d). scikit-learn checks its pixels as a table."""
        shape = X.shape if hasattr(X, "shape") else np.asarray(X).shape
        table = np.asarray(X).reshape(shape[0] * shape[1], shape[2]) if len(shape) == 3 else X
        try:
            table = validate_data(self, table, reset=is_fit, dtype=float, ensure_all_finite=False)
        except ValueError as error:
            lines = str(error).splitlines()  # Those between would print the array.
            raise InputError(
                f"features need the shape (y, x, d): {' '.join(dict.fromkeys([lines[0], lines[-1]]))}"
            ) from None
        if not np.isfinite(table).all(1).any():
            raise InputError("no pixel has finite features; check the map")
        return table.reshape(shape) if len(shape) == 3 else table[None]

    def _model(self, X: ArrayLike, is_fit: bool) -> Model:
        settings = self._settings()
        pixels = Pixels(self._features(X, is_fit))
        model = model_for(pixels, self.structure, np.median(settings.penalty_grid()), settings)
        known = _checked_parts(self.known or {}, self.n_classes, model.pixels.d)
        rules: dict[str, Any] = {"means": "E" if self.common_means else "V"} | dict.fromkeys(known, "K")
        return replace(model, structure=replace(model.structure, known=known, **rules))

    def _start(self, model: Model) -> Start:
        pixels = model.pixels
        k = self.n_classes
        shape = model.pixels.valid.shape
        if self.init is not None:
            if np.atleast_2d(self.init).shape != shape:
                raise InputError(f"init needs the map's shape {shape}, not {np.shape(self.init)}")
            members = (np.asarray(self.init) == np.arange(k)[:, None, None]) & pixels.valid
            posterior = members.astype(np.float32, order="C")
            return Start(posterior, pixels.moments(posterior))
        if "means" in model.structure.known:  # Another start's classes would not be in the means' order.
            spheres = np.full((k, pixels.d), pixels.variance), np.tile(np.eye(pixels.d), (k, 1, 1))
            return Start(*model.decode(Gaussians(model.structure.known["means"], *spheres), 1, self.tol)[:2])
        starts = Starts(pixels, [k], seed_from(self.random_state), self._settings())(k)
        start = pilot_run(replace(model, structure=Structure.named("EEE")), starts, self.tol)
        if start is None:
            raise DegenerateFitError
        return start


def _like(X: Any, values: np.ndarray) -> np.ndarray:
    """A table's results have no axis y."""
    return values[0] if np.asarray(X).ndim == 2 else values


def _per_pixel(values: np.ndarray, model: Model) -> np.ndarray:
    return np.where(model.pixels.valid[..., None], np.moveaxis(values, 0, 2), np.nan)


def _checked_parts(known: Mapping[str, ArrayLike], k: int, d: int) -> dict[str, np.ndarray]:
    """The known parts, with a value for each class."""
    shapes = {"means": (k, d), "volume": (k,), "shape": (k, d), "basis": (k, d, d)}
    values = {}
    for name, value in known.items():
        if name not in shapes:
            raise InputError(f"known has no part {name!r}; the parts are {', '.join(shapes)}")
        if np.shape(value) not in (shapes[name], shapes[name][1:]) or not np.isfinite(value).all():
            raise InputError(f"known {name} must be finite, of shape {shapes[name]} or {shapes[name][1:]}")
        values[name] = np.broadcast_to(np.asarray(value, float), shapes[name])
    if any(np.any(values.get(name, 1) <= 0) for name in ("volume", "shape")):
        raise InputError("a known volume or shape must be positive")
    if "shape" in values and not np.allclose(np.log(values["shape"]).mean(1), 0, atol=1e-6):
        raise InputError("a known shape must have product 1; divide it by its geometric mean")
    if "basis" in values and not np.allclose(values["basis"].mT @ values["basis"], np.eye(d), atol=1e-6):
        raise InputError("a known basis must be orthogonal, with an axis in each column")
    return values
