"""The directions in which spectra vary by more than their noise."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.fft import dct, dctn
from scipy.linalg import eigh, eigvalsh

from warpmix.lazy import row_blocks
from warpmix.mixture.smoothing import blocks_with_margins, blur, local_mean, steps

CANDIDATES = 40
LEAST_NOISE = 1e-4
SMALL_MAP = 100
# White noise in the local means of every other pixel has this correlation with the next.
OVERLAP = 1 / 6


class Spread(NamedTuple):
    covariance: np.ndarray
    """Weighted so that white noise keeps its variance."""
    noise: np.ndarray
    """Each band's standard deviation between neighbours."""
    n: int
    correlation: float
    """Of white noise, between neighbours among the `n` samples."""

    def noise_edge(self, size: int) -> float:
        """The largest eigenvalue that unit white noise gives in `size` dimensions, with a margin for chance.

        This is Marchenko and Pastur's edge: (1 + √(size / n))² for independent samples.
        """
        line = 1 + 2 * self.correlation * np.cos(np.linspace(0, np.pi, 17)[:-1] + np.pi / 32)
        power, ratio = np.outer(line, line).ravel(), size / self.n
        m = np.geomspace(1e-3, 0.999, 400)[:, None] / (ratio * power.max())
        edge = (1 / m + power / (1 - ratio * power * m)).mean(1).min()
        return edge * (1.01 + 2 * self.n ** (-2 / 3))


def principal_axes(
    spectra: xr.Variable, centre: np.ndarray, usable: np.ndarray, least: int, spatial: bool
) -> tuple[np.ndarray, int]:
    """At least `least` leading axes (band, axis), and how many of them stand above the noise.

    With `spatial`, three things uncover faint materials: pixels are local means, bands are scaled by their
    noise, and spectral frequencies that hold only noise are left out.
    """
    spread = _spread(spectra, centre, usable, passes=int(spatial and usable.sum() > SMALL_MAP))
    covariance, noise, n, _ = spread
    scale = 1 / noise if spatial else np.full_like(noise, np.mean(noise**2) ** -0.5)
    covariance *= np.outer(scale, scale)
    basis = _useful_cosines(covariance, spread.noise_edge, least) if spatial else np.eye(len(centre))
    size = basis.shape[1]
    wanted = min(size, max(least, min(CANDIDATES, n // 4)))
    values, axes = eigh(basis.T @ covariance @ basis, subset_by_index=(size - wanted, size - 1))
    n_signals = size if size <= least else int(np.sum(values > spread.noise_edge(size)))
    return scale[:, None] * (basis @ axes[:, ::-1]), n_signals


def noise_fraction_axes(scores: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Green's minimum noise fraction: axes of unit noise, by falling variance.

    Noise is what neighbours do not share.
    """
    d = scores.shape[2]
    signal, noise, n_steps = np.zeros((d, d)), np.zeros((d, d)), 0
    mean = scores.mean((0, 1), dtype=float, where=usable[..., None])
    for rows in row_blocks(scores.shape):
        block = scores[rows] - mean
        present, differences = block[usable[rows]], steps(block, usable[rows])
        signal += present.T @ present / usable.sum()
        noise, n_steps = noise + differences.T @ differences / 2, n_steps + len(differences)
    # The ridge bounds the features' range, for single precision, where there is next to no noise.
    ridge = LEAST_NOISE * (signal + np.eye(d))
    return eigh(signal, noise / max(n_steps, 1) + ridge)[1][:, ::-1]


def _spread(spectra: xr.Variable, centre: np.ndarray, usable: np.ndarray, passes: int) -> Spread:
    """Of the pixels, or after one pass of smoothing, of the local means at every other row and column."""
    mask = usable.astype(np.float32)
    weights = blur(mask, passes) ** 2 / np.maximum(blur(mask, passes, centre=4), 1)  # 1 / noise's variance
    if passes:
        weights[1::2] = weights[:, 1::2] = 0
    n = int(np.count_nonzero(weights))
    products, total = np.zeros((len(centre), len(centre))), np.zeros(len(centre))
    roughness, n_steps = np.zeros(len(centre)), 0
    for wide, own, block in blocks_with_margins(spectra):
        block = block - centre
        differences = steps(block[own], usable[wide][own])
        roughness, n_steps = roughness + np.abs(differences).sum(0, dtype=float), n_steps + len(differences)
        chosen = weights[wide][own] > 0
        roots = np.sqrt(weights[wide][own][chosen], dtype=float)
        rows = local_mean(block, usable[wide], passes)[own][chosen] * roots[:, None]
        products += rows.T @ rows
        total += roots @ rows
    covariance = (products - np.outer(total, total) / weights.sum(dtype=float)) / n
    if roughness.any():
        noise = roughness / n_steps * np.sqrt(np.pi) / 2  # For Gaussian noise, E|step| = 2 σ / √π.
    else:
        noise = np.sqrt(np.abs(covariance.diagonal()))
    return Spread(covariance, np.maximum(noise, LEAST_NOISE * noise.max() or 1), n, OVERLAP * passes)


def _useful_cosines(covariance: np.ndarray, noise_edge: Callable[[int], float], least: int) -> np.ndarray:
    """The slow cosines along the spectrum (band, cosine), halved while those left out hold only noise."""
    n_bands = size = len(covariance)
    rotated = dctn(covariance, norm="ortho")
    while (half := size // 2) >= 2 * least:
        rest = n_bands - half
        if eigvalsh(rotated[half:, half:], subset_by_index=(rest - 1, rest - 1))[0] > noise_edge(rest):
            break
        size = half
    return dct(np.eye(n_bands), norm="ortho")[:, :size]
