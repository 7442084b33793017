"""The pose and the flow that take one grey image onto another."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from warpmix.errors import InputError
from warpmix.settings.images import Matching
from warpmix.settings.pose import PoseLimits
from warpmix.warp.deformation.rigid_part import split_off_poses
from warpmix.warp.matching.choice import TELLING_SIDES, TINY_SIDE, Posed, choose, restrained
from warpmix.warp.matching.coarse_to_fine import ONE_PAIR, descend, pyramid
from warpmix.warp.matching.levels import UNTUNED, Level, Matches, Tuning, levels_for
from warpmix.warp.matching.posing import are_slight, freedom_of, posed_pyramid, within
from warpmix.warp.pose.pairs import find_pose
from warpmix.warp.pose.similarity import index_to_space
from warpmix.warp.stack import Stack

SMALL_PIXELS = 2**14
"""Smaller pairs take less time to match than to search, so they are first tried as they lie."""
POOR_MATCH = 0.25
"""A match that leaves more than this share of the variance may have begun at a wrong pose."""
FAILED_MATCH = 0.5
"""Short of this, a small pair at the right pose keeps its squared differences, and so overlays closely."""
PAIR_EFFORT = 2
"""Local correlation converges slowly, and a pair has no further rounds, as a template has."""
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
    """Match two standard images (1, [z,] y, x): find the pose, choose the metric, then follow the pyramid."""
    lying = Posed(moving, _as_they_lie(fixed, moving, spacings))
    plain = None
    if fixed.size < SMALL_PIXELS and matching.metric != "local":
        plain = match_posed(fixed, lying, spacings.fixed, matching, limits, UNTUNED)
        if plain.level.side <= TINY_SIDE or plain.matches.unexplained[0] <= POOR_MATCH:
            return plain
    posed = with_pose(fixed, moving, spacings, matching, limits)
    is_as_given = np.allclose(posed.pose, lying.pose)
    if plain and is_as_given and plain.matches.unexplained[0] <= FAILED_MATCH:
        return plain

    def tuning_for(image: Posed) -> Tuning:
        return choose([(Posed(fixed, np.eye(fixed.ndim)), image)], fixed.shape[1:], spacings.fixed, matching)

    # If a flow alone makes one image of the other, a slight pose would only cost a second interpolation.
    is_slight = not is_as_given and are_slight(np.linalg.solve(lying.pose, posed.pose)[None], fixed.shape[1:])
    if is_slight and matching.transform == "deformable" and tuning_for(lying) == UNTUNED:
        return match_posed(fixed, lying, spacings.fixed, matching, limits, UNTUNED)
    return match_posed(fixed, posed, spacings.fixed, matching, limits, tuning_for(posed))


def with_pose(
    fixed: np.ndarray, moving: np.ndarray, spacings: Spacings, matching: Matching, limits: PoseLimits
) -> Posed:
    return Posed(moving, find_pose(fixed[0], moving[0], within(limits, matching), *spacings))


def match_posed(
    fixed: np.ndarray,
    moving: Posed,
    spacing: tuple[float, ...],
    matching: Matching,
    limits: PoseLimits,
    tuning: Tuning,
) -> PairMatch:
    """Find the flow; or short of a flow, refine the pose."""
    if tuning.metric == "local":
        matching = matching.model_copy(update={"max_steps": PAIR_EFFORT * matching.max_steps})
    levels = levels_for(fixed.shape[1:], matching, spacing, tuning)
    targets = pyramid(fixed, levels)
    pose = moving.pose
    sources = posed_pyramid(moving.image, pose[None], levels)
    if tuning.metric == "local" and levels[0].basis.ndim == 2:  # In a volume, few details agree by chance.
        first = min(sum(level.side > TELLING_SIDES[1] for level in levels), len(levels) - 1)
        trial = descend(levels[first:], targets[first:], sources[first:], ONE_PAIR)
        tuning = restrained(tuning, levels[first].basis, trial.coefficients[0])
        levels = levels_for(fixed.shape[1:], matching, spacing, tuning)
    matches = descend(levels, targets, sources, ONE_PAIR)
    if matching.transform == "deformable":
        return PairMatch(pose, matches, levels[0])
    steep = slopes_squared(fixed[0])
    for polish in range(1 + POLISHES):
        if polish:
            matches = descend(
                levels[:1], targets, posed_pyramid(moving.image, pose[None], levels[:1]), ONE_PAIR
            )
        split = split_off_poses(levels[0].basis, matches.coefficients, steep, freedom_of(limits, matching))
        pose = pose @ split.poses[0]
    return PairMatch(pose, matches._replace(coefficients=np.zeros_like(split.rest)), levels[0])


def _as_they_lie(fixed: np.ndarray, moving: np.ndarray, spacings: Spacings) -> np.ndarray:
    """Middle on middle."""
    if fixed.shape == moving.shape and spacings.fixed == spacings.moving:
        return np.eye(fixed.ndim)
    to_space = index_to_space(fixed.shape[1:], spacings.fixed)
    return np.linalg.solve(index_to_space(moving.shape[1:], spacings.moving), to_space)


def slopes_squared(image: np.ndarray) -> np.ndarray:
    """The squared length of the gradient; 0 next to NaN."""
    return np.nan_to_num(sum(np.gradient(image, axis=axis) ** 2 for axis in range(image.ndim)))


def _unit(stack: Stack) -> str | None:
    """None without coordinates, and empty if they name no unit."""
    given = stack.given
    return (
        given["x"].attrs.get("units", "") if isinstance(given, xr.DataArray) and "x" in given.coords else None
    )
