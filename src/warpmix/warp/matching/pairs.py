"""The pose and the flow that take one grey image onto another."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.settings.images import Matching
from warpmix.settings.pose import PoseLimits
from warpmix.warp.deformation.rigid_part import split_off_poses
from warpmix.warp.matching.coarse_to_fine import Level, Matches, descend, levels_for, pyramid
from warpmix.warp.matching.posing import freedom_of, posed_pyramid, within
from warpmix.warp.pose.pairs import find_pose
from warpmix.warp.pose.similarity import index_to_space
from warpmix.warp.stack import Stack

ONE_PAIR = np.zeros((1, 2), np.int64)
TRIAL_SIDE = 32
"""Poses are compared after matching up to this many pixels a side. Smaller images are not searched."""
POOR_MATCH = 0.15
"""A match that leaves more than this share of the variance may have begun at a wrong pose."""
POLISHES = 2
"""Of a rigid or affine map. Each is matched from the pose of the last, so errors of second order vanish."""


class Spacings(NamedTuple):
    fixed: tuple[float, ...]
    moving: tuple[float, ...]


class PairMatch(NamedTuple):
    """fixed ≈ gain · moving∘pose∘Φ + offset."""

    pose: np.ndarray
    matches: Matches
    level: Level


def common_spacings(fixed: Stack, moving: Stack) -> Spacings:
    """The spacings of two stacks in one unit. One whose pixels have no known size takes the other's."""
    if len(fixed.shape) != len(moving.shape):
        raise InputError("a 2-D image cannot be matched with a volume; give two of a kind")
    units = [_unit(stack) for stack in (fixed, moving)]
    if units[0] == units[1]:
        return Spacings(fixed.spacing, moving.spacing)
    if units[0] in (None, "px"):
        return Spacings(moving.spacing, moving.spacing)
    if units[1] in (None, "px"):
        return Spacings(fixed.spacing, fixed.spacing)
    if all(units):
        raise InputError(f"one image is measured in {units[0]} and the other in {units[1]}; use one unit")
    return Spacings(fixed.spacing, moving.spacing)


def match_pair(
    fixed: np.ndarray, moving: np.ndarray, spacings: Spacings, matching: Matching, limits: PoseLimits
) -> PairMatch:
    """Match two standard images (1, [z,] y, x): as they lie, or from a pose that a search finds."""
    levels = levels_for(fixed.shape[1:], matching, spacings.fixed)
    targets = pyramid(fixed, levels)
    pose = np.eye(fixed.ndim)
    if fixed.shape != moving.shape or spacings.fixed != spacings.moving:
        to_space = index_to_space(fixed.shape[1:], spacings.fixed)
        pose = np.linalg.solve(index_to_space(moving.shape[1:], spacings.moving), to_space)
    sources = posed_pyramid(moving, pose[None], levels)
    fine = min(sum(level.side > TRIAL_SIDE for level in levels), len(levels) - 1)
    matches = descend(levels[fine:], targets[fine:], sources[fine:], ONE_PAIR)
    if limits.search and fine and matches.unexplained[0] > POOR_MATCH:
        found = find_pose(fixed[0], moving[0], within(limits, matching), *spacings)
        if not np.allclose(found, pose):
            pose = found
            sources = posed_pyramid(moving, pose[None], levels)
            matches = descend(levels[fine:], targets[fine:], sources[fine:], ONE_PAIR)
    if fine:
        matches = descend(levels[:fine], targets, sources, ONE_PAIR, matches.coefficients)

    for polish in range(0 if matching.transform == "deformable" else 1 + POLISHES):
        if polish:
            matches = descend(levels[:1], targets, posed_pyramid(moving, pose[None], levels[:1]), ONE_PAIR)
        split = split_off_poses(
            levels[0].basis, matches.coefficients, slopes_squared(fixed[0]), freedom_of(limits, matching)
        )
        pose = pose @ split.poses[0]
        matches = matches._replace(coefficients=np.zeros_like(split.rest))
    return PairMatch(pose, matches, levels[0])


def slopes_squared(image: np.ndarray) -> np.ndarray:
    """The squared length of the gradient; 0 next to NaN."""
    return np.nan_to_num(sum(np.gradient(image, axis=axis) ** 2 for axis in range(image.ndim)))


def _unit(stack: Stack) -> str | None:
    """None without coordinates, and empty if they name no unit."""
    given = stack.given
    return (
        given["x"].attrs.get("units", "") if isinstance(given, xr.DataArray) and "x" in given.coords else None
    )
