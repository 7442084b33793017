"""Missing values and spikes in spectra, mended in place."""

from dataclasses import dataclass
from typing import Self

import numpy as np

# Values from here on mark missing data, such as -3.4e38; so do these two, by custom.
LARGEST = 1e35
FILL_VALUES = (-9999, -32768)
# So does a spectrum that is -999 or 65535, say, in every band. With fewer bands it may be a grey.
LEAST_MARKER = 999
LEAST_FLAT_BANDS = 5
# With fewer bands, a spike cannot be told from a material's own band.
LEAST_BANDS = 16
# A spike's height over the slope of its shoulders. A peak three bands wide at half height has 2.7 at most.
LEAST_SHARPNESS = 4
# A neighbour with this much of a peak's height shares it.
LEAST_SHARE = 0.25
NEIGHBOURS = np.array([(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx]).T


def blank_markers(block: np.ndarray) -> None:
    """Put NaN in `block` (y, x, band) for the marks of missing data that a file did not declare.

    Those are absurd values, the usual fill values, and spectra that have one large value in every band.
    """
    if not max(FILL_VALUES) < block.min() <= block.max() < LARGEST:
        block[(abs(block) >= LARGEST) | np.isin(block, FILL_VALUES)] = np.nan
    if block.shape[2] >= LEAST_FLAT_BANDS:
        y, x = np.nonzero((block[..., 0] == block[..., -1]) & (abs(block[..., 0]) >= LEAST_MARKER))
        is_flat = (block[y, x] == block[y, x, :1]).all(axis=1)
        block[y[is_flat], x[is_flat]] = np.nan


def typical_spectrum(sample: np.ndarray) -> np.ndarray:
    """Each band's mean over (pixel, band), its extreme 2% clipped; NaN for a band without values.

    A median would jump from one material to another between bands.
    """
    ranked = np.sort(sample, axis=0)
    count = np.isfinite(sample).sum(axis=0)
    tail = np.minimum(count // 50 + 1, (count - 1) // 2)
    low, high = np.take_along_axis(ranked, np.array([tail, count - 1 - tail]), axis=0)
    return np.nansum(ranked.clip(low, high), axis=0, dtype=float) / np.where(count > 0, count, np.nan)


def fill_gaps(spectra: np.ndarray, axis: np.ndarray, typical: np.ndarray) -> None:
    """Interpolate missing values of (pixel, band) on the departure from `typical`, whose peaks survive."""
    known = np.isfinite(spectra)
    for pixel in np.flatnonzero(~known.all(axis=1)):
        spectrum = spectra[pixel]
        good = known[pixel]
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
        """Take each band's typical value and usual roughness from a sample (pixel, band) of the cube.

        Most values of sparse counts are 0, yet one photon is no spike: no roughness is below the data's step.
        """
        typical = typical_spectrum(sample).astype(sample.dtype)
        if sample.shape[1] < LEAST_BANDS:
            return cls(typical, np.zeros_like(typical), threshold)
        roughness = np.quantile(abs(_bumps(sample - typical)), 0.9, axis=0) / 1.645
        differences = abs(np.diff(sample))
        step = np.quantile(differences[differences > 0], 0.05) if differences.any() else 0
        least = max(np.median(roughness), step)
        return cls(typical, np.maximum(roughness, least).astype(sample.dtype), threshold)

    def repair(self, block: np.ndarray, valid: np.ndarray, suspects: np.ndarray) -> np.ndarray:
        """Bridge the spikes of the pixels `suspects` of `block` (y, x, band); count them for each pixel."""
        counts = np.zeros(valid.shape, int)
        if not self.roughness.all():
            return counts
        y, x, band = self._find(block, valid, suspects & valid)
        before, after = (self._departure(block, y, x, band, offset) for offset in (-2, 2))
        for offset in (-1, 0, 1):
            at = (band + offset).clip(0, block.shape[2] - 1)
            block[y, x, at] = self.typical[at] + before + (after - before) * (offset + 2) / 4
        is_new = (
            np.diff(np.ravel_multi_index((y, x), valid.shape) * 2 * block.shape[2] + band, prepend=-3) > 2
        )
        np.add.at(counts, (y, x), is_new)
        return counts

    def _find(self, block: np.ndarray, valid: np.ndarray, suspects: np.ndarray) -> tuple[np.ndarray, ...]:
        """The spikes' (y, x, band). Each test sees only what passed the cheaper ones before it."""
        departures = block[suspects]
        departures -= self.typical
        bumps = _bumps(departures)
        np.abs(bumps, out=bumps)
        pixel, band = np.divmod(np.flatnonzero(bumps > self.threshold * self.roughness), block.shape[2])
        y, x = np.argwhere(suspects)[pixel].T

        far_left, left, top, right, far_right = (
            self._departure(block, y, x, band, at) for at in range(-4, 5, 2)
        )
        # At an end both shoulders are one band, which may itself be in a spike: look farther in as well.
        is_at_end = (band < 2) | (band >= block.shape[2] - 2)
        other = np.where(is_at_end, self._departure(block, y, x, band, 6), right)
        height = top - top.clip(np.minimum(left, other), np.maximum(left, other))
        slope = np.maximum(abs(left - far_left), abs(right - far_right))
        is_sharp = abs(height) > np.maximum(LEAST_SHARPNESS * slope, self.threshold * self.roughness[band])
        found = np.array([y, x, band, pixel])[:, is_sharp]
        height = height[is_sharp]

        rows, columns = found[:2, None] + NEIGHBOURS[..., None]
        is_there = np.pad(valid, 1)[rows + 1, columns + 1]
        around = rows % block.shape[0], columns % block.shape[1], found[2]
        left, top, right = (self._departure(block, *around, at) for at in (-2, 0, 2))
        is_shared = is_there & ((top - (left + right) / 2) / height > LEAST_SHARE)
        y, x, band, pixel = found[:, ~is_shared.any(axis=0)]

        pixels, which = np.unique(pixel, return_inverse=True)
        own_roughness = np.median(bumps[pixels] / self.roughness, axis=1)[which] / 0.6745
        is_spike = bumps[pixel, band] > self.threshold * self.roughness[band] * own_roughness
        return y[is_spike], x[is_spike], band[is_spike]

    def _departure(
        self, block: np.ndarray, y: np.ndarray, x: np.ndarray, band: np.ndarray, offset: int
    ) -> np.ndarray:
        """The departure from the typical spectrum `offset` bands away; on the other side at an end."""
        at = np.where((band + offset >= 0) & (band + offset < block.shape[2]), band + offset, band - offset)
        return block[y, x, at] - self.typical[at]


def _bumps(spectra: np.ndarray) -> np.ndarray:
    """Each value less the mean of those two bands away on either side."""
    around = np.empty_like(spectra)
    np.add(spectra[..., :-4], spectra[..., 4:], out=around[..., 2:-2])
    around[..., :2] = 2 * spectra[..., 2:4]
    around[..., -2:] = 2 * spectra[..., -4:-2]
    around *= 0.5
    return np.subtract(spectra, around, out=around)
