"""Hot and dead pixels: the few whose values are far from those of every neighbour."""

import numpy as np

# More isolated pixels than this share (or ten, on a small map) are a texture of the sample.
LARGEST_SHARE = 0.005
LEAST_RATIO = 2.0


def isolation(values: np.ndarray, lag: int = 1) -> np.ndarray:
    """Each pixel's distance (y, x) from the closest of the eight that are `lag` away; NaN if it has none."""
    nearest = np.full(values.shape[:2], np.nan)
    whole, head, tail = np.s_[:], np.s_[:-lag], np.s_[lag:]
    for rows, columns in [
        ((head, tail), (whole, whole)),
        ((whole, whole), (head, tail)),
        ((head, tail), (head, tail)),
        ((head, tail), (tail, head)),
    ]:
        first, second = zip(rows, columns, strict=True)
        step = values[first] - values[second]
        with np.errstate(over="ignore"):
            distance = np.sqrt(np.vecdot(step, step))
        for end in (first, second):
            nearest[end] = np.fmin(nearest[end], distance)
    return nearest


def are_outliers(distances: np.ndarray) -> np.ndarray:
    """Which pixels are twice as isolated as all but a few others."""
    known = np.sort(distances[~np.isnan(distances)])
    if not len(known):
        return np.zeros(distances.shape, bool)
    few = int(max(LARGEST_SHARE * len(known), min(10, len(known) / 20)))
    return distances > LEAST_RATIO * known[-1 - few]


def replace_outliers(features: np.ndarray, suspects: np.ndarray) -> int:
    """Give the `suspects`, and the features' own outliers, a typical neighbour's values; count them.

    The second lag finds specks of up to 2 by 2. A mean of neighbours would be a new spectrum on a border.
    """
    outliers = suspects | are_outliers(isolation(features)) | are_outliers(isolation(features, lag=2))
    usable = np.isfinite(features[..., 0]) & ~outliers
    for y, x in np.argwhere(outliers):
        window = np.s_[max(0, y - 1) : y + 2, max(0, x - 1) : x + 2]
        around = features[window][usable[window]]
        around = around if len(around) else features[usable][:: 1 + usable.size // 100]
        features[y, x] = around[np.abs(around - np.median(around, axis=0)).sum(1).argmin()]
    return int(outliers.sum())
