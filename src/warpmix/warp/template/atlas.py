"""Match new images onto a template that is given: a saved one, or any picture or volume."""

from typing import Any

import numpy as np
import xarray as xr

from warpmix.parallel import map_threads, serial_blas
from warpmix.settings.images import ImageSettings
from warpmix.warp.layout import as_set
from warpmix.warp.matching.choice import PROBES, Posed, choose
from warpmix.warp.matching.coarse_to_fine import joined
from warpmix.warp.matching.levels import levels_for
from warpmix.warp.matching.pairs import PairMatch, common_spacings, match_posed, slopes_squared, with_pose
from warpmix.warp.stack import Stack, standardised
from warpmix.warp.template.averaging import Alignment
from warpmix.warp.template.failure import find_outliers
from warpmix.warp.template.refinement import described, match_round, with_refined_poses
from warpmix.warp.template.result import Estimate

ROUNDS = 2
"""The first moves much of each flow into its pose; the second matches from there."""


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

    def posed(number: int) -> Posed:
        image = stack.read(slice(number, number + 1)).images
        return with_pose(mean.images, image, spacings, matching, settings.pose)

    numbers = np.unique(np.linspace(0, len(stack) - 1, PROBES).round().astype(int)).tolist()
    probes = ((Posed(mean.images, np.eye(mean.images.ndim)), posed(number)) for number in numbers)
    tuning = choose(probes, frame.shape, spacings.fixed, matching)
    level = levels_for(frame.shape, matching, spacings.fixed, tuning)[0]

    def match(number: int) -> PairMatch:
        return match_posed(mean.images, posed(number), spacings.fixed, matching, settings.pose, tuning)

    # The flow of -v undoes that of v, so these matches start (5.1), which warps the template.
    found = map_threads(match, range(len(stack)), doing="matching")
    matches = joined([pair.matches for pair in found])
    alignment = Alignment.identity(len(stack), len(stack.shape))._replace(
        poses=np.array([pair.pose for pair in found]), coefficients=-matches.coefficients
    )
    picture = np.asarray(frame.images[0], np.float32)
    steep = slopes_squared(mean.images[0])
    one_kind = np.zeros(len(stack), np.int8)
    estimate = Estimate.of(picture, level, alignment, one_kind, matches.unexplained, [0])
    for _ in range(ROUNDS):
        matches = match_round(stack, stack.blocks, estimate, matching, mean)
        outlier = matching.robust & find_outliers(matches.mismatch)
        alignment = Alignment(estimate.poses, matches.coefficients, matches.gain, matches.offset, outlier)
        alignment = with_refined_poses(alignment, estimate, steep, settings)
        criterion = [matches.criterion.mean()]
        estimate = Estimate.of(picture, level, alignment, one_kind, matches.unexplained, criterion)
    result = estimate.to_dataset("template", stack, frame).assign_attrs(
        image_spacing=np.array(spacings.moving)
    )
    return described(result, estimate, stack, settings)
