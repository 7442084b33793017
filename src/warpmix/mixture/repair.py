"""Missing values and spikes in spectra, mended in place."""

from dataclasses import dataclass
from typing import Self

import numpy as np

# With fewer bands, a spike cannot be told from a material's own band.
LEAST_BANDS = 16
# A spike's height over the slope of its shoulders. A peak three bands wide at half height has 2.7 at most.
LEAST_SHARPNESS = 4
NEIGHBOURS = np.array([(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx]).T


def typical_spectrum(sample: np.ndarray) -> np.ndarray:
    """Each band's mean over (pixel, band), its extreme 2% clipped; NaN for a band without values.

    A median would jump from one material to another between bands.
    """
    ranked, count = np.sort(sample, axis=0), np.isfinite(sample).sum(axis=0)
    tail = np.minimum(count // 50 + 1, (count - 1) // 2)
    low, high = np.take_along_axis(ranked, np.array([tail, count - 1 - tail]), axis=0)
    return np.nansum(ranked.clip(low, high), axis=0, dtype=float) / np.where(count > 0, count, np.nan)


def fill_gaps(spectra: np.ndarray, axis: np.ndarray, typical: np.ndarray) -> None:
    """Interpolate missing values of (pixel, band) on the departure from `typical`, whose peaks survive."""
    known = np.isfinite(spectra)
    for pixel in np.flatnonzero(~known.all(axis=1)):
        spectrum, good = spectra[pixel], known[pixel]
        holes = np.flatnonzero(~good)
        spectrum[holes] = typical[holes] + np.interp(axis[holes], axis[good], (spectrum - typical)[good])


@dataclass(frozen=True)
class Despiker:
    """Finds values that are extreme for their band and their pixel, narrow, and alone in the image.

    A material's own peak fails one of these tests: it is wider, or the pixels around share it.
    """

    typical: np.ndarray
    roughness: np.ndarray
    threshold: float

    @classmethod
    def learn(cls, sample: np.ndarray, threshold: float) -> Self:
        """Take each band's typical value and usual roughness from a sample (pixel, band) of the cube."""
        typical = typical_spectrum(sample).astype(sample.dtype)
        if sample.shape[1] < LEAST_BANDS:
            return cls(typical, np.zeros_like(typical), threshold)
        roughness = np.quantile(abs(_bumps(sample - typical)), 0.9, axis=0) / 1.645
        return cls(typical, np.maximum(roughness, np.median(roughness)).astype(sample.dtype), threshold)

    def repair(self, block: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """Bridge the spikes of `block` (y, x, band), and return how many each row had."""
        if not self.roughness.all():
            return np.zeros(len(block), int)
        y, x, band = self._find(block, valid)
        before, after = (self._departure(block, y, x, band, offset) for offset in (-2, 2))
        for offset in (-1, 0, 1):
            at = (band + offset).clip(0, block.shape[2] - 1)
            block[y, x, at] = self.typical[at] + before + (after - before) * (offset + 2) / 4
        is_new = np.diff(np.ravel_multi_index((y, x, band), block.shape), prepend=-3) > 2
        return np.bincount(y[is_new], minlength=len(block))

    def _find(self, block: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """The spikes' (y, x, band). Each test sees only what passed the cheaper ones before it."""
        bumps = _bumps(block - self.typical)
        bumps /= self.roughness
        found = np.array(np.unravel_index(np.flatnonzero(abs(bumps) > self.threshold), block.shape))
        found = found[:, valid[found[0], found[1]]]

        far_left, left, top, right, far_right = (self._departure(block, *found, at) for at in range(-4, 5, 2))
        height = abs(top - top.clip(np.minimum(left, right), np.maximum(left, right)))
        found = found[:, height > LEAST_SHARPNESS * np.maximum(abs(left - far_left), abs(right - far_right))]

        y, x, band = found
        rows, columns = found[:2, None] + NEIGHBOURS[..., None]
        is_there = np.pad(valid, 1)[rows + 1, columns + 1]
        share = bumps[rows % block.shape[0], columns % block.shape[1], band] / bumps[y, x, band]
        found = found[:, ~(is_there & (share > 0.25)).any(axis=0)]

        (y, x), pixel = np.unique(found[:2], axis=1, return_inverse=True)
        own_roughness = np.median(abs(bumps[y, x]), axis=1) / 0.6745
        return found[:, abs(bumps[tuple(found)]) > self.threshold * own_roughness[pixel.ravel()]]

    def _departure(
        self, block: np.ndarray, y: np.ndarray, x: np.ndarray, band: np.ndarray, offset: int
    ) -> np.ndarray:
        """The departure from the typical spectrum `offset` bands away; on the other side at an end."""
        at = np.where((band + offset >= 0) & (band + offset < block.shape[2]), band + offset, band - offset)
        return block[y, x, at] - self.typical[at]


def _bumps(spectra: np.ndarray) -> np.ndarray:
    """Each value less the mean of those two bands away on either side."""
    around = np.zeros_like(spectra)
    np.add(spectra[..., :-4], spectra[..., 4:], out=around[..., 2:-2])
    around *= 0.5
    around[..., :2], around[..., -2:] = spectra[..., 2:4], spectra[..., -4:-2]
    return np.subtract(spectra, around, out=around)
