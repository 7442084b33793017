"""The best pose of each kind for one specimen on another: upright, turned and mirrored."""

from functools import cached_property
from operator import attrgetter

import numpy as np

from warpmix.settings.pose import PoseLimits
from warpmix.warp.pose.ascent import ascend, ball_of
from warpmix.warp.pose.evidence import TURNS, Fit, Judge, Rivals
from warpmix.warp.pose.features import Specimen
from warpmix.warp.pose.shifts import best_shifts
from warpmix.warp.pose.similarity import angle_of, homogeneous, size_of
from warpmix.warp.pose.turns import generators, mirror, rotations

STARTS = {2: 18, 3: 200}
"""Rotations to start from: none is further than 10° (in a volume, about 30°) from a start."""
SHIFTED_STARTS = {2: 36, 3: 200}
"""Rotations under which all shifts are tried."""
SIZE_STEP = 1.2
"""The ratio between the sizes under which all shifts are tried."""
STEPS = (3, 5, 4)
"""The most steps of an ascent at each level."""
KEPT = (6, 2, 1)
"""How many distinct poses go on from each level."""
SAME = 0.2
"""Poses whose matrices lie closer than this, about 8°, climb the same peak."""
LOST = 0.4
"""Unrelated pictures reach scores of up to this, so a lower one calls for the search over all shifts."""

_score = attrgetter("score")


class Search:
    """The poses from the unit coordinates of `fixed` to those of `moving`. Each is searched for on demand."""

    def __init__(self, fixed: Specimen, moving: Specimen, limits: PoseLimits) -> None:
        self.fixed = fixed
        self.moving = moving
        self.limits = limits
        self.ndim = fixed.ndim
        self.judge = Judge(fixed.features, moving.features, self.ndim)
        self.as_given = np.linalg.solve(moving.to_space, fixed.to_space)

    @cached_property
    def nearby(self) -> Fit:
        """The best pose that is reached from the images as they lie, or with their subjects centred."""
        fit = self.climb(np.array([self.as_given, self._centred]))
        if self._is_lost(fit):
            starts = best_shifts(self.fixed, self.moving, self.as_given[None])[0]
            fit = max(fit, self.climb(starts, first_level=1), key=_score)
        return fit

    @cached_property
    def upright(self) -> Fit:
        """`nearby`; or, if that has turned too far to count as upright, the best pose without a turn."""
        change = self.nearby.pose[:-1, :-1] @ np.linalg.inv(self.as_given[:-1, :-1])
        if angle_of(change / size_of(change)) <= 180 / TURNS:
            return self.nearby
        return self.climb(np.array([self.as_given, self._centred]), can_turn=False)

    @cached_property
    def by_hand(self) -> list[Fit]:
        """The best pose at any angle; and then the best mirrored one, if reflections are allowed."""
        hands = [np.eye(self.ndim + 1), mirror(self.ndim)][: 1 + self.limits.mirror]
        fits = [self.climb(self._centred @ self._turns(STARTS) @ self._in_units(hand)) for hand in hands]
        fits[0] = max(self.upright, self.nearby, fits[0], key=_score)
        for size in self._sizes():
            if not self._is_lost(max(fits, key=_score)):
                break
            fits = [
                max(fit, self._shifted(size, hand), key=_score) for fit, hand in zip(fits, hands, strict=True)
            ]
        return fits

    @property
    def best(self) -> Fit:
        return max(self.by_hand, key=_score)

    def rivals(self, widely: bool = True) -> Rivals:
        """The poses and the evidence for them; unless `widely`, of the upright kinds alone."""
        fits = self.by_hand if widely else [self.upright]
        evidence = self.judge.evidence
        return Rivals(
            as_given=self.as_given,
            upright=self.upright.pose,
            turned=fits[0].pose,
            mirrored=fits[-1].pose,
            z_moved=evidence(self.upright, self.judge.fit(self.as_given)),
            z_turned=evidence(max(fits, key=_score), self.upright),
            z_mirrored=evidence(fits[-1], fits[0]),
        )

    def climb(self, starts: np.ndarray, first_level: int = 0, can_turn: bool = True) -> Fit:
        """Ascend from all `starts`, and from ever fewer of the best at each finer level."""
        motions = generators(self.ndim, can_turn and self.limits.max_angle > 0, self.limits.max_scale > 1)
        for level in range(first_level, len(STEPS)):
            features = (self.fixed.features[level], self.moving.features[level])
            poses, scores = ascend(*features, starts, motions, ball_of(self.ndim, level), STEPS[level])
            starts = _distinct_best(poses, scores, KEPT[level])
        return self.judge.fit(starts[0])

    def _is_lost(self, fit: Fit) -> bool:
        return fit.score < LOST

    @cached_property
    def _centred(self) -> np.ndarray:
        """Subject onto subject without a turn, and equal in size as far as the limits allow."""
        linear = self.as_given[:-1, :-1]
        ratio = np.clip(1 / size_of(linear), 1 / self.limits.max_scale, self.limits.max_scale)
        return homogeneous(ratio * linear)

    def _in_units(self, turns: np.ndarray) -> np.ndarray:
        """Orthogonal maps of the fixed image's space, as maps of its unit coordinates."""
        axes = homogeneous(self.fixed.to_space[:-1, :-1])
        return np.linalg.solve(axes, turns @ axes)

    def _turns(self, counts: dict[int, int]) -> np.ndarray:
        turns = rotations(self.ndim, counts[self.ndim])
        allowed = turns[angle_of(turns[:, :-1, :-1]) <= self.limits.max_angle]
        return self._in_units(np.concatenate([np.eye(self.ndim + 1)[None], allowed]))

    def _sizes(self) -> np.ndarray:
        """The ratios of size that are allowed, from 1 outwards. For volumes, so many FFTs cost too much."""
        most = int(np.log(min(self.limits.max_scale, 1.5)) / np.log(SIZE_STEP)) if self.ndim == 2 else 0
        return SIZE_STEP ** np.array(sorted(range(-most, most + 1), key=abs))

    def _shifted(self, size: float, hand: np.ndarray) -> Fit:
        """The best pose of this size and hand, over all turns and shifts."""
        poses = (
            homogeneous(size * self.as_given[:-1, :-1]) @ self._turns(SHIFTED_STARTS) @ self._in_units(hand)
        )
        if size >= 1:
            poses, scores = best_shifts(self.fixed, self.moving, poses)
        else:  # The image that shows less is the one to slide over the other.
            inverses, scores = best_shifts(self.moving, self.fixed, np.linalg.inv(poses))
            poses = np.linalg.inv(inverses)
        return self.climb(_distinct_best(poses, scores, KEPT[0]), first_level=1)


def _distinct_best(poses: np.ndarray, scores: np.ndarray, count: int) -> np.ndarray:
    """The `count` best poses, but for those close to a better one."""
    if count == 1 or len(poses) == 1:
        return poses[scores.argmax(), None]
    poses = poses[np.argsort(-scores)[: 4 * count]]
    is_close = np.square(poses[:, None] - poses).sum((2, 3)) < SAME**2
    return poses[is_close.argmax(1) == np.arange(len(poses))][:count]
