"""Hot and dead pixels: the few whose values are far from those of every neighbour."""

import numpy as np

# More isolated pixels than this share (or ten, on a small map) are a texture of the sample.
LARGEST_SHARE = 0.005
LEAST_RATIO = 2.0
LOOK_ALIKES = 2**14


def isolation(values: np.ndarray, lag: int = 1) -> np.ndarray:
    """Each pixel's distance (y, x) from the closest of the eight that are `lag` away; NaN if it has none."""
    nearest = np.full(values.shape[:2], np.nan)
    level, forward = (np.s_[:], np.s_[:]), (np.s_[:-lag], np.s_[lag:])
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


def replace_outliers(features: np.ndarray) -> int:
    """Give a typical neighbour's values to each speck, of up to 2 by 2, that is like nothing on the map.

    Returns their number. A speck of a material that occurs elsewhere is kept.
    """
    lone, small = isolation(features), isolation(features, lag=2)
    limit = far_limit(lone)
    specks = (lone > limit) | (small > far_limit(small))
    usable = np.isfinite(features[..., 0]) & ~specks
    others, replaced = features[usable][:: 1 + usable.sum() // LOOK_ALIKES].astype(float), 0
    for y, x in np.argwhere(specks):
        if np.linalg.norm(others - features[y, x], axis=1).min() > limit:
            window = np.s_[max(0, y - 1) : y + 2, max(0, x - 1) : x + 2]
            around = features[window][usable[window]] if usable[window].any() else others
            # A mean of the neighbours would be a new spectrum on a border.
            features[y, x] = around[np.abs(around - np.median(around, axis=0)).sum(1).argmin()]
            replaced += 1
    return replaced
