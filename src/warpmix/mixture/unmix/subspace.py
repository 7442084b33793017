"""The few directions in which a cube's spectra lie, and a weighted sample of its pixels along them."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from warpmix.lazy import row_blocks
from warpmix.mixture.preprocess.corrections import normalise
from warpmix.mixture.smoothing import blocks_with_margins, local_mean

N_DIRECTIONS = 24
N_SPECTRA = 256
SAMPLE_SIZE = 4096
# With fewer bands, the others cannot predict a band, and its noise cannot be told from its signal.
LEAST_BANDS = 48
# Only a band with this many times the median noise counts less. Below that, the estimate is mostly the
# variation of the materials, which weighting would distort.
NOISY_BAND = 3.0
# The leading eigenvalues of white noise, as they are estimated here, lie within this factor of one another.
NOISE_SPREAD = 2.0
# A component that holds less of the variance is taken for a variant of the others, unless a gap follows it.
LEAST_SHARE = 1e-3
CLEAR_GAP = 9.0


class Cloud(NamedTuple):
    """Pixels as `points` (pixel, direction) with `weights` that sum to 1.

    A spectrum is point @ `directions`. The directions are uncorrelated about the origin, by falling `powers`.
    """

    points: np.ndarray
    weights: np.ndarray
    directions: np.ndarray
    powers: np.ndarray

    @property
    def noise(self) -> float:
        """The power of the weakest direction, and no less than the rounding of float32."""
        return float(max(self.powers[-1], 1e-12 * self.powers[0]))

    def leftover(self, n_components: int) -> float:
        """The power of the strongest direction that so many components leave out."""
        if n_components >= len(self.powers):
            return 1e-6 * float(self.powers[-1])
        return max(float(self.powers[n_components]), self.noise)

    def gap(self, n_components: int) -> float:
        """The power of the last direction that is used, over that of the next."""
        return float(self.powers[n_components - 1]) / self.leftover(n_components)

    def count_components(self) -> int:
        """The last direction above the noise that holds a share of the variance, or that a gap follows."""
        mean = self.weights @ self.points
        variance = self.weights @ np.square(self.points - mean).sum(axis=1)
        powers = self.powers[:-1]
        is_signal = powers > NOISE_SPREAD * self.noise
        is_large = powers - self.noise > LEAST_SHARE * variance
        is_apart = powers > CLEAR_GAP * np.maximum(self.powers[1:], self.noise)
        return 1 + int(np.flatnonzero(is_signal & (is_large | is_apart)).max(initial=0))


def sample_cube(spectra: xr.Variable, valid: np.ndarray, seed: int) -> tuple[Cloud, Cloud]:
    """The clouds of the pixels, and of their local means, which have less noise and are mixtures too.

    Directions come from subspace iteration (Halko, Martinsson and Tropp), so time is linear in the number of
    bands. A pixel is drawn in proportion to 1 plus its relative leverage, which keeps rare materials.
    """
    rng = np.random.default_rng(seed)
    n_valid = int(valid.sum())
    first = _some_spectra(spectra, valid & (rng.random(valid.shape) * n_valid < N_SPECTRA))
    noise = _band_noise(first)
    size = min(N_DIRECTIONS, len(noise), n_valid)
    start = rng.normal(size=(len(first), size))
    basis = np.linalg.qr((first / noise).T @ (first / noise @ (first / noise).T @ start)).Q
    for _ in range(2):
        sketch = np.zeros_like(basis)
        loadings = (basis / noise[:, None]).astype(np.float32)
        for rows in row_blocks(spectra.shape):
            block = _valid_spectra(spectra[rows].values, valid[rows])
            sketch += block.T @ (block @ loadings) / noise[:, None]
        moments = basis.T @ sketch / n_valid
        previous = basis
        basis = np.linalg.qr(sketch).Q
    turn = previous.T @ basis
    whitening = np.linalg.pinv(turn.T @ moments @ turn, hermitian=True, rtol=1e-7)

    loadings = (basis / noise[:, None]).astype(np.float32)
    pixels = []
    means = []
    weights = []
    for wide, own, block in blocks_with_margins(spectra):
        scores = np.zeros((*block.shape[:2], size), np.float32)
        scores[valid[wide]] = _valid_spectra(block, valid[wide]) @ loadings
        leverage = np.vecdot(scores[own] @ whitening, scores[own]) / size
        chance = np.minimum(SAMPLE_SIZE * (1 + leverage) / (2 * n_valid), 1) if n_valid > SAMPLE_SIZE else 1.0
        is_drawn = valid[wide][own] & (rng.random(leverage.shape) < chance)
        pixels.append(scores[own][is_drawn])
        means.append(local_mean(scores, valid[wide])[own][is_drawn])
        weights.append(1 / np.broadcast_to(chance, leverage.shape)[is_drawn])
    directions = basis.T * noise
    weight = np.concatenate(weights)
    return _cloud(np.vstack(pixels), weight, directions), _cloud(np.vstack(means), weight, directions)


def _valid_spectra(block: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """(pixel, band), without a copy where all are valid."""
    return block.reshape(valid.size, -1) if valid.all() else block[valid]


def _cloud(points: np.ndarray, weights: np.ndarray, directions: np.ndarray) -> Cloud:
    weights = weights / weights.sum()
    points = points.astype(float)
    powers, axes = np.linalg.eigh((points.T * weights) @ points)
    axes = axes[:, ::-1]
    return Cloud(points @ axes, weights, axes.T @ directions, np.maximum(powers[::-1], 0))


def _some_spectra(spectra: xr.Variable, chosen: np.ndarray) -> np.ndarray:
    blocks = [rows for rows in row_blocks(spectra.shape) if chosen[rows].any()]
    return np.concatenate([spectra[rows].values[chosen[rows]] for rows in blocks]).astype(float)


def _band_noise(sample: np.ndarray) -> np.ndarray:
    """By how much each band is noisier than is usual, and at least 1.

    The noise is the error of predicting a band from the others, through the sample's leading shapes.
    """
    if min(sample.shape) < LEAST_BANDS:
        return np.ones(sample.shape[1])
    vectors = np.linalg.eigh(sample @ sample.T).eigenvectors[:, -N_DIRECTIONS // 2 :]
    shapes = normalise(vectors.T @ sample)
    residual = np.sqrt(np.square(sample - sample @ shapes.T @ shapes).mean(axis=0))
    noise = residual / np.maximum(1 - np.square(shapes).sum(axis=0), 0.01)
    usual = max(NOISY_BAND * np.median(noise), 1e-4 * sample.std(), np.finfo(float).tiny)
    return np.maximum(noise / usual, 1)
