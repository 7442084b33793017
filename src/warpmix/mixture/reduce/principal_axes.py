"""The directions in which spectra vary by more than their noise."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr
from scipy.fft import dctn, idct
from scipy.linalg import eigh, eigvalsh

from warpmix.mixture.smoothing import blocks_with_margins, blur

# Axes that are looked for; the features are made of those that stand above the noise.
CANDIDATES = 32
# With more bands the covariance is never formed, so that time and memory stay linear in their number.
MOST_BANDS = 1024
POWER_STEPS = 3
# A map with fewer pixels is not smoothed; on one with more, local means are taken at every other pixel.
SMALL_MAP = 100
LARGE_MAP = 2**17


@dataclass(frozen=True)
class Spread:
    """The spectra about their mean, in units of their noise. `gains` (y, x) scale them, and are 0 in holes.

    With `spatial` they are 3 x 3 local means, in which a faint region stands out further, weighted so
    that white noise keeps its variance.
    """

    spectra: xr.Variable
    gains: np.ndarray
    mean: np.ndarray
    noise: np.ndarray
    spatial: bool

    @cached_property
    def n_pixels(self) -> int:
        return int(np.count_nonzero(self.gains))

    @property
    def passes(self) -> int:
        return int(self.spatial and self.n_pixels > SMALL_MAP)

    @cached_property
    def chosen(self) -> np.ndarray:
        """The pixels (y, x) that are sampled."""
        chosen = self.gains > 0
        if self.passes and self.n_pixels > LARGE_MAP:
            chosen[1::2] = chosen[:, 1::2] = False
        return chosen if chosen.any() else self.gains > 0

    def samples(self) -> Iterator[np.ndarray]:
        """Blocks (sample, band), scaled so that the sum of their `block.T @ block` is the covariance."""
        present = (self.gains > 0).astype(np.float32)
        variances = blur(present, self.passes, centre=4) * np.float32(self.chosen.sum())
        for wide, own, block in blocks_with_margins(self.spectra):
            block = block * self.gains[wide, :, None]
            block -= self.mean.astype(np.float32)
            block /= self.noise.astype(np.float32)
            block[self.gains[wide] == 0] = 0
            chosen = self.chosen[wide][own]
            sums = blur(block, self.passes)[own][chosen]
            sums /= np.sqrt(variances[wide][own][chosen])[:, None]
            yield sums

    def noise_edge(self, size: int) -> float:
        """The largest eigenvalue that unit white noise gives in `size` dimensions, with a margin for chance.

        For n independent samples this is Marchenko and Pastur's edge, (1 + √(size / n))². Local means are
        correlated, with a power spectrum P, and the edge is the least of 1 / m + E[P / (1 - m P size / n)]
        over m (Silverstein and Choi).
        """
        n_samples = int(self.chosen.sum())
        frequencies = (np.arange(16) + 0.5) * np.pi / 16
        if not self.passes:
            line = np.ones_like(frequencies)
        elif n_samples < self.n_pixels:
            line = 1 + np.cos(frequencies) / 3  # Windows two pixels apart have a correlation of 1/6.
        else:
            line = 2 / 3 * (1 + np.cos(frequencies)) ** 2  # The power of the window (1, 2, 1) / √6.
        power = np.outer(line, line).ravel()
        ratio = size / n_samples
        m = np.geomspace(1e-3, 0.999, 400)[:, None] / (ratio * power.max())
        edge = (1 / m + power / (1 - ratio * power * m)).mean(1).min()
        n_independent = n_samples / np.mean(power**2)
        return edge * (1.01 + 2 * n_independent ** (-2 / 3))  # Tracy and Widom's scale is n^(-2/3).


def principal_axes(spread: Spread, least: int) -> tuple[np.ndarray, int]:
    """At least `least` orthonormal axes (band, axis), leading first, and how many stand above the noise."""
    n_bands = len(spread.mean)
    wanted = min(n_bands, max(least, CANDIDATES))
    if n_bands > MOST_BANDS:
        size = n_bands
        basis = _cosines(n_bands, wanted)
        for _ in range(POWER_STEPS):
            product = sum(block.T @ (block @ basis.astype(np.float32)) for block in spread.samples())
            basis = np.linalg.qr(np.asarray(product, float))[0]
        covariance = _covariance(block @ basis for block in spread.samples())
    else:
        covariance = dctn(_covariance(spread.samples()), norm="ortho")
        size = _useful_frequencies(covariance, spread, wanted) if spread.spatial else n_bands
        basis = _cosines(n_bands, size)
        covariance = covariance[:size, :size]
    values, axes = eigh(covariance, subset_by_index=(len(covariance) - wanted, len(covariance) - 1))
    return basis @ axes[:, ::-1], int(np.sum(values > spread.noise_edge(size)))


def _covariance(blocks: Iterator[np.ndarray]) -> np.ndarray:
    precise = (block.astype(float) for block in blocks)
    return np.asarray(sum(block.T @ block for block in precise))


def _cosines(n_bands: int, size: int) -> np.ndarray:
    """The slowest cosines along the spectrum (band, cosine)."""
    return idct(np.eye(n_bands, size), axis=0, norm="ortho")


def _useful_frequencies(covariance: np.ndarray, spread: Spread, least: int) -> int:
    """The number of cosines to keep: it is halved while those that are left out hold only noise."""
    size = len(covariance)
    while (half := size // 2) >= least:
        rest = len(covariance) - half
        largest = eigvalsh(covariance[half:, half:], subset_by_index=(rest - 1, rest - 1))[0]
        if largest > spread.noise_edge(rest):
            break
        size = half
    return size
