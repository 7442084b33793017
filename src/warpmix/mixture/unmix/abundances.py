"""How much of each pure spectrum a pixel holds, with its brightness free."""

from typing import NamedTuple, Self

import numpy as np

from warpmix.mixture.unmix.least_squares import non_negative_amounts

# Brightness is never taken for steadier than this, so that the prior cannot become a hard constraint.
LEAST_VARIATION = 0.01


class BrightnessPrior(NamedTuple):
    """spectrum = c @ endmembers + misfit, with c ≥ 0 and the brightness Σc drawn from N(`mean`, τ²).

    The posterior mode minimises |spectrum - c @ endmembers|² + `weight`² (Σc - `mean`)², where `weight` is
    the misfit's deviation over τ. Where spectra fit well, brightness is quite free. Where they do not, the
    prior keeps a dark material, such as water, from standing for a dim patch of another.
    """

    mean: float
    weight: float

    @classmethod
    def estimate(cls, spectra: np.ndarray, weights: np.ndarray, endmembers: np.ndarray) -> Self:
        """From a fit without any prior. The misfit is what stands above white noise, which averages out,
        plus the noise of one direction. `spectra` have few dimensions, and `weights` sum to 1."""
        amounts = non_negative_amounts(spectra, endmembers)
        residual = np.sqrt(weights)[:, None] * (spectra - amounts @ endmembers)
        powers = np.linalg.eigvalsh(residual.T @ residual).clip(0)
        noise = np.median(powers)
        misfit = np.sqrt(noise + np.maximum(powers - noise, 0).sum())
        brightness = amounts.sum(axis=1)
        mean = float(weights @ brightness)
        deviation = np.sqrt(weights @ np.square(brightness - mean))
        return cls(mean, float(misfit / max(deviation, LEAST_VARIATION * mean, np.finfo(float).tiny ** 0.5)))

    def amounts(self, spectra: np.ndarray, endmembers: np.ndarray) -> np.ndarray:
        """The posterior mode c (pixel, component)."""
        return non_negative_amounts(
            np.column_stack([spectra, np.full(len(spectra), self.weight * self.mean)]),
            np.column_stack([endmembers, np.full(len(endmembers), self.weight)]),
        )


def shares_of(amounts: np.ndarray) -> np.ndarray:
    """`amounts` (pixel, component) over their sum; equal shares where there is nothing at all."""
    total = amounts.sum(axis=1, keepdims=True)
    return np.divide(amounts, total, out=np.full_like(amounts, 1 / amounts.shape[1]), where=total > 0)
