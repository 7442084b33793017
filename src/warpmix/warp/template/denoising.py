"""Wavelet shrinkage of a mean image."""

import math

import numpy as np

from warpmix.parallel import map_threads
from warpmix.warp.deformation.grids import single

MEDIAN_TO_SD = 1.4826
SCALES = 3
MARGIN = 2**SCALES
STRIP = 128
"""Rows denoised at a time, so that a large image stays in the cache and uses every thread."""
STRENGTH = 2.5
"""Energy up to this multiple of the noise's is removed: noise exceeds its mean in many small windows."""


def denoise(mean: np.ndarray, noise: np.ndarray | None, rule: str) -> np.ndarray:
    """`mean` (channel, y, x), denoised by `rule`. `noise` is a sample of its noise, if there is one."""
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
    coarse, *details = pywt.wavedec2(image, wavelet, mode="periodization", level=depth)
    threshold = MEDIAN_TO_SD * np.median(np.abs(details[-1][2])) * math.sqrt(2 * math.log(image.size))
    details = [tuple(band - np.clip(band, -threshold, threshold) for band in scale) for scale in details]
    return pywt.waverec2([coarse, *details], wavelet, mode="periodization")[
        : image.shape[0], : image.shape[1]
    ]


def noise_levels(sample: np.ndarray) -> list[float]:
    """The noise of the local means at each scale. Noise that neighbours share falls slower than by half."""
    levels = []
    for _ in range(SCALES):
        levels.append(_noise_level(sample))
        rows = sample[:-1:2] + sample[1::2]
        sample = (rows[:, :-1:2] + rows[:, 1::2]) / 4
    return levels


def _white_levels(image: np.ndarray) -> list[float]:
    """Only an image's finest scale shows its noise."""
    return list(_noise_level(image) / 2.0 ** np.arange(SCALES))


def _noise_level(sample: np.ndarray) -> float:
    """The standard deviation of white noise with the median of `sample`'s finest horizontal differences."""
    steps = np.abs(np.diff(sample[:: 1 + len(sample) // 256], axis=1))
    steps = steps[np.isfinite(steps)]
    return MEDIAN_TO_SD * float(np.median(steps)) / math.sqrt(2) if steps.size else 0.0


def adaptive_shrinkage(image: np.ndarray, levels: list[float]) -> np.ndarray:
    """Shrink each Haar coefficient by the share of noise in the energy around it, at all shifts."""
    if not any(levels):
        return image
    padded = np.pad(image, MARGIN, mode="symmetric")
    strips = (padded[top : top + STRIP + 2 * MARGIN] for top in range(0, len(image), STRIP))
    return np.concatenate(map_threads(lambda strip: _shrink_strip(strip, levels), strips))


def _shrink_strip(smooth: np.ndarray, levels: list[float]) -> np.ndarray:
    scales = []
    for scale, sigma in enumerate(levels):
        bands = _analyse(smooth, 2**scale)
        _shrink(bands[1:], np.float32(STRENGTH * (sigma / 2) ** 2))
        smooth = bands[0]
        scales.append(bands)
    for scale in reversed(range(SCALES)):
        scales[scale][0] = smooth
        smooth = _synthesise(scales[scale], 2**scale)
    return smooth[MARGIN:-MARGIN, MARGIN:-MARGIN]


def _analyse(image: np.ndarray, gap: int) -> np.ndarray:
    """One scale of the undecimated Haar transform: the local mean, then three details."""
    low, high = image[:-gap] + image[gap:], image[:-gap] - image[gap:]
    return (
        np.stack(
            [
                combine(half[:, :-gap], half[:, gap:])
                for half in (low, high)
                for combine in (np.add, np.subtract)
            ]
        )
        / 4
    )


def _synthesise(bands: np.ndarray, gap: int) -> np.ndarray:
    """The inverse of `_analyse`, but within `gap` of the border: the mean of each pixel's four estimates."""
    halves = np.zeros((2, bands.shape[1], bands.shape[2] + gap), np.float32)
    halves[:, :, :-gap] = bands[::2] + bands[1::2]
    halves[:, :, gap:] += bands[::2] - bands[1::2]
    image = np.zeros((halves.shape[1] + gap, halves.shape[2]), np.float32)
    image[:-gap] = halves[0] + halves[1]
    image[gap:] += halves[0] - halves[1]
    return image / 4


def _shrink(bands: np.ndarray, variance: np.float32) -> None:
    energy = bands**2
    energy = energy[:, :-2] + energy[:, 1:-1] + energy[:, 2:]
    energy = (energy[..., :-2] + energy[..., 1:-1] + energy[..., 2:]) / 9
    bands[:, 1:-1, 1:-1] *= 1 - variance / np.maximum(energy, variance or 1)
