"""The pose of one image relative to another."""

import numpy as np
from numpy.typing import ArrayLike

from warpmix.settings.pose import PoseLimits
from warpmix.warp.pose.similarity import index_to_space


def find_pose(
    fixed: np.ndarray,
    moving: np.ndarray,
    limits: PoseLimits,
    spacing: ArrayLike = 1.0,
    moving_spacing: ArrayLike | None = None,
) -> np.ndarray:
    """The pose (d + 1, d + 1) from indices of `fixed` to those of `moving`: middle onto middle."""
    moving_spacing = spacing if moving_spacing is None else moving_spacing
    return np.linalg.inv(index_to_space(moving.shape, moving_spacing)) @ index_to_space(fixed.shape, spacing)
