"""The mean features of specimens under their poses, which stands in for a reference."""

import numpy as np

from warpmix.warp.pose.ascent import ball_of, sample
from warpmix.warp.pose.features import Specimen
from warpmix.warp.pose.similarity import homogeneous, nearest_orthogonal, size_of

ALIKE = 45
"""Specimens within this many degrees of each other lie the same way."""
CANDIDATES = 64
"""How many specimens are tried as the way in which most lie."""


class Consensus:
    """`specimens` under `poses`, which lead from common unit coordinates to their own."""

    def __init__(self, specimens: list[Specimen], poses: np.ndarray) -> None:
        self.specimens = specimens
        self.poses = poses
        self.to_space = mean_placement(np.array([specimen.to_space for specimen in specimens]) @ poses)
        self.balls = [ball_of(specimens[0].ndim, level) for level in range(len(specimens[0].features))]
        self.totals = [np.zeros_like(level) for level in specimens[0].features]
        self.parts = []
        for specimen, pose in zip(specimens, poses, strict=True):
            part = [np.zeros_like(total) for total in self.totals]
            for values, features, ball in zip(part, specimen.features, self.balls, strict=True):
                values[:, ball.pixels] = sample(features, pose, ball)
            is_inverted = sum(a[0] @ b[0] for a, b in zip(part, self.totals, strict=True)) < 0
            for values, total in zip(part, self.totals, strict=True):
                values[0] *= -1 if is_inverted else 1
                total += values
            self.parts.append(part)

    @property
    def coherence(self) -> float:
        """Grows with the mean correlation between the specimens."""
        return float(sum(np.vdot(total, total) for total in self.totals[1:]))

    def reference_for(self, index: int) -> Specimen:
        """The mean without the specimen of this index, which would otherwise vote for its present pose."""
        if index >= len(self.parts):
            return Specimen(self.totals, self.to_space)
        return Specimen([a - b for a, b in zip(self.totals, self.parts[index], strict=True)], self.to_space)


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
    closeness = np.maximum(traces - (2 * np.cos(np.radians(ALIKE)) + ndim - 2), 0)
    majority = closeness[closeness.sum(1).argmax()] > 0
    turn = nearest_orthogonal(turns[majority].mean(0).reshape(ndim, ndim))
    return homogeneous(np.exp(np.log(sizes).mean()) * turn, placements[:, :-1, -1].mean(0))
