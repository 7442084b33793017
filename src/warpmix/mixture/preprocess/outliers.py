"""Hot and dead pixels: the few whose values are far from those of every neighbour."""

import numpy as np
import xarray as xr

from warpmix.lazy import row_blocks
from warpmix.mixture.preprocess.repair import LEAST_BANDS

# More isolated pixels than this share (or ten, on a small map) are a texture of the sample.
LARGEST_SHARE = 0.005
LEAST_RATIO = 2.0
# A speck is compared with this many other pixels, at most.
LOOK_ALIKES = 2**14


def isolation(values: np.ndarray, lag: int = 1) -> np.ndarray:
    """Each pixel's distance (y, x) from the closest of the eight that are `lag` away; NaN if it has none."""
    nearest = np.full(values.shape[:2], np.nan)
    level = (np.s_[:], np.s_[:])
    forward = (np.s_[:-lag], np.s_[lag:])
    for rows, columns in [(forward, level), (level, forward), (forward, forward), (forward, forward[::-1])]:
        first, second = zip(rows, columns, strict=True)
        step = values[first] - values[second]
        with np.errstate(over="ignore"):
            distance = np.sqrt(np.vecdot(step, step))
        for end in (first, second):
            nearest[end] = np.fmin(nearest[end], distance)
    return nearest


def far_limit(distances: np.ndarray) -> float:
    """Twice the isolation that all but a few pixels stay within."""
    known = np.sort(distances[~np.isnan(distances)])
    few = int(max(LARGEST_SHARE * len(known), min(10, len(known) / 20)))
    return LEAST_RATIO * known[-1 - few] if len(known) else np.inf


def replace_outliers(coordinates: np.ndarray, remainder: np.ndarray, spectra: xr.Variable) -> int:
    """Give a neighbour's `coordinates` and `remainder` to each hot or dead pixel, and return their number.

    A speck of up to 2 by 2 pixels is a particle, and is kept, if the map has its like elsewhere, or if its
    spectrum has bands of its own.
    """
    lone = isolation(coordinates)
    small = isolation(coordinates, lag=2)
    limit = far_limit(lone)
    is_speck = (lone > limit) | (small > far_limit(small))
    usable = np.isfinite(remainder) & ~is_speck
    others = np.argwhere(usable)[:: 1 + usable.sum() // LOOK_ALIKES]
    specks = np.argwhere(is_speck)
    ordinary = coordinates[tuple(others.T)]
    odd = coordinates[is_speck]
    n_replaced = 0
    for rows in row_blocks(spectra.shape):
        block = None
        for y, x in specks[(rows.start <= specks[:, 0]) & (specks[:, 0] < rows.stop)]:
            own = coordinates[y, x]
            if _distances(ordinary, own).min() <= limit:
                continue
            top = max(0, rows.start - 2)
            block = spectra[top : rows.stop + 2].values if block is None else block
            source = _typical_neighbour(coordinates, usable, y, x)
            if source is None:
                continue
            is_elsewhere = np.abs(specks - (y, x)).max(1) > 1
            recurs = bool(np.any(_distances(odd[is_elsewhere], own) <= max(limit, lone[y, x] / 4)))
            if not _is_particle(block[y - top, x], block[source[0] - top, source[1]], recurs):
                coordinates[y, x] = coordinates[source]
                remainder[y, x] = remainder[source]
                n_replaced += 1
    return n_replaced


def _distances(points: np.ndarray, point: np.ndarray) -> np.ndarray:
    difference = points - point
    with np.errstate(over="ignore"):
        return np.sqrt(np.vecdot(difference, difference))


def _typical_neighbour(values: np.ndarray, usable: np.ndarray, y: int, x: int) -> tuple[int, int] | None:
    """The one nearest to the neighbours' median. Their mean would be a new spectrum on a border."""
    for reach in (1, 2):
        corner = np.maximum(0, [y - reach, x - reach])
        around = corner + np.argwhere(usable[corner[0] : y + reach + 1, corner[1] : x + reach + 1])
        if len(around):
            near = values[tuple(around.T)]
            return tuple(around[np.abs(near - np.median(near, axis=0)).sum(1).argmin()])
    return None


def _is_particle(spectrum: np.ndarray, neighbour: np.ndarray, recurs: bool) -> bool:
    """A faulty pixel has its neighbour's spectrum with another gain or offset, or is noise of its own.

    What a particle adds to that is smooth along the bands, or recurs in other specks.
    """
    spectrum = spectrum.astype(float)
    design = np.column_stack([neighbour, np.ones(len(spectrum))])
    rest = spectrum - design @ np.linalg.lstsq(design, spectrum)[0]
    if len(spectrum) < LEAST_BANDS:
        return recurs
    is_smooth = rest[1:] @ rest[:-1] > rest @ rest / 2
    is_new = np.linalg.norm(rest) > np.linalg.norm(spectrum - neighbour) / 4
    return bool(is_new and (is_smooth or recurs))
