"""The best pose of each kind for one specimen on another: upright, turned and mirrored."""

from enum import IntEnum
from functools import cached_property
from operator import attrgetter

import numpy as np

from warpmix.settings.pose import PoseLimits
from warpmix.warp.pose.ascent import ascend, ball_of
from warpmix.warp.pose.decision import UPRIGHT, Rivals
from warpmix.warp.pose.evidence import Fit, Judge
from warpmix.warp.pose.features import Specimen
from warpmix.warp.pose.shifts import best_shifts
from warpmix.warp.pose.similarity import angle_of, generators, homogeneous, size_of, turns_within

STARTS = {2: 18, 3: 200}
"""Rotations to start from: none is further than 10° (in a volume, about 30°) from a start."""
SHIFTED_STARTS = {2: 36, 3: 100}
"""Rotations under which all shifts are tried."""
SIZE_STEP = 1.2
"""The ratio between the sizes under which all shifts are tried: a pixel's error at the rim of a level."""
STEPS = (3, 5, 3)
"""The most steps of an ascent at each level."""
KEPT = (6, 2, 1)
"""How many distinct poses go on from each level."""
SAME = 0.2
"""Poses whose matrices lie closer than this, about 8°, climb the same peak."""
MARGIN = 0.1
"""A finer level seldom makes up more than this difference in score."""
HOPELESS = 0.9
"""Scores fall with finer detail, so a coarse one below this share of the upright score cannot win."""
LOST = 0.4
"""Unrelated pictures reach scores of up to this, so a lower one calls for a search over all shifts."""

by_score = attrgetter("score")


class Effort(IntEnum):
    """Which turns and reflections a search tries."""

    NONE = 0
    AXES = 1
    """Those that reverse axes: the usual mistakes in laying a specimen."""
    ALL = 2


class Search:
    """The poses from the unit coordinates of `fixed` to those of `moving`. Each is searched for on demand.

    All shifts are tried only while the score is under `lost`. The finest level refines a pose only at full
    `effort`.
    """

    def __init__(
        self,
        fixed: Specimen,
        moving: Specimen,
        limits: PoseLimits,
        effort: Effort = Effort.ALL,
        lost: float = LOST,
    ) -> None:
        self.fixed = fixed
        self.moving = moving
        self.limits = limits
        self.effort = effort
        self.lost = lost
        self.ndim = fixed.ndim
        self.judge = Judge(fixed.features, moving.features, self.ndim)
        self.as_given = np.linalg.solve(moving.to_space, fixed.to_space)

    @cached_property
    def nearby(self) -> Fit:
        """The best pose that is reached from the images as they lie, or with their subjects centred."""
        tilted = self._centred @ self._turns(STARTS[self.ndim], False, UPRIGHT)
        fit = self.climb(np.array([self.as_given, *tilted]))
        return max(fit, self._shifted(self.as_given[None]), key=by_score) if fit.score < self.lost else fit

    @cached_property
    def upright(self) -> Fit:
        """`nearby`; or, if that has turned too far to count as upright, the best pose without a turn."""
        change = self.nearby.pose[:-1, :-1] @ np.linalg.inv(self.as_given[:-1, :-1])
        if angle_of(change / size_of(change)) <= UPRIGHT:
            return self.nearby
        return self.climb(np.array([self.as_given, self._centred]), can_turn=False)

    @cached_property
    def by_hand(self) -> list[Fit]:
        """The best pose at any angle; and then the best mirrored one, if reflections are allowed."""
        if self.effort == Effort.NONE:
            return [self.upright]
        widely = self.effort == Effort.ALL
        hands = [False, True] if self.limits.mirror else [False]
        start = self._centred if widely else self.upright.pose
        count = STARTS[self.ndim] if widely else 0
        floor = HOPELESS * self.upright.score
        fits = [self.climb(start @ self._turns(count, mirrored), floor=floor) for mirrored in hands]
        fits[0] = max(self.upright, self.nearby, fits[0], key=by_score)
        for size in self._sizes if widely else ():
            if max(fit.score for fit in fits) >= self.lost:
                break
            start = homogeneous(size * self.as_given[:-1, :-1])
            for hand, mirrored in enumerate(hands):
                shifted = self._shifted(start @ self._turns(SHIFTED_STARTS[self.ndim], mirrored))
                fits[hand] = max(fits[hand], shifted, key=by_score)
        return fits

    @property
    def best(self) -> Fit:
        return max(self.by_hand, key=by_score)

    @cached_property
    def rivals(self) -> Rivals:
        # The best of all shifts of unrelated pictures has about twice the z of the best nearby.
        luck = 2 if self.upright.score < self.lost else 1
        return Rivals(
            as_given=self.as_given,
            upright=self.upright.pose,
            turned=self.by_hand[0].pose,
            mirrored=self.by_hand[-1].pose,
            score=self.best.score,
            z_moved=self.judge.evidence(self.upright, self.judge.fit(self.as_given)) / luck,
            z_turned=self.judge.evidence_beyond_shape(self.best, self.upright),
            z_mirrored=self.judge.evidence_beyond_shape(self.by_hand[-1], self.by_hand[0]),
        )

    def climb(
        self, starts: np.ndarray, *, first_level: int = 0, can_turn: bool = True, floor: float = 0
    ) -> Fit:
        """Ascend from all `starts`, then from ever fewer at each finer level, while above `floor`."""
        motions = generators(self.ndim, can_turn and self.limits.max_angle > 0, self.limits.max_scale > 1)
        for level in range(first_level, len(STEPS) - (self.effort < Effort.ALL)):
            poses, scores = ascend(
                self.fixed.features[level],
                self.moving.features[level],
                starts,
                motions,
                ball_of(self.ndim, level),
                STEPS[level],
            )
            starts = distinct_best(poses, scores, KEPT[level])
            if scores.max() < floor:
                break
        return self.judge.fit(starts[0])

    @cached_property
    def _centred(self) -> np.ndarray:
        """Subject onto subject without a turn, and equal in size as far as the limits allow."""
        linear = self.as_given[:-1, :-1]
        ratio = min(max(1 / size_of(linear), 1 / self.limits.max_scale), self.limits.max_scale)
        return homogeneous(ratio * linear)

    @property
    def _sizes(self) -> list[float]:
        """The ratios of size under which all shifts are tried. For a volume, one costs enough."""
        steps = (0, 1, -1, 2, -2) if self.ndim == 2 else (0,)
        return [SIZE_STEP**step for step in steps if SIZE_STEP ** abs(step) <= self.limits.max_scale]

    def _turns(self, count: int, mirrored: bool, max_angle: float = 180) -> np.ndarray:
        """Turns of the fixed image's space, as maps of its unit coordinates."""
        axes = homogeneous(self.fixed.to_space[:-1, :-1])
        turns = turns_within(self.ndim, count, min(max_angle, self.limits.max_angle), mirrored)
        return np.linalg.inv(axes) @ turns @ axes

    def _shifted(self, poses: np.ndarray) -> Fit:
        """The best of `poses`, which have one size, over all shifts."""
        if size_of(poses[0, :-1, :-1]) >= 1:
            poses, scores = best_shifts(self.fixed, self.moving, poses, level=1)
        else:
            inverses, scores = best_shifts(self.moving, self.fixed, np.linalg.inv(poses), level=1)
            poses = np.linalg.inv(inverses)
        return self.climb(distinct_best(poses, scores, KEPT[0]), first_level=1)


def distinct_best(poses: np.ndarray, scores: np.ndarray, count: int) -> np.ndarray:
    """The `count` best poses, but for those close to a better one or far behind the best."""
    if count == 1 or len(poses) == 1:
        return poses[scores.argmax(), None]
    contenders = np.count_nonzero(scores >= scores.max() - MARGIN)
    poses = poses[np.argsort(-scores)[: min(contenders, 4 * count)]]
    is_close = np.square(poses[:, None] - poses).sum((2, 3)) < SAME**2
    return poses[is_close.argmax(1) == np.arange(len(poses))][:count]
