"""Which pose is taken: the plainest, unless the evidence for another beats the prior odds."""

from typing import NamedTuple

import numpy as np


class Departure(NamedTuple):
    """One way in which an image may depart from a plainer pose."""

    expected: float
    """How many images of a set, or of one pair, are expected to depart so before any is seen."""
    chances: int
    """How many separate poses of this kind might fit well by luck."""
    repeats: int
    """How often a symmetric subject shows the same evidence: in a block, and in its image by the symmetry."""

    def is_shown(self, z: np.ndarray) -> np.ndarray:
        """Where the likelihood ratio, exp(z² / 2 `repeats`), beats the prior odds, `chances` (1 - π) / π.

        π is the share of the images that depart. It is counted up from none, so that the bar falls
        only as far as images have cleared it.
        """
        found = np.zeros(len(z), bool)
        while True:
            odds = self.chances * (~found).sum() / (found.sum() + self.expected)
            passed = z > np.sqrt(2 * self.repeats * np.log(max(odds, 1)))
            if passed.sum() == found.sum():
                return passed
            found = passed


MOVED = Departure(expected=0.1, chances=1, repeats=1)
TURNED = Departure(expected=0.05, chances=4, repeats=2)
MIRRORED = Departure(expected=0.01, chances=1, repeats=2)
UPRIGHT = 180 / TURNED.chances
"""A pose within this many degrees has only moved."""
CLEAR = 3.0
"""A z that a symmetric subject seldom reaches: 2√2, rounded up."""


class Rivals(NamedTuple):
    """The best pose of each kind for one image, and the evidence for each over the plainer kinds."""

    as_given: np.ndarray
    upright: np.ndarray
    turned: np.ndarray
    mirrored: np.ndarray
    score: float
    z_moved: float
    z_turned: float
    z_mirrored: float


def decide(images: list[Rivals], is_upright: bool = True) -> np.ndarray:
    """The plainest pose of each image that the evidence leaves standing.

    If the set as a whole is known not to lie upright, turns are expected; and so are reflections, if most
    images tell one hand from the other.
    """
    z_mirrored = np.array([image.z_mirrored for image in images])
    has_hand = np.median(np.abs(z_mirrored)) > CLEAR
    turned = TURNED if is_upright else TURNED._replace(expected=len(images))
    mirrored = MIRRORED if is_upright or not has_hand else MIRRORED._replace(expected=1)
    is_moved = MOVED.is_shown(np.array([image.z_moved for image in images]))
    is_turned = turned.is_shown(np.array([image.z_turned for image in images]))
    is_mirrored = mirrored.is_shown(z_mirrored)
    poses = np.array([image.as_given for image in images])
    poses[is_moved] = np.array([image.upright for image in images])[is_moved]
    poses[is_turned] = np.array([image.turned for image in images])[is_turned]
    poses[is_mirrored] = np.array([image.mirrored for image in images])[is_mirrored]
    return poses
