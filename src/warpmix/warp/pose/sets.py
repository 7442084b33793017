"""The poses of a set of images that has no reference."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from warpmix.settings.pose import PoseLimits


def find_poses(images: Iterable[np.ndarray], limits: PoseLimits, spacing: ArrayLike = 1.0) -> np.ndarray:
    """The poses (image, d + 1, d + 1) from indices of the template to those of each image: as they lie."""
    return np.array([np.eye(image.ndim + 1) for image in images])
