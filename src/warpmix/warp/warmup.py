"""Compile every kernel of the image branch, by running tiny inputs through it."""

import numpy as np

from warpmix.settings.images import Matching, Template
from warpmix.warp.deformation.warps import Warps
from warpmix.warp.template.refinement import build_template


def warm_up() -> None:
    images = np.random.default_rng(0).random((2, 16, 16))
    estimate = build_template(images, Matching(), Template())
    warp = Warps(estimate.basis, estimate.coefficients)[0]
    for direction in (warp, warp.inverse):
        direction.apply(images[0])
        direction.apply_to_points([0, 0])
