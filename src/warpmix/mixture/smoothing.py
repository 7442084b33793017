"""Local sums, means and differences of maps (y, x, ·) that have holes."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from warpmix._jit.elementary import F
from warpmix._jit.kernel import kernel
from warpmix.lazy import row_blocks
from warpmix.settings.tuning import TUNED

# The two ends of every vertical, then every horizontal, pair of neighbours.
SIDES = ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1]))
# The explicit scheme on four neighbours is stable below 1/4.
TIME_STEP = F(0.22)
# The nugget is the difference of two medians, which cannot tell less than this share from nothing.
LEAST_NUGGET = 0.1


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


def neighbours_mean(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The mean of the eight neighbours that are `present`; a pixel without any keeps its own value."""
    values = np.where(present[..., None], values, 0)
    count = (blur(present.astype(values.dtype), centre=1) - present)[..., None]
    return np.where(count > 0, (blur(values, centre=1) - values) / np.maximum(count, 1), values)


def steps(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The differences (pair, ·) between neighbours that are both `present`."""
    return np.concatenate([(values[a] - values[b])[present[a] & present[b]] for a, b in SIDES])


def usual_step(values: np.ndarray, present: np.ndarray, lag: int = 1) -> float:
    """The median squared distance between pixels that are `lag` apart; 0 if there are none."""
    squares = []
    for rows, known in ((values, present), (values.swapaxes(0, 1), present.T)):
        step = rows[lag:] - rows[:-lag]
        squares.append(np.vecdot(step, step)[known[lag:] & known[:-lag]])
    pooled = np.concatenate(squares)
    return float(np.median(pooled)) if pooled.size else 0.0


def nugget_share(values: np.ndarray, present: np.ndarray) -> float:
    """The share of the usual squared step that is noise: the variogram at lags 1 and 2, taken to 0."""
    usual = usual_step(values, present)
    return float(np.clip(2 - usual_step(values, present, lag=2) / usual, LEAST_NUGGET, 1)) if usual else 0.0


def diffuse(values: np.ndarray, present: np.ndarray, share: float = 1) -> np.ndarray:
    """Perona and Malik's smoothing, which stops at edges: a step s conducts (1 + |s|² / κ)⁻².

    κ is this `share` of the usual squared step.
    """
    smooth = np.where(present[..., None], values, 0).astype(F, order="C")
    if _is_coherent(smooth, present) and (scale := F(share * usual_step(smooth, present))):
        _diffuse(smooth, np.ascontiguousarray(present), scale, TUNED.diffusion_steps)
    return smooth


def denoise(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """`diffuse` at the scale of the noise alone, which spares a map whose steps are its own fine pattern."""
    return diffuse(values, present, nugget_share(values, present))


def _is_coherent(values: np.ndarray, present: np.ndarray) -> bool:
    """Whether neighbours are correlated by over three standard errors. A list of spectra is not."""
    centred = (values - values.sum((0, 1)) / max(1, present.sum())).astype(F) * present[..., None]
    products = sum(np.vecdot(centred[a], centred[b]).sum(dtype=float) for a, b in SIDES)
    n_pairs = sum(np.count_nonzero(present[a] & present[b]) for a, b in SIDES)
    variance = np.vecdot(centred, centred).sum(dtype=float) / max(1, present.sum())
    return bool(products > 3 * np.sqrt(n_pairs) * variance)


@kernel
def _diffuse(values: np.ndarray, present: np.ndarray, scale: np.float32, n_steps: int) -> None:
    height, width, d = values.shape
    change = np.zeros_like(values)
    for _ in range(n_steps):
        for y in range(height):
            for x in range(width):
                for row, column in ((y + 1, x), (y, x + 1)):
                    if row == height or column == width or not (present[y, x] and present[row, column]):
                        continue
                    square = F(0)
                    for j in range(d):
                        square += (values[row, column, j] - values[y, x, j]) ** 2
                    rate = TIME_STEP / (F(1) + square / scale) ** 2
                    for j in range(d):
                        flux = rate * (values[row, column, j] - values[y, x, j])
                        change[y, x, j] += flux
                        change[row, column, j] -= flux
                for j in range(d):  # No later pair holds this pixel.
                    values[y, x, j] += change[y, x, j]
                    change[y, x, j] = 0
