"""A first pass over a cube: which bands hold data, and a sample of its spectra."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from warpmix.errors import InputError
from warpmix.lazy import row_blocks

SAMPLE_SIZE = 512
NO_VALID_PIXEL = "the cube has no valid pixel: each is masked, all zero, or mostly NaN or infinite"


@dataclass(frozen=True)
class Survey:
    """Flags by band, and spectra (pixel, band) from all over the cube, NaN where a value is missing."""

    is_empty: np.ndarray
    is_constant: np.ndarray
    is_duplicate: np.ndarray
    sample: np.ndarray


def survey(read: Callable[[slice], np.ndarray], shape: tuple[int, ...], mask: np.ndarray) -> Survey:
    """Look at every pixel in `mask`. `read` gives rows, perhaps with fewer bands, of a cube of `shape`."""
    blocks = row_blocks(shape)
    per_block = max(32, -(-SAMPLE_SIZE // len(blocks)))
    summaries = []
    samples = []
    for rows in blocks:
        block = read(rows)
        spectra = block.reshape(-1, block.shape[2])
        known = np.isfinite(spectra)
        has_data = mask[rows].ravel() & (known & (spectra != 0)).any(axis=1)
        if not has_data.any():
            continue
        if not has_data.all():
            spectra = spectra[has_data]
            known = known[has_data]
        counts = np.full(spectra.shape[1], len(spectra))
        if not known.all():
            spectra = np.where(known, spectra, np.nan)
            counts = known.sum(axis=0)
        total = spectra.sum(axis=0, dtype=float, where=True if known.all() else known)
        # Two bands of sparse counts may each hold one photon: where it lies tells them apart.
        places = np.sqrt(np.flatnonzero(has_data) + 1, dtype=spectra.dtype)
        moment = np.einsum("p,pb->b", places, spectra if known.all() else np.nan_to_num(spectra))
        summaries.append((counts, np.fmin.reduce(spectra), np.fmax.reduce(spectra), total, moment))
        samples.append(_spread_sample(spectra, per_block))
    if not samples:
        raise InputError(f"{NO_VALID_PIXEL}; check the file and the mask")
    counts, lows, highs, totals, moments = np.array(summaries).swapaxes(0, 1)
    sample = _spread_sample(np.concatenate(samples), SAMPLE_SIZE)
    count = counts.sum(axis=0)
    is_empty = count <= np.median(count[count > 0]) / 2
    is_constant = ~is_empty & (np.fmin.reduce(lows) == np.fmax.reduce(highs))
    fingerprints = np.nan_to_num(np.vstack([counts, lows, highs, totals, moments, sample])).T
    first = {fingerprint.tobytes(): band for band, fingerprint in reversed(list(enumerate(fingerprints)))}
    is_duplicate = ~np.isin(np.arange(len(count)), list(first.values())) & ~is_empty & ~is_constant
    return Survey(is_empty, is_constant, is_duplicate, sample)


def _spread_sample(spectra: np.ndarray, size: int) -> np.ndarray:
    """Up to `size` rows, at multiples of the golden ratio, which fall in step with no image's width."""
    if len(spectra) <= size:
        return spectra.copy()
    return spectra[np.unique((np.arange(size) * (5**0.5 - 1) / 2 % 1 * len(spectra)).astype(int))]
