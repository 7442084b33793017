"""Whether one pose fits significantly better than another."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from warpmix.warp.pose.ascent import ball_of, sample
from warpmix.warp.pose.bending import Bender, bent_sample
from warpmix.warp.pose.features import Features

BLOCKS = {2: 8, 3: 5}
"""Blocks along a side: about 60 in the ball, each as wide as the features' correlation."""
JUDGED = (1, 2)
"""The levels that judge a pose. The coarsest only guides the search."""
ROUNDING = 0.003
"""The error that sampling alone leaves in a score. Without it, equal fits of a perfect disc would differ."""


class Fit(NamedTuple):
    """A pose in unit coordinates, and the moving features under it."""

    pose: np.ndarray
    values: np.ndarray
    score: float
    """The mean correlation with the fixed features, over the channels and the judged levels."""


class Judge:
    """Compares poses of `moving` on `fixed`."""

    def __init__(self, fixed: Features, moving: Features, ndim: int) -> None:
        self.fixed = fixed
        self.moving = moving
        self.ndim = ndim
        self.balls = {level: ball_of(ndim, level) for level in JUDGED}
        targets = [sample(fixed[level], np.eye(ndim + 1), ball) for level, ball in self.balls.items()]
        self.target = np.hstack(targets)
        self.blocks = _blocks(ndim)

    def fit(self, pose: np.ndarray) -> Fit:
        return self._fit(pose, [sample(self.moving[level], pose, ball) for level, ball in self.balls.items()])

    def evidence_beyond_shape(self, rival: Fit, holder: Fit) -> float:
        """The lesser `evidence`, of the fits as they are and once both may bend.

        A smooth change of shape can make any of a subject's symmetries fit better by chance.
        """
        z = self.evidence(rival, holder)
        if z <= 1:  # Too little to clear any bar that matters.
            return z
        return min(z, self.evidence(self._bent(rival.pose), self._bent(holder.pose)))

    @cached_property
    def _bender(self) -> Bender:
        return Bender(self.fixed, self.ndim)

    def _bent(self, pose: np.ndarray) -> Fit:
        bend = self._bender.bend(self.moving, pose)
        return self._fit(pose, [bent_sample(self.moving, pose, bend, level) for level in JUDGED])

    def _fit(self, pose: np.ndarray, levels: list[np.ndarray]) -> Fit:
        values = np.hstack(levels)
        if values[0] @ self.target[0] < 0:
            values[0] *= -1
        return Fit(pose, values, float(np.vdot(values, self.target)) / (len(values) * len(JUDGED)))

    def evidence(self, rival: Fit, holder: Fit) -> float:
        """The z of the rival's gain in score over the holder; negative for a loss.

        The target is regressed on the sum and the difference of the two fits, and the gain is the
        coefficient of the difference. Its standard error is the jackknife's over the blocks.
        """
        if rival.score == holder.score:
            return 0.0
        shared = rival.values + holder.values
        difference = rival.values - holder.values
        left = self.target - shared * (np.vdot(shared, self.target) / np.vdot(shared, shared))
        gains = np.bincount(self.blocks, (difference * left).sum(0))
        energies = np.bincount(self.blocks, np.square(difference).sum(0))
        leverages = energies / (energies.sum() + 1e-9)
        errors = (gains - leverages * gains.sum()) / (1 - leverages)
        gain = rival.score - holder.score
        return float(gain / np.hypot(np.linalg.norm(errors) / (len(self.target) * len(JUDGED)), ROUNDING))


@lru_cache
def _blocks(ndim: int) -> np.ndarray:
    points = np.hstack([ball_of(ndim, level).points for level in JUDGED])
    cells = ((points + 1) / 2 * BLOCKS[ndim]).astype(int)
    return np.unique(cells, axis=1, return_inverse=True)[1].ravel()
