"""Match many pairs of images, from coarse to fine."""

import math
from functools import lru_cache
from operator import mul
from typing import NamedTuple

import numpy as np

from warpmix.parallel import map_threads
from warpmix.settings.images import Matching
from warpmix.warp.deformation.basis import Basis, halvings
from warpmix.warp.deformation.grids import Shape, flat, grid_of, single
from warpmix.warp.matching.criterion import Penalty
from warpmix.warp.matching.metric import Metric
from warpmix.warp.matching.optimiser import Figures, Options, minimise
from warpmix.warp.matching.pyramid import halve
from warpmix.warp.matching.squares import Light

COARSEST_SIDE = 6
"""The pyramid ends at 6 to 12 pixels a side, where a move of a tenth of the image is about one pixel."""
MOST_PIXELS = 2**22
"""No larger level is matched: it would hold hundreds of pixels for each function of the basis."""
PIXELS_PER_TASK = 2**16
PRIOR = 21.0
"""λ₁ over the noise's variance: the precision of the Gaussian prior whose energy is Γ."""
PRIOR_PER_HALVING = 6.0
"""Coarse levels are stiffer: halving correlates the noise and aliases fine detail."""
CHEAP_SIDE = 130
"""Levels larger than this take fewer steps, in proportion."""
PIXELS_PER_LIGHT = 6
"""The shortest half-wave of uneven light."""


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
    """The matching problem for images of `shape` and `spacing`, at `depth` in their pyramid."""

    def __init__(self, shape: Shape, spacing: tuple[float, ...], matching: Matching, depth: int) -> None:
        self.depth = depth
        self.basis = Basis.for_images(shape, matching, depth, spacing)
        self.halvings = halvings(shape, self.basis.spacing, depth)
        self.grid = grid_of(self.basis, depth)
        self.shape = self.grid.lattice.pixels
        self.side = _side(self.basis) / 2**depth
        self.penalty = Penalty(*map(single, (*self.basis.penalty(matching.penalty), self.basis.used.ravel())))
        functions = min(matching.light, int(self.side / PIXELS_PER_LIGHT)) if self.side >= 20 else 0
        counts = np.minimum(functions * np.divide(shape, self.basis.unit), np.divide(self.shape, 2))
        self.metric = Metric(matching.fit_intensity, matching.robust, Light.of(self.shape, counts))
        # Fine levels cost the most and start near the answer.
        effort = min(1 if depth else 0.4, CHEAP_SIDE / self.side) if matching.pyramid else 1
        prior = PRIOR + PRIOR_PER_HALVING * depth
        weight = prior if matching.lambda1 is None else matching.lambda1 / 2 ** sum(self.halvings)
        self.options = Options(
            weight=matching.stiffness * weight,
            adaptive=matching.lambda1 is None,
            gauss_newton=matching.optimiser == "gauss_newton",
            max_steps=math.ceil(effort * matching.max_steps),
            tolerance=matching.tolerance,
        )

    def match(self, fixed: np.ndarray, moving: np.ndarray, pairs: np.ndarray, starts: np.ndarray) -> Matches:
        """Improve `starts`, which may come from another level, on the caller's thread."""
        found = self.basis.resized(starts)
        in_place = found.reshape(len(found), self.basis.ndim, -1)
        table = minimise(
            flat(fixed), flat(moving), pairs, in_place, self.grid, self.penalty, self.metric, self.options
        )
        return Matches(found, **dict(zip(Figures._fields, table.T, strict=True)))


def _side(basis: Basis) -> float:
    """The geometric mean of an image's sides, in its finest pixels."""
    return math.prod(map(mul, basis.shape, basis.spacing)) ** (1 / basis.ndim) / min(basis.spacing)


@lru_cache(maxsize=32)
def levels_for(shape: Shape, matching: Matching, spacing: tuple[float, ...] = ()) -> list[Level]:
    """The levels of the pyramid, the finest first."""
    if not matching.pyramid:
        return [Level(shape, spacing, matching, 0)]
    side = min(_side(Basis.for_images(shape, matching, 0, spacing)), 2 * min(shape[-2:]))
    deepest = max(0, int(math.log2(side / COARSEST_SIDE)))
    levels = [Level(shape, spacing, matching, depth) for depth in range(deepest + 1)]
    return [level for level in levels if math.prod(level.shape) <= MOST_PIXELS] or levels[-1:]


def pyramid(images: np.ndarray, levels: list[Level], done: tuple[int, ...] = ()) -> list[np.ndarray]:
    """`images` (image, ...) at each of the `levels`, after the halvings that are already `done`."""
    reduced = []
    done = done or (0,) * (images.ndim - 1)
    for level in levels:
        images = halve(images, (wanted - had for wanted, had in zip(level.halvings, done, strict=True)))
        done = level.halvings
        reduced.append(images)
    return reduced


def no_warps(count: int, ndim: int) -> np.ndarray:
    """Starts at the identity, on any basis."""
    return np.zeros((count, ndim, *[0] * ndim), np.float32)


def joined(parts: list[Matches]) -> Matches:
    return Matches(*map(np.concatenate, zip(*parts, strict=True)))


def descend(
    levels: list[Level],
    fixed: list[np.ndarray],
    moving: list[np.ndarray],
    pairs: np.ndarray,
    starts: np.ndarray | None = None,
) -> Matches:
    """Match two pyramids from the coarsest of `levels` to the finest."""
    starts = no_warps(len(pairs), levels[0].basis.ndim) if starts is None else starts
    for number in reversed(range(len(levels))):
        matches = levels[number].match(fixed[number], moving[number], pairs, starts)
        starts = matches.coefficients
    return matches


def match_pairs(
    fixed: np.ndarray,
    moving: np.ndarray,
    pairs: np.ndarray,
    matching: Matching,
    spacing: tuple[float, ...] = (),
) -> Matches:
    """Warp `moving[j]` onto `fixed[i]` for each row (i, j) of `pairs`, as they lie.

    Both stacks are grey, (image, [z,] y, x), and may hold NaN. Intensities are used as they are, and should
    be of the order of 1.
    """
    levels = levels_for(fixed.shape[1:], matching, spacing)
    targets = pyramid(fixed, levels)
    sources = pyramid(moving, levels)
    pairs = np.array(pairs, np.int64, order="C")
    step = max(1, PIXELS_PER_TASK // fixed[0].size)
    tasks = (pairs[start : start + step] for start in range(0, len(pairs), step))
    return joined(map_threads(lambda some: descend(levels, targets, sources, some), tasks))
