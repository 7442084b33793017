"""Match many pairs of images, from coarse to fine."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from warpmix.parallel import map_threads
from warpmix.settings.images import Matching
from warpmix.warp.deformation.basis import Basis
from warpmix.warp.deformation.grids import grid_of, single
from warpmix.warp.matching.criterion import Penalty
from warpmix.warp.matching.intensity import Light
from warpmix.warp.matching.optimiser import Options, minimise
from warpmix.warp.matching.pyramid import pyramid
from warpmix.warp.matching.shifts import find_shifts

COARSEST_SIDE = 6
PIXELS_PER_TASK = 2**16
PRIOR = 21.0
"""λ₁ over the noise's variance: the precision of the Gaussian prior whose energy is Γ."""
PRIOR_PER_HALVING = 6.0
"""Coarse levels are stiffer: halving correlates the noise and aliases fine detail."""
CHEAP_SIDE = 130
"""Levels larger than this take fewer steps, in proportion."""
POOR_MATCH = 0.15


class Matches(NamedTuple):
    """For each pair, fixed ≈ gain · moving∘Φ + offset, where Φ is the flow of `coefficients`."""

    coefficients: np.ndarray
    criterion: np.ndarray
    """The value of (5.1): the distance of section 6.5. Comparable between pairs only if λ₁ is given."""
    unexplained: np.ndarray
    """The share of the fixed image's variance that the match leaves."""
    gain: np.ndarray
    offset: np.ndarray
    correlation: np.ndarray
    variance: np.ndarray
    """The variance of the differences that are left, under the robust weights."""
    noise: np.ndarray
    """The part of it that neither a shift nor uneven light could explain."""
    lambda1: np.ndarray


class Level:
    """The matching problem for images of `shape` that have been halved `depth` times.

    `caution` above 1 is for images that are no warps of each other. It multiplies λ₁, and it leaves out
    the uneven light, which would absorb the coarse contrast that is all they have in common.
    """

    def __init__(self, shape: tuple[int, ...], matching: Matching, depth: int, caution: float) -> None:
        self.depth = depth
        self.side = math.sqrt(math.prod(shape)) / 2**depth
        self.basis = Basis.for_images(shape, matching, depth)
        self.grid = grid_of(self.basis, depth)
        self.penalty = Penalty(*map(single, (*self.basis.penalty(matching.penalty), self.basis.used.ravel())))
        functions = min(matching.light, int(self.side / 6)) if self.side >= 20 and caution == 1 else 0
        self.light = Light.of((len(self.grid.row_nodes), len(self.grid.across_t)), functions)
        # Fine levels cost the most and start near the answer.
        effort = min(1 if depth else 0.4, CHEAP_SIDE / self.side) if matching.pyramid else 1
        prior = caution * (PRIOR + PRIOR_PER_HALVING * depth)
        self.options = Options(
            matching.stiffness * (prior if matching.lambda1 is None else matching.lambda1 / 4**depth),
            matching.lambda1 is None,
            matching.optimiser == "gauss_newton",
            math.ceil(effort * matching.max_steps),
            matching.tolerance,
            matching.fit_intensity,
            matching.robust,
        )

    def match(self, fixed: np.ndarray, moving: np.ndarray, pairs: np.ndarray, starts: np.ndarray) -> Matches:
        """Improve `starts`, which may come from a coarser level, on the caller's thread."""
        starts = self.basis.widened(starts)
        found, figures = minimise(
            fixed, moving, pairs, starts, self.grid, self.penalty, self.light, self.options
        )
        return Matches(found.reshape(starts.shape), *figures.T)

    def shifted_by(self, shifts: np.ndarray) -> np.ndarray:
        """Starts that move each image by its row of `shifts`, in pixels of this level; NaN is 0."""
        constant = np.nan_to_num(shifts) * 2**self.depth / self.basis.unit
        return single(constant[..., None, None])


@lru_cache(maxsize=32)
def levels_for(shape: tuple[int, ...], matching: Matching, caution: float = 1.0) -> list[Level]:
    """The levels of the pyramid, the finest first."""
    side = min(math.sqrt(math.prod(shape)), 2 * min(shape))
    depth = max(0, int(math.log2(side / COARSEST_SIDE))) if matching.pyramid else 0
    return [Level(shape, matching, halvings, caution) for halvings in range(depth + 1)]


def search_level(levels: list[Level]) -> Level | None:
    """The halved level of 32 to 64 pixels, if there is one and its basis can shift an image."""
    suitable = (level for level in levels if level.depth and 32 < level.side <= 64)
    return next(suitable, None) if levels[0].basis.kind == "beam" else None


def no_warps(count: int) -> np.ndarray:
    """Starts at the identity, on any basis."""
    return np.zeros((count, 2, 0, 0), np.float32)


def joined(parts: list[Matches]) -> Matches:
    return Matches(*map(np.concatenate, zip(*parts, strict=True)))


def _descend(
    levels: list[Level],
    fixed: list[np.ndarray],
    moving: list[np.ndarray],
    pairs: np.ndarray,
    starts: np.ndarray,
) -> Matches:
    """Match two pyramids from the coarsest level to the finest."""
    for level in reversed(levels):
        matches = level.match(fixed[level.depth], moving[level.depth], pairs, starts)
        starts = matches.coefficients
    return matches


def match_afresh(
    levels: list[Level], fixed: list[np.ndarray], moving: list[np.ndarray], pairs: np.ndarray
) -> Matches:
    """Match two pyramids from the identity. A poor match tries again from a shift, if a search finds one."""
    matches = _descend(levels, fixed, moving, pairs, no_warps(len(pairs)))
    poor = np.flatnonzero(matches.unexplained > POOR_MATCH)
    if len(poor) and (level := search_level(levels)):
        shifts = find_shifts(fixed[level.depth][pairs[poor, 0]], moving[level.depth][pairs[poor, 1]])
        for n, shift in zip(poor, shifts[:, None], strict=True):
            if np.abs(shift).max() > 1:
                second = _descend(levels, fixed, moving, pairs[n : n + 1], level.shifted_by(shift))
                if second.unexplained[0] < matches.unexplained[n]:
                    for kept, new in zip(matches, second, strict=True):
                        kept[n] = new[0]
    return matches


def match_pairs(fixed: np.ndarray, moving: np.ndarray, pairs: np.ndarray, matching: Matching) -> Matches:
    """Warp `moving[j]` onto `fixed[i]` for each row (i, j) of `pairs`.

    Both stacks are grey, (n, y, x), and may hold NaN. Intensities are used as they are: scale them to [0, 1].
    """
    levels = levels_for(fixed.shape[1:], matching)
    targets, sources = (pyramid(single(images), len(levels) - 1) for images in (fixed, moving))

    def match(some: np.ndarray) -> Matches:
        return match_afresh(levels, targets, sources, some)

    pairs, step = np.array(pairs, np.int64, order="C"), max(1, PIXELS_PER_TASK // fixed[0].size)
    if len(pairs) <= step:
        return match(pairs)
    return joined(map_threads(match, (pairs[start : start + step] for start in range(0, len(pairs), step))))
