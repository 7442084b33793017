"""The default's number of classes and structure, read from how the likelihood rises with K.

Real materials are not Gaussian and fade into each other, so every further Gaussian gains something, and
a penalty on the dimension takes the top of any range. Slicing such a continuum gains a steady amount
each time that K doubles. Separate materials gain much more, and their end is an elbow.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import xarray as xr

from warpmix.mixture.expectation import Pixels
from warpmix.mixture.smoothing import steps
from warpmix.settings.cubes import LOOK_AHEAD

EQUAL_COVARIANCES = ("EII", "EEI", "EEE")
ELBOW_RATIO = 4.0
# Gains are in nats a pixel, and rates are gains for each unit of ln K.
MISFIT_RATE = 0.5
ONE_BIT = np.log(2)
# The large models are read at this K at most, so that a wider range changes nothing.
REFERENCE_K = 20
EXPLAINED_SHARE = 0.9
FEWEST_OBSERVATIONS = 50


class Elbow(NamedTuple):
    k: int
    reason: str
    gains: np.ndarray
    """What K = 1, 2, ... gains over the K before."""
    allowed: xr.DataArray
    """Which structures may draw the map of each K."""


def find_elbow(
    table: xr.Dataset, ranking: xr.DataArray, pixels: Pixels, count_materials: Callable[[xr.DataArray], int]
) -> Elbow:
    """`table` holds the sweep's scores and `ranking` their BIC, for K = 1, 2, ...

    `count_materials` looks at the map of the best cell in a part of `ranking`.
    """
    equal = ranking["structure"].isin(EQUAL_COVARIANCES)
    equal |= ~equal.any()
    # A class must help both with and without a covariance of its own: either alone can be fooled.
    curves = np.fmax.accumulate([_best(-ranking.where(among)) for among in (equal, True)], 1) / pixels.count
    gains = np.append(0, np.diff(curves).min(0))
    reference = min(len(gains), REFERENCE_K)
    misfits = _rate(curves, reference // 2, reference) > MISFIT_RATE
    tied = ranking.where(equal)
    allowed = _plainest(tied, pixels.count) if misfits else ranking.notnull()

    k = _last_elbow(curves, reference, _class_cost(pixels.d, pixels.count))
    if k > 1:
        bend, k = k, count_materials(tied.sel(k=[k]))
        reason = (
            f"The likelihood has an elbow at {bend} classes: the last gains {gains[bend - 1]:.2g} nats a "
            f"pixel, and the next {LOOK_AHEAD} gain {gains[bend : bend + LOOK_AHEAD].mean():.2g} each."
        )
        if k < bend:
            reason += (
                f" Only {k} are materials; the rest hold the mixed pixels between them, or next to none."
            )
    elif misfits:
        k, reason = _summary(
            curves[0, :reference], _best(table["explained"].where(equal))[:reference], pixels
        )
    else:
        reason = "No further class gains more than chance would."
    if misfits:
        reason += " The classes share a covariance, as free ones would follow the gradual changes instead."
    return Elbow(k, reason, gains, allowed)


def _best(values: xr.DataArray) -> np.ndarray:
    """The largest for each K; NaN if every fit failed."""
    return np.fmax.reduce(values.values.reshape(len(values), -1), axis=1)


def _rate(curves: np.ndarray, low: int, high: int) -> float:
    """The lesser of the curves' rises from K = `low` to `high`, for each unit of ln K."""
    return (curves[:, high - 1] - curves[:, low - 1]).min() / np.log(high / low)


def _class_cost(d: int, n: float) -> float:
    """BIC's charge for a mean and a proportion, for each of `n` observations."""
    return (d + 1) * np.log(n) / 2 / n


def _last_elbow(curves: np.ndarray, reference: int, cost: float) -> int:
    """The largest K that gains more than `cost`, and at a far higher rate than the later ones; else 1."""
    for k in range(curves.shape[1] - LOOK_AHEAD, 1, -1):
        later = max(_rate(curves, k, end) for end in (k + LOOK_AHEAD, max(k + LOOK_AHEAD, reference)))
        if _rate(curves, k - 1, k) > max(ELBOW_RATIO * later, cost * k):
            return k
    return 1


def _summary(curve: np.ndarray, explained: np.ndarray, pixels: Pixels) -> tuple[int, str]:
    """Without an elbow: enough classes to explain most of what can be, if the map is large enough for them."""
    enough = 1 + int(np.argmax(explained >= EXPLAINED_SHARE * np.nanmax(explained)))
    n = _independent_pixels(pixels, explained[enough - 1])
    supported = 1 + int(np.argmax(curve - _class_cost(pixels.d, n) * np.arange(len(curve))))
    reason = "The spectra change gradually, so the number of classes is a matter of detail. "
    if supported < enough:
        reason += f"The map holds about {n:.0f} independent pixels, which support {supported}."
    else:
        reason += f"{enough} explain {EXPLAINED_SHARE:.0%} of the variance that {len(explained)} would."
    return min(enough, supported), reason


def _independent_pixels(pixels: Pixels, explained: float) -> float:
    """N ((1 - ρ) / (1 + ρ))², where ρ correlates what the classes leave unexplained in neighbours."""
    features = pixels.scaled_map()
    differences = steps(features, pixels.valid)
    unshared = np.square(differences).sum(dtype=float) / 2 / max(1, len(differences))
    left = (1 - explained) * np.square(features).sum(dtype=float) / pixels.count
    rho = 1 - unshared / left if 0 < unshared < left else 0
    return max(pixels.count * ((1 - rho) / (1 + rho)) ** 2, FEWEST_OBSERVATIONS)


def _plainest(ranking: xr.DataArray, n_pixels: int) -> xr.DataArray:
    """For each K, the spherical fits if they are within a bit a pixel of the best; else all that are ranked."""
    close = ranking <= ranking.min(["structure", "penalty"]) + ONE_BIT * n_pixels
    spherical = close & (ranking["structure"] == "EII")
    return spherical | (close & ~spherical.any(["structure", "penalty"]))
