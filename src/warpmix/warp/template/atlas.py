"""Match new images onto a template that is given: a saved one, or any picture or volume."""

from typing import Any

import numpy as np
import xarray as xr

from warpmix.parallel import map_threads, serial_blas
from warpmix.settings.images import ImageSettings
from warpmix.warp.layout import as_set
from warpmix.warp.matching.coarse_to_fine import joined
from warpmix.warp.matching.pairs import PairMatch, common_spacings, match_pair, slopes_squared
from warpmix.warp.stack import Stack, standardised
from warpmix.warp.template.averaging import Alignment
from warpmix.warp.template.failure import find_outliers
from warpmix.warp.template.refinement import described, match_round, with_refined_poses
from warpmix.warp.template.result import Estimate


@serial_blas()
def match_to_template(images: Any, template: Any, settings: ImageSettings) -> xr.Dataset:
    """The stage: the warps of `images` onto `template`, which stays as it is.

    Parameters
    ----------
    images
        (image, [z,] y, x[, channel]).
    template
        ([z,] y, x[, channel]). Its shape, spacing and contrast may differ from the images'. If it has
        several channels, `align_on` applies to it too.
    settings
        Of which `matching`, `pose`, `align_on` and `template.n_modes` are read.

    Returns
    -------
    xarray.Dataset
        Like one group of `template.nc`, on the template's grid, but without the direct and the naive mean.
    """
    matching = settings.matching
    stack = Stack(images, matching.fit_intensity, settings.align_on)
    frame = Stack(as_set(template), True)
    if len(frame.shares) > 1:
        frame = Stack(frame.given, True, settings.align_on)
    spacings = common_spacings(frame, stack)
    mean = frame.read(slice(1))
    if not matching.fit_intensity:
        mean = standardised(frame.grey(frame.raw(slice(1))), stack.span)

    def match(number: int) -> PairMatch:
        image = stack.read(slice(number, number + 1)).images
        return match_pair(mean.images, image, spacings, matching, settings.pose)

    # The flow of -v undoes that of v, so these matches start (5.1), which warps the template.
    found = map_threads(match, range(len(stack)))
    matches = joined([pair.matches for pair in found])
    alignment = Alignment.identity(len(stack), len(stack.shape))._replace(
        poses=np.array([pair.pose for pair in found]), coefficients=-matches.coefficients
    )
    steep = slopes_squared(mean.images[0])
    estimate = Estimate.of(
        np.asarray(frame.images[0], np.float32), found[0].level.basis, alignment, matches.unexplained, [0]
    )
    for _ in range(2):
        matches = match_round(stack, stack.blocks, estimate, matching, mean)
        outlier = matching.robust & find_outliers(matches.unexplained)
        alignment = Alignment(estimate.poses, matches.coefficients, matches.gain, matches.offset, outlier)
        alignment = with_refined_poses(alignment, estimate, steep, settings)
        estimate = Estimate.of(
            estimate.mean, estimate.basis, alignment, matches.unexplained, [matches.criterion.mean()]
        )
    result = estimate.to_dataset("template", stack, frame).assign_attrs(
        image_spacing=np.array(spacings.moving)
    )
    return described(result, estimate, stack, settings)
