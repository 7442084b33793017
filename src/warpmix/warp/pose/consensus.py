"""The mean features of specimens under their poses, which stands in for a reference."""

import numpy as np
from numpy.typing import ArrayLike

from warpmix.warp.pose.ascent import ball_of, sample
from warpmix.warp.pose.decision import UPRIGHT
from warpmix.warp.pose.evidence import JUDGED
from warpmix.warp.pose.features import Features, Specimen
from warpmix.warp.pose.similarity import homogeneous, nearest_orthogonal, size_of

CANDIDATES = 64
"""How many specimens are tried as the way in which most lie."""


class Consensus:
    """`members` under `poses`, which lead from common unit coordinates to their own."""

    def __init__(self, members: list[Specimen], poses: ArrayLike) -> None:
        self.members = members
        self.poses = np.array(poses)
        self.parts = [_moved(member, pose) for member, pose in zip(members, self.poses, strict=True)]
        totals = [np.zeros_like(level) for level in members[0].features]
        for part in self.parts:
            is_inverted = sum(values[0] @ total[0] for values, total in zip(part, totals, strict=True)) < 0
            for values, total in zip(part, totals, strict=True):
                values[0] *= -1 if is_inverted else 1
                total += values
        frames = np.array([member.to_space for member in members])
        likeness = [np.vdot(part[-2], totals[-2] - part[-2]) for part in self.parts]
        self.mean = Specimen(totals, mean_placement((frames @ self.poses)[is_typical(likeness)]))

    @property
    def coherence(self) -> float:
        """Grows with the mean correlation between the members."""
        return float(sum(np.vdot(self.mean.features[level], self.mean.features[level]) for level in JUDGED))

    def without(self, index: int) -> Specimen:
        """The mean without one member, which would otherwise vote for its present pose."""
        others = [total - own for total, own in zip(self.mean.features, self.parts[index], strict=True)]
        return self.mean._replace(features=others)


def _moved(specimen: Specimen, pose: np.ndarray) -> Features:
    moved = [np.zeros_like(features) for features in specimen.features]
    for level, features in enumerate(specimen.features):
        ball = ball_of(specimen.ndim, level)
        moved[level][:, ball.pixels] = sample(features, pose, ball)
    return moved


def is_typical(scores: ArrayLike) -> np.ndarray:
    """False for a stray, which fits less than half as well as the median, and whose pose means nothing."""
    median = np.median(np.asarray(scores))
    return np.asarray(scores) >= median - abs(median) / 2


def mean_placement(placements: np.ndarray) -> np.ndarray:
    """The similarity with the mean position and size of `placements`, and the direction of their majority."""
    linear = placements[:, :-1, :-1]
    ndim = linear.shape[-1]
    sizes = size_of(linear)
    turns = linear / sizes[:, None, None]
    is_mirrored = np.linalg.det(turns) < 0
    turns = turns[is_mirrored == (is_mirrored.mean() > 0.5)].reshape(-1, ndim * ndim)
    # The product of two rotations' entries is the trace of the one between them, 2 cos θ + d - 2.
    traces = turns[:: 1 + len(turns) // CANDIDATES] @ turns.T
    closeness = np.maximum(traces - (2 * np.cos(np.radians(UPRIGHT)) + ndim - 2), 0)
    majority = closeness[closeness.sum(1).argmax()] > 0
    turn = nearest_orthogonal(turns[majority].mean(0).reshape(ndim, ndim))
    return homogeneous(np.exp(np.log(sizes).mean()) * turn, placements[:, :-1, -1].mean(0))
