"""How much aligned images still differ."""

import numpy as np
import xarray as xr

from warpmix.lazy import row_blocks


def variance_map(aligned: xr.DataArray) -> np.ndarray:
    """The variance between aligned images, by Welford's running sums; NaN where fewer than two are known."""
    count = np.zeros(aligned.shape[1:], np.float32)
    mean = np.zeros_like(count)
    squares = np.zeros_like(count)
    for rows in row_blocks(aligned.shape):
        for image in aligned[rows].values:
            known = np.isfinite(image)
            count += known
            step = np.where(known, image - mean, 0)
            share = step / np.maximum(count, 1)
            mean += share
            squares += step * (step - share)
    return squares / np.where(count > 1, count - 1, np.nan)
