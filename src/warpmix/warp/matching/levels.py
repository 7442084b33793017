"""The levels of the pyramid: at each, a basis, a metric and the optimiser's options."""

import math
from copy import copy
from functools import lru_cache
from operator import mul
from typing import NamedTuple, Self

import numpy as np

from warpmix.settings.images import Matching
from warpmix.warp.deformation.basis import MEMBRANE, PIXELS_PER_MODE, Basis, halvings
from warpmix.warp.deformation.grids import Lattice, Shape, flat, grid_of, single
from warpmix.warp.matching.criterion import Penalty
from warpmix.warp.matching.local import Blur, whitened
from warpmix.warp.matching.metric import Metric
from warpmix.warp.matching.optimiser import Figures, Options, minimise
from warpmix.warp.matching.squares import Light

COARSEST_SIDE = 6
"""The pyramid ends at 6 to 12 pixels a side, where a move of a tenth of the image is about one pixel."""
MOST_PIXELS = 2**22
"""No larger level is matched: it would hold hundreds of pixels for each function of the basis."""
PRIOR = 21.0
"""λ₁ over the noise's variance: the precision of the Gaussian prior whose energy is Γ."""
PRIOR_PER_HALVING = 6.0
"""Coarse levels are stiffer: halving correlates the noise and aliases fine detail."""
CHEAP_SIDE = 130
"""Levels larger than this take fewer steps, in proportion."""
PIXELS_PER_LIGHT = 6
"""The shortest half-wave of uneven light."""
LEAST_LIT_SIDE = 20
"""On coarser levels, uneven light would absorb the only contrast that is left."""
WINDOW = {2: 6.0, 3: 2.7}
"""By dimension, the pixels between windows. Each needs 20 or more of its own for its three parameters."""
WINDOW_POWER = 0.15
"""A restrained warp pools many windows, so they can be smaller, and follow a stain more closely."""
LOCAL_MEMBRANE = {2: 400.0, 3: 150.0}
"""With the next three, set by the overlap of labels in X-rays, stained sections and brain scans."""
SURROUNDINGS = 0.5
"""The standard deviation of the blur that whitening subtracts, in spacings of the windows."""
LOCAL_PRIOR = 0.5
COARSENESS_POWER = 0.9
"""`PRIOR` for local correlation, which nearly doubles at each coarser level."""
LOCAL_TOLERANCE = 0.05
"""Its criterion is mostly noise that no warp removes, so the same progress is a smaller share of it."""
CHEAP_PIXELS = 2**16
"""Under local correlation, larger levels take fewer steps, by the fourth root of their size."""


class Matches(NamedTuple):
    """For each pair, fixed ≈ gain · moving∘Φ + offset, where Φ is the flow of `coefficients`."""

    coefficients: np.ndarray
    criterion: np.ndarray
    """The value of (5.1): the distance of section 6.5. Comparable between pairs only if λ₁ is given."""
    unexplained: np.ndarray
    """The share of the fixed image's variance that the match leaves."""
    mismatch: np.ndarray
    """The same under the metric: for local correlation, within its windows."""
    gain: np.ndarray
    offset: np.ndarray
    correlation: np.ndarray
    variance: np.ndarray
    """The variance of the differences that are left, under the robust weights."""
    noise: np.ndarray
    """The part of it that neither a shift nor uneven light could explain."""
    lambda1: np.ndarray


class Tuning(NamedTuple):
    """What `choice.choose` finds in the data."""

    metric: str = "squares"
    whitening: float = 0.0
    stiffness: float = 1.0
    restraint: float = 1.0
    """A further factor on all but the affine part of the penalty, for a pair."""


UNTUNED = Tuning()


class _Plan(NamedTuple):
    """What depends on the metric."""

    penalty: tuple[np.ndarray, np.ndarray]
    prior: float
    """λ₁ over the noise's variance."""
    effort: float
    """The share of `max_steps` that is taken."""
    tolerance: float


class Level:
    """The matching problem for images of `shape` and `spacing`, at `depth` in their pyramid."""

    def __init__(
        self, shape: Shape, spacing: tuple[float, ...], matching: Matching, tuning: Tuning, depth: int
    ) -> None:
        self.depth = depth
        self.tuning = tuning
        self.basis = Basis.for_images(shape, matching, depth, spacing)
        self.halvings = halvings(shape, self.basis.spacing, depth)
        self.grid = grid_of(self.basis, depth)
        self.shape = self.grid.lattice.pixels
        self.side = _side(self.basis) / 2**depth
        self.metric = self._metric(matching)
        self.blur = Blur.of(self.shape, self.metric.windows.spacing * SURROUNDINGS)
        plan = self._plan_local(matching) if self.metric.is_local else self._plan_squares(matching)
        self.penalty = Penalty(*map(single, (*plan.penalty, self.basis.used.ravel())))
        weight = plan.prior if matching.lambda1 is None else matching.lambda1 / 2 ** sum(self.halvings)
        self.options = Options(
            weight=matching.stiffness * weight,
            adaptive=matching.lambda1 is None,
            gauss_newton=matching.optimiser == "gauss_newton",
            max_steps=max(1, int(plan.effort * matching.max_steps + 0.5)),
            tolerance=plan.tolerance,
        )

    def _resolved(self, matching: Matching, depth: int) -> float:
        """The side, in pixels, that the basis resolves at `depth`."""
        return min(_side(self.basis) / 2**depth, PIXELS_PER_MODE[self.basis.ndim] * matching.detail)

    def _metric(self, matching: Matching) -> Metric:
        """Windows follow the basis, so that more pixels of the same scene give the same match."""
        proportions = np.divide(self.basis.shape, self.basis.unit)
        window = WINDOW[self.basis.ndim] / self.tuning.restraint**WINDOW_POWER
        most = np.divide(self.shape, 2)
        waves = min(matching.light, int(self.side / PIXELS_PER_LIGHT)) if self.side >= LEAST_LIT_SIDE else 0
        cells = np.minimum(proportions * self._resolved(matching, self.depth) / window, most)
        return Metric(
            is_local=self.tuning.metric == "local",
            windows=Lattice.spanning(
                np.array(self.shape), tuple(max(1, round(count)) + 1 for count in cells)
            ),
            fit_intensity=matching.fit_intensity,
            robust=matching.robust,
            light=Light.of(self.shape, np.minimum(proportions * waves, most)),
        )

    def _penalty(self, matching: Matching, membrane: float) -> tuple[np.ndarray, np.ndarray]:
        """Γ, to the power at which a Matérn field is as smooth in 3-D as it is in 2-D."""
        diagonal, coupling = self.basis.penalty(matching.penalty, membrane)
        return diagonal ** ((self.basis.ndim + 2) / 4), coupling

    def _plan_squares(self, matching: Matching) -> _Plan:
        """Fine levels cost the most and start near the answer, so they take few steps."""
        return _Plan(
            penalty=self._penalty(matching, MEMBRANE),
            prior=PRIOR + PRIOR_PER_HALVING * self.depth,
            effort=min(1 if self.depth else 0.4, CHEAP_SIDE / self.side) if matching.pyramid else 1,
            tolerance=matching.tolerance,
        )

    def _plan_local(self, matching: Matching) -> _Plan:
        """The stiffness from the data holds back stretching most, since broad shades mislead most."""
        ndim = self.basis.ndim
        stiffness = self.tuning.stiffness
        diagonal, coupling = self._penalty(matching, LOCAL_MEMBRANE[ndim] * stiffness)
        # Only the shape is held back more: a few affine coefficients cannot match falsely.
        diagonal[~self.basis.is_affine.ravel()] *= self.tuning.restraint
        resolved = self._resolved(matching, self.depth)
        coarseness = self._resolved(matching, 0) / resolved
        # Pixels beyond those that the basis resolves repeat the same differences, and are no new evidence.
        repeats = (self.side / resolved) ** ndim
        return _Plan(
            penalty=(diagonal, coupling),
            prior=LOCAL_PRIOR * math.sqrt(stiffness) * coarseness**COARSENESS_POWER * repeats,
            effort=min(1, (CHEAP_PIXELS / math.prod(self.shape)) ** 0.25),
            tolerance=matching.tolerance * LOCAL_TOLERANCE,
        )

    def with_at_most(self, steps: int) -> Self:
        """The same problem, for an optimiser that stops after so many `steps`."""
        level = copy(self)
        level.options = self.options._replace(max_steps=min(steps, self.options.max_steps))
        return level

    def match(self, fixed: np.ndarray, moving: np.ndarray, pairs: np.ndarray, starts: np.ndarray) -> Matches:
        """Improve `starts`, which may come from another level, on the caller's thread."""
        found = self.basis.resized(starts)
        if not self.metric.is_local:
            return self._minimise(flat(fixed), flat(moving), pairs, found, self.metric, self.options)
        fixed = flat(fixed[pairs[:, 0]])
        moving = flat(moving[pairs[:, 1]])
        pairs = np.arange(len(pairs))[:, None] * np.ones(2, np.int64)
        filtered = [whitened(images, self.blur, self.tuning.whitening) for images in (fixed, moving)]
        local = self._minimise(filtered[0], filtered[1], pairs, found, self.metric, self.options)
        # The gain, and what it leaves, are those of the images themselves.
        squares = self.metric._replace(is_local=False)
        plain = self._minimise(fixed, moving, pairs, found, squares, self.options._replace(max_steps=0))
        return plain._replace(criterion=local.criterion, mismatch=local.mismatch, lambda1=local.lambda1)

    def _minimise(
        self,
        fixed: np.ndarray,
        moving: np.ndarray,
        pairs: np.ndarray,
        found: np.ndarray,
        metric: Metric,
        options: Options,
    ) -> Matches:
        in_place = found.reshape(len(found), self.basis.ndim, -1)
        table = minimise(fixed, moving, pairs, in_place, self.grid, self.penalty, metric, options)
        return Matches(found, **dict(zip(Figures._fields, table.T, strict=True)))


def _side(basis: Basis) -> float:
    """The geometric mean of an image's sides, in its finest pixels."""
    return math.prod(map(mul, basis.shape, basis.spacing)) ** (1 / basis.ndim) / min(basis.spacing)


@lru_cache(maxsize=32)
def levels_for(
    shape: Shape, matching: Matching, spacing: tuple[float, ...] = (), tuning: Tuning = UNTUNED
) -> list[Level]:
    """The levels of the pyramid, the finest first."""
    if not matching.pyramid:
        return [Level(shape, spacing, matching, tuning, 0)]
    side = min(_side(Basis.for_images(shape, matching, 0, spacing)), 2 * min(shape[-2:]))
    deepest = max(0, int(math.log2(side / COARSEST_SIDE)))
    levels = [Level(shape, spacing, matching, tuning, depth) for depth in range(deepest + 1)]
    return [level for level in levels if math.prod(level.shape) <= MOST_PIXELS] or levels[-1:]
