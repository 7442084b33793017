"""Which classes of a map are materials, and which are only the mixed pixels between two of them."""

from itertools import combinations

import numpy as np

from warpmix.mixture.em import Fit
from warpmix.mixture.maps import label_map
from warpmix.mixture.smoothing import border_lengths

FEWEST_PIXELS = 3
# A band of w pixels has a border of 2 / w for each pixel.
THIN_BORDER = 0.7
LEAST_CONTACT = 0.15
LARGEST_DETOUR = 1.05


def count_materials(fit: Fit) -> int:
    """The classes that hold a few pixels, less the thin ones that lie between two others, both on the map
    and in their spectra."""
    labels, means = label_map(fit.posterior), fit.moments.means
    sizes = np.bincount(labels.ravel(), minlength=len(means) + 1)[1:]
    borders = border_lengths(labels, len(means))
    distances = np.linalg.norm(means[:, None] - means, axis=2)

    def is_mixed(c: int) -> bool:
        beside = np.flatnonzero(borders[c] > LEAST_CONTACT * borders[c].sum())
        return borders[c].sum() > THIN_BORDER * sizes[c] and any(
            distances[a, c] + distances[c, b] < LARGEST_DETOUR * distances[a, b]
            for a, b in combinations(beside, 2)
        )

    return max(1, sum(not is_mixed(c) for c in range(len(means)) if sizes[c] >= FEWEST_PIXELS))
