"""Compile every kernel of the image branch, by running tiny inputs through it."""

import numpy as np
import xarray as xr

from warpmix.geometry import SPATIAL_DIMS
from warpmix.settings.images import Matching, Template
from warpmix.settings.pose import PoseLimits
from warpmix.warp.deformation.warps import Warps
from warpmix.warp.template.refinement import build_template


def warm_up(ndim: int = 2) -> None:
    """For images, or with 3 for volumes: each dimension has its own compiled code."""
    values = np.random.default_rng(0).random((2, *[16] * ndim))
    images = xr.DataArray(values, dims=("image", *SPATIAL_DIMS[-ndim:]))
    estimate = build_template(images, Matching(), Template(), PoseLimits())
    warp = Warps(estimate.basis, estimate.coefficients, estimate.poses)[0]
    for direction in (warp, warp.inverse, warp.flow.inverse):
        direction.apply(values[0])
        direction.apply_to_points(np.zeros(ndim))
