"""The bands that set each class apart: those that it has and the others lack, and the reverse."""

from typing import NamedTuple

import numpy as np

from warpmix.mixture.preprocess.spectral_axis import stretches

N_PRESENT = 5
N_ABSENT = 3
# Fewer bands are separate channels, such as elements, which have no baseline.
LEAST_BANDS = 48
# The baseline is the running median over this share of the axis: twice the width of the widest usual band.
BASELINE_SHARE = 0.3
# In standard errors: noise passes the first at one band in 300,000, and the second is a valley's depth.
LEAST_HEIGHT = 4.5
LEAST_DEPTH = 6.0


class Bands(NamedTuple):
    """(map, class, rank): first the bands that a class has, then those that it lacks; NaN beyond them."""

    position: np.ndarray
    contrast: np.ndarray


def distinctive_bands(axis: np.ndarray, pixels: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> Bands:
    """From each class's `pixels` (map, class) and its `mean` and `spread` (map, class, band).

    The contrast is the class's height above its baseline, less the other classes' mean height, over the
    spread within classes. The mean variance between classes joins that spread, so that a quiet wing does
    not outrank its peak. Heights count downwards if the bands point down, as in transmittance.
    """
    bands = Bands(*np.full((2, *pixels.shape, N_PRESENT + N_ABSENT), np.nan))
    is_curve = len(axis) >= LEAST_BANDS
    heights = np.zeros_like(mean)
    heights[pixels > 0] = _above_baseline(axis, mean[pixels > 0]) if is_curve else mean[pixels > 0]
    if is_curve and np.sum(heights[0].astype(float) ** 3) < 0:
        heights *= -1
    for index, counts in enumerate(pixels):
        classes = np.flatnonzero(counts)
        others = len(classes) - 1
        if others < 1:
            continue
        own = heights[index, classes].astype(float)
        theirs = (own.sum(axis=0) - own) / others
        within = np.average(np.square(spread[index, classes], dtype=float), axis=0, weights=counts[classes])
        scale = np.maximum(np.sqrt(within + own.var(axis=0).mean()), np.finfo(float).tiny)
        inverses = 1 / counts[classes, None]
        errors = np.sqrt(within * (inverses + (inverses.sum() - inverses) / others**2)) / scale
        contrasts = (own - theirs) / scale
        # A difference is a band only if the higher side stands up from its baseline more than the other dips.
        is_band = (own + theirs > 0) | (not is_curve)
        for number, contrast, error, allowed in zip(classes, contrasts, errors, is_band, strict=True):
            peaks = _peaks(contrast, error, allowed, N_PRESENT) + _peaks(-contrast, error, allowed, N_ABSENT)
            bands.position[index, number, : len(peaks)] = axis[peaks]
            bands.contrast[index, number, : len(peaks)] = contrast[peaks]
    return bands


def _above_baseline(axis: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """`spectra`, overwritten with their heights above the running median."""
    from scipy.ndimage import median_filter

    window = int(BASELINE_SHARE * len(axis)) | 1
    parts = stretches(axis)
    baselines: dict[bytes, np.ndarray] = {}  # Nested maps repeat most of their classes.
    for spectrum in spectra:
        if (key := spectrum.tobytes()) not in baselines:
            medians = [
                median_filter(spectrum[part], min(window, len(part) | 1), mode="mirror") for part in parts
            ]
            baselines[key] = np.concatenate(medians)
        spectrum -= baselines[key]
    return spectra


def _peaks(contrast: np.ndarray, error: np.ndarray, allowed: np.ndarray, most: int) -> list[int]:
    """The highest peaks that rise over the valleys around them by a quarter of their height, and by more
    than noise of this standard `error` could. One below a tenth of the largest contrast is a ripple."""
    padded = np.pad(contrast, 1, constant_values=-np.inf)
    is_top = (contrast >= padded[:-2]) & (contrast >= padded[2:])
    is_high = contrast > np.maximum(LEAST_HEIGHT * error, abs(contrast).max() / 10)
    candidates = np.flatnonzero(is_top & is_high & allowed)
    peaks: list[int] = []
    while candidates.size and len(peaks) < most:
        band = candidates[contrast[candidates].argmax()]
        valleys = np.flatnonzero(
            contrast < contrast[band] - max(contrast[band] / 4, LEAST_DEPTH * error[band])
        )
        start = valleys[valleys < band].max(initial=0)
        stop = valleys[valleys > band].min(initial=len(contrast))
        if start + contrast[start:stop].argmax() == band:
            peaks.append(band)
        candidates = candidates[(candidates < start) | (candidates >= stop)]  # The rest are its ripples.
    return peaks
