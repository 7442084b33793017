"""The default's number of classes and structure, read from how the likelihood rises with K.

Real materials are not Gaussian and fade into each other, so every further Gaussian gains something, and
a penalty on the dimension takes the top of any range. Slicing such a continuum gains a steady amount
each time that K doubles. Separate materials gain much more, and their end is an elbow.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xarray as xr

from warpmix.mixture.model.expectation import Pixels
from warpmix.mixture.select.borders import SHARP
from warpmix.mixture.select.materials import Census
from warpmix.mixture.smoothing import steps
from warpmix.settings.cubes import LOOK_AHEAD

EQUAL_COVARIANCES = ("EII", "EEI", "EEE")
ELBOW_RATIO, KNEE_RATIO = 4.0, 2.0
# Two classes may be only a sample and its background.
LEAST_KNEE = 3
SHARPER = 1.6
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
    tied = ranking.where(equal | ranking.where(equal).isnull().all("structure"))
    # A class must help both with and without a covariance of its own: either alone can be fooled.
    curves = np.fmax.accumulate([_best(-tied), _best(-ranking)], axis=1) / pixels.count
    rise = _Rise(curves, _best(table["explained"].where(tied.notnull())), pixels)
    k, reason, misfits = _choose(rise, lambda k: census_of(tied.sel(k=[k])))
    return Elbow(
        k, reason, rise.gains, misfits, _plainest(tied, pixels.count) if misfits else ranking.notnull()
    )


@dataclass(frozen=True)
class _Rise:
    """How the fits improve with K."""

    curves: np.ndarray
    """The best -BIC / N up to each K, with a common covariance and with any."""
    explained: np.ndarray
    pixels: Pixels

    @property
    def gains(self) -> np.ndarray:
        return np.append(0, np.diff(self.curves).min(0))

    @property
    def most(self) -> int:
        """The largest K that was fitted, and that the pixels can fill."""
        return min(self.curves.shape[1], max(2, self.pixels.count // PIXELS_FOR_A_CLASS))

    @property
    def reference(self) -> int:
        return min(self.most, REFERENCE_K)

    @property
    def misfits(self) -> bool:
        """Whether the large models still gain much."""
        return bool(self.rate(self.reference // 2, self.reference) > MISFIT_RATE)

    def rate(self, low: int, high: int) -> float:
        """The lesser of the curves' rises from K = `low` to `high`, for each unit of ln K."""
        return (self.curves[:, high - 1] - self.curves[:, low - 1]).min() / np.log(high / low)

    def pays(self, k: int) -> bool:
        return self.gains[k - 1] > self._class_cost(self.pixels.count)

    def bends_at(self, k: int) -> bool:
        """Rates span a few K on each side, so that one lucky or unlucky fit makes no elbow."""
        before = min(self.rate(low, k) for low in range(max(1, k - 3), k))
        after = max(self.rate(k, high) for high in (k + LOOK_AHEAD, max(k + LOOK_AHEAD, self.reference)))
        return self.pays(k) and before > ELBOW_RATIO * after

    def drops_after(self, k: int) -> bool:
        """A knee, weaker than an elbow: slices of a gradual change go on gaining as much for each ln K."""
        later = self.gains[k : max(k + LOOK_AHEAD, self.reference)]
        return self.pays(k) and self.gains[k - 1] > KNEE_RATIO * later.max()

    def supported(self, k: int) -> int:
        """`k`, or BIC's choice for N ((1 - ρ) / (1 + ρ))² observations if that is less.

        ρ is the correlation between neighbours of what `k` classes leave unexplained.
        """
        features, count = self.pixels.scaled_map(), self.pixels.count
        differences = steps(features, self.pixels.valid)
        unshared = np.square(differences).sum(dtype=float) / 2 / max(1, len(differences))
        left = (1 - self.explained[k - 1]) * np.square(features).sum(dtype=float) / count
        rho = 1 - unshared / left if 0 < unshared < left else 0
        n = max(count * ((1 - rho) / (1 + rho)) ** 2, min(count, FEWEST_OBSERVATIONS))
        merits = np.cumsum(self.gains - self._class_cost(n))[: max(k, REFERENCE_K)]
        return min(k, 1 + int(merits.argmax()))

    def _class_cost(self, n: float) -> float:
        """BIC's charge for a mean and a proportion, for each of `n` observations."""
        return (self.pixels.d + 1) * np.log(n) / 2 / n


def _choose(rise: _Rise, census_at: Callable[[int], Census]) -> tuple[int, str, bool]:
    """The number of classes, why, and whether the mixture misfits."""
    gains, misfits = rise.gains, rise.misfits
    top = min(len(gains) - LOOK_AHEAD, rise.most)
    beyond = next((k for k in range(top + 1, rise.most + 1) if rise.pays(k)), None)
    if beyond and census_at(beyond)[:2] == (beyond, False):
        return beyond, "There are more distinct materials than the range allows.", misfits
    for bend in filter(rise.bends_at, range(top, 1, -1)):
        k, is_sliced, _ = census_at(bend)
        if is_sliced and (misfits or rise.supported(bend) < bend):
            continue
        reason = (
            f"The likelihood has an elbow at {bend} classes: the last gains {gains[bend - 1]:.2g} nats a "
            f"pixel, and the next {LOOK_AHEAD} gain {gains[bend : bend + LOOK_AHEAD].mean():.2g} each."
        )
        if k < bend:
            reason += f" Classes of mixed or stray pixels do not count, which leaves {k}."
        return k, reason, misfits or k < bend
    for knee in filter(rise.drops_after, range(min(top, rise.reference), LEAST_KNEE - 1, -1)):
        k, _, sharpness = census_at(knee)
        further = (census_at(more).sharpness for more in filter(rise.pays, (knee + 2, knee + 1)))
        if sharpness > SHARP or sharpness > SHARPER * next(further, 1):
            return k, f"{k} classes meet at sharp borders; more would only divide a gradual change.", True
    k, reason = _summary(rise)
    return k, reason, k > 1


def _summary(rise: _Rise) -> tuple[int, str]:
    """Without an elbow: enough classes to explain most of what can be, if the map can support them."""
    explained = rise.explained[: rise.reference]
    enough = 1 + int(np.argmax(explained >= EXPLAINED_SHARE * np.nanmax(explained)))
    k = rise.supported(enough)
    if k == 1:
        return 1, "No further class gains more than chance would."
    reason = "The spectra change gradually, so the number of classes is a matter of detail."
    if k < enough:
        return k, f"{reason} Neighbouring pixels are so alike that the map supports only {k}."
    share = f"{EXPLAINED_SHARE:.0%} of the variance that {rise.reference} would"
    return k, f"{reason} {k} classes explain {share}."


def _best(values: xr.DataArray) -> np.ndarray:
    """The largest for each K; NaN if every fit failed."""
    return np.fmax.reduce(values.values.reshape(len(values), -1), axis=1)


def _plainest(ranking: xr.DataArray, n_pixels: int) -> xr.DataArray:
    """For each K, the cells within a bit a pixel of the best; only the spherical, if it is among them."""
    close = ranking <= ranking.min(["structure", "penalty"]) + ONE_BIT * n_pixels
    spherical = close & (ranking["structure"] == "EII")
    return spherical | (close & ~spherical.any(["structure", "penalty"]))
