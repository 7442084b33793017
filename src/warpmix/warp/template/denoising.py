"""Wavelet shrinkage of a mean image."""

import math

import numpy as np

from warpmix.parallel import map_threads
from warpmix.warp.deformation.grids import single

MEDIAN_TO_SD = 1.4826
SCALES = 3
MARGIN = 2**SCALES
STRIP = {2: 128, 3: 32}
"""Rows or slices denoised at a time, so that a large image needs little memory and uses every thread."""
STRENGTH = 2.5
"""Energy up to this multiple of the noise's is removed: noise exceeds its mean in many small windows."""


def denoise(mean: np.ndarray, noise: np.ndarray | None, rule: str) -> np.ndarray:
    """`mean` (channel, [z,] y, x), denoised by `rule`. `noise` is a sample of its noise, if there is one."""
    if rule == "none":
        return mean
    missing = np.isnan(mean)
    filled = np.where(missing, np.nanmean(mean), mean) if missing.any() else mean
    if rule == "universal":
        result = np.stack([universal_threshold(channel) for channel in filled])
    else:
        levels = map(_white_levels, mean) if noise is None else map(noise_levels, noise)
        result = np.stack(list(map(adaptive_shrinkage, filled, levels)))
    result[missing] = np.nan
    return single(result)


def universal_threshold(image: np.ndarray) -> np.ndarray:
    """Soft thresholding at λ₂ / 2 = σ √(2 log N), with σ from the finest coefficients (section 4.2)."""
    import pywt

    wavelet = "sym4" if pywt.dwt_max_level(min(image.shape), "sym4") else "haar"
    depth = min(pywt.dwt_max_level(min(image.shape), wavelet), 4)
    coarse, *details = pywt.wavedecn(image, wavelet, mode="periodization", level=depth)
    sigma = MEDIAN_TO_SD * np.median(np.abs(details[-1]["d" * image.ndim]))
    threshold = sigma * math.sqrt(2 * math.log(image.size))
    details = [
        {key: band - band.clip(-threshold, threshold) for key, band in scale.items()} for scale in details
    ]
    return pywt.waverecn([coarse, *details], wavelet, mode="periodization")[tuple(map(slice, image.shape))]


def noise_levels(sample: np.ndarray) -> list[float]:
    """The noise of the local means at each scale. Noise that neighbours share falls more slowly."""
    levels = []
    for _ in range(SCALES):
        levels.append(_noise_level(sample))
        for axis in range(sample.ndim):
            sample = (_part(sample, axis, None, -1, 2) + _part(sample, axis, 1, None, 2)) / 2
    return levels


def _white_levels(image: np.ndarray) -> list[float]:
    """Only an image's finest scale shows its noise."""
    return list(_noise_level(image) / 2.0 ** (np.arange(SCALES) * image.ndim / 2))


def _noise_level(sample: np.ndarray) -> float:
    """The standard deviation of white noise with the median of `sample`'s finest horizontal differences."""
    steps = np.abs(np.diff(sample[:: 1 + sample.size // 2**17], axis=-1))
    steps = steps[np.isfinite(steps)]
    return MEDIAN_TO_SD * float(np.median(steps)) / math.sqrt(2) if steps.size else 0.0


def adaptive_shrinkage(image: np.ndarray, levels: list[float]) -> np.ndarray:
    """Shrink each Haar coefficient by the share of noise in the energy around it, at all shifts."""
    if not any(levels):
        return image
    padded = np.pad(image, MARGIN, mode="symmetric")
    step = STRIP[image.ndim]
    strips = (padded[top : top + step + 2 * MARGIN] for top in range(0, len(image), step))
    return np.concatenate(map_threads(lambda strip: _shrink_strip(strip, levels), strips))


def _shrink_strip(smooth: np.ndarray, levels: list[float]) -> np.ndarray:
    scales = []
    for scale, sigma in enumerate(levels):
        bands = _analyse(smooth, 2**scale)
        _shrink(bands[1:], np.float32(STRENGTH * sigma**2 / len(bands)))
        smooth = bands[0]
        scales.append(bands)
    for scale in reversed(range(SCALES)):
        scales[scale][0] = smooth
        smooth = _synthesise(scales[scale], 2**scale)
    return smooth[(slice(MARGIN, -MARGIN),) * smooth.ndim]


def _part(values: np.ndarray, axis: int, *bounds: int | None) -> np.ndarray:
    """A slice along one axis."""
    return values[(*[slice(None)] * axis, slice(*bounds))]


def _analyse(image: np.ndarray, gap: int) -> np.ndarray:
    """One scale of the undecimated Haar transform: the local mean, then 2ᵈ - 1 details."""
    bands = image[None] / np.float32(2**image.ndim)
    for axis in range(1, bands.ndim):
        before = _part(bands, axis, None, -gap)
        after = _part(bands, axis, gap, None)
        bands = np.empty((2 * len(before), *before.shape[1:]), np.float32)
        np.add(before, after, out=bands[: len(before)])
        np.subtract(before, after, out=bands[len(before) :])
    return bands


def _synthesise(bands: np.ndarray, gap: int) -> np.ndarray:
    """The inverse of `_analyse`, but within `gap` of the border: the mean of each pixel's 2ᵈ estimates."""
    count = len(bands)
    for axis in reversed(range(1, bands.ndim)):
        sums, differences = np.split(bands, 2)
        shape = [side + gap * (other == axis) for other, side in enumerate(sums.shape)]
        bands = np.zeros(shape, np.float32)
        np.add(sums, differences, out=_part(bands, axis, None, -gap))
        _part(bands, axis, gap, None)[...] += sums - differences
    return bands[0] / count


def _shrink(bands: np.ndarray, variance: np.float32) -> None:
    """By the mean energy of each coefficient's 3ᵈ neighbours."""
    for band in bands:
        energy = band**2
        for axis in range(band.ndim):
            energy = _part(energy, axis, None, -2) + _part(energy, axis, 1, -1) + _part(energy, axis, 2, None)
        noise = variance * 3**band.ndim
        band[(slice(1, -1),) * band.ndim] *= 1 - noise / np.maximum(energy, noise or 1)
