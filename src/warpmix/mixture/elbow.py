"""The default's number of classes and structure, read from how the likelihood rises with K.

Real materials are not Gaussian and fade into each other, so every further Gaussian gains something, and
a penalty on the dimension takes the top of any range. Slicing such a continuum gains a steady amount
each time that K doubles. Separate materials gain much more, and their end is an elbow.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr

from warpmix.mixture.expectation import Pixels
from warpmix.mixture.materials import Census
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
FEWEST_OBSERVATIONS = 100
PIXELS_FOR_A_CLASS = 4


class Elbow(NamedTuple):
    k: int
    reason: str
    gains: np.ndarray
    """What K = 1, 2, ... gains over the K before."""
    misfits: bool
    """No mixture of a few Gaussians describes the features."""
    allowed: xr.DataArray
    """Which cells may draw the map of each K."""


def find_elbow(
    table: xr.Dataset, ranking: xr.DataArray, pixels: Pixels, census_of: Callable[[xr.DataArray], Census]
) -> Elbow:
    """`table` holds the sweep's scores and `ranking` their BIC, for K = 1, 2, ...

    `census_of` looks at the map of the best cell in a part of `ranking`.
    """
    equal = ranking["structure"].isin(EQUAL_COVARIANCES)
    tied = ranking.where(equal | ~equal.any())
    # A class must help both with and without a covariance of its own: either alone can be fooled.
    curves = np.fmax.accumulate([_best(-tied), _best(-ranking)], axis=1) / pixels.count
    gains = np.append(0, np.diff(curves).min(0))
    most = max(2, pixels.count // PIXELS_FOR_A_CLASS)
    reference = min(len(gains), REFERENCE_K, most)
    misfits = _rate(curves, reference // 2, reference) > MISFIT_RATE
    explained = _best(table["explained"].where(tied.notnull()))

    for bend in _bends(curves, reference, most, _class_cost(pixels.d, pixels.count)):
        k, is_sliced = census_of(tied.sel(k=[bend]))
        if not is_sliced or (
            not misfits and _supported(curves[0, :bend], explained[bend - 1], pixels) == bend
        ):
            reason = (
                f"The likelihood has an elbow at {bend} classes: the last gains {gains[bend - 1]:.2g} nats a "
                f"pixel, and the next {LOOK_AHEAD} gain {gains[bend : bend + LOOK_AHEAD].mean():.2g} each."
            )
            reason += f" Those that hold only mixed or stray pixels do not count, which leaves {k}." * (
                k < bend
            )
            misfits |= k < bend
            break
    else:
        k, reason = _summary(np.cumsum(gains[:reference]), explained[:reference], pixels)
        misfits |= k > 1
    return Elbow(k, reason, gains, misfits, _plainest(tied, pixels.count) if misfits else ranking.notnull())


def _best(values: xr.DataArray) -> np.ndarray:
    """The largest for each K; NaN if every fit failed."""
    return np.fmax.reduce(values.values.reshape(len(values), -1), axis=1)


def _rate(curves: np.ndarray, low: int, high: int) -> float:
    """The lesser of the curves' rises from K = `low` to `high`, for each unit of ln K."""
    return (curves[:, high - 1] - curves[:, low - 1]).min() / np.log(high / low)


def _class_cost(d: int, n: float) -> float:
    """BIC's charge for a mean and a proportion, for each of `n` observations."""
    return (d + 1) * np.log(n) / 2 / n


def _bends(curves: np.ndarray, reference: int, most: int, cost: float) -> Iterator[int]:
    """From the top, each K that gains more than `cost`, and at a far higher rate than the later ones."""
    for k in range(min(most, curves.shape[1] - LOOK_AHEAD), 1, -1):
        later = max(_rate(curves, k, end) for end in (k + LOOK_AHEAD, max(k + LOOK_AHEAD, reference)))
        if _rate(curves, k - 1, k) > max(ELBOW_RATIO * later, cost * k):
            yield k


def _summary(curve: np.ndarray, explained: np.ndarray, pixels: Pixels) -> tuple[int, str]:
    """Without an elbow: enough classes to explain most of what can be, if the map can support them."""
    enough = 1 + int(np.argmax(explained >= EXPLAINED_SHARE * np.nanmax(explained)))
    supported = _supported(curve, explained[enough - 1], pixels)
    if min(enough, supported) == 1:
        return 1, "No further class gains more than chance would."
    reason = "The spectra change gradually, so the number of classes is a matter of detail. "
    if supported < enough:
        return supported, f"{reason}Neighbouring pixels are so alike that the map supports only {supported}."
    return enough, f"{reason}{enough} explain {EXPLAINED_SHARE:.0%} of the variance that {len(curve)} would."


def _supported(curve: np.ndarray, explained: float, pixels: Pixels) -> int:
    """BIC's K for N ((1 - ρ) / (1 + ρ))² observations; ρ correlates neighbours' unexplained variation."""
    features = pixels.scaled_map()
    differences = steps(features, pixels.valid)
    unshared = np.square(differences).sum(dtype=float) / 2 / max(1, len(differences))
    left = (1 - explained) * np.square(features).sum(dtype=float) / pixels.count
    rho = 1 - unshared / left if 0 < unshared < left else 0
    n = max(pixels.count * ((1 - rho) / (1 + rho)) ** 2, min(pixels.count, FEWEST_OBSERVATIONS))
    return 1 + int(np.argmax(curve - _class_cost(pixels.d, n) * np.arange(len(curve))))


def _plainest(ranking: xr.DataArray, n_pixels: int) -> xr.DataArray:
    """For each K, the cells within a bit a pixel of the best; only the spherical, if it is among them."""
    close = ranking <= ranking.min(["structure", "penalty"]) + ONE_BIT * n_pixels
    spherical = close & (ranking["structure"] == "EII")
    return spherical | (close & ~spherical.any(["structure", "penalty"]))
