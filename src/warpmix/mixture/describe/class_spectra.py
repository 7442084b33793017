"""The classes' mean spectra and their spread, for many maps of one cube."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from warpmix.lazy import row_blocks


@dataclass(frozen=True)
class ClassSpectra:
    """Statistics (map, class, band) of the finite values; NaN where a class has none."""

    mean: np.ndarray
    spread: np.ndarray
    """The standard deviation."""
    overview: np.ndarray
    """Each labelled pixel's mean over the bands (y, x)."""


def class_spectra(cube: xr.DataArray, maps: np.ndarray, n_classes: int) -> ClassSpectra:
    """Statistics for every one of `maps` (map, y, x) in one pass. Label 0 is in no class.

    Pixels that agree on every map form a cell. Values are summed by cell, and only the cells by class,
    so that twenty maps cost little more than one. A class that is the same on several maps is summed once.
    """
    distinct, copies = _distinct_classes(maps, n_classes)
    sums = np.zeros((3, len(distinct), cube.shape[2]))
    overview = np.full(cube.shape[:2], np.nan)
    origin = None
    for rows in row_blocks(cube.shape):
        is_labelled = maps[:, rows].any(axis=0)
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
        to_classes = to_classes[distinct]
        sums[0] += to_classes @ (to_cells.sum(axis=1)[:, None] if known.all() else to_cells @ known)
        sums[1] += to_classes @ (to_cells @ spectra)
        sums[2] += to_classes @ (to_cells @ np.square(spectra, out=spectra))
    mean, mean_square = sums[1:] / np.where(sums[0] > 0, sums[0], np.nan)
    dtype = np.result_type(cube.dtype, np.float32)
    variance = np.maximum(mean_square - mean**2, 0)
    mean += 0 if origin is None else origin
    return ClassSpectra(mean.astype(dtype)[copies], np.sqrt(variance).astype(dtype)[copies], overview)


def _distinct_classes(maps: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The flat indices (map × class) of the different sets of pixels, and each class's place among those.

    A set is known by its sum of random weights.
    """
    weights = np.random.default_rng(0).random(maps[0].size)
    sums = np.array([np.bincount(each.ravel(), weights, n_classes + 1)[1:] for each in maps])
    _, distinct, copies = np.unique(sums, return_index=True, return_inverse=True)
    return distinct, copies.reshape(sums.shape)


def _summing_matrices(labels: np.ndarray, n_classes: int) -> tuple[csr_array, csr_array]:
    """For `labels` (map, pixel): the matrices that sum pixels by cell, and cells by map and class."""
    by_pixel = np.ascontiguousarray(labels.T)
    _, first, cell = np.unique(by_pixel.view(f"V{by_pixel[0].nbytes}").ravel(), True, True)
    classes = by_pixel[first] - 1 + n_classes * np.arange(len(labels))
    cells, maps = np.nonzero(by_pixel[first])
    shape = (len(labels) * n_classes, len(first))
    return (
        csr_array((np.ones(len(cell)), (cell, np.arange(len(cell))))),
        csr_array((np.ones(len(cells)), (classes[cells, maps], cells)), shape),
    )
