"""The template of section 5.1: by turns, match it onto each image (5.1), then average (5.2) and denoise.

A round is two functions of an `Estimate`, so its matching can be shared among jobs with the same result.
"""

from typing import Any

import numpy as np
import xarray as xr

from warpmix.parallel import map_threads, serial_blas
from warpmix.settings.images import ImageSettings, Matching, Template
from warpmix.settings.pose import PoseLimits
from warpmix.warp.deformation.basis import PIXELS_PER_MODE
from warpmix.warp.deformation.grids import single
from warpmix.warp.deformation.interpolation import is_identity
from warpmix.warp.deformation.rigid_part import split_off_poses
from warpmix.warp.matching.coarse_to_fine import descend, joined, pyramid
from warpmix.warp.matching.levels import Matches, levels_for
from warpmix.warp.matching.pairs import slopes_squared
from warpmix.warp.matching.posing import freedom_of, posed_pyramid
from warpmix.warp.morphometry.modes import describe_shapes
from warpmix.warp.stack import Stack, Standard
from warpmix.warp.template.averaging import Alignment, Rules, average
from warpmix.warp.template.denoising import denoise
from warpmix.warp.template.direct_mean import count_fine_levels, direct_mean
from warpmix.warp.template.failure import find_outliers, notes_on
from warpmix.warp.template.result import Estimate

AS_THEY_LIE = PoseLimits(search=False)
NOISE_PER_HALVING = 3.2
"""Halving an axis divides the variance of white noise by (1 + 3 + 3 + 1)² / (1 + 9 + 9 + 1)."""


@serial_blas()
def estimate_template(images: Any, start: xr.Dataset, settings: ImageSettings) -> xr.Dataset:
    """The stage: one group's template, warps and modes, from the result of `compute_direct_mean`."""
    stack = Stack(images, settings.matching.fit_intensity, settings.align_on)
    estimate = refine(stack, Estimate.from_dataset(start, "direct_mean"), settings)
    return finished(estimate, start, stack, settings)


def finished(estimate: Estimate, start: xr.Dataset, stack: Stack, settings: ImageSettings) -> xr.Dataset:
    """The template's result, with the means of its `start` beside it."""
    means = {name: start[name].values for name in ("naive_mean", "direct_mean")}
    return described(estimate.to_dataset("template", stack, None, **means), estimate, stack, settings)


def described(result: xr.Dataset, estimate: Estimate, stack: Stack, settings: ImageSettings) -> xr.Dataset:
    """`result` with its modes and its notes."""
    result = describe_shapes(result, settings.template.n_modes)
    notes = notes_on(stack.names, estimate.outlier, estimate.kind, estimate.distance)
    return result.assign_attrs(title="Template", notes="\n".join(notes))


@serial_blas()
def build_template(
    images: Any, matching: Matching, template: Template, pose: PoseLimits = AS_THEY_LIE, align_on: Any = None
) -> Estimate:
    """Both stages on arrays, without the modes."""
    stack = Stack(images, matching.fit_intensity, align_on)
    settings = ImageSettings(matching=matching, template=template, pose=pose)
    return refine(stack, direct_mean(stack, matching, pose), settings)


def refine(stack: Stack, direct: Estimate, settings: ImageSettings) -> Estimate:
    """The rounds of `settings.template`."""
    estimate = starting_point(stack, direct, settings.template)
    for _ in range(settings.template.rounds):
        matches = match_round(stack, stack.blocks, estimate, round_matching(estimate, settings))
        estimate = average_round(stack, estimate, matches, settings)
    return estimate


def starting_point(stack: Stack, direct: Estimate, template: Template) -> Estimate:
    """The direct mean, or the naive mean; denoised if no round follows."""
    start = direct._replace(criterion=np.zeros(0))
    if template.start == "naive":
        identity = Alignment.identity(len(stack), len(stack.shape))
        mean = stack.as_given(stack.naive_mean)
        start = start._replace(
            mean=mean, poses=identity.poses, coefficients=np.zeros_like(start.coefficients)
        )
    if template.rounds:
        return start
    denoised = denoise(stack.channels_first(start.mean[None])[0], None, template.denoising)
    return start._replace(mean=stack.as_given(denoised))


def round_matching(estimate: Estimate, settings: ImageSettings) -> Matching:
    """For the round after `estimate`. A preliminary first one keeps the direct mean's modes."""
    matching = settings.matching
    if len(estimate.criterion) or not _is_preliminary(estimate, settings):
        return matching
    levels = levels_for(estimate.basis.shape, matching, estimate.basis.spacing, estimate.tuning)
    modes = round(levels[count_fine_levels(levels)].side / PIXELS_PER_MODE[estimate.basis.ndim])
    return matching.model_copy(update={"detail": min(modes, matching.detail)})


def match_round(
    stack: Stack, blocks: list[slice], estimate: Estimate, matching: Matching, mean: Standard | None = None
) -> Matches:
    """(5.1) for the images of some `blocks`, with gains, offsets and variances in the images' own units.

    The first round goes through the levels that its start has not seen.
    """
    mean = mean or stack.standard(stack.channels_first(estimate.mean[None]))
    levels = levels_for(estimate.basis.shape, matching, estimate.basis.spacing, estimate.tuning)
    if len(estimate.criterion):
        levels = levels[:1]
    elif estimate.coefficients.any():
        levels = levels[: max(count_fine_levels(levels), 1)]
    sources = pyramid(mean.images, levels)

    def match(rows: slice) -> Matches:
        images = stack.read(rows)
        targets = posed_pyramid(images.images, estimate.poses[rows], levels)
        pairs = np.arange(len(targets[0]))[:, None] * np.array([1, 0])
        found = descend(levels, targets, sources, pairs, estimate.coefficients[rows])
        gain = found.gain * images.scale / mean.scale
        return found._replace(
            coefficients=estimate.basis.resized(found.coefficients),
            gain=gain,
            offset=images.shift + images.scale * found.offset - gain * mean.shift,
            variance=found.variance * images.scale**2 * NOISE_PER_HALVING ** sum(levels[0].halvings),
        )

    return joined(map_threads(match, blocks, doing="matching"))


def average_round(stack: Stack, estimate: Estimate, matches: Matches, settings: ImageSettings) -> Estimate:
    """The next template, from the `matches` of all the images."""
    matching = settings.matching
    outlier = matching.robust & find_outliers(matches.mismatch)
    alignment = Alignment(estimate.poses, matches.coefficients, matches.gain, matches.offset, outlier)
    if estimate.kind.any() and matching.fit_intensity:
        # The kind that fits worse has the lower gain; undoing that would let it take over the next mean.
        gains = matches.gain / np.abs(matches.correlation)
        usual = np.nanmean(stack.grey(stack.channels_first(estimate.mean[None])))
        alignment = alignment._replace(gain=gains, offset=matches.offset + (matches.gain - gains) * usual)
    if matching.recentre:
        # The first round fixes the frame. What the poses then take from the flows need not average to zero.
        is_split = len(estimate.criterion) and _moves_poses(estimate, settings) and not _is_unposed(estimate)
        held = estimate.coefficients[~outlier].mean(0) if is_split else 0
        alignment = alignment._replace(coefficients=alignment.recentred().coefficients + held)
    gain, offset = alignment.usual_intensities()
    alignment = alignment.in_usual_intensities()
    expected = single(gain * stack.grey(stack.channels_first(estimate.mean[None]))[0] + offset)
    steep = slopes_squared(expected)
    waits = _is_preliminary(estimate, settings)
    refined = alignment if waits else with_refined_poses(alignment, estimate, steep, settings)
    if matching.transform != "deformable":
        alignment = refined

    rules = Rules(stack.shares, inverse=True, crop=matching.robust)
    if matching.robust:
        variance = np.float32(np.median(matches.variance / alignment.gain**2))
        rules = rules._replace(expected=expected.ravel(), steep=steep.ravel(), variance=variance)
    mean = average(stack.raw, stack.lanes, alignment, estimate.basis, rules)
    template = stack.tidy(denoise(mean.image, mean.noise, settings.template.denoising))
    criterion = [*estimate.criterion, matches.criterion.mean()]
    level = levels_for(stack.shape, matching, stack.spacing, estimate.tuning)[0]
    return Estimate.of(
        stack.as_given(template), level, refined, estimate.kind, matches.unexplained, criterion
    )


def with_refined_poses(
    alignment: Alignment, estimate: Estimate, steep: np.ndarray, settings: ImageSettings
) -> Alignment:
    """Move what is position, angle and size from the flows into the poses. Short of a flow, drop the rest."""
    if not _moves_poses(estimate, settings):
        return alignment
    is_deformable = settings.matching.transform == "deformable"
    freedom = freedom_of(settings.pose, settings.matching)
    split = split_off_poses(estimate.basis, -alignment.coefficients, steep, freedom)
    return alignment._replace(poses=alignment.poses @ split.poses, coefficients=-split.rest * is_deformable)


def _is_unposed(estimate: Estimate) -> bool:
    """Whether flows match the images' own pixels by squares. A pose would blur them and their white noise."""
    is_plain = estimate.basis.kind == "beam" and estimate.tuning.metric == "squares"
    return is_plain and all(map(is_identity, estimate.poses))


def _is_preliminary(estimate: Estimate, settings: ImageSettings) -> bool:
    """Whether the round after `estimate` is on unposed images, and another will follow."""
    return _is_unposed(estimate) and len(estimate.criterion) + 1 < settings.template.rounds


def _moves_poses(estimate: Estimate, settings: ImageSettings) -> bool:
    return estimate.basis.kind == "affine" or (estimate.basis.kind == "beam" and settings.pose.search)
