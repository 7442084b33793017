"""Whether one pose fits significantly better than another, and which pose is then taken."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from warpmix.warp.pose.ascent import ball_of, sample
from warpmix.warp.pose.features import Features

BLOCKS = {2: 8, 3: 5}
"""Blocks along a side: about 60 in the ball, each as wide as the features' correlation."""
JUDGED = (1, 2)
"""The levels that judge a pose. The coarsest only guides the search."""
ROUNDING = 1e-3
"""The error that sampling alone leaves in a score. Without it, equal fits of a perfect disc would differ."""
DOUBT = 0.05
"""How many images of a set, or of one pair, are expected not to lie as given before any is seen."""
TURNS = 6
"""How many turns are far enough apart to be separate chances of a good fit."""


class Fit(NamedTuple):
    """A pose in unit coordinates, and the moving features under it."""

    pose: np.ndarray
    values: np.ndarray
    score: float
    """The mean correlation with the fixed features, over the channels and the judged levels."""


class Judge:
    """Compares poses of `moving` on `fixed`."""

    def __init__(self, fixed: Features, moving: Features, ndim: int) -> None:
        self.moving = moving
        self.balls = {level: ball_of(ndim, level) for level in JUDGED}
        self.targets = [sample(fixed[level], np.eye(ndim + 1), ball) for level, ball in self.balls.items()]
        self.target = np.hstack(self.targets)
        self.blocks = _blocks(ndim)

    def fit(self, pose: np.ndarray) -> Fit:
        values = np.hstack([sample(self.moving[level], pose, ball) for level, ball in self.balls.items()])
        if values[0] @ self.target[0] < 0:
            values[0] *= -1
        return Fit(pose, values, float(np.vdot(values, self.target)) / (len(values) * len(JUDGED)))

    def evidence(self, rival: Fit, holder: Fit) -> float:
        """The z of the rival's gain in score over the holder; 0 if it gains nothing.

        The target is regressed on the sum and the difference of the two fits, and the gain is the
        coefficient of the difference. Its standard error is the jackknife's over the blocks.
        """
        if rival.score <= holder.score:
            return 0.0
        shared = rival.values + holder.values
        difference = rival.values - holder.values
        left = self.target - shared * (np.vdot(shared, self.target) / np.vdot(shared, shared))
        gains = np.bincount(self.blocks, (difference * left).sum(0))
        energies = np.bincount(self.blocks, np.square(difference).sum(0))
        leverages = energies / (energies.sum() + ROUNDING)
        errors = (gains - leverages * gains.sum()) / (1 - leverages)
        return float(gains.sum() / (np.linalg.norm(errors) + ROUNDING))


class Rivals(NamedTuple):
    """The best pose of each kind for one image, and the evidence for each over the plainer kind."""

    as_given: np.ndarray
    upright: np.ndarray
    turned: np.ndarray
    mirrored: np.ndarray
    z_moved: float
    z_turned: float
    z_mirrored: float


def decide(images: list[Rivals]) -> np.ndarray:
    """The plainest pose of each image that the evidence leaves standing."""
    is_moved = convincing(np.array([image.z_moved for image in images]), chances=1)
    is_turned = convincing(np.array([image.z_turned for image in images]), chances=TURNS)
    is_mirrored = convincing(np.array([image.z_mirrored for image in images]), chances=TURNS)
    choices = np.select([is_mirrored, is_turned, is_moved], [3, 2, 1], 0)
    return np.array([image[choice] for image, choice in zip(images, choices, strict=True)])


def convincing(z: np.ndarray, chances: int) -> np.ndarray:
    """Where the likelihood ratio exp(z²/2) beats the prior odds of the plain pose.

    If a share π of the images lie in any of `chances` ways and the rest as given, those odds are
    1 + chances · (1 - π) / π. The share is that of the images found convincing, counted up from none.
    """
    found = np.zeros(len(z), bool)
    while True:
        share = (found.sum() + DOUBT) / (len(z) + DOUBT)
        passed = z > np.sqrt(2 * np.log1p(chances * (1 - share) / share))
        if passed.sum() == found.sum():
            return passed
        found = passed


@lru_cache
def _blocks(ndim: int) -> np.ndarray:
    points = np.hstack([ball_of(ndim, level).points for level in JUDGED])
    cells = ((points + 1) / 2 * BLOCKS[ndim]).astype(int)
    return np.unique(cells, axis=1, return_inverse=True)[1].ravel()
