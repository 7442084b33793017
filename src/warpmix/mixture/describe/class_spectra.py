"""The classes' spectra on the original axis, and the bands that set each class apart."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from warpmix.lazy import row_blocks

N_DISTINCTIVE = 5


@dataclass(frozen=True)
class ClassSpectra:
    """Statistics (map, class, band) of the finite values; NaN where a class has none."""

    count: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    overview: np.ndarray
    """Each labelled pixel's mean over the bands (y, x)."""


def class_spectra(cube: xr.DataArray, maps: np.ndarray, n_classes: int) -> ClassSpectra:
    """Statistics for every one of `maps` (map, y, x) in one pass. All have label 0 at the same pixels.

    Pixels that agree on every map form a cell. Values are summed by cell, and only the cells by class,
    so that twenty maps cost little more than one.
    """
    sums = np.zeros((3, len(maps) * n_classes, cube.shape[2]))
    overview, origin = np.full(cube.shape[:2], np.nan), None
    for rows in row_blocks(cube.shape):
        is_labelled = maps[0, rows] > 0
        if not is_labelled.any():
            continue
        spectra = cube.variable[rows].values[is_labelled].astype(float, copy=False)
        known = np.isfinite(spectra)
        spectra[~known] = 0
        overview[rows][is_labelled] = spectra.sum(axis=1) / np.maximum(known.sum(axis=1), 1)
        if origin is None:  # Squares are summed about it, or a large offset would swallow the variance.
            origin = spectra.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        np.subtract(spectra, origin, out=spectra, where=known)
        to_cells, to_classes = _summing_matrices(maps[:, rows][:, is_labelled], n_classes)
        sums[0] += to_classes @ (to_cells.sum(axis=1)[:, None] if known.all() else to_cells @ known)
        sums[1] += to_classes @ (to_cells @ spectra)
        sums[2] += to_classes @ (to_cells @ np.square(spectra, out=spectra))
    count, total, squares = sums.reshape(3, len(maps), n_classes, -1)
    mean, mean_square = np.array([total, squares]) / np.where(count > 0, count, np.nan)
    return ClassSpectra(count, mean + origin, np.maximum(mean_square - mean**2, 0), overview)


def distinctive_bands(
    axis: np.ndarray, count: np.ndarray, mean: np.ndarray, variance: np.ndarray
) -> np.ndarray:
    """Positions and contrasts (2, class, rank) of each class's strongest distinct peaks; NaN beyond them.

    The contrast is the class's mean less that of the other classes' means, over the spread within classes.
    The mean variance between classes joins that spread, so that a quiet wing does not outrank its peak.
    """
    result = np.full((2, len(mean), N_DISTINCTIVE), np.nan)
    classes = np.flatnonzero(count.any(axis=1))
    bands = np.argsort(axis, kind="stable")
    bands = bands[count[classes][:, bands].all(axis=0)]
    if len(classes) < 2 or not bands.size:
        return result
    count, mean, variance = (values[classes][:, bands] for values in (count, mean, variance))
    others = len(classes) - 1
    within = np.average(variance, axis=0, weights=count)
    scale = np.maximum(np.sqrt(within + mean.var(axis=0).mean()), np.finfo(float).tiny)
    contrasts = (mean - (mean.sum(axis=0) - mean) / others) / scale
    errors = np.sqrt(within * (1 / count + ((1 / count).sum(axis=0) - 1 / count) / others**2)) / scale
    for number, contrast, error in zip(classes, contrasts, errors, strict=True):
        peaks = _distinct_peaks(contrast, error)
        result[:, number, : len(peaks)] = axis[bands[peaks]], contrast[peaks]
    return result


def _distinct_peaks(contrast: np.ndarray, error: np.ndarray) -> list[int]:
    """The highest peaks of either sign that rise over the valleys around them by a quarter of their
    height, and by more than noise of this standard `error` could."""
    peaks: list[int] = []
    order = np.argsort(-abs(contrast), kind="stable")
    for band in order[abs(contrast[order]) > 4.5 * error[order]]:
        signed = contrast * np.sign(contrast[band])
        valleys = np.flatnonzero(signed < signed[band] - max(signed[band] / 4, 6 * error[band]))
        start, stop = valleys[valleys < band].max(initial=0), valleys[valleys > band].min(initial=len(signed))
        if start + signed[start:stop].argmax() == band:
            peaks.append(band)
        if len(peaks) == N_DISTINCTIVE:
            break
    return peaks


def _summing_matrices(labels: np.ndarray, n_classes: int) -> tuple[csr_array, csr_array]:
    """For `labels` (map, pixel): the matrices that sum pixels by cell, and cells by map and class."""
    by_pixel = np.ascontiguousarray(labels.T)
    _, first, cell = np.unique(by_pixel.view(f"V{by_pixel[0].nbytes}").ravel(), True, True)
    classes = by_pixel[first] - 1 + n_classes * np.arange(len(labels))
    cells = np.arange(len(first)).repeat(len(labels))
    return (
        csr_array((np.ones(len(cell)), (cell, np.arange(len(cell))))),
        csr_array((np.ones(len(cells)), (classes.ravel(), cells)), (len(labels) * n_classes, len(first))),
    )
