"""The one EM loop, for every covariance structure and every model of the proportions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from warpmix.mixture.model.covariances import Structure
from warpmix.mixture.model.expectation import Pixels
from warpmix.mixture.model.gaussians import Gaussians, Moments
from warpmix.mixture.proportions.logistic import Logistic
from warpmix.mixture.proportions.neighbours import Neighbours
from warpmix.mixture.proportions.prior import Constant, Prior, Proportions
from warpmix.mixture.proportions.quadtree import Quadtree

PROPORTIONS: dict[str, type[Proportions]] = {
    "constant": Constant,
    "quadtree": Quadtree,
    "logistic": Logistic,
    "neighbours": Neighbours,
}


# The rounds within an M step stop at this gain, even when the fit's own tolerance is 0.
FINEST_GAIN = 1e-10


class DegenerateFitError(ArithmeticError):
    """A class has too few pixels to determine its parameters."""


class Start(NamedTuple):
    """What an M step needs; with `gaussians` and `prior` it continues a fit of the same model."""

    posterior: np.ndarray
    moments: Moments
    gaussians: Gaussians | None = None
    prior: Prior | None = None


class Fit(NamedTuple):
    posterior: np.ndarray
    moments: Moments
    gaussians: Gaussians
    prior: Prior
    log_likelihood: float
    n_iter: int
    converged: bool

    @property
    def penalised(self) -> float:
        """What EM raises: the log-likelihood less the prior's cost, λ₀ |P| (K - 1) for a quadtree."""
        return self.log_likelihood - self.prior.cost


@dataclass(frozen=True)
class Model:
    """s(S | x) = Σ_k π_k(x) N(μ_k, Σ_k)(S), on one map."""

    pixels: Pixels
    structure: Structure
    proportions: Proportions
    floor: float
    """The least eigenvalue of a covariance."""

    def fit(self, start: Start | Fit, max_iter: int, tol: float, *, frozen: bool = False) -> Fit:
        """M and E steps, until one changes the penalised log-likelihood by less than `tol` a pixel.

        With `frozen`, the start's Gaussians are kept and only the proportions are fitted.
        """
        pixels = self.pixels
        structure = self.structure
        posterior, moments, gaussians, prior = start[:4]
        before = -np.inf
        for n_iter in range(1, max_iter + 1):
            if gaussians is None or not frozen:
                if moments.counts.min() < structure.least_count(pixels.d) - 0.5:
                    raise DegenerateFitError
                gaussians = structure.maximise(moments, self.floor, gaussians, max(tol, FINEST_GAIN))
            prior = self.proportions.update(posterior, moments.counts, prior)
            posterior, moments, log_likelihood = pixels.expect(
                gaussians, prior.weights, structure.is_diagonal
            )
            if not np.isfinite(log_likelihood):
                raise DegenerateFitError
            converged = abs(log_likelihood - prior.cost - before) < tol * pixels.count
            fit = Fit(posterior, moments, gaussians, prior, log_likelihood, n_iter, converged)
            if converged:
                break
            before = fit.penalised
        return fit

    def decode(self, gaussians: Gaussians, max_iter: int, tol: float) -> Fit:
        """The proportions and posteriors that go with given Gaussians, from equal proportions."""
        k = len(gaussians.means)
        posterior, moments, _ = self.pixels.expect(gaussians, np.full((k, 1, 1), 1 / k, np.float32))
        return self.fit(Start(posterior, moments, gaussians), max_iter, tol, frozen=True)
