"""Local sums, means and differences of maps (y, x, ·) that have holes."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from warpmix.lazy import row_blocks

# The two ends of every vertical, then every horizontal, pair of neighbours.
SIDES = ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1]))


def blocks_with_margins(values: xr.Variable) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """Blocks with a row to spare on each side: their rows in the map, their own rows within, and values."""
    for rows in row_blocks(values.shape):
        wide = slice(max(0, rows.start - 1), rows.stop + 1)
        yield wide, slice(rows.start - wide.start, rows.stop - wide.start), values[wide].values


def blur(values: np.ndarray, passes: int = 1, centre: int = 2) -> np.ndarray:
    """Sums under the window (1, centre, 1) along both axes, `passes` times; zero outside the map."""
    for after, before in SIDES * passes:
        summed = centre * values
        summed[after] += values[before]
        summed[before] += values[after]
        values = summed
    return values


def local_mean(values: np.ndarray, present: np.ndarray, passes: int = 1) -> np.ndarray:
    """The blurred mean of the pixels that are `present`; 0 where none is near."""
    weights = blur(present.astype(values.dtype), passes)[..., None]
    return blur(np.where(present[..., None], values, 0), passes) / np.maximum(weights, 1)


def steps(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The differences (pair, ·) between neighbours that are both `present`."""
    return np.concatenate([(values[a] - values[b])[present[a] & present[b]] for a, b in SIDES])
