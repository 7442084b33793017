"""One spatialised mixture, as a scikit-learn estimator."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from warpmix.errors import InputError
from warpmix.mixture.model.covariances import Structure
from warpmix.mixture.model.em import DegenerateFitError, Fit, Model, Start
from warpmix.mixture.model.expectation import Pixels
from warpmix.mixture.model.gaussians import Gaussians
from warpmix.mixture.model.starts import Starts, pilot_run
from warpmix.mixture.select.maps import label_map
from warpmix.mixture.select.sweep import model_for, scores
from warpmix.parallel import serial_blas
from warpmix.settings.cubes import CubeSettings, Sweep

_DEFAULT = Sweep()


class SpatialMixture(ClusterMixin, BaseEstimator):
    """s(S | x) = Σ_k π_k(x) N(μ_k, Σ_k)(S), fitted by EM to features (y, x, d) with NaN in holes.

    `proportions` is `constant`, `quadtree`, `logistic` or `neighbours`. `penalty` is a tree's λ₀ (by
    default 1), or the Potts strength (by default estimated). `known` may fix the `means`, `volume`,
    `shape` and `basis`, each for all classes or for each; it overrides that letter of `structure`.
    `init` is a map of labels to start from. The other parameters are those of the config's `sweep`.

    Labels count from 0, as in scikit-learn, and are -1 in holes. A fit leaves `labels_`, `posterior_` and
    `proportions_` (y, x, class), `partition_` (for a tree), `means_`, `covariances_`, `log_likelihood_`
    (a sum over pixels), `dimension_`, `n_leaves_`, `n_iter_` and `converged_`.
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
        random_state: int = 0,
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

    @serial_blas()
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        model = self._model(X)
        try:
            fit = model.fit(self._start(model), self.max_iter, self.tol)
        except DegenerateFitError:
            raise InputError(
                f"the features do not support {self.n_classes} classes of structure {self.structure}: one is "
                "left with too few pixels; lower n_classes, or use a simpler structure such as EEE"
            ) from None
        self._gaussians, self.n_features_in_ = fit.gaussians, model.pixels.d
        self.means_, self.covariances_ = np.array(fit.gaussians.means), fit.gaussians.covariances
        self.labels_, self.posterior_ = label_map(fit.posterior) - 1, _per_pixel(fit.posterior, model)
        self.proportions_, self.partition_ = _per_pixel(fit.prior.weights, model), fit.prior.partition
        self.log_likelihood_, self.dimension_ = fit.log_likelihood, scores(model, fit)["dimension"]
        self.n_leaves_, self.n_iter_, self.converged_ = fit.prior.leaves, fit.n_iter, fit.converged
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The labels of another map, whose proportions are fitted under the same Gaussians."""
        return label_map(self._decode(X)[1].posterior) - 1

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        model, fit = self._decode(X)
        return _per_pixel(fit.posterior, model)

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """The mean log-likelihood of a pixel, with the proportions fitted to `X`."""
        model, fit = self._decode(X)
        return fit.log_likelihood / model.pixels.count

    @serial_blas()
    def _decode(self, X: ArrayLike) -> tuple[Model, Fit]:
        check_is_fitted(self)
        model = self._model(X)
        if model.pixels.d != self.n_features_in_:
            raise InputError(f"the map has {model.pixels.d} features, and the fit had {self.n_features_in_}")
        return model, model.decode(self._gaussians, self.max_iter, self.tol)

    def _settings(self) -> Sweep:
        """The parameters, checked as a config's would be."""
        shared = ("proportions", "max_depth", "max_iter", "tol", "variance_floor")
        sweep = {name: getattr(self, name) for name in shared}
        sweep |= {
            "structures": [self.structure],
            "penalties": None if self.penalty is None else [self.penalty],
        }
        return CubeSettings.parse(
            {"n_classes": self.n_classes, "seed": self.random_state, "sweep": sweep}
        ).sweep

    def _model(self, X: ArrayLike) -> Model:
        settings, features = self._settings(), np.asarray(X, float)
        if features.ndim != 3 or not features.size:
            raise InputError(f"features need the shape (y, x, d), not {features.shape}; a table is X[None]")
        if not np.isfinite(features).all(2).any():
            raise InputError("no pixel has finite features; check the map")
        model = model_for(Pixels(features), self.structure, np.median(settings.penalty_grid()), settings)
        known = _checked_parts(self.known or {}, self.n_classes, model.pixels.d)
        rules: dict[str, Any] = {"means": "E" if self.common_means else "V"} | dict.fromkeys(known, "K")
        return replace(model, structure=replace(model.structure, known=known, **rules))

    def _start(self, model: Model) -> Start:
        pixels, k, shape = model.pixels, self.n_classes, model.pixels.valid.shape
        if self.init is not None:
            if np.shape(self.init) != shape:
                raise InputError(f"init needs the map's shape {shape}, not {np.shape(self.init)}")
            members = (np.asarray(self.init) == np.arange(k)[:, None, None]) & pixels.valid
            posterior = members.astype(np.float32, order="C")
            return Start(posterior, pixels.moments(posterior))
        if "means" in model.structure.known:  # Another start's classes would not be in the means' order.
            spheres = np.full((k, pixels.d), pixels.variance), np.tile(np.eye(pixels.d), (k, 1, 1))
            return Start(*model.decode(Gaussians(model.structure.known["means"], *spheres), 1, self.tol)[:2])
        starts = Starts(pixels, [k], self.random_state, self._settings())(k)
        start = pilot_run(replace(model, structure=Structure.named("EEE")), starts, self.tol)
        if start is None:
            raise DegenerateFitError
        return start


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
