"""Hot and dead pixels: the few whose values are far from those of every neighbour."""

import numpy as np

from warpmix.mixture.smoothing import SIDES, local_mean

# More isolated pixels than this share (or ten, on a small map) are a texture of the sample.
LARGEST_SHARE = 0.005
LEAST_RATIO = 2.0


def isolation(values: np.ndarray) -> np.ndarray:
    """Each pixel's distance (y, x) from the closest of its four neighbours; NaN if it has none."""
    nearest = np.full(values.shape[:2], np.nan)
    for ends in SIDES:
        step = values[ends[0]] - values[ends[1]]
        with np.errstate(over="ignore"):
            distance = np.sqrt(np.vecdot(step, step))
        for end in ends:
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
    """Give the `suspects`, and the features' own outliers, the mean of the pixels around; count them."""
    outliers = suspects | are_outliers(isolation(features))
    if outliers.any():
        features[outliers] = local_mean(features, np.isfinite(features[..., 0]) & ~outliers)[outliers]
    return int(outliers.sum())
