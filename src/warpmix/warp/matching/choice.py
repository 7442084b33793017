"""Choose the metric, the whitening and the stiffness from what a plain match leaves."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from warpmix.settings.images import Matching
from warpmix.warp.deformation.basis import Basis
from warpmix.warp.deformation.flow import flow
from warpmix.warp.deformation.grids import Shape, flat
from warpmix.warp.matching.coarse_to_fine import ONE_PAIR, no_warps
from warpmix.warp.matching.criterion import sample
from warpmix.warp.matching.levels import UNTUNED, Level, Matches, Tuning, levels_for
from warpmix.warp.matching.posing import posed_pyramid

PROBES = 3
"""The fewest pairs whose median one stray image cannot decide."""
PROBE = {"detail": 16, "stiffness": 1.0, "light": 7, "transform": "deformable", "pyramid": True}
"""The plain match is the same whatever a user sets, and quick."""
PATIENT_PROBE = PROBE | {"stiffness": 0.3, "max_steps": 20, "tolerance": 0.002}
"""A suppler match, left to converge. That removes a misplaced edge, but not a difference in look."""
DOUBTFUL = 4
"""Structure of up to this many times the errors may be a warp that the quick match left unfinished."""
TINY_SIDE = 32
"""Images no larger hold too little to tell a pose, or to fill windows."""
TELLING_SIDES = (45, 128)
"""The levels that are judged. Coarser ones hold too little for a warp to miss; finer ones add only cost."""
LAG = 2
"""Pixels this far apart share none of the white noise of an image that was halved."""
INTERPOLATION_ERROR = 0.003
"""The most structure that a match leaves between images that are warps of each other, with no noise."""
ERROR_PER_VARIANCE = 0.1
"""Noise adds up to this share of its variance: it stiffens a match, which then misses edges slightly."""
DOUBLING_STRUCTURE = 0.1
"""The stiffness is 1 + structure / this: the less two images share, the likelier a false match."""
DOUBLING_BEND = 0.11
"""A pair's restraint is 1 + structure · (this / the RMS of its bends, in image sides)²."""
MOST_RESTRAINT = 50


class Posed(NamedTuple):
    image: np.ndarray
    """Standard, (1, [z,] y, x)."""
    pose: np.ndarray


class Residual(NamedTuple):
    """What a match leaves between two images of unit variance."""

    structure: float
    """Its covariance at `LAG`: the variance that is neither shared nor white noise."""
    persistence: float
    """Its correlation at `LAG`."""

    @property
    def excess(self) -> float:
        """The structure over the sum of what interpolation and noise leave in a match."""
        variance = self.structure / (self.persistence or 1)
        return self.structure / (INTERPOLATION_ERROR + ERROR_PER_VARIANCE * variance)


def is_open(shape: Shape, spacing: tuple[float, ...], matching: Matching) -> bool:
    """Whether the data choose the metric. A given λ₁, and intensities taken as equal, belong to squares."""
    is_free = matching.metric == "auto" and matching.lambda1 is None and matching.fit_intensity
    return is_free and levels_for(shape, matching, spacing)[0].side > TINY_SIDE


def choose(
    pairs: Iterable[tuple[Posed, Posed]],
    shape: Shape,
    spacing: tuple[float, ...],
    matching: Matching,
    patient: bool = False,
) -> Tuning:
    """For matches on a grid of `shape`, from a few `pairs`.

    If the images are warps of each other but for white noise, squared differences are the likelihood.
    Otherwise a warp that lowers them would bend shapes to match shades. A `patient` choice lets
    a doubtful match converge. That suits a set, where a pair differs by two warps and all share the cost.
    """
    is_forced = matching.metric == "local"
    if not (is_forced or is_open(shape, spacing, matching)):
        return UNTUNED
    levels = _probe_levels(shape, spacing, PROBE)
    pyramids = [[posed_pyramid(image, pose[None], levels) for image, pose in pair] for pair in pairs]
    left = _probe(pyramids, levels)
    if is_forced:
        return tune(left)
    if left.excess <= 1 or (patient and left.excess < DOUBTFUL and _converges(pyramids, shape, spacing)):
        return UNTUNED
    return tune(left)


def _converges(pyramids: list[list[list[np.ndarray]]], shape: Shape, spacing: tuple[float, ...]) -> bool:
    """Whether more matching removes the structure. A local minimum seldom stops it in both directions."""
    levels = _probe_levels(shape, spacing, PATIENT_PROBE)
    return any(_probe([pair[::way] for pair in pyramids], levels).excess <= 1 for way in (1, -1))


def _probe_levels(shape: Shape, spacing: tuple[float, ...], options: dict[str, Any]) -> list[Level]:
    levels = levels_for(shape, Matching(**options), spacing)
    return [level for level in levels if level.side <= TELLING_SIDES[1]] or levels[-1:]


def _probe(pyramids: list[list[list[np.ndarray]]], levels: list[Level]) -> Residual:
    """The pairs' median residual, at the first telling level where it exceeds the errors, or the finest."""
    starts = [no_warps(1, levels[0].basis.ndim)] * len(pyramids)
    for number, level in reversed(list(enumerate(levels))):
        images = [(fixed[number], moving[number]) for fixed, moving in pyramids]
        matches = [level.match(*pair, ONE_PAIR, start) for pair, start in zip(images, starts, strict=True)]
        starts = [match.coefficients for match in matches]
        if level.side < TELLING_SIDES[0] and number:
            continue
        residuals = [_residual(level, *pair, match) for pair, match in zip(images, matches, strict=True)]
        left = Residual(*np.median(residuals, axis=0).clip(0, 1).tolist())
        if left.excess > 1:
            break
    return left


def tune(left: Residual) -> Tuning:
    """To two digits, so that the levels can be used again, and rounding seldom changes the choice."""
    stiffness = 1 + left.structure / DOUBLING_STRUCTURE
    return Tuning("local", round(left.persistence, 2), float(f"{stiffness:.2g}"))


def restrained(tuning: Tuning, basis: Basis, coefficients: np.ndarray) -> Tuning:
    """For one pair of 2-D images, from the `coefficients` of a first match.

    A mean keeps only what its images share, but a picture has details of its own. Where two differ much in
    look and little in shape, as neighbouring sections in two stains do, most of a free warp follows those.
    """
    structure = (tuning.stiffness - 1) * DOUBLING_STRUCTURE
    bends = float(np.square(coefficients[:, ~basis.is_affine]).sum())
    restraint = 1 + structure * DOUBLING_BEND**2 / (bends + 1e-12)
    return tuning._replace(restraint=float(round(min(restraint, MOST_RESTRAINT))))


def _residual(level: Level, fixed: np.ndarray, moving: np.ndarray, match: Matches) -> Residual:
    seen = sample(flat(moving), flow(flat(match.coefficients[0]), level.grid).moved, level.grid.lattice)
    residual = fixed[0] - np.float32(match.gain[0]) * seen.warped[0].reshape(level.shape)
    valid = seen.inside.reshape(level.shape) & ~np.isnan(residual)
    count = int(np.count_nonzero(valid)) or 1
    residual = np.where(valid, residual - residual.sum(where=valid) / np.float32(count), 0)
    lines = (np.moveaxis(residual, axis, 0) for axis in range(residual.ndim))
    structure = float(np.mean([(line[LAG:] * line[:-LAG]).sum() for line in lines])) / count
    return Residual(structure, structure / (float(np.square(residual).sum()) / count + 1e-12))
