"""The seam between the optimiser and the images.

Near the present warp, a metric is Σ weight · (target - moving∘Φ)². That gives each pixel a value, a force
and a stiffness, and the optimiser knows nothing else of it.
"""

from typing import NamedTuple

import numpy as np

from warpmix._jit.kernel import kernel
from warpmix.warp.deformation.grids import Lattice
from warpmix.warp.matching.local import fit_windows
from warpmix.warp.matching.squares import Light, Line, measure_noise, regress, relight, steepness, weigh


class Metric(NamedTuple):
    """How two images are compared at one level: by local correlation, or else by squared differences."""

    is_local: bool
    windows: Lattice
    fit_intensity: bool
    robust: bool
    light: Light


class Comparison(NamedTuple):
    target: np.ndarray
    """What the warped image should be, in its own intensities."""
    weights: np.ndarray
    noise: float
    """The variance of a difference of weight 1 that no warp could remove."""
    variance: float
    """The variance by which the next robust weights judge a difference; infinite at first."""
    line: Line
    locally_unexplained: float
    """Of local correlation; NaN for squared differences."""


@kernel
def first_comparison(fixed: np.ndarray) -> Comparison:
    """Before anything is known, the target is the fixed image."""
    return Comparison(fixed, fixed, 0.0, np.inf, Line(1.0, 0.0, 1.0), np.nan)


@kernel
def compare(
    metric: Metric, fixed: np.ndarray, warped: np.ndarray, inside: np.ndarray, last: Comparison
) -> Comparison:
    """Refit the intensities to `warped`, the moving image and its derivatives at Φ, where it is `inside`."""
    values = warped[0]
    if metric.is_local:
        fit = fit_windows(fixed, values, inside, metric.windows)
        return Comparison(fit.target, fit.weights, 1.0, np.inf, last.line, fit.unexplained)
    steep = steepness(warped)
    counts = inside if metric.robust else np.ones(len(fixed), np.bool_)
    for _ in range(2 if metric.robust and last.variance == np.inf else 1):  # Weights need a variance.
        weights = weigh(last.target, values, steep, counts, np.float32(last.variance))
        line = regress(fixed, values, weights) if metric.fit_intensity else last.line
        target = relight(fixed, values, weights, line, metric.light) if metric.fit_intensity else fixed
        noise = measure_noise(target, values, steep, weights)
        variance = noise.overall if metric.robust else np.inf
        last = Comparison(target, weights, noise.flat, variance, line, np.nan)
    return last
