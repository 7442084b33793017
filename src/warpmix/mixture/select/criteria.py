"""The penalised criterion -ln L + λ₀ |P| (K - 1) + λ₁ dim([μ L D A]^K), and its two constants."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from warpmix.settings.cubes import Selection

# A parameter that fits nothing but noise still gains ½ on average (Wilks).
LEAST_SLOPE = 0.5
FEWEST_LARGE_MODELS = 4
NAMES = {
    "slope": "the slope heuristic",
    "jump": "the dimension jump",
    "bic": "BIC",
    "icl": "ICL",
    "fixed": "the given constants",
}


class Criterion(NamedTuple):
    lambda_0: float
    lambda_1: float
    name: str

    def __call__(self, scores: Mapping[Any, Any]) -> Any:
        """The criterion of one fit's scores, or of a table of them. Lower is better."""
        spatial = scores["proportion_dimension"]
        penalty = self.lambda_0 * spatial + self.lambda_1 * (scores["dimension"] - spatial)
        penalty = penalty + scores["border_cost"]
        return penalty - scores["log_likelihood"] + (self.name == "icl") * scores["entropy"]


def calibrate(table: xr.Dataset, n_pixels: int, settings: Selection) -> tuple[Criterion, xr.Dataset]:
    """The criterion that `settings` asks for, and the evidence for its constants.

    BIC stands in when there are too few fits for a slope or a jump.
    """
    slopes, fitted = slope_heuristic(table)
    constants, dimensions = dimension_path(table["dimension"].values, table["log_likelihood"].values)
    bic = np.log(n_pixels) / 2
    criterion = Criterion(bic, bic, "icl" if settings.criterion == "icl" else "bic")
    if settings.constants:
        criterion = Criterion(*settings.constants, "fixed")
    elif settings.criterion == "slope" and slopes is not None:
        criterion = Criterion(2 * slopes[0], 2 * slopes[1], "slope")
    elif settings.criterion == "jump" and len(constants) > 1:
        doubled = 2 * max(constants[1 + np.diff(dimensions).argmin()], LEAST_SLOPE)
        criterion = Criterion(doubled, doubled, "jump")
    evidence = {
        "slope_fit": (table["dimension"].dims, fitted, {"long_name": "Regression on the large models"}),
        "jump_constant": ("jump", constants, {"long_name": "Penalty for each parameter"}),
        "jump_dimension": ("jump", dimensions, {"long_name": "Dimension selected from this penalty on"}),
        "lambda_0": ((), criterion.lambda_0, {"long_name": "Penalty for a parameter of the proportions"}),
        "lambda_1": ((), criterion.lambda_1, {"long_name": "Penalty for a parameter of the Gaussians"}),
    }
    return criterion, xr.Dataset(evidence)


def large_models(table: xr.Dataset) -> xr.DataArray:
    """The cells that calibrate a penalty: the richest structure that fits, at the upper half of the K."""
    size = table["dimension"] - table["proportion_dimension"]
    fitted = table["k"].where(size.notnull()).max()
    return (size == size.max("structure")) & (table["k"] > fitted / 2)


def slope_heuristic(table: xr.Dataset) -> tuple[np.ndarray | None, np.ndarray]:
    """The slopes of the large models' log-likelihood in their two dimensions, and the fitted values.

    Without a tree the proportions' dimension follows K, and one slope serves both.
    """
    likelihood = table["log_likelihood"].values
    spatial = table["proportion_dimension"].values
    gaussian = table["dimension"].values - spatial
    fitted = np.full(likelihood.shape, np.nan)
    large = large_models(table).values
    if large.sum() < FEWEST_LARGE_MODELS or not np.ptp(gaussian[large]):
        return None, fitted
    has_tree = np.ptp(table["leaves"].values[large]) > 0
    sizes = [spatial[large], gaussian[large]] if has_tree else [spatial[large] + gaussian[large]]
    design = np.column_stack([*(size - size.mean() for size in sizes), np.ones(large.sum())])
    coefficients = robust_regression(design, likelihood[large])
    fitted[large] = design @ coefficients
    return np.maximum(coefficients[[0, -2]], LEAST_SLOPE), fitted


def robust_regression(design: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Huber's regression, by reweighted least squares."""
    roots = np.ones(len(values))
    for _ in range(30):
        coefficients = np.linalg.lstsq(design * roots[:, None], values * roots)[0]
        residuals = np.abs(values - design @ coefficients) + 1e-9
        roots = np.sqrt(np.minimum(1, 2 * np.median(residuals) / residuals))
    return coefficients


def dimension_path(dimensions: np.ndarray, likelihoods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The constants κ, rising from 0, at which argmin -ln L + κ dim changes, and the dimension it takes."""
    dimensions = dimensions[np.isfinite(likelihoods)]
    likelihoods = likelihoods[np.isfinite(likelihoods)]
    current = likelihoods.argmax()
    path = [(0.0, dimensions[current])]
    while len(smaller := np.flatnonzero(dimensions < dimensions[current])):
        slopes = (likelihoods[current] - likelihoods[smaller]) / (dimensions[current] - dimensions[smaller])
        current = smaller[slopes.argmin()]
        path.append((slopes.min(), dimensions[current]))
    constants, selected = np.array(path).T
    return constants, selected
