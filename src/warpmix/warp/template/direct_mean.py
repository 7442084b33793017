"""The direct mean (5.4): find each image's pose, then warp it towards the mean of the warped images."""

import math
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from warpmix.parallel import map_threads, serial_blas
from warpmix.settings.images import ImageSettings, Matching
from warpmix.settings.pose import PoseLimits
from warpmix.warp.matching.choice import PROBES, Posed, choose, is_open
from warpmix.warp.matching.coarse_to_fine import joined
from warpmix.warp.matching.levels import UNTUNED, Level, Matches, Tuning, levels_for
from warpmix.warp.matching.posing import SLIGHT_SHIFT, posed_pyramid, reach_of, shifts_of, within
from warpmix.warp.pose.sets import find_poses
from warpmix.warp.stack import Stack
from warpmix.warp.template.averaging import Alignment, Rules, average
from warpmix.warp.template.failure import find_kinds, find_outliers
from warpmix.warp.template.result import Estimate

MAX_ROUNDS = 8
ROUNDS_TIMES_SIDE = 200
"""Larger levels take fewer rounds, in proportion."""
PROGRESS = 0.05
"""A level ends when a round lowers the criterion by less than this fraction."""
SETTLED = 0.5
"""The last level also ends when images that are warps of each other move by an RMS under this many pixels."""
LAST_STEPS = 3
"""The most steps that such images take at that level, if it is not the finest: later rounds go on from it."""
SMALL_PIXELS = 48**2
"""Up to this size the direct mean reaches the finest level."""
KINDS_SIDE = 64
"""Kinds of thing are told apart at no more pixels a side than this."""
MOST_PIXELS = 2**18
"""Every image is held in memory at the levels of the direct mean: 1 MB each at most."""
MOST_REACH = 2
"""In slight poses. Beyond it, a flow that fits may have missed the turn of a nearly symmetric subject."""


class Reduced(NamedTuple):
    """All the images, posed and standardised, at each level."""

    levels: list[np.ndarray]
    shift: np.ndarray
    scale: np.ndarray


@serial_blas()
def compute_direct_mean(images: Any, settings: ImageSettings) -> xr.Dataset:
    """The stage: the direct and the naive mean of one group, and the warps that start its template."""
    stack = Stack(images, settings.matching.fit_intensity, settings.align_on)
    estimate = direct_mean(stack, settings.matching, settings.pose)
    padded = np.append(estimate.criterion, [np.nan] * MAX_ROUNDS)[:MAX_ROUNDS]
    naive_mean = stack.as_given(stack.naive_mean)
    result = estimate._replace(criterion=padded).to_dataset("direct_mean", stack, naive_mean=naive_mean)
    return result.assign_attrs(title="Direct mean")


def count_fine_levels(levels: list[Level]) -> int:
    """How many levels the template's rounds are left: the finest unless it is small, and all large ones."""
    large = sum(math.prod(level.shape) > MOST_PIXELS for level in levels)
    return min(max(large, math.prod(levels[0].shape) > SMALL_PIXELS), len(levels) - 1)


def direct_mean(stack: Stack, matching: Matching, limits: PoseLimits) -> Estimate:
    """Minimise M_n from coarse to fine. The penalty is weighted as in (5.1), so λ₁ means the same in both."""
    poses = lying = Alignment.identity(len(stack), len(stack.shape)).poses
    if limits.search:
        images = (image for rows in stack.blocks for image in stack.read(rows).images)
        poses = find_poses(images, within(limits, matching), stack.spacing)
    if limits.search and _flows_suffice(stack, poses, matching):
        # Flows find these too, and their mean is then that of the whole deformations, as in (2.5).
        poses = lying
        tuning = UNTUNED
    else:
        tuning = _choose(stack, _spread(len(stack)), poses, matching)
    levels = levels_for(stack.shape, matching, stack.spacing, tuning)
    coarse = levels[count_fine_levels(levels) :]
    reduced = _reduce(stack, poses, coarse)
    alignment, matches, criterion = _align(reduced.levels, stack, coarse, matching, poses is lying)
    telling = min(sum(level.side > KINDS_SIDE for level in coarse), len(coarse) - 1)
    kind = find_kinds(reduced.levels[telling], alignment.coefficients, coarse[telling])

    alignment = alignment._replace(
        poses=poses,
        gain=reduced.scale * alignment.gain,
        offset=reduced.scale * alignment.offset + reduced.shift,
    ).in_usual_intensities()
    basis = levels[0].basis
    rules = Rules(stack.shares, inverse=False, crop=matching.robust)
    mean = stack.tidy(average(stack.raw, stack.lanes, alignment, basis, rules).image)
    alignment = alignment._replace(coefficients=-alignment.coefficients)
    return Estimate.of(stack.as_given(mean), levels[0], alignment, kind, matches.unexplained, criterion)


def _flows_suffice(stack: Stack, poses: np.ndarray, matching: Matching) -> bool:
    """Whether the images, as they lie, are warps of each other.

    A large warp holds a turn or a scaling of its own. So an image whose pose is more than slight is tried
    as it lies, against the one that moves least. Volumes get only the quick match: more would cost seconds.
    """
    reach = reach_of(poses, stack.shape)
    patient = len(stack.shape) == 2 and is_open(stack.shape, stack.spacing, matching)
    if reach.min() >= 1 or reach.max() >= (MOST_REACH if patient else 1):
        return False
    if shifts_of(poses, stack.shape).max() >= SLIGHT_SHIFT:  # A missed texture leaves what looks like noise.
        return False
    lying = Alignment.identity(len(stack), len(stack.shape)).poses
    far = ([int(reach.argmin()), number] for number in np.flatnonzero(reach >= 1).tolist())
    trials = [_spread(len(stack)), *far]
    return all(_choose(stack, numbers, lying, matching, patient) == UNTUNED for numbers in trials)


def _spread(n_images: int) -> list[int]:
    """The numbers of a few pairs of images, spread over the set."""
    count = min(max(n_images // 2, 1), PROBES)
    return np.linspace(0, n_images - 1, 2 * count).round().astype(int).tolist()


def _choose(
    stack: Stack, numbers: list[int], poses: np.ndarray, matching: Matching, patient: bool = False
) -> Tuning:
    """From the images of these `numbers`, taken two by two."""
    images = (Posed(stack.read(slice(i, i + 1)).images, poses[i]) for i in numbers)
    return choose(zip(images, images, strict=True), stack.shape, stack.spacing, matching, patient)


def _reduce(stack: Stack, poses: np.ndarray, levels: list[Level]) -> Reduced:
    count = len(stack)
    reduced = Reduced(
        [np.empty((count, *level.shape), np.float32) for level in levels], np.empty(count), np.empty(count)
    )

    def fill(rows: slice) -> None:
        standard = stack.read(rows)
        reduced.shift[rows] = standard.shift
        reduced.scale[rows] = standard.scale
        for whole, part in zip(
            reduced.levels, posed_pyramid(standard.images, poses[rows], levels), strict=True
        ):
            whole[rows] = part

    map_threads(fill, stack.blocks, doing="reducing")
    return reduced


def _align(
    reduced: list[np.ndarray], stack: Stack, levels: list[Level], matching: Matching, is_unposed: bool
) -> tuple[Alignment, Matches, list[float]]:
    """By turns, average and match. Also gives the last level's criteria."""
    alignment = Alignment.identity(len(stack), len(stack.shape))
    are_warps = is_unposed and levels[0].tuning == UNTUNED and is_open(stack.shape, stack.spacing, matching)
    if are_warps and levels[0].depth:
        levels = [levels[0].with_at_most(LAST_STEPS), *levels[1:]]
    for images, level in reversed(list(zip(reduced, levels, strict=True))):
        criterion: list[float] = []
        rounds = min(MAX_ROUNDS, math.ceil(ROUNDS_TIMES_SIDE / level.side))
        for _ in range(MAX_ROUNDS if level is levels[-1] else rounds):
            matches = _match_onto_mean(images, stack, alignment, level)
            moved = level.side * _distance(matches.coefficients, level.basis.resized(alignment.coefficients))
            alignment = _updated(alignment, matches, matching)
            criterion.append(matches.criterion.mean())
            if are_warps and level is levels[0] and moved < SETTLED:
                break
            if len(criterion) > 1 and criterion[-1] >= (1 - PROGRESS) * criterion[-2]:
                break
    return alignment, matches, criterion


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    """The RMS difference, in image sides, between two sets of velocities on an orthonormal basis."""
    return math.sqrt(np.square(first - second).sum() / len(first))


def _match_onto_mean(images: np.ndarray, stack: Stack, alignment: Alignment, level: Level) -> Matches:
    rules = Rules(np.ones(1, np.float32), inverse=False, crop=level.metric.robust)
    mean = average(lambda rows: images[rows, None], stack.lanes, alignment, level.basis, rules, level.depth)
    pairs = np.stack([np.zeros(len(images), np.int64), np.arange(len(images))], axis=1)

    def match(rows: slice) -> Matches:
        return level.match(mean.image, images, pairs[rows], alignment.coefficients[rows])

    return joined(map_threads(match, stack.blocks))


def _updated(alignment: Alignment, matches: Matches, matching: Matching) -> Alignment:
    outlier = matching.robust & find_outliers(matches.mismatch)
    alignment = alignment._replace(coefficients=matches.coefficients, outlier=outlier)
    if matching.fit_intensity:
        # From mean ≈ gain · image + offset to image ≈ gain · mean + offset, with the mean's contrast held.
        gain = np.abs(matches.correlation) / matches.gain
        alignment = alignment._replace(
            gain=gain / np.median(np.abs(gain)), offset=-matches.offset / matches.gain
        )
    return alignment.recentred() if matching.recentre else alignment
